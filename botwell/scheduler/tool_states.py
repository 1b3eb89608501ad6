"""Bounds how many conversations hold a copy of the user's tools at once, since each may hold data and open files."""

from collections import deque
from collections.abc import Container, Iterator

from botwell.providers.base import Provider
from botwell.providers.tools import LiveTools
from botwell.record import Job, check_job
from botwell.scheduler.queues import Task


class ToolStates:
    """A conversation holds its state from its first tool call until it has ended and has been checked."""

    def __init__(self, provider: Provider | None) -> None:
        self._toolbox = provider if isinstance(provider, LiveTools) else None
        self._holders: dict[tuple[str, str], Job] = {}
        self._waiting: deque[Task] = deque()

    def admits(self, task: Task) -> bool:
        """Tells whether the conversation may call a tool now. If not, it waits its turn."""
        owner = task.job.question, task.job.author
        if owner not in self._holders and not self._has_room():
            self._waiting.append(task)
            return False
        self._holders[owner] = task.job
        return True

    def whose_turn(self) -> Iterator[Task]:
        """Yields waiting tasks for as long as there is room."""
        while self._waiting and self._has_room():
            task = self._waiting.popleft()
            self._holders[task.job.question, task.job.author] = task.job
            yield task

    def release(self, job: Job, in_hand: Container[Job]) -> None:
        """Frees the state of this job's answer, unless the answer or its check is still in hand."""
        owner = job.question, job.author
        if self._toolbox and self._holders.get(owner) not in in_hand and check_job(*owner) not in in_hand:
            self._holders.pop(owner, None)
            self._toolbox.free(owner)

    def keep_only(self, in_hand: Container[Job]) -> None:
        """Frees the states of conversations that are no longer assigned."""
        self._waiting.clear()
        for job in list(self._holders.values()):
            self.release(job, in_hand)

    def _has_room(self) -> bool:
        return self._toolbox is None or len(self._holders) < self._toolbox.room
