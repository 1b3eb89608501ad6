"""What follows a failed call: another attempt, a wait for its server, or the end of its job, model or run."""

import math
import random
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace

from botwell.jobs.kinds import KINDS
from botwell.jobs.plan import Plan
from botwell.providers.base import Outcome, Request
from botwell.providers.servers import address, is_local, traits_of
from botwell.record import Call, Failure, Job, Message, Stop
from botwell.scheduler.backlog import Backlog
from botwell.scheduler.pending import PendingCall
from botwell.scheduler.progress import ProgressReporter
from botwell.scheduler.queues import PASSING, ModelQueue, Task, scaled
from botwell.store.journal import Recorder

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


_LONGEST_RETRY_AFTER = 900.0  # beyond this, resuming later serves the user better than waiting
_NO_HOST = ("gone", "overpriced", "not_private")
_PROBES_BEFORE_NOTICE = 2  # one that fails may be chance


class Recovery:
    def __init__(
        self, queues: Iterable[ModelQueue], backlog: Backlog, recorder: Recorder, reporter: ProgressReporter
    ) -> None:
        by_server: dict[str, list[ModelQueue]] = {}
        for queue in queues:
            by_server.setdefault(queue.model.server, []).append(queue)
        self.servers = {server: ServerHealth(its_queues) for server, its_queues in by_server.items()}
        self.failed: set[str] = set()  # models that were given up for their faults
        self.put_off: Stop | None = None  # why some models' work waits for a resume, while the rest goes on
        self._backlog = backlog
        self._recorder = recorder
        self._reporter = reporter

    def start_over(self) -> None:
        """Forgets what stopped the last round of work. Models that were given up stay so."""
        self.put_off = None
        for server in self.servers.values():
            server.held.clear()

    def put_aside(self, queues: Iterable[ModelQueue], why: Stop) -> None:
        """Leaves these models' work to a resume, without counting them as failed."""
        self.put_off = self.put_off or why
        for queue in queues:
            self._backlog.close(queue)

    def succeeded(self, pending: PendingCall, now: float) -> None:
        server = self.servers[pending.queue.model.server]
        server.served_at = now
        self._got_through(server, pending.sent_at)

    def probed(self, pending: PendingCall, outcome: Outcome, now: float) -> None:
        server, failure = self.servers[pending.queue.model.server], outcome.call.error
        server.probe = None
        if failure is None or not server.may_explain(outcome.call):
            self._got_through(server, pending.sent_at)
        elif not server.probe_failed(pending.sent_at, now, outcome.retry_after):
            self._abandon(server, failure)
        elif server.failed_probes == _PROBES_BEFORE_NOTICE:
            self._reporter.outage(server.address, failure, LONGEST_OUTAGE)

    def failed_attempt(
        self, pending: PendingCall, outcome: Outcome, failure: Failure, now: float
    ) -> Stop | None:
        """Returns why the run must stop, if it must."""
        queue, task, model = pending.queue, pending.task, pending.queue.model.name
        server = self.servers[queue.model.server]
        if (wait := outcome.retry_after or 0) > _LONGEST_RETRY_AFTER and failure.kind != "spent":
            self.put_aside([queue], Stop("wait", f"{math.ceil(wait / 60):,} minutes for {model}"))
        is_patient = queue.is_patient(failure, now, server.served_at)
        retry_at = queue.retry_at(task, outcome, failure, pending.sent_at, now, is_patient=is_patient)
        if retry_at is None and failure.kind in ("bad_key", "spent", "unpaid", "crowded"):
            return Stop("bad_key" if failure.kind == "bad_key" else "spent", f"{model}: {failure}")
        attempt = FailedAttempt(queue, task, outcome.call, failure, pending.sent_at, now, retry_at)
        # Probes would use up a rate limit, so a throttled call is held only once patience has run out.
        is_pacing = is_patient and failure.kind == "busy"
        if server.may_explain(outcome.call) and not (is_pacing or queue.given_up):
            self._backlog.claim(task)
            server.held.append(attempt)
        else:
            self._retry_or_drop(attempt)
        return None

    def _got_through(self, server: ServerHealth, sent_at: float) -> None:
        for attempt in server.got_through(sent_at):
            if server.is_to_blame(attempt):
                attempt.task.failures = 0
                self._backlog.advance(attempt.task)
            else:
                self._retry_or_drop(attempt)

    def _retry_or_drop(self, attempt: FailedAttempt) -> None:
        queue, task, failure, model = attempt.queue, attempt.task, attempt.failure, attempt.queue.model.name
        if attempt.retry_at is not None:
            return self._backlog.pause(task, attempt.retry_at)
        last = self._as_last(attempt.call, failure)
        self._recorder.amend(last)
        if not (KINDS[task.job.kind].is_optional or last.fails_answer):
            queue.lost(task, attempt.call, failure)
        is_dead = failure.kind in _NO_HOST or task.job.kind == "verify" or queue.keeps_failing
        if failure.kind == "down" and failure.status is None and model in self._recorder.ledger.reached:
            self._abandon(self.servers[queue.model.server], failure)  # its address was right before
        elif is_dead and not queue.given_up:
            self.failed.add(model)
            self._reporter.gave_up(model, failure)
            self._backlog.close(queue, failure)
        return self._backlog.lose(task, failure)

    def _as_last(self, call: Call, failure: Failure) -> Call:
        """An empty reply is held against a contestant only if it stayed empty when asked again."""
        errors = [attempt.error.kind for attempt in self._recorder.ledger.attempts(call.key) if attempt.error]
        if failure.kind == "empty" and not (call.is_contestants_reply and errors.count("empty") > 1):
            failure = replace(failure, kind="transient")
        return replace(call, error=replace(failure, final=True))

    def _abandon(self, server: ServerHealth, failure: Failure) -> None:
        self.put_aside(server.queues, Stop("outage", f"{server.address} ({failure})"))
        while server.held:
            self._backlog.lose(server.held.popleft().task, failure)
