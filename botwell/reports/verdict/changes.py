"""What has changed since an earlier run, in words.

CI publishes most of these sentences, so none quotes a prompt or an answer, and only `of_gate` quotes an error.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from botwell.analysis.changes import Change, GateOutcome, GateResult, HardFailures
from botwell.analysis.results import Results
from botwell.reports.scale import Gauge, Scale, Tone, scale_of
from botwell.wording import counted, listed, sentence

TONES: dict[GateOutcome, Tone] = {"worse": "fail", "undecided": "open", "no worse": "pass"}
_PHRASES = {
    "worse": "worse than {}",
    "over a limit": "over a limit",
    "undecided": "not yet shown to be as good as {}",
    "no worse": "no worse than {}",
    "better": "better than {}",
}
_MOST_IDS = 10
_LONGEST_CAUSE = 300


def since_earlier_run(results: Results) -> list[Change]:
    """Returns the changes that can be believed, the gravest first. A new failure does not depend on the graders."""
    return [change for change in results.changes if change.obstacle == "failed" or not results.untrusted]


def statements(results: Results, found: Sequence[Change]) -> list[str]:
    labels = {contestant.name: contestant.label or "before" for contestant in results.run.setup.contestants}
    scale = scale_of(results)
    return [" ".join(finding(change, scale, labels[change.comparison.b])) for change in found]


def gauges(found: Sequence[Change], scale: Scale) -> list[Gauge]:
    return [
        Gauge(change.name, outcome_in_words(change), TONES[change.outcome], gap, -change.margin, scale)
        for change in found
        if (gap := change.comparison.difference) and gap.low is not None
    ]


def gate_scale(result: GateResult) -> Scale:
    return Scale(in_percent=not result.has_graders)


def of_gate(result: GateResult) -> list[str]:
    """Returns the headline, what is found of each contestant, and what the user has changed."""
    said = [gate_headline(result)]
    for change in () if result.is_all_the_same else result.checks:
        said += finding(change, gate_scale(result))
        if cause := change.why_missing or next((answer.failure for answer in change.failures.crashes), None):
            said.append(sentence(f"The first cause: {str(cause)[:_LONGEST_CAUSE]}"))
    return [*said, *what_changed(result)]


def gate_headline(result: GateResult) -> str:
    alike = [change for change in result.checks if change.outcome == result.outcome]
    # The strongest word that is true of some is not said of the others, such as those that are only over a limit.
    moved = [change for change in alike if outcome_in_words(change) in ("better", "worse")]
    names = [change.name for change in moved or alike]
    who = f"{listed(names, 4)} {'are' if names[1:] else 'is'}"
    if result.outcome == "worse":
        return f"Failed: {who} {_how_much_worse(moved, gate_scale(result))}."
    if result.outcome == "undecided":
        return f"Not passed: {who} not shown to be as good as in the approved run."
    if result.is_all_the_same:
        return "Passed: every answer is the same as in the approved run."
    return f"Passed: {who} {'better' if moved else 'no worse'} than in the approved run."


def _how_much_worse(checks: Sequence[Change], scale: Scale) -> str:
    if any(change.failures.are_proved for change in checks):
        return "worse than in the approved run, with new failures"
    falls = [-gap.gap for c in checks if c.comparison.has_fallen and (gap := c.comparison.difference)]
    if not falls:
        return "over a limit"
    size = f"{scale.gap(max(falls), sign='')} {scale.unit}"
    return f"worse than in the approved run, by {'up to ' if checks[1:] else ''}{size}"


def what_changed(result: GateResult) -> Iterator[str]:
    """Says what differs from the approved run, and what of it was not tested."""
    changed, untested = result.run.setup.changed, result.run.setup.untested
    if changed:
        yield f"Changed since the approved run: {listed(changed)}."
    for name, (approved, others) in result.host_changes.items():
        yield f"The host of {name} has changed: {listed(others)} answered in place of {approved}."
    if untested.questions:
        yield f"This gate does not test {counted(untested.questions, 'question')} of the approved run."
    if untested.contestants:
        yield f"This gate does not test {listed(untested.contestants)}, of the approved run."
    if untested.has_stored_questions:
        yield "The approved run's stored questions served, and no prompts file was read."


def outcome_in_words(change: Change) -> str:
    if change.obstacle == "failed" and not (change.failures.are_proved or change.comparison.has_fallen):
        return "over a limit"
    return "better" if change.comparison.is_better else change.outcome


def finding(change: Change, scale: Scale, then: str = "before") -> Iterator[str]:
    """Says how one contestant did and why, and what to do next where it is undecided."""
    outcome = f"{change.name} is {_PHRASES[outcome_in_words(change)].format(then)}"
    why = "; ".join(_grounds(change, scale))
    yield f"{outcome}: {why}." if why else f"{outcome}."
    yield from _failures(change.failures)
    if change.missing:
        yield f"It has no grade for {change.missing:,} of its {counted(change.asked, 'answer')}."
    if change.unmatched:
        yield f"The earlier run has no match for {change.unmatched:,} of its {counted(change.asked, 'answer')}."
    if change.outcome == "undecided":
        yield change.comparison.obstacle or _next_step(change, scale)


def _grounds(change: Change, scale: Scale) -> Iterator[str]:
    if change.failures.are_proved:
        yield "it has new failures"
    if change.breach:
        yield f"it {scale.breach(change.breach)}"
    if change.pairs and (gap := change.comparison.difference):
        figures = f"{scale.difference(gap)} over {counted(gap.questions, 'question')}"
        yield f"its score moved by {figures}" if change.obstacle == "failed" else figures
    elif not change.pairs and change.outcome == "no worse":
        yield "no answer has changed"


def _failures(failures: HardFailures) -> Iterator[str]:
    if crashed := [answer.question for answer in failures.crashes]:
        count = counted(len(crashed), "answer")
        yield f"It crashed on {count}, and again on a second try: {listed(crashed, _MOST_IDS)}."
    if failed := [answer for answer in failures.newly_failed if answer not in failures.crashes]:
        causes = listed(f"{kind}: {n:,}" for kind, n in Counter(a.auto_fail for a in failed).items())
        said = f"It newly failed {counted(len(failed), 'answer')} ({causes}) and mended {failures.mended:,}"
        if failures.is_repeatable:
            said += "; the failures repeat, and its other answers are unchanged or mended"
        elif failures.has_fallen:
            said += ", which is more than luck"
        yield f"{said}. Newly failed: {listed((answer.question for answer in failed), _MOST_IDS)}."


def _next_step(change: Change, scale: Scale) -> str:
    said = f"It could have fallen by more than the margin of {scale.bound(change.margin)}."
    said += f" {to_settle(change.questions_needed)}"
    if repeat := change.repeat_needed:
        said += f" Where answers vary from run to run, so would approving a run with --repeat {repeat}."
    return said


def to_settle(questions: int | None) -> str:
    if questions:
        return f"By these figures, about {questions:,} prompts would settle it."
    return "More prompts would settle it, but these cannot tell how many."
