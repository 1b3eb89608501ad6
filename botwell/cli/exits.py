"""The exit statuses."""

from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    RESUMABLE = 3
    NOT_SHOWN_BETTER = 4
    INTERRUPTED = 130
