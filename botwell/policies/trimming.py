"""Takes back the work of a race that its budget cannot pay for."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

from botwell.policies.questions import without_unassigned
from botwell.record import Job, Round, Run, Setup


def trimmed(run: Run, unfinished: Collection[Job], owed: Collection[Job]) -> Setup:
    """What remains is whole.

    The answers go first, so that the rest of the money grades the others. Once none is left, the reviews go.
    What has failed stays, or a contestant's failures could vanish from the result.
    """
    failed = {call.key.job for call in run.calls if call.error and call.error.final}
    unscored = {(job.question, job.author) for job in owed}
    unpaid = {
        job
        for job in unfinished
        if job.kind != "opening"  # it is made only while its question is asked
        if not job.author or not (job in failed or (job.question, job.author) in unscored)
    }
    if any(job.kind == "essay" for job in unpaid):
        unpaid = {job for job in unpaid if job.kind == "essay" or not job.author}
    jobs = [job for job in run.setup.jobs if job not in unpaid]
    graded = {(job.question, job.author) for job in jobs if job.kind == "essay"}
    if run.setup.graders:
        graded &= {(job.question, job.author) for job in jobs if job.kind == "review"}
    answers = Counter(question for question, _ in graded)
    whole = {answer for answer in graded if answers[answer[0]] > 1}  # one answer alone compares no one
    kept = tuple(
        job for job in jobs if not job.author or not job.question or (job.question, job.author) in whole
    )
    setup = replace(run.setup, jobs=kept)
    return without_unassigned(replace(setup, rounds=tuple(_as_run(setup))))


def _as_run(setup: Setup) -> Iterator[Round]:
    """Its rounds, with the counts of the work that is left in them. A dispute whose review has gone is open again."""
    jobs, asked = set(setup.jobs), len(setup.assignments)
    for each in setup.rounds:
        questions, settled = (
            min(each.questions, asked),
            tuple(job for job in each.arbitrations if job in jobs),
        )
        new = max(0, each.new_questions - (each.questions - questions))
        if new or not each.new_questions:
            yield replace(each, questions=questions, new_questions=new, arbitrations=settled)
        elif settled:
            yield Round("settle", questions=questions, arbitrations=settled, budget=each.budget)
