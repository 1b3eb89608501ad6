"""What to do about a ranking: who leads, the cheapest that is good enough, whether to switch or to ask more."""

from dataclasses import dataclass
from typing import Any, Literal

from botwell.analysis.comparison import Comparison, compare
from botwell.analysis.peer.ranking import Ranking
from botwell.analysis.peer.uncertainty import chances_of_best
from botwell.grading.letters import nearest_letter, points

PROBABLY = 0.8  # the least chance at which a contestant counts as within the margin of the best

_Withheld = Literal["untrusted", "unranked", "unmeasured", "lacking", "split", "tied"]


@dataclass(frozen=True)
class Terms:
    """What a decision takes besides its ranking."""

    costs: dict[str, float]  # of one answer, where it is known
    baseline: str | None
    margin: float
    untrusted: str | None = None
    # Never to be chosen: an earlier run's answers, and those over a limit.
    barred: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Field:
    """Those of the main group who may be chosen."""

    scores: dict[str, float]  # highest first
    chances: dict[str, float]  # of being the best of these; empty where nothing measures the doubt

    @property
    def highest(self) -> str:
        return next(iter(self.scores))

    @property
    def likeliest_first(self) -> list[str]:
        return sorted(self.scores, key=lambda name: -self.chances.get(name, 0.0))


@dataclass(frozen=True)
class Decision:
    leader: str | None  # the likeliest best, where the evidence allows one
    shortlist: tuple[str, ...]  # by falling chance, until the chances add up to 95%
    best_value: str | None  # of `good_enough`, the one that costs least
    switch_to: str | None
    baseline: str | None
    margin: float
    chance_within_margin: dict[str, float]
    good_enough: tuple[str, ...]  # those probably within the margin of the field's best, best first
    against_baseline: dict[str, Comparison]  # of every other contestant, best first
    withheld: _Withheld | None  # why there is no leader
    recommended: str | None = None  # the choice of `recommend`, which may follow another ranking

    def as_json(self) -> dict[str, Any]:
        return {
            "recommended": self.recommended,
            "leader": self.leader,
            "shortlist": list(self.shortlist),
            "best_value": self.best_value,
            "switch_to": self.switch_to,
            "baseline": self.baseline,
            "margin": self.margin,
            "chance_within_margin": self.chance_within_margin,
        }


def is_poor(score: float) -> bool:
    """Below C, by the nearest letter, which is what reports show."""
    return points(nearest_letter(score, split=False)) < points("C")


def field_of(ranking: Ranking, terms: Terms) -> Field:
    is_allowed = [standing.model not in terms.barred for standing in ranking.main_group]
    scores = {s.model: s.score for s in ranking.main_group if s.model not in terms.barred}
    if ranking.draws is None or not scores:
        return Field(scores, {})
    return Field(scores, dict(zip(scores, chances_of_best(ranking.draws[is_allowed]).tolist(), strict=True)))


def decide(ranking: Ranking, terms: Terms) -> Decision:
    names, draws = [standing.model for standing in ranking.main_group], ranking.draws
    costs, baseline, margin, field = terms.costs, terms.baseline, terms.margin, field_of(ranking, terms)
    within: dict[str, float] = {}
    if draws is not None:
        best = draws[[name in field.scores or not field.scores for name in names]].max(axis=0)
        within = dict(zip(names, (draws >= best - margin).mean(axis=1).tolist(), strict=True))
    withheld = "untrusted" if terms.untrusted else _withheld(ranking)
    good_enough = tuple(n for n in field.chances if within[n] >= PROBABLY and n not in ranking.lacking)
    priced = [
        name
        for name in good_enough
        if name in costs and not is_poor(field.scores[name]) and withheld in (None, "tied")
    ]
    against = {
        s.model: compare(ranking, s.model, baseline, terms.untrusted)
        for s in ranking.standings
        if baseline and s.model != baseline
    }
    allowed = {name: comparison for name, comparison in against.items() if name not in terms.barred}
    return Decision(
        None if withheld else ranking.shortlist[0],
        ranking.shortlist,
        min(priced, key=costs.__getitem__, default=None),
        _switch_to(allowed, costs, costs.get(baseline or ""), margin),
        baseline,
        margin,
        within,
        good_enough,
        against,
        withheld,
    )


def _withheld(ranking: Ranking) -> _Withheld | None:
    if not ranking.standings:
        return "unranked"
    if ranking.shortlist[0] in ranking.lacking or ranking.standings[0].model in ranking.lacking:
        return "lacking"
    if ranking.draws is None:
        return "unmeasured"
    if ranking.split_reason:
        return "split"
    return "tied" if ranking.standings[1].rank == 1 else None


def _switch_to(
    against: dict[str, Comparison], costs: dict[str, float], present_cost: float | None, margin: float
) -> str | None:
    cheaper = [
        name
        for name, comparison in against.items()
        if present_cost and costs.get(name, present_cost) < present_cost and comparison.is_within(margin)
    ]
    better = (name for name, comparison in against.items() if comparison.is_better)
    return min(cheaper, key=costs.__getitem__) if cheaper else next(better, None)
