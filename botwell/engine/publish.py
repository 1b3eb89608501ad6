"""Turns a run into its files and its closing words."""

import os
import shutil
import time
from pathlib import Path

from botwell.analysis.results import Results, analyse
from botwell.errors import BotwellError, InputError
from botwell.record import Run
from botwell.reports import console
from botwell.reports.folder import AGGREGATE_FILE, PAGE_FILE, write_aggregate, write_domain
from botwell.reports.messages import tell
from botwell.store.folders import FULL_RESULTS_FILE, RunFolder
from botwell.wording import counted


def check_output(path: Path | None) -> None:
    if path and (
        path.is_dir()
        or not path.parent.is_dir()
        or not os.access(path if path.exists() else path.parent, os.W_OK)
    ):
        raise InputError(
            f"Cannot write --output {path}. Name a file in a folder that exists and that you can write to."
        )


def publish(run: Run, folder: RunFolder, output: Path | None, charts: bool) -> Results:
    """Raises BotwellError, once all else is done, where a file could not be written."""
    tell("Writing the reports...")
    started = time.perf_counter()
    results = analyse(run)
    seconds = time.perf_counter() - started
    failures = []
    if results.scoring.across is None:
        failures += write_domain(results, folder.path, seconds, charts=charts)
        copies = {folder.path / FULL_RESULTS_FILE: ""}
    else:
        copies = {folder.path / AGGREGATE_FILE: ""}
        for part, domain in zip(results.parts, results.work.domains, strict=True):
            if domain.id in folder.views:
                failures += write_domain(
                    part, folder.view(domain.id), seconds / len(results.parts), charts=charts
                )
                copies[folder.view(domain.id) / FULL_RESULTS_FILE] = f"_{domain.id}"
        sources = [folder.view(domain).as_posix() for domain in folder.views] or list(
            run.setup.source_folders
        )
        failures += write_aggregate(results, results.scoring.across, folder.path, sources, charts=charts)
    for source, ending in copies.items():
        try:
            if output:
                shutil.copyfile(source, output.with_stem(output.stem + ending))
        except OSError as error:
            failures.append(f"{output}: {error}")
    print(console.summary(results, folder.path, folder.path / PAGE_FILE), end="", flush=True)
    if failures:
        raise BotwellError(
            f"{counted(len(failures), 'file')} could not be written, first {failures[0]}. "
            f"The journal is safe, and `report --directory {folder.path}` writes them again."
        )
    return results
