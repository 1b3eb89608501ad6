"""One scheduler for the whole run. Only the calls run in threads; all state belongs to the caller's."""

import heapq
import math
import time
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial

from botwell.providers.base import Outcome, Provider, Request
from botwell.record import Call, Failure, Setup
from botwell.running.caching import remember
from botwell.running.kinds import KINDS
from botwell.running.progress import Stop, Watcher
from botwell.running.scheduling.backlog import Backlog
from botwell.running.scheduling.budget import Budget
from botwell.running.scheduling.lanes import Lane, Task
from botwell.running.scheduling.pacing import Gates
from botwell.running.scheduling.recorder import Recorder
from botwell.running.scheduling.workers import Landed, Threads, Workers
from botwell.store.cache import Cache

_LONGEST_RETRY_AFTER = 900.0  # beyond this, resuming later serves the user better than waiting
_FIRST_RESULT_STAGE = 3  # by its end, the first question's answers have two grades each


@dataclass(frozen=True)
class _Flight:
    task: Task
    request: Request
    noted: Call
    held: float
    sent_at: float


class Scheduler:
    def __init__(
        self,
        setup: Setup,
        providers: Mapping[str, Provider],
        recorder: Recorder,
        cache: Cache,
        watcher: Watcher,
        workers: Workers | None = None,
    ) -> None:
        settings = setup.settings
        self.stop: Stop | None = None
        self.failed: set[str] = set()  # models that were given up for their faults
        self._put_off: Stop | None = None  # why some models' work waits for a resume, while the rest goes on
        self._providers = providers
        self._recorder = recorder
        self._cache = cache
        self._watcher = watcher
        self._budget = Budget(settings.budget, recorder.calls)
        self._gates = Gates(settings.concurrency)
        self._lanes = {model.name: Lane(model, self._gates.of(model), settings) for model in setup.models}
        self._backlog = Backlog(setup, self._lanes, self._budget, recorder, cache, watcher)
        self._workers = workers or Threads(self._gates.ceiling)
        self._in_flight: dict[int, _Flight] = {}
        self._has_quorum = not settings.verify
        for call in recorder.calls:
            if not call.supplied:
                self._lanes[call.key.model].saw(call.latency)

    def interrupt(self) -> None:
        """Safe to call from a signal handler."""
        self.stop = Stop("interrupt")

    def close(self) -> None:
        self._workers.close()

    def run(self, setup: Setup) -> None:
        """Does the setup's work, until none is left or `stop` is set. May be repeated with an extended setup."""
        self._backlog.load(setup)
        while True:
            wake_at = self._dispatch()
            if self._in_flight or (wake_at < math.inf and not self.stop):
                if landed := self._workers.wait(max(0, wake_at - self._workers.now())):
                    self._land(landed)
            elif self.stop or not self._set_aside_the_too_dear():
                break
        self.stop = self.stop or self._put_off
        if not self.stop and (self.failed or self._queued()) and not self._quorum():
            self.stop = Stop("too_few")
        elif not self.stop and self._queued():
            self.stop = Stop("budget")

    def _queued(self) -> list[Lane]:
        return [lane for lane in self._lanes.values() if lane.queue]

    def _quorum(self) -> bool:
        """Whether enough models answer to make answers worth paying for."""
        if not self._has_quorum:
            setup, answered = self._backlog.plan.setup, self._recorder.ledger.answered
            able = [c for c in setup.contestants if c.model is None or c.model in answered]
            self._has_quorum = len(able) >= 2 and bool(answered & set(setup.graders))
        return self._has_quorum or not self._backlog.plan.setup.assignments

    def _hold_for(self, task: Task) -> float:
        if self._budget.limit is not None and (request := self._backlog.plan.next_request(task.job)):
            task.worst_case = (
                request.worst_case()
            )  # its token limit follows the replies seen since it was queued
        return self._budget.to_hold(task.job.model, task.worst_case)

    def _set_aside_the_too_dear(self) -> bool:
        """Where the budget stalls before there is any result, the models that it can pay for go on alone."""
        first = min((lane.queue[0].stage for lane in self._queued()), default=math.inf)
        too_dear = [
            lane
            for lane in self._queued()
            if lane.queue[0].stage == first <= _FIRST_RESULT_STAGE
            and not self._budget.allows(self._hold_for(lane.queue[0]), stage=0)
        ]
        for lane in too_dear:
            self._put_off = Stop("budget")
            self._backlog.close(lane)
        return bool(too_dear)

    def _dispatch(self) -> float:
        """Starts all that may start. Returns when time alone will let more go."""
        while True:
            while landed := self._workers.wait(0):  # a finished call is saved before another is paid for
                self._land(landed)
            if error := self._recorder.disk_error:
                self.stop = self.stop or Stop("disk", error.strerror or str(error))
            if self.stop or len(self._in_flight) >= self._gates.ceiling:
                return math.inf
            now = self._workers.now()
            wake_at = self._backlog.wake(now)
            for lane in sorted(self._queued(), key=lambda lane: lane.urgency(now), reverse=True):
                task = lane.queue[0]
                if (task.stage and not self._quorum()) or not self._budget.allows(
                    self._hold_for(task), task.stage
                ):
                    continue
                if (opens_at := lane.opens_at()) <= now:
                    self._send(lane, now)
                    break
                wake_at = min(wake_at, opens_at)
            else:
                return wake_at

    def _send(self, lane: Lane, now: float) -> None:
        task = heapq.heappop(lane.queue)
        request = self._backlog.plan.next_request(task.job)
        assert request is not None  # only this task answers its job
        held = self._hold_for(task)
        call = Call(
            request.key, sent_at=time.time(), max_tokens=request.max_tokens, phase=KINDS[task.job.kind].phase
        )
        noted = self._recorder.announce(replace(call, worst_case=held or task.worst_case))
        if noted is None:
            return
        self._budget.release(task.job)
        self._budget.hold(held)
        lane.enter(now)
        task.first_sent = min(task.first_sent, now)
        self._in_flight[noted.number] = _Flight(task, request, noted, held, now)
        self._workers.start(noted.number, partial(self._providers[task.job.model].ask, request))

    def _land(self, landed: Landed) -> None:
        number, future = landed
        flight = self._in_flight.pop(number)
        lane, now = self._lanes[flight.task.job.model], self._workers.now()
        outcome = _outcome(flight, future)
        call = self._backlog.plan.read(flight.task.job, flight.request, outcome.call)
        lane.leave(flight.sent_at, now, succeeded=call.error is None)
        if call.error is None or (call.cut_off and not call.had_most_room):
            self._save(flight, call)
            lane.succeeded(now, call.latency)
            flight.task.failures = 0  # what follows is a new request: a larger limit, or a follow-up
            self._backlog.advance(flight.task)
        else:
            self._failed(flight, replace(outcome, call=call), call.error, now)

    def _failed(self, flight: _Flight, outcome: Outcome, failure: Failure, now: float) -> None:
        task, call, model = flight.task, outcome.call, flight.task.job.model
        lane = self._lanes[model]
        if (wait := outcome.retry_after or 0) > _LONGEST_RETRY_AFTER and failure.kind != "spent":
            self._put_off = Stop("wait", f"{math.ceil(wait / 60):,} minutes for {model}")
            self._backlog.close(lane)
        retry_at = None if lane.given_up else lane.retry_at(task, outcome, failure, flight.sent_at, now)
        if retry_at is not None:
            self._save(flight, call)
            self._backlog.pause(task, retry_at)
        elif failure.kind in ("bad_key", "spent", "unpaid", "crowded"):
            self._save(flight, call)
            self.stop = self.stop or Stop(
                "bad_key" if failure.kind == "bad_key" else "spent", f"{model}: {failure}"
            )
        else:
            self._save(flight, replace(call, error=replace(failure, final=True)))
            is_dead = failure.kind == "gone" or task.job.kind == "verify" or lane.keeps_failing
            if is_dead and not lane.given_up:
                self.failed.add(model)
                self._watcher.gave_up(model, failure)
                self._backlog.close(lane)
            self._backlog.finish(task, obtained=False)

    def _save(self, flight: _Flight, call: Call) -> None:
        self._recorder.settle(call)
        remember(self._cache, self._backlog.plan, flight.task.job, flight.request, call)
        self._budget.settle(call, flight.held)
        self._watcher.called(call)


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
        max_tokens=outcome.call.max_tokens or noted.max_tokens,
        worst_case=noted.worst_case,
    )
    return replace(outcome, call=call)
