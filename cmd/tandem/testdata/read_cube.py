"""Reads a cube file with ASE, and prints its formula, its square's integral and the square's centre in ångström."""

import json
import sys

import numpy as np
from ase.io.cube import read_cube
from ase.units import Bohr

with open(sys.argv[1]) as file:
    cube = read_cube(file)
square = cube["data"] ** 2 * abs(np.linalg.det(cube["spacing"])) / Bohr**3
centre = cube["origin"] + (np.indices(square.shape) * square).sum(axis=(1, 2, 3)) @ cube["spacing"]
print(json.dumps({"Formula": cube["atoms"].get_chemical_formula(), "Norm": square.sum(), "Centre": centre.tolist()}))
