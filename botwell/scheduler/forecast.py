"""Forecasts what jobs should cost. The dry run, the budget and the race all go by this."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from botwell.jobs.kinds import KINDS
from botwell.jobs.plan import Plan
from botwell.jobs.tokens import blended, expected_tokens, total
from botwell.models import prices
from botwell.providers.base import BYTES_PER_TOKEN, Range, Request
from botwell.providers.checker import Checker
from botwell.providers.servers import may_charge
from botwell.record import Job, Model, Price, Run
from botwell.record.ledger import Ledger
from botwell.scheduler.caching import cached_reply
from botwell.store.cache import Cache

# An unknown price is not zero. To decide whether to ask first, it is taken to be a flagship model's.
_ASSUMED_PRICE = Price(3e-6, 15e-6)
# A conversation that is cut is wasted, so more than its expected cost is kept for it, and more yet until one has ended.
_MARGIN, _FIRST_MARGIN = 1.25, 2.0
_NOTHING: Range = (0, 0, 0)


@dataclass(frozen=True)
class Forecast:
    """Says what calls to one model should take. An unusual step counts only toward the high figures."""

    model: Model
    calls: int = 0
    input_tokens: Range = _NOTHING
    output_tokens: Range = _NOTHING
    cost: Range | None = _NOTHING  # None where the price is unknown
    worst_case: float = 0.0  # what a budget holds back for the most expensive of them

    @property
    def expected(self) -> float:
        """Gives the expected cost. Under a budget, a price is unknown only on a server that charges nothing."""
        return self.cost[1] if self.cost else 0.0

    def __add__(self, other: "Forecast") -> "Forecast":
        return Forecast(
            self.model,
            self.calls + other.calls,
            total([self.input_tokens, other.input_tokens]),
            total([self.output_tokens, other.output_tokens]),
            self.cost and other.cost and total([self.cost, other.cost]),
            max(self.worst_case, other.worst_case),
        )


def forecast(plan: Plan, job: Job) -> list[Forecast]:
    """Returns a forecast for each step that the job may yet take."""
    return _steps(plan, job, total(_still_to_write(plan, other) for other in plan.awaited(job)))


def _still_to_write(plan: Plan, job: Job) -> Range:
    return total(_text_tokens(plan, request) for request in plan.requests(job))


def _steps(plan: Plan, job: Job, unwritten: Range) -> list[Forecast]:
    """Forecasts a job's steps. `unwritten` is the tokens that the jobs which it awaits will add to its prompt."""
    steps, session = list[Forecast](), 0
    for request in plan.requests(job):
        if not steps and request.times[0] < 1:  # The next step is certain, even if it is a rare one.
            request = replace(request, times=tuple(max(1, times) for times in request.times))
        if request.turn and request.turn.session != session:  # A new session starts afresh.
            unwritten, session = _NOTHING, request.turn.session
        steps.append(_of_request(plan, request, unwritten))
        unwritten = total([unwritten, _text_tokens(plan, request)])
    return steps


def expected_cost(plan: Plan, job: Job) -> float:
    return sum(step.expected for step in forecast(plan, job))


def reserves(plan: Plan, job: Job) -> tuple[float, float]:
    """Returns what a budget holds back for a job's next call, and what the job probably needs after that."""
    steps = forecast(plan, job)
    last_hold = max((step.worst_case for step in steps[1:]), default=0.0)
    margin = _MARGIN if plan.ledger.shape.sessions else _FIRST_MARGIN
    rest = margin * sum(step.expected for step in steps[1:])
    return sum(step.worst_case for step in steps[:1]), rest + last_hold


def worst_case(plan: Plan, job: Job) -> float:
    return sum(reserves(plan, job))


def affordable(plan: Plan, jobs: Iterable[Job], money: float) -> list[Job]:
    """Returns the jobs that the money covers at their worst cases, taken in turn."""
    kept = []
    for job in jobs:
        if (most := worst_case(plan, job)) <= money or not most:
            money -= most
            kept.append(job)
    return kept


def _text_tokens(plan: Plan, request: Request) -> Range:
    """Returns how much an unwritten reply will add to a later prompt. Thinking is not passed on."""
    tokens = request.usual_tokens
    if seen := plan.ledger.lengths(request.model.name, request.key):
        tokens = blended(tokens, seen.count, seen.text_bytes / seen.count / BYTES_PER_TOKEN)
    return _scaled(_at_most(tokens, plan.setup.settings.max_tokens or tokens[2]), request.times)


def _scaled(amounts: Range, times: Range) -> Range:
    return tuple(map(operator.mul, amounts, times))


def _at_most(tokens: Range, limit: float) -> Range:
    return tuple(min(limit, count) for count in tokens)


def _of_request(plan: Plan, request: Request, unwritten: Range) -> Forecast:
    model, prompt = request.model, request.prompt_bytes / BYTES_PER_TOKEN + request.attached_tokens
    read = total([(prompt, prompt, prompt), unwritten])
    written = _at_most(expected_tokens(request, plan.ledger), request.most_output)
    cost = None
    if model.price:
        listed = (prices.listed_cost(model, *tokens) or 0.0 for tokens in zip(read, written, strict=True))
        cost = tuple(plan.markups[model.name] * dollars for dollars in listed)
    times = request.times
    question = plan.questions.get(request.key.question)
    # A conversation's longest is many times its usual length, and each call is held at what it really sends.
    unseen = unwritten[1 if question and plan.is_live(question) else 2]
    worst = request.worst_case(round(unseen * BYTES_PER_TOKEN)) if times[1] else None
    return Forecast(
        model,
        round(times[1]),
        _scaled(read, times),
        _scaled(written, times),
        cost and _scaled(cost, times),
        worst or 0.0,
    )


@dataclass(frozen=True)
class Estimate:
    """Says what all the work that is left should cost."""

    models: tuple[Forecast, ...]
    reused: int

    @property
    def calls(self) -> int:
        return sum(row.calls for row in self.models)

    @property
    def unpriced(self) -> list[str]:
        return [row.model.name for row in self.models if row.cost is None]

    @property
    def known_cost(self) -> Range:
        return total(row.cost for row in self.models if row.cost)

    @property
    def cautious_cost(self) -> float:
        """Gives the expected cost, with a high price in place of each unknown one."""
        return sum(
            row.cost[1]
            if row.cost
            else prices.cost(_ASSUMED_PRICE, row.input_tokens[1], row.output_tokens[1])
            for row in self.models
            if may_charge(row.model)
        )

    @property
    def most_expensive_call(self) -> float:
        return max((row.worst_case for row in self.models), default=0.0)


def estimate(run: Run, cache: Cache | None = None) -> Estimate:
    """Forecasts the work that is left, apart from what the cache can answer."""
    plan = Plan(run.setup, Ledger(run.calls))
    rows = {name: Forecast(model) for name, model in plan.models.items()}
    to_come: set[Job] = set()
    reused = 0
    still_to_write = lru_cache(None)(partial(_still_to_write, plan))  # All of an answer's reviews need it.

    def count(jobs: Iterable[Job]) -> None:
        for job in jobs:
            for step in _steps(plan, job, total(map(still_to_write, plan.awaited(job)))):
                rows[step.model.name] += step
                to_come.add(job)

    for job in (job for stage in plan.stages() for job in stage):
        awaited = [
            other for other in plan.awaited(job) if other in to_come or not KINDS[other.kind].is_optional
        ]
        while not awaited and cache and (hit := cached_reply(cache, plan, plan.next_request(job))):
            plan.ledger.add(plan.assessed(hit))
            reused += 1
        # An answer that is already here and fails its check needs no review.
        if job.kind == "check" and run.setup.graders and not awaited and (check := plan.next_request(job)):
            plan.ledger.add(plan.as_saved(check, Checker().ask(check).call))
        if to_come.issuperset(awaited):
            count([job])
    unverified = [
        Job("verify", name) for name, row in rows.items() if row.calls and plan.needs_verifying(name)
    ]
    count([job for job in unverified if job not in to_come])
    return Estimate(tuple(row for row in rows.values() if not row.model.is_code), reused)
