"""The files in which a gate tells CI its result. They are always written, so that an old pass never stays."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from botwell.engine.execute import DryRun, Finished
from botwell.engine.sources import RefusalError, as_stored, is_in_sight
from botwell.engine.spec import RunSpec, make_spec
from botwell.errors import BotwellError, InputError
from botwell.record import Setup
from botwell.reports import gate as report
from botwell.reports.folder import PAGE_FILE
from botwell.wording import sentence

_UNFINISHED = "The gate has not finished: it is still running, or was killed."


def with_gate_files(spec: RunSpec, work: Callable[[], DryRun | Finished]) -> DryRun | Finished:
    """Does a gate's work, and writes --junit and --summary however that ends."""
    _check_paths(spec)
    if spec.dry_run:
        return work()
    _write_error(spec, _UNFINISHED, only_files=True)
    try:
        ending = work()
    except BaseException as error:
        with suppress(BotwellError):
            _write_error(spec, _cause_of(error))
        raise
    if isinstance(ending, Finished) and (result := ending.reports.results.gate):
        page = ending.reports.folder / PAGE_FILE
        for path, render in ((spec.junit, report.junit), (spec.summary, report.summary)):
            if path:
                _write(path, render(result, _page_from(path, page)))
    return ending


def _page_from(file: Path, page: Path) -> str:
    """Leads from the file to the page where both are in the working folder, as in an archive that CI keeps."""
    is_near = is_in_sight(file) and is_in_sight(page)
    return Path(os.path.relpath(page, file.parent)).as_posix() if is_near else as_stored(page)


def write_refusal(options: Mapping[str, Any], error: InputError) -> None:
    """Has any --junit and --summary among the options say that the others could not be read."""
    with suppress(BotwellError):
        _write_error(make_spec({name: options.get(name) for name in ("junit", "summary")}), _cause_of(error))


def _write_error(spec: RunSpec, why: str, *, only_files: bool = False) -> None:
    """With `only_files`, a pipe gets nothing, since what it has been sent cannot be replaced."""
    for path, render in ((spec.junit, report.junit_of_error), (spec.summary, report.summary_of_error)):
        if path and not (only_files and path.exists() and not path.is_file()):
            _write(path, render(why))


def _cause_of(error: BaseException) -> str:
    """Says why there is no result. An error's own words may quote a prompt or an exception, so they stay in the log."""
    if isinstance(error, RefusalError):
        return str(error)
    if isinstance(error, BotwellError) and error.in_brief:
        cause = f"The gate stopped, since {error.in_brief}"
    elif isinstance(error, InputError):
        cause = (
            "The gate could not start: a flag, a file, a key, a model or the code under test cannot be used"
        )
    else:
        cause = (
            "The gate was interrupted" if isinstance(error, KeyboardInterrupt) else "The gate met an error"
        )
    return f"{sentence(cause)} The command's output says more."


def _write(path: Path, text: str) -> None:
    try:  # It is written in place, since CI may hand over a file that it has mounted or opened.
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise BotwellError(f"Cannot write {path}: {error.strerror}. `resume` writes it again.") from error


def _check_paths(spec: RunSpec) -> None:
    for flag, path in (("--junit", spec.junit), ("--summary", spec.summary)):
        if path:
            nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
            if nearest.is_dir() == (nearest is path) or not os.access(nearest, os.W_OK):
                raise InputError(f"Cannot write {flag} {path}. Name a file that you can write to.")
    if spec.junit and spec.summary and spec.junit.resolve() == spec.summary.resolve():
        raise InputError("--junit and --summary name the same file. Give each its own.")


def gate_file_sources(spec: RunSpec) -> dict[str, tuple[str, ...]]:
    files = {"junit": spec.junit, "summary": spec.summary}
    return {option: (as_stored(path),) for option, path in files.items() if path}


def with_stored_files(spec: RunSpec, setup: Setup) -> RunSpec:
    """Has a resume write the gate's own files again."""
    junit, summary = (_own_file(setup.sources.get(option, ())) for option in ("junit", "summary"))
    return replace(spec, junit=spec.junit or junit, summary=spec.summary or summary)


def _own_file(words: tuple[str, ...]) -> Path | None:
    """A run folder may name any file, so only a gate's report is replaced, and only a report is made."""
    path = Path(*words[:1])
    if not path.exists():
        return path if path.suffix in (".xml", ".md") and is_in_sight(path) else None
    return path if path.is_file() and report.is_report(path.read_text("utf-8", "replace")) else None
