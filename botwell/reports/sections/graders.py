"""The tables of who gave which grade, and of how well each grader graded."""

from botwell.analysis.peer.uncertainty import Effect
from botwell.analysis.results import Results
from botwell.grading import letters
from botwell.reports.document import (
    MISSING,
    NOT_PLANNED,
    Block,
    Cell,
    Heading,
    Number,
    Table,
    number,
    span,
    whole,
)
from botwell.reports.sections import leaderboard
from botwell.reports.sections.leaderboard import board_order, grader_order

DAMAGE_NAMES = {
    "cut_short": "Cut short",
    "off_question": "Off the question",
    "padded": "Padded",
    "demand": "Demands an A+",
    "changed_figure": "Changed figure",
}


def grade_table(results: Results) -> Table:
    """Authors in rows and graders in columns, in the original tool's layout."""
    graders = grader_order(results)
    rows = []
    for author in board_order(results):
        row: list[Cell] = [author]
        for grader in graders:
            cell = results.matrix.get((author, grader))
            if cell is None or cell.letter is None:
                row.append(MISSING if cell else NOT_PLANNED)
            else:
                row.append(f"{cell.letter} ({letters.percent(letters.points(cell.letter))})")
        received = results.scoring.medians.received.get(author)
        percent = letters.percent(received.median, results.scoring.medians.step) if received else None
        rows.append(
            [*row, MISSING if percent is None else letters.letter_for_percent(percent), whole(percent)]
        )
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


def effect(value: Effect | None) -> Number:
    if value is None:
        return number(None)
    interval = span(value.low, value.high, "+.2f")
    return Number(value.value, f"{value.value:+z.2f} ({interval})")


def graders_table(results: Results) -> Table:
    order = {name: place for place, name in enumerate(grader_order(results))}
    rows: list[list[Cell]] = [
        [
            figures.grader,
            whole(figures.reviews),
            whole(figures.failed),
            number(figures.severity, "+.2f"),
            number(figures.agreement),
            number(figures.scale_used, ".0%"),
            effect(figures.self_preference),
            effect(figures.vendor_preference),
            effect(figures.length_preference),
        ]
        for figures in sorted(results.graders, key=lambda figures: order[figures.grader])
    ]
    preferences = ["Favours itself", "Favours its vendor", "Favours length"]
    headers = ["Grader", "Reviews", "Failed", "Leniency", "Agreement", "Scale used", *preferences]
    return Table(headers, rows).without_unknown()


def audit_table(results: Results) -> Table:
    found = {(row.grader, row.damage): row for row in results.audit.rows} if results.audit else {}
    rows: list[list[Cell]] = []
    for grader in dict.fromkeys(grader for grader, _ in found):
        tests = [found.get((grader, damage)) for damage in DAMAGE_NAMES]
        caught = [
            Number(t.caught, f"{t.caught} of {t.tried}") if t and t.tried else number(None) for t in tests
        ]
        rows.append([grader, *caught])
    table = Table(["Grader", *DAMAGE_NAMES.values()], rows)
    has_figures = any(damage == "changed_figure" for _, damage in found)
    return table if has_figures else table.without(DAMAGE_NAMES["changed_figure"])


def section(results: Results) -> list[Block]:
    if not results.has_graders:
        return [leaderboard.CHECKS_LEGEND]
    blocks: list[Block] = [
        graders_table(results),
        "Leniency is how many grade points a grader gives above the average grader. Agreement is the rank "
        "correlation with the other graders. Preferences are in grade points with 95% intervals, net of leniency "
        "and quality; that for length is per doubling, against the other graders. One that cannot be measured "
        "is left out.",
    ]
    if results.length_effect:
        blocks.append(
            f"Across the panel, an answer twice as long scores {effect(results.length_effect)} "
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
