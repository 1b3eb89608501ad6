"""What has changed since an earlier run, in words. But for `first_cause`, they quote no prompt, answer or error."""

from collections import Counter
from collections.abc import Iterator, Sequence

from botwell.analysis.changes import Change, GateResult
from botwell.analysis.collect import Answer
from botwell.analysis.results import Results
from botwell.record.setup import Untested
from botwell.reports.scale import Scale, scale_of
from botwell.reports.verdict.phrases import breach_in_words
from botwell.wording import counted, listed, sentence


def statements(results: Results) -> list[str]:
    """Returns one for each contestant that has earlier answers beside it, the gravest first."""
    labels = {contestant.name: contestant.label for contestant in results.run.setup.contestants}
    answered = {answer.author for answer in results.samples.answers if answer.call}
    return [
        _statement(
            change,
            labels[change.comparison.b] or "before",
            scale_of(results),
            has_answers=change.name in answered,
        )
        for change in results.changes
        if change.obstacle == "failed" or not results.untrusted
    ]


def _statement(change: Change, then: str, scale: Scale, *, has_answers: bool) -> str:
    name, difference = change.name, change.comparison.difference
    if change.obstacle == "failed":
        return " ".join([f"{name} is worse than {then}.", *_failures(change)])
    if difference is None:
        why = "none of its answers has a grade beside an earlier one" if has_answers else "it gave no answer"
        return f"{name} cannot be compared with {then}: {why}."
    figures = scale.difference(difference)
    if change.missing:
        figures += f", with no grade for {change.missing:,} of its {counted(change.asked, 'answer')}"
    if change.outcome == "worse":
        return f"{name} is worse than {then}: {figures}."
    if change.outcome == "undecided":
        return f"{name} is not yet shown to be as good as {then}: {figures}. {_next_step(change, scale)}"
    if change.comparison.is_better:
        return f"{name} is better than {then}: {figures}."
    why = (
        f"{figures}, within the margin of {scale.bound(change.margin)}"
        if change.pairs
        else "no answer has changed"
    )
    return f"{name} is no worse than {then}: {why}."


def gate_scale(result: GateResult) -> Scale:
    return Scale(in_percent=not result.has_graders)


def of_gate(result: GateResult) -> list[str]:
    """Returns the headline, what is found of each contestant, and what the user has changed."""
    checks = () if result.is_all_the_same else result.checks
    findings = (" ".join([finding(check, gate_scale(result)), *first_cause(check)]) for check in checks)
    return [gate_headline(result), *findings, *what_changed(result)]


def gate_headline(result: GateResult) -> str:
    alike = [check for check in result.checks if check.outcome == result.outcome]
    better = [check for check in alike if check.comparison.is_better]
    names = [check.name for check in better or alike]
    who = f"{listed(names, 4)} {'are' if names[1:] else 'is'}"
    if result.outcome == "worse":
        return f"Failed: {who} {_how_much_worse(alike, gate_scale(result))}."
    if result.outcome == "undecided":
        return f"Not passed: {who} not shown to be as good as in the approved run."
    if result.is_all_the_same:
        return "Passed: every answer is the same as in the approved run."
    return f"Passed: {who} {'better' if better else 'no worse'} than in the approved run."


def _how_much_worse(checks: Sequence[Change], scale: Scale) -> str:
    if any(check.failures.are_proved for check in checks):
        return "worse than in the approved run, with new failures"
    gaps = [
        gap.gap for check in checks if check.comparison.has_fallen and (gap := check.comparison.difference)
    ]
    if not gaps:
        return "over a limit"
    size = f"{scale.gap(-min(gaps), sign='')} {scale.unit}"
    return f"worse than in the approved run, by {'up to ' if checks[1:] else ''}{size}"


def what_changed(result: GateResult) -> list[str]:
    """Says what differs from the approved run, and what of it was not tested."""
    changed = result.run.setup.changed
    hosts = [
        f"The host of {name} has changed: {listed(others)} answered in place of {approved}."
        for name, (approved, others) in result.host_changes.items()
    ]
    files = [f"Changed since the approved run: {listed(changed)}."] if changed else []
    return [*files, *hosts, *_untested(result.run.setup.untested)]


def _untested(untested: Untested) -> Iterator[str]:
    if untested.questions:
        yield f"This gate does not test {counted(untested.questions, 'question')} of the approved run."
    if untested.contestants:
        yield f"This gate does not test {listed(untested.contestants)}, of the approved run."
    if untested.has_stored_questions:
        yield "The approved run's stored questions served, and no prompts file was read."


def outcome_in_words(check: Change) -> str:
    return "better" if check.comparison.is_better else check.outcome


def finding(check: Change, scale: Scale) -> str:
    """Says how one contestant did and, where it is undecided, what to do next."""
    gap, name = check.comparison.difference, check.name
    if check.obstacle == "absent":
        return f"{name} is undecided: it gave no answer."
    parts = [f"{name} is {outcome_in_words(check)}", *_failures(check)]
    if gap and gap.low is not None and check.pairs:
        figures = f"{scale.difference(gap)} over {counted(gap.questions, 'question')}"
        if check.obstacle == "failed":
            parts.append(f"Its score moved by {figures}")
        else:
            parts[0] += f": {figures}"
    elif check.outcome == "no worse":
        parts[0] += ": no answer has changed"
    if check.missing:
        parts.append(f"It has no grade for {check.missing:,} of {counted(check.asked, 'answer')}")
    if check.unmatched:
        asked = counted(check.asked, "question" if check.repeat == 1 else "request")
        parts.append(f"The approved run has no answer to {check.unmatched:,} of its {asked}")
    if check.outcome == "undecided":
        parts.append(_next_step(check, scale))
    return " ".join(map(sentence, parts))


def _failures(check: Change) -> Iterator[str]:
    failures = check.failures
    if check.breach:
        yield f"It {breach_in_words(check.breach)}."
    if failures.crashes:
        count = counted(len(failures.crashes), "answer")
        yield f"It crashed on {count}, and again on a second try: {_ids(failures.crashes)}."
    if failed := [answer for answer in failures.newly_failed if answer not in failures.crashes]:
        causes = listed(
            f"{kind}: {n:,}" for kind, n in Counter(answer.auto_fail for answer in failed).items()
        )
        said = f"It newly failed {counted(len(failed), 'answer')} ({causes}) and mended {failures.mended:,}"
        if failures.is_repeatable:
            said += "; the failures repeat, and its other answers are unchanged or mended"
        elif failures.has_fallen:
            said += ", which is more than luck"
        yield f"{said}. They are {_ids(failed)}." if failed[1:] else f"{said}. It is {_ids(failed)}."


def _ids(answers: Sequence[Answer]) -> str:
    return listed((answer.question for answer in answers), 10)


def first_cause(check: Change) -> Iterator[str]:
    """Quotes an error, so it is for the console and the page alone."""
    crash = next((answer.failure for answer in check.failures.crashes), None)
    if cause := check.why_missing or crash:
        yield sentence(f"The first cause: {str(cause)[:300]}")


def _next_step(check: Change, scale: Scale) -> str:
    """Says what would settle an undecided contestant."""
    if check.comparison.obstacle:
        return check.comparison.obstacle
    doubt = f"It could have fallen by more than the margin of {scale.bound(check.margin)}."
    doubt += f" {to_settle(check.questions_needed)}"
    if repeat := check.repeat_needed:
        return f"{doubt} Where answers vary from run to run, so would approving a run with --repeat {repeat}."
    return doubt


def to_settle(questions: int | None) -> str:
    if questions:
        return f"By these figures, about {questions:,} prompts would settle it."
    return "More prompts would settle it, but these cannot tell how many."
