"""Runs examples/procedures/xopt_rcds.py on the simulator with this Python, and fails unless it lowers a BPM's reading and can be undone."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "procedures" / "xopt_rcds.py"
KNOBS, BPM = ["SR01A-PC-HSTR-01:SETI", "SR02A-PC-HSTR-01:SETI"], "SR01C-DI-EBPM-01:SA:X"


def check(program: str, folder: Path) -> None:
    def tandem(*args: str) -> Any:
        return json.loads(subprocess.run([program, "--json", *args], cwd=folder, check=True, stdout=subprocess.PIPE).stdout)

    def values(*names: str) -> list[float]:
        return [reading["value"] for reading in tandem("get", *names)]

    tandem("init", "--demo", "--dir", ".")
    (folder / "tandem.toml").write_text(f'[control]\nsystem = "sim"\n[sandbox]\npython = {json.dumps(sys.executable)}\n')
    (before,) = values(BPM)
    run = tandem("procedures", "run", str(EXAMPLE), "knobs=" + ",".join(KNOBS), f"reading={BPM}", "span=0.2", "evaluations=20", "--approve")
    (after,) = values(BPM)
    tandem("undo", run["id"], "--approve")
    if after > before - 0.05 or any(values(*KNOBS)):
        sys.exit(f"{EXAMPLE.name} took {BPM} from {before} to {after}, and its undo left the knobs at {values(*KNOBS)}")
    print(f"{EXAMPLE.name} took {BPM} from {before:.3f} to {after:.3f} mm, and was undone.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as place:
        check(sys.argv[1], Path(place))
