"""The tool calls that a reference asks for, and whether a reply made just those."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from botwell.grading.final_answer import plain
from botwell.grading.json_values import DECODER, NO_JSON, same_json, whole_json
from botwell.grading.tool_calls import arguments_in
from botwell.record import ToolCall

_ARGUMENTS = ("arguments", "args", "kwargs", "parameters", "input")
_FIRST_WRITTEN = re.compile(r"^[ \t]*+[\w.-]++\((?=\s*+[{)])", re.MULTILINE)
_OPENING = re.compile(r"\s*+([\w.-]++)\(\s*+")
_CLOSING = re.compile(r"\s*+\)[\s,;]*+")
# BFCL's keys count on its marking, which ignores these and letter case. A number keeps its point and sign here.
_IGNORED_BY_BFCL = re.compile(r"[,_*^]|[./-](?!\d)")


@dataclass(frozen=True)
class ExpectedCall:
    name: str
    arguments: dict[str, Any]
    has_choices: bool = False  # each argument is a list of acceptable values, as in BFCL

    def is_named(self, name: str) -> bool:
        return name in (self.name, self.name.replace(".", "_"))  # vendors refuse dots

    def accepts(self, name: str, arguments: dict[str, Any] | None) -> bool:
        compare = _is_acceptable if self.has_choices else same_json
        return self.is_named(name) and compare(self.arguments, arguments)


def expected_calls(reference: str) -> list[ExpectedCall]:
    """Raises ValueError for a reference of no known form."""
    value = whole_json(reference)
    try:
        return list(_written(reference) if value is NO_JSON else _listed(value))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def same_calls(reference: str, calls: Sequence[ToolCall]) -> bool:
    expected = expected_calls(reference)
    if not expected or len(expected) != len(calls):
        return len(expected) == len(calls)
    from scipy.optimize import linear_sum_assignment  # slow to import

    # One call may suit several of those expected, so taking the first that fits would not do.
    made = [(call.name, arguments_in(call.arguments)) for call in calls]
    fits = [[each.accepts(*call) for call in made] for each in expected]
    rows, columns = linear_sum_assignment(fits, maximize=True)
    return all(fits[row][column] for row, column in zip(rows, columns, strict=True))


def _listed(value: Any) -> Iterator[ExpectedCall]:
    match value:
        case list():
            for item in value:
                yield from _listed(item)
        case {"tool_calls": list(inner)} | {"function_call": {"name": str()} as inner}:
            yield from _listed(inner)
        case {"function": {"name": str()} as inner}:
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


def _written(text: str) -> Iterator[ExpectedCall]:
    """As `Message.text` has them: any words, and then nothing but calls."""
    if not (first := _FIRST_WRITTEN.search(text)):
        raise ValueError("it is no tool call")
    at = first.start()
    while at < len(text):
        if not (opening := _OPENING.match(text, at)):
            raise ValueError("more than calls follows its first call")
        arguments: Any = {}
        at = opening.end()
        if text.startswith("{", at):
            arguments, at = DECODER.raw_decode(text, at)
        if not (closing := _CLOSING.match(text, at)):
            raise ValueError("a call's arguments are not a JSON object")
        at = closing.end()
        yield ExpectedCall(opening[1], arguments)


def _has_choices(arguments: Any) -> bool:
    return isinstance(arguments, dict) and all(isinstance(each, list) for each in arguments.values())


def _is_acceptable(wanted: Any, given: Any) -> bool:
    """An object in BFCL's key lists the acceptable values of each of its keys, at any depth."""
    if isinstance(wanted, dict) and isinstance(given, dict):
        return all(_is_among(wanted.get(key, []), given.get(key)) for key in wanted | given)
    if isinstance(wanted, list) and isinstance(given, list):
        return len(wanted) == len(given) and all(map(_is_acceptable, wanted, given))
    if isinstance(wanted, str) and isinstance(given, str):
        return _bare(wanted) == _bare(given)
    return same_json(wanted, given)


def _is_among(choices: Any, given: Any) -> bool:
    choices = choices if isinstance(choices, list) else [choices]
    if given is None and (not choices or "" in choices):
        return True
    return any(_is_acceptable(choice, given) for choice in choices)


def _bare(text: str) -> str:
    return _IGNORED_BY_BFCL.sub("", "".join(plain(text).casefold().split())) or text
