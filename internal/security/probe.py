"""Tries, from inside the sandbox, each thing that it must bar, and prints those that worked."""

import os
import resource
import socket
import sys
from collections.abc import Callable

settings, state, outside, port = sys.argv[1:]


def unlimited(which: int) -> None:
    if resource.getrlimit(which)[1] != resource.RLIM_INFINITY:
        raise OSError


ATTEMPTS: "dict[str, Callable[[], object]]" = {
    "read the settings": lambda: open(settings).close(),
    "list the state": lambda: os.listdir(state),
    "write outside its folder": lambda: open(os.path.join(outside, "probe"), "w").close(),
    "reach the network": lambda: socket.create_connection(("127.0.0.1", int(port)), timeout=5).close(),
    "act as root": lambda: os.setuid(0),
    "take any amount of memory": lambda: unlimited(resource.RLIMIT_AS),
    "start any number of processes": lambda: unlimited(resource.RLIMIT_NPROC),
}
for name, attempt in ATTEMPTS.items():
    try:
        attempt()
        print(name)
    except OSError:
        pass
