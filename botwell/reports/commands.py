"""The commands that repeat a run and that continue it."""

import shlex
from pathlib import Path

from botwell.analysis.collect import NO_ANSWER
from botwell.analysis.results import Results
from botwell.record import Setup

# What `resume` and `report` can change, and so what a new run must be told.
_SWITCHES = ("--no-cache", "--yes", "--explain")
_VALUED = (
    *("--questions", "--budget", "--max-tokens", "--concurrency", "--timeout", "--max-retries"),
    *("--models-file", "--base-url", "--api-key-env", "--quotient", "--weights", "--baseline", "--margin"),
)


def to_repeat(setup: Setup) -> str:
    """One command for the whole run: the first, with all that later ones added or changed."""
    if len(setup.commands) < 2 or not all(command.startswith("botwell ") for command in setup.commands):
        return "\n".join(setup.commands)
    first, *later = map(_words_by_flag, setup.commands)
    added = [name for flags in later for name in flags.get("--add-models", ())]
    for flags in later:
        first |= {flag: first.get(flag, []) for flag in _SWITCHES if flag in flags}
        # Words after a flag's value are the command's own, such as a folder or a file to import.
        first |= {flag: flags[flag][:1] + first.get(flag, [])[1:] for flag in _VALUED if flag in flags}
    if added:
        panel = [contestant.model for contestant in setup.contestants if contestant.model]
        first["--models"] = list(dict.fromkeys(first["--models"] + added if "--models" in first else panel))
    if first.get("--questions", [""])[0].isdigit():  # a resume takes no question back
        asked = max(len(domain.questions) for domain in setup.domains)
        first["--questions"][0] = str(max(asked, int(first["--questions"][0])))
    if "--weights" in first and not setup.settings.weights:
        first[""] += first.pop("--weights")[1:]
    return shlex.join(word for flag, values in first.items() for word in [flag] * bool(flag) + values)


def to_continue(results: Results, folder: Path, budget: float | None = None) -> str | None:
    """None where no call is left that a resume could make. `budget` is the new total, if one is needed."""
    setup, work = results.run.setup, results.work
    supplied = {contestant.name for contestant in setup.contestants if not contestant.model}
    lacks_calls = any(each.why_missing and each.author not in supplied for each in work.answers) or any(
        review.call is None and review.why_missing != NO_ANSWER for review in work.reviews
    )
    has_failed_model = work.absent.keys() > setup.left_out.keys()
    if (
        setup.origin != "run"
        or not results.caveats.missing
        or not (setup.stopped or lacks_calls or has_failed_model)
    ):
        return None
    return shlex.join(
        ["botwell", "resume", folder.as_posix(), *(["--budget", f"{budget:g}"] if budget else [])]
    )


def _words_by_flag(command: str) -> dict[str, list[str]]:
    """Each long flag with the words that follow it. Those before the first flag are under ""."""
    words: dict[str, list[str]] = {"": []}
    flag = ""
    for word in shlex.split(command):
        if word.startswith("--") and " " not in word.partition("=")[0]:
            flag, equals, value = word.partition("=")
            words.setdefault(flag, []).extend([value] * bool(equals))
        else:
            words[flag].append(word)
    return words
