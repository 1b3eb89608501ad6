"""What a run does before it judges a change: it tries new failures again, and audits graders who saw no change."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from botwell.jobs.kinds.simulated_user import openings
from botwell.record import Job, Run, Setup

if TYPE_CHECKING:
    from botwell.analysis.changes import Change

_AUDITED_ANSWERS = 4  # With fewer, a sound judge that misses one damaged copy could fail.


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
