"""The sessions of the manual's videos. They run on the simulated ring, and need no model."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from camera import Camera

CORRECTOR = "SR01A-PC-HSTR-01:SETI"
ORBIT = "SR-DI-ORBIT-01:X:RMS"


def prepare(folder: Path, *commands: str) -> None:
    for command in commands:
        subprocess.run(command, shell=True, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def correct(folder: Path) -> Camera:
    camera = Camera(folder, rows=42)
    camera.type("tandem demo")
    camera.wait("› ", 2)
    camera.type("correct the orbit")
    camera.wait("Approve?", 4)
    camera.type("y")
    camera.wait("is done")
    camera.wait("› ", 8)
    return camera


def scan(folder: Path) -> Camera:
    prepare(folder, "tandem init --demo --dir .")
    camera = Camera(folder)
    camera.type("tandem")
    camera.wait("› ", 1.5)
    camera.type(f"scan {CORRECTOR} from -1 to 1 in 21 steps dwell 0.1 reading SR01C-DI-EBPM-01:SA:X")
    camera.wait("Approve?", 4)
    camera.type("y")
    camera.wait("Tab: what changed")
    camera.wait("› ", 6)
    return camera


def crash(folder: Path) -> Camera:
    prepare(folder, "tandem init --demo --dir .", "sed -i 's/dwell: 0.1/dwell: 0.4/' scan.yaml")
    camera = Camera(folder)
    camera.type("tandem plans run scan.yaml --approve")
    camera.wait(" 5/21")
    os.killpg(os.tcgetpgrp(camera.shell.child_fd), signal.SIGKILL)
    camera.wait("$ ", 2)
    camera.type(f"clear; tandem get {CORRECTOR}; tandem doctor store")
    camera.wait("tandem runs keep")
    camera.wait("$ ", 4)
    camera.type(re.findall(r"tandem undo \w+", "\n".join(camera.screen.display))[0])
    camera.wait("Approve?", 3)
    camera.type("y")
    camera.wait("$ ", 2)
    camera.type(f"tandem get {CORRECTOR}")
    camera.wait("$ ", 5)
    return camera


def watch(folder: Path) -> Camera:
    prepare(folder, "tandem init --demo --dir .")
    (folder / "kick.yaml").write_text(f'actions: [{{type: write, channel: "{CORRECTOR}", value: 1.5}}]')
    camera = Camera(folder)
    camera.type("tandem")
    camera.wait("› ", 1.5)
    camera.type(f"tell me if {ORBIT} rises above 0.5")
    camera.wait("It is carried")
    camera.wait("› ", 3)
    prepare(folder, "tandem plans run kick.yaml --approve")
    camera.wait("shows more", 4)
    camera.type("what changed")
    camera.wait("› ", 6)
    return camera


def modules(folder: Path) -> Camera:
    (folder / "tandem.toml").write_text('[sandbox]\npython = "/usr/bin/python3"\n')
    camera = Camera(folder, rows=30)
    for command in ("modules new jitter", "modules test jitter", "modules run jitter 'values=[1, 2, 3]'", "modules run jitter 'values=[]'"):
        camera.type(f"tandem {command}")
        camera.wait("$ ", 2.5)
    camera.type("clear; tandem errors list")
    camera.wait("$ ", 3)
    camera.type("tandem errors show " + re.findall(r"\be[0-9a-f]{8}\b", "\n".join(camera.screen.display))[0])
    camera.wait("$ ", 7)
    return camera


def code(folder: Path) -> Camera:
    source = "def centroid(x, w):\n    return sum(a * b for a, b in zip(x, w)) / %s\n"
    change = {"path": "beam.py", "action": "update", "content": source % "sum(w)"}
    for name, text in {
        "beam.py": source % "len(w)",
        "test_beam.py": "from beam import centroid\n\n\ndef test_centroid():\n    assert centroid([0, 2], [1, 3]) == 1.5\n",
        "fix.json": json.dumps({"rationale": "A centroid is divided by the total weight.", "changes": [change]}),
        "tandem.toml": '[code]\ntest = "pytest -q"\nenv = {PYTEST_DISABLE_PLUGIN_AUTOLOAD = "1"}\n',
        ".gitignore": ".*\nruns/\n",
    }.items():
        (folder / name).write_text(text)
    prepare(folder, "git init -qb main", "git config user.name operator", "git config user.email operator@lab.example")
    prepare(folder, "git add .", "git commit -qm 'Add centroid'")
    camera = Camera(folder)
    camera.type("tandem code run fix-centroid --plan-file fix.json")
    camera.wait("Approve?", 4)
    camera.type("y")
    camera.wait("$ ", 3)
    camera.type("git --no-pager log --oneline --all")
    camera.wait("$ ", 5)
    return camera


if __name__ == "__main__":
    scenes = {scene.__name__: scene for scene in (correct, scan, crash, watch, modules, code)}
    for name in sys.argv[1:] or scenes:
        with tempfile.TemporaryDirectory(prefix="lab") as place:
            scenes[name](Path(place)).save(Path(__file__).parents[2] / "docs" / "videos" / f"{name}.gif")
