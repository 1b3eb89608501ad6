"""Who breaks the user's limits on the time and the cost of an answer."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import Literal

from scipy import special

from botwell.analysis.collect import Samples
from botwell.analysis.peer.uncertainty import t_quantile
from botwell.analysis.timing import SLOW_SHARE, answer_times, first_token_times, percentile_95
from botwell.record import Settings
from botwell.wording import grouped

_LITTLE_DOUBT = 0.01  # below the usual 5%, since a race looks several times
_LEAST_COSTS = 3

Limit = Literal["latency", "first_token", "cost"]


@dataclass(frozen=True)
class Breach:
    limit: Limit
    allowed: float  # seconds, or dollars for 1,000 answers
    value: float | None  # what is not known is not within the limit
    is_clear: bool  # whether more answers are unlikely to bring it within
    others: tuple["Breach", ...] = ()  # the same contestant's breaches of other limits, none of them surer


def over_limits(samples: Samples, settings: Settings) -> dict[str, Breach]:
    """Returns the surest breach of each contestant that is over a limit, which holds any others."""
    timed = time_limits(samples, settings)
    costs = grouped(
        (answer.author, 1000 * answer.cost) for answer in samples.answers if answer.cost is not None
    )
    found = {}
    for name in samples.authors:
        breaches = [
            *(
                breach
                for limit, allowed, times in timed
                for breach in _too_slow(limit, times.get(name, ()), allowed)
            ),
            *_too_costly(costs.get(name, ()), settings.max_cost),
        ]
        if breaches:
            surest, *others = sorted(breaches, key=lambda breach: (not breach.is_clear, breach.value is None))
            found[name] = replace(surest, others=tuple(others))
    return found


def time_limits(samples: Samples, settings: Settings) -> list[tuple[Limit, float, dict[str, list[float]]]]:
    """Returns each limit on time that is set, with the seconds that it allows and each author's times."""
    limits: list[tuple[Limit, float, dict[str, list[float]]]] = []
    if settings.max_latency:
        limits.append(("latency", settings.max_latency, answer_times(samples)))
    if settings.max_first_token:
        limits.append(("first_token", settings.max_first_token, first_token_times(samples)))
    return limits


def is_surely_fast(seconds: Sequence[float], allowed: float) -> bool:
    """Returns whether so few slow answers would be rare at the limit. It takes 59 answers if none is slow."""
    slow = sum(time > allowed for time in seconds)
    return bool(seconds) and bool(special.bdtr(slow, len(seconds), SLOW_SHARE) < 0.05)


def _too_slow(limit: Limit, seconds: Sequence[float], allowed: float) -> Iterator[Breach]:
    """Tests the share of slow answers with a binomial test, which holds for any distribution of times."""
    if not seconds:
        yield Breach(limit, allowed, None, is_clear=False)
    elif (value := percentile_95(seconds)) > allowed:
        slow = sum(time > allowed for time in seconds)
        by_luck = special.bdtrc(slow - 1, len(seconds), SLOW_SHARE)
        yield Breach(limit, allowed, value, bool(by_luck < _LITTLE_DOUBT))


def _too_costly(costs: Sequence[float], allowed: float | None) -> Iterator[Breach]:
    """Tests the mean cost with a t test."""
    if allowed is None:
        return
    if not costs:
        yield Breach("cost", allowed, None, is_clear=False)
    elif (value := round(fmean(costs), 9)) > allowed:
        count, reach = len(costs), math.inf
        if count >= _LEAST_COSTS:
            reach = t_quantile(count - 1, 1 - _LITTLE_DOUBT) * stdev(costs) / math.sqrt(count)
        yield Breach("cost", allowed, value, value - reach > allowed)
