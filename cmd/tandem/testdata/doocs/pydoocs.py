"""A stand-in with pydoocs's calls. Each property is a file in the folder doocs/."""

from pathlib import Path


def file_of(address):
    return Path("doocs", address.replace("/", "."))


def read(address):
    return {"data": float(file_of(address).read_text().split()[-1]), "type": "DOUBLE", "timestamp": 1700000000.0}


def write(address, value):
    with file_of(address).open("a") as values:
        values.write(f" {value}")
