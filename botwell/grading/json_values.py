"""Finds the JSON in an answer, and compares its values with those of a reference."""

import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from itertools import repeat
from typing import Any, Literal

from botwell.grading.final_answer import plain

NO_JSON = object()  # None would not do, since it is JSON's null.
FieldResult = Literal["right", "wrong", "extra"]

_FENCED = re.compile(r"(`{3,}+|~{3,}+)(?:[\w-]*[ \t\r]*\n|json)?(.*)\1", re.DOTALL | re.IGNORECASE)
_OPENING = re.compile(r"[\[{]")
_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|[\[\]{}]|```')
_NUMERAL = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]+)?")


def whole_json(text: str) -> Any:
    """Returns the value of a text that is JSON, alone or in one code fence, and otherwise NO_JSON."""
    fenced = _FENCED.fullmatch(text.strip())
    with suppress(ValueError, RecursionError):
        return json.loads(fenced[2] if fenced else text.strip(), parse_constant=int)  # int refuses NaN.
    return NO_JSON


def json_in(answer: str, reference: Any) -> Any:
    """Returns the last JSON with the reference's shape. It is never chosen for being right, so hedging cannot pay."""
    if (whole := whole_json(answer)) is not NO_JSON:
        return whole
    found = []
    for start, end in _bracketed(answer):
        if (value := whole_json(answer[start:end])) is not NO_JSON:
            ends_line = f"{answer[end : end + 80]}\n".lstrip(" \t\r").startswith(("\n", "```"))
            found.append((_is_shaped_like(reference, value), ends_line, start, value))
    return max(found)[-1] if found else NO_JSON


def compare_fields(reference: Any, value: Any, path: str = "") -> Iterator[tuple[str, FieldResult]]:
    """Yields the path of each field, such as `lines[].price`, with its verdict. A null is as good as absent."""
    if isinstance(reference, dict):
        wanted = _by_key(reference)
        given = _by_key(value) if isinstance(value, dict) else dict.fromkeys(wanted, NO_JSON)
        if not wanted:
            yield path, "right" if isinstance(value, dict) else "wrong"
        for key in wanted | given:
            field = f"{path}.{key}" if path else key
            if key in wanted:
                yield from compare_fields(wanted[key], given.get(key), field)
            elif given[key] is not None:
                yield field, "extra"
    elif isinstance(reference, list):
        is_as_long = isinstance(value, list) and len(value) == len(reference)
        if not reference:
            yield f"{path}[]", "right" if is_as_long else "wrong"
        for item, other in zip(reference, value if is_as_long else repeat(NO_JSON), strict=False):
            yield from compare_fields(item, other, f"{path}[]")
    else:
        yield path, "right" if same_scalar(reference, value, quoted_numbers=True) else "wrong"


def same_scalar(reference: Any, value: Any, *, quoted_numbers: bool = False) -> bool:
    """Compares two texts, numbers, booleans or nulls. With `quoted_numbers`, "12.50" is 12.5, but never "12.5"."""
    if isinstance(reference, str) and isinstance(value, str):
        return plain(reference) == plain(value)
    number = _number(reference, quoted_numbers)
    return reference is value if number is None else number == _number(value, quoted_numbers)


def _bracketed(text: str) -> Iterator[tuple[int, int]]:
    """Yields only the outermost spans, so that a sound part of broken JSON is not taken for the answer."""
    end = 0
    while opening := _OPENING.search(text, end):
        depth = 0
        for token in _TOKEN.finditer(text, opening.start()):
            depth += {"{": 1, "[": 1, "}": -1, "]": -1}.get(token[0], 0)
            if depth == 0 or token[0] == "```":  # A fence ends what a stray bracket began.
                end = token.end()
                yield opening.start(), end
                break
        else:
            return


def _is_shaped_like(reference: Any, value: Any) -> bool:
    if isinstance(reference, dict) and isinstance(value, dict):
        return not reference or not reference.keys().isdisjoint(value)
    if isinstance(reference, list) and isinstance(value, list):
        return not (reference and value) or isinstance(reference[0], dict) == isinstance(value[0], dict)
    return False


def _by_key(value: dict[str, Any]) -> dict[str, Any]:
    return {unicodedata.normalize("NFC", key): inner for key, inner in value.items()}


def _number(value: Any, quoted: bool) -> float | None:
    if quoted and isinstance(value, str) and _NUMERAL.fullmatch(value.strip()):
        value = json.loads(value.strip())
    if type(value) not in (int, float):
        return None
    # Past 15 digits a fraction is noise, as in a reference that was summed to 0.30000000000000004.
    return value if isinstance(value, int) or value.is_integer() else float(f"{value:.15g}")
