"""Simulated panels, with the standard deviations of the recorded runs. The tests use them too."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from botwell.jobs.assignments import assign

GRADER, QUESTION, ANSWER, NOISE = 0.25, 0.2, 0.075, 0.23
# In an uneven panel, one model's answers have up to eight times the variance of another's, and a few collapse.
VARIANCE_RATIO, COLLAPSE_CHANCE, COLLAPSE = 8, 0.01, 1.5


def layout(
    models: Sequence[str],
    questions: Sequence[str],
    per_answer: int | None,
    seed: int = 0,
    *,
    self_grading: bool = False,
) -> pd.DataFrame:
    design = assign(
        {}, questions, models, models, per_answer=per_answer, self_grading=self_grading, seed=seed
    )
    rows = [
        (q, author, grader)
        for q, answers in design.items()
        for author, panel in answers.items()
        for grader in panel
    ]
    return pd.DataFrame(rows, columns=["question", "author", "grader"])


def panel(
    truth: Sequence[float],
    questions: int,
    per_answer: int | None = None,
    seed: int = 0,
    *,
    self_grading: bool = False,
    uneven: bool = False,
) -> pd.DataFrame:
    """Reviews of the models m0, m1..., whose real qualities are `truth`."""
    chance = np.random.default_rng(seed)
    names = [f"m{number}" for number in range(len(truth))]
    reviews = layout(
        names, [f"q{number}" for number in range(questions)], per_answer, seed, self_grading=self_grading
    )
    question, author, grader = (reviews[column].str[1:].astype(int).to_numpy() for column in reviews)
    levels, swings = (
        chance.normal(0, QUESTION, (questions, 1)),
        chance.normal(0, ANSWER, (questions, len(names))),
    )
    if uneven:
        swings *= VARIANCE_RATIO ** chance.uniform(-0.25, 0.25, len(names))
        swings -= COLLAPSE * ((chance.random(swings.shape) < COLLAPSE_CHANCE) - COLLAPSE_CHANCE)
    answers = np.asarray(truth) + levels + swings
    points = (
        answers[question, author]
        + chance.normal(0, GRADER, len(names))[grader]
        + chance.normal(0, NOISE, len(reviews))
    )
    return reviews.assign(points=points, length=chance.lognormal(8, 0.4, answers.shape)[question, author])


def clustered_panel(
    truth: Sequence[float], clusters: int, size: int, per_answer: int | None, seed: int, within: float = 1.0
) -> pd.DataFrame:
    """A model's answers in a cluster share a swing. `within` scales how its questions and answers differ."""
    chance = np.random.default_rng(seed)
    names = [f"m{number}" for number in range(len(truth))]
    asked = [f"q{cluster}.{turn}" for cluster in range(clusters) for turn in range(size)]
    reviews = layout(names, asked, per_answer, seed)
    reviews["cluster"] = reviews.question.str.partition(".")[0]

    def effect(deviation: float, *columns: str) -> np.ndarray:
        group = reviews.groupby(list(columns)).ngroup().to_numpy()
        return chance.normal(0, deviation, group.max() + 1)[group]

    shared = effect(QUESTION, "cluster") + effect(2 * ANSWER, "cluster", "author")
    own = effect(QUESTION, "question") + effect(2 * ANSWER, "question", "author")
    grading = effect(GRADER, "grader") + chance.normal(0, NOISE, len(reviews))
    return reviews.assign(
        points=reviews.author.map(dict(zip(names, truth, strict=True))) + shared + within * own + grading
    )
