"""The peer score: a contestant's mean grade, corrected for its graders and its questions."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from botwell.analysis.peer.answer_fit import AnswerFit, fit_answers
from botwell.analysis.peer.contestant_fit import ContestantFit, fit_contestants, pooled
from botwell.analysis.peer.least_squares import Floats
from botwell.analysis.peer.soundness import Soundness, soundness
from botwell.analysis.peer.uncertainty import (
    chances_of_best,
    draw_scores,
    for_all_pairs,
    pass_rate_interval,
    shortlist,
    with_interval,
)
from botwell.errors import InputError
from botwell.grading.letters import TOP, points
from botwell.wording import listed

_NAMES = ["question", "author", "grader"]
_FIGURES = ["score", "low", "high", "best_rank", "worst_rank", "group", "questions", "reviews"]
_MOST_LACKING = 0.1  # of a contestant's answers
_NO_GRADES = "no other model's grade of its work is on record"
_ALONE = "no other contestant has a grade, so there is nothing to rank it against"
_NOT_CONNECTED = (
    "no chain of graders and shared questions links one model's answers to another's, so quality cannot be told "
    "from a grader's severity. A third model, or --judges, would link them"
)


@dataclass(frozen=True)
class Standing:
    model: str  # the contestant's name
    score: float
    low: float | None
    high: float | None
    best_rank: int | None
    worst_rank: int | None
    rank: int
    group: int  # ranks and chances hold within a group; 1 is the largest
    questions: int  # a cluster counts once, here and in every other count of questions
    reviews: int
    chance_best: float | None
    shortlisted: bool


@dataclass(frozen=True)
class Difference:
    gap: float
    low: float | None
    high: float | None
    questions: int  # that both contestants answered


@dataclass(frozen=True, eq=False)
class Ranking:
    standings: tuple[Standing, ...] = ()  # best first within each group
    unranked: dict[str, str] = field(default_factory=dict)  # contestant: why
    # Those with no score for more than a tenth of the answers due from them: how many, and of how many.
    lacking: dict[str, tuple[int, int]] = field(default_factory=dict)
    answers: AnswerFit | None = None
    clusters: AnswerFit | None = None  # `answers`, pooled; it is these that `fit` rests on
    fit: ContestantFit | None = None
    draws: Floats | None = None  # of the true scores, a row for each standing of the main group
    graders: Soundness = field(default_factory=Soundness)

    @cached_property
    def main_group(self) -> tuple[Standing, ...]:
        return tuple(standing for standing in self.standings if standing.group == 1)

    @cached_property
    def shortlist(self) -> tuple[str, ...]:
        """Returns the main group's shortlisted contestants, likeliest first."""
        shortlisted = [standing for standing in self.main_group if standing.shortlisted]
        return tuple(standing.model for standing in sorted(shortlisted, key=lambda s: -(s.chance_best or 0)))

    @property
    def questions(self) -> int:
        return len(self.clusters.questions) if self.clusters else 0

    @cached_property
    def severity(self) -> dict[str, float]:
        return self.answers.severity if self.answers else {}

    @cached_property
    def answer_scores(self) -> dict[tuple[str, str], float]:
        """Returns each answer's mean grade less its graders' severity, by question and author."""
        if not self.answers:
            return {}
        scores = np.clip(self.answers.quality, *_scale(self.answers))
        return dict(zip(self.answers.names, scores.tolist(), strict=True))

    @property
    def split_reason(self) -> str | None:
        if (groups := self.standings[-1].group if self.standings else 0) < 2:
            return None
        return (
            f"The models fall into {groups} groups that no chain of graders and shared questions connects, "
            "so scores and ranks compare only within a group"
        )

    def difference(self, a: str, b: str) -> Difference:
        """Returns the gap and its interval, not corrected for other pairs. Raises InputError where there is none."""
        answers, fit = self.clusters, self.fit
        for name in (a, b):
            if name in self.unranked or not answers or name not in answers.authors:
                raise InputError(f"{name} has no peer score: {self.unranked.get(name, _NO_GRADES)}.")
        assert answers
        assert fit
        i, j = answers.authors.index(a), answers.authors.index(b)
        if fit.layout.component[i] != fit.layout.component[j]:
            raise InputError(f"No chain of graders and shared questions links {a} to {b}.")
        gap = float(fit.scores[i] - fit.scores[j])
        shared = int((np.bincount(answers.question[np.isin(answers.author, (i, j))]) == 2).sum())
        if not fit.is_measured:
            return Difference(gap, None, None, shared)
        interval = fit.gap(i, j)
        return Difference(gap, interval.low, interval.high, shared)


def peer_scores(reviews: pd.DataFrame, due: Iterable[tuple[str, str]] | None = None) -> Ranking:
    """Ranks the authors, without the grades of any grader that the others show to be unsound.

    `due` has the question and author of each answer that should have a score: by default, any with a row.
    """
    rows = dict.fromkeys(zip(reviews.question.tolist(), reviews.author.tolist(), strict=True))
    authors, due = [author for _, author in rows], set(rows if due is None else due)
    answers, clusters = _fits(reviews)
    graders = soundness(answers, clusters) if answers and clusters else Soundness()
    if graders.left_out:
        reviews, due = without_graders(reviews, due, graders.left_out)
        answers, clusters = _fits(reviews)
    lacking = _lacking(due, set(answers.names if answers else ()))
    graded = set(answers.authors if answers else ())
    unranked = {author: _NO_GRADES for author in (*authors, *lacking) if author not in graded}
    if answers is None or clusters is None:
        return Ranking((), unranked, lacking, graders=graders)
    fit = fit_contestants(clusters)
    component = fit.layout.component
    best_first = np.argsort(-fit.scores.round(9), kind="stable")
    groups = [best_first[component[best_first] == label] for label in np.unique(component)]
    why_alone = _NOT_CONNECTED if len(answers.authors) > 1 else _ALONE
    unranked |= {answers.authors[members[0]]: why_alone for members in groups if len(members) == 1}
    groups = sorted((members for members in groups if len(members) > 1), key=len, reverse=True)
    draws = [_draws(fit, members, [answers.authors[i] in lacking for i in members]) for members in groups]
    standings = [
        standing
        for number, members in enumerate(groups)
        for standing in _standings(answers, fit, members, draws[number], number + 1)
    ]
    return Ranking(
        tuple(standings), unranked, lacking, answers, clusters, fit, draws[0] if draws else None, graders
    )


def _fits(reviews: pd.DataFrame) -> tuple[AnswerFit | None, AnswerFit | None]:
    answers = fit_answers(reviews)
    return answers, answers and pooled(answers)


def without_graders(
    reviews: pd.DataFrame, due: set[tuple[str, str]], graders: Collection[str]
) -> tuple[pd.DataFrame, set[tuple[str, str]]]:
    """Leaves out their grades. A question that only they graded goes too, since that is no contestant's fault."""
    kept = reviews[~reviews.grader.isin(graders)]
    gone = set(reviews.question) - set(kept.question)
    return kept, {answer for answer in due if answer[0] not in gone}


def _lacking(due: set[tuple[str, str]], scored: set[tuple[str, str]]) -> dict[str, tuple[int, int]]:
    owed, lost = (Counter(author for _, author in answers) for answers in (due, due - scored))
    return {
        name: (lost[name], owed[name])
        for name in sorted(lost, key=str)
        if lost[name] / owed[name] > _MOST_LACKING
    }


def _scale(answers: AnswerFit) -> tuple[float, float]:
    """Returns the scale's bounds, which an A+ corrected for a strict grader would otherwise pass."""
    if not answers.in_letters:
        return -math.inf, math.inf
    return 0.0, TOP if answers.reviews.any() else max(points("A"), answers.quality.max())  # a pass is an A


def _draws(fit: ContestantFit, members: np.ndarray, is_lacking: list[bool]) -> Floats | None:
    if not fit.is_measured:
        return None
    return doubting_leads(group_draws(fit, members), is_lacking)


def group_draws(fit: ContestantFit, members: np.ndarray) -> Floats:
    covariance = fit.covariance[np.ix_(members, members)]
    return draw_scores(fit.scores[members], covariance, fit.gap_df[members[0], members[1]])


def doubting_leads(draws: Floats, is_lacking: list[bool]) -> Floats:
    """Missing answers may be the hard ones. So a lead that rests on the others counts in only half of the draws."""
    if any(is_lacking) and not all(is_lacking) and is_lacking[chances_of_best(draws).argmax()]:
        draws[is_lacking, ::2] = -np.inf
    return draws


def _standings(
    answers: AnswerFit, fit: ContestantFit, members: np.ndarray, draws: Floats | None, group: int
) -> Iterator[Standing]:
    questions, reviews = np.bincount(fit.layout.author), np.bincount(answers.author, answers.reviews)
    floor, ceiling = _scale(answers)
    scores = fit.scores[members].round(9)
    if draws is not None:
        chances = chances_of_best(draws)
        shortlisted = shortlist(chances)
        wins = scores[:, None] - scores > least_gaps(fit, members)
        wins[:, shortlisted] = False  # whoever could be the best is not called beaten
    for place, i in enumerate(members):
        score = min(max(round(float(fit.scores[i]), 12), floor), ceiling)
        low = high = best = worst = chance = None
        if draws is not None:
            interval = with_interval(score, fit.score_variances[i], fit.score_df[i])
            if answers.in_letters and not answers.reviews.any():
                interval = pass_rate_interval(score, int(questions[i]))
            low, high, chance = max(floor, interval.low), min(ceiling, interval.high), float(chances[place])
            best, worst = 1 + int(wins[:, place].sum()), len(members) - int(wins[place].sum())
        rank = 1 + int((scores > scores[place]).sum())
        is_listed = draws is None or place in shortlisted  # with no measure of doubt, nobody is ruled out
        counts = int(questions[i]), int(reviews[i])
        yield Standing(
            answers.authors[i], score, low, high, best, worst, rank, group, *counts, chance, is_listed
        )


def least_gaps(fit: ContestantFit, members: np.ndarray) -> Floats:
    """Returns the gap that would show either of each two to be the better, allowing for all pairs.

    This is Games and Howell's test: Tukey's bound, with each pair's own variance and degrees of freedom.
    """
    pairs = np.ix_(members, members)
    dfs, place = np.unique(fit.gap_df[pairs].round(9).astype(int), return_inverse=True)
    bounds = np.array([for_all_pairs(len(members), df) for df in dfs.tolist()])[place]
    return np.asarray(bounds * np.sqrt(fit.gap_variances[pairs]))


def checked(reviews: pd.DataFrame) -> pd.DataFrame:
    """Returns a user's table of reviews, in the form that the analysis takes."""
    if lacking := [name for name in (*_NAMES, "points") if name not in reviews]:
        raise InputError(
            f"The reviews need the columns question, author, grader and points, and lack {listed(lacking)}."
        )
    values = pd.to_numeric(reviews.points, errors="coerce").astype(float)
    if (reviews.points.notna() & ~np.isfinite(values)).any() or reviews[_NAMES].isna().any(axis=None):
        raise InputError(
            "Each review needs a question, an author and a grader, and points that are a number or NaN."
        )
    if "cluster" in reviews:
        reviews = reviews.assign(cluster=_named_by_first_question(reviews))
    return reviews.assign(points=values)


def _named_by_first_question(reviews: pd.DataFrame) -> list[Hashable]:
    """Returns each row's cluster. A question for which none is given is a cluster of its own."""
    given = reviews.loc[reviews.cluster.notna() & ~reviews.cluster.isin([""]), ["question", "cluster"]]
    given = given.drop_duplicates().astype(object)
    if torn := given.question[given.question.duplicated()].tolist():
        raise InputError(
            f"Question {torn[0]} is in several clusters. Give each question one cluster, or none."
        )
    first = dict(
        zip(given.question, given.groupby("cluster", sort=False).question.transform("first"), strict=True)
    )
    return [first.get(question, question) for question in reviews.question]


def as_table(ranking: Ranking) -> pd.DataFrame:
    rows = [asdict(standing) | {"note": ranking.split_reason} for standing in ranking.standings]
    rows += [{"model": name, "note": why, "shortlisted": False} for name, why in ranking.unranked.items()]
    table = pd.DataFrame(rows, columns=["model", *_FIGURES, "note", "chance_best", "shortlisted"])
    numbers = {name: pd.to_numeric(table[name]) for name in (*_FIGURES, "chance_best")}
    return table.assign(**numbers).astype({"shortlisted": bool}).set_index("model")
