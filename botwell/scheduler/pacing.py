"""How many calls a model or a server is given at once, and when."""

import math
from collections import deque

from botwell.providers.connections import most_calls_in_flight
from botwell.providers.servers import is_local, traits_of
from botwell.record import OPENROUTER, Model

DEFAULT_CEILING = 256
FREE_CALLS, FREE_SECONDS = 20, 61.0  # OpenRouter allows 20 a minute; the extra second is for transit


class Limiter:
    """A limit on calls in flight. It falls when the server pushes back, and grows with each success."""

    def __init__(self, limit: int, ceiling: int) -> None:
        self.limit = self._first_limit = float(min(limit, ceiling))
        self.in_flight = 0
        self._ceiling = ceiling
        self._paused_until = 0.0
        self._halved_at = -math.inf
        self._shared_at = -math.inf

    def opens_at(self) -> float:
        return self._paused_until if self.in_flight + 1 <= self.limit else math.inf

    def enter(self, now: float) -> None:
        self.in_flight += 1

    def was_shared_since(self, moment: float) -> bool:
        """Tells whether any other call was in flight beside one that has just left."""
        return self._shared_at > moment or self.in_flight > 0

    def leave(self, now: float, *, succeeded: bool) -> None:
        self.in_flight -= 1
        if self.in_flight:
            self._shared_at = now
        if succeeded:
            self.limit = min(self._ceiling, self.limit + 0.5)

    def reset(self) -> None:
        """Restores the limit after an outage, whose refusals said nothing about the load."""
        self.limit = max(self.limit, self._first_limit)

    def push_back(self, sent_at: float, now: float, pause: float) -> None:
        # Calls that went out together are refused together, and count as one signal.
        if sent_at > self._halved_at:
            self.limit, self._halved_at = self.limit / 2, now
        self.limit = max(1.0, min(self.limit, self.in_flight))
        self._paused_until = max(self._paused_until, now + pause)


class LocalLimiter(Limiter):
    """A server that may hold one model at a time, and take long to load another."""

    loaded: str | None = None  # the id of the model that it was last asked for


class FreeLimiter(Limiter):
    """The per-minute allowance that all free models share."""

    def __init__(self) -> None:
        super().__init__(FREE_CALLS, FREE_CALLS)
        self._starts: deque[float] = deque(maxlen=FREE_CALLS)

    def opens_at(self) -> float:
        is_full = len(self._starts) == self._starts.maxlen
        return max(super().opens_at(), self._starts[0] + FREE_SECONDS if is_full else 0.0)

    def enter(self, now: float) -> None:
        super().enter(now)
        self._starts.append(now)


class Limiters:
    def __init__(self, concurrency: int | None) -> None:
        self.ceiling = min(concurrency or DEFAULT_CEILING, most_calls_in_flight())
        self._concurrency = concurrency
        self._servers: dict[str, Limiter] = {}
        self._free = FreeLimiter()

    def of_model(self, model: Model) -> Limiter:
        return Limiter(traits_of(model).first_calls_at_once, model.calls_at_once or self.ceiling)

    def of_server(self, model: Model) -> Limiter:
        if model.server not in self._servers:
            # On one processor calls queue, and the wait would be measured as the model's latency.
            local = traits_of(model).most_calls_at_once or self._concurrency or 1
            limiter = LocalLimiter(local, local) if is_local(model) else Limiter(self.ceiling, self.ceiling)
            self._servers[model.server] = limiter
        return self._servers[model.server]

    def others_of(self, model: Model) -> list[Limiter]:
        is_free = "free" in model.model_id.split(":")[1:] or model.model_id == "openrouter/free"
        return [self._free] if is_free and model.server == OPENROUTER else []
