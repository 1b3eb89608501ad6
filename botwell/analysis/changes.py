"""How each contestant has changed since an earlier run, whose answers this one holds."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

from botwell.analysis.collect import Samples, previous
from botwell.analysis.comparison import Comparison
from botwell.record import Run

# The gravest first.
Finding = Literal["worse", "unanswered", "cached", "undecided", "better", "no_worse"]


@dataclass(frozen=True)
class Change:
    then: str  # the earlier run's label
    finding: Finding
    comparison: Comparison  # of the contestant with its earlier self


def changes(run: Run, samples: Samples, compare: Callable[[str, str], Comparison]) -> list[Change]:
    """The gravest first, and of those the largest fall."""
    reused, margin, found = reused_answers(samples), run.setup.settings.margin, []
    for name, earlier in previous(run):
        comparison = compare(name, earlier.name)
        finding = _finding(comparison, margin, is_cached=name in reused)
        found.append(Change(earlier.label or "before", finding, comparison))

    def gravity(change: Change) -> tuple[int, float]:
        difference = change.comparison.difference
        return get_args(Finding).index(change.finding), difference.gap if difference else 0.0

    return sorted(found, key=gravity)


def reused_answers(samples: Samples) -> Counter[str]:
    """How many of each contestant's answers came from the cache."""
    return Counter(a.author for a in samples.answers if a.call and a.call.cached and not a.call.supplied)


def _finding(comparison: Comparison, margin: float, *, is_cached: bool) -> Finding:
    """Missing answers can hide a fall, but cannot explain one away."""
    if (difference := comparison.difference) is None:
        return "unanswered"
    is_passed = comparison.is_within(margin)
    if not is_passed and difference.questions > 1 and difference.high is not None and difference.high < 0:
        return "worse"
    if is_cached:
        return "cached"
    if comparison.is_better:
        return "better"
    return "no_worse" if is_passed else "undecided"
