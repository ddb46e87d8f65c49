"""compare.py PROGRAM RESULTS [NAME ...]: runs the optimisers on the same problems and seeds, and prints a table.

PROGRAM is main.go, built. Each run is a line of RESULTS, and a peer's run that is there already is not repeated.
Names choose among the methods and the problems.
"""

import json
import os
import resource
import sys
import time
import warnings
from pathlib import Path
from statistics import median
from typing import Any

import methods
import numpy as np
from problems import PROBLEMS, Problem

METHODS = ["tandem", "simplex", "rcds", "turbo"]
SEEDS = range(1, 1 + int(os.environ.get("SEEDS", "5")))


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


def print_tables(runs: list[dict[str, Any]]) -> None:
    def of(method: str, name: str) -> list[dict[str, Any]]:
        return [r for r in runs if (r["method"], r["problem"]) == (method, name) and r["seed"] in SEEDS]

    names = [name for name in PROBLEMS if all(of(method, name) for method in METHODS)]
    for figure in ("objective", "knobs"):
        print(f"\n| Distance in the {figure}, % | Evaluations | {' | '.join(METHODS)} | Ratio to the best peer |\n{'|---' * 7}|")
        for name in names:
            left = [[100 * r[figure] for r in of(method, name)] for method in METHODS]
            cells = [f"{median(each):.2f}; {max(each):.2f}" for each in left]
            ratios = [f"{summary(left[0]) / min(summary(each) for each in left[1:]):.2f}" for summary in (median, max)]
            print(f"| {name} | {PROBLEMS[name][2]} | {' | '.join(cells)} | {'; '.join(ratios)} |")
    print(f"\n| Violations; runs that end outside | {' | '.join(METHODS)} |\n{'|---' * 5}|")
    for name in (name for name in names if PROBLEMS[name][3]):
        cells = [f"{sum(r['violations'] for r in of(m, name))}; {sum(r['ends outside'] for r in of(m, name))}" for m in METHODS]
        print(f"| {name} | {' | '.join(cells)} |")
    for method in METHODS:
        times = [median(r["ms"] for r in of(method, name)) for name in names] or [0]
        print(f"\n{method}: {min(times):.1f} to {max(times):.1f} ms a point, in {sum(len(of(method, name)) for name in names)} runs")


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
    print_tables(list(stored.values()))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
