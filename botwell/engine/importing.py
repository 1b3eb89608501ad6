"""Makes a run folder from grades that were given before: elsewhere, or in several of our runs."""

import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from botwell import __version__
from botwell.analysis.collect import ranked_domains
from botwell.engine.publish import rescored
from botwell.engine.spec import RunSpec
from botwell.engine.stored import open_run, open_to_read
from botwell.errors import InputError
from botwell.files import safe_name, write_whole
from botwell.imports.merging import merge
from botwell.imports.original import results_file
from botwell.record import TIME_FORMAT, Run
from botwell.record.calls import numbered
from botwell.reports import console
from botwell.reports.document import MISSING
from botwell.reports.formats import csv_text, plain_text
from botwell.scheduler.progress import ProgressReporter
from botwell.store.folders import RunFolder, create_folder, open_folder, result_folders


def import_files(spec: RunSpec, *, reread: bool) -> RunFolder:
    paths = list({path.resolve(): path for path in spec.files}.values())
    return _store(rescored(merge([open_run(path, reread=reread) for path in paths]), spec), paths, spec)


def imported_once(path: Path, spec: RunSpec) -> RunFolder:
    """Imports a folder of the original tool's, unless an earlier report has already done so."""
    run = rescored(open_to_read(path), spec)
    for earlier in reversed(result_folders(spec.into)):
        with suppress(InputError):
            folder = open_folder(earlier)
            if (
                folder
                and (setup := folder.setup()).origin == "import"
                and setup.domains == run.setup.domains
                and folder.read().calls == numbered(run.calls)
            ):
                return folder
    return _store(run, [path], spec)


def list_reread_changes(folder: RunFolder) -> str:
    """Saves the grades that a second reading changed, and gives them as text."""
    changes = console.reread_changes(folder.read())
    write_whole(folder.path / "reread_changes.csv", csv_text(changes))
    lost = sum(row[-1] == MISSING for row in changes.rows)
    found = f"Reading the feedback again changed {len(changes.rows):,} grades, {lost:,} of them to missing."
    return plain_text([found, changes]) + "\n"


def _store(run: Run, paths: Sequence[Path], spec: RunSpec) -> RunFolder:
    """Makes the run's folder, with copies of the files, since they may hold more than the journal can."""
    setup = replace(run.setup, origin="import", commands=(spec.command,), sources={}, version=__version__)
    folder = create_folder(Run(setup, run.calls), spec.into)
    files = [results_file(path) for path in paths if not open_folder(path)]
    for number, file in enumerate(files, 1):
        copy = folder.path / "source" / safe_name(f"{number}-{file.name}" if len(files) > 1 else file.name)
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(file, copy)
    return folder


def aggregate(paths: Sequence[Path], spec: RunSpec, reporter: ProgressReporter) -> RunFolder:
    """Combines the runs in a new folder. Without paths, it takes the newest run of each domain."""
    named = {path.resolve(): path for path in paths}.values()
    sources = [(path, open_run(path)) for path in named] or _newest_of_each_domain(spec.into, reporter)
    # A pattern such as results/* also matches earlier aggregates of the same runs.
    sources = [source for source in sources if source[1].setup.origin != "aggregate"] or sources
    folders = tuple(path.as_posix() for path, _ in sources)
    reporter.say("\n  ".join(["Combining:", *folders]))
    run = rescored(merge([run for _, run in sources]), spec)
    setup = replace(
        run.setup,
        origin="aggregate",
        started=datetime.now().strftime(TIME_FORMAT),
        source_folders=folders,
        commands=(spec.command if named else f"{spec.command} --results-dirs {shlex.join(folders)}",),
        sources={},
        version=__version__,
    )
    return create_folder(Run(setup, run.calls), spec.into)


def _newest_of_each_domain(into: Path, reporter: ProgressReporter) -> list[tuple[Path, Run]]:
    newest: dict[str, tuple[str, Path, Run]] = {}
    for path in result_folders(into):
        try:
            folder = open_folder(path)
            if folder and folder.views and folder.path == path:  # Its domains' folders stand for it.
                continue
            run = open_run(path)
        except InputError as error:
            reporter.warn(f"Passing over {path}: {error}")
            continue
        if run.setup.origin == "aggregate" or not any(call.letter for call in run.calls):
            continue
        domain = ranked_domains(run)[0]
        made = (domain.source and domain.source.timestamp) or run.setup.started
        if domain.id not in newest or made >= newest[domain.id][0]:
            newest[domain.id] = made, path, run
    if not newest:
        raise InputError(f"There is no run with grades in {into}. Name folders with --results-dirs.")
    return [(path, run) for _, (_, path, run) in sorted(newest.items())]
