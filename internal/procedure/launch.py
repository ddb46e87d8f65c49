"""Calls a procedure's envelope or its run, and tells Tandem what that returned or raised."""

from __future__ import annotations

import importlib.util
import inspect
import json
import os
import sys
import threading
import traceback
from typing import Any

from tandem import machine

FOLDER = os.path.dirname(__file__)


def load(file: str) -> Any:
    spec: Any = importlib.util.spec_from_file_location("__procedure__", os.path.join(FOLDER, file))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def is_data(value: object) -> bool:
    try:
        return bool(json.loads(json.dumps(value, allow_nan=False)) == value)
    except (TypeError, ValueError):
        return False


def call(function: str, file: str, parameters_file: str) -> object:
    procedure = load(file)
    with open(os.path.join(FOLDER, parameters_file), encoding="utf-8") as text:
        given = json.load(text) or {}
    parameters = inspect.signature(procedure.run).parameters
    defaults = {name: p.default for name, p in parameters.items() if p.default is not p.empty}
    for name, value in given.items():
        if type(value) is int and parameters[name].annotation in (float, "float"):
            given[name] = float(value)
    if function == "run":
        return procedure.run(**given)
    wanted = inspect.signature(procedure.envelope).parameters
    envelope = procedure.envelope(**{name: value for name, value in {**defaults, **given}.items() if name in wanted})
    return {"envelope": envelope, "defaults": {name: value for name, value in defaults.items() if value is not None and is_data(value)}}


def explain(error: BaseException) -> None:
    """Prints the traceback from the procedure's first frame on, and has the guard note the exception for Tandem."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [i for i, frame in enumerate(frames) if frame.filename.startswith(FOLDER) and frame.filename != __file__]
    if own:
        print("Traceback (most recent call last):", file=sys.stderr)
        print("".join(traceback.format_list(frames[own[0]:])).replace(FOLDER + os.sep, ""), end="", file=sys.stderr)
    print(f"{type(error).__name__}: {error}", file=sys.stderr)
    globals()["note_exception"](error)


def end(status: int) -> None:
    sys.stdout.flush()
    os._exit(status)  # a thread that the code has left running must not keep the machine waiting


def thread_failed(failure: threading.ExceptHookArgs) -> None:
    """Python would only print it, and the procedure would end as done."""
    if isinstance(failure.exc_value, Exception):
        explain(failure.exc_value)
        end(1)


def main() -> int:
    threading.excepthook = thread_failed
    try:
        machine._ask({"returned": machine._plain(call(*sys.argv[1:]))})
    except ModuleNotFoundError:
        raise  # Tandem says what to install
    except (Exception, SystemExit) as error:
        explain(error)
        return 1
    return 0


end(main())
