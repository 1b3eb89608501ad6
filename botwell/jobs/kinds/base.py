"""What a kind of call must say about itself."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from botwell.record import Call, Key, Message, Phase

if TYPE_CHECKING:
    from botwell.jobs.plan import Plan

# One thing to obtain. It may take several calls: retries, a larger token limit, a follow-up.
Job = Key
Messages = tuple[Message, ...]
Range = tuple[float, float, float]  # low, expected and high


class Kind(ABC):
    name: str  # as the journal stores it
    label: str  # as progress shows it
    tokens: Range  # of a reply, without thinking. `python -m bench.estimate` checks them against real runs
    phase: Phase = "other"
    follow_ups: tuple[str, ...] = ()  # the stored names of a job's later calls
    thinks = True  # whether a reasoning model has anything here to think about
    needs_text = True  # False where any sign of life will do
    wants_grade = False

    @abstractmethod
    def messages(self, plan: "Plan", job: Job) -> Messages:
        """What is sent. For an estimate, it is also asked before the jobs that it waits for are done."""

    def waits_for(self, plan: "Plan", job: Job) -> Sequence[Job]:
        return ()

    def calls(self, plan: "Plan", job: Job) -> Iterator[tuple[Key, Messages]]:
        """The job's calls in turn. The next is asked for only once this one has its reply."""
        yield job, self.messages(plan, job)

    def params(self, plan: "Plan", job: Job) -> dict[str, Any]:
        """Request fields beyond those that the model always gets."""
        return {}

    def read(self, plan: "Plan", job: Job, reply: Call) -> Call:
        """The reply with whatever the journal should hold about its text."""
        return reply

    def sample(self, plan: "Plan", job: Job) -> tuple[int, object] | None:
        """What keeps equal requests apart in the cache: which twin is asked, and about whom. None: not cached."""
        return plan.model_copy[job.model], ""
