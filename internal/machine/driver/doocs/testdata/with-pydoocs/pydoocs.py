"""A stand-in with pydoocs's calls."""

from standin import call


def read(address):
    kind, data = call(address)
    return {"data": data, "type": kind, "timestamp": 1700000000.25, "macropulse": 1, "miscellaneous": {}}


def write(address, value):
    call(address, value)
