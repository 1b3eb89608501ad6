"""How hard a model thinks, and how to ask each server for that."""

from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from botwell.loose_json import clean, dig
from botwell.models.vendors import VENDORS
from botwell.record import OPENROUTER, Model

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
EFFORT_FIELDS = ("reasoning", "reasoning_effort", "thinking", "output_config")
# Their token limit bounds the answer alone, and not the thinking before it.
_UNBOUNDED_MAKERS = ("x-ai", "qwen")
_UNBOUNDED_HOSTS = ("api.x.ai", "aliyuncs.com")


def with_efforts(model: Model, reasoning: Any) -> Model:
    """`reasoning` is what OpenRouter's catalogue says of the model's thinking."""
    vendor, supported = VENDORS.get(model.vendor), dig(reasoning, "supported_efforts")
    if not isinstance(supported, list):  # OpenRouter maps a guess to the nearest that the model has
        supported = ["none", "low", "medium"] if reasoning and model.server == OPENROUTER else []
    if vendor and reasoning:
        supported = [*(vendor.efforts or supported), *(["none"] if vendor.no_thinking else [])]
    allowed = EFFORTS[1:] if dig(reasoning, "mandatory") else EFFORTS
    is_off = dig(reasoning, "default_enabled") is False
    return replace(
        model,
        reasons=bool(reasoning),
        efforts=tuple(effort for effort in allowed if effort in supported),
        default_effort="none" if is_off else clean(dig(reasoning, "default_effort")),
    )


def effort_params(model: Model, wanted: str) -> dict[str, Any]:
    """The request's fields for the lowest effort from `wanted` up that the model has. Empty where it needs none."""
    effort = next((each for each in model.efforts if EFFORTS.index(each) >= EFFORTS.index(wanted)), None)
    # Asking for any effort would wake a model that thinks only on request.
    if effort is None or wanted == model.default_effort == "none":
        return {}
    vendor = VENDORS.get(model.vendor)
    if vendor is None:
        return {"reasoning": {"effort": effort}}
    if effort == "none" and vendor.no_thinking:
        return vendor.no_thinking
    return {vendor.effort_in: {"effort": effort}} if vendor.effort_in else {"reasoning_effort": effort}


def grading_fields(model: Model, wanted: str | None) -> dict[str, Any]:
    """Those of a request to grade at that effort. An effort that the user chose stands.

    With none wanted, only a default that could spend nearly the whole token limit on thought is lowered.
    """
    if wanted is None and model.default_effort in ("xhigh", "max"):
        wanted = next((effort for effort in ("medium", "high") if effort in model.efforts), None)
    if wanted is None or any(field in model.grading_params for field in EFFORT_FIELDS):
        return model.grading_params
    return effort_params(model, wanted) | model.grading_params


def effort_of(model: Model, params: dict[str, Any]) -> str | None:
    """The effort that a request with these fields gets, where that is known."""
    if model.reasons is False or dig(params, "reasoning", "enabled") is False:
        return "none"
    if dig(params, "thinking", "type") == "disabled":
        return "none"
    asked = (
        params.get("reasoning_effort"),
        dig(params, "reasoning", "effort"),
        dig(params, "output_config", "effort"),
    )
    if effort := next(filter(None, asked), None):
        return str(effort).casefold()
    is_woken = model.default_effort == "none" and any(field in params for field in EFFORT_FIELDS)
    return None if is_woken else model.default_effort


def thinks_past_limit(model: Model) -> bool:
    if model.server == OPENROUTER:
        return model.maker in _UNBOUNDED_MAKERS and model.reasons is not False
    return (urlsplit(model.server).hostname or "").endswith(_UNBOUNDED_HOSTS)
