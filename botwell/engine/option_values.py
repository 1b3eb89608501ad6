"""Reads an option's value, as typed on the command line or given in TOML or Python. Each raises ValueError.

pydantic is not used here: it takes a tenth of a second to load, and would accept `budget = true`.
"""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from botwell.analysis.quotients.schemes import parse_weights

Reader = Callable[[Any], Any]
_USUAL_CANDIDATES = 12


@dataclass(frozen=True)
class AnswersSource:
    name: str | None
    path: Path
    rows: tuple[Any, ...] | None = None  # They come from Python, and `path` then only names them in messages.

    @property
    def is_run(self) -> bool:
        return self.rows is None and self.path.is_dir()


@dataclass(frozen=True)
class FunctionSource:
    name: str
    function: Callable[..., Any] | str  # or its name in the file
    path: Path | None = None

    @property
    def place(self) -> str | None:
        """Returns its FILE.py:FUNCTION. A function that was passed from Python has none."""
        return f"{self.path.as_posix()}:{self.function}" if self.path else None

    @property
    def as_typed(self) -> str | None:
        """Returns what names it after --app."""
        return f"{self.name}={self.place}" if self.place and self.name != self.function else self.place


def _require(fits: object, wanted: str, value: Any) -> None:
    if not fits:
        raise ValueError(f"give {wanted}, not {value!r}")


def switch(value: Any) -> bool:
    _require(value in (True, False), "true or false", value)
    return bool(value)


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("give some text")  # The value is left out, since it may be a key.
    return value.encode(errors="replace").decode().strip()


def checked(check: Callable[[str], str]) -> Reader:
    return lambda value: check(text(value))


def number(kind: type, least: float, most: float | None = None, *, word: str = "") -> Reader:
    wanted = "a whole number" if kind is int else "a number"
    span = f"from {least:g} to {most:g}" if most else f"from {least:g} up"
    other = f", or {word}" if word else ""

    def read(value: Any) -> Any:
        if word and str(value).lower() == word:
            return word
        with suppress(ValueError):
            amount = float(str(value).removeprefix("$"))
            if least <= amount <= (most or 10**9) and kind(amount) == amount:
                return kind(amount)
        raise ValueError(f"give {wanted} {span}{other}, not {value!r}")

    return read


def seed(value: Any) -> int:
    _require(str(value).strip(" +-").isdecimal(), "a whole number", value)
    return int(value)


def one_of(*words: str) -> Reader:
    wanted = f"one of {', '.join(words)}" if len(words) > 1 else words[0]

    def read(value: Any) -> str:
        word = text(value).lower()
        _require(word in words, wanted, value)
        return word

    return read


def candidates(value: Any) -> int | None:
    if isinstance(value, bool):
        return _USUAL_CANDIDATES if value else None
    return int(number(int, 2, 50)(value))


def model(value: Any) -> str | dict[str, Any]:
    return value if isinstance(value, dict) else text(value)


def _named(value: Any) -> tuple[str | None, Any]:
    """Splits a dict's item, or NAME=VALUE, into its name and value. A path that exists is never split."""
    if isinstance(value, tuple) and len(value) == 2:
        return text(value[0]), value[1]
    if isinstance(value, str) and "=" in value and not _names_a_file(value):
        name, _, rest = value.partition("=")
        return name.strip() or None, rest.strip()
    return None, value


def _names_a_file(value: str) -> bool:
    """Tells whether a text, or its part before :FUNCTION, is a path. `Path.exists` would fail on a long text."""
    return any(map(os.path.exists, (value, value.rpartition(":")[0])))


def system(value: Any) -> Path | tuple[str, str]:
    if not isinstance(value, tuple) or len(value) != 2:
        return path(value)
    _require(isinstance(value[1], str | None), "a system prompt's text", value[1])
    return text(value[0]), value[1] or ""


def pair(value: Any) -> tuple[str, str]:
    name, held = _named(value)
    _require(name, "a name and a value with = between them", value)
    return str(name), str(held)


def column(value: Any) -> tuple[str, str]:
    role, title = pair(value)
    for_ratings = ("author", "label", "left", "right", "choice")
    roles = ("prompt", "reference", "id", "system", "category", "answer", *for_ratings)
    return one_of(*roles)(role.lower()), title


def app(value: Any) -> FunctionSource:
    name, source = _named(value)
    if callable(source):
        return FunctionSource(name or getattr(source, "__name__", "app"), source)
    place, _, function = (part.strip() for part in text(source).rpartition(":"))
    _require(place and function.isidentifier(), "a file and a function, as in app.py:answer", value)
    return FunctionSource(name or function, function, path(place))


def check(value: Any) -> str | FunctionSource:
    """Reads a rule such as `contains: Paris`, FILE.py:FUNCTION, or a function."""
    if not callable(value) and not re.fullmatch(r"([A-Za-z]:[\\/])?[^:]+\.py(:.*)?", text(value)):
        return text(value)
    source = app(value)
    return replace(source, name=str(source.function)) if source.path else source


def weights(value: Any) -> tuple[float, ...]:
    return parse_weights(":".join(map(str, value)) if isinstance(value, list | tuple) else str(value))


def path(value: Any) -> Path:
    _require(isinstance(value, str | os.PathLike) and str(value) and "\0" not in str(value), "a path", value)
    return Path(value).expanduser()


class Text(str):
    """Marks a rubric or a template that was given as text, and not as the name of a file."""


def as_text_or_path(value: Any) -> Any:
    """From Python, a string names a file if that exists, has no space or `{{`, or ends in a suffix such as .txt."""
    is_name = not isinstance(value, str) or re.fullmatch(r"[^\s{]*|[^\n{]*\.[a-z]{2,4}", value)
    return value if is_name or _names_a_file(value) else Text(value)


def path_or_text(value: Any) -> Path | str:
    return text(value) if isinstance(value, Text) else path(value)


def _is_frame(value: Any) -> bool:
    return hasattr(value, "columns")  # This avoids importing pandas.


def _records(frame: Any) -> tuple[Any, ...]:
    return tuple(frame.reset_index(drop=not any(frame.index.names)).to_dict("records"))


def prompts(value: Any) -> Path | tuple[Any, ...]:
    if isinstance(value, str | os.PathLike):
        return path(value)
    if _is_frame(value):
        return _records(value)
    if not isinstance(value, Iterable) or isinstance(value, dict | bytes):
        raise ValueError("give a file, a list or a DataFrame")
    return tuple(value)


def answers(value: Any) -> AnswersSource:
    name, source = _named(value)
    if _is_frame(source):
        return AnswersSource(name, Path("answers"), _records(source))
    return AnswersSource(name, path(source))


def several(read: Reader, value: Any) -> tuple[Any, ...]:
    if isinstance(value, str) or _is_frame(value) or not isinstance(value, Iterable):
        return (read(value),)
    if items := tuple(map(read, value.items() if isinstance(value, dict) else value)):
        return items
    raise ValueError("give at least one, or leave it out")
