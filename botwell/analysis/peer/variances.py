"""How much each contestant's answers vary from question to question."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from botwell.analysis.peer.answer_fit import AnswerFit
from botwell.analysis.peer.least_squares import Floats, Layout
from botwell.grading.letters import points

# How many questions' worth of the panel's variance steadies a contestant's own, where its own is lower or higher.
PRIOR_IF_LOWER, _PRIOR_IF_HIGHER = 8, 3
_LENT = 4  # the most degrees of freedom for each contestant with one answer
_OUTLYING = 0.01  # the chance of a larger variance, beyond which a contestant's is capped in the panel's
_LEAST = 0.6  # of the variance that the graders' noise alone would give; a panel's that is lower is luck
_PASSES = 3


@dataclass(frozen=True, eq=False)
class Variances:
    of_answers: Floats
    df: Floats  # by contestant
    total_df: float  # 0 where nothing measures any variance
    least: Floats  # by contestant: what an answer's is taken to be, however steady its record


def answer_variances(answers: AnswerFit, layout: Layout) -> Variances:
    """Each contestant's own variance s², on d degrees of freedom, is shrunk toward the panel's:

        (d s² + k panel) / (d + k),  on d + 8 degrees of freedom

    This is the moderated variance of Smyth's empirical Bayes t test. It departs from that in k, which is 8 where s² is
    the lower and 3 where it is the higher: collapses are rare, so a steady record proves less than an erratic one.
    Residuals are taken from each question's weighted mean, and the weights are renewed a few times, so that an erratic
    contestant's swings are not charged to the others.
    """
    author, block = layout.author, layout.block
    # An auto-fail has no grading error, but must weigh as much as a graded answer.
    usual = np.median(answers.reviews[answers.reviews > 0]) if answers.reviews.any() else 1
    error = answers.graded.noise / np.where(answers.reviews, answers.reviews, usual)
    own_error = np.bincount(author, error) / np.bincount(author)
    own = np.maximum(layout.compared - 1, 0)
    # With one answer, only the graders' noise is known. It lends degrees of freedom for each such contestant, so
    # that a second question for a few does not undo what the first showed of the rest.
    singles = int((layout.compared == 1).sum())
    lent = min(answers.graded.df * singles / max(1, layout.compared.sum()), _LENT * singles)
    total = float(layout.df + lent)

    variances, free_share = error, own / np.maximum(layout.compared, 1)
    for _ in range(_PASSES if layout.df else 0):
        weights = 1 / variances
        _, residuals = layout.solve(answers.quality, weights, layout.inverse(weights))
        # A residual keeps this much of its answer's variance, the rest having gone into the fitted effects.
        kept = (1 - weights / np.bincount(block, weights)[block]) * free_share[author]
        samples = np.bincount(author, residuals**2) / np.maximum(np.bincount(author, kept), 1e-12)
        panel = _pooled(samples[own > 0], own[own > 0], error.mean())
        panel = max((layout.df * panel + lent * error.mean()) / total, _LEAST * error.mean())
        prior = np.where(samples < panel, PRIOR_IF_LOWER, _PRIOR_IF_HIGHER)
        moderated = (own * samples + prior * panel) / (own + prior)
        # Only the part that is the graders' noise falls with more reviews.
        noisy = np.minimum(own_error / moderated, 1)[author]
        variances = moderated[author] * (1 - noisy + noisy * error / own_error[author])
    least = np.zeros(len(own)) if answers.reviews.any() else np.array([*map(unseen_failure, layout.compared)])
    df = np.minimum(own + PRIOR_IF_LOWER + lent, total)
    return Variances(np.maximum(variances, least[author]), df, total, least)


def unseen_failure(questions: int) -> float:
    """Returns the least variance where checks alone decide, since a run of passes shows none at all.

    It is that of one more failure in two more answers, as in Agresti and Caffo's interval for two proportions.
    """
    return points("A") ** 2 / (questions + 2)


def _pooled(samples: Floats, df: Floats, error: float) -> float:
    """Returns the winsorized mean variance, in which none counts for more than a median contestant's could be."""
    median = max(error, np.median(samples * df / chdtri(df, 0.5)))
    return float(df @ np.minimum(samples, median * chdtri(df, _OUTLYING) / df) / df.sum())
