"""What the page's tables need beyond their text: values to sort by, places on an axis, and excerpts of prompts."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from botwell.analysis.peer.ranking import Ranking
from botwell.grading import letters
from botwell.record import Question
from botwell.reports.document import Cell, Number, Table
from botwell.wording import listed

_RANGE_END = re.compile(r"\S+ to ([^\s%]+)%?")
_START = 240  # A question's row holds this many characters of its prompt.
_IN_SIGHT = 24  # Even a phone shows this many.
# A row's text begins at a line or a sentence if it can, and otherwise at a word.
_BREAKS = (re.compile(r".*(?:\n|[.?!:] |[。？！：])", re.DOTALL), re.compile(r".*?\s"))


def sort_value(cell: Cell) -> str | None:
    """Returns a figure, both ends of a range, or a letter's points."""
    if not isinstance(cell, Number):
        is_letter = cell and letters.parse_letter(str(cell)) == cell
        return str(letters.points(str(cell))) if is_letter else None
    if cell.value is None:
        return None
    end = _RANGE_END.fullmatch(cell.text)
    return f"{cell.value:.10g} {end[1]}" if end else f"{cell.value:.10g}"


def name_column(table: Table) -> int | None:
    """Returns the column that says whose row it is, which stays in sight when a table scrolls."""
    return next((column for column, _ in enumerate(table.headers[:2]) if not table.is_numeric(column)), None)


def interval_places(ranking: Ranking) -> dict[str, list[float]]:
    """Returns each contestant's low end, score and high end, as percentages along one axis."""
    spans = {
        s.model: (s.score if s.low is None else s.low, s.score, s.score if s.high is None else s.high)
        for s in ranking.standings
    }
    ends = [end for span in spans.values() for end in span] or [0.0]
    low, width = min(ends), max(0.1, max(ends) - min(ends))
    return {name: [round(100 * (end - low) / width, 1) for end in span] for name, span in spans.items()}


def starts(questions: Sequence[Question]) -> list[str]:
    """Returns the text of each question's row: the user's last words, without an opening that others share."""
    last = list(map(_last_words, questions))
    uses = Counter(text for text, question in zip(last, questions, strict=True) if not question.copy_of)
    # The turns of one conversation share their history too, and are told apart by their ids.
    texts = [
        text if uses[text] == 1 or question.cluster else "\n".join(_all_words(question))
        for text, question in zip(last, questions, strict=True)
    ]
    shared = dict.fromkeys(texts, 0)
    for pair in pairwise(sorted(shared)):  # Sorting puts each text next to the one that shares most with it.
        length = len(os.path.commonprefix(pair))  # noqa: RUF071 - these are not paths
        shared.update({text: max(shared[text], length) for text in pair})
    return [_start(text, shared[text]) for text in texts]


def detail(question: Question) -> str:
    """Returns what else tells a question's row from others: the tool whose result it follows, or its files."""
    if question.messages and question.messages[-1].role == "tool":
        called = next((turn.tool_calls for turn in reversed(question.messages) if turn.tool_calls), ())
        return f"after {listed(dict.fromkeys(call.name for call in called), 2) or 'a tool'}"
    return listed((file.name for file in question.attachments if file.name), 2)


def _last_words(question: Question) -> str:
    said = [turn.content for turn in question.messages if turn.role == "user"]
    return said[-1] if said else "".join(question.simulated_user[:1])


def _all_words(question: Question) -> list[str]:
    return [*(turn.content for turn in question.messages), *question.later_turns, *question.simulated_user]


def _start(text: str, shared: int) -> str:
    if shared <= _IN_SIGHT:
        return text[:_START]
    found = (pattern.match(text, shared - _IN_SIGHT, min(shared, len(text) - 1)) for pattern in _BREAKS)
    cut = next((match.end() for match in found if match), shared - _IN_SIGHT // 4)
    return f"…{text[cut : cut + _START]}"
