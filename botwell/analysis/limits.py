"""Who breaks the user's limits on the time and the cost of an answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import Literal

from scipy import special

from botwell.analysis.collect import Samples
from botwell.analysis.peer.uncertainty import t_quantile
from botwell.analysis.timing import SLOW_SHARE, answer_times, first_token_times, percentile_95
from botwell.record import Settings
from botwell.wording import grouped

_LITTLE_DOUBT = 0.01  # This is below the usual 5%, since a race looks several times.
_LEAST_COSTS = 3

Limit = Literal["latency", "first_token", "cost"]


@dataclass(frozen=True)
class Breach:
    """Says which limit a contestant is over, and by how much."""

    limit: Limit
    allowed: float  # seconds, or dollars for 1,000 answers
    value: float | None  # A value that is not known does not count as within the limit.
    is_clear: bool  # whether more answers are unlikely to bring it within
    others: tuple["Breach", ...] = ()  # These are the same contestant's other breaches, which are no surer.


def over_limits(samples: Samples, settings: Settings) -> dict[str, Breach]:
    """Returns the surest breach of each contestant that is over a limit, which holds any others."""
    measured = time_limits(samples, settings)
    if settings.max_cost is not None:
        costs = grouped((a.author, 1000 * a.cost) for a in samples.answers if a.cost is not None)
        measured.append(("cost", settings.max_cost, costs))
    found = {}
    for name in samples.authors:
        tested = (_breach(limit, allowed, values.get(name)) for limit, allowed, values in measured)
        if breaches := sorted(filter(None, tested), key=lambda b: (not b.is_clear, b.value is None)):
            found[name] = replace(breaches[0], others=tuple(breaches[1:]))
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


def _breach(limit: Limit, allowed: float, values: list[float] | None) -> Breach | None:
    """Tests the mean cost with a t test, and the share of slow answers with a binomial test."""
    if not values:
        return Breach(limit, allowed, None, is_clear=False)
    count = len(values)
    if limit == "cost":
        value, reach = round(fmean(values), 9), math.inf
        if count >= _LEAST_COSTS:
            reach = t_quantile(count - 1, 1 - _LITTLE_DOUBT) * stdev(values) / math.sqrt(count)
        is_clear = value - reach > allowed
    else:
        value, slow = percentile_95(values), sum(time > allowed for time in values)
        is_clear = bool(special.bdtrc(slow - 1, count, SLOW_SHARE) < _LITTLE_DOUBT)
    return Breach(limit, allowed, value, is_clear) if value > allowed else None
