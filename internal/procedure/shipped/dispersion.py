"""Measures the dispersion at each BPM, in metres, by changing the RF frequency.

frequency is the setpoint, and step is in its units. The BPMs read millimetres, unless bpm_metres says otherwise.
"""

from __future__ import annotations

import math
from typing import Any

from _ring import around, fit, guards, spread
from tandem import machine


def envelope(frequency: str, step: float, points: int, beam: str | None, least_beam: float) -> dict[str, Any]:
    return {"channels": [around(frequency, step)], "max_writes": points, "max_time": "10m", "guards": guards(beam, least_beam)}


def run(frequency: str, bpms: str | list[str], momentum_compaction: float, step: float = 100, points: int = 3,
        samples: int = 1, bpm_metres: float = 0.001, beam: str | None = None, least_beam: float = 1) -> dict[str, Any]:
    start = machine.read(frequency)[frequency]
    names = list(machine.read(bpms))
    momenta, orbits = [], []
    for offset in spread(step, points):
        machine.set({frequency: start + offset})
        momenta.append(-offset / start / momentum_compaction)
        orbits.append(machine.read(names, samples))

    lines = {name: fit(momenta, [orbit[name] * bpm_metres for orbit in orbits]) for name in names}
    dead = [name for name in names if not math.isfinite(lines[name].slope) or len({orbit[name] for orbit in orbits}) == 1]
    if 2 * len(dead) >= len(names):
        raise RuntimeError(f"{len(dead)} of the {len(names)} BPMs were INVALID, or did not follow the frequency")
    lines = {name: line for name, line in lines.items() if name not in dead}
    if math.hypot(*(line.slope_error for line in lines.values())) > 0.1 * math.hypot(*(line.slope for line in lines.values())):
        raise RuntimeError("the orbit is too far from a straight line in the frequency: try more samples, or another step")
    places = machine.positions(lines)
    for number, (name, line) in enumerate(lines.items(), 1):
        along = {"position": places[name]} if places else {"number": number}
        machine.record(along, bpm=name, dispersion_m=line.slope, uncertainty_m=line.slope_error)
    values = [line.slope for line in lines.values()]
    return {"largest_m": max(values, key=abs), "rms_m": math.sqrt(sum(x * x for x in values) / len(values)),
            "bpms": len(values), "left_out": dead, "dispersion_m": {name: line.slope for name, line in lines.items()}}
