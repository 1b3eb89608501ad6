"""Progress and warnings, on standard error."""

import sys
import time
from collections import Counter
from collections.abc import Callable

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from botwell.record import Call, Failure
from botwell.record.prices import dollars
from botwell.reports.messages import tell, warn
from botwell.running.kinds import KINDS

_NAMES = {name: kind.label for name, kind in KINDS.items()}
_SECONDS_BETWEEN_LINES = 5.0


class ProgressDisplay:
    """Live bars on a terminal, and plain lines elsewhere."""

    def __init__(self, advice: Callable[[str, Failure], str]) -> None:
        self._advice = advice
        self._planned: Counter[str] = Counter()
        self._done: Counter[str] = Counter()
        self._missing: Counter[str] = Counter()
        self._spent = 0.0
        self._line_at = time.monotonic()
        self._is_live = sys.stderr.isatty()
        columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        self._bars = Progress(*columns, TextColumn("{task.fields[note]}"), console=Console(stderr=True))
        self._tasks = {
            kind: self._bars.add_task(name, note="", visible=False) for kind, name in _NAMES.items()
        }

    def __enter__(self) -> "ProgressDisplay":
        if self._is_live:
            self._bars.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._is_live:
            self._bars.stop()

    def planned(self, jobs: Counter[str]) -> None:
        self._planned += jobs
        for kind in jobs:
            self._draw(kind)

    def finished(self, kind: str, *, obtained: bool) -> None:
        self._done[kind] += 1
        self._missing[kind] += not obtained
        self._draw(kind)
        is_due = (
            self._done[kind] == self._planned[kind]
            or time.monotonic() - self._line_at > _SECONDS_BETWEEN_LINES
        )
        if is_due and not self._is_live:
            self._line_at = time.monotonic()
            tell(f"{_NAMES[kind]}: {self._done[kind]}/{self._planned[kind]} {self._note(kind)}".strip())

    def called(self, call: Call) -> None:
        self._spent += call.cost or 0.0

    def gave_up(self, model: str, failure: Failure) -> None:
        warn(self._advice(model, failure))

    def _note(self, kind: str) -> str:
        missing = f"({self._missing[kind]} failed) " if self._missing[kind] else ""
        return missing + (f"{dollars(self._spent)} so far" if self._spent and kind == "review" else "")

    def _draw(self, kind: str) -> None:
        if self._is_live:
            total, done, note = self._planned[kind], self._done[kind], self._note(kind)
            self._bars.update(self._tasks[kind], total=total, completed=done, note=note, visible=True)
