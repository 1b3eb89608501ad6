"""How hard a model can think, and how hard it does."""

from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from botwell.loose_json import clean, dig
from botwell.models.vendors import vendor_of
from botwell.record import OPENROUTER, Model

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
EFFORT_FIELDS = ("reasoning", "reasoning_effort", "thinking", "output_config")
# For these, the token limit bounds the answer alone, and not the thinking before it.
_UNBOUNDED_MAKERS = ("x-ai", "qwen")
_UNBOUNDED_HOSTS = ("api.x.ai", "aliyuncs.com")


def with_efforts(model: Model, reasoning: Any) -> Model:
    """Adds the efforts that the model has, from what OpenRouter's catalogue says of its `reasoning`."""
    vendor, supported = vendor_of(model), dig(reasoning, "supported_efforts")
    if not isinstance(supported, list):  # OpenRouter maps a guess to the model's nearest effort.
        supported = ["none", "low", "medium"] if reasoning and model.server == OPENROUTER else []
    if reasoning:
        supported = [*(vendor.efforts or supported), *(["none"] if vendor.can_disable_thinking else [])]
    allowed = EFFORTS[1:] if dig(reasoning, "mandatory") else EFFORTS
    is_off = dig(reasoning, "default_enabled") is False
    return replace(
        model,
        reasons=bool(reasoning),
        efforts=tuple(effort for effort in allowed if effort in supported),
        default_effort="none" if is_off else clean(dig(reasoning, "default_effort")),
    )


def effort_up_to(model: Model, most: str) -> str | None:
    """Returns the highest effort up to `most` that the model has, else its lowest. None leaves it at its default."""
    allowed = EFFORTS[: EFFORTS.index(most) + 1]
    if model.default_effort in allowed or not model.efforts:
        return None
    return next((effort for effort in reversed(model.efforts) if effort in allowed), model.efforts[0])


def grading_effort(model: Model, wanted: str | None) -> str | None:
    """Returns the effort to ask of a grader. One that the user put in its `grading_params` stands.

    With none wanted, only a default that could spend nearly the whole token limit on thought is lowered.
    """
    if wanted is None and model.default_effort in ("xhigh", "max"):
        wanted = next((effort for effort in ("medium", "high") if effort in model.efforts), None)
    if (
        wanted is None
        or wanted == model.default_effort == "none"
        or model.grading_params.keys() & EFFORT_FIELDS
    ):
        return None
    # It gets the lowest that it has, from the wanted one up.
    return next((effort for effort in EFFORTS[EFFORTS.index(wanted) :] if effort in model.efforts), None)


def effort_of(model: Model, params: dict[str, Any]) -> str | None:
    """Returns the effort that the user's own fields ask for, or else the model's default, where that is known."""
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


def grading_without_thinking(model: Model) -> Model:
    return replace(
        model, efforts=("none",), grading_params=model.grading_params | {"reasoning": {"effort": "none"}}
    )
