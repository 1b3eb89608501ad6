"""Chooses the API that carries a request, and turns its response or stream into a call."""

import json
from collections.abc import Iterator
from typing import Any, Protocol

from sseclient import SSEClient

from botwell.grading.thinking import strip_thinking
from botwell.loose_json import amount, clean, count, dig
from botwell.models import prices
from botwell.models.vendors import vendor_of
from botwell.providers import anthropic_messages, chat_completions, openai_responses
from botwell.providers.base import Request, billed, ended_by_server, overthought
from botwell.providers.connections import Chunks, NoReply, Response
from botwell.providers.faults import BROKEN_ENDINGS, ENDINGS, error_in
from botwell.providers.openrouter import PRIVACY_ADVICE
from botwell.record import OPENROUTER, Call, Failure

_MOST_BYTES_PER_TOKEN = 9  # Prose has four or five.
_FEWEST_ATTACHED_TOKENS = 64  # The smallest vision models count so many for an image.
_SHORT_OF_LIMIT = 0.9  # Servers differ by a few tokens in how they count.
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


class Api(Protocol):
    """Each API is a module with these names."""

    PATH: str

    def encode(self, request: Request) -> dict[str, Any]:
        """Returns the request's body."""

    def decode(self, request: Request, data: Any) -> tuple[Call, str | None]:
        """Returns what a response says and counts, and the model's refusal if it holds one."""

    def join(self, events: list[dict[str, Any]]) -> tuple[Any, bool]:
        """Returns the response that a stream's events make up, and whether it is whole."""

    def shown(self, event: dict[str, Any]) -> str | None:
        """Returns the text that an event adds to the reply, or the name of the tool that it begins to call."""


CHAT: Api = chat_completions
APIS: dict[str, Api] = {api.PATH: api for api in (CHAT, openai_responses, anthropic_messages)}


def api_for(request: Request) -> Api:
    """Returns the vendor's own API, unless the user's `params` hold a field that only Chat Completions has."""
    api = APIS[vendor_of(request.model).api]
    return CHAT if api is openai_responses and request.params.keys() & openai_responses.LACKS else api


def join_stream(request: Request, api: Api, response: Response) -> None:
    """Rewrites a stream as the response that it stands for. Raises NoReply if it breaks off with no error."""
    timed = list(_events(response.chunks))
    if not timed and response.json() is not None:  # The server sent it all at once.
        response.first_token = response.seconds
        return
    events = [event for _, event in timed]
    data, is_whole = api.join(events)
    if error := next(filter(None, map(error_in, events)), None):
        data = (data or {}) | {"error": error}
    elif not is_whole:
        raise NoReply("transient", "the stream ended before the reply did", was_sent=True)
    response.text = json.dumps(data)
    response.first_token = _first_token(request, api, timed) if response.seconds else None
    response.was_under_way = not error_in(events[0])


def call_without_reply(request: Request, api: Api, fault: NoReply) -> Call:
    """Returns the call for a reply that never ended, which may still have had a first token."""
    first_token = _first_token(request, api, list(_events(fault.chunks)))
    call = Call(request.key, error=fault.failure, possibly_billed=fault.was_sent, first_token=first_token)
    return call if fault.was_sent else billed(call, 0.0)


def _events(chunks: Chunks) -> Iterator[tuple[float, dict[str, Any]]]:
    """Yields each event with the seconds after which it came. It stops at a garbled one, which would leave a gap."""
    arrived = 0.0

    def arriving() -> Iterator[bytes]:
        nonlocal arrived
        for seconds, chunk in chunks:
            arrived = seconds
            yield chunk

    for event in SSEClient(arriving()).events():
        try:
            data = json.loads(event.data.strip() or "null")
        except ValueError:  # The closing [DONE] is no JSON either.
            return
        if isinstance(data, dict):
            yield arrived, data


def _first_token(request: Request, api: Api, events: list[tuple[float, dict[str, Any]]]) -> float | None:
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


def read_response(
    request: Request, api: Api, limit: int, response: Response, data: Any, failure: Failure | None
) -> Call:
    """Returns the call that a response stands for.

    `limit` is the token limit that was sent, `data` the response's JSON, and `failure` the error in it, if any.
    """
    call, refusal = api.decode(request, data)
    ending = _ending(call, request, limit)
    call = _with_cost(call, request, dig(data, "usage")).changed(
        max_tokens=limit,
        latency=_servers_own_time(data) or response.seconds,
        first_token=response.first_token,
        path=api.PATH,
        host=clean(dig(data, "provider")) if request.model.server == OPENROUTER else None,
        finish_reason=ending,
        notes=(_ENDING_NOTES[ending],) if ending in _ENDING_NOTES else (),
    )
    if failure is None and data is None and response.text.strip():
        return call.changed(error=Failure("transient", "the reply was not JSON"), possibly_billed=True)
    failure = failure or _lost_prompt(call, request) or _unusable(call, request, refusal)
    if failure is None:
        return call if call.text or call.tool_calls else call.changed(text="")
    if failure.kind == "not_private":
        advised = f"{failure.message.rstrip('.')}. {PRIVACY_ADVICE[request.privacy]}"
        failure = Failure(failure.kind, advised, failure.status)
    call = call.changed(error=failure, possibly_billed=response.was_under_way and call.cost is None)
    # An error or an empty completion is free, unless the server bills it or a stream had begun.
    has_output = ending != "error" and (ending or call.output_tokens)
    return call if has_output or response.was_under_way or call.cost_source == "billed" else billed(call, 0.0)


def _servers_own_time(data: Any) -> float | None:
    """Returns the seconds that llama.cpp reports, which leave out the loading of the model."""
    reading, writing = (amount(dig(data, "timings", part)) for part in ("prompt_ms", "predicted_ms"))
    return writing and ((reading or 0) + writing) / 1000


def _with_cost(call: Call, request: Request, usage: Any) -> Call:
    """Adds the server's bill or, without one, the cost at the listed price."""
    bill = amount(dig(usage, "cost"))
    if dig(usage, "is_byok") is True:
        # The provider bills the user directly, and OpenRouter's figure is just its commission.
        upstream = amount(dig(usage, "cost_details", "upstream_inference_cost"))
        bill = None if upstream is None else upstream + (bill or 0.0)
    if bill is not None:
        return billed(call, bill)
    if call.input_tokens is None or call.output_tokens is None or not request.model.price:
        return call
    details = dig(usage, "prompt_tokens_details") or dig(usage, "input_tokens_details")
    read = count(dig(details, "cached_tokens") or dig(usage, "cache_read_input_tokens")) or 0
    written = count(dig(details, "cache_write_tokens") or dig(usage, "cache_creation_input_tokens")) or 0
    listed = prices.listed_cost(request.model, call.input_tokens, call.output_tokens, read, written)
    return call.changed(cost=listed, cost_source="estimate")


def _ending(call: Call, request: Request, limit: int) -> str | None:
    """Says why the reply ended. One that is cut off well short of its limit has filled the server's context."""
    ending = ENDINGS.get(call.finish_reason, call.finish_reason)
    is_short = (call.output_tokens or limit) < _SHORT_OF_LIMIT * limit
    # OpenRouter's contexts are in the catalogue, and the limit was fitted to them.
    if ending == "length" and is_short and request.model.server != OPENROUTER:
        return "context_full"
    return ending


def _unusable(call: Call, request: Request, refusal: str | None) -> Failure | None:
    """Returns why a reply with no error is still not an answer, or None if it is one."""
    is_notebook = request.turn and request.turn.role == "notebook"
    if (refusal or call.finish_reason == "content_filter") and not is_notebook:
        return Failure("refused", f"the model refused: {(refusal or 'content filter')[:400]}")
    if call.finish_reason in BROKEN_ENDINGS:
        return Failure("transient", f"the provider failed part-way ({call.finish_reason})")
    if strip_thinking(call.message.text, request.asked).strip():
        return None
    if call.cut_off:
        if not request.needs_text:  # A model that is thinking is alive.
            return None
        no_room = Failure("rejected", "the server left it no tokens to answer with")
        return no_room if ended_by_server(request, call) else overthought(request)
    # In a conversation, a model may keep no notes, or act and then say nothing.
    if is_notebook or (request.turn and request.messages[-1].role == "tool"):
        return None
    # A response with neither a text nor an ending may never have reached the model.
    is_blank = call.finish_reason is None and call.text is None
    return Failure("transient" if is_blank else "empty", "the reply was empty")


def _lost_prompt(call: Call, request: Request) -> Failure | None:
    """Tells from the server's own count of tokens whether the model saw less than was sent."""
    counted = call.input_tokens
    if counted and request.attachments:
        text_bytes = sum(len(message.content.encode()) for message in request.messages)
        if counted < text_bytes / _MOST_BYTES_PER_TOKEN + _FEWEST_ATTACHED_TOKENS * len(request.attachments):
            return _ATTACHMENT_DROPPED
    elif counted and request.model.server != OPENROUTER and request.prompt_bytes > 2000:
        characters = sum(len(" ".join(message.content.split())) for message in request.messages)
        if counted * _MOST_BYTES_PER_TOKEN < characters:
            return _PROMPT_CUT
    return None
