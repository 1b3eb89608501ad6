"""Takes back the work that a budget cannot pay for, so that what remains is whole."""

from collections.abc import Collection
from dataclasses import replace

from botwell.policies.question_supply import without_unassigned
from botwell.record import Assignments, Key, Run, Setup


def taken_back(run: Run, unfinished: Collection[Key]) -> Setup:
    """The answers go first, so that the rest of the money grades the others. Once none is left, the reviews go.

    A job that has failed stays, or a contestant's failures could vanish from the result.
    """
    setup = run.setup
    jobs = set(unfinished) - {replace(c.key, essay="") for c in run.calls if c.error and c.error.final}
    answers = {job for job in jobs if job.kind == "essay"}
    jobs = answers or jobs
    kept: Assignments = {}
    for question, panels in setup.assignments.items():
        graders = {
            author: tuple(
                name for name in panels[author] if Key("review", name, question, author) not in jobs
            )
            for author in panels
        }
        unanswered = {job.author for job in answers if job.question == question}
        graders = {author: panel for author, panel in graders.items() if panel and author not in unanswered}
        if len(graders) > 1:  # one answer alone compares no one
            kept[question] = graders
    audited = {(job.model, job.question, job.author) for job in jobs if job.kind == "audit"}
    audits = {
        name: tuple(
            (question, author)
            for question, author in pairs
            if name in kept.get(question, {}).get(author, ()) and (name, question, author) not in audited
        )
        for name, pairs in setup.audits.items()
    }
    others = tuple(job for job in setup.other_jobs if job not in unfinished)
    return without_unassigned(replace(setup, assignments=kept, audits=audits, other_jobs=others))
