"""Rows from a table, JSON, YAML or plain text."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from botwell.datasets.cells import unescape
from botwell.datasets.rows import Rows, field_name, rows_of, rows_of_items
from botwell.datasets.tables import Row, Table, find_table
from botwell.datasets.text import decode, parse_json, read_bytes
from botwell.datasets.values import Bare, Cell
from botwell.errors import InputError
from botwell.wording import excerpt, listed

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_YAML_SUFFIXES = (".yaml", ".yml")
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
# Spreadsheets also save tables as .txt.
_TITLE_LINE = re.compile(r'\s*(?:sep=.\n)?(["\w ,;\t|]*)\n', re.IGNORECASE)
_DIVIDER = re.compile(r"(?m)^---+[ \t]*$")
_BLANK_LINE = re.compile(r"\n\s*\n")
# A run's answers.csv and prompts.csv.
_OWN_HEADER = re.compile(
    rb"(?:\xef\xbb\xbf)?id,prompt,(?:author,answer,score,cost,latency|category,written_by)\r?\n"
)
# The keys under which a document keeps its rows, and those beside them that say what to ask of each.
_LISTS = ("tests", "examples", "samples", "data", "rows", "items", "cases", "questions", "prompts", "answers")
_FRAMES = ("prompts", "prompt", "template", "task prefix", "instruction", "instructions", "system", "context")


@dataclass(frozen=True)
class Wanted:
    """What a caller looks for, by `field_name`. A header is told from a title or a row by these."""

    needed: Collection[str]  # a header has at least one
    known: Collection[str]
    max_bytes: int
    max_rows: int
    templated: bool = False

    def header_score(self, row: Row, _below: Sequence[Row] = ()) -> float:
        names = set(map(field_name, row.cells))
        if names.isdisjoint(self.needed):
            return 0
        # The count stops at two, so that a row of data with such words in it can at most tie with its header.
        known = min(2, len(names.intersection({*self.needed, *self.known})))
        return known + ("prompt" in names) * (1 if len(names - {""}) > 1 else 0.5)


def read_rows(path: Path, wanted: Wanted) -> Rows:
    data = read_bytes(path, wanted.max_bytes)
    if path.suffix.lower() in _TABLE_SUFFIXES:
        return _own_rows(data, path) or _table_rows(path, wanted)
    text, notes = decode(data, path)
    if path.suffix.lower() in _JSON_SUFFIXES or re.match(r'\s*(?:\[\s*)?\{\s*"', text):
        rows = _json_rows(text, path, wanted)
    elif path.suffix.lower() in _YAML_SUFFIXES:
        from botwell.datasets.yaml_text import parse_yaml

        rows = _document_rows(parse_yaml(text, path), path, wanted)
    elif _starts_with_titles(text, wanted):
        return _table_rows(path, wanted)
    else:
        rows = _plain_rows(text, path)
    return replace(rows, notes=rows.notes + notes)


def _starts_with_titles(text: str, wanted: Wanted) -> bool:
    line = _TITLE_LINE.match(text[:1000])
    cells = tuple(re.split(r"[,;\t|]", line[1])) if line else ()
    return "prompt" in map(field_name, cells) or wanted.header_score(Row(1, cells)) > (not wanted.templated)


def _plain_rows(text: str, path: Path) -> Rows:
    blocks = _BLANK_LINE.split(text.strip())
    lines = [line.rstrip() for block in blocks for line in block.split("\n")]
    if _DIVIDER.search(text):
        prompts, layout = _DIVIDER.split(text), "split at lines of dashes"
    elif len(blocks) == 1:
        prompts, layout = lines, "one a line"
    elif len(lines) > len(blocks) and all(line.endswith((*".?!。？！",)) for line in lines):
        raise InputError(
            f"{path} could hold {len(lines)} prompts, one a line, or {len(blocks)}, between blank lines. "
            "Remove the blank lines, or put a line of --- between prompts."
        )
    else:
        prompts, layout = blocks, "split at blank lines"
    numbered = enumerate(filter(str.strip, prompts), 1)
    rows = rows_of(str(path), ((f"{path}, prompt {n}", [("prompt", prompt)]) for n, prompt in numbered))
    return replace(rows, layout=layout)


def _own_rows(data: bytes, path: Path) -> Rows | None:
    """A table as a run wrote it, to the last space and line end. None for any other."""
    if not _OWN_HEADER.match(data):
        return None
    csv.field_size_limit(max(len(data), csv.field_size_limit()))
    try:
        header, *records = csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""), strict=True)
    except (UnicodeError, csv.Error):
        return None
    if not all(len(cells) == len(header) and cells[0].strip() and cells != header for cells in records):
        return None
    pairs = (zip(header, map(Cell, map(unescape, cells)), strict=True) for cells in records)
    return rows_of(str(path), ((f"{path}, row {number}", row) for number, row in enumerate(pairs, 2)))


def _table_rows(path: Path, wanted: Wanted) -> Rows:
    limits = {"max_bytes": wanted.max_bytes, "max_rows": wanted.max_rows}
    table = find_table(path, wanted.header_score, **limits)
    if table is None:  # the caller refuses it, and names the columns of the widest row
        table = find_table(path, lambda row, _: sum(map(bool, row.cells)), **limits)
    elif table.separator:
        _refuse_split_cells(table)
    if table is None:
        return rows_of(str(path), ())
    table.columns(["prompt"])  # refuses two
    titles = {at: title for at, title in enumerate(table.header.cells) if title}
    own = bool(_OWN_HEADER.match(",".join(titles.values()).encode() + b"\n"))  # saved again by a spreadsheet

    def pairs(row: Row) -> Iterator[tuple[str, Cell]]:
        return ((title, Cell(unescape(row[at]) if own else row[at])) for at, title in titles.items())

    # Files joined end to end repeat the header.
    body = (row for row in table.rows if row.cells != table.header.cells)
    return replace(rows_of(str(path), ((table.at(row), pairs(row)) for row in body)), notes=table.notes)


def _refuse_split_cells(table: Table) -> None:
    """An unquoted separator cuts a prompt short and pushes the rest of its row to the right."""
    titles = table.header.cells
    first_titled = next(column for column, title in enumerate(titles) if title)
    width = max(len(titles), min((len(row.cells) for row in table.rows), default=0))
    for row in table.rows:
        untitled = (row[at] for at in range(first_titled, len(row.cells)) if not table.header[at])
        if len(row.cells) > width or any(untitled):
            raise InputError(
                f"{table.at(row)} has more cells than the header has titles. Put text that holds "
                f"{table.separator!r} in double quotes, or give every column a title."
            )


def _json_rows(text: str, path: Path, wanted: Wanted) -> Rows:
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if len(lines) == 1 or re.match(r"\s*(?:\[|\{.*(?<![}\s])\s*\n)", text):
        return _document_rows(parse_json(text, path, number=Bare), path, wanted)
    items = ((f"{path}, line {n}", parse_json(line, path, first_line=n, number=Bare)) for n, line in lines)
    return rows_of_items(str(path), items)


def _document_rows(document: Any, path: Path, wanted: Wanted) -> Rows:
    """A list of rows, an object that holds one, or a single row."""
    notes = []
    if isinstance(document, dict):
        keys = {field_name(str(key)): key for key in document}
        held = next(
            (name for name in _LISTS if name in keys and isinstance(document[keys[name]], list)), None
        )
        if held and (held == "tests" or (keys.keys() - {held}).isdisjoint(wanted.needed)):
            others = {name: excerpt(str(key)) for name, key in keys.items() if name != held}
            frame = next((others[name] for name in _FRAMES if name in others), None)
            if frame and not wanted.templated:
                raise InputError(
                    f"{path} keeps part of each task in {frame}, apart from its {held}. Save the whole "
                    "prompt in a file, with {{column}} for each value, and name that with --template."
                )
            notes = [f"Beside its {held}, the file has {listed(others.values())}, not used."] * bool(others)
            document = document[keys[held]]
    items = document if isinstance(document, list) else [] if document is None else [document]
    rows = rows_of_items(str(path), ((f"{path}, item {n}", item) for n, item in enumerate(items, 1)))
    return replace(rows, notes=tuple(notes))
