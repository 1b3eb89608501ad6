"""Tells a server's fault from a model's.

A call that fails in a way that an outage would explain is held until a later call to that server gets through. If
none does by itself, a probe is sent. While probes fail the server is down: it gets no work, and no attempt counts.
"""

import math
import random
from collections import deque
from dataclasses import dataclass, replace

from botwell.jobs.kinds import KINDS
from botwell.jobs.plan import Plan
from botwell.providers.base import Request
from botwell.providers.servers import address, is_local, traits_of
from botwell.record import Call, Failure, Job, Message
from botwell.scheduler.queues import PASSING, ModelQueue, Task, scaled

LONGEST_OUTAGE = 600.0
_LONGEST_PROBE_PAUSE = 15.0
_PROBE_TOKENS = 16
_PROBE_TIMEOUT = 60.0


@dataclass(frozen=True)
class FailedAttempt:
    """A failed attempt, and what follows it unless the server is to blame."""

    queue: ModelQueue
    task: Task
    call: Call
    failure: Failure
    sent_at: float
    failed_at: float
    retry_at: float | None


class ServerHealth:
    def __init__(self, queues: list[ModelQueue]) -> None:
        self.queues = queues
        self.address = address(queues[0].model).partition("?")[0]
        self.held: deque[FailedAttempt] = deque()
        self.probe: Task | None = None  # the one in flight
        self.failed_probes = 0
        self.served_at = -math.inf  # when it last did any of the run's work
        self._was_reached = False
        self._down_at = self._next_probe_at = -math.inf

    @property
    def is_down(self) -> bool:
        return bool(self.held and self.failed_probes)

    def may_explain(self, call: Call) -> bool:
        """Tells whether an outage would explain how a call ended."""
        failure = call.error
        if failure is None or failure.kind not in PASSING or not traits_of(self.queues[0].model).is_probed:
            return False
        # A server that has never taken a connection has a wrong address or is not started, so waiting is no use.
        self._was_reached |= failure.kind != "down" or failure.status is not None
        return self._was_reached and call.finish_reason is None

    def is_to_blame(self, attempt: FailedAttempt) -> bool:
        return attempt.sent_at <= self._down_at

    def got_through(self, sent_at: float) -> list[FailedAttempt]:
        """Returns the attempts that need be held no longer: those from before the call was sent."""
        self._was_reached = True
        released = []
        while self.held and self.held[0].failed_at <= sent_at:
            released.append(self.held.popleft())
        if released and self.failed_probes:
            self.failed_probes, self._next_probe_at = 0, -math.inf
            for limiter in {limiter for queue in self.queues for limiter in queue.limiters}:
                limiter.reset()
        return released

    def probe_at(self) -> float:
        if self.probe or not self.held:
            return math.inf
        return max(self.held[0].failed_at + scaled(1), self._next_probe_at)

    def next_probe(self, plan: Plan) -> tuple[ModelQueue, Task, Request]:
        """Probes the cheapest model whose last call got through. Once all have failed, they take turns."""
        queue = min(self.queues, key=lambda queue: (queue.given_up, queue.failed_at, _output_price(queue)))
        job = Job("verify", queue.model.name, part=1)
        # No two are alike, or a gateway's cache could answer for a server that is down.
        asked = Message("user", f"Check {random.randrange(10**9)}. Reply with one word: ready")
        step = replace(next(KINDS[job.kind].script(plan, job)), messages=(asked,))
        request = plan.request(job.key(), step, _PROBE_TOKENS)
        if not is_local(queue.model):  # which may first have to load the model
            request = replace(request, timeout=min(request.timeout, _PROBE_TIMEOUT))
        return queue, Task((), job, stage=0, waits=False), request

    def probe_failed(self, sent_at: float, now: float, retry_after: float | None) -> bool:
        """Returns whether the server is worth any more waiting."""
        if not self.held or self.held[0].failed_at > sent_at:  # another call got through meanwhile
            return True
        self._down_at = sent_at
        self.failed_probes += 1
        self._next_probe_at = now + (retry_after or scaled(min(2**self.failed_probes, _LONGEST_PROBE_PAUSE)))
        return now + (retry_after or 0) - self.held[0].failed_at < scaled(LONGEST_OUTAGE)


def _output_price(queue: ModelQueue) -> float:
    return queue.model.price.completion if queue.model.price else math.inf
