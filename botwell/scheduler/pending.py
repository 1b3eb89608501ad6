"""The calls in flight, and the threads and clock that they run on. Tests put simulated time in their place."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from queue import Empty, SimpleQueue
from typing import Protocol

from botwell.jobs.kinds import KINDS
from botwell.providers.base import Outcome, Provider, Request
from botwell.record import APP, CHECKS, Call, Failure
from botwell.scheduler.budget import Budget
from botwell.scheduler.queues import ModelQueue, Task
from botwell.store.journal import Recorder

_LONGEST_WAIT = 0.5  # on Windows, Ctrl-C is not seen during a wait

Landed = tuple[int, Future[Outcome]]  # a call's number, and how it ended


class Workers(Protocol):
    def now(self) -> float: ...

    def start(self, number: int, call: Callable[[], Outcome]) -> None: ...

    def wait(self, seconds: float) -> Landed | None:
        """Returns the next call to end. It may give up sooner than asked."""

    def close(self) -> None: ...


class Threads:
    def __init__(self, most: int) -> None:
        self._pool = ThreadPoolExecutor(most)
        self._landed: SimpleQueue[Landed] = SimpleQueue()

    def now(self) -> float:
        return time.monotonic()

    def start(self, number: int, call: Callable[[], Outcome]) -> None:
        self._pool.submit(call).add_done_callback(lambda done: self._landed.put((number, done)))

    def wait(self, seconds: float) -> Landed | None:
        try:
            return self._landed.get(timeout=min(_LONGEST_WAIT, seconds))
        except Empty:
            return None

    def close(self) -> None:
        self._pool.shutdown(wait=False)


@dataclass(frozen=True)
class PendingCall:
    queue: ModelQueue
    task: Task
    request: Request
    noted: Call
    held: float
    sent_at: float


class PendingCalls:
    """Each call is in the journal, and held against the budget, before it is sent."""

    def __init__(
        self, providers: Mapping[str, Provider], workers: Workers, recorder: Recorder, budget: Budget
    ) -> None:
        self._providers = providers
        self._workers = workers
        self._recorder = recorder
        self._budget = budget
        self._by_number: dict[int, PendingCall] = {}

    def __len__(self) -> int:
        return len(self._by_number)

    def may_overrun(self) -> bool:
        return any(self._budget.may_overrun(pending.request) for pending in self._by_number.values())

    def send(self, queue: ModelQueue, task: Task, request: Request, now: float) -> None:
        """Sends nothing where the journal cannot be written."""
        held = self._budget.to_hold(request)
        call = Call(
            request.key,
            sent_at=time.time(),
            max_tokens=request.max_tokens,
            other_model=request.other_model,
            phase=KINDS[task.job.kind].phase,
            turn=request.turn,
            supplied=request.model.server in (APP, CHECKS),
            worst_case=held or request.worst_case(),
        )
        noted = self._recorder.announce(call)
        if noted is None:
            return
        self._budget.claim(task.job, 0, task.rest)  # what has begun comes first
        self._budget.hold(held)
        queue.enter(now)
        task.first_sent = min(task.first_sent, now)
        self._by_number[noted.number] = PendingCall(queue, task, request, noted, held, now)
        self._workers.start(noted.number, partial(self._providers[request.model.name].ask, request))

    def wait(self, seconds: float) -> tuple[PendingCall, Outcome] | None:
        """Returns the next call to end. It may give up sooner than asked."""
        if (landed := self._workers.wait(seconds)) is None:
            return None
        number, future = landed
        pending = self._by_number.pop(number)
        return pending, _outcome(pending.noted, future)


def _outcome(noted: Call, future: Future[Outcome]) -> Outcome:
    """Joins what the provider gave with what was noted before the call."""
    if error := future.exception():  # a fault of ours must not cost the other replies in flight
        return Outcome(
            replace(noted, error=Failure("rejected", f"botwell failed with {type(error).__name__}"))
        )
    outcome = future.result()
    call = outcome.call.changed(
        number=noted.number,
        sent_at=noted.sent_at,
        max_tokens=outcome.call.max_tokens or noted.max_tokens,
        worst_case=noted.worst_case,
    )
    return Outcome(call, outcome.retry_after)
