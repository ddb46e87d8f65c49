"""Times whole Tandem processes beside their peers, on real servers on loopback. Start it with bench/run.

Every run checks the values that it got. Tandem and its peer take turns, and each figure is a median.
"""

import csv
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

CHANNELS = 10_000
POINTS = 1_000
READBACKS = [f"S:RB{i}" for i in range(10)]
NAMES = [f"B:{i}" for i in range(CHANNELS)]
PEERS = str(Path(__file__).with_name("peers.py"))

PROCEDURE = f"""from tandem import machine
def envelope():
    return {{"channels": [{{"channel": "S:SP", "min": 0, "max": {POINTS}}}], "max_writes": {POINTS}}}
def run():
    right = 0
    for x in range({POINTS}):
        machine.set({{"S:SP": x}})
        right += list(machine.read({READBACKS}).values()) == list(range(x, x + {len(READBACKS)}))
    return {{"right": right}}
"""

Seconds = Callable[[], float]


def free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def database() -> str:
    records = [f'record(ao, "{name}") {{ field(VAL, "{i}") field(PINI, "YES") }}' for i, name in enumerate(NAMES)]
    records.append('record(ao, "S:SP") { field(PINI, "YES") field(FLNK, "S:RB0") }')
    for i, name in enumerate(READBACKS):
        link = f'field(FLNK, "{READBACKS[i + 1]}")' if name != READBACKS[-1] else ""
        records.append(f'record(calc, "{name}") {{ field(INPA, "S:SP") field(CALC, "A+{i}") {link} }}')
    return "\n".join(records)


@contextmanager
def serving(command: list[str], ready: str) -> Iterator[None]:
    """Runs a server from when it prints `ready` until the block ends."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            if not any(ready in line for line in server.stdout or []):
                raise SystemExit(f"{command[0]} did not start")
            yield
        finally:
            server.kill()


class Bench:
    def __init__(self, tandem: str, folder: Path) -> None:
        self.tandem, self.folder = tandem, folder
        self.megabytes = 0.0

    def process(self, *command: str) -> tuple[float, str]:
        """The wall time and output of a whole process. It also notes the process's peak memory."""
        with tempfile.TemporaryFile("w+") as out:
            began = time.perf_counter()
            child = subprocess.Popen(command, stdout=out, stderr=subprocess.DEVNULL, cwd=self.folder)
            _, status, usage = os.wait4(child.pid, 0)
            took = time.perf_counter() - began
            out.seek(0)
            if status != 0:
                raise SystemExit(f"{command[:4]} failed: {out.read()[:500]}")
            self.megabytes = usage.ru_maxrss / 1024
            return took, out.read()

    def read(self, column: int, skip: int, *command: str) -> float:
        took, out = self.process(*command)
        if [float(line.split()[column]) for line in out.splitlines()[skip:]] != list(range(CHANNELS)):
            raise SystemExit(f"{command[0]} read wrong values")
        return took

    def scan(self, channel: str, reads: list[str], readback: str, expected: Callable[[int], list[float]]) -> float:
        limits = f'["{channel.split("#")[0]}"]\nmin = 0\nmax = {POINTS}\ntolerance = 0.01\n'
        (self.folder / "safety_limits.toml").write_text(limits + (f'readback = "{readback}"\n' if readback else ""))
        action = {"type": "scan", "channel": channel, "start": 0, "stop": POINTS - 1, "steps": POINTS, "read": reads}
        if not readback:  # TangoTest's attributes wander by themselves, and follow no move
            action["settle"] = False
        (self.folder / "scan.json").write_text(json.dumps({"actions": [action]}))
        took, out = self.process(self.tandem, "plans", "run", "scan.json", "--approve", "--json")
        with open(self.folder / "runs" / json.loads(out)["id"] / "scan-1.csv") as table:
            rows = [[float(cell) for cell in row[:-1]] for row in list(csv.reader(table))[1:]]  # the last column is the time
        if len(rows) != POINTS or any(row[: len(expected(x))] != expected(x) for x, row in enumerate(rows)):
            raise SystemExit("the scan recorded wrong values")
        return took

    def epics_scan(self, scheme: str) -> float:
        reads = [scheme + name for name in READBACKS]
        return self.scan(scheme + "S:SP", reads, reads[0], lambda x: [x, *range(x, x + len(reads))])

    def procedure(self) -> float:
        """The work of epics_scan, which has left its limits, with each move and each read asked for by Python."""
        (self.folder / "steps.py").write_text(PROCEDURE)
        took, out = self.process(self.tandem, "procedures", "run", "steps.py", "--approve", "--json")
        if json.loads(out)["scalars"] != {"right": POINTS}:
            raise SystemExit("the procedure read wrong values")
        return took

    def peer(self, *arguments: str) -> float:
        return self.process(sys.executable, PEERS, *arguments)[0]

    def compare(self, work: str, peer: str, runs: int, ours: Seconds, theirs: Seconds) -> None:
        if sys.argv[2:] and not any(word in f"{work} {peer}" for word in sys.argv[2:]):
            return
        ours()  # the first run makes the store, and warms the file cache
        pairs = [(ours(), self.megabytes, theirs()) for _ in range(runs)]
        us, memory, them = (statistics.median(column) for column in zip(*pairs, strict=True))
        ratio = f"{us / them:.2f} times" if us > them / 2 else f"{them / us:.1f} times faster"
        print(f"| {work} | {us:.3f} s, {memory:.0f} MB | {peer} | {them:.3f} s | {ratio} |", flush=True)


def loopback() -> None:
    """Keeps every EPICS program that is started from here on this host, and on ports of its own."""
    for prefix in ("CA", "CAS_BEACON", "PVA", "PVAS_BEACON"):
        os.environ[f"EPICS_{prefix}_ADDR_LIST"] = "127.0.0.1"
    for prefix in ("CA_AUTO", "CAS_AUTO_BEACON", "PVA_AUTO", "PVAS_AUTO_BEACON"):
        os.environ[f"EPICS_{prefix}_ADDR_LIST"] = "NO"
    os.environ.update(EPICS_CAS_INTF_ADDR_LIST="127.0.0.1", EPICS_PVAS_INTF_ADDR_LIST="127.0.0.1")
    for port in ("CA_SERVER", "CA_REPEATER", "PVA_SERVER", "PVA_BROADCAST"):
        os.environ[f"EPICS_{port}_PORT"] = free_port()


def main() -> None:
    loopback()
    tango_port = free_port()
    device = f"tango://127.0.0.1:{tango_port}/sys/tg_test/1"
    attributes = ["double_scalar_w", "long_scalar", "short_scalar", "float_scalar", "double_scalar"]

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "bench.db").write_text(database())
        (folder / "tandem.toml").write_text('[control]\nsystem = "epics"\ntimeout = 30\n[sandbox]\npython = "/usr/bin/python3"\n')
        repeater = stack.enter_context(subprocess.Popen(["caRepeater"]))
        stack.callback(repeater.kill)
        stack.enter_context(serving(["softIocPVA", "-d", str(folder / "bench.db")], "All initialization complete"))
        tango = ["/usr/lib/tango/TangoTest", "test", "-nodb", "-dlist", "sys/tg_test/1", "-ORBendPoint", f"giop:tcp:127.0.0.1:{tango_port}"]
        stack.enter_context(serving(tango, "Ready to accept request"))

        b = Bench(sys.argv[1] + "/tandem", folder)
        over_pva = ["pva://" + name for name in NAMES]
        on_tango = [f"{device}/{name}#dbase=no" for name in attributes]
        print("| Work | Tandem | Peer | Peer's time | Ratio |\n|---|---|---|---|---|")
        b.compare("Read 10,000, Channel Access", "`caget`", 101,
                  lambda: b.read(1, 2, b.tandem, "get", *NAMES), lambda: b.read(0, 0, "caget", "-t", "-w", "30", *NAMES))
        b.compare("Scan, Channel Access", "bluesky", 5,  # seven of Tandem's for each of these long runs
                  lambda: statistics.median(b.epics_scan("") for _ in range(7)), lambda: float(b.process(sys.executable, PEERS, "bluesky")[1]))
        b.compare("Scan, Channel Access", "a bare loop", 41, lambda: b.epics_scan(""), lambda: b.process(sys.argv[1] + "/bare")[0])
        b.epics_scan("")
        b.compare("A procedure, Channel Access", "Tandem's scan", 7, b.procedure, lambda: b.epics_scan(""))
        b.compare("Read 10,000, pvAccess", "`pvget`", 5,
                  lambda: b.read(1, 2, b.tandem, "get", *over_pva), lambda: b.process("pvget", "-w", "60", *NAMES)[0])
        b.compare("Scan, pvAccess", "p4p", 3, lambda: b.epics_scan("pva://"), lambda: b.peer("p4p"))
        b.compare("Read 5, TANGO", "PyTango", 5, lambda: b.process(b.tandem, "get", *on_tango)[0], lambda: b.peer("tango-read", device, *attributes))
        b.compare("Scan, TANGO", "PyTango", 5,
                  lambda: b.scan(on_tango[0], on_tango[1:], "", lambda x: [x]), lambda: b.peer("tango-scan", device, *attributes))
        b.compare("Start up", "importing bluesky", 5,
                  lambda: b.process(b.tandem, "--version")[0], lambda: b.process(sys.executable, "-c", "import bluesky, ophyd")[0])
        (folder / "one.py").write_text("print(1)")
        b.compare("A script in the sandbox", "Python alone", 21,
                  lambda: b.process(b.tandem, "exec", "one.py")[0], lambda: b.process("/usr/bin/python3", "one.py")[0])


if __name__ == "__main__":
    main()
