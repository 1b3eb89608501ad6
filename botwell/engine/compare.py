"""Whether a run shows one contestant to be better than another, or no worse."""

from dataclasses import astuple, dataclass, replace

from botwell.analysis.changes import reused_answers
from botwell.analysis.comparison import POWER, Comparison, questions_to_pass
from botwell.analysis.gate import gate_result
from botwell.analysis.peer.ranking import Difference
from botwell.analysis.results import Results
from botwell.engine.contestants import find_contestant
from botwell.errors import InputError
from botwell.reports import gate, verdict
from botwell.reports.verdict.phrases import margin_in_letters


@dataclass(frozen=True)
class Compared:
    """The fields of `compare --json`. It is true where it passed."""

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


def compared(results: Results, typed_a: str, typed_b: str, margin: float | None) -> Compared:
    a, b = find_contestant(results.run.setup, typed_a), find_contestant(results.run.setup, typed_b)
    if a == b:
        raise InputError(f"Both names are {a}. Name two different contestants.")
    comparison = _comparison(results, a, b)
    passed, finding = comparison.is_within(margin or 0.0), _finding(comparison, margin or 0.0)
    if not passed and a in results.ranking.lacking and not results.untrusted:
        finding += f" {verdict.remedy(results)}"
    gap, low, high, questions = astuple(comparison.difference) if comparison.difference else (None,) * 4
    caveats = results.caveats
    return Compared(a, b, gap, low, high, questions, margin, passed, finding, caveats.missing, caveats.doubts)


def _comparison(results: Results, a: str, b: str) -> Comparison:
    """In a gate's run, old and new are compared as the gate does, since the ranking knows nothing of their ties."""
    setup = results.run.setup
    today = a if setup.previous.get(b) == a else b if setup.previous.get(a) == b else None
    if today and results.is_gate:
        check = next(each for each in gate_result(results).checks if each.name == today)
        gap = check.difference
        if gap and today == b:
            low, high = (None if end is None else -end for end in (gap.high, gap.low))
            gap = Difference(-gap.gap, low, high, gap.questions)
        is_measured = gap and gap.low is not None and not check.obstacle
        return Comparison(a, b, gap, None if is_measured else gate.finding(check, setup.settings.margin))
    comparison = results.compare(a, b)
    is_stored = any(each.written_by for each in setup.contestants if each.name == b)
    if is_stored and reused_answers(results.samples)[a]:
        why = f"Answers of {a} came from the cache, and cannot show a change. Use `botwell gate`, or --no-cache."
        return replace(comparison, obstacle=why)
    return comparison


def _finding(comparison: Comparison, margin: float) -> str:
    a, b = comparison.a, comparison.b
    if comparison.is_better:
        return f"{a} is better than {b}."
    claim = f"within {margin_in_letters(margin)} of {b}" if margin else f"better than {b}"
    if comparison.is_within(margin):
        return f"{a} is no worse than {b} by more than {margin_in_letters(margin)}."
    if comparison.is_beyond(margin):
        why = f"{b} is the better one, by more than that." if margin else f"{b} is the better one."
    else:
        why = f"The interval includes {-margin:zg}.{_more_questions(comparison, margin)}"
    return f"{a} is not shown to be {claim}. {comparison.obstacle or why}"


def _more_questions(comparison: Comparison, margin: float) -> str:
    if not margin or not (gap := comparison.difference):
        return ""
    needed = questions_to_pass(gap, margin) or 0
    if needed <= gap.questions:
        return " More questions would narrow it."
    return f" Two equal contestants need about {needed:,} questions to pass {POWER:.0%} of the time."
