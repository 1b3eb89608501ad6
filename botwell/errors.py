"""Errors that users see as one message."""

import difflib
from collections.abc import Iterable


class BotwellError(Exception):
    """The message says what happened, to what, and what to do."""

    in_brief = ""  # its cause without any quotation, where it has one that a gate's files can publish


class InputError(BotwellError, ValueError):
    """The user's input is wrong, and that was found before any money was spent."""


class LostStateError(BotwellError):
    """A conversation's state is gone, and repeating its calls does not bring it back."""


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """Returns a sentence, led by a space, with the nearest known names. It is empty if none is near."""
    spelling = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(typed.casefold(), spelling, n=3, cutoff=0.5)
    return f" Did you mean {' or '.join(repr(spelling[name]) for name in nearest)}?" if nearest else ""
