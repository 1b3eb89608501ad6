"""The passages that the console, the Markdown reports and the page share."""

from botwell.analysis.ratings.agreement import Agreement
from botwell.analysis.results import Results
from botwell.reports import gate, verdict
from botwell.reports.document import Block, Bullets, Cell, Heading, Marked, Table, number, span, whole
from botwell.reports.sections import costs, leaderboard, provenance, race
from botwell.wording import counted, listed

_MOST_FIELDS = 30


def ranking(results: Results) -> list[Block]:
    return [
        verdict.headline(results),
        " ".join(verdict.advice(results)),
        " ".join(verdict.limits(results)),
        *(gate.blocks(results) if results.is_gate else _board(results)),
        *by_your_standard(results),
        *([] if results.is_race or results.is_gate else subjects(results)),
        *fields(results),
        *conversations(results),
        *provenance.sources(results),
        *race.account(results),
        *review_summaries(results),
    ]


def _board(results: Results) -> list[Block]:
    board, shortlist = leaderboard.full_board(results), leaderboard.shortlist(results)
    rows = [
        [rank, Marked(shown) if name in shortlist else shown, *figures]
        for name, (rank, shown, *figures) in zip(leaderboard.board_order(results), board.rows, strict=True)
    ]
    board = Table(board.headers, rows)
    legend = ["Names in bold are on the shortlist."] if shortlist else []
    legend.append(leaderboard.POOR_LEGEND if results.has_graders else leaderboard.CHECKS_LEGEND)
    if results.auto_fails and results.has_graders:
        legend.append(
            "An answer counts as an F where it fails its check, is empty or refused, calls a tool wrongly, "
            "or is lost to a crash or to thinking past the token limit."
        )
    if results.alone:
        board = leaderboard.short_board(results)
    elif results.shows_quotient:
        legend.append(verdict.difference(results))
    return [board, " ".join(legend)]


def fields(results: Results) -> list[Block]:
    """Nothing without a json check."""
    table = leaderboard.field_table(results)
    if not table.rows:
        return []
    rest = len(table.rows) - _MOST_FIELDS
    more = f"The results' JSON has {counted(rest, 'more field')}." if rest > 0 else ""
    return [Heading("Accuracy by field"), Table(table.headers, table.rows[:_MOST_FIELDS]), more]


def conversations(results: Results) -> list[Block]:
    """Nothing where none was held."""
    table = costs.conversation_table(results)
    return [Heading("Cost and time of a conversation"), table] if table.rows else []


def review_summaries(results: Results) -> list[Block]:
    blocks: list[Block] = (
        [Heading("Strengths and Weaknesses (model-written)")] if results.review_summaries else []
    )
    for name in (name for name in leaderboard.board_order(results) if name in results.review_summaries):
        digest = results.review_summaries[name]
        points = [
            f"{side}: {point.text} ({'questions' if point.questions[1:] else 'question'} {listed(point.questions)})"
            for side, found in (("Strength", digest.strengths), ("Weakness", digest.weaknesses))
            for point in found
        ]
        origin = f"{digest.writer} wrote this from a sample of the reviews. It enters no score."
        blocks += [Heading(name, 3), origin, Bullets(points)]
    return blocks


def subjects(results: Results) -> list[Block]:
    return [
        block
        for name, table in leaderboard.subject_tables(results).items()
        for block in (Heading(name), table)
    ]


def by_your_standard(results: Results) -> list[Block]:
    """Nothing without ratings."""
    if (standard := results.standard) is None:
        return []
    blocks: list[Block] = [Heading("By your standard"), standard.caution or _your_board(results)]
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


def _your_board(results: Results) -> Table:
    assert results.standard
    panels = {standing.model: standing.rank for standing in results.ranking.standings}
    rows: list[list[Cell]] = [
        [
            whole(each.rank),
            each.model,
            number(each.score, ".2f"),
            span(each.low, each.high),
            leaderboard.chance(each.chance_best),
            whole(panels[each.model]),
        ]
        for each in results.standard.ranking.main_group
    ]
    headers = [
        "Rank",
        leaderboard.name_header(results),
        "Your score",
        "95% interval",
        "Chance best",
        "Panel's rank",
    ]
    return Table(headers, rows)


def _share(agreement: Agreement) -> str:
    return f"in {agreement.agreed:,g} of {counted(agreement.pairs, 'pair')}"
