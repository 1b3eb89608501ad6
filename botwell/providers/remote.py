"""Calls models on a server over HTTP: OpenRouter, a vendor's own API or any OpenAI-compatible one."""

import math
from dataclasses import replace
from typing import Any

from botwell.providers import chat_completions, faults
from botwell.providers.base import Outcome, Request
from botwell.providers.completion import read_completion
from botwell.providers.connections import Server
from botwell.providers.http import NoReply
from botwell.providers.server_error import ServerError, find_error
from botwell.record import Call, Failure

_SPARE_FIELDS = ("temperature", "seed")
# In an answer, effort is what is tested.
_SPARE_IN_REVIEWS = ("reasoning_effort", "thinking", "output_config")
_LEAST_TOKENS = 256
_THINKING_WITH_TOOLS = "thinking beside tools"  # OpenAI's own API wants it turned off in so many words


class RemoteProvider:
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
        if not (call.error and call.error.kind in ("rejected", "too_long")):  # or the fault lay elsewhere
            self._refused[model_id] = refused
            self._too_large.update(too_large)
        if notes := _notes(request, refused):
            call = replace(call, notes=(*notes, *call.notes))
        if error and error.status == 429 and "from_host" in error.codes:
            call = replace(call, was_busy=True)
        return Outcome(call, error.wait if error else None)

    def close(self) -> None:
        self._server.close()

    def _send(self, request: Request, body: dict[str, Any], limit: int) -> tuple[Call, ServerError | None]:
        try:
            response = self._server.call(chat_completions.PATH, body, seconds=request.timeout)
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
    """Encodes the request with a token limit, and without what the server has refused."""
    body = chat_completions.encode(request.limited(limit, request.unbounded_tokens))
    for field in refused.intersection(_spare_fields(request)):
        body.pop(field, None)
    if _THINKING_WITH_TOOLS in refused and _may_stop_thinking(request):
        body["reasoning_effort"] = "none"
    if "max_tokens" in refused and "max_tokens" in body:
        body["max_completion_tokens"] = body.pop("max_tokens")
    return body


def _notes(request: Request, refused: frozenset[str]) -> list[str]:
    """Says what the request wanted but had to go without."""
    dropped = [f"`{field}`" for field in _spare_fields(request) if field in refused & _wanted_fields(request)]
    if _THINKING_WITH_TOOLS in refused and _may_stop_thinking(request):
        dropped.append(_THINKING_WITH_TOOLS)
    return [f"The server refused {what}, so calls went without it" for what in sorted(dropped)]


def _wanted_fields(request: Request) -> set[str]:
    return {*request.params, *chat_completions.effort_fields(request.model, request.effort)}


def _may_stop_thinking(request: Request) -> bool:
    return request.offers_tools and "reasoning_effort" not in _wanted_fields(request)


def _spare_fields(request: Request) -> tuple[str, ...]:
    return _SPARE_FIELDS + _SPARE_IN_REVIEWS if request.wants_grade else _SPARE_FIELDS


def _refused_field(request: Request, body: dict[str, Any], error: ServerError) -> str | None:
    """Returns a field that the server named as the fault, and that a call can do without or rename."""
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
