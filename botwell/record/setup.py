"""What a run is to do. These fields are part of the file format."""

import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from botwell.record.calls import Call, Job
from botwell.record.messages import Tool
from botwell.record.questions import Domain, Question
from botwell.record.ratings import Rating
from botwell.record.rounds import Round, Stop
from botwell.record.search import Search

FORMAT_VERSION = 4
TIME_FORMAT = "%Y-%m-%d %H:%M:%S"

# A model's `server` is one of these or a base URL.
OPENROUTER = "openrouter"
IN_PROCESS = "local"
APP = "app"  # a function of the user's that answers
TOOLS = "tools"  # the user's functions that contestants call
CHECKS = "checks"  # the rules that mark answers

FUNCTION = "function"  # the kind of a check that is a function of the user's

# The vendors that serve models of their own making, with OpenRouter's prefix for those.
MAKERS = {
    "openai": "openai",
    "anthropic": "anthropic",
    "gemini": "google",
    "deepseek": "deepseek",
    "mistral": "mistralai",
}

Ability = Literal["image", "pdf", "tools"]
ABILITIES: dict[Ability, str] = {"image": "images", "pdf": "PDFs", "tools": "tools"}

# What OpenRouter's hosts may do with the text of a call.
Privacy = Literal["no-training", "zero-retention", "any"]

EMPATHY_DOMAIN = "companion_1"

DEFAULT_MARGIN = 0.15
# Request fields that fix the form of a reply. A grader that got them could never write `Grade: X`.
ANSWER_FORM_PARAMS = frozenset(
    {
        "response_format",
        "stop",
        "tools",
        "tool_choice",
        "parallel_tool_calls",
        "max_tokens",
        "max_completion_tokens",
    }
)


@dataclass(frozen=True)
class Price:
    """Prices are in US dollars per token, and per request."""

    prompt: float
    completion: float
    request: float = 0.0
    cache_read: float | None = None  # in place of `prompt`, for a token from a prompt cache
    cache_write: float | None = None


@dataclass(frozen=True)
class Tier:
    """Holds the prices for a prompt of at least so many tokens."""

    from_tokens: int
    price: Price
    top_price: Price


@dataclass(frozen=True)
class Model:
    name: str
    model_id: str = ""  # imports do not know it
    server: str = OPENROUTER
    api_key_env: str | None = None
    params: dict[str, Any] = field(default_factory=dict)  # for every call, such as provider routing
    grading_params: dict[str, Any] = field(default_factory=dict)  # added to `params` for reviews
    price: Price | None = None
    top_price: Price | None = None  # the most that a budget lets any host charge, where that is more
    context_length: int | None = None
    max_output: int | None = None
    reasons: bool | None = None
    revision: str = ""  # of a model in a folder, whose weights can change under the same id
    headers: dict[str, str] = field(default_factory=dict)  # secrets only as the names of variables
    vendor: str = ""  # of a model that was named as ID@vendor
    tiers: tuple[Tier, ...] = ()  # for long prompts, shortest first
    efforts: tuple[str, ...] = ()  # of reasoning that it can be asked for, lowest first
    default_effort: str | None = None
    quality_index: float | None = None  # Artificial Analysis's, as the catalogue lists it
    takes: tuple[Ability, ...] | None = None  # beyond text; None where that is not known
    calls_at_once: int | None = None  # the most, where it has a limit of its own
    # A request calls each host by its tag, where a reply gives its name.
    host_tags: dict[str, str] = field(default_factory=dict)

    @property
    def is_code(self) -> bool:
        """Tells whether it is a function rather than a language model."""
        return self.server in (APP, TOOLS, CHECKS)

    @property
    def maker(self) -> str:
        """Returns who made it, under one name on every route. It is empty where that is not known."""
        prefix, slash, _ = self.model_id.casefold().lstrip("~").partition("/")
        return MAKERS.get(self.vendor) or (prefix if slash else "")

    @property
    def identity(self) -> str:
        """Returns a value that is the same for one model under any name, on OpenRouter or on its maker's own API."""
        model_id = self.model_id.casefold() or self.name
        if self.vendor in MAKERS:
            return f"{self.maker}/{model_id}"
        # On OpenRouter, a suffix such as `:free` chooses a host.
        return model_id.partition(":")[0] if self.server == OPENROUTER and self.model_id else model_id


TOOLS_MODEL = Model("(tools)", server=TOOLS, price=Price(0, 0), reasons=False)
# No setup lists this one, since every run has it.
CHECKS_MODEL = Model("(checks)", server=CHECKS, price=Price(0, 0), reasons=False, calls_at_once=1)


def check_job(question: str, author: str) -> Job:
    return Job("check", CHECKS_MODEL.name, question, author)


def role_for(task: str | None) -> str:
    return f"You are the assistant for this work: {task}" if task else ""


@dataclass(frozen=True)
class Contestant:
    """A contestant is what gets ranked. Its answers come from a model with a system prompt, an app or a file."""

    name: str
    model: str | None = None  # a model's name; None where the answers were supplied
    system: str | None = None
    params: dict[str, Any] = field(default_factory=dict)  # added to the model's for answers
    file: str | None = None  # the name of the file that supplied the answers
    written_by: str | None = None  # for the answers of an earlier run, their writer there
    # Where it is a variant of another: the model and the system prompt's name, or an earlier run's contestant
    # and that run's label.
    parent: str | None = None
    label: str | None = None
    effort: str | None = None  # of reasoning in its answers; None leaves it to `params` and the model
    digests: dict[str, str] = field(default_factory=dict)  # of the code of that earlier run
    passed: tuple[
        str, ...
    ] = ()  # today's ids of the questions that it did not fail automatically in that run

    @property
    def writer(self) -> str:
        """Names who wrote its answers. Contestants with one writer have the same graders, who exclude that writer."""
        return self.model or self.written_by or self.name

    def answer_job(self, question: str) -> Job:
        return Job("essay", self.model or self.name, question, self.name)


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
    accepts_cost: bool = False  # the user has lifted the cap of a run without a budget
    privacy: Privacy | None = None  # None leaves it to `Setup.privacy`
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
    role: str = ""  # what every contestant is told first
    explain: bool = False
    choose_graders: bool = False  # the policy picks them, since the user named none
    writes_questions: bool = False  # the models do, for the task
    notes: bool = False  # models write notes for graders, on questions that have no key
    grading_effort: str | None = None  # None leaves it to each model
    most_questions: int | None = None  # that a race may ask of each domain
    reviews: bool = True  # without them, checks alone decide
    tools: tuple[Tool, ...] = ()  # the user's functions, which are really called
    user_model: str | None = None  # plays the simulated users
    max_turns: int = 8  # of a simulated user in one session
    efforts: tuple[str, ...] = ()  # of reasoning, at each of which a model is a contestant
    max_latency: float | None = None  # seconds, at the 95th percentile of an answer's time
    stream: bool = False  # answers are streamed, so that their first tokens can be timed
    max_first_token: float | None = None  # seconds, at the 95th percentile
    max_cost: float | None = None  # dollars for 1,000 answers
    volume: int | None = None  # answers a month, for the cost of a month
    quotient_asked: bool = False  # the user named a Quotient
    repeat: int = 1  # how many independent answers each question gets
    skips_unchanged: bool = False  # an answer that equals the earlier run's is a tie, and neither is reviewed

    @property
    def is_race(self) -> bool:
        return self.policy == "race"


@dataclass(frozen=True)
class Untested:
    """Says what a gate leaves untested of the approved run."""

    questions: int = 0
    lacks_most: bool = False  # Over half of the questions that were due are gone.
    contestants: tuple[str, ...] = ()
    has_stored_questions: bool = False  # They serve in place of a file of today's.


# This maps a question and an author to the graders of that answer, in their order.
Assignments = dict[str, dict[str, tuple[str, ...]]]


@dataclass(frozen=True)
class Setup:
    """Holds everything that a run is to do."""

    started: str  # local time
    models: tuple[Model, ...] = ()
    contestants: tuple[Contestant, ...] = ()
    graders: tuple[str, ...] = ()
    domains: tuple[Domain, ...] = ()
    jobs: tuple[Job, ...] = ()  # all that is assigned, supplied answers included
    settings: Settings = Settings()
    rounds: tuple[Round, ...] = ()
    ratings: tuple[Rating, ...] = ()
    left_out: dict[str, str] = field(default_factory=dict)  # model: why it was never called
    unaffordable: tuple[str, ...] = ()  # models that the tool chose, and then dropped to fit the budget
    stop: Stop | None = None  # why the last execution ended early
    origin: Literal["run", "import", "aggregate", "approval"] = "run"
    source_folders: tuple[str, ...] = ()  # of an aggregate
    commands: tuple[str, ...] = ()  # as they were typed
    # By option, the files, code, checks and server that were named, and how the prompts were read. A resume or a
    # gate needs them again. An option with no words had a file that an older release did not record.
    sources: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # A hash of the user's code, by the name of the app, or of the model that stands for the tools or the checks.
    digests: dict[str, str] = field(default_factory=dict)
    file_digests: dict[str, str] = field(default_factory=dict)  # of the prompts and other texts, by path
    template: str | None = None  # its text
    changed: tuple[str, ...] = ()  # in a gate, what differs from the approved run, such as a file's name
    untested: Untested = Untested()
    search: Search | None = None  # for a better prompt
    version: str = ""
    format_version: int = FORMAT_VERSION

    @property
    def questions(self) -> list[Question]:
        """Returns all questions, the spare ones included."""
        return [question for domain in self.domains for question in domain.all_questions]

    @property
    def main_domains(self) -> tuple[Domain, ...]:
        """Returns the domains, without any that serves only the empathy component."""
        return tuple(domain for domain in self.domains if not domain.empathy_only)

    @property
    def originals(self) -> dict[str, Question]:
        """Returns by id the questions that were asked for the ranking, without their repeats and second tries."""
        return {q.id: q for domain in self.main_domains for q in domain.originals}

    @property
    def authors(self) -> tuple[str, ...]:
        return tuple(contestant.name for contestant in self.contestants)

    @cached_property
    def models_by_name(self) -> Mapping[str, Model]:
        return {model.name: model for model in self.models}

    @cached_property
    def contestants_by_name(self) -> Mapping[str, Contestant]:
        return {contestant.name: contestant for contestant in self.contestants}

    @property
    def still_racing(self) -> tuple[str, ...]:
        """Returns the contestants that were still being asked at the last round."""
        return next((past.contestants for past in reversed(self.rounds) if past.contestants), ())

    @cached_property
    def assignments(self) -> Assignments:
        found: Assignments = {}
        for job in self.jobs_of("essay"):
            found.setdefault(job.question, {})[job.author] = ()
        for job in self.jobs_of("review"):
            found[job.question][job.author] += (job.model,)
        return found

    @cached_property
    def copies(self) -> frozenset[str]:
        """Returns the ids of the repeats and second tries."""
        return frozenset(question.id for question in self.questions if question.copy_of)

    @property
    def question_count(self) -> int:
        """Counts the questions that are assigned, each once however often it is asked."""
        return len(self.assignments.keys() - self.copies)

    @cached_property
    def audits(self) -> dict[str, tuple[tuple[str, str], ...]]:
        """Returns the question and author of the answers that each grader is tested on."""
        found: dict[str, tuple[tuple[str, str], ...]] = {}
        audited = dict.fromkeys((job.model, job.question, job.author) for job in self.jobs_of("audit"))
        for grader, question, author in audited:
            found[grader] = (*found.get(grader, ()), (question, author))
        return found

    @cached_property
    def needs(self) -> frozenset[Ability]:
        """Returns what a model must take to answer the questions."""
        found: set[Ability] = {
            "image" if file.is_image else "pdf" for q in self.questions for file in q.attachments
        }
        if self.settings.tools or any(question.tools for question in self.questions):
            found.add("tools")
        return frozenset(found)

    @property
    def has_own_text(self) -> bool:
        """Tells whether a call may hold anything that the user wrote, or that their files and functions gave."""
        has_own_part = any(c.system or (c.file and not c.written_by) for c in self.contestants)
        is_public = all(domain.is_public for domain in self.domains)
        return bool(not is_public or has_own_part or self.settings.task or self.settings.tools or self.apps)

    @cached_property
    def privacy(self) -> Privacy:
        return self.settings.privacy or ("no-training" if self.has_own_text else "any")

    @property
    def apps(self) -> tuple[str, ...]:
        return tuple(model.name for model in self.models if model.server == APP)

    @property
    def code_flags(self) -> list[str]:
        """Returns the flags that name its code, which a resume needs again since a run folder never makes code run."""
        words = []
        for option in ("app", "tools"):
            if option in self.sources:
                words += [f"--{option}", *self.sources[option]]
        for check in self.sources.get("check functions", ()):
            words += ["--check", check]
        return words

    def resume_command(self, folder: Path, program: str = "botwell", budget: float | None = None) -> str:
        flags = [
            *self.code_flags,
            *self.sources.get("server", ()),
            *(["--budget", f"{budget:g}"] if budget else []),
        ]
        return f"{program} resume {shlex.join([folder.as_posix(), *flags])}"

    @cached_property
    def previous(self) -> dict[str, str]:
        """Maps each contestant that holds an earlier run's answers to the same one today, if that takes part."""
        return {
            c.name: c.parent
            for c in self.contestants
            if c.written_by and c.parent and c.parent in self.authors
        }

    @property
    def may_tie(self) -> dict[str, str]:
        """Returns the pairs of `previous` whose identical answers are ties, which need no review."""
        return self.previous if self.settings.skips_unchanged else {}

    @cached_property
    def _identities(self) -> dict[str, str]:
        return {model.name: model.identity for model in self.models if not model.is_code}

    def are_one_model(self, name: str, other: str) -> bool:
        return self._identities.get(name, name) == self._identities.get(other, other)

    def jobs_of(self, kind: str) -> list[Job]:
        return [job for job in self.jobs if job.kind == kind]

    def tools_for(self, question: Question) -> tuple[Tool, ...]:
        return self.settings.tools or question.tools

    def with_settings(self, **changes: Any) -> "Setup":
        return replace(self, settings=replace(self.settings, **changes))

    def with_questions(self, change: Callable[[Question], Question]) -> "Setup":
        domains = (
            replace(
                d,
                questions=tuple(map(change, d.questions)),
                spare_questions=tuple(map(change, d.spare_questions)),
            )
            for d in self.domains
        )
        return replace(self, domains=tuple(domains))

    def with_repeats(self) -> "Setup":
        return replace(self, domains=tuple(domain.repeated(self.settings.repeat) for domain in self.domains))

    def with_jobs(self, jobs: Iterable[Job]) -> "Setup":
        return replace(self, jobs=tuple(dict.fromkeys([*self.jobs, *jobs])))


def jobs_for(assignments: Assignments, contestants: Iterable[Contestant]) -> tuple[Job, ...]:
    by_name = {contestant.name: contestant for contestant in contestants}
    jobs = []
    for question, panels in assignments.items():
        for author, graders in panels.items():
            jobs.append(by_name[author].answer_job(question))
            jobs += [Job("review", grader, question, author) for grader in graders]
    return tuple(jobs)


@dataclass(frozen=True)
class Run:
    setup: Setup
    calls: tuple[Call, ...]
