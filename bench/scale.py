"""Times whole Tandem processes at ten times the usual size, on a real IOC. Start it with bench/run scale."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from control import Bench, loopback, serving

SIZE = 100_000


def main() -> None:
    programs = Path(sys.argv[1])
    loopback()
    names = [f"B:{i}" for i in range(SIZE)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        b = Bench(str(programs / "tandem"), folder)

        def row(work: str, command: str, expected: str) -> None:
            took, out = b.process("sh", "-c", f'exec "$0" {command}', b.tandem)
            if expected not in out:
                raise SystemExit(f"{command} did not print {expected}")
            print(f"| {work} | {took:.2f} s | {b.megabytes:.0f} MB |", flush=True)

        (folder / "big.db").write_text("\n".join(f'record(ao, "{name}") {{ field(VAL, "{i}") field(PINI, "YES") }}' for i, name in enumerate(names)))
        (folder / "names").write_text("\n".join(names))
        (folder / "tandem.toml").write_text('[control]\nsystem = "epics"\ntimeout = 60\n')
        (folder / "safety_limits.toml").write_text(f'["B:0"]\nmin = 0\nmax = {SIZE}\n')
        scan = {"type": "scan", "channel": "B:0", "start": 1, "stop": SIZE, "steps": SIZE, "read": names[1:11]}
        (folder / "scan.json").write_text(json.dumps({"actions": [scan]}))
        print("\n| Work | Time | Peak memory |\n|---|---|---|")
        with serving(["softIoc", "-d", str(folder / "big.db")], "All initialization complete"):
            row("Read 100,000 channels", "get - < names", names[-1])
            row("Scan 100,000 points, with 10 readings each", "plans run scan.json --approve --json", f'"points":{SIZE}')
            (folder / "safety_limits.toml").write_text("".join(f'["{name}"]\nmin = 0\nmax = {i + 1}\n' for i, name in enumerate(names)))
            row("Explain one channel among 100,000 limit tables", f"limits show {names[-1]} --json", f'"max":{SIZE}')
        subprocess.run([programs / "entries", folder / ".tandem/tandem.db"], check=True)
        row("Verify a million audit entries", "audit verify --json", '"entries":10000')
        row("Export them as CSV", "audit export --format csv", "999999")


if __name__ == "__main__":
    main()
