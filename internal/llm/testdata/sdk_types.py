"""Holds request bodies against the types in the providers' own SDKs, and prints what does not fit.

Each line of standard input is {"format": ..., "body": ...}. A key that a type does not declare is a misfit.
"""

import collections.abc
import json
import sys
import types
from typing import Any, Literal, Union

from anthropic.types import message_create_params
from openai.types.chat import completion_create_params
from openai.types.responses import response_create_params
from typing_extensions import Annotated, NotRequired, Required, get_args, get_origin, get_type_hints, is_typeddict  # noqa: UP035

REQUESTS = {
    "anthropic": message_create_params.MessageCreateParamsStreaming,
    "openai": completion_create_params.CompletionCreateParamsStreaming,
    "responses": response_create_params.ResponseCreateParamsStreaming,
}
# Compatible servers add these to an assistant's message.
VENDORS_KEYS = {"reasoning", "reasoning_content", "reasoning_details"}


def fields_misfit(value: dict[str, Any], kind: Any, path: str) -> str:
    hints = get_type_hints(kind, include_extras=True)
    missing = [key for key, hint in hints.items() if get_origin(hint) is Required and key not in value]
    unknown = [key for key in value if key not in hints and not (key in VENDORS_KEYS and "ChatCompletionAssistant" in kind.__name__)]
    if missing or unknown:
        return f"{path}: {kind.__name__} lacks {missing}, and does not have {unknown}"
    return next((found for key in value if key in hints and (found := misfit(value[key], hints[key], f"{path}.{key}"))), "")


def misfit(value: Any, kind: Any, path: str) -> str:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Required, NotRequired, Annotated):
        return misfit(value, arguments[0], path)
    if origin in (Union, types.UnionType):
        found = [misfit(value, choice, path) for choice in arguments]
        return max(found, key=lambda text: text.index(":")) if all(found) else ""
    if is_typeddict(kind) and isinstance(value, dict):
        return fields_misfit(value, kind, path)
    if origin not in (None, Literal, dict) and isinstance(value, list):
        return next((found for i, entry in enumerate(value) if (found := misfit(entry, arguments[0], f"{path}[{i}]"))), "")
    fits = (
        kind is object
        or (origin is Literal and value in arguments)
        or (origin in (dict, collections.abc.Mapping) and isinstance(value, dict))
        or (kind is float and type(value) is int)
        or kind is type(value)
    )
    return "" if fits else f"{path}: {json.dumps(value)[:80]} is not {kind}"


for line in sys.stdin:
    request = json.loads(line)
    print(misfit(request["body"], REQUESTS[request["format"]], request["format"]) or "fits")
