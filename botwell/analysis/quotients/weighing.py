"""From components to a ranked Boswell Quotient, and how far other weights would move the ranks."""

from dataclasses import dataclass
from itertools import product

import pandas as pd

from botwell.wording import listed

_WEIGHT_FACTORS = (0.5, 1, 2)
_LACKS = {
    "performance": "grades received",
    "evaluation": "grades given",
    "efficiency": "timings",
    "empathy": "grades in the companion domain, which a run with --quotient equal collects",
    "normalized_median": "grades received",
    "accuracy": "grades received",
    "consistency": "grades from two graders",
    "user_friendliness": "a record of time-outs and busy replies, or a sheet's cell for it",
    "truthfulness": "an answer to the identity question, which --quotient paper asks, or a sheet's cell for it",
}


@dataclass(frozen=True)
class Score:
    value: float
    rank: int
    components: dict[str, float]
    best_rank: int  # under other reasonable weights
    worst_rank: int


@dataclass(frozen=True)
class Quotients:
    kind: str
    top: float  # of the scale: 100, or the points of an A+
    decimals: int
    weights: dict[str, float]
    scores: dict[str, Score]  # best first
    unscored: dict[str, str]  # model: why
    notes: tuple[str, ...]


def label(component: str) -> str:
    return component.replace("user_", "user-").replace("_", " ")


def usable_weights(components: pd.DataFrame, weights: dict[str, float]) -> tuple[dict[str, float], list[str]]:
    """The weights without the components that nobody has, and a note for each of those."""
    absent = [name for name, weight in weights.items() if weight and components[name].isna().all()]
    kept = {name: weight for name, weight in weights.items() if weight and name not in absent}
    notes = [
        f"{label(name).capitalize()} is left out for every model: the data lacks {_LACKS[name]}."
        for name in absent
    ]
    return {name: weight / sum(kept.values()) for name, weight in kept.items()}, notes


def incomplete(components: pd.DataFrame, weights: dict[str, float]) -> dict[str, str]:
    """Why models get no Quotient. Scoring them on what is left would let them gain from their failures."""
    reasons = {}
    for model, row in components.iterrows():
        if lacking := [name for name in weights if pd.isna(row[name])]:
            needs = listed(dict.fromkeys(_LACKS[name] for name in lacking))
            reasons[model] = f"it has no {listed(map(label, lacking))}, for lack of {needs}"
        elif not weights:
            reasons[model] = "no component could be measured"
    return reasons


def weighted_mean(components: pd.DataFrame, weights: dict[str, float]) -> pd.Series:
    """Over the components that each model has. Summed in order, so that stored roundings come back."""
    total = sum(components[name].fillna(0) * weight for name, weight in weights.items())
    return total / sum(components[name].notna() * weight for name, weight in weights.items())


def ranked(
    values: pd.Series, components: pd.DataFrame, weights: dict[str, float], kind: str
) -> dict[str, Score]:
    """Equal values share a rank, except under `original`, where they keep their order."""
    if values.empty:
        return {}
    ranks = _ranks(values, "first" if kind == "original" else "min")
    components = components.loc[values.index]
    others = pd.concat(
        [ranks]
        + [
            _ranks(
                weighted_mean(
                    components, {n: w * f for (n, w), f in zip(weights.items(), factors, strict=True)}
                ),
                "min",
            )
            for factors in product(_WEIGHT_FACTORS, repeat=len(weights))
        ],
        axis=1,
    )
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
