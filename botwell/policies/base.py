"""What a policy must decide."""

from dataclasses import dataclass, replace
from typing import Protocol

from botwell.record import Domain, Job, Round, Run, Settings, Setup
from botwell.scheduler.progress import ProgressReporter


@dataclass(frozen=True)
class Progress:
    """Holds what the engine has learnt since it was started or resumed. None of it is stored."""

    failed: frozenset[str] = frozenset()  # the models that were given up
    durations: tuple[float, ...] = ()  # of its rounds, in seconds
    unfinished: frozenset[Job] = frozenset()  # those that a stop left waiting


class Policy(Protocol):
    """Decides a run's rounds. A method returns `run.setup` unchanged if there is nothing to add."""

    defaults: Settings
    # Whether later rounds follow from the ranking. They then need one, and may call on any model.
    follows_ranking: bool

    def prepare_domain(self, domain: Domain, questions: int | str, reporter: ProgressReporter) -> Domain:
        """Prepares a domain for a new run. None of its questions has been chosen yet."""

    def first_round(self, run: Run) -> Setup: ...

    def next_round(self, run: Run, progress: Progress, reporter: ProgressReporter) -> Setup:
        """Assigns more work, once all that is assigned has been tried."""

    def after_budget_stop(self, run: Run, progress: Progress, reporter: ProgressReporter) -> Setup:
        """Acts once the budget has stopped the work. If the setup stays as it is, the run has stopped early."""

    def extend(self, run: Run, questions: int | str | None, reporter: ProgressReporter) -> Setup:
        """Assigns the work of a resume that asks for more questions, or has added contestants."""

    def describe_plan(self, run: Run, assigned: str, calls: int) -> str:
        """Returns what a run says before it spends, given a sentence on the `calls` that are assigned."""


def with_round(setup: Setup, decided: Round) -> Setup:
    """Adds a round to the setup's history, with the number of questions and the budget as they are now."""
    decided = replace(decided, questions=setup.question_count, budget=setup.settings.budget)
    return replace(setup, rounds=(*setup.rounds, decided))
