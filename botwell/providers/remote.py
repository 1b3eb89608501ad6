"""Calls models on a server over HTTP: OpenRouter, a vendor's own API or any OpenAI-compatible one."""

import math
from dataclasses import replace
from typing import Any

from botwell.loose_json import dig
from botwell.providers import apis, chat_completions, faults
from botwell.providers.apis import APIS, CHAT, Api, api_for, read_completion
from botwell.providers.base import Outcome, Request
from botwell.providers.connections import MAX_REPLY_BYTES, NoReply, Response, Server
from botwell.providers.faults import ServerError, find_error
from botwell.record import Call, Failure

_SPARE_FIELDS = ("temperature", "seed", "stream_options", "include")
# In an answer, effort is what is tested.
_SPARE_IN_REVIEWS = ("reasoning_effort", "reasoning", "thinking", "output_config")
_LEAST_TOKENS = 256
_THINKING_WITH_TOOLS = "thinking beside tools"  # OpenAI's own API wants it turned off in so many words


class RemoteProvider:
    """A request that the server finds invalid costs nothing, so it is corrected and sent again."""

    def __init__(self, server: Server) -> None:
        self._server = server
        # What each model has turned down in each API, so that later calls are right the first time.
        self._refused: dict[tuple[str, str], frozenset[str]] = {}
        self._apis: dict[str, Api] = {}  # the one through which each model first replied
        # For a model and a token limit, the shortest prompt with which that limit was too large.
        self._too_large: dict[tuple[str, int], int] = {}

    def ask(self, request: Request) -> Outcome:
        """Tries the vendor's own API, and Chat Completions where the server lacks it and so has charged nothing."""
        model_id, own = request.model.model_id, api_for(request)
        known = CHAT if own is CHAT else self._apis.get(model_id)
        call, error = self._corrected(request, known or own)
        if not known and error and faults.lacks_api(error) and _was_free(call):
            second_call, second_error = self._corrected(request, CHAT)
            if not (second_error and faults.lacks_api(second_error)):  # or it is the model that is unknown
                call, error = second_call, second_error
        if own is not CHAT and call.path and not call.error:
            self._apis.setdefault(model_id, APIS[call.path])
            if call.path != own.PATH:
                note = f"The server has no {own.PATH}, so calls went to {call.path}, where an effort may be ignored"
                call = replace(call, notes=(note, *call.notes))
        if error and error.status == 429 and "from_host" in error.codes:
            call = replace(call, was_busy=True)
        return Outcome(call, error.wait if error else None)

    def _corrected(self, request: Request, api: Api) -> tuple[Call, ServerError | None]:
        """Sends a request until the server finds nothing in it that can be corrected."""
        model_id, size = request.model.model_id, request.most_input
        refused, limit = self._refused.get((model_id, api.PATH), frozenset()), request.max_tokens
        while self._too_large.get((model_id, limit), math.inf) <= size:
            limit //= 2
        too_large: dict[tuple[str, int], int] = {}
        while True:
            try:
                body = sent_body(request, api, limit, refused)
            except OSError as fault:  # in reading an attachment
                failure = Failure("rejected", str(fault))
                return Call(request.key, error=failure, cost=0.0, cost_source="billed"), None
            call, error = self._send(request, api, body, limit)
            if error is None or not _was_free(call) or (call.error and call.error.is_the_answer):
                break
            if faults.is_too_large(error) and limit // 2 >= _LEAST_TOKENS:
                too_large[model_id, limit] = size
                limit //= 2
            elif field := _refused_field(request, body, error):
                refused |= {field}
            else:
                break
        if not (call.error and call.error.kind in ("rejected", "too_long")):  # or the fault lay elsewhere
            self._refused[model_id, api.PATH] = refused
            self._too_large.update(too_large)
        notes = (*_notes(request, refused), *call.notes)
        return replace(call, notes=notes, refused=tuple(sorted(refused))), error

    def close(self) -> None:
        self._server.close()

    def _send(
        self, request: Request, api: Api, body: dict[str, Any], limit: int
    ) -> tuple[Call, ServerError | None]:
        most_bytes = MAX_REPLY_BYTES + request.stream * apis.BYTES_PER_TOKEN * request.most_output
        response = Response(0, {}, "")
        try:
            response = self._server.call(api.PATH, body, seconds=request.timeout, limit=most_bytes)
            if request.stream:
                response = self._server.without_keys(apis.joined(response, api, request))
            data = response.json()
            error = find_error(response, data)
            failure = faults.classify(error, self._server) if error else None
            # A proxy may answer at every path in the one form that it knows, and that reply is paid for.
            replied_in = CHAT if dig(data, "choices") else api
            return read_completion(request, limit, response, data, failure, replied_in), error
        except NoReply as fault:
            call = Call(request.key, max_tokens=limit, error=fault.failure, possibly_billed=fault.was_sent)
            call = replace(call, first_token=apis.first_token_in(fault.chunks, api, request))
            return call if fault.was_sent else replace(call, cost=0.0, cost_source="billed"), None
        except Exception as fault:  # it may be paid for, so the journal gets it as it came
            ours = Failure("rejected", f"botwell could not read the reply ({type(fault).__name__})")
            return Call(
                request.key, max_tokens=limit, text=response.text, error=ours, possibly_billed=True
            ), None


def _was_free(call: Call) -> bool:
    return not (call.cost or call.possibly_billed)


def sent_body(request: Request, api: Api, limit: int, refused: frozenset[str]) -> dict[str, Any]:
    """Encodes the request with a token limit, and without what the server has refused."""
    body = api.encode(request.limited(limit, request.unbounded_tokens))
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
