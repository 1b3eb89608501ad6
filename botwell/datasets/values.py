"""The values of a row, from any source: None, text, or lists and dicts of these."""

import ast
import json
import warnings
from collections.abc import Mapping
from typing import Any

from botwell.datasets.text import whole_characters
from botwell.errors import InputError

# YAML's aliases can repeat one another, so a small file could spell out a huge one.
MAX_SIZE = 300_000_000
_SIZE_OF_A_VALUE = 100
_MISSING = ("nan", "<NA>", "NaT")  # as Python and pandas print it


class Bare(str):
    """A number or a truth value, as it was typed: 1.10 and 007 are not 1.1 and 7."""


class Cell(str):
    """Text from a table, which has no other way to hold a list than to spell it out."""


class Normaliser:
    """Makes row values of what JSON, YAML or a Python caller gave."""

    def __init__(self, place: str, text: type[str] = str) -> None:
        self._place, self._text, self._size = place, text, 0

    def __call__(self, value: Any) -> Any:
        self._size += _SIZE_OF_A_VALUE + (len(value) if isinstance(value, str) else 0)
        if self._size > MAX_SIZE:
            raise InputError(f"{self._place} holds too many values. Use fewer rows or columns.")
        if value is None or isinstance(value, Bare):
            return value
        if isinstance(value, str):
            return self._text(whole_characters(value))
        if isinstance(value, Mapping):
            return {whole_characters(str(key)): self(inner) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return [self(inner) for inner in value]
        if hasattr(value, "tolist"):  # NumPy's arrays and numbers
            return self(value.tolist())
        if str(value) in _MISSING:
            return None
        # pandas turns whole numbers into floats where a column has a gap.
        return Bare(json.dumps(value).removesuffix(".0")) if isinstance(value, int | float) else str(value)


def unpacked(value: Any) -> Any:
    """The list or dict that a cell spells out, in JSON or as pandas writes it. Else the value itself."""
    if not isinstance(value, Cell) or not value.startswith(("[", "{")):
        return value
    for parse in json.JSONDecoder(strict=False).decode, ast.literal_eval:
        try:
            with warnings.catch_warnings(action="ignore"):
                return Normaliser("A cell")(parse(value))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            pass
    return value


def as_text(value: Any) -> str:
    return "" if value is None else str(value) if isinstance(value, str) else _as_json(value)


def is_filled(value: Any) -> bool:
    return bool(value.strip() if isinstance(value, str) else value)


def is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def is_words(value: Any) -> bool:
    """Whether it is a list of separate texts, which a list of numbers is not."""
    return is_texts(value) and not any(isinstance(each, Bare) for each in value)


def _as_json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_json(key)}: {_as_json(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_as_json, value)) + "]"
    return str(value) if isinstance(value, Bare) else json.dumps(value, ensure_ascii=False)
