"""The fields that only OpenRouter reads: which hosts may serve a call, plugins, and the session for a prompt cache."""

import hashlib
from typing import Any

from botwell.loose_json import amount, dig, objects
from botwell.models import prices
from botwell.providers.base import Request
from botwell.record import Privacy

_PDF_PLUGIN = "file-parser"
_PRIVACY_FIELDS: dict[Privacy, dict[str, Any]] = {
    "no-training": {"data_collection": "deny"},
    "zero-retention": {"data_collection": "deny", "zdr": True},
    "any": {},
}
# These say what would admit a model that has no host under each setting.
PRIVACY_ADVICE: dict[Privacy, str] = {
    "zero-retention": "--privacy no-training may admit it, and --privacy any will, unless your account bars it.",
    "no-training": "--privacy any admits it, unless your OpenRouter account's own privacy settings bar it.",
    "any": "Your OpenRouter account's own privacy settings bar it: see https://openrouter.ai/settings/privacy.",
}
_SORTING_SUFFIXES = {"nitro", "floor", "exacto"}


def openrouter_fields(request: Request) -> dict[str, Any]:
    """Returns the fields to add to a body. The user's own routing cannot undo the run's privacy setting."""
    own = request.params["provider"] if isinstance(request.params.get("provider"), dict) else {}
    routing = (
        own | _preferred_host(request, own) | _price_cap(request, own) | _PRIVACY_FIELDS[request.privacy]
    )
    return {"plugins": _plugins(request)} | _session(request) | ({"provider": routing} if routing else {})


def parses_pdfs(params: dict[str, Any]) -> bool:
    """Tells whether the user has chosen how OpenRouter reads PDFs."""
    return any(plugin.get("id") == _PDF_PLUGIN for plugin in objects(params.get("plugins")))


def _plugins(request: Request) -> Any:
    # Without this, OpenRouter cuts the middle out of a long prompt to a small model.
    plugins = request.params.get("plugins", [{"id": "context-compression", "enabled": False}])
    if all(attachment.is_image for attachment in request.attachments) or parses_pdfs(request.params):
        return plugins
    return [*plugins, {"id": _PDF_PLUGIN, "pdf": {"engine": "native"}}]  # The default is a paid OCR.


def _session(request: Request) -> dict[str, Any]:
    """Keeps requests with the same opening on one host, whose prompt cache has it."""
    places = request.cacheable_prefixes
    if not places or "session_id" in request.params:
        return {}
    number, end = places[0]
    first = request.messages[0].content
    opening = f"{request.tools}{first if number else first[:end]}"
    return {"session_id": hashlib.sha256(opening.encode(errors="replace")).hexdigest()[:32]}


def _preferred_host(request: Request, own: dict[str, Any]) -> dict[str, Any]:
    """Asks for one host first, since hosts differ in quality, unless the user has said how to choose."""
    model = request.model
    if not request.host or own.keys() & {"order", "sort"} or _SORTING_SUFFIXES & {*model.model_id.split(":")}:
        return {}
    return {"order": [model.host_tags.get(request.host, request.host)]}


def _price_cap(request: Request, own: dict[str, Any]) -> dict[str, Any]:
    """Bars the hosts that charge more than a budget holds back. A lower cap of the user's own stands."""
    price = prices.ceiling(request.model, request.most_input) if request.capped else None
    if not price:
        return {}
    # These are dollars for a million tokens.
    cap = {"prompt": round(price.prompt * 1e6, 9), "completion": round(price.completion * 1e6, 9)}
    cap |= {"request": price.request} if price.request else {}
    own_cap = own.get("max_price")
    for part in own_cap if isinstance(own_cap, dict) else ():
        if (most := amount(dig(own_cap, part))) is not None:
            cap[part] = min(most, cap.get(part, most))
    return {"max_price": cap}
