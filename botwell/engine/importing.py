"""Makes a run folder from grades that were given elsewhere."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from botwell import __version__
from botwell.engine.publish import rescored
from botwell.engine.spec import RunSpec
from botwell.engine.stored import open_run
from botwell.errors import InputError
from botwell.files import safe_name, write_whole
from botwell.imports.merging import merge
from botwell.imports.original import results_file
from botwell.record import Run
from botwell.reports import console
from botwell.reports.formats import csv_text, plain_text
from botwell.reports.sections.tables import MISSING
from botwell.store.folders import RunFolder, create_folder, open_folder, result_folders


def import_files(files: Sequence[Path], spec: RunSpec, *, reread: bool) -> RunFolder:
    paths = list({path.resolve(): path for path in files}.values())
    return _store(rescored(merge([open_run(path, reread=reread) for path in paths]), spec), paths, spec)


def imported_once(path: Path, spec: RunSpec) -> RunFolder:
    """So that reporting twice on a folder of the original tool's does not make two copies of it."""
    run = rescored(open_run(path), spec)
    for earlier in reversed(result_folders(spec.into)):
        with suppress(InputError):
            folder = open_folder(earlier)
            if (
                folder
                and (setup := folder.setup()).origin == "import"
                and setup.domains == run.setup.domains
                and folder.read().calls == run.calls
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
    """The files themselves are kept too, with whatever in them the journal has no place for."""
    setup = replace(run.setup, origin="import", commands=(spec.command,), options={}, version=__version__)
    folder = create_folder(Run(setup, run.calls), spec.into)
    files = [results_file(path) for path in paths if not open_folder(path)]
    for number, file in enumerate(files, 1):
        copy = folder.path / "source" / safe_name(f"{number}-{file.name}" if len(files) > 1 else file.name)
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(file, copy)
    return folder
