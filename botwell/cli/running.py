"""The commands that call models: a new test, `pick`, `gate`, `regrade` and `resume`."""

from argparse import Namespace
from dataclasses import replace

from botwell.cli.output import Exit, show, tell, warn
from botwell.cli.progress import Terminal
from botwell.engine import preflight, runs
from botwell.engine.gate_files import NO_FILES, GateFiles
from botwell.engine.stored import latest_folder
from botwell.errors import BotwellError
from botwell.policies import POLICIES
from botwell.wording import sentence

_STATUS = {"interrupt": Exit.INTERRUPTED, "bad_key": Exit.FAILED, "too_few": Exit.FAILED}
_OF_A_GATE = {"no worse": Exit.DONE, "worse": Exit.NOT_PASSED, "undecided": Exit.UNDECIDED}


def start(flags: Namespace) -> Exit:
    terminal = _terminal(flags)
    return _conclude(runs.start(flags.spec, terminal), terminal)


def pick(flags: Namespace) -> Exit:
    terminal = _terminal(flags)
    return _conclude(runs.start(replace(flags.spec, policy="race"), terminal), terminal)


def gate(flags: Namespace) -> Exit:
    from botwell.engine.gate import gate  # slow to load

    terminal, files = _terminal(flags), GateFiles(flags.spec.junit, flags.spec.summary)
    return _conclude(gate(flags.spec, terminal), terminal, files)


def regrade(flags: Namespace) -> Exit:
    from botwell.engine.regrade import regrade  # slow to load

    terminal, path = Terminal(flags.program), flags.directory or latest_folder(flags.spec.into)
    return _conclude(regrade(path, flags.spec, terminal), terminal)


def resume(flags: Namespace) -> Exit:
    terminal, path = _terminal(flags), flags.directory or latest_folder(flags.spec.into)
    files = GateFiles(flags.spec.junit, flags.spec.summary)
    files.check_suit(path)
    return _conclude(runs.resume(path, flags.spec, flags.add_models or (), terminal), terminal, files)


def _terminal(flags: Namespace) -> Terminal:
    apps = [f"{app.name}={app.path.as_posix()}:{app.function}" for app in flags.spec.app]
    tools = ["--tools", flags.spec.tools.as_posix()] if flags.spec.tools else []
    return Terminal(flags.program, [*(["--app", *apps] if apps else []), *tools])


def _conclude(ending: runs.DryRun | runs.Finished, terminal: Terminal, files: GateFiles = NO_FILES) -> Exit:
    if isinstance(ending, runs.DryRun):
        return _show_dry_run(ending)
    run, stop, reports = ending.run, ending.stop, ending.reports
    resume = terminal.resume_command(reports.folder)
    show(reports.summary)
    gated = files.write(reports.results)
    if stop:
        if reports.failure:
            warn(reports.failure)
        budget = f" --budget {reports.budget:g}" if stop.cause == "budget" else ""
        tell(f"Stopped early: {sentence(str(stop))} To continue:\n  {resume}{budget}")
        return (
            Exit.NOT_PASSED if gated and gated.outcome == "worse" else _STATUS.get(stop.cause, Exit.RESUMABLE)
        )
    if reports.failure:
        raise BotwellError(reports.failure)
    if reports.results.caveats.missing and preflight.work_left(run).calls:
        tell(f"To try the failed calls again:\n  {resume}")
    if gated:
        return _OF_A_GATE[gated.outcome]
    results = reports.results
    return Exit.DONE if results.caveats.grades or results.ranking.standings or results.alone else Exit.FAILED


def _show_dry_run(ending: runs.DryRun) -> Exit:
    from botwell.reports.document import Cell, Table, money, whole
    from botwell.reports.formats import plain_text

    policy = POLICIES[ending.run.setup.settings.policy]
    rows: list[list[Cell]] = [
        [
            row.model.name,
            whole(row.calls),
            whole(round(row.input_tokens[1])),
            whole(round(row.output_tokens[1])),
            *map(money, row.cost or (None, None, None)),
        ]
        for row in ending.estimate.models
        if row.calls or not policy.follows_ranking  # the others' turn comes in a later round
    ]
    table = Table(["Model", "Calls", "Tokens in", "Tokens out", "Low", "Expected", "High"], rows)
    summary = preflight.summary(ending.run, ending.estimate)
    show(plain_text([table, summary, "This was a dry run: no model was called."]))
    return Exit.DONE
