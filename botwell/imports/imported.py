"""What all imports share: a domain's id, the source's digest, and the run around the calls."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from botwell.record import (
    TIME_FORMAT,
    Assignments,
    Call,
    Contestant,
    Domain,
    Model,
    Run,
    Settings,
    Setup,
    Source,
    jobs_for,
)

MAX_MODELS = 1_000

_RUN_FOLDER = re.compile(r"\d{8}-\d{6}-(.+?)(?:-free|-small-set)*")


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
    """Graders are put in the authors' order, with judges last."""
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
    numbered = (
        replace(call, number=number, phase="answer" if call.key.kind == "essay" else "grading")
        for number, call in enumerate(calls, 1)
    )
    return Run(setup, tuple(numbered))
