"""Runs the test files that its arguments name: with pytest if that is installed, and else with unittest.

Either runner passes over some tests without a word, so what it ran is held against what the files define.
"""

from __future__ import annotations

import ast
import importlib
import importlib.util
import inspect
import os
import sys
import traceback
import unittest
from typing import Any, NoReturn

FOLDER = os.path.dirname(__file__)
FILES = sys.argv[2:]
PYTEST_HOOKS = {"setup_method", "teardown_method", "setup_class", "teardown_class", "setup_function", "teardown_function",
                "setup_module", "teardown_module"}
NOT_PLAIN = "a test must be a plain function: calling this one would run none of it"


class Tally:
    """What became of each test, and the tests that the runner has found, as (file, class, name)."""

    def __init__(self) -> None:
        self.verdicts: dict[str, tuple[str, str]] = {}
        self.found: set[tuple[str, str, str]] = set()
        self.unread: set[str] = set()  # files that were skipped or failed whole
        self.errors: list[BaseException] = []

    def record(self, name: str, verdict: str, why: str = "") -> None:
        name = name.removeprefix("test.py::")
        if verdict == "FAIL" or self.verdicts.get(name, ("ok",))[0] == "ok":
            self.verdicts[name] = (verdict, why)

    def find(self, file: str, owner: type | None, name: str) -> None:
        if owner is None:
            self.found.add((file, "", name))
            return
        self.found.update((base.__module__ + ".py", base.__name__, name) for base in owner.__mro__)
        is_awaited = not issubclass(owner, unittest.TestCase) or issubclass(owner, unittest.IsolatedAsyncioTestCase)
        method = getattr(owner, name, None)
        if inspect.isgeneratorfunction(method) or inspect.iscoroutinefunction(method) and not is_awaited:
            self.record(f"{file}::{owner.__name__}::{name}", "FAIL", NOT_PLAIN)

    def count(self, verdict: str) -> int:
        return sum(given == verdict for given, _ in self.verdicts.values())


def defined(scope: ast.Module | ast.ClassDef, owner: str = "") -> list[tuple[str, str]]:
    """The tests in a file's text, as (class, name)."""
    tests = []
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            tests += defined(node, node.name)
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) and node.name.startswith("test_"):
            if not any("fixture" in ast.unparse(decorator) for decorator in node.decorator_list):
                tests.append((owner, node.name))
    return tests


def fail_unrun(tally: Tally) -> None:
    for file in sorted(set(FILES) - tally.unread):
        with open(os.path.join(FOLDER, file), "rb") as source:
            tests = defined(ast.parse(source.read()))
        seen = set()
        for owner, name in tests:
            label = "::".join(filter(None, [file, owner, name]))
            if (owner, name) in seen:
                tally.record(label, "FAIL", "it is defined twice, so the first was never run")
            elif (file, owner, name) not in tally.found:
                advice = ": a class of tests is a unittest.TestCase, or is named Test... and has no __init__" if owner else ""
                tally.record(label, "FAIL", "it was never run" + advice)
            seen.add((owner, name))


class PytestListener:
    def __init__(self, tally: Tally) -> None:
        self.tally = tally

    def pytest_itemcollected(self, item: Any) -> None:
        self.tally.find(item.nodeid.partition("::")[0], getattr(item, "cls", None), getattr(item, "originalname", item.name))

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.tally.unread.add(report.nodeid)
            self.pytest_runtest_logreport(report)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self.tally.record(report.nodeid, "FAIL")
        elif report.skipped and hasattr(report, "wasxfail"):
            self.tally.record(report.nodeid, "skip", f"expected to fail {report.wasxfail}".strip())
        elif report.skipped:
            self.tally.record(report.nodeid, "skip", report.longrepr[2].removeprefix("Skipped: "))
        elif report.when == "call":
            self.tally.record(report.nodeid, "ok")

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        error = call.excinfo.value
        self.tally.errors.append(error.__cause__ if call.when == "collect" and error.__cause__ else error)


def run_pytest(tally: Tally) -> None:
    pytest = importlib.import_module("pytest")
    options = ["-q", "-rN", "--tb=short", "--color=no", "--continue-on-collection-errors", "-p", "no:cacheprovider"]
    alone = ["-c", os.devnull, "--rootdir", FOLDER, "--confcutdir", FOLDER]
    status = pytest.main(options + alone + [os.path.join(FOLDER, file) for file in FILES], plugins=[PytestListener(tally)])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED) and not tally.count("FAIL"):
        tally.unread.update(FILES)
        tally.record("pytest", "FAIL", f"it ended with status {int(status)}")


def need_pytest(why: str) -> NoReturn:
    print(f"These tests need pytest, because {why}. Install it with `tandem env add pytest`.")
    raise ModuleNotFoundError("No module named 'pytest'", name="pytest")


class PlainTest(unittest.TestCase):
    """A test function, or a method of a plain class, for unittest to run."""

    def __init__(self, label: str, scope: Any, name: str) -> None:
        super().__init__()
        self.label, self.scope, self.name = label, scope, name
        self.test = getattr(scope() if inspect.isclass(scope) else scope, name)
        parameters = inspect.signature(self.test).parameters.values()
        required = [p for p in parameters if p.default is p.empty and p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        if len(required) > len(getattr(self.test, "patchings", [])):  # mock.patch gives those
            need_pytest(f"{name} takes a fixture")
        if hooks := PYTEST_HOOKS.intersection(dir(scope)):
            need_pytest(f"they define {min(hooks)}")

    def runTest(self) -> None:
        if inspect.iscoroutinefunction(self.test) or inspect.isgeneratorfunction(self.test) or inspect.isasyncgenfunction(self.test):
            raise TypeError(NOT_PLAIN)
        self.test()


class UnittestListener(unittest.TestResult):
    def __init__(self, tally: Tally) -> None:
        super().__init__()
        self.tally = tally

    def record(self, test: Any, verdict: str, why: str = "") -> None:
        test = getattr(test, "test_case", test)  # of a subtest
        self.tally.record(getattr(test, "label", str(test)), verdict, why)

    def addSuccess(self, test: Any) -> None:
        self.record(test, "ok")

    def addError(self, test: Any, err: Any) -> None:
        super().addError(test, err)
        print(self.errors[-1][1])
        self.tally.errors.append(err[1].with_traceback(err[2]))
        self.record(test, "FAIL")

    addFailure = addError

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err:
            self.addError(test, err)

    def addSkip(self, test: Any, reason: str) -> None:
        self.record(test, "skip", reason)

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        self.record(test, "skip", "expected to fail")

    def addUnexpectedSuccess(self, test: Any) -> None:
        self.record(test, "FAIL", "it was expected to fail, and passed")


def collect(file: str, scope: Any, tally: Tally) -> list[unittest.TestCase]:
    """Finds the tests of a file or a class, by pytest's rules."""
    owner = scope if inspect.isclass(scope) else None
    tests: list[unittest.TestCase] = []
    for name in dir(scope) if owner else list(vars(scope)):
        value = getattr(scope, name, None)
        if inspect.isclass(value):
            if not name.startswith("__") and (issubclass(value, unittest.TestCase) or name.startswith("Test") and value.__init__ is object.__init__):
                tests += collect(file, value, tally)
        elif callable(value) and name.startswith("test" if owner else "test_"):
            label = "::".join(filter(None, [file, owner.__name__ if owner else "", name]))
            tests.append(owner(name) if owner and issubclass(owner, unittest.TestCase) else PlainTest(label, scope, name))
            vars(tests[-1])["label"] = label
            tally.find(file, owner, name)
    return tests


def run_unittest(tally: Tally) -> None:
    if os.path.exists(os.path.join(FOLDER, "conftest.py")):
        need_pytest("there is a conftest.py")
    suite = unittest.TestSuite()
    for file in FILES:
        try:
            suite.addTests(collect(file, importlib.import_module(file.removesuffix(".py")), tally))
        except unittest.SkipTest as skip:
            tally.unread.add(file)
            tally.record(file, "skip", str(skip))
        except ModuleNotFoundError:
            raise  # Tandem proposes the install
        except (Exception, SystemExit) as error:  # an unguarded unittest.main() must not end it as if all were well
            traceback.print_exc(file=sys.stdout)
            tally.errors.append(error)
            tally.unread.add(file)
            tally.record(file, "FAIL", "it cannot be imported")
    suite.run(UnittestListener(tally))


def main() -> int:
    tally = Tally()
    if importlib.util.find_spec("pytest"):
        run_pytest(tally)
    else:
        run_unittest(tally)
    for error in tally.errors:
        if isinstance(error, ModuleNotFoundError):
            raise error  # Tandem proposes the install
    fail_unrun(tally)
    for name, (verdict, why) in tally.verdicts.items():
        print(f"{verdict:4} {name}" + (f": {why}" if why else ""))
    passed, failed, skipped = tally.count("ok"), tally.count("FAIL"), tally.count("skip")
    if not tally.verdicts:
        print(f"{', '.join(FILES)} has no test_ function.")
    elif not passed and not failed:
        print(f"No test was run. Skipped: {skipped}.")
    else:
        print(f"{passed} of {len(tally.verdicts)} tests passed." + (f" Skipped: {skipped}." if skipped else ""))
    if tally.errors:
        globals()["note_exception"](tally.errors[0])  # the guard provides it
    return int(failed > 0 or passed == 0)


sys.exit(main())
