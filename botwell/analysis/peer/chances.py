"""Each contestant's chance of being the best."""

from functools import lru_cache

import numpy as np

from botwell.analysis.peer.algebra import Floats

SURE = 0.95  # the chance that the shortlist holds the best
_DRAWS = 8000
# Real answers collapse now and then, and a leader is often one that has not yet done so. Its variance does not show
# that, so every variance is taken as this much larger. The figure was chosen on the benchmark's real panels.
_UNSEEN = 1.25
_SPREADS = np.geomspace(0.01, 1000, 120)  # the standard deviations tried, in typical standard errors


def draw_scores(scores: Floats, covariance: Floats, freedom: float) -> Floats:
    """Draws from the posterior of the true scores, less their mean: a row for each contestant.

    The highest of many noisy scores is partly luck, so the true scores are taken to come from N(mean, τ²), as in
    the hierarchical normal model (Gelman and others, Bayesian Data Analysis, chapter 5), with a flat prior on τ².
    Along each eigenvector of the covariance, with eigenvalue v and observed value z,

        z | τ ~ N(0, τ² + v)   and   true value | z, τ ~ N(b z, b v),  where b = τ² / (τ² + v).

    The errors follow Student's t, since v is itself an estimate. The seed is fixed.
    """
    variances, axes = np.linalg.eigh(_UNSEEN * covariance)
    variances, axes = np.maximum(variances[1:], 1e-18), axes[:, 1:]  # the first is the mean, which is 0
    observed = axes.T @ (scores - scores.mean())
    squares = (_SPREADS**2 * np.median(variances))[:, None]
    totals = squares + variances
    # The grid is even in log τ, so a flat prior on τ² weighs each point by τ².
    logs = np.log(squares[:, 0]) - (np.log(totals) + observed**2 / totals).sum(axis=1) / 2
    cumulative = np.cumsum(np.exp(logs - logs.max()))
    drawn = np.searchsorted(cumulative, (np.arange(_DRAWS) + 0.5) / _DRAWS * cumulative[-1])
    kept = (squares / totals).T
    # The noise is drawn for contestants and then turned, so that it does not matter which eigenvectors were found.
    noise = axes.T @ _normals(len(scores)) * _t_scales(max(1, round(freedom)))
    return np.asarray(
        axes @ ((kept * observed[:, None])[:, drawn] + np.sqrt(kept * variances[:, None])[:, drawn] * noise)
    )


def chances_of_best(draws: Floats) -> Floats:
    return np.asarray(np.bincount(draws.argmax(axis=0), minlength=len(draws)) / draws.shape[1])


def shortlist(chances: Floats) -> list[int]:
    """The places of the fewest chances that add up to 95%, highest first."""
    order = np.argsort(-chances, kind="stable")
    return list(order[: 1 + np.searchsorted(np.cumsum(chances[order]), SURE - 1e-9)])


@lru_cache(maxsize=8)
def _normals(contestants: int) -> Floats:
    """Each draw is followed by its mirror image, so that two equal contestants get equal chances."""
    half = np.random.default_rng(0).standard_normal((contestants, _DRAWS // 2))
    return np.stack([half, -half], axis=2).reshape(contestants, _DRAWS)


@lru_cache(maxsize=64)
def _t_scales(freedom: int) -> Floats:
    return np.repeat(np.sqrt(freedom / np.random.default_rng(1).chisquare(freedom, _DRAWS // 2)), 2)
