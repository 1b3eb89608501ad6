"""The Boswell Test itself: everyone answers every question."""

from collections.abc import Collection
from dataclasses import replace

from botwell.engine.policies.base import Progress, with_round
from botwell.engine.questions import deepened
from botwell.engine.watcher import Watcher
from botwell.record import Run, Settings, Setup
from botwell.running.assignments import with_assignments
from botwell.wording import listed


class Classic:
    defaults = Settings()

    def first_round(self, run: Run) -> Setup:
        return _assigned(run.setup, "Every contestant answers every question.")

    def next_round(self, run: Run, progress: Progress, watcher: Watcher) -> Setup:
        """Where each answer has only a few graders, others take over from any that have failed."""
        failed = progress.failed
        reason = f"Other graders stand in for {listed(sorted(failed))}."
        return _assigned(run.setup, reason, failed) if failed else run.setup

    def within_budget(self, run: Run, progress: Progress, watcher: Watcher) -> Setup:
        return run.setup

    def widened(self, run: Run, questions: int | str | None, watcher: Watcher) -> Setup:
        domains = tuple(deepened(d, questions, watcher) if questions else d for d in run.setup.domains)
        return _assigned(replace(run.setup, domains=domains), "Models or questions were added.")


def _assigned(setup: Setup, reason: str, absent: Collection[str] = ()) -> Setup:
    wider = with_assignments(setup, absent)
    return with_round(wider, reason, wider.authors, wider.graders) if wider != setup else setup
