"""Turns a run into its files and its closing words. The libraries behind them are loaded late, as they are slow."""

import os
import shutil
import time
from dataclasses import dataclass, replace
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
    """The run under the Quotient, weights, baseline, margin and limits that the spec asks for."""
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
    """A file that cannot be written costs no other."""
    reporter.say("Writing the reports...")
    from botwell.analysis.results import analyse
    from botwell.reports import console
    from botwell.reports.folder import AGGREGATE_FILE, PAGE_FILE, write_aggregate, write_domain

    output, charts = spec.output, not spec.no_charts
    started = time.perf_counter()
    results = analyse(run)
    caveats = results.caveats  # figures are computed on demand, and these need the fit
    seconds = time.perf_counter() - started
    budget = enough_budget(run) if caveats.is_out_of_budget else None
    failures = []
    if results.scoring.across is None:
        failures += write_domain(results, folder.path, seconds, charts=charts, budget=budget)
        copies = {folder.path / FULL_RESULTS_FILE: ""}
    else:
        copies = {folder.path / AGGREGATE_FILE: ""}
        for part, domain in zip(results.parts, results.samples.domains, strict=True):
            if domain.id in folder.views:
                failures += write_domain(
                    part, folder.view(domain.id), seconds / len(results.parts), charts=charts, budget=budget
                )
                copies[folder.view(domain.id) / FULL_RESULTS_FILE] = f"_{domain.id}"
        sources = [folder.view(domain).as_posix() for domain in folder.views] or list(
            run.setup.source_folders
        )
        failures += write_aggregate(
            results, results.scoring.across, folder.path, sources, charts=charts, budget=budget
        )
    for source, ending in copies.items():
        try:
            if output:
                shutil.copyfile(source, output.with_stem(output.stem + ending))
        except OSError as error:
            failures.append(f"{output}: {error}")
    failure = None
    if failures:
        failure = (
            f"{counted(len(failures), 'file')} could not be written, first {failures[0]}. "
            f"The journal is safe, and `report --directory {folder.path}` writes them again."
        )
    return Published(
        folder.path, results, console.summary(results, folder.path, folder.path / PAGE_FILE), failure, budget
    )
