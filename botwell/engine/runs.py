"""A whole run, new or resumed: check it, make its calls, and write its reports."""

import shlex
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from botwell.engine import preflight
from botwell.engine.execute import execute
from botwell.engine.extend import extended, on_the_same_server
from botwell.engine.prepare import prepare
from botwell.engine.publish import Published, check_output, load_reports, publish
from botwell.engine.resolver import ModelResolver
from botwell.engine.spec import RunSpec
from botwell.engine.stored import read_run
from botwell.errors import BotwellError, InputError
from botwell.models.prices import charge
from botwell.policies import POLICIES
from botwell.providers.servers import connect, traits_of
from botwell.record import Run, Setup, Stop
from botwell.scheduler.forecast import Estimate
from botwell.scheduler.progress import ProgressReporter
from botwell.store.folders import JOURNAL_FILE, SETUP_FILE, RunFolder, create_folder, open_folder
from botwell.wording import dollars, sentence

_LULL_SECONDS = 0.2


@dataclass(frozen=True)
class DryRun:
    run: Run
    estimate: Estimate


@dataclass(frozen=True)
class Finished:
    run: Run
    stop: Stop | None  # why it ended early, if it did
    reports: Published


def start(spec: RunSpec, reporter: ProgressReporter) -> DryRun | Finished:
    check_output(spec.output)
    resolver = ModelResolver(spec, reporter)
    return launch(prepare(spec, reporter, resolver), spec, resolver, reporter)


def launch(run: Run, spec: RunSpec, resolver: ModelResolver, reporter: ProgressReporter) -> DryRun | Finished:
    """Takes a run that has no folder yet to its reports."""
    if dry_run := _preflight(run, spec, reporter, agreed=spec.yes):
        return dry_run
    folder = create_folder(run, spec.into)
    with folder.locked():
        return _finish(folder, run.setup, spec, resolver, reporter)


def resume(path: Path, spec: RunSpec, added: Sequence[str], reporter: ProgressReporter) -> DryRun | Finished:
    folder = open_folder(path)
    if folder is None:
        raise InputError(
            f"{path} holds no run to resume: its {SETUP_FILE}, or the aggregate folder beside it, is missing."
        )
    check_output(spec.output)
    with folder.locked():
        before = read_run(folder)
        if before.setup.origin != "run":
            raise InputError(
                f"{path} is an {before.setup.origin}, which cannot be resumed. Name a run's folder."
            )
        resolver = ModelResolver(on_the_same_server(before.setup, spec), reporter)
        setup = extended(before, spec, added, resolver, reporter)
        # The work was agreed to when the run began, at that day's prices.
        is_same = (setup.jobs, setup.models) == (before.setup.jobs, before.setup.models)
        agreed = spec.yes or (is_same and not spec.max_tokens)
        if dry_run := _preflight(Run(setup, before.calls), spec, reporter, agreed=agreed):
            return dry_run
        folder.save(setup)
        return _finish(folder, setup, spec, resolver, reporter)


def _preflight(run: Run, spec: RunSpec, reporter: ProgressReporter, *, agreed: bool) -> DryRun | None:
    if not spec.dry_run:
        connect(run.setup.models)
        preflight.check_keys(run.setup.models)
    left = preflight.work_left(run)
    preflight.check_budget(run, left, reporter)
    if spec.dry_run:
        return DryRun(run, left)
    reporter.say(preflight.summary(run, left))
    preflight.approve(run, left, reporter, agreed=agreed)
    return None


def _finish(
    folder: RunFolder, setup: Setup, spec: RunSpec, resolver: ModelResolver, reporter: ProgressReporter
) -> Finished:
    models = {model.name: model for model in setup.models}
    reporter.alternatives = lambda name: resolver.alternatives(models[name])
    with _loading_reports(setup, spec, reporter):
        run, stop = execute(
            folder, reporter, connect(setup.models) | resolver.code.providers, reprice=resolver.priced_anew
        )
    made = [call for call in run.calls if not call.supplied]
    has_answers = any(call.phase != "other" and (call.text or charge(call)) for call in made)
    if stop and stop.cause in ("too_few", "bad_key", "app") and not has_answers:
        is_input = stop.cause != "too_few" or all(
            c.error.kind in ("gone", "rejected") for c in made if c.error
        )
        raise (InputError if is_input else BotwellError)(
            f"{sentence(str(stop))} No answer was paid for. "
            f"Once that is fixed: botwell resume {shlex.join([folder.path.as_posix(), *setup.code_flags])}"
        )
    if not stop and not run.setup.assignments:
        raise BotwellError(
            f"The models wrote no usable question, as {folder.path / JOURNAL_FILE} shows. "
            "Describe the task in other words, name other --models, or give your own --prompts."
        )
    billed, budget = reporter.spent, setup.settings.budget
    if budget is not None and billed > budget:
        reporter.warn(f"This run has been billed {dollars(billed)}, above its budget of {dollars(budget)}.")
    return Finished(run, stop, publish(run, folder, spec, reporter))


@contextmanager
def _loading_reports(setup: Setup, spec: RunSpec, reporter: ProgressReporter) -> Iterator[None]:
    """The reports' libraries take a second or two to load, which is free in a lull between replies."""
    is_over = threading.Event()

    def load_in_a_lull() -> None:
        seen = None
        while not is_over.wait(_LULL_SECONDS):
            if seen == reporter.calls_ended > 0:
                return load_reports(not spec.no_charts)
            seen = reporter.calls_ended
        return None

    loader, settings = threading.Thread(target=load_in_a_lull), setup.settings
    # Two threads must not import one library, as an in-process model or a policy that analyses would.
    analyses = POLICIES[settings.policy].follows_ranking or settings.explain
    if not analyses and not any(traits_of(model).loads_libraries for model in setup.models):
        loader.start()
    try:
        yield
    finally:
        is_over.set()
        if loader.is_alive():
            loader.join()
