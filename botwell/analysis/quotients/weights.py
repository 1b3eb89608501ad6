"""Each Quotient's components and their weights."""

import math
import re

from botwell.errors import InputError

_CLASSIC = ("performance", "evaluation", "efficiency")
_WITH_EMPATHY = (*_CLASSIC, "empathy")
_PAPER = ("normalized_median", "accuracy", "consistency", "user_friendliness", "truthfulness")

PAPER_WEIGHTINGS = ((40, 20, 20, 10, 10), (60, 20, 20), (60, 30, 10))
_DEFAULT = {
    "classic": (50, 30, 20),
    "equal": (25, 25, 25, 25),
    "paper": PAPER_WEIGHTINGS[0],
    "original": (50, 30, 20),
}
_COMPONENTS: dict[str, list[tuple[str, ...]]] = {
    "classic": [_CLASSIC],
    "equal": [_WITH_EMPATHY],
    "paper": [_PAPER, _PAPER[:3]],
    "original": [_CLASSIC, _WITH_EMPATHY],
}


def parse_weights(text: str) -> tuple[float, ...]:
    try:
        weights = tuple(float(part.strip(" %")) for part in re.split("[:/,]", text))
    except ValueError:
        weights = ()
    if not 0 < sum(weights) < math.inf or min(weights) < 0:
        raise InputError(f"give numbers from 0 up, not all 0, such as 5:3:2, not {text!r}")
    return weights


def shares(quotient: str, weights: tuple[float, ...] | None = None) -> dict[str, float]:
    """Each component's share of the Quotient."""
    weights = weights or _DEFAULT[quotient]
    for names in _COMPONENTS[quotient]:
        if len(names) == len(weights):
            return {name: weight / sum(weights) for name, weight in zip(names, weights, strict=True)}
    expected = " or ".join(":".join(names) for names in _COMPONENTS[quotient])
    raise InputError(f"--weights has {len(weights)} numbers, but the {quotient} Quotient takes {expected}.")
