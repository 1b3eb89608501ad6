"""The recommendation in words: one instruction, and then the reasons for it."""

import math
from collections.abc import Iterator

from botwell.analysis.breakdowns import untested_categories
from botwell.analysis.comparison import compare
from botwell.analysis.peer.soundness import ONE_GRADE
from botwell.analysis.recommendation import LEAST_QUESTIONS, PROBABLY, Recommendation, is_poor
from botwell.analysis.results import Results
from botwell.reports.scale import scale_of
from botwell.wording import counted, dollars, excerpt, grouped, listed, sentence

_SURE = 0.95  # A chance this high is stated without "probably".
_MOST_NAMED = 3


def instruction(results: Results) -> str:
    """Returns the headline, with all that a reader of the headline alone must know."""
    advice = results.recommendation
    if not advice.choice:
        said = _why_no_choice(results)
    else:
        said = _open_choice(advice) if advice.rival else _settled_choice(results)
        if drawbacks := listed(_drawbacks(results, advice.choice)):
            said += f" But it {drawbacks}."
    grounds = {
        "by your ratings": follows_ratings(results) and not advice.withheld,
        "on incomplete grades": advice.choice and results.caveats.is_provisional,
    }
    lead = listed(ground for ground, holds in grounds.items() if holds)
    return f"{lead.capitalize()}, {said[0].lower()}{said[1:]}" if lead else said


def follows_ratings(results: Results) -> bool:
    return bool(results.standard and results.standard.differs)


def _why_no_choice(results: Results) -> str:
    advice, ranking, baseline = results.recommendation, results.ranking, results.terms.baseline
    match advice.withheld or advice.action:
        case "none_allowed":
            return "None is within your limits." if results.breaches else "No current contestant has a score."
        case "none_good_enough":
            none = "None within your limits" if results.breaches else "None"
            best = _grade(results, max(advice.scores.values()))
            return f"{none} is good enough: the best of them averages only {best}."
        case "lacking" if all(standing.model in ranking.lacking for standing in ranking.standings):
            lost, due = map(sum, zip(*ranking.lacking.values(), strict=True))
            return f"No leader can be named yet: {lost:,} of the {due:,} planned answers have no grade."
        case "lacking":
            name = next(
                name for name in (advice.front_runner or "", *advice.scores) if name in ranking.lacking
            )
            lost, due = ranking.lacking[name]
            lack = f"has no grade for {lost:,} of its {counted(due, 'answer')}"
            return f"No leader can be named yet: {name} is ahead so far, but {lack}."
        case "unmeasured":
            return f"No leader can be named yet: {advice.front_runner} scores highest, but on too few grades."
        case "split":
            return "No leader can be named: the contestants fall into groups that were never compared."
        case "no_baseline":
            lack = "lacks too many grades" if baseline in advice.scores else "has no score"
            return f"This run cannot say whether to leave {baseline}, which {lack}."
    return sentence(results.untrusted or "These contestants cannot be ranked by peer score")


def _open_choice(advice: Recommendation) -> str:
    """Words a choice that more questions could change."""
    choice, rival = advice.choice or "", advice.rival or ""
    if advice.action == "keep":
        return f"Keep {choice} for now: {rival} costs less, but is not yet shown to be as good."
    if contenders := too_close(advice):
        verb = "keep" if choice == advice.terms.baseline else "use"
        return (
            f"Too close to call: {verb} {choice} for now, though {listed(contenders[1:], 2)} may be as good."
        )
    looks = "better" if advice.scores[rival] > advice.scores[choice] else "as good"
    price = " and costs less" if advice.terms.is_cheaper(rival, choice) else ""
    return f"Keep {choice} for now: {rival} looks {looks}{price}, but is not yet shown to be {looks}."


def too_close(advice: Recommendation) -> list[str]:
    """Returns the contenders in a close call, with the safe choice and its rival first, or else nobody."""
    is_trailing_baseline = advice.choice == advice.terms.baseline and advice.chance_best < 1 - PROBABLY
    if not (advice.action == "too_close" and advice.choice and advice.rival) or is_trailing_baseline:
        return []
    # The shortlist takes no account of limits, so under one it may lack a likely candidate.
    others = (n for n, share in advice.chances.items() if n in advice.ranking.shortlist or share > 1 - _SURE)
    return list(dict.fromkeys([advice.choice, advice.rival, *others]))


def _settled_choice(results: Results) -> str:
    advice = results.recommendation
    for_now = " for now" if advice.questions < LEAST_QUESTIONS else ""
    instead = f" in place of {advice.terms.baseline}" if advice.switch_to else ""
    verb = "Keep" if advice.action == "keep" else "Use"
    return f"{verb} {advice.choice}{instead}{for_now}: {_merit(results)}."


def the_best(results: Results) -> str:
    if results.breaches:
        return "the best within your limits"
    if results.terms.barred:
        return "the best of the current contestants"
    return "the best of those compared" if results.ranking.unranked or results.not_compared else "the best"


def _merit(results: Results) -> str:
    """Returns the strongest claim for the choice that the evidence supports."""
    advice, best = results.recommendation, the_best(results)
    choice, ahead, terms = advice.choice or "", advice.front_runner or "", advice.terms
    if against := advice.replaces:
        return f"it is {'better' if against.is_better else 'about as good'}{_saving(advice, against.b)}"
    if results.breaches and len(advice.scores) == 1:
        return "it is the only one within your limits"
    if advice.chance_best < PROBABLY and terms.cost(choice) < terms.costs.get(ahead, 0.0):
        return f"it is about as good as {ahead}{_saving(advice, ahead)}"
    if advice.questions < LEAST_QUESTIONS:
        highest = "highest within your limits" if results.breaches else "highest"
        is_highest = choice == next(iter(advice.scores))
        return f"it scores {highest}" if is_highest else f"it scores about as high as {ahead}"
    if advice.chance_best >= PROBABLY:
        return f"it is {best}" if advice.chance_best >= _SURE else f"it is probably {best}"
    if advice.chance_close >= PROBABLY:
        return f"it is {best}, or close to it"
    is_beaten = any(
        compare(advice.ranking, name, choice).is_better for name in advice.scores.keys() - {choice}
    )
    return f"it may be close to {best}" if is_beaten else "nothing is shown to be better"


def _saving(advice: Recommendation, other: str) -> str:
    """Returns a clause on the choice's price against another's, or nothing where one is unknown or they are equal."""
    own, others = advice.terms.costs.get(advice.choice or ""), advice.terms.costs.get(other)
    if own is None or others is None or own == others:
        return ""
    if not own:
        return ", and is free"
    if not others:
        return ", though not free"
    ratio = own / others
    if ratio >= 2:
        return f", though it costs {round(ratio, 0 if ratio >= 10 else 1):,g} times as much"
    share = "slightly" if abs(ratio - 1) < 0.01 else f"{min(0.99, abs(ratio - 1)):.0%}"
    return f", and costs {share} less" if ratio < 1 else f", though it costs {share} more"


def _drawbacks(results: Results, choice: str) -> Iterator[str]:
    baseline, scores = results.terms.baseline, _scores(results)
    own = scores[choice]
    if baseline and scores.get(baseline, own) > own + results.terms.margin:
        yield f"averages only {_grade(results, own)}, down from {_grade(results, scores[baseline])}"
    elif is_poor(own):
        yield f"averages only {_grade(results, own)}"
    if weak := results.weak_categories:
        yield f"is much worse on {listed(map(excerpt, weak))}"
    if untested := untested_categories(results.samples, choice):
        yield f"has no answer on {listed(map(excerpt, untested))}"


def _scores(results: Results) -> dict[str, float]:
    """Returns the scores that the recommendation follows, with those of contestants over a limit."""
    return {standing.model: standing.score for standing in results.recommendation.ranking.main_group}


def _grade(results: Results, score: float) -> str:
    return scale_of(results).grade(score) + (f" ({score:.2f})" if results.has_graders else "")


def reasons(results: Results) -> list[str]:
    """Returns the sentences that follow the headline."""
    advice = results.recommendation
    said = [*_ratings(results), *_not_compared(results)]
    if advice.withheld:
        return [*said, remedy(results)] if advice.withheld in ("lacking", "no_baseline") else said
    said += _alternatives(results)
    if advice.choice:
        return [*said, *_switch(results), *_doubts(results), *_newcomers(results), *_next_step(results)]
    if advice.action == "none_good_enough":
        said.append("Next, read a few answers, to see whether the models, the prompt or a check is at fault.")
    return said


def _ratings(results: Results) -> Iterator[str]:
    if (standard := results.standard) is None:
        return
    yours = f"Your {counted(standard.count, 'rating')}"
    if not standard.differs:
        yield standard.caution or f"{yours} show no clear difference from the panel."
        return
    leanings = standard.leanings
    ways = {
        f"prefer {leanings.length} answers": leanings.length,
        f"think more of {listed(leanings.likes, _MOST_NAMED)}": leanings.likes,
        f"think less of {listed(leanings.dislikes, _MOST_NAMED)}": leanings.dislikes,
    }
    how = listed(way for way, holds in ways.items() if holds)
    yield f"{yours} differ from the panel's grades" + (f": you {how}." if how else ".")
    if results.by_panel.choice not in (None, results.recommendation.choice):
        yield f"The panel alone would choose {results.by_panel.choice}."
    if unrated := listed(standard.unrated, _MOST_NAMED):
        yield f"You have rated no answer of {unrated}, so your liking there is a guess: rate the page's pairs again."


def _not_compared(results: Results) -> Iterator[str]:
    """Names those whose calls failed, since any of them might have won."""
    causes = grouped((cause, name) for name, cause in results.not_compared.items())
    for cause, names in list(causes.items())[:_MOST_NAMED]:
        yield sentence(f"{listed(names, _MOST_NAMED)} {'were' if names[1:] else 'was'} not compared: {cause}")
    if causes and is_budget_spent(results):
        yield "The budget is spent, so another try needs a larger --budget."


def _alternatives(results: Results) -> Iterator[str]:
    """Describes those that a reader would ask about: the baseline, the rival, and whoever scores highest."""
    advice, scores, scale = results.recommendation, _scores(results), scale_of(results)
    baseline, costs = advice.terms.baseline, advice.terms.costs
    to_beat = scores.get(advice.front_runner or "", -math.inf)
    passed_over = [
        n for n in scores if n in results.breaches and scores[n] > to_beat and not is_poor(scores[n])
    ]
    asked_about = [baseline, advice.rival, advice.front_runner] if advice.choice else []
    others = []
    for name in dict.fromkeys([*passed_over[:1], *asked_about]):
        if name not in scores or name == advice.choice:
            continue
        said = f"{name} scores {scale.score(scores[name])}"
        if name in results.breaches:
            yield f"{said}, but {scale.breach(results.breaches[name])}."
        else:
            others.append(
                f"{said} and costs {scale.price(costs[name])} for 1,000" if costs.get(name) else said
            )
    if others:
        yield f"By comparison, {', and '.join(others)}."


def _switch(results: Results) -> Iterator[str]:
    """Says what leaving the baseline would gain or lose, for the choice or else for its rival."""
    advice, scale, baseline = results.recommendation, scale_of(results), results.terms.baseline
    other = advice.switch_to or advice.rival
    if not other or baseline not in advice.scores:
        return
    switch = compare(advice.ranking, other, baseline)
    if switch.obstacle:
        yield switch.obstacle
    elif switch.difference:
        way = f"from {baseline}" if advice.switch_to else f"to {other}"
        allowed = f", and a loss of up to {scale.bound(advice.terms.margin)} counts as no worse"
        change = scale.difference(switch.difference) + ("" if switch.is_better else allowed)
        yield f"Switching {way} would change the score by {change}."


def _doubts(results: Results) -> Iterator[str]:
    advice, costs, graders = results.recommendation, results.terms.costs, results.ranking.severity
    for category, against in list(results.weak_categories.items())[:_MOST_NAMED]:
        if against.difference:
            gap = scale_of(results).difference(against.difference)
            yield f"On {excerpt(category)}, the choice scores {gap} against {against.b}."
    if {results.grader_doubts.get(name) for name in graders} == {ONE_GRADE} and not results.audit:
        yield "Each grader gave one grade to every answer, so test the graders with --audit before you act."
    unpriced = [
        name for name in dict.fromkeys([advice.choice, *advice.good_enough]) if name and name not in costs
    ]
    if unpriced and costs:
        yield f"No cost is known for {listed(unpriced, _MOST_NAMED)}."


def _newcomers(results: Results) -> Iterator[str]:
    if not (names := results.newcomers):
        return
    advice, without = results.recommendation, results.recommendation_without_newcomers.choice
    if advice.choice != without:
        otherwise = f", which would otherwise be {without}" if without else ""
        yield f"Adding {listed(names)} changes the recommendation{otherwise}."
    else:
        is_open = {*advice.ranking.lacking, *advice.ranking.unranked, advice.rival}.intersection(names)
        yield f"Adding {listed(names)} does not change the recommendation{' so far' if is_open else ''}."


def _next_step(results: Results) -> Iterator[str]:
    advice, how = results.recommendation, _how_to_ask_more(results)
    is_surely_close = advice.chance_close >= _SURE and advice.questions >= LEAST_QUESTIONS
    if not advice.rival:
        if how and advice.questions < LEAST_QUESTIONS:
            yield f"To be surer, ask more questions{how}."
    elif {advice.choice, advice.rival} & advice.ranking.lacking.keys():
        yield remedy(results)
    elif follows_ratings(results):
        yield "To settle it, rate more answers."
    elif results.caveats.is_too_easy:
        yield "To settle it, run again with harder questions."
    elif advice.action == "too_close" and is_surely_close:
        yield "More questions would gain little: read a few answers of each, and go by your taste."
    elif more := advice.more_questions:
        # A race asks only those who are still in, so its earlier questions say little of the price of the next.
        cost = None if results.is_race else results.spending.per_question
        price = f" ({dollars(more * cost, rough=True)})" if cost else ""
        ask = f"; ask them{how}" if how else ""
        yield f"If the gap is real, about {more:,} more questions{price} should show it{ask}."
    else:
        yield f"To settle it, ask more questions{how}."


def is_budget_spent(results: Results) -> bool:
    return results.caveats.is_out_of_budget or any(
        last.ending == "budget" for last in results.run.setup.rounds[-1:]
    )


def _how_to_ask_more(results: Results) -> str:
    """Returns a clause that names the command, or nothing where this run cannot be given more questions."""
    setup = results.run.setup
    if is_budget_spent(results):
        return " with botwell resume and a larger --budget"
    if any(last.ending == "time" for last in setup.rounds[-1:]):
        return " with botwell resume"
    has_spare = setup.origin == "run" and any(domain.spare_questions for domain in setup.domains)
    return " with botwell resume --questions" if has_spare else ""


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
    needs = {"a larger --budget": is_budget_spent(results), "a longer --timeout": timed_out}
    flags = [flag for flag, is_needed in needs.items() if is_needed]
    return f"To settle it, ask for what is missing with {listed(['botwell resume', *flags])}."
