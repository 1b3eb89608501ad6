"""One contestant against another, and how many questions would settle the comparison."""

import math
from dataclasses import dataclass

from botwell.analysis.peer.ranking import Difference, Ranking
from botwell.analysis.peer.uncertainty import t_quantile
from botwell.errors import InputError
from botwell.wording import counted

POWER = 0.8  # the chance that more questions are promised to have
_PLANNED_POWER = 0.95  # higher, since the variance is an estimate and the shortlist allows for luck


@dataclass(frozen=True)
class Comparison:
    """What a run shows of contestant `a` against contestant `b`."""

    a: str
    b: str
    difference: Difference | None
    obstacle: str | None  # why nothing can be shown, whatever the figures

    @property
    def is_better(self) -> bool:
        return self.is_within(0.0)

    def is_within(self, margin: float) -> bool:
        """Whether `a` is shown to be no worse than `b` by more than this: a test of non-inferiority."""
        low = self.difference.low if self.difference else None
        return not self.obstacle and low is not None and low > -margin

    def is_beyond(self, margin: float) -> bool:
        """Whether `a` is shown to be worse than `b` by more than this."""
        high = self.difference.high if self.difference else None
        return not self.obstacle and high is not None and high < -margin


def compare(ranking: Ranking, a: str, b: str, untrusted: str | None = None) -> Comparison:
    try:
        gap = ranking.difference(a, b)
    except InputError as error:
        return Comparison(a, b, None, str(error))
    if untrusted:
        obstacle = untrusted
    elif a in ranking.lacking:
        lost, due = ranking.lacking[a]
        obstacle = (
            f"{a} has no grade for {lost:,} of its {counted(due, 'answer')}, and those may be the hard ones."
        )
    elif gap.questions < 2:
        obstacle = "One question cannot show that: both must have answered at least two."
    elif gap.low is None:
        obstacle = "There are too few grades for an interval."
    else:
        obstacle = None
    return Comparison(a, b, gap, obstacle)


def more_questions(ranking: Ranking, names: tuple[str, ...] = ()) -> int | None:
    """How many would tell two apart, by default the shortlist's first two. None where nothing measures the doubt.

    It is the sample size of a paired test, n = ((t(0.975) + t(power)) deviation / gap)², less the questions that both
    have answered. The gap is taken to be the measured one.
    """
    answers, fit, names = ranking.clusters, ranking.fit, names or ranking.shortlist
    if not answers or not fit or not fit.is_measured or len(names) < 2:
        return None
    first, second = names[:2]
    difference = ranking.difference(first, second)
    if (shared := difference.questions) < 2:
        return None
    pair = answers.authors.index(first), answers.authors.index(second)
    # `compare` and the shortlist should both show the gap, so the larger of their two variances counts.
    variance = max(fit.gap_variances[pair], fit.paired(*pair)[0]) * shared
    df = fit.gap_df[pair]
    reach = t_quantile(df) + t_quantile(df, _PLANNED_POWER)
    return max(1, math.ceil(variance * (reach / max(1e-6, abs(difference.gap))) ** 2) - shared)


def questions_to_pass(difference: Difference, margin: float) -> int | None:
    """How many in all would show one of two equal contestants to be within the margin, with a chance of POWER.

    It is the sample size of a test of non-inferiority, n = ((t(0.975) + t(power)) deviation / margin)².
    """
    if difference.low is None or difference.questions < 2 or not margin:
        return None
    df = difference.questions - 1
    deviation = (difference.gap - difference.low) / t_quantile(df) * math.sqrt(difference.questions)
    return math.ceil(((t_quantile(df) + t_quantile(df, POWER)) * deviation / margin) ** 2)
