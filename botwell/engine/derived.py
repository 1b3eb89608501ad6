"""Derives a new run from a stored one, for `gate` and `regrade`.

`derive_run` gives a setup with questions and settings. The command adds who answers, `with_graders` adds who grades,
and `launch_derived` assigns the work and runs it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from botwell import __version__
from botwell.engine.contestants import with_models
from botwell.engine.execute import DryRun, Finished, launch
from botwell.engine.resolver import ModelResolver
from botwell.engine.sources import check_keyed_servers
from botwell.engine.spec import RunSpec, with_command, with_limits
from botwell.engine.supplied import numbered
from botwell.errors import InputError
from botwell.policies import POLICIES
from botwell.record import (
    IN_PROCESS,
    OPENROUTER,
    TIME_FORMAT,
    Call,
    Contestant,
    Domain,
    Model,
    Run,
    Settings,
    Setup,
)
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import listed


def derive_run(before: Settings, domains: Iterable[Domain], spec: RunSpec, policy: str) -> Setup:
    """Returns a setup in which nobody takes part yet, with the old settings wherever the spec is silent.

    A budget, and whatever costs extra, is never inherited.
    """
    reviews = (before.reviews or bool(spec.judges)) and not spec.no_reviews
    per_answer = spec.graders or (None if spec.judges else before.graders_per_essay)
    settings = replace(
        before,
        policy=policy,
        reviews=reviews,
        graders_per_essay=None if per_answer == "all" else per_answer,
        self_grading=reviews and (spec.self_grading or (before.self_grading and not spec.judges)),
        repeat=spec.repeat or before.repeat,
        seed=before.seed if spec.seed is None else spec.seed,
        notes=spec.notes and reviews,
        audit=spec.audit and reviews,
        explain=False,
        budget=None,
        accepts_cost=False,
        use_cache=True,
        verify=False,  # A grader is called only once there is something to grade.
        choose_graders=False,
        most_questions=None,
    )
    started = datetime.now().strftime(TIME_FORMAT)
    return Setup(started, (), (), (), tuple(domains), (), with_limits(settings, spec), version=__version__)


def launch_derived(
    setup: Setup, calls: Sequence[Call], spec: RunSpec, resolver: ModelResolver, reporter: ProgressReporter
) -> DryRun | Finished:
    """`calls` are those that the new run takes over, and so never pays for."""
    draft = Run(with_command(setup, spec), numbered(calls))
    assigned = POLICIES[setup.settings.policy].first_round(draft)
    return launch(Run(assigned, draft.calls), spec, resolver, reporter)


def with_graders(setup: Setup, old: Run, spec: RunSpec, resolver: ModelResolver) -> Setup:
    """Adds the spec's judges, or else those who graded the old run, and puts all models at today's prices."""
    if setup.settings.reviews:
        setup = with_models(setup, resolver, (), _judges(old, spec, resolver, setup.models), {})
        if not setup.graders:
            raise InputError("No grader of that run is available. Name some with --judges.")
    elif unchecked := [question.id for question in setup.questions if not question.check]:
        raise InputError(
            f"Without reviews, checks alone decide, and there is none for {listed(unchecked)}. "
            "Add --check KIND, or name --judges."
        )
    return replace(setup, models=resolver.repriced(setup.models, capped=setup.settings.budget is not None))


def _judges(old: Run, spec: RunSpec, resolver: ModelResolver, known: Sequence[Model]) -> list[Model]:
    if spec.judges:
        return resolver.named(spec.judges, [model for model in known if not model.is_code])
    models = {model.name: model for model in (*old.setup.models, *known) if model.model_id}
    return [models[name] for name in graders_of(old) if name in models]


def graders_of(run: Run) -> list[str]:
    """Returns those who gave a grade or, where nothing needed one, all who stood ready to."""
    graded = {call.model for call in run.calls if call.key.kind == "review" and call.letter}
    return [name for name in run.setup.graders if name in graded or not graded]


def finalists(setup: Setup) -> list[Contestant]:
    """Returns a run's own contestants, without those who left its race."""
    fields = [past.contestants for past in setup.rounds if past.contestants] or [setup.authors]
    return [c for c in setup.contestants if c.name in fields[-1] and not c.written_by]


def resolver_beside(setup: Setup, spec: RunSpec, reporter: ProgressReporter) -> ModelResolver:
    """Returns what finds the models that are added to a stored run. It may ask that run's server for its list."""
    placed = on_the_same_server(setup, spec)
    if placed.base_url != spec.base_url:
        check_keyed_servers(
            [Model("its models", "", placed.base_url or OPENROUTER, placed.api_key_env)], spec
        )
    return ModelResolver(placed, reporter)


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
