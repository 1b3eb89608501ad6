"""Splits answers' qualities into a score for each contestant and a difficulty for each question."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from botwell.analysis.peer.algebra import Codes, Floats, centred_inverse, components, cross, table
from botwell.analysis.peer.answer_fit import AnswerFit

_PRIOR = 4  # how many questions' worth of the panel's variance steadies a contestant's own
_PAIRING = 10  # with this many questions, contestants' joint ups and downs count half
_PASSES = 3
_NOISE_PRIOR = 4
_SETTLING = 6


@dataclass(frozen=True, eq=False)
class Layout:
    """Who answered what. A block is the answers to one question that a chain of graders links."""

    author: Codes  # by answer
    block: Codes  # by answer
    component: Codes  # by contestant; contestants can be compared where this is the same

    @cached_property
    def shape(self) -> tuple[int, int]:
        return int(self.block.max()) + 1, len(self.component)

    @property
    def freedom(self) -> int:
        """The degrees of freedom that are left once contestants and blocks are fitted."""
        return len(self.author) - sum(self.shape) + len(set(self.component))

    def spread(self, values: Floats) -> Any:
        """The answers' values as a table of blocks by contestants."""
        return table(self.block, self.author, values, self.shape)

    def within(self, values: Floats, weights: Floats) -> Floats:
        """The values less their block's weighted mean."""
        return (
            values
            - (np.bincount(self.block, weights * values) / np.bincount(self.block, weights))[self.block]
        )

    def inverse(self, weights: Floats) -> Floats:
        roots = self.spread(weights / np.sqrt(np.bincount(self.block, weights))[self.block])
        information = np.diag(np.bincount(self.author, weights)) - cross(roots, roots)
        return centred_inverse(information, self.component)

    def solve(self, values: Floats, weights: Floats, inverse: Floats) -> tuple[Floats, Floats]:
        """The contestants' effects and the answers' residuals, by weighted least squares."""
        effects = inverse @ np.bincount(self.author, weights * self.within(values, weights))
        return effects, self.within(values - effects[self.author], weights)


@dataclass(frozen=True, eq=False)
class ContestantFit:
    layout: Layout
    weights: Floats  # by answer
    scores: Floats
    covariance: Floats  # of the scores' distances from their component's mean
    freedom: Floats | None  # behind each contestant's variance; None where nothing measures it
    most_freedom: float
    spans_questions: bool  # whether the covariance includes how answers vary from question to question

    @cached_property
    def gap_variances(self) -> Floats:
        own = np.diag(self.covariance)
        return np.maximum(own[:, None] + own - 2 * self.covariance, 1e-18)

    @cached_property
    def gap_freedom(self) -> Floats:
        """Welch and Satterthwaite's, for the difference of each two."""
        assert self.freedom is not None
        own = 1 / np.bincount(self.layout.author, self.weights)
        parts = own**2 / self.freedom
        return np.minimum((own[:, None] + own) ** 2 / (parts[:, None] + parts), self.most_freedom)


def fit_contestants(answers: AnswerFit) -> ContestantFit:
    layout, graded = _layout(answers), answers.graded
    author, block, quality = layout.author, layout.block, answers.quality
    # A forfeit has no grading error, but must weigh what its author's other answers do.
    reviews = np.where(
        answers.reviews,
        answers.reviews,
        np.median(answers.reviews[answers.reviews > 0] if len(graded.quality) else 1),
    )
    error = graded.noise / reviews
    least = error.mean()
    shared = np.bincount(block)[block] > 1
    counts = np.bincount(author, shared)
    own_freedom = np.maximum(counts - 1, 0)
    freedom = layout.freedom
    borrowed = min(_NOISE_PRIOR, graded.freedom)
    own_error = np.bincount(author, error) / np.bincount(author)

    variance = np.full(len(counts), least)
    weights = least / error if not freedom else np.ones(len(author))
    unit = least
    for _ in range(_PASSES if freedom else 0):
        _, residuals = layout.solve(quality, weights, layout.inverse(weights))
        kept = (1 - weights / np.bincount(block, weights)[block]) * (own_freedom / np.maximum(counts, 1))[
            author
        ]
        squares = np.bincount(author, residuals**2)
        sample = squares / np.maximum(np.bincount(author, kept), 1e-12)
        each = own_freedom * freedom / own_freedom.sum()
        panel = max(least, (each @ sample + borrowed * least) / (freedom + borrowed))
        for _ in range(_SETTLING):
            variance = (own_freedom * sample + _PRIOR * panel) / (own_freedom + _PRIOR)
            trust = each * (_PRIOR + 2) / (own_freedom + _PRIOR) * 0 + each
            w = trust * panel / variance
            panel = max(least, (w @ sample + borrowed * least) / (w.sum() + borrowed))
        variance = (own_freedom * sample + _PRIOR * panel) / (own_freedom + _PRIOR)
        total = np.maximum(variance - own_error, 0)[author] + error
        unit = total.mean()
        weights = unit / total
    inverse = layout.inverse(weights)
    effects, residuals = layout.solve(quality, weights, inverse)
    covariance = unit * inverse
    fewest = own_freedom[counts > 0].min(initial=np.inf)
    if freedom and fewest:
        pulls = layout.spread(weights * residuals)
        share = fewest / (fewest + _PAIRING)
        covariance = (1 - share) * covariance + share * (1 + 1 / fewest) * inverse @ cross(
            pulls, pulls
        ) @ inverse
    through = inverse @ _severity_pull(answers, layout, weights)
    covariance = covariance + through @ graded.severity_covariance @ through.T

    group = layout.component[author]
    level = np.bincount(group, quality - residuals - effects[author]) / np.bincount(group)
    level = np.bincount(group, quality - effects[author]) / np.bincount(group)
    most = freedom + borrowed if freedom else graded.freedom
    each = np.minimum(own_freedom + _PRIOR, most) if freedom else np.full(len(counts), float(most))
    return ContestantFit(
        layout,
        weights,
        effects + level[layout.component],
        covariance,
        each if most else None,
        most,
        bool(freedom),
    )


def _layout(answers: AnswerFit) -> Layout:
    graded = len(answers.graded.quality)
    author, question = answers.author, answers.question
    links = np.zeros(len(author), int)
    links[:graded] = answers.graded.component
    # A forfeit has no graders to link it. It stands beside the answers that its author is compared with.
    if 0 < graded < len(author) and links.any():
        group = _linked(author[:graded], question[:graded], links[:graded], len(answers.authors)).component
        group[np.setdiff1d(author, author[:graded])] = np.bincount(group[author[:graded]]).argmax()
        places = list(zip(question.tolist(), group[author].tolist(), strict=True))
        beside = dict(zip(places[:graded], links[:graded].tolist(), strict=True))
        links[graded:] = [beside.get(place, links.max() + 1 + place[1]) for place in places[graded:]]
    return _linked(author, question, links, len(answers.authors))


def _linked(author: Codes, question: Codes, links: Codes, contestants: int) -> Layout:
    blocks, block = np.unique(question * (links.max() + 1) + links, return_inverse=True)
    met = table(block, author, np.ones(len(author)), (len(blocks), contestants))
    return Layout(author, block, components(cross(met, met)))


def _severity_pull(answers: AnswerFit, layout: Layout, weights: Floats) -> Floats:
    """How far each grader's severity moves each contestant's normal equation."""
    answer, grader = answers.pairs
    (blocks, contestants), graders = layout.shape, len(answers.graders)
    shares = weights[answer] / answers.reviews[answer]
    direct = table(layout.author[answer], grader, shares, (contestants, graders))
    parts = layout.spread(weights / np.bincount(layout.block, weights)[layout.block])
    return np.asarray(direct - cross(parts, table(layout.block[answer], grader, shares, (blocks, graders))))
