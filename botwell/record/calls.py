"""Jobs, the calls that are made for them, and what is made of each reply. These fields are part of the file format."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from botwell.record.messages import Message, ToolCall

# This sentence is stored as a call's note.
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
    "empty",  # the model ended its reply without a word
    "down",  # the server cannot be reached, or says that it serves no one
    "rejected",  # this request can never succeed
    "too_long",  # the prompt does not fit the model's context
    "prompt_lost",  # the server replied, but had dropped an attachment or part of the text
    "refused",  # the model declined to answer
    "bad_call",  # the server withheld the reply, whose tool call was malformed
    "overthought",  # its thinking used up the token limit
    "gone",  # no request to this model can succeed
    "overpriced",  # no host serves it within the price that the budget allows for
    "not_private",  # no host serves it under the run's privacy setting, or the account's
    "bad_key",
    "unpaid",  # a billing error that may pass
    "spent",  # credit, a spending cap or the daily cap
    "crashed",  # the user's app raised an exception, or exited
    "forgotten",  # the app or the tools have lost the conversation's state, so it starts again
]
_REPLIES: tuple[FailureKind, ...] = ("refused", "bad_call")  # These are what the model chose to write.
_OWN_FAILURES: tuple[FailureKind, ...] = (*_REPLIES, "overthought", "crashed", "empty", "too_long")
# The finish reasons of a reply that its server ended, so that a higher token limit would not help.
SERVER_ENDINGS = ("context_full", "repetition")


@dataclass(frozen=True, slots=True)
class Job:
    """A job is one thing to obtain, such as an answer or a review. It may take several steps."""

    kind: str
    model: str  # whose work it is
    question: str = ""
    author: str = ""  # the contestant whose work it is about
    damage: str = ""  # what an audit does to that work
    part: int = 0  # tells apart jobs that are otherwise alike

    def key(self, step: int = 0, essay: str = "") -> "Key":
        return Key(self.kind, self.model, self.question, self.author, essay, self.damage, self.part, step)


@dataclass(frozen=True, slots=True)
class Key:
    """A key names one step of a job, whose fields it repeats. All attempts at that step share it."""

    kind: str
    model: str
    question: str = ""
    author: str = ""
    essay: str = ""  # the hash of the answer that is reviewed or checked
    damage: str = ""
    part: int = 0
    step: int = 0

    @property
    def job(self) -> Job:
        return Job(self.kind, self.model, self.question, self.author, self.damage, self.part)

    def at(self, step: int) -> "Key":
        """Returns the key of another step of the same job."""
        return Key(
            self.kind, self.model, self.question, self.author, self.essay, self.damage, self.part, step
        )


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
        """Tells whether the failure counts as the answer. A retry would be a second chance that no rival gets."""
        return self.kind in _REPLIES or (self.kind in ("crashed", "empty") and self.final)


@dataclass(frozen=True)
class Stored:
    """Holds the original tool's own numbers for a call, faults included."""

    letter: str | None = None
    points: float | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class Turn:
    """Gives a reply's place in a live conversation."""

    role: Literal["assistant", "user", "tool", "notebook"] = "assistant"
    session: int = 0
    cue: str = ""  # the user's message before it, where that is scripted or is the same for all contestants
    tool_call_id: str = ""  # of the call that a tool's result answers


@dataclass(frozen=True)
class Grade:
    """Holds the grade that was read in a review."""

    letter: str
    points: float


@dataclass(frozen=True)
class FinalAnswer:
    """Holds what was made of the reply that ends an answer."""

    blinded: str | None  # the copy for graders; None where they get the reply's own text
    is_empty: bool = False
    tool_fault: str = ""  # what is wrong with its tool calls, which makes it an F


@dataclass(frozen=True)
class CheckResult:
    passed: bool
    reason: str = ""  # why it failed


@dataclass(frozen=True)
class Citations:
    """Holds the questions behind the numbers that a summary of reviews cites."""

    questions: dict[int, str] = field(hash=False)


# What botwell made of a reply. It is "unread" from when the reply is saved until that is worked out, and
# "continues" where a conversation has a further step. None means that there was nothing to record.
Assessment = Literal["unread", "continues"] | Grade | FinalAnswer | CheckResult | Citations | None


@dataclass(frozen=True)
class Call:
    """A call is one attempt at a step. It holds how it was asked, what came back, and what it cost."""

    key: Key
    number: int = 0
    sent_at: float | None = None  # seconds since the epoch
    max_tokens: int | None = None
    phase: Phase = "other"
    turn: Turn | None = None
    other_model: str | None = None  # who was called, where the step went to another model than its job's
    supplied: bool = False  # It comes from a file, an app, a check or another run, and is on no bill here.
    cached: bool = False

    text: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    opaque: dict[str, Any] = field(default_factory=dict, hash=False)  # a vendor's fields, to send back unread
    contexts: tuple[str, ...] = ()  # what an app retrieved for its answer
    error: Failure | None = None
    path: str | None = None  # of the API that replied, such as /responses
    refused: tuple[str, ...] = ()  # the fields that the server turned down, and the call went without
    served_model: str | None = None
    host: str | None = None  # who ran the model, where OpenRouter says so
    finish_reason: str | None = None
    had_most_room: bool = False  # It was cut off at the highest token limit, so it is not tried again.
    was_busy: bool = False  # the model's host was busy, now or before; a cache hit remembers it
    notes: tuple[str, ...] = ()  # for the reports to repeat

    input_tokens: int | None = None
    output_tokens: int | None = None
    latency: float | None = None
    first_token: float | None = None  # seconds until the first word or tool call, where it was streamed
    cost: float | None = None  # for a cached reply, what it first cost
    cost_source: CostSource = "unknown"
    possibly_billed: bool = False
    worst_case: float | None = None
    stored: Stored | None = None

    assessment: Assessment = None

    def changed(self, **fields: Any) -> "Call":
        """Does what `replace` does in a fifth of the time, for the copies that every call goes through."""
        call = object.__new__(Call)
        vars(call).update(vars(self), **fields)
        return call

    @property
    def model(self) -> str:
        return self.other_model or self.key.model

    @property
    def is_from_file(self) -> bool:
        return self.supplied and self.sent_at is None

    @property
    def billed_to(self) -> str:
        """Returns the contestant for a step of its own answer, and otherwise the model that was called."""
        return self.key.author if self.phase == "answer" and not self.other_model else self.model

    @property
    def message(self) -> Message:
        return Message("assistant", self.text or "", self.tool_calls, opaque=self.opaque)

    @property
    def text_hash(self) -> str:
        """Returns the hash by which reviews and checks are tied to this reply."""
        return answer_hash(self.message.text)

    @property
    def cut_off(self) -> bool:
        return self.finish_reason == "length" or self.finish_reason in SERVER_ENDINGS

    @property
    def is_contestants_reply(self) -> bool:
        """Tells whether it is part of an answer, and not a user's turn, a tool's result or a notebook."""
        return (
            self.key.kind == "essay"
            and not self.other_model
            and (not self.turn or self.turn.role == "assistant")
        )

    @property
    def fails_answer(self) -> bool:
        """Tells whether its error is the contestant's own doing and is final, which makes the answer an F."""
        if not (self.error and self.error.kind in _OWN_FAILURES and self.is_contestants_reply):
            return False
        return self.error.final or self.had_most_room or self.error.kind in _REPLIES

    @property
    def unread(self) -> bool:
        return self.assessment == "unread"

    @property
    def continues(self) -> bool:
        return self.assessment == "continues"

    @property
    def letter(self) -> str | None:
        return self.assessment.letter if isinstance(self.assessment, Grade) else None

    @property
    def points(self) -> float | None:
        return self.assessment.points if isinstance(self.assessment, Grade) else None

    @property
    def final_answer(self) -> FinalAnswer | None:
        return self.assessment if isinstance(self.assessment, FinalAnswer) else None

    @property
    def graded_text(self) -> str | None:
        """Returns the answer as graders get it, or None where that is not on record, as in an import."""
        if self.final_answer is None:
            return None
        return self.message.text if self.final_answer.blinded is None else self.final_answer.blinded


def numbered(calls: Iterable[Call]) -> tuple[Call, ...]:
    return tuple(call.changed(number=number) for number, call in enumerate(calls, 1))


def answer_hash(text: str | None) -> str:
    return hashlib.sha256((text or "").encode()).hexdigest()[:16]
