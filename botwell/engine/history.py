"""What a run keeps of the commands that made it, so that the reports can say how to repeat it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from botwell.engine.option_values import AnswersSource, AppSource
from botwell.engine.spec import OPTIONS, RunSpec
from botwell.record import Setup

# A config file's own options are kept, and a gate adds its `against`.
_ABOUT_ONE_COMMAND = ("config", "into", "output", "no_charts", "against", "junit", "summary")


def with_command(setup: Setup, spec: RunSpec, added_models: Sequence[str] = ()) -> Setup:
    """The setup, once a command has made or changed it."""
    commands = (*setup.commands, spec.command)
    has_files = setup.origin == "run" and not _has_values(spec)
    if not has_files or (setup.commands and not setup.options):
        return replace(setup, commands=commands)
    unset = RunSpec()
    given = {name: getattr(spec, name) for name in OPTIONS if name not in _ABOUT_ONE_COMMAND}
    options = setup.options | {
        name: _words(name, v) for name, v in given.items() if v != getattr(unset, name)
    }
    if added_models:
        resolver = [c.parent or c.name for c in setup.contestants if c.model and c.model not in setup.apps]
        named = [*options["models"], *added_models] if "models" in options else resolver
        options["models"] = tuple(dict.fromkeys(resolver if options.pop("discover", None) else named))
    if isinstance(spec.questions, int):  # a resume takes no question back
        options["questions"] = (
            str(max(spec.questions, *(len(domain.questions) for domain in setup.domains))),
        )
    if not setup.settings.weights:
        options.pop("weights", None)
    options.pop("no_explain" if setup.settings.explain else "explain", None)
    return replace(setup, commands=commands, options=options)


def _has_values(spec: RunSpec) -> bool:
    """Whether Python gave what a command could only name a file for."""
    sources = [
        *spec.system,
        *(app.path for app in spec.app),
    ]
    is_value = (
        isinstance(spec.prompts, tuple) or spec.model_entries or any(each.rows for each in spec.answers)
    )
    return bool(is_value) or not all(isinstance(source, Path) for source in sources)


def _words(name: str, value: Any) -> tuple[str, ...]:
    """A value as it would be typed after its flag."""
    if name == "weights":
        return (":".join(map(_word, value)),)
    if isinstance(value, tuple):
        return tuple(map(_word, value))
    return () if value is True else (_word(value),)


def _word(value: Any) -> str:
    if isinstance(value, AnswersSource):
        return f"{value.name}={_word(value.path)}" if value.name else _word(value.path)
    if isinstance(value, AppSource):
        place = f"{_word(value.path)}:{value.function}"
        return place if value.name == value.function else f"{value.name}={place}"
    if isinstance(value, Path):
        return value.as_posix()
    return f"{value:.15g}" if isinstance(value, float) else str(value)
