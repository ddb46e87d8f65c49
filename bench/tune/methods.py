"""The methods of the tuning benchmark. Each spends a problem's evaluations, and returns the point that it would keep."""

import json
import subprocess
from typing import Any

import numpy as np
import pandas as pd
import torch
from problems import Problem, Vector
from xopt import VOCS
from xopt.generators.bayesian import ExpectedImprovementGenerator
from xopt.generators.sequential import RCDSGenerator


def in_go(program: str, method: str, problem: Problem) -> Vector:
    """Answers the points that main.go asks for."""
    machine = problem.machine
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as child:
        assert child.stdin and child.stdout
        print(json.dumps({"method": method, "knobs": problem.knobs, "evaluations": problem.evaluations, "combine": machine.combine,
                          "maximize": machine.maximize, "constrained": problem.constrained}), file=child.stdin)
        for line in child.stdout:
            asked = json.loads(line)
            if asked["kept"]:
                return np.array(asked["x"])
            readings, excess = problem.measure(np.array(asked["x"]))
            answer = {"readings": list(readings), "excess": excess, "penalised": problem.penalised(readings, excess)}
            print(json.dumps(answer), file=child.stdin)
    raise SystemExit(f"{method} kept no point")


def variables(problem: Problem) -> dict[str, list[float]]:
    return {f"x{i:02}": [-1.0, 1.0] for i in range(problem.knobs)}


def ask(generator: Any, problem: Problem) -> Vector:
    point = generator.generate(1)[0]
    return np.array([point[name] for name in variables(problem)])


def tell(generator: Any, problem: Problem, x: Vector, **outputs: float) -> None:
    generator.add_data(pd.DataFrame([dict(zip(variables(problem), x, strict=True)) | outputs]))


def rcds(problem: Problem) -> Vector:
    """Xopt's RCDS, which is told the objective's true noise. It keeps its best reading."""
    noise = problem.machine.noise / np.sqrt(len(problem.machine.readings(problem.start)))
    generator = RCDSGenerator(vocs=VOCS(variables=variables(problem), objectives={"cost": "MINIMIZE"}), noise=noise, step=0.05)
    costs: list[float] = []
    for i in range(problem.evaluations):
        x = ask(generator, problem) if i else problem.start
        costs.append(problem.penalised(*problem.measure(x)))
        tell(generator, problem, x, cost=costs[-1])
    return problem.visited[int(np.argmin(costs))]


def turbo(problem: Problem, seed: int) -> Vector:
    """Xopt's expected improvement in a trust region, from the start and two points near it.

    It keeps the point that its model thinks best, among those where the constraint was read to hold.
    """
    torch.manual_seed(seed)
    constraints = {"excess": ["LESS_THAN", 0.0]} if problem.constrained else {}
    vocs = VOCS(variables=variables(problem), objectives={"cost": "MINIMIZE"}, constraints=constraints)
    generator = ExpectedImprovementGenerator(vocs=vocs, turbo_controller="optimize")
    generator.gp_constructor.use_low_noise_prior = False
    first = [problem.start, *np.random.default_rng(seed).uniform(-0.1, 0.1, (2, problem.knobs))]
    for i in range(problem.evaluations):
        x = first[i] if i < len(first) else ask(generator, problem)
        readings, excess = problem.measure(x)
        tell(generator, problem, x, cost=problem.machine.cost(readings), excess=excess)
    model = generator.train_model(generator.data)
    with torch.no_grad():
        costs = model.posterior(torch.tensor(np.array(problem.visited))).mean[:, vocs.output_names.index("cost")].numpy()
    return problem.visited[int(np.argmin(np.where(generator.data["excess"] < 0, costs, np.inf)))]
