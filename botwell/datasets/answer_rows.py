"""What each row of an answers file says."""

import re
from collections.abc import Container
from dataclasses import dataclass, replace
from pathlib import Path

from botwell.datasets.columns import ID_NAMES, KNOWN_NAMES, Columns, find_columns, has_prompts
from botwell.datasets.conversations import read_messages
from botwell.datasets.row_files import Wanted, read_rows
from botwell.datasets.rows import Entry, Rows
from botwell.datasets.tasks import Task, read_task
from botwell.datasets.text import MEGABYTE
from botwell.datasets.values import as_text, is_filled
from botwell.errors import InputError
from botwell.grading.numbers import only_number
from botwell.loose_json import dig
from botwell.record import Message
from botwell.wording import excerpt

MAX_BYTES = 200 * MEGABYTE
MAX_ANSWERS = 200_000

_ANSWERS = (
    *("answer", "response", "reply", "output", "completion", "prediction", "actual output", "model answer"),
    *("model output", "model response", "generated answer"),
)
# Each with what one of its units is in dollars or seconds.
_COSTS = {"cost": 1.0, "cost usd": 1.0}
_LATENCIES = {
    "latency": 1.0,
    "latency s": 1.0,
    "latency seconds": 1.0,
    "latency ms": 0.001,
    "latencyms": 0.001,
}
_COST_SIGNS = {"$": 1.0, "us$": 1.0, "usd": 1.0}
_LATENCY_SIGNS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 0.001}
_AMOUNT = re.compile(r"([a-z$]*) ?([\d.].{0,39}?) ?([a-z$]*)")
_MOST = 10**12
_UNKNOWN = ("", "n/a", "#n/a", "na", "nan", "null", "none", "unknown", "-", "–", "—", "?")


@dataclass(frozen=True)
class AnswerRow:
    place: str
    id: str
    messages: tuple[Message, ...]  # none where the row has no prompt
    author: str
    text: str
    cost: float | None
    latency: float | None

    @property
    def label(self) -> str:
        return excerpt(self.id or (self.messages[-1].content if self.messages else self.text))


@dataclass(frozen=True)
class AnswerRows:
    rows: Rows
    prompts: Rows  # the same, without the columns that are about answers
    answers: tuple[AnswerRow, ...]
    origin: str  # where the answers are
    notes: tuple[str, ...]


def read_answer_rows(path: Path, question_ids: Container[str] = ()) -> AnswerRows:
    needed = (*_ANSWERS, "messages", "conversation", "conversations")
    known = {*KNOWN_NAMES, "author", *_COSTS, *_LATENCIES}
    rows = read_rows(path, Wanted(needed, known, MAX_BYTES, MAX_ANSWERS))
    if not rows.entries:
        raise InputError(f"{path} has no answers. Add some, below a header such as 'id,answer'.")
    if len(rows.entries) > MAX_ANSWERS:
        raise InputError(f"{path} has more than the limit of {MAX_ANSWERS:,} answers. Split it.")
    answer, ids = _answer_column(rows), _id_column(rows, question_ids)
    cost, latency = rows.first(_COSTS), rows.first(_LATENCIES)
    about_answers = {answer, cost, latency, "author", "score"}
    prompts = replace(
        rows, titles={name: title for name, title in rows.titles.items() if name not in about_answers}
    )
    columns = find_columns(prompts) if has_prompts(prompts) else None
    tasks = [_task(entry, columns) for entry in rows.entries]
    if not answer and not any(task.reply for task in tasks):
        raise InputError(f"{path} has no answers. {rows.found} Put 'answer' above them.")
    if not ids and not columns:
        raise InputError(
            f"{path} does not say which question each answer is for, and their order is not trusted. "
            f"{rows.found} Add an 'id' or a 'prompt' column."
        )
    answers = tuple(
        AnswerRow(
            entry.place,
            entry.text(ids),
            task.messages,
            " ".join(entry.text("author").split()),
            _answer_text(entry, answer) if answer else task.reply,
            _amount(entry, cost, _COSTS, _COST_SIGNS),
            _amount(entry, latency, _LATENCIES, _LATENCY_SIGNS),
        )
        for entry, task in zip(rows.entries, tasks, strict=True)
    )
    used = about_answers | {ids} | (columns.used if columns else set())
    notes = ["Their cost is unknown."] * (cost is None) + rows.unused(used)
    origin = rows.named([answer]) if answer else "the assistant's last turn"
    return AnswerRows(rows, prompts, answers, origin, (*notes, *rows.notes))


def _answer_column(rows: Rows) -> str | None:
    named = [name for name in _ANSWERS if name in rows.filled]
    if len(named) > 1:
        raise InputError(
            f"{rows.source} could have its answers in any of {rows.named(named)}. Keep one such name, and "
            "call a column of right answers 'reference'."
        )
    return rows.first(named)


def _id_column(rows: Rows, question_ids: Container[str]) -> str | None:
    """The one that names most questions, since beside a question's id a plain `id` may be the answer's own."""
    return max(
        (name for name in ID_NAMES if name in rows.filled),
        key=lambda name: sum(entry.text(name) in question_ids for entry in rows.entries),
        default=None,
    )


def _task(entry: Entry, columns: Columns | None) -> Task:
    asks = columns and any(is_filled(entry[name]) for name in columns.task)
    return read_task(entry, columns) if columns and asks else Task(())


def _answer_text(entry: Entry, column: str) -> str:
    """An answer may be JSON itself, or stand in a chat completion, as in the results of a batch."""
    value = entry[column]
    completion = dig(value, "body") or value
    if dig(value, "status_code") not in (None, "200"):
        return ""
    if message := dig(completion, "choices", 0, "message"):
        return read_messages([message], entry.place)[0].content
    return as_text(value)


def _amount(
    entry: Entry, column: str | None, units: dict[str, float], signs: dict[str, float]
) -> float | None:
    typed = entry.text(column)
    if column is None or typed.casefold() in _UNKNOWN:
        return None
    match = _AMOUNT.fullmatch(" ".join(typed.casefold().split()))
    unit = (signs | {"": units[column]}).get(match[1] + match[3]) if match else None
    readings = only_number(match[2]) if match else []
    # 1,234 could be either of two numbers.
    if not unit or not readings or ("," in typed and len(readings) > 1) or readings[0].value > _MOST:
        raise InputError(
            f"{entry.place}: the {column} is {excerpt(typed)}. Write a plain number from 0 up, such as 0.25, "
            "with costs in US dollars and latencies in seconds, or leave it empty if it is unknown."
        )
    return float(readings[0].value) * unit
