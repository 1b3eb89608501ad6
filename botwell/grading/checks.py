"""Rules that an answer must pass before it is worth a review. None runs anything that a model wrote."""

import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from types import ModuleType

from botwell.errors import InputError, did_you_mean
from botwell.grading.numbers import last_number
from botwell.record import Check

_FENCED = re.compile(r"(`{3,}+|~{3,}+)(?:[\w-]*[ \t\r]*\n|json)?(.*)\1", re.DOTALL | re.IGNORECASE)


def parse_check(
    text: str, references: str | Sequence[str] | None = None, read_schema: Callable[[str], str] = str
) -> Check:
    """From `kind: X`, or from `kind` and the right answers. `read_schema` gives the text of a file."""
    kind, _, given = (part.strip() for part in text.partition(":"))
    kind = kind.lower()
    if kind not in _RULES:
        raise InputError(
            f"{kind[:60]!r} is no kind of check.{did_you_mean(kind, _RULES)} The kinds are "
            f"{', '.join(_RULES)}, as in 'contains: Paris'."
        )
    if kind == "is-json":
        if not given:
            return Check(kind)
        schema = read_schema(given)
        _schemas().require_schema(schema)
        return Check(kind, schema)
    wanted = [given] if given else [references] if isinstance(references, str) else references or []
    if not (wanted := [each for each in wanted if each.strip()]):
        raise InputError(f"the check has nothing to compare with. Write '{kind}: X', or give a reference.")
    if kind == "regex":
        for pattern in wanted:
            _schemas().require_pattern(pattern)
    if kind == "number" and not (wanted := [each for each in wanted if last_number(each)]):
        raise InputError(f"{'the check' if given else 'the reference'} holds no number. Write it in digits.")
    return Check(kind, wanted[0], tuple(wanted[1:]))


def passes(check: Check, answer: str) -> bool:
    """An answer on which a pattern runs out of time has not passed."""
    try:
        fits = any(_RULES[check.kind](expected, answer) for expected in (check.expected, *check.alternatives))
    except (TimeoutError, RecursionError, MemoryError):
        return False
    return fits and all(passes(further, answer) for further in check.also)


def _schemas() -> ModuleType:
    from botwell.grading import schemas  # slow to import

    return schemas


def _plain(text: str) -> str:
    """Without the differences that nobody can see."""
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n").strip()


def _same_number(expected: str, answer: str) -> bool:
    return any(
        right.agrees_with(given) for right in last_number(expected)[:1] for given in last_number(answer)
    )


def _is_json(schema: str, answer: str) -> bool:
    fenced = _FENCED.fullmatch(answer.strip())
    try:
        value = json.loads(fenced[2] if fenced else answer, parse_constant=int)  # int refuses NaN
        return not schema or _schemas().fits(value, schema)
    except (ValueError, ArithmeticError):
        return False


# Each takes what is expected, then the answer.
_RULES: dict[str, Callable[[str, str], bool]] = {
    "equals": lambda expected, answer: _plain(expected) == _plain(answer),
    "contains": lambda expected, answer: _plain(expected) in _plain(answer),
    "icontains": lambda expected, answer: _plain(expected).casefold() in _plain(answer).casefold(),
    "number": _same_number,
    "regex": lambda expected, answer: _schemas().matches(expected, answer.strip()),
    "is-json": _is_json,
}
