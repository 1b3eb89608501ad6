"""Rows of named values: what a file of prompts or answers holds, whatever its format.

A value is None, text, or a list or dict of values.
"""

import ast
import base64
import json
import math
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from itertools import count
from typing import Any

from botwell.datasets.tables import column_name
from botwell.datasets.text import whole_characters
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.wording import excerpt, listed

# YAML's aliases can repeat one another, so a small file could spell out a huge one.
MAX_SIZE = 600_000_000
_SIZE_OF_A_VALUE = 100
_MISSING = ("nan", "<NA>", "NaT")  # as Python and pandas print it
PLACEHOLDER = re.compile(r"\{\{([^{}\n]*)\}\}")  # for a column's value

_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
_SYNONYMS = {"system prompt": "system", "reference answer": "reference"}
_ONLY_ONCE = ("prompt", "id", "system", "reference", "category", "check", "question", "author")
# Other tools put a row's values one level down. All those under the first three belong to the task.
_TASK_WRAPPERS = ("vars", "inputs", "input")
_WRAPPERS = (*_TASK_WRAPPERS, "body", "params", "request", "item")
OUTPUTS = "outputs"  # its values become columns such as `outputs.answer`, which are never part of a task


class Bare(str):
    """This is a number or a truth value, as it was typed: 1.10 and 007 are not 1.1 and 7."""


@dataclass(frozen=True)
class Entry:
    place: str  # for messages
    values: dict[str, Any]  # by `field_name`
    is_call: bool = False  # it is a logged call of a model, or a request for one

    def __getitem__(self, column: str | None) -> Any:
        return self.values.get(column) if column else None

    def text(self, column: str | None) -> str:
        value = self[column]
        if not isinstance(value, str | None):
            raise InputError(f"{self.place}: the {column} must be text, not {excerpt(str(value))}.")
        return (value or "").strip()


@dataclass(frozen=True)
class Rows:
    source: str  # for messages
    entries: tuple[Entry, ...]
    titles: dict[str, str]  # each column as the user spelt it
    task_columns: frozenset[str] = frozenset()  # those that the file itself marks as part of the task
    layout: str = ""  # how plain text was split, which has no columns to name
    notes: tuple[str, ...] = ()  # sentences on how the file was read
    unread: tuple[str, ...] = ()  # why each logged call that is left out could not be read

    @cached_property
    def filled(self) -> list[str]:
        """Lists the columns that hold anything."""
        held = {name for entry in self.entries for name, value in entry.values.items() if is_filled(value)}
        return [name for name in self.titles if name in held]

    def column(self, name: str | None) -> list[Any]:
        return [entry[name] for entry in self.entries]

    def require_some(self, what: str, limit: int, header: str) -> None:
        if not self.entries:
            empty = f"{self.source} holds no {what}. Add some, below a header such as {header!r}."
            raise InputError(self.unread[0] if self.unread else " ".join([empty, *self.notes]))
        if len(self.entries) > limit:
            raise InputError(f"{self.source} has more than the limit of {limit:,} {what}. Split it.")

    def first(self, names: Iterable[str], but: Collection[str | None] = ()) -> str | None:
        return next((name for name in names if name in self.filled and name not in but), None)

    def without(self, names: Collection[str | None]) -> "Rows":
        titles = {name: title for name, title in self.titles.items() if name not in names}
        return replace(self, titles=titles, task_columns=self.task_columns.difference(names))

    def named(self, columns: Iterable[str]) -> str:
        return listed((excerpt(self.titles[name]) for name in columns), most=30)

    @property
    def found(self) -> str:
        """Returns the sentence that a refusal ends with."""
        return f"Its columns are {self.named(self.titles)}." if self.titles else "It has no columns."

    def unused(self, used: Collection[str | None]) -> list[str]:
        """Returns a sentence that names the other columns, if there are any."""
        others = [name for name in self.filled if name not in used]
        return [f"Not used: {self.named(others)}."] if others else []


@lru_cache(maxsize=4096)
def field_name(title: str) -> str:
    if title.startswith("__expected"):  # promptfoo's assertions, which are no expected answers
        return title
    name = column_name(title) or title.strip()
    return _SYNONYMS.get(name, name)


def rows_of(source: str, items: Iterable[tuple[str, dict[str, Any], bool]]) -> Rows:
    """Each item is a row's place, its values by title, and whether it is a logged call."""
    entries = []
    titles: dict[str, str] = {}
    task_columns = set()
    for place, row, is_call in items:
        values: dict[str, Any] = {}
        for title, value, in_task in _unwrapped(row):
            name = field_name(title)
            if is_filled(values.get(name)):
                if value == values[name] or not is_filled(value):
                    continue
                if name in _ONLY_ONCE:
                    raise InputError(f"{place} gives its {name} twice. Keep one.")
                title = next(copy for n in count(2) if field_name(copy := f"{title} (no. {n})") not in values)
                name = field_name(title)
            values[name] = value
            titles.setdefault(name, title.strip())
            if in_task:
                task_columns.add(name)
        entries.append(Entry(place, values, is_call))
    return Rows(source, tuple(entries), titles, frozenset(task_columns))


def _unwrapped(row: dict[str, Any]) -> Iterator[tuple[str, Any, bool]]:
    is_complete = any(field_name(title) in ("prompt", "messages") for title in row)
    for title, value in row.items():
        name = field_name(title)
        # A table spells these out. Only with a question in it is a JSON `input` more than the text to work on.
        is_spelt = name in ("inputs", OUTPUTS) or (name == "input" and dig(unpacked(value), "question"))
        inner = unpacked(value) if is_spelt else value
        if isinstance(inner, dict) and name == OUTPUTS:
            yield from ((f"{title}.{key}", held, False) for key, held in inner.items())
        elif isinstance(inner, dict) and not is_complete and (name in _WRAPPERS or "stem" in inner):
            # ARC keeps a question's choices beside its stem.
            for key, held in inner.items():
                yield title if key == "stem" else key, held, name in _TASK_WRAPPERS
        else:
            yield title, value, False


def as_value(given: Any, place: str) -> Any:
    """Converts what JSON, YAML, Parquet or a Python caller gave."""
    size = 0

    def convert(value: Any) -> Any:
        nonlocal size
        size += _SIZE_OF_A_VALUE + (len(value) if isinstance(value, str) else 0)
        if size > MAX_SIZE:
            raise InputError(f"{place} holds too many values. Use fewer rows or columns.")
        if value is None or isinstance(value, Bare):
            return value
        if isinstance(value, str):
            return whole_characters(value)
        if isinstance(value, Mapping):
            return {whole_characters(str(key)): convert(inner) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return [convert(inner) for inner in value]
        # NumPy's values have `tolist`.
        return convert(value.tolist()) if hasattr(value, "tolist") else _scalar(value)

    try:
        return convert(given)
    except RecursionError:
        raise InputError(f"{place} is nested too deeply to be read.") from None


def _scalar(value: Any) -> str | None:
    if isinstance(value, bytes):  # Parquet holds images so
        return f"data:;base64,{base64.b64encode(value).decode()}"
    if str(value) in _MISSING:
        return None
    # pandas turns whole numbers into floats where a column has a gap.
    return Bare(json.dumps(value).removesuffix(".0")) if isinstance(value, int | float) else str(value)


def unpacked(value: Any) -> Any:
    """Returns the list or dict that a text spells out, in JSON or as pandas writes it, or else the value itself."""
    if isinstance(value, str) and (text := value.strip()).startswith(("[", "{")):
        for parse in json.JSONDecoder(strict=False, parse_int=Bare, parse_float=Bare).decode, _python_literal:
            unreadable = suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError, InputError)
            with unreadable, warnings.catch_warnings(action="ignore"):
                if isinstance(inner := parse(text), list | dict):
                    return as_value(inner, "A cell")
    return value


def unquoted(value: Any) -> Any:
    """Reads a text that was written as JSON, as Langfuse writes even plain ones."""
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            return whole_characters(json.loads(value, strict=False))
    return None if value == "null" else value


def first_of(value: Any, *paths: str) -> Any:
    """Returns the first filled value at one of the paths, each of which is a key or has dots between its steps."""
    if isinstance(value, dict):
        for path in paths:
            if is_filled(found := value[path] if path in value else dig(value, *_steps(path))):
                return found
    return None


@cache
def _steps(path: str) -> tuple[str | int, ...]:
    return tuple(int(step) if step.removeprefix("-").isdecimal() else step for step in path.split("."))


def is_true(value: Any) -> bool:
    return isinstance(value, str) and value.lower() == "true"


def plain_json(value: Any) -> Any:
    """Returns a value whose numbers and truth values are no longer text."""
    if isinstance(value, dict):
        return {key: plain_json(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [plain_json(inner) for inner in value]
    if isinstance(value, Bare):
        with suppress(ValueError, OverflowError):
            if math.isfinite(number := json.loads(value.lower())):
                return number
    return str(value) if isinstance(value, str) else value


def _python_literal(text: str) -> Any:
    """NumPy prints a list without commas, which Python would read as a list of one text."""
    if "".join(_QUOTED.sub("", text).split()) == "[]":
        text = f"[{','.join(_QUOTED.findall(text))}]"
    return ast.literal_eval(text)


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return str(value) if isinstance(value, str) else _as_json(value)


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def filled_texts(value: Any) -> tuple[str, ...]:
    """Reads a value that may be one text or a list of them."""
    return tuple(as_text(item).strip() for item in as_list(value) if is_filled(item))


def is_filled(value: Any) -> bool:
    return bool(value) and not (isinstance(value, str) and value.isspace())


def is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def is_words(value: Any) -> bool:
    """Tells whether it is a list of separate texts, which a list of numbers is not."""
    return is_texts(value) and not any(isinstance(item, Bare) for item in value)


def _as_json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_json(key)}: {_as_json(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_as_json, value)) + "]"
    return str(value) if isinstance(value, Bare) else json.dumps(value, ensure_ascii=False)
