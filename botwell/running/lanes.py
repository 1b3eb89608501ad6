"""Each model's own queue, and what a failure means for it. A model in trouble holds up no other."""

import heapq
import math
import random
from dataclasses import dataclass, field

from botwell.providers.base import Outcome
from botwell.record import Failure, Model
from botwell.running.pacing import Gate
from botwell.running.plan import Job

FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 60.0
_LONGEST_RETRY_AFTER = 900.0  # beyond this, resuming later serves the user better than waiting
_FAILURES_IN_A_ROW = 4


@dataclass(order=True)
class Task:
    """A job in a queue. Lower ranks go first."""

    rank: tuple[int, ...]
    job: Job = field(compare=False)
    stage: int = field(compare=False)
    worst_case: float | None = field(default=None, compare=False)
    failures: int = field(default=0, compare=False)
    first_sent: float = field(default=math.inf, compare=False)


class Lane:
    def __init__(self, model: Model, gates: list[Gate], attempts: int) -> None:
        self.model = model
        self.gates = gates
        self.queue: list[Task] = []
        self.slowest: float | None = None
        self.given_up: Failure | None = None
        self._attempts = attempts
        self._busy_since = self._last_success = -math.inf
        self._failures_in_a_row = 0

    def add(self, task: Task) -> None:
        heapq.heappush(self.queue, task)

    def opens_at(self) -> float:
        return max(gate.opens_at() for gate in self.gates)

    def urgency(self, now: float) -> tuple[bool, float]:
        """Essays release other work, so they go first. Then the slowest model, an untried one before all."""
        # A slow model shows itself by its silence long before its first essay arrives.
        silence = now - max(self._busy_since, self._last_success) if self.gates[0].in_flight else 0.0
        return not self.queue[0].job.author, math.inf if self.slowest is None else max(self.slowest, silence)

    def enter(self, now: float) -> None:
        if not self.gates[0].in_flight:
            self._busy_since = now
        for gate in self.gates:
            gate.enter(now)

    def leave(self, now: float, *, succeeded: bool) -> None:
        for gate in self.gates:
            gate.leave(now, succeeded=succeeded)

    def saw(self, latency: float | None) -> None:
        if latency is not None:
            self.slowest = max(latency, self.slowest or 0.0)

    def succeeded(self, now: float) -> None:
        self._last_success, self._failures_in_a_row = now, 0

    def retry_at(
        self, task: Task, outcome: Outcome, failure: Failure, sent_at: float, now: float
    ) -> float | None:
        """When to try a failed task again. None where that is useless."""
        if failure.kind in ("rejected", "gone", "bad_key", "spent"):
            self.given_up = failure if failure.kind == "gone" else self.given_up
            return None
        if (outcome.retry_after or 0) > _LONGEST_RETRY_AFTER:
            self.given_up = failure
            return None
        backoff = min(_LONGEST_PAUSE, FIRST_PAUSE * 2 ** min(task.failures, 10)) * random.uniform(1, 1.25)
        pause = backoff if outcome.retry_after is None else outcome.retry_after
        if failure.kind in ("busy", "crowded"):
            gate = self.gates[failure.kind == "crowded"]
            gate.push_back(sent_at, now, pause)
            if gate.was_shared_since(
                sent_at
            ):  # our own crowd may be the cause, so this attempt is not counted
                return now
            pause = 0.0  # the gate does the waiting
        task.failures += 1
        if task.failures < self._attempts:
            return now + pause
        if task.first_sent > self._last_success:
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= _FAILURES_IN_A_ROW:
                self.given_up = failure
        return None
