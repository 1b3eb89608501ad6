"""Other views of the answers' scores: by category, head to head, for a lone contestant, and against length."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean, variance

import numpy as np
import pandas as pd

from botwell.analysis.collect import NOT_ASKED, AnswerId, Samples
from botwell.analysis.comparison import Comparison, compare
from botwell.analysis.peer.ranking import Ranking, peer_scores
from botwell.analysis.peer.uncertainty import Effect, with_interval
from botwell.analysis.ratings.features import LEAST_LENGTH_SPREAD
from botwell.grading.letters import TOP, nearest_letter, points
from botwell.wording import grouped

_MOST_CATEGORIES = 50
_MUCH_WORSE = 0.5  # This is half a letter, in grade points.

_FEWEST_FOR_A_SLOPE = 5
_FEWEST_OWN_ANSWERS = 3


def by_category(reviews: pd.DataFrame) -> dict[str, Ranking]:
    """Returns no rankings where there is one category, or too many to read."""
    categories = reviews.groupby("category", sort=False)
    if not 1 < len(categories) <= _MOST_CATEGORIES:
        return {}
    return {name: peer_scores(rows) for name, rows in categories}


def weak_categories(reviews: pd.DataFrame, name: str, rivals: Collection[str]) -> dict[str, Comparison]:
    """Returns the categories in which `name` is shown to be half a letter below the best of its rivals there."""
    found = {}
    for category, rows in reviews.groupby("category", sort=False):
        means = rows[rows.author.isin(rivals)].groupby("author").points.mean().dropna()
        # Plain means rule out most categories, which saves a fit of each.
        if name in means and means.max() - means[name] > _MUCH_WORSE:
            ranking = peer_scores(rows)
            best_first = means.drop(name).nlargest(len(means)).index
            comparisons = (compare(ranking, name, rival) for rival in best_first)
            if worse := next((against for against in comparisons if against.is_beyond(_MUCH_WORSE)), None):
                found[category] = worse
    return found


def untested_categories(samples: Samples, name: str) -> list[str]:
    """Returns the categories in which every answer that was asked of `name` failed to come."""
    asked = (answer for answer in samples.by_author.get(name, ()) if answer.why_missing != NOT_ASKED)
    causes = grouped((samples.questions[answer.question].category, answer.why_missing) for answer in asked)
    return [category for category, whys in causes.items() if category and all(whys)]


@dataclass(frozen=True)
class Alone:
    """Holds the grade of a run's only contestant, which has no rival and so no peer score."""

    name: str
    score: float
    low: float | None  # unknown where its questions show no spread
    high: float | None
    questions: int  # a cluster counts once


def alone(samples: Samples, ranking: Ranking) -> Alone | None:
    """Returns the contestant's mean grade and its interval, or None where it has no grade."""
    if not ranking.answer_scores:
        return None
    by_cluster = grouped((samples.clusters[q], score) for (q, _), score in ranking.answer_scores.items())
    scores = [round(fmean(members), 9) for members in by_cluster.values()]
    count, mean, low, high = len(scores), fmean(scores), None, None
    if len(set(scores)) > 1:
        interval = with_interval(mean, variance(scores) / count, count - 1)
        low, high = max(0.0, interval.low), min(TOP if samples.reviews else points("A"), interval.high)
    return Alone(samples.authors[0], mean, low, high, count)


@dataclass(frozen=True)
class Records:
    """Counts how often the row's contestant got a better letter than the column's, and how often the same."""

    wins: list[list[int]]
    ties: list[list[int]]


def records(scores: dict[AnswerId, float], contestants: Sequence[str], ranking: Ranking) -> Records:
    """Counts over the questions on which both have a grade. Grades compare only within a group of the ranking."""
    nearest = {answer: points(nearest_letter(score, split=False)) for answer, score in scores.items()}
    questions = {question for question, _ in scores}
    table = np.array(
        [[nearest.get((question, name), np.nan) for question in questions] for name in contestants]
    )
    groups = {standing.model: standing.group for standing in ranking.standings}
    group = np.array([groups.get(name, np.nan) for name in contestants])
    wins, ties = [], []
    for own, own_group in zip(table, group, strict=True):
        wins.append(((own > table).sum(axis=1) * (group == own_group)).tolist())
        ties.append(((own == table).sum(axis=1) * (group == own_group)).tolist())
    return Records(wins, ties)


def length_effect(ranking: Ranking, reviews: pd.DataFrame) -> Effect | None:
    """Returns the grade points per doubling of length. It compares contestants, not answers of one contestant.

    It is Theil and Sen's slope, the median over all pairs, since one collapsed answer of a single line would decide
    that of least squares.
    """
    if not (fit := ranking.fit):
        return None
    answers = fit.clusters
    lengths = (
        reviews.groupby([reviews.get("cluster", reviews.question), "author"], observed=True)
        .length.mean()
        .to_dict()
    )
    length = np.array([lengths[name] for name in answers.names])
    known = (length > 0) & (answers.reviews > 0)
    table = pd.DataFrame({"doublings": np.log2(length[known]), "quality": answers.quality[known]})
    centred = table - table.groupby(fit.layout.block[known]).transform("mean")
    x, y = (values for _, values in centred.groupby(answers.author[known]).mean().items())
    if len(x) < _FEWEST_FOR_A_SLOPE or x.std() < LEAST_LENGTH_SPREAD:
        return None
    from scipy.stats import theilslopes  # It is slow to load.

    slope, _, low, high = map(float, theilslopes(y, x))
    return Effect(slope, low, high) if low < high else None


def own_question_effect(ranking: Ranking, own: Collection[AnswerId]) -> Effect | None:
    """Returns the gain on the answers in `own`, named by question and author, net of contestant and question.

    With x and y the residuals of being own and of quality under the contestants' fit, and w its weights, the effect
    is Σwxy / Σwx² (Frisch, Waugh and Lovell).
    """
    if not (own and (fit := ranking.fit)):
        return None
    answers = fit.clusters
    is_own = np.array([name in own for name in answers.names], float)
    layout, weights = fit.layout, 1 / fit.variances.of_answers
    x, y = (layout.solve(values, weights)[1] for values in (is_own, answers.quality))
    information, df = weights @ x**2, layout.df - 1
    if is_own.sum() < _FEWEST_OWN_ANSWERS or information < 1e-9 or df < 1:
        return None
    effect = float(weights @ (x * y) / information)
    return with_interval(effect, float(weights @ (y - effect * x) ** 2 / df / information), df)
