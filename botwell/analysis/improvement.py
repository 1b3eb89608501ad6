"""What a search for a better prompt found. The gain rests on the held-out questions alone."""

import math
from dataclasses import dataclass, replace

from botwell.analysis.changes import Change, Evidence, changes
from botwell.analysis.collect import collect
from botwell.analysis.comparison import Comparison, paired
from botwell.analysis.peer.ranking import Difference
from botwell.analysis.peer.uncertainty import NORMAL_QUANTILE
from botwell.grading.letters import points
from botwell.record import Run, Search, Trial

# A grader may like one prompt's style by about this many points, which no number of questions averages out.
TASTE = 0.1
_LONGER = 1.1  # An answer counts as longer from this many times the length.
_MOST_MISSING = 0.1  # Only this share of held-out answers may be missing, since those may be the hard ones.


@dataclass(frozen=True)
class TrialResult:
    means: dict[str, float]  # by contestant, over the questions on which all have a score
    winner: str | None
    worst: list[str]  # the questions on which the winner fell short of an A, the lowest first


def trial_result(run: Run, trial: Trial) -> TrialResult:
    """Finds the prompt with the best mean, or the earliest of equals. It must have scores on half the questions."""
    reviews = collect(run, run.setup.domains).frame()
    scores = reviews.groupby(["question", "author"]).points.mean().unstack()
    scores = scores.reindex(index=list(trial.questions), columns=list(trial.contestants))
    shared = scores.dropna(axis=1, thresh=math.ceil(len(scores) / 2)).dropna()
    if shared.empty:
        return TrialResult({}, None, [])
    means = {str(name): round(float(mean), 9) for name, mean in shared.mean().items()}
    winner = max(means, key=means.__getitem__)
    own = scores[winner].sort_values(kind="stable")
    return TrialResult(means, winner, list(own[own < points("A")].index))


@dataclass(frozen=True)
class Improvement:
    """Holds the result of the proof, which compares the finalist with the user's prompt."""

    search: Search
    original: str  # the contestant with the user's prompt
    is_finished: bool
    change: Change | None = None  # from the user's prompt to the finalist, once both have held-out answers
    comparison: Comparison | None = None  # that change, with the graders' tastes allowed for
    scores: tuple[float, ...] = ()  # of the user's prompt and the finalist, whose difference is the gain
    graders: tuple[str, ...] = ()  # whose grades the proof rests on
    may_be_length: bool = False

    @property
    def gain(self) -> Difference | None:
        return self.comparison.difference if self.comparison else None

    @property
    def is_proved(self) -> bool:
        return bool(self.comparison and self.comparison.is_better)

    @property
    def choice(self) -> str:
        return self.search.finalist if self.search.finalist and self.is_proved else self.original


def improvement(search: Search, evidence: Evidence) -> Improvement:
    setup = evidence.setup
    found = Improvement(search, setup.authors[0], search.stage == "ended" and not setup.stop)
    if not search.finalist:
        return found
    (change,) = changes([(found.original, search.finalist)], evidence)
    graded, reviews = [pair.question.id for pair in change.graded], evidence.reviews
    grades = reviews[reviews.question.isin(graded)].dropna(subset="points")
    shares = grades.grader.value_counts(normalize=True)
    # The graders' tastes are independent, and each weighs as much as its share of the comparisons.
    taste = TASTE * math.hypot(*shares) * len(graded) / max(1, len(change.pairs) + change.unchanged)
    gain = change.comparison.difference
    if gain and gain.low is not None:
        reach = math.hypot(gain.gap - gain.low, NORMAL_QUANTILE * taste)
        gain = replace(gain, low=gain.gap - reach, high=gain.gap + reach)
    comparison = Comparison(search.finalist, found.original, gain, _obstacle(found, change, evidence))
    return replace(
        found,
        change=change,
        comparison=comparison,
        scores=_scores(change, evidence),
        graders=tuple(shares.index),
        may_be_length=comparison.is_better and _may_be_length(change, evidence),
    )


def _scores(change: Change, evidence: Evidence) -> tuple[float, ...]:
    """Returns the mean of the user's prompt over the clusters, and that plus the gain."""
    gain, reviews = change.comparison.difference, evidence.reviews
    own = reviews[reviews.author == change.comparison.b].groupby("question").points.mean()
    before = float(own.groupby(evidence.samples.clusters).mean().mean())
    return (before, before + gain.gap) if gain and not math.isnan(before) else ()


def _obstacle(found: Improvement, change: Change, evidence: Evidence) -> str | None:
    """Says why no gain can be claimed, whatever the figures."""
    if not found.is_finished:
        return "The test is not finished."
    if change.missing > _MOST_MISSING * change.asked:
        return f"{change.missing:,} of {change.asked:,} pairs of answers are missing, since {change.why_missing}."
    if change.breach:
        return "The new prompt is not within your limits."
    return evidence.untrusted


def _may_be_length(change: Change, evidence: Evidence) -> bool:
    """Tells whether the answers that graders judged grew, and the gain does not show on the other answers."""
    graded = change.graded
    if sum(len(pair.new.text) for pair in graded) <= _LONGER * sum(len(pair.old.text) for pair in graded):
        return False
    grown = {pair.question.id for pair in graded if len(pair.new.text) > _LONGER * len(pair.old.text)}
    others = (pair for pair in change.pairs if pair.question.id not in grown)
    gaps = ((evidence.samples.clusters[pair.question.id], pair.gap) for pair in others)
    return not paired("", "", gaps, has_graders=True).is_better
