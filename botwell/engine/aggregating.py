"""Combines stored runs into one."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from botwell import __version__
from botwell.analysis.collect import ranked_domains
from botwell.engine.publish import rescored
from botwell.engine.spec import RunSpec
from botwell.engine.stored import open_run
from botwell.errors import InputError
from botwell.imports.merging import merge
from botwell.record import TIME_FORMAT, Run
from botwell.scheduler.watcher import Watcher
from botwell.store.folders import RunFolder, create_folder, open_folder, result_folders


def aggregate(paths: Sequence[Path], spec: RunSpec, watcher: Watcher) -> RunFolder:
    """Without paths, the newest run of each domain."""
    named = {path.resolve(): path for path in paths}.values()
    sources = [(path, open_run(path)) for path in named] or _newest_of_each_domain(spec.into, watcher)
    # A pattern such as results/* also matches earlier aggregates of the same runs.
    sources = [source for source in sources if source[1].setup.origin != "aggregate"] or sources
    folders = tuple(path.as_posix() for path, _ in sources)
    watcher.say("\n  ".join(["Combining:", *folders]))
    run = rescored(merge([run for _, run in sources]), spec)
    setup = replace(
        run.setup,
        origin="aggregate",
        started=datetime.now().strftime(TIME_FORMAT),
        source_folders=folders,
        commands=(spec.command if named else f"{spec.command} --results-dirs {shlex.join(folders)}",),
        options={},
        version=__version__,
    )
    return create_folder(Run(setup, run.calls), spec.into)


def _newest_of_each_domain(into: Path, watcher: Watcher) -> list[tuple[Path, Run]]:
    newest: dict[str, tuple[str, Path, Run]] = {}
    for path in result_folders(into):
        try:
            folder = open_folder(path)
            if folder and folder.views and folder.path == path:  # its domains' folders stand for it
                continue
            run = open_run(path)
        except InputError as error:
            watcher.warn(f"Passing over {path}: {error}")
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
