"""What a result shows, in plain words. No sentence claims more than the numbers do."""

from botwell.analysis.results import Results
from botwell.reports.document import Block, Bullets, Field
from botwell.reports.verdict.advice import best_value, changes, poor_answers, switch
from botwell.reports.verdict.limits import limits as limits
from botwell.wording import counted, grouped, listed


def title(results: Results) -> str:
    domains = results.work.domains
    return domains[0].name if len(domains) == 1 else f"{len(domains)} domains"


def difference(results: Results) -> str:
    rewards = listed(each.rewards for each in results.scoring.quotients.components if each.rewards)
    return (
        "The peer score is a contestant's mean grade, corrected for strict and lenient graders; the "
        f"Boswell Quotient rests on median grades{rewards and f' and also rewards {rewards}'}, so the two can disagree."
    )


def banner(results: Results) -> list[Block]:
    """What is missing or doubtful. It opens every report."""
    caveats = results.caveats
    blocks: list[Block] = []
    if caveats.missing:
        blocks += [Field("Partial result", "some planned work is missing."), Bullets(caveats.missing)]
    if caveats.doubts:
        blocks += [Field("Caution", "these bear on the result."), Bullets(caveats.doubts)]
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
        return "These contestants cannot be ranked by peer score."
    if decision.withheld == "lacking":
        return f"No leader can be named yet: {_shortfall(results)}."
    scopes = {"on incomplete grades, ": results.caveats.is_provisional, "in group 1, ": ranking.split_reason}
    lead = "".join(scope for scope, applies in scopes.items() if applies).capitalize()
    highest = [standing.model for standing in ranking.main_group if standing.rank == 1]
    if len(highest) > 1:
        return f"{lead}{listed(highest, 4)} share the highest score."
    if decision.withheld == "unmeasured":
        return f"{lead}{highest[0]} scores highest, but the grades are too few to say how surely."
    first = next(standing for standing in ranking.main_group if standing.model == decision.shortlist[0])
    among = " of those ranked" if ranking.unranked else ""
    share = chance(first.chance_best or 0)
    if first.rank > 1:
        likeliest = f"{lead}{first.model} is the likeliest best{among}, with a chance of {share}"
        return f"{likeliest}; {highest[0]} scores higher, but less surely."
    if (first.chance_best or 0) < 0.5:
        return f"{lead}{first.model} leads, but its chance of being the best{among} is only {share}."
    return f"{lead}{first.model} leads, with a chance of {share} of being the best{among}."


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
    if decision.withheld == "unmeasured":
        return [*switch(results), *poor_answers(results)]
    return [
        *_rivals(results),
        *best_value(results),
        *switch(results),
        *changes(results),
        *poor_answers(results),
    ]


def remedy(results: Results) -> str:
    """What would settle a verdict that missing answers leave open."""
    run, lacking = results.run, results.ranking.lacking
    unanswered = {answer.author for answer in results.work.answers if answer.why_missing}
    if run.setup.origin != "run":
        return "Grades for the missing answers would settle it."
    if all(c.file and c.name in unanswered for c in run.setup.contestants if c.name in lacking):
        return "To settle it, run again with a file that holds the missing answers."
    timed_out = any(c.error and c.error.kind == "timeout" and c.key.author in lacking for c in run.calls)
    needs = {"a larger --budget": results.caveats.is_out_of_budget, "a longer --timeout": timed_out}
    flags = [flag for flag, is_needed in needs.items() if is_needed]
    return f"To settle it, ask for what is missing with {listed(['botwell resume', *flags])}."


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
    if len(names) < 2:
        return []
    if len(names) == len(results.ranking.main_group):
        return ["No contestant can be ruled out yet."]
    among = " or ".join(names) if len(names) == 2 else f"one of these {len(names)}: {listed(names, 9)}"
    return [f"With a chance of at least 95%, the best is {among}."]


def quotient_notes(results: Results) -> list[str]:
    quotients = results.scoring.quotients
    unscored = grouped((why, name) for name, why in quotients.unscored.items())
    return [
        *quotients.notes,
        *(
            f"{listed(names, 30)} {'have' if names[1:] else 'has'} no Quotient: {why}."
            for why, names in unscored.items()
        ),
    ]
