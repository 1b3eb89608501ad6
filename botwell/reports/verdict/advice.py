"""The verdict's sentences on what to use: the best value, and whether to leave the baseline."""

import math

from botwell.analysis.collect import earlier_selves
from botwell.analysis.results import Results
from botwell.grading.letters import STEP
from botwell.reports.document import per_thousand
from botwell.wording import grouped, listed

_MOST_COUNTS = 5
_STEPS = {0.5: "half the step", 1.0: "the step", 2.0: "twice the step"}


def margin_in_letters(margin: float) -> str:
    """Such as '0.15 points (half the step from A- to A)'."""
    steps = round(margin / STEP, 2)
    size = _STEPS.get(steps, f"{steps:.0%} of the step" if steps < 1 else f"{steps:.2g} times the step")
    return f"{margin:g} points ({size} from A- to A)" if margin else "0 points"


def best_value(results: Results) -> list[str]:
    """It gives every price that bears on the choice and is known."""
    decision, costs = results.decision, results.spending.per_answer
    first, value = decision.shortlist[0], decision.best_value
    rivals = [value] if value else decision.shortlist
    candidates = [
        name
        for name in dict.fromkeys([first, *rivals, *decision.good_enough])
        if name not in results.ranking.lacking
    ]
    near = f"probably within {margin_in_letters(decision.margin)} of the best"
    priced = [name for name in candidates if name in costs]
    if not priced or (len(costs) == len(results.work.authors) and not any(costs.values())):  # all are free
        return (
            [f"{listed(decision.good_enough, 5)} are each {near}."] if len(decision.good_enough) > 1 else []
        )
    unpriced = [name for name in candidates if name not in costs]
    unknown = f" No cost is known for {listed(unpriced, 3)}." if unpriced else ""
    if value == first:
        also = f"{first} is also the best value, at {_price(costs[first])} for 1,000 answers"
        if costs[first] > min(costs.values()):
            also += f": any that costs less could be more than {margin_in_letters(decision.margin)} below the best"
        return [f"{also}.{unknown}"]
    cheapest = value or min(priced, key=costs.__getitem__)
    against = f" against {_price(costs[first])} for {first}" if first in costs and cheapest != first else ""
    price = f"{_price(costs[cheapest])} for 1,000 answers{against}"
    if value:
        return [f"The best value is {value}: it is {near}, and costs {price}.{unknown}"]
    return [
        f"No best value can be named yet; the cheapest on the shortlist is {cheapest}, at {price}.{unknown}"
    ]


def switch(results: Results) -> list[str]:
    decision, costs = results.decision, results.spending.per_answer
    baseline, choice = decision.baseline, decision.switch_to
    if not baseline:
        return []
    if choice:
        gap = decision.against_baseline[choice].difference
        assert gap and gap.low is not None
        gain = f"It is {_at_worst(gap.low)} {baseline}, {_saving(costs, choice, baseline)}."
        return [f"Switch to {choice}. {gain}{_beside_best_value(results, choice, baseline)}"]
    comparisons = decision.against_baseline.values()
    if all(comparison.obstacle for comparison in comparisons):
        why = next((comparison.obstacle for comparison in comparisons), "")
        return [f"This run cannot say whether to leave {baseline}. {why}".strip()]
    if baseline not in costs:
        return [
            f"Keep {baseline}: nothing is shown to be better, and with its cost unknown, nothing to be cheaper."
        ]
    value = decision.best_value
    gap = decision.against_baseline[value].difference if value and costs[value] < costs[baseline] else None
    if gap and gap.low is not None and gap.low <= -decision.margin:
        return [f"Keep {baseline} for now: {value} could still be {-gap.low:.2f} points below it."]
    margin = margin_in_letters(decision.margin)
    return [f"Keep {baseline}: nothing is shown to be better, or to be cheaper and within {margin} of it."]


def _beside_best_value(results: Results, choice: str, baseline: str) -> str:
    """Two names for what to use would read as a contradiction, unless the verdict tells them apart."""
    decision, costs = results.decision, results.spending.per_answer
    value = decision.best_value
    if not value or value == choice:
        return ""
    if costs.get(choice, math.inf) < costs[value]:
        return f" It need only match {baseline}, whereas the best value must come close to the best."
    gap = decision.against_baseline[value].difference if value != baseline else None
    if not gap or gap.low is None:
        return ""
    return f" The best value, {value}, is {_at_worst(gap.low)} {baseline}."


def changes(results: Results) -> list[str]:
    """For a run that holds an earlier one's answers: what `compare` would find of each contestant."""
    margin, findings = results.decision.margin, []
    for name, earlier in earlier_selves(results.run):
        comparison, then = results.compare(name, earlier.name), earlier.label
        if comparison.is_better:
            finding = f"Better than {then}"
        elif comparison.is_within(margin):
            finding = f"No worse than {then} by more than {margin:g} points"
        else:
            finding = f"Worse than {then}" if comparison.is_beyond(0) else f"Could be worse than {then}"
        findings.append((finding, name))
    return [f"{finding}: {listed(names, 30)}." for finding, names in grouped(findings).items()]


def poor_answers(results: Results) -> list[str]:
    """Of those that the verdict puts forward. The rest of a long shortlist goes by price."""
    decision, costs, poor = results.decision, results.spending.per_answer, results.poor_answers
    if not results.has_poor_answers:
        return ["No graded answer scored below C."] if results.ranking.questions > 1 else []
    first = (decision.shortlist or [results.ranking.standings[0].model])[0]
    rivals = sorted(decision.shortlist, key=lambda name: costs.get(name, math.inf))
    named = dict.fromkeys([first, decision.best_value, decision.switch_to, decision.baseline, *rivals])
    counts = [
        f"{len(poor[name].questions):,} of {poor[name].scored:,} for {name}" for name in named if name in poor
    ]
    return [f"Poor answers (below C): {listed(counts[:_MOST_COUNTS], _MOST_COUNTS)}."]


def _at_worst(low: float) -> str:
    if not round(low, 2):
        return "better, if perhaps barely, than" if low > 0 else "at worst level with"
    return f"at least {low:.2f} points above" if low > 0 else f"at worst {-low:.2f} points below"


def _price(cost: float) -> str:
    return per_thousand(cost).text


def _saving(costs: dict[str, float], choice: str, baseline: str) -> str:
    if choice not in costs or baseline not in costs:
        return "and the difference in cost is unknown"
    saving = costs[baseline] - costs[choice]
    if saving > 0:
        return f"and saves {_price(saving)} for every 1,000 answers"
    return f"and costs {_price(-saving)} more for every 1,000 answers" if saving else "and costs the same"
