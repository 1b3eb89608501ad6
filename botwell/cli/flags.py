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
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from botwell import __version__
from botwell.engine.spec import COMMANDS, OPTIONS, PAPER, WHO, RunSpec, as_flag, gate_files_in
from botwell.errors import InputError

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
# These flags are commands of their own. Each has its function, its group in the help, and its meaning.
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


_PAPER_OPTIONS = [name for name, option in OPTIONS.items() if option.group == PAPER]
# A command accepts these, so that it can share a run's flags, but its help leaves them out.
_UNLISTED = {
    "pick": [*_PAPER_OPTIONS, "notes", "explain"],
    "gate": [
        *_PAPER_OPTIONS,
        "discover",
        "free",
        "baseline",
        "explain",
        "no_explain",
        "no_cache",
        "skip_verification",
    ],
    "regrade": ["skip_verification"],
}
# These flags mean something of their own in one command.
_MEANINGS = {
    "pick": {
        "questions": "the most questions that the race may ask",
        "graders": "how many judges grade each answer (default: 2)",
        "budget": "the most that the race may cost (default: 1)",
        "no_notes": "do not have strong models write notes for the judges",
        "no_explain": "do not have a model sum up what the judges said of the leaders",
    },
    "improve": {
        "system": "the system prompt to improve",
        "effort": "the reasoning effort at which it answers",
        "graders": "how many judges grade each answer (default: 1)",
        "baseline": "the model that you use today, for the race that is suggested at the end",
        "questions": "use only this many of the prompts",
        "repeat": "the most times to ask each held-out question",
        "models": "the model that answers",
        "judges": "the models that grade; the strongest also writes the new prompts",
        "budget": "the most that the whole search may cost (default: 2)",
    },
    "gate": {
        "prompts": "today's prompts (default: the approved run's file, read again)",
        "questions": "ask only this many questions (default: those that were approved)",
        "repeat": "answers to each question (default: as in the approved run)",
        "models": "the models to test (default: those that were approved)",
        "answers": "a file of today's answers to test",
        "judges": "the models that grade (default: those that graded the approved run)",
    },
    "resume": {
        "questions": "the new total of questions",
        "budget": "the new total that the run may cost, including what it has spent",
        "app": "the run's own app, which must be named again",
        "tools": "the run's own tools file, which must be named again",
        "check": "the run's own check function, which must be named again",
    },
    "regrade": {
        "judges": "the models that grade (default: those that graded the run)",
        "tools": "the run's tools file, for a check that looks at the final state",
    },
    "compare": {"margin": "pass if A is no worse than B by more than this (default: A must be better)"},
    "rate": {"column": "which column is the id, prompt, author, label, left, right or choice"},
}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def parse_flags(words: Sequence[str]) -> Namespace:
    """Raises InputError, with a hint, where the words make no command."""
    try:
        flags, unknown = _parser().parse_known_args(words)
    except ArgumentError as error:
        # The value of an unknown flag is taken for the command's name, so the flag is what to report.
        own = ["--help", *map(as_flag, (*COMMANDS["run"], *FLAG_COMMANDS, "results_dirs", "version"))]
        unknown = [word for word in words if word.startswith("--") and word.partition("=")[0] not in own]
        if error.argument_name != "COMMAND" or not unknown:
            raise InputError(str(error)) from None
    if unknown:
        raise InputError(_unknown(unknown))
    return flags


def gate_files_among(words: Sequence[str]) -> RunSpec:
    """Finds --junit and --summary among a gate's words, even where the others make no sense."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--junit", "--summary", "--config"):
        parser.add_argument(flag, nargs="?")
    return gate_files_in(vars(parser.parse_known_args(words)[0]))


def _unknown(words: Sequence[str]) -> str:
    flag = words[0].partition("=")[0]  # The value is not repeated, since it may be a key.
    if not flag.startswith("-"):
        return f"unrecognized arguments: {' '.join(words)}. Put a sentence, or a name with spaces, in quotes."
    known = [as_flag(name) for name in (*OPTIONS, *FLAG_COMMANDS) if name not in ("task", "files")]
    if flag in known:
        return f"This command does not take {flag}."
    near = difflib.get_close_matches(flag, known, n=1, cutoff=0.8)
    return f"There is no flag {flag}. " + (f"Did you mean {near[0]}?" if near else "--help lists the flags.")


def _parser() -> ArgumentParser:
    parser = _Parser(
        prog="botwell",
        usage="botwell [COMMAND] [flags]",
        description=_JOBS,
        epilog=_STATUS,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,  # A later flag could make today's abbreviation ambiguous.
        exit_on_error=False,
    )
    parser.add_argument("--version", action="version", version=f"botwell {__version__}")
    _add_commands(parser.add_subparsers(title="Commands", metavar="COMMAND", prog="botwell", dest="command"))
    groups = _add_options(parser, "run")
    for name, (_, group, meaning) in FLAG_COMMANDS.items():
        _add(groups[group], as_flag(name), meaning)
    _add(groups[PAPER], "--results-dirs", "the folders to combine instead", "DIR...", type=Path)
    return parser


def _add(parser: Any, names: str, help: str, value: str = "", **settings: Any) -> None:
    """Adds a flag, or an argument, whose value is spelt as in `Option.value`."""
    settings |= {"metavar": value.rstrip(".+")} if value else {"action": "store_true"}
    if value.endswith("]"):
        settings |= {"nargs": "?", "const": True, "metavar": value.strip("[]")}
    elif value.endswith("+"):
        settings["action"] = "append"
    elif value.endswith("..."):
        settings |= {"nargs": "+", "action": "extend"}
    parser.add_argument(*names.split(), help=help, **settings)


def _add_options(parser: ArgumentParser, command: str) -> dict[str, Any]:
    """Adds a command's flags, and returns the help's groups. None has a default, which would override a config file."""
    groups: dict[str, Any] = {}
    for name, option in OPTIONS.items():
        if option.group and name in COMMANDS.get(command, ()):
            if option.group not in groups:
                groups[option.group] = parser.add_argument_group(option.group)
            meaning = _MEANINGS.get(command, {}).get(name, option.meaning)
            help = SUPPRESS if name in _UNLISTED.get(command, ()) else meaning
            _add(groups[option.group], as_flag(name), help, option.value, default=SUPPRESS)
    return groups


def _word_count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 10**9:
        raise ArgumentTypeError(f"give a whole number from 1 up, not {text!r}")
    return int(text)


def _add_commands(commands: Any) -> None:
    def command(usage: str, function: str, help: str, under: Any = commands) -> Any:
        name, *arguments = usage.split()
        usage = " ".join(["%(prog)s", *arguments, "[flags]"])
        parser = under.add_parser(name, usage=usage, help=help, description=help, allow_abbrev=False)
        parser.set_defaults(function=function)
        _add_options(parser, name)
        return parser

    latest = OPTIONS["directory"].meaning
    pick = command("pick [TASK]", "running.start", "name the best model for your work, within a budget")
    _add(pick, "task", OPTIONS["task"].meaning, "[TASK]")
    command(
        "improve --prompts FILE --system FILE --models NAME --judges NAME...",
        "running.improve",
        "write a better system prompt, and test it on held-out questions",
    )
    command(
        "gate --against DIR", "running.gate", "check that today's answers are no worse than an approved run's"
    )
    for parser in (
        command(
            "approve [DIR]", "reporting.approve", "keep a run, or a gate's new answers, as the approved run"
        ),
        command("resume [DIR]", "running.resume", "finish a run, or add models or questions to it"),
        command("regrade [DIR]", "running.regrade", "grade a run's answers again, in a new folder"),
    ):
        _add(parser, "directory", latest, "[DIR]")

    rate = command(
        "rate FILE...", "reporting.rate", "add your own ratings to a run, and rank by your standard"
    )
    _add(rate, "files", "the page's choices, or a sheet of labels", "FILE...")
    _add(rate, "-d --directory", latest, "DIR")

    report = command("report [DIR]", "reporting.report", "write a run's reports again, without a call")
    which = report.add_mutually_exclusive_group()
    _add(which, "folder", "the same as --directory", "[DIR]", type=Path)
    _add(which, "-l --latest", "the latest run (default)")
    _add(which, "-d --directory", "this folder, ours or the original tool's", "DIR")
    _add(which, "-a --all", "every run")

    imports = command("import FILE...", "reporting.import_files", "make a run folder from existing grades")
    _add(imports, "files", "a full_results.json, its folder, or a sheet", "FILE...")
    _add(imports, "--reread", "read the grades again from the feedback, and list the changes")

    test = "exit 0 only if A is shown to be better than B or, with --margin, no worse"
    compare = command("compare A B", "reporting.compare", test)
    _add(compare, "a", "the contestant to test", "A")
    _add(compare, "b", "the contestant to compare it with", "B")
    _add(compare, "-d --directory", latest, "DIR")
    _add(compare, "--json", "print the figures as one JSON object")

    cache = command("cache stats|clear", "", "show or clear the response cache")
    actions = cache.add_subparsers(required=True, metavar="stats|clear", prog="botwell cache")
    command("stats", "housekeeping.show_cache", "show the cache's size", actions)
    clear = command("clear", "housekeeping.empty_cache", "remove cached replies", actions)
    _add(clear, "-e --expired-only", "only those older than 7 days")

    create = command("create-domain ID", "housekeeping.new_domain", "write domains/ID.py, ready to edit")
    _add(create, "id", "the name of its file, and what to give to --domain", "ID")
    _add(create, "-t --title", "the domain's name in reports", "TEXT")
    _add(create, "-d --description", "a sentence about it", "TEXT")
    _add(create, "-q --question", "the question to ask", "TEXT")
    _add(create, "-e --expertise", "the field in which graders are to be experts", "TEXT")
    _add(create, "--topic", "what the question is about", "TEXT")
    _add(create, "-w --words", "the length of an answer (default: 700)", "N", type=_word_count)
