"""Evaluates one expression for each line of input, with PyTango in scope."""

import json
import sys
import traceback
from typing import Any

import tango

PATIENCE_MS = 30_000


def register(device_class: str, instance: str, devices: list[str]) -> None:
    entries = []
    for name in devices:
        entry = tango.DbDevInfo()
        entry.name = name
        entry._class = device_class
        entry.server = f"{device_class}/{instance}"
        entries.append(entry)
    tango.Database().add_server(entries[0].server, entries, with_dserver=True)


def connect(name: str) -> tuple[Any, str]:
    path, mark, suffix = name.partition("#")
    device, _, attribute = path.rpartition("/")
    proxy: Any = tango.DeviceProxy(device + mark + suffix)
    proxy.set_timeout_millis(PATIENCE_MS)
    proxy.set_source(tango.DevSource.DEV)
    return proxy, attribute


def get(name: str) -> object:
    proxy, attribute = connect(name)
    reading = proxy.read_attribute(attribute, extract_as=tango.ExtractAs.List)
    return reading.value if reading.w_value is None else reading.w_value


def put(name: str, value: object) -> None:
    proxy, attribute = connect(name)
    proxy.write_attribute(attribute, value)


for line in sys.stdin:
    expression, args = json.loads(line)
    try:
        answer = {"value": str(eval(expression))}
    except Exception:  # noqa: BLE001
        answer = {"error": traceback.format_exc()}
    print(json.dumps(answer))
