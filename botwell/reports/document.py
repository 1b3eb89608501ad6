"""The parts of a report, apart from any file format. Every string here is plain text, never markup."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Flag, auto
from typing import Any

from botwell.wording import dollars

UNKNOWN = "n/a"
MISSING = "N/A"  # This stands for a grade that was planned, but not given.
NOT_PLANNED = "---"


@dataclass(frozen=True)
class Number:
    """Holds a figure's text, with the value that a spreadsheet or a sort needs."""

    value: float | None
    text: str

    def __str__(self) -> str:
        return self.text


class Marked(str):
    """This cell stands out, such as a self-grade."""


class Verbatim(str):
    """This is Markdown that a model or a user wrote."""


@dataclass(frozen=True)
class Link:
    """This cell leads to a view of the page. `address` is percent-encoded, and may be a fragment alone."""

    text: str
    address: str

    def __str__(self) -> str:
        return self.text


Cell = str | Number | Link


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @classmethod
    def of(cls, records: Iterable[Mapping[str, Cell]]) -> "Table":
        """Makes a row of each record. The first one's keys are the headers."""
        records = list(records)
        return cls(list(records[0]) if records else [], [list(record.values()) for record in records])

    def is_numeric(self, column: int) -> bool:
        return any(isinstance(row[column], Number) for row in self.rows)

    def without(self, *headers: str) -> "Table":
        kept = [index for index, header in enumerate(self.headers) if header not in headers]
        return Table([self.headers[i] for i in kept], [[row[i] for i in kept] for row in self.rows])

    def without_unknown(self) -> "Table":
        """Drops the columns in which nothing is known. Rank stays, to show that the rows are not ranked."""
        unknown = {number(None), money(None)}
        columns = zip(self.headers, *self.rows, strict=True)
        return self.without(*(name for name, *cells in columns if name != "Rank" and set(cells) <= unknown))


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Field:
    name: str
    value: str


@dataclass(frozen=True)
class Command:
    """Users copy this line into a shell, so no format may wrap or escape it."""

    name: str
    line: str


Block = str | Heading | Bullets | Table | Field | Command


def number(value: float | None, pattern: str = ".2f") -> Number:
    if value is None or math.isnan(value):
        return Number(None, UNKNOWN)
    text = format(value, pattern)
    rounds_to_zero = not text.strip("-0.%")
    return Number(value, format(abs(value), pattern) if rounds_to_zero else text)


def whole(value: int | None) -> Number:
    return number(value, ",")


def percent(share: float | None) -> Number:
    return number(share, ".0%")


def seconds(value: float | None) -> Number:
    return number(value, ".1f")


def money(value: float | None) -> Number:
    return Number(value, dollars(value))


def span(low: float | None, high: float | None, pattern: str = ".2f") -> Number:
    if low is None or high is None:
        return number(None)
    ends = number(low, pattern).text, number(high, pattern).text
    return Number(low, ends[0] if low == high else " to ".join(ends))


class Place(Flag):
    """These are the places where a column can appear."""

    SCREEN = auto()  # the console and the page
    SUMMARY = auto()  # the Markdown reports
    WORKBOOK = auto()
    RANKING_JSON = auto()  # an entry of `ranking`
    CONTESTANT_JSON = auto()  # an entry of `contestants`
    FRAME = auto()  # the DataFrame that Python's callers get
    TABLES = SCREEN | SUMMARY | WORKBOOK


@dataclass(frozen=True)
class Column:
    """Holds one figure by contestant or grader. A value that is already a cell is shown as it is."""

    header: str
    values: Mapping[str, Any]
    show: Callable[[Any], Cell] = number
    places: Place = Place.TABLES
    key: str = ""  # JSON and DataFrames use this in place of the header.
    short_header: str = ""  # A terminal uses this.
    meaning: str = ""  # This sentence explains the header, under the table.

    def cell(self, name: str) -> Cell:
        value = self.values.get(name)
        if isinstance(value, Cell):
            return value
        return number(None) if value is None else self.show(value)


def names_column(header: str, names: Iterable[str]) -> Column:
    return Column(header, {name: name for name in names})


@dataclass(frozen=True)
class Figures:
    """Holds the figures of some contestants or graders, from which all their tables and JSON are rendered."""

    names: Sequence[str]
    columns: Sequence[Column]

    def at(self, place: Place) -> list[Column]:
        return [column for column in self.columns if place in column.places]

    def table(self, place: Place, *, narrow: bool = False) -> Table:
        """Returns the table for a place, without the columns in which nothing is known."""
        columns = self.at(place)
        headers = [(narrow and column.short_header) or column.header for column in columns]
        rows = [[column.cell(name) for column in columns] for name in self.names]
        return Table(headers, rows).without_unknown()

    def legend(self, place: Place) -> str:
        return " ".join(column.meaning for column in self.at(place) if column.meaning and column.values)

    def record(self, name: str, place: Place) -> dict[str, Any]:
        return {column.key: column.values.get(name) for column in self.at(place)}


def grid(header: str, names: Sequence[str], columns: Iterable[Column]) -> Table:
    """Returns a table with a row for each name, which stands in its first column."""
    return Figures(names, [names_column(header, names), *columns]).table(Place.SUMMARY)
