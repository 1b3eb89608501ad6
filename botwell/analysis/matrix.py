"""The grade matrix: what each grader gave each author, over all questions."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median

import numpy as np

from botwell.analysis.collect import Review, Samples
from botwell.grading import letters

_MOST_DISPUTES = 6


@dataclass(frozen=True)
class Cell:
    letter: str | None  # the median, where there are several questions
    points: float | None
    corrected: float | None


@dataclass(frozen=True)
class Dispute:
    """Holds the lowest and the highest review of one answer."""

    lowest: Review
    highest: Review
    spread: float  # the standard deviation of all its grades, raw or corrected, whichever is less


def corrected(points: float | None, grader: str, severity: dict[str, float]) -> float | None:
    """Returns what the panel's average grader would have given."""
    return points - severity[grader] if points is not None and grader in severity else None


def matrix(samples: Samples, severity: dict[str, float]) -> dict[tuple[str, str], Cell]:
    """Returns the cells by author and grader. A pair for which no review was planned has no cell."""
    pairs: dict[tuple[str, str], list[Review]] = defaultdict(list)
    for review in samples.reviews:
        pairs[review.author, review.grader].append(review)
    cells = {}
    for (author, grader), reviews in pairs.items():
        given = [review.points for review in reviews if review.points is not None]
        if not given:
            cells[author, grader] = Cell(None, None, None)
            continue
        middle = median(given)
        letter = reviews[0].letter if len(reviews) == 1 else letters.nearest_letter(middle)
        cells[author, grader] = Cell(letter, middle, corrected(middle, grader, severity))
    return cells


def disputes(samples: Samples, severity: dict[str, float]) -> tuple[Dispute, ...]:
    """Returns the answers on which graders differ most, beyond being strict or lenient. Self-grades play no part."""
    by_answer: dict[tuple[str, str], list[tuple[float, float, Review]]] = defaultdict(list)
    for review in samples.reviews:
        if review.points is not None and review.letter and not review.own:
            fair = review.points - severity.get(review.grader, 0.0)
            by_answer[review.question, review.author].append((review.points, fair, review))
    found = []
    for given in by_answer.values():
        raw, adjusted, reviews = zip(*sorted(given, key=lambda grade: grade[:2]), strict=True)
        if raw[0] < raw[-1]:
            found.append(Dispute(reviews[0], reviews[-1], float(np.std([raw, adjusted], axis=1).min())))
    return tuple(sorted(found, key=lambda dispute: -dispute.spread)[:_MOST_DISPUTES])
