"""What a run is to do. These fields are part of the file format."""

from dataclasses import dataclass, field
from typing import Any, Literal

from botwell.record.calls import Call, Key
from botwell.record.messages import Message

FORMAT_VERSION = 2
TIME_FORMAT = "%Y-%m-%d %H:%M:%S"

# A model's `server` is one of these or a base URL.
OPENROUTER = "openrouter"
IN_PROCESS = "local"

EMPATHY_DOMAIN = "companion_1"

DEFAULT_MARGIN = 0.15
# Request fields that fix the form of a reply. A grader that got them could never write `Grade: X`.
ANSWER_FORM_PARAMS = frozenset(
    {"response_format", "stop", "tools", "tool_choice", "max_tokens", "max_completion_tokens"}
)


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
    params: dict[str, Any] = field(default_factory=dict)  # for every call, such as provider routing
    grading_params: dict[str, Any] = field(default_factory=dict)  # added to `params` for reviews
    price: Price | None = None
    top_price: Price | None = None  # the dearest listed tier, where there are several
    context_length: int | None = None
    max_output: int | None = None
    reasons: bool | None = None
    revision: str = ""  # of a model in a folder, whose weights can change under the same id
    headers: dict[str, str] = field(default_factory=dict)  # secrets only as the names of variables
    vendor: str = ""  # of a model that was named as ID@vendor


@dataclass(frozen=True)
class Contestant:
    """A name on the board, with its source of answers: a model and its system prompt, or a file."""

    name: str
    model: str | None = None  # a model's name; None where the answers were supplied
    system: str | None = None
    params: dict[str, Any] = field(default_factory=dict)  # added to the model's for answers
    file: str | None = None  # the name of the file that supplied the answers
    written_by: str | None = None  # for the answers of an earlier run, their writer there

    @property
    def writer(self) -> str:
        """Contestants with one writer have the same graders, and the writer is not among them."""
        return self.model or self.written_by or self.name

    def answer_key(self, question: str) -> Key:
        return Key("essay", self.model or self.name, question, self.name)


@dataclass(frozen=True)
class Check:
    """A rule that an answer must pass before it is worth a review."""

    kind: str
    expected: str = ""  # the text, number, pattern or JSON schema
    alternatives: tuple[str, ...] = ()  # as good as `expected`, where a row has several right answers
    also: tuple["Check", ...] = ()  # further checks, all of which must pass


@dataclass(frozen=True)
class Question:
    id: str  # unique in its run
    messages: tuple[Message, ...] = ()  # imports do not know them
    reference: str | None = None
    category: str | None = None
    repeats: str | None = None  # in merged runs, the id of an earlier asking of this same question
    check: Check | None = None
    written_by: str | None = None  # the model that wrote it, where the user did not

    @property
    def text(self) -> str:
        """The question as it was asked, or the transcript of a conversation."""
        if len(self.messages) == 1:
            return self.messages[0].content
        return "\n\n".join(f"{message.role.capitalize()}: {message.content}" for message in self.messages)


@dataclass(frozen=True)
class Source:
    """What an imported file says beyond its answers and grades."""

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
    quotient: str = "classic"
    weights: tuple[float, ...] | None = None
    budget: float | None = None
    max_tokens: int | None = None
    use_cache: bool = True
    verify: bool = True
    concurrency: int | None = None
    timeout: float = 600.0
    attempts: int = 3
    free: bool = False
    policy: str = "classic"  # what decides the rounds
    baseline: str | None = None
    margin: float = DEFAULT_MARGIN
    task: str | None = None  # the user's own words for what the work is
    explain: bool = False
    choose_graders: bool = False  # the policy picks them, since the user named none
    writes_questions: bool = False  # the models do, for the task
    most_questions: int | None = None  # that a race may ask of each domain


# Question, then author, then the graders of that answer in the order that they take their turns.
Assignments = dict[str, dict[str, tuple[str, ...]]]


@dataclass(frozen=True)
class Round:
    """One decision to assign more work."""

    reason: str
    contestants: tuple[str, ...] = ()  # those still being asked
    questions: int = 0  # how many the run has asked once this round is done
    graders: tuple[str, ...] = ()


@dataclass(frozen=True)
class Setup:
    """Everything that a run is to do. Its work is only ever extended."""

    started: str  # local time
    models: tuple[Model, ...]
    contestants: tuple[Contestant, ...]
    graders: tuple[str, ...]
    domains: tuple[Domain, ...]
    assignments: Assignments
    settings: Settings = Settings()
    audits: dict[str, tuple[tuple[str, str], ...]] = field(default_factory=dict)  # grader: (question, author)
    left_out: dict[str, str] = field(default_factory=dict)  # model: why it was never called
    stopped: str | None = None  # why the last execution ended early
    origin: Literal["run", "import", "aggregate"] = "run"
    source_folders: tuple[str, ...] = ()  # of an aggregate
    commands: tuple[str, ...] = ()
    version: str = ""
    format_version: int = FORMAT_VERSION
    rounds: tuple[Round, ...] = ()
    other_jobs: tuple[Key, ...] = ()  # assigned work that is neither an answer nor a review

    @property
    def authors(self) -> tuple[str, ...]:
        return tuple(contestant.name for contestant in self.contestants)


@dataclass(frozen=True)
class Run:
    setup: Setup
    calls: tuple[Call, ...]
