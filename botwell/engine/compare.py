"""`compare`: whether a run shows one contestant to be better than another, or no worse."""

from dataclasses import astuple, dataclass, replace

from botwell.analysis.comparison import Comparison
from botwell.analysis.results import analyse
from botwell.engine.contestants import find_contestant
from botwell.engine.spec import RunSpec
from botwell.engine.stored import chosen_folder, open_to_read
from botwell.errors import InputError
from botwell.reports import verdict
from botwell.reports.document import Block
from botwell.reports.scale import Scale, scale_of
from botwell.reports.verdict.changes import to_settle
from botwell.wording import counted


@dataclass(frozen=True)
class Compared:
    """Holds the fields of `compare --json`. It is true where it passed."""

    a: str
    b: str
    gap: float | None
    low: float | None
    high: float | None
    questions: int | None
    margin: float | None
    passed: bool
    verdict: str
    missing: tuple[str, ...]
    warnings: tuple[str, ...]

    def __bool__(self) -> bool:
        return self.passed


def compared(typed_a: str, typed_b: str, spec: RunSpec) -> tuple[Compared, list[Block]]:
    """Returns the comparison of two contestants of a stored run, as figures and in words."""
    results = analyse(open_to_read(chosen_folder(spec)))
    a, b = find_contestant(results.run.setup, typed_a), find_contestant(results.run.setup, typed_b)
    if a == b:
        raise InputError(f"Both names are {a}. Name two different contestants.")
    comparison, margin, scale = results.compare(a, b), spec.margin or 0.0, scale_of(results)
    passed, finding = comparison.is_within(margin), _finding(comparison, margin, scale)
    if not passed and a in results.ranking.lacking and not results.untrusted:
        finding += f" {verdict.remedy(results)}"
    gap, low, high, questions = astuple(comparison.difference) if comparison.difference else (None,) * 4
    scale, caveats = replace(scale, extra_decimals=1), results.caveats
    measured = ""
    if questions:
        measured = (
            f"{a} minus {b}: {scale.gap(gap)} {scale.unit}, "
            f"95% interval {scale.gap_interval(low, high)}, over {counted(questions, 'question')}."
        )
    figures = Compared(
        a, b, gap, low, high, questions, spec.margin, passed, finding, caveats.missing, caveats.doubts
    )
    return figures, [*verdict.banner(results), measured, finding]


def _finding(comparison: Comparison, margin: float, scale: Scale) -> str:
    a, b = comparison.a, comparison.b
    if comparison.is_better:
        return f"{a} is better than {b}."
    claim = f"within {scale.margin(margin)} of {b}" if margin else f"better than {b}"
    if comparison.is_within(margin):
        return f"{a} is no worse than {b} by more than {scale.margin(margin)}."
    return f"{a} is not shown to be {claim}. {comparison.obstacle or _why_not(comparison, margin, scale)}"


def _why_not(comparison: Comparison, margin: float, scale: Scale) -> str:
    if comparison.is_beyond(margin):
        return f"{comparison.b} is the better one{', by more than that' if margin else ''}."
    if comparison.has_fallen:
        return f"{comparison.b} is the better one, though perhaps not by that much."
    if not comparison.difference or comparison.difference.low is None:
        return "One question cannot show that."
    doubt = f"The interval includes {scale.bound(-margin)}."
    return f"{doubt} {to_settle(comparison.questions_needed(margin))}" if margin else doubt
