"""The command that continues a run."""

import shlex
from pathlib import Path

from botwell.analysis.collect import NO_ANSWER
from botwell.analysis.results import Results


def to_continue(results: Results, folder: Path, budget: float | None = None) -> str | None:
    """None where no call is left that a resume could make. `budget` is the new total, if one is needed."""
    setup, samples = results.run.setup, results.samples
    supplied = {c.name for c in setup.contestants if not c.model or setup.settings.policy == "regrade"}
    lacks_calls = any(each.why_missing and each.author not in supplied for each in samples.answers) or any(
        review.call is None and review.why_missing != NO_ANSWER for review in samples.reviews
    )
    has_failed_model = bool(samples.absent.keys() - setup.left_out.keys())
    if (
        setup.origin != "run"
        or not results.caveats.missing
        or not (setup.stop or lacks_calls or has_failed_model)
    ):
        return None
    more = ["--budget", f"{budget:g}"] if budget else []
    return shlex.join(["botwell", "resume", folder.as_posix(), *setup.code_flags, *more])


def from_folder(command: str, folder: Path) -> str:
    """For a file in that folder. Paths and keys are found from the working folder of the run."""
    here, there = Path.cwd().resolve(), folder.resolve()
    back = Path(*[".."] * len(there.relative_to(here).parts)) if there.is_relative_to(here) else here
    return f"cd {shlex.quote(back.as_posix())} && {command}"
