"""Reads and moves the machine through Tandem. Only a procedure can move it, and only within its approved envelope."""

from __future__ import annotations

import itertools
import json
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any

__all__ = ["Channel", "Device", "Error", "device", "find", "history", "positions", "read", "record", "set"]

_asking = os.fdopen(3, "wb")
_answers = os.fdopen(4, "rb")
_turn = threading.Lock()
_process = os.getpid()
_numbers = itertools.count(1)


class Error(Exception):
    """Tandem could not do what was asked. A move that fails raises nothing: it ends the procedure."""


def read(names: str | Iterable[str], samples: int = 1) -> dict[str, Any]:
    """Reads channels or patterns, once they have followed the last move. What is INVALID is NaN, or else None."""
    return {reading["channel"]: reading["value"] for reading in _readings(names, samples)}


def set(values: Mapping[str, Any]) -> None:  # noqa: A001
    """Moves channels together, and returns once they are confirmed."""
    if values:
        _ask({"set": _cells(values, json.dumps), "from": _caller()})


def record(values: Mapping[str, Any] | None = None, /, **more: Any) -> None:
    """Adds a row to the run's table and live plot. The others are plotted against the first column."""
    if values or more:
        _ask({"record": _cells({**(values or {}), **more}), "from": _caller()})


class Channel(str):
    """A channel's name, with what the catalog says of it."""

    description: str
    units: str
    family: str
    position: float | None
    columns: dict[str, str]


def find(words: str) -> list[Channel]:
    """The channels that fit some words or a pattern best, in the order of the machine."""
    found = []
    for entry in _ask({"find": str(words)}):
        channel = Channel(entry["channel"])
        channel.description, channel.units, channel.family = entry["description"], entry["units"], entry.get("family", "")
        channel.position, channel.columns = entry.get("position"), entry.get("columns", {})
        found.append(channel)
    return found


def positions(names: Iterable[str]) -> dict[str, float]:
    """Where channels lie along the machine. It is empty unless the catalog places them all."""
    places: dict[str, float] = _ask({"positions": _names(names)})
    return places


def history(names: str | Iterable[str], since: str | datetime = "1h") -> dict[str, list[tuple[float, Any]]]:
    """Archived samples since a time such as "8h" or "yesterday 14:00", each as seconds since 1970 and a value."""
    when = since.astimezone().isoformat() if isinstance(since, datetime) else str(since)
    answer = _ask({"history": _names(names), "since": when})
    return {name: [(stamp, value) for stamp, value in samples] for name, samples in answer.items()}


class Finished:
    """The status of a move, as bluesky wants one. By the time that it exists, the move has succeeded."""

    done = success = True

    def add_callback(self, callback: Callable[[Finished], object]) -> None:
        callback(self)

    def exception(self, timeout: float | None = None) -> None:
        return None

    def wait(self, timeout: float | None = None) -> None:
        return None


class Device:
    """One channel, as an object that bluesky can move and read."""

    parent = None

    def __init__(self, channel: str, name: str, samples: int) -> None:
        self.channel, self.name, self.samples = channel, name, samples
        self.hints = {"fields": [name]}

    def __repr__(self) -> str:
        return f"device({self.channel!r})"

    @property
    def position(self) -> Any:
        return read(self.channel)[self.channel]

    def set(self, value: Any) -> Finished:
        set({self.channel: value})
        return Finished()

    def read(self) -> dict[str, dict[str, Any]]:
        return {self.name: {"value": read(self.channel, self.samples)[self.channel], "timestamp": time.time()}}

    def describe(self) -> dict[str, dict[str, Any]]:
        (reading,) = _readings(self.channel, 1)
        value = reading["value"]
        kind = "array" if isinstance(value, list) else "string" if isinstance(value, str) else "number"
        shape = [len(value)] if kind == "array" else []
        return {self.name: {"source": self.channel, "dtype": kind, "shape": shape, "units": reading["units"]}}

    def read_configuration(self) -> dict[str, Any]:
        return {}

    def describe_configuration(self) -> dict[str, Any]:
        return {}


def device(channel: str, name: str | None = None, samples: int = 1) -> Device:
    """Its name, which keys its data, is the channel's with _ for each . and /, which bluesky forbids."""
    return Device(channel, name or channel.replace(".", "_").replace("/", "_"), samples)


def _readings(names: str | Iterable[str], samples: int) -> list[dict[str, Any]]:
    wanted = _names(names)
    readings: list[dict[str, Any]] = _ask({"read": wanted, "samples": int(samples)}) if wanted else []
    for reading in readings:
        value = reading["value"]
        if reading["kind"] == "number":
            reading["value"] = math.nan if reading["invalid"] else float(value)
        elif reading["invalid"]:
            reading["value"] = None
        elif reading["kind"] == "numbers":
            reading["value"] = [float(x) for x in value]
    return readings


def _names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]


def _plain(value: Any, not_finite: Callable[[float], object] = lambda _: None) -> Any:
    """A value as JSON can hold it, also one of numpy's, pandas' or torch's."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item, not_finite) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item, not_finite) for item in value]
    return not_finite(value) if isinstance(value, float) and not math.isfinite(value) else value


def _cells(values: Mapping[str, Any], not_finite: Callable[[float], object] = lambda _: None) -> list[dict[str, Any]]:
    return [{"name": str(name), "value": _plain(value, not_finite)} for name, value in values.items()]


def _caller() -> str:
    frame = sys._getframe(2)
    return f"{os.path.basename(frame.f_code.co_filename)} line {frame.f_lineno}"


def _ask(call: dict[str, Any]) -> Any:
    if os.getpid() != _process:
        raise Error("a process that the code has started cannot use the machine, since it would get another's answers; a thread can")
    number = next(_numbers)
    line = json.dumps({**call, "number": number}).encode() + b"\n"
    with _turn:
        _asking.write(line)
        _asking.flush()
        answer = json.loads(_answers.readline())
        while answer["number"] != number:  # an exception, such as a timeout's, has ended the wait for an earlier one
            answer = json.loads(_answers.readline())
    if "error" in answer:
        raise Error(answer["error"])
    return answer.get("result")
