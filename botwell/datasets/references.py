"""A row's right answers: as graders are shown them, and as each kind of check takes them."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from botwell.datasets.chats import is_certain_reply, read_reply
from botwell.datasets.choices import counted_from, options, position
from botwell.datasets.columns import Columns
from botwell.datasets.files import ReadOptions
from botwell.datasets.messages import RowTask, scripted_turns
from botwell.datasets.promptfoo import Assertions
from botwell.datasets.rows import Entry, Rows, as_text, is_filled, is_words, plain_json, unpacked
from botwell.errors import InputError
from botwell.grading.thinking import strip_thinking
from botwell.loose_json import dig
from botwell.record import Message, ToolCall

# In a table, only under these names is a spelt-out list several answers.
_SEVERAL = ("ideal", "target", "targets", "answers", "references", "ground truths", "correct answers")
UNANSWERABLE = "The passage does not answer this question, and a right answer says so."
_JSON_CHECKS = ("json", "tool-call")


@dataclass(frozen=True)
class Reference:
    text: str = ""  # for graders
    answers: tuple[str, ...] = ()  # for a check, and each enough by itself
    is_logged: bool = False


class ReferenceReader:
    """`check` is the kind of check that applies, here and below."""

    def __init__(self, rows: Rows, columns: Columns, options: ReadOptions) -> None:
        self._rows, self._columns, self._options = rows, columns, options
        self._first = counted_from(rows, columns.choices, columns.reference)
        self.origins: dict[str, None] = {}  # of those that it has read, for the description

    def of_row(self, entry: Entry, task: RowTask, asserted: Assertions, check: str) -> Reference:
        """Takes the row's column of references, else its assertions, else the reply that ends its chat."""
        rows, columns = self._rows, self._columns
        if (own := _from_column(entry, columns, task, self._first, check)).text:
            counting = "" if self._first is None else f", which counts the choices from {self._first}"
            self.origins[rows.named(filter(None, [columns.reference])) + counting] = None
            return own
        if asserted.references:
            self.origins[rows.named(columns.assertions)] = None
            return _any_of(["\n".join(asserted.references)])
        if task.reply is None or task.simulated_user:
            return Reference()
        if not entry.is_call:
            return self.of_reply(task.reply, task, check)
        spoken = strip_thinking(task.reply.content, "\n".join(message.content for message in task.messages))
        logged = self.of_reply(replace(task.reply, content=spoken), task, check)
        return replace(logged, is_logged=bool(logged.text))

    def of_reply(self, reply: Message, task: RowTask, check: str) -> Reference:
        if self._options.with_answers or not reply.text:
            return Reference()
        all_turns = self._options.all_turns
        self.origins["the logged replies" if all_turns else "the assistant's last turn"] = None
        # A chat of plain text that is asked once is an example for training, whose last turn is its key.
        is_logged = all_turns or bool(task.toolbox.tools or reply.tool_calls)
        return replace(_from_message(reply, check), is_logged=is_logged)


def _from_message(message: Message, check: str) -> Reference:
    if check == "tool-call":
        key = json.dumps([_as_key(call) for call in message.tool_calls], ensure_ascii=False)
        return Reference(message.text, (key,))
    return _any_of([message.text])


def _from_column(entry: Entry, columns: Columns, task: RowTask, first: int | None, check: str) -> Reference:
    """`first` is where positions among the options start, if the column holds such."""
    column, value = columns.reference, entry[columns.reference]
    if column is None or not (is_filled(value) or (check in _JSON_CHECKS and value in ([], {}))):
        return Reference()
    at = position(value)
    if first is not None and at is not None and (labels := options(entry, columns.choices)):
        return _any_of([list(labels)[at - first]])
    inner = unpacked(value)
    if isinstance(inner, list) and scripted_turns(entry, columns):
        return _by_turn(inner, 1 + len(task.later_turns))
    if is_certain_reply(inner):
        return _from_message(read_reply(inner, entry.place), check)
    return _from_value(value, column.removeprefix("outputs "), check, entry.place)


def _from_value(value: Any, column: str, check: str, place: str) -> Reference:
    inner = unpacked(value) if column in _SEVERAL or check in _JSON_CHECKS else value
    if dig(inner, "text") == []:  # SQuAD
        if check in ("equals", "contains", "icontains", "number", "choice", "math"):
            raise InputError(
                f"{place} is unanswerable, so the check {check!r} has nothing to look for. "
                "Remove the unanswerable rows, or leave the check out and let graders judge them."
            )
        return Reference(UNANSWERABLE)
    answers = [value]
    if check in _JSON_CHECKS:
        answers = [_as_json(value, inner)]
    elif is_words(dig(inner, "text")):  # SQuAD
        answers = inner["text"]
    elif is_words(inner) and not column.startswith(("expected", "output")):
        answers = inner
    return _any_of([as_text(answer) for answer in answers])


def _any_of(texts: list[str]) -> Reference:
    answers = tuple(dict.fromkeys(filter(None, map(str.strip, texts))))
    lines = ["Any one of these:", *answers] if len(answers) > 1 else answers
    return Reference("\n- ".join(lines), answers)


def _by_turn(values: list[Any], turns: int) -> Reference:
    """A check applies to the last reply."""
    texts = [as_text(value).strip() for value in values[:turns]]
    last = _any_of(texts[turns - 1 :])
    if turns == 1:
        return last
    return replace(last, text="\n\n".join(f"For turn {n}: {text}" for n, text in enumerate(texts, 1) if text))


def _as_json(value: Any, inner: Any) -> str:
    """Keeps it as it was typed where that is JSON, so that no number is rounded."""
    with suppress(ValueError, RecursionError):
        json.loads(as_text(value))
        return as_text(value)
    return as_text(value) if isinstance(inner, str) else json.dumps(plain_json(inner), ensure_ascii=False)


def _as_key(call: ToolCall) -> dict[str, Any]:
    arguments: Any = call.arguments
    with suppress(ValueError, RecursionError):
        arguments = json.loads(call.arguments or "{}")
    return {"name": call.name, "arguments": arguments}
