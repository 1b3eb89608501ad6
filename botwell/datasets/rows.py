"""Rows of named values, which is what a file of prompts, answers or ratings holds, whatever its format.

A value is anything that JSON can hold.
"""

import ast
import base64
import json
import re
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from botwell.datasets.tables import column_name
from botwell.datasets.text import load_json
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.wording import excerpt, listed

PLACEHOLDER = re.compile(r"\{\{([^{}\n]*)\}\}")  # for a column's value

_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
_LARGEST = 10**12
_SYNONYMS = {"system prompt": "system", "reference answer": "reference"}


class _TypedFloat(float):
    """This number prints as it was typed, since 1.10 and 1.1 may be two ids or two versions."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


# These are the hooks for reading a file's JSON. pandas writes NaN for a gap.
JSON_HOOKS: dict[str, Any] = {"parse_float": _TypedFloat, "parse_constant": lambda _: None}


@dataclass(frozen=True)
class ReadOptions:
    """Holds the user's options for reading a file."""

    columns: Sequence[tuple[str, str]] = ()  # each is a role and the title of its column
    where: Sequence[tuple[str, str]] = ()  # each is a column and a value that a row must have in it
    template: str | None = None  # its text
    checks: Sequence[str] = ()  # for the rows that have none of their own
    all_turns: bool = False
    attach: Sequence[str] = ()  # the columns of images and PDFs
    keep_rows: bool = False  # each question keeps its row, for an app
    beside_answers: bool = False  # there is a file of answers too, to which a named id may belong
    with_answers: bool = False  # the file's replies are somebody's answers, and no references

    def titles_for(self, role: str) -> list[str]:
        return [title for named, title in self.columns if named == role]

    @property
    def named(self) -> set[str]:
        """Returns the columns to which `--column` gives a role."""
        return {field_name(title) for _, title in self.columns}


@dataclass(frozen=True)
class Row:
    place: str  # for messages
    values: dict[str, Any]  # by `field_name`
    is_call: bool = False  # it is a logged call of a model, or a request for one

    def __getitem__(self, column: str | None) -> Any:
        return self.values.get(column) if column else None

    def text(self, column: str | None) -> str:
        return as_text(self[column]).strip()


@dataclass(frozen=True)
class Rows:
    path: Path
    options: ReadOptions
    entries: Sequence[Row]
    titles: dict[str, str]  # each column as the user spelt it
    task_columns: Collection[str]  # those that the file itself marks as part of the task
    notes: Sequence[str]  # sentences on how the file was read
    unread: Sequence[str]  # why each logged call that is left out could not be read
    layout: str  # how plain text divides its prompts, as in "one per line"; empty for other formats

    @cached_property
    def filled(self) -> list[str]:
        """Lists the columns that hold anything."""
        held = {name for row in self.entries for name, value in row.values.items() if is_filled(value)}
        return [name for name in self.titles if name in held]

    def column(self, name: str | None) -> list[Any]:
        return [row[name] for row in self.entries]

    def first(self, names: Iterable[str]) -> str | None:
        return next((name for name in names if name in self.filled), None)

    def without(self, names: Collection[str | None]) -> "Rows":
        return replace(self, titles={name: title for name, title in self.titles.items() if name not in names})

    def listed(self, columns: Iterable[str | None]) -> str:
        return listed((excerpt(self.titles[name]) for name in columns if name), most=30)

    @property
    def found(self) -> str:
        """Returns the sentence that a refusal ends with."""
        return f"Its columns are {self.listed(self.titles) or 'empty'}."

    def unused(self, used: Collection[str | None]) -> list[str]:
        """Returns a sentence that names the other columns, if there are any."""
        others = self.listed(name for name in self.filled if name not in used)
        return [f"Not used: {others}."] if others else []


@lru_cache(maxsize=4096)
def field_name(title: str) -> str:
    if title.startswith("__expected"):  # These are promptfoo's assertions, and no expected answers.
        return title
    name = column_name(title) or title.strip()
    return _SYNONYMS.get(name, name)


def placeholders(*templates: str) -> dict[str, str]:
    """Returns the columns that templates name, each with its spelling there."""
    return {field_name(name): name.strip() for name in PLACEHOLDER.findall("\n".join(templates))}


def from_python(given: Any) -> Any:
    """Converts what Parquet, pandas or a Python caller gave to the values of JSON."""

    def convert(value: Any) -> Any:
        if isinstance(value, bytes):  # Parquet holds images so.
            return f"data:;base64,{base64.b64encode(value).decode()}"
        if isinstance(value, Mapping):
            return dict(value)
        if hasattr(value, "tolist"):  # It is NumPy's.
            return value.tolist()
        return None if str(value) in ("<NA>", "NaT") else str(value)

    # pandas turns whole numbers into floats where a column has a gap.
    hooks = JSON_HOOKS | {"parse_float": lambda text: json.loads(text.removesuffix(".0"))}
    try:
        return load_json(json.dumps(given, default=convert), **hooks)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"A row holds more than texts, numbers, lists and dicts: {error}.") from None


def decoded(text: str) -> Any:
    """Returns the value of JSON, or else the text itself."""
    try:
        return load_json(text, **JSON_HOOKS)
    except (ValueError, RecursionError):
        return text


def unpacked(value: Any) -> Any:
    """Returns the list or dict that a text spells out, in JSON or as pandas writes it, or else the value itself."""
    if not (isinstance(value, str) and (text := value.strip()).startswith(("[", "{"))):
        return value
    if (inner := decoded(text)) is not text:
        return inner
    # NumPy prints a list without commas, which Python would read as a list of one text.
    if "".join(_QUOTED.sub("", text).split()) == "[]":
        text = f"[{','.join(_QUOTED.findall(text))}]"
    unreadable = suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
    with unreadable, warnings.catch_warnings(action="ignore"):
        if isinstance(inner := ast.literal_eval(text), list | dict):
            return from_python(inner)
    return value


def first_of(value: Any, *paths: str) -> Any:
    """Returns the first filled value at one of the paths, each of which is a key or has dots between its steps."""
    for path in paths if isinstance(value, dict) else ():
        if is_filled(found := value[path] if path in value else dig(value, *_steps(path))):
            return found
    return None


@lru_cache(maxsize=4096)
def _steps(path: str) -> list[str | int]:
    return [int(step) if step.removeprefix("-").isdecimal() else step for step in path.split(".")]


def as_text(value: Any) -> str:
    if isinstance(value, str | _TypedFloat):
        return str(value)
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def as_list(value: Any) -> list[Any]:
    """Wraps a single value in a list. A list stays as it is, and an empty value gives an empty list."""
    if isinstance(value, list):
        return value
    return [value] if is_filled(value) else []


def filled_texts(value: Any) -> tuple[str, ...]:
    """Reads a value that may be one text or a list of them."""
    return tuple(as_text(item).strip() for item in as_list(value) if is_filled(item))


def is_filled(value: Any) -> bool:
    return value not in (None, "", [], {}) and not (isinstance(value, str) and value.isspace())


def is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def numbers_in(cells: Collection[str]) -> dict[str, float]:
    """Reads those cells that are plain numbers. A comma is a decimal comma if any cell shows that it is.

    Otherwise `1,234` could be either of two numbers, and is left out.
    """
    has_decimal_commas = any(re.search(r"\b0,|\d,(?!\d{3}(?!\d))", cell) for cell in cells)
    numbers = {}
    for cell in cells:
        digits = re.sub(r"(?<=\d)\s(?=\d{3})", "", cell)
        if has_decimal_commas:
            has_thousands = re.match(r"[1-9]\d{0,2}\.\d{3}(?!\d)", digits)
            digits = (digits.replace(".", "") if has_thousands else digits).replace(",", ".")
        elif "." in digits:
            digits = digits.replace(",", "")
        with suppress(ValueError):
            if abs(float(digits)) <= _LARGEST:
                numbers[cell] = float(digits)
    return numbers
