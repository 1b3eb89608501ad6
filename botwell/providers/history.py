"""Fits a conversation to what vendors demand of it, whichever API carries it."""

import re
from collections import defaultdict, deque
from dataclasses import replace
from itertools import pairwise
from typing import Any

from botwell.models.vendors import makers_row
from botwell.providers.base import Request
from botwell.record import Message

CACHE_MARK = {"cache_control": {"type": "ephemeral"}}


def with_fitting_ids(request: Request) -> list[Message]:
    """Replaces each id that the model's maker refuses, or that an earlier call had, in its call and its result."""
    maker = makers_row(request.model)
    if not (maker and maker.call_ids):
        return list(request.messages)
    used: set[str] = set()
    unanswered: dict[str, deque[str]] = defaultdict(deque)
    fitted = []
    for message in request.messages:
        calls = []
        for call in message.tool_calls:
            fits = re.fullmatch(maker.call_ids, call.id) and call.id not in used
            new = call.id if fits else f"call{len(used):05}"
            used.add(new)
            unanswered[call.id].append(new)
            calls.append(call if new == call.id else replace(call, id=new))
        waiting = unanswered[message.tool_call_id] if message.role == "tool" else None
        answers = waiting.popleft() if waiting else message.tool_call_id
        is_same = (tuple(calls), answers) == (message.tool_calls, message.tool_call_id)
        fitted.append(message if is_same else replace(message, tool_calls=tuple(calls), tool_call_id=answers))
    return fitted


def marked_parts(text: str, ends: list[int]) -> list[dict[str, Any]]:
    """Splits a text into parts, with a mark for the prompt cache on those that stop at one of `ends`."""
    return [
        {"type": "text", "text": text[start:end]} | (CACHE_MARK if end in ends else {})
        for start, end in pairwise(sorted({0, *ends, len(text)}))
    ]


def as_received(message: Message, field: str, call_type: str, id_field: str) -> list[dict[str, Any]]:
    """Returns the parts of a reply as they came, thinking included, with the ids that its calls now have.

    It returns nothing where they were not kept, or where the conversation has since dropped a call.
    """
    parts = message.opaque.get(field, [])
    if sum(part["type"] == call_type for part in parts) != len(message.tool_calls):
        return []
    ids = (call.id for call in message.tool_calls)
    return [part | {id_field: next(ids)} if part["type"] == call_type else part for part in parts]
