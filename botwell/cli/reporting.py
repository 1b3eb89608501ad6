"""The commands that make reports without a call: `report`, `import` and `--aggregate-results`."""

import shlex
import shutil
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from botwell import __version__
from botwell.analysis.collect import ranked_domains
from botwell.analysis.quotients.schemes import SCHEMES
from botwell.engine.publish import check_output, publish
from botwell.engine.stored import latest_folder, open_run
from botwell.errors import BotwellError, Exit, InputError
from botwell.files import safe_name
from botwell.imports.merging import merge
from botwell.imports.original import results_file
from botwell.record import TIME_FORMAT, Run
from botwell.reports import console
from botwell.reports.formats import csv_text, plain_text
from botwell.reports.messages import tell, warn
from botwell.reports.tables import MISSING
from botwell.store.folders import RESULTS, RunFolder, create_folder, open_folder, result_folders


def report(flags: Namespace) -> Exit:
    if not flags.all:
        _report_on(flags.directory or latest_folder(), flags, set())
        return Exit.DONE
    latest_folder()  # says so if there is none
    status, done = Exit.DONE, set[Path]()
    for path in result_folders():
        try:
            _report_on(path, flags, done)
        except BotwellError as error:
            warn(str(error))
            status = Exit.FAILED
    return status


def _report_on(path: Path, flags: Namespace, done: set[Path]) -> None:
    folder = open_folder(path)
    if folder is None:  # not ours to write into
        run = _scored(open_run(path), flags)
        folder = _earlier_import(run) or _store_import(run, [path], flags)
    if folder.path not in done:
        done.add(folder.path)
        with folder.locked():
            publish(_scored(folder.read(), flags), folder, flags.output, not flags.no_charts)


def import_files(flags: Namespace) -> Exit:
    check_output(flags.output)
    paths = list({path.resolve(): path for path in flags.files}.values())
    run = _scored(merge([open_run(path, reread=flags.reread) for path in paths]), flags)
    folder = _store_import(run, paths, flags)
    if flags.reread:
        changes = console.reread_changes(run)
        (folder.path / "reread_changes.csv").write_text(csv_text(changes), encoding="utf-8", newline="")
        lost = sum(row[-1] == MISSING for row in changes.rows)
        found = (
            f"Reading the feedback again changed {len(changes.rows):,} grades, {lost:,} of them to missing."
        )
        print(plain_text([found, changes]))
    with folder.locked():
        publish(folder.read(), folder, flags.output, not flags.no_charts)
    return Exit.DONE


def aggregate(flags: Namespace) -> Exit:
    check_output(flags.output)
    named = {path.resolve(): path for path in flags.results_dirs or ()}.values()
    sources = [(path, open_run(path)) for path in named] or _newest_of_each_domain()
    # A pattern such as results/* also matches earlier aggregates of the same runs.
    sources = [source for source in sources if source[1].setup.origin != "aggregate"] or sources
    folders = tuple(path.as_posix() for path, _ in sources)
    tell("\n  ".join(["Combining:", *folders]))
    run = _scored(merge([run for _, run in sources]), flags)
    setup = replace(
        run.setup,
        origin="aggregate",
        started=datetime.now().strftime(TIME_FORMAT),
        source_folders=folders,
        commands=(flags.typed if named else f"{flags.typed} --results-dirs {shlex.join(folders)}",),
        version=__version__,
    )
    run = Run(setup, run.calls)
    folder = create_folder(run)
    with folder.locked():
        publish(run, folder, flags.output, not flags.no_charts)
    return Exit.DONE


def _newest_of_each_domain() -> list[tuple[Path, Run]]:
    newest: dict[str, tuple[str, Path, Run]] = {}
    for path in result_folders():
        try:
            folder = open_folder(path)
            if folder and folder.views and folder.path == path:  # its domains' folders stand for it
                continue
            run = open_run(path)
        except InputError as error:
            warn(f"Passing over {path}: {error}")
            continue
        if run.setup.origin == "aggregate" or not any(call.letter for call in run.calls):
            continue
        domain = ranked_domains(run)[0]
        made = (domain.source and domain.source.timestamp) or run.setup.started
        if domain.id not in newest or made >= newest[domain.id][0]:
            newest[domain.id] = made, path, run
    if not newest:
        raise InputError(f"There is no run with grades in ./{RESULTS}. Name folders with --results-dirs.")
    return [(path, run) for _, (_, path, run) in sorted(newest.items())]


def _scored(run: Run, flags: Namespace) -> Run:
    """The run under the Quotient and weights that the flags ask for."""
    settings = run.setup.settings
    quotient = flags.quotient or settings.quotient
    weights = flags.weights or (settings.weights if quotient == settings.quotient else None)
    SCHEMES[quotient].shares(weights)
    rescored = replace(settings, quotient=quotient, weights=weights)
    commands = run.setup.commands + (flags.typed,) * (rescored != settings)
    return Run(replace(run.setup, settings=rescored, commands=commands), run.calls)


def _store_import(run: Run, paths: Sequence[Path], flags: Namespace) -> RunFolder:
    """The files themselves are kept too, with whatever in them the journal has no place for."""
    setup = replace(run.setup, origin="import", commands=(flags.typed,), version=__version__)
    folder = create_folder(Run(setup, run.calls))
    files = [results_file(path) for path in paths if not open_folder(path)]
    for number, file in enumerate(files, 1):
        copy = folder.path / "source" / safe_name(f"{number}-{file.name}" if len(files) > 1 else file.name)
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(file, copy)
    return folder


def _earlier_import(run: Run) -> RunFolder | None:
    """So that reporting twice on a folder of the original tool's does not make two copies of it."""
    for path in reversed(result_folders()):
        with suppress(InputError):
            folder = open_folder(path)
            if (
                folder
                and (setup := folder.setup()).origin == "import"
                and setup.domains == run.setup.domains
                and folder.read().calls == run.calls
            ):
                return folder
    return None
