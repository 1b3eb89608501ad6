"""Turns a ranking into one recommendation. Every report words its verdict from this, and a race follows it."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from botwell.analysis.comparison import Comparison, compare, more_questions
from botwell.analysis.peer.ranking import Ranking
from botwell.analysis.peer.uncertainty import chances_of_best
from botwell.grading.letters import nearest_letter, points

Action = Literal["use", "keep", "too_close", "none_good_enough", "none_allowed", "withheld"]
Withheld = Literal["untrusted", "unranked", "lacking", "split", "unmeasured", "no_baseline"]

PROBABLY = 0.8
# Fewer questions than this may be untypical, so they support no claim of "best" and no forecast.
LEAST_QUESTIONS = 10
_LONGEST_FORECAST = 4  # A forecast of more questions reaches at most this many times those in hand.
_LEAST_SAVING = 0.1  # A smaller saving may be the luck of the answers' lengths, and is no reason to switch.
_EQUALLY_SAFE = 0.05  # Chances that differ by less than this leave the choice to the price.


@dataclass(frozen=True)
class Terms:
    """Holds what a recommendation takes into account besides the ranking."""

    costs: dict[str, float]  # of one answer, where it is known
    baseline: str | None
    margin: float
    untrusted: str | None = None  # why no ranking should be read from the grades
    barred: frozenset[str] = frozenset()  # an earlier run's answers, and contestants over a limit

    def cost(self, name: str) -> float:
        """Returns the cost for sorting, in which an unknown cost comes last."""
        return self.costs.get(name, math.inf)

    def is_cheaper(self, name: str, other: str) -> bool:
        return self.cost(name) < (1 - _LEAST_SAVING) * self.costs.get(other, 0.0)


@dataclass(frozen=True)
class Recommendation:
    """Says what to do, and how sure that is. The candidates are the main group's contestants, unless barred."""

    ranking: Ranking
    terms: Terms
    scores: dict[str, float]  # of the candidates, highest first
    # Each candidate's chance of being the best one comes highest first. There are none where nothing measures doubt.
    chances: dict[str, float]
    # This gives each of the main group its chance of being within the margin of the best candidate.
    chance_within_margin: dict[str, float]
    action: Action = "withheld"
    withheld: Withheld | None = None
    choice: str | None = None  # Where it is too close to call, this is the safe one.
    rival: str | None = None  # Further questions could put it in the choice's place.

    @property
    def front_runner(self) -> str | None:
        """Returns the candidate that is likeliest to be the best."""
        return next(iter(self.chances or self.scores), None)

    @property
    def leader(self) -> str | None:
        """Returns the likeliest best of all, barred or not, where the evidence allows one to be named."""
        ranking = self.ranking
        if self.terms.untrusted or ranking.draws is None or ranking.split_reason:
            return None
        first, second = ranking.standings[:2]
        is_open = second.rank == 1 or {first.model, ranking.shortlist[0]} & ranking.lacking.keys()
        return None if is_open else ranking.shortlist[0]

    @property
    def sound(self) -> list[str]:
        """Returns the candidates that average C or better, the likeliest best first."""
        return [name for name in self.chances if not is_poor(self.scores[name])]

    @property
    def good_enough(self) -> list[str]:
        """Returns the candidates that are probably within the margin of the best, cheapest first."""
        close = (name for name in self.sound if self.chance_within_margin[name] >= PROBABLY)
        return sorted((name for name in close if name not in self.ranking.lacking), key=self.terms.cost)

    @property
    def best_value(self) -> str | None:
        priced = (name for name in self.good_enough if name in self.terms.costs)
        return None if self.withheld else next(priced, None)

    @property
    def switch_to(self) -> str | None:
        return self.choice if self.terms.baseline not in (None, self.choice) else None

    @property
    def chance_best(self) -> float:
        return self.chances.get(self.choice or "", 0.0)

    @property
    def chance_close(self) -> float:
        return self.chance_within_margin.get(self.choice or "", 0.0)

    @property
    def questions(self) -> int:
        """Returns how many questions the choice has been graded on."""
        return next((row.questions for row in self.ranking.main_group if row.model == self.choice), 0)

    @property
    def replaces(self) -> Comparison | None:
        """Compares the choice with the baseline, where it displaces a baseline that could have stayed."""
        baseline = self.terms.baseline
        if self.switch_to and baseline in self.scores:
            return compare(self.ranking, self.switch_to, baseline)
        return None

    @property
    def more_questions(self) -> int | None:
        """Returns how many more should tell the choice from its rival, where that can be forecast."""
        if not (self.action == "too_close" and self.choice and self.rival):
            return None
        shared = self.ranking.difference(self.choice, self.rival).questions
        more = more_questions(self.ranking, (self.choice, self.rival))
        if more is None or shared < LEAST_QUESTIONS or more > _LONGEST_FORECAST * shared:
            return None
        return 10 * math.ceil(more / 10)


def is_poor(score: float) -> bool:
    """Returns whether the nearest letter, which is what reports show, is below C."""
    return points(nearest_letter(score, split=False)) < points("C")


def recommend(ranking: Ranking, terms: Terms) -> Recommendation:
    """Chooses the cheapest that is good enough, else the safest. A baseline stays until that one displaces it."""
    odds = _odds(ranking, terms)
    if withheld := _why_withheld(odds):
        return replace(odds, withheld=withheld)
    if not odds.scores:
        return replace(odds, action="none_allowed")
    if is_poor(max(odds.scores.values())):
        return replace(odds, action="none_good_enough")
    if not odds.chances:
        return replace(odds, withheld="unmeasured")
    wanted = [*odds.good_enough, _safest(odds)]
    if terms.baseline in odds.scores:
        advice = _against_baseline(odds, wanted, terms.baseline)
        return replace(odds, withheld="no_baseline") if advice.choice in ranking.lacking else advice
    return _without_baseline(odds, wanted[0])


def _odds(ranking: Ranking, terms: Terms) -> Recommendation:
    """Returns the scores and chances, with no choice made yet."""
    names = [row.model for row in ranking.main_group]
    scores = {row.model: row.score for row in ranking.main_group if row.model not in terms.barred}
    if ranking.draws is None:
        return Recommendation(ranking, terms, scores, {}, {})
    candidates = ranking.draws[[name in scores or not scores for name in names]]
    within = (ranking.draws >= candidates.max(axis=0) - terms.margin).mean(axis=1).tolist()
    chances = zip(scores, chances_of_best(candidates).tolist(), strict=False)
    likeliest_first = dict(sorted(chances, key=lambda pair: -pair[1]))
    return Recommendation(ranking, terms, scores, likeliest_first, dict(zip(names, within, strict=True)))


def _why_withheld(odds: Recommendation) -> Withheld | None:
    ranking, terms = odds.ranking, odds.terms
    if terms.untrusted:
        return "untrusted"
    if not ranking.standings:
        return "unranked"
    if not odds.scores:
        return None
    if {odds.front_runner, next(iter(odds.scores))} & ranking.lacking.keys():
        return "lacking"
    if ranking.split_reason:
        return "split"
    return "no_baseline" if terms.baseline and terms.baseline not in {*odds.scores, *terms.barred} else None


def _safest(odds: Recommendation) -> str:
    """Returns the candidate that is likeliest to be within the margin, and of several such the cheapest."""
    whole = {name: odds.chance_within_margin[name] for name in odds.sound if name not in odds.ranking.lacking}
    highest = max(whole.values())
    return min((name for name in whole if whole[name] >= highest - _EQUALLY_SAFE), key=odds.terms.cost)


def _without_baseline(odds: Recommendation, choice: str) -> Recommendation:
    cost = odds.terms.cost
    same_price = [name for name in odds.good_enough if name != choice and cost(name) == cost(choice)]
    if odds.chances[choice] >= PROBABLY or (choice in odds.good_enough and not same_price):
        return replace(odds, action="use", choice=choice)
    rival = next(name for name in (*same_price, *odds.chances) if name != choice)
    return replace(odds, action="too_close", choice=choice, rival=rival)


def _against_baseline(odds: Recommendation, wanted: list[str], baseline: str) -> Recommendation:
    """Keeps the baseline unless a candidate is shown to be better, or to be cheaper and within the margin.

    `wanted` are the candidates that would be chosen without a baseline, in order. They are tried first.
    """
    terms = odds.terms
    against = {name: compare(odds.ranking, name, baseline) for name in odds.sound if name != baseline}
    for name in (*wanted, *(name for name in against if against[name].is_better)):
        if name == baseline:
            rival = wanted[0] if terms.is_cheaper(wanted[0], baseline) else None
            return replace(odds, action="keep", choice=baseline, rival=rival)
        is_bargain = terms.is_cheaper(name, baseline) and against[name].is_within(terms.margin)
        if against[name].is_better or is_bargain:
            return replace(odds, action="use", choice=name)
    return replace(odds, action="too_close", choice=baseline, rival=wanted[0])
