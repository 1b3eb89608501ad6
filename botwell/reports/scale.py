"""How a run's figures are worded, so that each has one form in every report.

Scores are in grade points or, where checks alone decide, percentages. The analysis has only points.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from botwell.analysis.limits import Breach
from botwell.analysis.peer.ranking import Difference
from botwell.analysis.results import Results
from botwell.grading.letters import STEP, nearest_letter, points
from botwell.reports.document import Number, number, span

Tone = Literal["choice", "pass", "fail", "open"]  # The page gives each a colour and a sign.
LIMIT_NAMES = {"latency": "response time", "first_token": "time to first token", "cost": "cost"}
_PASS = points("A")
_STEPS = {0.5: "half the step", 1.0: "the step", 2.0: "twice the step"}
_LEAST_FOR_A_DECIMAL = 200  # With so many questions, one failure would round to 100%.
_MOST_DECIMALS = 6


@dataclass(frozen=True)
class Scale:
    """Words a run's figures. Its methods take scores and gaps in grade points."""

    in_percent: bool = False
    decimals: int = 0  # A percentage has this many.
    extra_decimals: int = 0  # A gap has this many more than usual.
    price_decimals: int = 2

    @property
    def pattern(self) -> str:
        return f".{self.decimals}%" if self.in_percent else ".2f"

    @property
    def unit(self) -> str:
        return "percentage points" if self.in_percent else "grade points"

    def value(self, score: float) -> float:
        """Returns a score as it is plotted or sorted: in points, or as a share."""
        return min(1.0, max(0.0, score / _PASS)) if self.in_percent else score

    def score(self, score: float) -> Number:
        return number(self.value(score), self.pattern)

    def interval(self, low: float | None, high: float | None) -> Number:
        return span(low and self.value(low), high and self.value(high), self.pattern)

    def grade(self, score: float) -> str:
        """Words a score, as in 'B+' or '83%'."""
        return self.score(score).text if self.in_percent else nearest_letter(score, split=False)

    def mark(self, score: float) -> str:
        """Words one answer's score, as in 'A-/B+' or 'pass'."""
        return ("pass" if score else "fail") if self.in_percent else nearest_letter(score)

    def gap(self, gap: float | None, sign: str = "+") -> Number:
        return number(gap and self._units(gap), sign + self._gap_pattern)

    def gap_interval(self, low: float | None, high: float | None) -> Number:
        return span(self.gap(low).value, self.gap(high).value, "+" + self._gap_pattern)

    def difference(self, difference: Difference) -> str:
        """Words a gap, as in '-0.75 points (95% interval -0.90 to -0.60)'."""
        size = f"{self.gap(difference.gap)} {self.unit.removeprefix('grade ')}"
        interval = self.gap_interval(difference.low, difference.high)
        return size if difference.low is None else f"{size} (95% interval {interval})"

    def bound(self, gap: float) -> str:
        """Words a limit that the user set, as in '0.15' or '3.75 percentage points'."""
        return f"{self._units(gap):zg} {self.unit}" if self.in_percent else f"{gap:zg}"

    def margin(self, margin: float) -> str:
        """Words a margin, as in '0.15 points (half the step from A- to A)' or '3.75 percentage points'."""
        if self.in_percent:
            return self.bound(margin)
        steps = round(margin / STEP, 2)
        size = _STEPS.get(steps, f"{steps:.2g} times the step")
        return f"{margin:g} points ({size} from A- to A)" if margin else "0 points"

    def price(self, cost: float) -> Number:
        """Shows the cost of one answer as that of 1,000, which is easier to read."""
        return Number(1000 * cost, f"${1000 * cost:,.{self.price_decimals}f}")

    def breach(self, breach: Breach) -> str:
        """Words every limit that a contestant breaks, to follow its name."""
        return "; it also ".join(map(self._one_breach, (breach, *breach.others)))

    def _one_breach(self, breach: Breach) -> str:
        name, value, allowed = LIMIT_NAMES[breach.limit], breach.value, breach.allowed
        if value is None:
            return f"has no known {name}, and so is not within the limit"
        doubt = "" if breach.is_clear else " (on too few answers to be sure)"
        if breach.limit == "cost":
            pattern = f",.{decimals_above(allowed, [value], self.price_decimals)}f"
            return (
                f"costs ${value:{pattern}} for 1,000 answers, over the limit of ${allowed:{pattern}}{doubt}"
            )
        return f"has a {name} of {seconds_against(allowed, value)} s, over the limit of {allowed:g} s{doubt}"

    @property
    def _gap_pattern(self) -> str:
        return f".{(1 if self.in_percent else 2) + self.extra_decimals}f"

    def _units(self, gap: float) -> float:
        return 100 * max(-1, min(1, gap / _PASS)) if self.in_percent else gap


def scale_of(results: Results) -> Scale:
    """Returns the run's scale. All its prices have cents, and more digits where one of them needs more."""
    questions = sum(len(domain.questions) for domain in results.domains)
    prices = {name: 1000 * cost for name, cost in results.spending.per_answer.items()}
    # The recommended price gets two significant digits, which it has once a twentieth of it rounds above zero.
    twentieth = prices.get(results.recommendation.choice or "", 0) / 20
    least = decimals_above(0, [*prices.values(), twentieth], 2)
    return Scale(
        in_percent=not results.has_graders,
        decimals=1 if questions >= _LEAST_FOR_A_DECIMAL else 0,
        price_decimals=decimals_above(results.run.setup.settings.max_cost, prices.values(), least),
    )


def decimals_above(limit: float | None, values: Collection[float], least: int) -> int:
    """Returns the fewest decimals at which every value that is over the limit also reads as over it."""
    over = [value for value in values if round(value, 9) > (limit or 0)]
    for decimals in range(least, _MOST_DECIMALS):
        if all(round(value, decimals) > round(limit or 0, decimals) for value in over):
            return decimals
    return _MOST_DECIMALS


def seconds_against(limit: float | None, seconds: float) -> Number:
    """Shows a time with one decimal, or more where it would read as nothing, or as within a limit that it is over."""
    return number(seconds, f".{decimals_above(limit, [seconds], decimals_above(0, [seconds], 1))}f")


def chance(share: float) -> Number:
    """Words a chance. No finite run makes anything certain."""
    if share > 0.99:
        return Number(share, "over 99%")
    return Number(share, "under 1%" if share < 0.01 else f"{share:.0%}")


@dataclass(frozen=True)
class Gauge:
    """The page draws this as a gap's interval, against the line that the whole interval must clear."""

    name: str
    word: str  # This is the result, such as "worse".
    tone: Tone
    difference: Difference  # It must have an interval.
    line: float
    scale: Scale

    def place(self, gap: float) -> float:
        """Returns how far along the axis a gap lies, as a percentage. Both ends keep room for a label."""
        shown = (self.difference.low or 0, self.difference.high or 0, self.line, 0)
        middle, width = (min(shown) + max(shown)) / 2, max(shown) - min(shown) or 1
        return round(50 + 64 * (gap - middle) / width, 1)
