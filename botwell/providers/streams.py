"""Turns a stream of server-sent events into the response that it stands for, and times its first token."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sseclient import SSEClient

from botwell.grading.thinking import strip_thinking
from botwell.loose_json import dig
from botwell.providers.apis import Api
from botwell.providers.base import Request
from botwell.providers.http import Chunks, NoReply, Response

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
