"""A file of prompts, answers or ratings as rows. Its suffix names its format."""

import io
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from botwell.datasets import logs
from botwell.datasets.chats import FORMS
from botwell.datasets.promptfoo import result_row
from botwell.datasets.rows import (
    Bare,
    Rows,
    as_list,
    as_text,
    as_value,
    field_name,
    first_of,
    rows_of,
    unpacked,
)
from botwell.datasets.tables import Row, Table, find_table, is_own, unescape
from botwell.datasets.text import MEGABYTE, decode, parse_json, read_bytes, whole_characters
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.wording import counted, excerpt, listed

MAX_SPANS = 500_000  # the rows of a file before any is left out

_NOT_WANTED = "by --where"
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_YAML_SUFFIXES = (".yaml", ".yml")
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_DIVIDER = re.compile(r"(?m)^---+[ \t]*$")
_BLANK_LINE = re.compile(r"\n\s*\n")
# A document keeps its rows under one of the first keys. The others, beside it, say what to ask of each row.
_LISTS = (
    *("tests", "examples", "samples", "data", "rows", "items", "cases", "events", "runs", "spans"),
    *("questions", "results", "prompts", "answers"),
)
_FRAMES = ("prompts", "prompt", "template", "task prefix", "instruction", "instructions", "system", "context")

# Each is a row's place, for messages, and what it holds.
Items = Iterable[tuple[str, Any]]


@dataclass(frozen=True)
class ReadOptions:
    """These are what the user said about how to read a file."""

    columns: Sequence[tuple[str, str]] = ()  # each is a role and the title of its column
    where: Sequence[tuple[str, str]] = ()  # each is a column and a value that a row must have in it
    template: str | None = None  # its text
    checks: Sequence[str] = ()  # for the rows that have none of their own
    all_turns: bool = False
    attach: Sequence[str] = ()  # the columns of images and PDFs
    keep_rows: bool = False  # each question keeps its row, for an app
    beside_answers: bool = False  # there is a file of answers too, to which a named id may belong
    with_answers: bool = False  # the file's replies are somebody's answers, and no references


def read_rows(
    path: Path, header: Collection[str], options: ReadOptions, max_bytes: int, max_rows: int
) -> Rows:
    """A table's header is the first row with the most of the names in `header`, counting up to two."""
    names = {*header, *(field_name(title) for _, title in options.columns)}
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    layout, notes = "", list[str]()
    if suffix == ".parquet":
        items = _parquet_items(path, max_bytes)
    elif suffix in _TABLE_SUFFIXES:
        items = _table_items(path, names, max_bytes, MAX_SPANS if options.where else max_rows, notes)
    else:
        text, encoding = decode(read_bytes(path, max_bytes), path)
        notes += encoding
        if suffix in _JSON_SUFFIXES or "".join(text[:100].split()).startswith(('{"', '[{"')):
            items = _json_items(_unfenced(text), path, options, notes)
        elif suffix in _YAML_SUFFIXES:
            items = _document_items(_parse_yaml(_unfenced(text), path), path, options, notes)
        elif _starts_with_titles(text, names, options):  # spreadsheets also save tables as .txt
            notes.clear()
            items = _table_items(path, names, max_bytes, MAX_SPANS if options.where else max_rows, notes)
        else:
            items, layout = _plain_items(text, path)
    rows = rows_of_items(str(path), items, options, max_rows)
    return replace(rows, layout=layout, notes=(*rows.notes, *notes))


def rows_of_items(source: str, items: Items, options: ReadOptions, max_rows: int) -> Rows:
    """Stops at the first row past the limit, so that the caller can refuse it quickly."""
    selection = _Selection(options)
    rows = rows_of(source, islice(selection.kept(items), max_rows + 1))
    if list(selection.left_out) == [_NOT_WANTED] and not (rows.entries or selection.unread):
        wanted = " and ".join(f"{name}={value}" for name, value in options.where)
        raise InputError(f"No row of {source} has {wanted}. Check the names and the values after --where.")
    notes = (f"Left out {why}: {counted(number, 'row')}." for why, number in selection.left_out.items())
    return replace(rows, notes=tuple(notes), unread=tuple(selection.unread))


class _Selection:
    """Keeps the rows that `--where` asks for and, of a trace, the calls of a chat model."""

    def __init__(self, options: ReadOptions) -> None:
        self._where = options.where
        read = (*logs.REQUESTS, *logs.REPLIES, "messages", "contents")
        self._named = [(role, title) for role, title in options.columns if title not in read]
        # A template, or a column of the user's own choice, takes a row as it is.
        self._is_own_task = options.template is not None or "prompt" in dict(self._named)
        self._span_ids: set[str] = set()
        self.left_out = Counter[str]()  # by the reason
        self.unread: list[str] = []

    def kept(self, items: Items) -> Iterator[tuple[str, dict[str, Any], bool]]:
        for place, row in _objects(items, is_own_task=self._is_own_task):
            if why := self._why_not(row):
                self.left_out[why] += 1
                continue
            named = {title: cell for _, title in self._named if (cell := _cell(row, title)) is not None}
            if self._is_own_task or not logs.is_call(row):
                yield place, row | named, False
                continue
            try:
                yield place, named | logs.call_row(row, place), True
            except InputError as error:
                self.unread.append(str(error))

    def _why_not(self, row: dict[str, Any]) -> str:
        if not _is_wanted(row, self._where):
            return _NOT_WANTED
        if not self._is_own_task and logs.is_other_span(row):
            return "as no calls of a chat model"
        if logs.is_traced(row) and row.get("id") and "author" not in row:
            if (span := as_text(row["id"])) in self._span_ids:
                return "as repeats of an earlier id"
            self._span_ids.add(span)
        return ""


def _objects(items: Items, *, is_own_task: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    """Gives each row as an object, and a trace or an article of SQuAD as several. Anything else is a prompt."""
    for place, item in items:
        if dig(item, "mapping") and dig(item, "current_node"):
            raise InputError(f"{place} is from a ChatGPT export, which cannot be read. {FORMS}")
        if inner := logs.spans_in(item) or _squad_rows(item):
            parts = ((f"{place}.{number}", part) for number, part in enumerate(inner, 1))
            yield from _objects(parts, is_own_task=is_own_task)
        elif isinstance(row := as_value(result_row(item), place), dict):
            yield place, logs.with_attributes(row if is_own_task else _nested(row))
        else:
            yield place, {"prompt": row}


def _squad_rows(article: Any) -> list[Any]:
    return [
        {
            "context": paragraph.get("context"),
            **question,
            "answers": {"text": [dig(answer, "text") for answer in question.get("answers") or []]},
        }
        for paragraph in as_list(dig(article, "paragraphs"))
        for question in as_list(dig(paragraph, "qas"))
        if isinstance(question, dict)
    ]


def _nested(row: dict[str, Any]) -> dict[str, Any]:
    """LangSmith's CSV spreads `inputs` and `outputs` over columns such as `input_question`."""
    spread = [
        title
        for title in row
        if title.startswith(("input_", "output_")) and not title.endswith(("_tokens", "_cost"))
    ]
    names = {"prompt", "messages", "input", "inputs", "question", "instruction"}
    if not names.isdisjoint(map(field_name, row)) or not any(f"input_{name}" in row for name in names):
        return row
    nested = {title: value for title, value in row.items() if title not in spread}
    for title in spread:
        side, _, key = title.partition("_")
        nested.setdefault(f"{side}s", {})[key] = unpacked(row[title])
    return nested


def _cell(row: dict[str, Any], title: str) -> Any:
    """Finds a column in any letter case, or a value inside one by a path such as `metadata.user`."""
    outer, _, inner = title.partition(".")
    for name, value in row.items():
        if field_name(name) == field_name(title):
            return value
        if inner and field_name(name) == field_name(outer):
            return first_of(unpacked(value), inner)
    return None


def _is_wanted(row: dict[str, Any], where: Sequence[tuple[str, str]]) -> bool:
    """A row must have one of the values given for each name. A list, such as of tags, has each of its items."""

    def has(name: str, value: str) -> bool:
        holders = ("metadata", "trace", "trace.metadata", "extra.metadata", "vars", "inputs", "body")
        cells = (_cell(row, name), *(_cell(row, f"{holder}.{name}") for holder in holders))
        held = {as_text(item).strip().casefold() for cell in cells for item in as_list(unpacked(cell))}
        return value.casefold() in (held - {""} or {""})

    return {name for name, value in where if has(name, value)} == {name for name, _ in where}


def _parquet_items(path: Path, max_bytes: int) -> Items:
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError(f'{path} is Parquet, which needs a reader: pip install "botwell[parquet]"') from None
    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(read_bytes(path, max_bytes)))
        size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
        if size > max_bytes or file.metadata.num_rows > MAX_SPANS:
            raise InputError(
                f"{path} unpacks to more than the limit of {max_bytes // MEGABYTE} MB or {MAX_SPANS:,} rows. Split it."
            )
        rows = (row for batch in file.iter_batches(100) for row in batch.to_pylist())
        yield from ((f"{path}, row {number}", row) for number, row in enumerate(rows, 1))
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a sound Parquet file ({error}). Copy it again.") from None


def _unfenced(text: str) -> str:
    """Text that is pasted from a chat comes in a code fence."""
    return "\n" + text.partition("\n")[2].rstrip().removesuffix("```") if text.startswith("```") else text


def _header_score(cells: Iterable[str], names: Collection[str]) -> float:
    """The count stops at two, so that a row of data with such words in it can at most tie with its header."""
    titles = set(map(field_name, cells)) - {""}
    known = min(2, sum(title in names or title.startswith(("input ", "output ")) for title in titles))
    return known + (known and 0.25 * (len(titles) > 1)) + ("prompt" in titles)


def _starts_with_titles(text: str, names: Collection[str], options: ReadOptions) -> bool:
    lines = text[:1000].strip().split("\n")
    cells = re.split(r"[,;\t|]", lines[lines[0].lower().startswith("sep=") and len(lines) > 1])
    is_plain = all(
        field_name(cell) == " ".join(cell.strip(' "').replace("_", " ").lower().split())
        or field_name(cell) in names
        for cell in cells
    )
    known = {field_name(cell) for cell in cells}.intersection(names)
    enough = 1 if options.template or options.columns else 2  # a lone "Question" may be a prompt's first word
    return len(lines) > 1 and is_plain and ("prompt" in known or len(known) >= enough)


def _plain_items(text: str, path: Path) -> tuple[Items, str]:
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
    return ((f"{path}, prompt {number}", prompt) for number, prompt in numbered), layout


def _table_items(
    path: Path, names: Collection[str], max_bytes: int, max_rows: int, notes: list[str]
) -> Items:
    def limit(header: Row) -> int:
        """Most rows of a trace may yet be left out."""
        return MAX_SPANS if {"traceId", "run_type", "span_attributes"} & set(header.cells) else max_rows

    table = find_table(
        path, lambda row, _: _header_score(row.cells, names), max_bytes=max_bytes, max_rows=limit
    )
    if table is None:  # the caller refuses it, and names the columns of the widest row
        table = find_table(
            path, lambda row, _: sum(map(bool, row.cells)), max_bytes=max_bytes, max_rows=limit
        )
    elif table.separator:
        _refuse_split_cells(table)
    if table is None:
        return ()
    table.columns(names)  # refuses two of one name
    notes += table.notes
    titles = {at: title for at, title in enumerate(table.header.cells) if title}
    readers = (
        dict.fromkeys(titles, unescape) if is_own(titles.values()) else _json_columns(table, titles, notes)
    )
    return (
        (table.at(row), {title: readers.get(at, str)(row[at]) for at, title in titles.items()})
        for row in table.rows
    )


def _json_columns(table: Table, titles: dict[int, str], notes: list[str]) -> dict[int, Any]:
    """Some exports write each value as JSON. One quoted column among plain texts was more likely typed so."""
    if not any(cell.startswith('"') for row in table.rows for cell in row.cells):
        return {}
    encoded = [at for at in titles if all(_is_json(row[at] or "null") for row in table.rows)]
    quoted = [titles[at] for at in encoded if any(row[at].startswith('"') for row in table.rows)]
    if not quoted or (len(quoted) == 1 and len(encoded) < len(titles)):
        return {}

    def decoded(cell: str) -> str:
        return (
            whole_characters(json.loads(cell, strict=False))
            if cell.startswith('"')
            else ""
            if cell == "null"
            else cell
        )

    notes.append(
        f"The values of {listed(map(excerpt, quoted))} are JSON strings, and were read without their quotes."
    )
    return dict.fromkeys(encoded, decoded)


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return False
    return True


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


def _json_items(text: str, path: Path, options: ReadOptions, notes: list[str]) -> Items:
    """JSON Lines has a whole value on the first of several lines. Anything else is one document."""
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    first = lines[0][1].strip() if lines else "{}"
    if len(lines) == 1 or not (first[0] + first[-1] == "{}" or _is_json(first)):
        return _document_items(parse_json(text, path, number=Bare), path, options, notes)
    return ((f"{path}, line {n}", parse_json(line, path, first_line=n, number=Bare)) for n, line in lines)


def _parse_yaml(text: str, path: Path) -> Any:
    """Returns the file's one document, or a list of its several. Values stay as typed: 007, 12:30 and `no`."""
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


def _document_items(document: Any, path: Path, options: ReadOptions, notes: list[str]) -> Items:
    """Reads a list of rows, an object that holds one, or a single row."""
    if isinstance(results := dig(document, "results", "results"), list):  # promptfoo's output
        document = results
    keys = {field_name(str(key)): key for key in document} if isinstance(document, dict) else {}
    held = next((name for name in _LISTS if name in keys and isinstance(document[keys[name]], list)), None)
    is_row = any(
        name in keys
        for name in ("prompt", "messages", "question", "input", "inputs", "instruction", "answer")
    )
    if held and (held == "tests" or not is_row):
        others = {name: excerpt(str(key)) for name, key in keys.items() if name != held}
        frame = next((others[name] for name in _FRAMES if name in others), None)
        if frame and options.template is None:
            raise InputError(
                f"{path} keeps part of each task in {frame}, apart from its {held}. Save the whole "
                "prompt in a file, with {{column}} for each value, and name that with --template."
            )
        if others:
            notes.append(f"Beside its {held}, the file has {listed(others.values())}, not used.")
        document = document[keys[held]]
    if path.name.lower().removesuffix(".gz").endswith(_YAML_SUFFIXES):  # its aliases are measured as a whole
        document = as_value(document, str(path))
    return ((f"{path}, item {number}", item) for number, item in enumerate(as_list(document), 1))
