"""Which labels the contestants of a classification mix up."""

from collections import Counter

from botwell.analysis.checks import NO_LABEL
from botwell.analysis.results import Results
from botwell.reports.document import Block, Cell, Heading, Marked, Table, whole
from botwell.reports.sections.leaderboard import board_order, name_header

_MOST_CONFUSIONS = 3  # of a contestant
LEGEND = f"{NO_LABEL} is a failed answer that gives none of the other labels."


def commonest_confusions(results: Results) -> list[Block]:
    """Returns nothing for a run that is no classification, or has no mistake."""
    rows: list[list[Cell]] = [
        [name, right, given, whole(count)]
        for name in board_order(results)
        if name in results.confusions
        for (right, given), count in results.confusions[name].mistakes.most_common(_MOST_CONFUSIONS)
    ]
    table = Table([name_header(results), "Right label", "Its answer", "Times"], rows)
    legend = LEGEND if any(NO_LABEL in row for row in rows) else ""
    return [Heading("Commonest confusions"), table, legend] if rows else []


def matrix(results: Results, name: str) -> Table:
    """Returns a row for each right label, the most often missed first, with the mistakes marked."""
    counts, missed = results.confusions[name].counts, Counter[str]()
    for (right, given), count in sorted(counts.items()):
        missed[right] += count * (right != given)
    labels = [label for label, _ in missed.most_common()]
    answers = [
        *labels,
        *sorted({given for _, given in counts} - set(labels), key=lambda label: (label == NO_LABEL, label)),
    ]

    def cell(right: str, given: str) -> str:
        count = counts[right, given]
        return (str if right == given else Marked)(count) if count else ""

    return Table(
        ["Right label", *answers], [[right, *(cell(right, given) for given in answers)] for right in labels]
    )
