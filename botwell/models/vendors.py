"""`ID@vendor`: a model on a vendor's own API, with that vendor's key."""

import difflib
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from botwell.errors import InputError
from botwell.models.environment import check_base_url
from botwell.record.setup import MAKERS, Model


class Vendor(NamedTuple):
    """Says what is particular to one vendor's API. The defaults describe any OpenAI-compatible server."""

    base_url: str = ""
    host: str = ""  # its name among OpenRouter's hosts
    api: str = "/chat/completions"  # the path of the API that is tried first
    headers: Mapping[str, str] = {}  # These go beside the bearer token, and {key} stands for the key.
    is_resold: bool = False  # Others host its models too, so OpenRouter's listed price may not be its own.
    aliases: Mapping[str, str] = {}  # its ids that follow the newest of a family, with a pattern for that
    efforts: tuple[str, ...] = ()  # where it has other ones than the catalogue lists
    effort_in: str = ""  # the field that holds `effort`, where it does not read `reasoning_effort`
    can_disable_thinking: bool = False  # It has a `thinking` field for that, in place of an effort.
    call_ids: str = ""  # what the id of a tool call must match, on any route, where not every id will do
    # Its API wants these back with a turn or a call. They stand in where the history is not the model's own.
    turn_fields: Mapping[str, Any] = {}
    call_fields: Mapping[str, Any] = {}
    seed_field: str = "seed"
    pdf_part: str = ""  # the type of the part that holds a PDF, where it is not `file`


VENDORS = {
    "openai": Vendor("https://api.openai.com/v1", "OpenAI", "/responses", call_ids=".{1,40}"),
    "anthropic": Vendor(
        "https://api.anthropic.com/v1",
        "Anthropic",
        "/messages",
        headers={"x-api-key": "{key}", "anthropic-version": "2023-06-01"},
        effort_in="output_config",
        can_disable_thinking=True,
        call_ids="[A-Za-z0-9_-]{1,64}",
    ),
    "gemini": Vendor(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "Google AI Studio",
        call_fields={"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}},
    ),
    "deepseek": Vendor(
        "https://api.deepseek.com/v1",
        "DeepSeek",
        is_resold=True,
        aliases={
            "deepseek-flash": r"deepseek-v[\d.]+-flash(-\d+)?",
            "deepseek-v4-pro": r"deepseek-v4-pro(-\d+)?",
        },
        efforts=("low", "high", "max"),
        can_disable_thinking=True,
        turn_fields={"reasoning_content": ""},
    ),
    "groq": Vendor("https://api.groq.com/openai/v1"),
    "mistral": Vendor(
        "https://api.mistral.ai/v1",
        "Mistral",
        is_resold=True,
        call_ids="[A-Za-z0-9]{9}",
        seed_field="random_seed",
        pdf_part="document_url",
    ),
    "ollama": Vendor("http://localhost:11434/v1"),
    # Each customer has an address of their own, and the older ones read the key only from this header.
    "azure": Vendor(api="/responses", headers={"api-key": "{key}"}),
}
_NO_VENDOR = Vendor()
_SPELLINGS = {spelling: name for name in VENDORS for spelling in (name, MAKERS.get(name, name))}


def vendor_model(typed: str) -> Model | None:
    """Returns the model that `ID@vendor` names, or None where the text names no vendor. Needs no key."""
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
        raise InputError(f"Put a model's id before the @, as in ID@{name}.")
    moved = moved_url(name)
    if not (url := moved or VENDORS[name].base_url):
        raise InputError(
            f"{typed.strip()} needs your own address. Set AZURE_BASE_URL, in the environment or in .env, "
            "such as to https://NAME.openai.azure.com/openai/v1."
        )
    key = f"{name.upper()}_API_KEY"
    is_keyless = name == "ollama" and not (moved and os.environ.get(key))
    return Model(f"{model_id}@{name}", model_id, url, None if is_keyless else key, vendor=name)


def vendor_of(model: Model) -> Vendor:
    """Returns the vendor whose API serves the model."""
    return VENDORS.get(model.vendor, _NO_VENDOR)


def maker_of(model: Model) -> Vendor:
    """Returns the vendor that made the model, whoever serves it."""
    return VENDORS.get(_SPELLINGS.get(model.maker, ""), _NO_VENDOR)


def moved_url(vendor: str) -> str | None:
    """Returns the address that the user has put in place of a vendor's own."""
    variable = f"{vendor.upper()}_BASE_URL"
    url = os.environ.get(variable, "").strip()
    try:
        return check_base_url(url) if url else None
    except ValueError as error:
        raise InputError(f"{variable}: {error}.") from None
