"""The recommendation in words: one instruction and its reason, and then what bears on it."""

import math
from collections.abc import Iterator

from botwell.analysis.breakdowns import untested_categories
from botwell.analysis.collect import NOT_ASKED
from botwell.analysis.comparison import compare
from botwell.analysis.peer.soundness import ONE_GRADE
from botwell.analysis.recommendation import LEAST_QUESTIONS, PROBABLY, Recommendation, is_poor
from botwell.analysis.results import Results
from botwell.record import Run
from botwell.reports.document import per_thousand
from botwell.reports.scale import scale_of
from botwell.reports.verdict.phrases import breach_in_words, chance, efforts
from botwell.wording import counted, dollars, excerpt, grouped, listed, sentence

_SURE = 0.95
_LEAST_FOR_PERCENTILE = 20
_MOST_NAMED = 3


def instruction(results: Results) -> str:
    """Returns the headline. A category in which the choice falls short is part of it."""
    advice = results.recommendation
    if advice.action == "withheld":
        return _why_withheld(results)
    if advice.action == "none_allowed":
        return "None is within your limits." if results.breaches else "No current contestant has a score."
    if advice.action == "none_good_enough":
        none = "None within your limits" if results.breaches else "None"
        return f"{none} is good enough: the best of them averages only {_grade(results, max(advice.scores.values()))}."
    said = _if_open(advice) if advice.rival else _if_settled(results)
    faults = list(_faults(results))
    return f"{said} But it {listed(faults)}." if faults else said


def _faults(results: Results) -> Iterator[str]:
    """Yields what a reader of the headline alone must know against the choice."""
    advice = results.recommendation
    if is_poor(score := advice.scores[advice.choice or ""]):
        yield f"averages only {_grade(results, score)}"
    if weak := results.weak_categories:
        yield f"is much worse on {listed(excerpt(str(category)) for category in weak)}"
    if untested := untested_categories(results.samples, advice.choice or ""):
        yield f"has no answer on {listed(map(excerpt, untested))}"


def _if_open(advice: Recommendation) -> str:
    choice, rival = advice.choice or "", advice.rival or ""
    is_baseline = choice == advice.terms.baseline
    if advice.action == "keep":
        return f"Keep {choice} for now: {rival} costs less, but is not yet shown to be as good."
    if is_baseline and advice.chance_best < 1 - PROBABLY:
        looks = "better" if advice.scores[rival] > advice.scores[choice] else "as good"
        price = " and costs less" if advice.terms.is_cheaper(rival, choice) else ""
        return f"Keep {choice} for now: {rival} looks {looks}{price}, but is not yet shown to be {looks}."
    return f"Too close to call between {choice} and {rival}: {'keep' if is_baseline else 'use'} {choice} for now."


def _if_settled(results: Results) -> str:
    advice = results.recommendation
    choice, baseline = advice.choice, advice.terms.baseline
    for_now = " for now" if advice.questions < LEAST_QUESTIONS else ""
    if advice.action == "keep":
        return f"Keep {choice}{for_now}: {_merit(results)}."
    if against := advice.replaces:
        merit = "better" if against.is_better else "about as good"
        return f"Use {choice} in place of {baseline}{for_now}: it is {merit}{_saving(advice, against.a, against.b)}."
    instead = f" in place of {baseline}" if baseline in results.breaches else ""
    return f"Use {choice}{instead}{for_now}: {_merit(results)}."


def support(results: Results) -> list[str]:
    """Returns the sentences that follow the headline."""
    advice = results.recommendation
    if advice.withheld in ("lacking", "no_baseline"):
        return [*_not_compared(results), remedy(results)]
    if advice.action == "withheld":
        return []
    if not advice.choice:
        return [*_not_compared(results), *(_beyond_limits(results) or _next_if_all_poor(results))]
    return [
        *_weak_categories(results),
        *_not_compared(results),
        *record_of(results, advice.choice),
        *_sureness(results),
        *_one_grade(results),
        *_unpriced(results),
        *_newcomers(results),
        *(_beyond_limits(results) or _alternative(results)),
        *_next_step(results),
    ]


def _weak_categories(results: Results) -> list[str]:
    scale = scale_of(results)
    return [
        f"On {excerpt(str(category))} it scores {scale.difference(against.difference)} against {against.b}."
        for category, against in list(results.weak_categories.items())[:_MOST_NAMED]
        if against.difference
    ]


def _one_grade(results: Results) -> list[str]:
    graders = results.ranking.severity
    if not graders or any(results.grader_doubts.get(name) != ONE_GRADE for name in graders) or results.audit:
        return []
    return ["Each grader gave one grade to every answer, so test the graders with --audit before you act."]


def _not_compared(results: Results) -> list[str]:
    """Names those whose calls failed, since any of them might have won."""
    causes = grouped((cause, name) for name, cause in results.not_compared.items())
    return [
        sentence(f"{listed(names, _MOST_NAMED)} {'were' if names[1:] else 'was'} not compared: {cause}")
        for cause, names in list(causes.items())[:_MOST_NAMED]
    ]


def record_of(results: Results, name: str) -> list[str]:
    """Gives a contestant's price, its speed and its poor answers."""
    unit, facts = results.unit, []
    costs = results.spending.per_answer
    if (cost := costs.get(name)) is not None and any(costs.values()):  # where all are free, price is no topic
        facts.append(f"costs {per_thousand(cost).text} for 1,000 {unit}s")
    if late := sum(
        answer.author == name and answer.timed_out_at is not None for answer in results.samples.answers
    ):
        facts.append(f"timed out on {counted(late, unit)}")
    elif (seconds := results.timing.answer_p95.get(name)) is not None:
        timed = sum(
            answer.author == name and answer.latency is not None for answer in results.samples.answers
        )
        took = "took" if timed == 1 else "took at most"
        took = f"finishes 95% of {unit}s within" if timed >= _LEAST_FOR_PERCENTILE else took
        facts.append(f"{took} {seconds:.1f} s" if seconds >= 0.1 or timed == 1 else f"{took} 0.1 s")
    if rate := None if results.has_graders else results.pass_rates.get(name):
        share = format(rate.share, scale_of(results).pattern)
        facts.append(f"passed {rate.passed:,} of {counted(rate.checked, 'check')} ({share})")
    elif (poor := results.poor_answers.get(name)) and (poor.scored > 1 or poor.questions):
        count = counted(len(poor.questions), f"poor {unit}") if poor.questions else f"no poor {unit}"
        facts.append(f"had {count} (below C) in {poor.scored:,}")
    if (
        lost := sum(
            a.author == name and a.why_missing not in (None, NOT_ASKED) for a in results.samples.answers
        )
        - late
    ):
        facts.append(f"is missing {counted(lost, unit)}")
    if always := results.passed_every_time.get(name):
        facts.append(f"passed {always.share:.0%} of {counted(always.checked, 'question')} every time")
    effort = efforts(results.run.setup).get(name)
    who = f"With reasoning effort {effort}, {name}" if effort and not name.endswith(f"+{effort}") else name
    return [f"{who} {listed(facts)}."] if facts else []


def remedy(results: Results) -> str:
    """Returns what would settle a verdict that missing answers leave open."""
    run, lacking = results.run, results.ranking.lacking
    unanswered = {answer.author for answer in results.samples.answers if answer.why_missing}
    if any(answer.broke_check and answer.author in lacking for answer in results.samples.answers):
        return "To settle it, make the check mark those answers, and run botwell regrade with it."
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
    advice = results.recommendation
    if advice.withheld == "lacking":
        ahead = (advice.front_runner or "", *advice.scores)
        lacking = next(name for name in ahead if name in advice.ranking.lacking)
        return f"No leader can be named yet: {_shortfall(results, lacking)}."
    if advice.withheld == "unmeasured":
        return f"No leader can be named yet: {advice.front_runner} scores highest, but on too few grades."
    if advice.withheld == "split":
        return "No leader can be named: the contestants fall into groups that were never compared."
    if advice.withheld == "no_baseline":
        lack = "lacks too many grades" if results.terms.baseline in advice.scores else "has no score"
        return f"This run cannot say whether to leave {results.terms.baseline}, which {lack}."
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


def _grade(results: Results, score: float) -> str:
    return scale_of(results).grade(score) + f" ({score:.2f})" * results.has_graders


def _the_best(results: Results) -> str:
    if results.breaches:
        return "the best within your limits"
    if results.terms.barred:
        return "the best of the current contestants"
    return "the best of those compared" if results.ranking.unranked or results.not_compared else "the best"


def _merit(results: Results) -> str:
    advice, best = results.recommendation, _the_best(results)
    choice, ahead, terms = advice.choice or "", advice.front_runner or "", advice.terms
    if results.breaches and len(advice.scores) == 1:
        return "it is the only one within your limits"
    if advice.chance_best < PROBABLY and terms.cost(choice) < terms.costs.get(ahead, 0.0):
        return f"it is about as good as {ahead}{_saving(advice, choice, ahead)}"
    if advice.questions < LEAST_QUESTIONS:
        highest = "highest within your limits" if results.breaches else "highest"
        return f"it scores {highest if choice == next(iter(advice.scores)) else f'about as high as {ahead}'}"
    if advice.chance_best >= PROBABLY:
        return f"it is {best}" if advice.chance_best >= _SURE else f"it is probably {best}"
    if advice.chance_close >= PROBABLY and advice.action == "use":
        return f"it is {best}, or close to it"
    is_beaten = any(
        compare(advice.ranking, name, choice).is_better for name in advice.scores if name != choice
    )
    return f"it is close to {best}" if is_beaten else "nothing is shown to be better"


def _saving(advice: Recommendation, name: str, other: str) -> str:
    """Returns a clause on the difference in price, or nothing where a price is unknown or the two are alike."""
    costs = advice.terms.costs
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
    """Names the contestants whose unknown price could change the choice."""
    costs, advice = results.terms.costs, results.recommendation
    names = [n for n in dict.fromkeys([advice.choice, *advice.good_enough]) if n and n not in costs]
    return [f"No cost is known for {listed(names, 3)}."] if names and costs else []


def _sureness(results: Results) -> list[str]:
    """Says how sure the recommendation is. This is the one place where the margin is explained."""
    advice, best = results.recommendation, _the_best(results)
    margin = scale_of(results).margin(results.terms.margin)
    if (against := advice.replaces) and against.difference:
        allowed = "" if against.is_better else f", and a loss of up to {margin} counts as no worse"
        return [f"Against {against.b} it scores {scale_of(results).difference(against.difference)}{allowed}."]
    if advice.rival and advice.choice and advice.choice == results.terms.baseline:
        rivals = compare(advice.ranking, advice.rival, advice.choice)
        if rivals.obstacle:
            return [rivals.obstacle]
        assert rivals.difference
        return [f"Against it, {rivals.a} scores {scale_of(results).difference(rivals.difference)}."]
    if len(advice.scores) == 1:
        return []
    if advice.questions < LEAST_QUESTIONS:
        return [f"This rests on {counted(advice.questions, 'question')}, too few to be sure."]
    if advice.chance_best >= PROBABLY or advice.chance_close < PROBABLY:
        return [f"Its chance of being {best} is {chance(advice.chance_best)}."]
    return [f"Its chance of being within {margin} of {best} is {chance(advice.chance_close)}."]


def _newcomers(results: Results) -> list[str]:
    if not (names := results.newcomers):
        return []
    without = results.recommendation_without_newcomers.choice
    advice, who = results.recommendation, f"Adding {listed(names)}"
    if advice.choice != without:
        otherwise = f", which would otherwise be {without}" if without else ""
        return [f"{who} changes the recommendation{otherwise}."]
    ranking = advice.ranking
    is_open = any(
        name in ranking.lacking or name in ranking.unranked or name == advice.rival for name in names
    )
    return [f"{who} does not change the recommendation{' so far' if is_open else ''}."]


def _alternative(results: Results) -> list[str]:
    advice = results.recommendation
    leader, scores = advice.front_runner or "", _scores(results)
    lead = scores[leader] - scores[advice.choice or ""]
    if advice.rival or round(lead, 2) <= 0:
        return []
    cost = results.terms.costs.get(leader)
    price = "" if cost is None else f", at {per_thousand(cost).text} for 1,000"
    return [f"{leader} scores {scale_of(results).size(lead)} more{price}."]


def passed_over(results: Results) -> str | None:
    """Returns the best of those whom a limit keeps out, where it would have mattered."""
    advice, scores = results.recommendation, _scores(results)
    to_beat = scores[advice.front_runner] if advice.front_runner else -math.inf
    ahead = (name for name, score in scores.items() if score > to_beat and not is_poor(score))
    return None if advice.withheld else next((name for name in ahead if name in results.breaches), None)


def _beyond_limits(results: Results) -> list[str]:
    if not (name := passed_over(results)):
        return []
    merit = "scores higher" if results.recommendation.front_runner else "scores highest"
    return [f"{name} {merit}, but {breach_in_words(results.breaches[name])}."]


def _next_if_all_poor(results: Results) -> list[str]:
    if results.recommendation.action != "none_good_enough":
        return []
    if any("failed check" in counts for counts in results.auto_fails.values()):
        return ["Next, read a few failed answers, to see whether the check or the answers are at fault."]
    return ["Next, read a few answers to see what went wrong, and try other prompts or stronger models."]


def _next_step(results: Results) -> list[str]:
    advice, how = results.recommendation, _how_to_ask_more(results.run)
    if not advice.rival:
        return (
            [f"To be surer, ask more questions{how}."] if how and advice.questions < LEAST_QUESTIONS else []
        )
    if {advice.choice, advice.rival} & advice.ranking.lacking.keys():
        return [remedy(results)]
    if results.standard and results.standard.differs:
        return ["To settle it, rate more answers."]
    if results.caveats.is_too_easy:
        return ["To settle it, run again with harder questions."]
    is_typical = advice.ranking.questions >= LEAST_QUESTIONS
    if advice.action == "too_close" and advice.chance_close >= _SURE and is_typical:
        return ["More questions would gain little: read a few answers of each, and go by your taste."]
    if (more := advice.more_questions) is None:
        return [f"To settle it, ask more questions{how}."]
    # A race asks only those who are still in, so its earlier questions say little of the price of the next.
    per_question = results.spending.per_question
    price = "" if not per_question or results.is_race else f" ({dollars(more * per_question, rough=True)})"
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
