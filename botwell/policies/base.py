"""What a policy must decide."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Protocol

from botwell.record import Key, Round, Run, Settings, Setup
from botwell.scheduler.watcher import Watcher


@dataclass(frozen=True)
class Progress:
    """What this execution has learnt, and the record does not hold."""

    failed: frozenset[str] = frozenset()  # the models that were given up
    durations: tuple[float, ...] = ()  # of its rounds, in seconds
    unfinished: frozenset[Key] = frozenset()  # the jobs that a stop left waiting


class Policy(Protocol):
    """Each method gives the setup that follows, which is the run's own where there is nothing to add."""

    defaults: Settings

    def first_round(self, run: Run) -> Setup: ...

    def next_round(self, run: Run, progress: Progress, watcher: Watcher) -> Setup:
        """Once all that is assigned has been tried."""

    def within_budget(self, run: Run, progress: Progress, watcher: Watcher) -> Setup:
        """Once the budget has stopped the work. A run whose setup stays as it is has stopped early."""

    def widened(self, run: Run, questions: int | str | None, watcher: Watcher) -> Setup:
        """For a resume that asks for more questions, or has added contestants."""


def with_round(setup: Setup, reason: str, contestants: Collection[str], graders: Collection[str]) -> Setup:
    return replace(
        setup, rounds=(*setup.rounds, Round(reason, (*contestants,), len(setup.assignments), (*graders,)))
    )
