"""Which pairs of answers to put to the user."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from botwell.analysis.peer.least_squares import Codes
from botwell.analysis.peer.ranking import Ranking
from botwell.analysis.peer.uncertainty import chances_of_best
from botwell.analysis.ratings.features import Features, features_of
from botwell.analysis.ratings.taste import NOISE, SHARED, fit_taste, worth

_MOST_CANDIDATES = 20_000  # Where there are more pairs, a sample of this many is as informative.


class PairToRate(NamedTuple):
    question: Hashable
    left: Hashable
    right: Hashable


def telling_pairs(
    panel: Ranking, reviews: pd.DataFrame, count: int = 40, texts: Mapping[Any, object] | None = None
) -> Sequence[PairToRate]:
    """Returns the most telling pairs first, so that a user may stop early. The sides are random, but fixed.

    Each is the pair that most lowers the variance of the contestants' worth, weighted by their chances of being
    best. How much a choice lowers it does not depend on what is chosen, so the whole list is made in advance.
    `texts` has, by question and author, whatever is equal for answers that read the same.
    """
    if not (features := features_of(panel, reviews)):
        return []
    random = np.random.default_rng(0)
    first, second = _candidates(features, texts or {}, random)
    taste = fit_taste(features)
    chances, covariance = chances_of_best(worth(features, taste)[1]), np.cov(taste.draws)
    targets = np.sqrt(chances)[:, None] * (features.of_contestants - chances @ features.of_contestants)
    gaps = features.of_answers[first] - features.of_answers[second]
    # Each candidate has a variance of its gap in liking, and that gap has a covariance with each target.
    variances, cross = (gaps @ covariance * gaps).sum(axis=1), gaps @ covariance @ targets.T
    unit, names = features.unit, list(features.rows)
    shown, is_open, pairs = np.zeros(len(unit)), np.ones(len(first), bool), []
    for _ in range(min(count, len(first))):
        totals = variances + NOISE * (1 + SHARED * (shown[unit[first]] + shown[unit[second]]))
        best = np.where(is_open, np.einsum("ij,ij->i", cross, cross) / totals, -1).argmax()
        # The variances are updated as if the user had rated that pair, as in a Kalman filter.
        step = covariance @ gaps[best] / np.sqrt(totals[best])
        along = gaps @ step
        covariance -= np.outer(step, step)
        variances -= along**2
        cross -= np.outer(along, targets @ step)
        is_open[best] = False
        sides = random.permutation([first[best], second[best]])
        shown[unit[sides]] += 1
        (question, left), (_, right) = (names[side] for side in sides)
        pairs.append(PairToRate(question, left, right))
    return pairs


def _candidates(
    features: Features, texts: Mapping[Any, object], random: np.random.Generator
) -> tuple[Codes, Codes]:
    """Returns every pair of answers that can be compared, unless the two read the same."""
    text, _ = pd.factorize(pd.Series([texts.get(name) for name in features.rows], dtype=object))
    answers = pd.DataFrame({"block": features.block, "row": range(len(text))})
    first, second = answers.merge(answers, on="block")[["row_x", "row_y"]].to_numpy().T
    kept = np.flatnonzero((first < second) & ((text[first] != text[second]) | (text[first] < 0)))
    if len(kept) > _MOST_CANDIDATES:
        kept = random.choice(kept, _MOST_CANDIDATES, replace=False)
    return first[kept], second[kept]
