"""compare.py PROGRAM RESULTS [NAME ...]: runs the optimisers on the same problems and seeds, and prints a table.

PROGRAM is main.go, built. Each run is a line of RESULTS, and a peer's run that is there already is not repeated.
Names choose among the methods and the problems.
"""

import json
import math
import os
import resource
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import methods
import numpy as np
from problems import PROBLEMS, Problem

METHODS = ["tandem", "simplex", "rcds", "turbo"]
SEEDS = range(1, 1 + int(os.environ.get("SEEDS", "5")))

Runs = dict[tuple[str, str, int], dict[str, Any]]  # by method, problem and seed


def processor_time(method: str, problem: Problem) -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return children.ru_utime + children.ru_stime if method in ("tandem", "simplex") else time.process_time() - problem.seconds


def run(program: str, method: str, name: str, seed: int) -> dict[str, Any]:
    problem = Problem(name, seed)
    began = processor_time(method, problem)
    if method == "turbo":
        kept = methods.turbo(problem, seed)
    elif method == "rcds":
        kept = methods.rcds(problem)
    else:
        kept = methods.in_go(program, method, problem)
    return {
        "method": method, "problem": name, "seed": seed, "ms": 1000 * (processor_time(method, problem) - began) / len(problem.visited),
        "objective": abs(problem.cost(kept) - problem.cost(problem.optimum)) / problem.gap,
        "knobs": float(np.linalg.norm(kept - problem.optimum) / np.linalg.norm(problem.optimum)),
        "violations": int(problem.violations), "ends outside": bool(problem.excess(kept) > 0),
    }


def print_tables(runs: Runs) -> None:
    """A peer that has not finished every seed is compared with Tandem on those that it has."""

    def seeds(method: str, name: str) -> list[int]:
        return [seed for seed in SEEDS if (method, name, seed) in runs]

    def figures(figure: str, method: str, name: str, seeds_of: str = "") -> list[float]:
        return [runs[method, name, seed][figure] for seed in seeds(seeds_of or method, name)]

    def cell(method: str, name: str, summarise: Callable[[str], str]) -> str:
        count = len(seeds(method, name))
        return (summarise(method) + (f" ({count})" if count < len(SEEDS) else "")) if count else "not run"

    def distances(figure: str, name: str) -> list[str]:
        def summarise(method: str) -> str:
            return "; ".join(f"{100 * summary(figures(figure, method, name)):.3g}" for summary in (median, max))

        def ratio(summary: Callable[[list[float]], float]) -> float:
            peers = [peer for peer in METHODS[1:] if seeds(peer, name)]
            return max((summary(figures(figure, "tandem", name, p)) / summary(figures(figure, p, name)) for p in peers), default=math.nan)

        return [str(PROBLEMS[name][2]), *(cell(m, name, summarise) for m in METHODS), f"{ratio(median):.2f}; {ratio(max):.2f}"]

    def violations(name: str) -> list[str]:
        def summarise(method: str) -> str:
            return "; ".join(str(sum(figures(figure, method, name))) for figure in ("violations", "ends outside"))

        return [cell(method, name, summarise) for method in METHODS]

    def table(header: list[str], rows: dict[str, list[str]]) -> None:
        print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
        for name, cells in rows.items():
            print(f"| {name} | {' | '.join(cells)} |")

    names = [name for name in PROBLEMS if len(seeds("tandem", name)) == len(SEEDS)]
    for figure in ("objective", "knobs"):
        table([f"Left in the {figure}, %", "Evaluations", *METHODS, "Ratio"], {name: distances(figure, name) for name in names})
    table(["Violations; runs that end outside", *METHODS], {name: violations(name) for name in names if PROBLEMS[name][3]})
    times = {method: [run["ms"] for key, run in runs.items() if key[0] == method] for method in METHODS}
    table(["Method", "ms a point"], {method: [f"{min(each):.1f} to {max(each):.1f}"] for method, each in times.items() if each})


def main(program: str, results: Path, chosen: list[str]) -> None:
    warnings.simplefilter("ignore")
    results.touch()
    stored = {(r["method"], r["problem"], r["seed"]): r for r in map(json.loads, results.read_text().splitlines())}
    for seed in SEEDS:
        for name in [name for name in PROBLEMS if name in chosen] or PROBLEMS:
            for method in [method for method in METHODS if method in chosen] or METHODS:
                if method == "tandem" or (method, name, seed) not in stored:
                    stored[method, name, seed] = run(program, method, name, seed)
                    with results.open("a") as file:
                        print(json.dumps(stored[method, name, seed]), file=file)
    print_tables(stored)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
