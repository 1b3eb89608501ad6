"""`ID@vendor`: a model on a vendor's own API, with that vendor's key."""

import difflib
import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from botwell.errors import InputError
from botwell.models.environment import check_base_url
from botwell.record import IN_PROCESS, OPENROUTER, Model


@dataclass(frozen=True)
class Vendor:
    base_url: str
    example: str  # stands for a model's id in advice
    maker: str = ""  # OpenRouter's prefix for its models; none for one that hosts other makers' models


VENDORS = {
    "openai": Vendor("https://api.openai.com/v1", "gpt-5-mini", "openai"),
    "anthropic": Vendor("https://api.anthropic.com/v1", "claude-haiku-4-5", "anthropic"),
    "gemini": Vendor("https://generativelanguage.googleapis.com/v1beta/openai", "gemini-2.5-flash", "google"),
    "deepseek": Vendor("https://api.deepseek.com/v1", "deepseek-chat", "deepseek"),
    "groq": Vendor("https://api.groq.com/openai/v1", "openai/gpt-oss-120b"),
    "mistral": Vendor("https://api.mistral.ai/v1", "mistral-small-latest", "mistralai"),
    "ollama": Vendor("http://localhost:11434/v1", "qwen3:14b"),
    "azure": Vendor("", "DEPLOYMENT"),  # each customer has an address of their own
}
_SPELLINGS = {spelling: name for name, vendor in VENDORS.items() for spelling in (name, vendor.maker or name)}


def vendor_model(typed: str) -> Model | None:
    """The model that `ID@vendor` names, or None where the text names no vendor. Needs no key."""
    model_id, at, name = (part.strip() for part in typed.rpartition("@"))
    name = name.casefold()
    if not at:
        return None
    if name not in VENDORS:
        # Ordinary ids hold an @ too, before a revision, a date or a quantisation.
        if model_id and (near := difflib.get_close_matches(name, _SPELLINGS, n=1, cutoff=0.75)):
            meant = f"{model_id}@{_SPELLINGS[near[0]]}"
            raise InputError(
                f"There is no vendor {name!r}. Did you mean {meant!r}? The vendors are {', '.join(VENDORS)}."
            )
        return None
    if not model_id:
        raise InputError(f"Put a model's id before the @, such as {VENDORS[name].example}@{name}.")
    moved = moved_url(name)
    if not (moved or VENDORS[name].base_url):
        raise InputError(
            f"{typed.strip()} needs your own address. Set AZURE_BASE_URL, in the environment or in .env, "
            "such as to https://NAME.openai.azure.com/openai/v1."
        )
    key = key_variable(name)
    is_keyless = name == "ollama" and not (moved and os.environ.get(key))
    return Model(
        f"{model_id}@{name}",
        model_id,
        moved or VENDORS[name].base_url,
        None if is_keyless else key,
        headers={"api-key": f"${key}"} if name == "azure" else {},  # its older addresses read only this
        vendor=name,
    )


def key_variable(vendor: str) -> str:
    return f"{vendor.upper()}_API_KEY"


def moved_url(vendor: str) -> str | None:
    """The address that the user has put in place of a vendor's own."""
    variable = f"{vendor.upper()}_BASE_URL"
    url = os.environ.get(variable, "").strip()
    try:
        return check_base_url(url) if url else None
    except ValueError as error:
        raise InputError(f"{variable}: {error}.") from None


def maker_of(model: Model) -> str:
    """OpenRouter's prefix for a model on its maker's own API, and nothing for any other model."""
    return VENDORS[model.vendor].maker if model.vendor in VENDORS else ""


def vendor_of(model: Model) -> str:
    """Who made a model, as far as that is known, else who serves it. A maker has one name on every route."""
    if model.server in (OPENROUTER, IN_PROCESS):
        return model.model_id.casefold().lstrip("~").partition("/")[0] or model.server
    return maker_of(model) or model.vendor or urlsplit(model.server).hostname or model.server
