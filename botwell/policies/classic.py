"""The policies in which everyone answers every question: the Boswell Test itself, a gate and a second grading."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from botwell.errors import InputError
from botwell.jobs.assignments import assign_jobs, check_graders, with_assignments, with_audits
from botwell.jobs.kinds.simulated_user import openings
from botwell.ordering import across_clusters
from botwell.policies.base import Progress, with_round
from botwell.policies.extras import strongest_first, with_notes
from botwell.record import Domain, Job, Round, Run, Settings, Setup
from botwell.record.rounds import Action
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import counted

if TYPE_CHECKING:
    from botwell.analysis.changes import Change

_AUDITED_ANSWERS = 4  # With fewer, a sound judge that misses one damaged copy could fail.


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


def with_second_look(run: Run, *, may_ask: bool = True) -> Setup:
    """Returns `run.setup` unchanged where nothing is in doubt. Without `may_ask`, no answer is bought."""
    setup = run.setup
    if not setup.previous:
        return setup
    from botwell.analysis.results import analyse  # slow to load

    for change in analyse(run).changes:
        if change.obstacle == "unaudited":
            setup = setup.with_jobs(_audits(setup, change))
        if may_ask and change.failures.untried:
            setup = _with_second_tries(setup, change.name, {a.question for a in change.failures.untried})
    return setup


def _audits(setup: Setup, change: "Change") -> Iterable[Job]:
    """Spoils the best of the changed answers, since a bad one has no grade to lose."""
    from botwell.analysis.audit import WORSE

    pairs = sorted(change.graded, key=lambda pair: -pair.before)
    for answer in [*(pair.old for pair in pairs), *(pair.new for pair in pairs)][:_AUDITED_ANSWERS]:
        question, author = answer.question, answer.author
        for grader in setup.assignments[question][author]:
            yield from (Job("audit", grader, question, author, damage=damage) for damage in WORSE)


def _with_second_tries(setup: Setup, name: str, failed: set[str]) -> Setup:
    """Asks those questions again, each under an id of its own. The answers are checked, and not reviewed."""
    contestant = next(contestant for contestant in setup.contestants if contestant.name == name)
    domains, jobs = [], []
    for domain in setup.domains:
        again = [
            replace(q, id=f"{q.id} (second try)", copy_of=q.copy_of or q.id, retries=q.id)
            for q in domain.questions
            if q.id in failed
        ]
        domains.append(
            replace(domain, questions=tuple({q.id: q for q in (*domain.questions, *again)}.values()))
        )
        for question in again:
            jobs += [*openings(setup.settings.user_model, question), contestant.answer_job(question.id)]
    return replace(setup, domains=tuple(domains)).with_jobs(jobs)
