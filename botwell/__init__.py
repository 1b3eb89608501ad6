"""The Boswell Test: compare language models by blind peer review.

`read_grade`, `load_run` and `rank` are public. Everything else in the package may change.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

# The work is imported on first use, so that the command line starts at once.
if TYPE_CHECKING:
    import pandas as pd

__version__ = "1.0.0"
__all__ = ["load_run", "rank", "read_grade"]


def read_grade(reply: str) -> str | None:
    """The final overall grade in a grader's reply, such as "B+" or "A-/B+". None where it gives none."""
    from botwell.grading import reader

    return reader.read_grade(reply)


def load_run(path: str | os.PathLike[str]) -> "pd.DataFrame":
    """The reviews of a run folder, or of anything that `botwell import` reads.

    Columns: domain, category, question, author, grader, grade, points and length (the essay's, in characters).
    A missing review has a row, with NaN for its points.
    """
    from botwell.analysis.collect import collect, ranked_domains
    from botwell.engine.stored import open_run

    run = open_run(Path(path))
    return collect(run, ranked_domains(run)).frame()


def rank(reviews: "pd.DataFrame") -> "pd.DataFrame":
    """Peer scores by model, best first, from the columns question, author, grader and points.

    Columns: score, low, high, best_rank and worst_rank; then group, questions, reviews, note, chance_best and
    shortlisted.
    Only models of the same group can be compared.
    """
    from botwell.analysis.peer import table

    return table.rank(reviews)
