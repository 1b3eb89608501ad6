"""The Boswell Test: compare language models by blind peer review.

The names in `__all__` are public. Everything else in the package may change.
"""

from typing import TYPE_CHECKING, Any

from botwell.errors import BotwellError, InputError

if TYPE_CHECKING:
    from botwell.engine.api import (
        approve,
        compare,
        gate,
        improve,
        load_run,
        pairs_to_rate,
        pick,
        rank,
        rate,
        regrade,
        resume,
        run,
    )

__version__ = "1.2.0"
__all__ = [
    "BotwellError",
    "InputError",
    "approve",
    "compare",
    "gate",
    "improve",
    "load_run",
    "pairs_to_rate",
    "pick",
    "rank",
    "rate",
    "read_grade",
    "regrade",
    "resume",
    "run",
]


def __getattr__(name: str) -> Any:
    """Loads the public functions on first use, so that the command line starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'botwell' has no attribute {name!r}")
    from botwell.engine import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def read_grade(reply: str) -> str | None:
    """Returns the final overall grade in a grader's reply, such as "B+" or "A-/B+", or None where it gives none."""
    from botwell.grading import reader

    return reader.read_grade(reply)
