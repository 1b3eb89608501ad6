"""The commands that make no call: `report`, `approve`, `rate`, `import`, `compare` and `--aggregate-results`."""

import json
import shlex
from argparse import Namespace
from dataclasses import asdict, replace
from pathlib import Path

from botwell.analysis.results import analyse
from botwell.cli.output import Exit, show, tell, warn
from botwell.engine import importing
from botwell.engine.compare import compared
from botwell.engine.publish import Published, check_output, republish
from botwell.engine.spec import RunSpec
from botwell.engine.stored import latest_folder, open_to_read
from botwell.errors import BotwellError
from botwell.reports import verdict
from botwell.reports.formats import plain_text
from botwell.reports.scale import scale_of
from botwell.scheduler.progress import ProgressReporter
from botwell.store.folders import open_folder, result_folders
from botwell.wording import counted


def report(flags: Namespace) -> Exit:
    spec = flags.spec
    if not flags.all:
        _report_on(flags.folder or flags.directory or latest_folder(spec.into), spec, set())
        return Exit.DONE
    latest_folder(spec.into)  # says so if there is none
    status, done = Exit.DONE, set[Path]()
    for path in result_folders(spec.into):
        try:
            _report_on(path, spec, done)
        except BotwellError as error:
            warn(str(error))
            status = Exit.FAILED
    return status


def approve(flags: Namespace) -> Exit:
    from botwell.engine.approve import approve  # slow to load

    approve(flags.directory or latest_folder(flags.spec.into), flags.to, ProgressReporter(tell))
    print(f"To hold later answers to it: {flags.program} gate --against {shlex.quote(flags.to.as_posix())}")
    return Exit.DONE


def rate(flags: Namespace) -> Exit:
    from botwell.engine.rate import rate  # slow to load

    return _show(
        rate(
            flags.files, flags.directory or latest_folder(flags.spec.into), flags.spec, ProgressReporter(tell)
        )
    )


def import_files(flags: Namespace) -> Exit:
    check_output(flags.spec.output)
    folder = importing.import_files(flags.files, flags.spec, reread=flags.reread)
    if flags.reread:
        show(importing.list_reread_changes(folder))
    return _show(republish(folder, flags.spec, ProgressReporter(tell)))


def aggregate(flags: Namespace) -> Exit:
    check_output(flags.spec.output)
    folder = importing.aggregate(flags.results_dirs or (), flags.spec, ProgressReporter(tell))
    return _show(republish(folder, flags.spec, ProgressReporter(tell)))


def _report_on(path: Path, spec: RunSpec, done: set[Path]) -> None:
    # Another tool's is not ours to write into.
    folder = open_folder(path) or importing.imported_once(path, spec)
    if folder.path not in done:
        done.add(folder.path)
        _show(republish(folder, spec, ProgressReporter(tell)))


def _show(reports: Published) -> Exit:
    show(reports.summary)
    if reports.failure:
        raise BotwellError(reports.failure)
    return Exit.DONE


def compare(flags: Namespace) -> Exit:
    results = analyse(open_to_read(flags.directory or latest_folder(flags.spec.into)))
    found = compared(results, flags.a, flags.b, flags.spec.margin)
    if flags.json:
        print(json.dumps(asdict(found), indent=1))
    else:
        scale = replace(scale_of(results), extra_decimals=1)
        measured = found.questions is not None and (
            f"{found.a} minus {found.b}: {scale.gap(found.gap)} {scale.unit}, "
            f"95% interval {scale.gap_interval(found.low, found.high)}, over {counted(found.questions, 'question')}."
        )
        print(plain_text([*verdict.banner(results), measured or "", found.verdict]), end="")
    return Exit.DONE if found.passed else Exit.NOT_PASSED
