"""What else goes with an answer's quality. These effects are shown, and scores are not adjusted for them."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from botwell.analysis.peer.ranking import Ranking
from botwell.analysis.peer.uncertainty import Effect, with_interval

LEAST_LENGTH_SPREAD = 0.1  # in doublings; from less, the effect of a whole doubling would be a wild guess
_FEWEST_FOR_A_SLOPE = 5
_FEWEST_OWN_ANSWERS = 3


def length_effect(ranking: Ranking, reviews: pd.DataFrame) -> Effect | None:
    """Returns the grade points per doubling of length. It compares contestants, not answers of one contestant.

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
    """Returns the gain on the answers in `own`, named by question and author, net of contestant and question.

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
