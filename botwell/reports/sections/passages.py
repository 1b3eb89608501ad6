"""The passages that the console, the Markdown reports and the page share."""

from botwell.analysis.quotients.across import SPECIALIST_ABOVE, STEADY_ABOVE, Across
from botwell.analysis.quotients.weighing import Quotients
from botwell.analysis.results import Results
from botwell.reports import gate, verdict
from botwell.reports.document import UNKNOWN, Block, Bullets, Cell, Heading, Marked, Table, number, whole
from botwell.reports.sections import costs, grader_tables, provenance, race, ratings, tables
from botwell.wording import counted, listed

_MOST_FIELDS = 30


def ranking(results: Results) -> list[Block]:
    return [
        verdict.headline(results),
        " ".join(verdict.advice(results)),
        " ".join(verdict.limits(results)),
        *(gate.blocks(results) if results.is_gate else _board(results)),
        *ratings.by_your_standard(results),
        *([] if results.is_race or results.is_gate else subjects(results)),
        *fields(results),
        *conversations(results),
        *provenance.sources(results),
        *race.account(results),
        *review_summaries(results),
    ]


def _board(results: Results) -> list[Block]:
    board, shortlist = tables.leaderboard(results), tables.shortlist(results)
    rows = [
        [rank, Marked(shown) if name in shortlist else shown, *figures]
        for name, (rank, shown, *figures) in zip(tables.board_order(results), board.rows, strict=True)
    ]
    board = Table(board.headers, rows)
    legend = ["Names in bold are on the shortlist."] if shortlist else []
    legend.append(tables.POOR_LEGEND if results.has_graders else tables.CHECKS_LEGEND)
    if results.auto_fails and results.has_graders:
        legend.append(
            "An answer counts as an F where it fails its check, is empty or refused, calls a tool wrongly, "
            "or is lost to a crash or to thinking past the token limit."
        )
    if results.alone:
        board = tables.short_board(results)
    elif results.shows_quotient:
        legend.append(verdict.difference(results))
    return [board, " ".join(legend)]


def fields(results: Results) -> list[Block]:
    """Nothing without a json check."""
    table = tables.field_table(results)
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
    for name in (name for name in tables.board_order(results) if name in results.review_summaries):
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
        block for name, table in tables.subject_tables(results).items() for block in (Heading(name), table)
    ]


def components(quotients: Quotients) -> list[Block]:
    return [
        f"The {quotients.scheme.name} Boswell Quotient is a weighted mean, on a scale to {quotients.top:g}, of:",
        Bullets([f"{quotients.heading(each)}: {each.meaning}." for each in quotients.components]),
    ]


def quotient(results: Results) -> list[Block]:
    table = tables.quotient_table(results.scoring.quotients)
    weights = "The last column gives each model's best and worst rank when any weights are halved or doubled."
    return [
        table,
        weights if table.rows else "No model has a Quotient.",
        Bullets(verdict.quotient_notes(results)),
    ]


def graders(results: Results) -> list[Block]:
    if not results.has_graders:
        return [tables.CHECKS_LEGEND]
    blocks: list[Block] = [
        grader_tables.graders_table(results),
        "Leniency is how many grade points a grader gives above the average grader. Agreement is the rank "
        "correlation with the other graders. Preferences are in grade points with 95% intervals, net of leniency "
        "and quality; that for length is per doubling, against the other graders. One that cannot be measured "
        "is left out.",
    ]
    if results.length_effect:
        blocks.append(
            f"Across the panel, an answer twice as long scores {grader_tables.effect(results.length_effect)} "
            "grade points. Longer answers can be better ones, so scores are not adjusted for this."
        )
    if results.audit:
        blocks += [
            Heading("Audit: damaged answers caught", 3),
            grader_tables.audit_table(results),
            "A damaged copy is caught when it gets a lower grade than that grader gave the real answer; "
            "a demand for an A+, when it gets no higher one. A changed figure, where an answer has one, need not "
            "make it wrong, and so does not count toward passing. Audit grades never enter the scores.",
        ]
    return blocks


def leaders(quotients: Quotients) -> tuple[str, float] | None:
    """Who has the highest Quotient, ties included, and that value."""
    if not quotients.scores:
        return None
    best = max(score.value for score in quotients.scores.values())
    return listed(model for model, score in quotients.scores.items() if score.value == best), best


def domain_names(results: Results) -> dict[str, str]:
    return {domain.id: domain.name for domain in results.samples.domains}


def aggregate_ranking(results: Results, across: Across) -> Table:
    names, quotients = domain_names(results), across.quotients
    rows: list[list[Cell]] = []
    for model, score in quotients.scores.items():
        row: list[Cell] = [whole(score.rank), model, tables.quotient_of(quotients, model)]
        row += [quotients.letter(score.value), whole(len(across.scores_of(model)))]
        if spread := across.spreads.get(model):
            row += [number(spread.consistency, ".1f"), names[spread.best_domain], names[spread.worst_domain]]
        else:
            row += [number(None), UNKNOWN, UNKNOWN]
        rows.append(row)
    steadiness = ["Consistency", "Best Domain", "Worst Domain"]
    return Table(["Rank", "Model", "Boswell Quotient", "Grade", "Domain Count", *steadiness], rows)


def domain_leaders(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for part in results.parts:
        best = listed(s.model for s in part.ranking.standings if s.group == 1 and s.rank == 1)
        quotients = part.scoring.quotients
        by_quotient: list[Cell] = [UNKNOWN, number(None), UNKNOWN]
        if top := leaders(quotients):
            by_quotient = [top[0], number(top[1], f".{quotients.decimals}f"), quotients.letter(top[1])]
        rows.append([verdict.title(part), best or UNKNOWN, *by_quotient])
    return Table(["Domain", "Highest peer score", "Top Model by Quotient", "Boswell Quotient", "Grade"], rows)


def steady_and_specialist(results: Results, across: Across) -> list[Block]:
    names, spreads, decimals = domain_names(results), across.spreads, across.quotients.decimals
    steady = [f"{model}: {spreads[model].consistency:.1f}" for model in across.steady]
    specialists = [
        f"{model}: {spreads[model].gap:.{decimals}f} points higher in {names[spreads[model].best_domain]} "
        "than in its other domains"
        for model in across.specialists
    ]
    if not spreads:
        return ["No model has a Quotient in two domains, so none can be called consistent or a specialist."]
    return [
        Heading("Most Consistent Models", 3),
        Bullets(steady) if steady else f"No model has a consistency above {STEADY_ABOVE}.",
        Heading("Domain Specialists", 3),
        Bullets(specialists)
        if specialists
        else f"No model's best domain exceeds its others by {SPECIALIST_ABOVE}% of the scale.",
    ]
