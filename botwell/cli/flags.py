"""The flags and commands. Those that fill a RunSpec are defined with it, and checked by it."""

import difflib
from argparse import (
    SUPPRESS,
    ArgumentError,
    ArgumentParser,
    ArgumentTypeError,
    Namespace,
    RawDescriptionHelpFormatter,
)
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from botwell import __version__
from botwell.engine.spec import (
    APPROVE_OPTIONS,
    COMPARE_OPTIONS,
    GATE_OPTIONS,
    IMPROVE_OPTIONS,
    OPTIONS,
    PAPER,
    RATE_OPTIONS,
    REGRADE_OPTIONS,
    REPORT_OPTIONS,
    RESUME_OPTIONS,
    RUN_OPTIONS,
    WHO,
    as_flag,
)

_JOBS = """\
The Boswell Test: language models answer the same questions and grade each other blind.

  Find the model for your work       botwell pick "We answer billing questions"
  Get a better system prompt         botwell improve --system FILE ...
  Check that a change did no harm    botwell gate --against DIR
  Test models, prompts or your app   botwell --prompts FILE --models NAME...
  Repeat the paper's test            botwell --domain pol_sci_1"""
_STATUS = """\
Exit status: 0 done or passed, 1 failed, 2 bad input, 3 stopped early and resumable,
4 worse in `gate` or not passed in `compare`, 5 undecided in `gate`, 130 interrupted."""
# Flags that are commands of their own, with the module and function behind each, and their group in the help.
FLAG_COMMANDS = {
    "list_domains": ("housekeeping.list_domains", PAPER, "list the domains"),
    "update_models": ("housekeeping.update_models", WHO, "save OpenRouter's catalogue in the models file"),
    "list_models": (
        "housekeeping.list_models",
        WHO,
        "list the panel and the saved catalogue, or the --free models",
    ),
    "aggregate_results": ("reporting.aggregate", PAPER, "combine the newest run of each domain"),
}


# A command accepts these, so that it can share a run's flags, but its help leaves them out.
_PAPERS = tuple(name for name, option in OPTIONS.items() if option.group == PAPER)
_UNLISTED = {
    "pick": _PAPERS,
    "gate": (
        *_PAPERS,
        "discover",
        "free",
        "baseline",
        "explain",
        "no_explain",
        "no_cache",
        "skip_verification",
    ),
    "regrade": ("skip_verification",),
}


def parse_flags(words: Sequence[str]) -> Namespace:
    """Exits with status 2 and a hint where the words make no command."""
    parser = _parser()
    try:
        flags, unknown = parser.parse_known_args(words)
    except ArgumentError as error:
        # The value of an unknown flag is taken for the command's name, so the flag is what to report.
        own = ["--help", *map(as_flag, (*RUN_OPTIONS, *FLAG_COMMANDS, "results_dirs", "version"))]
        strays = [word for word in words if word.startswith("--") and word.partition("=")[0] not in own]
        if error.argument_name != "COMMAND" or not strays:
            parser.error(str(error))
        unknown = strays
    if unknown:
        parser.error(_unknown(unknown))
    return flags


def _unknown(words: Sequence[str]) -> str:
    flag = words[0].partition("=")[0]  # The value is not repeated, since it may be a key.
    if not flag.startswith("-"):
        return f"unrecognized arguments: {' '.join(words)}. Put a sentence, or a name with spaces, in quotes."
    known = [as_flag(name) for name in (*GATE_OPTIONS, *FLAG_COMMANDS, "add_models", "directory")]
    if flag in known:
        return f"This command does not take {flag}."
    near = difflib.get_close_matches(flag, known, n=1, cutoff=0.8)
    return f"There is no flag {flag}. " + (f"Did you mean {near[0]}?" if near else "--help lists the flags.")


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="botwell",
        usage="botwell [COMMAND] [flags]",
        description=_JOBS,
        epilog=_STATUS,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,  # A later flag could make today's abbreviation ambiguous.
        exit_on_error=False,
    )
    parser.add_argument("--version", action="version", version=f"botwell {__version__}")
    _add_commands(parser.add_subparsers(title="Commands", metavar="COMMAND", prog="botwell"))
    groups = _add_options(parser, RUN_OPTIONS)
    for name, (_, group, meaning) in FLAG_COMMANDS.items():
        groups[group].add_argument(as_flag(name), **_flag(meaning))
    groups[PAPER].add_argument("--results-dirs", **_flag("the folders to combine instead", "DIR...", Path))
    return parser


def _flag(help: str, value: str = "", type: Any = str) -> dict[str, Any]:
    """Returns argparse's settings for a flag whose value is spelt as in `Option.value`."""
    if not value:
        return {"help": help, "action": "store_true"}
    if value.endswith("]"):
        return {"help": help, "metavar": value.strip("[]"), "type": type, "nargs": "?", "const": True}
    if value.endswith("+"):
        return {"help": help, "metavar": value.removesuffix("+"), "type": type, "action": "append"}
    many = {"nargs": "+", "action": "extend"} if value.endswith("...") else {}
    return {"help": help, "metavar": value.removesuffix("..."), "type": type, **many}


def _add_options(
    parser: ArgumentParser, names: Collection[str], unlisted: Collection[str] = ()
) -> dict[str, Any]:
    """Returns the help's groups. No flag has a default here, so that one which is not given leaves a config's key."""
    groups: dict[str, Any] = {}
    for name, option in OPTIONS.items():
        if name not in names:
            continue
        if option.group not in groups:
            groups[option.group] = parser.add_argument_group(option.group)
        flag = _flag(SUPPRESS if name in unlisted else option.meaning, option.value)
        groups[option.group].add_argument(as_flag(name), **flag, default=SUPPRESS)
    return groups


def _word_count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 10**9:
        raise ArgumentTypeError(f"give a whole number from 1 up, not {text!r}")
    return int(text)


def _add_commands(commands: Any) -> None:
    def command(
        usage: str, function: str, help: str, options: Collection[str] = (), under: Any = commands
    ) -> Any:
        name, _, arguments = usage.partition(" ")
        usage = " ".join(filter(None, ["%(prog)s", arguments, "[flags]"]))
        parser = under.add_parser(name, usage=usage, help=help, description=help, allow_abbrev=False)
        parser.set_defaults(function=function)
        _add_options(parser, options, _UNLISTED.get(name, ()))
        return parser

    latest = _flag("the run (default: the latest)", "DIR", Path)
    pick = command(
        "pick [TASK]", "running.pick", "name the best model for your work, within a budget", RUN_OPTIONS
    )
    pick.add_argument("task", nargs="?", metavar="TASK", help=OPTIONS["task"].meaning)

    command(
        "improve --prompts FILE --system FILE --models NAME --judges NAME...",
        "running.improve",
        "write a better system prompt, and test it on held-out questions",
        IMPROVE_OPTIONS,
    )

    command(
        "gate --against DIR",
        "running.gate",
        "check that today's answers are no worse than an approved run's",
        GATE_OPTIONS,
    )

    approve = command(
        "approve [DIR]",
        "reporting.approve",
        "keep a run, or a gate's new answers, as the approved run",
        APPROVE_OPTIONS,
    )
    approve.add_argument("directory", nargs="?", **latest)
    approve.add_argument(
        "--to", **_flag("the folder to keep it in (default: approved)", "DIR", Path), default="approved"
    )

    resume = command(
        "resume [DIR]", "running.resume", "finish a run, or add models or questions to it", RESUME_OPTIONS
    )
    resume.add_argument("directory", nargs="?", **latest)
    resume.add_argument("--add-models", **_flag("models to put on the board", "NAME..."))

    regrade = command(
        "regrade [DIR]", "running.regrade", "grade a run's answers again, in a new folder", REGRADE_OPTIONS
    )
    regrade.add_argument("directory", nargs="?", **latest)

    rate = command(
        "rate FILE...",
        "reporting.rate",
        "add your own ratings to a run, and rank by your standard",
        RATE_OPTIONS,
    )
    rate.add_argument("files", **_flag("the page's choices, or a sheet of labels", "FILE...", Path))
    rate.add_argument("-d", "--directory", **latest)

    report = command(
        "report [DIR]", "reporting.report", "write a run's reports again, without a call", REPORT_OPTIONS
    )
    which = report.add_mutually_exclusive_group()
    which.add_argument("folder", nargs="?", **_flag("the same as --directory", "DIR", Path))
    which.add_argument("-l", "--latest", **_flag("the latest run (default)"))
    which.add_argument("-d", "--directory", **_flag("this folder, ours or the original tool's", "DIR", Path))
    which.add_argument("-a", "--all", **_flag("every run"))

    imports = command(
        "import FILE...", "reporting.import_files", "make a run folder from existing grades", REPORT_OPTIONS
    )
    imports.add_argument("files", **_flag("a full_results.json, its folder, or a sheet", "FILE...", Path))
    imports.add_argument("--reread", **_flag("read the grades again from the feedback, and list the changes"))

    test = "exit 0 only if A is shown to be better than B or, with --margin, no worse"
    compare = command("compare A B", "reporting.compare", test, COMPARE_OPTIONS)
    compare.add_argument("a", metavar="A")
    compare.add_argument("b", metavar="B")
    compare.add_argument("-d", "--directory", **latest)
    compare.add_argument("--json", **_flag("print the figures as one JSON object"))

    cache = command("cache stats|clear", "", "show or clear the response cache").add_subparsers(
        required=True, metavar="stats|clear", prog="botwell cache"
    )
    command("stats", "housekeeping.show_cache", "show the cache's size", under=cache)
    clear = command("clear", "housekeeping.empty_cache", "remove cached replies", under=cache)
    clear.add_argument("-e", "--expired-only", **_flag("only those older than 7 days"))

    create = command("create-domain ID", "housekeeping.new_domain", "write domains/ID.py, ready to edit")
    create.add_argument("id", metavar="ID")
    create.add_argument("-t", "--title", **_flag("the domain's name in reports", "TEXT"))
    create.add_argument("-d", "--description", **_flag("a sentence about it", "TEXT"))
    create.add_argument("-q", "--question", **_flag("the question to ask", "TEXT"))
    create.add_argument("-e", "--expertise", **_flag("the field in which graders are to be experts", "TEXT"))
    create.add_argument("--topic", **_flag("what the question is about", "TEXT"))
    create.add_argument("-w", "--words", **_flag("the length of an answer (default: 700)", "N", _word_count))
