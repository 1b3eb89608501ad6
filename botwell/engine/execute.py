"""Carries out a run: checks it, and then makes its calls round by round, as its policy assigns them."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace

from botwell.engine import preflight
from botwell.engine.publish import Published, publish
from botwell.engine.resolver import ModelResolver
from botwell.engine.sources import with_command
from botwell.engine.spec import RunSpec
from botwell.engine.stored import read_run
from botwell.errors import BotwellError, InputError
from botwell.grading.python import sandbox
from botwell.models.prices import charge
from botwell.policies import POLICIES
from botwell.policies.base import Progress
from botwell.policies.extras import with_review_summaries
from botwell.providers.base import Provider
from botwell.providers.servers import connect
from botwell.record import Model, Run, Setup, Stop
from botwell.scheduler.forecast import Estimate
from botwell.scheduler.progress import ProgressReporter
from botwell.scheduler.scheduler import Scheduler, Workers
from botwell.store.cache import Cache
from botwell.store.folders import JOURNAL_FILE, RunFolder, create_folder
from botwell.store.journal import Recorder
from botwell.wording import dollars, sentence

_APP_TRIALS = 3


@dataclass(frozen=True)
class DryRun:
    run: Run
    estimate: Estimate


# This is what a command that calls models returns.
Conclusion = DryRun | Published


def launch(run: Run, spec: RunSpec, resolver: ModelResolver, reporter: ProgressReporter) -> Conclusion:
    """Checks, stores and finishes a new run. Any calls that it already has were supplied, and cost it nothing."""
    run = resolver.code.for_new_run(run, reporter)
    setup = check_run(run, spec, reporter)
    if isinstance(setup, DryRun):
        return setup
    folder = create_folder(Run(setup, run.calls), spec.into)
    with folder.locked():
        return finish(folder, setup, spec, resolver, reporter)


def launch_derived(
    run: Run, spec: RunSpec, resolver: ModelResolver, reporter: ProgressReporter
) -> Conclusion:
    """Launches a gate or a regrade, whose stored models have yet to get today's prices and their first round."""
    preflight.check_questions(run.setup, reporter)
    draft = Run(resolver.repriced(with_command(run.setup, spec)), run.calls)
    return launch(
        Run(POLICIES[run.setup.settings.policy].first_round(draft), run.calls), spec, resolver, reporter
    )


def check_run(run: Run, spec: RunSpec, reporter: ProgressReporter, *, agreed: bool = False) -> DryRun | Setup:
    """Checks the keys, the privacy and the cost before any call. Returns the setup to store, or a dry run's result."""
    setup = run.setup
    if max(spec.max_latency or 0, spec.max_first_token or 0) >= setup.settings.timeout:
        raise InputError(
            "Give a --timeout above --max-latency and --max-first-token, or slow answers cannot be measured."
        )
    if any(question.suite for question in setup.questions):
        sandbox.prepare(reporter.say, build=not spec.dry_run)
    if not spec.dry_run:
        connect(setup.models)
        preflight.check_keys(setup.models)
    left = preflight.work_left(run)
    preflight.check_privacy(setup, [row.model for row in preflight.may_be_called(run, left)], reporter)
    preflight.check_budget(run, left, reporter)
    if spec.dry_run:
        return DryRun(run, left)
    reporter.say(preflight.summary(run, left))
    if setup.privacy != "any":  # Runs that are derived from this one then keep its protection.
        setup = setup.with_settings(privacy=setup.privacy)
    return setup if agreed or spec.yes else preflight.with_consent(setup, left, reporter)


def finish(
    folder: RunFolder, setup: Setup, spec: RunSpec, resolver: ModelResolver, reporter: ProgressReporter
) -> Published:
    """Makes a stored run's calls, and writes its reports."""
    reporter.alternatives = lambda name: resolver.alternatives(setup.models_by_name[name])
    providers = connect(setup.models) | resolver.code.providers
    run, stop = execute(folder, reporter, providers, reprice=lambda model: resolver.priced_anew(setup, model))
    if stop:
        _refuse_if_nothing_works(run, stop, folder)
    if not stop and not run.setup.assignments:
        raise BotwellError(
            f"The models wrote no usable question, as {folder.path / JOURNAL_FILE} shows. "
            "Describe the task in other words, name other --models, or give your own --prompts."
        )
    billed, budget = reporter.spent, setup.settings.budget
    if budget is not None and billed > budget:
        reporter.warn(f"This run has been billed {dollars(billed)}, above its budget of {dollars(budget)}.")
    return publish(run, folder, spec, reporter)


def _refuse_if_nothing_works(run: Run, stop: Stop, folder: RunFolder) -> None:
    """Raises an error where the key, the app or the models failed before any answer. There is nothing to report."""
    made = [call for call in run.calls if not call.supplied]
    has_answers = any(call.phase != "other" and (call.text or charge(call)) for call in made)
    if stop.cause not in ("too_few", "bad_key", "app") or has_answers:
        return
    is_temporary = any(
        call.error.kind not in ("gone", "not_private", "rejected") for call in made if call.error
    )
    kind = BotwellError if stop.cause == "too_few" and is_temporary else InputError
    error = kind(
        f"{sentence(str(stop))} No answer was paid for. Once that is fixed: {run.setup.resume_command(folder.path)}"
    )
    error.in_brief = stop.in_brief
    raise error


def execute(
    folder: RunFolder,
    reporter: ProgressReporter,
    providers: Mapping[str, Provider],
    workers: Workers | None = None,
    reprice: Callable[[Model], Model] = lambda model: model,
) -> tuple[Run, Stop | None]:
    """Makes the calls that are due, and returns the run and any early stop. The caller holds the folder's lock."""
    run = read_run(folder)
    reporter.spent = sum(call.cost or 0.0 for call in run.calls if not (call.cached or call.supplied))
    with (
        closing(folder.journal()) as journal,
        closing(Cache(reporter.warn, enabled=run.setup.settings.use_cache)) as cache,
    ):
        recorder = Recorder(run, journal)
        scheduler = Scheduler(run.setup, providers, recorder, cache, reporter, workers, reprice)
        with closing(scheduler), reporter.calling(folder.path, run.setup, scheduler.interrupt):
            setup, stop = _run_rounds(
                run.setup, folder, scheduler, recorder, reporter, workers.now if workers else time.monotonic
            )
        for provider in providers.values():
            provider.close()
    setup = replace(setup, stop=stop)
    if fault := _save(folder, setup):
        reporter.warn(f"Cannot update {folder.path}: {fault.detail}.")
    return Run(setup, tuple(sorted(recorder.calls, key=lambda call: call.number))), stop


def _run_rounds(
    setup: Setup,
    folder: RunFolder,
    scheduler: Scheduler,
    recorder: Recorder,
    reporter: ProgressReporter,
    now: Callable[[], float],
) -> tuple[Setup, Stop | None]:
    """Runs the assigned jobs, and then those that the policy adds, until it adds none."""
    policy = POLICIES[setup.settings.policy]
    following, durations = setup, list[float]()
    while True:
        started = now()
        if stop := _try_apps(following, scheduler, recorder):
            return following, stop
        scheduler.run(following)
        setup = replace(following, models=scheduler.models)
        durations.append(now() - started)
        progress = Progress(frozenset(scheduler.failed), tuple(durations), scheduler.unfinished)
        run, stop = Run(setup, recorder.calls), scheduler.stop
        if not scheduler.may_go_on:
            return setup, scheduler.stop
        decide = policy.after_budget_stop if stop else policy.next_round
        following = decide(run, progress, reporter)
        if following == setup:
            break
        if fault := _save(folder, following):  # It is saved first, so a resume never decides again.
            return setup, fault
        if scheduler.stop == stop:  # An interrupt may have come meanwhile.
            scheduler.stop = None
    return (setup, stop) if stop else _sum_up_reviews(run, folder, scheduler)


def _sum_up_reviews(run: Run, folder: RunFolder, scheduler: Scheduler) -> tuple[Setup, Stop | None]:
    """Has the leaders' reviews summed up. The verdict is whole without that, so only an interrupt counts as a stop."""
    setup = with_review_summaries(run, scheduler.failed)
    if setup == run.setup:
        return setup, None
    if fault := _save(folder, setup):
        return run.setup, fault
    scheduler.run(setup)
    unfinished, stop = scheduler.unfinished, scheduler.stop
    setup = replace(setup, jobs=tuple(job for job in setup.jobs if job not in unfinished))
    return setup, stop if stop and stop.cause == "interrupt" else None


def _try_apps(setup: Setup, scheduler: Scheduler, recorder: Recorder) -> Stop | None:
    """Has each app give one answer before any other is paid for. Returns why to stop, if its first few all fail."""
    for app in setup.apps:
        answers = [job for job in setup.jobs_of("essay") if job.model == app]
        # Those that were tried least come first, so that a resume tries others.
        answers.sort(key=lambda job: len(recorder.ledger.attempts(job.key())))
        for job in answers[:_APP_TRIALS]:
            if app in recorder.ledger.answered or scheduler.stop:
                break
            openings = (opening for opening in setup.jobs_of("opening") if opening.question == job.question)
            scheduler.run(replace(setup, jobs=(*openings, job)).with_settings(verify=False))
        failed = [(call, call.error) for call in recorder.calls if call.model == app and call.error]
        if failed and app not in recorder.ledger.answered and not scheduler.stop:
            for call, error in failed:  # They do not count as Fs, so a resume asks again.
                recorder.amend(replace(call, error=replace(error, final=False)))
            return Stop("app", f"{app} all failed: {failed[-1][1]}")
    return None


def _save(folder: RunFolder, setup: Setup) -> Stop | None:
    try:
        folder.save(setup)
    except OSError as error:
        return Stop("disk", error.strerror or str(error))
    return None
