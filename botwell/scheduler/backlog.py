"""The jobs that are not in flight: ready in a queue, pausing before a retry, or waiting for another job."""

import heapq
import math
from collections import Counter, defaultdict, deque
from collections.abc import Container
from itertools import count

from botwell.jobs.kinds import KINDS
from botwell.jobs.plan import Plan
from botwell.providers.base import Provider, Request
from botwell.providers.tools import LiveTools, Owner, owner_of
from botwell.record import TOOLS, Call, Failure, Job, Setup, check_job
from botwell.scheduler.budget import Budget
from botwell.scheduler.caching import cached_reply
from botwell.scheduler.forecast import reserves
from botwell.scheduler.progress import ProgressReporter
from botwell.scheduler.queues import PASSING, ModelQueue, Task
from botwell.store.cache import Cache
from botwell.store.journal import Recorder


class Backlog:
    """Moves each job on until it needs a call, and keeps it while it waits."""

    def __init__(
        self,
        setup: Setup,
        queues: dict[str, ModelQueue],
        budget: Budget,
        recorder: Recorder,
        cache: Cache,
        reporter: ProgressReporter,
        tools: Provider | None,
    ) -> None:
        self.plan = Plan(setup, recorder.ledger)
        self._queues = queues
        self._budget = budget
        self.recorder = recorder
        self._cache = cache
        self.reporter = reporter
        self._tools = tools if isinstance(tools, LiveTools) else None
        self.open_tasks: dict[Job, Task] = {}
        self._finished: set[Job] = set()
        # These wait for another job, or for their model's verification.
        self._waiting: dict[Job, list[Task]] = defaultdict(list)
        self._pausing: list[tuple[float, Task]] = []
        self._awaited: set[Job] = set()
        self._lost: dict[Job, Failure | None] = {}
        self._order = count()
        # A conversation holds a copy of the tools from its first tool call until it has ended and has been checked.
        # Each may hold data and open files, so their number is bounded.
        self._copy_holders: dict[Owner, Job] = {}
        self._awaiting_copy: deque[Task] = deque()

    def load(self, setup: Setup) -> None:
        """Replaces any tasks that are left from before with the setup's unfinished jobs."""
        self.plan = Plan(setup, self.recorder.ledger)
        left = Counter(job.kind for job in self.open_tasks)
        self.reporter.planned(Counter({kind: -number for kind, number in left.items()}))
        self.open_tasks, self._waiting, self._pausing = {}, defaultdict(list), []
        self._budget.release_all()
        for queue in self._queues.values():
            queue.tasks.clear()
        stages = enumerate(filter(None, self.plan.stages()), 1)  # Verification is stage 0.
        tasks = [
            self._task(job, stage) for stage, jobs in stages for job in jobs if job not in self._finished
        ]
        due = {task.job for task in tasks}
        self._awaiting_copy.clear()
        for holder in list(self._copy_holders.values()):
            self._free_copy(holder, due)
        for call in self.recorder.calls:
            if call.unread and call.key.job in due:
                self.read(call)
        self._take(tasks)

    def read(self, call: Call) -> None:
        """Assesses a saved reply. Where that fails, it stays unread, and a resume reads it again at no cost."""
        try:
            self.recorder.assess(self.plan.assessed(call))
        except Exception as error:
            self.reporter.warn(
                f"A reply of {call.model} is saved, but could not be read ({type(error).__name__})."
            )

    def advance(self, task: Task) -> None:
        """Takes a job as far as it goes without a call, and leaves it where it must wait."""
        job, plan = task.job, self.plan
        for other in plan.awaited(job):
            if other in self.open_tasks or not KINDS[other.kind].is_optional:
                return self._wait(task, other)
        while hit := cached_reply(self._cache, plan, request := plan.next_request(job)):
            self.read(self.recorder.reuse(hit))
            self._queues[hit.model].note_latency(hit)
        if request is None:
            # A job may have no call left to make, and yet no reply.
            is_lost = job in self._awaited and not plan.is_done(job)
            return self.lose(task, None) if is_lost else self._finish(task)
        return self._enqueue(task, request)

    def _enqueue(self, task: Task, request: Request) -> None:
        """Puts a task in the queue of the model that its next request goes to, unless it must wait first."""
        job, queue = task.job, self._queues[request.model.name]
        if queue.given_up:
            return self.lose(task, queue.fault)
        if request.key.step and KINDS[job.kind].phase == "answer":
            task.is_under_way = True
            task.rank = (-1, task.rank[-1])  # A conversation that has begun goes first.
        if request.model.server != TOOLS:  # A tool is free, so the last forecast holds.
            self._forecast(task)
        elif owner_of(job) in self._copy_holders or self._has_room_for_copy():
            self._copy_holders[owner_of(job)] = job
        else:
            return self._awaiting_copy.append(task)
        verification = Job("verify", request.model.name)
        if job.kind == "verify" or not self._is_due(verification):
            return heapq.heappush(queue.tasks, task)
        self._waiting[verification].append(task)
        return self._verify(verification)

    def start_again(self, task: Task) -> None:
        """Begins a conversation anew, once it or its check has found that its state is lost."""
        self.plan.start_again(task.job)
        if task.job.kind == "check":
            answer = self.plan.answer_job(task.job.question, task.job.author)
            self.plan.start_again(answer)
            self._finished.discard(answer)
            self._take([self._task(answer, task.stage)])
        self.advance(task)

    def claim(self, task: Task) -> None:
        """Keeps later stages from spending what this job may need."""
        self._budget.claim(task.job, task.budget_stage, task.next_call + task.rest)

    def rest_of(self, task: Task) -> float:
        """Returns the money that a task needs after its next call, forecast anew if more sessions have ended."""
        if task.is_under_way:
            return 0.0
        if task.rest and task.sessions_seen != self.plan.ledger.shape.sessions:
            self._forecast(task)
        return task.rest

    def _forecast(self, task: Task) -> None:
        if self._budget.limit is not None:
            task.sessions_seen = self.plan.ledger.shape.sessions
            task.next_call, task.rest = reserves(self.plan, task.job)
            self.claim(task)

    def lose(self, task: Task, fault: Failure | None) -> None:
        self._lost[task.job] = fault
        self._finish(task)

    def what_lost_most_grades(self) -> Failure | None:
        """Returns the last transient failure, if such failures lost more than half of the reviews."""
        reviews = [job for job in self._finished if KINDS[job.kind].phase == "grading"]
        faults = [
            fault
            for job, fault in self._lost.items()
            if fault and fault.kind in PASSING and KINDS[job.kind].phase == "grading"
        ]
        return faults[-1] if 2 * len(faults) > len(reviews) else None

    def pause(self, task: Task, until: float) -> None:
        self.claim(task)
        heapq.heappush(self._pausing, (until, task))

    def wake(self, now: float) -> float:
        """Puts tasks whose pause or wait is over back in their queues. Returns when the next pause ends."""
        while self._awaiting_copy and self._has_room_for_copy():
            self.advance(self._awaiting_copy.popleft())
        while self._pausing and self._pausing[0][0] <= now:
            self.advance(heapq.heappop(self._pausing)[1])
        return self._pausing[0][0] if self._pausing else math.inf

    def close(self, queue: ModelQueue, fault: Failure | None = None) -> None:
        """Gives a model no more work until the run is resumed."""
        queue.given_up, queue.fault = True, fault
        while queue.tasks:
            self.lose(queue.tasks.pop(), fault)
        for tasks in self._waiting.values():
            for task in tasks:
                if task.job.model == queue.model.name:
                    self._budget.release(task.job)

    def _take(self, tasks: list[Task]) -> None:
        self.reporter.planned(Counter(task.job.kind for task in tasks))
        self.open_tasks |= {task.job: task for task in tasks}
        for task in tasks:
            self.advance(task)

    def _finish(self, task: Task) -> None:
        del self.open_tasks[task.job]
        self._finished.add(task.job)
        self._budget.release(task.job)
        self.reporter.finished(task.job.kind, obtained=task.job not in self._lost)
        for waiting in self._waiting.pop(task.job, []):
            self.advance(waiting)
        if task.job.kind in ("essay", "check"):
            self._free_copy(task.job, self.open_tasks)

    def _has_room_for_copy(self) -> bool:
        return self._tools is None or len(self._copy_holders) < self._tools.room

    def _free_copy(self, job: Job, due: Container[Job]) -> None:
        """Frees the tools of this job's conversation, unless its answer or its check is still due."""
        owner = owner_of(job)
        if self._tools and self._copy_holders.get(owner) not in due and check_job(*owner) not in due:
            self._copy_holders.pop(owner, None)
            self._tools.free(owner)

    def _wait(self, task: Task, awaited: Job) -> None:
        job = task.job
        if awaited not in self.open_tasks:  # It is lost, or is a supplied answer that is missing.
            return self.lose(task, self._lost.get(awaited))
        if not self._queues[job.model].given_up:
            self._forecast(task)
        if job.model not in self.recorder.ledger.answered:  # A judge makes no call until an answer is in.
            self._verify(Job("verify", job.model))
        return self._waiting[awaited].append(task)

    def _is_due(self, verification: Job) -> bool:
        return self.plan.needs_verifying(verification.model) and verification not in self._finished

    def _verify(self, verification: Job) -> None:
        if verification not in self.open_tasks and self._is_due(verification):
            self._take([self._task(verification, 0)])

    def _task(self, job: Job, stage: int) -> Task:
        stage = 0 if job.kind == "verify" else stage
        awaited = KINDS[job.kind].waits_for(self.plan, job)
        self._awaited.update(awaited)
        waits = bool(awaited) and KINDS[job.kind].phase != "answer"
        # Under a budget, work goes in stages. Otherwise answers lead, as each releases many reviews.
        priority = int(waits) if self._budget.limit is None else stage
        return Task(job, stage, (priority, next(self._order)), waits)
