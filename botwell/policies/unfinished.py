"""Work that failures or the budget have left undone in a race. It is reassigned, kept for a resume, or dropped."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from botwell.jobs.assignments import assign_jobs
from botwell.jobs.plan import Plan
from botwell.record import Call, Job, Round, Run, Setup
from botwell.scheduler.forecast import expected_cost, worst_case
from botwell.wording import grouped

_IN_A_ROW = 2  # On one question alone, the fault may be the question's.


def failing_graders(run: Run) -> frozenset[str]:
    """Returns the graders that gave no grade on the last two questions that they tried."""
    reviews = [call for call in run.calls if call.key.kind == "review" and not call.unread]
    tried = {(call.model, call.key.question) for call in reviews if not call.error or call.error.final}
    graded = {(call.model, call.key.question) for call in reviews if call.letter}
    assigned = dict.fromkeys((job.model, job.question) for job in run.setup.jobs_of("review"))
    questions = grouped(pair for pair in assigned if pair in tried)
    return frozenset(
        name for name in questions if graded.isdisjoint((name, q) for q in questions[name][-_IN_A_ROW:])
    )


def user_is_failing(plan: Plan, calls: Iterable[Call]) -> bool:
    """Returns whether the simulated user has left conversations unfinished on the last two questions."""
    played = (
        call for call in calls if call.key.kind == "opening" or (call.turn and call.turn.role == "user")
    )
    lost = {call.key.question for call in played if not plan.ledger.reply(call.key)}
    asked = [question for question in plan.setup.assignments if plan.questions[question].simulated_user]
    return bool(lost) and lost.issuperset(asked[-_IN_A_ROW:])


def graders_of(setup: Setup, questions: Iterable[str]) -> list[str]:
    """Returns the graders of all answers to these questions."""
    panels = (panel for question in questions for panel in setup.assignments[question].values())
    return [name for panel in panels for name in panel if name in setup.graders]


def with_substitutes(
    run: Run, failed: Collection[str], doubted: Collection[str], graders: Sequence[str]
) -> Setup:
    """Gives an answer a further grader where one of its own has failed, or is in doubt.

    A contestant without grades would drop out, and a further opinion shows whether a doubted grader is to be left out.
    """
    setup, graded = run.setup, {(call.key.model, call.key.question) for call in run.calls if call.letter}
    for question, panels in run.setup.assignments.items():
        own = graders_of(run.setup, [question])
        if any(name in doubted or (name in failed and (name, question) not in graded) for name in own):
            authors = [contestant for contestant in setup.contestants if contestant.name in panels]
            panel = list(dict.fromkeys([*own, *graders]))
            setup = assign_jobs(setup, [question], authors, panel, {*failed, *doubted}, shared=True)
    return setup


def owed_answers(plan: Plan, unfinished: Collection[Job] = ()) -> list[Job]:
    """Returns the answers that were tried and have no score, which a resume may yet give them."""
    earlier = {job for past in plan.setup.rounds for job in past.owed}
    return [
        answer
        for answer, due in _jobs_due(plan)
        if len(due) >= len(plan.setup.assignments[answer.question][answer.author])  # No review of it is in.
        if answer in earlier or not any(job in unfinished for job in due)
    ]


def money_owed(plan: Plan) -> float:
    """Returns the money that a resume needs to retry failed work. Rejected requests would only fail again."""

    def is_rejected(job: Job) -> bool:
        request = plan.next_request(job)
        failure = plan.ledger.failure(request.key) if request else None
        return failure is not None and failure.kind in ("rejected", "too_long", "prompt_lost")

    jobs = [
        job
        for answer, due in _jobs_due(plan)
        if not is_rejected(answer)
        for job in due
        if not is_rejected(job)
    ]
    held = max((worst_case(plan, job) for job in jobs), default=0.0)
    return held + sum(expected_cost(plan, job) for job in jobs)


def _jobs_due(plan: Plan) -> Iterator[tuple[Job, list[Job]]]:
    """Yields each answer that is unfinished or lacks a review, with the jobs that are still due for it."""
    for answer in plan.setup.jobs_of("essay"):
        panel = plan.setup.assignments[answer.question][answer.author]
        reviews = [Job("review", name, answer.question, answer.author) for name in panel]
        if plan.next_request(answer):
            yield answer, [answer, *reviews]
        elif reply := plan.answer(answer.question, answer.author):
            unanswered = (job for job in reviews if not plan.ledger.reply(job.key(essay=reply.text_hash)))
            if due := [job for job in unanswered if plan.next_request(job)]:
                yield answer, due


def without_unaffordable_work(run: Run, unfinished: Collection[Job], owed: Collection[Job]) -> Setup:
    """Drops the jobs that the budget cannot pay for, so that the race can end with nothing missing.

    Waiting answers go first, so that the rest of the money can grade the finished ones. Reviews go only once no answer
    is waiting. Jobs that failed stay, or a contestant's failures could vanish from the result.
    """
    failed = {call.key.job for call in run.calls if call.error and call.error.final}
    unscored = _answers_of(owed, "essay")
    unpaid = {
        job
        for job in unfinished
        if job.kind != "opening"  # It is made only while its question is asked.
        if not job.author or not (job in failed or (job.question, job.author) in unscored)
    }
    if any(job.kind == "essay" for job in unpaid):
        unpaid = {job for job in unpaid if job.kind == "essay" or not job.author}
    jobs = [job for job in run.setup.jobs if job not in unpaid]
    # An answer that has lost all its reviews goes too, and so does one that is left alone, since it compares no one.
    ungraded = _answers_of(run.setup.jobs, "review") - _answers_of(jobs, "review")
    scored = _answers_of(jobs, "essay") - ungraded
    counts = Counter(question for question, _ in scored)
    whole = {(question, author) for question, author in scored if counts[question] > 1}
    kept = (job for job in jobs if not job.author or not job.question or (job.question, job.author) in whole)
    setup = replace(run.setup, jobs=tuple(kept))
    return replace(setup, rounds=tuple(_recounted(setup)))


def _answers_of(jobs: Iterable[Job], kind: str) -> set[tuple[str, str]]:
    """Returns the question and author of each job of this kind."""
    return {(job.question, job.author) for job in jobs if job.kind == kind}


def _recounted(setup: Setup) -> Iterator[Round]:
    """Yields the rounds with the counts of the questions that are left in them."""
    for past in setup.rounds:
        questions = min(past.questions, setup.question_count)
        new = max(0, past.new_questions - (past.questions - questions))
        if new or not past.new_questions:
            yield replace(past, questions=questions, new_questions=new)
