"""Brings a setup's record of who grades what up to date with its models and questions."""

from collections.abc import Collection
from dataclasses import replace

from botwell.errors import InputError
from botwell.record import Key, Setup
from botwell.running.assignments import assign, check_design, pick_audits

MOST_REVIEWS = 500_000


def with_assignments(setup: Setup, absent: Collection[str] = ()) -> Setup:
    settings = setup.settings
    questions = [question.id for domain in setup.domains for question in domain.questions]
    per_answer = min(settings.graders_per_essay or len(setup.graders), len(setup.graders))
    if (reviews := len(questions) * len(setup.authors) * per_answer) > MOST_REVIEWS:
        raise InputError(
            f"This run would take {reviews:,} reviews, and the limit is {MOST_REVIEWS:,}. "
            "Use --graders K, or fewer models or questions."
        )
    check_design(setup.authors, setup.graders, settings.graders_per_essay)
    assignments = assign(
        setup.assignments,
        questions,
        setup.authors,
        setup.graders,
        per_answer=settings.graders_per_essay,
        self_grading=settings.self_grading,
        seed=settings.seed or 0,
        absent=absent,
    )
    ranked = {
        q.id: assignments[q.id]
        for domain in setup.domains
        if not domain.empathy_only
        for q in domain.questions
    }
    audits = pick_audits(setup.audits, ranked, setup.graders) if settings.audit else {}
    asked = [Key("identity", c.model) for c in setup.contestants if c.model and settings.ask_identity]
    others = tuple(dict.fromkeys([*setup.other_jobs, *asked]))
    return replace(setup, assignments=assignments, audits=audits, other_jobs=others)
