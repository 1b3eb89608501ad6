"""A run from Python."""

import reprlib
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from botwell.engine.runs import DryRun, Finished, start
from botwell.engine.spec import make_spec
from botwell.models.environment import load_env_file
from botwell.reports import frames
from botwell.scheduler.watcher import Watcher


@dataclass(frozen=True, repr=False)
class Result:
    folder: Path | None  # None after a dry run, whose tables are empty but for `estimate`
    complete: bool  # False where the run stopped early; `botwell resume` finishes it
    cost: float | None  # US dollars that this run paid; None where a price is unknown
    decision: dict[str, Any]  # as in the results JSON
    verdict: str
    ranking: pd.DataFrame
    answers: pd.DataFrame
    reviews: pd.DataFrame
    warnings: tuple[str, ...]
    estimate: pd.DataFrame | None = None

    def __repr__(self) -> str:
        return f"<Result in {self.folder}: {self.verdict}>"


class _Interruptible(Watcher):
    def __init__(self, say: Callable[[str], None]) -> None:
        super().__init__(say)
        self._is_interrupted = threading.Event()
        self._interrupt: Callable[[], None] = lambda: None

    def interrupt(self) -> None:
        self._is_interrupted.set()
        self._interrupt()

    @contextmanager
    def calling(self, folder: Path, interrupt: Callable[[], None]) -> Iterator[None]:
        self._interrupt = interrupt
        if self._is_interrupted.is_set():
            interrupt()
        yield


def run(policy: Literal["classic", "race"], options: Mapping[str, Any], say: Callable[[str], None]) -> Result:
    """The work has a thread of its own, so that a notebook's interrupt cannot land in the middle of it."""
    spec = make_spec(options)
    words = (
        f"{name}={reprlib.repr(value) if name == 'prompts' else repr(value)}"
        for name, value in options.items()
    )
    spec = replace(
        spec, policy=policy, command=f"botwell.{'pick' if policy == 'race' else 'run'}({', '.join(words)})"
    )
    load_env_file()
    watcher, pool = _Interruptible(say), ThreadPoolExecutor(1)
    work = pool.submit(start, spec, watcher)
    pool.shutdown(wait=False)
    try:
        while not wait([work], timeout=0.2).done:  # on Windows, Ctrl-C is not seen during a wait
            pass
    except KeyboardInterrupt:
        watcher.interrupt()
    ending = work.result()
    return _dry_result(ending, watcher) if isinstance(ending, DryRun) else _result(ending, watcher)


def _result(ending: Finished, watcher: Watcher) -> Result:
    results = ending.reports.results
    for problem in filter(
        None, [ending.reports.failure, f"Stopped early: {ending.stop}" if ending.stop else None]
    ):
        watcher.warn(problem)
    return Result(
        ending.reports.folder,
        ending.stop is None,
        frames.cost(results),
        results.decision.as_json(),
        frames.verdict_text(results),
        frames.ranking(results),
        frames.answers(results),
        frames.reviews(results),
        tuple(watcher.warnings),
    )


def _dry_result(ending: DryRun, watcher: Watcher) -> Result:
    rows = [(row.model.name, row.calls, *(row.cost or (None,) * 3)) for row in ending.estimate.models]
    estimate = pd.DataFrame(rows, columns=["model", "calls", "low", "expected", "high"]).set_index("model")
    verdict, empty = "This was a dry run: no model was called.", pd.DataFrame()
    return Result(None, False, 0.0, {}, verdict, empty, empty, empty, tuple(watcher.warnings), estimate)
