"""The passages that the console, the Markdown reports and the page share."""

from botwell.analysis.peer.ranking import Ranking
from botwell.analysis.results import Results
from botwell.reports import gate, improvement, verdict
from botwell.reports.document import Block, Bullets, Heading, Place, Table, number, percent, span, whole
from botwell.reports.sections import costs, labels, leaderboard, provenance, race
from botwell.wording import counted, listed

_MOST_FIELDS = 30


def summary(results: Results) -> list[Block]:
    """Returns the verdict and its main evidence, for summary_report.md."""
    return [
        verdict.headline(results),
        " ".join(verdict.advice(results)),
        " ".join(verdict.limits(results)),
        *(old_against_new(results) or _board(results)),
        *by_your_standard(results),
        *(subjects(results) if results.has_leaderboard and not results.is_race else []),
        *fields(results),
        *labels.commonest_confusions(results),
        *conversations(results),
        *provenance.sources(results),
        *race.account(results),
        *review_summaries(results),
    ]


def for_a_notebook(results: Results) -> list[Block]:
    board = old_against_new(results) or [leaderboard.short_board(results)]
    return [
        Heading(verdict.headline(results)),
        " ".join(verdict.details(results)),
        *verdict.banner(results),
        *board,
    ]


def old_against_new(results: Results) -> list[Block]:
    """Returns what stands in the ranking's place in a gate or an `improve`, and nothing for any other run."""
    if results.improvement:
        return improvement.blocks(results, results.improvement)
    return gate.blocks(results.gate) if results.gate else []


def _board(results: Results) -> list[Block]:
    board = leaderboard.figures(results).table(Place.SCREEN if results.alone else Place.SUMMARY)
    legend = ["Names in bold are on the shortlist."] if leaderboard.shortlist(results) else []
    legend.append(leaderboard.POOR_LEGEND if results.has_graders else leaderboard.score_legend(results))
    if results.auto_fails and results.has_graders:
        legend.append(
            "An answer counts as an F where it fails its check, is empty or refused, calls a tool wrongly, "
            "or is lost to a crash or to thinking past the token limit."
        )
    if results.shows_quotient and not results.alone:
        legend.append(verdict.difference(results))
    return [board, " ".join(legend)]


def fields(results: Results) -> list[Block]:
    """Returns nothing for a run without a json check."""
    table = leaderboard.field_table(results)
    if not table.rows:
        return []
    rest = len(table.rows) - _MOST_FIELDS
    more = f"The results' JSON has {counted(rest, 'more field')}." if rest > 0 else ""
    return [Heading("Accuracy by field"), Table(table.headers, table.rows[:_MOST_FIELDS]), more]


def conversations(results: Results) -> list[Block]:
    """Returns nothing for a run without live conversations."""
    table = costs.conversation_figures(results).table(Place.SUMMARY)
    return [Heading("Cost and time of a conversation"), table] if table.rows else []


def review_summaries(results: Results) -> list[Block]:
    blocks: list[Block] = (
        [Heading("Strengths and Weaknesses (model-written)")] if results.review_summaries else []
    )
    for name in (name for name in leaderboard.board_order(results) if name in results.review_summaries):
        written = results.review_summaries[name]
        points = [
            f"{side}: {point.text} ({'questions' if point.questions[1:] else 'question'} {listed(point.questions)})"
            for side, found in (("Strength", written.strengths), ("Weakness", written.weaknesses))
            for point in found
        ]
        origin = f"{written.writer} wrote this from a sample of the reviews. It enters no score."
        blocks += [Heading(name, 3), origin, Bullets(points)]
    return blocks


def subjects(results: Results) -> list[Block]:
    return [
        block
        for name, table in leaderboard.subject_tables(results).items()
        for block in (Heading(name), table)
    ]


def by_your_standard(results: Results) -> list[Block]:
    """Returns the ranking by the user's own ratings, and who agreed with them, or nothing without ratings."""
    if (standard := results.standard) is None:
        return []
    blocks: list[Block] = [
        Heading("By your standard"),
        standard.caution or _your_board(results, standard.ranking),
    ]
    said = [] if standard.caution else [f"Your shortlist is {listed(standard.ranking.shortlist)}."]
    if (panel := standard.agreement).pairs:
        pairs = counted(panel.pairs, "pair")
        said.append(f"Where you preferred an answer, the panel agreed in {panel.agreed:,g} of {pairs}.")
    if standard.unusable:
        said.append(
            f"Not used: {counted(standard.unusable, 'rating')} of answers that have changed, are an F by rule, "
            "or cannot be compared."
        )
    blocks.append(" ".join(said))
    graders = sorted(standard.graders.items(), key=lambda pair: -(pair[1].share or 0))
    table = Table.of(
        {"Grader": name, "Agreed with you": percent(agreement.share), "Pairs": whole(agreement.pairs)}
        for name, agreement in graders
    )
    return [*blocks, table]


def _your_board(results: Results, yours: Ranking) -> Table:
    panels_rank = {standing.model: standing.rank for standing in results.ranking.standings}
    return Table.of(
        {
            "Rank": whole(standing.rank),
            leaderboard.name_header(results): standing.model,
            "Your score": number(standing.score),
            "95% interval": span(standing.low, standing.high),
            "Chance best": leaderboard.chance(standing.chance_best),
            "Panel's rank": whole(panels_rank[standing.model]),
        }
        for standing in yours.main_group
    )
