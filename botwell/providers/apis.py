"""Which API carries a request, and the body that it is sent."""

from typing import Any, Protocol

from botwell.models.vendors import VENDORS
from botwell.providers import anthropic_messages, chat_completions, openai_responses
from botwell.providers.base import Request
from botwell.record import Call


class Api(Protocol):
    """Each API is a module with these names."""

    PATH: str

    def encode(self, request: Request) -> dict[str, Any]: ...

    def decode(self, request: Request, data: Any) -> tuple[Call, str | None]: ...

    def join(self, events: list[dict[str, Any]]) -> tuple[Any, bool]: ...

    def shown(self, event: dict[str, Any]) -> str | None: ...


CHAT: Api = chat_completions
APIS: dict[str, Api] = {api.PATH: api for api in (CHAT, openai_responses, anthropic_messages)}


def api_for(request: Request) -> Api:
    """Returns the vendor's own API, unless the user's `params` hold a field that only Chat Completions has."""
    vendor = VENDORS.get(request.model.vendor)
    api = APIS[vendor.api] if vendor else CHAT
    return CHAT if api is openai_responses and request.params.keys() & openai_responses.LACKS else api


def request_body(request: Request, path: str | None = None) -> dict[str, Any]:
    """Returns the body for the API at `path`, as a call records it, or else for the one that is tried first."""
    return (APIS[path] if path else api_for(request)).encode(request)
