"""What a kind of job must say about itself."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import Any

from botwell.jobs.context import Context
from botwell.models.efforts import grading_fields
from botwell.record import Call, Job, Message, Phase

Range = tuple[float, float, float]  # low, expected and high


@dataclass(frozen=True)
class Step:
    """One request of a job. It may take several calls: retries, or a larger token limit."""

    model: str
    messages: tuple[Message, ...]
    params: dict[str, Any] = field(default_factory=dict)  # beyond those that the model always gets
    answer_hash: str = ""  # of the answer that it is about, so that its reply never outlives that text


Script = Generator[Step, Call, None]


class Kind(ABC):
    name: str  # as the journal stores it
    label: str  # as progress shows it
    tokens: Range  # of a reply, without thinking. `python -m bench.estimate` checks them against real runs
    later_tokens: Range | None = None  # the same for the steps after the first, where they differ
    usual_steps = most_steps = 1
    phase: Phase = "other"
    thinks = True  # whether a reasoning model has anything here to think about
    needs_text = True  # False where any sign of life will do
    wants_grade = False
    # The run is whole without it: those that wait for it go on if it fails, and its model is not blamed.
    is_optional = False

    @abstractmethod
    def script(self, run: Context, job: Job) -> Script:
        """Yields each step, and gets its reply back.

        It is replayed from the start for every step, so it must give the same steps for the same replies.
        A forecast plays it with empty replies, and before the jobs that it waits for are done.
        """

    def waits_for(self, run: Context, job: Job) -> Sequence[Job]:
        return ()

    def read(self, run: Context, job: Job, reply: Call) -> Call:
        """The saved reply, with whatever the journal should hold about its text."""
        return reply

    def sample(self, run: Context, job: Job) -> tuple[int, object] | None:
        """What keeps equal requests apart in the cache: which copy is asked, and about whom. None: not cached."""
        return run.model_copy[job.model], ""


def grading_step(run: Context, model: str, prompt: str, effort: str | None = None) -> Step:
    """One message to a model in its role as a grader, at that effort or else at the run's for reviews."""
    params = grading_fields(run.models[model], effort or run.setup.settings.grading_effort)
    return Step(model, (Message("user", prompt),), params)
