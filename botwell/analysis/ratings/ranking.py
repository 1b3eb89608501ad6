"""The ranking by the user's standard. It is a `Ranking`, so whatever decides on the panel's can decide on it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from botwell.analysis.peer.answer_fit import AnswerFit
from botwell.analysis.peer.least_squares import Floats
from botwell.analysis.peer.ranking import Difference, Ranking, Standing, doubting_leads, least_gaps
from botwell.analysis.peer.uncertainty import chances_of_best, for_all_pairs, shortlist, t_quantile
from botwell.analysis.ratings.features import Features
from botwell.analysis.ratings.taste import Taste, worth
from botwell.grading.letters import TOP

_DEVIATIONS = 1.96  # in half of a 95% interval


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
