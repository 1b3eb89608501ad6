"""What every Boswell Quotient rests on: median grades received, and each grader's bias against the median of all."""

import statistics
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import pandas as pd

from botwell.analysis.collect import Review, Samples, collect
from botwell.analysis.quotients.schemes import SCHEMES, Scheme
from botwell.grading import letters
from botwell.record import EMPATHY_DOMAIN, Run

Leaning = Literal["lenient", "neutral", "strict"]


@dataclass(frozen=True)
class Received:
    median: float
    points: tuple[float, ...]
    letters: tuple[str, ...]


@dataclass(frozen=True)
class Bias:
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
    step: float  # what a sign is worth in these figures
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


def _step(samples: Samples, scheme: Scheme) -> float:
    stored = {domain.source.step if domain.source else None for domain in samples.domains}
    return (stored.pop() or scheme.step) if scheme.as_stored and len(stored) == 1 else scheme.step


def _points(review: Review, scheme: Scheme, step: float) -> float | None:
    if scheme.as_stored and review.call and review.call.stored:
        return review.call.stored.points
    return letters.points(review.letter, step) if review.letter else None


def _medians(samples: Samples, scheme: Scheme) -> Medians:
    step = _step(samples, scheme)
    rows = [
        (review.author, review.grader, review.letter or "N/A", _points(review, scheme, step))
        for review in samples.reviews
        if not review.own or scheme.counts_self_grades
    ]
    table = (
        pd.DataFrame(rows, columns=["author", "grader", "letter", "points"])
        .astype({"points": float})
        .dropna()
    )
    received = _received(samples, table)
    if table.empty:
        return Medians(step, received, {}, None, None, {})
    median, mean = float(table.points.median()), float(table.points.mean())
    bias = {}
    for grader, given in table.groupby("grader", sort=False).points:
        offset = float(given.median()) - median
        # The original labels unrounded doubles, so two equal offsets can get different labels.
        offset = offset if scheme.as_stored else round(offset, 9)
        bias[grader] = Bias(
            float(given.median()), offset, float(given.mean()) - mean, _label(offset), len(given)
        )
    return Medians(
        step,
        received,
        dict(sorted(bias.items(), key=lambda item: (-item[1].median_bias, -item[1].mean_bias))),
        median,
        mean,
        table.groupby(["author", "grader"]).points.median().to_dict(),
    )


def _received(samples: Samples, table: pd.DataFrame) -> dict[str, Received]:
    """An auto-fail counts as an F as many times as a usual answer was graded, and tells nothing of any grader."""
    graded = {(review.question, review.author) for review in samples.reviews if review.letter}
    times = max(1, round(len(table) / max(1, len(graded))))
    grades: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for author, points, letter in zip(table.author, table.points, table.letter, strict=True):
        grades[author].append((points, letter))
    for answer in samples.auto_fails:
        grades[answer.author] += [(0.0, "F")] * times
    received = {
        author: Received(statistics.median(points for points, _ in got), *zip(*got, strict=True))
        for author, got in grades.items()
    }
    return dict(
        sorted(
            received.items(), key=lambda item: (-item[1].median, -sum(item[1].points) / len(item[1].points))
        )
    )


def _leaning(offset: float) -> Leaning:
    return "neutral" if abs(offset) < 0.15 else "lenient" if offset > 0 else "strict"


def _label(offset: float) -> str:
    leaning = _leaning(offset)
    word, sign = leaning.capitalize(), "+" if offset > 0 else "-"
    if leaning == "neutral":
        return word
    if abs(offset) <= 0.3:
        return f"Slightly {word} ({sign}1/3 grade)"
    return f"{word} ({sign}1 grade)" if abs(offset) <= 0.6 else f"Very {word} ({sign}2 grades)"
