"""The strongest models of a run, and the share of its budget that they may spend on questions and notes."""

import math
from collections.abc import Collection, Sequence

from botwell.jobs.plan import Plan
from botwell.models import prices
from botwell.providers.servers import traits_of
from botwell.record import Job, Model, Question, Run, Setup
from botwell.record.ledger import Ledger
from botwell.scheduler.forecast import affordable, worst_case

SHARE_OF_BUDGET = 0.25
WRITERS = 2
_KINDS = ("facts", "document", "write", "notes")


def strongest_first(setup: Setup, failed: Collection[str] = (), ranked: Sequence[str] = ()) -> list[str]:
    """By the catalogue's index, else by the contestants' ranking so far, best first, else by price."""
    writers = {contestant.name: contestant.writer for contestant in setup.contestants}
    places = {writers[name]: place for place, name in enumerate(reversed(ranked))}

    def strength(model: Model) -> tuple[float, float, float]:
        price = model.price.prompt + model.price.completion if model.price else -1
        return -1 if model.quality_index is None else model.quality_index, places.get(model.name, -1), price

    able = (model for model in setup.models if model.name not in failed and traits_of(model).can_grade)
    return [model.name for model in sorted(able, key=strength, reverse=True)]


def money_left(
    run: Run, plan: Plan, kinds: Collection[str] = _KINDS, share: float = SHARE_OF_BUDGET
) -> float:
    """Of that share, once what these kinds of job have cost, and what those still to do may cost, is taken off."""
    if run.setup.settings.budget is None:
        return math.inf
    spent = sum(prices.charge(call) for call in run.calls if call.key.kind in kinds)
    due = (job for job in run.setup.jobs if job.kind in kinds and not plan.ledger.attempts(job))
    return share * run.setup.settings.budget - spent - sum(worst_case(plan, job) for job in due)


def money_for_notes(run: Run, plan: Plan) -> float:
    """Where models write the questions too, half of the share is kept for those."""
    share = SHARE_OF_BUDGET / 2 if run.setup.settings.writes_questions else SHARE_OF_BUDGET
    return min(money_left(run, plan), money_left(run, plan, ["notes"], share))


def needs_notes(setup: Setup, question: Question) -> bool:
    return setup.settings.notes and not (question.reference or question.check or question.notes)


def with_notes(run: Run, strongest: Sequence[str]) -> Setup:
    """For the questions that are about to be graded. Short of money there are fewer notes, never weaker ones."""
    setup, plan, writers = run.setup, Plan(run.setup, Ledger(run.calls)), strongest[:WRITERS]
    had = plan.notes_jobs.keys() | plan.ledger.reviewed
    lacking = [q.id for q in plan.questions.values() if needs_notes(setup, q) and q.id not in had]
    turns = enumerate(lacking if writers else (), len(plan.notes_jobs))
    jobs = [Job("notes", writers[turn % len(writers)], question) for turn, question in turns]
    return setup.with_jobs(affordable(plan, jobs, money_for_notes(run, plan)))
