"""The Boswell Test itself: everyone answers every question."""

from dataclasses import replace

from botwell.jobs.assignments import with_assignments
from botwell.ordering import across_clusters
from botwell.policies.base import Progress, with_round
from botwell.policies.extras import strongest_first, with_notes
from botwell.policies.second_look import with_second_look
from botwell.record import Domain, Round, Run, Settings, Setup
from botwell.record.rounds import Action
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import counted


class Classic:
    defaults = Settings()
    follows_ranking = False

    def opening(self, domain: Domain, questions: int | str, reporter: ProgressReporter) -> Domain:
        """Asks that many of its questions, or 'all'. None that was asked is taken back."""
        available = [question for question in domain.all_questions if not question.copy_of]
        number = questions if isinstance(questions, int) else len(available)
        if number > len(available) and not domain.empathy_only:
            reporter.warn(f"{domain.id} has only {counted(len(available), 'question')}.")
        number = max(number, len(domain.originals))
        chosen = {q.id for q in [*domain.originals, *across_clusters(domain.spare_questions)][:number]}
        return replace(
            domain,
            questions=tuple(q for q in domain.all_questions if (q.copy_of or q.id) in chosen),
            spare_questions=tuple(question for question in available if question.id not in chosen),
        )

    def first_round(self, run: Run) -> Setup:
        return _assigned(run, "ask_all")

    def next_round(self, run: Run, progress: Progress, reporter: ProgressReporter) -> Setup:
        """Where each answer has only a few graders, others take over from any that have failed."""
        failed = tuple(sorted(progress.failed))
        setup = _assigned(run, "replace_graders", failed) if failed else run.setup
        return with_second_look(run) if setup == run.setup else setup

    def within_budget(self, run: Run, progress: Progress, reporter: ProgressReporter) -> Setup:
        return run.setup

    def widened(self, run: Run, questions: int | str | None, reporter: ProgressReporter) -> Setup:
        domains = tuple(self.opening(d, questions, reporter) if questions else d for d in run.setup.domains)
        return _assigned(Run(replace(run.setup, domains=domains), run.calls), "extend")

    def outlook(self, run: Run, assigned: str, calls: int) -> str:
        return assigned


def _assigned(run: Run, action: Action, absent: tuple[str, ...] = ()) -> Setup:
    wider = with_assignments(run.setup.with_repeats(), absent)
    if wider == run.setup:
        return wider
    wider = with_notes(Run(wider, run.calls), strongest_first(wider, absent))
    return with_round(wider, Round(action, wider.authors, graders=wider.graders, names=absent))
