"""`ID@vendor`: a model on a vendor's own API, with that vendor's key."""

import difflib
import os
from dataclasses import dataclass
from typing import Any

from botwell.errors import InputError
from botwell.models.environment import check_base_url
from botwell.record import Model
from botwell.record.setup import MAKERS


@dataclass(frozen=True)
class Vendor:
    base_url: str
    example: str  # stands for a model's id in advice
    host: str = ""  # its name among OpenRouter's hosts
    is_resold: bool = False  # others host its models too, so OpenRouter's listed price may not be its own
    efforts: tuple[str, ...] = ()  # where it has other ones than the catalogue lists
    effort_in: str = ""  # the field that holds `effort`, where it does not read `reasoning_effort`
    no_thinking: dict[str, Any] | None = None  # the fields that turn thinking off, where no effort does
    call_ids: str = ""  # what the id of a tool call must match, on any route, where not every id will do
    # What its own API wants back with a turn or a call. These stand in where the history is not the model's own.
    turn_fields: dict[str, Any] | None = None
    call_fields: dict[str, Any] | None = None
    api: str = "/chat/completions"  # the path of the API that is tried first
    headers: dict[str, str] | None = None  # beside the bearer token; {key} stands for the key
    seed_field: str = "seed"
    pdf_part: str = ""  # the type of the part that holds a PDF, where it is not `file`
    aliases: dict[str, str] | None = (
        None  # its ids that follow the newest of a family, with a pattern for that
    )


_DISABLED = {"thinking": {"type": "disabled"}}
VENDORS = {
    "openai": Vendor(
        "https://api.openai.com/v1", "gpt-6-luna", "OpenAI", call_ids=".{1,40}", api="/responses"
    ),
    "anthropic": Vendor(
        "https://api.anthropic.com/v1",
        "claude-haiku-5-5",
        "Anthropic",
        effort_in="output_config",
        call_ids="[A-Za-z0-9_-]{1,64}",
        no_thinking=_DISABLED,
        api="/messages",
        headers={"x-api-key": "{key}", "anthropic-version": "2023-06-01"},
    ),
    "gemini": Vendor(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "gemini-4-hydrogen",
        "Google AI Studio",
        call_fields={"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}},
    ),
    "deepseek": Vendor(
        "https://api.deepseek.com/v1",
        "deepseek-flash",
        "DeepSeek",
        is_resold=True,
        efforts=("low", "high", "max"),
        turn_fields={"reasoning_content": ""},
        aliases={
            "deepseek-flash": r"deepseek-v[\d.]+-flash(-\d+)?",
            "deepseek-v4-pro": r"deepseek-v4-pro(-\d+)?",
        },
        no_thinking=_DISABLED,
    ),
    "groq": Vendor("https://api.groq.com/openai/v1", "openai/gpt-oss-120b"),
    "mistral": Vendor(
        "https://api.mistral.ai/v1",
        "mistral-large-4-0",
        "Mistral",
        is_resold=True,
        call_ids="[A-Za-z0-9]{9}",
        seed_field="random_seed",
        pdf_part="document_url",
    ),
    "ollama": Vendor("http://localhost:11434/v1", "qwen3:14b"),
    # Each customer has an address of their own, and the older ones read the key only from this header.
    "azure": Vendor("", "DEPLOYMENT", api="/responses", headers={"api-key": "{key}"}),
}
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
        vendor=name,
    )


def makers_row(model: Model) -> Vendor | None:
    return VENDORS.get(_SPELLINGS.get(model.maker, ""))


def headers_for(model: Model) -> dict[str, str]:
    """Returns the headers that the model's vendor reads, and the user's own, with the key as a variable."""
    vendor = VENDORS.get(model.vendor) if model.api_key_env else None
    needed = (vendor and vendor.headers) or {}
    return {name: value.format(key=f"${model.api_key_env}") for name, value in needed.items()} | model.headers


def key_variable(vendor: str) -> str:
    return f"{vendor.upper()}_API_KEY"


def moved_url(vendor: str) -> str | None:
    """Returns the address that the user has put in place of a vendor's own."""
    variable = f"{vendor.upper()}_BASE_URL"
    url = os.environ.get(variable, "").strip()
    try:
        return check_base_url(url) if url else None
    except ValueError as error:
        raise InputError(f"{variable}: {error}.") from None
