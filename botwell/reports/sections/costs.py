"""Reports on money and time."""

from collections.abc import Mapping

from botwell.analysis.results import Results
from botwell.analysis.spending import Bill, Spending
from botwell.reports.document import (
    Block,
    Bullets,
    Column,
    Figures,
    Heading,
    Number,
    Place,
    Table,
    grid,
    money,
    names_column,
    number,
    seconds,
    whole,
)
from botwell.reports.scale import scale_of
from botwell.reports.sections.leaderboard import COST_HEADER, board_order, name_header
from botwell.wording import counted, dollars

PHASE_NAMES = {
    "essay": "Answering",
    "user": "The simulated user",
    "grading": "Grading",
    "empathy": "Empathy conversations",
    "search": "The search for a better prompt",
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
_TOTAL = "TOTAL"
Steps = dict[str, float | None]


def cost_of(bill: Bill) -> Number:
    """Shows a cost, with how far it can be trusted."""
    if bill.cost is None:
        return money(None)
    text = f"at least {dollars(bill.cost)}" if bill.unknown else dollars(bill.cost)
    if bill.flat:
        text += " (flat rate, not real)"
    elif bill.estimated:
        text += " (estimate)"
    return Number(bill.cost, text)


def cost_summary(results: Results) -> list[str]:
    spending = results.spending
    total = spending.total
    lines = [f"Total cost: {cost_of(total)}"]
    if total.cost:
        lines += [
            f"{PHASE_NAMES[name]}: {cost_of(bill)}" for name, bill in spending.phases.items() if bill.calls
        ]
    if total.tokens is not None:
        lines.append(f"Total tokens: {total.tokens:,}")
    if total.seconds is not None:
        lines.append(f"Time in calls, summed: {total.seconds:,.1f} s")
    if wall_clock := total_seconds(results.timing.phases):
        lines.append(f"Time on the clock: {wall_clock:,.1f} s")
    return lines + _cost_doubts(spending)


def _cost_doubts(spending: Spending) -> list[str]:
    """Returns what qualifies the total: costs that are not real, not known, wasted or saved."""
    total, lines = spending.total, []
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
    return Table.of(
        {
            "Model": model,
            "Phase": PHASE_NAMES[phase],
            "Calls": whole(bill.calls),
            "From cache": whole(bill.reused),
            "Input tokens": whole(bill.input_tokens),
            "Output tokens": whole(bill.output_tokens),
            "Cost": money(bill.cost),
            "Basis": bill.basis,
            "Seconds": number(bill.seconds, ",.1f"),
        }
        for (phase, model), bill in sorted(results.spending.by_model.items())
    )


def spending_by_model(results: Results) -> Table:
    bills, timing = results.spending.by_model, results.timing
    columns = [
        Column(name, {model: cost_of(bill) for (kind, model), bill in bills.items() if kind == phase})
        for phase, name in PHASE_NAMES.items()
    ]
    columns.append(Column("Seconds an answer", timing.answer, seconds))
    columns.append(Column("Seconds a review", timing.grading, seconds))
    return grid("Model", list(dict.fromkeys(model for _, model in bills)), columns)


def conversation_figures(results: Results) -> Figures:
    """Returns the cost and times of live conversations, without those of the simulated user."""
    timing, places = results.timing, Place.TABLES | Place.CONTESTANT_JSON
    names = board_order(results) if results.unit == "conversation" else []
    columns = [
        names_column(name_header(results), names),
        Column("Cost", results.spending.per_answer, money, places, "cost"),
        Column("Seconds in all", timing.answer, seconds, places, "latency"),
        Column("95% finish within (s)", timing.answer_p95, seconds),
        Column("Seconds a turn", timing.turn, seconds, places, "turn_latency"),
        Column("95% of turns within (s)", timing.turn_p95, seconds, places, "turn_latency_p95"),
    ]
    return Figures(names, columns)


def cost_report(results: Results) -> list[Block]:
    return [
        Heading("Summary"),
        Bullets(cost_summary(results)),
        Heading("Essay Generation Costs"),
        _answering_costs(results),
        Heading("Grading Costs"),
        _grading_costs(results),
        Heading("Cost Breakdown by Phase"),
        _phase_costs(results.spending),
    ]


def _bills_and_total(spending: Spending, phase: str) -> list[tuple[str, Bill]]:
    bills = [(model, bill) for (kind, model), bill in spending.by_model.items() if kind == phase]
    return [*sorted(bills, key=lambda pair: -(pair[1].cost or 0)), (_TOTAL, spending.phases[phase])]


def _answering_costs(results: Results) -> Table:
    prices = Column(COST_HEADER, results.spending.per_answer, scale_of(results).price)
    return Table.of(
        {
            "Model": model,
            "Tokens": whole(bill.tokens),
            "Cost": cost_of(bill),
            "Duration (s)": number(bill.seconds, ",.2f"),
            COST_HEADER: "" if model == _TOTAL else prices.cell(model),
        }
        for model, bill in _bills_and_total(results.spending, "essay")
    )


def _grading_costs(results: Results) -> Table:
    reviews = {figures.grader: figures.reviews for figures in results.graders}
    reviews[_TOTAL] = sum(reviews.values())
    return Table.of(
        {
            "Grader": model,
            "Essays Graded": whole(reviews.get(model)),
            "Total Tokens": whole(bill.tokens),
            "Total Cost": cost_of(bill),
            "Avg. Cost per Essay": money(None if bill.unknown else _ratio(bill.cost, reviews.get(model))),
        }
        for model, bill in _bills_and_total(results.spending, "grading")
    )


def _phase_costs(spending: Spending) -> Table:
    bills = {PHASE_NAMES[name]: bill for name, bill in spending.phases.items() if bill.calls}
    return Table.of(
        {
            "Phase": name,
            "Cost": cost_of(bill),
            "Percentage": number(_ratio(bill.cost, spending.total.cost), ".1%"),
        }
        for name, bill in (bills | {_TOTAL: spending.total}).items()
    )


def _ratio(cost: float | None, divisor: float | None) -> float | None:
    return cost / divisor if cost is not None and divisor else None


def total_seconds(steps: Steps) -> float | None:
    return None if None in steps.values() else sum(filter(None, steps.values()))


def timing_report(results: Results, steps: Steps) -> list[Block]:
    def table(subject: str, times: Mapping[str, float | None], measure: str = "Duration (s)") -> Block:
        return grid(subject, list(times), [Column(measure, times)]) if times else "No times are on record."

    timing, phases = results.timing, {STEP_NAMES[name]: time for name, time in steps.items()}
    return [
        Heading("Phases"),
        "Wall-clock time. Grading begins as soon as an answer arrives, and that overlap counts as answering.",
        table("Phase", phases | {"Total runtime": total_seconds(steps)}),
        Heading("Essay Generation Timing"),
        "A latency is the time of the successful attempt. A reply from the cache keeps the time that it first took.",
        table("Model", timing.answer),
        table("Model", timing.answer_p95, "95% finish within (s)") if timing.answer else "",
        Heading("Average Grading Time Per Essay"),
        table("Grader", timing.grading, "Avg. Seconds per Essay"),
    ]
