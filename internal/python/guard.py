"""Runs a script inside the sandbox. Its checks give early and clear messages; the boundary is the operating system's."""

import _ast
import builtins
import os
import sys

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any

FOLDERS = {name: os.environ[name] for name in ("DATA_DIR", "SCRIPTS_DIR", "RUNS_DIR", "WORK_DIR")}
NOTES = os.environ["PLAN_FILE"]
REFUSED, MISSING = 77, 78


def listed(name: str) -> "list[str]":
    return os.environ.pop("TANDEM_" + name, "").split()


CHECKS, BLOCKED_IMPORTS, ALLOWED_IMPORTS, BLOCKED_CALLS = (listed(n) for n in ("CHECKS", "BLOCKED_IMPORTS", "ALLOWED_IMPORTS", "BLOCKED_CALLS"))


def why_not_import(module: str) -> str:
    if module.partition(".")[0] == "tandem":
        return ""

    def among(names: "list[str]") -> bool:
        return any(module == name or module.startswith(name + ".") for name in names)

    if among(BLOCKED_IMPORTS):
        return f"importing {module} is blocked by sandbox.blocked_imports"
    if ALLOWED_IMPORTS and not among(ALLOWED_IMPORTS):
        return f"{module} is not in sandbox.allowed_imports"
    return ""


def nodes_of(tree: _ast.AST) -> "list[_ast.AST]":
    """Every node, as ast.walk gives them. Importing ast would double the time that this takes to start."""
    nodes = [tree]
    for node in nodes:
        for field in node._fields:
            value = getattr(node, field, None)
            nodes += [child for child in (value if isinstance(value, list) else [value]) if isinstance(child, _ast.AST)]
    return nodes


def objections(tree: _ast.AST) -> "list[tuple[int, str]]":
    nodes, found = nodes_of(tree), []
    meanings: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, _ast.Import):
            meanings.update({alias.asname: alias.name for alias in node.names if alias.asname})
            found += [(node.lineno, why_not_import(alias.name)) for alias in node.names]
        elif isinstance(node, _ast.ImportFrom) and node.module:
            meanings.update({alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names})
            found += [(node.lineno, why_not_import(f"{node.module}.{alias.name}")) for alias in node.names]

    def dotted(node: _ast.AST) -> str:
        if isinstance(node, _ast.Attribute):
            return f"{dotted(node.value)}.{node.attr}"
        return meanings.get(node.id, node.id) if isinstance(node, _ast.Name) else "?"

    for node in nodes:
        if isinstance(node, _ast.Call) and dotted(node.func) in BLOCKED_CALLS:
            found.append((node.lineno, f"calling {dotted(node.func)} is blocked by sandbox.blocked_calls"))
    return sorted((line, why) for line, why in found if why)


def absent(module: str) -> bool:
    """Whether a package could be missing: a part of Python that this build lacks is none."""
    if module in sys.modules or module in getattr(sys, "stdlib_module_names", ()):
        return False
    return not any(finder.find_spec(module, None) for finder in sys.meta_path if hasattr(finder, "find_spec"))


def lacking(tree: _ast.AST) -> "list[str]":
    """The modules that a script is sure to import, and that are absent. One that extends sys.path knows better."""
    if any(isinstance(node, _ast.Attribute) and node.attr == "path" and getattr(node.value, "id", "") == "sys" for node in nodes_of(tree)):
        return []
    modules = []
    for node in getattr(tree, "body", []):
        if isinstance(node, _ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, _ast.ImportFrom) and node.module and not node.level:
            modules.append(node.module)
    return [top for top in dict.fromkeys(module.partition(".")[0] for module in modules) if absent(top)]


def leave(note: str, status: int, text: str = "") -> None:
    with open(NOTES + note, "w", encoding="utf-8") as file:
        file.write(text)
    sys.exit(status)


def note_exception(error: BaseException, folders: "tuple[str, ...]", launcher: str) -> None:
    """Leaves Tandem what was raised, and its innermost place in the code's own files, which lie in folders."""
    import json
    import linecache
    import traceback

    def is_own(file: str) -> bool:
        return file.startswith(folders) and file != launcher

    cause = error.__context__
    if isinstance(error, SystemExit) and cause and not isinstance(cause, SystemExit):  # it was caught only to end with a status
        error = cause
    entries = []
    entry = error.__traceback__
    while entry:
        if is_own(entry.tb_frame.f_code.co_filename):
            entries.append(entry)
        entry = entry.tb_next
    if isinstance(error, SystemExit) and not entries:
        return
    told = traceback.TracebackException(type(error), error, entries[0] if entries else None)
    try:
        message = str(error)
    except Exception:
        message = ""
    file, line, function = "", 0, ""
    if isinstance(error, SyntaxError) and is_own(error.filename or ""):
        file, line, message = error.filename or "", error.lineno or 0, error.msg
    elif entries:
        code = entries[-1].tb_frame.f_code
        file, line, function = code.co_filename, entries[-1].tb_lineno or 0, code.co_name
    lines = [text.strip() for text in linecache.getlines(file)[:line]] or [""]
    # Tandem cuts far shorter, once it has hidden the secrets, so it shows none of the places where these cuts may halve one.
    shown = [text[:2000] for text in "".join(told.format()).split("\n")]
    if len(shown) > 80:
        shown[20:-60] = ["  ..."]
    note = {"type": type(error).__name__, "message": message[:20_000], "file": file, "line": line, "function": function,
            "statement": lines[-1][:2000], "repeat": lines[:-1].count(lines[-1]), "traceback": "\n".join(shown)}
    try:
        with open(NOTES + ".raised", "w", encoding="utf-8", errors="replace") as saved:
            json.dump(note, saved, ensure_ascii=False)
    except OSError:
        pass  # the traceback is in the output too


def guarded_import(name: str, scope: None = None, local: None = None, fromlist: "tuple[str, ...]" = (), level: int = 0) -> object:
    if why := why_not_import(f"{name}.{fromlist[0]}" if fromlist else name):
        raise ImportError(why)
    return builtins.__import__(name, scope, local, fromlist, level)


def guarded_open(file: "str | int", mode: str = "r", *args: object, **options: object) -> object:
    if not isinstance(file, int) and set(mode) & set("wax+"):
        path, work = os.path.realpath(os.fsdecode(file)), os.path.realpath(FOLDERS["WORK_DIR"])
        if os.path.commonpath([path, work]) != work and path != os.devnull:
            raise PermissionError(f"{path} cannot be written: only WORK_DIR can")
    return open(file, mode, *args, **options)  # type: ignore[call-overload]


def emit_plan(plan: "dict[str, object]") -> None:
    """Proposes a plan. Once the script has ended well, it goes before a person like any other."""
    import json

    text = json.dumps(plan, allow_nan=False, default=lambda value: value.tolist())
    with open(os.environ["PLAN_FILE"], "w", encoding="utf-8") as file:
        file.write(text)


def keep_figures(pyplot: "Any") -> None:
    """There is no screen, so a figure that is shown is saved. One that is saved as SVG or PDF gets a PNG too, which all can see."""
    savefig = pyplot.Figure.savefig

    def save(figure: "Any", fname: object, *args: object, **options: object) -> None:
        savefig(figure, fname, *args, **options)
        if not isinstance(fname, (str, os.PathLike)) or os.path.abspath(fname) == os.devnull:
            return
        if os.path.splitext(fname)[1].lower() in (".svg", ".pdf", ".eps"):
            savefig(figure, f"{os.fspath(fname)}.png", bbox_inches=options.get("bbox_inches"))
        figure.tandem_kept, figure.stale = True, False

    def show_one(figure: "Any", *args: object, **options: object) -> None:
        if figure.stale or not getattr(figure, "tandem_kept", False):
            paths = (os.path.join(FOLDERS["WORK_DIR"], f"figure-{n}.png") for n in range(1, sys.maxsize))
            save(figure, next(path for path in paths if not os.path.exists(path)))

    def show(*args: object, **options: object) -> None:
        for number in pyplot.get_fignums():
            show_one(pyplot.figure(number))
        pyplot.close("all")  # as closing their windows would

    pyplot.Figure.savefig, pyplot.Figure.show, pyplot.show = save, show_one, show


class PyplotFinder:
    """Calls keep_figures once a script has imported pyplot. Importing it for every script would cost half a second."""

    def find_spec(self, name: str, path: "Any", target: object = None) -> "Any":
        if name != "matplotlib.pyplot":
            return None
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path)
        if spec:
            execute = spec.loader.exec_module

            def execute_and_patch(module: object) -> None:
                execute(module)
                keep_figures(module)

            spec.loader.exec_module = execute_and_patch
        return spec


class MachineFinder:
    """Provides tandem.machine, which is compiled only for a script that imports it."""

    source = os.environ.pop("TANDEM_MACHINE", "")

    def find_spec(self, name: str, path: "Any", target: object = None) -> "Any":
        if name not in ("tandem", "tandem.machine"):
            return None
        from importlib.machinery import ModuleSpec

        return ModuleSpec(name, self, is_package=name == "tandem")  # type: ignore[arg-type]

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: "Any") -> None:
        if module.__name__ == "tandem.machine":
            exec(compile(self.source, "tandem/machine.py", "exec"), vars(module))


def main() -> None:
    del sys.argv[0]
    path = sys.argv[0]
    if folder := os.environ.pop("TANDEM_FOLDER", ""):
        sys.path.append(os.path.join(FOLDERS["SCRIPTS_DIR"], folder))
    sys.path.append(FOLDERS["SCRIPTS_DIR"])
    beside = [os.path.join(os.path.dirname(path), name) for name in os.environ.pop("TANDEM_FILES", "").split("\n") if name]
    if beside:
        sys.path.insert(0, os.path.dirname(path))
    sys.meta_path.insert(0, PyplotFinder())
    sys.meta_path.append(MachineFinder())
    script = type(sys)("__main__")
    vars(script).update(FOLDERS, __file__=path, emit_plan=emit_plan)

    def note(error: BaseException) -> None:
        own = (os.path.dirname(path), FOLDERS["SCRIPTS_DIR"], FOLDERS["WORK_DIR"])
        note_exception(error, tuple(folder + os.sep for folder in own), path if beside else "")

    if beside:  # the script is one of Tandem's launchers
        vars(script)["note_exception"] = note
    try:
        refused, missing = False, []
        for source in [*beside, path]:
            with open(source, "rb") as file:
                tree = compile(file.read(), source, "exec", _ast.PyCF_ONLY_AST)
            for line, why in objections(tree) if CHECKS and (source != path or not beside) else []:
                refused = True
                print(f"{os.path.basename(source)} " * bool(beside) + f"line {line}: {why}", file=sys.stderr)
            missing += lacking(tree)
        if refused:
            leave(".refused", REFUSED)
        if missing:
            print(f"Not installed: {', '.join(missing)}", file=sys.stderr)
            if "pytest" in missing:
                print("Install it with `tandem env add pytest`.", file=sys.stderr)
            leave(".missing", MISSING, " ".join(missing))
        if CHECKS and not beside:  # a module's launcher is Tandem's own
            vars(script)["__builtins__"] = dict(vars(builtins), __import__=guarded_import, open=guarded_open)
        guard, sys.modules["__main__"] = sys.modules["__main__"], script
        exec(compile(tree, path, "exec"), vars(script))  # type: ignore[call-overload]
        del guard  # kept until now, since its names serve the script
    except SystemExit as error:
        if error.code:
            note(error)
        raise
    except Exception as error:
        import traceback

        note(error)
        traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
        if isinstance(error, ModuleNotFoundError) and error.name and absent(error.name.partition(".")[0]):
            leave(".missing", 1, error.name.partition(".")[0])
        sys.exit(1)


main()
