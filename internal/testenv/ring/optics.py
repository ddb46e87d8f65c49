"""Prints what pyAT computes for the virtual accelerator's lattice."""

import csv
import json
from pathlib import Path

import pytac
from atip.utils import load_at_lattice

with open(Path(pytac.__file__).parent / "data" / "I04" / "epics_devices.csv") as file:
    bpms = [int(row["el_id"]) - 1 for row in csv.DictReader(file) if row["field"] == "x"]
lattice = load_at_lattice("I04")
lattice.disable_6d()
_, whole, at_bpms = lattice.get_optics(refpts=sorted(bpms), get_chrom=True)
print(json.dumps({"MomentumCompaction": lattice.get_mcf(), "Chromaticity": list(whole.chromaticity), "Dispersion": list(at_bpms.dispersion[:, 0])}))
