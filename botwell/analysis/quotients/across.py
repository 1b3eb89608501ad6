"""The Boswell Quotient across domains: who is steady, and who is a specialist."""

from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal

import pandas as pd

from botwell.analysis.quotients.schemes import Scheme
from botwell.analysis.quotients.weighing import Quotients, ranked
from botwell.wording import grouped, listed

# Both in hundredths of the Quotient's scale.
STEADY_ABOVE = 85
SPECIALIST_ABOVE = 10
_MOST_NAMED = 3


@dataclass(frozen=True)
class DomainSpread:
    """One model's Quotients in two or more domains."""

    consistency: float  # 100 less the range
    best_domain: str
    worst_domain: str
    gap: float  # from its best domain to the mean of its others


@dataclass(frozen=True)
class Across:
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
    scheme, top, decimals = parts[0].scheme, parts[0].top, max(part.decimals for part in parts)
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
    notes = _domains_notes(by_domain)
    if any(weighting != weightings[0] for weighting in weightings):
        notes.append("The domains' Quotients have different weights; the mean weights are shown.")
    if len({len(own) for own in scores.values()}) > 1:
        notes.append("Models took part in different domains, so their mean Quotients are not like for like.")
    table = ranked(pd.Series(means, dtype=float), components.reindex(columns=list(weights)), weights, scheme)
    return Quotients(scheme, top, decimals, weights, table, unscored, tuple(notes))


def _why_unscored(model: str, by_domain: dict[str, Quotients], scheme: Scheme) -> str | None:
    """A mean without the domains in which a model failed would reward the failure."""
    failed = [domain for domain, part in by_domain.items() if model in part.unscored and part.scores]
    if not _scores_of(model, by_domain) or (failed and not scheme.as_stored):
        return f"it has none in {listed(failed or by_domain)}"
    return None


def _domains_notes(by_domain: dict[str, Quotients]) -> list[str]:
    """Returns each note once, and names its domains unless it holds for all."""
    domains = grouped((note, domain) for domain, part in by_domain.items() for note in part.notes)
    return [
        note if len(where) == len(by_domain) else f"In {listed(where)}: {note}"
        for note, where in domains.items()
    ]


def _scores_of(model: str, by_domain: dict[str, Quotients]) -> dict[str, float]:
    return {domain: part.scores[model].value for domain, part in by_domain.items() if model in part.scores}


def _mean(scores: dict[str, float], decimals: int | None) -> float:
    """Averages in decimal, where a mean of exactly 85.15 rounds to 85.2 whatever the order of its terms."""
    mean = sum(Decimal(repr(score)) for score in scores.values()) / Decimal(len(scores))
    return float(mean if decimals is None else mean.quantize(Decimal(10) ** -decimals, ROUND_HALF_UP))


def _spread(scores: dict[str, float], quotients: Quotients) -> DomainSpread:
    best, worst = max(scores, key=scores.__getitem__), min(scores, key=scores.__getitem__)
    # The original drops every score that equals the best, which inflates the gap.
    others = [
        s
        for domain, s in scores.items()
        if (s != scores[best] if quotients.scheme.as_stored else domain != best)
    ]
    consistency = 100 - 100 * (scores[best] - scores[worst]) / quotients.top
    return DomainSpread(round(consistency, 2), best, worst, scores[best] - sum(others) / (len(scores) - 1))
