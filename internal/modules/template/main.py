"""Sums up a list of readings."""

import statistics


def run(values: "list[float]") -> "dict[str, float]":
    """Returns the mean of the values, and their sample standard deviation."""
    return {"mean": statistics.fmean(values), "spread": statistics.stdev(values)}
