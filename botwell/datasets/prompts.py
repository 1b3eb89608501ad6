"""The user's own prompts as questions, and what a run says about them before it spends."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from botwell.datasets.attachments import AttachmentReader, require_few, sources_in, text_of_file, without_data
from botwell.datasets.chats import turns_in
from botwell.datasets.checks import CheckReader, assertion_columns, read_assertions
from botwell.datasets.columns import GRADING_NOTES, Columns, find_columns, refuse_partial_tasks, with_trial
from botwell.datasets.files import read_rows
from botwell.datasets.references import Reference, ReferenceReader, any_of, from_reply
from botwell.datasets.rows import ReadOptions, Row, Rows, as_text, field_name, filled_texts
from botwell.datasets.tables import is_run_export
from botwell.datasets.tasks import RowTask, read_task, require_short, scripted_turns
from botwell.datasets.text import MEGABYTE, located
from botwell.datasets.tools import output_schema, read_tools, tool_choice
from botwell.errors import InputError
from botwell.grading.thinking import strip_thinking
from botwell.record import Check, Message, Question
from botwell.wording import counted, excerpt, listed, shortened

MAX_BYTES = 100 * MEGABYTE
MAX_PROMPTS = 10_000
MAX_TURNS = 100_000  # of all the conversations, where each is a question
MAX_MESSAGES = 1_000  # of one such conversation, since each of its turns lists all those before
MAX_TOTAL_CHARACTERS = 100_000_000  # of all the prompts, each of which repeats a template

_TEXT_FILES = (".json", ".txt", ".md", ".sql", ".yaml", ".yml", ".xml", ".csv", ".html")
_MOST_REASONS = 5
_MOST_MESSAGES = 8  # of a request that is shown
_LONGEST_SHOWN = 1_200  # characters of one message


@dataclass(frozen=True)
class PromptFile:
    questions: tuple[Question, ...]
    description: str  # what a run says before it spends
    warnings: list[str]
    is_log: bool  # its rows are conversations


def read_prompts(path: Path, **reading: Any) -> PromptFile:
    """Reads a file of prompts. The keywords are the fields of `ReadOptions`."""
    return _read(path, None, ReadOptions(**reading))


def prompts_from_rows(rows: Iterable[Any], **reading: Any) -> PromptFile:
    """Reads texts, dicts of columns or lists of messages, which may have come from a table."""
    return _read(Path("The list"), rows, ReadOptions(**reading))


def _read(path: Path, given: Iterable[Any] | None, options: ReadOptions) -> PromptFile:
    return prompts_in(
        read_rows(path, given, options, noun="prompts", max_rows=MAX_PROMPTS, max_bytes=MAX_BYTES)
    )


def prompts_in(rows: Rows) -> PromptFile:
    maker = _QuestionMaker(rows)
    for number, row in enumerate(rows.entries, 1):
        with located(row.place):
            maker.add(row, number)
    if not maker.tasks:
        raise InputError(maker.unread[0])
    refuse_partial_tasks(
        rows, maker.columns, [(row, Question("", task.messages).text) for row, task in maker.tasks]
    )
    is_log = all(
        row.is_call or any(turns_in(row[name]) for name in maker.columns.asking) for row in rows.entries
    )
    return PromptFile(
        tuple(maker.questions.values()),
        " ".join(_description(rows, maker)),
        unread_calls(maker.unread),
        is_log,
    )


def unread_calls(reasons: Sequence[str]) -> list[str]:
    """Returns a warning that names the first few of the logged calls which are left out, if there are any."""
    head = f"Left out: {counted(len(reasons), 'logged call')} that cannot be sent, such as:"
    return ["\n  ".join([head, *reasons[:_MOST_REASONS]])] if reasons else []


class _QuestionMaker:
    """Makes one question of each row, or one of each logged turn."""

    def __init__(self, rows: Rows) -> None:
        self._rows, self._options, self._folder = rows, rows.options, rows.path.parent
        self.columns = find_columns(rows)
        self.references = ReferenceReader(rows, self.columns)
        self._checks = CheckReader(rows.options.checks, self._folder)
        self._attachments = AttachmentReader(self._folder)
        keys = filled_texts(rows.column(self.columns.reference))
        are_names = all(key.endswith(_TEXT_FILES) and len(key) < 200 for key in keys)
        self.references_name_files = are_names and any((self._folder / key).is_file() for key in keys)
        self._categories: dict[str, str] = {}  # in any letter case, as each is first spelt
        self._characters = 0
        self.questions: dict[str, Question] = {}
        self.tasks: list[tuple[Row, RowTask]] = []
        self.unread = list(rows.unread)
        self.unsent: dict[str, None] = {}  # the assertions and the vendors' own tools, in order

    def add(self, row: Row, number: int) -> None:
        row = self._with_named_files(row)
        try:
            task = read_task(row, self.columns, self._options)
            whole = self._question(row, task, row.text(self.columns.id) or str(number))
        except InputError as error:
            if not row.is_call:
                raise
            self.unread.append(f"{row.place}: {error}")
            return
        self.tasks.append((row, task))
        asserted = read_assertions(row)
        self.unsent |= dict.fromkeys(asserted.unused)
        notes = "\n".join(filter(None, [row.text(GRADING_NOTES), *asserted.notes]))
        reference = self._reference(row, task, whole, asserted.references)
        self._count(whole, reference.text, notes)

        turns = task.logged_turns if self._options.all_turns else []
        # A log's last words may be no more than a goodbye, so they are asked only with a reply or a key.
        is_asked = not turns or task.reply or reference.text or notes or row.text("check") or asserted.checks
        last_id = f"{whole.id}#{turns.pop()[0]}" if turns and task.reply else whole.id
        for turn, at, reply in turns:
            self._add_earlier_turn(row, whole, turn, at, reply)
        if is_asked:
            check = self._checks.of_row(row, reference.answers, asserted.checks)
            self._keep(replace(whole, id=last_id, notes=notes or None), reference, check)

    def _add_earlier_turn(self, row: Row, whole: Question, turn: int, at: int, reply: Message) -> None:
        if len(whole.messages) > MAX_MESSAGES:
            raise InputError(f"it has more than the limit of {MAX_MESSAGES:,} messages. Split it.")
        # A call's tool choice and schema were set for its last reply alone.
        question = replace(
            whole, id=f"{whole.id}#{turn}", messages=whole.messages[:at], tool_choice=None, output_schema=None
        )
        logged = self._logged_reference(question, reply, self._checks.kind(), is_call=False)
        self._keep(question, logged, self._checks.of_run(row, logged.answers))

    def _with_named_files(self, row: Row) -> Row:
        """Puts a file's text in the place of `file://NAME`, and of a reference where each of them names a file."""
        columns, values = self.columns, dict(row.values)
        for name in filter(None, {*columns.task, columns.system, columns.reference} - {*columns.attachments}):
            is_name = self.references_name_files and name == columns.reference
            if isinstance(cell := row[name], str) and (cell.startswith("file://") or (cell and is_name)):
                values[name] = text_of_file(cell.strip(), self._folder)
        return replace(row, values=values)

    def _question(self, row: Row, task: RowTask, name: str) -> Question:
        columns, category = self.columns, row.text(self.columns.category)
        tools, left_out = read_tools(as_text(row[columns.tools]))
        self.unsent |= dict.fromkeys(left_out)
        is_log = self._options.all_turns and bool(task.logged_turns)
        # The trials of one task are as alike as the turns of one conversation.
        cluster = f"{self._rows.path.name}:{name}" if is_log or columns.trial else None
        is_export = is_run_export(self._rows.titles.values())
        return Question(
            with_trial(name, row, columns.trial),
            self._with_attachments(row, task.messages),
            category=self._categories.setdefault(category.casefold(), category) or None,
            written_by=(is_export and row.text("written by")) or None,
            cluster=(is_export and row.text("cluster")) or cluster,
            tools=tools,
            tool_choice=tool_choice(row["tool choice"], tools),
            output_schema=output_schema(as_text(row["response format"])),
            later_turns=task.later_turns,
            simulated_user=task.simulated_user,
            row=self._kept_row(row, task, is_log=is_log) if self._options.keep_rows else {},
        )

    def _with_attachments(self, row: Row, messages: Sequence[Message]) -> tuple[Message, ...]:
        """Reads the messages' files. Only those in the columns of `--attach` may lie outside the folder."""
        named = {source for title in self._options.attach for source in sources_in(row[field_name(title)])}

        def read(message: Message) -> Message:
            files = (
                self._attachments.read(file.name, anywhere=file.name in named) for file in message.attachments
            )
            return replace(message, attachments=tuple(files)) if message.attachments else message

        return tuple(map(read, messages))

    def _kept_row(self, row: Row, task: RowTask, *, is_log: bool) -> Any:
        """Leaves out what no contestant may see: a simulated user's instructions, and how a log goes on."""
        columns, titles = self.columns, self._rows.titles
        chats = [name for name in columns.task if (is_log or task.reply) and turns_in(row[name])]
        hidden = {columns.simulated_user, *chats, columns.tools if is_log else None}
        return without_data(
            {titles[name]: row[name] for name in row.values if name in titles and name not in hidden}
        )

    def _reference(self, row: Row, task: RowTask, whole: Question, asserted: list[str]) -> Reference:
        """Takes the row's column of references, else its assertions, else the reply that ends its chat."""
        check = self._checks.kind(row["check"])
        if (own := self.references.read(row, task, check)).text:
            return own
        if asserted or task.reply is None or task.simulated_user:
            return any_of(["\n".join(asserted)])
        return self._logged_reference(whole, task.reply, check, is_call=row.is_call)

    def _logged_reference(
        self, question: Question, reply: Message, check: str, *, is_call: bool
    ) -> Reference:
        if is_call:
            reply = replace(reply, content=strip_thinking(reply.content, question.text))
        if self._options.with_answers or not reply.text:
            return Reference()
        # A chat of plain text that is asked once is an example for training, whose last turn is its key.
        is_logged = is_call or self._options.all_turns or bool(question.tools or reply.tool_calls)
        return replace(from_reply(reply, check), is_logged=is_logged)

    def _count(self, question: Question, *keys: str) -> None:
        require_few(question.attachments)
        texts = (message.text for message in question.messages)
        self._characters += require_short([*keys, *question.later_turns, *question.simulated_user, *texts])
        if self._characters > MAX_TOTAL_CHARACTERS:
            raise InputError(
                f"the prompts so far come to more than the limit of {MAX_TOTAL_CHARACTERS:,} characters. "
                "Use fewer rows, or a shorter template."
            )

    def _keep(self, question: Question, reference: Reference, check: Check | None) -> None:
        if question.id in self.questions:
            raise InputError(
                f"an earlier prompt also has the id {excerpt(question.id)} (a prompt without one "
                "is numbered by its position). Give each prompt an id of its own."
            )
        if len(self.questions) == MAX_TURNS:
            raise InputError(f"the file has more than the limit of {MAX_TURNS:,} turns. Split it.")
        self.questions[question.id] = replace(
            question, reference=reference.text or None, reference_is_logged=reference.is_logged, check=check
        )


def _prompts_origin(rows: Rows, columns: Columns) -> str:
    """Says where in the file the prompts were found."""
    names = rows.listed(
        dict.fromkeys([*columns.task, *columns.choices, columns.simulated_user, *columns.attachments])
    )
    if rows.options.template is not None:
        if rows.layout:
            return f"{rows.layout}, each put into the template"
        gaps = sum(not all(map(row.text, columns.task)) for row in rows.entries)
        return f"from the template, filled with {names}" + (f" ({gaps:,} with an empty cell)" if gaps else "")
    if rows.entries[0].is_call:
        return "from logged calls"
    return rows.layout or f"from {names}"


def _description(rows: Rows, maker: _QuestionMaker) -> Iterator[str]:
    columns, questions = maker.columns, maker.questions.values()
    system = f", with system messages from {rows.listed([columns.system])}" if columns.system else ""
    yield f"{rows.path}: {counted(len(maker.tasks), 'prompt')}, {_prompts_origin(rows, columns)}{system}."

    origin = (
        rows.listed([columns.reference])
        or rows.listed(assertion_columns(rows.filled))
        or "the logged replies"
    )
    if maker.references_name_files:
        origin = f"the files that {origin} names"
    if maker.references.counted_from is not None:
        origin += f", which counts the choices from {maker.references.counted_from}"
    number = sum(question.reference is not None for question in questions)
    yield f"{counted(number, 'reference')}, from {origin}." if number else "No references."

    counts = {
        "check": sum(question.check is not None for question in questions),
        "grading note": sum(question.notes is not None for question in questions),
        "attachment": len({file.digest for question in questions for file in question.attachments}),
        "tool": len({tool.name for question in questions for tool in question.tools}),
        "output schema": sum(question.output_schema is not None for question in questions),
        "simulated user": sum(bool(question.simulated_user) for question in questions),
    }
    yield from (f"{counted(number, noun)}." for noun, number in counts.items() if number)
    yield from _about_turns(rows, maker)
    if maker.unsent:
        yield f"Assertions and vendors' own tools that are not used: {listed(map(excerpt, maker.unsent), 30)}."
    if stored := dict.fromkeys(title for question in questions for title in question.row):
        yield f"Stored with the run, since your code takes `row`: {listed(map(excerpt, stored), len(stored))}."
    else:
        yield from rows.unused(columns.used(rows))
    yield from rows.notes


def _about_turns(rows: Rows, maker: _QuestionMaker) -> Iterator[str]:
    logged = [reply for _, task in maker.tasks for _, _, reply in task.logged_turns]
    has_scripts = any(len(scripted_turns(row, maker.columns, rows.options)) > 1 for row in rows.entries)
    if rows.options.all_turns:
        if logged:
            yield f"Each of {counted(len(logged), 'assistant turn')} is a question."
    elif has_scripts:
        yield "Each is the first turn only: --turns all would ask the later ones too."
    elif len(logged) > sum(task.reply is not None for _, task in maker.tasks):
        yield f"Each conversation is one question: --turns all would test {counted(len(logged), 'turn')}."
    if not maker.columns.tools and any(reply.tool_calls for reply in logged):
        yield "No model can call the tools of these conversations: define them in a 'tools' column."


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
    lines = (
        textwrap.indent(f"[{label}] {shortened(text, _LONGEST_SHOWN)}", "  ") for label, text in parts if text
    )
    return "\n".join([f"The first request, for question {question.id}:", *lines])
