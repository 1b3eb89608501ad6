"""What a policy should expect one more call to cost."""

from botwell.jobs.kinds import KINDS
from botwell.jobs.kinds.base import Job
from botwell.jobs.plan import Plan
from botwell.jobs.reply_sizes import expected_tokens
from botwell.record import Contestant, Run, prices
from botwell.record.ledger import Ledger
from botwell.scheduler.estimate import BYTES_PER_TOKEN


class Costs:
    """From the bills so far, else from listed prices. Calls are priced for the run's first question."""

    def __init__(self, run: Run) -> None:
        self.plan = Plan(run.setup, Ledger(run.calls))
        self.spent = sum(map(prices.charge, run.calls))
        self.unconfirmed = sum(prices.charge(call) for call in run.calls if call.possibly_billed)
        self._question = next(iter(self.plan.questions), "")
        self._bills: dict[tuple[str, str], list[float]] = {}
        for call in run.calls:
            if call.cost is not None and call.error is None and not call.supplied:
                self._bills.setdefault((call.key.model, call.key.kind), []).append(call.cost)

    def answer(self, contestant: Contestant) -> float:
        return self.of(contestant.answer_key(self._question)) if contestant.model else 0.0

    def held_for(self, contestant: Contestant) -> float:
        """What a budget holds back while one answer is in flight."""
        return (
            (self.plan.sketch(contestant.answer_key(self._question)).worst_case() or 0.0)
            if contestant.model
            else 0.0
        )

    def review(self, grader: str) -> float:
        """Graders are compared on one and the same answer, and so by price alone until they have worked."""
        job = Job("review", grader, self._question, self.plan.setup.authors[0])
        return self.of(job, KINDS["essay"].tokens[1])

    def of(self, job: Job, more_input_tokens: float = 0) -> float:
        if bills := self._bills.get((job.model, job.kind)):
            return sum(bills) / len(bills)
        price = self.plan.models[job.model].price
        if price is None:  # under a budget, only on a server that charges nothing
            return 0.0
        request = self.plan.sketch(job)
        written = min(request.max_tokens, expected_tokens(KINDS[job.kind], request, self.plan.ledger)[1])
        return prices.cost(price, request.prompt_bytes / BYTES_PER_TOKEN + more_input_tokens, written)
