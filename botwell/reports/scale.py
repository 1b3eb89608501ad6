"""How scores are shown: in grade points or, where checks alone decide, as percentages. The analysis has only points."""

from dataclasses import dataclass

from botwell.analysis.peer.ranking import Difference
from botwell.analysis.results import Results
from botwell.grading.letters import STEP, nearest_letter, points
from botwell.reports.document import Number, number, span

PASS = points("A")
_STEPS = {0.5: "half the step", 1.0: "the step", 2.0: "twice the step"}
_LEAST_FOR_A_DECIMAL = 200  # With so many questions, one failure would round to 100%.


@dataclass(frozen=True)
class Scale:
    """Every method takes grade points."""

    in_percent: bool = False
    decimals: int = 0  # of a percentage
    extra_decimals: int = 0  # of a gap

    @property
    def pattern(self) -> str:
        return f".{self.decimals}%" if self.in_percent else ".2f"

    @property
    def unit(self) -> str:
        return "percentage points" if self.in_percent else "grade points"

    def value(self, score: float) -> float:
        """Returns a score as it is plotted or sorted: in points, or as a share."""
        return min(1.0, max(0.0, score / PASS)) if self.in_percent else score

    def score(self, score: float) -> Number:
        return number(self.value(score), self.pattern)

    def interval(self, low: float | None, high: float | None) -> Number:
        return (
            number(None)
            if low is None or high is None
            else span(self.value(low), self.value(high), self.pattern)
        )

    def grade(self, score: float) -> str:
        """Words a score, as in 'B+' or '83%'."""
        return self.score(score).text if self.in_percent else nearest_letter(score, split=False)

    def mark(self, score: float) -> str:
        """Words one answer's score, as in 'A-/B+' or 'pass'."""
        return ("pass" if score else "fail") if self.in_percent else nearest_letter(score)

    def gap(self, gap: float | None, sign: str = "+") -> Number:
        return number(gap and self._units(gap), sign + self._gap_pattern)

    def gap_interval(self, low: float | None, high: float | None) -> Number:
        return span(low and self._units(low), high and self._units(high), "+" + self._gap_pattern)

    def size(self, gap: float, sign: str = "") -> str:
        """Words a gap, as in '0.75 points' or '18.8 percentage points'."""
        return f"{self.gap(gap, sign)} {self.unit.removeprefix('grade ')}"

    def difference(self, difference: Difference) -> str:
        """Words a gap, as in '-0.75 points (95% interval -0.90 to -0.60)'."""
        interval = self.gap_interval(difference.low, difference.high)
        return self.size(difference.gap, "+") + (
            "" if difference.low is None else f" (95% interval {interval})"
        )

    def bound(self, gap: float) -> str:
        """Words a limit that the user set, as in '0.15' or '3.75 percentage points'."""
        return f"{self._units(gap):zg} {self.unit}" if self.in_percent else f"{gap:zg}"

    def margin(self, margin: float) -> str:
        """Words a margin, as in '0.15 points (half the step from A- to A)' or '3.75 percentage points'."""
        if self.in_percent:
            return self.bound(margin)
        steps = round(margin / STEP, 2)
        size = _STEPS.get(steps, f"{steps:.0%} of the step" if steps < 1 else f"{steps:.2g} times the step")
        return f"{margin:g} points ({size} from A- to A)" if margin else "0 points"

    @property
    def _gap_pattern(self) -> str:
        return f".{(1 if self.in_percent else 2) + self.extra_decimals}f"

    def _units(self, gap: float) -> float:
        return 100 * gap / PASS if self.in_percent else gap


def scale_of(results: Results) -> Scale:
    questions = sum(len(domain.questions) for domain in results.domains)
    return Scale(not results.has_graders, decimals=int(questions >= _LEAST_FOR_A_DECIMAL))
