"""The hard cap on a run's spending."""

import math
from collections.abc import Iterable

from botwell.models import prices
from botwell.providers.base import Request
from botwell.record import Call, Job, Stop
from botwell.wording import dollars

DEFAULT_CAP = 25  # in dollars, for a run with neither a budget nor the user's yes
_ROUNDING = 1e-9


class Budget:
    """Holds back each call's worst case, and keeps later stages from spending what earlier ones need."""

    def __init__(self, limit: float | None, calls: Iterable[Call]) -> None:
        self.limit = limit
        self._possibly_billed = 0.0  # the part of what is spent that no bill confirms
        self._committed = 0.0
        self._unknown = 0.0  # the part of that which stands for ended calls of unknown cost
        self._overcharged: dict[str, float] = {}
        self._set_aside: list[float] = []  # by stage
        self._claims: dict[Job, tuple[int, float]] = {}
        for call in calls:
            self.settle(call, held=0.0)

    def to_hold(self, request: Request) -> float:
        """Returns a call's worst case or, where its model has billed more than that, the highest such bill."""
        return max(request.worst_case() or 0.0, self._overcharged.get(request.model.name, 0.0))

    def claim(self, job: Job, stage: int, amount: float) -> None:
        """Sets money aside for a job, in place of what it had."""
        self.release(job)
        if not amount:
            return
        self._set_aside += [0.0] * (stage + 1 - len(self._set_aside))
        self._set_aside[stage] += amount
        self._claims[job] = stage, amount

    def release_all(self) -> None:
        self._set_aside, self._claims = [], {}

    def release(self, job: Job) -> None:
        if job in self._claims:
            stage, amount = self._claims.pop(job)
            self._set_aside[stage] -= amount

    def allows(self, request: Request, stage: int = 0, rest: float = 0.0) -> bool:
        """Tells whether a call fits beside the claims of earlier stages, and the `rest` that its job needs."""
        amount = self.to_hold(request) + rest
        if self.limit is None or amount == 0:
            return True
        return self._committed + sum(self._set_aside[:stage]) + amount <= self.limit

    @property
    def room_in_default_cap(self) -> float:
        """Gives what is left of the cap, after the known costs and the worst cases of the calls in flight."""
        return DEFAULT_CAP - self._committed + self._unknown

    def as_stop(self) -> Stop:
        """Returns why the run ends when no more calls can be paid for."""
        if self.limit is None:
            return Stop("default_cap", f"${DEFAULT_CAP}")
        detail = f", since {dollars(self._possibly_billed, rough=True)} is held for calls that may have been billed"
        return Stop("budget", detail if self._possibly_billed else "")

    def may_overrun(self, request: Request) -> bool:
        """Tells whether a call can cost more than is held for it, as far as the run knows."""
        model = request.model
        is_unbounded = 0 < request.unbounded_tokens < (model.context_length or math.inf)
        has_overcharged = model.name in self._overcharged and not model.is_code
        return has_overcharged or (is_unbounded and bool(request.worst_case()))

    def hold(self, amount: float) -> None:
        self._committed += amount

    def settle(self, call: Call, held: float) -> bool:
        """Replaces a call's hold by its charge. Returns whether it is its model's first above the worst case."""
        charge = prices.charge(call)
        self._committed += charge - held
        self._unknown += charge if call.cost is None else 0.0
        self._possibly_billed += charge if call.possibly_billed else 0.0
        if charge <= (call.worst_case or 0.0) + _ROUNDING:
            return False
        before = self._overcharged.get(call.model)
        self._overcharged[call.model] = max(charge, before or 0.0)
        return before is None
