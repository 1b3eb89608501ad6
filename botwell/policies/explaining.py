"""A last round, in which a cheap model sums up the reviews of those who matter to the decision."""

import math
from collections.abc import Collection
from dataclasses import replace

from botwell.policies.costs import Costs
from botwell.providers.servers import may_charge
from botwell.record import Key, Run, Setup, prices

SHARE_OF_BUDGET = 0.1
_LEADERS = 3


def with_explanations(run: Run, failed: Collection[str]) -> Setup:
    setup = run.setup
    if not (setup.settings.explain and setup.assignments):
        return setup
    from botwell.analysis.results import analyse  # slow to load, and not needed before the first call

    results, costs = analyse(run), Costs(run)
    decision, ranked = results.decision, [standing.model for standing in results.ranking.standings]
    subjects = [
        decision.leader,
        decision.baseline,
        decision.best_value,
        decision.switch_to,
        *ranked[:_LEADERS],
    ]
    able = [m for m in setup.models if m.name in costs.plan.ledger.answered and m.name not in failed]
    doubted = results.doubted_graders
    able.sort(key=lambda m: (m.name in doubted, m.price is None and may_charge(m), costs.review(m.name)))
    allowance = math.inf if setup.settings.budget is None else SHARE_OF_BUDGET * setup.settings.budget
    allowance -= sum(prices.charge(call) for call in run.calls if call.key.kind == "explain")
    done = {(job.author, job.part) for job in setup.other_jobs if job.kind == "explain"}
    jobs = []
    for subject in dict.fromkeys(name for name in subjects if name and name in ranked):
        # More answers call for a new explanation.
        answers = sum(subject in panels for panels in setup.assignments.values())
        writer = next((m.name for m in able if m.name != costs.plan.contestants[subject].writer), None)
        if writer and (subject, answers) not in done:
            job = Key("explain", writer, author=subject, part=answers)
            if (worst_case := costs.plan.sketch(job).worst_case() or 0.0) <= allowance:
                allowance -= worst_case
                jobs.append(job)
    return replace(setup, other_jobs=(*setup.other_jobs, *jobs))
