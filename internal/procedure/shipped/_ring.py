"""What the shipped procedures share."""

from __future__ import annotations

import math
from typing import Any, NamedTuple


class Line(NamedTuple):
    start: float
    slope: float
    slope_error: float


def fit(x: list[float], y: list[float]) -> Line:
    """The least-squares line through three or more points."""
    mean_x, mean_y = sum(x) / len(x), sum(y) / len(y)
    lever = sum((a - mean_x) ** 2 for a in x)
    slope = sum((a - mean_x) * (b - mean_y) for a, b in zip(x, y)) / lever
    scatter = sum((b - mean_y - slope * (a - mean_x)) ** 2 for a, b in zip(x, y)) / (len(x) - 2)
    return Line(mean_y - slope * mean_x, slope, math.sqrt(scatter / lever))


def spread(span: float, points: int) -> list[float]:
    """Equal steps from -span to span."""
    if points < 3 or span <= 0:
        raise ValueError("it needs a step above 0, and 3 or more points")
    return [span * (2 * i / (points - 1) - 1) for i in range(points)]


def around(channel: str, span: float) -> dict[str, Any]:
    return {"channel": channel, "min": -span, "max": span, "relative": True}


def guards(beam: str | None, least_beam: float) -> list[dict[str, Any]]:
    return [{"channel": beam, "above": least_beam}] if beam else []
