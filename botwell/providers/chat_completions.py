"""OpenAI's Chat Completions API, which nearly every server speaks: encodes a request, and decodes a reply."""

import re
from collections import defaultdict, deque
from dataclasses import replace
from itertools import pairwise
from typing import Any

from botwell.loose_json import clean, count, dig
from botwell.models.vendors import VENDORS, makers_row
from botwell.providers.base import Request
from botwell.providers.openrouter import openrouter_fields
from botwell.record import OPENROUTER, Call, Message, Model
from botwell.record.messages import tool_calls_in

PATH = "/chat/completions"
_CACHE_ONLY_IF_MARKED = ("anthropic", "qwen")
_THINKING_FIELDS = ("reasoning_details", "reasoning_content")  # which a model with tools must get back


def encode(request: Request) -> dict[str, Any]:
    """Returns the request's body. Its typed fields take the place of any that the user's `params` name too."""
    model = request.model
    body = {field: value for field, value in request.params.items() if field != "max_tokens"}
    body |= effort_fields(model, request.effort)
    if request.tools:
        body["tools"] = [tool.as_chat() for tool in request.tools]
    if request.tool_choice:
        body["tool_choice"] = request.tool_choice.as_chat()
    if request.output_schema:
        body["response_format"] = request.output_schema.as_chat()
    if model.server == OPENROUTER:
        body |= openrouter_fields(request)
    limit_field = "max_completion_tokens" if "max_completion_tokens" in body else "max_tokens"
    return body | {"model": model.model_id, "messages": _messages(request), limit_field: request.max_tokens}


def decode(request: Request, data: Any) -> tuple[Call, str | None]:
    """Returns what a response says and counts, and the model's refusal if it holds one."""
    message, usage = dig(data, "choices", 0, "message"), dig(data, "usage")
    thinking_fields = _THINKING_FIELDS if request.offers_tools else ()
    call = Call(
        request.key,
        max_tokens=request.max_tokens,
        text=_content(message),
        tool_calls=tool_calls_in(dig(message, "tool_calls")),
        opaque={name: value for name in thinking_fields if (value := dig(message, name))},
        served_model=clean(dig(data, "model")),
        finish_reason=clean(dig(data, "choices", 0, "finish_reason")),
        input_tokens=count(dig(usage, "prompt_tokens")),
        output_tokens=_output_tokens(usage),
    )
    return call, clean(dig(message, "refusal"))


def effort_fields(model: Model, effort: str | None) -> dict[str, Any]:
    """Returns the fields with which the model's server is asked for an effort of reasoning."""
    # Asking for any effort would wake a model that thinks only on request.
    if effort is None or effort == model.default_effort == "none":
        return {}
    if model.server == OPENROUTER:
        return {"reasoning": {"effort": effort}}
    vendor = VENDORS.get(model.vendor) if model.reasons is not None else None
    if vendor and vendor.no_thinking and effort == "none":
        return vendor.no_thinking
    if vendor and vendor.effort_in:
        return {vendor.effort_in: {"effort": effort}}
    return {"reasoning_effort": effort}


def _messages(request: Request) -> list[dict[str, Any]]:
    """Adds what the vendor needs: fitting ids of tool calls, thinking fields and marks for its prompt cache."""
    messages, maker = list(request.messages), makers_row(request.model)
    if maker and maker.call_ids:
        messages = _with_fitting_ids(messages, maker.call_ids)
    if maker and maker is not VENDORS["gemini"]:  # a log's calls may hold Gemini's own fields
        messages = [_without_vendor_fields(message) for message in messages]
    chat = [message.as_chat() for message in messages]
    if (vendor := VENDORS.get(request.model.vendor)) and request.offers_tools:
        for turn in (turn for turn in chat if turn["role"] == "assistant"):
            turn |= (vendor.turn_fields or {}) | turn
            for first in turn.get("tool_calls", [])[:1]:
                first |= (vendor.call_fields or {}) | first
    if request.model.server == OPENROUTER and request.model.maker in _CACHE_ONLY_IF_MARKED:
        places = request.cacheable_prefixes
        for number in {number for number, _ in places}:
            _mark(chat[number], messages[number].content, [end for at, end in places if at == number])
    return chat


def _without_vendor_fields(message: Message) -> Message:
    if not any(call.opaque for call in message.tool_calls):
        return message
    return replace(message, tool_calls=tuple(replace(call, opaque={}) for call in message.tool_calls))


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
            calls.append(call if new == call.id else replace(call, id=new))
        waiting = unanswered[message.tool_call_id] if message.role == "tool" else None
        answers = waiting.popleft() if waiting else message.tool_call_id
        is_same = (tuple(calls), answers) == (message.tool_calls, message.tool_call_id)
        fitted.append(message if is_same else replace(message, tool_calls=tuple(calls), tool_call_id=answers))
    return fitted


def _mark(turn: dict[str, Any], text: str, ends: list[int]) -> None:
    parts = [
        {"type": "text", "text": text[start:end]}
        | ({"cache_control": {"type": "ephemeral"}} if end in ends else {})
        for start, end in pairwise(sorted({0, *ends, len(text)}))
    ]
    attached = turn["content"][1:] if isinstance(turn["content"], list) else []
    turn["content"] = parts + attached


def _content(message: Any) -> str | None:
    content = dig(message, "content")
    if isinstance(content, list):
        parts = [dig(part, "text") for part in content if dig(part, "type") in ("text", None)]
        content = "".join(part for part in parts if isinstance(part, str))
    return clean(content)


def _output_tokens(usage: Any) -> int | None:
    """Gemini and xAI bill thinking as output, yet count it in the total alone."""
    prompt, written, total = (
        count(dig(usage, f"{part}_tokens")) for part in ("prompt", "completion", "total")
    )
    if prompt is None or total is None or total < prompt:
        return written
    return max(written or 0, total - prompt)
