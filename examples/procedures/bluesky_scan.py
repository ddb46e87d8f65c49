"""Runs bluesky's own scan, and then goes back."""

from typing import Any

from bluesky import RunEngine
from bluesky.plans import scan
from tandem import machine


def envelope(motor: str, start: float, stop: float, points: int) -> dict[str, Any]:
    return {"channels": [{"channel": motor, "min": min(start, stop), "max": max(start, stop)}], "max_writes": points}


def run(motor: str, detector: str, start: float, stop: float, points: int = 11) -> None:
    moved, seen = machine.device(motor), machine.device(detector)

    def record(kind: str, document: dict[str, Any]) -> None:
        if kind == "event":
            machine.record({motor: document["data"][moved.name], detector: document["data"][seen.name]})

    RunEngine()(scan([seen], moved, start, stop, points), record)
