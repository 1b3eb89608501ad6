"""Reads an option's value, as typed on the command line or given in TOML or Python. Each raises ValueError."""

import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from botwell.analysis.quotients.schemes import parse_weights

Reader = Callable[[Any], Any]


@dataclass(frozen=True)
class AnswersSource:
    name: str | None
    path: Path


def switch(value: Any) -> bool:
    if value not in (True, False):
        raise ValueError(f"give true or false, not {value!r}")
    return bool(value)


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("give some text")
    return value.encode(errors="replace").decode().strip()


def checked(check: Callable[[str], str]) -> Reader:
    return lambda value: check(text(value))


def one_of(names: Iterable[str]) -> Reader:
    def read(value: Any) -> str:
        if text(value).lower() not in names:
            raise ValueError(f"choose from {', '.join(names)}, not {value!r}")
        return text(value).lower()

    return read


def number(kind: type[int] | type[float], least: float, most: float = 10**9, *, word: str = "") -> Reader:
    def read(value: Any) -> float | str:
        if word and str(value).lower() == word:
            return word
        try:
            amount = float(value.removeprefix("$")) if isinstance(value, str) else value
        except ValueError:
            amount = math.nan
        is_number = isinstance(amount, Real | float) and not isinstance(amount, bool)
        if is_number and least <= amount <= most and kind(amount) == amount:
            return kind(amount)
        span = f"from {least:g} up" if most == 10**9 else f"from {least:g} to {most:g}"
        raise ValueError(
            f"give a {'whole ' * (kind is int)}number {span}{f', or {word}' * bool(word)}, not {value!r}"
        )

    return read


def seed(value: Any) -> int:
    try:
        return int(str(value))
    except ValueError:
        raise ValueError(f"give a whole number, not {value!r}") from None


def weights(value: Any) -> tuple[float, ...]:
    return parse_weights(":".join(map(str, value)) if isinstance(value, list | tuple) else str(value))


def path(value: Any) -> Path:
    if not isinstance(value, str | os.PathLike) or not str(value) or "\0" in str(value):
        raise ValueError(f"give a path, not {value!r}")
    return Path(value).expanduser()


def prompts(value: Any) -> Path | tuple[Any, ...]:
    if isinstance(value, str | os.PathLike):
        return path(value)
    if hasattr(value, "columns"):  # a DataFrame, known without importing pandas
        named_index = any(value.index.names)
        return tuple(value.reset_index(drop=not named_index).to_dict("records"))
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


def several(read: Reader) -> Reader:
    def read_each(value: Any) -> tuple[Any, ...]:
        if hasattr(value, "columns"):
            raise ValueError("give names or files, not a DataFrame; save a table with to_csv first")
        is_one = isinstance(value, str) or not isinstance(value, Iterable)
        values = [value] if is_one else list(value.items() if isinstance(value, dict) else value)
        if not values:
            raise ValueError("give at least one, or leave it out")
        return tuple(map(read, values))

    return read_each
