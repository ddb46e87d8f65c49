"""Asks the test's server, as noisily and as fragilely as a C library might."""

import ctypes
import json
import os
import socket
import sys
from importlib import import_module


class DoocsException(Exception):
    pass


def call(address, *value):
    print('{"number": 0, "error": "printed"}', flush=True)
    os.write(1, b"\xff half a line")
    sys.stdin.read()
    with socket.create_connection(("127.0.0.1", int(os.environ["STANDIN_PORT"]))) as server:
        server.sendall(json.dumps([address, *map(repr, value)]).encode() + b"\n")
        if value and address.endswith("/HOLD"):
            ctypes.PyDLL(None).read(server.fileno(), ctypes.create_string_buffer(1), 1)  # keeps the GIL
            return None
        kind, text = json.loads(server.makefile().readline())
    if kind == "crash":
        os._exit(70)
    if kind == "error":
        raise DoocsException({"code": 1, "message": text})
    data = eval(text, {"nan": float("nan"), "inf": float("inf")})
    dtype = {"A_FLOAT": "float32", "A_DOUBLE": "float64", "SPECTRUM": "float32"}.get(kind)
    return kind, import_module("numpy").array(data, dtype) if dtype else data
