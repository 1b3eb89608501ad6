"""What the work that is left should cost."""

from dataclasses import dataclass

from botwell.jobs.kinds import KINDS
from botwell.jobs.kinds.base import Job, Range
from botwell.jobs.plan import Plan
from botwell.jobs.reply_sizes import expected_tokens, total
from botwell.providers.base import Request
from botwell.providers.servers import may_charge
from botwell.record import Model, Price, Run, prices
from botwell.record.ledger import Ledger
from botwell.scheduler.caching import cached_reply
from botwell.store.cache import Cache

BYTES_PER_TOKEN = 4
# An unknown price is not zero. To decide whether to ask first, it is taken to be a flagship model's.
ASSUMED_PRICE = Price(3e-6, 15e-6)


@dataclass
class ModelEstimate:
    model: Model
    calls: int = 0
    input_tokens: Range = (0, 0, 0)
    output_tokens: Range = (0, 0, 0)
    dearest_call: float | None = None

    def add(self, request: Request, read: Range, written: Range) -> None:
        low, expected, high = (min(request.max_tokens, tokens) for tokens in written)
        prompt = request.prompt_bytes / BYTES_PER_TOKEN
        self.calls += 1
        self.input_tokens = total([self.input_tokens, (prompt, prompt, prompt), read])
        self.output_tokens = total([self.output_tokens, (low, expected, high)])
        if (worst_case := request.worst_case()) is not None:
            self.dearest_call = max(worst_case, self.dearest_call or 0.0)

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
        return total(row.cost() or (0, 0, 0) for row in self.models)

    @property
    def cautious_cost(self) -> float:
        costs = (row.cost(ASSUMED_PRICE) for row in self.models if may_charge(row.model))
        return sum(cost[1] for cost in costs if cost)

    @property
    def dearest_call(self) -> float:
        return max((row.dearest_call or 0.0 for row in self.models), default=0.0)


def estimate(run: Run, cache: Cache | None = None) -> Estimate:
    """Requests are counted as they are made and not kept, since each holds a copy of its prompt."""
    plan = Plan(run.setup, Ledger(run.calls))
    rows = {name: ModelEstimate(model) for name, model in plan.models.items()}
    to_come: dict[Job, Range] = {}  # the length of each reply that is yet to be written
    reused = 0

    def count(job: Job, request: Request, awaited: list[Job]) -> None:
        kind = KINDS[job.kind]
        written = expected_tokens(kind, request, plan.ledger)
        rows[job.model].add(request, total(to_come[other] for other in awaited), written)
        # Thinking is not passed on.
        low, expected, high = (
            min(request.max_tokens, *pair) for pair in zip(written, kind.tokens, strict=True)
        )
        to_come[job] = low, expected, high

    for job in (job for stage in plan.stages() for job in stage):
        if awaited := plan.awaited(job):
            if all(other in to_come for other in awaited):
                count(job, plan.sketch(job), awaited)
            continue
        while (
            (request := plan.next_request(job)) and cache and (hit := cached_reply(cache, plan, job, request))
        ):
            plan.ledger.add(hit)
            reused += 1
        if request:
            count(job, request, [])
    for name, row in rows.items():
        if row.calls and plan.needs_verifying(name):
            count(Job("verify", name), plan.sketch(Job("verify", name)), [])
    return Estimate(tuple(rows.values()), reused)
