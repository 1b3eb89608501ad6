"""A Bayesian linear model of the user's taste, in closed form.

    liking of an answer = a quality + b its author's quality + c length + offset[author] + noise

A choice measures a difference of two likings, and a label one liking. The prior is a mixture of kinds of user, so
the ratings also say how likely each kind is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from botwell.analysis.peer.least_squares import Codes, Floats
from botwell.analysis.peer.ranking import Ranking, doubting_leads, standings
from botwell.analysis.ratings.features import QUALITY, Features, Opinion
from botwell.wording import grouped

NOISE = 0.8  # This share of the variance of one choice is noise.
SHARED = 0.7  # This share of the noise belongs to the two answers, and returns when one is shown again.
_SIDES = {"left": 1.0, "tie": 0.0, "right": -1.0}
_LABEL_SPREAD = 0.8  # This is the standard deviation of a liking, where that of a choice is 1.
_DIFFICULTY = 0.5  # This is the variance of a question's effect on labels, relative to that of an answer.


@dataclass(frozen=True)
class _UserKind:
    """Describes one kind of user: how common it is, and the prior of its coefficients."""

    chance: float
    means: tuple[float, float]  # of a and b
    deviations: tuple[float, float, float, float]  # of a, b, c and each offset

    def prior(self, contestants: int) -> tuple[Floats, Floats]:
        means = np.pad(self.means, (0, 1 + contestants))
        return means, np.pad(self.deviations, (0, contestants - 1), "edge") ** 2


# These were chosen on public panels with human raters.
_ALIKE = _UserKind(0.7, (0.2, 0.2), (0.1, 0.1, 0.05, 0.05))
# To follow the panel more closely than people usually do is not to differ from it.
_VERY_ALIKE = _UserKind(0.1, (0.5, 0.1), (0.2, 0.15, 0.05, 0.05))
_DIFFERENT = _UserKind(0.2, (0.2, 0.2), (0.15, 0.25, 0.25, 0.25))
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
    # This table is [X y]' N⁻¹ [X y], so the ratings stand in its last row and column.
    products = np.zeros((features.of_answers.shape[1] + 1,) * 2)
    if choices:
        products += _choices(features, choices)
    for labels in files.values():
        if len({label.verdict for label in labels}) > 1:
            products += _labels(features, labels)
    information, pull = products[:-1, :-1], products[:-1, -1]
    width, count = len(pull), features.panel_draws.shape[1]
    posteriors, logs = [], np.zeros(len(_KINDS))
    for number, kind in enumerate(_KINDS):
        means, variances = kind.prior(len(features.members))
        covariance = np.linalg.inv(information + np.diag(1 / variances))
        surprise, root = pull - information @ means, np.linalg.cholesky(covariance)
        posteriors.append((means + covariance @ surprise, root))
        # This is the marginal likelihood, divided by that of coefficients which are all 0.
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
    usual_spread = max((features.of_answers @ usual).std(), usual[QUALITY])
    unit = usual.sum() * max(1.0, (features.of_answers @ taste.mean).std() / usual_spread)
    estimates = features.of_contestants @ taste.draws * features.scale / unit + features.auto_fails[:, None]
    return estimates, estimates + features.panel_draws - features.panel_draws.mean(axis=1, keepdims=True)


def _choices(features: Features, choices: Sequence[Opinion]) -> Floats:
    """Returns the products for choices between two answers. Those that show the same answer share its noise."""
    left, right = np.array([features.rows_of(choice) for choice in choices]).T
    sides = np.array([_SIDES[str(choice.verdict)] for choice in choices])
    sides /= np.sqrt((sides @ sides + 3) / (len(sides) + 4))  # Among many ties, a side counts for more.
    both = _one_hot(features.unit[np.concatenate([left, right])])
    shown = both[: len(left)] - both[len(left) :]
    noise = NOISE * (SHARED / 2 * shown @ shown.T + (1 - SHARED) * sparse.eye_array(len(left)))
    values = np.column_stack([features.of_answers[left] - features.of_answers[right], sides])
    return np.asarray(values.T @ splu(noise.tocsc()).solve(values))


def _labels(features: Features, labels: Sequence[Opinion]) -> Floats:
    """Returns the products for the labels of one file, whose rater's scale and severity are not known."""
    rows = np.array([features.rows_of(label)[0] for label in labels])
    given = np.array([label.verdict for label in labels], float)
    answers, questions = _one_hot(features.unit[rows]), _one_hot(features.block[rows])
    shared = SHARED * answers @ answers.T + _DIFFICULTY * questions @ questions.T
    noise = NOISE / 2 * (shared + (1 - SHARED) * sparse.eye_array(len(rows)))
    likings = (given - given.mean()) / given.std() * _LABEL_SPREAD
    values = np.column_stack([np.ones(len(rows)), features.of_answers[rows], likings])
    products = values.T @ splu(noise.tocsc()).solve(values)
    return np.asarray(products[1:, 1:] - np.outer(products[0, 1:], products[0, 1:]) / products[0, 0])


def _one_hot(codes: Codes) -> sparse.csr_array:
    """Returns a table with a row for each code, and a 1 in that code's column."""
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))


@lru_cache(maxsize=8)
def _randoms(width: int, count: int) -> tuple[Floats, Floats]:
    """Returns draws that each have a mirror image of the same kind, so that their mean has next to no error."""
    random, half = np.random.default_rng(2), count // 2
    normals = random.standard_normal((width, half))
    uniforms = (random.permutation(half) + 0.5) / half
    return np.hstack([normals, -normals]), np.tile(uniforms, 2)


def users_ranking(panel: Ranking, features: Features, taste: Taste) -> Ranking:
    """Returns the panel's ranking, with the main group's standings, draws and differences made the user's."""
    estimates, draws = worth(features, taste)
    names, scores = [row.model for row in panel.main_group], [row.score for row in panel.main_group]
    # Ratings tell only of gaps. So the mean is the panel's, unless the scores would then leave the range that the
    # panel used. Where the panel gave all the same grade, there is some room below that.
    used = np.concatenate([features.fit.answers.grades, scores])
    floor, ceiling = min(used.min(), used.max() - 2 * features.scale), used.max()
    squeeze = min(1.0, (ceiling - floor) / max(np.ptp(estimates.mean(axis=1)), 1e-12))
    estimates = estimates * squeeze
    gaps = estimates.mean(axis=1)
    level = np.clip(np.mean(scores), floor - gaps.min(), ceiling - gaps.max())
    draws = doubting_leads(draws * squeeze, [name in panel.lacking for name in names])
    measured = draws if features.fit.is_measured else None
    rows = list(standings(features.fit, features.members, gaps + level, measured, taste=np.cov(estimates)))
    order = np.argsort([row.rank for row in rows], kind="stable")
    return replace(
        panel,
        standings=(*(rows[i] for i in order), *panel.standings[len(names) :]),
        draws=None if measured is None else measured[order],
        by_taste=dict(zip(names, estimates, strict=True)),
    )
