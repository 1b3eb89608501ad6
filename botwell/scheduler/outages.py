"""Tells a server's fault from a model's.

A call that fails in a way that an outage would explain is held until a later call to that server gets through. If
none does by itself, a probe is sent. While probes fail the server is down: it gets no work, and no attempt counts.
"""

import math
import random
from collections import deque
from dataclasses import dataclass, replace

from botwell.jobs.kinds.base import Job
from botwell.jobs.plan import Plan
from botwell.providers.base import Request
from botwell.providers.servers import address, is_nearby
from botwell.record import IN_PROCESS, Call, Failure, Message
from botwell.scheduler.lanes import PASSING, Lane, Task, scaled

LONGEST_OUTAGE = 600.0
_LONGEST_PROBE_PAUSE = 15.0
_PROBE_TOKENS = 16
_PROBE_TIMEOUT = 60.0


@dataclass(frozen=True)
class Setback:
    """A failed attempt, and what follows it unless the server is to blame."""

    lane: Lane
    task: Task
    call: Call
    failure: Failure
    sent_at: float
    failed_at: float
    retry_at: float | None


class ServerHealth:
    def __init__(self, lanes: list[Lane]) -> None:
        self.lanes = lanes
        self.address = address(lanes[0].model).partition("?")[0]
        self.held: deque[Setback] = deque()
        self.probe: Task | None = None  # the one in flight
        self.failed_probes = 0
        self.served_at = -math.inf  # when it last did any of the run's work
        self._was_reached = False
        self._down_at = self._next_probe_at = -math.inf

    @property
    def is_down(self) -> bool:
        return bool(self.held and self.failed_probes)

    def may_explain(self, call: Call) -> bool:
        """Whether an outage would explain how a call ended."""
        failure = call.error
        if failure is None or failure.kind not in PASSING or self.lanes[0].model.server == IN_PROCESS:
            return False
        # A server that has never taken a connection has a wrong address or is not started, so waiting is no use.
        self._was_reached |= failure.kind != "down" or failure.status is not None
        return self._was_reached and call.finish_reason is None

    def is_to_blame(self, setback: Setback) -> bool:
        return setback.sent_at <= self._down_at

    def got_through(self, sent_at: float) -> list[Setback]:
        """Returns the setbacks that need be held no longer: those from before the call was sent."""
        self._was_reached = True
        released = []
        while self.held and self.held[0].failed_at <= sent_at:
            released.append(self.held.popleft())
        if released and self.failed_probes:
            self.failed_probes, self._next_probe_at = 0, -math.inf
            for gate in {gate for lane in self.lanes for gate in lane.gates}:
                gate.reset()
        return released

    def probe_at(self) -> float:
        if self.probe or not self.held:
            return math.inf
        return max(self.held[0].failed_at + scaled(1), self._next_probe_at)

    def next_probe(self, plan: Plan) -> tuple[Lane, Task, Request]:
        """The cheapest model whose last call got through. Once all have failed, they take turns."""
        lane = min(self.lanes, key=lambda lane: (lane.given_up, lane.failed_at, _output_price(lane)))
        job = Job("verify", lane.model.name, part=1)
        # No two are alike, or a gateway's cache could answer for a server that is down.
        asked = Message("user", f"Check {random.randrange(10**9)}. Reply with one word: ready")
        request = replace(plan.sketch(job), messages=(asked,), max_tokens=_PROBE_TOKENS)
        if not is_nearby(lane.model):  # which may first have to load the model
            request = replace(request, timeout=min(request.timeout, _PROBE_TIMEOUT))
        return lane, Task((), job, stage=0, waits=False), request

    def probe_failed(self, sent_at: float, now: float, retry_after: float | None) -> bool:
        """Returns whether the server is worth any more waiting."""
        if not self.held or self.held[0].failed_at > sent_at:  # another call got through meanwhile
            return True
        self._down_at = sent_at
        self.failed_probes += 1
        self._next_probe_at = now + (retry_after or scaled(min(2**self.failed_probes, _LONGEST_PROBE_PAUSE)))
        return now + (retry_after or 0) - self.held[0].failed_at < scaled(LONGEST_OUTAGE)


def _output_price(lane: Lane) -> float:
    return lane.model.price.completion if lane.model.price else math.inf
