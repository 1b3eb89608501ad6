"""One scheduler for the whole run. Only the calls run in threads; all state belongs to the caller's."""

import heapq
import math
import time
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from queue import Empty, SimpleQueue
from typing import Literal, Protocol

from botwell.providers.base import Outcome, Provider, Request
from botwell.record import Call, Failure, Kind, Setup
from botwell.running.budget import Budget
from botwell.running.estimate import sketch
from botwell.running.lanes import Lane, Task
from botwell.running.pacing import Gates
from botwell.running.plan import Job, Plan
from botwell.running.recorder import Recorder
from botwell.running.reuse import cached_call, with_grade

_TYPICAL_ESSAY_BYTES = 8_000
_LONGEST_SLEEP = 0.5  # on Windows, Ctrl-C is not seen during a wait
_CAUSES = {
    "interrupt": "it was interrupted",
    "budget": "what is left of the budget does not cover the next call's worst case",
    "spent": "credit or a cap ran out at {}",
    "bad_key": "the key was refused for {}",
    "disk": "the journal cannot be written ({})",
    "too_few": "fewer than two models and a grader passed verification",
}


@dataclass(frozen=True)
class Stop:
    """Why a run ended before its work did."""

    cause: Literal["interrupt", "budget", "spent", "bad_key", "disk", "too_few"]
    detail: str = ""

    def __str__(self) -> str:
        return _CAUSES[self.cause].format(self.detail)


class Watcher(Protocol):
    def planned(self, jobs: Counter[Kind]) -> None: ...
    def finished(self, kind: Kind, *, obtained: bool) -> None: ...
    def called(self, call: Call) -> None: ...
    def gave_up(self, model: str, failure: Failure) -> None: ...


@dataclass(frozen=True)
class _Flight:
    task: Task
    request: Request
    noted: Call
    held: float
    sent_at: float


class Scheduler:
    def __init__(
        self, setup: Setup, providers: Mapping[str, Provider], recorder: Recorder, watcher: Watcher
    ) -> None:
        self.stop: Stop | None = None
        self._providers = providers
        self._recorder = recorder
        self._watcher = watcher
        self._plan = Plan(setup, recorder.ledger)
        self._budget = Budget(setup.settings.budget, recorder.calls)
        self._gates = Gates(setup.settings.concurrency)
        self._lanes = {m.name: Lane(m, self._gates.of(m), setup.settings.attempts) for m in setup.models}
        self._seen: set[Job] = set()
        self._waiting: dict[Job, list[Task]] = {}  # for an essay, or for their model's verification
        self._delayed: list[tuple[float, Task]] = []
        self._lost_essays: set[Job] = set()
        self._in_flight = 0
        self._landed: SimpleQueue[tuple[_Flight, Future[Outcome]] | None] = SimpleQueue()
        self._order = count()
        self._has_quorum = not setup.settings.verify
        for call in recorder.calls:
            self._lanes[call.key.model].saw(call.latency)

    @property
    def gone(self) -> set[str]:
        """Models that can answer nothing, now or later."""
        failures = {name: lane.given_up for name, lane in self._lanes.items()}
        return {
            name for name, failure in failures.items() if failure and failure.kind in ("gone", "rejected")
        }

    def interrupt(self) -> None:
        """Safe to call from a signal handler."""
        self.stop = Stop("interrupt")
        self._landed.put(None)

    def run(self, setup: Setup) -> None:
        """Does the setup's work, until none is left or `stop` is set. May be repeated with an extended setup."""
        self._plan = Plan(setup, self._recorder.ledger)
        self._enqueue_plan()
        pool = ThreadPoolExecutor(self._gates.ceiling)
        try:
            while True:
                wake_at = self._dispatch(pool)
                if not self._in_flight and (self.stop or wake_at == math.inf):
                    break
                with suppress(Empty):
                    self._land(
                        self._landed.get(timeout=min(_LONGEST_SLEEP, max(0, wake_at - time.monotonic())))
                    )
        finally:
            pool.shutdown(wait=False)
        unstarted = {lane.queue[0].job.kind for lane in self._lanes.values() if lane.queue}
        if not self.stop and not self._quorum() and "verify" not in unstarted:
            self.stop = Stop("too_few")
        elif not self.stop and unstarted:
            self.stop = Stop("budget")

    def _enqueue_plan(self) -> None:
        stages = enumerate(self._plan.stages(), 1)  # verification is stage 0
        tasks = [self._task(job, stage) for stage, jobs in stages for job in jobs if job not in self._seen]
        self._watcher.planned(Counter(task.job.kind for task in tasks))
        for task in tasks:
            self._advance(task)

    def _task(self, job: Job, stage: int) -> Task:
        self._seen.add(job)
        # Under a budget, work goes in stages. Otherwise essays lead, as each releases many reviews.
        lead = stage if self._budget.limit is not None else job.essay is not None
        return Task((lead, next(self._order)), job, stage)

    def _advance(self, task: Task) -> None:
        """Takes a job as far as it goes without a call, and leaves it where it must wait."""
        job, lane = task.job, self._lanes[task.job.model]
        if job.essay and self._plan.is_waiting(job):
            if job.essay in self._lost_essays:
                return self._finish(task, obtained=False)
            if self._budget.limit is not None:
                worst_case = self._budget.worst_case(sketch(self._plan, job), _TYPICAL_ESSAY_BYTES)
                self._budget.claim(job, task.stage, worst_case or 0.0)
            if job.model not in self._recorder.ledger.answered:  # a judge has nothing else to show it alive
                self._verify(job.model)
            return self._waiting.setdefault(job.essay, []).append(task)
        while (request := self._plan.next_request(job)) and (
            hit := cached_call(self._plan, self._recorder.cache, request)
        ):
            self._recorder.reuse(hit)
            lane.saw(hit.latency)
        if request is None or lane.given_up:
            return self._finish(task, obtained=request is None)
        task.worst_case = self._budget.worst_case(request)
        self._budget.claim(job, task.stage, task.worst_case or 0.0)
        if job.kind == "verify" or not self._plan.needs_verifying(job.model):
            return lane.add(task)
        self._waiting.setdefault(Job("verify", job.model), []).append(task)
        return self._verify(job.model)

    def _verify(self, model: str) -> None:
        job = Job("verify", model)
        if job not in self._seen and self._plan.needs_verifying(model):
            self._watcher.planned(Counter({"verify": 1}))
            self._advance(self._task(job, 0))

    def _finish(self, task: Task, *, obtained: bool) -> None:
        self._budget.release(task.job)
        self._watcher.finished(task.job.kind, obtained=obtained)
        if task.job.kind == "essay" and not obtained:
            self._lost_essays.add(task.job)
        for waiting in self._waiting.pop(task.job, []):
            self._advance(waiting)

    def _quorum(self) -> bool:
        """Whether enough models answer to make essays worth paying for."""
        if not self._has_quorum:
            setup, answered = self._plan.setup, self._recorder.ledger.answered
            self._has_quorum = len(answered & set(setup.authors)) >= 2 and bool(answered & set(setup.graders))
        return self._has_quorum

    def _dispatch(self, pool: ThreadPoolExecutor) -> float:
        """Starts all that may start. Returns when time alone will let more go."""
        while True:
            while not self._landed.empty():  # a finished call is saved before another is paid for
                self._land(self._landed.get())
            if error := self._recorder.disk_error:
                self.stop = self.stop or Stop("disk", error.strerror or str(error))
            if self.stop or self._in_flight >= self._gates.ceiling:
                return math.inf
            now = time.monotonic()
            while self._delayed and self._delayed[0][0] <= now:
                self._advance(heapq.heappop(self._delayed)[1])
            wake_at = self._delayed[0][0] if self._delayed else math.inf
            for lane in sorted(
                (lane for lane in self._lanes.values() if lane.queue),
                key=lambda lane: lane.urgency(now),
                reverse=True,
            ):
                if not self._may_start(lane.queue[0]):
                    continue
                if (opens_at := lane.opens_at()) <= now:
                    self._send(pool, lane, now)
                    break
                wake_at = min(wake_at, opens_at)
            else:
                return wake_at

    def _may_start(self, task: Task) -> bool:
        if task.job.kind != "verify" and not self._quorum():
            return False
        return self._budget.allows(self._budget.to_hold(task.job.model, task.worst_case), task.stage)

    def _send(self, pool: ThreadPoolExecutor, lane: Lane, now: float) -> None:
        task = heapq.heappop(lane.queue)
        request = self._plan.next_request(task.job)
        assert request is not None  # only this task answers its job
        held = self._budget.to_hold(task.job.model, task.worst_case)
        call = Call(request.key, sent_at=time.time(), max_tokens=request.max_tokens)
        noted = self._recorder.announce(replace(call, worst_case=held or task.worst_case))
        if noted is None:
            return
        self._budget.release(task.job)
        self._budget.hold(held)
        self._in_flight += 1
        lane.enter(now)
        task.first_sent = min(task.first_sent, now)
        flight = _Flight(task, request, noted, held, now)
        future = pool.submit(self._providers[task.job.model].ask, request)
        future.add_done_callback(lambda done: self._landed.put((flight, done)))

    def _land(self, landed: tuple[_Flight, Future[Outcome]] | None) -> None:
        if landed is None:
            return
        flight, future = landed
        task, request, now = flight.task, flight.request, time.monotonic()
        lane = self._lanes[task.job.model]
        outcome = _outcome(flight, future)
        call, failure = outcome.call, outcome.call.error
        self._in_flight -= 1
        lane.leave(now, succeeded=failure is None)
        was_given_up = lane.given_up
        retry_at = None
        if failure is None or (call.cut_off and len(list(self._plan.with_each_limit(request))) > 1):
            lane.succeeded(now)
            lane.saw(call.latency)
            task.failures, failure = 0, None  # what follows is a new request: more room, or a second ask
        else:
            retry_at = lane.retry_at(task, outcome, failure, flight.sent_at, now)
            if retry_at is None and failure.kind in ("bad_key", "spent", "unpaid", "crowded"):
                cause: Literal["bad_key", "spent"] = "bad_key" if failure.kind == "bad_key" else "spent"
                self.stop = self.stop or Stop(cause, f"{task.job.model}: {failure}")
            elif retry_at is None:
                call = replace(call, error=replace(failure, final=True))
                lane.given_up = failure if task.job.kind == "verify" else lane.given_up
        self._recorder.settle(call, self._plan.cache_key(request))
        self._budget.settle(call, flight.held)
        self._watcher.called(call)
        if failure is None:
            self._advance(task)
        elif retry_at is not None:
            self._budget.claim(task.job, task.stage, flight.held)
            heapq.heappush(self._delayed, (retry_at, task))
        elif call.error and call.error.final:
            self._finish(task, obtained=False)
        if lane.given_up and not was_given_up:
            self._watcher.gave_up(task.job.model, lane.given_up)
            while lane.queue:
                self._finish(lane.queue.pop(), obtained=False)


def _outcome(flight: _Flight, future: Future[Outcome]) -> Outcome:
    """What the provider gave, joined with what was noted before the call."""
    noted = flight.noted
    if error := future.exception():  # a fault of ours must not cost the other replies in flight
        return Outcome(
            replace(noted, error=Failure("rejected", f"botwell failed with {type(error).__name__}"))
        )
    outcome = future.result()
    call = replace(
        outcome.call,
        number=noted.number,
        sent_at=noted.sent_at,
        max_tokens=noted.max_tokens,
        worst_case=noted.worst_case,
    )
    return replace(outcome, call=with_grade(call, flight.request))
