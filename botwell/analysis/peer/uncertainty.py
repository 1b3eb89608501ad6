"""How sure a score is: 95% intervals, and each contestant's chance of being the best."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from scipy import special

from botwell.analysis.peer.least_squares import Floats
from botwell.grading.letters import points

NORMAL_QUANTILE = 1.96  # A 95% interval reaches this many standard errors to each side.
_MAX_DF = 500  # With this many degrees of freedom, a variance is as good as known.
_SURE = 0.95  # This is the chance that the shortlist holds the best.
_DRAWS = 8000
_STEPS = 10_000  # A quantile is found to within one part in this many.
# These bound the factor on errors in the chance of being the best. They were chosen on the benchmark's real panels.
_LUCKY_LEAD = (1.1, 1.8)


@dataclass(frozen=True)
class Effect:
    """Holds an estimate and its 95% interval."""

    value: float
    low: float
    high: float


def t_quantile(df: float, chance: float = 0.975) -> float:
    """Returns the quantile of Student's t."""
    return float(special.stdtrit(df, chance))


def for_all_pairs(contestants: int, df: float = _MAX_DF) -> float:
    """Returns Tukey's bound, under which the chance of splitting any two equal contestants is 5% in all."""
    whole = min(max(1, int(df)), _MAX_DF)
    return t_quantile(df) if contestants == 2 else _range_quantile(contestants, whole) / math.sqrt(2)


@cache
def _range_quantile(size: int, df: int) -> float:
    """Returns the 95% point of the studentized range. SciPy's is too slow to run for every pair.

    P(range / s <= q) is the mean of P(range <= q s) over the quantiles of s, where s² is chi² / df.
    """
    widths, chances = _range_distribution(size)
    deviations = np.sqrt(special.chdtri(df, (np.arange(400) + 0.5) / 400) / df)
    steps = bisect_left(
        range(200 * _STEPS),
        0.95,
        key=lambda step: np.interp(step / _STEPS * deviations, widths, chances).mean(),
    )
    return steps / _STEPS


@cache
def _range_distribution(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Tabulates P(range <= w) for normal values, which is size ∫ φ(z) (Φ(z + w) - Φ(z))^(size - 1) dz."""
    widths, (lowest, step) = np.linspace(0, 12, 401), np.linspace(-7, 7, 141, retstep=True)
    between = special.ndtr(lowest + widths[:, None]) - special.ndtr(lowest)
    return widths, size * between ** (size - 1) @ np.exp(-(lowest**2) / 2) * step / math.sqrt(2 * math.pi)


def with_interval(value: float, variance: float, df: float) -> Effect:
    reach = t_quantile(df) * math.sqrt(variance)
    return Effect(float(value), float(value - reach), float(value + reach))


def pass_rate_interval(score: float, questions: int) -> tuple[float, float]:
    """Returns Wilson's interval in grade points, since a pass rate is read by itself and not beside the others."""
    top, z = points("A"), special.ndtri(0.975)
    share, weight = min(1.0, score / top), z**2 / questions
    centre = (share + weight / 2) / (1 + weight)
    reach = z * math.sqrt(share * (1 - share) / questions + weight / 4 / questions) / (1 + weight)
    return min(score, top * (centre - reach)), max(score, top * (centre + reach))


def draw_scores(scores: Floats, covariance: Floats, df: float) -> Floats:
    """Returns draws of the true scores, less their mean, with a row for each contestant.

    The scores are not shrunk toward each other. Among near-equals that would pull a contestant with many bad answers
    up among the good ones, since its interval is the widest. The errors follow Student's t, since their variances are
    estimates. The seed is fixed.
    """
    variances, axes = np.linalg.eigh(covariance)
    # The symmetric root does not depend on which eigenvectors were found.
    root = axes * np.sqrt(np.maximum(variances, 0)) @ axes.T
    noise = _normals(len(scores)) * _t_scales(max(1, round(df)))
    return np.asarray((scores - scores.mean())[:, None] + root @ noise)


def chances_of_best(draws: Floats) -> Floats:
    """Returns each row's chance of being the highest.

    The highest of many scores is partly luck, and the more so the less the scores truly differ. So all errors are
    widened by one factor, 1 / √(the share of the scores' variance that is not error), as James and Stein would shrink.
    """
    is_drawn = np.isfinite(draws)
    centres = draws.mean(axis=1, keepdims=True, where=is_drawn)
    errors = draws - centres
    # Fewer than four scores show nothing of their spread.
    weight = max(0, len(draws) - 3) / max(1, len(draws) - 1)
    real_share = 1 - weight * np.median(errors.var(axis=1, where=is_drawn)) / max(centres.var(), 1e-18)
    widening = np.clip(max(real_share, 1e-9) ** -0.5, *_LUCKY_LEAD)
    winners = (centres + widening * errors).argmax(axis=0)
    return np.asarray(np.bincount(winners, minlength=len(draws)) / draws.shape[1])


def shortlist(chances: Floats) -> list[int]:
    """Returns the places of the fewest chances that add up to 95%, highest first."""
    order = np.argsort(-chances, kind="stable")
    return list(order[: 1 + np.searchsorted(np.cumsum(chances[order]), _SURE - 1e-9)])


@lru_cache(maxsize=8)
def _normals(contestants: int) -> Floats:
    """Returns normal draws, each followed by its mirror image, so that equal contestants get equal chances."""
    half = np.random.default_rng(0).standard_normal((contestants, _DRAWS // 2))
    return np.stack([half, -half], axis=2).reshape(contestants, _DRAWS)


@lru_cache(maxsize=64)
def _t_scales(df: int) -> Floats:
    return np.repeat(np.sqrt(df / np.random.default_rng(1).chisquare(df, _DRAWS // 2)), 2)
