"""What has changed since an earlier run, in words."""

from botwell.analysis.changes import Change
from botwell.analysis.results import Results
from botwell.reports.gate import next_step
from botwell.reports.verdict.phrases import gap_in_words
from botwell.wording import counted


def statements(results: Results) -> list[str]:
    """Returns one for each contestant that has earlier answers beside it, the gravest first."""
    if results.untrusted:
        return []
    labels = {contestant.name: contestant.label for contestant in results.run.setup.contestants}
    answered = {answer.author for answer in results.samples.answers if answer.call}
    return [
        _statement(change, labels[change.comparison.b] or "before", has_answers=change.name in answered)
        for change in results.changes
    ]


def _statement(change: Change, then: str, *, has_answers: bool) -> str:
    name, difference = change.name, change.comparison.difference
    if difference is None:
        why = "none of its answers has a grade beside an earlier one" if has_answers else "it gave no answer"
        return f"{name} cannot be compared with {then}: {why}."
    figures = gap_in_words(difference)
    if change.missing:
        figures += f", with no grade for {change.missing:,} of its {counted(change.asked, 'answer')}"
    if change.outcome == "worse":
        return f"{name} is worse than {then}: {figures}."
    if change.outcome == "undecided":
        return f"{name} is not yet shown to be as good as {then}: {figures}. {next_step(change)}"
    if change.comparison.is_better:
        return f"{name} is better than {then}: {figures}."
    why = f"{figures}, within the margin of {change.margin:g}" if change.pairs else "no answer has changed"
    return f"{name} is no worse than {then}: {why}."
