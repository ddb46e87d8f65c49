"""The problems of the tuning benchmark. Every knob runs from -1 to 1 and starts at 0.

A seed draws the couplings, the optimum and the noise.
"""

import importlib.util
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import scipy.optimize
import scipy.stats
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[np.float64]
Readings = Callable[[Vector], Vector]


@dataclass
class Machine:
    readings: Readings
    noise: float  # of each reading
    near: Vector  # the optimum without constraints, or close to it
    combine: str = "mean"
    maximize: bool = False
    watched: Callable[[Vector], float] | None = None  # the reading that a constraint can be put on

    def cost(self, readings: Vector) -> float:
        value = float(np.sqrt(np.mean(readings**2)) if self.combine == "rms" else np.mean(readings))
        return -value if self.maximize else value


def coupling(random: np.random.Generator, knobs: int, condition: float) -> Vector:
    """Mixes all the knobs. The strongest direction is `condition` times as strong as the weakest."""
    rotation: Vector = scipy.stats.ortho_group.rvs(knobs, random_state=random)
    return np.geomspace(1, 1 / condition, knobs)[:, None] * rotation


def optimum_and_distance(random: np.random.Generator, knobs: int, condition: float) -> tuple[Vector, Readings]:
    """Draws an optimum, and coupled coordinates about it in which the start is 1 away."""
    best, mix = random.uniform(0.2, 0.6, knobs) * random.choice([-1, 1], knobs), coupling(random, knobs, condition)
    mix /= np.linalg.norm(mix @ best)
    return best, lambda x: mix @ (x - best)


def orbit(random: np.random.Generator, knobs: int) -> Machine:
    """The rms of many readings, which saturate and cannot all reach their targets."""
    best, offset = optimum_and_distance(random, knobs, 8)
    response, rest = random.normal(size=(3 * knobs + 6, knobs)), random.normal(0, 0.1, 3 * knobs + 6)
    return Machine(lambda x: 2 * np.tanh(response @ offset(x) / 2) + rest, 0.02, best, "rms")


def peak(random: np.random.Generator, knobs: int) -> Machine:
    """A transmission: a lopsided peak with long tails, on a background."""
    best, offset = optimum_and_distance(random, knobs, 4)

    def transmission(x: Vector) -> Vector:
        u = offset(x)
        squared: float = np.sum((u * (1 + 0.25 * np.tanh(2 * u))) ** 2)
        return np.array([0.05 + 0.65 * np.exp(-2 * squared) + 0.3 / (1 + 4 * squared)])

    return Machine(transmission, 0.01, best, maximize=True)


def size(random: np.random.Generator, knobs: int) -> Machine:
    """A beam size: terms that add in quadrature, along a curved valley."""
    best, offset = optimum_and_distance(random, knobs, 4)

    def sigma(x: Vector) -> Vector:
        u = offset(x)
        return np.array([np.sqrt(0.3**2 + np.sum((u + 0.4 * np.roll(u, -1) ** 2) ** 2))])

    return Machine(sigma, 0.01, best)


def ring(random: np.random.Generator, knobs: int) -> Machine:
    """The vertical orbit in mm at the 173 BPMs of the virtual accelerator's lattice. A knob's unit is 0.1 mrad."""
    import at

    package = importlib.util.find_spec("atip")
    assert package and package.origin
    lattice = at.load_mat(Path(package.origin).parent / "rings" / "I04.mat").disable_6d(copy=True)
    bpms = lattice.get_uint32_index("BPM")
    correctors = random.choice(lattice.get_uint32_index("VTRIM"), knobs + 2, replace=False)
    best, others = random.uniform(0.2, 0.6, knobs) * random.choice([-1, 1], knobs), random.normal(0, 0.05, 2)

    def positions(x: Vector) -> Vector:
        for corrector, kick in zip(correctors, [*(x - best), *others], strict=True):
            lattice[int(corrector)].KickAngle = np.array([0, kick * 1e-4])
        millimetres: Vector = lattice.find_orbit4(refpts=bpms)[1][:, 2] * 1e3
        return millimetres

    bpm = int(np.argmax(np.abs(positions(np.zeros(knobs)))))
    return Machine(positions, 0.005, best, "rms", watched=lambda x: float(positions(x)[bpm]))


# By name: the machine, the knobs, the evaluations, and whether there is a constraint.
PROBLEMS: dict[str, tuple[Callable[[np.random.Generator, int], Machine], int, int, bool]] = {
    "orbit-2": (orbit, 2, 20, False),
    "orbit-8-constrained": (orbit, 8, 50, True),
    "orbit-16": (orbit, 16, 80, False),
    "peak-2-constrained": (peak, 2, 25, True),
    "peak-4": (peak, 4, 50, False),
    "size-4-constrained": (size, 4, 50, True),
    "size-8": (size, 8, 90, False),
    "peak-16": (peak, 16, 150, False),
    "ring-4-constrained": (ring, 4, 30, True),
}


class Problem:
    """One seed of a problem. Its constraint, if it has one, holds at the start and cuts off the last quarter of the way to the optimum."""

    def __init__(self, name: str, seed: int) -> None:
        build, self.knobs, self.evaluations, self.constrained = PROBLEMS[name]
        random = np.random.default_rng([seed, *name.encode()])
        self.machine = build(random, self.knobs)
        self.start = np.zeros(self.knobs)
        best = self.machine.near
        normal = best / np.linalg.norm(best) + 0.7 * random.normal(size=self.knobs) / np.sqrt(self.knobs)
        self.watched = self.machine.watched or (lambda x: float(normal @ x + 0.15 * (normal @ x) ** 2))
        self.first, self.span = self.watched(self.start), self.watched(best) - self.watched(self.start)
        self.optimum = scipy.optimize.minimize(
            self.cost, best, method="SLSQP", bounds=[(-1, 1)] * self.knobs, options={"ftol": 1e-10, "maxiter": 300, "eps": 1e-6},
            constraints=[{"type": "ineq", "fun": lambda x: -self.excess(x)}] if self.constrained else [],
        ).x
        self.gap = self.cost(self.start) - self.cost(self.optimum)
        self.random = random
        self.visited: list[Vector] = []
        self.violations = 0
        self.seconds = 0.0  # of processor time, spent on the evaluations

    def cost(self, x: Vector) -> float:
        return self.machine.cost(self.machine.readings(x))

    def excess(self, x: Vector) -> float:
        """The constraint holds while this is below 0."""
        return (self.watched(x) - self.first) / self.span - 0.75 if self.constrained else -1.0

    def measure(self, x: Vector) -> tuple[Vector, float]:
        """Takes one evaluation: the readings and the constraint's excess, with their noise."""
        assert len(self.visited) < self.evaluations and np.all(np.abs(x) <= 1 + 1e-9)
        self.visited.append(x)
        began = time.process_time()
        readings, excess = self.machine.readings(x), self.excess(x)
        self.seconds += time.process_time() - began
        self.violations += excess > 0
        return readings + self.random.normal(0, self.machine.noise, len(readings)), excess + self.random.normal(0, 0.005)

    def penalised(self, readings: Vector, excess: float) -> float:
        """The cost for a method that knows no constraints."""
        return self.machine.cost(readings) + 3 * self.gap * max(excess, 0)
