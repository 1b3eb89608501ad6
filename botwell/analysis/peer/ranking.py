"""The peer score: the grade that a model's answers would get from the panel's average grader."""

import math
from dataclasses import asdict, dataclass, field

import numpy as np
import pandas as pd

from botwell.analysis.peer.answer_fit import fit_answers, peer_grades
from botwell.analysis.peer.contestant_fit import ModelFit, fit_models
from botwell.analysis.peer.intervals import for_all_pairs, with_interval
from botwell.errors import InputError
from botwell.grading.letters import LETTERS, TOP, points
from botwell.wording import listed

# How one model's essays vary in the published runs, in grade points. One question cannot measure it.
_ANSWER_DEVIATION = 0.075
_LETTER_POINTS = [points(f"{one}/{other}") for one in LETTERS for other in LETTERS]
_NO_GRADES = "no other model's grade of its work is on record"
_NOT_CONNECTED = (
    "no chain of graders and shared questions links one model's essays to another's, so quality cannot be told "
    "from a grader's severity. A third model, or --judges, would link them"
)


@dataclass(frozen=True)
class Standing:
    model: str
    score: float
    low: float | None
    high: float | None
    best_rank: int | None
    worst_rank: int | None
    rank: int
    group: int  # ranks hold within a group; 1 is the largest
    questions: int
    reviews: int


@dataclass(frozen=True)
class Difference:
    gap: float
    low: float | None
    high: float | None
    questions: int  # that both models answered


@dataclass(frozen=True)
class Ranking:
    standings: tuple[Standing, ...] = ()  # best first within each group
    unranked: dict[str, str] = field(default_factory=dict)  # model: why
    split_reason: str | None = None
    questions: int = 0
    severity: dict[str, float] = field(default_factory=dict)
    contenders: tuple[str, ...] = ()  # the leader, and those who cannot be told apart from it
    more_questions: int | None = None  # that would separate the top two, if their gap is real
    fit: ModelFit | None = None
    answered: dict[str, set[str]] = field(default_factory=dict)

    def difference(self, a: str, b: str) -> Difference:
        """With one interval, not corrected for other pairs. Raises InputError where there is none to give."""
        for model in (a, b):
            if model in self.unranked or model not in self.answered:
                raise InputError(f"{model} has no peer score: {self.unranked.get(model, _NO_GRADES)}.")
        assert self.fit
        i, j = self.fit.models.index(a), self.fit.models.index(b)
        if self.fit.component[i] != self.fit.component[j]:
            raise InputError(f"No chain of graders and shared questions links {a} to {b}.")
        gap, shared = float(self.fit.scores[i] - self.fit.scores[j]), len(self.answered[a] & self.answered[b])
        if not self.fit.freedom:
            return Difference(gap, None, None, shared)
        interval = with_interval(gap, _gap_variances(self.fit, [i, j])[0, 1], self.fit.freedom)
        return Difference(gap, interval.low, interval.high, shared)


def peer_scores(reviews: pd.DataFrame) -> Ranking:
    grades = peer_grades(reviews)
    graded = set(grades.author)
    unranked = {author: _NO_GRADES for author in reviews.author.unique() if author not in graded}
    if grades.empty:
        return Ranking(unranked=unranked)
    answer_fit = fit_answers(grades)
    fit = fit_models(answer_fit)
    by_author = answer_fit.answers.groupby("author", observed=True)
    answered = {author: set(questions) for author, questions in by_author.question}
    counts = by_author.reviews.sum()
    scale = (0.0, TOP) if grades.points.round(9).isin(_LETTER_POINTS).all() else (-math.inf, math.inf)

    best_first = sorted(range(len(fit.models)), key=lambda i: -round(float(fit.scores[i]), 9))
    groups = [[i for i in best_first if fit.component[i] == c] for c in np.unique(fit.component)]
    unranked |= {fit.models[members[0]]: _NOT_CONNECTED for members in groups if len(members) == 1}
    groups = sorted((members for members in groups if len(members) > 1), key=len, reverse=True)
    standings = [
        Standing(
            fit.models[i],
            *_estimate(fit, i, scale),
            best_rank=best,
            worst_rank=worst,
            rank=place,
            group=number,
            questions=len(answered[fit.models[i]]),
            reviews=int(counts[fit.models[i]]),
        )
        for number, members in enumerate(groups, 1)
        for i, (best, worst, place) in zip(members, _places(fit, members), strict=True)
    ]
    main = groups[0] if groups else []
    contenders = [i for i, lost in zip(main, beats(fit, main)[0], strict=True) if not lost] if main else []
    shared = len(answered[fit.models[main[0]]] & answered[fit.models[main[1]]]) if main else 0
    return Ranking(
        tuple(standings),
        unranked,
        _split_reason(groups),
        grades.question.nunique(),
        answer_fit.severity.to_dict(),
        tuple(fit.models[i] for i in contenders),
        _more_questions(fit, main, shared) if main and main[1] in contenders else None,
        fit,
        answered,
    )


def rank(reviews: pd.DataFrame) -> pd.DataFrame:
    names = ["question", "author", "grader"]
    if lacking := [name for name in (*names, "points") if name not in reviews]:
        raise InputError(
            f"The reviews need the columns question, author, grader and points, and lack {listed(lacking)}."
        )
    values = pd.to_numeric(reviews.points, errors="coerce").astype(float)
    if (reviews.points.notna() & ~np.isfinite(values)).any() or reviews[names].isna().any(axis=None):
        raise InputError(
            "Each review needs a question, an author and a grader, and points that are a number or NaN."
        )
    ranking = peer_scores(reviews[names].assign(points=values).reset_index(drop=True))
    rows = [asdict(standing) | {"note": ranking.split_reason} for standing in ranking.standings]
    rows += [{"model": model, "note": why} for model, why in ranking.unranked.items()]
    columns = [
        "model",
        "score",
        "low",
        "high",
        "best_rank",
        "worst_rank",
        "group",
        "questions",
        "reviews",
        "note",
    ]
    table = pd.DataFrame(rows, columns=columns).set_index("model")
    return table.assign(**{name: pd.to_numeric(table[name]) for name in columns[1:-1]})


def _estimate(fit: ModelFit, i: int, scale: tuple[float, float]) -> tuple[float, float | None, float | None]:
    """A score and its interval. Correcting an A+ for a strict grader would otherwise leave the scale."""
    score = float(np.clip(fit.scores[i], *scale))
    if not fit.freedom:
        return score, None, None
    interval = with_interval(score, fit.covariance[i, i], fit.freedom)
    return score, max(scale[0], interval.low), min(scale[1], interval.high)


def _gap_variances(fit: ModelFit, members: list[int]) -> np.ndarray:
    covariance = fit.covariance[np.ix_(members, members)]
    own = np.diag(covariance)
    return np.asarray(np.maximum(own[:, None] + own - 2 * covariance, 0))


def beats(fit: ModelFit, members: list[int]) -> np.ndarray:
    """Whether the row's model is shown to be better than the column's."""
    gaps = fit.scores[members][:, None] - fit.scores[members]
    if not fit.freedom:
        return np.zeros(gaps.shape, bool)
    return np.asarray(gaps > for_all_pairs(len(members), fit.freedom) * np.sqrt(_gap_variances(fit, members)))


def _places(fit: ModelFit, members: list[int]) -> list[tuple[int | None, int | None, int]]:
    """Each member's best plausible rank, its worst, and its rank by score."""
    wins, scores = beats(fit, members), fit.scores[members].round(9)
    ranks = [1 + int((scores > score).sum()) for score in scores]
    if not fit.freedom:
        return [(None, None, place) for place in ranks]
    return list(
        zip((1 + wins.sum(axis=0)).tolist(), (len(members) - wins.sum(axis=1)).tolist(), ranks, strict=True)
    )


def _more_questions(fit: ModelFit, members: list[int], shared: int) -> int | None:
    """At that number, the gap as measured would just be shown: an even chance, if it is real."""
    if not fit.freedom or not shared:
        return None
    variance = _gap_variances(fit, members[:2])[0, 1] * shared + (
        0 if fit.spans_questions else 2 * _ANSWER_DEVIATION**2
    )
    gap = max(1e-6, fit.scores[members[0]] - fit.scores[members[1]])
    needed = variance * (for_all_pairs(len(members)) / gap) ** 2
    return max(1, math.ceil(needed) - shared)


def _split_reason(groups: list[list[int]]) -> str | None:
    if len(groups) < 2:
        return None
    return (
        f"The models fall into {len(groups)} groups that no chain of graders and shared questions connects, "
        "so scores and ranks compare only within a group"
    )
