"""Splits answers' qualities into a score for each contestant and a difficulty for each question."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import chdtri

from botwell.analysis.collect import BY_RULE
from botwell.analysis.peer.answer_fit import AnswerFit, fit_answers
from botwell.analysis.peer.least_squares import Codes, Floats, Layout, components, cross, group_means, table
from botwell.analysis.peer.uncertainty import Effect, with_interval
from botwell.grading.letters import points

# A contestant's variance is shrunk toward the panel's, which weighs as much as this many questions.
_PRIOR_IF_LOWER, _PRIOR_IF_HIGHER = 8, 3
_MAX_BORROWED_DF = (
    4  # A contestant with one answer borrows at most this many degrees of freedom from the graders' noise.
)
_OUTLYING = 0.01  # A variance that is less likely than this is capped before it enters the panel's.
_MIN_NOISE_SHARE = (
    0.6  # A panel's variance below this share of what the graders' noise alone would give is luck.
)
_REWEIGHTING_PASSES, _BACKFITTING_PASSES = 3, 30
_VERY_ERRATIC = 6  # A contestant is very erratic at this many times the median variance.
_LEAST_DF = 4  # A pair with few questions gets this many, since its variance is mostly the whole fit's.


@dataclass(frozen=True, eq=False)
class Variances:
    """Holds how much answers vary, once contestants and questions are allowed for."""

    of_answers: Floats
    df: Floats  # by contestant
    total_df: float  # 0 where nothing measures any variance
    least: Floats  # This is each contestant's lowest allowed variance, however steady its record.


def _answer_variances(answers: AnswerFit, layout: Layout) -> Variances:
    """Estimates how much each contestant's answers vary from question to question.

    Its own variance s², on d degrees of freedom, is shrunk toward the panel's:

        (d s² + k panel) / (d + k),  on d + 8 degrees of freedom

    This is the moderated variance of Smyth's empirical Bayes t test. It departs from that in k, which is 8 where s² is
    the lower and 3 where it is the higher: collapses are rare, so a steady record proves less than an erratic one.
    Residuals are taken from each question's weighted mean, and the weights are renewed a few times, so that an erratic
    contestant's swings are not charged to the others.
    """
    author, block = layout.author, layout.block
    # An auto-fail has no grading error, but must weigh as much as a graded answer.
    usual = np.median(answers.reviews[answers.reviews > 0]) if answers.graders else 1
    error = answers.graded.noise / np.where(answers.reviews, answers.reviews, usual)
    own_error = group_means(error, author)
    own = np.maximum(layout.compared - 1, 0)
    # With one answer, only the graders' noise is known. It lends degrees of freedom for each such contestant, so
    # that a second question for a few does not undo what the first showed of the rest.
    singles = int((layout.compared == 1).sum())
    borrowed = min(answers.graded.df * singles / max(1, layout.compared.sum()), _MAX_BORROWED_DF * singles)
    total = float(layout.df + borrowed)

    variances, free_share = error, own / np.maximum(layout.compared, 1)
    for _ in range(_REWEIGHTING_PASSES if layout.df else 0):
        weights = 1 / variances
        _, residuals = layout.solve(answers.quality, weights)
        # A residual keeps this much of its answer's variance, the rest having gone into the fitted effects.
        kept = (1 - weights / np.bincount(block, weights)[block]) * free_share[author]
        samples = np.bincount(author, residuals**2) / np.maximum(np.bincount(author, kept), 1e-12)
        panel = _panel_variance(samples[own > 0], own[own > 0], error.mean())
        panel = max((layout.df * panel + borrowed * error.mean()) / total, _MIN_NOISE_SHARE * error.mean())
        prior = np.where(samples < panel, _PRIOR_IF_LOWER, _PRIOR_IF_HIGHER)
        moderated = (own * samples + prior * panel) / (own + prior)
        # Only the part that is the graders' noise falls with more reviews.
        noisy = np.minimum(own_error / moderated, 1)[author]
        variances = moderated[author] * (1 - noisy + noisy * error / own_error[author])
    least = np.zeros(len(own)) if answers.graders else np.array([*map(unseen_failure, layout.compared)])
    df = np.minimum(own + _PRIOR_IF_LOWER + borrowed, total)
    return Variances(np.maximum(variances, least[author]), df, total, least)


def unseen_failure(questions: int) -> float:
    """Returns the least variance where checks alone decide, since a run of passes shows none at all.

    It is that of one more failure in two more answers, as in Agresti and Caffo's interval for two proportions.
    """
    return points("A") ** 2 / (questions + 2)


def _panel_variance(samples: Floats, df: Floats, error: float) -> float:
    """Returns the winsorized mean variance, in which none counts for more than a median contestant's could be."""
    median = max(error, np.median(samples * df / chdtri(df, 0.5)))
    return float(df @ np.minimum(samples, median * chdtri(df, _OUTLYING) / df) / df.sum())


@dataclass(frozen=True, eq=False)
class ContestantFit:
    """Holds the scores and their errors. Covariances are those of the distances from a component's mean."""

    answers: AnswerFit
    clusters: AnswerFit  # These are the answers, pooled by cluster. The scores rest on them.
    layout: Layout
    variances: Variances
    scores: Floats
    residuals: Floats  # by answer
    from_answers: Floats  # the covariance that other questions and other grades would show
    from_severities: Floats  # the covariance that comes from doubt about the graders' severities

    @property
    def is_measured(self) -> bool:
        """Returns whether anything shows how far the scores could be off."""
        return self.variances.total_df > 0

    @cached_property
    def covariance(self) -> Floats:
        return self.from_answers + self.from_severities

    @cached_property
    def score_variances(self) -> Floats:
        """Returns the variance of each score's distance from its component's mean.

        In that mean, a very erratic contestant counts in inverse proportion to its variance. Otherwise its swings
        would widen the interval of every other, though they say nothing about any of them.
        """
        component = self.layout.component
        own = group_means(self.variances.of_answers, self.layout.author)
        shares = np.where(
            component[:, None] == component, np.minimum(1, _VERY_ERRATIC * np.median(own) / own), 0
        )
        distances = np.eye(len(own)) - shares / shares.sum(axis=1, keepdims=True)
        return np.asarray((distances @ self.covariance * distances).sum(axis=1))

    @cached_property
    def score_df(self) -> Floats:
        """Returns Satterthwaite's degrees of freedom. The severities' part of a variance counts as known."""
        share = np.maximum(np.diag(self.from_answers), 1e-18) / np.maximum(np.diag(self.covariance), 1e-18)
        return np.asarray(np.minimum(self.variances.df / share**2, self.variances.total_df))

    @cached_property
    def gap_df(self) -> Floats:
        """Returns Welch and Satterthwaite's degrees of freedom for each difference: (u + v)² / (u²/f + v²/g)."""
        own = 1 / np.bincount(self.layout.author, 1 / self.variances.of_answers)
        parts = own**2 / np.maximum(self.variances.df, 1e-9)
        return np.minimum((own[:, None] + own) ** 2 / (parts[:, None] + parts), self.variances.total_df)

    def gap(self, i: int, j: int) -> Effect:
        """Returns the difference of two scores, with the interval of a paired t test.

        Two contestants may rise and fall together, as one model does with two prompts. So the fit's variance is
        scaled by r, the variance of their n differences over what the fit expects. A small r may be luck, and is
        shrunk: the scale is the larger of r and ((n - 1) r + 8) / (n - 1 + 8).
        """
        layout, pair = self.layout, np.ix_([i, j], [i, j])
        first, second = np.flatnonzero(layout.author == i), np.flatnonzero(layout.author == j)
        _, ours, theirs = np.intersect1d(layout.block[first], layout.block[second], return_indices=True)
        first, second, own = first[ours], second[theirs], len(ours) - 1
        scale, df = 1.0, self.gap_df[i, j]
        if own > 0:
            expected = (self.variances.of_answers[first] + self.variances.of_answers[second]).mean()
            ratio = (self.residuals[first] - self.residuals[second]).var(ddof=1) / expected
            scale = max(ratio, (own * ratio + _PRIOR_IF_LOWER) / (own + _PRIOR_IF_LOWER))
            scale = max(scale, self.variances.least[[i, j]].mean() / expected)
            df = min(max(own, _LEAST_DF), self.variances.total_df)
        covariance = scale * self.from_answers[pair] + self.from_severities[pair]
        return with_interval(self.scores[i] - self.scores[j], np.trace(covariance) - 2 * covariance[0, 1], df)


def fit_contestants(answers: AnswerFit) -> ContestantFit:
    """Fits quality = score[contestant] + difficulty[block] + error, with weights 1 / variance.

    With C the inverse of the normal equations, and G the pull of the graders' severities on them, the scores'
    covariance is C + C G Cov(severity) G' C (Aitken's estimator, with the first fit's error carried through).
    A score is the contestant's effect at the average question.
    """
    clusters = _pooled(answers)
    layout = lay_out(clusters)
    variances = _answer_variances(clusters, layout)
    weights = 1 / variances.of_answers
    inverse = layout.inverse(weights)
    effects, residuals = layout.solve(clusters.quality, weights)
    component = layout.component[layout.author]
    scores = effects + group_means(clusters.quality - effects[layout.author], component)[layout.component]
    pull = inverse @ _severity_pull(clusters, layout, weights)
    from_severities = pull @ clusters.graded.severity_covariance @ pull.T
    return ContestantFit(answers, clusters, layout, variances, scores, residuals, inverse, from_severities)


def lay_out(answers: AnswerFit) -> Layout:
    """Works out which answers can be compared: those to one question that a chain of graders links."""
    graded = len(answers.graded.quality)
    author, question = answers.author, answers.question
    links = np.zeros(len(author), int)
    links[:graded] = answers.graded.component
    # An auto-fail has no graders to link it. It stands beside the answers that its author is compared with.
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
    """Returns how far each grader's severity moves each contestant's normal equation."""
    answer, grader = answers.pairs
    (blocks, contestants), graders = layout.shape, len(answers.graders)
    shares = weights[answer] / answers.reviews[answer]
    direct = table(layout.author[answer], grader, shares, (contestants, graders))
    parts = layout.spread(weights / np.bincount(layout.block, weights)[layout.block])
    return np.asarray(direct - cross(parts, table(layout.block[answer], grader, shares, (blocks, graders))))


def _pooled(answers: AnswerFit) -> AnswerFit:
    """Returns the fit with one answer for each cluster and contestant, and one grade of it from each grader.

    Each grade is moved from its own answer's quality to the contestant's level in the cluster, and each grader's
    are averaged. Their noise is then measured afresh, so it falls only as far as the grades were independent:
    exact copies give the figures of the originals alone.
    """
    if answers.cluster is None:
        return answers
    unit = answers.unit
    level = _levels(answers.quality, unit, lay_out(answers).block)
    answer, grader = answers.pairs
    auto_failed = np.flatnonzero(np.bincount(unit, answers.reviews)[unit] == 0)
    rows = np.concatenate([answer, auto_failed])
    grades = {
        "question": answers.cluster[rows],
        "author": [answers.authors[author] for author in answers.author[rows]],
        "grader": [answers.graders[number] for number in grader] + [BY_RULE] * len(auto_failed),
        "points": level[rows] + np.pad(answers.grades - answers.quality[answer], (0, len(auto_failed))),
    }
    fit = fit_answers(pd.DataFrame(grades), answers.step)
    assert fit
    return replace(fit, in_letters=answers.in_letters)


def _levels(quality: Floats, unit: Codes, block: Codes) -> Floats:
    """Fits quality = level[unit] + difficulty[block] by backfitting, so that missing a hard question is no gain.

    Where nothing shows the difficulties to differ, as when no contestant answered two copies, they stay equal.
    """
    difficulty = np.zeros(len(quality))
    for _ in range(_BACKFITTING_PASSES):
        level = group_means(quality - difficulty, unit)[unit]
        difficulty = group_means(quality - level, block)[block]
    return level
