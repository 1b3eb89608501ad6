"""How many standard errors make a 95% interval."""

import math
from dataclasses import dataclass
from functools import cache

from scipy import stats

_AS_GOOD_AS_KNOWN = 500  # degrees of freedom


@dataclass(frozen=True)
class Effect:
    value: float
    low: float
    high: float


@cache
def for_one(freedom: int) -> float:
    return float(stats.t.ppf(0.975, freedom))


def for_all_pairs(models: int, freedom: int = _AS_GOOD_AS_KNOWN) -> float:
    """Tukey's bound: the chance of splitting any two equal models is 5% in all."""
    return for_one(freedom) if models == 2 else _tukey(models, min(freedom, _AS_GOOD_AS_KNOWN))


@cache
def _tukey(models: int, freedom: int) -> float:
    return float(stats.studentized_range.ppf(0.95, models, freedom)) / math.sqrt(2)


def with_interval(value: float, variance: float, freedom: int) -> Effect:
    reach = for_one(freedom) * math.sqrt(variance)
    return Effect(float(value), float(value - reach), float(value + reach))
