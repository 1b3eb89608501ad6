"""The fields that only OpenRouter reads: plugins, the session that keeps a prompt cache warm, and a cap on prices."""

import hashlib
from typing import Any

from botwell.loose_json import amount, dig
from botwell.models import prices
from botwell.providers.base import Request

_PDF_PLUGIN = "file-parser"


def openrouter_fields(request: Request) -> dict[str, Any]:
    return {"plugins": _plugins(request)} | _session(request) | _price_cap(request)


def parses_pdfs(params: dict[str, Any]) -> bool:
    """Tells whether the user has chosen how OpenRouter reads PDFs."""
    plugins = params.get("plugins")
    return isinstance(plugins, list) and any(dig(plugin, "id") == _PDF_PLUGIN for plugin in plugins)


def _plugins(request: Request) -> Any:
    # Without this, OpenRouter cuts the middle out of a long prompt to a small model.
    plugins = request.params.get("plugins", [{"id": "context-compression", "enabled": False}])
    if all(attachment.is_image for attachment in request.attachments) or parses_pdfs(request.params):
        return plugins
    return [*plugins, {"id": _PDF_PLUGIN, "pdf": {"engine": "native"}}]  # the default is a paid OCR


def _session(request: Request) -> dict[str, Any]:
    """Keeps requests with the same opening on one host, whose prompt cache has it."""
    places = request.cacheable_prefixes
    if not places or "session_id" in request.params:
        return {}
    number, end = places[0]
    opening = f"{request.tools}{request.messages[0].content[: None if number else end]}"
    return {"session_id": hashlib.sha256(opening.encode(errors="replace")).hexdigest()[:32]}


def _price_cap(request: Request) -> dict[str, Any]:
    """The listed price is one provider's, and others charge more. A lower cap of the user's own stands."""
    routing = request.params.get("provider") or {}
    price = prices.ceiling(request.model, request.most_input) if request.capped else None
    if not (price and isinstance(routing, dict)):
        return {}
    # Dollars for a million tokens. Unrounded, 1e-7 becomes 0.0999..., and shuts out the listed provider.
    cap = {"prompt": round(price.prompt * 1e6, 9), "completion": round(price.completion * 1e6, 9)}
    cap |= {"request": price.request} if price.request else {}
    own = routing.get("max_price")
    for part in own if isinstance(own, dict) else ():
        if (most := amount(dig(own, part))) is not None:
            cap[part] = min(most, cap.get(part, most))
    return {"provider": routing | {"max_price": cap}}
