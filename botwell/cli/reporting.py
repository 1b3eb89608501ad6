"""The commands that make no call: `report`, `approve`, `rate`, `import`, `compare` and `--aggregate-results`."""

import json
import shlex
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from botwell.cli.output import Exit, show, tell, warn
from botwell.engine import importing, publish
from botwell.engine.approve import approve_run
from botwell.engine.compare import compared
from botwell.engine.spec import RunSpec
from botwell.engine.stored import chosen_folder
from botwell.errors import BotwellError
from botwell.reports.formats import plain_text
from botwell.scheduler.progress import ProgressReporter
from botwell.store.folders import RunFolder, open_folder, result_folders


def report(flags: Namespace) -> Exit:
    spec = flags.spec
    chosen = flags.folder or chosen_folder(spec)
    status, done = Exit.DONE, set[Path]()
    for path in result_folders(spec.into) if flags.all else [chosen]:
        try:
            # Another tool's folder is not ours to write into.
            folder = open_folder(path) or importing.imported_once(path, spec)
            if folder.path not in done:
                done.add(folder.path)
                _report_on(folder, spec)
        except BotwellError as error:
            if not flags.all:
                raise
            warn(str(error))
            status = Exit.FAILED
    return status


def approve(flags: Namespace) -> Exit:
    folder = approve_run(flags.spec, ProgressReporter(tell))
    print(f"To hold later answers to it: {flags.program} gate --against {shlex.quote(folder.as_posix())}")
    return Exit.DONE


def rate(flags: Namespace) -> Exit:
    return _show(publish.rate(flags.spec, ProgressReporter(tell)))


def import_files(flags: Namespace) -> Exit:
    folder = importing.import_files(flags.spec, reread=flags.reread)
    if flags.reread:
        show(importing.list_reread_changes(folder))
    return _report_on(folder, flags.spec)


def aggregate(flags: Namespace) -> Exit:
    return _report_on(
        importing.aggregate(flags.results_dirs or (), flags.spec, ProgressReporter(tell)), flags.spec
    )


def compare(flags: Namespace) -> Exit:
    figures, words = compared(flags.a, flags.b, flags.spec)
    show(json.dumps(asdict(figures), indent=1) + "\n" if flags.json else plain_text(words))
    return Exit.DONE if figures.passed else Exit.NOT_PASSED


def _report_on(folder: RunFolder, spec: RunSpec) -> Exit:
    return _show(publish.republish(folder, spec, ProgressReporter(tell)))


def _show(reports: publish.Published) -> Exit:
    show(reports.summary)
    if reports.failure:
        raise BotwellError(reports.failure)
    return Exit.DONE
