"""Who could still be the answer to a race: the best, the best value or the baseline."""

from typing import TYPE_CHECKING

from botwell.record import Contestant

if TYPE_CHECKING:
    from botwell.analysis.results import Results

_NO_CHANCE = 0.03
_SURE = 0.99  # above the 95% that reports use, since a race looks several times
_OPEN = (0.15, 0.9)  # a chance of being within the margin that could still go either way
_WORTH_SAVING = 0.9  # a contestant is another option only at less than this share of the price
_LEAST_QUESTIONS = 6  # on fewer, nothing is settled


def contenders(results: "Results", able: list[Contestant], most: int) -> list[Contestant]:
    """The likeliest best, at most that many; a few that could be the best value; and the baseline."""
    names = {contestant.name for contestant in able}
    standings = [standing for standing in results.ranking.main_group if standing.model in names]
    if not standings or standings[0].chance_best is None:
        return able
    by_chance = sorted(standings, key=lambda s: -(s.chance_best or 0))  # ties keep the order of the scores
    kept = [
        s.model for place, s in enumerate(by_chance[:most]) if place < 2 or (s.chance_best or 0) >= _NO_CHANCE
    ]
    decision = results.decision
    bargains = [name for name in _bargains(results) if name in names][: max(1, most // 2)]
    wanted = {*kept, *bargains, decision.best_value, decision.baseline, decision.switch_to}
    return [contestant for contestant in able if contestant.name in wanted]


def is_decided(results: "Results") -> bool:
    """Whether more questions are unlikely to change the leader, the best value or the advice on the baseline."""
    decision, chances = results.decision, {s.model: s.chance_best or 0.0 for s in results.ranking.main_group}
    if (
        not decision.leader
        or chances[decision.leader] < _SURE
        or results.ranking.questions < _LEAST_QUESTIONS
    ):
        return False
    switch = decision.against_baseline.get(decision.best_value or decision.leader)
    is_switch_open = switch is not None and not switch.is_within(decision.margin) and not switch.obstacle
    return not is_switch_open and not _bargains(results)


def _bargains(results: "Results") -> list[str]:
    """Those that may or may not be good enough, and cost less than any that surely is. The likeliest first."""
    within, price = results.decision.chance_within_margin, results.spending.per_answer
    leader = results.ranking.shortlist[0]
    settled = min(
        (price[name] for name in within if name in price and (within[name] > _OPEN[1] or name == leader)),
        default=0.0,
    )
    open_ = [
        name
        for name in within
        if within[name] >= _OPEN[0] and price.get(name, settled) < _WORTH_SAVING * settled
    ]
    return sorted(open_, key=within.__getitem__, reverse=True)
