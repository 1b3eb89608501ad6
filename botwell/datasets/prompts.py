"""The user's own prompts as questions."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from botwell.datasets import description
from botwell.datasets.attachments import AttachmentReader, text_of_file, without_data
from botwell.datasets.chats import turns_in
from botwell.datasets.checks import CheckReader, checked_columns
from botwell.datasets.columns import (
    ATTACHMENT_NAMES,
    GRADING_NOTES,
    KNOWN_NAMES,
    Columns,
    find_columns,
    placeholders,
    refuse_partial_tasks,
    with_trial,
)
from botwell.datasets.files import ReadOptions, read_rows, rows_of_items
from botwell.datasets.messages import RowTask, TaskReader, require_small, turn_id
from botwell.datasets.promptfoo import read_assertions
from botwell.datasets.references import Reference, ReferenceReader
from botwell.datasets.rows import Entry, Rows, as_text, field_name, is_filled, plain_json
from botwell.datasets.tables import is_own
from botwell.datasets.text import MEGABYTE
from botwell.errors import InputError
from botwell.record import Check, Message, Question
from botwell.wording import counted, excerpt

MAX_BYTES = 100 * MEGABYTE
MAX_PROMPTS = 10_000
MAX_TURNS = 100_000  # of all the conversations, where each is a question
MAX_MESSAGES = 1_000  # of one such conversation, since each of its turns lists all those before
MAX_TOTAL_CHARACTERS = 100_000_000  # of all the prompts, each of which repeats a template
_MOST_REASONS = 5
_MOST_MESSAGES = 8  # of a request that is shown
_ENDS = 600  # the characters shown at each end of a long text
_TEXT_FILES = (".json", ".txt", ".md", ".sql", ".yaml", ".yml", ".xml", ".csv", ".html")


@dataclass(frozen=True)
class PromptFile:
    questions: tuple[Question, ...]
    description: str  # what a run says before it spends
    warnings: tuple[str, ...] = ()
    is_log: bool = False  # its rows are conversations


def unread_calls(reasons: Sequence[str]) -> tuple[str, ...]:
    """Returns a warning that names the logged calls which are left out, if there are any."""
    more = f" So are {len(reasons) - _MOST_REASONS:,} more." if len(reasons) > _MOST_REASONS else ""
    head = f"Left out: {counted(len(reasons), 'logged call')} that cannot be sent."
    return ("\n  ".join([head, *reasons[:_MOST_REASONS]]) + more,) if reasons else ()


def read_prompts(path: Path, **reading: Any) -> PromptFile:
    """The keywords, here and below, are the fields of `ReadOptions`."""
    options = ReadOptions(**reading)
    header = {
        *KNOWN_NAMES,
        *ATTACHMENT_NAMES,
        *placeholders(options.template or ""),
        *checked_columns(options.checks),
        *map(field_name, options.attach),
    }
    return prompts_in(read_rows(path, header, options, MAX_BYTES, MAX_PROMPTS), options, path.parent)


def prompts_from_rows(rows: Iterable[Any], **reading: Any) -> PromptFile:
    """Reads texts, dicts of columns or lists of messages, which may have come from a table."""
    options = ReadOptions(**reading)
    items = ((f"The list, item {number}", item) for number, item in enumerate(rows, 1))
    return prompts_in(rows_of_items("The list", items, options, MAX_PROMPTS), options, Path())


def prompts_in(rows: Rows, options: ReadOptions, folder: Path) -> PromptFile:
    """The paths in the rows start from `folder`."""
    rows.require_some("prompts", MAX_PROMPTS, "prompt")
    columns = find_columns(rows, options, folder)
    notes = _read_named_files(rows, columns, folder)
    maker = _QuestionMaker(rows, columns, options, folder)
    for number, entry in enumerate(rows.entries, 1):
        maker.add(entry, number)
    questions, tasks = tuple(maker.questions.values()), [task for _, task in maker.tasks]
    if not tasks:
        raise InputError(maker.unread[0])
    texts = [(entry, Question("", task.messages).text) for entry, task in maker.tasks]
    refuse_partial_tasks(rows, options, columns, texts, folder)
    stored = list(dict.fromkeys(title for question in questions for title in question.row))
    sentences = [
        *description.what_is_read(rows, columns, questions, list(maker.references.origins), len(tasks)),
        *description.about_attachments(rows, columns, tasks),
        *description.about_turns(rows, columns, tasks, options.all_turns, maker.unanswered),
        *description.about_tools(rows, columns, tasks),
        *description.what_is_not(rows, columns, maker.unused_assertions, stored),
        *rows.notes,
        *notes,
    ]
    is_log = all(
        entry.is_call or any(turns_in(entry[name]) for name in columns.asking) for entry in rows.entries
    )
    return PromptFile(questions, " ".join(sentences), unread_calls(maker.unread), is_log)


def _read_named_files(rows: Rows, columns: Columns, folder: Path) -> list[str]:
    """Puts a file's text in the place of `file://NAME`, and of references that all name files, which it then says."""
    keys = [as_text(cell).strip() for cell in rows.column(columns.reference) if is_filled(cell)]
    are_names = all(key.endswith(_TEXT_FILES) and len(key) < 200 for key in keys)
    by_name = columns.reference if are_names and any((folder / key).is_file() for key in keys) else None
    names = {*columns.task, columns.system, columns.reference} - {*columns.attachments}
    for entry in rows.entries:
        for name in filter(None, names):
            cell = as_text(entry[name]).strip()
            if cell.startswith("file://") or (cell and name == by_name):
                entry.values[name] = text_of_file(cell, folder, entry.place)
    return ["Each reference is the text of the file that it names."] if by_name else []


class _QuestionMaker:
    def __init__(self, rows: Rows, columns: Columns, options: ReadOptions, folder: Path) -> None:
        self._rows, self._columns, self._options = rows, columns, options
        self._read_check = CheckReader(options.checks, folder)
        self._read_task = TaskReader(columns, AttachmentReader(folder), all_turns=options.all_turns)
        self.references = ReferenceReader(rows, columns, options)
        self._categories: dict[str, str] = {}  # in any letter case, as each is first spelt
        self._characters = 0
        self.questions: dict[str, Question] = {}
        self.tasks: list[tuple[Entry, RowTask]] = []
        self.unread = list(rows.unread)
        self.unused_assertions: list[str] = []
        self.unanswered = 0  # logs whose last message is not asked

    def add(self, entry: Entry, number: int) -> None:
        try:
            task = self._read_task(entry)
        except InputError as error:
            if not entry.is_call:
                raise
            self.unread.append(str(error))
        else:
            self._add_task(entry, task, number)

    def _add_task(self, entry: Entry, task: RowTask, number: int) -> None:
        columns = self._columns
        asserted = read_assertions(entry, columns.assertions)
        notes = "\n".join(filter(None, [entry.text(GRADING_NOTES), *asserted.notes]))
        own_check = entry.text("check") if isinstance(entry["check"], str) else ""
        reference = self.references.of_row(entry, task, asserted, self._read_check.kind(own_check))
        self._count(task, [reference.text, notes], entry.place)
        self.tasks.append((entry, task))
        self.unused_assertions += asserted.unused

        whole = self._question(entry, task, entry.text(columns.id) or str(number))
        turns = task.logged_turns if self._options.all_turns else []
        if turns and len(task.messages) > MAX_MESSAGES:
            raise InputError(f"{entry.place} has more than the limit of {MAX_MESSAGES:,} messages. Split it.")
        has_key = reference.text or notes or is_filled(entry["check"]) or asserted.checks
        is_asked = task.reply or has_key or not turns  # a log's last words may be no more than a goodbye
        last_id = turn_id(whole.id, turns.pop()[0]) if turns and task.reply else whole.id
        for turn, at, reply in turns:
            earlier = self.references.of_reply(reply, task, self._read_check.kind())
            # A call's tool choice and schema were set for its last reply alone.
            question = replace(
                whole,
                id=turn_id(whole.id, turn),
                messages=task.messages[:at],
                tool_choice=None,
                output_schema=None,
            )
            self._keep(question, earlier, self._read_check.of_run(entry, earlier.answers), entry.place)
        if is_asked:
            check = self._read_check.of_row(entry, reference.answers, asserted.checks)
            self._keep(replace(whole, id=last_id, notes=notes or None), reference, check, entry.place)
        else:
            self.unanswered += 1

    def _question(self, entry: Entry, task: RowTask, name: str) -> Question:
        trial, category = self._columns.trial, entry.text(self._columns.category)
        is_log = self._options.all_turns and bool(task.logged_turns)
        # The trials of one task are as alike as the turns of one conversation.
        cluster = f"{Path(self._rows.source).name}:{name}" if is_log or trial else None
        own = entry if is_own(self._rows.titles.values()) else Entry(entry.place, {})
        return Question(
            with_trial(name, entry, trial),
            task.messages,
            category=self._categories.setdefault(category.casefold(), category) or None,
            written_by=own.text("written by") or None,
            cluster=own.text("cluster") or cluster,
            tools=task.toolbox.tools,
            tool_choice=task.tool_choice,
            output_schema=task.output_schema,
            later_turns=task.later_turns,
            simulated_user=task.simulated_user,
            row=self._row(entry, task, is_log=is_log) if self._options.keep_rows else {},
        )

    def _row(self, entry: Entry, task: RowTask, *, is_log: bool) -> dict[str, Any]:
        """Leaves out what no contestant may see: a simulated user's instructions, and how a log goes on."""
        columns, titles = self._columns, self._rows.titles
        chats = [name for name in columns.task if (is_log or task.reply) and turns_in(entry[name])]
        hidden = {columns.simulated_user, *chats, columns.tools if is_log else None}
        kept = (name for name in entry.values if name in titles and name not in hidden)
        return {titles[name]: without_data(plain_json(entry[name])) for name in kept}

    def _count(self, task: RowTask, keys: list[str], place: str) -> None:
        require_small(task, keys, place)
        self._characters += sum(map(len, keys)) + sum(len(message.text) for message in task.messages)
        if self._characters > MAX_TOTAL_CHARACTERS:
            raise InputError(
                f"The prompts of {self._rows.source} come to more than the limit of {MAX_TOTAL_CHARACTERS:,} "
                "characters. Use fewer rows, or a shorter template."
            )

    def _keep(self, question: Question, reference: Reference, check: Check | None, place: str) -> None:
        if question.id in self.questions:
            raise InputError(
                f"{place}: an earlier prompt also has the id {excerpt(question.id)} (a prompt without one "
                "is numbered by its position). Give each prompt an id of its own."
            )
        if len(self.questions) == MAX_TURNS:
            raise InputError(f"{self._rows.source} has more than the limit of {MAX_TURNS:,} turns. Split it.")
        self.questions[question.id] = replace(
            question, reference=reference.text or None, reference_is_logged=reference.is_logged, check=check
        )


def first_request(question: Question, messages: Sequence[Message]) -> str:
    """Shows a question as a contestant gets it in `messages`, and what graders alone get."""
    parts = [(message.role, message.text) for message in messages]
    if len(parts) > _MOST_MESSAGES:
        parts[2 : 3 - _MOST_MESSAGES] = [("...", counted(len(parts) + 1 - _MOST_MESSAGES, "more message"))]
    parts += [
        ("attached", ", ".join(file.name for file in question.attachments)),
        ("tools", ", ".join(tool.name for tool in question.tools)),
        ("tool choice", question.tool_choice.instruction if question.tool_choice else ""),
        ("format", question.output_schema.instruction if question.output_schema else ""),
        ("simulated user, not sent", "\n".join(question.simulated_user)),
        ("reference, not sent", question.reference or "(none)"),
    ]
    lines = (textwrap.indent(f"[{label}] {_shortened(text)}", "  ") for label, text in parts if text)
    return "\n".join([f"The first request, for question {question.id}:", *lines])


def _shortened(text: str) -> str:
    hidden = len(text) - 2 * _ENDS
    return f"{text[:_ENDS]} [... {hidden:,} more characters ...] {text[-_ENDS:]}" if hidden > _ENDS else text
