"""Reports, from inside the sandbox, what a Python has and what some sources need. It runs none of them."""

import ast
import importlib.metadata
import importlib.util
import json
import sys


def imports(node: ast.AST) -> "set[str]":
    """The modules that code imports, except under `try`, where it can do without them."""
    if isinstance(node, ast.Import):
        return {alias.name.partition(".")[0] for alias in node.names}
    if isinstance(node, ast.ImportFrom) and node.module and not node.level:
        return {node.module.partition(".")[0]}
    if isinstance(node, ast.Try) and node.handlers:
        return set()
    return set().union(*(imports(child) for child in ast.iter_child_nodes(node)))


def functions(tree: ast.Module) -> "list[dict[str, str]]":
    return [
        {
            "signature": f"{node.name}({ast.unparse(node.args)})" + (f" -> {ast.unparse(node.returns)}" if node.returns else ""),
            "doc": ast.get_docstring(node) or "",
        }
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_")
    ]


def main() -> None:
    asked = json.load(sys.stdin)
    packages, missing, invalid, defined = {}, {}, {}, {}
    for package in reversed(list(importlib.metadata.distributions())):  # the first on the path counts
        if name := package.metadata["Name"]:
            packages[name] = package.version
    for name, source in (asked["Sources"] or {}).items():
        try:
            tree = ast.parse(source)
        except (SyntaxError, ValueError) as error:
            invalid[name] = str(error).replace("<unknown>, ", "")
            continue
        defined[name] = functions(tree)
        if lacking := sorted(m for m in imports(tree) if m not in (asked["Own"] or []) and not importlib.util.find_spec(m)):
            missing[name] = lacking
    found = {"Packages": packages, "Missing": missing, "Invalid": invalid, "Functions": defined}
    json.dump({"Version": sys.version.split()[0], **found}, sys.stdout)


main()
