"""Carries Tandem's reads and writes to the site's DOOCS module, as lines of JSON.

A request has names, the number of the first, the time `by` which work on each must
begin, and for a write a `value`. Each name gets one answer, under its own number.
"""

from __future__ import annotations

import importlib
import json
import math
import os
import sys
import threading
import time
from typing import Any

# Whatever the module prints or reads, from Python or from C, must miss the protocol.
requests = os.fdopen(os.dup(0), "rb")
answers = os.fdopen(os.dup(1), "wb")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
answering = threading.Lock()

NUMPY_TYPES = {
    "float32": "FLOAT",
    "float64": "DOUBLE",
    "bool": "BOOL",
    "int16": "SHORT",
    "uint16": "USHORT",
    "int32": "INT",
    "uint32": "UINT",
    "int64": "LONG",
    "uint64": "ULONG",
}


def load() -> Any:
    """Prefers pydoocs, which says what type a property has."""
    for name in ("pydoocs", "doocs4py"):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if error.name != name:
                raise
    sys.exit(f"{sys.executable} has neither pydoocs nor doocs4py")


def type_of(data: Any) -> str:
    """DOOCS's name for the type where the data shows it, else Python's."""
    known = NUMPY_TYPES.get(str(getattr(data, "dtype", "")))
    if known:
        return "A_" * int(data.ndim) + known
    return {bool: "BOOL", str: "STRING"}.get(type(data), type(data).__name__)


def numbers(items: Any) -> list[float | str]:
    if not all(isinstance(x, (int, float)) for x in items):
        raise TypeError("its type is not one that Tandem reads")
    return [float(x) if math.isfinite(x) else json.dumps(x) for x in items]


def contents(data: Any) -> dict[str, Any]:
    data = data.tolist() if hasattr(data, "tolist") else data
    single = not isinstance(data, (list, tuple))
    items = [data] if single else data
    if items and all(isinstance(x, str) for x in items):
        return {"single": single, "texts": items}
    if items and all(isinstance(x, (list, tuple)) and len(x) == len(items[0]) for x in items):
        return {"columns": [contents(column) for column in zip(*items)]}
    return {"single": single, "numbers": numbers(items)}


def read(name: str) -> dict[str, Any]:
    if module.__name__ == "pydoocs":
        reply = module.read(name)
        data, kind, stamp = reply["data"], reply["type"], reply["timestamp"]
    else:
        reply = module.get(name)
        seconds, microseconds = reply.timestamp.get_seconds_and_microseconds_since_epoch()
        data, stamp = reply.get_data(), seconds + microseconds / 1e6
        kind = type_of(data)
    return {"type": str(kind), "microseconds": round(stamp * 1e6), **contents(data)}


def serve(request: dict[str, Any], numbered: list[tuple[int, str]]) -> None:
    for number, name in numbered:
        answer: dict[str, Any] = {}
        try:
            if time.time() > request["by"]:
                answer = {"late": True}
            elif "value" in request:
                write(name, request["value"])
            else:
                answer = read(name)
        except Exception as error:  # noqa: BLE001
            answer = {"error": f"{type(error).__name__}: {error}"}
        say(json.dumps({"number": number, **answer}))


def say(line: str) -> None:
    with answering:
        answers.write(line.encode() + b"\n")
        answers.flush()


module = load()
write = module.write if module.__name__ == "pydoocs" else module.set
say("\ntandem bridge ready")
for line in requests:
    if not line.endswith(b"\n"):
        break
    request = json.loads(line)
    locations: dict[str, list[tuple[int, str]]] = {}
    for number, name in enumerate(request["names"], request["first"]):
        locations.setdefault(name.rpartition("/")[0], []).append((number, name))
    for numbered in locations.values():
        threading.Thread(target=serve, args=(request, numbered), daemon=True).start()
os._exit(0)
