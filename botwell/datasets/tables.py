"""CSV, TSV and xlsx files as rows of text, below whichever row the caller takes for the header."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any

from botwell.datasets.text import MEGABYTE, decode, read_bytes
from botwell.errors import InputError

MAX_BYTES = 50 * MEGABYTE
MAX_UNPACKED_BYTES = 200 * MEGABYTE
MAX_ROWS = 500_000
MAX_CELLS = 10_000_000

_HEADER_WITHIN = 30  # filled rows
_SAMPLE = 200  # rows that a header is judged by
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_MARKDOWN_RULE = re.compile(r"(?::?-+:?)+")
# Text that already has apostrophes before such a sign gets one more, so that no two texts share a cell.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_ANSWERS_HEADER = "id,prompt,author,answer,score,cost,latency"  # as a run writes it


@dataclass(frozen=True)
class Row:
    number: int  # as a spreadsheet shows it
    cells: tuple[str, ...]

    def __getitem__(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


@dataclass(frozen=True)
class TextTable:
    place: str  # the file, and the worksheet if any
    header: Row
    fit: float  # the header's score
    sample: list[Row]  # the first rows below it
    rows: Iterator[Row]  # all of them, which are read as they are asked for
    separator: str | None = None  # None in a workbook
    notes: tuple[str, ...] = ()  # sentences on how the file was read

    def at(self, row: Row, column: int | None = None) -> str:
        """Says where a row or a cell is, for a message."""
        place = f"{self.place}, row {row.number}"
        if column is None:
            return place
        title = self.header[column]
        return f"{place}, column {column + 1}" + (f" ({title})" if title else "")

    def columns(self, wanted: Collection[str]) -> dict[str, int]:
        """Returns the positions of those wanted columns that the header has."""
        found: dict[str, int] = {}
        for column, name in enumerate(map(column_name, self.header.cells)):
            if name in wanted and found.setdefault(name, column) != column:
                raise InputError(f"{self.at(self.header)}: two columns are called {name!r}. Keep one.")
        return found

    def whole_rows(self) -> Iterator[Row]:
        """Refuses a row that an unquoted separator has cut short, and whose other cells it has pushed right."""
        titles = self.header.cells
        first_titled = next(column for column, title in enumerate(titles) if title)
        width = max(len(titles), min((len(row.cells) for row in self.sample), default=0))
        for row in self.rows:
            untitled = (row[at] for at in range(first_titled, len(row.cells)) if not self.header[at])
            if self.separator and (len(row.cells) > width or any(untitled)):
                raise InputError(
                    f"{self.at(row)} has more cells than the header has titles. Put text that holds "
                    f"{self.separator!r} in double quotes, or give every column a title."
                )
            yield row


# How well a row would serve as the header of the rows below it. From 1 up, it is one.
HeaderScore = Callable[[Row, Sequence[Row]], float]


def escape(text: str) -> str:
    """Makes a cell that a spreadsheet shows as text, and never runs as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def is_own(titles: Collection[str]) -> bool:
    """Tells whether a run wrote the table, so that its cells are escaped and none is a JSON string."""
    return ",".join(titles) == _ANSWERS_HEADER or {"written_by", "grading_notes"} <= set(titles)


def column_name(title: str) -> str:
    """Reduces a title to its lower-case words."""
    return " ".join(re.findall(r"[^\W_]+", title.casefold()))


def find_table(path: Path, score: HeaderScore, max_bytes: int = MAX_BYTES) -> TextTable:
    """Finds the table under the best header, in a text file or in the first worksheet that has one."""
    data = read_bytes(path, max_bytes)
    if data.startswith(_OLD_OFFICE) or path.suffix.lower() in (".ods", ".numbers", ".xlsb"):
        raise InputError(
            f"{path} is in a format that cannot be read (.xls, .xlsb, .ods, .numbers, or locked with a "
            "password). Save it as .xlsx or CSV."
        )
    return (_workbook_table if data.startswith(_ZIP) else _csv_table)(data, path, score)


def _table(rows: Iterator[Row], place: str, score: HeaderScore, separator: str | None = None) -> TextTable:
    """The header is the first row with the best score. Files that were joined end to end repeat it."""
    sample = list(islice(rows, _SAMPLE)) or [Row(0, ())]
    scores = [score(row, sample[at + 1 :]) for at, row in enumerate(sample[:_HEADER_WITHIN])]
    header, *below = sample[scores.index(max(scores)) :]
    body = (row for row in chain(below, rows) if row.cells != header.cells)
    return TextTable(place, header, max(scores), below, body, separator)


def _filled_rows(
    records: Iterable[Sequence[str]], place: str, first: int = 1, *, exact: bool = False
) -> Iterator[Row]:
    cells_seen = rows_seen = 0
    for number, record in enumerate(records, first):
        cells = tuple(cell.strip() for cell in record)
        cells_seen += len(cells) or 1
        rows_seen += any(cells)
        if cells_seen > MAX_CELLS or rows_seen > MAX_ROWS + 1:
            raise InputError(
                f"{place} has more than the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. Split it."
            )
        if any(cells):
            yield Row(number, tuple(record) if exact else cells)


def _own_text(data: bytes) -> str | None:
    """Returns a table as a run wrote it, whose every space and line end is meant, or None for any other."""
    if data[:100].decode("utf-8-sig", "replace").partition("\n")[0].rstrip("\r") == _ANSWERS_HEADER:
        with suppress(UnicodeError):
            return data.decode("utf-8-sig")
    return None


def _csv_table(data: bytes, path: Path, score: HeaderScore) -> TextTable:
    own, place = _own_text(data), str(path)
    text, notes = (own, ()) if own else decode(data, path)
    if text.startswith("```"):
        raise InputError(f"{path} starts with a code fence. Remove the lines of ``` around the table.")
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    lines = io.StringIO(text, newline="")

    def records(separator: str) -> Iterator[list[str]]:
        lines.seek(0)
        return csv.reader(lines, delimiter=separator, skipinitialspace=True)

    # The header is found leniently, since a title above it may hold any quote or separator.
    tables = {sign: _table(_filled_rows(records(sign), place), place, score, sign) for sign in _SEPARATORS}
    separator = max(tables, key=lambda sign: tables[sign].fit)
    header = tables[separator].header
    for _ in islice(records(separator), header.number):
        pass
    # Under a single title, a comma is part of the text.
    splitter = separator if len(header.cells) > 1 else _NO_SEPARATOR
    first, exact = header.number + 1, own is not None
    rows = _filled_rows(
        _strict_records(lines.read(), splitter, path, first, exact=exact), place, first, exact=exact
    )
    if splitter == "|":
        rows = (row for row in rows if not _MARKDOWN_RULE.fullmatch("".join(row.cells)))
    return replace(tables[separator], rows=(row for row in rows if row.cells != header.cells), notes=notes)


def _strict_records(
    text: str, separator: str, path: Path, number: int, *, exact: bool
) -> Iterator[list[str]]:
    """Read leniently, one stray quote would swallow the rows after it."""
    # The strict reader allows no space around a cell's quotes.
    edge = re.escape(separator)
    quoted = rf'(?m)(?:^|(?<={edge})) *+("(?:[^"]++|"")*+")(?:[^\S\n{edge}]++(?={edge}|$))?'
    lines = io.StringIO(re.sub(quoted, r"\1", text), newline="")
    try:
        for record in csv.reader(lines, delimiter=separator, skipinitialspace=not exact, strict=True):
            yield record
            number += 1
    except csv.Error:
        raise InputError(
            f"{path}, row {number}: a cell opens with a quote that is not closed at the cell's end. "
            'Put the whole cell in quotes, and double any quote inside it ("").'
        ) from None


def _workbook_table(data: bytes, path: Path, score: HeaderScore) -> TextTable:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # they concern styles and extensions
    with _sound_workbook(path):
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // MEGABYTE} MB. "
                "Save the one worksheet that is needed as a file of its own."
            )
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = sorted(workbook.worksheets, key=lambda sheet: sheet.sheet_state != "visible")
        places = {f"{path}, worksheet {sheet.title!r}": _sheet_records(sheet, path) for sheet in sheets}
        tables = (_table(_filled_rows(records, place), place, score) for place, records in places.items())
        return max(tables, key=lambda table: min(table.fit, 1))


def _sheet_records(sheet: Any, path: Path) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs record too small a size
    with _sound_workbook(path):
        yield from ([*map(_cell_text, values)] for values in sheet.values)


@contextmanager
def _sound_workbook(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # a damaged workbook fails in zip, XML or openpyxl, each in its own way
        raise InputError(
            f"{path} is not a sound xlsx workbook ({error}). Save it again, or as CSV."
        ) from None


def _cell_text(value: object) -> str:
    if isinstance(value, str):
        return re.sub(r"(?:_x000D_|\r)\n?", "\n", value)
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)
