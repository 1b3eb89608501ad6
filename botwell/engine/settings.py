"""From a spec to a run's settings."""

from dataclasses import replace

from botwell.analysis.quotients.schemes import SCHEMES
from botwell.engine.spec import RunSpec
from botwell.errors import InputError
from botwell.policies import POLICIES
from botwell.record import Settings

_DEMO_TOKENS = 160
_DEMO_QUESTIONS = 4


def with_scoring(settings: Settings, spec: RunSpec) -> Settings:
    """The settings, with those that the spec gives and that change no call."""
    quotient = spec.quotient or settings.quotient
    weights = spec.weights or (settings.weights if quotient == settings.quotient else None)
    SCHEMES[quotient].shares(weights)
    return replace(
        settings,
        quotient=quotient,
        weights=weights,
        quotient_asked=settings.quotient_asked or bool(spec.quotient or spec.weights),
        margin=settings.margin if spec.margin is None else spec.margin,
        max_latency=spec.max_latency or settings.max_latency,
        max_cost=settings.max_cost if spec.max_cost is None else spec.max_cost,
    )


def with_limits(settings: Settings, spec: RunSpec) -> Settings:
    """The settings, with those that the spec gives and a resume may change."""
    if spec.max_latency and spec.max_latency >= (spec.timeout or settings.timeout):
        raise InputError("Give a --timeout above --max-latency, or slow answers cannot be measured.")
    return replace(
        with_scoring(settings, spec),
        budget=settings.budget if spec.budget is None else spec.budget,
        max_tokens=spec.max_tokens or settings.max_tokens,
        use_cache=settings.use_cache and not spec.no_cache,
        concurrency=spec.concurrency or settings.concurrency,
        timeout=spec.timeout or settings.timeout,
        attempts=settings.attempts if spec.max_retries is None else max(1, spec.max_retries),
        explain=(settings.explain or spec.explain) and not spec.no_explain and settings.reviews,
    )


def new_settings(spec: RunSpec) -> Settings:
    scheme, defaults = SCHEMES[spec.quotient or "classic"], POLICIES[spec.policy].defaults
    usual_questions = _DEMO_QUESTIONS if spec.is_demo else None
    settings = replace(
        defaults,
        graders_per_essay=None if spec.graders == "all" else spec.graders or defaults.graders_per_essay,
        self_grading=spec.self_grading or scheme.self_grading,
        ask_identity=scheme.asks_identity,
        audit=spec.audit,
        notes=(defaults.notes or spec.notes) and not (spec.no_notes or spec.no_reviews),
        reviews=not spec.no_reviews,
        settles_disputes=defaults.settles_disputes and not spec.no_reviews,
        efforts=tuple(dict.fromkeys(spec.effort)),
        max_turns=spec.max_turns or defaults.max_turns,
        seed=spec.seed,
        max_tokens=_DEMO_TOKENS if spec.is_demo else None,
        verify=not spec.skip_verification,
        free=spec.free and not spec.models,
        task=spec.task,
        writes_questions=spec.writes_questions,
        most_questions=spec.questions if isinstance(spec.questions, int) else usual_questions,
        choose_graders=defaults.choose_graders and not (spec.judges or spec.no_reviews),
    )
    return with_limits(settings, spec)
