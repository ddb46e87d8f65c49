"""The campaign's knobs as a TANGO device, which logs each write to a file while it carries it out."""

import os
import time

from tango import AttrWriteType
from tango.server import Device, attribute

NAMES = "@NAMES@".split()
log = os.open("@LOG@", os.O_WRONLY | os.O_APPEND)
values = {"TRAP": 99.0}


def setting(name):
    def write(self, value):
        values[name] = value
        os.write(log, f"@ {name} {value!r} {time.time():.6f}\n".encode())

    return attribute(name=name, dtype=float, access=AttrWriteType.READ_WRITE, fget=lambda self: values.get(name, 0.0), fset=write)


def reading(name, read):
    return attribute(name=name, dtype=float, fget=lambda self: float(read()))


members = {name: setting(name) for name in [*NAMES, "TRAP", "LOSS"]}
for name in NAMES:
    members[name + "_RB"] = reading(name + "_RB", lambda name=name: 0 if name == "STUCK" else values.get(name, 0))
members["BEAM"] = reading("BEAM", lambda: values.get("A", 0) != values["TRAP"] and not values.get("LOSS"))
type(Device)("Knobs", (Device,), members).run_server()
