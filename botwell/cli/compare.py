"""`compare`: whether a run shows one contestant to be better than another, or no worse."""

import json
import math
from argparse import Namespace
from dataclasses import asdict

from botwell.analysis.decision import Comparison
from botwell.analysis.results import Results, analyse
from botwell.engine.stored import latest_folder, open_run
from botwell.errors import Exit, InputError, did_you_mean
from botwell.reports import verdict
from botwell.reports.advice import margin_in_letters
from botwell.reports.document import span
from botwell.reports.formats import plain_text
from botwell.wording import counted, listed


def compare(flags: Namespace) -> Exit:
    margin: float | None = vars(flags).get("margin")
    if margin is not None and not 0 <= margin < math.inf:
        raise InputError("--margin takes a number of grade points, 0 or more, such as 0.15.")
    results = analyse(open_run(flags.directory or latest_folder()))
    a, b = _author(results, flags.a), _author(results, flags.b)
    if a == b:
        raise InputError(f"Both names are {a}. Name two different models.")
    comparison = results.compare(a, b)
    passed, gap = comparison.is_within(margin or 0.0), comparison.difference
    finding = _finding(comparison, margin or 0.0)
    if not passed and a in results.ranking.lacking and not results.untrusted:
        finding += f" {verdict.remedy(results)}"
    if vars(flags).get("json"):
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
        why = f"{b} is the better one{', by more than that' * bool(margin)}."
    else:
        why = f"The interval includes {-margin:zg}.{' More questions would narrow it.' * bool(margin)}"
    return f"{a} is not shown to be {claim}. {comparison.obstacle or why}"


def _author(results: Results, typed: str) -> str:
    setup = results.run.setup
    if typed in setup.authors:
        return typed
    spellings = {m.name: (m.name, m.model_id, m.model_id.partition("/")[2]) for m in setup.models}
    found = [
        contestant.name
        for contestant in setup.contestants
        if typed.casefold()
        in map(str.casefold, (contestant.name, *spellings.get(contestant.model or "", ())))
    ]
    if len(found) == 1:
        return found[0]
    hint = did_you_mean(typed, setup.authors) or f" It has {listed(setup.authors, 30)}."
    raise InputError(f"This run has no model {typed!r}.{hint}")
