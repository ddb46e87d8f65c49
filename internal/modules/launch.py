"""Calls a module's run and prints what it returns, or runs its tests."""

import importlib
import inspect
import json
import sys
import traceback


def run_tests() -> int:
    tests = [(name, test) for name, test in vars(importlib.import_module("test")).items() if name.startswith("test_") and callable(test)]
    failed = 0
    for name, test in tests:
        try:
            if inspect.iscoroutinefunction(test) or inspect.isgeneratorfunction(test):
                raise TypeError("a test must be a plain function: calling this one would run none of it")
            test()
            print("ok  ", name)
        except ModuleNotFoundError:
            raise  # Tandem proposes the install
        except (Exception, SystemExit):
            failed += 1
            print("FAIL", name)
            traceback.print_exc(file=sys.stdout)
    print(f"{len(tests) - failed} of {len(tests)} tests passed." if tests else "test.py has no test_ function.")
    return int(failed > 0 or not tests)


if sys.argv[1] == "test":
    sys.exit(run_tests())
print(json.dumps(importlib.import_module("main").run(**json.loads(sys.argv[2])), default=lambda value: value.tolist()))
