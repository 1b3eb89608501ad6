"""Reports a run's progress and warnings to its caller. By default it prints nothing."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from botwell.jobs.kinds import KINDS
from botwell.record import Call, Failure, Setup
from botwell.wording import dollars, sentence

_SECONDS_BETWEEN_LINES = 5.0


class ProgressReporter:
    def __init__(self, say: Callable[[str], None] = lambda line: None) -> None:
        self.say = say
        self.warnings: list[str] = []
        self.alternatives: Callable[[str], str] = lambda model: ""  # It suggests others for a failed model.
        self._planned: Counter[str] = Counter()
        self._done: Counter[str] = Counter()
        self._missing: Counter[str] = Counter()
        self.spent = 0.0
        self._line_at = time.monotonic()

    def warn(self, text: str) -> None:
        self.warnings.append(text)
        self.say(f"Warning: {text}")

    def agrees(self, question: str) -> bool:
        return False

    @contextmanager
    def calling(self, folder: Path, setup: Setup, interrupt: Callable[[], None]) -> Iterator[None]:
        """Surrounds the calls. `interrupt`, from any thread, lets those in flight finish and starts no more."""
        yield

    def planned(self, jobs: Counter[str]) -> None:
        self._planned += jobs

    def finished(self, kind: str, *, obtained: bool) -> None:
        self._done[kind] += 1
        if not obtained:
            self._missing[kind] += 1
        self.show_progress(kind)

    def called(self, call: Call) -> None:
        self.spent += 0.0 if call.supplied else call.cost or 0.0

    def gave_up(self, model: str, failure: Failure) -> None:
        instead = "" if failure.kind == "not_private" else self.alternatives(model)
        self.warn(f"{model} is left out of the remaining work: {sentence(str(failure))}{instead}")

    def show_progress(self, kind: str) -> None:
        done, planned, note = self.progress(kind)
        if done == planned or time.monotonic() - self._line_at > _SECONDS_BETWEEN_LINES:
            self._line_at = time.monotonic()
            self.say(f"{KINDS[kind].label}: {done}/{planned} {note}".strip())

    def progress(self, kind: str) -> tuple[int, int, str]:
        """Returns the jobs that are done, those that are planned, and a note."""
        missing = f"({self._missing[kind]} missing) " if self._missing[kind] else ""
        spent = f"{dollars(self.spent)} so far" if self.spent and KINDS[kind].phase == "grading" else ""
        return self._done[kind], self._planned[kind], missing + spent
