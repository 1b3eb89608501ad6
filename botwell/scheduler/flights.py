"""The calls in flight. Each is in the journal, and held against the budget, before it is sent."""

import time
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial

from botwell.jobs.kinds import KINDS
from botwell.providers.base import Outcome, Provider, Request
from botwell.record import Call, Failure
from botwell.scheduler.budget import Budget
from botwell.scheduler.queues import ModelQueue, Task
from botwell.scheduler.recorder import Recorder
from botwell.scheduler.workers import Workers


@dataclass(frozen=True)
class Flight:
    queue: ModelQueue
    task: Task
    request: Request
    noted: Call
    held: float
    sent_at: float


class Flights:
    def __init__(
        self, providers: Mapping[str, Provider], workers: Workers, recorder: Recorder, budget: Budget
    ) -> None:
        self._providers = providers
        self._workers = workers
        self._recorder = recorder
        self._budget = budget
        self._by_number: dict[int, Flight] = {}

    def __len__(self) -> int:
        return len(self._by_number)

    def send(self, queue: ModelQueue, task: Task, request: Request, now: float) -> None:
        """Sends nothing where the journal cannot be written."""
        held = self._budget.to_hold(request)
        call = Call(
            request.key,
            sent_at=time.time(),
            max_tokens=request.max_tokens,
            other_model=request.other_model,
            phase=KINDS[task.job.kind].phase,
            worst_case=held or request.worst_case(),
        )
        noted = self._recorder.announce(call)
        if noted is None:
            return
        self._budget.claim(task.job, task.stage, sum(task.worst_cases[1:]))
        self._budget.hold(held)
        queue.enter(now)
        task.first_sent = min(task.first_sent, now)
        self._by_number[noted.number] = Flight(queue, task, request, noted, held, now)
        self._workers.start(noted.number, partial(self._providers[request.model.name].ask, request))

    def wait(self, seconds: float) -> tuple[Flight, Outcome] | None:
        """The next call to end. It may give up sooner than asked."""
        if (landed := self._workers.wait(seconds)) is None:
            return None
        number, future = landed
        flight = self._by_number.pop(number)
        return flight, _outcome(flight.noted, future)


def _outcome(noted: Call, future: Future[Outcome]) -> Outcome:
    """What the provider gave, joined with what was noted before the call."""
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
