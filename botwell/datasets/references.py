"""A row's right answers: as graders are shown them, and as each kind of check takes them."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from botwell.datasets.chats import is_certain_reply, read_reply
from botwell.datasets.choices import options, position
from botwell.datasets.columns import Columns
from botwell.datasets.messages import Task, scripted_turns
from botwell.datasets.rows import Entry, as_text, is_filled, is_words, plain_json, unpacked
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


def from_message(message: Message, check: str) -> Reference:
    """`check` is the kind that applies, here and below."""
    if check == "tool-call":
        key = json.dumps([_as_key(call) for call in message.tool_calls], ensure_ascii=False)
        return Reference(message.text, (key,))
    return _any_of([message.text])


def from_column(entry: Entry, columns: Columns, task: Task, first: int | None, check: str) -> Reference:
    """`first` is where positions among the options start, if the column holds such."""
    column, value = columns.reference, entry[columns.reference]
    if column is None or not (is_filled(value) or (check in _JSON_CHECKS and value in ([], {}))):
        return Reference()
    at = position(value)
    if first is not None and at is not None and (labels := options(entry, columns.choices)):
        return _any_of([list(labels)[at - first]])
    script = scripted_turns(entry, columns)
    inner = (
        unpacked(value)
        if script or column.removeprefix("outputs ") in _SEVERAL or check in _JSON_CHECKS
        else value
    )
    if script and isinstance(inner, list):
        return _by_turn(inner, 1 + len(task.later_turns))
    if is_certain_reply(reply := unpacked(value)):
        return from_message(read_reply(reply, entry.place), check)
    if dig(inner, "text") == []:  # SQuAD
        return Reference(UNANSWERABLE)
    answers = [value]
    if check in _JSON_CHECKS:
        answers = [_as_json(value, inner)]
    elif is_words(dig(inner, "text")):  # SQuAD
        answers = inner["text"]
    elif is_words(inner) and not column.removeprefix("outputs ").startswith(("expected", "output")):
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
