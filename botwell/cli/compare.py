"""`compare`: whether a run shows one contestant to be better than another, or no worse."""

import json
from argparse import Namespace
from dataclasses import asdict

from botwell.analysis.decision import POWER, Comparison, questions_to_pass
from botwell.analysis.results import analyse
from botwell.cli.output import Exit
from botwell.engine.contestants import find_contestant
from botwell.engine.stored import latest_folder, open_run
from botwell.errors import InputError
from botwell.reports import verdict
from botwell.reports.document import span
from botwell.reports.formats import plain_text
from botwell.reports.verdict.advice import margin_in_letters
from botwell.wording import counted


def compare(flags: Namespace) -> Exit:
    margin = flags.spec.margin
    results = analyse(open_run(flags.directory or latest_folder(flags.spec.into)))
    a, b = find_contestant(results.run.setup, flags.a), find_contestant(results.run.setup, flags.b)
    if a == b:
        raise InputError(f"Both names are {a}. Name two different contestants.")
    comparison = results.compare(a, b)
    passed, gap = comparison.is_within(margin or 0.0), comparison.difference
    finding = _finding(comparison, margin or 0.0)
    if not passed and a in results.ranking.lacking and not results.untrusted:
        finding += f" {verdict.remedy(results)}"
    if flags.json:
        figures = asdict(gap) if gap else dict.fromkeys(("gap", "low", "high", "questions"))
        notes = {"verdict": finding, "missing": results.caveats.missing, "warnings": results.caveats.doubts}
        print(json.dumps({"a": a, "b": b, **figures, "margin": margin, "passed": passed, **notes}, indent=1))
    else:
        measured = gap and (
            f"{a} minus {b}: {gap.gap:+z.3f} grade points, 95% interval {span(gap.low, gap.high, '+.3f')}, "
            f"over {counted(gap.questions, 'question')}."
        )
        print(plain_text([*verdict.banner(results), measured or "", finding]), end="")
    return Exit.DONE if passed else Exit.NOT_SHOWN_BETTER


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
