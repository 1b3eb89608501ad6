"""Lines for standard error."""

import re
import sys
from contextlib import suppress

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Without the control characters that could steer a terminal."""
    return _CONTROL.sub("", text)


def tell(text: str) -> None:
    with suppress(OSError):  # a closed pipe must not end a paid run
        print(printable(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    tell(f"Warning: {text}")
