"""The Boswell Test itself: everyone answers every question."""

from collections.abc import Collection
from dataclasses import replace

from botwell.jobs.assignments import with_assignments
from botwell.policies.base import Progress, with_round
from botwell.record import Domain, Run, Settings, Setup
from botwell.scheduler.watcher import Watcher
from botwell.wording import counted, listed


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


def deepened(domain: Domain, wanted: int | str, watcher: Watcher) -> Domain:
    """The domain with that many of its questions asked, or 'all'. None that was asked is taken back."""
    available = domain.questions + domain.spare_questions
    number = wanted if isinstance(wanted, int) else len(available)
    if number > len(available) and not domain.empathy_only:
        watcher.warn(f"{domain.id} has only {counted(len(available), 'question')}.")
    number = max(number, len(domain.questions))
    return replace(domain, questions=available[:number], spare_questions=available[number:])


def _assigned(setup: Setup, reason: str, absent: Collection[str] = ()) -> Setup:
    wider = with_assignments(setup, absent)
    return with_round(wider, reason, wider.authors, wider.graders) if wider != setup else setup
