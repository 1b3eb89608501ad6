"""The commands that call models, and what someone at a terminal sees of them: progress, questions and Ctrl-C.

Each command loads its own work, since the libraries behind some of them are slow to load.
"""

import signal
import sys
import threading
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from botwell.cli.output import Exit, show, tell, warn
from botwell.engine import preflight, prepare
from botwell.engine.execute import Conclusion, DryRun
from botwell.engine.publish import Published
from botwell.engine.spec import RunSpec
from botwell.errors import BotwellError
from botwell.jobs.kinds import KINDS
from botwell.policies import POLICIES
from botwell.record import Setup
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import printable, sentence

if TYPE_CHECKING:
    from rich.progress import Progress

_EXIT_BY_STOP = {"interrupt": Exit.INTERRUPTED, "bad_key": Exit.FAILED, "too_few": Exit.FAILED}
_EXIT_BY_GATE = {"no worse": Exit.DONE, "worse": Exit.NOT_PASSED, "undecided": Exit.UNDECIDED}
# A service manager's stop and a closed terminal must not lose paid calls either.
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Terminal(ProgressReporter):
    """Shows live bars on a terminal, and plain lines elsewhere."""

    def __init__(self, program: str = "botwell") -> None:
        super().__init__(tell)
        self._program = program
        self._bars: Progress | None = None

    def agrees(self, question: str) -> bool:
        if not (sys.stdin and sys.stdin.isatty()):
            return False
        tell(f"{question} [y/N]")
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    @contextmanager
    def calling(self, folder: Path, setup: Setup, interrupt: Callable[[], None]) -> Iterator[None]:
        self._bars = _live_bars() if sys.stderr.isatty() else None
        with (
            self._bars or nullcontext(),
            _stopping_gently(interrupt, setup.resume_command(folder, self._program)),
        ):
            yield

    def planned(self, jobs: Counter[str]) -> None:
        super().planned(jobs)
        for kind in jobs if self._bars else ():
            self.show_progress(kind)

    def show_progress(self, kind: str) -> None:
        if self._bars is None:
            return super().show_progress(kind)
        done, planned, note = self.progress(kind)
        bar = self._bars.task_ids[list(KINDS).index(kind)]
        return self._bars.update(bar, total=planned, completed=done, note=note, visible=True)


def _live_bars() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    bars = Progress(*columns, TextColumn("{task.fields[note]}"), console=Console(stderr=True))
    for kind in KINDS.values():
        bars.add_task(kind.label, note="", visible=False)
    return bars


@contextmanager
def _stopping_gently(stop: Callable[[], None], resume: str) -> Iterator[None]:
    """The first signal lets the calls in flight finish. A Ctrl-C after it is an ordinary KeyboardInterrupt."""

    def first(number: int, frame: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        stop()
        # The interrupted code may hold the lock on standard error.
        message = (
            f"Stopping: saving the calls in flight. Ctrl-C again leaves at once. To continue:\n  {resume}"
        )
        threading.Thread(target=tell, args=[message]).start()

    previous = {}
    if threading.current_thread() is threading.main_thread():
        # Under nohup, a hang-up is meant to be ignored.
        wanted = (n for n in _STOP_SIGNALS if n == signal.SIGINT or signal.getsignal(n) != signal.SIG_IGN)
        previous = {number: signal.signal(number, first) for number in wanted}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def start(flags: Namespace) -> Exit:
    return _run(prepare.start, flags)


def improve(flags: Namespace) -> Exit:
    from botwell.engine.improve import improve

    return _run(improve, flags)


def gate(flags: Namespace) -> Exit:
    from botwell.engine.gate import run_gate

    return _run(run_gate, flags)


def regrade(flags: Namespace) -> Exit:
    from botwell.engine.regrade import regrade_run

    return _run(regrade_run, flags)


def resume(flags: Namespace) -> Exit:
    from botwell.engine.resume import resume_run

    return _run(resume_run, flags)


def _run(command: Callable[[RunSpec, Terminal], Conclusion], flags: Namespace) -> Exit:
    """Runs a command, and prints its result and the command that continues an unfinished run."""
    ending = command(flags.spec, Terminal(flags.program))
    if isinstance(ending, DryRun):
        return _show_dry_run(ending)
    resume = ending.results.run.setup.resume_command(ending.folder, flags.program, ending.budget)
    show(ending.summary)
    if ending.stop:
        if ending.failure:
            warn(ending.failure)
        tell(f"Stopped early: {sentence(str(ending.stop))} To continue:\n  {resume}")
    elif ending.failure:
        raise BotwellError(ending.failure)
    elif ending.can_continue:
        tell(f"To try the failed calls again:\n  {resume}")
    return _exit_status(ending)


def _exit_status(ending: Published) -> Exit:
    """A gate that has found a contestant worse says so, even if it stopped early."""
    results = ending.results
    if results.gate and (results.gate.outcome == "worse" or not ending.stop):
        return _EXIT_BY_GATE[results.gate.outcome]
    if ending.stop:
        return _EXIT_BY_STOP.get(ending.stop.cause, Exit.RESUMABLE)
    if results.improvement:
        return Exit.DONE if results.improvement.is_finished else Exit.FAILED
    return Exit.DONE if results.caveats.grades or results.ranking.standings or results.alone else Exit.FAILED


def _show_dry_run(ending: DryRun) -> Exit:
    from botwell.engine.questions import first_request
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
        if row.calls or not policy.follows_ranking  # The others are called in a later round.
    ]
    table = Table(["Model", "Calls", "Tokens in", "Tokens out", "Low", "Expected", "High"], rows)
    summary = preflight.summary(ending.run, ending.estimate)
    if request := first_request(ending.run.setup):
        show(printable(request) + "\n\n")
    show(plain_text([table, summary, "This was a dry run: no model was called."]))
    return Exit.DONE
