"""How many questions would separate two contestants, or show them to be alike."""

import math

from botwell.analysis.peer.intervals import for_one
from botwell.analysis.peer.ranking import Difference, Ranking

POWER = 0.8  # the chance that is promised
_PLANNED_POWER = 0.95  # higher, since the variance is an estimate and the shortlist allows for luck
# How one model's answers vary in the original tool's published runs, in grade points. One question cannot measure it.
_ANSWER_DEVIATION = 0.075


def more_questions(ranking: Ranking) -> int | None:
    """None where one is already alone on the shortlist, or nothing measures the doubt.

    It is the sample size of a paired test, n = ((t(0.975) + t(power)) deviation / gap)², less the questions that both
    have answered. The gap is taken to be the measured one.
    """
    answers, fit = ranking.answers, ranking.fit
    if not answers or not fit or not fit.is_measured or len(ranking.shortlist) < 2:
        return None
    first, second = ranking.shortlist[:2]
    difference = ranking.difference(first, second)
    if not (shared := difference.questions):
        return None
    pair = answers.authors.index(first), answers.authors.index(second)
    # `compare` and the shortlist should both show the gap, so the larger of their two variances counts.
    variance = max(fit.gap_variances[pair], fit.paired(*pair)[0]) * shared
    variance += 0 if shared > 1 else 2 * _ANSWER_DEVIATION**2
    freedom = fit.gap_freedom[pair]
    reach = for_one(freedom) + for_one(freedom, _PLANNED_POWER)
    return max(1, math.ceil(variance * (reach / max(1e-6, abs(difference.gap))) ** 2) - shared)


def questions_to_pass(difference: Difference, margin: float) -> int | None:
    """How many in all would show one of two equal contestants to be within the margin, with a chance of POWER.

    It is the sample size of a test of non-inferiority, n = ((t(0.975) + t(power)) deviation / margin)².
    """
    if difference.low is None or difference.questions < 2 or not margin:
        return None
    freedom = difference.questions - 1
    deviation = (difference.gap - difference.low) / for_one(freedom) * math.sqrt(difference.questions)
    return math.ceil(((for_one(freedom) + for_one(freedom, POWER)) * deviation / margin) ** 2)
