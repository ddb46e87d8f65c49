"""A stand-in with doocs4py's calls."""

from types import SimpleNamespace

from standin import call


def get(address):
    _, data = call(address)
    stamp = SimpleNamespace(get_seconds_and_microseconds_since_epoch=lambda: (1700000000, 250000))
    return SimpleNamespace(get_data=lambda: data, timestamp=stamp, macropulse=1)


def set(address, value):
    call(address, value)
