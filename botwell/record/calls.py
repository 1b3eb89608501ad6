"""The lines of the journal. Their fields are part of the file format."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, Literal

from botwell.record.messages import Message, ToolCall

# A call's note, and so a stored text.
TOO_SMALL = "Models this small demonstrate the tool and cannot rank"

# The part of a run that a call's cost and time count toward.
Phase = Literal["answer", "grading", "other"]
# "flat" is the original tool's one rate for every model, which nobody was charged.
CostSource = Literal["billed", "estimate", "unknown", "flat"]
FailureKind = Literal[
    "unsettled",  # sent, and never heard of again
    "timeout",
    "busy",  # this model is throttled or overloaded
    "crowded",  # the whole account has too much in flight
    "transient",
    "down",  # the server cannot be reached, or says that it serves no one
    "rejected",  # this request can never succeed
    "refused",  # the model declined to answer
    "overthought",  # its thinking used up the token limit
    "gone",  # no request to this model can succeed
    "overpriced",  # no host serves it within the price that the budget allows for
    "bad_key",
    "unpaid",  # a billing error that may pass
    "spent",  # credit, a spending cap or the daily cap
    "crashed",  # the user's app raised an exception
]


@dataclass(frozen=True)
class Key:
    """What a call is for. Attempts at the same thing share a key."""

    kind: str
    model: str  # whose work it is
    question: str = ""
    author: str = ""  # the contestant whose work it is about
    essay: str = ""  # the hash of the answer under review
    damage: str = ""  # what an audit did to it
    part: int = 0  # tells apart jobs that are otherwise alike
    step: int = 0  # of the job's script

    @property
    def job(self) -> "Job":
        return self.at(0, "")

    def at(self, step: int, essay: str) -> "Key":
        """A step of the same job. `replace` would take several times as long, and this is called very often."""
        return Key(self.kind, self.model, self.question, self.author, essay, self.damage, self.part, step)


# One thing to obtain, such as a review. It goes by the key of its calls, without their hash and step.
Job = Key


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    message: str
    status: int | None = None
    final: bool = False  # no further attempt followed in that execution

    def __str__(self) -> str:
        return f"error {self.status}, {self.message}" if self.status else self.message

    @property
    def is_the_answer(self) -> bool:
        """Whether it is the contestant's own doing, so that another try would be a second chance."""
        return self.kind == "refused" or (self.kind == "crashed" and self.final)


@dataclass(frozen=True)
class Stored:
    """The original tool's own numbers for a call, faults included."""

    letter: str | None = None
    points: float | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class Turn:
    """A reply's place in a live conversation."""

    role: Literal["assistant", "user", "tool", "notebook"] = "assistant"
    session: int = 0
    cue: str = ""  # the user's message before it, where that is scripted or is the same for all contestants
    tool_call_id: str = ""  # of the call that a tool's result answers


@dataclass(frozen=True)
class Call:
    """One attempt, and one line of the journal. A later line with the same number replaces it."""

    key: Key
    number: int = 0
    sent_at: float | None = None  # seconds since the epoch
    max_tokens: int | None = None
    text: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    opaque: dict[str, Any] = field(default_factory=dict, hash=False)  # as in a Message
    other_model: str | None = None  # who was called, where the step went to another model than its job's
    unread: bool = False  # it is saved, but its grade, check and blinded copy have yet to be worked out
    error: Failure | None = None
    served_model: str | None = None
    finish_reason: str | None = None
    had_most_room: bool = False  # it was cut off at the largest limit on offer, and so stands
    input_tokens: int | None = None
    output_tokens: int | None = None
    latency: float | None = None
    cost: float | None = None  # for a cached reply, what it first cost
    cost_source: CostSource = "unknown"
    cached: bool = False
    was_busy: bool = False  # the model had timed out or been busy before; a cache hit remembers it
    possibly_billed: bool = False
    worst_case: float | None = None
    letter: str | None = None
    points: float | None = None
    notes: tuple[str, ...] = ()  # doubts about the call, which the reports repeat
    stored: Stored | None = None
    phase: Phase = "other"
    supplied: bool = False  # an answer from a file or an app: the cost is its owner's, not this run's
    passed: bool | None = None  # whether an answer passed its question's check, if it has one
    tool_fault: str = ""  # what is wrong with its tool calls, where that makes it an F
    contexts: tuple[str, ...] = ()  # what an app retrieved for its answer
    turn: Turn | None = None
    continues: bool = False  # its conversation has a further step
    blinded: str | None = None  # the copy of an answer that graders saw; None where that was not recorded
    # The questions behind the numbers in a digest.
    cites: dict[int, str] = field(default_factory=dict, hash=False)

    @property
    def model(self) -> str:
        return self.other_model or self.key.model

    @property
    def is_from_file(self) -> bool:
        return self.supplied and self.sent_at is None

    @property
    def billed_to(self) -> str:
        """The contestant for a step of its own answer, and otherwise the model that was called."""
        return self.key.author if self.phase == "answer" and not self.other_model else self.model

    @property
    def message(self) -> Message:
        return Message("assistant", self.text or "", self.tool_calls, opaque=self.opaque)

    @property
    def cut_off(self) -> bool:
        return self.finish_reason == "length"


def answer_hash(text: str | None) -> str:
    return hashlib.sha256((text or "").encode()).hexdigest()[:16]
