"""Finds the graders whose grades cannot count, and those who are only in doubt."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from botwell.analysis.peer.answer_fit import AnswerFit
from botwell.analysis.peer.least_squares import Codes, Floats

BACKWARDS = "graded in the opposite order to the other graders"
ONE_GRADE = "gave the same grade to every answer"
NO_AGREEMENT = "did not agree with the other graders on which answers are better"

# A grader that gives one grade this often is left out, if the others saw a difference among the same answers.
_FEWEST_ALIKE = 5
_MANY_ALIKE = 12  # Where they saw none, it is only doubted, and only after this many.
_DIFFERENCE = 0.2  # They saw one if their grades have this standard deviation.
_STANDARD_ERRORS = 2.3  # Chance alone goes this far once in a hundred times.
_ERRORS_TO_DOUBT = 3  # This is higher, since every grader is tested, and one of many will lag by luck.
_NEIGHBOURS = 5  # Each answer is paired with this many others, since all pairs of a large field add little.


@dataclass(frozen=True)
class Soundness:
    """Says which graders are left out or doubted. Each reason is in words that follow the grader's name."""

    left_out: dict[str, str] = field(default_factory=dict)
    # Their grades count. The run cannot know whether such a grader is careless, or alone in seeing the truth.
    doubted: dict[str, str] = field(default_factory=dict)
    contradictory: tuple[str, ...] = ()  # They reverse each other, and no other grader tells who is right.

    @property
    def at_odds(self) -> list[str]:
        """Returns the graders on whose answers a further opinion would show who is right."""
        return [*(name for name, why in self.doubted.items() if why == NO_AGREEMENT), *self.contradictory[1:]]


@dataclass(frozen=True)
class _Agreement:
    """Holds Goodman and Kruskal's gamma, which is 1 where graders order all pairs alike, and -1 in reverse."""

    gamma: float
    error: float  # It is infinite where no pair was ordered by both.

    def is_below(self, level: float, errors: float = _STANDARD_ERRORS) -> bool:
        return self.gamma + errors * self.error <= level


class _Orderings:
    """Holds how each grader orders pairs of answers: +1 or -1, and 0 for a tie or a missing grade.

    A pair is two answers to one question. Where no two graders saw such a pair, as among three peers, it is two
    answers of one author.
    """

    def __init__(self, fit: AnswerFit) -> None:
        answers = len(fit.graded.quality)
        grades = np.full((answers, len(fit.graders)), np.nan, np.float32)
        grades[fit.pairs] = fit.grades
        for group in (fit.question, fit.author):
            self._pairs = _neighbours(group[:answers])
            gaps = grades[self._pairs[0]] - grades[self._pairs[1]]
            if (np.isfinite(gaps).sum(axis=1) > 1).any():
                break
        self.compares_authors = group is fit.question
        self._signs = (gaps > 1e-6).astype(np.int8) - (gaps < -1e-6)
        self._is_graded = np.isfinite(gaps)
        self._authors = fit.author[self._pairs]

    def agreement(self, grader: int, panel: Codes, without_author: int = -1) -> _Agreement:
        """Compares a grader with the rest of the panel. The error is that of a grader who guesses."""
        rows = np.flatnonzero(self._is_graded[:, grader] & (self._authors != without_author).all(axis=0))
        own, others = self._signs[rows, grader], self._signs[np.ix_(rows, panel[panel != grader])]
        if not (compared := np.count_nonzero(others[own != 0])):
            return _Agreement(0.0, math.inf)
        # This is the variance of Kendall's S. Its second part comes from pairs that share an answer, and so move
        # together. Ties lessen that part more slowly than the first, and most slowly where there are two grades.
        consensus, untied = others.sum(axis=1), np.mean(own != 0)
        net_wins = np.bincount(self._pairs[:, rows].ravel(), np.concatenate([consensus, -consensus]))
        squares = consensus @ consensus
        variance = untied * squares + min(1, 1.5 * untied) * (net_wins @ net_wins - 2 * squares) / 3
        return _Agreement(float(consensus @ own / compared), math.sqrt(max(1 / 3, variance)) / compared)

    def others_agreements(self, panel: Codes) -> Iterator[float]:
        """Yields for each grader the gamma among the rest of the panel, or 0 where no two of them can be compared."""
        signs = self._signs[:, panel]
        all_votes, all_net = np.count_nonzero(signs, axis=1), signs.sum(axis=1)
        for own in signs.T:
            votes, net = all_votes - abs(own), all_net - own
            yield float((net @ net - votes.sum()) / max(1, votes @ (votes - 1)))

    def is_backwards(self, grader: int, panel: Codes) -> bool:
        """Returns whether it reverses the others' order by more than chance, and on more than one contestant.

        A grader that alone sees one fluent contestant's errors also reverses them, but only on that contestant.
        """
        if not self.agreement(grader, panel).is_below(0):
            return False
        rests = (self.agreement(grader, panel, author) for author in np.unique(self._authors))
        return all(rest.is_below(0, errors=1) for rest in rests if rest.error < math.inf)


def _neighbours(group: Codes) -> Codes:
    """Pairs each answer with the next few of its group."""
    order, offsets = np.argsort(group, kind="stable"), range(1, _NEIGHBOURS + 1)
    first = np.concatenate([order[:-n] for n in offsets])
    second = np.concatenate([order[n:] for n in offsets])
    is_pair = group[first] == group[second]
    return np.stack([first[is_pair], second[is_pair]])


def soundness(answers: AnswerFit, clusters: AnswerFit) -> Soundness:
    """Judges the graders. Their agreement is measured on `clusters`, so that copies of a question add nothing."""
    if not (names := answers.graders):
        return Soundness()
    own_spread, others_spread = _spreads(answers)
    is_constant, loads = own_spread < 1e-9, np.bincount(clusters.pairs[1])
    is_blind = is_constant & (loads >= _FEWEST_ALIKE) & (others_spread > _DIFFERENCE) & ~is_constant.all()
    # One grade for all is right where the answers are alike, as when a check has taken out the wrong ones.
    is_unconfirmed = is_constant & ~is_blind & (loads >= _MANY_ALIKE) & answers.reviews.all()
    orderings, varied = _Orderings(clusters), np.flatnonzero(~is_constant)
    kept, contradictory = _without_backwards(orderings, varied)

    def named(graders: Iterable[int], why: str) -> dict[str, str]:
        return {names[grader]: why for grader in graders}

    return Soundness(
        named(np.flatnonzero(is_blind), ONE_GRADE) | named(np.setdiff1d(varied, kept), BACKWARDS),
        named(np.flatnonzero(is_unconfirmed), ONE_GRADE) | named(_lagging(orderings, kept), NO_AGREEMENT),
        tuple(names[grader] for grader in contradictory),
    )


def _without_backwards(orderings: _Orderings, panel: Codes) -> tuple[Codes, list[int]]:
    """Drops the most backwards grader while the rest agree. Returns those kept, and any who still contradict."""
    while suspects := [grader for grader in panel if orderings.is_backwards(grader, panel)]:
        worst = min((orderings.agreement(grader, panel).gamma, grader) for grader in suspects)[1]
        rest = panel[panel != worst]
        if not any(orderings.agreement(grader, rest).gamma > 0 for grader in rest):
            break
        panel = rest
    # A quarrel over which of one author's answers is better leaves the order of the authors untouched.
    return panel, suspects if len(suspects) > 1 and orderings.compares_authors else []


def _lagging(orderings: _Orderings, panel: Codes) -> Iterator[int]:
    """Yields the graders who agree with the others under a third as much as those do among themselves."""
    for grader, usual in zip(panel, orderings.others_agreements(panel), strict=True):
        own = orderings.agreement(grader, panel)
        if usual > 0 and own.gamma < usual / 3 and own.is_below(usual, _ERRORS_TO_DOUBT):
            yield grader


def _spreads(fit: AnswerFit) -> Floats:
    """Returns the standard deviation of each grader's grades, and then that of the others' on the same answers."""
    answer, grader = fit.pairs
    corrected = fit.grades - fit.graded.severity[grader]
    # Where nobody else graded an answer, their mean is NaN, and is skipped.
    others = pd.Series(np.bincount(answer, corrected)[answer] - corrected) / (np.bincount(answer)[answer] - 1)
    grades = pd.DataFrame({"own": fit.grades, "others": others})
    return np.asarray(grades.groupby(grader).std(ddof=0)).T
