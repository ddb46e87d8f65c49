"""Peak memory of the coding agent's grep over a 1 GB commit: Tandem and its git together."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FILES, LINES = 50_000, 400

# A stand-in for a model, which searches once, and then gives up with what it was told.
MODEL = """
import json, sys
last = json.loads(sys.stdin.readlines()[-1])
answer = {"text": last["text"], "calls": []}
if last["role"] == "user":
    answer["calls"] = [{"name": "grep", "arguments": {"pattern": "file 49999 line 399"}}]
print(json.dumps({"type": "result", "subtype": "success", "result": json.dumps(answer)}))
"""


def fill(folder: Path) -> int:
    subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
    size = 0
    with subprocess.Popen(["git", "-c", "core.compression=1", "fast-import", "--quiet", "--depth=0"], cwd=folder, stdin=subprocess.PIPE) as git:
        assert git.stdin
        git.stdin.write(b"commit refs/heads/main\ncommitter bench <bench@localhost> 0 +0000\ndata 0\n")
        template = b"".join(b"this is file @ line %d, which says little else\n" % line for line in range(LINES))
        for number in range(FILES):
            text = template.replace(b"@", b"%09d" % number).replace(b"file 0000", b"      file ")
            size += len(text)
            git.stdin.write(b"M 644 inline src/%d/%d.txt\ndata %d\n%s\n" % (number // 500, number, len(text), text))
    return size


def peak_kb(pid: str) -> int:
    """The high-water marks of a process and of the git processes below it, added up."""
    try:
        status = Path("/proc", pid, "status").read_text()
        children = [c for task in Path("/proc", pid, "task").iterdir() for c in (task / "children").read_text().split()]
        own = int(status.split("VmHWM:")[1].split()[0])
        return own + sum(peak_kb(c) for c in children if Path("/proc", c, "comm").read_text() == "git\n")
    except (OSError, IndexError):
        return 0


def main(tandem: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        size = fill(folder)
        (folder / "backlog.yaml").write_text("- id: search\n")
        (folder / "tandem.toml").write_text(f'[models.m]\nprovider = "claude-cli"\ncommand = {json.dumps([sys.executable, "-c", MODEL])}\n')
        peak = 0
        with subprocess.Popen(
            [tandem, "--dir", name, "code", "run", "--dry-run"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as run:
            while run.poll() is None:
                peak = max(peak, peak_kb(str(run.pid)))
                time.sleep(0.02)
            said = run.communicate()[0]
        if "src/99/49999.txt:400" not in said:
            sys.exit(said)
        print(f"{size / 1e9:.2f} GB in {FILES} files: {peak / 1024:.0f} MB")


if __name__ == "__main__":
    main(sys.argv[1])
