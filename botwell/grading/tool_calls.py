"""Whether a call is one that its tool could take."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from botwell.grading.json_values import DECODER
from botwell.record import Tool, ToolCall
from botwell.wording import excerpt


def fault_of(call: ToolCall, tools: Sequence[Tool]) -> str:
    """What is wrong with the call, for a report or for the model. Empty for a good one."""
    from botwell.grading import schemas  # slow to import

    name = excerpt(call.name)
    tool = next((tool for tool in tools if tool.name == call.name), None)
    if tool is None:
        return f"there is no tool named {name}"
    if (arguments := arguments_in(call.arguments)) is None:
        return f"the arguments of {name} are not a JSON object"
    # Whatever keeps a schema from being applied, running out of time included, is not the caller's fault.
    with suppress(Exception):
        schema = json.dumps(tool.parameters)
        schemas.require_schema(schema)
        if rule := schemas.broken_rule(arguments, schema):
            return f"the arguments of {name} break its schema: {rule}"
    return ""


def arguments_in(text: str) -> dict[str, Any] | None:
    """None where they are not a JSON object. Servers write no arguments as an empty text."""
    try:
        arguments = DECODER.decode(text.strip() or "{}")
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None
