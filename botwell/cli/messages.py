"""Standard output and standard error. A closed pipe must not end a paid run, or change its exit status."""

import os
import sys
from contextlib import suppress

from botwell.wording import printable


def show(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again at exit


def tell(text: str) -> None:
    with suppress(OSError):
        print(printable(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    tell(f"Warning: {text}")
