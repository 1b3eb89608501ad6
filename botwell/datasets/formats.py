"""The items of a file, by the format that its suffix names."""

import io
import json
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from botwell.datasets.rows import Bare, as_list, as_value, field_name, unquoted
from botwell.datasets.tables import MAX_ROWS, Row, TextTable, find_table, is_own, unescape
from botwell.datasets.text import MEGABYTE, decode, parse_json, read_bytes
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.wording import excerpt, listed

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_DIVIDER = re.compile(r"(?m)^---+[ \t]*$")
_BLANK_LINE = re.compile(r"\n\s*\n")
# A document keeps its rows under one of the first keys. The others, beside it, say what to ask of each row.
_LISTS = (
    *("tests", "examples", "samples", "data", "rows", "items", "cases", "events", "runs", "spans"),
    *("questions", "results", "prompts", "answers"),
)
_FRAMES = ("prompts", "prompt", "template", "task prefix", "instruction", "instructions", "system", "context")
_ROW_KEYS = ("prompt", "messages", "question", "input", "inputs", "instruction", "answer")

# Each is a row's place, for messages, and what it holds.
Items = Iterable[tuple[str, Any]]


class FileReader:
    """Reads one file, and keeps what a run should say about how."""

    def __init__(self, path: Path, names: Collection[str], max_bytes: int, *, has_template: bool) -> None:
        self._path, self._names, self._max_bytes, self._has_template = path, names, max_bytes, has_template
        self.layout = ""  # how plain text was split
        self.notes: tuple[str, ...] = ()

    def items(self) -> Items:
        path = self._path
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        if suffix == ".parquet":
            return _parquet_items(path, self._max_bytes)
        if suffix in _TABLE_SUFFIXES:
            return self._table_items()
        text, self.notes = decode(read_bytes(path, self._max_bytes), path)
        if suffix in (".yaml", ".yml"):  # its aliases are measured as a whole
            return self._document_items(as_value(_parse_yaml(text, path), str(path)))
        if suffix in (".json", ".jsonl", ".ndjson"):
            return self._json_items(text)
        if "".join(text[:100].split()).startswith(('{"', '[{"')):
            raise InputError(
                f"{path} starts as JSON does. Name it .json or, if it is text, put a line of --- first."
            )
        if self._has_header(text):
            return self._table_items()
        items, self.layout = _plain_items(text, path)
        return items

    def _has_header(self, text: str) -> bool:
        """Spreadsheets also save tables as .txt. A sentence, a heading or a lone "Question" is a prompt's line."""
        lines = text.lstrip().split("\n", 5)[:-1]
        first = (line for line in lines if "\t" in line or line is lines[0] or lines[0].startswith("sep="))
        rows = (
            Row(1, tuple(re.split(r"[,;\t|]", line)))
            for line in first
            if not re.search(r"^#+ |[.?!:]$", line)
        )
        return any(self._header_score(row) >= (1 if self._has_template else 2) for row in rows)

    def _header_score(self, row: Row, _below: Sequence[Row] = ()) -> float:
        """Counts known names up to two, so that a row of data can at most tie with its header.

        Where there are none, the widest row's cells are the columns that a refusal names.
        """
        titles = set(map(field_name, row.cells)) - {""}
        known = sum(title in self._names or title.startswith(("input ", "output ")) for title in titles)
        if not known:
            return len(titles) / (len(titles) + 1)
        return min(known, 2) + ("prompt" in titles) + 0.25 * (len(titles) > 1)

    def _table_items(self) -> Items:
        table = find_table(self._path, self._header_score, self._max_bytes)
        table.columns(self._names)  # refuses two of one name
        self.notes = table.notes
        titles = {at: title for at, title in enumerate(table.header.cells) if title}
        read = unescape if is_own(titles.values()) else str
        if quoted := [] if read is unescape else _quoted_columns(table):
            names = listed(excerpt(table.header[at]) for at in quoted)
            self.notes += (f"The values of {names} are JSON strings, and were read without their quotes.",)
        return (
            (
                table.at(row),
                {title: (unquoted if at in quoted else read)(row[at]) for at, title in titles.items()},
            )
            for row in (table.whole_rows() if table.fit >= 1 else table.rows)
        )

    def _json_items(self, text: str) -> Items:
        """JSON Lines has a whole value on the first of several lines. Anything else is one document."""
        path = self._path
        lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        first = lines[0][1].strip() if lines else "{}"
        if len(lines) == 1 or not (first[0] + first[-1] == "{}" or _is_json(first)):
            return self._document_items(parse_json(text, path, number=Bare))
        return ((f"{path}, line {n}", parse_json(line, path, first_line=n, number=Bare)) for n, line in lines)

    def _document_items(self, document: Any) -> Items:
        """Reads a list of rows, an object that holds one, or a single row."""
        document = dig(document, "results", "results") or document  # promptfoo's output
        values = {field_name(key): document[key] for key in document} if isinstance(document, dict) else {}
        held = next((name for name in _LISTS if isinstance(values.get(name), list)), None)
        if held and (held == "tests" or values.keys().isdisjoint(_ROW_KEYS)):
            document = values.pop(held)
            if (frames := [name for name in _FRAMES if name in values]) and not self._has_template:
                raise InputError(
                    f"{self._path} keeps part of each task in {frames[0]!r}, apart from its {held}. Save the whole "
                    "prompt in a file, with {{column}} for each value, and name that with --template."
                )
            if values:
                self.notes += (f"Beside its {held}, the file has {listed(map(excerpt, values))}, not used.",)
        return ((f"{self._path}, item {number}", item) for number, item in enumerate(as_list(document), 1))


def _quoted_columns(table: TextTable) -> list[int]:
    """Langfuse writes each cell as JSON. One quoted column among plain texts was more likely typed so."""
    columns = {at: [row[at] or "null" for row in table.sample] for at in range(len(table.header.cells))}
    encoded = [at for at, cells in columns.items() if all(map(_is_json, cells))]
    quoted = sum(any(cell.startswith('"') for cell in columns[at]) for at in encoded)
    return encoded if quoted > 1 or (quoted and len(encoded) == len(columns)) else []


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return False
    return True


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


def _parquet_items(path: Path, max_bytes: int) -> Items:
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
        rows = (row for batch in file.iter_batches(100) for row in batch.to_pylist())
        yield from ((f"{path}, row {number}", row) for number, row in enumerate(rows, 1))
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a sound Parquet file ({error}). Copy it again.") from None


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
