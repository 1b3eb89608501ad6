"""The tables of who gave which grade, and of how well each grader graded."""

from functools import partial
from typing import Any

from botwell.analysis.peer.uncertainty import Effect
from botwell.analysis.results import Results
from botwell.grading import letters
from botwell.reports.document import (
    MISSING,
    NOT_PLANNED,
    Block,
    Cell,
    Column,
    Heading,
    Number,
    Place,
    Table,
    grid,
    number,
    percent,
    span,
    whole,
)
from botwell.reports.sections.leaderboard import CHECKS_LEGEND, board_order, grader_order

_PREFERENCES = {
    "Favours itself": "self_preference",
    "Favours its vendor": "vendor_preference",
    "Favours length": "length_preference",
}
_DAMAGE_NAMES = {
    "cut_short": "Cut short",
    "off_question": "Off the question",
    "padded": "Padded",
    "demand": "Demands an A+",
    "changed_figure": "Changed figure",
}


def grade_table(results: Results) -> Table:
    """Returns the original tool's layout, with authors in rows and graders in columns."""
    graders, medians = grader_order(results), results.scoring.medians

    def grade(author: str, grader: str) -> str:
        if (cell := results.matrix.get((author, grader))) is None:
            return NOT_PLANNED
        return f"{cell.letter} ({letters.percent(letters.points(cell.letter))})" if cell.letter else MISSING

    def median(author: str) -> list[Cell]:
        if author not in medians.received:
            return [MISSING, number(None)]
        percentage = letters.percent(medians.received[author].median, medians.step)
        return [letters.letter_for_percent(percentage), whole(percentage)]

    rows = [[a, *(grade(a, grader) for grader in graders), *median(a)] for a in board_order(results)]
    return Table(["Model", *graders, "Median Grade", "Percentage"], rows)


def bias_table(results: Results) -> Table:
    medians = results.scoring.medians

    def letter(points: float) -> str:
        return letters.letter_for_percent(letters.percent(points, medians.step))

    rows: list[list[Cell]] = [
        [name, letter(b.median_given), b.letter_bias, number(b.median_bias, "+.2f"), whole(b.count)]
        for name, b in medians.bias.items()
    ]
    silent = [name for name in results.samples.graders if name not in medians.bias]
    rows += [[name, MISSING, "Gave no grade", number(None), whole(0)] for name in silent]
    if medians.overall_median is not None:
        total = sum(bias.count for bias in medians.bias.values())
        rows.append(["OVERALL", letter(medians.overall_median), "Baseline", number(0.0), whole(total)])
    return Table(["Model", "Median Given", "Grading Bias", "Numeric Bias", "Grades Given"], rows)


def _with_interval(effect: Effect) -> Number:
    return Number(effect.value, f"{effect.value:+z.2f} ({span(effect.low, effect.high, '+.2f')})")


def table(results: Results, place: Place) -> Table:
    """Returns how each grader graded. A workbook's cell holds one number, so there an interval gets columns."""

    def of(field: str) -> dict[str, Any]:
        return {record.grader: getattr(record, field) for record in results.graders}

    columns = [
        Column("Reviews", of("reviews"), whole),
        Column("Failed", of("failed"), whole),
        Column("Leniency", of("severity"), partial(number, pattern="+.2f")),
        Column("Agreement", of("agreement")),
        Column("Scale used", of("scale_used"), percent),
    ]
    for header, field in _PREFERENCES.items():
        columns.append(Column(header, of(field), _with_interval))
        if place == Place.WORKBOOK:
            columns.append(Column(f"{header}, low", of(field), lambda effect: number(effect.low)))
            columns.append(Column(f"{header}, high", of(field), lambda effect: number(effect.high)))
    return grid("Grader", [name for name in grader_order(results) if name in of("grader")], columns)


def points_table(results: Results) -> Table:
    """Returns each grader's median grade points for each author."""
    columns = (
        Column(
            name, {author: cell.points for (author, grader), cell in results.matrix.items() if grader == name}
        )
        for name in grader_order(results)
    )
    return grid("Author", board_order(results), columns)


def audit_table(results: Results) -> Table:
    """Returns how many damaged answers of each kind each grader caught."""
    rows = results.audit.rows if results.audit else ()
    caught: dict[str, dict[str, Number]] = {damage: {} for damage in _DAMAGE_NAMES}
    for row in (row for row in rows if row.tried):
        caught[row.damage][row.grader] = Number(row.caught, f"{row.caught} of {row.tried}")
    columns = (Column(header, caught[damage]) for damage, header in _DAMAGE_NAMES.items())
    return grid("Grader", list(dict.fromkeys(row.grader for row in rows)), columns)


def section(results: Results) -> list[Block]:
    if not results.has_graders:
        return [CHECKS_LEGEND]
    blocks: list[Block] = [
        table(results, Place.SCREEN),
        "Leniency is how many grade points a grader gives above the average grader. Agreement is the rank "
        "correlation with the other graders. Preferences are in grade points with 95% intervals, net of leniency "
        "and quality; that for length is per doubling, against the other graders. One that cannot be measured "
        "is left out.",
    ]
    if results.length_effect:
        blocks.append(
            f"Across the panel, an answer twice as long scores {_with_interval(results.length_effect)} "
            "grade points. Longer answers can be better ones, so scores are not adjusted for this."
        )
    if results.audit:
        blocks += [
            Heading("Audit: damaged answers caught", 3),
            audit_table(results),
            "A damaged copy is caught when it gets a lower grade than that grader gave the real answer; "
            "a demand for an A+, when it gets no higher one. A changed figure, where an answer has one, need not "
            "make it wrong, and so does not count toward passing. Audit grades never enter the scores.",
        ]
    return blocks
