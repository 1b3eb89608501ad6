"""A run as someone at a terminal watches it: progress, questions and Ctrl-C."""

import shlex
import signal
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from botwell.cli.output import tell
from botwell.jobs.kinds import KINDS
from botwell.scheduler.progress import ProgressReporter

if TYPE_CHECKING:
    from rich.progress import Progress

# A service manager's stop and a closed terminal must not lose paid calls either.
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Terminal(ProgressReporter):
    """Live bars on a terminal, and plain lines elsewhere."""

    def __init__(self, program: str = "botwell", code: Sequence[str] = ()) -> None:
        """`code` is the flags that name the user's code, which a resume needs again."""
        super().__init__(tell)
        self._program, self._code = program, code
        self._bars: Progress | None = None

    def resume_command(self, folder: Path) -> str:
        return f"{self._program} resume {shlex.join([folder.as_posix(), *self._code])}"

    def agrees(self, question: str) -> bool:
        if not (sys.stdin and sys.stdin.isatty()):
            return False
        tell(f"{question} [y/N]")
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    @contextmanager
    def calling(self, folder: Path, interrupt: Callable[[], None]) -> Iterator[None]:
        self._bars = _live_bars() if sys.stderr.isatty() else None
        with self._bars or nullcontext(), _stopping_gently(interrupt, self.resume_command(folder)):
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

    in_main_thread = threading.current_thread() is threading.main_thread()
    # Under nohup, a hang-up is meant to be ignored.
    wanted = [
        n
        for n in _STOP_SIGNALS
        if in_main_thread and (n == signal.SIGINT or signal.getsignal(n) != signal.SIG_IGN)
    ]
    previous = {number: signal.signal(number, first) for number in wanted}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
