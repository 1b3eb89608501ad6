"""What a result shows, in plain words. No sentence claims more than the numbers do."""

from botwell.analysis.peer.planning import POWER, more_questions
from botwell.analysis.results import Results
from botwell.record.prices import dollars
from botwell.reports.advice import best_value, switch
from botwell.reports.document import Block, Bullets, Field
from botwell.wording import counted, listed, sentence

_HOPELESS_QUESTIONS = 1000
_FEW_JUDGES = 4


def title(results: Results) -> str:
    domains = results.work.domains
    return domains[0].name if len(domains) == 1 else f"{len(domains)} domains"


def difference(results: Results) -> str:
    rewards = listed(each.rewards for each in results.scoring.quotients.components if each.rewards)
    return (
        "The peer score is the grade that a model's answers would get from the panel's average grader; the "
        f"Boswell Quotient rests on median grades{rewards and f' and also rewards {rewards}'}, so the two can disagree."
    )


def banner(results: Results) -> list[Block]:
    """What is missing or doubtful. It opens every report."""
    caveats = results.caveats
    blocks: list[Block] = []
    if caveats.missing:
        blocks += [Field("Partial result", "some planned work is missing."), Bullets(caveats.missing)]
    if caveats.doubts:
        blocks += [Field("Caution", "read these before the figures."), Bullets(caveats.doubts)]
    return blocks


def footnote(results: Results) -> str:
    """The banner in one line, for a chart."""
    caveats = results.caveats
    partial = f"Partial result: {caveats.grades:,} of {counted(caveats.planned_grades, 'planned grade')}"
    absent = f", {counted(len(results.work.absent), 'model')} left out" if results.work.absent else ""
    return " ".join(filter(None, [f"{partial}{absent}." if caveats.missing else "", caveats.untrusted]))


def headline(results: Results) -> str:
    ranking, decision = results.ranking, results.decision
    if results.untrusted:
        return results.untrusted
    if not ranking.standings:
        return "These models cannot be ranked by peer score."
    if decision.withheld == "lacking":
        return f"No leader can be named yet: {_shortfall(results)}."
    limits = ["on incomplete grades, "] * results.caveats.is_provisional
    lead = "".join(limits + ["in group 1, "] * bool(ranking.split_reason)).capitalize()
    highest = [standing.model for standing in ranking.main_group if standing.rank == 1]
    if len(highest) > 1:
        return f"{lead}{listed(highest, 4)} share the highest score."
    if decision.withheld == "unmeasured":
        return f"{lead}{highest[0]} scores highest, but the grades are too few to say how surely."
    first = next(standing for standing in ranking.main_group if standing.model == decision.shortlist[0])
    among = " of those ranked" * bool(ranking.unranked)
    odds = f"a chance of {chance(first.chance_best or 0)}"
    if first.rank > 1:
        likeliest = f"{lead}{first.model} is the likeliest best{among}, with {odds}"
        return f"{likeliest}; {highest[0]} scores higher, but less surely."
    if (first.chance_best or 0) < 0.5:
        return f"{lead}{first.model} leads narrowly, with {odds} of being the best{among}."
    return f"{lead}{first.model} leads, with {odds} of being the best{among}."


def chance(share: float) -> str:
    """No finite run makes anything certain."""
    return "over 99%" if share > 0.99 else "under 1%" if share < 0.01 else f"{share:.0%}"


def details(results: Results) -> list[str]:
    """What follows the headline."""
    return [*advice(results), *limits(results)]


def advice(results: Results) -> list[str]:
    """Who else could be the best, and what to use. With the headline, this is the verdict."""
    decision = results.decision
    if decision.withheld in ("untrusted", "unranked"):
        return []
    if decision.withheld == "lacking":
        return [remedy(results), *(switch(results) if decision.switch_to else [])]
    return [*_rivals(results), *best_value(results), *switch(results)]


def limits(results: Results) -> list[str]:
    """What the verdict rests on, and what would sharpen it."""
    ranking, lines = results.ranking, []
    if results.decision.withheld not in ("untrusted", "unranked", "lacking"):
        lines += [*_one_question(results), *_more_questions(results), *_judges(results)]
        lines += _own_questions(results)
    if ranking.split_reason:
        lines.append(sentence(ranking.split_reason))
    reasons: dict[str, list[str]] = {}
    for model, reason in ranking.unranked.items():
        reasons.setdefault(reason, []).append(model)
    return lines + [
        sentence(f"No peer score for {listed(models)}: {reason}") for reason, models in reasons.items()
    ]


def remedy(results: Results) -> str:
    """What would settle a verdict that missing answers leave open."""
    if results.run.setup.origin == "run":
        supplied = {contestant.name for contestant in results.run.setup.contestants if contestant.file}
        if not supplied >= set(results.ranking.lacking):
            return "To settle it, finish the run with `botwell resume`."
        return "To settle it, run again with a file that holds the missing answers."
    return "Grades for the missing answers would settle it."


def _shortfall(results: Results) -> str:
    ranking = results.ranking
    if all(standing.model in ranking.lacking for standing in ranking.standings):
        lost, due = map(sum, zip(*ranking.lacking.values(), strict=True))
        return f"{lost:,} of the {due:,} planned answers have no grade"
    name = next(n for n in (ranking.standings[0].model, *ranking.shortlist) if n in ranking.lacking)
    lost, due = ranking.lacking[name]
    return f"{name} is ahead so far, but has no grade for {lost:,} of its {counted(due, 'answer')}"


def _rivals(results: Results) -> list[str]:
    names = results.decision.shortlist
    if len(names) < 2 or results.decision.withheld == "unmeasured":
        return []
    if len(names) == len(results.ranking.main_group):
        return ["No model can be ruled out yet."]
    return [f"With a chance of 95%, the best is one of these {len(names)}: {listed(names, 9)}."]


def _one_question(results: Results) -> list[str]:
    answered = {standing.model: standing.questions for standing in results.ranking.main_group}
    if max(answered.values()) == 1:
        return [
            "With one question, this ranks these answers; another question may order the models differently."
        ]
    thin = [model for model in results.decision.shortlist if answered[model] == 1]
    return [f"For {listed(thin)}, this rests on one question, which may not be typical."] if thin else []


def _more_questions(results: Results) -> list[str]:
    more, each = more_questions(results.ranking), results.spending.per_question
    if more is None:
        return []
    pair = listed(results.decision.shortlist[:2])
    if more > _HOPELESS_QUESTIONS:
        return [f"{pair} are so close that no practical number of questions would separate them."]
    # A race asks only those who are still in, so its earlier questions say little of the price of the next.
    price = "" if each is None or results.is_race else f", for about {dollars(more * each, rough=True)}"
    return [
        f"If the gap between {pair} is real, {counted(more, 'more question')} would show it with a chance of at "
        f"least {POWER:.0%}{price}."
    ]


def _judges(results: Results) -> list[str]:
    """The intervals allow for other questions, but not for other graders' tastes."""
    judges = list(results.ranking.severity)
    models = {contestant.model or contestant.name for contestant in results.run.setup.contestants}
    if not 0 < len(judges) <= _FEW_JUDGES or set(judges) == models:
        return []
    return [
        f"This rests on {counted(len(judges), 'fixed judge')} ({listed(judges)}). Other judges may disagree by more "
        "than the intervals show."
    ]


def _own_questions(results: Results) -> list[str]:
    if not any(asked.written_by for domain in results.domains for asked in domain.questions):
        return []
    if (effect := results.own_question_effect) is None:
        return [
            "Models wrote the questions, and it cannot be measured here whether they do better on their own."
        ]
    finding = (
        "do better" if effect.low > 0 else "do worse" if effect.high < 0 else "are not shown to do better"
    )
    return [
        f"Models wrote the questions, and {finding} on their own: {effect.value:+z.2f} points, with a 95% interval "
        f"of {effect.low:+z.2f} to {effect.high:+z.2f}."
    ]


def quotient_notes(results: Results) -> list[str]:
    quotients = results.scoring.quotients
    return [
        *quotients.notes,
        *(f"{model} has no Quotient: {why}." for model, why in quotients.unscored.items()),
    ]
