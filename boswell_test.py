#!/usr/bin/env python3
"""The Boswell Test's command line: the front door of the `botwell` package, and installed under that name."""

import importlib
import io
import math
import os
import shlex
import sys
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

if sys.version_info < (3, 11):  # noqa: UP036 - a checkout can be run by any Python
    sys.exit("The Boswell Test needs Python 3.11 or newer.")

from botwell import __version__
from botwell.analysis.quotients.schemes import SCHEMES, parse_weights
from botwell.errors import BotwellError, Exit, InputError
from botwell.inputs.environment import check_base_url, check_variable, load_env_file
from botwell.reports.messages import tell


def number(kind: Callable[[str], float], least: float, *, word: str = "") -> Callable[[str], float | str]:
    def parse(text: str) -> float | str:
        try:
            value = kind(text.removeprefix("$"))
        except ValueError:
            value = math.nan
        if least <= value <= 10**9:
            return value
        if word and text.lower() == word:
            return word
        wanted = f"a {'whole ' * (kind is int)}number from {least:g} up{f', or {word}' * bool(word)}"
        raise ArgumentTypeError(f"give {wanted}, not {text!r}")

    return parse


def checked(check: Callable[[str], object]) -> Callable[[str], object]:
    """Shows the check's own message, where argparse would repeat the value, which may be a key."""

    def parse(text: str) -> object:
        try:
            return check(text)
        except ValueError as error:
            raise ArgumentTypeError(str(error)) from None

    return parse


def flag(help: str, metavar: str = "", type: Any = str, **more: Any) -> dict[str, Any]:
    if more.get("nargs"):
        more["action"] = "extend"
    return (
        {"help": help, "metavar": metavar, "type": type, **more}
        if metavar
        else {"help": help, "action": "store_true"}
    )


FLAGS = {
    "What to ask": {
        "--domain": flag("domains to test (default: pol_sci_1)", "ID", nargs="+"),
        "--all-domains": flag("test every domain"),
        "--prompts": flag("your own prompts: CSV, TSV, xlsx, JSON Lines or text", "FILE", Path),
        "--rubric": flag("a text file that tells graders what a good answer does", "FILE", Path),
        "--questions": flag(
            "questions per domain (default: 1; all of a prompts file)", "N|all", number(int, 1, word="all")
        ),
    },
    "Who": {
        "--models": flag("names or ids, in any case (default: the panel of models.json)", "NAME", nargs="+"),
        "--free": flag("use OpenRouter's free models, as many as the daily cap can serve"),
        "--local": flag("run Hugging Face models in this process, with no key"),
        "--judges": flag("graders apart from the authors", "NAME", nargs="+"),
        "--models-file": flag("the panel and saved catalogue (default: models.json)", "FILE", Path),
        "--base-url": flag(
            "an OpenAI-compatible server to use instead of OpenRouter", "URL", checked(check_base_url)
        ),
        "--api-key-env": flag(
            "the environment variable that holds that server's key", "NAME", checked(check_variable)
        ),
    },
    "Grading": {
        "--graders": flag("graders for each essay (default: all)", "K", number(int, 1, word="all")),
        "--self-grading": flag("each model also grades its own essay"),
        "--audit": flag("test the graders on damaged copies of real essays"),
        "--seed": flag("seeds who grades what, and is sent to the models", "N", int),
    },
    "Scoring": {
        "--quotient": flag(
            "which Boswell Quotient (default: classic)",
            "|".join(SCHEMES),
            str.lower,
            choices=list(SCHEMES),
        ),
        "--weights": flag("the weights of the Quotient's components", "5:3:2", checked(parse_weights)),
    },
    "Spending": {
        "--dry-run": flag("show the calls and the cost of each model, and stop"),
        "--budget": flag("a hard cap on the whole run's cost", "USD", number(float, 0)),
        "--yes": flag("accept an expected cost above $25"),
        "--max-tokens": flag("a fixed limit on each reply, reasoning included", "N", number(int, 1)),
        "--no-cache": flag("neither read nor write the response cache"),
        "--skip-verification": flag("do not try each model with a short prompt first"),
    },
    "Pace": {
        "--concurrency": flag(
            "the most calls in flight (default: 256; 1 on a local server)", "N", number(int, 1)
        ),
        "--timeout": flag(
            "the wall-clock deadline of one call (default: 600)", "SECONDS", number(float, 0.001)
        ),
        "--max-retries": flag("attempts at a call, the first included (default: 3)", "N", number(int, 0)),
    },
    "Other": {
        "--output": flag("also copy the results JSON to this file", "FILE", Path),
        "--no-charts": flag("write no PNG"),
        "--list-domains": flag("list the domains"),
        "--list-models": flag("list the panel and the saved catalogue; with --free, the free models"),
        "--update-models": flag("save OpenRouter's catalogue in the models file"),
        "--aggregate-results": flag("combine the newest run of each domain in ./results"),
        "--results-dirs": flag("the folders to combine instead", "DIR", Path, nargs="+"),
    },
}
SCORING_FLAGS = "--quotient --weights --output --no-charts"
RESUME_FLAGS = (
    "--questions --budget --dry-run --yes --max-tokens --no-cache --concurrency --timeout --max-retries "
    "--models-file --base-url --api-key-env --output --no-charts"
)
EXCLUSIVE_FLAGS = [
    ("--domain", "--all-domains"),
    ("--free", "--local", "--base-url"),
    ("--list-domains", "--list-models", "--aggregate-results"),
    ("--dry-run", "--aggregate-results"),
]
# Flags that are commands of their own, with the module and function behind each.
FLAG_COMMANDS = {
    "list_domains": "domains.list_domains",
    "update_models": "models.update_models",
    "list_models": "models.list_models",
    "aggregate_results": "reporting.aggregate",
    "results_dirs": "reporting.aggregate",
}


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="botwell",
        usage="botwell [flags]\n       botwell COMMAND ...",
        description="The Boswell Test: language models answer the same questions and grade each other blind.",
        epilog="Exit status: 0 done, 1 failed, 2 bad input, 3 stopped early and resumable, "
        "4 `compare` did not show A to be better, 130 interrupted.",
        allow_abbrev=False,  # a later flag could make today's abbreviation ambiguous
    )
    parser.add_argument("--version", action="version", version=f"botwell {__version__}")
    for title, flags in FLAGS.items():
        group = parser.add_argument_group(title)
        for name, options in flags.items():
            group.add_argument(name, **options)
    add_commands(parser.add_subparsers(title="Commands", metavar="COMMAND", prog="botwell"))
    return parser


def add_commands(commands: Any) -> None:
    known = {name: options for flags in FLAGS.values() for name, options in flags.items()}

    def command(name: str, function: str, help: str, shared: str = "", under: Any = commands) -> Any:
        parser = under.add_parser(name, help=help, description=help, allow_abbrev=False)
        parser.set_defaults(function=function)
        for flag_name in shared.split():
            # Without a default of its own, a flag counts before the command's name too.
            parser.add_argument(flag_name, **known[flag_name], default=SUPPRESS)
        return parser

    report = command(
        "report", "reporting.report", "write a run's reports again, without a call", SCORING_FLAGS
    )
    which = report.add_mutually_exclusive_group()
    which.add_argument("-l", "--latest", **flag("the latest run in ./results (default)"))
    which.add_argument("-d", "--directory", **flag("this folder, ours or the original tool's", "DIR", Path))
    which.add_argument("-a", "--all", **flag("every run in ./results"))

    resume = command(
        "resume", "resume.resume", "finish a run, or add models or questions to it", RESUME_FLAGS
    )
    resume.add_argument(
        "directory", nargs="?", type=Path, metavar="DIR", help="the run (default: the latest)"
    )
    resume.add_argument("--add-models", **flag("models to put on the board", "NAME", nargs="+"))

    imports = command(
        "import", "reporting.import_files", "make a run folder from existing grades", SCORING_FLAGS
    )
    imports.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="a full_results.json, its folder, or a sheet"
    )
    imports.add_argument("--reread", **flag("read the grades again from the feedback, and list what changed"))

    compare = command("compare", "compare.compare", "exit 0 only if model A is shown to be better than B")
    compare.add_argument("a", metavar="A")
    compare.add_argument("b", metavar="B")
    compare.add_argument("-d", "--directory", **flag("the run (default: the latest)", "DIR", Path))

    cache = command("cache", "", "show or clear the response cache").add_subparsers(
        required=True, metavar="stats|clear"
    )
    command("stats", "cache.stats", "show the cache's size", under=cache)
    clear = command("clear", "cache.clear", "remove cached replies", under=cache)
    clear.add_argument("-e", "--expired-only", **flag("only those older than 7 days"))

    create = command("create-domain", "domains.create", "write domains/ID.py, ready to edit")
    create.add_argument("id", metavar="ID")
    create.add_argument("-t", "--title", **flag("the domain's name in reports", "TEXT"))
    create.add_argument("-d", "--description", **flag("a sentence about it", "TEXT"))
    create.add_argument("-q", "--question", **flag("the question to ask", "TEXT"))
    create.add_argument("-e", "--expertise", **flag("the field in which graders are to be experts", "TEXT"))
    create.add_argument("--topic", **flag("what the question is about", "TEXT"))
    create.add_argument(
        "-w", "--words", **flag("the length of an answer (default: 700)", "N", number(int, 1))
    )


def run(flags: Namespace) -> int:
    for names in EXCLUSIVE_FLAGS:
        if len(given := [name for name in names if getattr(flags, name[2:].replace("-", "_"))]) > 1:
            raise InputError(f"{' and '.join(given)} do not go together. Choose one.")
    by_flag = next(
        (function for name, function in FLAG_COMMANDS.items() if getattr(flags, name)), "start.start"
    )
    module, function = getattr(flags, "function", by_flag).split(".")
    if module != "domains":
        load_env_file()
    # Only the chosen command is imported: the libraries behind the others take a second to load.
    return int(getattr(importlib.import_module(f"botwell.cli.{module}"), function)(flags))


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a console's encoding may lack a name's letters
    flags = build_parser().parse_args(arguments)
    flags.program = (
        f"python {shlex.quote(sys.argv[0])}" if sys.argv[0].endswith("boswell_test.py") else "botwell"
    )
    flags.typed = shlex.join(["botwell", *arguments]).encode(errors="replace").decode()
    try:
        return run(flags)
    except BotwellError as error:
        tell(f"Error: {error}")
        return error.status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again at exit
        return Exit.FAILED
    except OSError as error:
        tell(f"Error: {error}")
        return Exit.FAILED
    except KeyboardInterrupt:
        tell(f"Interrupted. If a run had begun, `{flags.program} resume` continues it.")
        os._exit(Exit.INTERRUPTED)  # an ordinary exit would wait for the calls in flight


if __name__ == "__main__":
    sys.exit(main())
