"""Who takes part in a round of a race: those who could still be its answer, and their graders."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import median
from typing import TYPE_CHECKING

from botwell.policies.round_budget import RoundBudget
from botwell.record import Contestant, Job
from botwell.wording import grouped

if TYPE_CHECKING:
    from botwell.analysis.recommendation import Recommendation
    from botwell.analysis.results import Results

_NO_CHANCE = 0.03
_SURE = 0.99  # above the 95% that reports use, since a race looks several times
_MAX_PRICE_RATIO = 3  # what a grader may cost, in times the third cheapest


def clearly_over(results: "Results") -> frozenset[str]:
    return frozenset(name for name, breach in results.breaches.items() if breach.is_clear)


def _open_odds(results: "Results") -> "Recommendation":
    from botwell.analysis.recommendation import recommend

    return recommend(results.by_ratings.ranking, replace(results.terms, barred=clearly_over(results)))


def contenders(results: "Results", able: list[Contestant], most: int) -> list[Contestant]:
    """The likeliest best, at most that many; a few that could be the best value; and the baseline."""
    names, chances = {contestant.name for contestant in able}, _open_odds(results).chances
    if not (by_chance := [name for name in chances if name in names]):
        return able
    kept = [name for place, name in enumerate(by_chance[:most]) if place < 2 or chances[name] >= _NO_CHANCE]
    bargains = [name for name in _bargains(results) if name in names][: max(1, most // 2)]
    advice = results.by_ratings
    wanted = {*kept, *bargains, advice.best_value, advice.terms.baseline, results.recommendation.choice}
    return [contestant for contestant in able if contestant.name in wanted]


def is_decided(results: "Results") -> bool:
    """Whether more questions are unlikely to change the leader, the best value or the advice on the baseline."""
    advice = results.by_ratings
    leader, chance = next(iter(_open_odds(results).chances.items()), ("", 0.0))
    if not advice.leader or chance < _SURE or leader in results.terms.barred:
        return False
    return not advice.rival and not _bargains(results)


def _bargains(results: "Results") -> list[str]:
    """Those that may or may not be good enough, and cost less than any that surely is. The likeliest first."""
    advice, price = results.by_ratings, results.spending.per_answer
    chances = _open_odds(results).chances
    within = {name: advice.chance_within_margin[name] for name in chances}
    enough = (*advice.good_enough, *list(chances)[:1])
    settled = min((price[name] for name in enough if name in price), default=0.0)
    cheaper = [name for name in within if within[name] >= _NO_CHANCE and price.get(name, settled) < settled]
    return sorted(cheaper, key=within.__getitem__, reverse=True)


def choose_graders(
    round_budget: RoundBudget,
    failed: Collection[str] = (),
    doubted: Collection[str] = (),
    finalists: Sequence[Contestant] = (),
) -> tuple[str, ...]:
    """Cheap, sound graders of several makers, and no finalists. A wish is dropped where too few would be left."""
    setup, price = round_budget.setup, round_budget.review_costs
    able = [name for name in setup.graders if name not in failed]
    enough = min(len(able), (setup.settings.graders_per_essay or len(able)) + 1)
    writers = {contestant.writer for contestant in finalists or setup.contestants}
    for unwanted in (doubted, {contestant.writer for contestant in finalists}):
        others = [name for name in able if name not in unwanted]
        # `enough` has one to spare, for the answers that a grader wrote itself.
        needed = enough - 1 if writers.isdisjoint(others) else enough
        if len(others) >= max(1, needed):
            able = others
    if not (able and setup.settings.choose_graders):
        return tuple(able)
    able.sort(key=price.__getitem__)
    ceiling = min(median(price[name] for name in able), _MAX_PRICE_RATIO * price[able[:3][-1]])
    cheap = [name for name in able if price[name] <= ceiling]
    by_maker = grouped((round_budget.plan.models[name].maker, name) for name in able)
    chosen = dict.fromkeys([*cheap, *[names[0] for names in by_maker.values()][:enough]])
    return tuple(dict.fromkeys([*chosen, *able]))[: max(enough, len(chosen))]


def arbitrations(results: "Results", strongest: Sequence[str]) -> list[Job]:
    """For each open dispute, a review by the strongest grader that has no part in it."""
    from botwell.analysis.disputes import open_disputes

    setup, jobs = results.run.setup, []
    writers = {contestant.name: contestant.writer for contestant in setup.contestants}
    able = [name for name in strongest if name in setup.graders and name not in results.doubted_graders]
    for question, author in open_disputes(results.samples, setup, results.ranking.severity):
        parties = (writers[author], *setup.assignments[question][author])
        jobs += [Job("review", name, question, author) for name in able if name not in parties][:1]
    return jobs
