"""The flags and commands. Those that fill a RunSpec are defined with it, and checked by it."""

import difflib
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from collections.abc import Collection
from pathlib import Path
from typing import Any

from botwell import __version__
from botwell.engine.spec import (
    COMPARE_OPTIONS,
    GATE_OPTIONS,
    OPTIONS,
    PAPER,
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


class _Parser(ArgumentParser):
    def parse_args(self, args: Any = None, namespace: Any = None) -> Any:
        flags, unknown = self.parse_known_args(args, namespace)
        if unknown:
            self.error(f"unrecognized arguments: {' '.join(unknown)}. {_hint(unknown[0].partition('=')[0])}")
        return flags


def _hint(word: str) -> str:
    if not word.startswith("-"):
        return "Put a sentence, or a name with spaces, in quotes."
    known = [as_flag(name) for name in (*GATE_OPTIONS, *FLAG_COMMANDS, "add_models", "directory")]
    near = difflib.get_close_matches(word, known, n=1, cutoff=0.75)
    if word in near:
        return f"This command does not take {word}."
    return f"Did you mean {near[0]}?" if near else "--help lists the flags."


def build_parser() -> ArgumentParser:
    parser = _Parser(
        prog="botwell",
        usage="botwell [COMMAND] [flags]",
        description=_JOBS,
        epilog=_STATUS,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,  # a later flag could make today's abbreviation ambiguous
    )
    parser.add_argument("--version", action="version", version=f"botwell {__version__}")
    _add_commands(parser.add_subparsers(title="Commands", metavar="COMMAND", prog="botwell"))
    groups = _add_options(parser, RUN_OPTIONS)
    for name, (_, group, meaning) in FLAG_COMMANDS.items():
        groups[group].add_argument(as_flag(name), **_flag(meaning))
    groups[PAPER].add_argument("--results-dirs", **_flag("the folders to combine instead", "DIR...", Path))
    return parser


def _flag(help: str, value: str = "", type: Any = str) -> dict[str, Any]:
    if not value:
        return {"help": help, "action": "store_true"}
    if value.endswith("]"):
        return {"help": help, "metavar": value.strip("[]"), "type": type, "nargs": "?", "const": True}
    many = {"nargs": "+", "action": "extend"} if value.endswith("...") else {}
    return {"help": help, "metavar": value.removesuffix("..."), "type": type, **many}


def _add_options(parser: ArgumentParser, names: Collection[str]) -> dict[str, Any]:
    """They have no default here, so a flag counts before a command's name too, and overrides a config file."""
    groups = {}
    for name, option in OPTIONS.items():
        if name in names:
            if option.group not in groups:
                groups[option.group] = parser.add_argument_group(option.group)
            flag = _flag(option.meaning, option.value)
            groups[option.group].add_argument(as_flag(name), **flag, default=SUPPRESS)
    return groups


def _word_count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 10**9:
        raise ArgumentTypeError(f"give a whole number from 1 up, not {text!r}")
    return int(text)


def _add_commands(commands: Any) -> None:
    def command(
        name: str, function: str, help: str, options: Collection[str] = (), under: Any = commands
    ) -> Any:
        parser = under.add_parser(name, help=help, description=help, allow_abbrev=False)
        parser.set_defaults(function=function)
        _add_options(parser, options)
        return parser

    pick = command("pick", "running.pick", "name the best model for your work, within a budget", RUN_OPTIONS)
    pick.add_argument("task", nargs="?", metavar="TASK", help=OPTIONS["task"].meaning)

    command(
        "gate", "running.gate", "check that today's answers are no worse than an approved run's", GATE_OPTIONS
    )

    resume = command(
        "resume", "running.resume", "finish a run, or add models or questions to it", RESUME_OPTIONS
    )
    resume.add_argument("directory", nargs="?", **_flag("the run (default: the latest)", "DIR", Path))
    resume.add_argument("--add-models", **_flag("models to put on the board", "NAME..."))

    regrade = command(
        "regrade", "running.regrade", "grade a run's answers again, in a new folder", REGRADE_OPTIONS
    )
    regrade.add_argument("directory", nargs="?", **_flag("the run (default: the latest)", "DIR", Path))

    rate = command(
        "rate", "reporting.rate", "add your own ratings to a run, and rank by your standard", REPORT_OPTIONS
    )
    rate.add_argument("files", **_flag("the page's choices, or a sheet of labels", "FILE...", Path))
    rate.add_argument("-d", "--directory", **_flag("the run (default: the latest)", "DIR", Path))

    report = command(
        "report", "reporting.report", "write a run's reports again, without a call", REPORT_OPTIONS
    )
    which = report.add_mutually_exclusive_group()
    which.add_argument("folder", nargs="?", **_flag("the same as --directory", "DIR", Path))
    which.add_argument("-l", "--latest", **_flag("the latest run (default)"))
    which.add_argument("-d", "--directory", **_flag("this folder, ours or the original tool's", "DIR", Path))
    which.add_argument("-a", "--all", **_flag("every run"))

    imports = command(
        "import", "reporting.import_files", "make a run folder from existing grades", REPORT_OPTIONS
    )
    imports.add_argument("files", **_flag("a full_results.json, its folder, or a sheet", "FILE...", Path))
    imports.add_argument("--reread", **_flag("read the grades again from the feedback, and list the changes"))

    test = "exit 0 only if A is shown to be better than B or, with --margin, no worse"
    compare = command("compare", "reporting.compare", test, COMPARE_OPTIONS)
    compare.add_argument("a", metavar="A")
    compare.add_argument("b", metavar="B")
    compare.add_argument("-d", "--directory", **_flag("the run (default: the latest)", "DIR", Path))
    compare.add_argument("--json", **_flag("print the figures as one JSON object"))

    cache = command("cache", "", "show or clear the response cache").add_subparsers(
        required=True, metavar="stats|clear"
    )
    command("stats", "housekeeping.show_cache", "show the cache's size", under=cache)
    clear = command("clear", "housekeeping.empty_cache", "remove cached replies", under=cache)
    clear.add_argument("-e", "--expired-only", **_flag("only those older than 7 days"))

    create = command("create-domain", "housekeeping.new_domain", "write domains/ID.py, ready to edit")
    create.add_argument("id", metavar="ID")
    create.add_argument("-t", "--title", **_flag("the domain's name in reports", "TEXT"))
    create.add_argument("-d", "--description", **_flag("a sentence about it", "TEXT"))
    create.add_argument("-q", "--question", **_flag("the question to ask", "TEXT"))
    create.add_argument("-e", "--expertise", **_flag("the field in which graders are to be experts", "TEXT"))
    create.add_argument("--topic", **_flag("what the question is about", "TEXT"))
    create.add_argument("-w", "--words", **_flag("the length of an answer (default: 700)", "N", _word_count))
