"""Reads a procedure from standard input, and prints the parameters of its run function. None of it is run."""

from __future__ import annotations

import ast
import json
import sys
from typing import Any

TYPES = {
    "str": "string", "int": "integer", "float": "number", "bool": "boolean", "None": "null", "NoneType": "null",
    "list": "array", "List": "array", "Sequence": "array", "Iterable": "array", "tuple": "array", "Tuple": "array",
    "dict": "object", "Dict": "object", "Mapping": "object",
}


def name_of(node: ast.expr) -> str:
    return ast.unparse(node).rpartition(".")[2]


def described(annotation: ast.expr) -> dict[str, Any]:
    """The types, items, choices and description that an annotation gives. One that is not known gives no types."""
    if isinstance(annotation, ast.Constant) and isinstance(annotation.value, str):
        return described(ast.parse(annotation.value, mode="eval").body)
    if isinstance(annotation, ast.BinOp):
        return either([annotation.left, annotation.right])
    if not isinstance(annotation, ast.Subscript):
        return {"types": [TYPES[name_of(annotation)]]} if name_of(annotation) in TYPES else {}
    inner = annotation.slice.elts if isinstance(annotation.slice, ast.Tuple) else [annotation.slice]
    outer = name_of(annotation.value)
    if outer == "Optional":
        return either([*inner, ast.Constant(None)])
    if outer == "Union":
        return either(inner)
    if outer == "Annotated":
        notes = [note.value for note in inner[1:] if isinstance(note, ast.Constant) and isinstance(note.value, str)]
        return {**described(inner[0]), "description": " ".join(notes)}
    if outer == "Literal":
        choices = [ast.literal_eval(choice) for choice in inner]
        return {"types": sorted({TYPES[type(choice).__name__] for choice in choices}), "choices": choices}
    if TYPES.get(outer) == "array":
        return {"types": ["array"], "items": either([item for item in inner if name_of(item)]).get("types", [])}
    return described(annotation.value)


def either(annotations: list[ast.expr]) -> dict[str, Any]:
    parts = [described(annotation) for annotation in annotations]
    if not all(part.get("types") for part in parts):
        return {}
    return {key: list(dict.fromkeys(item for part in parts for item in part.get(key, []))) for key in ("types", "items", "choices")}


def parameter(argument: ast.arg, default: ast.expr | None) -> dict[str, Any]:
    found: dict[str, Any] = {"name": argument.arg, "required": default is None}
    if default is not None:
        try:
            found["default"] = json.loads(json.dumps(ast.literal_eval(default), allow_nan=False))
        except (TypeError, ValueError):
            found["description"] = f"By default {ast.unparse(default)}."
    if argument.annotation:
        found.update(described(argument.annotation))
    elif found.get("default") is not None:
        kind = TYPES[type(found["default"]).__name__]
        found["types"] = ["number" if kind == "integer" else kind]
    return found


def parameters(function: ast.FunctionDef) -> list[dict[str, Any]]:
    arguments = function.args
    if arguments.posonlyargs or arguments.vararg or arguments.kwarg:
        raise ValueError(f"each parameter of {function.name} must have a name by which it can be given")
    defaults = [None] * (len(arguments.args) - len(arguments.defaults)) + arguments.defaults + arguments.kw_defaults
    return [parameter(argument, default) for argument, default in zip(arguments.args + arguments.kwonlyargs, defaults)]


def names_in(node: ast.AST) -> set[str]:
    """The variables that code uses, apart from those in an envelope's guards."""
    if isinstance(node, ast.Name):
        return {node.id}
    parts = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Dict):
        parts = [value for key, value in zip(node.keys, node.values) if getattr(key, "value", None) != "guards"]
    return {name for part in parts for name in names_in(part)}


def written(envelope: ast.FunctionDef, run: ast.FunctionDef) -> set[str]:
    """The variables that the envelope's channels may come from, and those that run plainly gives to machine.set."""
    names = names_in(envelope)
    for call in ast.walk(run):
        if isinstance(call, ast.Call) and name_of(call.func) == "set" and call.args and isinstance(call.args[0], ast.Dict):
            names.update(key.id for key in call.args[0].keys if isinstance(key, ast.Name))
    return names


def signature(source: str) -> list[dict[str, Any]]:
    functions = {node.name: node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)}
    for name in ("envelope", "run"):
        if name not in functions:
            raise ValueError(f"it has no plain function {name} at its top level")
    taken = parameters(functions["run"])
    for wanted in parameters(functions["envelope"]):
        if wanted["required"] and wanted["name"] not in [each["name"] for each in taken]:
            raise ValueError(f"envelope takes {wanted['name']}, which is not a parameter of run")
    names = written(functions["envelope"], functions["run"])
    for each in taken:
        each["written"] = each["name"] in names and "string" in each.get("types", []) + each.get("items", [])
    return taken


try:
    print(json.dumps({"parameters": signature(sys.stdin.buffer.read().decode())}))
except SyntaxError as error:
    print(json.dumps({"error": f"line {error.lineno}: {error.msg}"}))
except (KeyError, RecursionError, ValueError) as error:
    print(json.dumps({"error": str(error)}))
