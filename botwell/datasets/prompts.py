"""The user's own prompts as questions."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from botwell.datasets import description, references
from botwell.datasets.attachments import AttachmentReader, without_data
from botwell.datasets.choices import counted_from
from botwell.datasets.columns import (
    ATTACHMENT_NAMES,
    GRADING_NOTES,
    KNOWN_NAMES,
    PROMPT_NAMES,
    SIMULATED_USER,
    find_columns,
    placeholders,
    unsent_parts,
    with_trial,
)
from botwell.datasets.files import Wanted, read_rows
from botwell.datasets.messages import (
    Task,
    TaskReader,
    require_small,
    turn_id,
    turns_in,
)
from botwell.datasets.promptfoo import Assertions, read_assertions
from botwell.datasets.references import Reference
from botwell.datasets.rows import (
    CellText,
    Entry,
    Rows,
    field_name,
    is_filled,
    is_texts,
    plain_json,
    rows_of_items,
    unpacked,
)
from botwell.datasets.tables import is_own
from botwell.datasets.text import MEGABYTE, read_text
from botwell.errors import InputError
from botwell.record import Check, Message, Question
from botwell.wording import excerpt

MAX_BYTES = 100 * MEGABYTE
MAX_PROMPTS = 10_000
MAX_TURNS = 100_000  # of all the conversations, where each is a question
MAX_MESSAGES = 1_000  # of one such conversation, since each of its turns lists all those before
MAX_TOTAL_CHARACTERS = 100_000_000  # of all the prompts, each of which repeats a template
MAX_SCHEMA_BYTES = 100_000


@dataclass(frozen=True)
class PromptFile:
    questions: tuple[Question, ...]
    description: str  # what a run says before it spends
    unsent_columns: tuple[str, ...]  # the titles of those that look like part of the task


@dataclass(frozen=True)
class Reading:
    """How rows are to be read."""

    folder: Path  # where their paths start
    template: str | None = None
    check: str | None = None
    all_turns: bool = False
    attach: Sequence[str] = ()
    keep_rows: bool = False
    with_answers: bool = False  # a chat's replies are somebody's answers, and no references


class CheckReader:
    """Reads checks, whose schema files are looked for in a folder and then in the working one."""

    def __init__(self, default: str | None, folder: Path = Path()) -> None:
        self._default, self._folder = default, folder
        self._schema = cache(self._read_schema)
        self("--check", "", ["[]" if self.kind() == "tool-call" else "0"])  # a fault of its own is no row's

    def __call__(self, place: str, own: str, references: Iterable[str]) -> Check | None:
        if not (text := own or self._default):
            return None
        from botwell.grading.checks import parse_check  # slow to load

        try:
            return parse_check(text, list(references), self._schema)
        except (InputError, OSError, ValueError) as error:
            raise InputError(f"{place} has a broken check, {excerpt(text)}: {error}") from None

    def kind(self, own: str = "") -> str:
        return (own or self._default or "").partition(":")[0].strip().lower()

    def _read_schema(self, given: str) -> str:
        if given.startswith("{"):
            return given
        beside = self._folder / given
        return read_text(beside if beside.exists() else Path(given), MAX_SCHEMA_BYTES)


def read_prompts(
    path: Path,
    *,
    template: str | None = None,
    check: str | None = None,
    all_turns: bool = False,
    attach: Sequence[str] = (),
    keep_rows: bool = False,
) -> PromptFile:
    """`template` is the template's text. `check` is for the rows that have none of their own.

    `attach` names columns of images and PDFs. With `keep_rows` each question has its row, for an app.
    """
    needed = [*PROMPT_NAMES, SIMULATED_USER]
    if template is not None:
        needed = [*placeholders(template)] or [*map(field_name, attach), *ATTACHMENT_NAMES, SIMULATED_USER]
    rows = read_rows(path, Wanted(needed, KNOWN_NAMES, MAX_BYTES, MAX_PROMPTS, template is not None))
    return prompts_in(rows, Reading(path.parent, template, check, all_turns, attach, keep_rows))


def prompts_from_rows(
    rows: Iterable[Any],
    *,
    template: str | None = None,
    check: str | None = None,
    all_turns: bool = False,
    attach: Sequence[str] = (),
    keep_rows: bool = False,
) -> PromptFile:
    """From texts, dicts of columns or lists of messages. They may have come from a table."""
    items = {f"The list, item {n}": item for n, item in enumerate(rows, 1)}
    reading = Reading(Path(), template, check, all_turns, attach, keep_rows)
    return prompts_in(rows_of_items("The list", items, CellText), reading)


def prompts_in(rows: Rows, reading: Reading) -> PromptFile:
    maker = _QuestionMaker(rows, reading)
    for number, entry in enumerate(rows.entries, 1):
        maker.add(entry, number)
    questions, columns, tasks = tuple(maker.questions.values()), maker.columns, maker.tasks
    unsent = unsent_parts(rows, columns, [Question("", task.messages).text for task in tasks])
    sentences = [
        *description.what_is_read(rows, columns, questions, list(maker.origins)),
        *description.about_attachments(rows, columns, tasks),
        *description.about_turns(rows, columns, tasks, reading.all_turns, maker.unanswered),
        *description.about_tools(rows, columns, tasks),
        *description.what_is_not(rows, columns, maker.unused_assertions, unsent),
        *rows.notes,
    ]
    return PromptFile(questions, " ".join(sentences), tuple(rows.titles[name] for name in unsent))


class _QuestionMaker:
    def __init__(self, rows: Rows, reading: Reading) -> None:
        self._rows, self._reading = rows, reading
        self._read_check = CheckReader(reading.check, reading.folder)
        rows.require_some("prompts", MAX_PROMPTS, "prompt")
        _require_room(len(reading.template or "") * len(rows.entries), rows)
        self.columns = find_columns(rows, reading.template, reading.attach, reading.folder)
        attach = AttachmentReader(reading.folder)
        self._read_task = TaskReader(self.columns, attach, all_turns=reading.all_turns)
        self._first = counted_from(rows, self.columns.choices, self.columns.reference)
        self._categories: dict[str, str] = {}  # in any letter case, as each is first spelt
        self._characters = 0
        self._names: set[str] = set()
        self.questions: dict[str, Question] = {}
        self.tasks: list[Task] = []
        self.origins: dict[str, None] = {}  # of the references
        self.unused_assertions: list[str] = []
        self.unanswered = 0  # logs whose last message is not asked

    def add(self, entry: Entry, number: int) -> None:
        columns, task = self.columns, self._read_task(entry)
        asserted = read_assertions(entry, columns.assertions)
        notes = "\n".join(filter(None, [entry.text(GRADING_NOTES), *asserted.notes]))
        own_check = entry.text("check") if isinstance(entry["check"], str) else ""
        reference = self._reference(entry, task, asserted, self._read_check.kind(own_check))
        self._count(task, [reference.text, notes], entry.place)
        self.tasks.append(task)
        self.unused_assertions += asserted.unused

        task_name, category = entry.text(columns.id) or str(number), entry.text("category")
        name = with_trial(task_name, entry, columns.trial)
        turns = task.logged_turns if self._reading.all_turns else []
        # The trials of one task are as alike as the turns of one conversation.
        cluster = f"{Path(self._rows.source).name}:{task_name}" if turns or columns.trial else None
        if "cluster" in self._rows.titles and is_own(self._rows.titles.values()):
            cluster = entry.text("cluster") or cluster
        whole = Question(
            name,
            task.messages,
            category=self._categories.setdefault(category.casefold(), category) or None,
            written_by=entry.text(columns.writer) or None,
            cluster=cluster,
            tools=task.toolbox.tools,
            later_turns=task.later_turns,
            simulated_user=task.simulated_user,
            row=self._row(entry, is_log=bool(turns)) if self._reading.keep_rows else {},
        )
        self._claim(name, entry.place)
        if turns and len(task.messages) > MAX_MESSAGES:
            raise InputError(f"{entry.place} has more than the limit of {MAX_MESSAGES:,} messages. Split it.")
        ends_with_turn = bool(turns and task.reply)
        for turn, at, reply in turns[:-1] if ends_with_turn else turns:
            earlier = self._logged(reply, task, self._read_check.kind())
            question = replace(whole, id=turn_id(name, turn), messages=task.messages[:at])
            self._keep(question, earlier, self._read_check(entry.place, "", earlier.answers), entry.place)
        has_key = reference.text or notes or is_filled(entry["check"]) or asserted.checks
        if ends_with_turn or has_key or not turns:  # a log's last words may be no more than a goodbye
            last_id = turn_id(name, turns[-1][0]) if ends_with_turn else name
            check = _check(entry, own_check, asserted.checks, reference.answers, self._read_check)
            self._keep(replace(whole, id=last_id, notes=notes or None), reference, check, entry.place)
        else:
            self.unanswered += 1

    def _row(self, entry: Entry, *, is_log: bool) -> dict[str, Any]:
        """Without what no contestant may see: a simulated user's instructions, and how a log goes on."""
        columns, titles = self.columns, self._rows.titles
        chats = [name for name in columns.task if is_log and turns_in(entry[name])]
        hidden = {columns.simulated_user, *chats, columns.tools if is_log else None}
        kept = (name for name in entry.values if name in titles and name not in hidden)
        return {titles[name]: without_data(plain_json(entry[name])) for name in kept}

    def _reference(self, entry: Entry, task: Task, asserted: Assertions, kind: str) -> Reference:
        rows, columns = self._rows, self.columns
        if (own := references.from_column(entry, columns, task, self._first, kind)).text:
            counting = "" if self._first is None else f", which counts the choices from {self._first}"
            self.origins[rows.named(filter(None, [columns.reference])) + counting] = None
            return own
        if asserted.references:
            self.origins[rows.named(columns.assertions)] = None
            text = "\n".join(asserted.references)
            return Reference(text, (text,))
        if task.reply is None or task.simulated_user:
            return Reference()
        return self._logged(task.reply, task, kind)

    def _logged(self, reply: Message, task: Task, kind: str) -> Reference:
        if self._reading.with_answers or not reply.text:
            return Reference()
        all_turns = self._reading.all_turns
        self.origins["the logged replies" if all_turns else "the assistant's last turn"] = None
        # A chat of plain text that is asked once is an example for training, whose last turn is its key.
        is_logged = all_turns or bool(task.toolbox.tools or reply.tool_calls)
        return replace(references.from_message(reply, kind), is_logged=is_logged)

    def _count(self, task: Task, keys: list[str], place: str) -> None:
        require_small(task, keys, place)
        self._characters += sum(map(len, keys)) + sum(len(message.text) for message in task.messages)
        _require_room(self._characters, self._rows)

    def _claim(self, name: str, place: str) -> None:
        if name in self._names or name in self.questions:
            raise _same_id(name, place)
        self._names.add(name)

    def _keep(self, question: Question, reference: Reference, check: Check | None, place: str) -> None:
        if question.id in self.questions:
            raise _same_id(question.id, place)
        if len(self.questions) == MAX_TURNS:
            raise InputError(f"{self._rows.source} has more than the limit of {MAX_TURNS:,} turns. Split it.")
        self.questions[question.id] = replace(
            question, reference=reference.text or None, reference_is_logged=reference.is_logged, check=check
        )


def _same_id(name: str, place: str) -> InputError:
    return InputError(
        f"{place}: an earlier prompt also has the id {excerpt(name)} (a prompt without one "
        "is numbered by its position). Give each prompt an id of its own."
    )


def _require_room(characters: int, rows: Rows) -> None:
    if characters > MAX_TOTAL_CHARACTERS:
        raise InputError(
            f"The prompts of {rows.source} come to more than the limit of {MAX_TOTAL_CHARACTERS:,} characters. "
            "Use fewer rows, or a shorter template."
        )


def _check(
    entry: Entry, cell: str, asserted: list[tuple[str, list[str]]], answers: Sequence[str], read: CheckReader
) -> Check | None:
    """All of a row's own checks as one, or else the run's."""
    spelt = unpacked(entry["check"])
    if isinstance(spelt, list) and spelt and all(is_texts(each) and each for each in spelt):
        own = [(text, values) for text, *values in spelt]
    elif entry.text("check") or not asserted:
        own = [(cell, list(answers))]
    else:
        own = []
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
