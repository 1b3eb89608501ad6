"""The user's own prompts as questions, with an account of how they were read."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from botwell.datasets.choices import counted_from, options, position
from botwell.datasets.columns import (
    GRADING_NOTES,
    KNOWN_NAMES,
    PROMPT_NAMES,
    Columns,
    find_columns,
    media_columns,
    placeholders,
    unsent_parts,
)
from botwell.datasets.files import Wanted, read_rows
from botwell.datasets.messages import has_later_turns, read_messages, read_task, require_short, scripted_turns
from botwell.datasets.promptfoo import read_assertions
from botwell.datasets.rows import (
    CellText,
    Entry,
    Rows,
    as_text,
    is_filled,
    is_texts,
    is_words,
    rows_of_items,
    unpacked,
)
from botwell.datasets.tables import unescape
from botwell.datasets.text import MEGABYTE, read_text
from botwell.errors import InputError
from botwell.grading.checks import parse_check
from botwell.loose_json import dig
from botwell.record import Check, Question
from botwell.wording import counted, excerpt, listed

MAX_BYTES = 20 * MEGABYTE
MAX_PROMPTS = 10_000
MAX_TOTAL_CHARACTERS = 100_000_000  # of all the prompts, each of which repeats a template
MAX_SCHEMA_BYTES = 100_000

# In a table, only under these names is a spelt-out list several answers.
_SEVERAL = ("ideal", "target", "targets", "answers", "references", "ground truths", "correct answers")


@dataclass(frozen=True)
class PromptFile:
    questions: tuple[Question, ...]
    description: str  # what a run says before it spends
    unsent_columns: tuple[str, ...]  # the titles of those that look like part of the task


class CheckReader:
    """Reads checks, whose schema files are looked for in a folder and then in the working one."""

    def __init__(self, default: str | None, folder: Path = Path()) -> None:
        self._default = default
        self._read = cache(
            lambda name: read_text(
                folder / name if (folder / name).exists() else Path(name), MAX_SCHEMA_BYTES
            )
        )
        self("--check", "", ["0"])  # a fault of its own is no row's

    def __call__(self, place: str, own: str, references: Iterable[str]) -> Check | None:
        text = own or self._default
        try:
            return parse_check(text, list(references), self._schema) if text else None
        except (InputError, OSError, ValueError) as error:
            raise InputError(f"{place} has a broken check, {excerpt(text or '')}: {error}") from None

    def _schema(self, given: str) -> str:
        return given if given.startswith("{") else self._read(given)


def read_prompts(path: Path, *, template: str | None = None, check: str | None = None) -> PromptFile:
    """`template` is the template's text. `check` is for the rows that have none of their own."""
    needed = PROMPT_NAMES if template is None else placeholders(template)
    rows = read_rows(path, Wanted(needed, KNOWN_NAMES, MAX_BYTES, MAX_PROMPTS, template is not None))
    return prompts_in(_unescaped(rows), template, CheckReader(check, path.parent))


def _unescaped(rows: Rows) -> Rows:
    """A run's prompts.csv has an apostrophe before whatever a spreadsheet would take for a formula."""
    if not {"written_by", "grading_notes"} <= set(rows.titles.values()):
        return rows

    def plain(entry: Entry) -> Entry:
        cells = {name: CellText(unescape(v)) for name, v in entry.values.items() if isinstance(v, CellText)}
        return replace(entry, values=entry.values | cells)

    return replace(rows, entries=tuple(map(plain, rows.entries)))


def prompts_from_rows(
    rows: Iterable[Any], *, template: str | None = None, check: str | None = None
) -> PromptFile:
    """From texts, dicts of columns or lists of messages. They may have come from a table."""
    items = {f"The list, item {n}": item for n, item in enumerate(rows, 1)}
    return prompts_in(rows_of_items("The list", items, CellText), template, CheckReader(check))


def prompts_in(
    rows: Rows, template: str | None, read_check: CheckReader, *, with_answers: bool = False
) -> PromptFile:
    """`with_answers`, a chat's last turn is somebody's answer and no reference."""
    rows.require_some("prompts", MAX_PROMPTS, "prompt")
    _require_room(len(template or "") * len(rows.entries), rows)
    columns = find_columns(rows, template)
    first = counted_from(rows, columns.choices, columns.reference)
    counting = "" if first is None else f", which counts the choices from {first}"
    questions: dict[str, Question] = {}
    categories: dict[str, str] = {}  # in any letter case, as each is first spelt
    origins: list[str] = []  # of the references
    unused: list[str] = []  # assertions
    characters = 0
    for number, entry in enumerate(rows.entries, 1):
        messages, reply = read_task(entry, columns)
        asserted = read_assertions(entry, columns.assertions)
        unused += asserted.unused
        if answers := _right_answers(entry, columns, first):
            origins.append(rows.named(filter(None, [columns.reference])) + counting)
        elif asserted.references:
            answers = ["\n".join(asserted.references)]
            origins.append(rows.named(columns.assertions))
        elif reply and reply.text and not with_answers:
            answers = [reply.text]
            origins.append("the assistant's last turn")
        reference = "\n- ".join(["Any one of these:", *answers] if len(answers) > 1 else answers)
        notes = "\n".join(filter(None, [entry.text(GRADING_NOTES), *asserted.notes]))
        texts = [reference, notes, *(message.content for message in messages)]
        require_short(texts, entry.place)
        characters += sum(map(len, texts))
        _require_room(characters, rows)
        name, category = entry.text(columns.id) or str(number), entry.text("category")
        if name in questions:
            raise InputError(
                f"{entry.place}: an earlier prompt also has the id {excerpt(name)} (a prompt without one "
                "is numbered by its position). Give each prompt an id of its own."
            )
        questions[name] = Question(
            name,
            messages,
            reference or None,
            categories.setdefault(category.casefold(), category) or None,
            check=_check(entry, asserted.checks, answers, read_check),
            written_by=entry.text(columns.writer) or None,
            notes=notes or None,
        )
    found = tuple(questions.values())
    unsent = unsent_parts(rows, columns, [question.text for question in found])
    sentences = [
        *_what_is_read(rows, columns, found, list(dict.fromkeys(origins))),
        *_what_is_not(rows, columns, unused, unsent),
    ]
    return PromptFile(found, " ".join([*sentences, *rows.notes]), tuple(rows.titles[name] for name in unsent))


def _require_room(characters: int, rows: Rows) -> None:
    if characters > MAX_TOTAL_CHARACTERS:
        raise InputError(
            f"The prompts of {rows.source} come to more than the limit of {MAX_TOTAL_CHARACTERS:,} characters. "
            "Use fewer rows, or a shorter template."
        )


def _check(
    entry: Entry, asserted: list[tuple[str, list[str]]], answers: list[str], read: CheckReader
) -> Check | None:
    """All of a row's own checks as one, or else the run's."""
    spelt = unpacked(entry["check"])
    if isinstance(spelt, list) and spelt and all(is_texts(each) and each for each in spelt):
        own = [(text, values) for text, *values in spelt]
    else:
        own = [(entry.text("check"), answers)] if entry.text("check") or not asserted else []
    first, *further = (read(entry.place, text, values) for text, values in own + asserted)
    return first and replace(first, also=(*first.also, *filter(None, further)))


def check_cell(question: Question) -> str:
    """Its check as `_check` reads it. Where one line cannot say it: a JSON list of checks, each with its values."""
    if not (check := question.check):
        return ""
    if not (check.also or check.alternatives) and check.expected == check.expected.strip():
        is_implied = not check.expected or (check.expected == question.reference and check.kind != "is-json")
        return check.kind if is_implied else f"{check.kind}: {check.expected}"
    spelt = [
        [f"is-json: {each.expected}"]
        if each.kind == "is-json"
        else [each.kind, each.expected, *each.alternatives]
        for each in (check, *check.also)
    ]
    return json.dumps(spelt, ensure_ascii=False)


def _right_answers(entry: Entry, columns: Columns, first: int | None) -> list[str]:
    """Each is enough by itself. `first` is where positions among the options start, if it holds such."""
    column, value = columns.reference, entry[columns.reference]
    if column is None or not is_filled(value):
        return []
    if (
        first is not None
        and (at := position(value)) is not None
        and (labels := options(entry, columns.choices))
    ):
        return [list(labels)[at - first]]
    by_turn = bool(scripted_turns(entry, columns))
    inner = unpacked(value) if by_turn or column in _SEVERAL else value
    answers = [value]
    if is_words(dig(inner, "text")):  # SQuAD
        answers = inner["text"]
    elif isinstance(inner, list) and by_turn:  # only the first turn is asked
        answers = inner[:1]
    elif dig(inner, -1, "role") == "assistant":
        answers = [read_messages(inner, entry.place)[-1].text]
    elif is_words(inner) and not column.startswith(("expected", "output")):
        answers = inner
    return list(dict.fromkeys(filter(None, (as_text(answer).strip() for answer in answers))))


def _what_is_read(
    rows: Rows, columns: Columns, questions: tuple[Question, ...], origins: list[str]
) -> Iterator[str]:
    names = rows.named(dict.fromkeys([*columns.task, *columns.choices]))
    origin = rows.layout or f"from {names}"
    if columns.template is not None:
        gaps = sum(not all(is_filled(entry[name]) for name in columns.task) for entry in rows.entries)
        origin = f"from the template, filled with {names}"
        origin += f" ({gaps:,} with an empty cell)" if gaps else ""
    system = f", with system messages from {rows.named([columns.system])}" if columns.system else ""
    yield f"{rows.source}: {counted(len(rows.entries), 'prompt')}, {origin}{system}."
    number = sum(question.reference is not None for question in questions)
    yield f"{counted(number, 'reference')}, from {' or '.join(origins)}." if number else "No references."
    if checks := sum(question.check is not None for question in questions):
        yield f"{counted(checks, 'check')}."
    if notes := sum(question.notes is not None for question in questions):
        yield f"Notes for graders on {counted(notes, 'prompt')}."


def _what_is_not(rows: Rows, columns: Columns, assertions: list[str], unsent: list[str]) -> Iterator[str]:
    if any(has_later_turns(entry, columns) for entry in rows.entries):
        yield "Each is the first turn only."
    if assertions:
        yield f"Assertions not used: {listed(map(excerpt, dict.fromkeys(assertions)), 30)}."
    yield from rows.unused(columns.used)
    media = [name for name in media_columns(rows) if name not in columns.used]
    if media:
        yield "Images and sound are not sent."
    if parts := [name for name in unsent if name not in (*media, "tools")]:
        yield f"To send {rows.named(parts)} with the prompts, use --template."
