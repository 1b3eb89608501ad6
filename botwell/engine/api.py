"""The work behind the public Python functions, and the result that they return."""

import reprlib
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import pandas as pd

from botwell.analysis.results import analyse
from botwell.engine import approve as approving
from botwell.engine import gate as gating
from botwell.engine import improve as improving
from botwell.engine import option_values, prepare
from botwell.engine import rate as rating
from botwell.engine import regrade as regrading
from botwell.engine import resume as resuming
from botwell.engine.compare import Compared as Compared
from botwell.engine.compare import compared
from botwell.engine.execute import DryRun, Finished
from botwell.engine.gate_files import write_refusal
from botwell.engine.spec import (
    APPROVE_OPTIONS,
    COMPARE_OPTIONS,
    IMPROVE_OPTIONS,
    OPTIONS,
    RATE_OPTIONS,
    REGRADE_OPTIONS,
    RESUME_OPTIONS,
    RUN_OPTIONS,
    RunSpec,
    make_spec,
)
from botwell.engine.stored import latest_folder, open_to_read
from botwell.errors import InputError
from botwell.models.environment import load_env_file
from botwell.record import Setup
from botwell.reports import exports, improvement, shipping
from botwell.reports import gate as gate_report
from botwell.reports.document import Block
from botwell.reports.page.build import as_html
from botwell.reports.sections import overview
from botwell.scheduler.progress import ProgressReporter

Options = Mapping[str, Any]
Say = Callable[[str], None]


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
        """A notebook shows this. Its maths renderer would take two prices for a formula."""
        estimate = "" if self.estimate is None else self.estimate.to_html()
        return f'<div class="tex2jax_ignore mathjax_ignore">{as_html(self.shown or [self.verdict])}{estimate}</div>'


class _Interruptible(ProgressReporter):
    """Passes an interrupt on to the run, even one that comes before its first call."""

    def __init__(self, say: Say) -> None:
        super().__init__(say)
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


def run(policy: Literal["classic", "race"], options: Options, say: Say) -> Result:
    spec = _spec("pick" if policy == "race" else "run", options, ("task", *RUN_OPTIONS))
    return _run_in_thread(partial(prepare.start, replace(spec, policy=policy)), say)


def improve(options: Options, say: Say) -> Result:
    spec = _spec("improve", options, ("task", *IMPROVE_OPTIONS))
    return _run_in_thread(partial(improving.improve, spec), say)


def gate(options: Options, say: Say) -> Result:
    try:
        spec = _spec("gate", options, OPTIONS)
    except InputError as error:
        write_refusal(options, error)
        raise
    return _run_in_thread(partial(gating.gate, spec), say)


def approve(directory: object, to: object, options: Options, say: Say) -> Path:
    spec = _spec("approve", options, APPROVE_OPTIONS)
    return approving.approve(_folder(directory, spec), _folder(to or "approved", spec), ProgressReporter(say))


def regrade(directory: object, options: Options, say: Say) -> Result:
    spec = _spec("regrade", options, REGRADE_OPTIONS, directory=directory)
    return _run_in_thread(partial(regrading.regrade, _folder(directory, spec), spec), say)


def resume(directory: object, add_models: object, options: Options, say: Say) -> Result:
    spec = _spec("resume", options, RESUME_OPTIONS, directory=directory, add_models=add_models)
    folder = _folder(directory, spec)
    adding = make_spec({"models": add_models or None})
    if adding.model_entries:
        raise InputError("add_models: give names. Put a model's entry in the models file.")
    return _run_in_thread(partial(resuming.resume, folder, spec, list(map(str, adding.models))), say)


def rate(files: object, directory: object, options: Options, say: Say) -> Result:
    if isinstance(files, pd.DataFrame):
        with TemporaryDirectory() as scratch:
            files.to_csv(file := Path(scratch, "ratings.csv"), index=False)
            return rate(file, directory, options, say)
    spec, reporter = _spec("rate", options, RATE_OPTIONS), ProgressReporter(say)
    try:
        paths = option_values.several(option_values.path, files)
    except ValueError as error:
        raise InputError(f"files: {error}.") from None
    reports = rating.rate(paths, _folder(directory, spec), spec, reporter)
    run = reports.results.run
    return _result(Finished(run, run.setup.stop, reports), reporter)


def compare(a: str, b: str, directory: object, options: Options) -> Compared:
    spec = _spec("compare", options, COMPARE_OPTIONS)
    return compared(analyse(open_to_read(_folder(directory, spec))), a, b, spec.margin)


def _spec(command: str, options: Options, taken: Collection[str], **own: object) -> RunSpec:
    """Reads the options, of which the command allows those in `taken`. `own` has its other arguments."""
    texts = {
        name: option_values.as_text_or_path(options[name])
        for name in ("rubric", "template")
        if name in options
    }
    spec = make_spec({**options, **texts}, command=command)
    if refused := [name for name in options if name in OPTIONS and name not in taken]:
        raise InputError(f"{command} does not take {refused[0]}. Leave it out.")
    given = {name: value for name, value in own.items() if value} | dict(options)
    words = (
        f"{name}={reprlib.repr(value) if name == 'prompts' else repr(value)}" for name, value in given.items()
    )
    return replace(spec, command=f"botwell.{command}({', '.join(words)})")


def _folder(directory: object, spec: RunSpec) -> Path:
    try:
        return latest_folder(spec.into) if directory is None else option_values.path(directory)
    except ValueError as error:
        raise InputError(f"directory: {error}.") from None


def _run_in_thread(start: Callable[[ProgressReporter], DryRun | Finished], say: Say) -> Result:
    """Runs a command on a thread of its own, so that a notebook's interrupt cannot land in the middle of it."""
    load_env_file()
    reporter, pool = _Interruptible(say), ThreadPoolExecutor(1)
    work = pool.submit(start, reporter)
    pool.shutdown(wait=False)
    try:
        while not wait([work], timeout=0.2).done:  # on Windows, Ctrl-C is not seen during a wait
            pass
    except KeyboardInterrupt:
        reporter.interrupt()
    ending = work.result()
    return _dry_result(ending, reporter) if isinstance(ending, DryRun) else _result(ending, reporter)


def _result(ending: Finished, reporter: ProgressReporter) -> Result:
    results = ending.reports.results
    if ending.reports.failure:
        reporter.warn(ending.reports.failure)
    if ending.stop:
        reporter.warn(f"Stopped early: {ending.stop}")
    return Result(
        ending.reports.folder,
        ending.stop is None,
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
