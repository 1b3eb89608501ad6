"""Rows of named values: what a file of prompts or answers holds, whatever its format."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

from botwell.datasets.tables import column_name
from botwell.datasets.values import Cell, Normaliser, is_filled
from botwell.errors import InputError
from botwell.wording import excerpt, listed

_SYNONYMS = {"system prompt": "system", "reference answer": "reference"}
_ONLY_ONCE = ("prompt", "id", "system", "reference", "category", "check", "question", "author")
# Other tools put a row's values one level down. All those under the first three belong to the task.
_TASK_WRAPPERS = ("vars", "inputs", "input")
_WRAPPERS = (*_TASK_WRAPPERS, "outputs", "body", "params", "request", "item")


@dataclass(frozen=True)
class Entry:
    place: str  # for messages
    values: dict[str, Any]  # by `field_name`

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

    @cached_property
    def filled(self) -> list[str]:
        """The columns that hold anything."""
        held = {name for entry in self.entries for name, value in entry.values.items() if is_filled(value)}
        return [name for name in self.titles if name in held]

    def first(self, names: Iterable[str], but: Collection[str | None] = ()) -> str | None:
        return next((name for name in names if name in self.filled and name not in but), None)

    def named(self, columns: Iterable[str]) -> str:
        return listed((excerpt(self.titles[name]) for name in columns), most=30)

    @property
    def found(self) -> str:
        """The sentence that a refusal ends with."""
        return f"Its columns are {self.named(self.titles)}." if self.titles else "It has no columns."

    def unused(self, used: Collection[str | None]) -> list[str]:
        """A sentence that names the other columns, if there are any."""
        others = [name for name in self.filled if name not in used]
        return [f"Not used: {self.named(others)}."] if others else []


def field_name(title: str) -> str:
    name = column_name(title) or title.strip()
    return _SYNONYMS.get(name, name)


def rows_of(source: str, items: Iterable[tuple[str, Iterable[tuple[str, Any]]]]) -> Rows:
    """From each row's place, and its titles with their values."""
    entries = []
    titles: dict[str, str] = {}
    task_columns = set()
    for place, pairs in items:
        values: dict[str, Any] = {}
        for title, value, in_task in _unwrapped(list(pairs)):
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
        entries.append(Entry(place, values))
    return Rows(source, tuple(entries), titles, frozenset(task_columns))


def rows_of_items(source: str, items: Iterable[tuple[str, Any]], text: type[str] = str) -> Rows:
    """From each row's place and its object. Anything but an object is a prompt."""
    normalise = Normaliser(source, text)
    try:
        rows = [(place, normalise(item)) for place, item in items]
    except RecursionError:
        raise InputError(f"{source} is nested too deeply to be read.") from None
    return rows_of(
        source, ((at, row.items() if isinstance(row, dict) else [("prompt", row)]) for at, row in rows)
    )


def rows_of_list(items: Iterable[Any]) -> Rows:
    """A Python caller's rows. They may have come from a table."""
    return rows_of_items("The list", ((f"The list, item {n}", item) for n, item in enumerate(items, 1)), Cell)


def _unwrapped(pairs: list[tuple[str, Any]]) -> Iterator[tuple[str, Any, bool]]:
    complete = any(field_name(title) in ("prompt", "messages") for title, _ in pairs)
    for title, value in pairs:
        if isinstance(value, dict) and field_name(title) in _WRAPPERS and not complete:
            yield from ((key, inner, field_name(title) in _TASK_WRAPPERS) for key, inner in value.items())
        else:
            yield title, value, False
