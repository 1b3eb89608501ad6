"""A stored run, with what a resume adds or changes."""

from collections.abc import Sequence
from dataclasses import replace

from botwell.engine.contestants import find_contestant, with_models
from botwell.engine.history import with_command
from botwell.engine.resolver import ModelResolver
from botwell.engine.settings import with_limits
from botwell.engine.spec import RunSpec
from botwell.errors import InputError
from botwell.policies import POLICIES
from botwell.record import IN_PROCESS, OPENROUTER, Model, Run, Setup
from botwell.scheduler.progress import ProgressReporter


def on_the_same_server(setup: Setup, spec: RunSpec) -> RunSpec:
    """Unless the spec says otherwise, an added model is sought where all the others are."""
    places = {
        (model.server, model.api_key_env) for model in setup.models if not (model.vendor or model.is_code)
    }
    if len(places) != 1 or spec.base_url:
        return spec
    server, key = places.pop()
    base_url = None if server in (OPENROUTER, IN_PROCESS) else server
    return replace(spec, local=server == IN_PROCESS, base_url=base_url, api_key_env=spec.api_key_env or key)


def extended(
    run: Run, spec: RunSpec, added: Sequence[str], resolver: ModelResolver, reporter: ProgressReporter
) -> Setup:
    """At today's prices, which the budget needs."""
    if not spec.dry_run:
        resolver.code.check_serves(run.setup)
    setup = replace(run.setup, settings=with_limits(run.setup.settings, spec))
    if added:
        setup = _with_added(setup, resolver.named(added, setup.models), resolver)
        player = setup.settings.user_model
        if any(each.model == player for each in setup.contestants if each not in run.setup.contestants):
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
        setup = with_command(setup, spec, added)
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
