"""What models write beside answers and reviews: questions, notes for graders, and summaries of the reviews.

All of these share one allowance, a quarter of the budget.
"""

import math
from collections.abc import Collection, Sequence

from botwell.jobs.plan import Plan
from botwell.models import prices
from botwell.policies.unfinished import money_owed
from botwell.providers.servers import may_charge
from botwell.record import Job, Model, Question, Run, Setup
from botwell.record.ledger import Ledger
from botwell.scheduler.forecast import affordable, expected_cost, worst_case

SHARE_OF_BUDGET = 0.25
WRITERS = 2
_KINDS = ("facts", "document", "write", "notes", "explain")
_SUMMARISED = 3  # The reviews of this many leaders are summed up.


def strongest_first(setup: Setup, failed: Collection[str] = (), ranked: Sequence[str] = ()) -> list[str]:
    """Orders the models by the catalogue's index, else by the contestants' ranking so far, else by price."""
    writers = {contestant.name: contestant.writer for contestant in setup.contestants}
    places = {writers[name]: place for place, name in enumerate(reversed(ranked))}

    def strength(model: Model) -> tuple[float, float, float]:
        price = model.price.prompt + model.price.completion if model.price else -1
        index = -1 if model.quality_index is None else model.quality_index
        return index, places.get(model.name, -1), price

    able = (model for model in setup.models if model.name not in failed and not model.is_code)
    return [model.name for model in sorted(able, key=strength, reverse=True)]


def allowance_left(run: Run, plan: Plan) -> float:
    """Returns the allowance, less what extras have cost and the most that those still to come may cost."""
    if run.setup.settings.budget is None:
        return math.inf
    spent = sum(prices.charge(call) for call in run.calls if call.key.kind in _KINDS)
    due = (job for job in run.setup.jobs if job.kind in _KINDS and not plan.ledger.attempts(job.key()))
    return SHARE_OF_BUDGET * run.setup.settings.budget - spent - sum(worst_case(plan, job) for job in due)


def money_for_notes(run: Run, plan: Plan) -> float:
    """Returns what notes may cost. They are written before the other extras, and must leave a part for those."""
    settings = run.setup.settings
    kept = 0.4 if settings.writes_questions else 0.1
    return allowance_left(run, plan) - kept * SHARE_OF_BUDGET * (settings.budget or 0.0)


def needs_notes(setup: Setup, question: Question) -> bool:
    return setup.settings.notes and not (
        question.reference or question.check or question.notes or question.copy_of
    )


def with_notes(run: Run, strongest: Sequence[str]) -> Setup:
    """Has the strongest models write notes on the questions about to be graded, as far as the allowance goes."""
    setup = run.setup
    if not (setup.settings.notes and strongest):
        return setup
    plan, writers = Plan(setup, Ledger(run.calls)), strongest[:WRITERS]
    had = plan.notes_jobs.keys() | plan.ledger.reviewed
    lacking = [q.id for q in plan.questions.values() if needs_notes(setup, q) and q.id not in had]
    turns = enumerate(lacking, len(setup.jobs_of("notes")))
    jobs = [Job("notes", writers[turn % len(writers)], question) for turn, question in turns]
    return setup.with_jobs(affordable(plan, jobs, money_for_notes(run, plan)))


def with_review_summaries(run: Run, failed: Collection[str]) -> Setup:
    """Has the cheapest sound model sum up the reviews of each contestant that matters to the decision."""
    setup = run.setup
    if not (setup.settings.explain and setup.assignments):
        return setup
    from botwell.analysis.results import analyse  # It is slow to load, and not needed before the first call.

    results, plan = analyse(run), Plan(setup, Ledger(run.calls))
    if results.untrusted or not results.has_graders:
        return setup
    advice, ranked = results.recommendation, [row.model for row in results.ranking.standings]
    subjects = (advice.choice, advice.leader, advice.terms.baseline, advice.best_value, *ranked[:_SUMMARISED])

    def preference(model: Model) -> tuple[bool, bool, float]:
        cost = expected_cost(plan, Job("explain", model.name, author=setup.authors[0]))
        return model.name in results.grader_doubts, model.price is None and may_charge(model), cost

    working = plan.ledger.answered.difference(failed)
    able = sorted(
        (model for model in setup.models if model.name in working and not model.is_code), key=preference
    )
    done = {(job.author, job.part) for job in setup.jobs_of("explain")}
    jobs = []
    for subject in dict.fromkeys(name for name in subjects if name and name in ranked):
        # More answers call for a new summary, so their number is part of the job.
        answers = sum(subject in panels for panels in setup.assignments.values())
        writer = next((model.name for model in able if model.name != plan.contestants[subject].writer), None)
        if writer and (subject, answers) not in done:
            jobs.append(Job("explain", writer, author=subject, part=answers))
    money = allowance_left(run, plan)
    if setup.settings.budget is not None and (owed := money_owed(plan)):
        money = min(money, setup.settings.budget - sum(map(prices.charge, run.calls)) - owed)
    return setup.with_jobs(affordable(plan, jobs, money))
