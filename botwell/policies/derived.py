"""The policies of runs that start from another: a gate, and a second grading."""

from dataclasses import replace

from botwell.errors import InputError
from botwell.jobs.assignments import assign_jobs, check_graders, with_audits
from botwell.policies.base import Progress, with_round
from botwell.policies.classic import Classic
from botwell.policies.extras import strongest_first, with_notes
from botwell.policies.second_look import with_second_look
from botwell.record import Round, Run, Settings, Setup
from botwell.scheduler.progress import ProgressReporter


class Gate(Classic):
    """Everyone answers every question afresh, beside an approved run's answers."""

    defaults = Settings(policy="gate")

    def first_round(self, run: Run) -> Setup:
        return _in_pairs(super().first_round(run), run)

    def next_round(self, run: Run, progress: Progress, reporter: ProgressReporter) -> Setup:
        setup = _in_pairs(super().next_round(run, progress, reporter), run)
        # Stand-ins for failed graders may all have been dropped again, and then no second look has been taken.
        return with_second_look(run) if setup == run.setup and progress.failed else setup

    def widened(self, run: Run, questions: int | str | None, reporter: ProgressReporter) -> Setup:
        return _in_pairs(super().widened(run, questions, reporter), run)

    def outlook(self, run: Run, assigned: str, calls: int) -> str:
        return f"{assigned} An unchanged answer needs no review." if calls and run.setup.graders else assigned


class Regrade(Classic):
    """The answers are given, and only their grading is assigned."""

    defaults = Settings(policy="regrade")

    def first_round(self, run: Run) -> Setup:
        setup = run.setup
        check_graders(setup)
        setup = _with_reviews(setup)
        return with_notes(Run(setup, run.calls), strongest_first(setup)) if setup.settings.notes else setup

    def next_round(self, run: Run, progress: Progress, reporter: ProgressReporter) -> Setup:
        failed = tuple(sorted(progress.failed))
        if not failed or (setup := _with_reviews(run.setup, failed)) == run.setup:
            return with_second_look(run, may_ask=False)
        return with_round(setup, Round("replace_graders", setup.authors, graders=setup.graders, names=failed))

    def widened(self, run: Run, questions: int | str | None, reporter: ProgressReporter) -> Setup:
        raise InputError(
            "This run only grades another's answers, and buys none. Add to that one, and regrade it again."
        )


def _in_pairs(wider: Setup, run: Run) -> Setup:
    """Only what has an old answer is graded. A new question is still asked, so that this run can be approved."""
    today = wider.previous
    old = (call for call in run.calls if call.key.author in today and call.key.kind == "essay")
    held = {(c.key.question, c.key.author) for c in old if not c.error or c.error.kind != "rejected"}
    held |= {(question, today[author]) for question, author in held}
    jobs = tuple(
        job
        for job in wider.jobs
        if (job.question, job.author) in held or not (job.kind in ("review", "audit") or job.author in today)
    )
    return run.setup if jobs == run.setup.jobs else replace(wider, jobs=jobs)


def _with_reviews(setup: Setup, absent: tuple[str, ...] = ()) -> Setup:
    by_field: dict[frozenset[str], list[str]] = {}
    second_tries = {question.id for question in setup.questions if question.retries}
    for question, panels in setup.assignments.items():
        if question not in second_tries:
            by_field.setdefault(frozenset(panels), []).append(question)
    wider = setup
    for authors, questions in by_field.items():
        field = [contestant for contestant in setup.contestants if contestant.name in authors]
        wider = assign_jobs(wider, questions, field, setup.graders, absent, shared=len(by_field) > 1)
    return with_audits(setup.with_jobs(wider.jobs_of("review")))
