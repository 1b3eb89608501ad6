"""The policies in which everyone answers every question: the Boswell Test itself, a gate and a second grading."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from botwell.errors import InputError
from botwell.jobs.assignments import assign_jobs, check_graders, with_assignments, with_audits
from botwell.jobs.kinds.conversation import openings
from botwell.ordering import across_clusters
from botwell.policies.base import Progress, with_round
from botwell.policies.extras import strongest_first, with_notes
from botwell.record import Domain, Job, Round, Run, Settings, Setup
from botwell.record.rounds import RoundAction
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import counted, grouped

if TYPE_CHECKING:
    from botwell.analysis.changes import Change

_AUDITED_ANSWERS = 4  # With fewer, a sound judge that misses one damaged copy could fail.


class Classic:
    """Everyone answers every question, all in one round."""

    defaults = Settings()
    follows_ranking = False
    buys_answers = True

    def prepare_domain(self, domain: Domain, questions: int | str, reporter: ProgressReporter) -> Domain:
        """Chooses that many of the domain's questions, or 'all'. Any that were already asked stay."""
        available = [question for question in domain.all_questions if not question.copy_of]
        number = questions if isinstance(questions, int) else len(available)
        if number > len(available) and not domain.empathy_only:
            reporter.warn(f"{domain.id} has only {counted(len(available), 'question')}.")
        number = max(number, len(domain.originals))
        chosen = {q.id for q in [*domain.originals, *across_clusters(domain.spare_questions)][:number]}
        return replace(
            domain,
            questions=tuple(q for q in domain.all_questions if q.original_id in chosen),
            spare_questions=tuple(question for question in available if question.id not in chosen),
        )

    def first_round(self, run: Run) -> Setup:
        return self._round(run, "ask_all")

    def next_round(self, run: Run, progress: Progress, reporter: ProgressReporter) -> Setup:
        """Has other graders take over from any that have failed, and then takes a second look at any changes."""
        failed = tuple(sorted(progress.failed))
        setup = self._round(run, "replace_graders", failed) if failed else run.setup
        return with_second_look(run, may_ask=self.buys_answers) if setup == run.setup else setup

    def after_budget_stop(self, run: Run, progress: Progress, reporter: ProgressReporter) -> Setup:
        return run.setup

    def extend(self, run: Run, questions: int | str | None, reporter: ProgressReporter) -> Setup:
        domains = tuple(
            self.prepare_domain(d, questions, reporter) if questions else d for d in run.setup.domains
        )
        return self._round(Run(replace(run.setup, domains=domains), run.calls), "extend")

    def describe_plan(self, run: Run, assigned: str, calls: int) -> str:
        return assigned

    def _round(self, run: Run, action: RoundAction, absent: tuple[str, ...] = ()) -> Setup:
        """Assigns whatever work is lacking, and records a round if there was any."""
        wider = self._assigned(run, absent)
        if wider == run.setup:
            return wider
        return with_round(wider, Round(action, wider.authors, graders=wider.graders, names=absent))

    def _assigned(self, run: Run, absent: tuple[str, ...]) -> Setup:
        """Returns the setup with all its answers and reviews assigned. Absent graders get none."""
        wider = with_assignments(run.setup.with_repeats(), absent)
        if wider == run.setup:
            return wider
        return with_notes(Run(wider, run.calls), strongest_first(wider, absent))


class Gate(Classic):
    """Everyone answers every question afresh, beside an approved run's answers."""

    defaults = Settings(policy="gate")

    def describe_plan(self, run: Run, assigned: str, calls: int) -> str:
        return f"{assigned} An unchanged answer needs no review." if calls and run.setup.graders else assigned

    def _assigned(self, run: Run, absent: tuple[str, ...]) -> Setup:
        """Grades only what has an old answer. A new question is still asked, so that this run can be approved."""
        wider, today = super()._assigned(run, absent), run.setup.previous
        old = (call for call in run.calls if call.key.author in today and call.key.kind == "essay")
        paired = {(c.key.question, c.key.author) for c in old if not c.error or c.error.kind != "rejected"}
        paired |= {(question, today[author]) for question, author in paired}
        jobs = tuple(
            job
            for job in wider.jobs
            if (job.question, job.author) in paired
            or not (job.kind in ("review", "audit") or job.author in today)
        )
        return run.setup if jobs == run.setup.jobs else replace(wider, jobs=jobs)


class Regrade(Classic):
    """The answers are given, and only their grading is assigned."""

    defaults = Settings(policy="regrade")
    buys_answers = False

    def first_round(self, run: Run) -> Setup:
        check_graders(run.setup)
        return with_notes(Run(self._assigned(run, ()), run.calls), strongest_first(run.setup))

    def extend(self, run: Run, questions: int | str | None, reporter: ProgressReporter) -> Setup:
        raise InputError(
            "This run only grades another's answers, and buys none. Add to that one, and regrade it again."
        )

    def _assigned(self, run: Run, absent: tuple[str, ...]) -> Setup:
        """Assigns the reviews. A race's questions were answered by different fields, which are taken one by one."""
        setup = wider = run.setup
        second_tries = {question.id for question in setup.questions if question.retries}
        by_field = grouped(
            (frozenset(authors), q) for q, authors in setup.assignments.items() if q not in second_tries
        )
        for authors, questions in by_field.items():
            field = [contestant for contestant in setup.contestants if contestant.name in authors]
            wider = assign_jobs(wider, questions, field, setup.graders, absent, shared=len(by_field) > 1)
        return with_audits(setup.with_jobs(wider.jobs_of("review")))


def with_second_look(run: Run, *, may_ask: bool = True) -> Setup:
    """Tries new failures again, and audits graders who saw no change, before a change is judged.

    It returns `run.setup` unchanged where nothing is in doubt. Without `may_ask`, no answer is bought.
    """
    setup = run.setup
    if not setup.previous:
        return setup
    from botwell.analysis.results import analyse  # It is slow to load.

    for change in analyse(run).changes:
        if change.obstacle == "unaudited":
            setup = setup.with_jobs(_audits(setup, change))
        if may_ask and change.failures.untried:
            setup = _with_second_tries(setup, change.name, {a.question for a in change.failures.untried})
    return setup


def _audits(setup: Setup, change: "Change") -> Iterable[Job]:
    """Yields audits of the best of the changed answers, since a bad one has no grade to lose when it is damaged."""
    from botwell.analysis.audit import WORSE

    pairs = sorted(change.graded, key=lambda pair: -pair.before)
    for answer in [*(pair.old for pair in pairs), *(pair.new for pair in pairs)][:_AUDITED_ANSWERS]:
        for grader in setup.assignments[answer.question][answer.author]:
            yield from (Job("audit", grader, *answer.id, damage=damage) for damage in WORSE)


def _with_second_tries(setup: Setup, name: str, failed: set[str]) -> Setup:
    """Asks those questions again, each under an id of its own. The answers are checked, and not reviewed."""
    contestant = setup.contestants_by_name[name]
    domains, jobs = [], []
    for domain in setup.domains:
        again = [
            replace(q, id=f"{q.id} (second try)", copy_of=q.original_id, retries=q.id)
            for q in domain.questions
            if q.id in failed
        ]
        by_id = {question.id: question for question in (*domain.questions, *again)}
        domains.append(replace(domain, questions=tuple(by_id.values())))
        for question in again:
            jobs += [*openings(setup.settings.user_model, question), contestant.answer_job(question.id)]
    return replace(setup, domains=tuple(domains)).with_jobs(jobs)
