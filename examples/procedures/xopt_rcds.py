"""Minimises a reading with one of Xopt's generators, and stays at the best point."""

from typing import Any

import pandas
from tandem import machine
from xopt import VOCS
from xopt.generators.sequential.rcds import RCDSGenerator


def envelope(knobs: list[str], span: float, evaluations: int) -> dict[str, Any]:
    return {"channels": [{"channel": knobs, "min": -span, "max": span, "relative": True}],
            "max_writes": (evaluations + 1) * len(machine.read(knobs)), "max_time": "30m", "keep": True}


def run(knobs: list[str], reading: str, span: float, evaluations: int = 40, noise: float = 0.001) -> dict[str, float]:
    start = machine.read(knobs)
    vocs = VOCS(variables={name: [x - span, x + span] for name, x in start.items()}, objectives={reading: "MINIMIZE"})
    generator = RCDSGenerator(vocs=vocs, noise=noise, step=0.1)
    points: list[dict[str, float]] = []
    for number in range(evaluations):
        setting = generator.generate(1)[0] if points else start
        machine.set(setting)
        points.append({**setting, **machine.read(reading)})
        machine.record({"evaluation": number + 1, reading: points[-1][reading]})
        generator.add_data(pandas.DataFrame(points[-1:], index=[number]))
    best = min(points, key=lambda point: point[reading])
    machine.set({name: best[name] for name in start})
    return {"first": points[0][reading], "best": best[reading]}
