"""The Boswell Test: compare language models by blind peer review.

The names in `__all__` are public. Everything else in the package may change.
"""

import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from botwell.errors import BotwellError, InputError

if TYPE_CHECKING:
    import pandas as pd

    from botwell.engine.api import approve, compare, gate, improve, pick, rate, regrade, resume, run
    from botwell.engine.ranking import pairs_to_rate, rank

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
    module = "ranking" if name in ("rank", "pairs_to_rate") else "api"
    return getattr(import_module(f"botwell.engine.{module}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def read_grade(reply: str) -> str | None:
    """Returns the final overall grade in a grader's reply, such as "B+" or "A-/B+", or None where it gives none."""
    from botwell.grading import reader

    return reader.read_grade(reply)


def load_run(path: str | os.PathLike[str]) -> "pd.DataFrame":
    """Returns the reviews of a run folder, or of anything that `botwell import` reads.

    Columns: domain, category, question, author, grader, grade, points and length (the essay's, in characters).
    A missing review has a row, with NaN for its points. Where some questions count as one, such as copies of a
    prompt, a column `cluster` names the first of each set.
    """
    from botwell.analysis.collect import collect, ranked_domains
    from botwell.engine.stored import open_to_read

    stored = open_to_read(Path(path))
    return collect(stored, ranked_domains(stored)).frame()
