"""What has changed since an earlier run, in words."""

from botwell.analysis.changes import Change
from botwell.analysis.results import Results
from botwell.reports.verdict.phrases import gap_in_words
from botwell.wording import counted


def statements(results: Results) -> list[str]:
    """One for each contestant that has earlier answers beside it, the gravest first."""
    return [] if results.untrusted else [_statement(results, change) for change in results.changes]


def _statement(results: Results, change: Change) -> str:
    name, then, difference = change.comparison.a, change.then, change.comparison.difference
    if difference is None:
        return f"{name} cannot be compared with {then}: {_why_not(results, change)}."
    if change.finding == "cached":
        return f"{name} cannot show a change since {then}: its answers came from the cache."
    claim = {
        "worse": "is worse than",
        "undecided": "is not yet shown to be as good as",
        "better": "is better than",
        "no_worse": "is no worse than",
    }[change.finding]
    statement = f"{name} {claim} {then}: {gap_in_words(difference)}"
    if change.finding == "no_worse":
        statement += f", within the margin of {results.terms.margin:g}"
    if name not in results.ranking.lacking:
        return f"{statement}."
    lost, due = results.ranking.lacking[name]
    return f"{statement}, with no grade for {lost:,} of its {counted(due, 'answer')}."


def _why_not(results: Results, change: Change) -> str:
    name = change.comparison.a
    if name in results.poor_answers:
        return "its earlier answers have no grades beside these"
    is_answered = any(each.author == name and each.call for each in results.samples.answers)
    return "none of its answers has a grade" if is_answered else "it gave no answer"
