"""Reads a file of prompts, answers or ratings as rows, in the format that its suffix names."""

import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from botwell.datasets import logs
from botwell.datasets.chats import FORMS
from botwell.datasets.columns import KNOWN_NAMES, PROMPT_NAMES
from botwell.datasets.rows import (
    JSON_HOOKS,
    ReadOptions,
    Row,
    Rows,
    as_list,
    as_text,
    decoded,
    field_name,
    first_of,
    from_python,
    is_filled,
    placeholders,
    unpacked,
)
from botwell.datasets.tables import (
    MAX_ROWS,
    SAMPLE,
    SEPARATORS,
    TableRow,
    TextTable,
    find_table,
    is_run_export,
    unescape,
)
from botwell.datasets.text import MEGABYTE, decode, located, parse_json, read_bytes, whole_characters
from botwell.errors import InputError
from botwell.loose_json import dig, objects
from botwell.wording import counted, excerpt, listed

# YAML's aliases can repeat one another, so a small file could spell out a huge one. A value counts as 100 characters.
MAX_YAML_SIZE = 600_000_000

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_SENTENCE_ENDS = tuple(".?!:。？！")
# A document keeps its rows under one of these keys, unless it is itself a row.
_LISTS = (
    *("tests", "examples", "samples", "data", "rows", "items", "cases", "events", "runs", "spans"),
    *("questions", "results", "prompts", "answers"),
)
_ROW_KEYS = ("prompt", "messages", "question", "input", "inputs", "instruction", "answer")
# Beside a document's rows, these say what to ask of each row.
_FRAMES = ("prompts", "prompt", "template", "task prefix", "instruction", "instructions", "system", "context")
# Other tools put a row's values one level down. All those under the first three belong to the task.
_TASK_WRAPPERS = ("vars", "inputs", "input")
_WRAPPERS = (*_TASK_WRAPPERS, "body", "params", "request", "item")
# `--where` looks for a name in the row, and then under these.
_LABEL_HOLDERS = ("metadata", "trace", "trace.metadata", "extra.metadata", "vars", "inputs", "body")

# Each is a row's place, for messages, and what it holds.
_Items = Iterable[tuple[str, Any]]


def read_rows(
    path: Path,
    given: Iterable[Any] | None,
    options: ReadOptions,
    *,
    noun: str,
    max_rows: int,
    max_bytes: int,
    names: Collection[str] = (),
) -> Rows:
    """Reads the rows that `--where` selects. In a trace, only the calls of a chat model are rows.

    Rows that are `given` from Python take the file's place. `names` are columns that only this kind of file has.
    """
    asked_for = placeholders(options.template or "", *options.checks)
    known = {*KNOWN_NAMES, *names, *options.named, *asked_for, *map(field_name, options.attach)}
    file, maker = _FileReader(path, known, max_bytes, options.template), _RowMaker(options, known)
    items = file.items() if given is None else _numbered(map(from_python, given), f"{path}, item")
    entries = list(islice(maker.rows(items), max_rows + 1))
    if len(entries) > max_rows:
        raise InputError(f"{path} has more than the limit of {max_rows:,} {noun}. Split it.")
    notes = [f"Left out {why}: {counted(number, 'row')}." for why, number in maker.left_out.items()]
    if not entries:
        empty = " ".join([f"{path} holds no {noun}.", *(notes or ["Add some, below a header."])])
        raise InputError(maker.unread[0] if maker.unread else empty)
    # A call's request and reply are no longer columns, and a named id may be that of the other file.
    gone = set(logs.READ if any(row.is_call for row in entries) else ())
    if options.beside_answers:
        gone.update(
            title for title in options.titles_for("id") if title and field_name(title) not in maker.titles
        )
    options = replace(
        options, columns=[(role, title) for role, title in options.columns if title not in gone]
    )
    notes += file.notes
    return Rows(path, options, entries, maker.titles, maker.task_columns, notes, maker.unread, file.layout)


class _FileReader:
    """Reads a file's items, with notes on how it was read. `names` are the titles that mark a header."""

    def __init__(self, path: Path, names: Collection[str], max_bytes: int, template: str | None) -> None:
        self._path, self._names, self._max_bytes, self._template = path, names, max_bytes, template
        self.notes: list[str] = []
        self.layout = ""

    def items(self) -> _Items:
        path = self._path
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        if suffix == ".parquet":
            return _numbered(_parquet_rows(path, self._max_bytes), f"{path}, row")
        if suffix in _TABLE_SUFFIXES:
            return self._table_items()
        text, self.notes = decode(read_bytes(path, self._max_bytes), path)
        if suffix in (".yaml", ".yml"):
            return self._document_items(_parse_yaml(text, path))
        if suffix in (".json", ".jsonl", ".ndjson"):
            return self._json_items(text)
        return self._table_items() if self._has_header(text) else self._plain_items(text)

    def _has_header(self, text: str) -> bool:
        """Tells whether a text is a table, whose header is the first line or one of the next four that has tabs."""
        first, *others = text.lstrip().split("\n", 5)
        lines = [first, *(line for line in others[:4] if "\t" in line)]
        titled = (line for line in lines if not (line.startswith("# ") or line.endswith(_SENTENCE_ENDS)))
        rows = (TableRow(1, line.split(sign)) for line in titled for sign in SEPARATORS)
        least = 1 if self._template else 2
        return first.startswith("sep=") or (
            bool(others) and any(self._header_score(row) >= least for row in rows)
        )

    def _header_score(self, row: TableRow, _below: object = ()) -> float:
        """Counts known names up to two, so that a row of data can at most tie with its header.

        Where there are none, the widest row's cells are the columns that a refusal names.
        """
        titles = set(map(field_name, row.cells)) - {""}
        known = sum(title in self._names or title.startswith(("input ", "output ")) for title in titles)
        if not known:
            return len(titles) / (len(titles) + 1)
        return min(known, 2) + ("prompt" in titles) + 0.25 * (len(titles) > 1)

    def _table_items(self) -> _Items:
        table = find_table(self._path, self._header_score, self._max_bytes)
        self.notes = table.notes
        table.columns(self._names)  # It refuses two of one name.
        if table.score >= 1:
            table.require_whole_rows()
        titles = {at: title for at in range(len(table.header.cells)) if (title := table.header[at])}
        is_export = is_run_export(titles.values())
        if encoded := [] if is_export else _json_columns(table):
            self.notes.append(
                f"The cells of {listed(excerpt(titles[at]) for at in encoded)} were read as JSON."
            )
        for row in table.rows:
            cells = {at: unescape(cell) if is_export else cell.strip() for at, cell in enumerate(row.cells)}
            cells |= {at: decoded(row[at]) for at in encoded}
            yield table.at(row), {title: cells.get(at, "") for at, title in titles.items()}

    def _plain_items(self, text: str) -> _Items:
        """Splits at lines of three or more dashes, else at blank lines, else at line ends."""
        if "".join(text[:100].split()).startswith(('{"', '[{"')):
            raise InputError(
                f"{self._path} starts as JSON does. Name it .json or, if it is text, put a line of --- first."
            )
        lines = [line.rstrip() for line in text.split("\n") if line.strip()]
        prompts, self.layout = re.split(r"(?m)^---+[ \t]*$", text), "separated by lines of dashes"
        if len(prompts) == 1:
            prompts, self.layout = re.split(r"\n\s*\n", text.strip()), "separated by blank lines"
            if len(prompts) == 1:
                prompts, self.layout = lines, "one per line"
            elif len(lines) > len(prompts) and all(line.endswith(tuple(".?!。？！")) for line in lines):
                raise InputError(
                    f"{self._path} could hold {len(lines)} prompts, one a line, or {len(prompts)}, between blank "
                    "lines. Remove the blank lines, or put a line of --- between prompts."
                )
        return _numbered(filter(str.strip, prompts), f"{self._path}, prompt")

    def _json_items(self, text: str) -> _Items:
        """Reads JSON Lines where the first of several lines is a whole value, and else one document."""
        path = self._path
        lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        if len(lines) == 1 or (lines and decoded(lines[0][1]) is lines[0][1]):
            return self._document_items(parse_json(text, path, **JSON_HOOKS))
        return (
            (f"{path}, line {number}", parse_json(line, path, number, **JSON_HOOKS)) for number, line in lines
        )

    def _document_items(self, document: Any) -> _Items:
        """Reads a list of rows, an object that holds one, or a single row."""
        document = first_of(document, "results.results") or document  # promptfoo's output nests its list.
        values = {field_name(key): document[key] for key in document} if isinstance(document, dict) else {}
        held = next((name for name in _LISTS if isinstance(values.get(name), list)), None)
        if held and (held == "tests" or values.keys().isdisjoint(_ROW_KEYS)):
            document = values.pop(held)
            if (frames := values.keys() & _FRAMES) and self._template is None:
                raise InputError(
                    f"{self._path} keeps part of each task in {min(frames)!r}, apart from its {held}. Save the whole "
                    "prompt in a file, with {{column}} for each value, and name that with --template."
                )
            if values:
                self.notes.append(
                    f"Beside its {held}, the file has {listed(map(excerpt, values))}, not used."
                )
        return _numbered(as_list(document), f"{self._path}, item")


class _RowMaker:
    """Turns items into rows, and counts those that it leaves out. No row may give one of `names` twice."""

    def __init__(self, options: ReadOptions, names: Collection[str]) -> None:
        self._options, self._names = options, names
        self._span_ids: set[str] = set()
        self.titles: dict[str, str] = {}
        self.task_columns: set[str] = set()
        self.left_out = Counter[str]()  # by the reason
        self.unread: list[str] = []

    def rows(self, items: _Items) -> Iterator[Row]:
        options = self._options
        named = [title for _, title in options.columns if title not in logs.READ]
        # A template, or a column of the user's own choice, takes a row as it is.
        is_own_task = options.template is not None or not set(named).isdisjoint(options.titles_for("prompt"))
        for place, item in _objects(items):
            own = {title: cell for title in named if (cell := _cell(item, title)) is not None}
            if why := self._why_not(item, is_own_task=is_own_task):
                self.left_out[why] += 1
            elif is_own_task or not logs.is_call(item := _with_langsmith_objects(item)):
                yield self._row(place, item | own)
            else:
                try:
                    with located(place):
                        call = logs.call_row(item)
                except InputError as error:
                    self.unread.append(str(error))
                    continue
                yield self._row(place, own | call, is_call=True)

    def _why_not(self, item: dict[str, Any], *, is_own_task: bool) -> str:
        if not _is_wanted(item, self._options):
            return "by --where"
        if not is_own_task and logs.is_other_span(item):
            return "as no calls of a chat model"
        if logs.is_traced(item) and item.get("id") and "author" not in item:
            if (span := as_text(item["id"])) in self._span_ids:
                return "as repeats of an earlier id"
            self._span_ids.add(span)
        return ""

    def _row(self, place: str, item: dict[str, Any], *, is_call: bool = False) -> Row:
        values: dict[str, Any] = {}
        for title, value, in_task in _columns_of(item):
            name = field_name(title)
            if is_filled(values.get(name)) and not is_filled(value):
                continue
            if name in self._names and is_filled(values.get(name)) and value != values[name]:
                raise InputError(f"{place} gives its {name} twice. Keep one.")
            values[name] = value
            self.titles.setdefault(name, title.strip())
            if in_task:
                self.task_columns.add(name)
        return Row(place, values, is_call)


def _numbered(items: Iterable[Any], place: str) -> _Items:
    return ((f"{place} {number}", item) for number, item in enumerate(items, 1))


def _json_columns(table: TextTable) -> list[int]:
    """Finds the columns in which Langfuse has written each cell as JSON, and so each text in quotes.

    One quoted column among plain texts was more likely typed so.
    """
    titled, sample = [at for at in range(len(table.header.cells)) if table.header[at]], table.rows[:SAMPLE]
    encoded = [at for at in titled if all(decoded(cell) is not cell for row in sample if (cell := row[at]))]
    quoted = sum(any(row[at].startswith('"') for row in sample) for at in encoded)
    return encoded if quoted > 1 or (quoted and encoded == titled) else []


def _parquet_rows(path: Path, max_bytes: int) -> Iterator[Any]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError(f'{path} is Parquet, which needs a reader: pip install "botwell[parquet]"') from None
    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(read_bytes(path, max_bytes)))
        size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
        if size > max_bytes or file.metadata.num_rows > MAX_ROWS:
            raise InputError(
                f"{path} unpacks to more than the limit of {max_bytes // MEGABYTE} MB or {MAX_ROWS:,} rows. Split it."
            )
        for batch in file.iter_batches(100):
            yield from from_python(batch.to_pylist())
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a sound Parquet file ({error}). Copy it again.") from None


def _parse_yaml(text: str, path: Path) -> Any:
    """Returns the file's one document, or a list of its several.

    What JSON would not read stays text, as 007, 12:30 and `no` do. So does `True` as the value of a known column.
    """
    import yaml

    size = 0

    def value_of(node: Any, key: str = "") -> Any:
        nonlocal size
        size += 100 + len(node.value)
        if size > MAX_YAML_SIZE:
            raise ValueError("it holds too many values")
        if isinstance(node, yaml.SequenceNode):
            return [value_of(item) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            values = {}
            for name, inner in node.value:
                if name.value in values:  # A forgotten dash would drop a whole row.
                    raise yaml.MarkedYAMLError(None, None, f"{name.value!r} is given twice", name.start_mark)
                values[whole_characters(name.value)] = value_of(inner, name.value)
            for merged in objects(as_list(values.pop("<<", None))):
                values = merged | values
            return values
        if node.tag.endswith(":str") or (node.tag.endswith(":bool") and field_name(key) in KNOWN_NAMES):
            return whole_characters(node.value)
        typed = node.value.lower() if node.value in ("True", "False") else node.value
        return None if node.tag.endswith(":null") else decoded(typed)

    try:
        documents = list(filter(is_filled, map(value_of, yaml.compose_all(text, yaml.SafeLoader))))
    except (yaml.YAMLError, RecursionError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}, column {mark.column + 1}" if mark else path
        problem = getattr(error, "problem", error)
        raise InputError(f"{place}: this YAML cannot be read ({problem}). Correct it there.") from None
    return documents[0] if len(documents) == 1 else documents


def _objects(items: _Items) -> Iterator[tuple[str, dict[str, Any]]]:
    """Gives each item as an object, and a trace or an article of SQuAD as several. Anything else is a prompt."""
    for place, item in items:
        if not isinstance(item, dict):
            yield place, {"prompt": item}
        elif item.get("mapping") and item.get("current_node"):
            raise InputError(f"{place} is from a ChatGPT export, which cannot be read. {FORMS}")
        elif parts := logs.spans_in(item) or _squad_rows(item):
            yield from _objects(_numbered(parts, f"{place}, part"))
        else:
            yield place, logs.promptfoo_result(item) or logs.with_attributes(item)


def _squad_rows(article: dict[str, Any]) -> list[Any]:
    return [
        {
            "context": paragraph.get("context"),
            **question,
            "answers": {"text": [answer.get("text") for answer in objects(question.get("answers"))]},
        }
        for paragraph in objects(article.get("paragraphs"))
        for question in objects(paragraph.get("qas"))
    ]


def _with_langsmith_objects(row: dict[str, Any]) -> dict[str, Any]:
    """Restores `inputs` and `outputs`, which LangSmith's CSV spreads over columns such as `input_question`."""
    if not any(f"input_{name}" in row for name in _ROW_KEYS) or set(map(field_name, row)) & set(PROMPT_NAMES):
        return row
    nested: dict[str, Any] = {}
    for title, value in row.items():
        side, _, key = title.partition("_")
        if side in ("input", "output") and key not in ("", "tokens", "cost"):
            nested.setdefault(f"{side}s", {})[key] = unpacked(value)
        else:
            nested[title] = value
    return nested


def _columns_of(row: dict[str, Any]) -> Iterator[tuple[str, Any, bool]]:
    """Gives each column's title and value, and whether the file marks it as part of the task."""
    is_complete = any(field_name(title) in ("prompt", "messages") for title in row)
    for title, value in row.items():
        name = field_name(title)
        # A table spells these out. Only with a question in it is a JSON `input` more than the text to work on.
        is_spelt = name in ("inputs", "outputs") or (name == "input" and dig(unpacked(value), "question"))
        inner = unpacked(value) if is_spelt else value
        if isinstance(inner, dict) and name == "outputs":
            yield from ((f"{title}.{key}", held, False) for key, held in inner.items())
        elif isinstance(inner, dict) and not is_complete and (name in _WRAPPERS or "stem" in inner):
            for key, held in inner.items():  # ARC keeps a question's choices beside its stem.
                yield title if key == "stem" else key, held, name in _TASK_WRAPPERS
        else:
            yield title, value, False


def _cell(row: dict[str, Any], title: str) -> Any:
    """Finds a column in any letter case, or a value inside one by a path such as `metadata.user`."""
    outer, _, inner = title.partition(".")
    values = {field_name(name): value for name, value in row.items()}
    return values.get(field_name(title), first_of(unpacked(values.get(field_name(outer))), inner))


def _is_wanted(row: dict[str, Any], options: ReadOptions) -> bool:
    """Tells whether a row has one of the values that `--where` gives for each name. Any item of a list will do."""

    def has(name: str, value: str) -> bool:
        cells = (_cell(row, name), *(_cell(row, f"{holder}.{name}") for holder in _LABEL_HOLDERS))
        held = {as_text(item).strip().casefold() for cell in cells for item in as_list(unpacked(cell))}
        return value.casefold() in (held or {""})

    return {name for name, value in options.where if has(name, value)} == dict(options.where).keys()
