"""Reports on money and time."""

from botwell.analysis.results import Results
from botwell.analysis.spending import Bill, bill
from botwell.reports.document import (
    Block,
    Bullets,
    Cell,
    Heading,
    Number,
    Table,
    money,
    number,
    per_thousand,
    whole,
)
from botwell.reports.sections.leaderboard import COST_HEADER, board_order, name_header
from botwell.wording import counted, dollars

PHASE_NAMES = {
    "essay": "Answering",
    "user": "The simulated user",
    "grading": "Grading",
    "empathy": "Empathy conversations",
    "notes": "Notes for graders",
    "questions": "Questions, facts and documents",
    "other": "Verification and other calls",
}
STEP_NAMES = {
    "essay_generation": "Answering",
    "grading": "Grading",
    "analysis": "Analysis",
    "file_generation": "File generation",
}
Steps = dict[str, float | None]


def cost_of(part: Bill) -> Number:
    """A cost, with how far it can be trusted."""
    if part.cost is None:
        return money(None)
    qualifier = " (flat rate, not real)" if part.flat else " (estimate)" if part.estimated else ""
    return Number(part.cost, ("at least " if part.unknown else "") + dollars(part.cost) + qualifier)


def cost_summary(results: Results) -> list[str]:
    spending = results.spending
    total = spending.total
    lines = [f"Total cost: {cost_of(total)}"]
    if total.cost:
        lines += [
            f"{PHASE_NAMES[name]}: {cost_of(part)}" for name, part in spending.phases.items() if part.calls
        ]
    if total.tokens is not None:
        lines.append(f"Total tokens: {total.tokens:,}")
    if total.seconds is not None:
        lines.append(f"Time in calls, summed: {total.seconds:,.1f} s")
    if total.flat:
        lines.append("The original tool priced every model at one flat rate, so these costs are not real.")
    if total.estimated:
        lines.append(f"Estimated from tokens and listed prices: {counted(total.estimated, 'call')}.")
    if total.cost is not None and total.unknown > spending.possibly_billed:
        lines.append(
            f"No bill or price is known for {counted(total.unknown - spending.possibly_billed, 'call')}."
        )
    if spending.possibly_billed:
        most = spending.possibly_billed_at_most
        bound = "" if most is None else f", for at most {dollars(most)} more"
        lines.append(
            f"Possibly billed: {counted(spending.possibly_billed, 'call')} that never settled{bound}."
        )
    if spending.failed.cost:
        lines.append(f"Failed attempts, included above: {dollars(spending.failed.cost)}")
    if total.reused:
        reused = f"{total.reused:,} of {counted(total.calls, 'reply', 'replies')}"
        lines.append(
            f"Reused from the cache at no cost: {reused} (first cost: {dollars(total.reused_cost)})."
        )
    return lines


def cost_table(results: Results) -> Table:
    """One row for each model and phase."""
    rows: list[list[Cell]] = [
        [
            model,
            PHASE_NAMES[phase],
            whole(part.calls),
            whole(part.reused),
            whole(part.input_tokens),
            whole(part.output_tokens),
            money(part.cost),
            part.basis,
            number(part.seconds, ",.1f"),
        ]
        for (phase, model), part in sorted(results.spending.by_model.items())
    ]
    headers = [
        "Model",
        "Phase",
        "Calls",
        "From cache",
        "Input tokens",
        "Output tokens",
        "Cost",
        "Basis",
        "Seconds",
    ]
    return Table(headers, rows)


def spending_by_model(results: Results) -> Table:
    spending, timing = results.spending, results.timing
    rows: list[list[Cell]] = [
        [
            model,
            *(cost_of(spending.by_model.get((phase, model)) or bill([])) for phase in ("essay", "grading")),
            number(timing.answer.get(model), ".1f"),
            number(timing.grading.get(model), ".1f"),
        ]
        for model in dict.fromkeys(model for _, model in spending.by_model)
    ]
    return Table(["Model", "Answering", "Grading", "Seconds an answer", "Seconds a review"], rows)


def conversation_table(results: Results) -> Table:
    """It has rows only for live conversations. The simulated user's cost and time are in none of its figures."""
    timing = results.timing
    times = (timing.answer, timing.answer_p95, timing.turn, timing.turn_p95)
    rows: list[list[Cell]] = [
        [
            name,
            money(results.spending.per_answer.get(name)),
            *(number(each.get(name), ".1f") for each in times),
        ]
        for name in board_order(results)
        if results.unit == "conversation"
    ]
    seconds = ["Seconds in all", "95th percentile", "Seconds a turn", "95th percentile of a turn"]
    return Table([name_header(results), "Cost", *seconds], rows)


def cost_report(results: Results) -> list[Block]:
    spending = results.spending
    reviewed = {figures.grader: figures.reviews for figures in results.graders}

    def most_expensive_first(phase: str) -> list[tuple[str, Bill]]:
        bills = [(model, part) for (kind, model), part in spending.by_model.items() if kind == phase]
        return [*sorted(bills, key=lambda pair: -(pair[1].cost or 0)), ("TOTAL", spending.phases[phase])]

    def each(part: Bill, reviews: int | None) -> Number:
        return money(part.cost / reviews if part.cost is not None and reviews and not part.unknown else None)

    def share(part: Bill) -> Number:
        total = spending.total.cost
        return number(part.cost / total if total and part.cost is not None else None, ".1%")

    thousand = {
        name: per_thousand(spending.per_answer.get(name)) for name, _ in most_expensive_first("essay")
    }
    thousand["TOTAL"] = Number(None, "")
    reviewed["TOTAL"] = sum(reviewed.values())
    answers: list[list[Cell]] = [
        [model, whole(part.tokens), cost_of(part), number(part.seconds, ",.2f"), thousand[model]]
        for model, part in most_expensive_first("essay")
    ]
    grading: list[list[Cell]] = [
        [
            model,
            whole(reviewed.get(model)),
            whole(part.tokens),
            cost_of(part),
            each(part, reviewed.get(model)),
        ]
        for model, part in most_expensive_first("grading")
    ]
    phases = [
        *((PHASE_NAMES[name], part) for name, part in spending.phases.items() if part.calls),
        ("TOTAL", spending.total),
    ]
    return [
        Heading("Summary"),
        Bullets(cost_summary(results)),
        Heading("Essay Generation Costs"),
        Table(["Model", "Tokens", "Cost", "Duration (s)", COST_HEADER], answers),
        Heading("Grading Costs"),
        Table(["Grader", "Essays Graded", "Total Tokens", "Total Cost", "Avg. Cost per Essay"], grading),
        Heading("Cost Breakdown by Phase"),
        Table(["Phase", "Cost", "Percentage"], [[name, cost_of(part), share(part)] for name, part in phases]),
    ]


def total_seconds(steps: Steps) -> float | None:
    return None if None in steps.values() else sum(filter(None, steps.values()))


def timing_report(results: Results, steps: Steps) -> list[Block]:
    def table(headers: list[str], seconds: dict[str, float]) -> Block:
        rows: list[list[Cell]] = [[model, number(value, ",.2f")] for model, value in seconds.items()]
        return Table(headers, rows) if rows else "No times are on record."

    phases: list[list[Cell]] = [
        [STEP_NAMES[name], number(seconds, ",.2f")] for name, seconds in steps.items()
    ]
    return [
        Heading("Phases"),
        "Wall-clock time. Grading begins as soon as an answer arrives, and that overlap counts as answering.",
        Table(["Phase", "Seconds"], [*phases, ["Total runtime", number(total_seconds(steps), ",.2f")]]),
        Heading("Essay Generation Timing"),
        "A latency is the time of the successful attempt. A reply from the cache keeps the time that it first took.",
        table(["Model", "Duration (s)"], results.timing.answer),
        table(["Model", "95th percentile (s)"], results.timing.answer_p95) if results.timing.answer else "",
        Heading("Average Grading Time Per Essay"),
        table(["Grader", "Avg. Seconds per Essay"], results.timing.grading),
    ]


def wall_clock(results: Results) -> list[str]:
    seconds = total_seconds(results.timing.phases)
    return [f"Wall-clock time of answering and grading: {seconds:,.1f} s"] if seconds else []
