"""A row's right answers: as graders are shown them, and as each kind of check takes them."""

from dataclasses import dataclass, replace
from typing import Any

from botwell.datasets.chats import read_reply, reply_in
from botwell.datasets.columns import COUNTED_NAMES, Columns
from botwell.datasets.rows import Row, Rows, as_text, decoded, is_filled, is_texts, unpacked
from botwell.datasets.tasks import RowTask, options_in, scripted_turns
from botwell.datasets.text import located
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.record import Message

UNANSWERABLE = "The passage does not answer this question, and a right answer says so."

# In a table, only under these names is a spelt-out list several answers.
_SEVERAL = ("ideal", "target", "targets", "answers", "references", "ground truths", "correct answers")
_JSON_CHECKS = ("json", "tool-call")
_TEXT_CHECKS = ("equals", "contains", "icontains", "number", "choice", "math")


@dataclass(frozen=True)
class Reference:
    text: str = ""  # for graders
    answers: tuple[str, ...] = ()  # for a check, and each enough by itself
    is_logged: bool = False


class ReferenceReader:
    """Reads a file's column of references."""

    def __init__(self, rows: Rows, columns: Columns) -> None:
        self._options, self._columns = rows.options, columns
        self.counted_from = _counted_from(rows, columns)

    def read(self, row: Row, task: RowTask, check: str) -> Reference:
        """Reads a row's reference to suit `check`, which is the kind of check that applies."""
        columns, value = self._columns, row[self._columns.reference]
        # Where no tool is to be called, the right answer is an empty list.
        if not (is_filled(value) or (check in _JSON_CHECKS and value in ([], {}))):
            return Reference()
        at = _position(value)
        if self.counted_from is not None and at is not None and (options := options_in(row, columns.choices)):
            return any_of([list(options)[at - self.counted_from]])
        inner = unpacked(value)
        if isinstance(inner, list) and scripted_turns(row, columns, self._options):
            return _by_turn(inner, 1 + len(task.later_turns))
        if reply_in(inner):
            return from_reply(read_reply(inner), check)
        return _from_value(value, str(columns.reference).removeprefix("outputs "), check)


def any_of(texts: list[str]) -> Reference:
    answers = tuple(dict.fromkeys(filter(None, map(str.strip, texts))))
    lines = ["Any one of these:", *answers] if len(answers) > 1 else answers
    return Reference("\n- ".join(lines), answers)


def from_reply(reply: Message, check: str) -> Reference:
    if check != "tool-call":
        return any_of([reply.text])
    calls = [{"name": call.name, "arguments": decoded(call.arguments or "{}")} for call in reply.tool_calls]
    return Reference(reply.text, (as_text(calls),))


def _from_value(value: Any, column: str, check: str) -> Reference:
    inner = unpacked(value) if column in _SEVERAL or check in _JSON_CHECKS else value
    if dig(inner, "text") == []:  # SQuAD lists its answers under `text`.
        if check in _TEXT_CHECKS:
            raise InputError(
                f"it is unanswerable, so the check {check!r} has nothing to look for. "
                "Remove the unanswerable rows, or leave the check out and let graders judge them."
            )
        return Reference(UNANSWERABLE)
    if check in _JSON_CHECKS:  # JSON stays as it was typed, so that no number is rounded.
        is_json = isinstance(value, str) and decoded(value) is not value
        return any_of([as_text(value if is_json else inner)])
    if is_texts(dig(inner, "text")):
        return any_of(inner["text"])
    return any_of(
        inner if is_texts(inner) and not column.startswith(("expected", "output")) else [as_text(value)]
    )


def _by_turn(values: list[Any], turns: int) -> Reference:
    """Shows graders each turn's reference. A check applies to the last reply."""
    texts = [as_text(value).strip() for value in values[:turns]]
    last = any_of(texts[turns - 1 :])
    if turns == 1:
        return last
    return replace(last, text="\n\n".join(f"For turn {n}: {text}" for n, text in enumerate(texts, 1) if text))


def _position(key: Any) -> int | None:
    digits = as_text(key).strip().removesuffix(".0")  # pandas writes 2.0 where a column has a gap.
    return int(digits) if digits.isdecimal() and len(digits) <= 2 else None


def _counted_from(rows: Rows, columns: Columns) -> int | None:
    """Returns 0 or 1 where the right answers are positions among the options, as in MMLU."""
    positions = []  # each with the number of its row's options
    others = 0  # the rows whose key is neither a position nor a label
    are_options = True  # every position is also an option's label or text
    for row in rows.entries:
        with located(row.place):
            key, options = row[columns.reference], options_in(row, columns.choices)
        if options and (at := _position(key)) is not None:
            positions.append((at, len(options)))
            # The number 2 is a position, even where the text "2" is an option.
            alike = (
                option for option in options.values() if isinstance(key, str) or not isinstance(option, str)
            )
            are_options &= as_text(key) in (*options, *map(as_text, alike))
        elif options and is_filled(key):
            others += as_text(key) not in options
    stated = COUNTED_NAMES.get(str(columns.reference))
    if not positions or (stated is None and (are_options or others >= len(positions))):
        return None
    starts = [0, 1] if stated is None else [stated]
    fitting = [start for start in starts if all(0 <= at - start < count for at, count in positions)]
    if len(fitting) != 1:
        cause = "No row tells whether they count" if fitting else "Some name no option, whether they count"
        raise InputError(
            f"{rows.path} has positions among the options in {rows.listed([columns.reference])}. {cause} from 0 or "
            "from 1. Write letters in that column, or call it 'answer from 0' or 'answer from 1'."
        )
    return fitting[0]
