"""The commands that repeat a run and that continue it."""

import shlex
from pathlib import Path

from botwell.analysis.collect import NO_ANSWER
from botwell.analysis.results import Results
from botwell.record import Setup


def to_repeat(setup: Setup) -> str:
    """One command for the whole run, with all that later ones added or changed. Failing that, each as it was typed."""
    if len(setup.commands) < 2 or not setup.options:
        return "\n".join(setup.commands)
    words = ["botwell", "pick", *setup.options.get("task", ())] if setup.settings.is_race else ["botwell"]
    if setup.settings.policy == "gate":
        words.append("gate")
    for name, values in setup.options.items():
        if name != "task":
            words += [f"--{name.replace('_', '-')}", *values]
    return shlex.join(words)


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
