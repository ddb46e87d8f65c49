"""Calls a module's run, and prints what it returns."""

import importlib
import json
import sys

print(json.dumps(importlib.import_module("main").run(**json.loads(sys.argv[2])), default=lambda value: value.tolist()))
