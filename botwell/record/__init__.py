"""What a run consists of. `Setup` and `Call` are stored, so their fields are part of the file format."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, Literal

from botwell.grading.thinking import strip_thinking

FORMAT_VERSION = 1
TIME_FORMAT = "%Y-%m-%d %H:%M:%S"

# A model's `server` is one of these or a base URL.
OPENROUTER = "openrouter"
IN_PROCESS = "local"

EMPATHY_DOMAIN = "companion_1"
# A call's note, and so a stored text.
TOO_SMALL = "Models this small demonstrate the tool and cannot rank"

Kind = Literal["verify", "essay", "review", "reask", "identity", "audit"]
Quotient = Literal["classic", "equal", "paper", "original"]
# "flat" is the original tool's one rate for every model, which nobody was charged.
CostSource = Literal["billed", "estimate", "unknown", "flat"]
FailureKind = Literal[
    "unsettled",  # sent, and never heard of again
    "timeout",
    "busy",  # this model is throttled or overloaded
    "crowded",  # the whole account has too much in flight
    "transient",
    "rejected",  # this request can never succeed
    "gone",  # no request to this model can succeed
    "bad_key",
    "unpaid",  # a billing error that may pass
    "spent",  # credit, a spending cap or the daily cap
]


@dataclass(frozen=True)
class Price:
    """US dollars per token, and per request."""

    prompt: float
    completion: float
    request: float = 0.0


@dataclass(frozen=True)
class Model:
    name: str
    model_id: str = ""  # imports do not know it
    server: str = OPENROUTER
    api_key_env: str | None = None
    params: dict[str, Any] = field(default_factory=dict)
    grading_params: dict[str, Any] = field(default_factory=dict)  # added to `params` for reviews
    price: Price | None = None
    top_price: Price | None = None  # the dearest listed tier, where there are several
    context_length: int | None = None
    max_output: int | None = None
    reasons: bool | None = None
    revision: str = ""  # of a model in a folder, whose weights can change under the same id


@dataclass(frozen=True)
class Message:
    role: str
    content: str


@dataclass(frozen=True)
class Question:
    id: str  # unique in its run
    messages: tuple[Message, ...] = ()  # imports do not know them
    reference: str | None = None
    category: str | None = None
    repeats: str | None = None  # in merged runs, the id of an earlier asking of this same question

    @property
    def text(self) -> str:
        """The question as it was asked, or the transcript of a conversation."""
        if len(self.messages) == 1:
            return self.messages[0].content
        return "\n\n".join(f"{message.role.capitalize()}: {message.content}" for message in self.messages)


@dataclass(frozen=True)
class Source:
    """What an imported file says beyond its essays and grades."""

    file: str  # its name, without folders
    digest: str
    timestamp: str | None = None
    weights: dict[str, float] = field(default_factory=dict)
    step: float | None = None  # what a sign is worth in the stored numbers
    empathy: dict[str, float] = field(default_factory=dict)  # the original's keyword scores
    step_durations: dict[str, float] = field(default_factory=dict)
    user_friendliness: dict[str, str] = field(default_factory=dict)  # model to letter
    truthfulness: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Domain:
    id: str
    name: str
    description: str = ""
    grading_prompt: str = ""
    questions: tuple[Question, ...] = ()  # those asked
    spare_questions: tuple[Question, ...] = ()  # kept so that a resume can go deeper
    empathy_only: bool = False  # run for the empathy component, not for the ranking
    source: Source | None = None


@dataclass(frozen=True)
class Settings:
    graders_per_essay: int | None = None
    self_grading: bool = False
    ask_identity: bool = False
    audit: bool = False
    seed: int | None = None
    quotient: Quotient = "classic"
    weights: tuple[float, ...] | None = None
    budget: float | None = None
    max_tokens: int | None = None
    use_cache: bool = True
    verify: bool = True
    concurrency: int | None = None
    timeout: float = 600.0
    attempts: int = 3
    free: bool = False


# Question, then author, then the graders of that essay in the order that they take their turns.
Assignments = dict[str, dict[str, tuple[str, ...]]]


@dataclass(frozen=True)
class Setup:
    """Everything that a run is to do. Its work is only ever extended."""

    started: str  # local time
    models: tuple[Model, ...]
    authors: tuple[str, ...]
    graders: tuple[str, ...]
    domains: tuple[Domain, ...]
    assignments: Assignments
    settings: Settings = Settings()
    audits: dict[str, tuple[tuple[str, str], ...]] = field(default_factory=dict)  # grader: (question, author)
    left_out: dict[str, str] = field(default_factory=dict)  # model: why it was never called
    stopped: str | None = None  # why the last sitting ended early
    origin: Literal["run", "import", "aggregate"] = "run"
    source_folders: tuple[str, ...] = ()  # of an aggregate
    commands: tuple[str, ...] = ()
    version: str = ""
    format_version: int = FORMAT_VERSION


@dataclass(frozen=True)
class Key:
    """What a call is for. Attempts at the same thing share a key."""

    kind: Kind
    model: str  # who is called
    question: str = ""
    author: str = ""
    essay: str = ""  # the hash of the essay under review
    damage: str = ""  # what an audit did to it


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    message: str
    status: int | None = None
    final: bool = False  # no further attempt followed in that sitting

    def __str__(self) -> str:
        return f"error {self.status}, {self.message}" if self.status else self.message


@dataclass(frozen=True)
class Stored:
    """The original tool's own numbers for a call, faults included."""

    letter: str | None = None
    points: float | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class Call:
    """One attempt, and one line of the journal. A later line with the same number replaces it."""

    key: Key
    number: int = 0
    sent_at: float | None = None  # seconds since the epoch
    max_tokens: int | None = None
    text: str | None = None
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

    @property
    def cut_off(self) -> bool:
        return self.finish_reason == "length"

    @property
    def answer(self) -> str:
        """The reply without the model's thinking."""
        return strip_thinking(self.text or "")


@dataclass(frozen=True)
class Run:
    setup: Setup
    calls: tuple[Call, ...]


@dataclass(frozen=True)
class Answer:
    question: str
    author: str
    call: Call | None  # None where the essay is missing
    why_missing: str | None = None

    @property
    def text(self) -> str:
        return self.call.answer if self.call else ""


@dataclass(frozen=True)
class Review:
    question: str
    author: str
    grader: str
    call: Call | None = None  # the feedback
    reask: Call | None = None
    letter: str | None = None
    points: float | None = None
    why_missing: str | None = None
    damage: str = ""

    @property
    def feedback(self) -> str:
        return "\n\n".join(call.answer for call in (self.call, self.reask) if call)


def answer_hash(text: str | None) -> str:
    return hashlib.sha256((text or "").encode()).hexdigest()[:16]
