"""The peers' side of control.py: the same work as Tandem's, as each library's users would write it."""

import os
import sys
import time

POINTS = 1_000
READBACKS = [f"S:RB{i}" for i in range(10)]


def check(rows: list[list[float]]) -> None:
    if rows != [list(range(x, x + len(READBACKS))) for x in range(POINTS)]:
        raise SystemExit("the scan recorded wrong values")


def bluesky_scan() -> None:
    """Prints the time of the scan alone, without the imports and the connections."""
    import bluesky
    import bluesky.plans
    import ophyd

    knob = ophyd.EpicsSignal("S:SP", name="knob", put_complete=True)
    detectors = [ophyd.EpicsSignalRO(name, name=f"read{i}") for i, name in enumerate(READBACKS)]
    for signal in (knob, *detectors):
        signal.wait_for_connection(timeout=30)
    rows: list[list[float]] = []
    engine = bluesky.RunEngine()
    engine.subscribe(lambda _, event: rows.append([round(event["data"][d.name], 6) for d in detectors]), "event")
    began = time.perf_counter()
    engine(bluesky.plans.scan(detectors, knob, 0, POINTS - 1, POINTS))
    took = time.perf_counter() - began
    check(rows)
    print(took, flush=True)


def p4p_scan() -> None:
    from p4p.client.thread import Context

    context = Context("pva")
    rows = []
    for x in range(POINTS):
        context.put("S:SP", x, wait=True)
        rows.append([float(value) for value in context.get(READBACKS)])
    check(rows)


def tango_work(scan: bool, address: str, names: list[str]) -> None:
    import tango

    device = tango.DeviceProxy(address + "#dbase=no")
    if not scan:
        device.get_attribute_config(names)
        device.read_attributes(names)
    for x in range(POINTS if scan else 0):
        device.write_attribute(names[0], x)
        if device.read_attribute(names[0]).w_value != x:
            raise SystemExit("a write did not arrive")
        device.read_attributes(names[1:])


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["bluesky"]:
            bluesky_scan()
        case ["p4p"]:
            p4p_scan()
        case [work, address, *names]:
            tango_work(work == "tango-scan", address, names)
    os._exit(0)  # the libraries' clean-up is no part of the work
