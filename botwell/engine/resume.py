"""`resume`: finishes a stored run, with any models or questions that are added to it."""

from collections.abc import Sequence
from dataclasses import replace

from botwell.engine.contestants import with_baseline, with_models
from botwell.engine.execute import Conclusion, DryRun, check_run, finish
from botwell.engine.gate import with_gate_files, with_stored_files
from botwell.engine.resolver import ModelResolver
from botwell.engine.sources import (
    RefusalError,
    changed_files,
    check_servers,
    resolver_for_run,
    with_command,
    with_options,
)
from botwell.engine.spec import RunSpec
from botwell.engine.stored import chosen_folder, own_folder, read_run
from botwell.errors import InputError
from botwell.policies import POLICIES
from botwell.record import Run, Setup
from botwell.scheduler.progress import ProgressReporter
from botwell.store.folders import RunFolder
from botwell.wording import listed


def resume_run(spec: RunSpec, reporter: ProgressReporter) -> Conclusion:
    path = chosen_folder(spec)
    folder = own_folder(path)
    with folder.locked():
        before = read_run(folder)
        if before.setup.origin != "run":
            raise InputError(
                f"{path} is an {before.setup.origin}, which cannot be resumed. Name a run's folder."
            )
        if (spec.junit or spec.summary) and not before.setup.settings.skips_unchanged:
            raise InputError(f"{path} is not a gate's run, so leave --junit and --summary out.")
        spec = with_stored_files(spec, before.setup)
        return with_gate_files(spec, lambda: _resume(folder, before, spec, reporter))


def _resume(folder: RunFolder, before: Run, spec: RunSpec, reporter: ProgressReporter) -> Conclusion:
    if before.setup.settings.policy == "gate" and (changed := changed_files(before.setup)):
        raise RefusalError(f"{listed(changed)} changed after this gate began, so start a new gate.")
    resolver = resolver_for_run(before.setup, spec, reporter)
    setup = extended(before, spec, resolver, reporter)
    check_servers(setup.models, spec, only_keyed=True)
    # The work was agreed to when the run began, at that day's prices.
    is_same = (setup.jobs, setup.models) == (before.setup.jobs, before.setup.models)
    checked = check_run(Run(setup, before.calls), spec, reporter, agreed=is_same and not spec.max_tokens)
    if isinstance(checked, DryRun):
        return checked
    folder.save(checked)
    return finish(folder, checked, spec, resolver, reporter)


def extended(run: Run, spec: RunSpec, resolver: ModelResolver, reporter: ProgressReporter) -> Setup:
    """Returns the setup with what the spec adds or changes, and at today's prices, which the budget needs."""
    if not set(spec.check) <= set(run.setup.sources.get("check", spec.check)):
        raise InputError(
            "A resume keeps the run's checks. To mark its answers by others, use `regrade --check`."
        )
    old = run.setup if spec.dry_run else resolver.code.for_resume(run)
    setup = replace(old, settings=with_options(old.settings, spec))
    if spec.add_models:
        setup = _with_added(setup, spec.add_models, resolver, reporter)
    setup = with_baseline(setup, spec.baseline)
    if spec.questions or spec.add_models:
        setup = POLICIES[setup.settings.policy].extend(Run(setup, run.calls), spec.questions, reporter)
        if (setup.jobs, setup.settings.most_questions) == (old.jobs, old.settings.most_questions):
            reporter.warn("The run already has those models and questions, so nothing is added.")
    recorded = with_command(setup, replace(spec, check=()))
    # The reports repeat only the commands that changed the run.
    commands = old.commands if setup == old else recorded.commands
    return resolver.repriced(replace(recorded, commands=commands, stop=None))


def _with_added(
    setup: Setup, names: Sequence[str], resolver: ModelResolver, reporter: ProgressReporter
) -> Setup:
    """An added model answers with each of the run's --system prompts, and grades if the others do."""
    answering = [c for c in setup.contestants if c.model and c.model not in setup.apps]
    systems = {contestant.label: contestant.system for contestant in answering if contestant.label}
    # A stored model lacks the parameters of its answers, which a judge that now answers too must get.
    entries = {(entry.name, entry.model_id): entry for entry in resolver.entries}
    models = [
        entries.get((model.name, model.model_id), model) for model in resolver.named(names, setup.models)
    ]
    peers_grade = answering and all(contestant.model in setup.graders for contestant in answering)
    setup = with_models(setup, resolver, models, models if peers_grade else (), systems)
    if resolver.left_out:
        raise InputError("A model to add is not available, so the run is unchanged. Name another.")
    if (player := setup.settings.user_model) in [model.name for model in models]:
        reporter.warn(f"{player} plays the user and now also competes, which may favour it.")
    return setup
