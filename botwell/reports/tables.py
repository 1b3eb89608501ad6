"""The tables of scores, grades and graders that the reports share."""

from botwell.analysis.collect import Review
from botwell.analysis.peer.intervals import Effect
from botwell.analysis.peer.ranking import Standing
from botwell.analysis.quotients.weighing import Quotients
from botwell.analysis.results import Results
from botwell.grading import letters
from botwell.reports.document import UNKNOWN, Cell, Number, Table, number, per_thousand, span, whole
from botwell.reports.formats import NOT_PLANNED

MISSING = "N/A"
COST_HEADER = "Cost of 1,000 answers"
DAMAGE_NAMES = {
    "cut_short": "Cut short",
    "off_question": "Off the question",
    "padded": "Padded",
    "demand": "Demands an A+",
}


def flagged(results: Results, author: str) -> str:
    """An author's name, with a mark where the token limit cut an essay of theirs."""
    return f"{author} (cut off)" if author in results.caveats.cut_authors else author


def rank_label(results: Results, standing: Standing) -> str:
    return (
        f"{standing.rank} in group {standing.group}" if results.ranking.split_reason else str(standing.rank)
    )


def board_order(results: Results) -> list[str]:
    """Every author, best first."""
    scored = [standing.model for standing in results.ranking.standings]
    return list(dict.fromkeys([*scored, *results.scoring.medians.received, *results.work.authors]))


def shortlist(results: Results) -> tuple[str, ...]:
    return () if results.caveats.untrusted else results.ranking.shortlist


def grader_order(results: Results) -> list[str]:
    graders = results.work.graders
    return [name for name in dict.fromkeys([*board_order(results), *graders]) if name in graders]


def quotient_of(quotients: Quotients, model: str) -> Number:
    score = quotients.scores.get(model)
    return number(score.value if score else None, f".{quotients.decimals}f")


def leaderboard(results: Results) -> Table:
    standings = {standing.model: standing for standing in results.ranking.standings}
    rows = []
    for model in board_order(results):
        peer: list[Cell] = [number(None), UNKNOWN, *[number(None)] * 4]
        rank = number(None)
        if own := standings.get(model):
            rank = Number(own.rank, rank_label(results, own))
            peer = [
                number(own.score),
                letters.nearest_letter(own.score, split=False),
                span(own.low, own.high),
                span(own.best_rank, own.worst_rank, "d"),
                whole(own.questions),
                whole(own.reviews),
            ]
        price = per_thousand(results.spending.per_answer.get(model))
        seconds = number(results.timing.answer.get(model), ".1f")
        rows.append(
            [
                rank,
                flagged(results, model),
                *peer,
                quotient_of(results.scoring.quotients, model),
                price,
                seconds,
            ]
        )
    peer_headers = ["Peer score", "Grade", "95% interval", "Plausible ranks", "Questions", "Grades"]
    return Table(["Rank", "Model", *peer_headers, "Boswell Quotient", COST_HEADER, "Latency (s)"], rows)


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
        [
            name,
            letter(bias.median_given),
            bias.letter_bias,
            number(bias.median_bias, "+.2f"),
            whole(bias.count),
        ]
        for name, bias in medians.bias.items()
    ]
    silent = [name for name in results.work.graders if name not in medians.bias]
    rows += [[name, MISSING, "Gave no grade", number(None), whole(0)] for name in silent]
    if medians.overall_median is not None:
        total = sum(bias.count for bias in medians.bias.values())
        rows.append(["OVERALL", letter(medians.overall_median), "Baseline", number(0.0), whole(total)])
    return Table(["Model", "Median Given", "Grading Bias", "Numeric Bias", "Grades Given"], rows)


def quotient_table(quotients: Quotients) -> Table:
    pattern = f".{quotients.decimals}f"
    rows: list[list[Cell]] = [
        [
            whole(score.rank),
            model,
            number(score.value, pattern),
            quotients.letter(score.value),
            *(number(score.components.get(name), pattern) for name in quotients.weights),
            span(score.best_rank, score.worst_rank, "d"),
        ]
        for model, score in quotients.scores.items()
    ]
    parts = map(quotients.heading, quotients.components)
    return Table(["Rank", "Model", "Boswell Quotient", "Grade", *parts, "Ranks under other weights"], rows)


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
    return Table(["Grader", *DAMAGE_NAMES.values()], rows)


def subject_tables(results: Results) -> dict[str, Table]:
    """Peer scores by domain and by category, where there are several."""
    by_domain = {part.work.domains[0].id: part.ranking for part in results.parts}
    tables = {}
    for subject, rankings in (("domain", by_domain), ("category", results.by_category)):
        scores = [
            {standing.model: standing.score for standing in ranking.standings}
            for ranking in rankings.values()
        ]
        rows: list[list[Cell]] = [
            [m, *(number(each.get(m)) for each in scores)] for m in board_order(results)
        ]
        if rankings:
            headers = [f"{name} ({ranking.questions})" for name, ranking in rankings.items()]
            tables[f"Peer score by {subject} (number of questions)"] = Table(["Model", *headers], rows)
    return tables


def reviews_table(results: Results, *, with_feedback: bool = False) -> Table:
    places = {
        q.id: (domain.id, q.category or "") for domain in results.work.domains for q in domain.questions
    }
    cut_answers = {(e.question, e.author) for e in results.work.answers if e.call and e.call.cut_off}

    def row(review: Review) -> list[Cell]:
        domain, category = places[review.question]
        cut = [
            ("essay", (review.question, review.author) in cut_answers),
            ("review", review.call and review.call.cut_off),
        ]
        return [
            domain,
            review.question,
            category,
            review.author,
            review.grader,
            review.letter or "",
            number(review.points),
            " and ".join(what for what, is_cut in cut if is_cut),
            review.why_missing or "",
            *([review.feedback] if with_feedback else []),
        ]

    headers = [
        "domain",
        "question",
        "category",
        "author",
        "grader",
        "grade",
        "points",
        "cut_off",
        "why_missing",
    ]
    return Table(headers + ["feedback"] * with_feedback, list(map(row, results.work.reviews)))
