"""What a user asks for. Flags, a config file and Python's keywords all fill it. It imports nothing heavy."""

# ruff: noqa: RUF009 - `_option` is a call of `field`

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from botwell.analysis.quotients.schemes import SCHEMES
from botwell.datasets.text import MEGABYTE, read_text
from botwell.engine import option_values as values
from botwell.engine.option_values import AnswersSource, FunctionSource, Reader, number
from botwell.errors import InputError, did_you_mean
from botwell.models.environment import check_base_url, check_variable

if TYPE_CHECKING:
    from botwell.record import Privacy, Settings, Setup

ASK, WHO, TALK, GRADING, VERDICT, SPENDING, PACE, FILES, GATE, PAPER = (
    "What to ask", "Who answers", "Live conversations", "Grading", "The verdict", "Spending and privacy",
    "Pace", "Files", "The gate", "The paper's test",
)  # fmt: skip
_EXCLUSIVE = [
    ("domain", "all_domains"),
    ("free", "local", "base_url"),
    ("explain", "no_explain"),
    ("notes", "no_notes"),
    ("discover", "free"),
    ("discover", "local"),
    ("discover", "base_url"),
    *(
        ("no_reviews", name)
        for name in ("judges", "graders", "rubric", "notes", "audit", "explain", "self_grading")
    ),
]


@dataclass(frozen=True)
class Option:
    group: str
    meaning: str
    # The help's name for its value. It is empty for a switch and "[N]" if optional. A list's ends in "...",
    # or in "+" where each item needs the flag again.
    value: str
    read: Reader


def _option(
    group: str, meaning: str, value: str = "", read: Reader = values.text, default: Any = None
) -> Any:
    if value.endswith(("...", "+")):
        read, default = partial(values.several, read), ()
    elif not value:
        read, default = values.switch, False
    return field(default=default, metadata={"option": Option(group, meaning, value, read)})


@dataclass(frozen=True)
class RunSpec:
    """None means that the user did not say: a new run then has the default, and a resumed one its own."""

    task: str | None = _option(ASK, "what the work is; without --prompts, models write them from it", "TASK")
    prompts: Path | tuple[Any, ...] | None = _option(
        ASK,
        "your own prompts: CSV, TSV, xlsx, JSON, JSON Lines, YAML, Parquet or text",
        "FILE",
        values.prompts,
    )
    template: Path | str | None = _option(
        ASK, "the prompt, with {{column}} filled from each row", "FILE", values.path_or_text
    )
    column: tuple[tuple[str, str], ...] = _option(
        ASK,
        "which column is the prompt, reference, id, system, category or answer",
        "ROLE=NAME...",
        values.column,
    )
    where: tuple[tuple[str, str], ...] = _option(
        ASK, "only the rows or traces with these values", "NAME=VALUE...", values.pair
    )
    questions: int | Literal["all"] | None = _option(
        ASK, "questions per domain (default: 1; all of a prompts file)", "N|all", number(int, 1, word="all")
    )
    repeat: int | None = _option(
        ASK, "independent answers to each question, which count as one (default: 1)", "N", number(int, 1, 100)
    )
    turns: str | None = _option(
        ASK, "test every assistant turn of a log, and ask all of a row's turns", "all", values.one_of("all")
    )
    attach: tuple[str, ...] = _option(
        ASK, "columns of images or PDFs, beside image, images and pdf", "COLUMN..."
    )

    models: tuple[str | dict[str, Any], ...] = _option(
        WHO, "names, ids or ID@vendor (default: the panel of models.json)", "NAME...", values.model
    )
    discover: int | None = _option(
        WHO, "take N candidates from the live catalogue, in place of the panel (12)", "[N]", values.candidates
    )
    system: tuple[Path | tuple[str, str], ...] = _option(
        WHO, "system prompts; each model answers with each", "FILE...", values.system
    )
    replace_system: bool = _option(WHO, "--system takes the place of each row's own system message")
    effort: tuple[str, ...] = _option(
        WHO,
        "reasoning efforts; each model answers at each that it has",
        "LEVEL...",
        values.one_of(*values.EFFORTS),
    )
    app: tuple[FunctionSource, ...] = _option(
        WHO, "your own Python function as a contestant", "[NAME=]FILE.py:FUNCTION...", values.app
    )
    answers: tuple[AnswersSource, ...] = _option(
        WHO, "answers that you already have, or an earlier run's folder", "[NAME=]FILE...", values.answers
    )
    free: bool = _option(WHO, "use OpenRouter's free models, as many as the daily cap can serve")
    local: bool = _option(WHO, "run Hugging Face models in this process, with no key")
    models_file: Path | None = _option(
        WHO, "the panel and saved catalogue (default: models.json)", "FILE", values.path
    )
    base_url: str | None = _option(
        WHO, "an OpenAI-compatible server to use instead of OpenRouter", "URL", values.checked(check_base_url)
    )
    api_key_env: str | None = _option(
        WHO, "the environment variable that holds that server's key", "NAME", values.checked(check_variable)
    )

    tools: Path | None = _option(
        TALK, "offer this file's public functions as tools, and really call them", "FILE.py", values.path
    )
    user_model: str | None = _option(
        TALK, "who plays a simulated user (default: a judge, else a contestant)", "NAME"
    )
    max_turns: int | None = _option(
        TALK, "the most turns of a simulated user in a session (default: 8)", "N", number(int, 1, 100)
    )

    judges: tuple[str, ...] = _option(
        GRADING, "the models that grade (default: those that answer)", "NAME..."
    )
    graders: int | Literal["all"] | None = _option(
        GRADING, "graders for each answer (default: all; 2 in pick)", "K", number(int, 1, word="all")
    )
    rubric: Path | str | None = _option(
        GRADING, "a text file that tells graders what a good answer does", "FILE", values.path_or_text
    )
    check: tuple[str, ...] = _option(
        GRADING,
        "a rule that answers must pass, such as number, or your own FILE.py:FUNCTION; repeat the flag for more",
        "KIND+",
        values.check,
    )
    no_reviews: bool = _option(GRADING, "rank by checks alone, with no grader: a pass is an A")
    notes: bool = _option(
        GRADING, "strong models write notes for graders where there is no key (default in pick)"
    )
    no_notes: bool = _option(GRADING, "do without those notes")
    audit: bool = _option(GRADING, "test the graders on damaged copies of real answers")
    seed: int | None = _option(GRADING, "seeds who grades what, and is sent to the models", "N", values.seed)

    baseline: str | None = _option(VERDICT, "the contestant that you use today", "NAME")
    margin: float | None = _option(
        VERDICT, "the largest shortfall that you would accept (default: 0.15)", "POINTS", number(float, 0, 4)
    )
    max_latency: float | None = _option(
        VERDICT, "a limit on the 95th percentile of an answer's time", "SECONDS", number(float, 0.001)
    )
    stream: bool = _option(VERDICT, "stream the answers, and measure the time to their first token")
    max_first_token: float | None = _option(
        VERDICT,
        "a limit on the 95th percentile of that time; implies --stream",
        "SECONDS",
        number(float, 0.001),
    )
    max_cost: float | None = _option(VERDICT, "a limit on the cost of 1,000 answers", "USD", number(float, 0))
    volume: int | None = _option(VERDICT, "answers a month, for the cost a month", "N", number(int, 1))
    explain: bool = _option(VERDICT, "have a model sum up the reviews of the leaders (default in pick)")
    no_explain: bool = _option(VERDICT, "do without that summary")

    dry_run: bool = _option(SPENDING, "show the calls and the cost of each model, and stop")
    budget: float | None = _option(
        SPENDING, "a hard cap on the whole run's cost (1 in pick)", "USD", number(float, 0)
    )
    yes: bool = _option(SPENDING, "accept a cost above $25, where a run without a budget would stop")
    privacy: "Privacy | None" = _option(
        SPENDING,
        "what hosts may do with your text (default: no-training; any on built-in domains)",
        "no-training|zero-retention|any",
        values.one_of("no-training", "zero-retention", "any"),
    )
    max_tokens: int | None = _option(
        SPENDING, "a fixed limit on each reply, reasoning included", "N", number(int, 1)
    )
    no_cache: bool = _option(SPENDING, "neither read nor write the response cache")
    skip_verification: bool = _option(SPENDING, "do not try each model with a short prompt first")

    concurrency: int | None = _option(
        PACE, "the most calls in flight (default: 256; 1 on a local server)", "N", number(int, 1)
    )
    timeout: float | None = _option(
        PACE, "the wall-clock deadline of one call (default: 600)", "SECONDS", number(float, 0.001)
    )
    max_retries: int | None = _option(
        PACE, "attempts at a call, the first included (default: 3)", "N", number(int, 0)
    )

    config: Path | None = _option(
        FILES, "a TOML file of these options; flags override it", "FILE", values.path
    )
    into: Path = _option(
        FILES, "where runs go and are looked for (default: results)", "DIR", values.path, Path("results")
    )
    output: Path | None = _option(FILES, "also copy the results JSON to this file", "FILE", values.path)
    no_charts: bool = _option(FILES, "write no PNG")

    against: Path | None = _option(GATE, "the approved run's folder", "DIR", values.path)
    junit: Path | None = _option(GATE, "write the result as JUnit XML", "FILE", values.path)
    summary: Path | None = _option(GATE, "write it as Markdown, for a pull request", "FILE", values.path)

    domain: tuple[str, ...] = _option(PAPER, "domains to test (default: pol_sci_1)", "ID...")
    all_domains: bool = _option(PAPER, "test every domain but those with a simulated user")
    self_grading: bool = _option(PAPER, "each model also grades its own answers")
    quotient: str | None = _option(
        PAPER, "which Boswell Quotient (default: classic)", "|".join(SCHEMES), values.one_of(*SCHEMES)
    )
    weights: tuple[float, ...] | None = _option(
        PAPER, "the weights of the Quotient's components", "5:3:2", values.weights
    )

    check_functions: tuple[FunctionSource, ...] = ()  # those that `check` names, as `function: NAME`
    policy: Literal["classic", "race", "gate", "improve"] = "classic"
    command: str = ""  # how it was asked for, which the reports repeat

    @property
    def model_entries(self) -> list[dict[str, Any]]:
        """Returns those of `models` that are given whole, as in a models file."""
        return [model for model in self.models if isinstance(model, dict)]

    @property
    def is_demo(self) -> bool:
        return self.local and not self.models

    @property
    def writes_questions(self) -> bool:
        has_questions = self.prompts is not None or self.domain or self.all_domains or self.answers
        return self.policy == "race" and bool(self.task) and not has_questions


OPTIONS: dict[str, Option] = {item.name: item.metadata["option"] for item in fields(RunSpec) if item.metadata}

# The options that each command takes.
_PLACE = ("config", "into")
_LIMITS = ("baseline", "margin", "max_latency", "max_first_token", "max_cost", "volume")
_SERVER = ("models_file", "base_url", "api_key_env")

GATE_OPTIONS = tuple(name for name in OPTIONS if name != "task")
RUN_OPTIONS = tuple(name for name in GATE_OPTIONS if name not in ("against", "junit", "summary"))
_NOT_FOR_IMPROVE = ("discover", "app", "answers", "free", "margin", "explain", "no_explain")
IMPROVE_OPTIONS = tuple(
    name for name in RUN_OPTIONS if OPTIONS[name].group != PAPER and name not in _NOT_FOR_IMPROVE
)
REPORT_OPTIONS = (*_PLACE, *_LIMITS, "quotient", "weights", "output", "no_charts")
RATE_OPTIONS = (*REPORT_OPTIONS, "column", "where")
APPROVE_OPTIONS = _PLACE
COMPARE_OPTIONS = (*_PLACE, "margin")
RESUME_OPTIONS = (
    *(name for name, option in OPTIONS.items() if option.group in (PACE, FILES)),
    *(*_LIMITS, *_SERVER, "questions", "app", "tools", "check", "explain", "no_explain"),
    *("budget", "dry_run", "yes", "privacy", "max_tokens", "no_cache", "junit", "summary"),
)
REGRADE_OPTIONS = (
    *(name for name, option in OPTIONS.items() if option.group in (GRADING, VERDICT, SPENDING, PACE, FILES)),
    *(*_SERVER, "local", "tools", "self_grading", "quotient", "weights"),
)


def as_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def make_spec(given: Mapping[str, Any], *, as_flags: bool = False, command: str = "run") -> RunSpec:
    """Reads the options, which override their config file's. Raises InputError for an unknown or wrong one."""
    options = _read(given, as_flag if as_flags else str)
    # In `improve`, a judge writes the new prompts even where none grades.
    exclusive = [names for names in _EXCLUSIVE if (command, names) != ("improve", ("no_reviews", "judges"))]
    if config := options.get("config"):
        overridden = {name for names in exclusive if any(map(options.get, names)) for name in names}
        options = {
            name: value for name, value in _read_config(config).items() if name not in overridden
        } | options
    for names in exclusive:
        refuse_together([name for name in names if options.get(name)])
    return RunSpec(**options | _split_checks(options.get("check", ())))


def _split_checks(given: tuple[str | FunctionSource, ...]) -> dict[str, Any]:
    """A question holds only the name of a check function, so that a stored one can make no code run."""
    rules, functions = [], dict[str, FunctionSource]()
    for check in given:
        if isinstance(check, FunctionSource):
            name = f"{check.name} {len(functions) + 1}" if check.name in functions else check.name
            functions[name] = replace(check, name=name)
        rules.append(check if isinstance(check, str) else f"function: {name}")
    return {"check": tuple(rules), "check_functions": tuple(functions.values())}


def refuse_together(names: list[str]) -> None:
    if len(names) > 1:
        raise InputError(f"{' and '.join(map(as_flag, names))} do not go together. Choose one.")


def _read(given: Mapping[str, Any], spelt: Callable[[str], str], place: str = "") -> dict[str, Any]:
    """`spelt` gives an option's name as it is written where it came from."""
    options = {}
    for typed, value in given.items():
        name = typed.strip("- ").lower().replace("-", "_")
        if name not in OPTIONS:
            known = [spelt(option) for option in OPTIONS]
            advice = did_you_mean(typed, known) or " The options are the flags of `botwell --help`."
            raise InputError(f"{place}There is no option {typed!r}.{advice}")
        try:
            if value is not None:
                options[name] = OPTIONS[name].read(value)
        except ValueError as error:
            raise InputError(f"{place}{spelt(name)}: {str(error).rstrip('.')}.") from None
    return options


def _read_config(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        data = tomllib.loads(read_text(path, MEGABYTE))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Write lines such as budget = 2 and models = ['a', 'b'], "
            "with Windows paths in single quotes."
        ) from None
    options = _read(data, lambda name: name.replace("_", "-"), f"{path}: ")
    if not options:
        raise InputError(f"{path} sets no option. Write lines such as budget = 2, or leave --config out.")
    if "config" in options:
        raise InputError(f"{path} names another config file. Put all the options in one.")
    return {name: _beside(path.parent, value) for name, value in options.items()}


def _beside(folder: Path, value: Any) -> Any:
    """Makes each path in an option's value relative to the config file's folder."""
    if isinstance(value, tuple):
        return tuple(_beside(folder, item) for item in value)
    if isinstance(value, AnswersSource | FunctionSource) and value.path:
        return replace(value, path=folder / value.path)
    return folder / value if isinstance(value, Path) else value


def with_scoring(settings: "Settings", spec: RunSpec) -> "Settings":
    """Applies the options that change only the reports."""
    quotient = spec.quotient or settings.quotient
    weights = spec.weights or (settings.weights if quotient == settings.quotient else None)
    SCHEMES[quotient].shares(weights)
    if spec.max_first_token and not settings.stream:
        raise InputError(
            "This run's first tokens were not timed. For --max-first-token, run again with --stream."
        )
    return replace(
        settings,
        quotient=quotient,
        weights=weights,
        quotient_asked=settings.quotient_asked or bool(spec.quotient or spec.weights),
        margin=settings.margin if spec.margin is None else spec.margin,
        max_latency=spec.max_latency or settings.max_latency,
        max_first_token=spec.max_first_token or settings.max_first_token,
        volume=spec.volume or settings.volume,
        max_cost=settings.max_cost if spec.max_cost is None else spec.max_cost,
    )


def with_limits(settings: "Settings", spec: RunSpec) -> "Settings":
    """Applies the options that a resume may change."""
    for flag, limit in (("--max-latency", spec.max_latency), ("--max-first-token", spec.max_first_token)):
        if limit and limit >= (spec.timeout or settings.timeout):
            raise InputError(f"Give a --timeout above {flag}, or slow answers cannot be measured.")
    return replace(
        with_scoring(settings, spec),
        budget=settings.budget if spec.budget is None else spec.budget,
        accepts_cost=settings.accepts_cost or spec.yes,
        privacy=spec.privacy or settings.privacy,
        max_tokens=spec.max_tokens or settings.max_tokens,
        use_cache=settings.use_cache and not spec.no_cache,
        concurrency=spec.concurrency or settings.concurrency,
        timeout=spec.timeout or settings.timeout,
        attempts=settings.attempts if spec.max_retries is None else max(1, spec.max_retries),
        explain=(settings.explain or spec.explain) and not spec.no_explain and settings.reviews,
    )


def server_flags(spec: RunSpec) -> tuple[str, ...]:
    """Returns the flags that may say where a key goes, which a resume does not take from the run folder."""
    values = {
        "--base-url": spec.base_url,
        "--api-key-env": spec.api_key_env,
        "--models-file": spec.models_file.as_posix() if spec.models_file else None,
    }
    return tuple(word for flag, value in values.items() if value for word in (flag, value))


def with_command(setup: "Setup", spec: RunSpec) -> "Setup":
    """Returns the setup with the command that made or changed it, and with the code, check and server that it named."""
    sources = {
        "app": tuple(filter(None, (app.as_typed for app in spec.app))),
        "tools": (spec.tools.as_posix(),) if spec.tools else (),
        "server": server_flags(spec),
        "check": spec.check,
        "check functions": tuple(filter(None, (check.place for check in spec.check_functions))),
    }
    named = {flag: words for flag, words in sources.items() if words}
    return replace(setup, commands=(*setup.commands, spec.command), sources=setup.sources | named)
