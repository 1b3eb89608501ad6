"""CSV, TSV and xlsx files as rows of text, below whichever row the caller takes for the header."""

import codecs
import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from botwell.datasets.text import MEGABYTE, decode, read_bytes
from botwell.errors import InputError

MAX_BYTES = 50 * MEGABYTE
MAX_UNPACKED_BYTES = 200 * MEGABYTE
MAX_ROWS = 500_000
MAX_CELLS = 10_000_000
SEPARATORS = ",;\t|"
SAMPLE = 200  # the rows by which a header or a column is judged

_HEADER_WITHIN = 30  # filled rows
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_ANSWERS_HEADER = "id,prompt,author,answer,score,cost,latency"  # as a run writes it
_FORMULA_SIGNS = tuple("=+-@\t\r")


@dataclass(frozen=True)
class TableRow:
    number: int  # as a spreadsheet shows it
    cells: Sequence[str]  # with the spaces around them

    def __getitem__(self, column: int | None) -> str:
        return self.cells[column].strip() if column is not None and column < len(self.cells) else ""


@dataclass(frozen=True)
class TextTable:
    place: str  # the file, and the worksheet if any
    header: TableRow
    score: float  # the header's
    rows: list[TableRow]
    separator: str = ""  # a workbook has none
    notes: list[str] = field(default_factory=list)  # sentences on how the file was read

    def at(self, row: TableRow, column: int | None = None) -> str:
        """Says where a row or a cell is, for a message."""
        place = f"{self.place}, row {row.number}"
        return (
            place if column is None else f"{place}, column {column + 1} ({self.header[column] or 'no title'})"
        )

    def columns(self, wanted: Collection[str]) -> dict[str, int]:
        """Returns the positions of the wanted columns that the header has, and refuses two of one name."""
        found: dict[str, int] = {}
        for column, name in enumerate(map(column_name, self.header.cells)):
            if name in wanted and found.setdefault(name, column) != column:
                raise InputError(f"{self.at(self.header)}: two columns are called {name!r}. Keep one.")
        return found

    def require_whole_rows(self) -> None:
        """Refuses a row in which an unquoted separator has split a cell, and pushed the others to the right."""
        titles = self.header.cells
        first_titled = next(column for column, title in enumerate(titles) if title)
        width = max(len(titles), min((len(row.cells) for row in self.rows), default=0))
        untitled = [at for at in range(first_titled, width) if not self.header[at]]
        for row in self.rows if self.separator else ():
            if len(row.cells) > width or any(row[at] for at in untitled):
                raise InputError(
                    f"{self.at(row)} has more cells than the header has titles. Put text that holds "
                    f"{self.separator!r} in double quotes, or give every column a title."
                )


# Says how well a row would serve as the header of the rows below it. From 1 up, it is one.
HeaderScore = Callable[[TableRow, Sequence[TableRow]], float]


def escape(text: str) -> str:
    """Makes a cell that a spreadsheet shows as text, and never runs as a formula."""
    # Text that already has apostrophes before such a sign gets one more, so that no two texts share a cell.
    return f"'{text}" if text.lstrip("'").startswith(_FORMULA_SIGNS) else text


def unescape(text: str) -> str:
    return text.removeprefix("'") if text.lstrip("'").startswith(_FORMULA_SIGNS) else text


def is_run_export(titles: Collection[str]) -> bool:
    """Tells whether a run wrote the table, so that its cells are escaped and every space in them is meant."""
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
    table = (_workbook_table if data.startswith(_ZIP) else _csv_table)(data, path, score)
    # Files that were joined end to end repeat their header.
    return replace(table, rows=[row for row in table.rows if row.cells != table.header.cells])


def _table(filled: Iterable[TableRow], place: str, score: HeaderScore, separator: str = "") -> TextTable:
    """Builds a table whose header is the first row with the best score."""
    rows = list(filled) or [TableRow(0, [])]
    scores = [score(row, rows[at + 1 : SAMPLE]) for at, row in enumerate(rows[:_HEADER_WITHIN])]
    header, *below = rows[scores.index(max(scores)) :]
    return TextTable(place, header, max(scores), below, separator)


def _filled_rows(records: Iterable[Sequence[str]], place: str, first: int = 1) -> Iterator[TableRow]:
    cells_seen = rows_seen = 0
    number = first - 1
    try:
        for number, cells in enumerate(records, first):
            cells_seen += len(cells) or 1
            if cells_seen > MAX_CELLS or rows_seen > MAX_ROWS:
                raise InputError(
                    f"{place} has more than the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. Split it."
                )
            if any(map(str.strip, cells)):
                rows_seen += 1
                yield TableRow(number, cells)
    except csv.Error:
        raise InputError(
            f"{place}, row {number + 1}: a cell opens with a quote that is not closed at the cell's end. "
            'Put the whole cell in quotes, and double any quote inside it ("").'
        ) from None


def _csv_table(data: bytes, path: Path, score: HeaderScore) -> TextTable:
    text, notes = _exported_answers(data) or decode(data, path)
    if text.startswith("```"):
        raise InputError(f"{path} starts with a code fence. Remove the lines of ``` around the table.")
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    lines, place = _lines_of(text), str(path)

    def lenient_records(separator: str) -> Iterator[list[str]]:
        lines.seek(0)
        return csv.reader(lines, delimiter=separator, skipinitialspace=True)

    # The header is found leniently, since a title above it may hold any quote or separator.
    samples = {sign: list(islice(_filled_rows(lenient_records(sign), place), SAMPLE)) for sign in SEPARATORS}
    table = max(
        (_table(samples[sign], place, score, sign) for sign in samples), key=lambda table: table.score
    )
    if not table.score:
        return table
    for _ in islice(lenient_records(table.separator), table.header.number):
        pass
    # Under a single title, a comma is part of the text.
    separator = table.separator if len(table.header.cells) > 1 else "\x1f"
    # The rows are read strictly, or one stray quote would swallow those after it. So no space may surround quotes.
    edge = re.escape(separator)
    padded = rf'(?m)(?:^|(?<={edge})) *+("(?:[^"]++|"")*+")(?:[^\S\n{edge}]++(?={edge}|$))?'
    lines = _lines_of(re.sub(padded, r"\1", lines.read()))
    records = csv.reader(lines, delimiter=separator, strict=True)
    rows = _filled_rows(records, place, table.header.number + 1)
    # Markdown has a row of dashes under its header.
    rows = (row for row in rows if separator != "|" or "".join(row.cells).strip("-: "))
    return replace(table, rows=list(rows), notes=notes)


def _lines_of(text: str) -> io.TextIOWrapper:
    """Opens a text as a file, in a quarter of the memory that StringIO would take."""
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")


def _exported_answers(data: bytes) -> tuple[str, list[str]] | None:
    """Decodes a run's own answers.csv as it is, since the line ends in its answers are meant too."""
    if data.removeprefix(codecs.BOM_UTF8).startswith(f"{_ANSWERS_HEADER}\r\n".encode()):
        with suppress(UnicodeError):
            return data.decode("utf-8-sig"), []
    return None


def _workbook_table(data: bytes, path: Path, score: HeaderScore) -> TextTable:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # They concern styles and extensions.
    tables = []
    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // MEGABYTE} MB. "
                "Save the one worksheet that is needed as a file of its own."
            )
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        for sheet in sorted(workbook.worksheets, key=lambda sheet: sheet.sheet_state != "visible"):
            sheet.reset_dimensions()  # Some programs record too small a size.
            place = f"{path}, worksheet {sheet.title!r}"
            records = ([*map(_cell_text, values)] for values in sheet.values)
            tables.append(_table(_filled_rows(records, place), place, score))
            if tables[-1].score >= 1:
                break
        return max(tables, key=lambda table: table.score)
    except InputError:
        raise
    except Exception as error:  # A damaged workbook fails in zip, XML or openpyxl, each in its own way.
        raise InputError(
            f"{path} is not a sound xlsx workbook ({error}). Save it again, or as CSV."
        ) from None


def _cell_text(value: object) -> str:
    if isinstance(value, str):
        return value.replace("_x000D_", "\r").replace("\r\n", "\n").replace("\r", "\n")
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else str(value).removesuffix(" 00:00:00")  # A date has no time.
