"""Opens whatever holds grades: our folders and files, the original tool's, and grade sheets."""

from pathlib import Path

from botwell.analysis.collect import only
from botwell.errors import InputError
from botwell.imports.original import read_original, results_file
from botwell.imports.sheets import read_sheet
from botwell.record import Run
from botwell.store.folders import RESULTS, open_folder, read_embedded, result_folders


def latest_folder() -> Path:
    """With several domains, the folder that holds the whole run."""
    folders = result_folders()
    if not folders:
        raise InputError(f"There is no run in ./{RESULTS}. Start one, or name a folder.")
    ours = open_folder(folders[-1])
    return ours.path if ours else folders[-1]


def open_run(path: Path, *, reread: bool = False) -> Run:
    """One domain's folder of a run of several gives that domain alone."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the name and the working folder.")
    if folder := open_folder(path):
        run = folder.read()
        shown = [domain for domain, view in folder.views.items() if view == path.resolve().name]
        return (
            only(run, shown + [domain.id for domain in run.setup.domains if domain.empathy_only])
            if shown
            else run
        )
    if path.is_dir() or path.suffix.lower() == ".json":
        return read_embedded(results_file(path)) or read_original(path, reread=reread)
    return read_sheet(path)
