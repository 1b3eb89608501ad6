"""Checks on the fits: whose grades carry no information, and what else goes with an answer's quality.

These are shown, and scores are not adjusted for them.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from botwell.analysis.peer.answer_fit import AnswerFit
from botwell.analysis.peer.clusters import pooled
from botwell.analysis.peer.least_squares import Codes, Floats
from botwell.analysis.peer.ranking import Ranking
from botwell.analysis.peer.uncertainty import Effect, with_interval

_ONE_GRADE = "gave the same grade to every answer"
_NO_AGREEMENT = "did not agree with the other graders on which answers are better"

_FEWEST_ALIKE = 5  # grades, where other graders saw a difference among the same answers
_MANY_ALIKE = 12
_DIFFERENCE = 0.2  # a standard deviation, in grade points
_FEWEST_COMPARED = 10
_STANDARD_ERRORS = 2.3
_WILD = 0.5  # a standard deviation that is twice the usual noise, and so must be seen by others too
_LEAST_CORRELATION = 0.2

LEAST_LENGTH_SPREAD = 0.1  # in doublings; from less, the effect of a whole doubling would be a wild guess
_FEWEST_FOR_A_SLOPE = 5
_FEWEST_OWN_ANSWERS = 3


def grader_doubts(fit: AnswerFit, lost_disputes: dict[str, str] | None = None) -> dict[str, str]:
    """By grader, in words that follow its name. Where disputes are settled, standing alone is no fault."""
    if not fit.graders:
        return {}
    clusters = pooled(fit)
    found = (
        dict.fromkeys(np.flatnonzero(_disagrees(clusters)), _NO_AGREEMENT) if lost_disputes is None else {}
    )
    found |= dict.fromkeys(np.flatnonzero(_is_constant(fit, np.bincount(clusters.pairs[1]))), _ONE_GRADE)
    return (lost_disputes or {}) | {fit.graders[grader]: doubt for grader, doubt in found.items()}


def _is_constant(fit: AnswerFit, loads: Codes) -> Codes:
    """One grade for all is right where the answers are alike, as when a check has taken out the wrong ones."""
    answer, grader = fit.pairs
    witnesses = np.bincount(answer)[answer] - 1
    corrected = fit.grades - fit.graded.severity[grader]
    others = (np.bincount(answer, corrected)[answer] - corrected) / np.maximum(witnesses, 1)
    others_differ = _deviations(others, grader, witnesses > 0) > _DIFFERENCE
    is_constant = _deviations(fit.grades, grader, witnesses >= 0) < 1e-9
    is_telling = others_differ & (loads >= _FEWEST_ALIKE)
    if fit.reviews.all():  # no answer was auto-failed
        is_telling |= loads >= _MANY_ALIKE
    return np.asarray(is_constant & is_telling)


def _disagrees(fit: AnswerFit) -> Codes:
    """Whose correlation with the others is under a third of theirs with each other, by more than chance.

    Grades are centred for each grader and question, and scaled for each grader, so that a wild grader does not drown
    the rest. A correlation is then the mean product of two graders' values for the same answer. Where the answers
    are all alike nobody agrees, and nobody is blamed unless it claims large differences among them.
    """
    answer, grader = fit.pairs
    _, batch = np.unique(fit.question[answer] * len(fit.graders) + grader, return_inverse=True)
    centred = fit.grades - (np.bincount(batch, fit.grades) / np.bincount(batch))[batch]
    counts = np.bincount(batch)[batch] > 1
    spreads = _deviations(centred, grader, counts)
    deviations = spreads[grader]
    counts &= deviations > 1e-9
    values = np.where(counts, centred / np.maximum(deviations, 1e-9), 0)
    others = np.bincount(answer, values)[answer] - values
    partners = np.where(counts, np.bincount(answer, counts)[answer] - 1, 0)
    products, pairs = np.bincount(grader, values * others), np.bincount(grader, partners)
    own = products / np.maximum(pairs, 1)
    rest_pairs = pairs.sum() - 2 * pairs
    rest = (products.sum() - 2 * products) / np.maximum(rest_pairs, 1)
    # What each correlation would vary by, were the grades random.
    own_variance = np.bincount(grader, np.where(counts, others**2, 0)) / np.maximum(pairs, 1) ** 2
    error = np.sqrt(own_variance + 2 * (1 - np.clip(rest, 0, 1) ** 2) ** 2 / np.maximum(rest_pairs, 1))
    lags = (rest_pairs >= 2 * _FEWEST_COMPARED) & (own < rest / 3) & (rest - own > _STANDARD_ERRORS * error)
    # A grader that saw only answers of one quality agrees with nobody either, but then its grades vary little.
    lags &= spreads >= 0.9 * np.median(spreads)
    is_wild = fit.in_letters & (spreads > _WILD) & (own < _LEAST_CORRELATION)
    return np.asarray((np.bincount(grader, partners > 0) >= _FEWEST_COMPARED) & (lags | is_wild))


def _deviations(values: Floats, group: Codes, counts: Codes) -> Floats:
    """Each group's standard deviation, over the values that count."""
    sizes = np.maximum(np.bincount(group, counts), 1)
    means = np.bincount(group, np.where(counts, values, 0)) / sizes
    return np.sqrt(np.bincount(group, np.where(counts, values - means[group], 0) ** 2) / sizes)


def length_effect(ranking: Ranking, reviews: pd.DataFrame) -> Effect | None:
    """Grade points per doubling of length, between contestants: one's own answers are not independent.

    It is Theil and Sen's slope, the median over all pairs, since one collapsed answer of a single line would decide
    that of least squares.
    """
    answers, fit = ranking.clusters, ranking.fit
    if not answers or not fit or len(answers.authors) < _FEWEST_FOR_A_SLOPE:
        return None
    lengths = (
        reviews.groupby([reviews.get("cluster", reviews.question), "author"], observed=True)
        .length.mean()
        .to_dict()
    )
    length = np.array([lengths[name] for name in answers.names])
    known = (length > 0) & (answers.reviews > 0)
    table = pd.DataFrame({"doublings": np.log2(length[known]), "quality": answers.quality[known]})
    centred = table - table.groupby(fit.layout.block[known]).transform("mean")
    x, y = (values for _, values in centred.groupby(answers.author[known]).mean().items())
    if len(x) < _FEWEST_FOR_A_SLOPE or x.std() < LEAST_LENGTH_SPREAD:
        return None
    from scipy.stats import theilslopes  # slow to import

    slope, _, low, high = map(float, theilslopes(y, x))
    return Effect(slope, low, high) if low < high else None


def own_question_effect(ranking: Ranking, own: Collection[tuple[str, str]]) -> Effect | None:
    """The gain on the answers in `own`, named by question and author, net of contestant and question.

    With x and y the residuals of being own and of quality under the contestants' fit, and w its weights, the effect
    is Σwxy / Σwx² (Frisch, Waugh and Lovell).
    """
    answers, fit = ranking.clusters, ranking.fit
    if not own or not answers or not fit:
        return None
    is_own = np.array([name in own for name in answers.names], float)
    layout, weights = fit.layout, 1 / fit.variances.of_answers
    inverse = layout.inverse(weights)
    x, y = (layout.solve(values, weights, inverse)[1] for values in (is_own, answers.quality))
    information, df = weights @ x**2, layout.df - 1
    if is_own.sum() < _FEWEST_OWN_ANSWERS or information < 1e-9 or df < 1:
        return None
    effect = float(weights @ (x * y) / information)
    return with_interval(effect, float(weights @ (y - effect * x) ** 2 / df / information), df)
