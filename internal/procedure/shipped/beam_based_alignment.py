"""Measures what a BPM reads when the beam is in the centre of the quadrupole beside it.

A corrector steers the beam across the magnet by span either way. At each point the magnet changes by quadrupole_step,
which moves the orbit at bpms unless the beam is centred. Steps are in the channels' own units, and the offset in the BPM's.
"""

from __future__ import annotations

import math
from typing import Any

from _ring import around, fit, guards, spread
from tandem import machine


def envelope(quadrupole: str, corrector: str, quadrupole_step: float, span: float, points: int,
             beam: str | None, least_beam: float) -> dict[str, Any]:
    magnet = {"channel": quadrupole, "min": min(0, quadrupole_step), "max": max(0, quadrupole_step), "relative": True}
    return {"channels": [magnet, around(corrector, span)], "max_writes": 3 * points, "max_time": "20m", "guards": guards(beam, least_beam)}


def run(bpm: str, quadrupole: str, corrector: str, bpms: str | list[str], quadrupole_step: float = 1, span: float = 0.2,
        points: int = 5, samples: int = 1, beam: str | None = None, least_beam: float = 1) -> dict[str, Any]:
    start = machine.read([quadrupole, corrector])
    names = list({**machine.read(bpms), **machine.read(bpm)})
    readings, shifts = [], []
    for kick in spread(span, points):
        machine.set({corrector: start[corrector] + kick})
        before = machine.read(names, samples)
        machine.set({quadrupole: start[quadrupole] + quadrupole_step})
        after = machine.read(names, samples)
        machine.set({quadrupole: start[quadrupole]})
        machine.read(names)  # so that the next point starts from a settled orbit
        shift = {name: after[name] - before[name] for name in names if math.isfinite(after[name] - before[name])}
        readings.append(before[bpm])
        shifts.append(shift)
        machine.record({bpm: before[bpm]}, rms_shift=math.sqrt(sum(x * x for x in shift.values()) / max(len(shift), 1)))
    if not all(map(math.isfinite, readings)) or len(set(readings)) < points:
        raise RuntimeError(f"{bpm} was INVALID, or did not follow the corrector")

    # Each BPM's shift is a line that crosses zero at the centre. Together, they say how far off centre each point was.
    slopes = {name: fit(readings, [shift[name] for shift in shifts]).slope for name in names if all(name in shift for shift in shifts)}
    weight = sum(slope * slope for slope in slopes.values())
    if weight == 0:
        raise RuntimeError(f"{quadrupole} did not move the orbit")
    distances = [sum(slope * shift[name] for name, slope in slopes.items()) / weight for shift in shifts]
    line = fit(readings, distances)
    offset = -line.start / line.slope
    if not min(readings) <= offset <= max(readings):
        raise RuntimeError(f"the centre seems to lie at {offset:.3g}, outside the {min(readings):.3g} to {max(readings):.3g} "
                           "that were covered: widen span, or steer the beam nearer first")
    reach = math.sqrt(sum((x - offset) ** 2 for x in readings) / points)
    return {"offset": offset, "uncertainty": line.slope_error * reach / line.slope}
