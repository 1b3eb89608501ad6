"""The user's own prompts as questions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from botwell.datasets import description, references
from botwell.datasets.attachments import AttachmentReader, text_of_file, without_data
from botwell.datasets.chats import turns_in
from botwell.datasets.checks import CheckReader, checked_columns
from botwell.datasets.choices import counted_from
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
from botwell.datasets.messages import (
    Task,
    TaskReader,
    require_small,
    turn_id,
)
from botwell.datasets.promptfoo import Assertions, read_assertions
from botwell.datasets.references import UNANSWERABLE, Reference
from botwell.datasets.rows import (
    Entry,
    Rows,
    field_name,
    is_filled,
    plain_json,
)
from botwell.datasets.tables import is_own
from botwell.datasets.text import MEGABYTE
from botwell.errors import InputError
from botwell.grading.thinking import strip_thinking
from botwell.record import Check, Message, Question
from botwell.wording import counted, excerpt

MAX_BYTES = 100 * MEGABYTE
MAX_PROMPTS = 10_000
MAX_TURNS = 100_000  # of all the conversations, where each is a question
MAX_MESSAGES = 1_000  # of one such conversation, since each of its turns lists all those before
MAX_TOTAL_CHARACTERS = 100_000_000  # of all the prompts, each of which repeats a template
_MOST_REASONS = 5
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
    _require_room(len(options.template or "") * len(rows.entries), rows)
    columns = find_columns(rows, options, folder)
    rows = _with_files(rows, columns, folder)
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
        *description.what_is_read(rows, columns, questions, list(maker.origins), len(tasks)),
        *description.about_attachments(rows, columns, tasks),
        *description.about_turns(rows, columns, tasks, options.all_turns, maker.unanswered),
        *description.about_tools(rows, columns, tasks),
        *description.what_is_not(rows, columns, maker.unused_assertions, stored),
        *rows.notes,
    ]
    is_log = all(
        entry.is_call or any(turns_in(entry[name]) for name in columns.asking) for entry in rows.entries
    )
    return PromptFile(questions, " ".join(sentences), unread_calls(maker.unread), is_log)


def _with_files(rows: Rows, columns: Columns, folder: Path) -> Rows:
    """Puts a file's text in the place of `file://NAME`, and of references that all name files beside the prompts."""
    keys = [
        cell.strip() if isinstance(cell, str) else ""
        for cell in rows.column(columns.reference)
        if is_filled(cell)
    ]
    are_names = all(key.endswith(_TEXT_FILES) and len(key) < 200 for key in keys)
    by_name = columns.reference if are_names and any((folder / key).is_file() for key in keys) else None
    names = [
        name
        for name in (*columns.task, columns.system, columns.reference)
        if name and name not in columns.attachments
    ]

    def files(entry: Entry) -> dict[str, str]:
        cells = ((name, entry[name].strip()) for name in names if isinstance(entry[name], str))
        named = (
            (name, cell) for name, cell in cells if cell and (name == by_name or cell.startswith("file://"))
        )
        return {name: text_of_file(cell, folder, entry.place) for name, cell in named}

    entries = tuple(replace(entry, values=entry.values | files(entry)) for entry in rows.entries)
    notes = ["Each reference is the text of the file that it names."] if by_name else []
    return replace(rows, entries=entries, notes=(*rows.notes, *notes))


class _QuestionMaker:
    def __init__(self, rows: Rows, columns: Columns, options: ReadOptions, folder: Path) -> None:
        self._rows, self.columns, self._options = rows, columns, options
        self._read_check = CheckReader(options.checks, folder)
        self._read_task = TaskReader(columns, AttachmentReader(folder), all_turns=options.all_turns)
        self._first = counted_from(rows, self.columns.choices, self.columns.reference)
        self._categories: dict[str, str] = {}  # in any letter case, as each is first spelt
        self._characters = 0
        self._names: set[str] = set()
        self.questions: dict[str, Question] = {}
        self.tasks: list[tuple[Entry, Task]] = []
        self.unread = list(rows.unread)
        self.origins: dict[str, None] = {}  # of the references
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

    def _add_task(self, entry: Entry, task: Task, number: int) -> None:
        columns = self.columns
        asserted = read_assertions(entry, columns.assertions)
        notes = "\n".join(filter(None, [entry.text(GRADING_NOTES), *asserted.notes]))
        own_check = entry.text("check") if isinstance(entry["check"], str) else ""
        reference = self._reference(entry, task, asserted, self._read_check.kind(own_check))
        self._count(task, [reference.text, notes], entry.place)
        self.tasks.append((entry, task))
        self.unused_assertions += asserted.unused

        task_name, category = entry.text(columns.id) or str(number), entry.text(columns.category)
        name = with_trial(task_name, entry, columns.trial)
        turns = task.logged_turns if self._options.all_turns else []
        # The trials of one task are as alike as the turns of one conversation.
        cluster = f"{Path(self._rows.source).name}:{task_name}" if turns or columns.trial else None
        if "cluster" in self._rows.titles and is_own(self._rows.titles.values()):
            cluster = entry.text("cluster") or cluster
        whole = Question(
            name,
            task.messages,
            category=self._categories.setdefault(category.casefold(), category) or None,
            written_by=(entry.text("written by") if is_own(self._rows.titles.values()) else "") or None,
            cluster=cluster,
            tools=task.toolbox.tools,
            tool_choice=task.tool_choice,
            output_schema=task.output_schema,
            later_turns=task.later_turns,
            simulated_user=task.simulated_user,
            row=self._row(entry, task, is_log=bool(turns)) if self._options.keep_rows else {},
        )
        self._claim(name, entry.place)
        if turns and len(task.messages) > MAX_MESSAGES:
            raise InputError(f"{entry.place} has more than the limit of {MAX_MESSAGES:,} messages. Split it.")
        ends_with_turn = bool(turns and task.reply)
        for turn, at, reply in turns[:-1] if ends_with_turn else turns:
            earlier = self._logged(reply, task, self._read_check.kind())
            # A call's tool choice and schema were set for its last reply alone.
            question = replace(
                whole,
                id=turn_id(name, turn),
                messages=task.messages[:at],
                tool_choice=None,
                output_schema=None,
            )
            self._keep(question, earlier, self._read_check.of_run(entry, earlier.answers), entry.place)
        has_key = reference.text or notes or is_filled(entry["check"]) or asserted.checks
        if ends_with_turn or has_key or not turns:  # a log's last words may be no more than a goodbye
            last_id = turn_id(name, turns[-1][0]) if ends_with_turn else name
            check = self._read_check.of_row(entry, reference.answers, asserted.checks)
            self._keep(replace(whole, id=last_id, notes=notes or None), reference, check, entry.place)
        else:
            self.unanswered += 1

    def _row(self, entry: Entry, task: Task, *, is_log: bool) -> dict[str, Any]:
        """Leaves out what no contestant may see: a simulated user's instructions, and how a log goes on."""
        columns, titles = self.columns, self._rows.titles
        chats = [name for name in columns.task if (is_log or task.reply) and turns_in(entry[name])]
        hidden = {columns.simulated_user, *chats, columns.tools if is_log else None}
        kept = (name for name in entry.values if name in titles and name not in hidden)
        return {titles[name]: without_data(plain_json(entry[name])) for name in kept}

    def _reference(self, entry: Entry, task: Task, asserted: Assertions, kind: str) -> Reference:
        rows, columns = self._rows, self.columns
        if (own := references.from_column(entry, columns, task, self._first, kind)).text:
            if own.text == UNANSWERABLE and kind in (
                "equals",
                "contains",
                "icontains",
                "number",
                "choice",
                "math",
            ):
                raise InputError(
                    f"{entry.place} is unanswerable, so the check {kind!r} has nothing to look for. "
                    "Remove the unanswerable rows, or leave the check out and let graders judge them."
                )
            counting = "" if self._first is None else f", which counts the choices from {self._first}"
            self.origins[rows.named(filter(None, [columns.reference])) + counting] = None
            return own
        if asserted.references:
            self.origins[rows.named(columns.assertions)] = None
            text = "\n".join(asserted.references)
            return Reference(text, (text,))
        if task.reply is None or task.simulated_user:
            return Reference()
        if not entry.is_call:
            return self._logged(task.reply, task, kind)
        spoken = strip_thinking(task.reply.content, "\n".join(message.content for message in task.messages))
        logged = self._logged(replace(task.reply, content=spoken), task, kind)
        return replace(logged, is_logged=bool(logged.text))

    def _logged(self, reply: Message, task: Task, kind: str) -> Reference:
        if self._options.with_answers or not reply.text:
            return Reference()
        all_turns = self._options.all_turns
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
