"""A last round, in which a cheap model sums up the reviews of those who matter to the decision."""

from collections.abc import Collection

from botwell.jobs.plan import Plan
from botwell.models import prices
from botwell.policies.failures import money_owed
from botwell.policies.writers import money_left
from botwell.providers.servers import may_charge
from botwell.record import Job, Model, Run, Setup
from botwell.record.ledger import Ledger
from botwell.scheduler.forecast import affordable, expected_cost

_SHARE_OF_BUDGET = 0.1
_LEADERS = 3


def with_review_summaries(run: Run, failed: Collection[str]) -> Setup:
    setup = run.setup
    if not (setup.settings.explain and setup.assignments):
        return setup
    from botwell.analysis.results import analyse  # slow to load, and not needed before the first call

    results, plan = analyse(run), Plan(setup, Ledger(run.calls))
    advice, ranked = results.recommendation, [standing.model for standing in results.ranking.standings]
    subjects = [advice.choice, advice.leader, advice.terms.baseline, advice.best_value, *ranked[:_LEADERS]]

    def burden(model: Model) -> tuple[bool, bool, float]:
        cost = expected_cost(plan, Job("explain", model.name, author=setup.authors[0]))
        return model.name in results.doubted_graders, model.price is None and may_charge(model), cost

    able = sorted(
        (
            m
            for m in setup.models
            if m.name in plan.ledger.answered and not m.is_code and m.name not in failed
        ),
        key=burden,
    )
    done = {(job.author, job.part) for job in setup.jobs_of("explain")}
    jobs = []
    for subject in dict.fromkeys(name for name in subjects if name and name in ranked):
        # More answers call for a new digest.
        answers = sum(subject in panels for panels in setup.assignments.values())
        writer = next((m.name for m in able if m.name != plan.contestants[subject].writer), None)
        if writer and (subject, answers) not in done:
            jobs.append(Job("explain", writer, author=subject, part=answers))
    money = money_left(run, plan, ["explain"], _SHARE_OF_BUDGET)
    if setup.settings.budget is not None and (owed := money_owed(plan)):
        money = min(money, setup.settings.budget - sum(map(prices.charge, run.calls)) - owed)
    return setup.with_jobs(affordable(plan, jobs, money))
