"""The user's ratings, and the features of an answer that their liking of it may follow."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from botwell.analysis.collect import Samples
from botwell.analysis.peer.answer_fit import AnswerFit
from botwell.analysis.peer.contestant_fit import ContestantFit, lay_out
from botwell.analysis.peer.least_squares import Codes, Floats, Layout
from botwell.analysis.peer.ranking import Ranking, group_draws
from botwell.record import answer_hash
from botwell.record.ratings import Choice, Rating

# These are the first columns of a table of features. The rest mark the author, with one for each contestant.
QUALITY, AUTHORS_QUALITY, LENGTH = range(3)
AUTHOR = slice(3, None)
LEAST_LENGTH_SPREAD = 0.1  # This is in doublings. Nobody notices less, and no effect can be measured on it.


@dataclass(frozen=True)
class Opinion:
    """Holds a rating that still applies, since the texts of its answers have not changed."""

    question: Hashable
    authors: tuple[Hashable, ...]  # the left and the right, or the one with the label
    verdict: Choice | float
    file: str = ""  # Labels can be compared only within one file.


def text_hashes(samples: Samples) -> dict[tuple[str, str], str]:
    """Hashes each answer that can be rated, as a reader sees it without the thinking."""
    return {a.id: answer_hash(a.text) for a in samples.answers if not a.why_missing}


def current_opinions(ratings: Iterable[Rating], samples: Samples) -> tuple[list[Opinion], int]:
    """Returns the ratings of these questions that still hold, and how many have lapsed with a changed text."""
    own = [rating for rating in ratings if rating.question in samples.questions]
    hashes = text_hashes(samples) if own else {}
    held = [
        Opinion(r.question, tuple(rated.author for rated in r.answers), r.verdict, r.file_digest)
        for r in own
        if all(hashes.get((r.question, rated.author)) == rated.text_hash for rated in r.answers)
    ]
    return held, len(own) - len(held)


@dataclass(frozen=True, eq=False)
class Features:
    """Describes the main group's graded answers. Contestants are numbered in the order of their standings.

    An auto-fail is an F by rule and no matter of taste, so it is not among the answers.
    """

    fit: ContestantFit  # the panel's
    rows: dict[tuple[Hashable, Hashable], int]  # by question and author
    block: Codes  # by answer; those of one block can be compared
    unit: Codes  # by answer; a contestant's answers in one cluster share a number, and their noise
    quality: Floats  # by answer, in points
    of_answers: Floats  # the table of features, with a row for each answer
    of_contestants: Floats  # the same for each contestant's average answer, less the mean of all
    scale: float  # the points in one unit of quality
    members: Codes  # by contestant, its place in the panel's fit
    panel_draws: Floats  # of the true scores, in points and less their mean
    auto_fails: Floats  # by contestant, the part of its score that they make

    def rows_of(self, opinion: Opinion) -> list[int]:
        return [self.rows[opinion.question, author] for author in opinion.authors]


def features_of(panel: Ranking, reviews: pd.DataFrame) -> Features | None:
    """Describes the answers, or returns None where nobody is ranked.

    A contestant's means are fitted and not just averaged, since in a race the best meet harder rivals.
    """
    if not (panel.fit and panel.main_group):
        return None
    fit, answers = panel.fit, panel.fit.answers
    members = np.array([answers.authors.index(standing.model) for standing in panel.main_group])
    place = np.full(len(answers.authors), -1)
    place[members] = range(len(members))
    is_graded = answers.reviews > 0
    kept = np.flatnonzero(is_graded & (place[answers.author] >= 0))
    if not len(kept):
        return None
    layout, unit, author = lay_out(answers), answers.unit, place[answers.author[kept]]
    weights = 1 / np.bincount(unit)[unit]

    def split(values: Floats) -> tuple[Floats, Floats]:
        """Splits the values into each contestant's part, and each kept answer's distance from that."""
        effects, residuals = layout.solve(values, weights)
        return effects[members] - effects[members].mean(), residuals[kept]

    # Quality is what the graders saw, so the part of each score that auto-fails make is set aside.
    earned = _filled(np.where(is_graded, answers.quality, np.nan), layout)
    auto_fails, _ = split(answers.quality - earned)
    means = fit.scores[members] - fit.scores[members].mean() - auto_fails
    authors_means = np.where(place >= 0, means[place], 0.0)[answers.author]
    quality = means[author] + layout.within(earned - authors_means, weights)[kept]
    mean_lengths, departures = split(_filled(_doublings(reviews, answers), layout))
    length = mean_lengths[author] + departures

    # Each feature is measured in units of its own spread. Equal grades still hide their rounding.
    scale = max(_spread(quality), answers.step / np.sqrt(12))
    units, marks = [scale, scale, max(_spread(length), LEAST_LENGTH_SPREAD)], np.eye(len(members))
    of_answers = np.hstack([np.column_stack([quality, means[author], length]) / units, marks[author]])
    of_contestants = np.hstack([np.column_stack([means, means, mean_lengths]) / units, marks])
    return Features(
        fit=fit,
        rows={answers.names[answer]: row for row, answer in enumerate(kept)},
        block=layout.block[kept],
        unit=pd.factorize(unit[kept])[0],
        quality=answers.quality[kept],
        of_answers=of_answers,
        of_contestants=of_contestants - of_contestants.mean(axis=0),
        scale=scale,
        members=members,
        panel_draws=group_draws(fit, members),
        auto_fails=auto_fails,
    )


def by_answer(reviews: pd.DataFrame, values: pd.Series) -> dict[tuple[Hashable, Hashable], object]:
    """Returns a column of the reviews by question and author, where it is filled."""
    known = values.notna().to_numpy()
    names = zip(reviews.question[known].tolist(), reviews.author[known].tolist(), strict=True)
    return dict(zip(names, values[known].tolist(), strict=True))


def _doublings(reviews: pd.DataFrame, answers: AnswerFit) -> Floats:
    """Returns the log of each answer's length, or NaN for an auto-fail and where the length is not known."""
    given = by_answer(reviews, pd.to_numeric(reviews.length, errors="coerce")) if "length" in reviews else {}
    lengths = np.array([given.get(name, np.nan) for name in answers.names], float)
    return np.where((answers.reviews > 0) & np.isfinite(lengths), np.log2(np.maximum(lengths, 1)), np.nan)


def _filled(values: Floats, layout: Layout) -> Floats:
    """Puts its block's mean in place of each NaN, so that it speaks neither for its author nor against."""
    known = pd.Series(values)
    filled = known.fillna(known.groupby(layout.block).transform("mean")).fillna(known.mean()).fillna(0)
    return np.asarray(filled, float)


def _spread(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))
