"""Calls models on a server over HTTP: OpenRouter, a vendor's own API or any OpenAI-compatible one."""

import math
from collections.abc import Collection
from typing import Any

from botwell.loose_json import dig
from botwell.models.efforts import EFFORT_FIELDS
from botwell.providers import apis, faults
from botwell.providers.apis import CHAT, Api
from botwell.providers.base import Outcome, Request, billed
from botwell.providers.chat_completions import effort_fields
from botwell.providers.connections import MAX_REPLY_BYTES, NoReply, Server
from botwell.providers.faults import ServerError
from botwell.record import Call, Failure

_OPTIONAL_FIELDS = ("temperature", "seed", "stream_options", "include")
_THINKING_WITH_TOOLS = "thinking beside tools"  # OpenAI's Chat Completions wants it turned off explicitly.
_LEAST_TOKENS = 256
_STREAM_BYTES_PER_TOKEN = 1_000  # Each token may have an event, which repeats some hundred bytes.


class RemoteProvider:
    """Calls one server. A request that it finds invalid costs nothing, and so is corrected and sent again."""

    def __init__(self, server: Server) -> None:
        self._server = server
        # These remember what the server wants of each model, so that later calls are right the first time.
        self._apis: dict[str, Api] = {}
        self._refused: dict[tuple[str, str], set[str]] = {}  # by model and API
        self._too_large: dict[tuple[str, int], int] = {}  # by model and token limit, the shortest such prompt

    def ask(self, request: Request) -> Outcome:
        """Tries the vendor's own API, and Chat Completions where the server lacks it and so has charged nothing."""
        model_id, own = request.model.model_id, apis.api_for(request)
        known = CHAT if own is CHAT else self._apis.get(model_id)
        call, error = self._corrected(request, known or own)
        if not known and _lacks_api(call, error):
            second = self._corrected(request, CHAT)
            if not _lacks_api(*second):  # Otherwise it is the model that is unknown.
                call, error = second
        if own is not CHAT and call.path and not call.error:
            self._apis.setdefault(model_id, apis.APIS[call.path])
            if call.path != own.PATH:
                note = f"The server has no {own.PATH}, so calls went to {call.path}, where an effort may be ignored"
                call = call.changed(notes=(note, *call.notes))
        if error:
            return Outcome(call.changed(was_busy=error.fits(faults.HOST_IS_BUSY)), error.wait)
        return Outcome(call)

    def close(self) -> None:
        self._server.close()

    def _corrected(self, request: Request, api: Api) -> tuple[Call, ServerError | None]:
        """Sends a request until the server finds nothing in it that can be corrected."""
        model_id, size, limit = request.model.model_id, request.most_input, request.max_tokens
        while self._too_large.get((model_id, limit), math.inf) <= size:
            limit //= 2
        known = self._refused.setdefault((model_id, api.PATH), set())
        refused, too_large = known.intersection(_correctable(request)), {}
        while True:
            try:
                body = sent_body(request, api, limit, refused)
            except OSError as fault:  # An attachment cannot be read.
                return billed(Call(request.key, error=Failure("rejected", str(fault))), 0.0), None
            call, error = self._send(request, api, body, limit)
            if error is None or not _was_free(call) or (call.error and call.error.is_the_answer):
                break
            if error.fits(*faults.LIMIT_TOO_LARGE) and limit // 2 >= _LEAST_TOKENS:
                too_large[model_id, limit] = size
                limit //= 2
            elif field := _refused_field(request, body, error):
                refused.add(field)
            else:
                break
        # If the request is still refused, the fault lay elsewhere, and the corrections are not remembered.
        if not (call.error and call.error.kind in ("rejected", "too_long")):
            known |= refused
            self._too_large |= too_large
        notes = (*_notes(request, refused), *call.notes)
        return call.changed(max_tokens=limit, notes=notes, refused=tuple(sorted(refused))), error

    def _send(
        self, request: Request, api: Api, body: dict[str, Any], limit: int
    ) -> tuple[Call, ServerError | None]:
        most_bytes = MAX_REPLY_BYTES
        if request.stream:
            most_bytes += _STREAM_BYTES_PER_TOKEN * request.most_output
        response = None
        try:
            response = self._server.call(api.PATH, body, seconds=request.timeout, limit=most_bytes)
            if request.stream and response.status == 200:
                apis.join_stream(request, api, response)
                self._server.hide_keys(response)  # A key may have come in pieces.
            data = response.json()
            error = faults.find_error(response, data)
            # A proxy may answer at every path in the one form that it knows, and that reply is paid for.
            replied_in = CHAT if dig(data, "choices") else api
            failure = error.as_failure(self._server) if error else None
            return apis.read_response(request, replied_in, limit, response, data, failure), error
        except NoReply as fault:
            return apis.call_without_reply(request, api, fault), None
        except Exception as fault:  # The reply may be paid for, so the journal gets it as it came.
            ours = Failure("rejected", f"botwell could not read the reply ({type(fault).__name__})")
            text = response.text if response else ""
            return Call(request.key, text=text, error=ours, possibly_billed=True), None


def sent_body(request: Request, api: Api, limit: int, refused: Collection[str]) -> dict[str, Any]:
    """Encodes the request with a token limit, and without what the server has refused."""
    body = api.encode(request.limited(limit, request.unbounded_tokens))
    if "max_tokens" in refused:
        body["max_completion_tokens"] = limit
    if _THINKING_WITH_TOOLS in refused:
        body["reasoning_effort"] = "none"
    return {field: value for field, value in body.items() if field not in refused}


def _was_free(call: Call) -> bool:
    return not (call.cost or call.possibly_billed)


def _lacks_api(call: Call, error: ServerError | None) -> bool:
    return error is not None and error.fits(*faults.NO_SUCH_API) and _was_free(call)


def _wanted_fields(request: Request) -> set[str]:
    return {*request.params, *effort_fields(request.model, request.effort)}


def _correctable(request: Request) -> list[str]:
    """Lists what this request can go without. An answer must keep its effort, which is under test."""
    fields = [*_OPTIONAL_FIELDS, "max_tokens"]
    if request.wants_grade:
        return [*fields, *EFFORT_FIELDS]
    may_stop_thinking = request.offers_tools and "reasoning_effort" not in _wanted_fields(request)
    return [_THINKING_WITH_TOOLS, *fields] if may_stop_thinking else fields


def _refused_field(request: Request, body: dict[str, Any], error: ServerError) -> str | None:
    """Returns a field that the server named as the fault, and that the call can do without or rename."""
    correctable = _correctable(request)
    if (
        _THINKING_WITH_TOOLS in correctable
        and "reasoning_effort" not in body
        and error.blames("reasoning_effort")
    ):
        return _THINKING_WITH_TOOLS
    # A server that does not mention the limit's newer name may ignore it, and so set no limit at all.
    if "max_completion_tokens" not in error.reason:
        correctable.remove("max_tokens")
    return next((field for field in correctable if field in body and error.blames(field)), None)


def _notes(request: Request, refused: set[str]) -> list[str]:
    """Says what the request wanted but had to go without."""
    dropped = [f"`{field}`" for field in (refused & _wanted_fields(request)) - {"max_tokens"}]
    dropped += refused & {_THINKING_WITH_TOOLS}
    return [f"The server refused {what}, so calls went without it" for what in sorted(dropped)]
