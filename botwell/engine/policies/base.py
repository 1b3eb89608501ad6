"""What a policy must decide."""

from collections.abc import Collection
from dataclasses import replace
from typing import Protocol

from botwell.engine.watcher import Watcher
from botwell.record import Round, Run, Settings, Setup


class Policy(Protocol):
    """Each method gives the setup that follows, which is the run's own where there is nothing to add."""

    defaults: Settings

    def first_round(self, run: Run) -> Setup: ...

    def next_round(self, run: Run, failed: Collection[str], watcher: Watcher) -> Setup:
        """Once all that is assigned has been tried. `failed` are the models that were given up."""

    def within_budget(self, run: Run) -> Setup:
        """Once the budget has stopped the work. A run whose setup stays as it is has stopped early."""

    def widened(self, run: Run, questions: int | str | None, watcher: Watcher) -> Setup:
        """For a resume that asks for more questions, or has added contestants."""


def with_round(setup: Setup, reason: str, contestants: Collection[str], graders: Collection[str]) -> Setup:
    return replace(
        setup, rounds=(*setup.rounds, Round(reason, (*contestants,), len(setup.assignments), (*graders,)))
    )
