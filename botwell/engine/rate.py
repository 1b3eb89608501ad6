"""Adds the user's ratings to a stored run. It makes no call."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from botwell.analysis.collect import collect, ranked_domains
from botwell.analysis.results import analyse
from botwell.engine.publish import Published, check_output, publish, rescored
from botwell.engine.spec import RunSpec
from botwell.engine.stored import read_run
from botwell.errors import InputError
from botwell.imports.ratings import read_ratings
from botwell.record import Run
from botwell.scheduler.progress import ProgressReporter
from botwell.store.folders import open_folder
from botwell.wording import counted, listed


def rate(files: Sequence[Path], path: Path, spec: RunSpec, reporter: ProgressReporter) -> Published:
    """Nothing is stored unless every file can be read."""
    check_output(spec.output)
    if (folder := open_folder(path)) is None:
        raise InputError(f"{path} holds no run of botwell's. Name one with --directory, or import it first.")
    with folder.locked():
        run = read_run(folder)
        if not analyse(run).has_graders:
            raise InputError(
                "Checks alone decide this run, and ratings only correct graders, so they do not apply. If a check "
                "marks answers wrongly, use regrade --check; to add graders, use regrade --judges."
            )
        work, ratings = collect(run, ranked_domains(run)), run.setup.ratings
        for file, read in [
            (file, read_ratings(file, work, columns=spec.column, where=spec.where)) for file in files
        ]:
            before, ratings = ratings, read.added_to(ratings)
            new = len(set(ratings) - set(before))
            added = f"{counted(new, 'rating')} added" if new else "its ratings are in the run already"
            if replaced := len(set(before) - set(ratings)):
                added += f", in the place of {counted(replaced, 'earlier one')}"
            reporter.say(" ".join([f"{file}: {added}.", *read.notes]))
            if read.unmatched:
                rows = counted(len(read.unmatched), "row matches", "rows match")
                reporter.warn(f"{rows} no answer: {listed(map(str, read.unmatched))}.")
        run = Run(replace(run.setup, ratings=ratings), run.calls)
        rated = rescored(run, spec)
        folder.save(run.setup)
        return publish(rated, folder, spec, reporter)
