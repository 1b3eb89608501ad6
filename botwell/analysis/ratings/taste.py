"""A Bayesian linear model of the user's taste, in closed form.

    liking of an answer = a quality + b its author's quality + c length + offset[author] + noise

A choice measures a difference of two likings, and a label one liking. The prior is a mixture of kinds of user, so
the ratings also say how likely each kind is.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from botwell.analysis.peer.answer_fit import AnswerFit
from botwell.analysis.peer.least_squares import Codes, Floats
from botwell.analysis.peer.ranking import Difference, Ranking, Standing, doubting_leads, least_gaps
from botwell.analysis.peer.uncertainty import chances_of_best, for_all_pairs, shortlist, t_quantile
from botwell.analysis.ratings.features import QUALITY, Features, Opinion
from botwell.grading.letters import TOP
from botwell.wording import grouped

NOISE = 0.8  # the variance of one choice, of which the whole has 1
SHARED = 0.7  # the part of that which belongs to the two answers, and returns when one is shown again
_SIDES = {"left": 1.0, "tie": 0.0, "right": -1.0}
_LABEL_SPREAD = 0.8  # a liking's standard deviation, where a choice's is 1
_DIFFICULTY = 0.5  # the variance of a question's effect on labels, against that of an answer
_DEVIATIONS = 1.96  # in half of a 95% interval


@dataclass(frozen=True)
class _Kind:
    chance: float
    means: tuple[float, float]  # of a and b
    deviations: tuple[float, float, float, float]  # of a, b, c and each offset

    def prior(self, contestants: int) -> tuple[Floats, Floats]:
        means = np.pad(self.means, (0, 1 + contestants))
        return means, np.pad(self.deviations, (0, contestants - 1), "edge") ** 2


# These were chosen on public panels with human raters.
_ALIKE = _Kind(0.7, (0.2, 0.2), (0.1, 0.1, 0.05, 0.05))
# To follow the panel more closely than people usually do is not to differ from it.
_VERY_ALIKE = _Kind(0.1, (0.5, 0.1), (0.2, 0.15, 0.05, 0.05))
_DIFFERENT = _Kind(0.2, (0.2, 0.2), (0.15, 0.25, 0.25, 0.25))
_KINDS = (_ALIKE, _VERY_ALIKE, _DIFFERENT)


@dataclass(frozen=True, eq=False)
class Taste:
    draws: Floats  # of the coefficients, a row for each feature
    chance_different: float
    log_odds_over_random: float  # how much likelier the ratings are under the model than as random clicks

    @property
    def mean(self) -> Floats:
        return np.asarray(self.draws.mean(axis=1))


def fit_taste(features: Features, opinions: Sequence[Opinion] = ()) -> Taste:
    """Fits the user's taste to opinions of answers that have features.

    With X the features and N the noise's covariance, a kind with prior N(m, V) has the posterior

        covariance C = (X' N⁻¹ X + V⁻¹)⁻¹   and   mean m + C X' N⁻¹ (y - X m).
    """
    choices = [opinion for opinion in opinions if isinstance(opinion.verdict, str)]
    files = grouped((opinion.file, opinion) for opinion in opinions if not isinstance(opinion.verdict, str))
    # The products of the features and the ratings, which stand in the last row and column.
    products = _choices(features, choices) + sum(_labels(features, labels) for labels in files.values())
    information, pull = products[:-1, :-1], products[:-1, -1]
    width, count = len(pull), features.panel_draws.shape[1]
    posteriors, logs = [], np.zeros(len(_KINDS))
    for number, kind in enumerate(_KINDS):
        means, variances = kind.prior(len(features.members))
        covariance = np.linalg.inv(information + np.diag(1 / variances))
        surprise, root = pull - information @ means, np.linalg.cholesky(covariance)
        posteriors.append((means + covariance @ surprise, root))
        # The marginal likelihood, over that of coefficients which are all 0.
        fit = means @ (pull + surprise) + surprise @ covariance @ surprise
        logs[number] = np.log(kind.chance) + fit / 2 + np.log(root.diagonal() / np.sqrt(variances)).sum()
    total = float(np.logaddexp.reduce(logs))
    chances = np.exp(logs - total)
    normals, uniforms = _randoms(width, count)
    drawn = np.searchsorted(np.cumsum(chances)[:-1], uniforms)
    draws = np.empty((width, count))
    for number, (mean, root) in enumerate(posteriors):
        draws[:, drawn == number] = mean[:, None] + root @ normals[:, drawn == number]
    return Taste(draws, float(chances[_KINDS.index(_DIFFERENT)]), total)


def worth(features: Features, taste: Taste) -> tuple[Floats, Floats]:
    """Returns estimates and draws of each contestant's worth to the user, in points and less the mean of all.

    The estimates, one for each draw of the taste, take the panel's scores as they are. The draws add all of the
    panel's doubt, since to any user the questions are only a sample.
    """
    usual, _ = _ALIKE.prior(len(features.members))
    # A user who chooses decisively sees no wider gaps than the panel, on the panel's scale.
    keenness = max(1.0, (features.of_answers @ taste.mean).std() / max(_spread_of(features, usual), 1e-9))
    unit = usual.sum() * keenness
    estimates = features.of_contestants @ taste.draws * features.scale / unit + features.auto_fails[:, None]
    return estimates, estimates + features.panel_draws - features.panel_draws.mean(axis=1, keepdims=True)


def _spread_of(features: Features, coefficients: Floats) -> float:
    """Returns the spread of likings, which is at least that of answers that differ by one unit of quality."""
    return float(max((features.of_answers @ coefficients).std(), coefficients[QUALITY]))


def _choices(features: Features, choices: Sequence[Opinion]) -> Floats:
    if not choices:
        return np.zeros((features.of_answers.shape[1] + 1,) * 2)
    left, right = np.array([features.rows_of(choice) for choice in choices]).T
    sides = np.array([_SIDES[str(choice.verdict)] for choice in choices])
    sides /= np.sqrt((sides @ sides + 3) / (len(sides) + 4))  # where most are ties, a side counts for more
    both = _marks(features.unit[np.concatenate([left, right])])
    shown = both[: len(left)] - both[len(left) :]
    noise = NOISE * (SHARED / 2 * shown @ shown.T + (1 - SHARED) * sparse.eye_array(len(left)))
    values = np.column_stack([features.of_answers[left] - features.of_answers[right], sides])
    return np.asarray(values.T @ splu(noise.tocsc()).solve(values))


def _labels(features: Features, labels: Sequence[Opinion]) -> Floats:
    """Returns the products for the labels of one file, whose rater's scale and severity are not known."""
    rows = np.array([features.rows_of(label)[0] for label in labels])
    given = np.array([label.verdict for label in labels], float)
    if not np.ptp(given):
        return np.zeros((features.of_answers.shape[1] + 1,) * 2)
    answers, questions = _marks(features.unit[rows]), _marks(features.block[rows])
    shared = SHARED * answers @ answers.T + _DIFFICULTY * questions @ questions.T
    noise = NOISE / 2 * (shared + (1 - SHARED) * sparse.eye_array(len(rows)))
    likings = (given - given.mean()) / given.std() * _LABEL_SPREAD
    values = np.column_stack([np.ones(len(rows)), features.of_answers[rows], likings])
    products = values.T @ splu(noise.tocsc()).solve(values)
    return np.asarray(products[1:, 1:] - np.outer(products[0, 1:], products[0, 1:]) / products[0, 0])


def _marks(codes: Codes) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))


@lru_cache(maxsize=8)
def _randoms(width: int, count: int) -> tuple[Floats, Floats]:
    """Each draw has its mirror image, of the same kind, so that their mean has next to no error."""
    random, half = np.random.default_rng(2), count // 2
    normals = random.standard_normal((width, half))
    uniforms = (random.permutation(half) + 0.5) / half
    return np.hstack([normals, -normals]), np.tile(uniforms, 2)


@dataclass(frozen=True, eq=False, kw_only=True)
class UsersRanking(Ranking):
    """The main group's standings, draws and differences are the user's. All else is still the panel's."""

    estimates: dict[str, Floats]  # by contestant: its worth under each draw of the user's taste

    def difference(self, a: str, b: str) -> Difference:
        panels = super().difference(a, b)
        if a not in self.estimates:
            return panels
        gaps = self.estimates[a] - self.estimates[b]
        gap = float(gaps.mean())
        if panels.low is None:
            return replace(panels, gap=gap)
        reach = math.hypot(panels.gap - panels.low, _DEVIATIONS * gaps.std())
        return Difference(gap, gap - reach, gap + reach, panels.questions)


def users_ranking(panel: Ranking, features: Features, taste: Taste) -> UsersRanking:
    assert panel.answers
    estimates, draws = worth(features, taste)
    names = [standing.model for standing in panel.main_group]
    # Ratings tell of gaps only. So the mean is the panel's, unless the scores would then leave its scale.
    floor, ceiling = _bounds(panel, panel.answers, features.scale)
    squeeze = min(1.0, (ceiling - floor) / max(np.ptp(estimates.mean(axis=1)), 1e-12))
    estimates = estimates * squeeze
    draws = doubting_leads(draws * squeeze, [name in panel.lacking for name in names])
    gaps = estimates.mean(axis=1)
    level = np.mean([standing.score for standing in panel.main_group])
    scores = gaps + np.clip(level, floor - gaps.min(), ceiling - gaps.max())
    standings = list(_standings(panel, features, scores.round(9), estimates, draws))
    order = np.argsort([standing.rank for standing in standings], kind="stable")
    own: dict[str, Any] = {
        "standings": (*(standings[i] for i in order), *panel.standings[len(names) :]),
        "draws": None if panel.draws is None else draws[order],
        "estimates": dict(zip(names, estimates, strict=True)),
    }
    return UsersRanking(**{field.name: getattr(panel, field.name) for field in fields(panel)} | own)


def _bounds(panel: Ranking, answers: AnswerFit, unit: float) -> tuple[float, float]:
    """Returns the points that the panel used, and some room below where it gave all the same."""
    used = np.concatenate([answers.grades, [standing.score for standing in panel.main_group]])
    return min(used.min(), used.max() - 2 * unit), used.max()


def _standings(
    panel: Ranking, features: Features, scores: Floats, estimates: Floats, draws: Floats
) -> Iterator[Standing]:
    """Yields the user's standings, whose intervals are the panel's, widened by the doubt about the user's taste."""
    assert panel.fit
    assert panel.answers
    fit, covariance, chances = panel.fit, np.cov(estimates), chances_of_best(draws)
    own, listed = covariance.diagonal(), shortlist(chances)
    floor, ceiling = (0.0, TOP) if panel.answers.in_letters else (-math.inf, math.inf)
    if fit.is_measured:
        from_taste = for_all_pairs(len(own)) * np.sqrt(np.maximum(own[:, None] + own - 2 * covariance, 0))
        wins = scores[:, None] - scores > np.hypot(least_gaps(fit, features.members), from_taste)
        wins[:, listed] = False
    for place, (standing, i) in enumerate(zip(panel.main_group, features.members, strict=True)):
        score = float(scores[place])
        standing = replace(standing, score=score, rank=1 + int((scores > score).sum()))
        if not fit.is_measured:
            yield standing
            continue
        from_panel = t_quantile(fit.score_df[i]) * math.sqrt(fit.score_variances[i])
        reach = math.hypot(from_panel, _DEVIATIONS * math.sqrt(own[place]))
        yield replace(
            standing,
            low=max(floor, score - reach),
            high=min(ceiling, score + reach),
            best_rank=1 + int(wins[:, place].sum()),
            worst_rank=len(own) - int(wins[place].sum()),
            chance_best=float(chances[place]),
            shortlisted=place in listed,
        )
