"""Finds the JSON in an answer, and compares its values with those of a reference."""

import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from botwell.grading.final_answer import plain

NO_JSON = object()  # since None is JSON's null
DECODER = json.JSONDecoder(parse_constant=int)  # int refuses NaN

_FENCED = re.compile(r"(`{3,}+|~{3,}+)(?:[\w-]*[ \t\r]*\n|json)?(.*)\1", re.DOTALL | re.IGNORECASE)
_OPENING = re.compile(r"[\[{]")
_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|[\[\]{}]|```')
_LINE_END = re.compile(r"[ \t\r]*+(?:\n|```|\Z)")
_NUMERAL = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]+)?")


def whole_json(text: str) -> Any:
    """Returns the value of a text that is JSON, alone or in one code fence, and otherwise NO_JSON."""
    fenced = _FENCED.fullmatch(text.strip())
    with suppress(ValueError, RecursionError):
        return DECODER.decode(fenced[2] if fenced else text.strip())
    return NO_JSON


def json_in(answer: str, reference: Any) -> Any:
    """Returns the last JSON with the reference's shape. It is never chosen for being right, so hedging cannot pay."""
    if (whole := whole_json(answer)) is not NO_JSON:
        return whole
    found = [
        (_is_shaped_like(reference, value), bool(_LINE_END.match(answer, end)), start, value)
        for start, end in _bracketed(answer)
        if (value := whole_json(answer[start:end])) is not NO_JSON
    ]
    return max(found)[-1] if found else NO_JSON


def same_json(reference: Any, value: Any, *, quoted_numbers: bool = False) -> bool:
    """A key that is null is as good as absent. With `quoted_numbers`, "12.50" is 12.5, but never "12.5"."""
    if isinstance(reference, dict) and isinstance(value, dict):
        wanted, given = _by_key(reference), _by_key(value)
        pairs = [(wanted.get(key), given.get(key)) for key in wanted | given]
    elif isinstance(reference, list) and isinstance(value, list) and len(reference) == len(value):
        pairs = list(zip(reference, value, strict=True))
    elif isinstance(reference, str) and isinstance(value, str):
        return plain(reference) == plain(value)
    elif (number := _number(reference, quoted_numbers)) is not None:
        return number == _number(value, quoted_numbers)
    else:
        return reference is value
    return all(same_json(*pair, quoted_numbers=quoted_numbers) for pair in pairs)


def right_fields(reference: Any, value: Any) -> dict[str, bool]:
    """A field of a list's items is right if it is right in all of them, and there are as many."""
    fields: dict[str, bool] = {}
    waiting = [("", reference, value)]
    while waiting:
        path, wanted, given = waiting.pop()
        if isinstance(wanted, dict) and wanted:
            values = _by_key(given) if isinstance(given, dict) else dict.fromkeys(_by_key(wanted), NO_JSON)
            inner = [
                (f"{path}.{key}" if path else key, field, values.get(key))
                for key, field in _by_key(wanted).items()
            ]
            waiting += reversed(inner)
        elif isinstance(wanted, list) and wanted:
            is_as_long = isinstance(given, list) and len(given) == len(wanted)
            items = given if is_as_long else [NO_JSON] * len(wanted)
            waiting += reversed([(f"{path}[]", *pair) for pair in zip(wanted, items, strict=True)])
        elif name := f"{path}[]" if wanted == [] else path:
            fields[name] = fields.get(name, True) and same_json(wanted, given, quoted_numbers=True)
    return fields


def extra_keys(reference: Any, value: Any, path: str = "") -> Iterator[str]:
    """Yields the path of each key that the value has and the reference lacks."""
    if isinstance(reference, dict) and isinstance(value, dict):
        wanted = _by_key(reference)
        for key, inner in _by_key(value).items():
            name = f"{path}.{key}" if path else key
            if key in wanted:
                yield from extra_keys(wanted[key], inner, name)
            elif inner is not None:
                yield name
    elif isinstance(reference, list) and isinstance(value, list):
        for item, given in zip(reference, value, strict=False):
            yield from extra_keys(item, given, f"{path}[]")


def _bracketed(text: str) -> Iterator[tuple[int, int]]:
    """Yields only the outermost spans, so that a sound part of broken JSON is not taken for the answer."""
    end = 0
    while opening := _OPENING.search(text, end):
        depth = 0
        for token in _TOKEN.finditer(text, opening.start()):
            depth += {"{": 1, "[": 1, "}": -1, "]": -1}.get(token[0], 0)
            if depth == 0 or token[0] == "```":  # a fence ends what a stray bracket in a sentence began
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
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    # Past 15 digits a fraction is noise, as in a reference that was summed to 0.30000000000000004.
    return value if isinstance(value, int) or value.is_integer() else float(f"{value:.15g}")
