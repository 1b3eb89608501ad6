"""The grade matrix: what each grader gave each author, over all questions."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median, pstdev

from botwell.analysis.collect import Review, Work
from botwell.grading import letters

_MOST_DISPUTES = 10


@dataclass(frozen=True)
class Cell:
    letter: str | None  # the median, where there are several questions
    points: float | None
    corrected: float | None  # less the grader's severity


@dataclass(frozen=True)
class Dispute:
    question: str
    author: str
    lowest: str
    highest: str
    spread: float  # the standard deviation of its grades, raw or corrected, whichever is less


def matrix(work: Work, severity: dict[str, float]) -> dict[tuple[str, str], Cell]:
    """By (author, grader). A pair for which no review was planned has no cell."""
    pairs: dict[tuple[str, str], list[Review]] = defaultdict(list)
    for review in work.reviews:
        pairs[review.author, review.grader].append(review)
    cells = {}
    for (author, grader), reviews in pairs.items():
        given = [review.points for review in reviews if review.points is not None]
        if not given:
            cells[author, grader] = Cell(None, None, None)
            continue
        middle = median(given)
        letter = reviews[0].letter if len(reviews) == 1 else letters.nearest_letter(middle)
        cells[author, grader] = Cell(
            letter, middle, middle - severity[grader] if grader in severity else None
        )
    return cells


def disputes(work: Work, severity: dict[str, float]) -> tuple[Dispute, ...]:
    """The essays on which graders differ most, beyond being strict or lenient."""
    by_answer: dict[tuple[str, str], list[tuple[float, float, str]]] = defaultdict(list)
    for review in work.reviews:
        if review.points is not None and review.letter and review.author != review.grader:
            corrected = review.points - severity.get(review.grader, 0.0)
            by_answer[review.question, review.author].append((review.points, corrected, review.letter))
    found = [
        Dispute(
            question,
            author,
            min(given)[2],
            max(given)[2],
            min(pstdev(grade[0] for grade in given), pstdev(grade[1] for grade in given)),
        )
        for (question, author), given in by_answer.items()
        if min(given)[0] < max(given)[0]
    ]
    return tuple(sorted(found, key=lambda dispute: -dispute.spread)[:_MOST_DISPUTES])
