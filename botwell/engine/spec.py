"""What a user asks for. Flags, a config file and Python's keywords all fill it. It imports nothing heavy."""

# ruff: noqa: RUF009 - `_option` is a call of `field`

import os
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from botwell.analysis.quotients.schemes import SCHEMES
from botwell.datasets.text import MEGABYTE, read_text
from botwell.engine import option_values as values
from botwell.engine.option_values import AnswersSource, FunctionSource, Reader, number
from botwell.errors import InputError, did_you_mean
from botwell.models.efforts import EFFORTS
from botwell.models.environment import check_base_url, check_variable

if TYPE_CHECKING:
    from botwell.record import Privacy

ASK, WHO, TALK, GRADING, VERDICT, SPENDING, PACE, FILES, GATE, PAPER = (
    "What to ask", "Who answers", "Live conversations", "Grading", "The verdict", "Spending and privacy",
    "Pace", "Files", "The gate", "The paper's test",
)  # fmt: skip
# Only one option of each of these sets may be given.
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


# An option's value is read as its name in the help suggests, unless it has a reader of its own.
_READERS: dict[str, Reader] = {
    "": values.switch,
    "FILE": values.path,
    "FILE.py": values.path,
    "DIR": values.path,
    "N": number(int, 1),
    "SECONDS": number(float, 0.001),
    "USD": number(float, 0),
}


@dataclass(frozen=True)
class Option:
    """Says how an option appears in the help, and how its value is read."""

    group: str  # It is empty where each command declares the argument itself.
    meaning: str
    # This names the value in the help. It is empty for a switch, and in brackets if it is optional. For a list it
    # ends in "...", or in "+" where each item needs the flag again.
    value: str
    read: Reader


def _option(
    group: str, meaning: str, value: str = "", read: Reader | None = None, default: Any = None
) -> Any:
    usual = values.one_of(*value.split("|")) if "|" in value else values.text
    read = read or _READERS.get(value.removesuffix("..."), usual)
    if value.endswith(("...", "+")):
        read, default = partial(values.several, read), ()
    return field(
        default=default if value else False, metadata={"option": Option(group, meaning, value, read)}
    )


@dataclass(frozen=True)
class RunSpec:
    """Holds a command's options. Where one is None, a new run has the default, and a stored run keeps its own."""

    task: str | None = _option(
        "", "a sentence about your work; without --prompts, models write test prompts from it", "TASK"
    )
    directory: Path | None = _option("", "the run's folder (default: the latest)", "DIR")
    files: tuple[Path, ...] = _option("", "the files to read", "FILE...")

    prompts: Path | tuple[Any, ...] | None = _option(
        ASK,
        "your own prompts: CSV, TSV, xlsx, JSON, JSON Lines, YAML, Parquet or text",
        "FILE",
        values.prompts,
    )
    template: Path | str | None = _option(
        ASK,
        "a prompt in which each {{column}} is filled in from a row of --prompts",
        "FILE",
        values.path_or_text,
    )
    column: tuple[tuple[str, str], ...] = _option(
        ASK,
        "which column is the prompt, reference, id, system, category or answer",
        "ROLE=NAME...",
        values.column,
    )
    where: tuple[tuple[str, str], ...] = _option(
        ASK, "use only the rows or traces that have these values", "NAME=VALUE...", values.pair
    )
    questions: int | Literal["all"] | None = _option(
        ASK,
        "how many questions to ask (default: all of a prompts file; 1 of each domain)",
        "N|all",
        number(int, 1, word="all"),
    )
    repeat: int | None = _option(
        ASK, "how many times to ask each question (default: 1)", "N", number(int, 1, 100)
    )
    turns: str | None = _option(
        ASK, "test every turn of a conversation, and not just one", "all", values.one_of("all")
    )
    attach: tuple[str, ...] = _option(
        ASK, "columns that hold images or PDFs (default: image, images and pdf)", "COLUMN..."
    )

    models: tuple[str | dict[str, Any], ...] = _option(
        WHO,
        "the models to test, by name, id or ID@vendor (default: those in models.json)",
        "NAME...",
        values.model,
    )
    add_models: tuple[str, ...] = _option(WHO, "models to add to the run", "NAME...")
    discover: int | None = _option(
        WHO, "choose N models from OpenRouter's current list (default: 12)", "[N]", values.candidates
    )
    system: tuple[Path | tuple[str, str], ...] = _option(
        WHO, "system prompts to compare; every model answers with each of them", "FILE...", values.system
    )
    replace_system: bool = _option(WHO, "send --system instead of each row's own system message")
    effort: tuple[str, ...] = _option(
        WHO,
        "reasoning efforts to compare, such as low high",
        "LEVEL...",
        values.one_of(*EFFORTS),
    )
    app: tuple[FunctionSource, ...] = _option(
        WHO, "test your own Python function", "[NAME=]FILE.py:FUNCTION...", values.app
    )
    answers: tuple[AnswersSource, ...] = _option(
        WHO, "answers that you already have, or an earlier run's folder", "[NAME=]FILE...", values.answers
    )
    free: bool = _option(WHO, "use OpenRouter's free models, as many as the daily cap can serve")
    local: bool = _option(WHO, "run Hugging Face models in this process, with no key")
    models_file: Path | None = _option(WHO, "your list of models (default: models.json)", "FILE")
    base_url: str | None = _option(
        WHO, "an OpenAI-compatible server to use instead of OpenRouter", "URL", values.checked(check_base_url)
    )
    api_key_env: str | None = _option(
        WHO, "the environment variable that holds that server's key", "NAME", values.checked(check_variable)
    )

    tools: Path | None = _option(
        TALK, "offer this file's public functions as tools, and really call them", "FILE.py"
    )
    user_model: str | None = _option(
        TALK, "the model that plays a simulated user (default: a judge, else a model under test)", "NAME"
    )
    max_turns: int | None = _option(
        TALK, "the most turns of a simulated user in a session (default: 8)", "N", number(int, 1, 100)
    )

    judges: tuple[str, ...] = _option(
        GRADING, "the models that grade (default: those that answer)", "NAME..."
    )
    graders: int | Literal["all"] | None = _option(
        GRADING, "how many judges grade each answer (default: all)", "K", number(int, 1, word="all")
    )
    rubric: Path | str | None = _option(
        GRADING, "a text file that tells the judges what a good answer does", "FILE", values.path_or_text
    )
    check: tuple[str, ...] = _option(
        GRADING,
        "a check that answers must pass: a kind from docs/checks.md, such as number, or your FILE.py:FUNCTION",
        "KIND+",
        values.check,
    )
    no_reviews: bool = _option(GRADING, "score by the checks alone, with no judges")
    notes: bool = _option(
        GRADING, "have strong models write notes for the judges where a question has no reference answer"
    )
    no_notes: bool = _option(GRADING, "give the judges no such notes")
    audit: bool = _option(GRADING, "test the judges on damaged copies of real answers")
    seed: int | None = _option(
        GRADING, "the random seed for assigning judges; the models get it too", "N", values.seed
    )

    baseline: str | None = _option(VERDICT, "the model or app that you use today", "NAME")
    margin: float | None = _option(
        VERDICT,
        "the largest drop in grade points that you would accept (default: 0.15)",
        "POINTS",
        number(float, 0, 4),
    )
    max_latency: float | None = _option(VERDICT, "95%% of answers must arrive within this time", "SECONDS")
    stream: bool = _option(
        VERDICT, "stream the answers to time their first token, as --max-first-token also does"
    )
    max_first_token: float | None = _option(
        VERDICT, "95%% of answers must begin within this time; only a streamed run can tell", "SECONDS"
    )
    max_cost: float | None = _option(VERDICT, "the most that 1,000 answers may cost", "USD")
    volume: int | None = _option(VERDICT, "how many answers you need a month, to show the monthly cost", "N")
    explain: bool = _option(VERDICT, "have a model sum up what the judges said of the leaders")
    no_explain: bool = _option(VERDICT, "write no such summary")

    dry_run: bool = _option(SPENDING, "show the calls and the cost of each model, and stop")
    budget: float | None = _option(SPENDING, "the most that the whole run may cost", "USD")
    yes: bool = _option(SPENDING, "accept a cost above $25, where a run without a budget would stop")
    privacy: "Privacy | None" = _option(
        SPENDING,
        "what the models' hosts may do with your text (default: no-training)",
        "no-training|zero-retention|any",
    )
    max_tokens: int | None = _option(SPENDING, "the most tokens in each reply, including its reasoning", "N")
    no_cache: bool = _option(SPENDING, "neither read nor write the response cache")
    skip_verification: bool = _option(SPENDING, "do not try each model with a short prompt first")

    concurrency: int | None = _option(PACE, "the most calls at once (default: 256; 1 on a local server)", "N")
    timeout: float | None = _option(PACE, "how long one call may take (default: 600)", "SECONDS")
    max_retries: int | None = _option(
        PACE, "how many times to try a call in all (default: 3)", "N", number(int, 0)
    )

    config: Path | None = _option(FILES, "a TOML file of these options; flags override it", "FILE")
    into: Path = _option(
        FILES, "where runs go and are looked for (default: results)", "DIR", default=Path("results")
    )
    output: Path | None = _option(FILES, "also copy the results JSON to this file", "FILE")
    to: Path = _option(
        FILES, "the folder for the approved run (default: approved)", "DIR", default=Path("approved")
    )
    no_charts: bool = _option(FILES, "write no PNG charts")

    against: Path | None = _option(GATE, "the approved run's folder", "DIR")
    junit: Path | None = _option(GATE, "write the result as JUnit XML", "FILE")
    summary: Path | None = _option(GATE, "write the result as Markdown, for a pull request", "FILE")

    domain: tuple[str, ...] = _option(PAPER, "domains to test (default: pol_sci_1)", "ID...")
    all_domains: bool = _option(PAPER, "test every domain but those with a simulated user")
    self_grading: bool = _option(PAPER, "each model also grades its own answers")
    quotient: str | None = _option(PAPER, "which Boswell Quotient (default: classic)", "|".join(SCHEMES))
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
    def names_questions(self) -> bool:
        return bool(self.prompts is not None or self.domain or self.all_domains)

    @property
    def writes_questions(self) -> bool:
        return self.policy == "race" and bool(self.task) and not (self.names_questions or self.answers)


OPTIONS: dict[str, Option] = {item.name: item.metadata["option"] for item in fields(RunSpec) if item.metadata}


def _in_groups(*groups: str, but: Collection[str] = ()) -> tuple[str, ...]:
    return tuple(name for name, option in OPTIONS.items() if option.group in groups and name not in but)


_FOR_ONE_COMMAND = ("add_models", "to")
_RUN = _in_groups(ASK, WHO, TALK, GRADING, VERDICT, SPENDING, PACE, FILES, PAPER, but=_FOR_ONE_COMMAND)
_NOT_FOR_IMPROVE = (
    *_in_groups(PAPER),
    "discover",
    "app",
    "answers",
    "free",
    "margin",
    "explain",
    "no_explain",
)
_STORED = ("directory", "config", "into")
_REPORT = (
    *_STORED,
    "baseline",
    "margin",
    "max_latency",
    "max_first_token",
    "max_cost",
    "volume",
    "output",
    "no_charts",
)
_SCORING = (*_REPORT, "quotient", "weights")
_CALLING = (
    *_in_groups(SPENDING, PACE, but=["skip_verification"]),
    *("models_file", "base_url", "api_key_env", "tools", "explain", "no_explain"),
)
# These are the options that each command takes.
COMMANDS = {
    "run": ("task", *_RUN),
    "pick": ("task", *_RUN),
    "improve": ("task", *(name for name in _RUN if name not in _NOT_FOR_IMPROVE)),
    "gate": (*_RUN, *_in_groups(GATE)),
    "approve": (*_STORED, "to"),
    "resume": (*_REPORT, *_CALLING, "add_models", "questions", "app", "check", "junit", "summary"),
    "regrade": (*_SCORING, *_CALLING, *_in_groups(GRADING), "local", "self_grading", "skip_verification"),
    "rate": (*_SCORING, "files", "column", "where"),
    "report": _SCORING,
    "import": (*_SCORING, "files"),
    "compare": (*_STORED, "margin"),
}


def as_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def make_spec(given: Mapping[str, Any], *, as_flags: bool = False, command: str = "run") -> RunSpec:
    """Reads the options, which override their config file's. Raises InputError for an unknown or wrong one.

    Several commands may share a config file, so the options that this one does not take are dropped.
    """
    options = _read(given, as_flag if as_flags else str)
    # In `improve`, a judge writes the new prompts even where none grades.
    exclusive = [names for names in _EXCLUSIVE if (command, names) != ("improve", ("no_reviews", "judges"))]
    if config := options.get("config"):
        # A flag also overrides the config file's options that do not go with it.
        overridden = {name for names in exclusive if any(map(options.get, names)) for name in names}
        configured = {name: value for name, value in _read_config(config).items() if name not in overridden}
        options = configured | options
    if options.get("max_first_token"):
        options["stream"] = True
    options = {name: value for name, value in options.items() if name in COMMANDS[command]}
    for names in exclusive:
        refuse_together([name for name in names if options.get(name)])
    _check_writable({name: options[name] for name in ("output", "junit", "summary") if name in options})
    options |= _split_checks(options.get("check", ()))
    return RunSpec(**options, policy="race" if command == "pick" else "classic")


def _check_writable(files: dict[str, Path]) -> None:
    """Refuses a file that cannot be written. A gate makes the folders of its files, but that of --output must exist."""
    for name, path in files.items():
        nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
        may_make_folder = name != "output" and nearest.is_dir()
        has_folder = path.parent.is_dir() or may_make_folder
        if path.is_dir() or not has_folder or not os.access(nearest, os.W_OK):
            raise InputError(f"Cannot write --{name} {path}. Name a file that you can write to.")
    if len({path.resolve() for path in files.values()}) < len(files):
        raise InputError("--output, --junit and --summary each need a file of their own.")


def gate_files_in(given: Mapping[str, Any]) -> RunSpec:
    """Reads --junit and --summary alone, also from the config file, for a gate whose other options are wrong."""
    options, names = {}, ("junit", "summary")
    with suppress(InputError):
        if config := _read({"config": given.get("config")}, str).get("config"):
            options = _read_config(config, only=names)
    with suppress(InputError):
        options |= _read({name: given.get(name) for name in names}, str)
    return RunSpec(**options)


def _split_checks(given: tuple[str | FunctionSource, ...]) -> dict[str, Any]:
    """Separates the check functions from their names. A stored question holds only the name, so it can run no code."""
    rules, functions = [], dict[str, FunctionSource]()
    for check in given:
        if isinstance(check, str):
            rules.append(check)
        else:
            name = f"{check.name} {len(functions) + 1}" if check.name in functions else check.name
            functions[name] = replace(check, name=name)
            rules.append(f"function: {name}")
    return {"check": tuple(rules), "check_functions": tuple(functions.values())}


def refuse_together(names: list[str]) -> None:
    if len(names) > 1:
        raise InputError(f"{' and '.join(map(as_flag, names))} do not go together. Choose one.")


def _read(given: Mapping[str, Any], spelt: Callable[[str], str], place: str = "") -> dict[str, Any]:
    """Reads each option's value. In an error, `spelt` writes the option's name as the user did."""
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


def _read_config(path: Path, only: Collection[str] = ()) -> dict[str, Any]:
    import tomllib

    try:
        data = tomllib.loads(read_text(path, MEGABYTE))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Write lines such as budget = 2 and models = ['a', 'b'], "
            "with Windows paths in single quotes."
        ) from None
    data = {key: value for key, value in data.items() if not only or key.lower() in only}
    options = _read(data, lambda name: name.replace("_", "-"), f"{path}: ")
    if not options:
        raise InputError(f"{path} sets no option. Write lines such as budget = 2, or leave --config out.")
    if "config" in options:
        raise InputError(f"{path} names another config file. Put all the options in one.")
    return {name: _relative_to(path.parent, value) for name, value in options.items()}


def _relative_to(folder: Path, value: Any) -> Any:
    """Makes each path in an option's value relative to the config file's folder."""
    if isinstance(value, tuple):
        return tuple(_relative_to(folder, item) for item in value)
    if isinstance(value, AnswersSource | FunctionSource) and value.path:
        return replace(value, path=folder / value.path)
    return folder / value if isinstance(value, Path) else value
