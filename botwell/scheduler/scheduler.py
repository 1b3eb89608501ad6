"""One scheduler for the whole run. Only the calls run in threads; all state belongs to the caller's."""

import heapq
import math
from collections.abc import Callable, Mapping

from botwell.providers.base import Outcome, Provider, Request
from botwell.providers.checker import Checker
from botwell.record import CHECKS_MODEL, TOOLS_MODEL, Job, Model, Setup, Stop
from botwell.scheduler.backlog import Backlog, ToolStates
from botwell.scheduler.budget import DEFAULT_CAP, Budget
from botwell.scheduler.caching import remember
from botwell.scheduler.forecast import forecast
from botwell.scheduler.pending import PendingCall, PendingCalls, Threads, Workers
from botwell.scheduler.progress import ProgressReporter
from botwell.scheduler.queues import Limiters, ModelQueue
from botwell.scheduler.recovery import Recovery
from botwell.store.cache import Cache
from botwell.store.journal import Recorder
from botwell.wording import dollars

_LARGE_CALL = DEFAULT_CAP / 10
_FIRST_RESULT_STAGE = 3  # by its end, the first question's answers have two grades each


class Scheduler:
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
        settings = setup.settings
        self.stop: Stop | None = None
        self._recorder = recorder
        self._cache = cache
        self._reprice = reprice
        self._reporter = reporter
        self._budget = Budget(settings.budget, recorder.calls)
        self._limiters = Limiters(settings.concurrency)
        models, providers = (*setup.models, CHECKS_MODEL), {CHECKS_MODEL.name: Checker(), **providers}
        self._queues = {model.name: ModelQueue(model, self._limiters, settings) for model in models}
        states = ToolStates(providers.get(TOOLS_MODEL.name))
        self._backlog = Backlog(setup, self._queues, self._budget, recorder, cache, reporter, states)
        self._workers = workers or Threads(self._limiters.ceiling)
        self._pending = PendingCalls(providers, self._workers, recorder, self._budget)
        callable_queues = [queue for name, queue in self._queues.items() if name in providers]
        self._recovery = Recovery(callable_queues, self._backlog, recorder, reporter)
        self.failed = self._recovery.failed  # models that were given up for their faults
        self._has_quorum = False
        for call in recorder.calls:
            if not call.is_from_file:
                self._queues[call.model].saw(call.latency)

    @property
    def unfinished(self) -> frozenset[Job]:
        """The assigned jobs that are neither done nor lost."""
        return frozenset(job for job in self._backlog.in_hand if job.kind != "check")

    @property
    def models(self) -> tuple[Model, ...]:
        """The run's models, at their latest prices."""
        plan = self._backlog.plan
        return tuple(plan.models[model.name] for model in plan.setup.models)

    @property
    def may_go_on(self) -> bool:
        """Whether other work may follow. Only a resume takes up a model that was set aside."""
        return self.stop is None or (self.stop.cause == "budget" and self._recovery.put_off is None)

    def interrupt(self) -> None:
        """Starts no more calls. It is safe to call from a signal handler."""
        self.stop = Stop("interrupt")

    def close(self) -> None:
        self._workers.close()

    def run(self, setup: Setup) -> None:
        """Does the setup's work within its budget, until none is left or `stop` is set.

        May be repeated with other work or another budget. What was left undone is taken up only if still assigned.
        """
        self._budget.limit = setup.settings.budget
        self._recovery.start_over()
        self._backlog.load(setup)
        while True:
            wake_at = self._dispatch()
            if self._pending or (wake_at < math.inf and not self.stop):
                if landed := self._pending.wait(max(0, wake_at - self._workers.now())):
                    self._land(*landed)
            elif self.stop or not self._set_aside_too_expensive():
                break
        self.stop = self.stop or self._recovery.put_off or self._why_unfinished()

    def _why_unfinished(self) -> Stop | None:
        is_stalled = self._queued() or any(server.held for server in self._recovery.servers.values())
        if (self.failed or is_stalled) and not self._quorum():
            return Stop("too_few")
        if is_stalled:
            return self._out_of_budget()
        fault = self._backlog.what_lost_most_grades()
        return Stop("faults", str(fault)) if fault else None

    def _out_of_budget(self) -> Stop:
        if self._budget.limit is None:
            return Stop("default_cap", f"${DEFAULT_CAP}")
        held = self._budget.possibly_billed
        detail = f", since {dollars(held, rough=True)} is held for calls that may have been billed"
        return Stop("budget", detail if held else "")

    def _queued(self) -> list[ModelQueue]:
        return [queue for queue in self._queues.values() if queue.tasks]

    def _quorum(self) -> bool:
        """Tells whether enough models answer to make answers worth paying for."""
        setup, answered = self._backlog.plan.setup, self._recorder.ledger.answered
        if not setup.settings.verify or not setup.assignments:
            return True
        if not self._has_quorum:
            able = [
                c
                for c in setup.contestants
                if c.model is None or c.model in answered or c.model in setup.apps
            ]
            has_grader = not setup.graders or not answered.isdisjoint(setup.graders)
            self._has_quorum = has_grader and len(able) >= min(2, len(setup.contestants))
        return self._has_quorum

    def _request(self, queue: ModelQueue) -> Request:
        """Makes the next request afresh, since its token limit follows the replies seen so far."""
        request = self._backlog.plan.next_request(queue.tasks[0].job)
        assert request is not None  # only this task answers its job
        return request

    def _awaits_host(self, queue: ModelQueue) -> bool:
        """Of a model with several hosts, the first call goes alone, so that the rest can follow it to its host."""
        name = queue.model.name
        is_open = len(queue.model.host_tags) > 1 and name not in self._recorder.ledger.answered
        return is_open and queue.in_flight > 0 and not self._backlog.plan.preferred_host(name)

    def _affords(self, queue: ModelQueue) -> bool:
        if self._budget.limit is None:
            return True
        request = self._request(queue)
        # Only one such call is in flight at a time, so that the budget is passed by that one at the most.
        if self._budget.may_overrun(request) and self._pending.may_overrun():
            return False
        task = queue.tasks[0]
        return self._budget.allows(request, task.claims_before, self._backlog.rest_of(task))

    def _fits_default_cap(self, request: Request) -> bool:
        """No model is refused for its worst case: where that is large, its call goes alone at its expected cost."""
        plan = self._backlog.plan
        if self._budget.limit is not None or plan.setup.settings.accepts_cost:
            return True
        if self._budget.fits_default_cap(self._budget.to_hold(request)):
            return True
        return not self._pending and self._budget.fits_default_cap(
            max(_LARGE_CALL, forecast(plan, request.key.job)[0].expected)
        )

    def _set_aside_too_expensive(self) -> bool:
        """Where the budget stalls before there is any result, the models that it can pay for go on alone."""
        first = min((queue.tasks[0].stage for queue in self._queued()), default=math.inf)
        too_expensive = [
            queue
            for queue in self._queued()
            if queue.tasks[0].stage == first <= _FIRST_RESULT_STAGE
            and not self._budget.allows(self._request(queue), stage=0)
        ]
        if too_expensive:
            self._recovery.put_aside(too_expensive, self._out_of_budget())
        return bool(too_expensive)

    def _dispatch(self) -> float:
        """Starts all that may start. Returns when time alone will let more go."""
        while True:
            while landed := self._pending.wait(0):  # a finished call is saved before another is paid for
                self._land(*landed)
            if error := self._recorder.disk_error:
                self.stop = self.stop or Stop("disk", error.strerror or str(error))
            if len(self._pending) >= self._limiters.ceiling:
                return math.inf
            now = self._workers.now()
            if self._start_check(now):
                continue
            if self.stop:
                return math.inf
            wake_at = self._backlog.wake(now)
            for start in (self._start_probe, self._start_work):
                if (next_at := start(now)) is None:
                    break
                wake_at = min(wake_at, next_at)
            else:
                return wake_at

    def _start_check(self, now: float) -> bool:
        """A check costs nothing, so answers that are paid for are marked even after the money has run out."""
        queue = self._queues[CHECKS_MODEL.name]
        is_halted = self._recorder.disk_error or (self.stop and self.stop.cause == "interrupt")
        if is_halted or not queue.tasks or queue.opens_at() > now:
            return False
        request = self._request(queue)
        self._pending.send(queue, heapq.heappop(queue.tasks), request, now)
        return True

    def _start_probe(self, now: float) -> float | None:
        """Starts one call and returns None, or returns when one may start."""
        wake_at = math.inf
        for server in self._recovery.servers.values():
            if (due_at := server.probe_at()) <= now:
                queue, task, request = server.next_probe(self._backlog.plan)
                due_at = queue.opens_at() if self._budget.allows(request, task.stage) else math.inf
                if due_at <= now:
                    server.probe = task
                    self._pending.send(queue, task, request, now)
                    return None
            wake_at = min(wake_at, due_at)
        return wake_at

    def _start_work(self, now: float) -> float | None:
        """Starts one call and returns None, or returns when one may start."""
        wake_at = math.inf
        for queue in sorted(self._queued(), key=lambda queue: queue.urgency(now), reverse=True):
            is_early = queue.tasks[0].stage and not self._quorum()
            is_down = self._recovery.servers[queue.model.server].is_down
            if is_early or is_down or self._awaits_host(queue) or not self._affords(queue):
                continue
            if (opens_at := queue.opens_at()) > now:
                wake_at = min(wake_at, opens_at)
            elif self._fits_default_cap(request := self._request(queue)):
                self._pending.send(queue, heapq.heappop(queue.tasks), request, now)
                return None
        return wake_at

    def _is_priced_anew(self, pending: PendingCall) -> bool:
        """The hosts within a budget's price may all be barred. Calls that were refused together share one look."""
        models, sent = self._backlog.plan.models, pending.request.model
        pending.task.failures += 1
        may_retry = (
            pending.request.capped and pending.task.failures <= self._backlog.plan.setup.settings.attempts
        )
        if models[sent.name] == sent and may_retry:
            models[sent.name] = self._reprice(sent)
        return models[sent.name] != sent

    def _land(self, pending: PendingCall, outcome: Outcome) -> None:
        queue, task, plan, now = pending.queue, pending.task, self._backlog.plan, self._workers.now()
        call = plan.as_saved(pending.request, outcome.call)
        outcome = Outcome(call, outcome.retry_after)
        queue.leave(pending.sent_at, now, call.error)
        self._recorder.settle(call)
        remember(self._cache, plan, pending.request, call)
        if call.unread:
            self._backlog.read(call)
        # An app has no price, so any cost that it reports is above its worst case.
        if self._budget.settle(call, pending.held) and self._budget.limit is not None and not call.supplied:
            self._reporter.warn(
                f"{call.model} billed {dollars(call.cost)} for one call, more than its price and token limit allow. "
                "Its later calls go one at a time, held at that bill, but the budget can no longer be guaranteed."
            )
        self._reporter.called(call)
        if task is self._recovery.servers[queue.model.server].probe:
            self._recovery.probed(pending, outcome, now)
        elif call.error is None or (call.cut_off and not call.had_most_room):
            queue.succeeded(now, call.latency)
            # What follows is a new request, unless the conversation is on its way back to a step that hung.
            task.failures = task.failures if plan.ledger.restarts[task.job] else 0
            self._backlog.advance(task)
            self._recovery.succeeded(pending, now)
        elif call.error.kind == "forgotten":
            self._backlog.start_again(task)
        elif call.error.kind in ("overpriced", "not_private") and self._is_priced_anew(pending):
            self._backlog.advance(task)
        elif stop := self._recovery.failed_attempt(pending, outcome, call.error, now):
            self.stop = self.stop or stop
