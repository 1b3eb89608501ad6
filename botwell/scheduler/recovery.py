"""What follows a failed call: another attempt, a wait for its server, or the end of its job, model or run.

A call that fails in a way that an outage would explain is held until a later call to that server gets through. If
none does by itself, a probe is sent. While probes fail the server is down: it gets no work, and no attempt counts.
"""

import math
import random
from collections import deque
from collections.abc import Iterable
from dataclasses import replace

from botwell.jobs.kinds import KINDS
from botwell.jobs.plan import Plan
from botwell.providers.base import Request
from botwell.providers.servers import address, is_local
from botwell.record import IN_PROCESS, Call, Failure, Job, Message, Stop
from botwell.scheduler.backlog import Backlog
from botwell.scheduler.queues import PASSING, Attempt, ModelQueue, Task, scaled
from botwell.wording import grouped

_LONGEST_OUTAGE = 600.0
_LONGEST_RETRY_AFTER = 900.0  # Beyond this, resuming later serves the user better than waiting.
_LONGEST_PROBE_PAUSE = 15.0
_PROBE_TOKENS = 16
_PROBE_TIMEOUT = 60.0
_PROBES_BEFORE_NOTICE = 2  # One that fails may be chance.
_NO_HOST = ("gone", "overpriced", "not_private")


class ServerHealth:
    """Tells a server's fault from a model's."""

    def __init__(self, queues: list[ModelQueue]) -> None:
        model = queues[0].model
        self.queues = queues
        self.address = address(model).partition("?")[0]
        self.held: deque[Attempt] = deque()  # failed attempts that may be the server's fault
        self.probe: Task | None = None  # the one in flight
        self.failed_probes = 0
        self.served_at = -math.inf  # when it last did any of the run's work
        self.down_at = self._next_probe_at = -math.inf
        self._can_have_outage = not model.is_code and model.server != IN_PROCESS
        self._was_reached = False

    @property
    def is_down(self) -> bool:
        return bool(self.held and self.failed_probes)

    def may_explain(self, call: Call) -> bool:
        """Tells whether an outage would explain how a call ended."""
        if not (call.error and call.error.kind in PASSING and self._can_have_outage):
            return False
        # A server that has never taken a connection has a wrong address or is not started, so waiting is no use.
        self._was_reached |= call.error.kind != "down" or call.error.status is not None
        return self._was_reached and call.finish_reason is None

    def got_through(self, sent_at: float) -> list[Attempt]:
        """Notes that a call got through, and releases the attempts that failed before it was sent."""
        self._was_reached = True
        released = []
        while self.held and self.held[0].ended_at <= sent_at:
            released.append(self.held.popleft())
        if released and self.failed_probes:
            self.failed_probes, self._next_probe_at = 0, -math.inf
            for queue in self.queues:  # Refusals during the outage said nothing about the load.
                for limiter in queue.limiters:
                    limiter.limit = max(limiter.limit, limiter.first_limit)
        return released

    def probe_at(self) -> float:
        if self.probe or not self.held:
            return math.inf
        return max(self.held[0].ended_at + scaled(1), self._next_probe_at)

    def next_probe(self, plan: Plan) -> tuple[ModelQueue, Request]:
        """Makes a probe for the cheapest model whose last call got through. If all failed, they take turns."""
        queue = min(self.queues, key=lambda queue: (queue.given_up, queue.failed_at, _output_price(queue)))
        job = Job("verify", queue.model.name, part=1)
        # No two are alike, or a gateway's cache could answer for a server that is down.
        asked = Message("user", f"Check {random.randrange(10**9)}. Reply with one word: ready")
        step = replace(next(KINDS[job.kind].script(plan, job)), messages=(asked,))
        request = plan.request(job.key(), step, _PROBE_TOKENS)
        if not is_local(queue.model):  # A local server may first have to load the model.
            request = replace(request, timeout=min(request.timeout, _PROBE_TIMEOUT))
        return queue, request

    def probe_failed(self, probe: Attempt) -> bool:
        """Notes a failed probe, and returns whether the server is still worth waiting for."""
        if not self.held or self.held[0].ended_at > probe.sent_at:  # Another call got through meanwhile.
            return True
        self.down_at = probe.sent_at
        self.failed_probes += 1
        pause = probe.retry_after or scaled(min(2**self.failed_probes, _LONGEST_PROBE_PAUSE))
        self._next_probe_at = probe.ended_at + pause
        return probe.ended_at + (probe.retry_after or 0) - self.held[0].ended_at < scaled(_LONGEST_OUTAGE)


def _output_price(queue: ModelQueue) -> float:
    return queue.model.price.completion if queue.model.price else math.inf


class Recovery:
    """Decides what follows each failure, and tells the backlog."""

    def __init__(self, queues: Iterable[ModelQueue], backlog: Backlog) -> None:
        by_server = grouped((queue.model.server, queue) for queue in queues)
        self.servers = {server: ServerHealth(its_queues) for server, its_queues in by_server.items()}
        self.failed: set[str] = set()  # models that were given up for their faults
        self.deferral: Stop | None = None  # why some models' work waits for a resume, while the rest goes on
        self._backlog, self._recorder, self._reporter = backlog, backlog.recorder, backlog.reporter

    def start_over(self) -> None:
        """Forgets what stopped the last round of work. Models that were given up stay so."""
        self.deferral = None
        for server in self.servers.values():
            server.held.clear()

    def set_aside(self, queues: Iterable[ModelQueue], why: Stop) -> None:
        """Leaves these models' work to a resume, without counting them as failed."""
        self.deferral = self.deferral or why
        for queue in queues:
            self._backlog.close(queue)

    def got_through(self, server: ServerHealth, sent_at: float) -> None:
        """Lets held attempts go on. Those that were sent while the server was down do not count."""
        for attempt in server.got_through(sent_at):
            if attempt.sent_at <= server.down_at:
                attempt.task.failures = 0
                self._backlog.advance(attempt.task)
            else:
                self._retry_or_drop(server, attempt)

    def after_probe(self, server: ServerHealth, probe: Attempt) -> None:
        server.probe = None
        if not server.may_explain(probe.call):
            self.got_through(server, probe.sent_at)
        elif not server.probe_failed(probe):
            self._abandon(server, probe.failure)
        elif server.failed_probes == _PROBES_BEFORE_NOTICE:
            self._reporter.warn(
                f"{server.address} is not answering ({probe.failure}). "
                f"Waiting for it for up to {_LONGEST_OUTAGE / 60:g} minutes."
            )

    def after_failure(self, server: ServerHealth, attempt: Attempt) -> Stop | None:
        """Retries, holds or drops a failed task. Returns why the run must stop, if it must."""
        queue, failure = attempt.queue, attempt.failure
        if (wait := attempt.retry_after or 0) > _LONGEST_RETRY_AFTER and failure.kind != "spent":
            self.set_aside([queue], Stop("wait", f"{math.ceil(wait / 60):,} minutes for {queue.model.name}"))
        is_patient = queue.is_patient(attempt, server.served_at)
        attempt.retry_at = queue.retry_at(attempt, is_patient=is_patient)
        if attempt.retry_at is None and failure.kind in ("bad_key", "spent", "unpaid", "crowded"):
            return Stop("bad_key" if failure.kind == "bad_key" else "spent", f"{queue.model.name}: {failure}")
        # Probes would use up a rate limit, so a throttled call is held only once patience has run out.
        is_throttled = is_patient and failure.kind == "busy"
        if server.may_explain(attempt.call) and not (is_throttled or queue.given_up):
            self._backlog.claim(attempt.task)
            server.held.append(attempt)
        else:
            self._retry_or_drop(server, attempt)
        return None

    def _retry_or_drop(self, server: ServerHealth, attempt: Attempt) -> None:
        queue, task, failure, model = attempt.queue, attempt.task, attempt.failure, attempt.queue.model.name
        if attempt.retry_at is not None:
            return self._backlog.pause(task, attempt.retry_at)
        last = self._as_last(attempt.call, failure)
        self._recorder.amend(last)
        if not (KINDS[task.job.kind].is_optional or last.fails_answer):
            queue.count_loss(attempt)
        is_dead = failure.kind in _NO_HOST or task.job.kind == "verify" or queue.keeps_failing
        if failure.kind == "down" and failure.status is None and model in self._recorder.ledger.reached:
            self._abandon(server, failure)  # Its address was right before.
        elif is_dead and not queue.given_up:
            self.failed.add(model)
            self._reporter.gave_up(model, failure)
            self._backlog.close(queue, failure)
        return self._backlog.lose(task, failure)

    def _as_last(self, call: Call, failure: Failure) -> Call:
        """Marks a failure as final. An empty reply counts against a contestant only if it stayed empty."""
        errors = [attempt.error.kind for attempt in self._recorder.ledger.attempts(call.key) if attempt.error]
        if failure.kind == "empty" and not (call.is_contestants_reply and errors.count("empty") > 1):
            failure = replace(failure, kind="transient")
        return replace(call, error=replace(failure, final=True))

    def _abandon(self, server: ServerHealth, failure: Failure) -> None:
        self.set_aside(server.queues, Stop("outage", f"{server.address} ({failure})"))
        while server.held:
            self._backlog.lose(server.held.popleft().task, failure)
