"""Answers on which graders differ by more than a letter, and whom a further grader sided with."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from botwell.analysis.collect import Samples
from botwell.grading.letters import WHOLE_LETTER
from botwell.record import Job, Setup

# A grader is doubted once it has lost so many more disputes than it has won, and so many times as many.
_LOST_MORE = _LOST_TIMES = 3

_Grades = dict[tuple[str, str], dict[str, float]]  # by question and author, then by grader


@dataclass(frozen=True)
class Settled:
    reviews: frozenset[Job]  # that settled one
    won: Counter[str]
    lost: Counter[str]

    @property
    def doubts(self) -> dict[str, str]:
        """By grader, in words that follow its name."""
        return {
            grader: f"lost {lost} of its {lost + self.won[grader]} disputes with other graders"
            for grader, lost in self.lost.items()
            if lost >= max(self.won[grader] + _LOST_MORE, _LOST_TIMES * self.won[grader])
        }


def open_disputes(samples: Samples, setup: Setup, severity: dict[str, float]) -> list[tuple[str, str]]:
    """By question and author. A gap that is only one grader's strictness is no dispute."""
    taken_up = {(job.question, job.author) for job in setup.arbitrations}
    return [
        answer
        for answer, grades in _grades(samples).items()
        if answer not in taken_up
        and _gap(list(grades.values())) > WHOLE_LETTER
        and _gap([points - severity.get(grader, 0.0) for grader, points in grades.items()]) > WHOLE_LETTER
    ]


def settled(samples: Samples, setup: Setup) -> Settled:
    """Those on the same side of the middle as the further grader win."""
    grades, reviews, won, lost = _grades(samples), set(), Counter[str](), Counter[str]()
    for job in setup.arbitrations:
        given = grades[job.question, job.author]
        if (ruling := given.pop(job.model, None)) is None or not given:
            continue
        reviews.add(job)
        middle = (min(given.values()) + max(given.values())) / 2
        sides = {grader: round((points - middle) * (ruling - middle), 9) for grader, points in given.items()}
        won.update(grader for grader, side in sides.items() if side > 0)
        lost.update(grader for grader, side in sides.items() if side < 0)
    return Settled(frozenset(reviews), won, lost)


def _grades(samples: Samples) -> _Grades:
    grades: _Grades = defaultdict(dict)
    for review in samples.reviews:
        if review.points is not None and not review.own:
            grades[review.question, review.author][review.grader] = review.points
    return grades


def _gap(points: list[float]) -> float:
    return max(points) - min(points)
