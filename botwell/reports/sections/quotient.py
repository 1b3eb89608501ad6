"""The tables and passages on the Boswell Quotient."""

from botwell.analysis.quotients.weighing import SPECIALIST_ABOVE, STEADY_ABOVE, Across, Quotients
from botwell.analysis.results import Results
from botwell.reports import verdict
from botwell.reports.document import (
    UNKNOWN,
    Block,
    Bullets,
    Cell,
    Heading,
    Number,
    Table,
    number,
    span,
    whole,
)
from botwell.wording import listed


def shown(quotients: Quotients, value: float | None) -> Number:
    """Shows a Quotient, or one of its components, with the scheme's decimals."""
    return number(value, f".{quotients.decimals}f")


def quotient_table(quotients: Quotients) -> Table:
    return Table.of(
        {
            "Rank": whole(score.rank),
            "Model": model,
            "Boswell Quotient": shown(quotients, score.value),
            "Grade": quotients.letter(score.value),
            **{
                quotients.heading(part): shown(quotients, score.components.get(part.name))
                for part in quotients.components
            },
            "Ranks under other weights": span(score.best_rank, score.worst_rank, "d"),
        }
        for model, score in quotients.scores.items()
    )


def components(quotients: Quotients) -> list[Block]:
    return [
        f"The {quotients.scheme.name} Boswell Quotient is a weighted mean, on a scale to {quotients.top:g}, of:",
        Bullets([f"{quotients.heading(part)}: {part.meaning}." for part in quotients.components]),
    ]


def section(results: Results) -> list[Block]:
    table = quotient_table(results.scoring.quotients)
    weights = "The last column gives each model's best and worst rank when any weights are halved or doubled."
    return [
        table,
        weights if table.rows else "No model has a Quotient.",
        Bullets(verdict.quotient_notes(results)),
    ]


def leaders(quotients: Quotients) -> tuple[str, float] | None:
    """Returns who has the highest Quotient, ties included, and that value."""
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
        row: list[Cell] = [whole(score.rank), model, shown(quotients, score.value)]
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
            names, value = top
            by_quotient = [names, shown(quotients, value), quotients.letter(value)]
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
