"""The user's own prompts, from a table, JSON or plain text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from botwell.errors import InputError
from botwell.inputs.tables import Row, Table, column_name, excerpt, find_table
from botwell.inputs.text import MEGABYTE, parse_json, read_text
from botwell.record import Message, Question

MAX_BYTES = 20 * MEGABYTE
MAX_PROMPTS = 10_000
MAX_CHARACTERS = 500_000  # of one prompt, with its system message and reference

_FIELDS = ("prompt", "id", "system", "reference", "category")
_ALIASES = {"system prompt": "system", "reference answer": "reference", "messages": "prompt"}
_ROLES = ("system", "user", "assistant")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
# Spreadsheets also save tables as .txt.
_TITLE_LINE = re.compile(r'(?i)\s*(?:sep=.\n)?(?:["\w ]*[,;\t|])*[" ]*prompt[" ]*(?:[,;\t|]["\w ]*)*\n')
_DIVIDER = re.compile(r"(?m)^---+[ \t]*$")
_BLANK_LINE = re.compile(r"\n\s*\n")

# Where a prompt is, and its fields.
_Entry = tuple[str, dict[str, Any]]


def read_prompts(path: Path) -> tuple[Question, ...]:
    entries = list(islice(_entries(path), MAX_PROMPTS + 1))
    if not entries:
        raise InputError(f"{path} holds no prompts. Add at least one.")
    if len(entries) > MAX_PROMPTS:
        raise InputError(f"{path} has more than the limit of {MAX_PROMPTS:,} prompts. Split it.")
    questions: dict[str, Question] = {}
    categories: dict[str, str] = {}
    for position, (place, fields) in enumerate(entries, 1):
        question = _question(fields, str(position), place)
        if name := question.category:  # in any letter case, as it is first spelt
            question = replace(question, category=categories.setdefault(name.casefold(), name))
        if question.id in questions:
            raise InputError(
                f"{place}: an earlier prompt also has the id {excerpt(question.id)} (a prompt without one "
                "is numbered by its position). Give each prompt an id of its own."
            )
        questions[question.id] = question
    return tuple(questions.values())


def _entries(path: Path) -> Iterator[_Entry]:
    if path.suffix.lower() in _TABLE_SUFFIXES:
        return _table_entries(path)
    text = read_text(path, MAX_BYTES)
    if path.suffix.lower() in _JSON_SUFFIXES or re.match(r'\s*(?:\[\s*)?\{\s*"', text):
        return _json_entries(text, path)
    if _TITLE_LINE.match(text[:1000]):
        return _table_entries(path)
    prompts = filter(str.strip, _split_plain(text, path))
    return ((f"{path}, prompt {number}", {"prompt": prompt}) for number, prompt in enumerate(prompts, 1))


def _split_plain(text: str, path: Path) -> list[str]:
    """At lines of --- if there are any, else at blank lines if there are any, else at line ends."""
    if _DIVIDER.search(text):
        return _DIVIDER.split(text)
    blocks = _BLANK_LINE.split(text.strip())
    if len(blocks) == 1:
        return text.split("\n")
    lines = [line.rstrip() for block in blocks for line in block.split("\n")]
    if len(lines) > len(blocks) and all(line.endswith((*".?!。？！",)) for line in lines):
        raise InputError(
            f"{path} could hold {len(lines)} prompts, one a line, or {len(blocks)}, between blank lines. "
            "Remove the blank lines, or put a line of --- between prompts."
        )
    return blocks


def _header_score(row: Row, _below: Sequence[Row]) -> int:
    names = set(map(column_name, row.cells))
    return len(names.intersection(_FIELDS)) if "prompt" in names else 0


def _table_entries(path: Path) -> Iterator[_Entry]:
    table = find_table(path, _header_score, max_bytes=MAX_BYTES, max_rows=MAX_PROMPTS)
    if table is None:
        raise InputError(f"{path} has no column called 'prompt'. Put that word above the prompts.")
    if table.separator:
        _refuse_split_cells(table)
    columns = table.columns([*_FIELDS, "system prompt", "reference answer"])
    for row in table.rows:
        if row.cells != table.header.cells:  # files joined end to end repeat it
            yield table.at(row), _fields(((name, row[at]) for name, at in columns.items()), table.at(row))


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


def _json_entries(text: str, path: Path) -> Iterator[_Entry]:
    items: Iterable[tuple[str, Any]]
    if text.lstrip().startswith("["):
        array = parse_json(text, path, numbers_as_text=True)
        items = ((f"{path}, item {number}", item) for number, item in enumerate(array, 1))
    elif re.match(r"\s*\{\s*\n", text):
        raise InputError(f"{path} spreads an object over lines. Put each on one line, or all in an array.")
    else:
        items = (
            (f"{path}, line {number}", parse_json(line, path, first_line=number, numbers_as_text=True))
            for number, line in enumerate(text.split("\n"), 1)
            if line.strip()
        )
    for place, item in items:
        fields = _fields(item.items(), place) if isinstance(item, dict) else {"prompt": item}
        if "prompt" not in fields:
            raise InputError(f'{place} has no "prompt". Write each prompt as {{"prompt": "..."}}.')
        yield place, fields


def _fields(pairs: Iterable[tuple[str, Any]], place: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for title, value in pairs:
        name = _ALIASES.get(column_name(title), column_name(title))
        if name in _FIELDS and fields.setdefault(name, value) != value:
            raise InputError(f"{place} gives its {name} twice. Keep one.")
    return fields


def _question(fields: dict[str, Any], default_id: str, place: str) -> Question:
    given_id, system, reference, category = (_text(fields, name, place) for name in _FIELDS[1:])
    if isinstance(fields["prompt"], list):
        messages = _conversation(fields["prompt"], place)
    else:
        messages = [Message("user", _text(fields, "prompt", place))]
    if not all(message.content for message in messages):
        raise InputError(f"{place}: the prompt is empty. Fill it in, or remove the entry.")
    if system:
        messages.insert(0, Message("system", system))
    if len(reference) + sum(len(message.content) for message in messages) > MAX_CHARACTERS:
        raise InputError(f"{place} is longer than the limit of {MAX_CHARACTERS:,} characters. Shorten it.")
    return Question(given_id or default_id, tuple(messages), reference or None, category or None)


def _conversation(turns: list[Any], place: str) -> list[Message]:
    messages = []
    for number, turn in enumerate(turns, 1):
        where = f"{place}, message {number}"
        role = _text(turn, "role", where).lower() if isinstance(turn, dict) else None
        if role not in _ROLES:
            raise InputError(f'{where} needs a "role" (system, user or assistant) and a "content".')
        messages.append(Message(role, _text(turn, "content", where)))
    if not messages or messages[-1].role != "user":
        raise InputError(f"{place}: the messages must end with one from the user, for the models to answer.")
    return messages


def _text(fields: dict[str, Any], name: str, place: str) -> str:
    value = fields.get(name)
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | None):
        raise InputError(f"{place}: the {name} must be text, not {excerpt(str(value))}.")
    return (value or "").strip()
