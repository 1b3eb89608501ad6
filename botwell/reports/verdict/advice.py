"""The recommendation in words: one instruction and its reason, and then what bears on it."""

import math

from botwell.analysis.comparison import compare
from botwell.analysis.decision import PROBABLY, is_poor
from botwell.analysis.recommendation import LEAST_QUESTIONS
from botwell.analysis.results import Results
from botwell.grading.letters import nearest_letter
from botwell.record import Run
from botwell.reports.document import per_thousand
from botwell.reports.verdict.phrases import breach_in_words, chance, gap_in_words, margin_in_letters
from botwell.wording import counted, dollars, listed, sentence

_SURE = 0.95
_LEAST_FOR_PERCENTILE = 20


def instruction(results: Results) -> str:
    advised = results.recommendation
    choice, leader = advised.choice, advised.leader or ""
    if advised.action == "withheld":
        return _why_withheld(results)
    if advised.action == "none_allowed":
        return "None is within your limits." if results.breaches else "No current contestant has a score."
    if advised.action == "none_good_enough":
        none = "None within your limits" if results.breaches else "None"
        return f"{none} is good enough: the best of them averages only {_grade(_scores(results)[leader])}."
    if (
        advised.action == "too_close"
        and choice == results.terms.baseline
        and advised.chance_best < 1 - PROBABLY
    ):
        return f"Keep {choice} for now: {advised.rival} looks {_looks(results)}, but that is not yet shown."
    if advised.action == "too_close":
        verb = "keep" if choice == results.terms.baseline else "use"
        return f"Too close to call between {choice} and {advised.rival}: {verb} {choice} for now."
    if advised.action == "keep" and advised.rival:
        return f"Keep {choice} for now: {advised.rival} costs less, but is not yet shown to be as good."
    if advised.action == "keep":
        return f"Keep {choice}: {_merit(results)}."
    if against := advised.replaces:
        merit = "better" if against.is_better else "about as good"
        return f"Use {choice} in place of {against.b}: it is {merit}{_saving(results, against.a, against.b)}."
    instead = f" in place of {results.terms.baseline}" if results.terms.baseline in results.breaches else ""
    return f"Use {choice}{instead}: {_merit(results)}."


def support(results: Results) -> list[str]:
    """What follows the instruction."""
    advised = results.recommendation
    if advised.withheld in ("lacking", "no_baseline"):
        return [remedy(results)]
    if advised.action == "withheld":
        return []
    if not advised.choice:
        return _beyond_limits(results) or _next_if_all_poor(results)
    return [
        *record_of(results, advised.choice),
        *_sureness(results),
        *_unpriced(results),
        *_newcomers(results),
        *(_beyond_limits(results) or _alternative(results)),
        *_next_step(results),
    ]


def record_of(results: Results, name: str) -> list[str]:
    """Its price, its speed and its poor answers."""
    unit, facts = results.unit, []
    costs = results.spending.per_answer
    if (cost := costs.get(name)) is not None and any(costs.values()):  # where all are free, price is no topic
        facts.append(f"costs {per_thousand(cost).text} for 1,000 {unit}s")
    if late := sum(each.author == name and each.timed_out_at is not None for each in results.samples.answers):
        facts.append(f"timed out on {counted(late, unit)}")
    elif (seconds := results.timing.answer_p95.get(name)) is not None:
        timed = sum(each.author == name and each.latency is not None for each in results.samples.answers)
        took = "took" if timed == 1 else "took at most"
        took = f"finishes 95% of {unit}s within" if timed >= _LEAST_FOR_PERCENTILE else took
        facts.append(f"{took} {seconds:.1f} s" if seconds >= 0.1 or timed == 1 else f"{took} 0.1 s")
    if rate := None if results.has_graders else results.pass_rates.get(name):
        facts.append(f"passed {rate.passed:,} of {counted(rate.checked, 'check')}")
    elif (poor := results.poor_answers.get(name)) and (poor.scored > 1 or poor.questions):
        count = counted(len(poor.questions), f"poor {unit}") if poor.questions else f"no poor {unit}"
        facts.append(f"had {count} (below C) in {poor.scored:,}")
    return [f"{name} {listed(facts)}."] if facts else []


def remedy(results: Results) -> str:
    """What would settle a verdict that missing answers leave open."""
    run, lacking = results.run, results.ranking.lacking
    unanswered = {answer.author for answer in results.samples.answers if answer.why_missing}
    if run.setup.origin != "run":
        return "Grades for the missing answers would settle it."
    if run.setup.settings.policy == "regrade" and unanswered & lacking.keys():
        return "To settle it, resume the first run, and regrade it again."
    if lacking and all(c.file and c.name in unanswered for c in run.setup.contestants if c.name in lacking):
        return "To settle it, run again with a file that holds the missing answers."
    timed_out = any(c.error and c.error.kind == "timeout" and c.key.author in lacking for c in run.calls)
    needs = {"a larger --budget": results.caveats.is_out_of_budget, "a longer --timeout": timed_out}
    flags = [flag for flag, is_needed in needs.items() if is_needed]
    return f"To settle it, ask for what is missing with {listed(['botwell resume', *flags])}."


def _why_withheld(results: Results) -> str:
    advised = results.recommendation
    if advised.withheld == "lacking":
        return f"No leader can be named yet: {_shortfall(results, advised.leader or '')}."
    if advised.withheld == "unmeasured":
        return f"No leader can be named yet: {advised.leader} scores highest, but on too few grades."
    if advised.withheld == "split":
        return "No leader can be named: the contestants fall into groups that were never compared."
    if advised.withheld == "no_baseline":
        return f"This run cannot say whether to leave {results.terms.baseline}, which has no score."
    return sentence(results.untrusted or "These contestants cannot be ranked by peer score")


def _shortfall(results: Results, name: str) -> str:
    ranking = results.ranking
    if all(standing.model in ranking.lacking for standing in ranking.standings):
        lost, due = map(sum, zip(*ranking.lacking.values(), strict=True))
        return f"{lost:,} of the {due:,} planned answers have no grade"
    lost, due = ranking.lacking[name]
    return f"{name} is ahead so far, but has no grade for {lost:,} of its {counted(due, 'answer')}"


def _scores(results: Results) -> dict[str, float]:
    return {standing.model: standing.score for standing in results.recommendation.ranking.main_group}


def _looks(results: Results) -> str:
    """How the rival seems beside the baseline."""
    advised, scores = results.recommendation, _scores(results)
    return "better" if scores[advised.rival or ""] > scores[advised.choice or ""] else "as good"


def _grade(score: float) -> str:
    return f"{nearest_letter(score, split=False)} ({score:.2f})"


def _the_best(results: Results) -> str:
    if results.breaches:
        return "the best within your limits"
    if results.terms.barred:
        return "the best of the current contestants"
    return "the best of those ranked" if results.ranking.unranked else "the best"


def _merit(results: Results) -> str:
    advised, best = results.recommendation, _the_best(results)
    choice, leader = advised.choice or "", advised.leader or ""
    if results.breaches and _scores(results).keys() - results.terms.barred == {choice}:
        return "it is the only one within your limits"
    if advised.chance_best >= PROBABLY:
        return f"it is {best}" if advised.chance_best >= _SURE else f"it is probably {best}"
    costs = results.terms.costs
    if costs.get(choice, math.inf) < costs.get(leader, 0.0):
        return f"it is about as good as {leader}{_saving(results, choice, leader)}"
    if advised.chance_close >= PROBABLY and advised.action == "use":
        return f"it is {best}, or close to it"
    others = _scores(results).keys() - results.terms.barred - {choice}
    is_beaten = any(compare(advised.ranking, name, choice).is_better for name in others)
    return f"it is close to {best}" if is_beaten else "nothing is shown to be better"


def _saving(results: Results, name: str, other: str) -> str:
    """Empty where a price is unknown, or the two are alike."""
    costs = results.terms.costs
    if name not in costs or other not in costs or costs[name] == costs[other]:
        return ""
    if not costs[name] or not costs[other]:
        return ", though not free" if costs[name] else ", and is free"
    ratio = costs[name] / costs[other]
    if ratio >= 2:
        return f", though it costs {round(ratio, 0 if ratio >= 10 else 1):,g} times as much"
    share = "slightly" if abs(ratio - 1) < 0.01 else f"{min(0.99, abs(ratio - 1)):.0%}"
    return f", and costs {share} less" if ratio < 1 else f", though it costs {share} more"


def _unpriced(results: Results) -> list[str]:
    """Of those whose price could change the choice."""
    costs, advised = results.terms.costs, results.recommendation
    names = [n for n in dict.fromkeys([advised.choice, *advised.good_enough]) if n and n not in costs]
    return [f"No cost is known for {listed(names, 3)}."] if names and costs else []


def _sureness(results: Results) -> list[str]:
    """This is the one place where the margin is explained."""
    advised, best = results.recommendation, _the_best(results)
    margin = margin_in_letters(results.terms.margin)
    if (against := advised.replaces) and against.difference:
        allowed = "" if against.is_better else f", and a loss of up to {margin} counts as no worse"
        return [f"Against {against.b} it scores {gap_in_words(against.difference)}{allowed}."]
    if advised.rival and advised.choice and advised.choice == results.terms.baseline:
        rivals = compare(advised.ranking, advised.rival, advised.choice)
        if rivals.obstacle:
            return [rivals.obstacle]
        assert rivals.difference
        return [f"Against it, {rivals.a} scores {gap_in_words(rivals.difference)}."]
    if len(_scores(results).keys() - results.terms.barred) == 1:
        return []
    if advised.chance_best >= PROBABLY or advised.chance_close < PROBABLY:
        return [f"Its chance of being {best} is {chance(advised.chance_best)}."]
    return [f"Its chance of being within {margin} of {best} is {chance(advised.chance_close)}."]


def _newcomers(results: Results) -> list[str]:
    if not (names := results.newcomers):
        return []
    without = results.recommendation_without_newcomers.choice
    advised, who = results.recommendation, f"Adding {listed(names)}"
    if advised.choice != without:
        otherwise = f", which would otherwise be {without}" if without else ""
        return [f"{who} changes the recommendation{otherwise}."]
    ranking = advised.ranking
    is_open = any(
        name in ranking.lacking or name in ranking.unranked or name == advised.rival for name in names
    )
    return [f"{who} does not change the recommendation{' so far' if is_open else ''}."]


def _alternative(results: Results) -> list[str]:
    advised = results.recommendation
    leader, scores = advised.leader or "", _scores(results)
    lead = scores[leader] - scores[advised.choice or ""]
    if advised.rival or round(lead, 2) <= 0:
        return []
    cost = results.terms.costs.get(leader)
    price = "" if cost is None else f", at {per_thousand(cost).text} for 1,000"
    return [f"{leader} scores {lead:.2f} points more{price}."]


def passed_over(results: Results) -> str | None:
    """The best of those whom a limit keeps out, where it would have mattered."""
    advised, scores = results.recommendation, _scores(results)
    to_beat = scores[advised.leader] if advised.leader else -math.inf
    ahead = (name for name, score in scores.items() if score > to_beat and not is_poor(score))
    return None if advised.withheld else next((name for name in ahead if name in results.breaches), None)


def _beyond_limits(results: Results) -> list[str]:
    if not (name := passed_over(results)):
        return []
    merit = "scores higher" if results.recommendation.leader else "scores highest"
    return [f"{name} {merit}, but {breach_in_words(results.breaches[name])}."]


def _next_if_all_poor(results: Results) -> list[str]:
    if results.recommendation.action != "none_good_enough":
        return []
    if any("failed check" in counts for counts in results.auto_fails.values()):
        return ["Next, read a few failed answers, to see whether the check or the answers are at fault."]
    return ["Next, read a few answers to see what went wrong, and try other prompts or stronger models."]


def _next_step(results: Results) -> list[str]:
    advised = results.recommendation
    if not advised.rival:
        return []
    if {advised.choice, advised.rival} & advised.ranking.lacking.keys():
        return [remedy(results)]
    if results.caveats.is_too_easy:
        return ["To settle it, run again with harder questions."]
    is_typical = advised.ranking.questions >= LEAST_QUESTIONS
    if advised.action == "too_close" and advised.chance_close >= _SURE and is_typical:
        return ["More questions would gain little: read a few answers of each, and go by your taste."]
    how = _how_to_ask_more(results.run)
    if (more := advised.more_questions) is None:
        return [f"To settle it, ask more questions{how}."]
    # A race asks only those who are still in, so its earlier questions say little of the price of the next.
    each = results.spending.per_question
    price = "" if not each or results.is_race else f" ({dollars(more * each, rough=True)})"
    return [
        f"If the gap is real, about {more:,} more questions{price} should show it{how and f'; ask them{how}'}."
    ]


def _how_to_ask_more(run: Run) -> str:
    setup = run.setup
    ending = setup.rounds[-1].ending if setup.rounds else None
    if ending in ("budget", "time"):
        return " with botwell resume" + (" and a larger --budget" if ending == "budget" else "")
    has_spare = setup.origin == "run" and any(domain.spare_questions for domain in setup.domains)
    return " with botwell resume --questions" if has_spare else ""
