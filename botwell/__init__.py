"""The Boswell Test: compare language models by blind peer review.

The names in `__all__` are public. Everything else in the package may change.
"""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from botwell.errors import BotwellError, InputError
from botwell.wording import printable

# The work is imported on first use, so that the command line starts at once.
if TYPE_CHECKING:
    import pandas as pd

    from botwell.engine.api import Compared, Result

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

_Path = str | os.PathLike[str]


def run(*, progress: bool = False, **options: Any) -> "Result":
    """Runs a test. The options are the command line's flags, with underscores: `no_charts=True`.

    `prompts` may also be a list or a DataFrame. Bad input raises InputError before any money is spent.
    A run that stops early is a result whose `complete` is false. Nothing is printed unless `progress` is true.
    """
    from botwell.engine import api

    return api.run("classic", options, _teller(progress))


def pick(task: str | None = None, *, progress: bool = False, **options: Any) -> "Result":
    """Races the models within `budget` dollars, 1 by default. It takes the options of `run`.

    Without `prompts`, the models write them for the task.
    """
    from botwell.engine import api

    return api.run("race", {"task": task} | options, _teller(progress))


def improve(*, progress: bool = False, **options: Any) -> "Result":
    """Writes a better system prompt for one model, and tests it on held-out questions, within $2 by default.

    It takes the options of `run`. The result's `improvement` has `proved`, the gain with its interval, and `prompt`.
    """
    from botwell.engine import api

    return api.improve(options, _teller(progress))


def gate(against: _Path | None = None, *, progress: bool = False, **options: Any) -> "Result":
    """Holds fresh answers to those of an approved run's folder. It takes `junit`, `summary` and `run`'s options.

    The result's `passed` is true where every contestant is no worse, and its `gate` has the figures.
    """
    from botwell.engine import api

    return api.gate({"against": against} | options, _teller(progress))


def approve(
    directory: _Path | None = None, to: _Path = "approved", *, progress: bool = False, **options: Any
) -> Path:
    """Keeps a run, by default the latest, or a gate's new answers, in the folder `to`, and returns that folder.

    It holds the prompts and answers in full. Only what `approve` wrote there before is replaced.
    """
    from botwell.engine import api

    return api.approve(directory, to, options, _teller(progress))


def regrade(directory: _Path | None = None, *, progress: bool = False, **options: Any) -> "Result":
    """Grades a run's answers again, in a new folder. It takes the options for grading and spending."""
    from botwell.engine import api

    return api.regrade(directory, options, _teller(progress))


def resume(
    directory: _Path | None = None, *, add_models: Sequence[str] = (), progress: bool = False, **options: Any
) -> "Result":
    """Finishes or extends a run, by default the latest. One that had `app` or `tools` needs them again."""
    from botwell.engine import api

    return api.resume(directory, add_models, options, _teller(progress))


def rate(
    files: "_Path | Sequence[_Path] | pd.DataFrame",
    directory: _Path | None = None,
    *,
    progress: bool = False,
    **options: Any,
) -> "Result":
    """Adds your ratings to a run, by default the latest, and writes its reports again. It makes no call.

    The result's `ranking` gains your_score, your_chance_best and your_shortlisted.
    """
    from botwell.engine import api

    return api.rate(files, directory, options, _teller(progress))


def compare(a: str, b: str, directory: _Path | None = None, **options: Any) -> "Compared":
    """Whether a run shows `a` to be better than `b` or, with `margin`, no worse. It makes no call.

    The result has the fields of `botwell compare --json`, such as `passed`, `gap`, `low`, `high` and `verdict`.
    """
    from botwell.engine import api

    return api.compare(a, b, directory, options)


def _teller(progress: bool) -> Callable[[str], None]:
    return lambda line: print(printable(line), file=sys.stderr, flush=True) if progress else None


def read_grade(reply: str) -> str | None:
    """The final overall grade in a grader's reply, such as "B+" or "A-/B+". None where it gives none."""
    from botwell.grading import reader

    return reader.read_grade(reply)


def load_run(path: _Path) -> "pd.DataFrame":
    """The reviews of a run folder, or of anything that `botwell import` reads.

    Columns: domain, category, question, author, grader, grade, points and length (the essay's, in characters).
    A missing review has a row, with NaN for its points. Where some questions count as one, such as copies of a
    prompt, a column `cluster` names the first of each set.
    """
    from botwell.analysis.collect import collect, ranked_domains
    from botwell.engine.stored import open_to_read

    run = open_to_read(Path(path))
    return collect(run, ranked_domains(run)).frame()


def rank(reviews: "pd.DataFrame", ratings: "pd.DataFrame | None" = None) -> "pd.DataFrame":
    """Peer scores by model, best first, from the columns question, author, grader and points.

    Questions with the same value in an optional column `cluster` count as one.
    Columns: score, low, high, best_rank and worst_rank; then group, questions, reviews, note, chance_best and
    shortlisted.
    Only models of the same group can be compared.

    `ratings` has your own choices (question, left, right and your_choice: left, right or tie) or labels (question,
    author and label). They add your_score, your_chance_best and your_shortlisted for group 1, which also draw on a
    column `length` of the reviews. `attrs["ratings"]` is "differs" where they show that your standard is not the
    panel's, and else "agrees". Ratings that are too few or contradict themselves get a warning and change nothing.
    """
    from botwell.engine import ranking

    return ranking.rank(reviews, ratings)


def pairs_to_rate(reviews: "pd.DataFrame", count: int = 40) -> "pd.DataFrame":
    """The pairs of answers on which your choice would tell most, the most telling first: question, left and right.

    Add a column your_choice, and give it to `rank`. The reviews are those of `rank`. A column `length` lets the
    pairs test for a taste in length, and with a column `text` no answer is paired with its like.
    """
    from botwell.engine import ranking

    return ranking.pairs_to_rate(reviews, count)
