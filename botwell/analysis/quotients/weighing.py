"""From components to a ranked Boswell Quotient, and how far other weights would move the ranks."""

from dataclasses import dataclass
from itertools import product

import pandas as pd

from botwell.analysis.quotients.schemes import Component, Scheme
from botwell.grading import letters
from botwell.wording import listed

_WEIGHT_FACTORS = (0.5, 1, 2)


@dataclass(frozen=True)
class Score:
    value: float
    rank: int
    components: dict[str, float]
    best_rank: int  # under other reasonable weights
    worst_rank: int


@dataclass(frozen=True)
class Quotients:
    scheme: Scheme
    top: float  # of the scale: 100, or the points of an A+
    decimals: int
    weights: dict[str, float]
    scores: dict[str, Score]  # best first
    unscored: dict[str, str]  # model: why
    notes: tuple[str, ...]

    @property
    def components(self) -> list[Component]:
        """Returns the components that count, in the order of `weights`."""
        return [self.scheme.component(name) for name in self.weights]

    def heading(self, component: Component) -> str:
        return f"{component.label.capitalize()} ({100 * self.weights[component.name]:.3g}%)"

    def letter(self, value: float) -> str:
        if self.scheme.in_grade_points:
            return letters.nearest_letter(value, self.scheme.step)
        return letters.letter_for_percent(value)


def usable_weights(
    components: pd.DataFrame, weights: dict[str, float], scheme: Scheme
) -> tuple[dict[str, float], list[str]]:
    """Returns the weights without the components that nobody has, and a note for each of those."""
    absent = [name for name, weight in weights.items() if weight and components[name].isna().all()]
    kept = {name: weight for name, weight in weights.items() if weight and name not in absent}
    notes = [
        f"{component.label.capitalize()} is left out for every model: the data lacks {component.needs}."
        for component in map(scheme.component, absent)
    ]
    return {name: weight / sum(kept.values()) for name, weight in kept.items()}, notes


def incomplete(components: pd.DataFrame, weights: dict[str, float], scheme: Scheme) -> dict[str, str]:
    """Says why models get no Quotient. Scoring them on what is left would let them gain from their failures."""
    reasons = {}
    for model, row in components.iterrows():
        if lacking := [scheme.component(name) for name in weights if pd.isna(row[name])]:
            needs = listed(dict.fromkeys(component.needs for component in lacking))
            reasons[model] = (
                f"{listed(component.label for component in lacking)} cannot be measured, for lack of {needs}"
            )
        elif not weights:
            reasons[model] = "no component could be measured"
    return reasons


def weighted_mean(components: pd.DataFrame, weights: dict[str, float]) -> pd.Series:
    """Averages the components that each model has. They are summed in order, to reproduce stored roundings."""
    total = sum(components[name].fillna(0) * weight for name, weight in weights.items())
    return total / sum(components[name].notna() * weight for name, weight in weights.items())


def ranked(
    values: pd.Series, components: pd.DataFrame, weights: dict[str, float], scheme: Scheme
) -> dict[str, Score]:
    """Equal values share a rank, except in the original tool's scheme, where they keep their order."""
    if values.empty:
        return {}
    ranks = _ranks(values, "first" if scheme.as_stored else "min")
    components = components.loc[values.index]
    varied = product(*([weight * factor for factor in _WEIGHT_FACTORS] for weight in weights.values()))
    means = (weighted_mean(components, dict(zip(weights, weighting, strict=True))) for weighting in varied)
    others = pd.concat([ranks, *(_ranks(mean, "min") for mean in means)], axis=1)
    best, worst = others.min(axis=1), others.max(axis=1)
    return {
        model: Score(
            float(values[model]),
            int(rank),
            components.loc[model].dropna().to_dict(),
            int(best[model]),
            int(worst[model]),
        )
        for model, rank in ranks.sort_values(kind="stable").items()
    }


def _ranks(values: pd.Series, ties: str) -> pd.Series:
    return values.round(9).rank(ascending=False, method=ties)
