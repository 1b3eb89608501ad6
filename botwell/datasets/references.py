"""A row's right answers, in the forms that data sets give them."""

from typing import Any

from botwell.datasets.choices import letter
from botwell.datasets.conversations import read_messages
from botwell.datasets.rows import Entry
from botwell.datasets.values import as_text, is_filled, is_words, unpacked
from botwell.loose_json import dig

# The kinds of promptfoo's assertions whose value says what a right answer is.
_ASSERTING = ("equals", "contains", "icontains", "similar", "factuality", "llm-rubric")
# In a table, only under these names is a spelt-out list several answers.
_SEVERAL = ("ideal", "target", "targets", "answers", "references", "ground truths", "correct answers")


def right_answers(entry: Entry, column: str | None, *, by_turn: bool, counted_from: int | None) -> list[str]:
    """Each is enough by itself. `by_turn`, a list has one for each turn, of which the first is asked."""
    value = entry[column]
    if column is None or not is_filled(value):
        return []
    if counted_from is not None:
        return [letter(int(value) - counted_from)]
    inner = unpacked(value) if by_turn or column in _SEVERAL else value
    answers = inner[:1] if by_turn and isinstance(inner, list) else _inside(inner, column, entry.place)
    texts = (as_text(answer).strip() for answer in ([value] if answers is None else answers))
    return list(dict.fromkeys(filter(None, texts)))


def reference_text(answers: list[str]) -> str:
    return "\n- ".join(["Any one of these:", *answers] if len(answers) > 1 else answers)


def _inside(value: Any, column: str, place: str) -> list[Any] | None:
    """The answers that a value holds. None where it is an answer itself."""
    if is_words(dig(value, "text")):  # SQuAD
        return list(value["text"])
    if not isinstance(value, list):
        return None
    if column == "assert":
        return ["\n".join(as_text(dig(rule, "value")) for rule in value if dig(rule, "type") in _ASSERTING)]
    if dig(value, -1, "role") == "assistant":
        return [read_messages(value, place)[-1].content]
    return value if is_words(value) and not column.startswith(("expected", "output")) else None
