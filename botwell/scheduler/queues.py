"""Each model's own queue, and how many calls it is given at once. A model in trouble holds up no other."""

import math
import random
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from botwell.providers.base import Request
from botwell.providers.servers import is_local, traits_of
from botwell.record import IN_PROCESS, OPENROUTER, Call, Failure, Job, Model, Settings

FIRST_PAUSE = 1.0
PASSING = ("down", "transient", "empty", "timeout", "busy")  # the kinds of failure that may pass with time
FREE_CALLS, FREE_SECONDS = 20, 61.0  # OpenRouter allows 20 a minute, and the extra second is for transit.
_LONGEST_PAUSE = 30.0
_PATIENCE = 90.0  # Rate limits are counted by the minute.
_FAILURES_IN_A_ROW = 4


def scaled(seconds: float) -> float:
    """Scales one of our own waits by `FIRST_PAUSE`, so that tests can shorten them all at once."""
    return seconds * FIRST_PAUSE


@dataclass
class Task:
    """Holds the scheduler's state for one job."""

    job: Job
    stage: int = 0
    rank: tuple[int, ...] = ()  # Lower ranks go first.
    waits: bool = False  # It is of a kind that waits for other jobs.
    is_under_way: bool = False  # It is a conversation that has begun, whose cost is lost if it is cut.
    failures: int = 0
    first_sent: float = math.inf
    # Under a budget, these are its next call's worst case and what it needs after that, as last forecast.
    next_call: float = 0.0
    rest: float = 0.0
    sessions_seen: int = 0  # how many sessions had ended at that forecast

    def __lt__(self, other: "Task") -> bool:
        return self.rank < other.rank

    @property
    def budget_stage(self) -> int:
        """Gives its stage for the budget. It may not spend what earlier stages have claimed."""
        return 0 if self.is_under_way else self.stage


@dataclass
class Attempt:
    """Follows one call for a task, from when it is sent until the run has dealt with its end."""

    queue: "ModelQueue"
    task: Task
    request: Request
    call: Call  # as the journal has it
    held: float  # against the budget
    sent_at: float
    ended_at: float = math.inf
    retry_after: float | None = None  # seconds that the server asked us to wait
    retry_at: float | None = None  # when its task is tried again after a failure, if it is

    @property
    def failure(self) -> Failure:
        assert self.call.error
        return self.call.error


class Limiter:
    """Limits the calls in flight. The limit falls when the server pushes back, and grows with each success."""

    def __init__(self, limit: int, ceiling: int) -> None:
        self.limit = self.first_limit = float(min(limit, ceiling))
        self.in_flight = 0
        self.last_model = ""  # the id of the model that was last called
        self._ceiling = ceiling
        self._paused_until = 0.0
        self._halved_at = self._shared_at = -math.inf

    def opens_at(self) -> float:
        return self._paused_until if self.in_flight + 1 <= self.limit else math.inf

    def enter(self, now: float) -> None:
        self.in_flight += 1

    def leave(self, now: float, *, succeeded: bool) -> None:
        self.in_flight -= 1
        if self.in_flight:
            self._shared_at = now
        if succeeded:
            self.limit = min(self._ceiling, self.limit + 0.5)

    def push_back(self, sent_at: float, now: float, pause: float) -> bool:
        """Slows down after a refusal. Returns whether any other call was in flight beside the refused one."""
        # Calls that went out together are refused together, and count as one signal.
        if sent_at > self._halved_at:
            self.limit, self._halved_at = self.limit / 2, now
        self.limit = max(1.0, min(self.limit, self.in_flight))
        self._paused_until = max(self._paused_until, now + pause)
        return self._shared_at > sent_at or self.in_flight > 0


class FreeLimiter(Limiter):
    """Keeps to the limit on calls a minute that all free models share."""

    def __init__(self) -> None:
        super().__init__(FREE_CALLS, FREE_CALLS)
        self._starts = deque([-math.inf] * FREE_CALLS, maxlen=FREE_CALLS)

    def opens_at(self) -> float:
        return max(super().opens_at(), self._starts[0] + FREE_SECONDS)

    def enter(self, now: float) -> None:
        super().enter(now)
        self._starts.append(now)


class ModelQueue:
    """Holds the tasks that are ready for one model, and what its calls have shown of its speed and health."""

    def __init__(self, model: Model, limiters: list[Limiter], settings: Settings) -> None:
        """The first of the limiters is the model's own, and the second its server's."""
        self.model = model
        self.limiters = limiters
        self._own_limiter, self._server_limiter, *_ = limiters
        self.tasks: list[Task] = []  # a heap
        self.given_up = False
        self.fault: Failure | None = None  # for which it was given up
        self.failed_at = -math.inf  # when its last call ended, if that failure may pass
        self._settings = settings
        self._is_local = is_local(model)
        self._seconds = self._sum_of_starts = 0.0
        self._replies = self._failures_in_a_row = 0
        self._last_success, self._failing_since = -math.inf, math.inf

    @property
    def in_flight(self) -> int:
        return self._own_limiter.in_flight

    def opens_at(self) -> float:
        return max(limiter.opens_at() for limiter in self.limiters)

    def urgency(self, now: float) -> tuple[bool, bool, float]:
        """Puts first the model that a local server has loaded, then answers, and then slow or untried models."""
        is_loaded = self._is_local and self._server_limiter.last_model == self.model.model_id
        # Calls still in flight add their time but no reply, so a slow model shows long before it answers.
        waited = self._seconds + self.in_flight * now - self._sum_of_starts
        return is_loaded, not self.tasks[0].waits, waited / self._replies if self._replies else math.inf

    def enter(self, now: float) -> None:
        self._sum_of_starts += now
        self._server_limiter.last_model = self.model.model_id
        for limiter in self.limiters:
            limiter.enter(now)

    def leave(self, attempt: Attempt) -> None:
        failure, now = attempt.call.error, attempt.ended_at
        self._sum_of_starts -= attempt.sent_at
        self.failed_at = now if failure and failure.kind in PASSING else -math.inf
        for limiter in self.limiters:
            limiter.leave(now, succeeded=failure is None)

    def note_latency(self, call: Call) -> None:
        if call.latency is not None:
            self._seconds += call.latency
            self._replies += 1

    def succeeded(self, attempt: Attempt) -> None:
        self._last_success, self._failing_since, self._failures_in_a_row = attempt.ended_at, math.inf, 0
        self.note_latency(attempt.call)

    def is_patient(self, attempt: Attempt, served_at: float) -> bool:
        """Tells whether a failure only asks us to wait, and so does not count against its task.

        A rate limit may be shared, so patience lasts while the server does work for any model (`served_at`).
        """
        kind, status = attempt.failure.kind, attempt.failure.status
        is_throttled = kind == "busy" and (status or 0) < 500
        is_loading = kind == "down" and status is not None
        waited = attempt.ended_at - max(self._failing_since, served_at)
        return (is_throttled or is_loading) and waited < scaled(_PATIENCE)

    def retry_at(self, attempt: Attempt, *, is_patient: bool) -> float | None:
        """Returns when to try a failed task again, or None where that is useless."""
        task, kind, now = attempt.task, attempt.failure.kind, attempt.ended_at
        if self.given_up or kind not in (*PASSING, "crowded", "unpaid"):
            return None
        self._failing_since = min(self._failing_since, now)
        # Waiting as long as the model has been failing doubles the wait each time, whichever task is sent.
        seconds = now - self._failing_since if is_patient else scaled(2 ** min(task.failures, 10))
        backoff = min(max(seconds, FIRST_PAUSE), scaled(_LONGEST_PAUSE)) * random.uniform(1, 1.25)
        pause = backoff if attempt.retry_after is None else attempt.retry_after
        if kind in ("busy", "crowded"):
            limiter = self._server_limiter if kind == "crowded" else self._own_limiter
            if limiter.push_back(attempt.sent_at, now, pause):
                return now  # Our other calls may be the cause, so this attempt is not counted.
            pause = 0.0  # The limiter does the waiting.
        if self._is_costly(attempt):
            self._own_limiter.limit = 1
        if not is_patient:
            task.failures += 1
        return now + pause if task.failures < self._settings.attempts else None

    def count_loss(self, attempt: Attempt) -> None:
        """Counts a task's last failure against the model, unless it has replied since that task began."""
        if attempt.failure.kind in PASSING and attempt.task.first_sent > self._last_success:
            self._failures_in_a_row += _FAILURES_IN_A_ROW if self._is_costly(attempt) else 1

    @property
    def keeps_failing(self) -> bool:
        return self._failures_in_a_row >= _FAILURES_IN_A_ROW

    def _is_costly(self, attempt: Attempt) -> bool:
        """Tells whether a failed attempt may have used up some of the budget that the other models need."""
        return attempt.call.possibly_billed and self._settings.budget is not None


def queues_for(models: Iterable[Model], settings: Settings, ceiling: int) -> dict[str, ModelQueue]:
    """Gives each model a queue. `ceiling` is the most calls that the whole run may have in flight."""
    queues, servers, free = {}, dict[str, Limiter](), FreeLimiter()
    for model in models:
        # On one processor calls queue, and the wait would be measured as the model's latency.
        on_one_processor = 1 if model.server == IN_PROCESS else settings.concurrency or 1
        most = on_one_processor if is_local(model) else ceiling
        limiters = [
            Limiter(traits_of(model).first_calls_at_once, model.calls_at_once or ceiling),
            servers.setdefault(model.server, Limiter(most, most)),
        ]
        if model.server == OPENROUTER and (":free" in model.model_id or model.model_id == "openrouter/free"):
            limiters.append(free)
        queues[model.name] = ModelQueue(model, limiters, settings)
    return queues
