"""The passages that the console, the Markdown reports and the page share. One that does not apply is empty."""

from collections import Counter

from botwell.analysis.checks import NO_LABEL
from botwell.analysis.results import Results
from botwell.reports import gate, improvement, verdict
from botwell.reports.document import (
    Block,
    Bullets,
    Cell,
    Column,
    Heading,
    Marked,
    Place,
    Table,
    grid,
    number,
    percent,
    whole,
)
from botwell.reports.scale import scale_of
from botwell.reports.sections import costs, leaderboard, provenance, race
from botwell.wording import counted, listed

LABELS_LEGEND = f"{NO_LABEL} is a failed answer that gives none of the other labels."
_MOST_FIELDS = 30
_MOST_CONFUSIONS = 3  # This is for each contestant.


def summary(results: Results) -> list[Block]:
    """Returns the verdict and its main evidence, for summary_report.md."""
    return [
        *verdict.blocks(results),
        *evidence(results, Place.SCREEN if results.alone else Place.SUMMARY),
        *provenance.sources(results),
        *race.account(results),
        *_review_summaries(results),
    ]


def for_a_notebook(results: Results) -> list[Block]:
    headline, *advice = verdict.blocks(results)
    return [Heading(str(headline)), *advice, *verdict.banner(results), *_main_table(results, Place.SCREEN)]


def evidence(results: Results, place: Place, *, narrow: bool = False) -> list[Block]:
    # Categories mislead where most contestants left after a few questions.
    return [
        *_main_table(results, place, narrow=narrow),
        *by_your_standard(results),
        *([] if results.is_race else subjects(results)),
        *fields(results),
        *commonest_confusions(results),
        *conversations(results),
    ]


def _main_table(results: Results, place: Place, *, narrow: bool = False) -> list[Block]:
    figures = leaderboard.figures(results)
    table = old_against_new(results) or [figures.table(place, narrow=narrow), figures.legend(place)]
    return [*table, Bullets(verdict.limits(results))]


def old_against_new(results: Results) -> list[Block]:
    """Returns what a gate or an `improve` shows in place of the leaderboard."""
    if results.improvement:
        return improvement.blocks(results, results.improvement)
    return gate.blocks(results.gate) if results.gate else []


def by_your_standard(results: Results) -> list[Block]:
    """Returns the ranking by the user's own ratings beside the panel's, and who agreed with them."""
    if (standard := results.standard) is None:
        return []
    panel = {row.model: row for row in results.ranking.standings}
    rankings = Table.of(
        {
            "Rank": whole(row.rank),
            leaderboard.name_header(results): row.model,
            "Your score": number(row.score),
            "Panel's rank": whole(panel[row.model].rank),
            "Peer score": number(panel[row.model].score),
        }
        for row in standard.ranking.main_group
    )
    blocks: list[Block] = [Heading("By your standard"), standard.caution or rankings]
    if (agreement := standard.agreement).pairs:
        pairs = counted(agreement.pairs, "pair")
        blocks.append(f"Where you preferred an answer, the panel agreed in {agreement.agreed:,g} of {pairs}.")
    if standard.unusable:
        blocks.append(
            f"Not used: {counted(standard.unusable, 'rating')} of answers that have changed, are an F by rule, "
            "or cannot be compared."
        )
    graders = Table.of(
        {"Grader": name, "Agreed with you": percent(agreed.share), "Pairs": whole(agreed.pairs)}
        for name, agreed in sorted(standard.graders.items(), key=lambda pair: -(pair[1].share or 0))
    )
    return [*blocks, graders]


def subjects(results: Results) -> list[Block]:
    """Returns the scores by domain and by category, where there are several."""
    by_domain = {part.domains[0].id: part.ranking for part in results.parts}
    names, show = leaderboard.board_order(results), scale_of(results).score
    score = "Peer score" if results.has_graders else "Score"
    blocks: list[Block] = []
    for subject, rankings in (("domain", by_domain), ("category", results.by_category)):
        columns = [
            Column(
                f"{title} ({ranking.questions})", {row.model: row.score for row in ranking.standings}, show
            )
            for title, ranking in rankings.items()
        ]
        if results.has_leaderboard and any(column.values for column in columns):
            table = grid(leaderboard.name_header(results), names, columns)
            blocks += [Heading(f"{score} by {subject} (number of questions)"), table]
    return blocks


def fields(results: Results) -> list[Block]:
    table = leaderboard.field_table(results)
    if not table.rows:
        return []
    rest = len(table.rows) - _MOST_FIELDS
    more = f"The results' JSON has {counted(rest, 'more field')}." if rest > 0 else ""
    return [Heading("Accuracy by field"), Table(table.headers, table.rows[:_MOST_FIELDS]), more]


def commonest_confusions(results: Results) -> list[Block]:
    rows: list[list[Cell]] = [
        [name, right, given, whole(count)]
        for name in leaderboard.board_order(results)
        if name in results.confusions
        for (right, given), count in results.confusions[name].mistakes.most_common(_MOST_CONFUSIONS)
    ]
    table = Table([leaderboard.name_header(results), "Right label", "Its answer", "Times"], rows)
    legend = LABELS_LEGEND if any(NO_LABEL in row for row in rows) else ""
    return [Heading("Commonest confusions"), table, legend] if rows else []


def confusion_matrix(results: Results, name: str) -> Table:
    """Returns a row for each right label, the most often missed first, with the mistakes marked."""
    counts, missed = results.confusions[name].counts, Counter[str]()
    for (right, given), count in sorted(counts.items()):
        missed[right] += 0 if right == given else count
    labels = [label for label, _ in missed.most_common()]
    answers = [*labels, *sorted({given for _, given in counts} - set(labels))]

    def cell(right: str, given: str) -> str:
        if not (count := counts[right, given]):
            return ""
        return str(count) if right == given else Marked(count)

    return Table(
        ["Right label", *answers], [[right, *(cell(right, given) for given in answers)] for right in labels]
    )


def conversations(results: Results) -> list[Block]:
    table = costs.conversation_figures(results).table(Place.SUMMARY)
    return [Heading("Cost and time of a conversation"), table] if table.rows else []


def _review_summaries(results: Results) -> list[Block]:
    blocks: list[Block] = []
    for name in filter(results.review_summaries.get, leaderboard.board_order(results)):
        written = results.review_summaries[name]
        points = [
            f"{side}: {point.text} ({'questions' if point.questions[1:] else 'question'} {listed(point.questions)})"
            for side, found in (("Strength", written.strengths), ("Weakness", written.weaknesses))
            for point in found
        ]
        origin = f"{written.writer} wrote this from a sample of the reviews. It enters no score."
        blocks += [Heading(name, 3), origin, Bullets(points)]
    return [Heading("Strengths and Weaknesses (model-written)"), *blocks] if blocks else []
