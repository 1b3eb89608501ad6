"""Chat completions from OpenRouter and other OpenAI-compatible servers."""

import math
from dataclasses import replace
from typing import Any

from botwell.loose_json import amount, dig
from botwell.models import prices
from botwell.providers import faults
from botwell.providers.base import Outcome, Request
from botwell.providers.completion import read_completion
from botwell.providers.connections import Server
from botwell.providers.dialects import openrouter_fields, wire_messages
from botwell.providers.http import NoReply
from botwell.providers.server_error import ServerError, find_error
from botwell.record import OPENROUTER, Call, Failure

_SPARE_FIELDS = ("temperature", "seed")
# In an answer, effort is what is tested.
_SPARE_IN_REVIEWS = ("reasoning_effort", "thinking", "output_config")
_LEAST_TOKENS = 256
_THINKING_WITH_TOOLS = "thinking beside tools"  # OpenAI's own API wants it turned off in so many words


class ChatProvider:
    """A request that the server finds invalid costs nothing, so it is corrected and sent again."""

    def __init__(self, server: Server) -> None:
        self._server = server
        # What each model has turned down, so that later calls are right the first time.
        self._refused: dict[str, frozenset[str]] = {}
        # For a model and a token limit, the shortest prompt with which that limit was too large.
        self._too_large: dict[tuple[str, int], int] = {}

    def ask(self, request: Request) -> Outcome:
        model_id, size = request.model.model_id, request.most_input
        refused, limit = self._refused.get(model_id, frozenset()), request.max_tokens
        while self._too_large.get((model_id, limit), math.inf) <= size:
            limit //= 2
        too_large: dict[tuple[str, int], int] = {}
        while True:
            try:
                body = _body(request, limit, refused)
            except OSError as fault:  # in reading an attachment
                failure = Failure("rejected", str(fault))
                return Outcome(Call(request.key, error=failure, cost=0.0, cost_source="billed"))
            call, error = self._send(request, body, limit)
            if error is None:
                break
            if faults.is_too_large(error) and limit // 2 >= _LEAST_TOKENS:
                too_large[model_id, limit] = size
                limit //= 2
            elif field := _refused_field(request, body, error):
                refused |= {field}
            else:
                break
        if not (call.error and call.error.kind == "rejected"):  # or the fault lay elsewhere
            self._refused[model_id] = refused
            self._too_large.update(too_large)
        dropped = [
            f"`{field}`" for field in sorted(refused.intersection(request.params, _spare_fields(request)))
        ]
        if _THINKING_WITH_TOOLS in refused and _may_stop_thinking(request):
            dropped.append(_THINKING_WITH_TOOLS)
        notes = (f"The server refused {what}, so calls went without it" for what in dropped)
        return Outcome(replace(call, notes=(*notes, *call.notes)), error.wait if error else None)

    def close(self) -> None:
        self._server.close()

    def _send(self, request: Request, body: dict[str, Any], limit: int) -> tuple[Call, ServerError | None]:
        try:
            response = self._server.call("/chat/completions", body, seconds=request.timeout)
        except NoReply as fault:
            call = Call(request.key, max_tokens=limit, error=fault.failure, possibly_billed=fault.was_sent)
            return call if fault.was_sent else replace(call, cost=0.0, cost_source="billed"), None
        try:
            data = response.json()
            error = find_error(response, data)
            failure = faults.classify(error, self._server) if error else None
            return read_completion(request, limit, response, data, failure), error
        except Exception as fault:  # it may be paid for, so the journal gets it as it came
            ours = Failure("rejected", f"botwell could not read the reply ({type(fault).__name__})")
            return Call(
                request.key, max_tokens=limit, text=response.text, error=ours, possibly_billed=True
            ), None


def _body(request: Request, limit: int, refused: frozenset[str]) -> dict[str, Any]:
    model = request.model
    left_out = {"max_tokens", *refused.intersection(_spare_fields(request))}
    body = {field: value for field, value in request.params.items() if field not in left_out}
    if model.server == OPENROUTER:
        body |= openrouter_fields(request) | _price_cap(request)
    if _THINKING_WITH_TOOLS in refused and _may_stop_thinking(request):
        body["reasoning_effort"] = "none"
    is_renamed = "max_completion_tokens" in body or "max_tokens" in refused
    limit_field = "max_completion_tokens" if is_renamed else "max_tokens"
    return body | {"model": model.model_id, "messages": wire_messages(request), limit_field: limit}


def _price_cap(request: Request) -> dict[str, Any]:
    """The listed price is one provider's, and others charge more. A lower cap of the user's own stands."""
    price, routing = prices.ceiling(request.model, request.most_input), request.params.get("provider") or {}
    if not (request.capped and price and isinstance(routing, dict)):
        return {}
    # Dollars for a million tokens. Unrounded, 1e-7 becomes 0.0999..., and shuts out the listed provider.
    cap = {"prompt": round(price.prompt * 1e6, 9), "completion": round(price.completion * 1e6, 9)}
    cap |= {"request": price.request} if price.request else {}
    own = routing.get("max_price")
    for part in own if isinstance(own, dict) else ():
        if (most := amount(dig(own, part))) is not None:
            cap[part] = min(most, cap.get(part, most))
    return {"provider": routing | {"max_price": cap}}


def _may_stop_thinking(request: Request) -> bool:
    return "tools" in request.params and "reasoning_effort" not in request.params


def _spare_fields(request: Request) -> tuple[str, ...]:
    return _SPARE_FIELDS + _SPARE_IN_REVIEWS if request.wants_grade else _SPARE_FIELDS


def _refused_field(request: Request, body: dict[str, Any], error: ServerError) -> str | None:
    """A field that the server named as the fault, and that a call can do without or rename."""
    if (
        _may_stop_thinking(request)
        and "reasoning_effort" not in body
        and faults.refuses(error, "reasoning_effort")
    ):
        return _THINKING_WITH_TOOLS
    # A server that does not know the newer name may ignore it, and so set no limit at all.
    renamable = ("max_tokens",) if "max_completion_tokens" in error.reason else ()
    fields = (*_spare_fields(request), *renamable)
    return next((field for field in fields if field in body and faults.refuses(error, field)), None)
