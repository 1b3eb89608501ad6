"""What every Boswell Quotient rests on: median grades received, and each grader's bias against the median of all."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median
from typing import Literal

from botwell.analysis.collect import Review, Samples, collect
from botwell.analysis.quotients.schemes import SCHEMES, Scheme
from botwell.grading import letters
from botwell.record import EMPATHY_DOMAIN, Run
from botwell.wording import grouped

Leaning = Literal["lenient", "neutral", "strict"]


@dataclass(frozen=True)
class Received:
    """Holds the grades that one author received."""

    points: tuple[float, ...]
    letters: tuple[str, ...]

    @property
    def median(self) -> float:
        return median(self.points)


@dataclass(frozen=True)
class Bias:
    """Holds how far one grader's grades lie from those of the whole panel."""

    median_given: float
    median_bias: float
    mean_bias: float
    letter_bias: str
    count: int

    @property
    def leaning(self) -> Leaning:
        return _leaning(self.median_bias)


@dataclass(frozen=True)
class Medians:
    step: float  # what a plus or a minus is worth in these figures
    received: dict[str, Received]  # best first
    bias: dict[str, Bias]  # most lenient first
    overall_median: float | None
    overall_mean: float | None
    cells: dict[tuple[str, str], float]  # by author and grader, over all questions

    @property
    def top(self) -> float:
        return 4 + self.step

    @property
    def percentages(self) -> dict[str, float]:
        """Returns each author's median grade, where an A+ is 100."""
        return {author: 100 * got.median / self.top for author, got in self.received.items()}


@dataclass(frozen=True, eq=False)
class QuotientEvidence:
    run: Run
    samples: Samples

    @property
    def scheme(self) -> Scheme:
        return SCHEMES[self.run.setup.settings.quotient]

    @property
    def chosen_weights(self) -> tuple[float, ...] | None:
        return self.run.setup.settings.weights

    @cached_property
    def models(self) -> dict[str, str]:
        """Returns the model behind each author, whose work as a grader counts as that author's."""
        contestants = self.run.setup.contestants
        return {c.name: c.model for c in contestants if c.model and c.name in self.samples.authors}

    def by_author(self, figures: Mapping[str, float]) -> dict[str, float]:
        """Turns figures about models into figures about the authors that those models are behind."""
        return {author: figures[model] for author, model in self.models.items() if model in figures}

    @cached_property
    def medians(self) -> Medians:
        return _medians(self.samples, self.scheme)

    @cached_property
    def companion(self) -> Samples | None:
        """Returns the conversations behind the empathy component."""
        domains = [domain for domain in self.run.setup.domains if domain.id == EMPATHY_DOMAIN]
        return collect(self.run, domains) if domains else None

    @cached_property
    def empathy(self) -> dict[str, float]:
        return _medians(self.companion, SCHEMES["equal"]).percentages if self.companion else {}


def _medians(samples: Samples, scheme: Scheme) -> Medians:
    step = _step(samples, scheme)
    counted = (review for review in samples.reviews if scheme.counts_self_grades or not review.own)
    grades = [(review, points) for review in counted if (points := _points(review, scheme, step)) is not None]
    received = _received(samples, grades)
    if not grades:
        return Medians(step, received, {}, None, None, {})
    everything = [points for _, points in grades]
    middle, mean, bias = median(everything), fmean(everything), {}
    for grader, given in grouped((review.grader, points) for review, points in grades).items():
        offset = median(given) - middle
        # The original labels unrounded doubles, so two equal offsets can get different labels.
        offset = offset if scheme.as_stored else round(offset, 9)
        bias[grader] = Bias(median(given), offset, fmean(given) - mean, _label(offset), len(given))
    lenient_first = sorted(
        bias.items(), key=lambda item: (-item[1].median_bias, -round(item[1].mean_bias, 9))
    )
    cells = grouped(((review.author, review.grader), points) for review, points in grades)
    cell_medians = {pair: median(given) for pair, given in cells.items()}
    return Medians(step, received, dict(lenient_first), middle, mean, cell_medians)


def _step(samples: Samples, scheme: Scheme) -> float:
    stored = {domain.source.step if domain.source else None for domain in samples.domains}
    return (stored.pop() or scheme.step) if scheme.as_stored and len(stored) == 1 else scheme.step


def _points(review: Review, scheme: Scheme, step: float) -> float | None:
    if scheme.as_stored and review.call and review.call.stored:
        return review.call.stored.points
    return letters.points(review.letter, step) if review.letter else None


def _received(samples: Samples, grades: list[tuple[Review, float]]) -> dict[str, Received]:
    """Sums up each author's grades. An auto-fail counts as an F as many times as a usual answer was graded."""
    graded = {review.answer_id for review in samples.reviews if review.letter}
    times = max(1, round(len(grades) / max(1, len(graded))))
    given = [(review.author, (points, review.letter or "N/A")) for review, points in grades]
    given += [(answer.author, (0.0, "F")) for answer in samples.auto_fails] * times
    received = {author: Received(*zip(*own, strict=True)) for author, own in grouped(given).items()}
    return dict(sorted(received.items(), key=lambda item: (-item[1].median, -fmean(item[1].points))))


def _leaning(offset: float) -> Leaning:
    if abs(offset) < 0.15:
        return "neutral"
    return "lenient" if offset > 0 else "strict"


def _label(offset: float) -> str:
    leaning = _leaning(offset)
    word, sign = leaning.capitalize(), "+" if offset > 0 else "-"
    if leaning == "neutral":
        return word
    if abs(offset) <= 0.3:
        return f"Slightly {word} ({sign}1/3 grade)"
    return f"{word} ({sign}1 grade)" if abs(offset) <= 0.6 else f"Very {word} ({sign}2 grades)"
