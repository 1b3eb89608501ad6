"""Answers that were written elsewhere, each matched to its question."""

import hashlib
import unicodedata
from collections import defaultdict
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
    Columns,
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
from botwell.datasets.messages import Task, TaskReader, turn_id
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
from botwell.wording import counted, excerpt, listed

MAX_BYTES = 200 * MEGABYTE
MAX_ANSWERS = 200_000
MAX_AUTHORS = 1_000

_NO_REPLY = Message("assistant", "")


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
class _File:
    rows: Rows
    output: str | None  # the column of answers, unless they are the replies in chats
    columns: Columns | None  # of the prompts, if it has any
    options: ReadOptions  # without the columns that this file does not have

    def reader(self, attach: Attach = by_name, *, all_turns: bool = False) -> Callable[[Entry], Task]:
        """A row may have an id and no prompt."""
        if (columns := self.columns) is None:
            return lambda _: Task()
        read = TaskReader(columns, attach, all_turns=all_turns)

        def task(entry: Entry) -> Task:
            try:
                return read(entry) if any(is_filled(entry[name]) for name in columns.task) else Task()
            except InputError:
                if entry.is_call:  # it is left out, and named where its question is read
                    return Task()
                raise

        return task


@dataclass(frozen=True)
class _Reply:
    """This is an answer, with all that its row says about its question."""

    message: Message
    row_id: str
    asked: tuple[Message, ...]
    likely_id: str = ""  # by its row's position, which decides only between equal turns


class _Index:
    """Finds the questions that a row may be the answer to."""

    def __init__(self, questions: Iterable[Question]) -> None:
        self.by_id = {question.id: question for question in questions}
        turns = (asked.id for asked in self.by_id.values() if asked.cluster and "#" in asked.id)
        self.conversations = {turn.rpartition("#")[0] for turn in turns}
        self._digest = cache(_digest)  # turns share their messages
        self._by_text: dict[tuple[bytes, ...], list[str]] = defaultdict(list)
        self._by_last: dict[tuple[bytes, ...], list[str]] = defaultdict(list)
        for question in self.by_id.values():
            self._by_text[self._wording(question.messages)].append(question.id)
            self._by_last[self._wording(question.messages[-1:])].append(question.id)

    def _wording(self, messages: Iterable[Message]) -> tuple[bytes, ...]:
        return tuple(map(self._digest, messages))

    def with_text(self, messages: Sequence[Message]) -> list[str]:
        """A log often lacks the system message that the prompts have, or has one of its own."""
        spoken = self._wording(message for message in messages if message.role != "system")
        found = (
            self._by_text.get(self._wording(messages))
            or self._by_text.get(spoken)
            or self._by_last.get(spoken, [])
        )
        if not (names := _file_names(messages)):
            return found
        return [asked for asked in found if _file_names(self.by_id[asked].messages) in (names, [])]

    def match(self, place: str, reply: _Reply) -> str | None:
        row_id, messages = reply.row_id, reply.asked
        if row_id == "0" and not messages and "0" not in self.by_id and "1" in self.by_id:
            raise InputError(
                f"{place} has the id 0, but the questions are numbered from 1. Give the answers their "
                "questions' ids, or a 'prompt' column."
            )
        found = self.with_text(messages) if messages else []
        # A number may be no more than a row's position, in a file that has since been sorted or added to.
        doubtful = row_id.partition("#")[0].isdecimal() and messages and row_id not in found
        if row_id in self.by_id and not doubtful:
            return row_id
        if reply.likely_id in found:
            return reply.likely_id
        if len(found) > 1:
            raise InputError(
                f"{place} matches {counted(len(found), 'question')} ({listed(found)}), which have the "
                "same prompt. Give the answers an 'id' column."
            )
        return found[0] if found else None


class _Matcher:
    """Gives each reply its question, and keeps the places of those that are in doubt."""

    def __init__(self, index: _Index, author: str, retrieved: str | None) -> None:
        self._index, self._author, self._retrieved = index, author, retrieved
        self._places: dict[tuple[str, str], str] = {}  # by author and question
        self.answers: list[SuppliedAnswer] = []
        self.unmatched, self.empty, self.reworded = list[str](), list[str](), list[str]()
        self.matched_by: set[str] = set()

    def add(
        self, entry: Entry, reply: _Reply, usage: tuple[float | None, float | None], *, has_contexts: bool
    ) -> None:
        author, answer = " ".join(entry.text("author").split()) or self._author, reply.message
        label = reply.row_id or (reply.asked[-1].content if reply.asked else answer.text)
        place = f"{entry.place.rpartition(', ')[2]} ({excerpt(label)})"
        if (question := self._index.match(entry.place, reply)) is None:
            self.unmatched.append(place)
            return
        if earlier := self._places.get((author, question)):
            raise InputError(
                f"{entry.place} answers question {question} for {author}, as {earlier} does. "
                "Remove one, or tell them apart in an 'author' column."
            )
        contexts = _contexts(entry[self._retrieved], self._index.by_id[question]) if has_contexts else ()
        self.answers.append(
            SuppliedAnswer(author, question, answer.content, *usage, answer.tool_calls, contexts)
        )
        self._places[author, question] = place
        self.matched_by.add("id" if reply.row_id == question else "prompt")
        if not answer.text.strip():
            self.empty.append(place)
        if reply.asked and question not in self._index.with_text(reply.asked):
            self.reworded.append(place)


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
    index = _Index(questions)
    file = _read(path, given, replace(ReadOptions(**reading), all_turns=bool(index.conversations)))
    rows = file.rows
    _require_few_authors(rows, len(index.by_id))
    ids = _id_column(file, {*index.by_id, *index.conversations})
    if not ids and not file.columns:
        raise InputError(
            f"{path} does not say which question each answer is for, and their order is not trusted. "
            f"{rows.found} Add an 'id' or a 'prompt' column, or name one with --column."
        )
    matcher = _Matcher(index, name or Path(path.name.removesuffix(".gz")).stem, rows.first(CONTEXTS))
    for (entry, replies), usage in zip(_replies(file, ids, index), read_usage(rows), strict=True):
        for reply in replies:
            # A conversation's cost and latency are no turn's, unless it is one logged call, which made the last.
            is_last = reply is replies[-1]
            is_measured = len(replies) == 1 or (entry.is_call and is_last)
            matcher.add(entry, reply, usage if is_measured else (None, None), has_contexts=is_last)
    answers = matcher.answers
    if not answers:
        raise InputError(
            f"No answer in {path} matches a question. Give each its question's id (such as "
            f"{listed(map(repr, list(index.by_id)[:3]))}) or its exact prompt. Where an id is a number, "
            f"a prompt beside it must agree too. {rows.found}"
        )
    live = (asked for asked in index.by_id.values() if asked.later_turns or asked.simulated_user)
    answered = {answer.question for answer in answers}
    doubts = {
        "Left out, since no question has its id or prompt": matcher.unmatched,
        "Counted as an F, since the answer is empty": matcher.empty,
        "Matched by id, though the prompt is not the question's": matcher.reworded,
        "One reply stands for a whole conversation": [asked.id for asked in live if asked.id in answered],
    }
    warnings = [f"{path}: {doubt}: {listed(where)}." for doubt, where in doubts.items() if where]
    warnings += [*_doubts_by_author(answers, index), *unread_calls(rows.unread)]
    description = _description(file, answers, ids, matcher.matched_by, has_turns=bool(index.conversations))
    return AnswersFile(tuple(answers), description, warnings)


def questions_in(path: Path, given: Sequence[Any] | None = None, **reading: Any) -> PromptFile:
    """Returns the questions of an answers file that has its prompts, each once."""
    options = ReadOptions(**reading)
    file = _read(path, given, options)
    for role, _ in options.columns:  # with no other file, each column that is named must be in this one
        named_columns(file.rows, options, role)
    rows, columns = file.rows, file.columns
    if columns is None:
        raise InputError(
            f"{path} has no prompts. {rows.found} Add a 'prompt' column, name one with --column prompt=NAME, "
            "or name the questions with --prompts."
        )
    by_turn = options.all_turns and not file.output  # a column answers only the last turn
    ids = _id_column(file, ())
    trial = None if file.output else columns.trial
    read = file.reader(AttachmentReader(path.parent), all_turns=by_turn)
    distinct: dict[tuple[Any, ...], Entry] = {}
    for entry in rows.entries:
        asked = () if entry.is_call and entry.text(ids) else read(entry).messages
        wording = tuple((_digest(message), message.attachments) for message in asked)
        distinct.setdefault((entry.text(ids), entry.text(trial), wording), entry)
    retrieved = {rows.first(CONTEXTS)} - columns.used
    questions = replace(_about_questions(rows, file.output, *retrieved), entries=tuple(distinct.values()))
    return prompts_in(questions, _for_questions(replace(options, all_turns=by_turn), questions), path.parent)


def _for_questions(options: ReadOptions, rows: Rows) -> ReadOptions:
    """Keeps what applies to the rows, since `--column` and `--attach` may be meant for another file."""
    columns = [
        (role, title) for role, title in options.columns if not title or field_name(title) in rows.titles
    ]
    attach = [title for title in options.attach if field_name(title) in rows.titles]
    return replace(options, columns=columns, attach=attach, with_answers=True)


def _read(path: Path, given: Sequence[Any] | None, options: ReadOptions) -> _File:
    if given is None:
        rows = read_rows(path, {*KNOWN_NAMES, *COSTS, *LATENCIES}, options, MAX_BYTES, MAX_ANSWERS)
    else:
        items = ((f"{path}, row {number}", row) for number, row in enumerate(given, 1))
        rows = rows_of_items(str(path), items, options, MAX_ANSWERS)
    rows.require_some("answers", MAX_ANSWERS, "id,answer")
    _require_few_authors(rows, 1)
    output, columns = _answer_column(rows, options), None
    asking = _about_questions(rows, output)
    options = _for_questions(options, asking)
    has_template = (
        options.template is not None and placeholders(options.template).keys() <= asking.titles.keys()
    )
    if has_template or asking.first(PROMPT_NAMES) or named_columns(asking, options, "prompt"):
        columns = find_columns(
            asking, options if has_template else replace(options, template=None), path.parent
        )
    file = _File(rows, output, columns, options)
    read = file.reader()
    if not output and not any(read(entry).reply for entry in rows.entries):
        if not any(read(entry).logged_turns for entry in rows.entries):
            if columns and rows.entries[0].is_call:
                TaskReader(columns)(rows.entries[0])  # it raises the cause, where that is the call's form
            raise InputError(
                f"{path} has no answers. {rows.found} Name their column with --column answer=NAME."
            )
        if not options.all_turns:
            raise InputError(
                f"No conversation in {path} ends with a reply of the assistant's, so it has no answers to them. "
                "Add --turns all, and each of its replies is one."
            )
    return file


def _replies(file: _File, ids: str | None, index: _Index) -> Iterator[tuple[Entry, list[_Reply]]]:
    """Gives each row with its answer, or with one for each turn where the questions are turns."""
    by_turn = bool(index.conversations) and not file.output
    read = file.reader(all_turns=by_turn)
    retrieved, trial = file.rows.first(CONTEXTS), trial_column(file.rows)
    for number, entry in enumerate(file.rows.entries, 1):
        task = read(entry)
        if retrieved and task.messages and not index.with_text(task.messages):  # they are the answer's own
            task = read(replace(entry, values=entry.values | {retrieved: None}))
        row_id = with_trial(entry.text(ids), entry, trial)
        if row_id not in index.by_id and row_id not in index.conversations:
            row_id = entry.text(ids)
        if by_turn and (turns := task.logged_turns):
            replies = [
                _Reply(reply, row_id and turn_id(row_id, n), task.messages[:at], turn_id(str(number), n))
                for n, at, reply in turns
            ]
        elif entry.is_call and not (file.output or task.reply):  # a log without the reply is no empty answer
            replies = []
        else:
            answer = _answer(entry, file.output) if file.output else task.reply or _NO_REPLY
            replies = [_Reply(answer, row_id, task.messages)]
        yield entry, replies


def _contexts(cell: Any, question: Question) -> tuple[str, ...]:
    texts = filled_texts(unpacked(cell))
    if not texts or as_text(cell).strip() in question.text or "\n\n".join(texts) in question.text:
        return ()
    return texts


def _about_questions(rows: Rows, *columns: str | None) -> Rows:
    """Leaves out these columns, and the others that are about an answer."""
    others = {*columns, rows.first(COSTS), rows.first(LATENCIES), "author", "score"}
    return rows.without(others)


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


def _id_column(file: _File, question_ids: Container[str]) -> str | None:
    """Takes the one that names most questions, since beside a question's id a plain `id` may be the answer's own."""
    rows = file.rows
    if named := named_columns(rows, file.options, "id"):
        return named[0]
    return max(
        (name for name in ID_NAMES if name in rows.filled),
        key=lambda name: sum(entry.text(name) in question_ids for entry in rows.entries),
        default=None,
    )


def _digest(message: Message) -> bytes:
    """Hashes its words, however they are spaced."""
    return hashlib.sha256(" ".join(unicodedata.normalize("NFC", message.text).split()).encode()).digest()


def _file_names(messages: Iterable[Message]) -> list[str]:
    return [file.name for message in messages for file in message.attachments]


def _description(
    file: _File, answers: list[SuppliedAnswer], ids: str | None, matched_by: set[str], *, has_turns: bool
) -> str:
    rows = file.rows
    authors = listed(dict.fromkeys(answer.author for answer in answers))
    chats = "the logged replies" if has_turns else "the assistant's last turn"
    origin = rows.named([file.output]) if file.output else chats
    retrieved = rows.first(CONTEXTS) if any(answer.contexts for answer in answers) else None
    if retrieved:
        origin += f", with contexts from {rows.named([retrieved])}"
    sentences = [
        f"{rows.source}: {counted(len(answers), 'answer')} by {authors}, from {origin},",
        f"matched by {' or '.join(sorted(matched_by))}.",
    ]
    if not rows.first(COSTS):
        sentences.append("Their cost is unknown.")
    used = {ids, retrieved, *(file.columns.used if file.columns else ())}
    return " ".join([*sentences, *_about_questions(rows, file.output).unused(used), *rows.notes])


def _doubts_by_author(answers: Iterable[SuppliedAnswer], index: _Index) -> Iterator[str]:
    by_author: dict[str, dict[str, str]] = defaultdict(dict)
    for answer in answers:
        by_author[answer.author][answer.question] = answer.text.strip()
    for author, own in by_author.items():
        if missing := [question for question in index.by_id if question not in own]:
            yield f"{author} has no answer to {counted(len(missing), 'question')}: {listed(missing)}."
        if all(text == index.by_id[question].reference for question, text in own.items()):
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
