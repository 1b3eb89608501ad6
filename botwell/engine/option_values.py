"""Reads an option's value, as typed on the command line or given in TOML or Python. Each raises ValueError.

pydantic is not used here: it takes a tenth of a second to load, and would accept `budget = true`.
"""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from botwell.analysis.quotients.schemes import SCHEMES, parse_weights

Reader = Callable[[Any], Any]


@dataclass(frozen=True)
class AnswersSource:
    name: str | None
    path: Path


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


def scheme(value: Any) -> str:
    _require(text(value).lower() in SCHEMES, f"one of {', '.join(SCHEMES)}", value)
    return text(value).lower()


def weights(value: Any) -> tuple[float, ...]:
    return parse_weights(":".join(map(str, value)) if isinstance(value, list | tuple) else str(value))


def path(value: Any) -> Path:
    _require(isinstance(value, str | os.PathLike) and str(value) and "\0" not in str(value), "a path", value)
    return Path(value).expanduser()


def prompts(value: Any) -> Path | tuple[Any, ...]:
    if isinstance(value, str | os.PathLike):
        return path(value)
    if hasattr(value, "columns"):  # a DataFrame, known without importing pandas
        return tuple(value.reset_index(drop=not any(value.index.names)).to_dict("records"))
    if not isinstance(value, Iterable) or isinstance(value, dict | bytes):
        raise ValueError("give a file, a list or a DataFrame")
    return tuple(value)


def answers(value: Any) -> AnswersSource:
    if isinstance(value, tuple) and len(value) == 2:
        return AnswersSource(text(value[0]), path(value[1]))
    if isinstance(value, str) and "=" in value and not Path(value).exists():
        name, _, file = value.partition("=")
        return AnswersSource(name.strip() or None, path(file.strip()))
    return AnswersSource(None, path(value))


def several(read: Reader, value: Any) -> tuple[Any, ...]:
    if hasattr(value, "columns"):
        raise ValueError("give names or files, not a DataFrame; save a table with to_csv first")
    if isinstance(value, str) or not isinstance(value, Iterable):
        return (read(value),)
    if items := tuple(map(read, value.items() if isinstance(value, dict) else value)):
        return items
    raise ValueError("give at least one, or leave it out")
