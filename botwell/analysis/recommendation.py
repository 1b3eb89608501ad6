"""The one thing to do about a ranking. Every report words its verdict from this."""

import math
from dataclasses import dataclass
from typing import Literal

from botwell.analysis.comparison import Comparison, more_questions
from botwell.analysis.decision import PROBABLY, Decision, Terms, decide, field_of, is_poor
from botwell.analysis.peer.ranking import Ranking

Action = Literal["use", "keep", "too_close", "none_good_enough", "none_allowed", "withheld"]
Withheld = Literal["untrusted", "unranked", "lacking", "split", "unmeasured", "no_baseline"]

# A count of questions rests on a measured gap and variance, so it needs this many, and can reach only so far.
LEAST_QUESTIONS = 10
_FURTHEST = 4  # times the questions in hand
_LEAST_SAVING = 0.1  # a smaller one may be the luck of the answers' lengths, and is no reason to switch


@dataclass(frozen=True)
class Recommendation:
    action: Action
    ranking: Ranking  # that it follows
    choice: str | None = None  # where it is too close to call, the safe one
    leader: str | None = None  # the likeliest best of those who may be chosen
    withheld: Withheld | None = None
    rival: str | None = None  # that further questions could put in the choice's place
    chance_best: float = 0.0  # of the choice, among those who may be chosen
    chance_close: float = 0.0  # that the choice is within the margin of the best of them
    good_enough: tuple[str, ...] = ()  # all of whom that is probable
    replaces: Comparison | None = None  # of the choice with the baseline
    more_questions: int | None = None  # that should tell the choice from its rival


def recommend(ranking: Ranking, terms: Terms) -> Recommendation:
    """The best value where there is one, else the leader. A baseline stays unless that one is shown to beat it."""
    if terms.untrusted or not ranking.standings:
        return Recommendation("withheld", ranking, withheld="untrusted" if terms.untrusted else "unranked")
    field = field_of(ranking, terms)
    if not field.scores:
        return Recommendation("none_allowed", ranking)
    leader = field.likeliest_first[0]
    if withheld := _withheld(ranking, terms, field.highest, leader):
        ahead = leader if leader in ranking.lacking else field.highest
        return Recommendation("withheld", ranking, leader=ahead, withheld=withheld)
    if is_poor(field.scores[field.highest]):
        return Recommendation("none_good_enough", ranking, leader=field.highest)
    if ranking.draws is None:
        return Recommendation("withheld", ranking, leader=leader, withheld="unmeasured")

    decision = decide(ranking, terms)
    cost = {name: terms.costs.get(name, math.inf) for name in field.scores}
    sound = [name for name in field.likeliest_first if not is_poor(field.scores[name])]
    wanted = sorted((name for name in sound if name in decision.good_enough), key=cost.__getitem__)
    wanted.append(sound[0])
    baseline = terms.baseline if terms.baseline in field.scores else None
    action: Action
    if baseline is None:
        choice = wanted[0]
        equals = [name for name in wanted[1:-1] if cost[name] == cost[choice]]
        is_clear = field.chances[choice] >= PROBABLY or (choice in decision.good_enough and not equals)
        others = [name for name in (*equals, *field.likeliest_first) if name != choice]
        action, rival = ("use", None) if is_clear else ("too_close", others[0])
    else:
        wanted += [name for name in sound if name != baseline and decision.against_baseline[name].is_better]
        choice = next((n for n in wanted if n == baseline or _displaces(n, decision, terms)), baseline)
        if choice != baseline:
            action, rival = "use", None
        elif baseline in wanted:
            action, rival = "keep", wanted[0] if _is_cheaper(wanted[0], baseline, terms) else None
        else:
            action, rival = "too_close", wanted[0]
    return Recommendation(
        action,
        ranking,
        choice,
        leader,
        rival=rival,
        chance_best=field.chances[choice],
        chance_close=decision.chance_within_margin[choice],
        good_enough=decision.good_enough,
        replaces=decision.against_baseline.get(choice) if baseline else None,
        more_questions=_count(ranking, choice, rival) if rival and action == "too_close" else None,
    )


def _withheld(ranking: Ranking, terms: Terms, *ahead: str) -> Withheld | None:
    if any(name in ranking.lacking for name in ahead):
        return "lacking"
    if ranking.split_reason:
        return "split"
    is_ranked = any(standing.model == terms.baseline for standing in ranking.standings)
    return "no_baseline" if terms.baseline and not is_ranked and terms.baseline not in terms.barred else None


def _displaces(name: str, decision: Decision, terms: Terms) -> bool:
    against = decision.against_baseline[name]
    return against.is_better or (_is_cheaper(name, against.b, terms) and against.is_within(terms.margin))


def _is_cheaper(name: str, other: str, terms: Terms) -> bool:
    return terms.costs.get(name, math.inf) < (1 - _LEAST_SAVING) * terms.costs.get(other, 0.0)


def _count(ranking: Ranking, a: str, b: str) -> int | None:
    shared, more = ranking.difference(a, b).questions, more_questions(ranking, (a, b))
    if more is None or shared < LEAST_QUESTIONS or more > _FURTHEST * shared:
        return None
    return 10 * math.ceil(more / 10)
