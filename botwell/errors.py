"""Errors that users see as one message, each with its exit status."""

import difflib
from collections.abc import Iterable
from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    RESUMABLE = 3
    NOT_SHOWN_BETTER = 4
    INTERRUPTED = 130


class BotwellError(Exception):
    """The message says what happened, to what, and what to do."""

    status = Exit.FAILED


class InputError(BotwellError, ValueError):
    status = Exit.BAD_INPUT


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """A sentence with the nearest known names, led by a space, or nothing."""
    spelling = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(typed.casefold(), spelling, n=3, cutoff=0.5)
    return f" Did you mean {' or '.join(repr(spelling[name]) for name in nearest)}?" if nearest else ""
