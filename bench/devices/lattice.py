"""lattice.py STEP CORRECTOR...: prints the response matrix of the virtual accelerator's lattice, which involves no server."""

import json
import sys

import atip
import epicscorelibs.path.cothread  # noqa: F401 (it tells cothread where libca is)
import pytac

step, names = float(sys.argv[1]), sys.argv[2:]
lattice = atip.utils.loader("I04", disable_emittance=True)
bpms = lattice.get_elements("BPM")
simulated = {"units": pytac.ENG, "data_source": pytac.SIM}
matrix = {}
for corrector in lattice.get_elements("HSTR"):
    name = corrector.get_pv_name("x_kick", pytac.SP)
    if name not in names:
        continue
    orbits = []
    for current in (-step, step, 0):
        corrector.set_value("x_kick", current, **simulated)
        orbits.append([bpm.get_value("x", **simulated) for bpm in bpms])
    matrix[name] = {bpm.get_pv_name("x", pytac.RB): (high - low) / (2 * step) for bpm, low, high, _ in zip(bpms, *orbits, strict=True)}
print(json.dumps(matrix))
