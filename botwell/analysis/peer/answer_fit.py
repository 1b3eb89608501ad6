"""Splits grades into a quality for each essay and a severity for each grader."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from botwell.grading.letters import STEP

Floats = NDArray[np.float64]

_SHRINKAGE_RANGE = (1e-6, 2.0)  # in reviews: a grader with this many keeps half of its severity


@dataclass(frozen=True)
class AnswerFit:
    answers: pd.DataFrame  # question, author, quality, reviews, and the circle of graders that it lies in
    severity: pd.Series  # by grader, above 0 for a lenient one; the mean of each circle is 0
    noise: float  # the variance of one grade
    freedom: int  # degrees of freedom behind `noise`; 0 where it is only that of rounding
    shares: Any  # sparse, essays by graders: each grader's part in an essay's mean
    severity_covariance: Floats


def peer_grades(reviews: pd.DataFrame) -> pd.DataFrame:
    """The grades that count, in an order that does not depend on the rows'. Repeats are averaged."""
    given = reviews[reviews.points.notna() & (reviews.author.astype(object) != reviews.grader.astype(object))]
    return given.groupby(["question", "author", "grader"], observed=True, as_index=False).points.mean()


def fit_answers(grades: pd.DataFrame) -> AnswerFit:
    """Least squares with the essays absorbed, so that the system is only as large as the panel."""
    by_answer = grades.groupby(["question", "author"], observed=True)
    answer = by_answer.ngroup().to_numpy()
    grader, graders = pd.factorize(grades.grader, sort=True)
    points = grades.points.to_numpy(float)
    counts = np.bincount(answer)
    means = np.bincount(answer, points) / counts
    graded = sparse.csr_array((np.ones(len(points)), (answer, grader)))
    shares = sparse.diags_array(1 / counts) @ graded
    overlap = (graded.T @ shares).toarray()
    information = np.diag(np.bincount(grader)) - overlap
    offsets = np.bincount(grader, points - means[answer])
    components, component_of = connected_components(overlap > 0, directed=False)

    inverse = centred_inverse(information, component_of)
    plain = inverse @ offsets
    residuals = points - (means - shares @ plain)[answer] - plain[grader]
    freedom = len(points) - len(counts) - (len(graders) - components)
    # Graders who agree exactly still rounded their opinions to a step of the scale.
    rounding = np.diff(np.unique(points.round(9))).min(initial=STEP) ** 2 / 12
    noise = max(rounding, residuals @ residuals / freedom if freedom else 0.0)

    # Severities are shrunk as far as their spread could be noise, which matters when reviews are few.
    spread = (plain @ plain - noise * np.trace(inverse)) / max(1, len(graders) - components)
    shrinkage = np.clip(noise / max(spread, 1e-12) if freedom else 0, *_SHRINKAGE_RANGE)
    shrunk = centred_inverse(information + shrinkage * np.eye(len(graders)), component_of)
    severity = shrunk @ offsets

    answers = by_answer.size().rename("reviews").reset_index()
    answers["quality"] = means - shares @ severity
    answers["circle"] = component_of[shares.argmax(axis=1)]
    return AnswerFit(
        answers, pd.Series(severity, list(graders)), float(noise), int(freedom), shares, noise * shrunk
    )


def centred_inverse(information: Floats, component: NDArray[Any]) -> Floats:
    """The inverse for effects that sum to zero within each connected component."""
    together = component[:, None] == component
    averaging = together / together.sum(axis=1)
    centring = np.eye(len(component)) - averaging
    inverse: Floats = centring @ np.linalg.inv(information + averaging) @ centring
    return inverse
