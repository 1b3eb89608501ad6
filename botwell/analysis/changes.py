"""How each contestant has changed since an earlier run, whose answers this one holds.

`gate`, `compare` and a run with `--answers FOLDER` all take their result from here.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

import pandas as pd

from botwell.analysis.collect import BY_RULE, NOT_ASKED, Answer, Review, Samples, is_own
from botwell.analysis.comparison import Comparison, paired
from botwell.grading.transcripts import are_alike
from botwell.record import Question, Setup

Outcome = Literal["worse", "undecided", "no worse"]
OUTCOMES: tuple[Outcome, ...] = ("worse", "undecided", "no worse")  # the gravest first
Obstacle = Literal["absent", "untrusted", "unmatched", "missing", "stopped"]

# Why a contestant cannot pass, whatever its figures, and what to do about it.
OBSTACLES: dict[Obstacle, str] = {
    "absent": "It gave no answer.",
    "untrusted": "These graders are not to be trusted, so name other --judges.",
    "unmatched": "The earlier run has too few of these questions, so approve a run that has them.",
    "missing": "Missing answers never pass.",
    "stopped": "The run stopped early, so finish it with botwell resume.",
}


@dataclass(frozen=True)
class Pair:
    """One question's old and new answer, with their mean points from the graders that they share."""

    question: Question
    old: Answer
    new: Answer
    before: float
    now: float

    @property
    def gap(self) -> float:
        return round(self.now - self.before, 9)


@dataclass(frozen=True)
class Change:
    """What a run shows of one contestant against its own earlier answers."""

    comparison: Comparison  # new minus old
    margin: float
    obstacle: Obstacle | None
    pairs: tuple[Pair, ...]  # of the answers that changed, the greatest fall first
    unchanged: int
    unmatched: int  # new answers to which the earlier run has none
    missing: int  # new answers that did not come, or whose pair lacks a grade
    why_missing: str | None  # the first cause

    @property
    def name(self) -> str:
        return self.comparison.a

    @property
    def outcome(self) -> Outcome:
        """Missing answers can hide a fall, but cannot explain one away."""
        if self.comparison.is_within(self.margin) or not (self.obstacle or self.pairs):
            return "no worse"
        return "worse" if self.comparison.has_fallen and self.obstacle != "untrusted" else "undecided"

    @property
    def questions_needed(self) -> int | None:
        return self.comparison.questions_needed(self.margin)

    @property
    def asked(self) -> int:
        return len(self.pairs) + self.unchanged + self.missing + self.unmatched

    @property
    def falls(self) -> tuple[Pair, ...]:
        return tuple(pair for pair in self.pairs if pair.gap < 0)

    @property
    def gravity(self) -> tuple[int, float]:
        """Sorts the worst outcome first. Within one, those with nothing to compare lead, and then the largest fall."""
        difference = self.comparison.difference
        return OUTCOMES.index(self.outcome), difference.gap if difference else -math.inf


def changes(
    pairs: Iterable[tuple[str, str]],
    setup: Setup,
    samples: Samples,
    reviews: pd.DataFrame,
    untrusted: str | None,
) -> list[Change]:
    """Compares each pair of an earlier contestant and today's, and returns the gravest change first.

    `reviews` holds the reviews whose grades count.
    """
    grades = _Grades(samples, reviews)
    found = (_change(name, earlier, setup, samples, grades, untrusted) for earlier, name in pairs)
    return sorted(found, key=lambda change: change.gravity)


def _change(
    name: str, earlier: str, setup: Setup, samples: Samples, grades: "_Grades", untrusted: str | None
) -> Change:
    answers = _due(name, earlier, setup, samples)
    olds = {old.question: old for old in samples.answers if old.author == earlier and not old.why_missing}
    pairs, unchanged, causes, unmatched = [], [], [], 0
    for new in answers:
        old = olds.get(new.question)
        if old and old.auto_fail == new.auto_fail and are_alike(old.replies, new.replies):
            unchanged.append(new.question)
        elif old and (pair := grades.pair(old, new)):
            pairs.append(pair)
        elif old or new.why_missing or new.auto_fail == "crashed":
            causes.append(grades.why_missing(old, new))
        else:
            unmatched += 1
    holds: dict[Obstacle, object] = {
        "absent": not answers,
        "untrusted": pairs and untrusted,
        "unmatched": 2 * len(olds) < len(answers),
        "missing": causes or not (pairs or unchanged),
        "stopped": pairs and setup.stop,
    }
    obstacle = next((obstacle for obstacle in holds if holds[obstacle]), None)
    gaps = {pair.question.id: pair.gap for pair in pairs} | dict.fromkeys(unchanged)
    by_cluster = ((samples.clusters[question], gap) for question, gap in gaps.items())
    comparison = paired(name, earlier, by_cluster, has_graders=grades.has_graders)
    writer = next(contestant.writer for contestant in setup.contestants if contestant.name == name)
    return Change(
        replace(comparison, obstacle=OBSTACLES[obstacle]) if obstacle else comparison,
        setup.settings.margin,
        obstacle,
        tuple(sorted(pairs, key=lambda pair: pair.gap)),
        len(unchanged),
        unmatched,
        len(causes),
        next(iter(causes), None) if answers else samples.absent.get(writer),
    )


def _due(name: str, earlier: str, setup: Setup, samples: Samples) -> list[Answer]:
    """Returns the new answers that count. A race may end at any point, so it owes only what it asked of both."""
    answers = [answer for answer in samples.answers if answer.author == name]
    if not setup.settings.is_race:
        return answers
    work: list[Answer | Review] = [*samples.answers, *samples.reviews]
    unasked = {w.question for w in work if w.author in (name, earlier) and w.why_missing == NOT_ASKED}
    shared = {answer.question for answer in samples.answers if answer.author == earlier} - unasked
    return [answer for answer in answers if answer.question in shared]


class _Grades:
    """The points that each answer got from other models, or by rule."""

    def __init__(self, samples: Samples, reviews: pd.DataFrame) -> None:
        self.has_graders = bool((reviews.grader != BY_RULE).any())
        self._questions = {
            question.id: question for domain in samples.domains for question in domain.questions
        }
        self._failures = {(r.question, r.author): r.why_missing for r in samples.reviews if r.why_missing}
        self._points: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
        graded = reviews.loc[
            reviews.points.notna() & ~is_own(reviews), ["question", "author", "grader", "points"]
        ]
        for question, author, grader, points in graded.to_numpy():
            self._points[question, author][grader] = points

    def pair(self, old: Answer, new: Answer) -> Pair | None:
        """Only shared graders count, so that their severity cancels. A grade by rule has no grader to share."""
        before, now = self._points[old.question, old.author], self._points[new.question, new.author]
        if BY_RULE not in before | now:
            before, now = {g: before[g] for g in before if g in now}, {g: now[g] for g in now if g in before}
        if new.why_missing or not (before and now):
            return None
        return Pair(self._questions[new.question], old, new, fmean(before.values()), fmean(now.values()))

    def why_missing(self, old: Answer | None, new: Answer) -> str:
        if new.why_missing or old is None:
            return new.why_missing or f"the app crashed: {new.failure}"
        why = self._failures.get((new.question, new.author)) or self._failures.get((old.question, old.author))
        return f"no grader graded both answers{f': {why}' if why else ''}"
