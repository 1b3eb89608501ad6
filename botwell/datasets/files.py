"""A file of prompts or answers as rows, from a table, JSON, YAML or plain text."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from botwell.datasets.promptfoo import result_row
from botwell.datasets.rows import (
    Bare,
    CellText,
    Rows,
    as_list,
    as_text,
    field_name,
    is_filled,
    rows_of,
    rows_of_items,
)
from botwell.datasets.tables import Row, Table, find_table, is_own, unescape
from botwell.datasets.text import decode, parse_json, read_bytes, whole_characters
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.wording import excerpt, listed

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_YAML_SUFFIXES = (".yaml", ".yml")
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
# Spreadsheets also save tables as .txt.
_TITLE_LINE = re.compile(r'\s*(?:sep=.\n)?(["\w ,;\t|]*)\n', re.IGNORECASE)
_FENCED = re.compile(r"```\w*(\n.*)```\s*", re.DOTALL)  # as pasted from a chat
_DIVIDER = re.compile(r"(?m)^---+[ \t]*$")
_BLANK_LINE = re.compile(r"\n\s*\n")
# The keys under which a document keeps its rows, and those beside them that say what to ask of each.
_LISTS = (
    *("tests", "examples", "samples", "data", "rows", "items", "cases"),
    *("questions", "results", "prompts", "answers"),
)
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
        if "prompt" not in names:
            return known
        return known + (1 if len(names - {""}) > 1 else 0.5)


def read_rows(path: Path, wanted: Wanted) -> Rows:
    rows = _rows_as_written(path, wanted)
    is_exact = rows.layout or is_own(rows.titles.values())
    return rows if is_exact else _without_json_quotes(rows)


def _rows_as_written(path: Path, wanted: Wanted) -> Rows:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _TABLE_SUFFIXES:
        return _table_rows(path, wanted)
    text, notes = decode(read_bytes(path, wanted.max_bytes), path)
    if suffix in _JSON_SUFFIXES + _YAML_SUFFIXES and (fenced := _FENCED.fullmatch(text)):
        text = fenced[1]
    if suffix in _JSON_SUFFIXES or re.match(r'\s*(?:\[\s*)?\{\s*"', text):
        rows = _json_rows(text, path, wanted)
    elif suffix in _YAML_SUFFIXES:
        rows = _document_rows(_parse_yaml(text, path), path, wanted)
    elif _starts_with_titles(text, wanted):
        return _table_rows(path, wanted)
    else:
        rows = _plain_rows(text, path)
    return replace(rows, notes=rows.notes + notes)


def _without_json_quotes(rows: Rows) -> Rows:
    """Some exports write each value as JSON. One quoted column among plain texts was more likely typed so."""
    encoded = [name for name in rows.filled if all(map(_is_json, rows.column(name)))]
    quoted = [name for name in encoded if any(as_text(cell).startswith('"') for cell in rows.column(name))]
    if not quoted or (len(quoted) == 1 and encoded != rows.filled):
        return rows

    def decoded(value: Any) -> Any:
        if as_text(value).startswith('"'):
            return CellText(whole_characters(json.loads(value, strict=False)))
        return None if value == "null" else value

    entries = (
        replace(entry, values=entry.values | {name: decoded(entry[name]) for name in encoded})
        for entry in rows.entries
    )
    note = f"The values of {rows.named(quoted)} are JSON strings, and were read without their quotes."
    return replace(rows, entries=tuple(entries), notes=(*rows.notes, note))


def _is_json(value: Any) -> bool:
    try:
        if isinstance(value, str) and is_filled(value):
            json.loads(value, strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def _starts_with_titles(text: str, wanted: Wanted) -> bool:
    line = _TITLE_LINE.match(text[:1000])
    cells = tuple(re.split(r"[,;\t|]", line[1])) if line else ()
    enough = 1 if wanted.templated else 2  # a lone "Question" may be a prompt's first word
    return "prompt" in map(field_name, cells) or wanted.header_score(Row(1, cells)) >= enough


def _plain_rows(text: str, path: Path) -> Rows:
    blocks = _BLANK_LINE.split(text.strip())
    lines = [line.rstrip() for block in blocks for line in block.split("\n")]
    if _DIVIDER.search(text):
        prompts, layout = _DIVIDER.split(text), "split at lines of dashes"
    elif len(blocks) == 1:
        prompts, layout = lines, "one a line"
    elif len(lines) > len(blocks) and all(line.endswith(tuple(".?!。？！")) for line in lines):
        raise InputError(
            f"{path} could hold {len(lines)} prompts, one a line, or {len(blocks)}, between blank lines. "
            "Remove the blank lines, or put a line of --- between prompts."
        )
    else:
        prompts, layout = blocks, "split at blank lines"
    numbered = enumerate(filter(str.strip, prompts), 1)
    rows = rows_of(str(path), ((f"{path}, prompt {n}", [("prompt", prompt)]) for n, prompt in numbered))
    return replace(rows, layout=layout)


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
    own = is_own(titles.values())

    def pairs(row: Row) -> Iterator[tuple[str, CellText]]:
        return ((title, CellText(unescape(row[at]) if own else row[at])) for at, title in titles.items())

    return replace(rows_of(str(path), ((table.at(row), pairs(row)) for row in table.rows)), notes=table.notes)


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
    items = {
        f"{path}, line {n}": result_row(parse_json(line, path, first_line=n, number=Bare))
        for n, line in lines
    }
    return rows_of_items(str(path), items)


def _parse_yaml(text: str, path: Path) -> Any:
    """The file's one document, or a list of its several. Values stay as typed: 007, 12:30 and `no`."""
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
            """PyYAML keeps the last of two equal keys, so a forgotten dash would drop a whole row."""
            seen = set()
            for key, _ in node.value:
                if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                    if key.value in seen:
                        problem = f"{key.value!r} is given twice"
                        raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                    seen.add(key.value)
            return super().construct_mapping(node, deep)

    for kind in "bool", "int", "float", "timestamp", "value":
        Loader.add_constructor(f"tag:yaml.org,2002:{kind}", lambda _, node: Bare(node.value))
    try:
        documents = [document for document in yaml.load_all(text, Loader) if document is not None]
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}, column {mark.column + 1}" if mark else str(path)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise InputError(f"{place}: this is not valid YAML ({problem}). Correct it there.") from None
    return documents[0] if len(documents) == 1 else documents


def _document_rows(document: Any, path: Path, wanted: Wanted) -> Rows:
    """A list of rows, an object that holds one, or a single row."""
    notes = []
    if isinstance(results := dig(document, "results", "results"), list):  # promptfoo's output
        document = results
    if isinstance(document, dict):
        keys = {field_name(str(key)): key for key in document}
        lists = (name for name in _LISTS if name in keys and isinstance(document[keys[name]], list))
        held = next(lists, None)
        if held and (held == "tests" or (keys.keys() - {held}).isdisjoint(wanted.needed)):
            others = {name: excerpt(str(key)) for name, key in keys.items() if name != held}
            frame = next((others[name] for name in _FRAMES if name in others), None)
            if frame and not wanted.templated:
                raise InputError(
                    f"{path} keeps part of each task in {frame}, apart from its {held}. Save the whole "
                    "prompt in a file, with {{column}} for each value, and name that with --template."
                )
            if others:
                notes.append(f"Beside its {held}, the file has {listed(others.values())}, not used.")
            document = document[keys[held]]
    items = {f"{path}, item {n}": result_row(item) for n, item in enumerate(as_list(document), 1)}
    return replace(rows_of_items(str(path), items), notes=tuple(notes))
