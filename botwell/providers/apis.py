"""Chooses the API that carries a request, and turns its response or stream into a call."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Protocol

from sseclient import SSEClient

from botwell.grading.thinking import strip_thinking
from botwell.loose_json import amount, clean, count, dig
from botwell.models import prices
from botwell.models.vendors import VENDORS
from botwell.providers import anthropic_messages, chat_completions, openai_responses
from botwell.providers.base import Request, ended_by_server, overthought
from botwell.providers.connections import Chunks, NoReply, Response
from botwell.providers.faults import BROKEN_ENDINGS, ENDINGS
from botwell.providers.openrouter import PRIVACY_ADVICE
from botwell.record import OPENROUTER, Call, Failure
from botwell.record.calls import CostSource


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


BYTES_PER_TOKEN = 1_000  # each token may have an event, which repeats some hundred bytes

Event = tuple[float, dict[str, Any]]  # with the seconds after which it came


def joined(response: Response, api: Api, request: Request) -> Response:
    """Raises NoReply for a stream that neither ends its reply nor says why not."""
    if response.status != 200:
        return response
    timed = list(_events(response.chunks))
    if not timed and response.json() is not None:  # the server sent it all at once
        return replace(response, first_token=response.seconds)
    events = [event for _, event in timed]
    data, is_whole = api.join(events)
    if error := next(filter(None, map(_error, events)), None):
        data = (data or {}) | {"error": error}
    elif not is_whole:
        raise NoReply("transient", "the stream ended before the reply did", was_sent=True)
    first_token = _first_token(timed, api, request) if response.seconds else None
    return replace(
        response, text=json.dumps(data), first_token=first_token, was_under_way=not _error(events[0])
    )


def first_token_in(chunks: Chunks, api: Api, request: Request) -> float | None:
    """Times the first token of a stream that never ended."""
    return _first_token(list(_events(chunks)), api, request)


def _events(chunks: Chunks) -> Iterator[Event]:
    """Stops at an event that cannot be read, since the reply would have a gap."""
    arrived = 0.0

    def arriving() -> Iterator[bytes]:
        nonlocal arrived
        for seconds, chunk in chunks:
            arrived = seconds
            yield chunk

    for event in SSEClient(arriving()).events():
        try:
            data = json.loads(event.data.strip() or "null")
        except ValueError:  # such as the closing [DONE]
            return
        if isinstance(data, dict):
            yield arrived, data


def _error(event: dict[str, Any]) -> Any:
    nested = event.get("error") or dig(event, "choices", 0, "error")
    return nested or (event if "error" in (event.get("type"), event.get("object")) else None)


def _first_token(events: list[Event], api: Api, request: Request) -> float | None:
    """Returns when the first word or tool call came. Thinking is neither, even where it is part of the text."""
    pieces = [(seconds, api.shown(event) or "") for seconds, event in events]
    text = "".join(piece for _, piece in pieces).rstrip()
    answer = strip_thinking(text, request.asked).strip()
    before = len(text) - len(answer)
    for seconds, piece in pieces if answer else ():
        before -= len(piece)
        if before < 0:
            return seconds
    return None


_MOST_BYTES_PER_TOKEN = 9  # prose has four or five
_FEWEST_ATTACHED_TOKENS = 64  # the smallest vision models count so many for an image
_SHORT_OF_LIMIT = 0.9  # servers differ by a few tokens in how they count
_PROMPT_CUT = Failure(
    "prompt_lost",
    "the server counted far fewer prompt tokens than were sent, so the model saw only part of the prompt; "
    "raise the server's context length",
)
_ATTACHMENT_DROPPED = Failure(
    "prompt_lost",
    "the server counted too few prompt tokens for what was attached, so the model never saw it; "
    "check that it takes images and PDFs",
)
# Such a reply is graded as it stands, since the run cannot know whether the server or the model is at fault.
_ENDING_NOTES = {
    "context_full": "The server's context was full, which ended replies early; raise its context length",
    "repetition": "The server ended replies that kept repeating themselves",
}


def read_completion(
    request: Request, limit: int, response: Response, data: Any, failure: Failure | None, api: Api = CHAT
) -> Call:
    """`limit` is the token limit that was sent, and `failure` the error that the response holds, if any."""
    call, refusal = api.decode(request, data)
    cost, source = _cost(call, request, dig(data, "usage"))
    ending = _ending(call, request, limit)
    call = call.changed(
        max_tokens=limit,
        latency=_latency(response, data),
        first_token=response.first_token,
        path=api.PATH,
        host=clean(dig(data, "provider")) if request.model.server == OPENROUTER else None,
        cost=cost,
        cost_source=source,
        finish_reason=ending,
        notes=(_ENDING_NOTES[ending],) if ending in _ENDING_NOTES else (),
    )
    if failure is None and data is None and response.text.strip():
        return replace(call, error=Failure("transient", "the reply was not JSON"), possibly_billed=True)
    failure = failure or _lost_prompt(call, request) or _unusable(call, request, refusal)
    if failure is None:
        return replace(call, text="") if call.text is None and not call.tool_calls else call
    if failure.kind == "not_private":
        failure = replace(
            failure, message=f"{failure.message.rstrip('.')}. {PRIVACY_ADVICE[request.privacy]}"
        )
    produced = call.finish_reason != "error" and (call.finish_reason or call.output_tokens)
    if response.was_under_way:
        call = replace(call, possibly_billed=call.cost is None)
    elif not produced and call.cost_source != "billed":  # errors and empty completions are not billed
        call = replace(call, cost=0.0, cost_source="billed")
    return replace(call, error=failure)


def _latency(response: Response, data: Any) -> float | None:
    """Leaves out the loading of the model, where the server reports its own time."""
    reading, writing = (amount(dig(data, "timings", part)) for part in ("prompt_ms", "predicted_ms"))
    if reading is not None and writing:  # llama.cpp
        return (reading + writing) / 1000
    loading = (amount(dig(data, "load_duration")) or 0) / 1e9  # Ollama
    return response.seconds - loading if response.seconds and response.seconds > loading else response.seconds


def _cost(call: Call, request: Request, usage: Any) -> tuple[float | None, CostSource]:
    billed = amount(dig(usage, "cost"))
    if dig(usage, "is_byok") is True:
        # The provider bills the user directly, and OpenRouter's figure is just its commission.
        upstream = amount(dig(usage, "cost_details", "upstream_inference_cost"))
        billed = None if upstream is None else upstream + (billed or 0.0)
    if billed is not None:
        return billed, "billed"
    if call.input_tokens is None or call.output_tokens is None:
        return None, "unknown"
    details = dig(usage, "prompt_tokens_details") or dig(usage, "input_tokens_details")
    read = count(dig(details, "cached_tokens") or dig(usage, "cache_read_input_tokens")) or 0
    written = count(dig(details, "cache_write_tokens") or dig(usage, "cache_creation_input_tokens")) or 0
    listed = prices.listed_cost(request.model, call.input_tokens, call.output_tokens, read, written)
    return listed, "unknown" if listed is None else "estimate"


def _ending(call: Call, request: Request, limit: int) -> str | None:
    ending = ENDINGS.get(call.finish_reason, call.finish_reason)
    written = call.output_tokens or limit
    # OpenRouter's contexts are in the catalogue, and the limit was fitted to them.
    if ending == "length" and written < _SHORT_OF_LIMIT * limit and request.model.server != OPENROUTER:
        return "context_full"
    return ending


def _unusable(call: Call, request: Request, refusal: str | None) -> Failure | None:
    """Returns why a reply that reports no error is still no answer, if it is none."""
    is_notebook = request.turn is not None and request.turn.role == "notebook"
    if (refusal or call.finish_reason == "content_filter") and not is_notebook:
        return Failure("refused", f"the model refused: {(refusal or 'content filter')[:400]}")
    if call.finish_reason in BROKEN_ENDINGS:
        return Failure("transient", f"the provider failed part-way ({call.finish_reason})")
    if strip_thinking(call.message.text, request.asked).strip():
        return None
    if not call.cut_off:
        # In a conversation, a model may keep no notes, or act and then say nothing.
        may_be_silent = is_notebook or (request.turn and request.messages[-1].role == "tool")
        # A response with neither a text nor an ending may never have reached the model.
        is_models = call.finish_reason is not None or call.text is not None
        return (
            None if may_be_silent else Failure("empty" if is_models else "transient", "the reply was empty")
        )
    if not request.needs_text:  # a model that is thinking is alive
        return None
    if ended_by_server(request, call):  # which must not count against the model
        return Failure("rejected", "the server left it no tokens to answer with")
    return overthought(request)


def _lost_prompt(call: Call, request: Request) -> Failure | None:
    """Tells from the server's own count of tokens whether the model saw less than was sent."""
    counted = call.input_tokens
    if request.attachments and counted:
        text = sum(len(message.content.encode()) for message in request.messages) / _MOST_BYTES_PER_TOKEN
        if counted < text + _FEWEST_ATTACHED_TOKENS * len(request.attachments):
            return _ATTACHMENT_DROPPED
    is_long = request.prompt_bytes > 2000
    if request.model.server != OPENROUTER and is_long and counted:
        sent = sum(len(" ".join(message.content.split())) for message in request.messages)
        if counted * _MOST_BYTES_PER_TOKEN < sent:
            return _PROMPT_CUT
    return None
