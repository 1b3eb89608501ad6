"""The files behind a run: what it records of them, and how a gate reads them again.

A run folder may be someone else's. So unless a flag names it, no file is read that is hidden or lies outside the
working folder. A server that only the run folder names gets no key, and from a gate no call at all.
"""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from botwell.engine.questions import template_text
from botwell.engine.resolver import ModelResolver
from botwell.engine.spec import RunSpec, as_flag, make_spec
from botwell.errors import InputError
from botwell.models.models_file import DEFAULT_FILE
from botwell.models.vendors import vendor_model
from botwell.providers.servers import OPENROUTER_KEY, address
from botwell.record import IN_PROCESS, OPENROUTER, Model, Setup
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import listed

TEXTS = ("prompts", "template", "system", "rubric")
READING = ("column", "where", "turns")
_WHY_NOT = "is gone, or is hidden or outside the working folder"


class RefusalError(InputError):
    """A gate cannot test what it was asked to. The message quotes no prompt or answer, so it may be published."""


def with_sources(setup: Setup, spec: RunSpec, resolver: ModelResolver) -> Setup:
    """Records the files that the spec names, and how its prompts were read."""
    files = {option: _paths(getattr(spec, option)) for option in (*TEXTS, "models_file")}
    if any(source.path == spec.prompts for source in spec.answers):
        files[
            "prompts"
        ] = []  # Tomorrow's answers come in a file of their own, so the stored questions serve.
    entries = {entry.name for entry in resolver.own_entries if not spec.model_entries}
    names = (
        *(model.name for model in setup.models),
        *(c.parent or c.name for c in setup.contestants if c.model),
    )
    words = {option: tuple(map(as_stored, paths)) for option, paths in files.items()} | {
        "column": tuple(map("=".join, spec.column)),
        "where": tuple(map("=".join, spec.where)),
        "turns": (spec.turns,) if spec.turns else (),
        "attach": spec.attach,
        "replace_system": ("true",) if spec.replace_system else (),
        "entries": tuple(name for name in dict.fromkeys(names) if name in entries),
    }
    read = [path for option in TEXTS for path in files[option]]
    read += [spec.models_file or DEFAULT_FILE] if words["entries"] else []
    return replace(
        setup,
        sources=setup.sources | {option: given for option, given in words.items() if given},
        file_digests={as_stored(path): _digest(path) for path in read},
        template=template_text(spec) or setup.template,
    )


def _paths(value: Any) -> list[Path]:
    return [item for item in (value if isinstance(value, tuple) else [value]) if isinstance(item, Path)]


def as_stored(path: Path) -> str:
    """A path in the working folder is stored from there, so that it holds in another checkout."""
    whole = Path(os.path.abspath(path))  # noqa: PTH100 - a link keeps its own name
    return (whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole).as_posix()


def _digest(path: Path) -> str:
    """Returns no digest for a file that is gone, and for a pipe, which can be read only once."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def changed_files(setup: Setup) -> list[str]:
    """Returns the files that now differ from what they were when the run began."""
    return [path for path, digest in setup.file_digests.items() if _digest(Path(path)) not in (digest, "")]


def is_in_sight(path: Path) -> bool:
    """Says whether a path, with its links followed, lies in the working folder and is not hidden."""
    real, here = Path(os.path.realpath(path)), Path.cwd()
    return real.is_relative_to(here) and not any(
        part.startswith(".") for part in real.relative_to(here).parts
    )


def _readable(word: str) -> Path | None:
    return Path(word) if "\0" not in word and is_in_sight(Path(word)) and Path(word).is_file() else None


def as_approved(spec: RunSpec, approved: Setup, reporter: ProgressReporter) -> RunSpec:
    """Fills in the files that the approved run named and this command leaves out, so that they are read again."""
    named: dict[str, Any] = {
        option: _file(option, approved, reporter)
        for option in ("rubric", "models_file")
        if not getattr(spec, option)
    }
    if not spec.system:
        named["system"] = _system_prompts(
            approved, are_sent=bool(spec.models or not (spec.app or spec.answers))
        )
        named["replace_system"] = bool(named["system"]) and "replace_system" in approved.sources
    spec = replace(spec, **named, policy="gate", no_cache=True)
    if spec.prompts is None and not (spec.domain or spec.all_domains):
        # The files that --attach names may lie anywhere, so that flag is never taken from a run folder.
        lacks_attach = "attach" in approved.sources and not spec.attach
        _check_system_rows(spec, approved, lacks_attach=lacks_attach)
        if lacks_attach:
            reporter.warn("The stored prompts serve. To read their file again, give --attach again.")
        else:
            spec = replace(spec, prompts=_file("prompts", approved, reporter))
    return _with_reading(spec, approved)


def _check_system_rows(spec: RunSpec, approved: Setup, *, lacks_attach: bool) -> None:
    """Refuses to leave a prompts file unread whose rows hold a system prompt, since no stored one may serve."""
    words = approved.sources.get("prompts")
    is_read = words and _readable(words[0]) and not lacks_attach
    if words is None or is_read or (spec.answers and not (spec.models or spec.app)):
        return
    if any(message.role == "system" for question in approved.questions for message in question.messages):
        why = "is read only with --attach" if lacks_attach else _WHY_NOT
        raise RefusalError(
            f"The approved run's prompts file holds system messages, and {why}. "
            f"Name today's with --prompts FILE{', and give --attach again' * lacks_attach}."
        )


def _file(option: str, approved: Setup, reporter: ProgressReporter) -> Path | None:
    """Returns a file for which the stored copy may stand in."""
    word = next(iter(approved.sources.get(option, ())), None)
    if word and not _readable(word):
        reporter.warn(
            f"{word} {_WHY_NOT}, so the stored copy serves. To test another, give {as_flag(option)}."
        )
    return _readable(word) if word else None


def _required(option: str, words: tuple[str, ...]) -> list[Path]:
    """Returns the files that make the answers, for which no stored copy may stand in."""
    if not words:
        raise RefusalError(
            f"The approved run does not say which file its --{option} was. Give --{option} FILE."
        )
    if lost := [word for word in words if not _readable(word)]:
        raise RefusalError(
            f"The approved run's {listed(lost)} {_WHY_NOT}. Name today's with --{option} FILE."
        )
    return list(map(Path, words))


def _system_prompts(approved: Setup, *, are_sent: bool) -> tuple[Path | tuple[str, str], ...]:
    """Returns each one's file or, where it was passed from Python, its stored text."""
    stored = {c.label: c.system or "" for c in approved.contestants if c.label and not c.written_by}
    if not (stored and are_sent and "system" in approved.sources):
        return tuple(stored.items())
    files = {Path(word).stem: word for word in approved.sources["system"] if Path(word).stem in stored}
    paths = _required("system", tuple(files.values()))
    return (*paths, *((label, text) for label, text in stored.items() if label not in files))


def _with_reading(spec: RunSpec, approved: Setup) -> RunSpec:
    """Has the prompts read as they were for the approved run: by its template, columns and checks."""
    sources = approved.sources
    template = spec.template or approved.template
    if not spec.template and "template" in sources and not (spec.domain or spec.all_domains):
        template = _required("template", sources["template"])[0]
    if spec.prompts is None:
        if template and template_text(replace(spec, template=template)) != approved.template:
            raise RefusalError(
                "The template may have changed, and needs the rows. Name their file with --prompts."
            )
        return replace(spec, template=None)
    stored = {
        option: sources[option] for option in READING if sources.get(option) and not getattr(spec, option)
    }
    read = make_spec({option: words[0] if option == "turns" else words for option, words in stored.items()})
    old_checks = sources.get("check", ())
    # A check function has to be named again, which does not drop the rules that stood beside it.
    is_repeated = len(spec.check) == len(spec.check_functions) and set(spec.check) <= set(old_checks)
    checks = tuple(map(_stored_check, old_checks)) if is_repeated else spec.check
    return replace(
        spec, **{option: getattr(read, option) for option in stored}, template=template, check=checks
    )


def _stored_check(text: str) -> str:
    kind, _, schema = (part.strip() for part in text.partition(":"))
    if kind.lower() == "is-json" and schema and not schema.startswith("{") and not is_in_sight(Path(schema)):
        raise RefusalError(f"The approved run's schema {_WHY_NOT}. Give each --check again.")
    return text


def check_inherited_privacy(setup: Setup, approved: Setup, typed: RunSpec) -> None:
    """A run folder's `--privacy any` holds for the files as that run read them, and for no new text."""
    is_routed = any(model.server == OPENROUTER for model in setup.models)
    if typed.privacy or not (setup.privacy == "any" and setup.has_own_text and is_routed):
        return
    known = set(approved.file_digests.values()) - {""}
    if new := [path for path, digest in setup.file_digests.items() if digest not in known]:
        raise RefusalError(
            f"Only the approved run allows any host, and it did not have today's {listed(new)}. "
            "Give --privacy any again, or --privacy no-training."
        )


def check_keyed_servers(models: Iterable[Model], typed: RunSpec) -> None:
    """Applies `check_servers` only to the models whose calls hold a key, or anything else from the environment."""
    keyed = [m for m in models if m.api_key_env or "$" in "".join([m.server, *m.headers.values()])]
    if keyed:
        check_servers(keyed, typed)


def check_servers(models: Iterable[Model], typed: RunSpec) -> None:
    """Refuses a model whose address, key or headers are neither a default nor named by today's flags or models file."""
    today = ModelResolver(replace(typed, app=(), tools=None, check_functions=()), ProgressReporter())
    named = [Model("", server=typed.base_url or OPENROUTER, api_key_env=typed.api_key_env), *today.entries]
    known = [_place(model) for model in (*named, Model(""), Model("", api_key_env=OPENROUTER_KEY))]
    for model in models:
        own = vendor_model(f"{model.model_id}@{model.vendor}") if model.vendor else None
        is_known = _place(model) in known or (own and _place(model) == _place(own))
        if not (is_known or model.is_code or model.server == IN_PROCESS):
            raise RefusalError(
                f"Only the run folder names the server or the key of {model.name}, so it is not called. "
                "Name them with --base-url and --api-key-env, or with --models-file."
            )


def _place(model: Model) -> tuple[str, str | None, dict[str, str]]:
    return address(model), model.api_key_env, model.headers
