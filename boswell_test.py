#!/usr/bin/env python3
"""The Boswell Test's command line: the front door of the `botwell` package, and installed under that name."""

import atexit
import gc
import importlib
import io
import os
import shlex
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

if sys.version_info < (3, 11):  # noqa: UP036 - a checkout can be run by any Python
    sys.exit("The Boswell Test needs Python 3.11 or newer.")

from botwell.cli.flags import FLAG_COMMANDS, gate_files_among, parse_flags
from botwell.cli.output import Exit, tell
from botwell.engine.spec import COMMANDS, OPTIONS, make_spec, refuse_together
from botwell.errors import BotwellError, InputError
from botwell.models.environment import load_env_file


def read_command(arguments: Sequence[str]) -> Namespace:
    """Returns the flags, with the `spec` that they give and the `function` that they call for."""
    flags = parse_flags(arguments)
    asked = [name for name in FLAG_COMMANDS if getattr(flags, name)]
    if flags.results_dirs and not asked:
        asked = ["aggregate_results"]
    rivals = [name for name in asked if name != "update_models"]  # It goes with --list-models, and leads.
    if "aggregate_results" in asked and "dry_run" in flags:
        rivals.append("dry_run")
    refuse_together(rivals)
    vars(flags).setdefault("function", FLAG_COMMANDS[asked[0]][0] if asked else "running.start")
    command = (
        flags.command if flags.command in COMMANDS else "report" if "aggregate_results" in asked else "run"
    )
    given = {name: value for name, value in vars(flags).items() if name in OPTIONS}
    typed = shlex.join(["botwell", *arguments]).encode(errors="replace").decode()
    flags.spec = replace(make_spec(given, as_flags=True, command=command), command=typed)
    if not flags.function.endswith(
        ("list_domains", "new_domain")
    ):  # These work before anything is installed.
        load_env_file()
    return flags


def run(arguments: Sequence[str], program: str) -> int:
    """Calls the command that the arguments name, and returns its exit status."""
    try:
        flags = read_command(arguments)
    except InputError as error:
        if "gate" in arguments or "resume" in arguments:
            from botwell.engine.gate import write_failure  # It is slow to load.

            write_failure(gate_files_among(arguments), error)
        raise
    flags.program = program
    # Only the chosen command is imported: the libraries behind the others take a second to load.
    module, function = flags.function.split(".")
    return int(getattr(importlib.import_module(f"botwell.cli.{module}"), function)(flags))


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # the process is ours
        arguments = sys.argv[1:]
        # Searching the libraries' many objects for cycles, while running and at exit, took a tenth of a short run.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a console's encoding may lack a name's letters
    program = f"python {shlex.quote(sys.argv[0])}" if sys.argv[0].endswith("boswell_test.py") else "botwell"
    try:
        return run(arguments, program)
    except BotwellError as error:
        tell(f"Error: {error}")
        return Exit.BAD_INPUT if isinstance(error, InputError) else Exit.FAILED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again at exit
        return Exit.FAILED
    except OSError as error:
        tell(f"Error: {error}")
        return Exit.FAILED
    except KeyboardInterrupt:
        tell(f"Interrupted. If a run had begun, `{program} resume` continues it.")
        os._exit(Exit.INTERRUPTED)  # an ordinary exit would wait for the calls in flight


if __name__ == "__main__":
    sys.exit(main())
