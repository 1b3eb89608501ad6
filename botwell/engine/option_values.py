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
from botwell.models.efforts import EFFORTS as EFFORTS

Reader = Callable[[Any], Any]
_USUAL_CANDIDATES = 12


@dataclass(frozen=True)
class AnswersSource:
    name: str | None
    path: Path
    rows: tuple[Any, ...] | None = None  # from Python, where `path` is only what messages call them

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
        """Its FILE.py:FUNCTION. A function that was passed from Python has none."""
        return f"{self.path.as_posix()}:{self.function}" if self.path else None

    @property
    def as_typed(self) -> str | None:
        """The word for it after --app."""
        return self.place if self.name == self.function else self.place and f"{self.name}={self.place}"


def _require(fits: object, wanted: str, value: Any) -> None:
    if not fits:
        raise ValueError(f"give {wanted}, not {value!r}")


def switch(value: Any) -> bool:
    _require(value in (True, False), "true or false", value)
    return bool(value)


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("give some text")  # without the value, which may be a key
    return value.encode(errors="replace").decode().strip()


def checked(check: Callable[[str], str]) -> Reader:
    return lambda value: check(text(value))


def number(kind: type, least: float, most: float | None = None, *, word: str = "") -> Reader:
    wanted = "a whole number" if kind is int else "a number"
    span = f"from {least:g} to {most:g}" if most else f"from {least:g} up"
    other = f", or {word}" if word else ""

    def number(value: Any) -> Any:
        if word and str(value).lower() == word:
            return word
        with suppress(ValueError):
            amount = float(str(value).removeprefix("$"))
            if least <= amount <= (most or 10**9) and kind(amount) == amount:
                return kind(amount)
        raise ValueError(f"give {wanted} {span}{other}, not {value!r}")

    return number


def seed(value: Any) -> int:
    _require(str(value).strip(" +-").isdecimal(), "a whole number", value)
    return int(value)


def one_of(*words: str) -> Reader:
    def read(value: Any) -> str:
        _require(text(value).lower() in words, f"one of {', '.join(words)}" if words[1:] else words[0], value)
        return text(value).lower()

    return read


def candidates(value: Any) -> int | None:
    if isinstance(value, bool):
        return _USUAL_CANDIDATES if value else None
    return int(number(int, 2, 50)(value))


def model(value: Any) -> str | dict[str, Any]:
    return value if isinstance(value, dict) else text(value)


def system(value: Any) -> Path | tuple[str, str]:
    if isinstance(value, tuple) and len(value) == 2:
        _require(isinstance(value[1], str | None), "a system prompt's text", value[1])
        return text(value[0]), value[1] or ""
    return path(value)


def pair(value: Any) -> tuple[str, str]:
    """Reads NAME=VALUE, or an item of a dict."""
    if isinstance(value, tuple) and len(value) == 2:
        return text(value[0]), str(value[1])
    name, sign, held = text(value).partition("=")
    _require(bool(sign and name.strip()), "a name and a value with = between them", value)
    return name.strip(), held.strip()


def column(value: Any) -> tuple[str, str]:
    role, title = pair(value)
    for_ratings = ("author", "label", "left", "right", "choice")
    roles = ("prompt", "reference", "id", "system", "category", "answer", *for_ratings)
    return one_of(*roles)(role.lower()), title


def app(value: Any) -> FunctionSource:
    name, source = value if isinstance(value, tuple) and len(value) == 2 else (None, value)
    if callable(source):
        return FunctionSource(text(name or getattr(source, "__name__", "app")), source)
    place, _, function = text(source).rpartition(":")
    if name is None and "=" in place and not Path(place).exists():
        name, _, place = place.partition("=")
    _require(
        place.strip() and function.strip().isidentifier(), "a file and a function, as in app.py:answer", value
    )
    return FunctionSource(text(name or function), function.strip(), path(place.strip()))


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
    """A rubric or a template that was given itself, in the place of its file."""


def as_text_or_path(value: Any) -> Any:
    """From Python, a string names a file if that exists, has no space or `{{`, or ends in a suffix such as .txt."""
    is_name = not isinstance(value, str) or re.fullmatch(r"[^\s{]*|[^\n{]*\.[a-z]{2,4}", value)
    if is_name or os.path.exists(value):  # noqa: PTH110 - `Path.exists` raises an error for a long text.
        return value
    return Text(value)


def path_or_text(value: Any) -> Path | str:
    return text(value) if isinstance(value, Text) else path(value)


def _is_frame(value: Any) -> bool:
    return hasattr(value, "columns")  # known without importing pandas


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
    if isinstance(value, tuple) and len(value) == 2:
        source = answers(value[1]) if _is_frame(value[1]) else AnswersSource(None, path(value[1]))
        return replace(source, name=text(value[0]))
    if _is_frame(value):
        return AnswersSource(None, Path("answers"), _records(value))
    if isinstance(value, str) and "=" in value and not Path(value).exists():
        name, _, file = value.partition("=")
        return AnswersSource(name.strip() or None, path(file.strip()))
    return AnswersSource(None, path(value))


def several(read: Reader, value: Any) -> tuple[Any, ...]:
    if isinstance(value, str) or _is_frame(value) or not isinstance(value, Iterable):
        return (read(value),)
    if items := tuple(map(read, value.items() if isinstance(value, dict) else value)):
        return items
    raise ValueError("give at least one, or leave it out")
