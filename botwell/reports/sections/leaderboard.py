"""The tables of scores and answers that the reports share."""

from collections import Counter
from collections.abc import Callable, Sequence

from botwell.analysis.collect import AutoFail
from botwell.analysis.peer.ranking import Standing
from botwell.analysis.results import Results
from botwell.grading import letters
from botwell.reports import verdict
from botwell.reports.document import Cell, Number, Table, number, per_thousand, span, whole
from botwell.reports.sections import quotient
from botwell.wording import counted

COST_HEADER = "Cost of 1,000 answers"
P95_HEADER = "95th percentile (s)"
LIMITS_HEADER = "Limits"
POOR_HEADER = "Poor answers"
POOR_LEGEND = "A poor answer is one that scored below C."
CHECKS_LEGEND = "Checks alone decide: a pass is an A, worth 4 points, and anything else is an F, worth 0."
_AUTO_FAIL_HEADERS: dict[AutoFail, str] = {
    "refused": "Refused",
    "overthought": "Thought too long",
    "empty": "Empty",
    "crashed": "Crashed",
    "bad tool call": "Bad tool call",
}


def flagged(results: Results, author: str) -> str:
    """An author's name, with a mark where an answer of theirs was cut off."""
    return f"{author} (cut off)" if author in results.caveats.cut_authors else author


def tags(results: Results, name: str) -> list[str]:
    """What the verdict says of a contestant, beside its name."""
    advised = results.recommendation
    chosen = "safe choice" if advised.action == "too_close" else "recommended"
    roles = {chosen: advised.choice, "baseline": results.terms.baseline}
    found = [role for role, holder in roles.items() if holder == name]
    if name in results.left_after:
        found.append(f"left after {counted(results.left_after[name], 'question')}")
    return found


def name_header(results: Results) -> str:
    return "Model" if all(c.name == c.model for c in results.run.setup.contestants) else "Contestant"


def rank_label(results: Results, standing: Standing) -> str:
    return (
        f"{standing.rank} in group {standing.group}" if results.ranking.split_reason else str(standing.rank)
    )


def board_order(results: Results) -> list[str]:
    """Every author, best first."""
    scored = [standing.model for standing in results.ranking.standings]
    return list(dict.fromkeys([*scored, *results.scoring.medians.received, *results.samples.authors]))


def shortlist(results: Results) -> tuple[str, ...]:
    return () if results.untrusted else results.ranking.shortlist


def grader_order(results: Results) -> list[str]:
    graders = results.samples.graders
    return [name for name in dict.fromkeys([*board_order(results), *graders]) if name in graders]


def chance(share: float | None) -> Number:
    return number(None) if share is None else Number(share, verdict.chance(share))


def poor_count(results: Results, name: str) -> int | None:
    poor = results.poor_answers.get(name)
    return len(poor.questions) if poor else None


def score_header(results: Results) -> str:
    return "Peer score" if results.has_graders and not results.alone else "Score"


def _questions_header(results: Results) -> str:
    """The turns of a logged conversation count as one."""
    has_turns = any(asked.cluster for d in results.domains for asked in d.questions)
    return "Conversations" if has_turns else "Questions"


def limit_mark(results: Results, name: str) -> str:
    if (breach := results.breaches.get(name)) is None:
        return "" if name in results.terms.barred else "within"
    return f"{breach.limit} unknown" if breach.value is None else f"over on {breach.limit}"


def full_board(results: Results) -> Table:
    """In the order of `board_order`."""
    names = board_order(results)
    standings = {standing.model: standing for standing in results.ranking.standings}

    if one := results.alone:
        reviews = int(results.frame.points.count())
        figures = (one.score, one.low, one.high, None, None, 1, 1, one.questions, reviews, None, False)
        standings = {one.name: Standing(one.name, *figures)}

    def peer(cell: Callable[[Standing], Cell]) -> list[Cell]:
        return [cell(standings[name]) if name in standings else number(None) for name in names]

    columns: dict[str, Sequence[Cell]] = {
        "Rank": peer(lambda own: Number(own.rank, rank_label(results, own))),
        name_header(results): [flagged(results, name) for name in names],
        score_header(results): peer(lambda own: number(own.score)),
        "Grade": peer(lambda own: letters.nearest_letter(own.score, split=False)),
        "95% interval": peer(lambda own: span(own.low, own.high)),
        "Chance best": peer(lambda own: chance(None if results.untrusted else own.chance_best)),
        "Plausible ranks": peer(lambda own: span(own.best_rank, own.worst_rank, "d")),
        POOR_HEADER: [whole(poor_count(results, name)) for name in names],
        **_auto_fails(results, names),
        _questions_header(results): peer(lambda own: whole(own.questions)),
        "Grades": peer(lambda own: whole(own.reviews)),
        "Boswell Quotient": [quotient.quotient_of(results.scoring.quotients, name) for name in names],
        COST_HEADER: [per_thousand(results.spending.per_answer.get(name)) for name in names],
        "Latency (s)": [number(results.timing.answer.get(name), ".1f") for name in names],
        P95_HEADER: [number(results.timing.answer_p95.get(name), ".1f") for name in names],
    }
    settings = results.run.setup.settings
    if settings.max_latency is not None or settings.max_cost is not None:
        columns[LIMITS_HEADER] = [limit_mark(results, name) for name in names]
    board = Table(list(columns), list(zip(*columns.values(), strict=True)))
    board = board if results.shows_quotient else board.without("Boswell Quotient")
    return board if results.has_graders else board.without("Grades")


def short_board(results: Results) -> Table:
    """For the console and the first screen: one notion of doubt, and no column that says nothing."""
    is_needless = {
        _questions_header(results): results.ranking.questions < 2,
        POOR_HEADER: not results.has_graders
        or (results.ranking.questions < 2 and not results.has_poor_answers),
        "Boswell Quotient": not results.shows_quotient or bool(results.alone),
        # Of one answer, the percentile is its time.
        "Latency (s)" if results.ranking.questions > 1 else P95_HEADER: True,
    }
    needless = ["Grade", "Grades", "Plausible ranks", *(name for name, is_so in is_needless.items() if is_so)]
    board = full_board(results).without(*needless).without_unknown(but="Rank")
    return board.without("Rank") if results.alone else board


def field_table(results: Results) -> Table:
    """A row for each field of a json check, the most often wrong first. It has no rows without such a check."""
    accuracy = results.field_accuracy
    names = [name for name in board_order(results) if name in accuracy]
    rows: list[list[Cell]] = [
        [field, *(number(accuracy[n][field].share if field in accuracy[n] else None, ".0%") for n in names)]
        for field, _ in _misses(results).most_common()
    ]
    return Table(["Field", *names], rows)


def _misses(results: Results) -> Counter[str]:
    misses: Counter[str] = Counter()
    for rates in results.field_accuracy.values():
        misses.update({field: rate.checked - rate.passed for field, rate in rates.items()})
    return misses


def _auto_fails(results: Results, names: list[str]) -> dict[str, Sequence[Cell]]:
    """The columns on answers that count as an F, where the run has checks or such answers."""
    columns: dict[str, Sequence[Cell]] = {}
    if rates := results.pass_rates:
        columns["Pass rate"] = [number(rates[n].share if n in rates else None, ".0%") for n in names]
    for auto_fail, header in _AUTO_FAIL_HEADERS.items():
        counts = [results.auto_fails.get(name, Counter())[auto_fail] for name in names]
        if any(counts):
            columns[header] = list(map(whole, counts))
    return columns


def subject_tables(results: Results) -> dict[str, Table]:
    """Peer scores by domain and by category, where there are several."""
    by_domain = {part.samples.domains[0].id: part.ranking for part in results.parts}
    tables = {}
    for subject, rankings in (("domain", by_domain), ("category", results.by_category)):
        scores = [
            {standing.model: standing.score for standing in ranking.standings}
            for ranking in rankings.values()
        ]
        rows: list[list[Cell]] = [
            [m, *(number(each.get(m)) for each in scores)] for m in board_order(results)
        ]
        if any(scores):
            headers = [f"{name} ({ranking.questions})" for name, ranking in rankings.items()]
            tables[f"{score_header(results)} by {subject} (number of questions)"] = Table(
                [name_header(results), *headers], rows
            )
    return tables
