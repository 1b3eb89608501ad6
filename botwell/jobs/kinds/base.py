"""Defines what a kind of job must say about itself."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import Any

from botwell.jobs.context import Context
from botwell.models.efforts import grading_effort
from botwell.providers.base import PrefixEnd, Range
from botwell.record import (
    Assessment,
    Attachment,
    Call,
    Job,
    Message,
    OutputSchema,
    Phase,
    Question,
    Tool,
    ToolChoice,
    Turn,
)


@dataclass(frozen=True)
class Step:
    """A step is one request of a job. It may take several calls: retries, or a larger token limit."""

    model: str
    messages: tuple[Message, ...]
    params: dict[str, Any] = field(default_factory=dict)  # These add to those that the model always gets.
    effort: str | None = None
    tools: tuple[Tool, ...] = ()
    tool_choice: ToolChoice | None = None
    output_schema: OutputSchema | None = None
    question: Question | None = None  # A check or a tool is told which question is being answered.
    answer_hash: str = ""  # A reply about an answer holds its hash, and so never outlives that text.
    tokens: Range | None = None  # This is its reply's length, where that is unusual for its kind.
    # It is taken so often at the least, usually and at the most, while the replies before it are unknown.
    times: Range = (1, 1, 1)
    turn: Turn | None = None
    shared_until: tuple[PrefixEnd, ...] = ()  # Other requests repeat its opening up to these places.
    is_timed: bool = False  # A user would wait for its first token, so the run may stream it to time that.


Script = Generator[Step, Call, None]


class Kind(ABC):
    name: str  # The journal stores it.
    label: str  # Progress shows it.
    tokens: Range  # This is a reply's length without thinking. `bench.estimate` checks it against real runs.
    phase: Phase = "other"
    thinks = True  # A reasoning model has something here to think about.
    needs_text = True  # It is False where any sign of life will do.
    wants_grade = False
    # The run is whole without it: those that wait for it go on if it fails, and its model is not blamed.
    is_optional = False

    @abstractmethod
    def script(self, run: Context, job: Job) -> Script:
        """Yields each step, and gets its reply back.

        It may be replayed from the start at any step, so it must give the same steps for the same replies.
        A forecast plays it with empty replies, and before the jobs that it waits for are done. It must end on those.
        """

    def waits_for(self, run: Context, job: Job) -> Sequence[Job]:
        return ()

    def assess(self, run: Context, job: Job, reply: Call) -> Assessment:
        """Returns what the journal should hold about a saved reply, such as its grade."""
        return None

    def sample(self, run: Context, job: Job) -> tuple[int, object] | None:
        """Says what keeps equal requests apart in the cache: which copy is asked, and about whom.

        None means that the reply is not cached.
        """
        return run.model_copy[job.model], ""


def grading_step(
    run: Context, model: str, prompt: str, effort: str | None = None, attachments: tuple[Attachment, ...] = ()
) -> Step:
    """Makes a step of one message to a grader, at that effort or else at the run's for reviews."""
    grader, message = run.models[model], Message("user", prompt, attachments=attachments)
    effort = grading_effort(grader, effort or run.setup.settings.grading_effort)
    return Step(model, (message,), grader.grading_params, effort)
