"""The commands as Python functions, which `botwell` offers under its own name, and the result that they return."""

import os
import reprlib
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from botwell.engine import prepare, publish
from botwell.engine.approve import approve_run
from botwell.engine.compare import Compared, compared
from botwell.engine.execute import Conclusion, DryRun
from botwell.engine.gate import run_gate, write_failure
from botwell.engine.improve import improve as run_improve
from botwell.engine.option_values import as_text_or_path
from botwell.engine.regrade import regrade_run
from botwell.engine.resume import resume_run
from botwell.engine.spec import COMMANDS, OPTIONS, RunSpec, gate_files_in, make_spec
from botwell.errors import InputError
from botwell.models.environment import load_env_file
from botwell.record import Setup
from botwell.reports import exports, improvement, shipping
from botwell.reports import gate as gate_report
from botwell.reports.document import Block
from botwell.reports.page.build import as_html
from botwell.reports.sections import overview
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import printable

_Path = str | os.PathLike[str]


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
    gate: dict[str, Any] | None = None  # of a gate: its `outcome`, and each of its `contestants`' figures
    improvement: dict[str, Any] | None = None  # of `improve`, as in the results JSON
    shown: Sequence[Block] = ()  # the verdict and its table, for a notebook

    @property
    def passed(self) -> bool | None:
        """Says whether a gate passed. It is None for any other run."""
        return None if self.gate is None else self.complete and self.gate["outcome"] == "no worse"

    def __bool__(self) -> bool:
        """Lets `assert botwell.gate(...)` fail."""
        return self.passed is not False

    def __repr__(self) -> str:
        return f"<Result in {self.folder}: {self.verdict}>"

    def _repr_html_(self) -> str:
        """A notebook shows this. The classes stop its maths renderer from taking two prices for a formula."""
        estimate = "" if self.estimate is None else self.estimate.to_html()
        return f'<div class="tex2jax_ignore mathjax_ignore">{as_html(self.shown or [self.verdict])}{estimate}</div>'


def run(*, progress: bool = False, **options: Any) -> Result:
    """Runs a test. The options are the command line's flags, with underscores: `no_charts=True`.

    `prompts` may also be a list or a DataFrame. Bad input raises InputError before any money is spent.
    A run that stops early is a result whose `complete` is false. Nothing is printed unless `progress` is true.
    """
    return _in_thread(prepare.start, _spec("run", **options), progress)


def pick(task: str | None = None, *, progress: bool = False, **options: Any) -> Result:
    """Races the models within `budget` dollars, 1 by default. It takes the options of `run`.

    Without `prompts`, the models write them for the task.
    """
    return _in_thread(prepare.start, _spec("pick", task=task, **options), progress)


def improve(*, progress: bool = False, **options: Any) -> Result:
    """Writes a better system prompt for one model, and tests it on held-out questions, within $2 by default.

    It takes the options of `run`. The result's `improvement` has `proved`, the gain with its interval, and `prompt`.
    """
    return _in_thread(run_improve, _spec("improve", **options), progress)


def gate(against: _Path | None = None, *, progress: bool = False, **options: Any) -> Result:
    """Compares fresh answers with those in an approved run's folder.

    It takes `junit`, `summary` and the options of `run`.
    The result's `passed` is true where every contestant is no worse, and its `gate` has the figures.
    """
    try:
        spec = _spec("gate", against=against, **options)
    except InputError as error:
        write_failure(gate_files_in(options), error)
        raise
    return _in_thread(run_gate, spec, progress)


def approve(
    directory: _Path | None = None, to: _Path | None = None, *, progress: bool = False, **options: Any
) -> Path:
    """Keeps a run, by default the latest, or a gate's new answers, in the folder `to`, by default "approved".

    It returns that folder, which holds the prompts and answers in full. Only what `approve` wrote there is replaced.
    """
    return approve_run(_spec("approve", directory=directory, to=to, **options), _Reporter(progress))


def regrade(directory: _Path | None = None, *, progress: bool = False, **options: Any) -> Result:
    """Grades a run's answers again, in a new folder. It takes the options for grading and spending."""
    return _in_thread(regrade_run, _spec("regrade", directory=directory, **options), progress)


def resume(
    directory: _Path | None = None, *, add_models: Sequence[str] = (), progress: bool = False, **options: Any
) -> Result:
    """Finishes or extends a run, by default the latest. One that had `app` or `tools` needs them again."""
    spec = _spec("resume", directory=directory, add_models=add_models or None, **options)
    return _in_thread(resume_run, spec, progress)


def rate(
    files: "_Path | Sequence[_Path] | pd.DataFrame",
    directory: _Path | None = None,
    *,
    progress: bool = False,
    **options: Any,
) -> Result:
    """Adds your ratings to a run, by default the latest, and writes its reports again. It makes no call.

    The result's `ranking` gains your_score, your_chance_best and your_shortlisted.
    """
    if isinstance(files, pd.DataFrame):
        with TemporaryDirectory() as scratch:
            files.to_csv(file := Path(scratch, "ratings.csv"), index=False)
            return rate(file, directory, progress=progress, **options)
    reporter = _Reporter(progress)
    return _result(
        publish.rate(_spec("rate", files=files, directory=directory, **options), reporter), reporter
    )


def compare(a: str, b: str, directory: _Path | None = None, **options: Any) -> Compared:
    """Says whether a run shows `a` to be better than `b` or, with `margin`, no worse. It makes no call.

    The result has the fields of `botwell compare --json`, such as `passed`, `gap`, `low`, `high` and `verdict`.
    """
    return compared(a, b, _spec("compare", directory=directory, **options))[0]


def _spec(command: str, /, **options: Any) -> RunSpec:
    given = {name: value for name, value in options.items() if value is not None}
    if refused := [name for name in given if name in OPTIONS and name not in COMMANDS[command]]:
        raise InputError(f"{command} does not take {refused[0]}. Leave it out.")
    texts = {name: as_text_or_path(given[name]) for name in ("rubric", "template") if name in given}
    words = (
        f"{name}={reprlib.repr(value) if name == 'prompts' else repr(value)}" for name, value in given.items()
    )
    return replace(
        make_spec(given | texts, command=command), command=f"botwell.{command}({', '.join(words)})"
    )


class _Reporter(ProgressReporter):
    """Prints progress if asked to, and passes an interrupt on to the run, even one that comes before its first call."""

    def __init__(self, progress: bool) -> None:
        super().__init__(
            lambda line: print(printable(line), file=sys.stderr, flush=True) if progress else None
        )
        self._is_interrupted = threading.Event()
        self._interrupt: Callable[[], None] = lambda: None

    def interrupt(self) -> None:
        self._is_interrupted.set()
        self._interrupt()

    @contextmanager
    def calling(self, folder: Path, setup: Setup, interrupt: Callable[[], None]) -> Iterator[None]:
        self._interrupt = interrupt
        if self._is_interrupted.is_set():
            interrupt()
        yield


def _in_thread(
    command: Callable[[RunSpec, ProgressReporter], Conclusion], spec: RunSpec, progress: bool
) -> Result:
    """Runs a command on a thread of its own, so that a notebook's interrupt cannot land in the middle of it."""
    load_env_file()
    reporter, pool = _Reporter(progress), ThreadPoolExecutor(1)
    work = pool.submit(command, spec, reporter)
    pool.shutdown(wait=False)
    try:
        while not wait([work], timeout=0.2).done:  # On Windows, Ctrl-C is not seen during a wait.
            pass
    except KeyboardInterrupt:
        reporter.interrupt()
    ending = work.result()
    return _dry_result(ending, reporter) if isinstance(ending, DryRun) else _result(ending, reporter)


def _result(ending: publish.Published, reporter: ProgressReporter) -> Result:
    results = ending.results
    if ending.failure:
        reporter.warn(ending.failure)
    if ending.stop:
        reporter.warn(f"Stopped early: {ending.stop}")
    else:  # The terminal shows what is missing, and a caller must hear of it too.
        for sentence in results.caveats.missing:
            reporter.warn(sentence)
    return Result(
        ending.folder,
        results.improvement.is_finished if results.improvement else ending.stop is None,
        exports.total_cost(results),
        shipping.decision(results),
        exports.verdict_text(results),
        exports.ranking_frame(results),
        exports.answers_frame(results),
        exports.reviews_frame(results),
        tuple(reporter.warnings),
        gate=gate_report.as_json(results.gate) if results.gate else None,
        improvement=improvement.as_json(results),
        shown=overview.for_a_notebook(results),
    )


def _dry_result(ending: DryRun, reporter: ProgressReporter) -> Result:
    rows = [(row.model.name, row.calls, *(row.cost or (None,) * 3)) for row in ending.estimate.models]
    estimate = pd.DataFrame(rows, columns=["model", "calls", "low", "expected", "high"]).set_index("model")
    verdict, empty = "This was a dry run: no model was called.", pd.DataFrame()
    return Result(None, False, 0.0, {}, verdict, empty, empty, empty, tuple(reporter.warnings), estimate)
