"""Prints what pyAT computes for the virtual accelerator's lattice."""

import json

import at
from atip.utils import load_at_lattice

lattice = load_at_lattice("I04")
lattice.disable_6d()
_, whole, at_bpms = lattice.get_optics(refpts=at.Monitor, get_chrom=True)
print(json.dumps({"MomentumCompaction": lattice.get_mcf(), "Chromaticity": list(whole.chromaticity), "Dispersion": list(at_bpms.dispersion[:, 0])}))
