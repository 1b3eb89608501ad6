"""What a result shows, in plain words. No sentence claims more than the numbers do."""

from botwell.analysis.results import Results
from botwell.record.prices import dollars
from botwell.reports.document import Block, Bullets, Field
from botwell.wording import counted, listed, sentence

_WORTH_SAYING = 0.8  # of the leader's price
_HOPELESS_QUESTIONS = 1000
_NEARLY_ALL = 0.9
_MOST_NAMED = 10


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
    ranking, caveats = results.ranking, results.caveats
    if caveats.untrusted:
        return caveats.untrusted
    if not ranking.standings:
        return "These models cannot be ranked by peer score."
    is_decided = len(ranking.contenders) == 1
    if caveats.grades * 2 < caveats.planned_grades and not (is_decided and ranking.questions > 1):
        return f"Too few grades to name a leader: {caveats.grades:,} of {caveats.planned_grades:,} are in."
    group = [standing for standing in ranking.standings if standing.group == 1]
    leaders = [standing.model for standing in group if standing.rank == 1]
    rivals = [name for name in ranking.contenders if name not in leaders]
    is_provisional = caveats.grades < _NEARLY_ALL * caveats.planned_grades
    limits = ["on incomplete grades, "] * is_provisional + ["in group 1, "] * bool(ranking.split_reason)
    lead = "".join(limits).capitalize()
    if len(leaders) > 1:
        return f"{lead}{listed(leaders, 4)} share the highest score."
    if group[0].low is None:
        return f"{lead}{leaders[0]} scores highest, but the grades are too few to say how surely."
    if is_decided:
        return f"{lead}{leaders[0]} leads, ahead of every other {'ranked ' * bool(ranking.unranked)}model."
    others = listed(rivals) if len(rivals) <= 3 else f"{len(rivals)} others"
    return f"{lead}{leaders[0]} scores highest, but cannot be told apart from {others}."


def details(results: Results) -> list[str]:
    ranking = results.ranking
    lines = []
    if ranking.standings and not results.caveats.untrusted:
        if 4 < len(ranking.contenders) <= _MOST_NAMED:
            lines.append(f"Any of these could be the best: {listed(ranking.contenders, _MOST_NAMED)}.")
        elif len(ranking.contenders) > _MOST_NAMED:
            lines.append("Any model whose plausible ranks include 1 could be the best.")
        lines += _price(results)
        lines += _one_question(results)
        lines += _more_questions(results)
    if ranking.split_reason:
        lines.append(sentence(ranking.split_reason))
    reasons: dict[str, list[str]] = {}
    for model, reason in ranking.unranked.items():
        reasons.setdefault(reason, []).append(model)
    return lines + [
        sentence(f"No peer score for {listed(models)}: {reason}") for reason, models in reasons.items()
    ]


def _one_question(results: Results) -> list[str]:
    answered = {s.model: s.questions for s in results.ranking.standings if s.group == 1}
    if max(answered.values()) == 1:
        return [
            "With one question, this ranks these essays; another question may order the models differently."
        ]
    thin = [model for model in results.ranking.contenders if answered[model] == 1]
    return [f"For {listed(thin)}, this rests on one question, which may not be typical."] if thin else []


def _price(results: Results) -> list[str]:
    costs, (leader, *_) = results.spending.per_answer, results.ranking.contenders
    if not costs.get(leader) or not all(model in costs for model in results.ranking.contenders):
        return []
    cheapest = min(results.ranking.contenders, key=costs.__getitem__)
    if costs[cheapest] > _WORTH_SAYING * costs[leader]:
        return [f"An answer from {leader} costs {dollars(costs[leader])}."]
    return [
        f"The cheapest that could be the best is {cheapest}, at {dollars(costs[cheapest])} an answer "
        f"against {dollars(costs[leader])} for {leader}."
    ]


def _more_questions(results: Results) -> list[str]:
    more, each = results.ranking.more_questions, results.spending.per_question
    if more is None:
        return []
    if more > _HOPELESS_QUESTIONS:
        return ["The top two are so close that no practical number of questions would separate them."]
    price = "an unknown cost" if each is None else f"about {dollars(more * each, rough=True)}"
    return [
        f"If the gap between the top two is real, about {counted(more, 'more question')} would show it, at {price}."
    ]


def quotient_notes(results: Results) -> list[str]:
    quotients = results.scoring.quotients
    return [
        *quotients.notes,
        *(f"{model} has no Quotient: {why}." for model, why in quotients.unscored.items()),
    ]
