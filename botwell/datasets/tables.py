"""CSV, TSV and xlsx files as rows of text, below whichever row the caller takes for the header."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, islice
from pathlib import Path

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
class Table:
    place: str  # the file, and the worksheet if any
    header: Row
    rows: tuple[Row, ...]  # without the empty ones, and the header that files joined end to end repeat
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


# How well a row would serve as the header of the rows below it. 0 is not at all.
HeaderScore = Callable[[Row, Sequence[Row]], float]
# The most rows that a table may have under a header.
RowLimit = Callable[[Row], int]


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


def find_table(
    path: Path, score: HeaderScore, *, max_bytes: int = MAX_BYTES, max_rows: RowLimit = lambda _: MAX_ROWS
) -> Table | None:
    """Finds the table under the best header, in a text file or in the first worksheet that has one."""
    data = read_bytes(path, max_bytes)
    if data.startswith(_OLD_OFFICE) or path.suffix.lower() in (".ods", ".numbers", ".xlsb"):
        raise InputError(
            f"{path} is in a format that cannot be read (.xls, .xlsb, .ods, .numbers, or locked with a "
            "password). Save it as .xlsx or CSV."
        )
    if data.startswith(_ZIP):
        return _workbook_table(data, path, score, max_rows)
    return _csv_table(data, path, score, max_rows)


def _header_and_rest(rows: Iterator[Row], score: HeaderScore) -> tuple[float, Row, Iterator[Row]]:
    """Returns the best score, the first row that has it, and the rows below that."""
    sample = list(islice(rows, _SAMPLE)) or [Row(0, ())]
    scores = [score(row, sample[at + 1 :]) for at, row in enumerate(sample[:_HEADER_WITHIN])]
    at = scores.index(max(scores))
    return scores[at], sample[at], chain(sample[at + 1 :], rows)


def _filled_rows(
    records: Iterable[Sequence[str]], place: str, first: int = 1, *, exact: bool = False
) -> Iterator[Row]:
    seen = 0
    for number, record in enumerate(records, first):
        seen += len(record) or 1
        if seen > MAX_CELLS:
            raise InputError(f"{place} has more than the limit of {MAX_CELLS:,} cells. Use a smaller table.")
        if any(cells := tuple(cell.strip() for cell in record)):
            yield Row(number, tuple(record) if exact else cells)


def _body(header: Row, rows: Iterable[Row], limit: int, place: str) -> tuple[Row, ...]:
    taken = tuple(islice((row for row in rows if row.cells != header.cells), limit + 1))
    if len(taken) > limit:
        raise InputError(f"{place} has more than the limit of {limit:,} rows. Split it into several files.")
    return taken


def _own_text(data: bytes) -> str | None:
    """Returns a table as a run wrote it, whose every space and line end is meant, or None for any other."""
    if data[:100].decode("utf-8-sig", "replace").partition("\n")[0].rstrip("\r") == _ANSWERS_HEADER:
        with suppress(UnicodeError):
            return data.decode("utf-8-sig")
    return None


def _csv_table(data: bytes, path: Path, score: HeaderScore, max_rows: RowLimit) -> Table | None:
    own = _own_text(data)
    text, notes = (own, ()) if own else decode(data, path)
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    if text.startswith("```"):  # pasted from a chat
        text = text.rstrip().removesuffix("```")
    declared = re.match(r'"?sep=([^\w\n" ])', text, re.IGNORECASE)
    best, header, separator = 0.0, None, ""
    for candidate in declared[1] if declared else _SEPARATORS:
        records = csv.reader(io.StringIO(text, newline=""), delimiter=candidate, skipinitialspace=True)
        fit, row, _ = _header_and_rest(_filled_rows(records, str(path)), score)
        if fit > best:
            best, header, separator = fit, row, candidate
    if header is None:
        return None
    lines = io.StringIO(text, newline="")
    for _ in islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), header.number):
        pass
    # Under a single title, a comma is part of the text.
    splitter = separator if len(header.cells) > 1 else _NO_SEPARATOR
    first, exact = header.number + 1, own is not None
    below = _strict_records(lines.read(), splitter, path, first, exact=exact)
    rows = _filled_rows(below, str(path), first, exact=exact)
    if splitter == "|":
        rows = (row for row in rows if not _MARKDOWN_RULE.fullmatch("".join(row.cells)))
    return Table(str(path), header, _body(header, rows, max_rows(header), str(path)), separator, notes)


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


def _workbook_table(data: bytes, path: Path, score: HeaderScore, max_rows: RowLimit) -> Table | None:
    import openpyxl

    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // MEGABYTE} MB. "
                "Save the one worksheet that is needed as a file of its own."
            )
        with warnings.catch_warnings(action="ignore"):  # they concern styles and extensions
            workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            for sheet in sorted(workbook.worksheets, key=lambda sheet: sheet.sheet_state != "visible"):
                place = f"{path}, worksheet {sheet.title!r}"
                sheet.reset_dimensions()  # some programs record too small a size
                rows = _filled_rows(([*map(_cell_text, values)] for values in sheet.values), place)
                fit, header, below = _header_and_rest(rows, score)
                if fit:
                    return Table(place, header, _body(header, below, max_rows(header), place))
    except InputError:
        raise
    except Exception as error:  # a damaged workbook fails in zip, XML or openpyxl, each in its own way
        raise InputError(
            f"{path} is not a sound xlsx workbook ({error}). Save it again, or as CSV."
        ) from None
    return None


def _cell_text(value: object) -> str:
    if isinstance(value, str):
        return re.sub(r"(?:_x000D_|\r)\n?", "\n", value)
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)
