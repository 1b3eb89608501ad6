"""One contestant against another, and how many questions would settle the comparison."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, variance

from botwell.analysis.peer.contestant_fit import unseen_failure
from botwell.analysis.peer.least_squares import gap_variances
from botwell.analysis.peer.ranking import Difference, Ranking
from botwell.analysis.peer.uncertainty import t_quantile, with_interval
from botwell.errors import InputError
from botwell.grading import letters
from botwell.wording import counted, grouped

POWER = 0.8  # The number of questions that is named should settle a comparison with this chance.
_PLANNED_POWER = 0.95  # This is higher, since the variance is an estimate and the shortlist allows for luck.
_ROUNDING = letters.STEP**2 / 6  # The gap between two letters hides this variance, even where they are equal.
_FEWEST_TO_PLAN = 10  # The variance of fewer questions is a guess.
_MOST_TIMES = 20  # More repeats than this are not worth naming.
_SIZES = range(2, 10**15)


@dataclass(frozen=True)
class Spread:
    """Holds how much the gap between two contestants varies from question to question."""

    variance: float
    questions: int  # that it was measured on
    # Where checks alone decide, this is the share of the questions on which the two answers differ.
    checked_share: float = 0.0
    noise: float = 0.0  # the part of the variance that falls as each question is repeated

    def repeated(self, times: int) -> "Spread":
        """Returns the spread that this many times the answers to each question would give."""
        least = 0.0 if self.checked_share else min(self.variance, _ROUNDING)
        return replace(self, variance=max(least, self.variance - self.noise + self.noise / times))

    def variance_at(self, questions: int) -> float:
        """Returns the variance, allowing for a failure that so many passes in a row could still hide."""
        return max(self.variance, self.checked_share * unseen_failure(questions))

    def sample_size(self, distance: float, power: float = POWER) -> int:
        """Returns the fewest questions whose 95% interval would clear a bound that lies `distance` from the truth.

        It is the sample size of a paired t test: the least n with (t(0.975) + t(power)) deviation / √n < distance.
        """
        luck = t_quantile(self.questions - 1, power) * math.sqrt(self.variance)

        def is_enough(size: int) -> bool:
            reach = t_quantile(size - 1) * math.sqrt(self.variance_at(size))
            return reach + luck < distance * math.sqrt(size)

        return _SIZES.start + bisect_left(_SIZES, True, key=is_enough)


@dataclass(frozen=True)
class Comparison:
    """Holds what a run shows of contestant `a` against contestant `b`."""

    a: str
    b: str
    difference: Difference | None
    obstacle: str | None = None  # why nothing can be shown, whatever the figures
    spread: Spread | None = None

    @property
    def is_better(self) -> bool:
        return self.is_within(0.0)

    @property
    def has_fallen(self) -> bool:
        """Says whether the whole interval lies below zero. Unlike the tests here, it ignores any obstacle."""
        high = self.difference.high if self.difference else None
        return high is not None and high < 0

    def is_within(self, margin: float) -> bool:
        """Says whether `a` is shown to be no worse than `b` by more than this, in a test of non-inferiority."""
        low = self.difference.low if self.difference else None
        return not self.obstacle and low is not None and low > -margin

    def is_beyond(self, margin: float) -> bool:
        """Says whether `a` is shown to be worse than `b` by more than this."""
        high = self.difference.high if self.difference else None
        return not self.obstacle and high is not None and high < -margin

    def reversed(self) -> "Comparison":
        if gap := self.difference:
            low, high = (None if end is None else -end for end in (gap.high, gap.low))
            gap = Difference(-gap.gap, low, high, gap.questions)
        return replace(self, a=self.b, b=self.a, difference=gap)

    def _distance(self, margin: float) -> float:
        """Returns how far the truth lies from the bound that more evidence would clear first.

        A measured fall is taken to be real, and a measured gain to be luck. The result is 0 where the comparison
        is settled already, or where these questions cannot tell.
        """
        is_open = not (self.obstacle or self.is_within(margin) or self.has_fallen)
        if not (is_open and self.difference and self.spread and self.spread.questions >= _FEWEST_TO_PLAN):
            return 0.0
        fall = max(0.0, -self.difference.gap)
        return max(margin - fall, fall)

    def times_needed(self, margin: float) -> int | None:
        """Returns how many times as many answers to the same questions would settle it, if any number would."""
        if not (self.difference and self.spread and (distance := self._distance(margin))):
            return None
        for times in range(2, _MOST_TIMES + 1):
            if self.spread.repeated(times).sample_size(distance) <= self.difference.questions:
                return times
        return None

    def questions_needed(self, margin: float) -> int | None:
        """Returns about how many questions in all would show `a` to be within the margin, or else worse."""
        if not (self.difference and self.spread and (distance := self._distance(margin))):
            return None
        size = max(self.spread.sample_size(distance), self.difference.questions + 1)
        step = max(5, int(10 ** (len(str(size)) - 2)))  # At most two significant figures are worth giving.
        return step * math.ceil(size / step)


def paired(a: str, b: str, gaps: Iterable[tuple[str, float | None]], *, has_graders: bool) -> Comparison:
    """Compares answers that the same graders saw, by a paired t interval in which a cluster counts once.

    Each item of `gaps` is a question's cluster and the points of `a` minus those of `b`. None stands for two
    identical answers, whose gap is known to be 0.
    """
    by_cluster = grouped(gaps).values()
    changed = sum(any(gap is not None for gap in members) for members in by_cluster)
    clusters = [[gap or 0.0 for gap in members] for members in by_cluster]
    means = [fmean(members) for members in clusters]
    count = len(means)
    if not changed:
        return Comparison(a, b, Difference(0.0, 0.0, 0.0, count) if count else None)
    if count < 2:
        return Comparison(a, b, Difference(means[0], None, None, 1))
    share = changed / count
    # Without repeats, noise cannot be told from real differences between questions, and all is taken for noise.
    within = [variance(members) / len(members) for members in clusters if members[1:]]
    between = variance(means)
    noise = min(between, fmean(within)) if within else between
    if has_graders:
        spread = Spread(max(between, share * _ROUNDING), changed, noise=noise)
    else:
        spread = Spread(between, changed, share, noise)
    effect = with_interval(fmean(means), spread.variance_at(count) / count, count - 1)
    return Comparison(a, b, Difference(effect.value, effect.low, effect.high, count), spread=spread)


def compare(ranking: Ranking, a: str, b: str, untrusted: str | None = None) -> Comparison:
    """Compares any two of a ranking. This is the interval of `paired`, allowing for graders that they do not share."""
    try:
        gap = ranking.difference(a, b)
    except InputError as error:
        return Comparison(a, b, None, str(error))
    if untrusted:
        obstacle = untrusted
    elif a in ranking.lacking:
        lost, due = ranking.lacking[a]
        answers = counted(due, "answer")
        obstacle = f"{a} has no grade for {lost:,} of its {answers}, and those may be the hard ones."
    elif gap.questions < 2:
        obstacle = "One question cannot show that: both must have answered at least two."
    elif gap.low is None:
        obstacle = "There are too few grades for an interval."
    else:
        obstacle = None
    return Comparison(a, b, gap, obstacle, _spread(ranking, a, b, gap))


def _spread(ranking: Ranking, a: str, b: str, gap: Difference) -> Spread | None:
    count = gap.questions
    if not ranking.fit or gap.low is None or count < 2:
        return None
    answers = ranking.fit.clusters
    if answers.graders:
        return Spread(count * ((gap.gap - gap.low) / t_quantile(count - 1)) ** 2, count)
    scores = dict(zip(answers.names, answers.quality.tolist(), strict=True))
    shared = [question for question in answers.questions if {(question, a), (question, b)} <= scores.keys()]
    return Spread(variance(scores[question, a] - scores[question, b] for question in shared), count, 1.0)


def more_questions(ranking: Ranking, names: Sequence[str] = ()) -> int | None:
    """Returns how many more would tell two apart if their gap stays: by default, the shortlist's first two.

    The result is None where nothing measures the doubt.
    """
    fit, names = ranking.fit, names or ranking.shortlist
    if not fit or len(names) < 2:
        return None
    comparison = compare(ranking, names[0], names[1])
    if not (gap := comparison.difference) or not (spread := comparison.spread):
        return None
    if not spread.checked_share:  # The shortlist should show the gap too, and it goes by the fit's variance.
        pair = tuple(map(fit.answers.authors.index, names[:2]))
        by_fit = gap_variances(fit.covariance)[pair] * gap.questions
        spread = replace(spread, variance=max(spread.variance, by_fit))
    return max(1, spread.sample_size(max(1e-6, abs(gap.gap)), _PLANNED_POWER) - gap.questions)
