"""What all imports share: how names and grades are read from cells, a domain's id, and the run around the calls."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from botwell.datasets.tables import TableRow, TextTable, unescape
from botwell.errors import InputError
from botwell.grading import letters
from botwell.record import (
    TIME_FORMAT,
    Assignments,
    Call,
    Contestant,
    Domain,
    Key,
    Model,
    Run,
    Settings,
    Setup,
    Source,
    answer_hash,
    jobs_for,
)
from botwell.wording import excerpt

MAX_MODELS = 1_000
# A cell without a grade is read as one of these.
EMPTY, MISSING, UNPLANNED = "", "N/A", "---"
NO_GRADE = (EMPTY, MISSING, UNPLANNED)

_NOT_AVAILABLE = ("n/a", "#n/a", "na", "n.a.", "nan", "none", "null", "missing", "?")
_INVISIBLE = str.maketrans("", "", "\u00ad\u200b\u200e\u200f\u2060\ufeff")
_NUMBER_IN_BRACKETS = re.compile(r"(?<=.)\(\d+(?:[.,]\d+)?%?\)$")
_RUN_FOLDER = re.compile(r"\d{8}-\d{6}-(.+?)(?:-free|-small-set)*")


def clean_name(cell: str) -> str:
    """Returns a name or label as it is shown, on one line."""
    return " ".join(unescape(cell).translate(_INVISIBLE).split())


@lru_cache(maxsize=4096)
def name_key(cell: str) -> str:
    """Gives one key to spellings of a name that differ in case, spacing, or hyphens between its words."""
    return re.sub(r"\s|(?<=\w)[-_](?=\w)", "", letters.plain_signs(clean_name(cell)).casefold())


@lru_cache(maxsize=4096)
def parse_cell(cell: str) -> str | None:
    """Returns a standard letter or one of `NO_GRADE`, or None where the cell is neither."""
    text = _NUMBER_IN_BRACKETS.sub("", letters.plain_signs(clean_name(cell)).replace(" ", ""))
    if not text.strip("-"):
        return UNPLANNED if text else EMPTY
    return MISSING if text.casefold() in _NOT_AVAILABLE else letters.parse_letter(text)


def letter_in(cell: str) -> str | None:
    return None if (grade := parse_cell(cell)) in NO_GRADE else grade


def grade_at(table: TextTable, row: TableRow, column: int) -> str:
    """Returns a cell's letter or one of `NO_GRADE`, and refuses anything else."""
    if (grade := parse_cell(row[column])) is None:
        raise InputError(
            f"{table.at(row, column)}: {excerpt(row[column])} is no grade. Write a letter from "
            "A+ to F, a pair such as A-/B+, or N/A; or remove the row or column if it holds no grades."
        )
    return grade


def review_call(question: str, author: str, grader: str, letter: str | None, feedback: str = "") -> Call:
    key = Key("review", grader, question, author, answer_hash(None))
    return Call(key, text=feedback, assessment=letters.grade(letter))


def as_id(name: str) -> str:
    """Makes a name safe for a folder."""
    return re.sub(r"-*[^\w-]\W*", "_", name[:200]).strip("_-")[:50] or "imported"


def domain_of_folders(folders: Iterable[str]) -> str | None:
    """Finds the domain's id in the first name that is a run folder's."""
    ids = (as_id(match[1]) for match in map(_RUN_FOLDER.fullmatch, folders) if match)
    return next((found for found in ids if found != "aggregate"), None)


def source_of(path: Path) -> Source:
    with path.open("rb") as file:
        return Source(path.name, hashlib.file_digest(file, "sha256").hexdigest())


def imported_run(
    domains: Sequence[Domain],
    authors: Iterable[str],
    graders: Iterable[str],
    assignments: Assignments,
    calls: Iterable[Call],
    *,
    started: str | None = None,
    left_out: dict[str, str] | None = None,
) -> Run:
    """Builds the run. Graders are put in the authors' order, with judges last."""
    authors, graders = dict.fromkeys(authors), dict.fromkeys(graders)
    everyone = authors | graders
    self_grading = any(
        author in panel for answers in assignments.values() for author, panel in answers.items()
    )
    contestants = tuple(Contestant(name, name) for name in authors)
    setup = Setup(
        started=started or datetime.now().strftime(TIME_FORMAT),
        models=tuple(map(Model, everyone)),
        contestants=contestants,
        graders=tuple(name for name in everyone if name in graders),
        domains=tuple(domains),
        jobs=jobs_for(assignments, contestants),
        settings=Settings(self_grading=self_grading),
        left_out=left_out or {},
        origin="import",
    )
    phased = (replace(call, phase="answer" if call.key.kind == "essay" else "grading") for call in calls)
    return Run(setup, tuple(phased))
