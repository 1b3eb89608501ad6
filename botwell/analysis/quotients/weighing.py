"""From components to a ranked Boswell Quotient, in one domain and across several."""

from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from itertools import product

import pandas as pd

from botwell.analysis.quotients.schemes import Component, Scheme
from botwell.grading import letters
from botwell.wording import grouped, listed

_WEIGHT_FACTORS = (0.5, 1, 2)
# Both are in hundredths of the Quotient's scale.
STEADY_ABOVE = 85
SPECIALIST_ABOVE = 10
_MOST_NAMED = 3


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
    decimals: int
    weights: dict[str, float]
    scores: dict[str, Score]  # best first
    unscored: dict[str, str]  # It says why a model has no Quotient.
    notes: list[str]

    @property
    def top(self) -> float:
        """Returns the top of the scale, which is 100 or the points of an A+."""
        return 4 + self.scheme.step if self.scheme.in_grade_points else 100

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


def weigh(
    components: pd.DataFrame, weights: dict[str, float], scheme: Scheme, notes: list[str], decimals: int
) -> Quotients:
    """Returns each model's Quotient, given a row of components for each."""
    values, unscored = weighted_mean(components, weights), {}
    for model, row in components.iterrows():
        lacking = [scheme.component(name) for name in weights if pd.isna(row[name])]
        # To score a model on what is left would let it gain from its failures, as the original tool does.
        if lacking and not scheme.as_stored:
            needs = listed(dict.fromkeys(part.needs for part in lacking))
            unscored[model] = (
                f"{listed(part.label for part in lacking)} cannot be measured, for lack of {needs}"
            )
        elif pd.isna(values[model]):
            unscored[model] = "no component could be measured"
    values = values.drop(list(unscored))
    if not scheme.in_grade_points:
        values = values.map(lambda value: round(value, decimals))
    return Quotients(scheme, decimals, weights, _ranked(values, components, weights, scheme), unscored, notes)


def weighted_mean(components: pd.DataFrame, weights: dict[str, float]) -> pd.Series:
    """Averages the components that each model has. They are summed in order, to reproduce stored roundings."""
    total = weight_known = pd.Series(0.0, components.index)
    for name, weight in weights.items():
        total = total + components[name].fillna(0) * weight
        weight_known = weight_known + components[name].notna() * weight
    return total / weight_known


def _ranked(
    values: pd.Series, components: pd.DataFrame, weights: dict[str, float], scheme: Scheme
) -> dict[str, Score]:
    """Ranks the models, also under other weights. Equal values share a rank, but for the original tool's scheme."""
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


@dataclass(frozen=True)
class DomainSpread:
    """Holds how much one model's Quotient varies over two or more domains."""

    consistency: float  # 100 less the range
    best_domain: str
    worst_domain: str
    gap: float  # from its best domain to the mean of its others


@dataclass(frozen=True)
class Across:
    """Holds the Quotients of several domains, and who is steady or a specialist among them."""

    quotients: Quotients  # the mean over domains
    by_domain: dict[str, Quotients]
    spreads: dict[str, DomainSpread]
    steady: tuple[str, ...]
    specialists: tuple[str, ...]

    def scores_of(self, model: str) -> dict[str, float]:
        return _scores_of(model, self.by_domain)


def across(by_domain: dict[str, Quotients]) -> Across:
    quotients = _mean_quotients(by_domain)
    scores = {model: _scores_of(model, by_domain) for model in quotients.scores}
    spreads = {model: _spread(own, quotients) for model, own in scores.items() if len(own) > 1}
    steady = [model for model, spread in spreads.items() if spread.consistency > STEADY_ABOVE]
    specialists = [
        model for model, spread in spreads.items() if 100 * spread.gap / quotients.top > SPECIALIST_ABOVE
    ]
    return Across(
        quotients,
        by_domain,
        spreads,
        tuple(sorted(steady, key=lambda model: -spreads[model].consistency)[:_MOST_NAMED]),
        tuple(sorted(specialists, key=lambda model: -spreads[model].gap)[:_MOST_NAMED]),
    )


def _mean_quotients(by_domain: dict[str, Quotients]) -> Quotients:
    parts = list(by_domain.values())
    scheme, decimals = parts[0].scheme, max(part.decimals for part in parts)
    models = dict.fromkeys(model for part in parts for model in (*part.scores, *part.unscored))
    unscored = {model: why for model in models if (why := _why_unscored(model, by_domain, scheme))}
    scores = {model: _scores_of(model, by_domain) for model in models if model not in unscored}
    means = {model: _mean(own, None if scheme.in_grade_points else decimals) for model, own in scores.items()}
    components = pd.DataFrame(
        {
            model: pd.DataFrame(p.scores[model].components for p in parts if model in p.scores).mean()
            for model in scores
        }
    ).T
    weightings = [part.weights for part in parts if part.scores] or [part.weights for part in parts]
    weights = pd.DataFrame(weightings).fillna(0).mean().to_dict()
    domains = grouped((note, domain) for domain, part in by_domain.items() for note in part.notes)
    notes = [
        note if len(where) == len(parts) else f"In {listed(where)}: {note}" for note, where in domains.items()
    ]
    if any(weighting != weightings[0] for weighting in weightings):
        notes.append("The domains' Quotients have different weights; the mean weights are shown.")
    if len({len(own) for own in scores.values()}) > 1:
        notes.append("Models took part in different domains, so their mean Quotients are not like for like.")
    table = _ranked(pd.Series(means, dtype=float), components.reindex(columns=list(weights)), weights, scheme)
    return Quotients(scheme, decimals, weights, table, unscored, notes)


def _why_unscored(model: str, by_domain: dict[str, Quotients], scheme: Scheme) -> str | None:
    """Says why a model has no mean Quotient. A mean without the domains where it failed would reward that."""
    failed = [domain for domain, part in by_domain.items() if model in part.unscored and part.scores]
    if not _scores_of(model, by_domain) or (failed and not scheme.as_stored):
        return f"it has none in {listed(failed or by_domain)}"
    return None


def _scores_of(model: str, by_domain: dict[str, Quotients]) -> dict[str, float]:
    return {domain: part.scores[model].value for domain, part in by_domain.items() if model in part.scores}


def _mean(scores: dict[str, float], decimals: int | None) -> float:
    """Averages in decimal, where a mean of exactly 85.15 rounds to 85.2 whatever the order of its terms."""
    mean = sum(Decimal(repr(score)) for score in scores.values()) / Decimal(len(scores))
    return float(mean if decimals is None else mean.quantize(Decimal(10) ** -decimals, ROUND_HALF_UP))


def _spread(scores: dict[str, float], quotients: Quotients) -> DomainSpread:
    best, worst = max(scores, key=scores.__getitem__), min(scores, key=scores.__getitem__)
    # The original drops every score that equals the best, which inflates the gap.
    if quotients.scheme.as_stored:
        others = [score for score in scores.values() if score != scores[best]]
    else:
        others = [score for domain, score in scores.items() if domain != best]
    consistency = 100 - 100 * (scores[best] - scores[worst]) / quotients.top
    return DomainSpread(round(consistency, 2), best, worst, scores[best] - sum(others) / (len(scores) - 1))
