"""Finds Chapman-Jouguet states: the slowest wave on the equilibrium Hugoniot.

The question is JSON in the first argument. It prints a dot for each mixture, and then the answer as JSON.
"""

from __future__ import annotations

import difflib
import json
import math
import sys
from collections import Counter
from typing import Any

import cantera as ct

Blend = dict[str, float]

BAR = 1e5
HOTTEST = 6000.0
ELEMENTS = {"C", "H", "N", "O", "He", "Ne", "Ar", "Kr", "Xe"}
AIR = {"O2": 1 / 4.76, "N2": 3.76 / 4.76}
NAMES = {
    "hydrogen": "H2", "oxygen": "O2", "nitrogen": "N2", "argon": "Ar", "helium": "He", "methane": "CH4",
    "ethane": "C2H6", "ethylene": "C2H4", "propane": "C3H8", "ammonia": "NH3", "methanol": "CH3OH",
    "ethanol": "C2H5OH", "benzene": "C6H6", "water": "H2O", "ozone": "O3", "c2h2": "C2H2,acetylene",
}  # fmt: skip


class Refusal(Exception):
    """A question that has no answer. Its arguments are a cause and a message."""


def load() -> dict[str, Any]:
    species = {s.name: s for s in ct.Species.list_from_file("nasa_gas.yaml") if set(s.composition) <= ELEMENTS}
    # NASA's standard state is 1 bar. The file does not say so, and Cantera assumes 1 atm.
    for s in species.values():
        s.thermo = ct.NasaPoly2(s.thermo.min_temp, s.thermo.max_temp, BAR, s.thermo.coeffs)
    return species


def resolve(typed: str, species: dict[str, Any]) -> str:
    """Finds a species by its whole name, or by the formula or the name on either side of its comma."""
    key = NAMES.get(typed.lower(), typed).lower()
    found = [n for n in species if n.lower() == key] or [n for n in species if key in n.lower().split(",", 1)]
    if len(found) > 1:
        raise Refusal("species", f"{typed} could be any of {'; '.join(found)}")
    if not found:
        spellings = {n.lower(): n for n in [*NAMES, "air", *species]}
        near = difflib.get_close_matches(key.replace("0", "o"), spellings, n=1)
        guess = f' (did you mean "{spellings[near[0]]}"?)' if near else ""
        raise Refusal("species", f'there is no species "{typed[:40]}"{guess}')
    return found[0]


def mix(*parts: tuple[Blend, float]) -> Blend:
    """Adds up amounts of blends, as mole fractions."""
    moles: Blend = {}
    for blend, amount in parts:
        for name, fraction in blend.items():
            moles[name] = moles.get(name, 0) + amount * fraction
    total = sum(moles.values())
    return {name: n / total for name, n in moles.items() if n > 0}


def atoms(blend: Blend, species: dict[str, Any]) -> Blend:
    count: Blend = dict.fromkeys(ELEMENTS, 0.0)
    for name, fraction in blend.items():
        for element, n in species[name].composition.items():
            count[element] += n * fraction
    return count


def mixtures(question: dict[str, Any], species: dict[str, Any]) -> list[tuple[float, Blend]]:
    blends = {
        option: mix(*((AIR if name.lower() == "air" else {resolve(name, species): 1.0}, n) for name, n in blend.items()))
        for option, blend in question["blends"].items()
    }
    if "mixture" in blends:
        found = [(0.0, blends["mixture"])]
    else:
        # The oxygen atoms that a mole lacks for burning to CO2 and H2O.
        lacks, spare = (2 * a["C"] + a["H"] / 2 - a["O"] for a in (atoms(blends[o], species) for o in ("fuel", "oxidizer")))
        if lacks < 1e-12 or spare > -1e-12:
            cause = "the fuel has nothing to burn" if lacks < 1e-12 else "the oxidizer has no oxygen to spare"
            raise Refusal("inert", f"{cause}, so there is no equivalence ratio and no Chapman-Jouguet state")
        found = [(phi, mix((blends["fuel"], phi), (blends["oxidizer"], -lacks / spare))) for phi in question["phi"]]
    share = question["dilution"]
    return [(phi, mix((blend, 1 - share), (blends.get("diluent", {}), share))) for phi, blend in found]


def is_product(s: Any) -> bool:
    """Large molecules that are rich in hydrogen do not survive a detonation, and would only slow the solver."""
    count = Counter(s.composition)
    return bool(s.thermo.max_temp >= HOTTEST and (count["C"] <= 2 or count["H"] <= count["C"] <= 6))


def chapman_jouguet(gas: Any, blend: Blend, t1: float, p1: float) -> tuple[float, float]:
    """Leaves the gas in the state, and returns the wave's speed and the ratio of densities."""
    gas.TPX = t1, p1, blend
    u1, v1 = gas.int_energy_mass, gas.volume_mass
    gas.equilibrate("UV")
    if gas.P < 1.02 * p1:
        raise Refusal("inert", "the mixture is inert: it releases no heat, so it has no Chapman-Jouguet state")

    def excess(t: float, v: float) -> float:
        gas.TD = t, 1 / v
        gas.equilibrate("TV", rtol=1e-11)
        return float(gas.int_energy_mass - u1 - (p1 + gas.P) / 2 * (v1 - v))

    def speed(ratio: float) -> float:
        v, before, t = v1 / ratio, gas.T * 0.99, gas.T
        was = excess(before, v)
        for _ in range(60):
            now = excess(t, v)
            if now == was or abs(step := now * (t - before) / (now - was)) < 1e-9 * t:
                return float(v1 * math.sqrt((gas.P - p1) / (v1 - v)))
            before, was, t = t, now, t - max(-0.2 * t, min(0.2 * t, step))
        raise Refusal("range", "no state on the Hugoniot was found within the data's range")

    # A golden-section search. The density behind such a wave is less than twice that ahead of it.
    golden, low, high = (math.sqrt(5) - 1) / 2, 1.001, 2.05
    a, b = high - golden * (high - low), low + golden * (high - low)
    at_a, at_b = speed(a), speed(b)
    while high - low > 1e-5:
        if at_a < at_b:
            high, b, at_b = b, a, at_a
            at_a = speed(a := high - golden * (high - low))
        else:
            low, a, at_a = a, b, at_b
            at_b = speed(b := low + golden * (high - low))
    slowest = speed(a)
    if gas.T > HOTTEST:
        raise Refusal("range", f"the state lies above {HOTTEST:g} K, where the data's range ends")
    return slowest, a


def rounded(value: float) -> float:
    return float(f"{value:.6g}")


def answer(question: dict[str, Any]) -> dict[str, Any]:
    species, t1 = load(), question["temperature"]
    asked = mixtures(question, species)
    reactants = asked[0][1]
    for name in reactants:
        low, high = species[name].thermo.min_temp, species[name].thermo.max_temp
        if not low - 2 <= t1 <= high:  # fits that start at 300 K are meant for 298.15 K too
            raise Refusal("range", f"{t1:g} K is outside the data's range for {name}, which is {low:g} to {high:g} K")
    present = {element for element, n in atoms(reactants, species).items() if n > 0}
    chosen = [s for n, s in species.items() if n in reactants or (set(s.composition) <= present and is_product(s))]
    gas = ct.Solution(thermo="ideal-gas", species=chosen)
    states, unsolved, warnings = [], [], set()
    for phi, blend in asked:
        try:
            speed, ratio = chapman_jouguet(gas, blend, t1, question["pressure"] * BAR)
        except Refusal as refusal:
            unsolved.append({"phi": phi, "cause": refusal.args[0], "message": refusal.args[1]})
            continue
        except ct.CanteraError as error:
            said = " ".join(str(error).replace("*", "").split())[:300]
            unsolved.append({"phi": phi, "cause": "solver", "message": f"Cantera found no equilibrium: {said}"})
            continue
        finally:
            print(".", end="", flush=True)
        states.append({
            "phi": phi, "pcj_bar": rounded(gas.P / BAR), "tcj_k": rounded(gas.T), "dcj_m_s": rounded(speed),
            "density_ratio": rounded(ratio), "reactants": {n: rounded(x) for n, x in blend.items()},
            "products": {n: rounded(x) for n, x in gas.mole_fraction_dict(1e-6).items()},
        })  # fmt: skip
        count = atoms(blend, species)
        if count["C"] > count["O"]:
            warnings.add("With more carbon than oxygen, soot would form. Condensed phases are left out, so such a state is unreliable.")
        if gas.T < 1200:
            warnings.add("A state below 1200 K is a formal solution: such a mixture is unlikely to detonate.")
    if not states:
        first = unsolved[0]
        where = f"no point of the sweep has a state; at phi {first['phi']:g}, " if len(asked) > 1 else ""
        raise Refusal(first["cause"], f"{where}{first['message']}")
    return {"cantera_version": ct.__version__, "states": states, "unsolved": unsolved, "warnings": sorted(warnings)}


def main() -> None:
    ct.suppress_thermo_warnings()
    try:
        result = answer(json.loads(sys.argv[1]))
    except Refusal as refusal:
        result = {"refusal": refusal.args[0], "message": refusal.args[1]}
    print(json.dumps(result, allow_nan=False))


main()
