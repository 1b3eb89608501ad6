"""Answers that were written elsewhere, each matched to its question."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from botwell.datasets.attachments import Attach, AttachmentReader, by_name
from botwell.datasets.chats import content_text, read_messages
from botwell.datasets.columns import (
    ID_NAMES,
    KNOWN_NAMES,
    PROMPT_NAMES,
    REFERENCES,
    Columns,
    find_columns,
    trial_column,
    with_trial,
)
from botwell.datasets.files import Wanted, read_rows
from botwell.datasets.messages import Task, TaskReader, turn_id
from botwell.datasets.prompts import PromptFile, Reading, prompts_in
from botwell.datasets.rows import (
    CellText,
    Entry,
    Rows,
    as_text,
    field_name,
    filled_texts,
    is_filled,
    is_words,
    rows_of_items,
    spelt_out,
    unpacked,
)
from botwell.datasets.text import MEGABYTE
from botwell.datasets.usage import COSTS, LATENCIES, read_usage
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.record import Message, Question, ToolCall
from botwell.wording import counted, excerpt, listed

MAX_BYTES = 200 * MEGABYTE
MAX_ANSWERS = 200_000
MAX_AUTHORS = 1_000

# Only a model's output goes by these names. A whole reply comes before the answer that was taken from it.
_OUTPUTS = (
    *("model output", "model outputs", "model response", "model responses", "actual output"),
    *("generated answer", "generated text", "generation"),
    *("prediction", "predictions", "predicted answer", "pred"),
)
# A data set's right answers go by these too.
_ANSWERS = ("answer", "response", "reply", "output", "completion", "model answer")
_OTHER_OUTPUT = re.compile(
    r"(?!(?:expected|gold|golden|correct|incorrect|ideal|true|reference|best|preferred|target|has|num) )"
    r"(?:.* )?(?:answer|output|response|reply|completion|generation|generated|pred|prediction|predicted)s?"
)
_CONTEXTS = ("contexts", "retrieved contexts", "retrieval context", "context")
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

    def reader(self, attach: Attach = by_name, *, all_turns: bool = False) -> Callable[[Entry], Task]:
        """A row may have an id and no prompt."""
        if (columns := self.columns) is None:
            return lambda _: Task()
        read = TaskReader(columns, attach, all_turns=all_turns)
        return lambda entry: read(entry) if any(is_filled(entry[name]) for name in columns.task) else Task()


@dataclass(frozen=True)
class _Reply:
    """An answer, with all that its row says about its question."""

    message: Message
    row_id: str
    asked: tuple[Message, ...]
    likely_id: str = ""  # by its row's position, which decides only between equal turns


class _Index:
    """Finds the questions that a row may be the answer to."""

    def __init__(self, questions: Iterable[Question]) -> None:
        self.by_id = {question.id: question for question in questions}
        turns = (each.id for each in self.by_id.values() if each.cluster and "#" in each.id)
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
        return [each for each in found if _file_names(self.by_id[each].messages) in (names, [])]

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


def read_answers(
    path: Path,
    name: str | None,
    questions: Iterable[Question],
    *,
    attach: Sequence[str] = (),
    given: Sequence[Any] | None = None,
) -> AnswersFile:
    """An author is the row's own, else `name`, else the file's stem. `attach` is as for the prompts.

    Rows that are `given` from Python take the file's place.
    """
    index = _Index(questions)
    file = _read(path, given, attach, all_turns=bool(index.conversations))
    rows = file.rows
    _require_few_authors(rows, len(index.by_id))
    ids = _id_column(rows, {*index.by_id, *index.conversations})
    if not ids and not file.columns:
        raise InputError(
            f"{path} does not say which question each answer is for, and their order is not trusted. "
            f"{rows.found} Add an 'id' or a 'prompt' column."
        )
    answers: list[SuppliedAnswer] = []
    places: dict[tuple[str, str], str] = {}  # by author and question
    unmatched, empty, reworded, matched_by = [], [], [], set()
    retrieved = rows.first(_CONTEXTS)
    for (entry, replies), usage in zip(_replies(file, ids, index), read_usage(rows), strict=True):
        author = " ".join(entry.text("author").split()) or name or Path(path.name.removesuffix(".gz")).stem
        for reply in replies:
            answer = reply.message
            label = reply.row_id or (reply.asked[-1].content if reply.asked else answer.text)
            place = f"{entry.place.rpartition(', ')[2]} ({excerpt(label)})"
            question = index.match(entry.place, reply)
            if question is None:
                unmatched.append(place)
                continue
            if (author, question) in places:
                raise InputError(
                    f"{entry.place} answers question {question} for {author}, as {places[author, question]} does. "
                    "Remove one, or tell them apart in an 'author' column."
                )
            cost, latency = usage if len(replies) == 1 else (None, None)  # a conversation's are no turn's
            contexts = _contexts(entry[retrieved], index.by_id[question]) if reply is replies[-1] else ()
            answers.append(
                SuppliedAnswer(author, question, answer.content, cost, latency, answer.tool_calls, contexts)
            )
            places[author, question] = place
            matched_by.add("id" if reply.row_id == question else "prompt")
            if not answer.text.strip():
                empty.append(place)
            if reply.asked and question not in index.with_text(reply.asked):
                reworded.append(place)
    if not answers:
        raise InputError(
            f"No answer in {path} matches a question. Give each its question's id (such as "
            f"{listed(map(repr, list(index.by_id)[:3]))}) or its exact prompt. Where an id is a number, "
            f"a prompt beside it must agree too. {rows.found}"
        )
    live = (each for each in index.by_id.values() if each.later_turns or each.simulated_user)
    answered = {answer.question for answer in answers}
    doubts = {
        "Left out, since no question has its id or prompt": unmatched,
        "Counted as an F, since the answer is empty": empty,
        "Matched by id, though the prompt is not the question's": reworded,
        "One reply stands for a whole conversation": [each.id for each in live if each.id in answered],
    }
    warnings = [f"{path}: {doubt}: {listed(where)}." for doubt, where in doubts.items() if where]
    warnings += _doubts_by_author(answers, index)
    description = _description(file, answers, ids, matched_by, has_turns=bool(index.conversations))
    return AnswersFile(tuple(answers), description, warnings)


def questions_in(
    path: Path,
    *,
    check: str | None = None,
    all_turns: bool = False,
    attach: Sequence[str] = (),
    keep_rows: bool = False,
    given: Sequence[Any] | None = None,
) -> PromptFile:
    """The questions of an answers file that has its prompts, each once."""
    file = _read(path, given, attach, all_turns=all_turns)
    rows, columns = file.rows, file.columns
    if columns is None:
        raise InputError(
            f"{path} has no prompts. {rows.found} Add a 'prompt' column, or name the questions with --prompts."
        )
    by_turn = all_turns and not file.output  # a column answers only the last turn
    ids = _id_column(rows, ())
    trial = None if file.output else columns.trial
    read = file.reader(AttachmentReader(path.parent), all_turns=by_turn)
    distinct: dict[tuple[Any, ...], Entry] = {}
    for entry in rows.entries:
        wording = tuple((_digest(each), each.attachments) for each in read(entry).messages)
        distinct.setdefault((entry.text(ids), entry.text(trial), wording), entry)
    retrieved = {rows.first(_CONTEXTS)} - columns.used
    questions = replace(_about_questions(rows, file.output, *retrieved), entries=tuple(distinct.values()))
    reading = Reading(path.parent, None, check, by_turn, attach, keep_rows, with_answers=True)
    return prompts_in(questions, reading)


def _read(path: Path, given: Sequence[Any] | None, attach: Sequence[str], *, all_turns: bool) -> _File:
    needed = (*_OUTPUTS, *_ANSWERS, "messages", "conversation", "conversations")
    wanted = Wanted(needed, {*KNOWN_NAMES, "author", *COSTS, *LATENCIES}, MAX_BYTES, MAX_ANSWERS)
    if given is None:
        rows = read_rows(path, wanted)
    else:
        rows = rows_of_items(str(path), {f"{path}, row {n}": row for n, row in enumerate(given, 1)}, CellText)
    rows.require_some("answers", MAX_ANSWERS, "id,answer")
    _require_few_authors(rows, 1)
    output, columns = _answer_column(rows), None
    if rows.first(PROMPT_NAMES):
        present = [typed for typed in attach if field_name(typed) in rows.titles]
        columns = find_columns(_about_questions(rows, output), None, present, path.parent)
    file = _File(rows, output, columns)
    read = file.reader()
    if not output and not any(read(entry).reply for entry in rows.entries):
        if not any(read(entry).logged_turns for entry in rows.entries):
            raise InputError(f"{path} has no answers. {rows.found} Put 'answer' above them.")
        if not all_turns:
            raise InputError(
                f"No conversation in {path} ends with a reply of the assistant's, so it has no answers to them. "
                "Add --turns all, and each of its replies is one."
            )
    return file


def _replies(file: _File, ids: str | None, index: _Index) -> Iterator[tuple[Entry, list[_Reply]]]:
    """Each row with its answer, or with one for each turn where the questions are turns."""
    by_turn = bool(index.conversations) and not file.output
    read = file.reader(all_turns=by_turn)
    retrieved, trial = file.rows.first(_CONTEXTS), trial_column(file.rows)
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
        else:
            answer = _answer(entry, file.output) if file.output else task.reply or _NO_REPLY
            replies = [_Reply(answer, row_id, task.messages)]
        yield entry, replies


def _contexts(cell: Any, question: Question) -> tuple[str, ...]:
    texts = filled_texts(spelt_out(cell))
    if not texts or as_text(cell).strip() in question.text or "\n\n".join(texts) in question.text:
        return ()
    return texts


def _about_questions(rows: Rows, *columns: str | None) -> Rows:
    """Without these columns, and the others that are about an answer."""
    others = {*columns, rows.first(COSTS), rows.first(LATENCIES), "author", "score"}
    titles = {name: title for name, title in rows.titles.items() if name not in others}
    return replace(rows, titles=titles, task_columns=rows.task_columns - others)


def _require_few_authors(rows: Rows, questions: int) -> None:
    """Each author is a contestant, with a place for every question, answered or not."""
    authors = len({entry.text("author") for entry in rows.entries})
    if authors > MAX_AUTHORS or authors * questions > MAX_ANSWERS:
        raise InputError(
            f"{rows.source} has {counted(authors, 'author')}, each of them a contestant on every question. The "
            f"limit is {MAX_AUTHORS:,} authors, and {MAX_ANSWERS:,} answers with the missing ones. If the column "
            "'author' does not name contestants, remove it."
        )


def _answer_column(rows: Rows) -> str | None:
    """Never the key: beside a column that may hold outputs, `answer` is likely to hold the right answers."""
    output = rows.first(_OUTPUTS)
    named = [name for name in _ANSWERS if name in rows.filled]
    if output and named == ["answer"] and not rows.first(["author", *REFERENCES]):
        return output
    if output:
        named.append(output)
    elif named and not rows.first(REFERENCES):
        named += [name for name in rows.titles if name not in named and _OTHER_OUTPUT.fullmatch(name)]
    if len(named) > 1:
        raise InputError(
            f"{rows.source} could have its answers in any of {rows.named(named)}: {rows.named(named[:1])} may "
            f"hold the right answers and {rows.named(named[1:2])} the contestant's, or the other way round. "
            "Call the contestant's 'answer', the right ones 'reference', and remove or rename any others."
        )
    if not named and any(map(_first_choice, rows.column("choices"))):
        return "choices"
    return rows.first(named)


def _id_column(rows: Rows, question_ids: Container[str]) -> str | None:
    """The one that names most questions, since beside a question's id a plain `id` may be the answer's own."""
    return max(
        (name for name in ID_NAMES if name in rows.filled),
        key=lambda name: sum(entry.text(name) in question_ids for entry in rows.entries),
        default=None,
    )


def _digest(message: Message) -> bytes:
    """Of its words, however they are spaced."""
    return hashlib.sha256(" ".join(unicodedata.normalize("NFC", message.text).split()).encode()).digest()


def _file_names(messages: Iterable[Message]) -> list[str]:
    return [each.name for message in messages for each in message.attachments]


def _description(
    file: _File, answers: list[SuppliedAnswer], ids: str | None, matched_by: set[str], *, has_turns: bool
) -> str:
    rows = file.rows
    authors = listed(dict.fromkeys(answer.author for answer in answers))
    chats = "the logged replies" if has_turns else "the assistant's last turn"
    origin = rows.named([file.output]) if file.output else chats
    retrieved = rows.first(_CONTEXTS) if any(answer.contexts for answer in answers) else None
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
    """It may be JSON itself, or a message, or stand in a chat completion, as in the results of a batch."""
    value = entry[column]
    if dig(value, "status_code") not in (None, "200"):
        return _NO_REPLY
    choice = _first_choice(value if column == "choices" else dig(dig(value, "body") or value, "choices"))
    message = value if dig(value, "role") == "assistant" else dig(choice, "message")
    if message:
        return read_messages([message], entry.place)[-1]
    if choice:
        turn = dig(choice, "turns", 0)  # only the first is asked
        value = content_text(turn.get("content") if isinstance(turn, dict) else turn, entry.place)
    elif column.endswith("s") and is_words(value) and len(value) == 1:  # a list of one sample
        value = value[0]
    return Message("assistant", as_text(value))


def _first_choice(choices: Any) -> Any:
    """Of a chat completion, or of an answer to MT-bench or Arena-Hard."""
    choice = dig(unpacked(choices), 0)
    return choice if dig(choice, "message") or dig(choice, "turns") else None
