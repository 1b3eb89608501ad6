"""The peer score: a contestant's mean grade, corrected for its graders and its questions."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from botwell.analysis.peer.answer_fit import fit_answers
from botwell.analysis.peer.contestant_fit import ContestantFit, fit_contestants
from botwell.analysis.peer.least_squares import Codes, Floats, gap_variances
from botwell.analysis.peer.soundness import Soundness, soundness
from botwell.analysis.peer.uncertainty import (
    NORMAL_QUANTILE,
    chances_of_best,
    draw_scores,
    for_all_pairs,
    pass_rate_interval,
    shortlist,
    t_quantile,
)
from botwell.errors import InputError
from botwell.wording import listed

_NAMES = ["question", "author", "grader"]
_FIGURES = ["score", "low", "high", "best_rank", "worst_rank", "group", "questions", "reviews"]
_MOST_LACKING = 0.1  # A contestant may lack a score for this share of its answers.
_NO_GRADES = "no other model's grade of its work is on record"
_ALONE = "no other contestant has a grade, so there is nothing to rank it against"
_NOT_CONNECTED = (
    "no chain of graders and shared questions links one model's answers to another's, so quality cannot be told "
    "from a grader's severity. A third model, or --judges, would link them"
)


@dataclass(frozen=True, kw_only=True)
class Standing:
    """Holds one row of a leaderboard. Where there are no intervals, everyone is on the shortlist."""

    model: str  # the contestant's name
    score: float
    low: float | None = None
    high: float | None = None
    best_rank: int | None = None
    worst_rank: int | None = None
    rank: int
    group: int  # Ranks and chances hold only within a group. The largest is number 1.
    questions: int  # A cluster counts once, here and in every other count of questions.
    reviews: int
    chance_best: float | None = None
    shortlisted: bool = True


@dataclass(frozen=True)
class Difference:
    gap: float
    low: float | None
    high: float | None
    questions: int  # that both contestants answered


@dataclass(frozen=True, eq=False)
class Ranking:
    standings: tuple[Standing, ...] = ()  # best first within each group
    unranked: dict[str, str] = field(default_factory=dict)  # It says why a contestant has no standing.
    # For those who lack over a tenth of their scores, it gives how many they lack and how many were due.
    lacking: dict[str, tuple[int, int]] = field(default_factory=dict)
    fit: ContestantFit | None = None  # It is None where no grade counts.
    draws: Floats | None = None  # of the true scores, with a row for each standing of the main group
    graders: Soundness = field(default_factory=Soundness)
    # In a ranking by a user's ratings, each contestant has a score under each draw of the user's taste.
    by_taste: dict[str, Floats] = field(default_factory=dict)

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
        return len(self.fit.clusters.questions) if self.fit else 0

    @cached_property
    def severity(self) -> dict[str, float]:
        return self.fit.answers.severity if self.fit else {}

    @cached_property
    def answer_scores(self) -> dict[tuple[str, str], float]:
        """Returns each answer's mean grade less its graders' severity, by question and author."""
        if not self.fit:
            return {}
        answers = self.fit.answers
        return dict(zip(answers.names, np.clip(answers.quality, *answers.bounds).tolist(), strict=True))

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
        fit = self.fit
        for name in (a, b):
            if name in self.unranked or not fit or name not in fit.answers.authors:
                raise InputError(f"{name} has no peer score: {self.unranked.get(name, _NO_GRADES)}.")
        assert fit
        i, j = map(fit.answers.authors.index, (a, b))
        if fit.layout.component[i] != fit.layout.component[j]:
            raise InputError(f"No chain of graders and shared questions links {a} to {b}.")
        shared = int((np.bincount(fit.clusters.question[np.isin(fit.clusters.author, (i, j))]) == 2).sum())
        # In a ranking by ratings, the doubt about the user's taste widens the panel's interval.
        gaps = self.by_taste[a] - self.by_taste[b] if a in self.by_taste else fit.scores[i] - fit.scores[j]
        gap = float(np.mean(gaps))
        if not fit.is_measured:
            return Difference(gap, None, None, shared)
        by_panel = fit.gap(i, j)
        reach = math.hypot(by_panel.value - by_panel.low, NORMAL_QUANTILE * np.std(gaps))
        return Difference(gap, gap - reach, gap + reach, shared)


def peer_scores(reviews: pd.DataFrame, due: Iterable[tuple[str, str]] | None = None) -> Ranking:
    """Ranks the authors, without the grades of any grader that the others show to be unsound.

    `due` has the question and author of each answer that should have a score. By default, that is any with a row.
    """
    authors = reviews.author.tolist()
    due = set(zip(reviews.question.tolist(), authors, strict=True) if due is None else due)
    fit = _fit(reviews)
    graders = soundness(fit.answers, fit.clusters) if fit else Soundness()
    if graders.left_out:
        reviews, due = without_graders(reviews, due, graders.left_out)
        fit = _fit(reviews)
    lacking = _lacking(due, set(fit.answers.names if fit else ()))
    names = fit.answers.authors if fit else []
    unranked = {name: _NO_GRADES for name in dict.fromkeys([*authors, *lacking]) if name not in names}
    if not fit:
        return Ranking((), unranked, lacking, graders=graders)
    rows: list[Standing] = []
    draws = []
    for group, members in enumerate(_groups(fit), 1):
        if len(members) == 1:
            unranked[names[members[0]]] = _NOT_CONNECTED if names[1:] else _ALONE
            continue
        is_lacking = [names[i] in lacking for i in members]
        draws.append(doubting_leads(group_draws(fit, members), is_lacking) if fit.is_measured else None)
        rows += standings(fit, members, fit.scores[members], draws[-1], group)
    return Ranking(tuple(rows), unranked, lacking, fit, draws[0] if draws else None, graders)


def _fit(reviews: pd.DataFrame) -> ContestantFit | None:
    answers = fit_answers(reviews)
    return fit_contestants(answers) if answers else None


def _groups(fit: ContestantFit) -> list[Codes]:
    """Returns the groups of contestants that can be compared. The largest comes first, and within each the best."""
    component, best_first = fit.layout.component, np.argsort(-fit.scores.round(9), kind="stable")
    groups = (best_first[component[best_first] == label] for label in np.unique(component))
    return sorted(groups, key=len, reverse=True)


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


def group_draws(fit: ContestantFit, members: Codes) -> Floats:
    covariance = fit.covariance[np.ix_(members, members)]
    return draw_scores(fit.scores[members], covariance, fit.gap_df[members[0], members[1]])


def doubting_leads(draws: Floats, is_lacking: list[bool]) -> Floats:
    """Halves the chances of contestants that lack answers, if one of them leads. It may have missed the hard ones."""
    if any(is_lacking) and not all(is_lacking) and is_lacking[chances_of_best(draws).argmax()]:
        draws[is_lacking, ::2] = -np.inf
    return draws


def standings(
    fit: ContestantFit,
    members: Codes,
    scores: Floats,
    draws: Floats | None,
    group: int = 1,
    taste: Floats | None = None,
) -> Iterator[Standing]:
    """Yields the standing of each member of a group, given their scores and the draws of those.

    `taste` is the covariance that doubt about a user's taste adds, which widens the panel's intervals.
    """
    answers, (floor, ceiling) = fit.answers, fit.answers.bounds
    questions, reviews = np.bincount(fit.layout.author), np.bincount(answers.author, answers.reviews)
    gaps = scores.round(9)[:, None] - scores.round(9)
    taste = np.zeros(gaps.shape) if taste is None else taste
    if draws is not None:
        chances = chances_of_best(draws)
        shortlisted = shortlist(chances)
        from_taste = for_all_pairs(len(members)) * np.sqrt(gap_variances(taste))
        wins = gaps > np.hypot(least_gaps(fit, members), from_taste)
        wins[:, shortlisted] = False  # Whoever could be the best is not called beaten.
    for place, i in enumerate(members):
        score = min(max(round(float(scores[place]), 12), floor), ceiling)
        standing = Standing(
            model=answers.authors[i],
            score=score,
            rank=1 + int((gaps[place] < 0).sum()),
            group=group,
            questions=int(questions[i]),
            reviews=int(reviews[i]),
        )
        if draws is None:
            yield standing
            continue
        from_panel = t_quantile(fit.score_df[i]) * math.sqrt(fit.score_variances[i])
        reach = math.hypot(from_panel, NORMAL_QUANTILE * math.sqrt(taste[place, place]))
        low, high = score - reach, score + reach
        if answers.in_letters and not answers.graders:
            low, high = pass_rate_interval(score, standing.questions)
        yield replace(
            standing,
            low=max(floor, low),
            high=min(ceiling, high),
            best_rank=1 + int(wins[:, place].sum()),
            worst_rank=len(members) - int(wins[place].sum()),
            chance_best=float(chances[place]),
            shortlisted=place in shortlisted,
        )


def least_gaps(fit: ContestantFit, members: Codes) -> Floats:
    """Returns the least significant gap for each pair of contestants, allowing for the number of pairs.

    This is Games and Howell's test: Tukey's bound, with each pair's own variance and degrees of freedom.
    """
    pairs = np.ix_(members, members)
    dfs, place = np.unique(fit.gap_df[pairs].round(9).astype(int), return_inverse=True)
    bounds = np.array([for_all_pairs(len(members), df) for df in dfs.tolist()])[place]
    return np.asarray(bounds * np.sqrt(gap_variances(fit.covariance[pairs])))


def checked_reviews(reviews: pd.DataFrame) -> pd.DataFrame:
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
    if repeated := given.question[given.question.duplicated()].tolist():
        raise InputError(
            f"Question {repeated[0]} is in several clusters. Give each question one cluster, or none."
        )
    first_in_cluster = given.groupby("cluster", sort=False).question.transform("first")
    first = dict(zip(given.question, first_in_cluster, strict=True))
    return [first.get(question, question) for question in reviews.question]


def as_table(ranking: Ranking) -> pd.DataFrame:
    rows = [asdict(standing) | {"note": ranking.split_reason} for standing in ranking.standings]
    rows += [{"model": name, "note": why, "shortlisted": False} for name, why in ranking.unranked.items()]
    table = pd.DataFrame(rows, columns=["model", *_FIGURES, "note", "chance_best", "shortlisted"])
    numbers = {name: pd.to_numeric(table[name]) for name in (*_FIGURES, "chance_best")}
    return table.assign(**numbers).astype({"shortlisted": bool}).set_index("model")
