#!/usr/bin/env python3
"""The Boswell Test's command line. It is installed as `botwell`."""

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
from botwell.cli.output import Exit, discard_output, tell
from botwell.engine.spec import COMMANDS, OPTIONS, make_spec, refuse_together
from botwell.errors import BotwellError, InputError
from botwell.models.environment import load_env_file


def read_command(arguments: Sequence[str]) -> Namespace:
    """Returns the flags, with the `spec` that they give and the `function` that they call for."""
    flags = parse_flags(arguments)
    asked = [name for name in FLAG_COMMANDS if getattr(flags, name)]
    if flags.results_dirs and not asked:
        asked = ["aggregate_results"]
    # --update-models may be given with another such flag, and then comes first.
    exclusive = [name for name in asked if name != "update_models"]
    if "aggregate_results" in asked and "dry_run" in flags:
        exclusive.append("dry_run")
    refuse_together(exclusive)
    vars(flags).setdefault("function", FLAG_COMMANDS[asked[0]][0] if asked else "running.start")
    command = "report" if "aggregate_results" in asked else "run"
    if flags.command in COMMANDS:
        command = flags.command
    given = {name: value for name, value in vars(flags).items() if name in OPTIONS}
    typed = shlex.join(["botwell", *arguments]).encode(errors="replace").decode()
    flags.spec = replace(make_spec(given, as_flags=True, command=command), command=typed)
    # The commands for domains work before any library is installed, so they read no .env file.
    if not flags.function.endswith(("list_domains", "new_domain")):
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
    if arguments is None:  # This is the program itself, and not a call from Python.
        arguments = sys.argv[1:]
        # Searching the libraries' many objects for cycles, while running and at exit, took a tenth of a short run.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # A console's encoding may lack a name's letters.
    program = f"python {shlex.quote(sys.argv[0])}" if sys.argv[0].endswith("boswell_test.py") else "botwell"
    try:
        return run(arguments, program)
    except BotwellError as error:
        tell(f"Error: {error}")
        return Exit.BAD_INPUT if isinstance(error, InputError) else Exit.FAILED
    except BrokenPipeError:
        discard_output()
        return Exit.FAILED
    except OSError as error:
        tell(f"Error: {error}")
        return Exit.FAILED
    except KeyboardInterrupt:
        tell(f"Interrupted. If a run had begun, `{program} resume` continues it.")
        os._exit(Exit.INTERRUPTED)  # An ordinary exit would wait for the calls in flight.


if __name__ == "__main__":
    sys.exit(main())
