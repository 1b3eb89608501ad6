"""`resume`: finishes a stored run, with any models or questions that are added to it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from botwell.engine.contestants import find_contestant, with_models
from botwell.engine.derived import resolver_beside
from botwell.engine.execute import DryRun, Finished, check_run, finish
from botwell.engine.gate_files import gate_file_sources, with_gate_files, with_stored_files
from botwell.engine.publish import check_output
from botwell.engine.resolver import ModelResolver
from botwell.engine.sources import RefusalError, changed_files, check_keyed_servers
from botwell.engine.spec import RunSpec, with_command, with_limits
from botwell.engine.stored import read_run
from botwell.errors import InputError
from botwell.policies import POLICIES
from botwell.record import Model, Run, Setup
from botwell.scheduler.progress import ProgressReporter
from botwell.store.folders import SETUP_FILE, RunFolder, open_folder
from botwell.wording import listed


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
        if (spec.junit or spec.summary) and not before.setup.settings.skips_unchanged:
            raise InputError(f"{path} is not a gate's run, so leave --junit and --summary out.")
        spec = with_stored_files(spec, before.setup)
        return with_gate_files(spec, lambda: _resume(folder, before, spec, added, reporter))


def _resume(
    folder: RunFolder, before: Run, spec: RunSpec, added: Sequence[str], reporter: ProgressReporter
) -> DryRun | Finished:
    if before.setup.settings.policy == "gate" and (changed := changed_files(before.setup)):
        raise RefusalError(f"{listed(changed)} changed after this gate began, so start a new gate.")
    resolver = resolver_beside(before.setup, spec, reporter)
    setup = extended(before, spec, added, resolver, reporter)
    check_keyed_servers(setup.models, spec)
    # The work was agreed to when the run began, at that day's prices.
    is_same = (setup.jobs, setup.models) == (before.setup.jobs, before.setup.models)
    agreed = spec.yes or (is_same and not spec.max_tokens)
    checked = check_run(Run(setup, before.calls), spec, reporter, agreed=agreed)
    if isinstance(checked, DryRun):
        return checked
    setup = replace(checked, sources=setup.sources | gate_file_sources(spec))
    folder.save(setup)
    return finish(folder, setup, spec, resolver, reporter)


def extended(
    run: Run, spec: RunSpec, added: Sequence[str], resolver: ModelResolver, reporter: ProgressReporter
) -> Setup:
    """Returns the setup with what the spec adds or changes, and at today's prices, which the budget needs."""
    if not set(spec.check) <= set(run.setup.sources.get("check", spec.check)):
        raise InputError(
            "A resume keeps the run's checks. To mark its answers by others, use `regrade --check`."
        )
    spec = replace(spec, check=())
    if not spec.dry_run:
        run = Run(resolver.code.for_resume(run), run.calls)
    setup = replace(run.setup, settings=with_limits(run.setup.settings, spec))
    if added:
        setup = _with_added(setup, resolver.named(added, setup.models), resolver)
        player = setup.settings.user_model
        if any(new.model == player for new in setup.contestants if new not in run.setup.contestants):
            reporter.warn(f"{player} plays the user and now also competes, which may favour it.")
    if spec.baseline:
        setup = replace(
            setup, settings=replace(setup.settings, baseline=find_contestant(setup, spec.baseline))
        )
    if spec.questions or added:
        setup = POLICIES[setup.settings.policy].widened(Run(setup, run.calls), spec.questions, reporter)
        if (setup.jobs, setup.settings.most_questions) == (run.setup.jobs, run.setup.settings.most_questions):
            reporter.warn("The run already has those models and questions, so nothing is added.")
    if setup != run.setup:
        setup = with_command(setup, spec)
    return replace(
        setup, models=resolver.repriced(setup.models, capped=setup.settings.budget is not None), stop=None
    )


def _with_added(setup: Setup, models: list[Model], resolver: ModelResolver) -> Setup:
    """An added model answers with each of the run's --system prompts, and grades if the others do."""
    answering = [c for c in setup.contestants if c.model and c.model not in setup.apps]
    systems = {contestant.label: contestant.system for contestant in answering if contestant.label}
    # A stored model lacks the parameters of its answers, which a judge that now answers too must get.
    entries = {(entry.name, entry.model_id): entry for entry in resolver.entries}
    models = [entries.get((model.name, model.model_id), model) for model in models]
    peers_grade = bool(answering) and {contestant.model for contestant in answering} <= set(setup.graders)
    setup = with_models(setup, resolver, models, models if peers_grade else (), systems)
    if resolver.left_out:
        raise InputError("A model to add is not available, so the run is unchanged. Name another.")
    return setup
