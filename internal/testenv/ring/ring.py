"""Writes the catalog of Diamond's virtual accelerator to the file that is named, and serves the ring until its input closes."""

import csv
import os
import sys
import threading
from pathlib import Path

import cothread
import epicscorelibs.path.cothread  # noqa: F401 (it tells cothread where libca is)
import pytac
from softioc import builder, softioc
from virtac import atip_ioc_entry, atip_server

MODE = "I04"

# For each field of the lattice: what it is, its units, and how the name of its element's family begins.
FIELDS = {
    "x": ("BPM horizontal position", "mm", "BPM"),
    "y": ("BPM vertical position", "mm", "BPM"),
    "x_kick": ("horizontal corrector current", "A", "H"),
    "y_kick": ("vertical corrector current", "A", "V"),
    "b0": ("dipole current", "A", "BB"),
    "b1": ("quadrupole current", "A", "Q"),
    "b2": ("sextupole current", "A", "S"),
    "a1": ("skew quadrupole current", "A", "SQUAD"),
    "f": ("RF frequency", "Hz", "RF"),
    "beam_current": ("beam current", "mA", ""),
    "tune_x": ("horizontal tune", "", ""),
    "tune_y": ("vertical tune", "", ""),
}


def table(name: str) -> list[dict[str, str]]:
    with open(Path(pytac.__file__).parent / "data" / MODE / f"{name}.csv") as file:
        return list(csv.DictReader(file))


def write_catalog(path: Path) -> None:
    # Elements count from 1. Number 0 is the ring as a whole, which has no position.
    positions, distance = {"0": ""}, 0.0
    for number, element in enumerate(table("elements"), 1):
        positions[str(number)] = f"{distance:.3f}"
        distance += float(element["length"])
    families: dict[str, list[str]] = {}
    for row in table("families"):
        families.setdefault(row["el_id"], []).append(row["family"])

    rows: dict[str, list[str]] = {}
    for device in table("epics_devices"):
        if device["field"] not in FIELDS:
            continue
        what, units, prefix = FIELDS[device["field"]]
        # One element can be a sextupole, two correctors and a skew quadrupole.
        fitting = [family for family in families.get(device["el_id"], []) if family.startswith(prefix)]
        family = min(fitting, key=len, default="")
        channels = {device["get_pv"]: what}
        if device["set_pv"]:
            channels = {device["get_pv"]: what + " readback", device["set_pv"]: what + " setpoint"}
        for name, description in channels.items():
            rows.setdefault(name, [name, description, name.split("-")[1], units, positions[device["el_id"]], family])
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([["name", "description", "subsystem", "units", "position", "family"], *rows.values()])


def end_with_input() -> None:
    sys.stdin.read()
    os._exit(0)


def serve() -> None:
    data = atip_ioc_entry.DATADIR / MODE
    files = [data / f"{name}.csv" for name in ("limits", "bba", "feedback", "mirrored", "tunefb")]
    server = atip_server.ATIPServer(MODE, *files, disable_emittance=True)
    builder.LoadDatabase()
    softioc.iocInit(enable_pva=False)
    server.monitor_mirrored_pvs()
    threading.Thread(target=end_with_input, daemon=True).start()
    print("serving")
    cothread.WaitForQuit()


if os.environ.get("EPICS_CAS_INTF_ADDR_LIST") != "127.0.0.1":
    sys.exit("This server has a real ring's channel names, so it runs only with EPICS_CAS_INTF_ADDR_LIST=127.0.0.1.")
write_catalog(Path(sys.argv[1]))
serve()
