"""Measures both chromaticities, as the change of tune with relative momentum, by changing the RF frequency.

frequency is the setpoint, and step is in its units. tune_x and tune_y are the tunes' channels.
"""

from __future__ import annotations

import math
from typing import Any

from _ring import around, fit, guards, spread
from tandem import machine


def envelope(frequency: str, step: float, points: int, beam: str | None, least_beam: float) -> dict[str, Any]:
    return {"channels": [around(frequency, step)], "max_writes": points, "max_time": "10m", "guards": guards(beam, least_beam)}


def run(frequency: str, tune_x: str, tune_y: str, momentum_compaction: float, step: float = 100, points: int = 5,
        samples: int = 1, beam: str | None = None, least_beam: float = 1) -> dict[str, Any]:
    start = machine.read(frequency)[frequency]
    machine.read([tune_x, tune_y])
    momenta, tunes = [], []
    for offset in spread(step, points):
        machine.set({frequency: start + offset})
        momenta.append(-offset / start / momentum_compaction)
        tunes.append(machine.read([tune_x, tune_y], samples))
        machine.record({"dp/p": momenta[-1], **tunes[-1]})

    result = {}
    for plane, name in (("x", tune_x), ("y", tune_y)):
        line = fit(momenta, [point[name] for point in tunes])
        if not math.isfinite(line.slope) or len({point[name] for point in tunes}) == 1:
            raise RuntimeError(f"{name} was INVALID, or did not follow the frequency")
        if line.slope_error > 0.05 * max(abs(line.slope), 1):
            raise RuntimeError(f"{name} gives {line.slope:.2f} +- {line.slope_error:.2f}, which is too uncertain: "
                               "try more samples, or another step")
        result[f"chromaticity_{plane}"], result[f"uncertainty_{plane}"] = line.slope, line.slope_error
    return result
