"""One scheduler for the whole run. Only the calls run in threads; all state belongs to the caller's."""

import heapq
import math
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import Empty, SimpleQueue

from botwell.providers.base import Outcome, Provider, Request
from botwell.providers.checker import Checker
from botwell.providers.connections import most_calls_in_flight
from botwell.record import CHECKS_MODEL, TOOLS_MODEL, Call, Failure, Job, Model, Setup, Stop
from botwell.scheduler.backlog import Backlog
from botwell.scheduler.budget import DEFAULT_CAP, Budget
from botwell.scheduler.caching import remember
from botwell.scheduler.forecast import forecast
from botwell.scheduler.progress import ProgressReporter
from botwell.scheduler.queues import Attempt, ModelQueue, Task, queues_for
from botwell.scheduler.recovery import Recovery
from botwell.store.cache import Cache
from botwell.store.journal import Recorder
from botwell.wording import dollars

_USUAL_CONCURRENCY = 256
_LARGE_CALL = DEFAULT_CAP / 10
_FIRST_RESULT_STAGE = 3  # By its end, the first question's answers have two grades each.
_LONGEST_WAIT = 0.5  # On Windows, Ctrl-C is not seen during a wait.


class Workers:
    """Runs calls on threads, and tells the time. Tests and benchmarks put simulated time in their place."""

    def __init__(self, most: int) -> None:
        self.now = time.monotonic
        self._pool = ThreadPoolExecutor(most)
        self._ended: SimpleQueue[tuple[int, Future[Outcome]]] = SimpleQueue()

    def start(self, number: int, call: Callable[[], Outcome]) -> None:
        self._pool.submit(call).add_done_callback(lambda done: self._ended.put((number, done)))

    def wait(self, seconds: float) -> tuple[int, Future[Outcome]] | None:
        """Returns the number and result of the next call to end. It may give up sooner than asked."""
        try:
            return self._ended.get(timeout=min(_LONGEST_WAIT, seconds))
        except Empty:
            return None

    def close(self) -> None:
        self._pool.shutdown(wait=False)


class Scheduler:
    """Starts the calls that the queues, the servers and the budget allow, and saves each one's result."""

    def __init__(
        self,
        setup: Setup,
        providers: Mapping[str, Provider],
        recorder: Recorder,
        cache: Cache,
        reporter: ProgressReporter,
        workers: Workers | None = None,
        reprice: Callable[[Model], Model] = lambda model: model,
    ) -> None:
        self.stop: Stop | None = None
        self._providers = {CHECKS_MODEL.name: Checker(), **providers}
        self._recorder = recorder
        self._cache = cache
        self._reporter = reporter
        self._reprice = reprice
        self._ceiling = min(setup.settings.concurrency or _USUAL_CONCURRENCY, most_calls_in_flight())
        self._workers = workers or Workers(self._ceiling)
        self._budget = Budget(setup.settings.budget, recorder.calls)
        self._queues = queues_for((*setup.models, CHECKS_MODEL), setup.settings, self._ceiling)
        tools = providers.get(TOOLS_MODEL.name)
        self._backlog = Backlog(setup, self._queues, self._budget, recorder, cache, reporter, tools)
        callable_queues = (queue for name, queue in self._queues.items() if name in self._providers)
        self._recovery = Recovery(callable_queues, self._backlog)
        self.failed = self._recovery.failed  # models that were given up for their faults
        self._in_flight: dict[int, Attempt] = {}  # by the call's number
        self._wake_at = math.inf  # when time alone will let another call start
        self._has_quorum = False
        for call in recorder.calls:
            if not call.is_from_file:
                self._queues[call.model].note_latency(call)

    @property
    def unfinished(self) -> frozenset[Job]:
        """Gives the assigned jobs that are neither done nor lost."""
        return frozenset(job for job in self._backlog.open_tasks if job.kind != "check")

    @property
    def models(self) -> tuple[Model, ...]:
        """Gives the run's models, at their latest prices."""
        plan = self._backlog.plan
        return tuple(plan.models[model.name] for model in plan.setup.models)

    @property
    def may_go_on(self) -> bool:
        """Tells whether other work may follow. Only a resume takes up a model that was set aside."""
        return self.stop is None or (self.stop.cause == "budget" and self._recovery.deferral is None)

    def interrupt(self) -> None:
        """Starts no more calls. It is safe to call from a signal handler."""
        self.stop = Stop("interrupt")

    def close(self) -> None:
        self._workers.close()

    def run(self, setup: Setup) -> None:
        """Does the setup's work within its budget, until none is left or `stop` is set.

        It may be repeated with other work or another budget. What was left undone is taken up only if still assigned.
        """
        self._budget.limit = setup.settings.budget
        self._recovery.start_over()
        self._backlog.load(setup)
        while True:
            # A finished call is saved before another is paid for.
            if self._collect_next(0) or self._start_next():
                continue
            if self._in_flight or (self._wake_at < math.inf and not self.stop):
                self._collect_next(max(0, self._wake_at - self._workers.now()))
            elif self.stop or not self._set_aside_too_expensive():
                break
        self.stop = self.stop or self._recovery.deferral or self._why_unfinished()

    def _start_next(self) -> bool:
        """Starts one call, if any may start. Otherwise it notes when one may."""
        now, self._wake_at = self._workers.now(), math.inf
        if error := self._recorder.disk_error:
            self.stop = self.stop or Stop("disk", error.strerror or str(error))
        if error or len(self._in_flight) >= self._ceiling or (self.stop and self.stop.cause == "interrupt"):
            return False
        # A check costs nothing, so answers that are paid for are marked even after the money has run out.
        checks = self._queues[CHECKS_MODEL.name]
        if checks.tasks and checks.opens_at() <= now:
            self._send(checks, self._request(checks), heapq.heappop(checks.tasks), now)
            return True
        if self.stop:
            return False
        self._wake_at = self._backlog.wake(now)
        return self._start_probe(now) or self._start_work(now)

    def _has_come(self, moment: float, now: float) -> bool:
        """Tells whether a moment has come. If it has not, the scheduler will wake for it."""
        if moment > now:
            self._wake_at = min(self._wake_at, moment)
        return moment <= now

    def _start_probe(self, now: float) -> bool:
        for server in self._recovery.servers.values():
            if self._has_come(server.probe_at(), now):
                queue, request = server.next_probe(self._backlog.plan)
                if self._budget.allows(request) and self._has_come(queue.opens_at(), now):
                    server.probe = Task(request.key.job)
                    self._send(queue, request, server.probe, now)
                    return True
        return False

    def _start_work(self, now: float) -> bool:
        for queue in sorted(self._queued(), key=lambda queue: queue.urgency(now), reverse=True):
            if (
                self._must_wait(queue)
                or not self._fits_budget(queue)
                or not self._has_come(queue.opens_at(), now)
            ):
                continue
            if self._fits_default_cap(request := self._request(queue)):
                self._send(queue, request, heapq.heappop(queue.tasks), now)
                return True
        return False

    def _queued(self) -> list[ModelQueue]:
        return [queue for queue in self._queues.values() if queue.tasks]

    def _request(self, queue: ModelQueue) -> Request:
        """Makes the next request afresh, since its token limit follows the replies seen so far."""
        request = self._backlog.plan.next_request(queue.tasks[0].job)
        assert request  # Only this task answers its job.
        return request

    def _must_wait(self, queue: ModelQueue) -> bool:
        """Tells whether a queue waits for the verification of others, for its server, or for its first reply."""
        model = queue.model
        is_too_early = queue.tasks[0].stage > 0 and not self._meets_quorum()
        if is_too_early or self._recovery.servers[model.server].is_down:
            return True
        # Where a model has several hosts, its first call goes alone, so that the rest can follow it to its host.
        needs_host = len(model.host_tags) > 1 and model.name not in self._recorder.ledger.answered
        return needs_host and queue.in_flight > 0 and not self._backlog.plan.preferred_host(model.name)

    def _meets_quorum(self) -> bool:
        """Tells whether enough models answer to make answers worth paying for."""
        setup, answered = self._backlog.plan.setup, self._recorder.ledger.answered
        if self._has_quorum or not (setup.settings.verify and setup.assignments):
            return True
        ready = {None, *answered, *setup.apps}  # A contestant from a file has no model.
        able = sum(contestant.model in ready for contestant in setup.contestants)
        has_grader = not setup.graders or not answered.isdisjoint(setup.graders)
        self._has_quorum = has_grader and able >= min(2, len(setup.contestants))
        return self._has_quorum

    def _fits_budget(self, queue: ModelQueue) -> bool:
        if self._budget.limit is None:
            return True
        request, task, may_overrun = self._request(queue), queue.tasks[0], self._budget.may_overrun
        # Only one such call is in flight at a time, so that at most one can take the run over its budget.
        if may_overrun(request) and any(may_overrun(other.request) for other in self._in_flight.values()):
            return False
        return self._budget.allows(request, task.budget_stage, self._backlog.rest_of(task))

    def _fits_default_cap(self, request: Request) -> bool:
        """Tells whether the default cap allows a call. One with too large a worst case may still go alone."""
        plan, room = self._backlog.plan, self._budget.room_in_default_cap
        if self._budget.limit is not None or plan.setup.settings.accepts_cost:
            return True
        return self._budget.to_hold(request) <= room or (
            not self._in_flight and max(_LARGE_CALL, forecast(plan, request.key.job)[0].expected) <= room
        )

    def _send(self, queue: ModelQueue, request: Request, task: Task, now: float) -> None:
        """Notes a call in the journal, holds it against the budget, and only then sends it."""
        held = self._budget.to_hold(request)
        call = Call(
            request.key,
            sent_at=time.time(),
            max_tokens=request.max_tokens,
            worst_case=held or request.worst_case(),
        )
        noted = self._recorder.announce(self._backlog.plan.as_saved(request, call))
        if noted is None:
            return
        self._budget.claim(task.job, 0, task.rest)  # What has begun comes first.
        self._budget.hold(held)
        queue.enter(now)
        task.first_sent = min(task.first_sent, now)
        self._in_flight[noted.number] = Attempt(queue, task, request, noted, held, now)
        self._workers.start(noted.number, partial(self._providers[request.model.name].ask, request))

    def _collect_next(self, seconds: float) -> bool:
        """Waits at most so long for a call to end, and deals with it. Returns whether one did."""
        if (ended := self._workers.wait(seconds)) is None:
            return False
        number, future = ended
        attempt = self._in_flight.pop(number)
        self._save(attempt, future)
        self._follow_up(attempt)
        return True

    def _save(self, attempt: Attempt, future: Future[Outcome]) -> None:
        """Records an ended call in the journal, the cache and the budget."""
        noted, plan = attempt.call, self._backlog.plan
        if error := future.exception():  # A fault of ours must not cost the other replies in flight.
            outcome = Outcome(
                noted.changed(error=Failure("rejected", f"botwell failed with {type(error).__name__}"))
            )
        else:
            outcome = future.result()
        call = attempt.call = plan.as_saved(attempt.request, outcome.call).changed(
            number=noted.number,
            sent_at=noted.sent_at,
            max_tokens=outcome.call.max_tokens or noted.max_tokens,
            worst_case=noted.worst_case,
        )
        attempt.ended_at, attempt.retry_after = self._workers.now(), outcome.retry_after
        attempt.queue.leave(attempt)
        self._recorder.settle(call)
        remember(self._cache, plan, attempt.request, call)
        if call.unread:
            self._backlog.read(call)
        # An app has no price, so any cost that it reports is above its worst case.
        if self._budget.settle(call, attempt.held) and self._budget.limit is not None and not call.supplied:
            self._reporter.warn(
                f"{call.model} billed {dollars(call.cost)} for one call, more than its price and token limit allow. "
                "Its later calls go one at a time, held at that bill, but the budget can no longer be guaranteed."
            )
        self._reporter.called(call)

    def _follow_up(self, attempt: Attempt) -> None:
        """Takes an ended call's task to its next step, or hands its failure to the recovery."""
        task, call, server = attempt.task, attempt.call, self._recovery.servers[attempt.queue.model.server]
        if task is server.probe:
            self._recovery.after_probe(server, attempt)
        elif call.error is None or (call.cut_off and not call.had_most_room):
            attempt.queue.succeeded(attempt)
            # What follows is a new request, unless the conversation is on its way back to a step that hung.
            if not self._recorder.ledger.restarts[task.job]:
                task.failures = 0
            self._backlog.advance(task)
            server.served_at = attempt.ended_at
            self._recovery.got_through(server, attempt.sent_at)
        elif call.error.kind == "forgotten":
            self._backlog.start_again(task)
        elif call.error.kind in ("overpriced", "not_private") and self._has_new_price(attempt):
            self._backlog.advance(task)
        elif stop := self._recovery.after_failure(server, attempt):
            self.stop = self.stop or stop

    def _has_new_price(self, attempt: Attempt) -> bool:
        """Tells whether a model's prices have changed, after no host would serve it at the budget's price."""
        plan, sent = self._backlog.plan, attempt.request.model
        attempt.task.failures += 1
        may_retry = attempt.request.capped and attempt.task.failures <= plan.setup.settings.attempts
        if may_retry and plan.models[sent.name] == sent:  # Calls that were refused together share one look.
            plan.models[sent.name] = self._reprice(sent)
        return plan.models[sent.name] != sent

    def _set_aside_too_expensive(self) -> bool:
        """Sets aside the models that the budget cannot pay for, if they hold up the first result."""
        first = min((queue.tasks[0].stage for queue in self._queued()), default=math.inf)
        too_expensive = [
            queue
            for queue in self._queued()
            if queue.tasks[0].stage == first <= _FIRST_RESULT_STAGE
            and not self._budget.allows(self._request(queue))
        ]
        if too_expensive:
            self._recovery.set_aside(too_expensive, self._budget.as_stop())
        return bool(too_expensive)

    def _why_unfinished(self) -> Stop | None:
        is_stalled = self._queued() or any(server.held for server in self._recovery.servers.values())
        if (self.failed or is_stalled) and not self._meets_quorum():
            return Stop("too_few")
        if is_stalled:
            return self._budget.as_stop()
        fault = self._backlog.what_lost_most_grades()
        return Stop("faults", str(fault)) if fault else None
