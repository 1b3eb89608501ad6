"""How hard a model thinks when it grades. `reasoning` is what OpenRouter's catalogue says of its thinking."""

from dataclasses import replace
from typing import Any

from botwell.loose_json import dig
from botwell.record import OPENROUTER, Model

_FIELDS = {"reasoning", "reasoning_effort"}
_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


def with_calmer_grading(model: Model, reasoning: Any) -> Model:
    """An effort that the user gave stands."""
    if _FIELDS & {*model.params, *model.grading_params}:
        return model
    return replace(model, grading_params=_calmer(reasoning) | model.grading_params)


def with_lowest_effort(model: Model, reasoning: Any) -> Model:
    """An effort that the user gave for reviews stands."""
    on_openrouter = model.server == OPENROUTER
    chosen = {name: value for name, value in model.grading_params.items() if name in _FIELDS}
    # Asking for any effort would wake a model that thinks only on request.
    is_asleep = dig(reasoning, "default_enabled") is False and _FIELDS.isdisjoint(model.params)
    effort = _lowest(reasoning, may_guess=on_openrouter)
    if effort is None or is_asleep or chosen not in ({}, _calmer(reasoning)):
        return model
    is_flat = not on_openrouter or "reasoning_effort" in model.params
    lowest = {"reasoning_effort": effort} if is_flat else {"reasoning": {"effort": effort}}
    return replace(model, grading_params=model.grading_params | lowest)


def _calmer(reasoning: Any) -> dict[str, Any]:
    """A lower effort, where the default could spend nearly the whole token limit on thought."""
    supported = dig(reasoning, "supported_efforts")
    if dig(reasoning, "default_effort") in ("xhigh", "max") and isinstance(supported, list):
        for effort in ("medium", "high"):
            if effort in supported:
                return {"reasoning": {"effort": effort}}
    return {}


def _lowest(reasoning: Any, *, may_guess: bool) -> str | None:
    """Where no efforts are listed, OpenRouter maps a guess to the nearest that the model has."""
    supported = dig(reasoning, "supported_efforts")
    if not isinstance(supported, list):
        supported = ["none", "low"] if may_guess and reasoning else []
    allowed = _EFFORTS[1:] if dig(reasoning, "mandatory") else _EFFORTS
    return next((effort for effort in allowed if effort in supported), None)
