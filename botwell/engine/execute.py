"""One sitting of a run, new or resumed: make the calls, write the reports, say how to go on."""

import math
import shlex
import signal
import threading
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace

from botwell.cli.progress import ProgressDisplay
from botwell.engine.panel import Panel
from botwell.engine.preflight import work_left
from botwell.engine.publish import publish
from botwell.errors import BotwellError, Exit, InputError
from botwell.providers.base import Provider
from botwell.providers.servers import disconnect
from botwell.record import Failure, Run, prices
from botwell.reports.messages import tell, warn
from botwell.running.assignments import with_assignments
from botwell.running.progress import Stop
from botwell.running.scheduling.recorder import Recorder
from botwell.running.scheduling.scheduler import Scheduler
from botwell.store.cache import Cache
from botwell.store.folders import RunFolder
from botwell.wording import sentence

_STATUS = {"interrupt": Exit.INTERRUPTED, "bad_key": Exit.FAILED, "too_few": Exit.FAILED}


def sit(folder: RunFolder, providers: Mapping[str, Provider], panel: Panel, flags: Namespace) -> Exit:
    """The caller holds the folder's lock."""
    resume = f"{flags.program} resume {shlex.quote(folder.path.as_posix())}"
    run, stop = _make_calls(folder, providers, panel, resume)
    disconnect(providers.values())
    has_answers = any(call.key.kind == "essay" and (call.text or prices.charge(call)) for call in run.calls)
    if stop and stop.cause in ("too_few", "bad_key") and not has_answers:
        is_input = stop.cause == "bad_key" or all(
            c.error.kind in ("gone", "rejected") for c in run.calls if c.error
        )
        raise (InputError if is_input else BotwellError)(
            f"{sentence(str(stop))} No essay was paid for. Once that is mended: {resume}"
        )
    billed, budget = sum(call.cost or 0 for call in run.calls if not call.cached), run.setup.settings.budget
    if budget is not None and billed > budget:
        warn(
            f"This run has been billed {prices.dollars(billed)}, above its budget of {prices.dollars(budget)}."
        )
    if stop and stop.cause == "budget":
        resume += f" --budget {_enough_budget(run):g}"
    try:
        results = publish(run, folder, flags.output, not flags.no_charts)
    except BotwellError as error:
        if not stop:
            raise
        warn(str(error))
    if stop:
        tell(f"Stopped early: {sentence(str(stop))} To continue:\n  {resume}")
        return _STATUS.get(stop.cause, Exit.RESUMABLE)
    if results.caveats.missing and work_left(run).calls:
        tell(f"To try the failed calls again:\n  {resume}")
    return Exit.DONE if results.caveats.grades else Exit.FAILED


def _make_calls(
    folder: RunFolder, providers: Mapping[str, Provider], panel: Panel, resume: str
) -> tuple[Run, Stop | None]:
    run = folder.read()
    setup = run.setup
    models = {model.name: model for model in setup.models}

    def advice(model: str, failure: Failure) -> str:
        return f"{model} is left out of the remaining work: {sentence(str(failure))}{panel.alternatives(models[model])}"

    with (
        closing(folder.journal()) as journal,
        closing(Cache(warn, enabled=setup.settings.use_cache)) as cache,
        ProgressDisplay(advice) as display,
    ):
        recorder = Recorder(run, journal)
        scheduler = Scheduler(setup, providers, recorder, cache, display)
        with closing(scheduler), _gentle_interrupt(scheduler.interrupt, resume):
            scheduler.run(setup)
            # Where each essay has only a few graders, others take over from any that have failed.
            while (
                scheduler.failed
                and not scheduler.stop
                and (wider := with_assignments(setup, scheduler.failed)) != setup
            ):
                setup = wider
                folder.save(setup)
                scheduler.run(setup)
    setup = replace(setup, stopped=str(scheduler.stop) if scheduler.stop else None)
    try:
        folder.save(setup)
    except OSError as error:
        warn(f"Cannot update {folder.path}: {error.strerror}.")
    return Run(setup, tuple(sorted(recorder.calls, key=lambda call: call.number))), scheduler.stop


@contextmanager
def _gentle_interrupt(stop: Callable[[], None], resume: str) -> Iterator[None]:
    """The first Ctrl-C lets the calls in flight finish. The second is an ordinary KeyboardInterrupt."""

    def first(number: int, frame: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        stop()
        # The interrupted code may hold the lock on standard error.
        message = (
            f"Stopping: saving the calls in flight. Ctrl-C again leaves at once. To continue:\n  {resume}"
        )
        threading.Thread(target=tell, args=[message]).start()

    previous = signal.signal(signal.SIGINT, first)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _enough_budget(run: Run) -> float:
    """A total that should finish the run, in whole cents."""
    left = work_left(run)
    reserve = max((row.dearest_call or 0 for row in left.models), default=0)
    needed = sum(map(prices.charge, run.calls)) + left.known_cost[2] + 2 * reserve
    return math.ceil(100 * max(needed, 1.5 * (run.setup.settings.budget or 0))) / 100
