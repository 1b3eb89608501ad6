"""Answers that were written elsewhere, each matched to its question."""

import unicodedata
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from botwell.datasets.attachments import short_name
from botwell.datasets.chats import content_text, read_reply, reply_in
from botwell.datasets.columns import (
    CONTEXTS,
    ID_NAMES,
    NAMES,
    PROMPT_NAMES,
    ambiguous,
    column_for,
    find_columns,
    named_columns,
    output_groups,
    with_trial,
)
from botwell.datasets.files import read_rows
from botwell.datasets.prompts import PromptFile, prompts_in, unread_calls
from botwell.datasets.rows import (
    ReadOptions,
    Row,
    Rows,
    as_text,
    field_name,
    filled_texts,
    first_of,
    is_texts,
    numbers_in,
    placeholders,
    unpacked,
)
from botwell.datasets.tasks import RowTask, read_task
from botwell.datasets.text import MEGABYTE, located
from botwell.datasets.tools import sendable
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.record import Message, Question, ToolCall
from botwell.wording import counted, excerpt, grouped, listed

MAX_BYTES = 200 * MEGABYTE
MAX_ANSWERS = 200_000
MAX_AUTHORS = 1_000

_COSTS = ("cost", "cost usd")
_LATENCIES = ("latency", "latency s", "latency seconds", "latency ms", "latencyms")
_UNKNOWN = ("", "n/a", "#n/a", "na", "nan", "null", "none", "unknown", "-", "–", "—", "?")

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


class _AnswerRows:
    """Holds a file's rows, and which of their columns are answers, prompts and ids."""

    def __init__(self, path: Path, given: Sequence[Any] | None, options: ReadOptions) -> None:
        self.rows = rows = read_rows(
            path, given, options, noun="answers", max_rows=MAX_ANSWERS, max_bytes=MAX_BYTES, names=_LATENCIES
        )
        self.output = _answer_column(rows)  # It is None where the answers are the replies in chats.
        self.retrieved, self.cost, self.latency = map(rows.first, (CONTEXTS, _COSTS, _LATENCIES))
        cells = {row.text(name).strip("$ \xa0") for row in rows.entries for name in (self.cost, self.latency)}
        self._numbers = numbers_in(cells)
        # `--column`, `--attach` and `--template` may be meant for the prompts' own file.
        titles, options = rows.without([self.output]).titles.keys(), rows.options
        options = replace(
            options,
            columns=[
                (role, title) for role, title in options.columns if not title or field_name(title) in titles
            ],
            attach=[title for title in options.attach if field_name(title) in titles],
            template=options.template if placeholders(options.template or "").keys() <= titles else None,
            all_turns=options.all_turns and not self.output,  # A column answers only the last turn.
            with_answers=True,
        )
        self.asking = replace(
            rows.without([self.output, self.cost, self.latency, "author", "score"]), options=options
        )
        has_prompts = options.template or options.titles_for("prompt") or self.asking.first(PROMPT_NAMES)
        self.columns = find_columns(self.asking) if has_prompts else None

    def task(self, row: Row) -> RowTask:
        """Returns what a row asks. A row may have an id and no prompt."""
        try:
            if self.columns and any(map(row.text, self.columns.task)):
                return read_task(row, self.columns, self.asking.options)
        except InputError:
            if not row.is_call:  # A call is left out, and named where its question is read.
                raise
        return RowTask()

    def id_column(self, question_ids: Container[str] = ()) -> str | None:
        """Finds the column of ids that names most questions, since a plain `id` may be the answer's own."""
        return max(
            named_columns(self.asking, "id") or (name for name in ID_NAMES if name in self.rows.filled),
            key=lambda name: sum(row.text(name) in question_ids for row in self.rows.entries),
            default=None,
        )

    def usage(self, row: Row, column: str | None) -> float | None:
        """Reads a cost in US dollars, or a latency in seconds."""
        typed, in_ms = row.text(column).strip("$ \xa0"), str(column).endswith("ms")
        if typed.casefold() in _UNKNOWN:
            return None
        number = self._numbers.get(typed, -1)
        # Few replies take 1.234 ms, so that point may well mark thousands.
        if number < 0 or (in_ms and 1 <= number < 10 and len(typed) == len("1.234")):
            raise InputError(
                f"the {column} is {excerpt(typed)}. Write a plain number from 0 up, such as 0.25, "
                "with costs in US dollars and latencies in seconds, or leave it empty if it is unknown."
            )
        return number / 1000 if in_ms else number


class _Matcher:
    """Gives each answer its question, by its id or else by its prompt, and keeps the places of those in doubt."""

    def __init__(self, questions: Iterable[Question]) -> None:
        self.questions = {question.id: question for question in questions}
        self.conversations = {
            asked.id.rpartition("#")[0] for asked in self.questions.values() if asked.cluster
        } - {""}
        self.ids = {*self.questions, *self.conversations}
        self.answers: dict[tuple[str, str], SuppliedAnswer] = {}  # by author and question
        self.doubts: dict[str, list[str]] = {_UNMATCHED: [], _EMPTY: [], _REWORDED: []}
        self._authors: dict[str, str] = {}  # each name as it is first spelt
        self._by_words, self._by_spoken_words = (
            grouped((_wording(asked.messages, left_out), asked.id) for asked in self.questions.values())
            for left_out in ("", "system")
        )

    def with_prompt(self, messages: Sequence[Message]) -> list[str]:
        """Returns the ids of the questions that ask this.

        A log often lacks the prompts' system message or has its own, so that only tells equal prompts apart.
        """
        found = self._by_words.get(_wording(messages, "")) or self._by_spoken_words.get(
            _wording(messages, "system"), []
        )
        if names := _file_names(messages):
            return [asked for asked in found if _file_names(self.questions[asked].messages) in (names, [])]
        return found if messages else []

    def add(self, row: Row, answer: SuppliedAnswer, asked: Sequence[Message]) -> None:
        """Takes an answer whose `question` is still the id that its row gives, if any."""
        # A slip in letter case must not split one author's answers between two contestants.
        author_key = unicodedata.normalize("NFKC", answer.author).casefold()
        answer = replace(answer, author=self._authors.setdefault(author_key, answer.author))
        found = self.with_prompt(asked)
        label = answer.question or (asked[-1].content if asked else answer.text)
        place = f"{row.place.rpartition(', ')[2]} ({excerpt(label)})"
        if (question := self._question(answer.question, found, has_prompt=bool(asked))) is None:
            self.doubts[_UNMATCHED].append(place)
            return
        if (answer.author, question) in self.answers:
            raise InputError(
                f"it answers question {question} for {answer.author}, as an earlier row does. "
                "Remove one, or tell them apart in an 'author' column."
            )
        is_asked_with = answer.contexts and all(
            text in self.questions[question].text for text in answer.contexts
        )
        contexts = () if is_asked_with else answer.contexts
        self.answers[answer.author, question] = replace(answer, question=question, contexts=contexts)
        if not (answer.text.strip() or answer.tool_calls):
            self.doubts[_EMPTY].append(place)
        if asked and question not in found:
            self.doubts[_REWORDED].append(place)

    def _question(self, row_id: str, found: list[str], *, has_prompt: bool) -> str | None:
        """Picks a row's question. `found` are those that have the row's prompt."""
        if row_id == "0" and not has_prompt and "0" not in self.ids and "1" in self.ids:
            raise InputError(
                "it has the id 0, but the questions are numbered from 1. Give the answers their "
                "questions' ids, or a 'prompt' column."
            )
        # A number may be no more than a row's position, in a file that has since been sorted or added to.
        is_doubtful = has_prompt and row_id.partition("#")[0].isdecimal() and row_id not in found
        if row_id in self.questions and not is_doubtful:
            return row_id
        if len(found) > 1:
            raise InputError(
                f"it matches {counted(len(found), 'question')} ({listed(found)}), which have the "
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
    """Reads a file, or the rows that are `given` in its place. The keywords are the fields of `ReadOptions`.

    An author is the row's own, else `name`, else the file's stem.
    """
    matcher = _Matcher(questions)
    file = _AnswerRows(path, given, replace(ReadOptions(**reading), all_turns=bool(matcher.conversations)))
    rows, ids = file.rows, file.id_column(matcher.ids)
    _require_usable(file, ids, len(matcher.questions))
    name = name or Path(path.name.removesuffix(".gz")).stem
    for number, row in enumerate(rows.entries, 1):
        with located(row.place):
            for answer, asked in _answers_in(row, number, file, matcher, ids):
                matcher.add(row, replace(answer, author=answer.author or name), asked)
    if not (answers := tuple(matcher.answers.values())):
        raise InputError(
            f"No answer in {path} matches a question. Give each its question's id (such as "
            f"{listed(map(repr, list(matcher.questions)[:3]))}) or its exact prompt. Where an id is a number, "
            f"a prompt beside it must agree too. {rows.found}"
        )
    warnings = [f"{path}: {doubt}: {listed(where)}." for doubt, where in matcher.doubts.items() if where]
    warnings += [*_doubts_by_author(answers, matcher.questions), *unread_calls(rows.unread)]
    authors = dict.fromkeys(answer.author for answer in answers)
    origin = rows.listed([file.output]) or "the logged replies"
    if any(answer.contexts for answer in answers):
        origin += f", with contexts from {rows.listed([file.retrieved])}"
    sentences = [
        f"{path}: {counted(len(answers), 'answer')} by {listed(authors)}, from {origin}.",
        *([] if file.cost else ["Their cost is unknown."]),
        *file.asking.unused({ids, file.retrieved, *(file.columns.used(file.asking) if file.columns else ())}),
    ]
    return AnswersFile(answers, " ".join([*sentences, *rows.notes]), warnings)


def questions_in(path: Path, given: Sequence[Any] | None = None, **reading: Any) -> PromptFile:
    """Returns the questions of an answers file that has its prompts, each once."""
    file = _AnswerRows(path, given, ReadOptions(**reading))
    rows, columns = file.rows, file.columns
    for role, _ in rows.options.columns:  # With no other file, each column that is named must be in this one.
        named_columns(rows, role)
    if columns is None:
        raise InputError(
            f"{path} has no prompts. {rows.found} Add a 'prompt' column, name one with --column prompt=NAME, "
            "or name the questions with --prompts."
        )
    ids, trial = file.id_column(), None if file.output else columns.trial
    distinct: dict[tuple[Any, ...], Row] = {}
    for row in rows.entries:
        with located(row.place):
            asked = () if row.is_call and row.text(ids) else file.task(row).messages
        files = tuple(message.attachments for message in asked)
        distinct.setdefault((row.text(ids), row.text(trial), _wording(asked, ""), files), row)
    questions = file.asking.without({file.retrieved} - columns.used(file.asking))
    options = replace(questions.options, template=rows.options.template)
    return prompts_in(replace(questions, entries=list(distinct.values()), options=options))


def _require_usable(file: _AnswerRows, ids: str | None, questions: int) -> None:
    """Refuses a file that has no answers, that does not say what they answer, or that has too many authors."""
    rows = file.rows
    if not file.output:
        tasks = map(file.task, rows.entries)
        if not any(task.reply or (file.asking.options.all_turns and task.logged_turns) for task in tasks):
            raise InputError(
                f"{rows.path} has no answers. {rows.found} Name their column with --column answer=NAME. "
                "Where conversations do not end with a reply, add --turns all, and each of their replies is one."
            )
    if not (ids or file.columns):
        raise InputError(
            f"{rows.path} does not say which question each answer is for, and their order is not trusted. "
            f"{rows.found} Add an 'id' or a 'prompt' column, or name one with --column."
        )
    authors = len({row.text("author") for row in rows.entries})
    if authors > MAX_AUTHORS or authors * questions > MAX_ANSWERS:
        raise InputError(
            f"{rows.path} has {counted(authors, 'author')}, each of them a contestant on every question. The "
            f"limit is {MAX_AUTHORS:,} authors, and {MAX_ANSWERS:,} answers with the missing ones. If the column "
            "'author' does not name contestants, remove it."
        )


def _answers_in(
    row: Row, number: int, file: _AnswerRows, matcher: _Matcher, ids: str | None
) -> Iterator[tuple[SuppliedAnswer, Sequence[Message]]]:
    """Gives a row's answer with what it was asked, or one for each of its turns where the questions are turns."""
    task, contexts = file.task(row), filled_texts(unpacked(row[file.retrieved]))
    # Contexts that no question holds were retrieved for the answer, and are no part of its prompt.
    if contexts and not matcher.with_prompt(task.messages):
        task = file.task(replace(row, values=row.values | {str(file.retrieved): None}))
    if (row_id := with_trial(row.text(ids), row, file.rows.first(["trial", "epoch"]))) not in matcher.ids:
        row_id = row.text(ids)
    author = " ".join(row.text("author").split())
    answer = SuppliedAnswer(
        author, row_id, "", file.usage(row, file.cost), file.usage(row, file.latency), (), contexts
    )
    turns = task.logged_turns if file.asking.options.all_turns else []
    for turn, at, reply in turns:
        own = replace(
            answer, question=f"{row_id or number}#{turn}", text=reply.content, tool_calls=reply.tool_calls
        )
        is_last = turn == turns[-1][0]
        # A conversation's cost and latency are no turn's, but a logged call's are its last turn's.
        if not is_last or (len(turns) > 1 and not row.is_call):
            own = replace(own, cost=None, latency=None, contexts=contexts if is_last else ())
        yield own, task.messages[:at]
    if not turns and (file.output or task.reply or not row.is_call):  # A call with no logged reply is no F.
        reply = (
            _reply(row[file.output], file.output) if file.output else task.reply or Message("assistant", "")
        )
        yield replace(answer, text=reply.content, tool_calls=reply.tool_calls), task.messages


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


def _answer_column(rows: Rows) -> str | None:
    """Finds the column of answers, and refuses a file in which another could be it.

    Beside a model's output, `answer` is the reference, unless the file has another reference or names authors.
    """
    output = column_for(rows, "answer", [*NAMES["answer"], *output_groups(rows)])
    if rows.options.titles_for("answer"):
        return output
    if output is None:  # Those of a chat completion, of MT-bench and of Arena-Hard are no options.
        has_replies = any(
            first_of(dig(unpacked(cell), 0), "message", "turns") for cell in rows.column("choices")
        )
        return "choices" if has_replies else None
    plain, keys = NAMES["answer"][2], NAMES["reference"][0] + NAMES["reference"][1]
    has_other_key = rows.first([*keys, "author"]) or rows.options.titles_for("reference")
    key = None if output in plain or has_other_key else "answer"
    free = rows.without({output, key, *keys, *NAMES["reference"][2][1:], *rows.options.named}).titles
    # A column such as `gpt4_output` could hold the answers too.
    endings = tuple(f" {name}" for name in (*plain, "pred", "prediction")) if output in plain else ()
    if rivals := [name for name in free if name in plain or name.removesuffix("s").endswith(endings)]:
        raise ambiguous(rows, "answer", [output, *rivals])
    return output


def _reply(value: Any, column: str) -> Message:
    """Reads an answer that is text or JSON, or that stands in an envelope, as in the results of a batch."""
    if column == "choices" and (turn := dig(unpacked(value), 0, "turns", 0)):  # Only the first turn is asked.
        return Message("assistant", content_text(dig(turn, "content") or turn))
    # BFCL's results list each call as an object of one key, which is the tool's name.
    if (
        column == "result"
        and isinstance(value, list)
        and all(isinstance(call, dict) and len(call) == 1 for call in value)
    ):
        calls = (ToolCall(sendable(name), as_text(call[name])) for call in value for name in call)
        return Message("assistant", "", tuple(calls))
    if reply_in(value):
        return read_reply(value)
    is_one_sample = column.endswith("s") and is_texts(value) and len(value) == 1
    return Message("assistant", as_text(value[0] if is_one_sample else value))


def _wording(messages: Iterable[Message], left_out: str) -> tuple[int, ...]:
    return tuple(_words_hash(message) for message in messages if message.role != left_out)


@lru_cache(maxsize=4096)  # The turns of a conversation share their messages.
def _words_hash(message: Message) -> int:
    return hash(tuple(unicodedata.normalize("NFC", message.text).split()))


def _file_names(messages: Iterable[Message]) -> list[str]:
    return [short_name(file.name) for message in messages for file in message.attachments]
