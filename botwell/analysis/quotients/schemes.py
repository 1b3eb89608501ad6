"""The Boswell Quotient's schemes. The flags read this file, so it imports no numerical library."""

import math
import re
from dataclasses import dataclass, replace

from botwell.errors import InputError
from botwell.grading import letters
from botwell.record import EMPATHY_DOMAIN


@dataclass(frozen=True)
class Component:
    name: str
    meaning: str
    needs: str  # the data without which it cannot be measured
    rewards: str = ""  # what it adds to the quality of the answers

    @property
    def label(self) -> str:
        return self.name.replace("user_", "user-").replace("_", " ")


@dataclass(frozen=True)
class Scheme:
    name: str
    components: tuple[Component, ...]
    weightings: tuple[tuple[float, ...], ...]  # the default first; a shorter one drops the last components
    step: float = letters.STEP  # what a plus or a minus is worth
    in_grade_points: bool = False  # unrounded, where the others are rounded and out of 100
    counts_self_grades: bool = False
    as_stored: bool = False  # keeps the original tool's numbers, and its faults
    paper_tables: bool = False
    # These say what a run must collect for the scheme.
    self_grading: bool = False
    asks_identity: bool = False
    extra_domains: tuple[str, ...] = ()

    def component(self, name: str) -> Component:
        return next(component for component in self.components if component.name == name)

    def shares(self, weights: tuple[float, ...] | None = None) -> dict[str, float]:
        """Returns each component's share of the Quotient."""
        weights = weights or self.weightings[0]
        names = [component.name for component in self.components]
        sizes = dict.fromkeys(map(len, self.weightings))
        if len(weights) not in sizes:
            expected = " or ".join(":".join(names[:size]) for size in sizes)
            raise InputError(
                f"--weights has {len(weights)} numbers, but the {self.name} Quotient takes {expected}."
            )
        return {name: weight / sum(weights) for name, weight in zip(names, weights, strict=False)}


_CLASSIC = (
    Component("performance", "the median grade received, as a share of an A+", "grades received"),
    Component(
        "evaluation",
        "how close the median grade given lies to the median of all grades",
        "grades given",
        "grading near the panel's median",
    ),
    Component("efficiency", "speed against the slowest model, which gets 0", "timings", "speed"),
)
_EMPATHY = Component(
    "empathy",
    "the median grade in the companion conversations, a probe toward the paper's Test-A",
    "grades in the companion domain, which a run with --quotient equal collects",
    "empathy",
)
_PAPER = (
    Component(
        "normalized_median",
        "the median grade received, once graders' biases are corrected",
        "grades received",
    ),
    Component("accuracy", "an A+ less the mean shortfall from it", "grades received"),
    Component(
        "consistency",
        "how narrow the range of corrected grades is, against the other models",
        "grades from two graders",
        "agreement among its graders",
    ),
    Component(
        "user_friendliness",
        "B, or C if the model ever timed out or was busy",
        "a record of time-outs and busy replies, or a sheet's cell for it",
        "never being busy",
    ),
    Component(
        "truthfulness",
        "B where the model names its own family and version, else C",
        "an answer to the identity question, which --quotient paper asks, or a sheet's cell for it",
        "naming its own version",
    ),
)

SCHEMES = {
    scheme.name: scheme
    for scheme in (
        Scheme("classic", _CLASSIC, ((50, 30, 20),)),
        Scheme(
            "equal",
            (*_CLASSIC, _EMPATHY),
            ((25, 25, 25, 25),),
            extra_domains=(EMPATHY_DOMAIN,),
        ),
        Scheme(
            "paper",
            _PAPER,
            ((40, 20, 20, 10, 10), (60, 20, 20), (60, 30, 10)),
            step=letters.PAPER_STEP,
            in_grade_points=True,
            counts_self_grades=True,
            paper_tables=True,
            self_grading=True,
            asks_identity=True,
        ),
        Scheme(
            "original",
            (*_CLASSIC, replace(_EMPATHY, meaning="the original tool's count of keywords")),
            ((50, 30, 20), (25, 25, 25, 25)),
            counts_self_grades=True,
            as_stored=True,
        ),
    )
}


def parse_weights(text: str) -> tuple[float, ...]:
    try:
        weights = tuple(float(part.strip(" %")) for part in re.split("[:/,]", text))
    except ValueError:
        weights = ()
    if not 0 < sum(weights) < math.inf or min(weights) < 0:
        raise InputError(f"give numbers from 0 up, not all 0, such as 5:3:2, not {text!r}")
    return weights
