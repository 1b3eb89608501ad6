"""The options of a multiple-choice question, and right answers that are places among them."""

import re
from collections.abc import Sequence
from typing import Any

from botwell.datasets.rows import Entry, Rows
from botwell.datasets.values import Bare, as_text, is_filled, is_texts, unpacked
from botwell.loose_json import dig

CHOICE_NAMES = ("choices", "options", "answer choices")

_OPTION = re.compile(r"(?:(?:option|choice|answer) ?)?([a-j])|(?:option|choice) ?(\d\d?)")


def choice_columns(rows: Rows) -> tuple[str, ...]:
    """One column with a list, or a column for each option."""
    if in_one := rows.first(CHOICE_NAMES):
        return (in_one,)
    options = tuple(name for name in rows.filled if _OPTION.fullmatch(name))
    return options if len(options) > 1 else ()


def choices_text(entry: Entry, columns: Sequence[str]) -> str:
    if len(columns) != 1:
        options = {_OPTION.sub(r"\1\2", name).upper(): entry[name] for name in columns}
    elif not (options := _labelled(entry[columns[0]])):
        return as_text(entry[columns[0]]).strip()
    return "\n".join(f"{key}. {as_text(text).strip()}" for key, text in options.items() if is_filled(text))


def counted_from(rows: Rows, columns: Sequence[str], reference: str | None) -> int | None:
    """0 or 1 where the right answers are places in a list of choices, as in MMLU."""
    if len(columns) != 1:
        return None
    pairs = [(row[reference], _listed(row[columns[0]])) for row in rows.entries if is_filled(row[reference])]
    if all(_is_among(answer, choices) for answer, choices in pairs):
        return None
    for first in 0, 1:
        if all(answer in [str(first + at) for at in range(len(choices))] for answer, choices in pairs):
            return first
    return None


def letter(at: int) -> str:
    return chr(ord("A") + at) if at < 26 else str(at + 1)


def _is_among(answer: Any, choices: list[str]) -> bool:
    """The number 2 is a place, even where the text "2" is one of the choices."""
    return any(each == answer and isinstance(each, Bare) >= isinstance(answer, Bare) for each in choices)


def _labelled(cell: Any) -> dict[str, Any]:
    value = unpacked(cell)
    labels, texts = dig(value, "label"), dig(value, "text")
    if is_texts(labels) and is_texts(texts) and len(labels) == len(texts):  # ARC
        return dict(zip(labels, texts, strict=True))
    if isinstance(value, dict) and is_texts(list(value.values())):
        return value
    return {letter(at): choice for at, choice in enumerate(_listed(cell))}


def _listed(cell: Any) -> list[str]:
    """NumPy prints a list without commas, which Python reads as a list of one text."""
    choices = unpacked(cell)
    return choices if is_texts(choices) and len(choices) > 1 else []
