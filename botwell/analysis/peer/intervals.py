"""How many standard errors make a 95% interval."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

_AS_GOOD_AS_KNOWN = 500  # degrees of freedom


@dataclass(frozen=True)
class Effect:
    value: float
    low: float
    high: float


def for_one(freedom: float, chance: float = 0.975) -> float:
    """The quantile of Student's t."""
    return float(special.stdtrit(freedom, chance))


def for_all_pairs(contestants: int, freedom: float = _AS_GOOD_AS_KNOWN) -> float:
    """Tukey's bound: the chance of splitting any two equal contestants is 5% in all."""
    whole = min(max(1, int(freedom)), _AS_GOOD_AS_KNOWN)
    return for_one(freedom) if contestants == 2 else _range_quantile(contestants, whole) / math.sqrt(2)


@cache
def _range_quantile(size: int, freedom: int) -> float:
    """The 95% point of the studentized range. SciPy's takes a tenth of a second, and each pair needs its own.

    P(range / s <= q) is the mean of P(range <= q s) over the quantiles of s, where s² is chi² / freedom.
    """
    widths, chances = _range_distribution(size)
    deviations = np.sqrt(special.chdtri(freedom, (np.arange(400) + 0.5) / 400) / freedom)
    low, high = 0.0, 200.0
    while high - low > 1e-4:
        middle = (low + high) / 2
        is_enough = np.interp(middle * deviations, widths, chances).mean() >= 0.95
        low, high = (low, middle) if is_enough else (middle, high)
    return high


@cache
def _range_distribution(size: int) -> tuple[np.ndarray, np.ndarray]:
    """For normal values, P(range <= w) = size ∫ φ(z) (Φ(z + w) - Φ(z))^(size - 1) dz."""
    widths, (lowest, step) = np.linspace(0, 12, 401), np.linspace(-7, 7, 141, retstep=True)
    between = special.ndtr(lowest + widths[:, None]) - special.ndtr(lowest)
    return widths, size * between ** (size - 1) @ np.exp(-(lowest**2) / 2) * step / math.sqrt(2 * math.pi)


def with_interval(value: float, variance: float, freedom: float) -> Effect:
    reach = for_one(freedom) * math.sqrt(variance)
    return Effect(float(value), float(value - reach), float(value + reach))
