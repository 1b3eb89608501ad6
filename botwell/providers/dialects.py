"""A request's messages as its vendor needs them: ids of tool calls, thinking fields and marks for its prompt cache."""

import hashlib
import re
from collections import defaultdict, deque
from dataclasses import replace
from itertools import pairwise
from typing import Any

from botwell.loose_json import dig
from botwell.models.vendors import VENDORS, makers_row
from botwell.providers.base import Place, Request
from botwell.record import OPENROUTER, Message

_CACHE_ONLY_IF_MARKED = ("anthropic", "qwen")
_LEAST_CACHED_BYTES = 4_096  # about 1,024 tokens, below which few vendors keep anything
PDF_PLUGIN = "file-parser"


def wire_messages(request: Request) -> list[dict[str, Any]]:
    messages, maker = list(request.messages), makers_row(request.model)
    if maker and maker.call_ids:
        messages = _with_fitting_ids(messages, maker.call_ids)
    if maker and maker is not VENDORS["gemini"]:  # a log's calls may hold Gemini's own fields
        messages = [
            replace(m, tool_calls=tuple(replace(c, opaque={}) for c in m.tool_calls)) for m in messages
        ]
    chat = [message.as_chat() for message in messages]
    if (vendor := VENDORS.get(request.model.vendor)) and request.tools_bytes:
        for turn in (turn for turn in chat if turn["role"] == "assistant"):
            turn |= (vendor.turn_fields or {}) | turn
            for first in turn.get("tool_calls", [])[:1]:
                first |= (vendor.call_fields or {}) | first
    if request.model.server == OPENROUTER and request.model.maker in _CACHE_ONLY_IF_MARKED:
        places = _worth_caching(request)
        for number in {number for number, _ in places}:
            _mark(chat[number], messages[number].content, [end for at, end in places if at == number])
    return chat


def openrouter_fields(request: Request) -> dict[str, Any]:
    # Without this, OpenRouter cuts the middle out of a long prompt to a small model.
    plugins = request.params.get("plugins", [{"id": "context-compression", "enabled": False}])
    if not all(each.is_image for each in request.attachments) and not parses_pdfs(request.params):
        plugins = [*plugins, {"id": PDF_PLUGIN, "pdf": {"engine": "native"}}]  # the default is a paid OCR
    fields = {"plugins": plugins}
    if (places := _worth_caching(request)) and "session_id" not in request.params:
        # It keeps requests with this opening on one host, whose cache has it.
        number, end = places[0]
        opening = f"{request.params.get('tools')}{request.messages[0].content[: None if number else end]}"
        fields["session_id"] = hashlib.sha256(opening.encode(errors="replace")).hexdigest()[:32]
    return fields


def parses_pdfs(params: dict[str, Any]) -> bool:
    """Whether the user has chosen how OpenRouter reads PDFs."""
    plugins = params.get("plugins")
    return isinstance(plugins, list) and any(dig(plugin, "id") == PDF_PLUGIN for plugin in plugins)


def _with_fitting_ids(messages: list[Message], pattern: str) -> list[Message]:
    """An id that does not fit, or that an earlier call had, is replaced in its call and in its result."""
    used: set[str] = set()
    unanswered: dict[str, deque[str]] = defaultdict(deque)
    fitted = []
    for message in messages:
        calls = []
        for call in message.tool_calls:
            new = call.id if re.fullmatch(pattern, call.id) and call.id not in used else f"call{len(used):05}"
            used.add(new)
            unanswered[call.id].append(new)
            calls.append(replace(call, id=new))
        waiting = unanswered[message.tool_call_id] if message.role == "tool" else None
        answers = waiting.popleft() if waiting else message.tool_call_id
        fitted.append(replace(message, tool_calls=tuple(calls), tool_call_id=answers))
    return fitted


def _worth_caching(request: Request) -> list[Place]:
    def size(place: Place) -> int:
        return request.tools_bytes + sum(len(m.text) for m in request.messages[: place[0]]) + place[1]

    return [place for place in request.shared_until if place[1] and size(place) >= _LEAST_CACHED_BYTES]


def _mark(turn: dict[str, Any], text: str, ends: list[int]) -> None:
    parts = [
        {"type": "text", "text": text[start:end]}
        | ({"cache_control": {"type": "ephemeral"}} if end in ends else {})
        for start, end in pairwise(sorted({0, *ends, len(text)}))
    ]
    attached = turn["content"][1:] if isinstance(turn["content"], list) else []
    turn["content"] = parts + attached
