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

from botwell.cli.flags import FLAG_COMMANDS, parse_flags
from botwell.cli.output import Exit, tell
from botwell.engine.spec import OPTIONS, make_spec, refuse_together
from botwell.errors import BotwellError, InputError
from botwell.models.environment import load_env_file


def run(flags: Namespace, typed: str) -> int:
    """Calls the command that the flags name, and returns its exit status."""
    asked = [name for name in FLAG_COMMANDS if getattr(flags, name)]
    if flags.results_dirs and not asked:
        asked = ["aggregate_results"]
    rivals = [name for name in asked if name != "update_models"]  # it goes with --list-models, and leads
    if "aggregate_results" in asked and "dry_run" in flags:
        rivals.append("dry_run")
    refuse_together(rivals)
    by_flag = FLAG_COMMANDS[asked[0]][0] if asked else "running.start"
    module, function = getattr(flags, "function", by_flag).split(".")
    given = {name: value for name, value in vars(flags).items() if name in OPTIONS}
    try:
        flags.spec = replace(make_spec(given, as_flags=True, command=function), command=typed)
    except InputError as error:
        if given.keys() & {"junit", "summary"}:
            from botwell.engine.gate_files import write_refusal  # slow to load

            write_refusal(given, error)
        raise
    if function not in ("list_domains", "new_domain"):  # these work before anything is installed
        load_env_file()
    # Only the chosen command is imported: the libraries behind the others take a second to load.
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
    flags = parse_flags(arguments)
    flags.program = (
        f"python {shlex.quote(sys.argv[0])}" if sys.argv[0].endswith("boswell_test.py") else "botwell"
    )
    typed = shlex.join(["botwell", *arguments]).encode(errors="replace").decode()
    try:
        return run(flags, typed)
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
        tell(f"Interrupted. If a run had begun, `{flags.program} resume` continues it.")
        os._exit(Exit.INTERRUPTED)  # an ordinary exit would wait for the calls in flight


if __name__ == "__main__":
    sys.exit(main())
