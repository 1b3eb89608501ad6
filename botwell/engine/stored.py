"""Opens whatever holds grades: our folders and files, the original tool's, and grade sheets."""

from pathlib import Path
from typing import TYPE_CHECKING

from botwell.errors import InputError
from botwell.jobs.kinds import KINDS
from botwell.record import Contestant, Run, Setup
from botwell.store.folders import FULL_RESULTS_FILE, RunFolder, open_folder, read_embedded, result_folders

if TYPE_CHECKING:
    from botwell.engine.spec import RunSpec


def chosen_folder(spec: "RunSpec") -> Path:
    """Returns the folder that the user named, or else the newest run's. With several domains, that holds them all."""
    if spec.directory:
        return spec.directory
    if not (folders := result_folders(spec.into)):
        raise InputError(f"There is no run in {spec.into}. Start one, or name a folder.")
    ours = open_folder(folders[-1])
    return ours.path if ours else folders[-1]


def own_folder(path: Path) -> RunFolder:
    if folder := open_folder(path):
        return folder
    raise InputError(
        f"{path} holds no run of botwell's: its run.json, or the aggregate folder beside it, is missing. "
        "Name a run's folder, or import it first."
    )


def read_run(folder: RunFolder) -> Run:
    run = folder.read()
    kinds = {call.key.kind for call in run.calls} | {job.kind for job in run.setup.jobs}
    if unknown := kinds - KINDS.keys():
        raise InputError(
            f"{folder.path} has calls of a kind that only a newer botwell knows, {min(unknown)!r}. "
            "Upgrade botwell to open it."
        )
    return run


def open_run(path: Path, *, reread: bool = False) -> Run:
    """Opens a run from which a new one will be made."""
    run = open_to_read(path, reread=reread)
    if run.setup.search:
        raise InputError(
            f"{path} is a run of `improve`, whose search would flatter its prompts. "
            "Make an ordinary run with --system, and use that."
        )
    return run


def open_to_read(path: Path, *, reread: bool = False) -> Run:
    """Opens any run. In a run of several domains, one domain's folder gives that domain alone."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the name and the working folder.")
    if (folder := open_folder(path)) is None:
        return _read_foreign(path, reread=reread)
    from botwell.analysis.collect import only_domains  # It is slow to load.

    run = read_run(folder)
    shown = [domain for domain, view in folder.views.items() if view == path.resolve().name]
    extra = [domain.id for domain in run.setup.domains if domain.empathy_only]
    return only_domains(run, shown + extra) if shown else run


def _read_foreign(path: Path, *, reread: bool) -> Run:
    """Reads what is not a run folder of ours. Its readers are slow to load, so only this loads them."""
    from botwell.imports.original import read_original, results_file
    from botwell.imports.sheets import read_sheet

    if path.is_dir() and not (path / FULL_RESULTS_FILE).exists() and (inside := result_folders(path)):
        raise InputError(f"{path} is a folder of runs. Name one of them, such as the newest, {inside[-1]}.")
    if path.is_dir() or path.suffix.lower() == ".json":
        return read_embedded(results_file(path)) or read_original(path, reread=reread)
    return read_sheet(path)


def finalists(setup: Setup) -> list[Contestant]:
    """Returns a run's own contestants, without those who left its race."""
    last = setup.still_racing or setup.authors
    return [c for c in setup.contestants if c.name in last and not c.written_by]


def active_graders(run: Run) -> list[str]:
    """Returns the graders who gave a grade or, if none did, all of the run's graders."""
    graded = {call.model for call in run.calls if call.key.kind == "review" and call.letter}
    return [name for name in run.setup.graders if name in graded or not graded]
