"""The jobs that are not in flight: ready in a lane, pausing before a retry, or waiting for another job."""

import heapq
import math
from collections import Counter
from itertools import count

from botwell.record import Setup
from botwell.running.caching import cached_reply
from botwell.running.kinds import KINDS
from botwell.running.kinds.base import Job
from botwell.running.plan import Plan
from botwell.running.progress import Watcher
from botwell.running.scheduling.budget import Budget
from botwell.running.scheduling.lanes import Lane, Task
from botwell.running.scheduling.recorder import Recorder
from botwell.store.cache import Cache

_TYPICAL_REPLY_BYTES = 8_000


class Backlog:
    def __init__(
        self,
        setup: Setup,
        lanes: dict[str, Lane],
        budget: Budget,
        recorder: Recorder,
        cache: Cache,
        watcher: Watcher,
    ) -> None:
        self.plan = Plan(setup, recorder.ledger)
        self._lanes = lanes
        self._budget = budget
        self._recorder = recorder
        self._cache = cache
        self._watcher = watcher
        self._seen: set[Job] = set()
        self._waiting: dict[Job, list[Task]] = {}  # for another job, or for their model's verification
        self._pausing: list[tuple[float, Task]] = []
        self._awaited: set[Job] = set()
        self._lost: set[Job] = set()
        self._order = count()

    def load(self, setup: Setup) -> None:
        """Takes on those of the setup's jobs that it has not had before."""
        self.plan = Plan(setup, self._recorder.ledger)
        stages = enumerate(self.plan.stages(), 1)  # verification is stage 0
        tasks = [self._task(job, stage) for stage, jobs in stages for job in jobs if job not in self._seen]
        self._watcher.planned(Counter(task.job.kind for task in tasks))
        for task in tasks:
            self.advance(task)

    def advance(self, task: Task) -> None:
        """Takes a job as far as it goes without a call, and leaves it where it must wait."""
        job, lane, plan = task.job, self._lanes[task.job.model], self.plan
        if awaited := plan.awaited(job):
            return self._wait(task, awaited[0])
        while (request := plan.next_request(job)) and (hit := cached_reply(self._cache, plan, job, request)):
            self._recorder.reuse(hit)
            lane.saw(hit.latency)
        if request is None or lane.given_up:
            return self.finish(task, obtained=request is None)
        task.worst_case = request.worst_case()
        self._budget.claim(job, task.stage, task.worst_case or 0.0)
        if job.kind == "verify" or not plan.needs_verifying(job.model):
            return lane.add(task)
        self._waiting.setdefault(Job("verify", job.model), []).append(task)
        return self._verify(job.model)

    def finish(self, task: Task, *, obtained: bool) -> None:
        self._budget.release(task.job)
        # A job may have no call left to make, and yet no reply.
        obtained = obtained and (task.job not in self._awaited or self.plan.is_done(task.job))
        if not obtained:
            self._lost.add(task.job)
        self._watcher.finished(task.job.kind, obtained=obtained)
        for waiting in self._waiting.pop(task.job, []):
            self.advance(waiting)

    def pause(self, task: Task, until: float) -> None:
        self._budget.claim(task.job, task.stage, task.worst_case or 0.0)
        heapq.heappush(self._pausing, (until, task))

    def wake(self, now: float) -> float:
        """Puts tasks whose pause is over back in their lanes. Returns when the next pause ends."""
        while self._pausing and self._pausing[0][0] <= now:
            self.advance(heapq.heappop(self._pausing)[1])
        return self._pausing[0][0] if self._pausing else math.inf

    def close(self, lane: Lane) -> None:
        """Asks a model nothing more in this execution."""
        lane.given_up = True
        while lane.queue:
            self.finish(lane.queue.pop(), obtained=False)
        for tasks in self._waiting.values():
            for task in tasks:
                if task.job.model == lane.model.name:
                    self._budget.release(task.job)

    def _wait(self, task: Task, awaited: Job) -> None:
        job = task.job
        if awaited in self._lost:
            return self.finish(task, obtained=False)
        if self._budget.limit is not None and not self._lanes[job.model].given_up:
            worst_case = self.plan.sketch(job).worst_case(_TYPICAL_REPLY_BYTES)
            self._budget.claim(job, task.stage, worst_case or 0.0)
        if job.model not in self._recorder.ledger.answered:  # a judge has nothing else to show it alive
            self._verify(job.model)
        return self._waiting.setdefault(awaited, []).append(task)

    def _verify(self, model: str) -> None:
        job = Job("verify", model)
        if job not in self._seen and self.plan.needs_verifying(model):
            self._watcher.planned(Counter({"verify": 1}))
            self.advance(self._task(job, 0))

    def _task(self, job: Job, stage: int) -> Task:
        self._seen.add(job)
        # Under a budget, work goes in stages. Otherwise answers lead, as each releases many reviews.
        awaited = KINDS[job.kind].waits_for(self.plan, job)
        self._awaited.update(awaited)
        lead = stage if self._budget.limit is not None else bool(awaited)
        return Task((lead, next(self._order)), job, stage, waits=bool(awaited))
