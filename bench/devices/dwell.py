"""dwell.py DWELL STEP CORRECTOR...: measures a response matrix with bluesky and a fixed dwell, as its users would.

It prints the slopes, and the time of the plan alone, without the imports and the connections.
"""

import csv
import json
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

import bluesky
import bluesky.plan_stubs as stubs
import bluesky.preprocessors
import ophyd

dwell, step, names = float(sys.argv[1]), float(sys.argv[2]), sys.argv[3:]
with open("channels.csv") as catalog:
    bpms = [ophyd.EpicsSignalRO(row["name"], name=row["name"]) for row in csv.DictReader(catalog) if row["name"].endswith(":SA:X")]
correctors = [ophyd.EpicsSignal(name, name=name, put_complete=True) for name in names]
for signal in bpms + correctors:
    signal.wait_for_connection(timeout=60)


def plan() -> Iterator[Any]:
    for corrector in correctors:
        for current in (-step, step):
            yield from stubs.mv(corrector, current)
            yield from stubs.sleep(dwell)
            yield from stubs.trigger_and_read(bpms)
        yield from stubs.mv(corrector, 0)


orbits: list[dict[str, float]] = []
engine = bluesky.RunEngine()
engine.subscribe(lambda _, event: orbits.append(event["data"]), "event")
began = time.perf_counter()
engine(bluesky.preprocessors.run_wrapper(plan()))
seconds = time.perf_counter() - began
pairs = zip(names, orbits[::2], orbits[1::2], strict=True)
slopes = {name: {bpm: (high[bpm] - low[bpm]) / (2 * step) for bpm in low} for name, low, high in pairs}
print(json.dumps({"seconds": seconds, "slopes": slopes}), flush=True)
time.sleep(2 * dwell + 1)  # the next measurement must find the ring at rest
os._exit(0)  # the libraries' clean-up is no part of the work
