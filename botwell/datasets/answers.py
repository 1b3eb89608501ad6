"""Answers that were written elsewhere, each matched to its question."""

import hashlib
import unicodedata
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from botwell.datasets.attachments import Attach, AttachmentReader, by_name
from botwell.datasets.chats import content_text, is_certain_reply, read_reply
from botwell.datasets.columns import (
    CONTEXTS,
    ID_NAMES,
    KNOWN_NAMES,
    NAMES,
    PROMPT_NAMES,
    ambiguous,
    column_for,
    find_columns,
    named_columns,
    output_columns,
    placeholders,
    trial_column,
    with_trial,
)
from botwell.datasets.files import ReadOptions, read_rows, rows_of_items
from botwell.datasets.messages import RowTask, TaskReader, turn_id
from botwell.datasets.prompts import PromptFile, prompts_in, unread_calls
from botwell.datasets.rows import (
    Entry,
    Rows,
    as_text,
    field_name,
    filled_texts,
    is_filled,
    is_words,
    unpacked,
)
from botwell.datasets.text import MEGABYTE
from botwell.datasets.tools import sendable
from botwell.datasets.usage import COSTS, LATENCIES, read_usage
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.record import Message, Question, ToolCall
from botwell.wording import counted, excerpt, grouped, listed

MAX_BYTES = 200 * MEGABYTE
MAX_ANSWERS = 200_000
MAX_AUTHORS = 1_000

_UNMATCHED = "Left out, since no question has its id or prompt"
_EMPTY = "Counted as an F, since the answer is empty"
_REWORDED = "Matched by id, though the prompt is not the question's"


@dataclass(frozen=True)
class SuppliedAnswer:
    author: str
    question: str  # its id
    text: str  # an empty one is an F
    cost: float | None  # US dollars
    latency: float | None  # seconds
    tool_calls: tuple[ToolCall, ...] = ()
    contexts: tuple[str, ...] = ()  # what its writer retrieved, and the question does not hold


@dataclass(frozen=True)
class AnswersFile:
    answers: tuple[SuppliedAnswer, ...]
    description: str
    warnings: list[str]


@dataclass(frozen=True)
class _Reply:
    """This is an answer, with all that its row says about its question."""

    entry: Entry
    message: Message
    row_id: str
    asked: tuple[Message, ...]
    usage: tuple[float | None, float | None] = (None, None)
    contexts: Any = None
    likely_id: str = ""  # by its row's position, which decides only between equal turns


class _AnswerRows:
    """Holds a file's rows, and which of their columns are answers, prompts and ids."""

    def __init__(self, path: Path, given: Sequence[Any] | None, options: ReadOptions) -> None:
        if given is None:
            rows = read_rows(path, {*KNOWN_NAMES, *COSTS, *LATENCIES}, options, MAX_BYTES, MAX_ANSWERS)
        else:
            items = ((f"{path}, row {number}", row) for number, row in enumerate(given, 1))
            rows = rows_of_items(str(path), items, options, MAX_ANSWERS)
        rows.require_some("answers", MAX_ANSWERS, "id,answer")
        _require_few_authors(rows, 1)
        self.rows, self.retrieved = rows, rows.first(CONTEXTS)
        self.output = _answer_column(rows, options)  # None where the answers are the replies in chats
        self.asking = rows.without({self.output, rows.first(COSTS), rows.first(LATENCIES), "author", "score"})
        self.options = _for_questions(options, self.asking)
        has_prompts = (
            self.options.template or self.asking.first(PROMPT_NAMES) or "prompt" in dict(self.options.columns)
        )
        self.columns = find_columns(self.asking, self.options, path.parent) if has_prompts else None
        if not self.output:
            self._require_replies()

    def tasks(self, attach: Attach = by_name, *, all_turns: bool = False) -> Callable[[Entry], RowTask]:
        """Returns a reader of what a row asks. A row may have an id and no prompt."""
        if (columns := self.columns) is None:
            return lambda _: RowTask()
        read = TaskReader(columns, attach, all_turns=all_turns)

        def task(entry: Entry) -> RowTask:
            try:
                return read(entry) if any(is_filled(entry[name]) for name in columns.task) else RowTask()
            except InputError:
                if entry.is_call:  # it is left out, and named where its question is read
                    return RowTask()
                raise

        return task

    def id_column(self, question_ids: Container[str] = ()) -> str | None:
        """Takes the one that names most questions, since a plain `id` may be the answer's own."""
        rows = self.rows
        return max(
            named_columns(rows, self.options, "id") or (name for name in ID_NAMES if name in rows.filled),
            key=lambda name: sum(entry.text(name) in question_ids for entry in rows.entries),
            default=None,
        )

    def replies(self, ids: str | None, matcher: "_Matcher") -> Iterator[_Reply]:
        """Gives each row's answer, or one for each of its turns where the questions are turns."""
        by_turn = matcher.has_turns and not self.output
        read, trial = self.tasks(all_turns=by_turn), trial_column(self.rows)
        for number, (entry, usage) in enumerate(
            zip(self.rows.entries, read_usage(self.rows), strict=True), 1
        ):
            task, contexts = read(entry), entry[self.retrieved]
            if contexts and not matcher.with_text(task.messages):  # they are the answer's own
                task = read(replace(entry, values=entry.values | {str(self.retrieved): None}))
            if (row_id := with_trial(entry.text(ids), entry, trial)) not in matcher.ids:
                row_id = entry.text(ids)
            if by_turn and (turns := task.logged_turns):
                *earlier, last = (
                    _Reply(
                        entry,
                        reply,
                        row_id and turn_id(row_id, n),
                        task.messages[:at],
                        likely_id=turn_id(str(number), n),
                    )
                    for n, at, reply in turns
                )
                # A conversation's cost and latency are no turn's, but a logged call's are its last turn's.
                yield from earlier
                yield replace(
                    last, contexts=contexts, usage=usage if entry.is_call or not earlier else last.usage
                )
            elif self.output or task.reply or not entry.is_call:  # a log without the reply is no empty answer
                answer = (
                    _answer(entry, self.output) if self.output else task.reply or Message("assistant", "")
                )
                yield _Reply(entry, answer, row_id, task.messages, usage, contexts)

    def _require_replies(self) -> None:
        rows, read = self.rows, self.tasks()
        if any(read(entry).reply for entry in rows.entries):
            return
        if not any(read(entry).logged_turns for entry in rows.entries):
            if self.columns and rows.entries[0].is_call:
                TaskReader(self.columns)(
                    rows.entries[0]
                )  # it raises the cause, where that is the call's form
            raise InputError(
                f"{rows.source} has no answers. {rows.found} Name their column with --column answer=NAME."
            )
        if not self.options.all_turns:
            raise InputError(
                f"No conversation in {rows.source} ends with a reply of the assistant's, so it has no answers to them. "
                "Add --turns all, and each of its replies is one."
            )


class _Matcher:
    """Gives each reply its question, by its id or else by its prompt, and keeps the places of those in doubt."""

    def __init__(self, questions: Iterable[Question]) -> None:
        self.questions = {question.id: question for question in questions}
        logs = {asked.id.rpartition("#")[0] for asked in self.questions.values() if asked.cluster} - {""}
        self.ids, self.has_turns = {*self.questions, *logs}, bool(logs)
        self.answers: dict[tuple[str, str], SuppliedAnswer] = {}  # by author and question
        self.doubts: dict[str, list[str]] = {_UNMATCHED: [], _EMPTY: [], _REWORDED: []}
        self.matched_by: set[str] = set()
        self._digest = cache(_digest)  # turns share their messages
        self._by_text, self._by_spoken = (
            grouped((self._wording(asked.messages, left_out), asked.id) for asked in self.questions.values())
            for left_out in ("", "system")
        )

    def _wording(self, messages: Sequence[Message], left_out: str = "system") -> tuple[bytes, ...]:
        return tuple(self._digest(message) for message in messages if message.role != left_out)

    def with_text(self, messages: Sequence[Message]) -> list[str]:
        """A log often lacks the prompts' system message or has its own, so that only tells equal prompts apart."""
        found = self._by_text.get(self._wording(messages, "")) or self._by_spoken.get(
            self._wording(messages), []
        )
        if names := _file_names(messages):
            return [asked for asked in found if _file_names(self.questions[asked].messages) in (names, [])]
        return found if messages else []

    def add(self, reply: _Reply, author: str) -> None:
        entry, answer, found = reply.entry, reply.message, self.with_text(reply.asked)
        label = reply.row_id or (reply.asked[-1].content if reply.asked else answer.text)
        place = f"{entry.place.rpartition(', ')[2]} ({excerpt(label)})"
        if (question := self._question(reply, found)) is None:
            self.doubts[_UNMATCHED].append(place)
            return
        if (author, question) in self.answers:
            raise InputError(
                f"{entry.place} answers question {question} for {author}, as an earlier row does. "
                "Remove one, or tell them apart in an 'author' column."
            )
        contexts = _contexts(reply.contexts, self.questions[question])
        self.answers[author, question] = SuppliedAnswer(
            author, question, answer.content, *reply.usage, answer.tool_calls, contexts
        )
        self.matched_by.add("id" if reply.row_id == question else "prompt")
        if not answer.text.strip():
            self.doubts[_EMPTY].append(place)
        if reply.asked and question not in found:
            self.doubts[_REWORDED].append(place)

    def _question(self, reply: _Reply, found: list[str]) -> str | None:
        """`found` are the questions that have the reply's prompt."""
        row_id, place = reply.row_id, reply.entry.place
        if row_id == "0" and not reply.asked and "0" not in self.ids and "1" in self.ids:
            raise InputError(
                f"{place} has the id 0, but the questions are numbered from 1. Give the answers their "
                "questions' ids, or a 'prompt' column."
            )
        # A number may be no more than a row's position, in a file that has since been sorted or added to.
        is_doubtful = row_id.partition("#")[0].isdecimal() and reply.asked and row_id not in found
        if row_id in self.questions and not is_doubtful:
            return row_id
        if reply.likely_id in found:
            return reply.likely_id
        if len(found) > 1:
            raise InputError(
                f"{place} matches {counted(len(found), 'question')} ({listed(found)}), which have the "
                "same prompt. Give the answers an 'id' column."
            )
        return found[0] if found else None


def read_answers(
    path: Path,
    name: str | None,
    questions: Iterable[Question],
    given: Sequence[Any] | None = None,
    **reading: Any,
) -> AnswersFile:
    """An author is the row's own, else `name`, else the file's stem.

    Rows that are `given` from Python take the file's place. The keywords are the fields of `ReadOptions`.
    """
    matcher = _Matcher(questions)
    file = _AnswerRows(path, given, replace(ReadOptions(**reading), all_turns=matcher.has_turns))
    rows, ids = file.rows, file.id_column(matcher.ids)
    _require_few_authors(rows, len(matcher.questions))
    if not ids and not file.columns:
        raise InputError(
            f"{path} does not say which question each answer is for, and their order is not trusted. "
            f"{rows.found} Add an 'id' or a 'prompt' column, or name one with --column."
        )
    name = name or Path(path.name.removesuffix(".gz")).stem
    for reply in file.replies(ids, matcher):
        matcher.add(reply, " ".join(reply.entry.text("author").split()) or name)
    if not (answers := tuple(matcher.answers.values())):
        raise InputError(
            f"No answer in {path} matches a question. Give each its question's id (such as "
            f"{listed(map(repr, list(matcher.questions)[:3]))}) or its exact prompt. Where an id is a number, "
            f"a prompt beside it must agree too. {rows.found}"
        )
    warnings = [f"{path}: {doubt}: {listed(where)}." for doubt, where in matcher.doubts.items() if where]
    warnings += [*_doubts_by_author(answers, matcher.questions), *unread_calls(rows.unread)]
    return AnswersFile(answers, _description(file, answers, ids, matcher.matched_by), warnings)


def questions_in(path: Path, given: Sequence[Any] | None = None, **reading: Any) -> PromptFile:
    """Returns the questions of an answers file that has its prompts, each once."""
    options = ReadOptions(**reading)
    file = _AnswerRows(path, given, options)
    rows, columns = file.rows, file.columns
    for role, _ in options.columns:  # with no other file, each column that is named must be in this one
        named_columns(rows, options, role)
    if columns is None:
        raise InputError(
            f"{path} has no prompts. {rows.found} Add a 'prompt' column, name one with --column prompt=NAME, "
            "or name the questions with --prompts."
        )
    by_turn = options.all_turns and not file.output  # a column answers only the last turn
    ids, trial = file.id_column(), None if file.output else columns.trial
    read = file.tasks(AttachmentReader(path.parent), all_turns=by_turn)
    distinct: dict[tuple[Any, ...], Entry] = {}
    for entry in rows.entries:
        asked = () if entry.is_call and entry.text(ids) else read(entry).messages
        wording = tuple((_digest(message), message.attachments) for message in asked)
        distinct.setdefault((entry.text(ids), entry.text(trial), wording), entry)
    questions = replace(
        file.asking.without({file.retrieved} - columns.used), entries=tuple(distinct.values())
    )
    return prompts_in(
        questions, replace(file.options, all_turns=by_turn, template=options.template), path.parent
    )


def _for_questions(options: ReadOptions, rows: Rows) -> ReadOptions:
    """Keeps what applies to the rows, since `--column`, `--attach` and `--template` may be for another file."""
    columns = [
        (role, title) for role, title in options.columns if not title or field_name(title) in rows.titles
    ]
    attach = [title for title in options.attach if field_name(title) in rows.titles]
    template = options.template if placeholders(options.template or "").keys() <= rows.titles.keys() else None
    return replace(options, columns=columns, attach=attach, template=template, with_answers=True)


def _contexts(cell: Any, question: Question) -> tuple[str, ...]:
    texts = filled_texts(unpacked(cell))
    if not texts or as_text(cell).strip() in question.text or "\n\n".join(texts) in question.text:
        return ()
    return texts


def _require_few_authors(rows: Rows, questions: int) -> None:
    """Each author is a contestant, with a place for every question, answered or not."""
    authors = len({entry.text("author") for entry in rows.entries})
    if authors > MAX_AUTHORS or authors * questions > MAX_ANSWERS:
        raise InputError(
            f"{rows.source} has {counted(authors, 'author')}, each of them a contestant on every question. The "
            f"limit is {MAX_AUTHORS:,} authors, and {MAX_ANSWERS:,} answers with the missing ones. If the column "
            "'author' does not name contestants, remove it."
        )


def _answer_column(rows: Rows, options: ReadOptions) -> str | None:
    """Beside a model's output, `answer` is the key. Where the file has another key, it could be either."""
    output = column_for(rows, options, "answer", [*NAMES["answer"], *output_columns(rows)])
    if any(role == "answer" for role, _ in options.columns):
        return output
    if output is None:
        return "choices" if any(map(_first_choice, rows.column("choices"))) else None
    free = rows.without({output, *(field_name(title) for _, title in options.columns)})
    has_key = free.first([*NAMES["reference"][0], *NAMES["reference"][1]]) or "reference" in dict(
        options.columns
    )
    plain = NAMES["answer"][2]
    if output not in plain:
        rivals = [name for name in plain if name != "answer" or has_key or "author" in rows.filled]
    else:  # beside a column such as `gpt4_output`, a plain name may hold the right answers
        endings = tuple(f" {name}" for name in (*plain, "pred", "prediction"))
        rivals = [] if has_key else [name for name in free.titles if name.removesuffix("s").endswith(endings)]
    if rivals := [name for name in rivals if name in free.titles and name not in NAMES["reference"][2][1:]]:
        raise ambiguous(rows, "answer", [output, *rivals])
    return output


def _digest(message: Message) -> bytes:
    """Hashes its words, however they are spaced."""
    return hashlib.sha256(" ".join(unicodedata.normalize("NFC", message.text).split()).encode()).digest()


def _file_names(messages: Iterable[Message]) -> list[str]:
    return [file.name for message in messages for file in message.attachments]


def _description(
    file: _AnswerRows, answers: Sequence[SuppliedAnswer], ids: str | None, matched_by: set[str]
) -> str:
    rows = file.rows
    authors = listed(dict.fromkeys(answer.author for answer in answers))
    origin = rows.named([file.output]) if file.output else "the logged replies"
    if file.retrieved and any(answer.contexts for answer in answers):
        origin += f", with contexts from {rows.named([file.retrieved])}"
    sentences = [
        f"{rows.source}: {counted(len(answers), 'answer')} by {authors}, from {origin},",
        f"matched by {' or '.join(sorted(matched_by))}.",
    ]
    if not rows.first(COSTS):
        sentences.append("Their cost is unknown.")
    used = {ids, file.retrieved, *(file.columns.used if file.columns else ())}
    return " ".join([*sentences, *file.asking.unused(used), *rows.notes])


def _doubts_by_author(answers: Iterable[SuppliedAnswer], questions: dict[str, Question]) -> Iterator[str]:
    for author, own in grouped((answer.author, answer) for answer in answers).items():
        answered = {answer.question for answer in own}
        if missing := [question for question in questions if question not in answered]:
            yield f"{author} has no answer to {counted(len(missing), 'question')}: {listed(missing)}."
        if all(answer.text.strip() == questions[answer.question].reference for answer in own):
            yield (
                f"Each answer by {author} is also its question's reference, which graders take to be right. "
                "If the prompts and the answers are one file, leave --prompts out."
            )


def _answer(entry: Entry, column: str) -> Message:
    """It may be text or JSON, or stand in an envelope, as in the results of a batch."""
    value, inner = entry[column], unpacked(entry[column])
    if column == "choices" and (turn := dig(_first_choice(value), "turns", 0)):  # only the first is asked
        value = content_text(turn.get("content") if isinstance(turn, dict) else turn, entry.place)
    elif column == "result" and (calls := _bfcl_calls(value)):
        return Message("assistant", "", calls)
    elif is_certain_reply(inner) or (column == "choices" and dig(inner, 0, "message")):
        return read_reply(inner, entry.place)
    elif column.endswith("s") and is_words(value) and len(value) == 1:  # a list of one sample
        value = value[0]
    return Message("assistant", as_text(value))


def _bfcl_calls(value: Any) -> tuple[ToolCall, ...]:
    """BFCL's results list each call as an object of one key, which is the tool's name."""
    if not isinstance(value, list) or not all(isinstance(call, dict) and len(call) == 1 for call in value):
        return ()
    return tuple(
        ToolCall(sendable(name), as_text(arguments)) for call in value for name, arguments in call.items()
    )


def _first_choice(choices: Any) -> Any:
    """Returns the first choice of a chat completion, or of an answer to MT-bench or Arena-Hard."""
    choice = dig(unpacked(choices), 0)
    return choice if dig(choice, "message") or dig(choice, "turns") else None
