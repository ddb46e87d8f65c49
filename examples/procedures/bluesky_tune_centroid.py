"""Runs bluesky's own tune_centroid, and stays at the peak that it finds."""

from typing import Any

from bluesky import RunEngine
from bluesky.plans import tune_centroid
from tandem import machine


def envelope(motor: str, start: float, stop: float) -> dict[str, Any]:
    return {"channels": [{"channel": motor, "min": start, "max": stop}], "max_writes": 200, "keep": True}


def run(motor: str, detector: str, start: float, stop: float, min_step: float = 0.02) -> dict[str, float]:
    moved, seen = machine.device(motor), machine.device(detector)
    RunEngine()(tune_centroid([seen], seen.name, moved, start, stop, min_step))
    return {"centre": moved.position}
