"""What to do about a ranking: who leads, what is the cheapest that is good enough, and whether to switch."""

from dataclasses import dataclass
from typing import Any, Literal

from botwell.analysis.peer.ranking import Difference, Ranking
from botwell.errors import InputError
from botwell.wording import counted

PROBABLY = 0.8  # the least chance at which a contestant counts as within the margin of the best


@dataclass(frozen=True)
class Comparison:
    """What a run shows of contestant `a` against contestant `b`."""

    a: str
    b: str
    difference: Difference | None
    obstacle: str | None  # why nothing can be shown, whatever the figures

    @property
    def is_better(self) -> bool:
        return self.is_within(0.0)

    def is_within(self, margin: float) -> bool:
        """Whether `a` is shown to be no worse than `b` by more than this: a test of non-inferiority."""
        low = self.difference.low if self.difference else None
        return not self.obstacle and low is not None and low > -margin

    def is_beyond(self, margin: float) -> bool:
        """Whether `a` is shown to be worse than `b` by more than this."""
        high = self.difference.high if self.difference else None
        return not self.obstacle and high is not None and high < -margin


@dataclass(frozen=True)
class Decision:
    leader: str | None  # the likeliest best, where the evidence allows one
    shortlist: tuple[str, ...]  # by falling chance, until the chances add up to 95%
    best_value: str | None  # of `good_enough`, the one that costs least
    switch_to: str | None
    baseline: str | None
    margin: float
    chance_within_margin: dict[str, float]
    good_enough: tuple[str, ...]  # those who are probably within the margin of the best, best first
    against_baseline: dict[str, Comparison]  # of every other contestant, best first
    withheld: (
        Literal["untrusted", "unranked", "unmeasured", "lacking", "split", "tied"] | None
    )  # why no leader

    def as_json(self) -> dict[str, Any]:
        return {
            "leader": self.leader,
            "shortlist": list(self.shortlist),
            "best_value": self.best_value,
            "switch_to": self.switch_to,
            "baseline": self.baseline,
            "margin": self.margin,
            "chance_within_margin": self.chance_within_margin,
        }


def compare(ranking: Ranking, a: str, b: str, untrusted: str | None = None) -> Comparison:
    try:
        gap = ranking.difference(a, b)
    except InputError as error:
        return Comparison(a, b, None, str(error))
    if untrusted:
        obstacle = untrusted
    elif a in ranking.lacking:
        lost, due = ranking.lacking[a]
        obstacle = (
            f"{a} has no grade for {lost:,} of its {counted(due, 'answer')}, and those may be the hard ones."
        )
    elif gap.questions < 2:
        obstacle = "One question cannot show that: both must have answered at least two."
    elif gap.low is None:
        obstacle = "There are too few grades for an interval."
    else:
        obstacle = None
    return Comparison(a, b, gap, obstacle)


def decide(
    ranking: Ranking, costs: dict[str, float], baseline: str | None, margin: float, untrusted: str | None
) -> Decision:
    """`costs` has the cost of one answer, where it is known."""
    names, draws = [standing.model for standing in ranking.main_group], ranking.draws
    within: dict[str, float] = {}
    if draws is not None:
        within = dict(zip(names, (draws >= draws.max(axis=0) - margin).mean(axis=1).tolist(), strict=True))
    withheld = "untrusted" if untrusted else _withheld(ranking)
    good_enough = tuple(name for name in within if within[name] >= PROBABLY and name not in ranking.lacking)
    priced = [name for name in good_enough if name in costs and withheld in (None, "tied")]
    against = {
        s.model: compare(ranking, s.model, baseline, untrusted)
        for s in ranking.standings
        if baseline and s.model != baseline
    }
    return Decision(
        None if withheld else ranking.shortlist[0],
        ranking.shortlist,
        min(priced, key=costs.__getitem__, default=None),
        _switch_to(against, costs, costs.get(baseline or ""), margin),
        baseline,
        margin,
        within,
        good_enough,
        against,
        withheld,
    )


def _withheld(ranking: Ranking) -> Literal["unranked", "unmeasured", "lacking", "split", "tied"] | None:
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
