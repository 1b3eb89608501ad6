"""Splits grades into a quality for each answer and a severity for each grader."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from botwell.analysis.collect import BY_RULE, is_own
from botwell.analysis.peer.least_squares import (
    Codes,
    Floats,
    centred_inverse,
    components,
    cross,
    group_means,
    table,
)
from botwell.grading.letters import LETTERS, STEP, TOP, points

# Shrinkage is measured in reviews: a grader that has written that many keeps half of its severity.
_SHRINKAGE_RANGE = (1e-6, 2.0)
_LETTER_POINTS = [points(f"{one}/{other}") for one in LETTERS for other in LETTERS]


@dataclass(frozen=True, eq=False)
class GradeFit:
    """Holds what the graders' grades say. Answers and graders are numbered from 0."""

    quality: Floats  # by answer
    component: Codes  # by answer: the set of linked graders that graded it
    severity: Floats  # by grader, above 0 for a lenient one; the mean of each component is 0
    severity_covariance: Floats
    noise: float  # the variance of one grade
    df: int  # degrees of freedom behind `noise`; 0 where it is only that of rounding


@dataclass(frozen=True, eq=False)
class AnswerFit:
    """Holds each answer's quality. In its arrays, the graded answers come first, and then the auto-failed ones."""

    questions: list[Any]
    authors: list[Any]
    graders: list[Any]
    question: Codes
    author: Codes
    quality: Floats
    reviews: Codes  # 0 for an auto-failed answer
    graded: GradeFit
    pairs: tuple[Codes, Codes]  # the answer and the grader of each grade
    grades: Floats
    in_letters: bool
    step: float  # the finest difference between grades
    cluster: NDArray[Any] | None  # by answer, the name of its cluster; None where each question stands alone

    @property
    def severity(self) -> dict[Any, float]:
        return dict(zip(self.graders, self.graded.severity.tolist(), strict=True))

    @property
    def bounds(self) -> tuple[float, float]:
        """Returns the ends of the scale, which an A+ corrected for a strict grader would otherwise pass."""
        if not self.in_letters:
            return -math.inf, math.inf
        # Where checks alone decide, the top is a pass, which counts as an A.
        return 0.0, TOP if self.graders else max(points("A"), self.quality.max())

    @property
    def unit(self) -> Codes:
        """Numbers the answers, so that those of one contestant in one cluster share a number."""
        cluster = self.question if self.cluster is None else pd.factorize(self.cluster)[0]
        return np.asarray(pd.factorize(cluster * len(self.authors) + self.author)[0])

    @cached_property
    def names(self) -> list[tuple[Any, Any]]:
        """Returns each answer's question and author."""
        pairs = zip(self.question.tolist(), self.author.tolist(), strict=True)
        return [(self.questions[question], self.authors[author]) for question, author in pairs]


def fit_answers(reviews: pd.DataFrame, step: float | None = None) -> AnswerFit | None:
    """Fits each answer's quality, or returns None where no grade counts.

    Self-grades are left out, and repeated rows are averaged.
    An auto-fail is no grader's opinion, so it says nothing of severity or noise, and is not corrected for them.
    """
    values = reviews.points.to_numpy(float)
    counts = ~np.isnan(values) & ~is_own(reviews)
    if not counts.any():
        return None
    values, given_by = values[counts], reviews.grader.to_numpy(object)[counts]
    by_rule = given_by == BY_RULE
    # Each answer is numbered by its cell in a table of questions by authors.
    question, questions = pd.factorize(reviews.question.to_numpy(object)[counts], sort=True)
    author, authors = pd.factorize(reviews.author.to_numpy(object)[counts], sort=True)
    grader, graders = pd.factorize(given_by[~by_rule], sort=True)
    cell = question * len(authors) + author

    slots, grades = _means(cell[~by_rule] * len(graders) + grader, values[~by_rule])
    cells, answer, sizes = np.unique(slots // max(1, len(graders)), return_inverse=True, return_counts=True)
    pairs = answer, slots % max(1, len(graders))
    step = step or float(np.diff(np.unique(grades.round(9))).min(initial=STEP))
    graded = _fit_grades(*pairs, grades, step)
    # In a user's table, an answer may have both grades and an auto-fail. It then gets the mean of the two.
    auto_fails, auto_fail_points = _means(cell[by_rule], values[by_rule])
    is_new = ~np.isin(auto_fails, cells)
    quality = graded.quality.copy()
    twice = np.searchsorted(cells, auto_fails[~is_new])
    quality[twice] = (quality[twice] + auto_fail_points[~is_new]) / 2
    cells = np.concatenate([cells, auto_fails[is_new]])
    return AnswerFit(
        questions=list(questions),
        authors=list(authors),
        graders=list(graders),
        question=cells // len(authors),
        author=cells % len(authors),
        quality=np.concatenate([quality, auto_fail_points[is_new]]),
        reviews=np.concatenate([sizes, np.zeros(is_new.sum(), int)]),
        graded=graded,
        pairs=pairs,
        grades=grades,
        in_letters=bool(np.isin(np.unique(values).round(9), _LETTER_POINTS).all()),
        step=step,
        cluster=_clusters(reviews, questions[cells // len(authors)]),
    )


def _clusters(reviews: pd.DataFrame, questions: NDArray[Any]) -> NDArray[Any] | None:
    if "cluster" not in reviews:
        return None
    cluster_of = dict(zip(reviews.question.tolist(), reviews.cluster.tolist(), strict=True))
    return np.fromiter((cluster_of[question] for question in questions), object)


def _means(keys: Codes, values: Floats) -> tuple[Codes, Floats]:
    distinct, place = np.unique(keys, return_inverse=True)
    return distinct, group_means(values, place)


def _fit_grades(answer: Codes, grader: Codes, grades: Floats, step: float) -> GradeFit:
    """Fits grade = quality[answer] + severity[grader] + noise, by least squares.

    This is the intra-block analysis of an incomplete block design (Yates), with answers as blocks. With N the
    table of who graded what, k each answer's count and r each grader's, the severities solve

        (diag(r) - N' diag(1/k) N + shrinkage I) severity = each grader's summed departures from the answers' means

    where shrinkage = noise / variance of the severities, as in Henderson's mixed model equations.
    """
    if not len(grades):
        return GradeFit(grades, answer, grades, np.zeros((0, 0)), STEP**2 / 12, 0)
    counts, loads = np.bincount(answer), np.bincount(grader)
    means = group_means(grades, answer)
    roots = table(answer, grader, 1 / np.sqrt(counts[answer], dtype=float), (len(counts), len(loads)))
    overlap = cross(roots, roots)
    information = np.diag(loads) - overlap
    offsets = np.bincount(grader, grades - means[answer])
    component = components(overlap)
    contrasts = len(loads) - len(set(component))

    def quality(severity: Floats) -> Floats:
        return means - group_means(severity[grader], answer)

    inverse = centred_inverse(information, component)
    plain = inverse @ offsets
    residuals = grades - quality(plain)[answer] - plain[grader]
    df = len(grades) - len(counts) - contrasts
    # Graders who agree exactly still rounded their opinions to a step of the scale.
    noise = float(max(step**2 / 12, residuals @ residuals / df if df else 0.0))

    spread = (plain @ plain - noise * np.trace(inverse)) / max(1, contrasts)
    shrinkage = np.clip(noise / max(spread, 1e-12) if df else 0, *_SHRINKAGE_RANGE)
    shrunk = centred_inverse(information + shrinkage * np.eye(len(loads)), component)
    severity = shrunk @ offsets
    first_grader = grader[np.cumsum(counts) - counts]
    return GradeFit(quality(severity), component[first_grader], severity, noise * shrunk, noise, df)
