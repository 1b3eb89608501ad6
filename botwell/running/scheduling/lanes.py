"""Each model's own queue, and what a failure means for it. A model in trouble holds up no other."""

import heapq
import math
import random
from dataclasses import dataclass, field

from botwell.providers.base import Outcome
from botwell.record import Failure, Model, Settings
from botwell.running.kinds.base import Job
from botwell.running.scheduling.pacing import Gate

FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 60.0
_FAILURES_IN_A_ROW = 4


@dataclass(order=True)
class Task:
    """A job in a queue. Lower ranks go first."""

    rank: tuple[int, ...]
    job: Job = field(compare=False)
    stage: int = field(compare=False)
    waits: bool = field(compare=False)  # whether it is of a kind that waits for other jobs
    worst_case: float | None = field(default=None, compare=False)
    failures: int = field(default=0, compare=False)
    first_sent: float = field(default=math.inf, compare=False)


class Lane:
    def __init__(self, model: Model, gates: list[Gate], settings: Settings) -> None:
        self.model = model
        self.gates = gates
        self.queue: list[Task] = []
        self.given_up = False
        self._settings = settings
        self._seconds = self._sum_of_starts = 0.0
        self._replies = 0
        self._last_success = -math.inf
        self._failures_in_a_row = 0

    def add(self, task: Task) -> None:
        heapq.heappush(self.queue, task)

    def opens_at(self) -> float:
        return max(gate.opens_at() for gate in self.gates)

    def urgency(self, now: float) -> tuple[bool, float]:
        """Answers release other work, so they go first. Then the slowest model, an untried one before all."""
        # Calls still in flight add their time but no reply, so a slow model shows long before it answers.
        waited = self._seconds + self.gates[0].in_flight * now - self._sum_of_starts
        return not self.queue[0].waits, waited / self._replies if self._replies else math.inf

    def enter(self, now: float) -> None:
        self._sum_of_starts += now
        for gate in self.gates:
            gate.enter(now)

    def leave(self, sent_at: float, now: float, *, succeeded: bool) -> None:
        self._sum_of_starts -= sent_at
        for gate in self.gates:
            gate.leave(now, succeeded=succeeded)

    def saw(self, latency: float | None) -> None:
        if latency is not None:
            self._seconds += latency
            self._replies += 1

    def succeeded(self, now: float, latency: float | None) -> None:
        self._last_success, self._failures_in_a_row = now, 0
        self.saw(latency)

    @property
    def keeps_failing(self) -> bool:
        return self._failures_in_a_row >= _FAILURES_IN_A_ROW

    def retry_at(
        self, task: Task, outcome: Outcome, failure: Failure, sent_at: float, now: float
    ) -> float | None:
        """When to try a failed task again. None where that is useless."""
        if failure.kind in ("rejected", "refused", "overthought", "gone", "bad_key", "spent"):
            return None
        backoff = min(_LONGEST_PAUSE, FIRST_PAUSE * 2 ** min(task.failures, 10)) * random.uniform(1, 1.25)
        pause = backoff if outcome.retry_after is None else outcome.retry_after
        if failure.kind in ("busy", "crowded"):
            gate = self.gates[failure.kind == "crowded"]
            gate.push_back(sent_at, now, pause)
            # Our own crowd may be the cause, so this attempt is not counted.
            if gate.was_shared_since(sent_at):
                return now
            pause = 0.0  # the gate does the waiting
        # Attempts that may have been billed use up the budget that the other models need.
        is_costly = outcome.call.possibly_billed and self._settings.budget is not None
        if is_costly:
            self.gates[0].limit = 1
        task.failures += 1
        if task.failures < self._settings.attempts:
            return now + pause
        if task.first_sent > self._last_success:
            self._failures_in_a_row += _FAILURES_IN_A_ROW if is_costly else 1
        return None
