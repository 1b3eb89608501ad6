"""A file of prompts, answers or ratings as rows: those that `--where` asks for and, of a trace, its calls."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from botwell.datasets import logs
from botwell.datasets.chats import FORMS
from botwell.datasets.formats import FileReader, Items
from botwell.datasets.promptfoo import result_row
from botwell.datasets.rows import Rows, as_list, as_text, as_value, field_name, first_of, rows_of, unpacked
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.wording import counted

_NOT_WANTED = "by --where"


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
    """A table's header is known by the names in `header`."""
    names = {*header, *(field_name(title) for _, title in options.columns)}
    reader = FileReader(path, names, max_bytes, has_template=options.template is not None)
    rows = rows_of_items(str(path), reader.items(), options, max_rows)
    return replace(rows, layout=reader.layout, notes=(*rows.notes, *reader.notes))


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
