"""Checks a reply's tool calls: against their tools' schemas, and against the calls that a reference asks for."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from botwell.grading.final_answer import plain
from botwell.grading.json_values import NO_JSON, same_scalar, whole_json
from botwell.record import Tool, ToolCall
from botwell.wording import counted, excerpt, listed

_ARGUMENTS = ("arguments", "args", "kwargs", "parameters", "input")
_WRITTEN_CALL = re.compile(r"^[ \t]*+([\w.-]++)\((?=\s*+[{)])", re.M)
# BFCL's keys count on its marking, which ignores these and letter case. A number keeps its point and sign here.
_IGNORED_BY_BFCL = re.compile(r"[,_*^]|[./-](?!\d)")


@dataclass(frozen=True)
class ExpectedCall:
    name: str
    arguments: dict[str, Any]
    has_choices: bool = False  # Each argument is then a list of acceptable values, as in BFCL.

    def is_named(self, name: str) -> bool:
        return name in (self.name, self.name.replace(".", "_"))  # Vendors refuse dots.

    def mismatch(self, call: ToolCall, tools: Sequence[Tool]) -> str:
        """Says how the call differs from this one. It is empty where they are the same."""
        if not self.is_named(call.name):
            return f"it calls {excerpt(call.name)}, not {excerpt(self.name)}"
        if (given := arguments_in(call.arguments)) is None:
            return f"the arguments of {excerpt(call.name)} are not a JSON object"
        schema = next((tool.parameters for tool in tools if tool.name == call.name), {})
        wrong = self._wrong_keys(self.arguments, given, schema)
        return f"the call of {excerpt(call.name)} differs in {listed(map(excerpt, wrong))}" if wrong else ""

    def _wrong_keys(self, wanted: dict[str, Any], given: dict[str, Any], schema: Any) -> list[str]:
        """An argument that is left out and one that spells out the schema's default are the same."""
        wrong = []
        for key in wanted | given:
            inner = _member(_member(schema, "properties"), key)
            value, default = given.get(key), _member(inner, "default")
            values = [None, default] if value is None or value == default else [value]
            choices = self._choices(wanted.get(key))
            if not any(self._accepts(choice, value, inner) for choice in choices for value in values):
                wrong.append(key)
        return wrong

    def _choices(self, wanted: Any) -> list[Any]:
        if not self.has_choices or not isinstance(wanted, list):
            return [wanted]
        # BFCL marks an optional argument with an empty text.
        return [*wanted, None] if not wanted or "" in wanted else wanted

    def _accepts(self, wanted: Any, given: Any, schema: Any) -> bool:
        if isinstance(wanted, dict) and isinstance(given, dict):
            return not self._wrong_keys(wanted, given, schema)
        if isinstance(wanted, list) and isinstance(given, list) and len(wanted) == len(given):
            items = _member(schema, "items")
            return all(self._accepts(one, other, items) for one, other in zip(wanted, given, strict=True))
        if self.has_choices and isinstance(wanted, str) and isinstance(given, str):
            return _as_bfcl_reads(wanted) == _as_bfcl_reads(given)
        return same_scalar(wanted, given)


def fault_of(call: ToolCall, tools: Sequence[Tool]) -> str:
    """Says why its tool could not take the call, for a report or for the model. It is empty for a good call."""
    from botwell.grading import schemas  # It is slow to import.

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
    """Returns None where they are not a JSON object. Servers write no arguments as an empty text."""
    try:
        arguments = json.loads(text.strip() or "{}", parse_constant=int)  # int refuses NaN.
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def expected_calls(reference: str) -> list[ExpectedCall]:
    """Raises ValueError for a reference of no known form."""
    value = whole_json(reference)
    return list(_listed(_written(reference) if value is NO_JSON else value))


def calls_mismatch(reference: str, calls: Sequence[ToolCall], tools: Sequence[Tool]) -> str:
    """Says how the calls differ from the reference's, whose order does not count. It is empty if they do not."""
    expected = expected_calls(reference)
    if len(expected) != len(calls):
        return f"it makes {counted(len(calls), 'call')}, not {len(expected)}"
    if not expected:
        return ""
    from scipy.optimize import linear_sum_assignment  # It is slow to import.

    # One call may suit several of those expected, so taking the first that fits would not do.
    faults = [[wanted.mismatch(call, tools) for call in calls] for wanted in expected]
    rows, columns = linear_sum_assignment([[bool(fault) for fault in row] for row in faults])
    return next(filter(None, (faults[row][column] for row, column in zip(rows, columns, strict=True))), "")


def _listed(value: Any) -> Iterator[ExpectedCall]:
    match value:
        case list():
            for item in value:
                yield from _listed(item)
        case {"tool_calls": list(inner)} | {"function_call": dict(inner)} | {"function": dict(inner)}:
            yield from _listed(inner)
        case {"role": "assistant", "content": list(parts)}:
            yield from _listed([part for part in parts if isinstance(part, dict) and "name" in part])
        case {"role": "assistant"} if not value.get("tool_calls"):
            pass
        case {"name": str(name)}:
            yield ExpectedCall(name, _arguments(value))
        case dict() if len(value) == 1 and _has_choices(*value.values()):
            yield from (ExpectedCall(name, choices, has_choices=True) for name, choices in value.items())
        case _:
            raise ValueError("it is no tool call")


def _arguments(call: dict[str, Any]) -> dict[str, Any]:
    key = next((key for key in _ARGUMENTS if key in call), None)
    if key is None and call.keys() - {"name", "id", "type"}:
        raise ValueError("a call has no 'arguments'")
    given = {} if key is None or call[key] is None else call[key]
    arguments = arguments_in(given) if isinstance(given, str) else given
    if not isinstance(arguments, dict):
        raise ValueError("a call's arguments are not a JSON object")
    return arguments


def _written(text: str) -> list[dict[str, str]]:
    """Reads calls as `Message.text` has them: any words, and then each call from the start of a line."""
    _, *parts = _WRITTEN_CALL.split(text)
    if not parts:
        raise ValueError("it is no tool call")
    calls = zip(parts[::2], parts[1::2], strict=True)
    return [{"name": name, "arguments": rest.rstrip().removesuffix(")")} for name, rest in calls]


def _has_choices(arguments: Any) -> bool:
    return isinstance(arguments, dict) and all(isinstance(value, list) for value in arguments.values())


def _member(schema: Any, key: str) -> Any:
    return schema.get(key) if isinstance(schema, dict) else None


def _as_bfcl_reads(text: str) -> str:
    return _IGNORED_BY_BFCL.sub("", "".join(plain(text).casefold().split())) or text
