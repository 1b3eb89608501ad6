"""What the work that is left should cost."""

from collections.abc import Iterable
from dataclasses import dataclass

from botwell.providers.base import Request
from botwell.providers.servers import may_charge
from botwell.record import Key, Model, Price, Run, prices
from botwell.record.ledger import Ledger
from botwell.running.plan import Job, Plan
from botwell.running.reuse import cached_call
from botwell.store.cache import Cache

# Tokens of one reply, as (low, expected, high). `python -m bench.estimate` checks them against real runs.
_ANSWER = (600, 1100, 2200)
_REVIEW = (300, 550, 1100)
_SHORT = (5, 20, 100)
_REASONING = (0, 1500, 5000)
_BYTES_PER_TOKEN = 4
# An unknown price is not zero. To decide whether to ask first, it is taken to be a flagship model's.
_ASSUMED_PRICE = Price(3e-6, 15e-6)

Range = tuple[float, float, float]


@dataclass(frozen=True)
class ModelEstimate:
    model: Model
    calls: int
    input_tokens: Range
    output_tokens: Range
    dearest_call: float | None

    def cost(self, price: Price | None = None) -> Range | None:
        price = self.model.price or price
        if price is None:
            return None if self.calls else (0, 0, 0)
        fees = price.request * (self.calls - 1)
        pairs = zip(self.input_tokens, self.output_tokens, strict=True)
        low, expected, high = (prices.cost(price, read, written) + fees for read, written in pairs)
        return low, expected, high


@dataclass(frozen=True)
class Estimate:
    models: tuple[ModelEstimate, ...]
    reused: int

    @property
    def calls(self) -> int:
        return sum(row.calls for row in self.models)

    @property
    def unpriced(self) -> list[str]:
        return [row.model.name for row in self.models if row.cost() is None]

    @property
    def known_cost(self) -> Range:
        return _total(row.cost() or (0, 0, 0) for row in self.models)

    @property
    def cautious_cost(self) -> float:
        costs = (row.cost(_ASSUMED_PRICE) for row in self.models if may_charge(row.model))
        return sum(cost[1] for cost in costs if cost)


def estimate(run: Run, cache: Cache) -> Estimate:
    plan = Plan(run.setup, Ledger(run.calls))
    left: dict[str, list[tuple[Request, bool]]] = {name: [] for name in plan.models}
    reused = 0
    for job in (job for stage in plan.stages() for job in stage):
        if job.answer and plan.is_waiting(job):
            if plan.next_request(job.answer):
                left[job.model].append((sketch(plan, job), True))
            continue
        while (request := plan.next_request(job)) and (hit := cached_call(plan, cache, request)):
            plan.ledger.add(hit)
            reused += 1
        if request:
            left[job.model].append((request, False))
    for name, requests in left.items():
        if requests and plan.needs_verifying(name):
            requests.append((sketch(plan, Job("verify", name)), False))
    return Estimate(tuple(_estimate_model(plan.models[name], left[name]) for name in left), reused)


def sketch(plan: Plan, job: Job) -> Request:
    """The job's request without the essay, which has yet to be written."""
    settings = plan.setup.settings
    request = Request(
        Key(job.kind, job.model), plan.models[job.model], plan.messages(job), 0, settings.timeout
    )
    return next(plan.with_each_limit(request))


def _estimate_model(model: Model, requests: list[tuple[Request, bool]]) -> ModelEstimate:
    thinking = (0, 0, 0) if model.reasons is False else _REASONING
    read, written, worst = [], [], []
    for request, lacks_answer in requests:
        prompt = request.prompt_bytes / _BYTES_PER_TOKEN
        read.append(_total([(prompt, prompt, prompt), _ANSWER if lacks_answer else (0, 0, 0)]))
        reply = {"essay": _ANSWER, "review": _REVIEW, "audit": _REVIEW}.get(request.key.kind)
        low, expected, high = (
            min(request.max_tokens, n) for n in (_total([reply, thinking]) if reply else _SHORT)
        )
        written.append((low, expected, high))
        worst.append(request.worst_case())
    dearest = max((amount for amount in worst if amount is not None), default=None)
    return ModelEstimate(model, len(requests), _total(read), _total(written), dearest)


def _total(ranges: Iterable[Range]) -> Range:
    low, expected, high = map(sum, zip((0, 0, 0), *ranges, strict=True))
    return low, expected, high
