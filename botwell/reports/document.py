"""The parts of a report, apart from any file format. Every string here is plain text, never markup."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from botwell.wording import dollars

UNKNOWN = "n/a"
MISSING = "N/A"  # a grade that was planned, but not given
NOT_PLANNED = "---"


@dataclass(frozen=True)
class Number:
    """A figure as it is shown, with the value that a spreadsheet or a sort needs."""

    value: float | None
    text: str

    def __str__(self) -> str:
        return self.text


class Marked(str):
    """A cell that stands out, such as a self-grade."""


class Verbatim(str):
    """Markdown that a model or a user wrote."""


Cell = str | Number


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def is_numeric(self, column: int) -> bool:
        return any(isinstance(row[column], Number) for row in self.rows)

    def without(self, *headers: str) -> "Table":
        kept = [index for index, header in enumerate(self.headers) if header not in headers]
        return Table([self.headers[i] for i in kept], [[row[i] for i in kept] for row in self.rows])

    def without_unknown(self, but: str | None = None) -> "Table":
        """Without the columns of figures in which nothing is known."""
        unknown = {number(None), money(None)}
        columns = zip(self.headers, *self.rows, strict=True)
        return self.without(*(name for name, *cells in columns if name != but and set(cells) <= unknown))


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
    """To be copied into a shell, so no format may wrap or escape it."""

    name: str
    line: str


Block = str | Heading | Bullets | Table | Field | Command


def number(value: float | None, pattern: str = ".2f") -> Number:
    if value is None or math.isnan(value):
        return Number(None, UNKNOWN)
    text = format(value, pattern)
    return Number(value, text if text.strip("-0.%") else format(abs(value), pattern))  # never "-0.00"


def whole(value: int | None) -> Number:
    return number(value, ",")


def money(value: float | None) -> Number:
    return Number(value, dollars(value))


def per_thousand(cost: float | None) -> Number:
    """The cost of one answer as that of 1,000, which is easier to read."""
    return money(None) if cost is None else Number(1000 * cost, dollars(1000 * cost, rough=True))


def span(low: float | None, high: float | None, pattern: str = ".2f") -> Number:
    if low is None or high is None:
        return number(None)
    ends = number(low, pattern).text, number(high, pattern).text
    return Number(low, ends[0] if low == high else " to ".join(ends))
