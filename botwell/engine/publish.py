"""Turns a run into its files and its closing words. The libraries behind them are loaded late, as they are slow."""

import os
import shutil
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from botwell.engine.contestants import find_contestant
from botwell.engine.preflight import enough_budget
from botwell.engine.spec import RunSpec, with_command, with_scoring
from botwell.engine.stored import read_run
from botwell.errors import InputError
from botwell.record import Run
from botwell.scheduler.progress import ProgressReporter
from botwell.store.folders import FULL_RESULTS_FILE, RunFolder
from botwell.wording import counted

if TYPE_CHECKING:
    from botwell.analysis.results import Results


@dataclass(frozen=True)
class Published:
    folder: Path
    results: "Results"
    summary: str
    failure: str | None  # what to tell the user where a file could not be written
    budget: float | None  # a total that should finish the run, where its budget stopped it


def check_output(path: Path | None) -> None:
    if path and (
        path.is_dir()
        or not path.parent.is_dir()
        or not os.access(path if path.exists() else path.parent, os.W_OK)
    ):
        raise InputError(
            f"Cannot write --output {path}. Name a file in a folder that exists and that you can write to."
        )


def rescored(run: Run, spec: RunSpec) -> Run:
    """Returns the run under the Quotient, weights, baseline, margin and limits that the spec asks for."""
    before = run.setup.settings
    baseline = find_contestant(run.setup, spec.baseline) if spec.baseline else before.baseline
    settings = replace(with_scoring(before, spec), baseline=baseline)
    if settings == before:
        return run
    return Run(with_command(replace(run.setup, settings=settings), spec), run.calls)


def republish(folder: RunFolder, spec: RunSpec, reporter: ProgressReporter) -> Published:
    with folder.locked():
        return publish(rescored(read_run(folder), spec), folder, spec, reporter)


def publish(run: Run, folder: RunFolder, spec: RunSpec, reporter: ProgressReporter) -> Published:
    """Writes every report of the run. A file that cannot be written costs no other."""
    reporter.say("Writing the reports...")
    from botwell.analysis.results import analyse
    from botwell.reports import console
    from botwell.reports.folder import AGGREGATE_FILE, PAGE_FILE, write_reports

    started = time.perf_counter()
    results = analyse(run)
    is_out_of_budget = (
        results.caveats.is_out_of_budget
    )  # Figures are computed on demand, and this needs the fit.
    seconds = (time.perf_counter() - started) / max(1, len(results.parts))
    budget = enough_budget(run) if is_out_of_budget else None
    write = partial(write_reports, charts=not spec.no_charts, analysis_seconds=seconds, budget=budget)
    failures = []
    for part in results.parts:
        if (domain := part.domains[0].id) in folder.views:
            failures += write(part, folder.view(domain))
            failures += _copy(folder.view(domain) / FULL_RESULTS_FILE, spec.output, f"_{domain}")
    sources = [folder.view(domain).as_posix() for domain in folder.views] or run.setup.source_folders
    failures += write(results, folder.path, sources=sources)
    failures += _copy(folder.path / (AGGREGATE_FILE if results.parts else FULL_RESULTS_FILE), spec.output)
    summary = console.summary(results, folder.path, folder.path / PAGE_FILE)
    return Published(folder.path, results, summary, _in_words(failures, folder.path), budget)


def _copy(file: Path, output: Path | None, suffix: str = "") -> list[str]:
    """Copies the file to --output, if that was given, and returns the failure, if any."""
    try:
        if output:
            shutil.copyfile(file, output.with_stem(output.stem + suffix))
    except OSError as error:
        return [f"{output}: {error}"]
    return []


def _in_words(failures: list[str], folder: Path) -> str | None:
    if not failures:
        return None
    return (
        f"{counted(len(failures), 'file')} could not be written, first {failures[0]}. "
        f"The journal is safe, and `report --directory {folder}` writes them again."
    )
