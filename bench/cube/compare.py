"""Times the HOMO and LUMO on a grid by Tandem, numpy and PySCF, and checks that they agree. Start it with bench/run.

All get the same basis, orbitals and points. They take turns, and each figure is a median.
"""

import json
import math
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pyscf import gto

ROUNDS = 3
POWERS = [[""], ["x", "y", "z"], ["xx", "yy", "zz", "xy", "xz", "yz"]]


@dataclass
class Shell:
    centre: list[float]
    momentum: int
    primitives: list[list[float]]
    weights: Any = None  # of its functions in the two orbitals


def benzene() -> list[str]:
    turns = [i * math.pi / 3 for i in range(6)]
    return [f"{e} {r * math.cos(a)} {r * math.sin(a)} 0" for e, r in (("C", 1.39), ("H", 2.48)) for a in turns]


def dithiol() -> list[str]:
    """HS(CH2)32SH has 100 atoms, and d functions."""
    atoms = ["H -1.5 0.45 0", f"H {33 * 1.27 + 1.5} -0.45 0"]
    for i in range(34):
        x, side = i * 1.27, 1 if i % 2 else -1
        if i in (0, 33):
            atoms.append(f"S {x + 0.3 * side} {0.5 * side} 0")
        else:
            atoms += [f"C {x} {0.43 * side} 0", f"H {x} {1.07 * side} 0.88", f"H {x} {1.07 * side} -0.88"]
    return atoms


def read_molden(text: str, homo: int) -> list[Shell]:
    atoms, basis, orbitals = text.split("[Atoms] AU\n")[1].replace("[MO]", "[GTO]").split("[GTO]\n")
    centres = [[float(w) for w in line.split()[3:]] for line in atoms.splitlines()]
    shells: list[Shell] = []
    for words in filter(None, map(str.split, basis.splitlines())):
        if words[1] == "0":
            centre = centres[int(words[0]) - 1]
        elif words[0] in "spd":
            shells.append(Shell(centre, "spd".index(words[0]), []))
        else:
            shells[-1].primitives.append([float(w) for w in words])
    rest = np.array([[float(line.split()[1]) for line in o.splitlines()[4:]] for o in orbitals.split("Sym=")[homo + 1 : homo + 3]]).T
    for shell in shells:
        powers = POWERS[shell.momentum]
        shell.weights = rest[: len(powers)] * np.array([[math.sqrt(3) if len(set(p)) == 2 else 1] for p in powers])
        rest = rest[len(powers) :]
    return shells


def by_numpy(shells: list[Shell], axes: list[Any]) -> Any:
    """One pass over the grid for each primitive, shared by a shell's functions and by both orbitals."""
    values = np.zeros((2, *map(len, axes)))
    for shell in shells:
        offset = dict(zip("xyz", np.ix_(*(a - c for a, c in zip(axes, shell.centre, strict=True))), strict=True))
        square = sum(d * d for d in offset.values())
        radial = sum(c * np.exp(-a * square) for a, c in shell.primitives)
        for orbital in range(2):
            terms = zip(shell.weights[:, orbital], POWERS[shell.momentum], strict=True)
            values[orbital] += radial * sum(w * math.prod(offset[p] for p in power) for w, power in terms)
    return values


def by_pyscf(shells: list[Shell], axes: list[Any]) -> Callable[[], Any]:
    """PySCF's C routine with its own screening, in blocks. Building the molecule and the points is not timed."""
    # A centre for each shell keeps their order. PySCF normalises, which one probing point then undoes.
    basis = {f"X{i}": [[s.momentum, *([a, c / gto.gto_norm(s.momentum, a)] for a, c in s.primitives)]] for i, s in enumerate(shells)}
    mol = gto.M(atom=[(f"X{i}", s.centre) for i, s in enumerate(shells)], basis=basis, unit="Bohr", cart=True)
    weights = []
    for i, s in enumerate(shells):
        theirs = mol.eval_gto("GTOval_cart", [np.add(s.centre, [1, 0, 0])], shls_slice=(i, i + 1))[0, 0]
        order = [0, 3, 4, 1, 5, 2] if s.momentum == 2 else slice(None)
        weights.append(s.weights[order] * sum(c * math.exp(-a) for a, c in s.primitives) / theirs)
    matrix = np.vstack(weights)
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)
    blocks = [np.asfortranarray(points[i : i + 5600]) for i in range(0, len(points), 5600)]
    return lambda: np.vstack([mol.eval_gto("GTOval_cart", b, cutoff=1e-8) @ matrix for b in blocks]).T


def cpu() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def compare(name: str, atoms: list[str], program: str, xtb: str, folder: Path) -> None:
    (folder / "in.xyz").write_text(f"{len(atoms)}\n\n" + "\n".join(atoms) + "\n")
    subprocess.run([xtb, "in.xyz", "--json", "--molden", "--norestart"], cwd=folder, check=True, capture_output=True, env={"OMP_NUM_THREADS": "1"})
    homo = json.loads((folder / "xtbout.json").read_text())["number of electrons"] // 2 - 1
    command = [program, str(folder / "molden.input"), str(homo)]
    first = json.loads(subprocess.check_output([*command, str(folder / "values")]))
    grid, ours = first["grid"], np.fromfile(folder / "values", "<f4")
    axes = [o + grid["Spacing"] * np.arange(n) for o, n in zip(grid["Origin"], grid["Points"], strict=True)]
    shells = read_molden((folder / "molden.input").read_text(), homo)
    peers = {"numpy": lambda: by_numpy(shells, axes), "PySCF": by_pyscf(shells, axes)}
    times: dict[str, list[tuple[float, float]]] = {who: [] for who in ("Tandem", *peers)}
    for _ in range(ROUNDS):
        used = cpu()
        times["Tandem"].append((json.loads(subprocess.check_output(command))["evaluate"], cpu() - used))
        for who, evaluate in peers.items():
            start, used = time.perf_counter(), cpu()
            theirs = evaluate()
            times[who].append((time.perf_counter() - start, cpu() - used))
            if not np.allclose(theirs.ravel(), ours, rtol=0, atol=1e-6):
                sys.exit(f"{who} differs from Tandem by {np.abs(theirs.ravel() - ours).max()} for {name}")
    wall, work = ({who: statistics.median(t[i] for t in taken) for who, taken in times.items()} for i in (0, 1))
    cells = [f"{wall[w]:.3f} s ({work[w]:.3f})" + ("" if w == "Tandem" else f", {wall[w] / wall['Tandem']:.1f} times") for w in times]
    print(f"| {name} | {len(ours) // 2:,} | {' | '.join(cells)} | {first['write']:.3f} s |", flush=True)


def main() -> None:
    program, xtb, *words = sys.argv[1:]
    rows = [(name, atoms) for name, atoms in (("Benzene", benzene()), ("C32H66S2", dithiol()))
            if not words or any(w.lower() in f"cubes {name} numpy pyscf".lower() for w in words)]  # fmt: skip
    if rows:
        print("\n| Molecule | Points | Tandem (CPU) | numpy (CPU) | PySCF (CPU) | Tandem's text of both files |\n|---|---|---|---|---|---|")
    for name, atoms in rows:
        with tempfile.TemporaryDirectory() as folder:
            compare(name, atoms, program, xtb, Path(folder))


if __name__ == "__main__":
    main()
