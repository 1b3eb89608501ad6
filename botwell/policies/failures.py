"""What failures have cost a race, and how that is made good."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from botwell.jobs.assignments import assign_jobs
from botwell.jobs.plan import Plan
from botwell.record import Call, Job, Run, Setup, answer_hash
from botwell.scheduler.forecast import expected_cost, worst_case
from botwell.wording import grouped

_IN_A_ROW = 2  # on one question alone, the fault may be the question's


def failing_graders(run: Run) -> frozenset[str]:
    """Those who gave no grade on the last two questions that they tried."""
    reviews = [call for call in run.calls if call.key.kind == "review" and not call.unread]
    tried = {(call.model, call.key.question) for call in reviews if not call.error or call.error.final}
    graded = {(call.model, call.key.question) for call in reviews if call.letter}
    assigned = dict.fromkeys((job.model, job.question) for job in run.setup.jobs_of("review"))
    questions = grouped(pair for pair in assigned if pair in tried)
    return frozenset(
        name for name in questions if graded.isdisjoint((name, q) for q in questions[name][-_IN_A_ROW:])
    )


def user_is_failing(plan: Plan, calls: Iterable[Call]) -> bool:
    """Whether the simulated user has left conversations unfinished on the last two questions."""
    played = (
        call for call in calls if call.key.kind == "opening" or (call.turn and call.turn.role == "user")
    )
    lost = {call.key.question for call in played if not plan.ledger.reply(call.key)}
    asked = [question for question in plan.setup.assignments if plan.questions[question].simulated_user]
    return bool(lost) and lost.issuperset(asked[-_IN_A_ROW:])


def with_substitutes(run: Run, failed: Collection[str], graders: Sequence[str]) -> Setup:
    """Answers that are paid for get other graders where theirs failed. A contestant without grades would drop out."""
    setup, graded = run.setup, {(call.key.model, call.key.question) for call in run.calls if call.letter}
    for question, panels in run.setup.assignments.items():
        own = [name for panel in panels.values() for name in panel if name in setup.graders]
        if any(name in failed and (name, question) not in graded for name in own):
            authors = [contestant for contestant in setup.contestants if contestant.name in panels]
            setup = assign_jobs(
                setup, [question], authors, [*dict.fromkeys([*own, *graders])], failed, shared=True
            )
    return setup


def owed_answers(plan: Plan, unfinished: Collection[Job] = ()) -> tuple[Job, ...]:
    """Those that were tried and have no score, which a resume may yet give them."""
    earlier = {job for each in plan.setup.rounds for job in each.owed}
    return tuple(
        answer
        for answer, jobs, undone in _undone(plan)
        if answer in undone or len(undone) == len(jobs) - 1
        if answer in earlier or not any(job in unfinished for job in undone)
    )


def money_owed(plan: Plan) -> float:
    """What a resume needs for the work that has failed. A request that was rejected would be so again."""

    def is_rejected(job: Job) -> bool:
        request = plan.next_request(job)
        failure = plan.ledger.failure(request.key) if request else None
        return failure is not None and failure.kind == "rejected"

    jobs = [
        job
        for answer, _, undone in _undone(plan)
        for job in undone
        if not (is_rejected(answer) or is_rejected(job))
    ]
    held = max((worst_case(plan, job) for job in jobs), default=0.0)
    return held + sum(expected_cost(plan, job) for job in jobs)


def _undone(plan: Plan) -> Iterator[tuple[Job, list[Job], list[Job]]]:
    """Each answer that calls could take further, with its own job and its reviews, and those of them that are due."""
    for answer in plan.setup.jobs_of("essay"):
        panel = plan.setup.assignments[answer.question][answer.author]
        jobs = [answer, *(Job("review", name, answer.question, answer.author) for name in panel)]
        if plan.next_request(answer):
            yield answer, jobs, jobs
        elif reply := plan.answer(answer.question, answer.author):
            seen = answer_hash(reply.message.text)
            unanswered = (job for job in jobs[1:] if not plan.ledger.reply(replace(job, essay=seen)))
            if undone := [job for job in unanswered if plan.next_request(job)]:
                yield answer, jobs, undone
