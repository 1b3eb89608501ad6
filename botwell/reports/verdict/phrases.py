"""Figures in words, as every part of a verdict gives them."""

from botwell.analysis.limits import Breach
from botwell.models.efforts import effort_of
from botwell.record import Setup
from botwell.wording import dollars

LIMIT_NAMES = {"latency": "latency", "first_token": "time to first token", "cost": "cost"}


def chance(share: float) -> str:
    """Words a chance. No finite run makes anything certain."""
    return "over 99%" if share > 0.99 else "under 1%" if share < 0.01 else f"{share:.0%}"


def breach_in_words(breach: Breach) -> str:
    """Words all of a contestant's breaches, to follow its name."""
    return "; it also ".join(map(_one_breach, (breach, *breach.others)))


def _one_breach(breach: Breach) -> str:
    if breach.value is None:
        return f"has no known {LIMIT_NAMES[breach.limit]}, and so is not within the limit"
    doubt = "" if breach.is_clear else " (on too few answers to be sure)"
    if breach.limit == "cost":
        price, allowed = (dollars(amount, rough=True) for amount in (breach.value, breach.allowed))
        return f"costs {price} for 1,000 answers, over the limit of {allowed}{doubt}"
    took = f"{breach.value:.3g} s" + " to its first token" * (breach.limit == "first_token")
    return f"takes {took} at the 95th percentile, over the limit of {breach.allowed:g} s{doubt}"


def efforts(setup: Setup) -> dict[str, str]:
    """Returns the reasoning effort of each contestant whose model can think, where that is known."""
    models = {model.name: model for model in setup.models if model.reasons is not False}
    thinkers = ((c, models[c.model]) for c in setup.contestants if c.model in models)
    return {c.name: effort for c, model in thinkers if (effort := c.effort or effort_of(model, c.params))}
