"""Each model's own queue, and how many calls it is given at once. A model in trouble holds up no other."""

import heapq
import math
import random
from collections import deque
from dataclasses import dataclass, field

from botwell.providers.base import Outcome
from botwell.providers.connections import most_calls_in_flight
from botwell.providers.servers import is_local, traits_of
from botwell.record import OPENROUTER, Call, Failure, Job, Model, Settings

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


FIRST_PAUSE = 1.0
PASSING = ("down", "transient", "empty", "timeout", "busy")  # the kinds of failure that may pass with time
_LONGEST_PAUSE = 30.0
_PATIENCE = 90.0  # rate limits are counted by the minute
_FAILURES_IN_A_ROW = 4


def scaled(seconds: float) -> float:
    """Every wait of our own choosing follows the first pause, so that one value shortens them all."""
    return seconds * FIRST_PAUSE


@dataclass(order=True)
class Task:
    """A job in a queue. Lower ranks go first."""

    rank: tuple[int, ...]
    job: Job = field(compare=False)
    stage: int = field(compare=False)
    waits: bool = field(compare=False)  # whether it is of a kind that waits for other jobs
    # Under a budget, as last forecast: its next call's worst case, and what it needs after that.
    next_call: float = field(default=0.0, compare=False)
    rest: float = field(default=0.0, compare=False)
    sessions_seen: int = field(default=0, compare=False)  # on which that forecast rests
    # A conversation that has begun, whose cost is lost if it is cut.
    is_under_way: bool = field(default=False, compare=False)
    failures: int = field(default=0, compare=False)
    first_sent: float = field(default=math.inf, compare=False)

    @property
    def claims_before(self) -> int:
        """The stage whose money it may take. All earlier ones' is kept from it."""
        return 0 if self.is_under_way else self.stage


class ModelQueue:
    def __init__(self, model: Model, limiters: Limiters, settings: Settings) -> None:
        self.model = model
        self._model_limiter, self._server_limiter = limiters.of_model(model), limiters.of_server(model)
        self.limiters = [self._model_limiter, self._server_limiter, *limiters.others_of(model)]
        self.tasks: list[Task] = []
        self.given_up = False
        self.fault: Failure | None = None  # for which it was given up
        self.failed_at = -math.inf  # of its last call, if that met a passing fault
        self._settings = settings
        self._seconds = self._sum_of_starts = 0.0
        self._replies = 0
        self._last_success, self._failing_since = -math.inf, math.inf
        self._failures_in_a_row = 0

    @property
    def in_flight(self) -> int:
        return self._model_limiter.in_flight

    def add(self, task: Task) -> None:
        heapq.heappush(self.tasks, task)

    def opens_at(self) -> float:
        return max(limiter.opens_at() for limiter in self.limiters)

    def urgency(self, now: float) -> tuple[bool, bool, float]:
        """A loaded model goes first. Next come answers, which release other work, and then slow or untried models."""
        server = self._server_limiter
        is_loaded = isinstance(server, LocalLimiter) and server.loaded == self.model.model_id
        # Calls still in flight add their time but no reply, so a slow model shows long before it answers.
        waited = self._seconds + self.in_flight * now - self._sum_of_starts
        return is_loaded, not self.tasks[0].waits, waited / self._replies if self._replies else math.inf

    def enter(self, now: float) -> None:
        self._sum_of_starts += now
        for limiter in self.limiters:
            limiter.enter(now)
            if isinstance(limiter, LocalLimiter):
                limiter.loaded = self.model.model_id

    def leave(self, sent_at: float, now: float, failure: Failure | None) -> None:
        self._sum_of_starts -= sent_at
        self.failed_at = now if failure and failure.kind in PASSING else -math.inf
        for limiter in self.limiters:
            limiter.leave(now, succeeded=failure is None)

    def saw(self, latency: float | None) -> None:
        if latency is not None:
            self._seconds += latency
            self._replies += 1

    def succeeded(self, now: float, latency: float | None) -> None:
        self._last_success, self._failing_since, self._failures_in_a_row = now, math.inf, 0
        self.saw(latency)

    @property
    def keeps_failing(self) -> bool:
        return self._failures_in_a_row >= _FAILURES_IN_A_ROW

    def is_patient(self, failure: Failure, now: float, served_at: float) -> bool:
        """Tells whether a failure only asks us to wait, and so uses up no attempt.

        A rate limit may be shared, so patience lasts while the server does work for any model (`served_at`).
        """
        is_throttled = failure.kind == "busy" and (failure.status or 0) < 500
        is_loading = failure.kind == "down" and failure.status is not None
        waited = now - max(self._failing_since, served_at)
        return (is_throttled or is_loading) and waited < scaled(_PATIENCE)

    def retry_at(
        self, task: Task, outcome: Outcome, failure: Failure, sent_at: float, now: float, *, is_patient: bool
    ) -> float | None:
        """Returns when to try a failed task again, or None where that is useless."""
        if self.given_up or failure.kind not in (*PASSING, "crowded", "unpaid"):
            return None
        self._failing_since = min(self._failing_since, now)
        # A wait as long as all those before it doubles each time, whichever task is sent.
        seconds = now - self._failing_since if is_patient else scaled(2 ** min(task.failures, 10))
        backoff = min(max(seconds, FIRST_PAUSE), scaled(_LONGEST_PAUSE)) * random.uniform(1, 1.25)
        pause = backoff if outcome.retry_after is None else outcome.retry_after
        if failure.kind in ("busy", "crowded"):
            limiter = self._server_limiter if failure.kind == "crowded" else self._model_limiter
            limiter.push_back(sent_at, now, pause)
            # Our own crowd may be the cause, so this attempt is not counted.
            if limiter.was_shared_since(sent_at):
                return now
            pause = 0.0  # the limiter does the waiting
        if self._is_costly(outcome.call):
            self._model_limiter.limit = 1
        if not is_patient:
            task.failures += 1
        return now + pause if task.failures < self._settings.attempts else None

    def lost(self, task: Task, call: Call, failure: Failure) -> None:
        if failure.kind in PASSING and task.first_sent > self._last_success:
            self._failures_in_a_row += _FAILURES_IN_A_ROW if self._is_costly(call) else 1

    def _is_costly(self, call: Call) -> bool:
        """Attempts that may have been billed use up the budget that the other models need."""
        return call.possibly_billed and self._settings.budget is not None
