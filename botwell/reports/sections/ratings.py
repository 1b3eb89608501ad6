"""The ranking by the user's own standard, and who agreed with them."""

from botwell.analysis.ratings.agreement import Agreement
from botwell.analysis.results import Results
from botwell.reports.document import Block, Cell, Heading, Table, number, span, whole
from botwell.reports.sections import tables
from botwell.wording import counted, listed


def by_your_standard(results: Results) -> list[Block]:
    """Nothing without ratings."""
    if (standard := results.standard) is None:
        return []
    blocks: list[Block] = [Heading("By your standard"), standard.caution or _board(results)]
    said = [] if standard.caution else [f"Your shortlist is {listed(standard.ranking.shortlist)}."]
    if standard.agreement.pairs:
        said.append(f"Where you preferred an answer, the panel agreed {_share(standard.agreement)}.")
    if standard.unusable:
        said.append(
            f"Not used: {counted(standard.unusable, 'rating')} of answers that have changed, are an F by rule, "
            "or cannot be compared."
        )
    blocks.append(" ".join(said))
    graders = sorted(standard.graders.items(), key=lambda pair: -(pair[1].share or 0))
    rows: list[list[Cell]] = [[name, number(each.share, ".0%"), whole(each.pairs)] for name, each in graders]
    return [*blocks, Table(["Grader", "Agreed with you", "Pairs"], rows)] if rows else blocks


def _board(results: Results) -> Table:
    assert results.standard
    panels = {standing.model: standing.rank for standing in results.ranking.standings}
    rows: list[list[Cell]] = [
        [
            whole(each.rank),
            each.model,
            number(each.score, ".2f"),
            span(each.low, each.high),
            tables.chance(each.chance_best),
            whole(panels[each.model]),
        ]
        for each in results.standard.ranking.main_group
    ]
    headers = [
        "Rank",
        tables.name_header(results),
        "Your score",
        "95% interval",
        "Chance best",
        "Panel's rank",
    ]
    return Table(headers, rows)


def _share(agreement: Agreement) -> str:
    return f"in {agreement.agreed:,g} of {counted(agreement.pairs, 'pair')}"
