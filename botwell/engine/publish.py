"""Writes a run's reports, also for `report` and `rate`. The libraries behind them are slow, so they are loaded late."""

import shutil
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from botwell.engine.contestants import with_baseline
from botwell.engine.preflight import enough_budget
from botwell.engine.sources import with_options
from botwell.engine.spec import RunSpec
from botwell.engine.stored import chosen_folder, own_folder, read_run
from botwell.errors import InputError
from botwell.record import Run, Stop
from botwell.scheduler.progress import ProgressReporter
from botwell.store.folders import FULL_RESULTS_FILE, RunFolder
from botwell.wording import counted, listed

if TYPE_CHECKING:
    from botwell.analysis.results import Results


@dataclass(frozen=True)
class Published:
    folder: Path
    results: "Results"
    summary: str
    failure: str | None  # what to tell the user where a file could not be written
    can_continue: bool  # whether a resume has calls to make
    budget: float | None  # a total that should finish the run, where its budget stopped it

    @property
    def stop(self) -> Stop | None:
        return self.results.run.setup.stop


def rescored(run: Run, spec: RunSpec) -> Run:
    """Returns the run under the Quotient, weights, baseline, margin and limits that the spec asks for."""
    setup = with_baseline(replace(run.setup, settings=with_options(run.setup.settings, spec)), spec.baseline)
    if setup.settings == run.setup.settings:
        return run
    return Run(replace(setup, commands=(*setup.commands, spec.command)), run.calls)


def republish(folder: RunFolder, spec: RunSpec, reporter: ProgressReporter) -> Published:
    with folder.locked():
        return publish(rescored(read_run(folder), spec), folder, spec, reporter)


def publish(run: Run, folder: RunFolder, spec: RunSpec, reporter: ProgressReporter) -> Published:
    """Writes every report of the run. A file that cannot be written costs no other."""
    reporter.say("Writing the reports...")
    from botwell.analysis.results import analyse
    from botwell.reports import console
    from botwell.reports.folder import AGGREGATE_FILE, PAGE_FILE, to_continue, write_reports

    started = time.perf_counter()
    results = analyse(run)
    is_out_of_budget = results.caveats.is_out_of_budget  # This runs the analysis, so it is timed.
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
    failure = None
    if failures:
        failure = (
            f"{counted(len(failures), 'file')} could not be written, first {failures[0]}. "
            f"The journal is safe, and `report --directory {folder.path}` writes them again."
        )
    return Published(folder.path, results, summary, failure, bool(to_continue(results, folder.path)), budget)


def _copy(file: Path, output: Path | None, suffix: str = "") -> list[str]:
    """Copies the file to --output, if that was given, and returns the failure, if any."""
    try:
        if output:
            shutil.copyfile(file, output.with_stem(output.stem + suffix))
    except OSError as error:
        return [f"{output}: {error}"]
    return []


def rate(spec: RunSpec, reporter: ProgressReporter) -> Published:
    """Adds the user's ratings to a stored run, and writes its reports again. Nothing is stored unless all are read."""
    from botwell.analysis.results import analyse
    from botwell.imports.ratings import read_ratings

    folder = own_folder(chosen_folder(spec))
    with folder.locked():
        run = read_run(folder)
        results, ratings = analyse(run), run.setup.ratings
        if results.improvement:
            raise InputError(
                "Ratings cannot change the proof of `improve`. Race the two prompts, and rate that run."
            )
        sheets = {
            file: read_ratings(file, results.samples, columns=spec.column, where=spec.where)
            for file in spec.files
        }
        if not results.has_graders:
            raise InputError(
                "Checks alone decide this run, and ratings only correct graders, so they do not apply. If a check "
                "marks answers wrongly, use regrade --check; to add graders, use regrade --judges."
            )
        for file, sheet in sheets.items():
            before, ratings = set(ratings), sheet.added_to(ratings)
            new = len(set(ratings) - before)
            added = f"{counted(new, 'rating')} added" if new else "its ratings are in the run already"
            if replaced := len(before - set(ratings)):
                added += f", in the place of {counted(replaced, 'earlier one')}"
            reporter.say(" ".join([f"{file}: {added}.", *sheet.notes]))
            if sheet.unmatched:
                rows = counted(len(sheet.unmatched), "row matches", "rows match")
                reporter.warn(f"{rows} no answer: {listed(map(str, sheet.unmatched))}.")
        run = Run(replace(run.setup, ratings=ratings), run.calls)
        rated = rescored(run, spec)
        folder.save(run.setup)
        return publish(rated, folder, spec, reporter)
