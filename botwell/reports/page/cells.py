"""What a table's cells need on the page beyond their text: a value to sort by, and a place on an axis."""

import re

from botwell.analysis.peer.ranking import Ranking
from botwell.analysis.results import Results
from botwell.grading import letters
from botwell.reports.document import Cell, Number, Table
from botwell.wording import counted

_RANGE_END = re.compile(r"\S+ to (\S+)")


def sort_value(cell: Cell) -> str | None:
    """A figure, both ends of a range, or a letter's points."""
    if not isinstance(cell, Number):
        return str(letters.points(cell)) if cell and letters.parse_letter(cell) == cell else None
    if cell.value is None:
        return None
    end = _RANGE_END.fullmatch(cell.text)
    return f"{cell.value:.10g} {end[1]}" if end else f"{cell.value:.10g}"


def name_column(table: Table) -> int | None:
    """The column that says whose row it is, which stays in sight when a table scrolls."""
    return next((column for column, _ in enumerate(table.headers[:2]) if not table.is_numeric(column)), None)


def tags(results: Results, name: str) -> list[str]:
    """What the verdict says of a contestant, beside its name."""
    decision = results.decision
    roles = {"baseline": decision.baseline, "best value": decision.best_value}
    found = [role for role, holder in roles.items() if holder == name]
    if name in results.left_after:
        found.append(f"left after {counted(results.left_after[name], 'question')}")
    return found


def interval_places(ranking: Ranking) -> dict[str, list[float]]:
    """Each contestant's low end, score and high end, as percentages along one axis."""
    spans = {
        s.model: (s.score if s.low is None else s.low, s.score, s.score if s.high is None else s.high)
        for s in ranking.standings
    }
    ends = [end for span in spans.values() for end in span] or [0.0]
    low, width = min(ends), max(0.1, max(ends) - min(ends))
    return {name: [round(100 * (end - low) / width, 1) for end in span] for name, span in spans.items()}
