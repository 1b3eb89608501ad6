"""What a run records of its options and files, and what a gate, a regrade or a resume takes over from it.

A run folder may be someone else's. So unless a flag names it, no file is read that is hidden or lies outside the
working folder. A server that only the run folder names gets no key, and from a gate no call at all.
"""

import hashlib
import os
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from botwell import __version__
from botwell.analysis.quotients.schemes import SCHEMES
from botwell.datasets.domains import find_domains
from botwell.engine.questions import template_text
from botwell.engine.resolver import ModelResolver
from botwell.engine.spec import RunSpec, as_flag, make_spec
from botwell.errors import InputError
from botwell.files import builtin_folder
from botwell.models.models_file import DEFAULT_FILE
from botwell.models.vendors import vendor_model
from botwell.providers.servers import OPENROUTER_KEY, address
from botwell.record import IN_PROCESS, OPENROUTER, TIME_FORMAT, Domain, Model, Settings, Setup
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import listed

# Each of these options gives the setting of the same name.
_SETTINGS = (
    "repeat", "user_model", "max_turns", "notes", "audit", "seed", "margin", "max_latency", "stream",
    "max_first_token", "max_cost", "volume", "explain", "budget", "privacy", "max_tokens", "concurrency",
    "timeout", "self_grading", "quotient", "weights",
)  # fmt: skip
_TEXTS = ("prompts", "template", "system", "rubric")
_LOST = "is gone, or is hidden or outside the working folder"


class RefusalError(InputError):
    """A gate cannot test what it was asked to. The message quotes no prompt or answer, so it may be published."""


def with_options(settings: Settings, spec: RunSpec) -> Settings:
    """Applies the options that the user gave, and leaves the other settings as they are."""
    if spec.quotient not in (None, settings.quotient):
        settings = replace(settings, weights=None)
    given = {name: getattr(spec, name) for name in _SETTINGS}
    settings = replace(settings, **{k: v for k, v in given.items() if v is not None and v is not False})
    SCHEMES[settings.quotient].shares(settings.weights)
    if spec.max_first_token and not settings.stream:
        raise InputError(
            "This run's first tokens were not timed. For --max-first-token, run again with --stream."
        )
    reviews = settings.reviews and not spec.no_reviews
    return replace(
        settings,
        reviews=reviews,
        graders_per_essay=None if spec.graders == "all" else spec.graders or settings.graders_per_essay,
        self_grading=reviews and settings.self_grading,
        audit=reviews and settings.audit,
        notes=reviews and settings.notes and not spec.no_notes,
        explain=reviews and settings.explain and not spec.no_explain,
        efforts=tuple(dict.fromkeys(spec.effort)) or settings.efforts,
        quotient_asked=settings.quotient_asked or bool(spec.quotient or spec.weights),
        accepts_cost=settings.accepts_cost or spec.yes,
        use_cache=settings.use_cache and not spec.no_cache,
        attempts=settings.attempts if spec.max_retries is None else max(1, spec.max_retries),
    )


def server_flags(spec: RunSpec) -> list[str]:
    """Returns the flags that may say where a key goes, which a resume does not take from the run folder."""
    given = {
        "--base-url": spec.base_url,
        "--api-key-env": spec.api_key_env,
        "--models-file": spec.models_file,
    }
    return [word for flag, value in given.items() if value for word in (flag, str(value))]


def with_command(setup: Setup, spec: RunSpec) -> Setup:
    """Records the command, and what it named that a resume needs again: the code, the server and a gate's files."""
    words: dict[str, Collection[object]] = {
        "app": [app.as_typed for app in spec.app],
        "tools": [spec.tools],
        "check": spec.check,
        "check functions": [check.place for check in spec.check_functions],
        "server": server_flags(spec),
        "junit": [spec.junit],
        "summary": [spec.summary],
    }
    named = {name: tuple(map(str, filter(None, items))) for name, items in words.items() if any(items)}
    # Only the user's own flags may say where a key goes, so the stored ones are dropped.
    kept = {name: given for name, given in setup.sources.items() if name != "server"}
    return replace(setup, commands=(*setup.commands, spec.command), sources=kept | named)


def with_sources(setup: Setup, spec: RunSpec, resolver: ModelResolver) -> Setup:
    """Records the files that the spec names, with their digests, and how its prompts were read."""
    # Where one file has prompts and answers, tomorrow's answers come in another, so the stored questions serve.
    has_answers = any(source.path == spec.prompts for source in spec.answers)
    files = {
        option: paths_in(getattr(spec, option))
        for option in (*_TEXTS, "models_file")
        if not (option == "prompts" and has_answers)
    }
    used = {
        *(model.name for model in setup.models),
        *(c.parent or c.name for c in setup.contestants if c.model),
    }
    entries = () if spec.model_entries else tuple(name for name in resolver.own_entries if name in used)
    words = {option: tuple(map(as_stored, paths)) for option, paths in files.items()} | {
        "column": tuple(map("=".join, spec.column)),
        "where": tuple(map("=".join, spec.where)),
        "turns": (spec.turns,) if spec.turns else (),
        "attach": spec.attach,
        "replace_system": ("true",) if spec.replace_system else (),
    }
    # A rubric that was given as text has no file, but a gate must know that there was one.
    given = {
        option: value for option, value in words.items() if value or (option == "rubric" and spec.rubric)
    }
    read = [path for option in _TEXTS for path in files.get(option, ())]
    read += [path for path in _domain_files(setup).values() if is_in_working_folder(path)]
    read += [spec.models_file or DEFAULT_FILE] if entries else []
    return replace(
        setup,
        sources=setup.sources | given | {"entries": entries},
        file_digests=digests_of(read),
        template=template_text(spec) or setup.template,
    )


def paths_in(value: Any) -> list[Path]:
    """Returns the files in an option's value. From Python, it may hold texts or rows instead."""
    return [item for item in (value if isinstance(value, tuple) else [value]) if isinstance(item, Path)]


def _domain_files(setup: Setup) -> dict[str, Path]:
    """Returns, by id, the file of each domain that a run ranks on and that still has one."""
    ids = {d.id for d in setup.domains if not (d.is_own or d.empathy_only or d.source)}
    return {id_: path for id_, path in find_domains().items() if id_ in ids}


def as_stored(path: Path) -> str:
    """Makes a path in the working folder relative, so that it also works in another checkout."""
    whole = Path(os.path.abspath(path))  # noqa: PTH100 - A link keeps its own name.
    return (whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole).as_posix()


def digests_of(paths: Iterable[Path]) -> dict[str, str]:
    return {as_stored(path): _digest(path) for path in paths}


def _digest(path: Path) -> str:
    """Returns no digest for a file that is gone, and for a pipe, which can be read only once."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def changed_files(setup: Setup) -> list[str]:
    """Returns the files that now differ from what they were when the run began."""
    return [path for path, digest in setup.file_digests.items() if _digest(Path(path)) not in (digest, "")]


def is_in_working_folder(path: Path) -> bool:
    """Says whether a path, with its links followed, lies in the working folder and is not hidden."""
    real, here = Path(os.path.realpath(path)), Path.cwd()
    return real.is_relative_to(here) and not any(
        part.startswith(".") for part in real.relative_to(here).parts
    )


def _is_readable(word: str) -> bool:
    return "\0" not in word and is_in_working_folder(Path(word)) and Path(word).is_file()


def derive_run(old: Setup, domains: Iterable[Domain], spec: RunSpec) -> Setup:
    """Returns a setup in which nobody takes part yet, with the old settings wherever the spec is silent.

    A budget, and whatever costs extra, is never inherited.
    """
    before = old.settings
    settings = replace(
        before,
        reviews=before.reviews or bool(spec.judges),
        graders_per_essay=None if spec.judges else before.graders_per_essay,
        self_grading=before.self_grading and not spec.judges,
        notes=False,
        audit=False,
        explain=False,
        budget=None,
        accepts_cost=False,
        use_cache=True,
        verify=False,  # A grader is called only once there is something to grade.
        choose_graders=False,
        most_questions=None,
    )
    return Setup(
        datetime.now().strftime(TIME_FORMAT),
        domains=tuple(domains),
        settings=with_options(settings, spec),
        template=old.template,
        version=__version__,
    )


def inherited_sources(old: Setup, replaced: Collection[str]) -> dict[str, tuple[str, ...]]:
    """Returns the sources that a later run keeps: all but those of one command, and those of the `replaced` options."""
    dropped = {"app", "tools", "server", "junit", "summary", *replaced}
    if "check" in replaced:
        dropped.add("check functions")
    return {option: words for option, words in old.sources.items() if option not in dropped}


def as_approved(typed: RunSpec, approved: Setup, reporter: ProgressReporter) -> RunSpec:
    """Fills in the files that the approved run named and this command leaves out, so that they are read again."""
    asks_models = bool(typed.models or not (typed.app or typed.answers))
    system = typed.system or _system_prompts(approved, are_sent=asks_models)
    spec = replace(
        typed,
        policy="gate",
        rubric=typed.rubric or _optional_file("rubric", approved, reporter),
        models_file=typed.models_file or _optional_file("models_file", approved, reporter),
        system=system,
        replace_system=typed.replace_system or bool(system and "replace_system" in approved.sources),
    )
    if not typed.names_questions:
        # The demo shortens a built-in domain's questions, which are then no longer those of its file.
        is_demo = on_the_same_server(approved, typed).local and not approved.has_own_text
        files = {} if is_demo else _domain_files(approved)
        domains = tuple(
            id_ for id_, path in files.items() if is_in_working_folder(path) or _is_built_in(path)
        )
        spec = replace(spec, domain=domains, prompts=_prompts_file(approved, typed, reporter))
    if not typed.template and "template" in approved.sources and not (typed.domain or typed.all_domains):
        spec = replace(spec, template=_required_files("template", approved.sources["template"])[0])
    return _with_reading_options(spec, approved)


def _is_built_in(path: Path) -> bool:
    return path.resolve().is_relative_to(builtin_folder() / "domains")


def _optional_file(option: str, approved: Setup, reporter: ProgressReporter) -> Path | None:
    """Returns the approved run's file for an option, or None where the stored copy must stand in."""
    for word in approved.sources.get(option, ()):
        if _is_readable(word):
            return Path(word)
        reporter.warn(f"{word} {_LOST}, so the stored copy serves. To test another, give {as_flag(option)}.")
    return None


def _required_files(option: str, words: tuple[str, ...]) -> list[Path]:
    """Returns the files that make the answers, for which no stored copy may stand in."""
    if not (words and all(map(_is_readable, words))):
        lost = listed(word for word in words if not _is_readable(word))
        why = f"{lost} {_LOST}" if words else f"--{option} file was not recorded"
        raise RefusalError(f"The approved run's {why}. Name today's with --{option} FILE.")
    return list(map(Path, words))


def _system_prompts(approved: Setup, *, are_sent: bool) -> tuple[Path | tuple[str, str], ...]:
    """Returns each one's file or, where it was passed from Python, its stored text."""
    stored = {c.label: c.system or "" for c in approved.contestants if c.label and not c.written_by}
    if not (stored and are_sent and "system" in approved.sources):
        return tuple(stored.items())
    files = {Path(word).stem: word for word in approved.sources["system"] if Path(word).stem in stored}
    paths = _required_files("system", tuple(files.values()))
    return (*paths, *((label, text) for label, text in stored.items() if label not in files))


def _prompts_file(approved: Setup, typed: RunSpec, reporter: ProgressReporter) -> Path | None:
    """Returns the approved prompts' file. Stored questions stand in for it, unless they hold a system prompt."""
    if "prompts" not in approved.sources or not any(domain.is_own for domain in approved.domains):
        return None
    are_sent = typed.models or typed.app or not typed.answers
    has_systems = are_sent and any(q.system_messages for q in approved.questions)
    # The files that --attach names may lie anywhere, so that flag is never taken from a run folder.
    if "attach" in approved.sources and not typed.attach:
        if has_systems:
            raise RefusalError(
                "The approved prompts hold system messages. Give --attach again, to have them read."
            )
        reporter.warn("The stored prompts serve. To read their file again, give --attach again.")
        return None
    if has_systems:
        return _required_files("prompts", approved.sources["prompts"])[0]
    return _optional_file("prompts", approved, reporter)


def _with_reading_options(spec: RunSpec, approved: Setup) -> RunSpec:
    """Fills in the approved run's checks, template and columns, so that today's files are read in the same way."""
    old_checks = approved.sources.get("check") or approved.sources.get("earlier check", ())
    # A check function has to be named again, which does not drop the rules that stood beside it.
    has_only_functions = len(spec.check) == len(spec.check_functions)
    if has_only_functions and set(spec.check) <= set(old_checks) and spec.names_questions:
        spec = replace(spec, check=tuple(map(_stored_check, old_checks)))
    if spec.prompts is None:
        if spec.template and template_text(spec) != approved.template:
            raise RefusalError(
                "The template may have changed, and needs the rows. Name their file with --prompts."
            )
        return replace(spec, template=None)
    stored = make_spec({option: approved.sources.get(option) for option in ("column", "where")})
    return replace(
        spec,
        template=spec.template or approved.template,
        column=spec.column or stored.column,
        where=spec.where or stored.where,
        turns="all" if "turns" in approved.sources else spec.turns,
    )


def _stored_check(text: str) -> str:
    """Returns a stored check, unless it names a schema file that may not be read."""
    kind, _, schema = (part.strip() for part in text.partition(":"))
    if (
        kind.lower() == "is-json"
        and schema
        and not schema.startswith("{")
        and not is_in_working_folder(Path(schema))
    ):
        raise RefusalError(f"The approved run's schema {_LOST}. Give each --check again.")
    return text


def on_the_same_server(setup: Setup, spec: RunSpec) -> RunSpec:
    """Unless the spec says otherwise, a model that joins a stored run is sought where all the others are."""
    places = {(m.server, m.api_key_env) for m in setup.models if not (m.vendor or m.is_code)}
    if len(places) != 1 or spec.base_url:
        return spec
    server, key = places.pop()
    base_url = None if server in (OPENROUTER, IN_PROCESS) else server
    return replace(spec, local=server == IN_PROCESS, base_url=base_url, api_key_env=spec.api_key_env or key)


def resolver_for_run(setup: Setup, spec: RunSpec, reporter: ProgressReporter) -> ModelResolver:
    """Returns a resolver for the models that join a stored run. It may ask that run's server for its list."""
    placed = on_the_same_server(setup, spec)
    if placed.base_url and not spec.base_url:
        check_servers([Model("its models", "", placed.base_url, placed.api_key_env)], spec, only_keyed=True)
    return ModelResolver(placed, reporter)


def check_servers(models: Iterable[Model], typed: RunSpec, *, only_keyed: bool = False) -> None:
    """Refuses a model whose address, key or headers are neither a default nor named by today's flags or models file.

    With `only_keyed`, it admits any model whose calls hold nothing from the environment.
    """
    named = [
        Model(""),
        Model("", api_key_env=OPENROUTER_KEY),
        Model("", server=typed.base_url or OPENROUTER, api_key_env=typed.api_key_env),
        *ModelResolver(typed, ProgressReporter()).entries,
    ]
    for model in models:
        is_keyed = model.api_key_env or "$" in "".join([model.server, *model.headers.values()])
        if model.is_code or model.server == IN_PROCESS or (only_keyed and not is_keyed):
            continue
        own = vendor_model(f"{model.model_id}@{model.vendor}") if model.vendor else None
        if _place(model) not in map(_place, filter(None, [own, *named])):
            raise RefusalError(
                f"Only the run folder names the server or the key of {model.name}, so it is not called. "
                "Name them with --base-url and --api-key-env, or with --models-file."
            )


def _place(model: Model) -> tuple[str, str | None, dict[str, str]]:
    return address(model), model.api_key_env, model.headers
