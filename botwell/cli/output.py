"""Standard output, standard error and the exit status. A closed pipe must not end a paid run, or change its status."""

import os
import sys
from contextlib import suppress
from enum import IntEnum

from botwell.wording import printable


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    RESUMABLE = 3
    NOT_PASSED = 4
    UNDECIDED = 5
    INTERRUPTED = 130


def show(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except OSError:
        discard_output()


def discard_output() -> None:
    """Silences a closed standard output, or Python would complain of it again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def tell(text: str) -> None:
    with suppress(OSError):
        print(printable(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    tell(f"Warning: {text}")
