"""Regular expressions with a time limit, since one can take years on an unlucky answer."""

import regex

from botwell.errors import InputError

SECONDS = 1.0


def require_valid(pattern: str) -> None:
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError, ValueError) as error:
        raise InputError(f"{pattern!r} is no regular expression ({error}). Correct it.") from None


def found(pattern: str, text: str) -> bool:
    """Raises TimeoutError."""
    return regex.search(pattern, text, timeout=SECONDS) is not None
