"""OpenAI's Chat Completions API, which nearly every server speaks, and the parts that the other APIs share with it."""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from botwell.loose_json import clean, count, dig, objects
from botwell.models.vendors import Vendor, maker_of, vendor_of
from botwell.providers.base import Request
from botwell.providers.openrouter import openrouter_fields
from botwell.record import OPENROUTER, Call, Message, Model
from botwell.record.messages import tool_calls_in
from botwell.wording import grouped

PATH = "/chat/completions"
CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
_CACHE_ONLY_IF_MARKED = ("anthropic", "qwen")
_THINKING_FIELDS = ("reasoning_details", "reasoning_content")  # A model with tools must get these back.


def options(request: Request) -> dict[str, Any]:
    """Returns the user's `params`, with the request's typed fields in place of any that they name too."""
    body = dict(request.params)
    body.pop("max_tokens", None)
    if request.tools:
        body["tools"] = [tool.as_chat() for tool in request.tools]
    if request.tool_choice:
        body["tool_choice"] = request.tool_choice.as_chat()
    if request.output_schema:
        body["response_format"] = request.output_schema.as_chat()
    return body | ({"stream": True} if request.stream else {})


def encode(request: Request) -> dict[str, Any]:
    """Returns the request's body."""
    model = request.model
    body = options(request) | effort_fields(model, request.effort)
    if request.stream:
        body["stream_options"] = {"include_usage": True}
    if "seed" in body:
        body[vendor_of(model).seed_field] = body.pop("seed")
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
        text=_content(message),
        tool_calls=tool_calls_in(dig(message, "tool_calls")),
        opaque={name: value for name in thinking_fields if (value := dig(message, name))},
        served_model=clean(dig(data, "model")),
        finish_reason=clean(dig(data, "choices", 0, "finish_reason")),
        input_tokens=count(dig(usage, "prompt_tokens")),
        output_tokens=_output_tokens(usage),
    )
    return call, clean(dig(message, "refusal"))


def join(events: list[dict[str, Any]]) -> tuple[Any, bool]:
    """Returns the response that a stream's events make up, and whether it is whole."""
    choices = [choice for choice in _pieces(events, "choices") if not choice.get("index")]
    deltas = objects([choice.get("delta") for choice in choices])
    message: dict[str, Any] = {}
    for delta in deltas:
        append(message, delta | {"content": _content(delta)}, ("content", "refusal", "reasoning_content"))
    message["tool_calls"] = _joined_calls(_pieces(deltas, "tool_calls"))
    message["reasoning_details"] = _joined_thoughts(_pieces(deltas, "reasoning_details"))
    ending = next(filter(None, (choice.get("finish_reason") for choice in reversed(choices))), None)
    latest = {name: value for event in events for name, value in event.items() if value}
    return latest | {"choices": [{"message": message, "finish_reason": ending}]}, ending is not None


def shown(event: dict[str, Any]) -> str | None:
    """Returns the text that an event adds to the reply, or the name of the tool that it begins to call."""
    delta = dig(event, "choices", 0, "delta")
    return _content(delta) or clean(dig(delta, "tool_calls", 0, "function", "name"))


def append(whole: dict[str, Any], piece: dict[str, Any], fields: tuple[str, ...]) -> None:
    """Adds the text that a streamed piece has in these fields to the text so far."""
    for field in fields:
        if isinstance(piece.get(field), str):
            whole[field] = (whole.get(field) or "") + piece[field]


def effort_fields(model: Model, effort: str | None) -> dict[str, Any]:
    """Returns the fields with which the model's server is asked for an effort of reasoning."""
    # Asking for any effort would wake a model that thinks only on request.
    if effort is None or effort == model.default_effort == "none":
        return {}
    if model.server == OPENROUTER:
        return {"reasoning": {"effort": effort}}
    vendor = vendor_of(model) if model.reasons is not None else Vendor()
    if effort == "none" and vendor.can_disable_thinking:
        return {"thinking": {"type": "disabled"}}
    return {vendor.effort_in: {"effort": effort}} if vendor.effort_in else {"reasoning_effort": effort}


def _messages(request: Request) -> list[dict[str, Any]]:
    """Returns the conversation, with marks for the prompt cache where the model's maker needs them."""
    model = request.model
    vendor, maker = vendor_of(model), maker_of(model)
    chat = [_as_turn(message, vendor) for message in with_fitting_ids(request)]
    for turn in chat:
        calls = turn.get("tool_calls", ())
        if maker.base_url and not maker.call_fields:  # A log's calls may hold Gemini's own field.
            for call in calls:
                call.pop("extra_content", None)
        if turn["role"] == "assistant" and request.offers_tools:
            turn |= {**vendor.turn_fields, **turn}
            for first in calls[:1]:
                first |= {**vendor.call_fields, **first}
    if model.server == OPENROUTER and model.maker in _CACHE_ONLY_IF_MARKED:
        for number, ends in grouped(request.cacheable_prefixes).items():
            content = chat[number]["content"]
            attached = content[1:] if isinstance(content, list) else []
            chat[number]["content"] = marked_parts(request.messages[number].content, ends) + attached
    return chat


def _as_turn(message: Message, vendor: Vendor) -> dict[str, Any]:
    """Leaves out what was kept for another API, and gives a PDF the form that the vendor takes."""
    turn = message.as_chat()
    for field in message.opaque.keys() - _THINKING_FIELDS:
        del turn[field]
    if vendor.pdf_part and message.attachments:
        turn["content"] = [
            {"type": vendor.pdf_part, vendor.pdf_part: part["file"]["file_data"]} if "file" in part else part
            for part in turn["content"]
        ]
    return turn


def _pieces(events: list[dict[str, Any]], field: str) -> list[dict[str, Any]]:
    return [piece for event in events for piece in objects(event.get(field))]


def _joined_calls(pieces: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Joins the pieces of each tool call by index. Some servers give no index, so a new id begins a call too."""
    calls: list[dict[str, Any]] = []
    for piece in pieces:
        call = next((call for call in reversed(calls) if call.get("index") == piece.get("index")), None)
        if call is None or (piece.get("id") or call.get("id")) != call.get("id"):
            calls.append(call := piece | {"function": {}})
        call |= piece | call  # A later piece adds fields, but changes none.
        function = piece.get("function") or {}
        call["function"]["name"] = call["function"].get("name") or function.get("name")
        append(call["function"], function, ("arguments",))
    return calls


def _joined_thoughts(pieces: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Joins the pieces of each block of `reasoning_details`. An encrypted block comes whole."""
    blocks: list[dict[str, Any]] = []
    for piece in pieces:
        is_same = blocks and all(blocks[-1].get(field) == piece.get(field) for field in ("type", "index"))
        if is_same and "data" not in piece:
            append(blocks[-1], piece, ("text", "summary", "signature"))
        else:
            blocks.append(dict(piece))
    return blocks


def text_of(parts: list[dict[str, Any]], field: str = "text") -> str:
    """Joins the text that the parts of a reply have in one field."""
    return "".join(clean(part.get(field)) or "" for part in parts)


def _content(message: Any) -> str | None:
    content = dig(message, "content")
    if isinstance(content, list):
        return text_of([part for part in objects(content) if part.get("type") in ("text", None)])
    return clean(content)


def _output_tokens(usage: Any) -> int | None:
    """Counts the output with its thinking, which Gemini and xAI bill but report in the total alone."""
    prompt, written, total = (
        count(dig(usage, f"{part}_tokens")) for part in ("prompt", "completion", "total")
    )
    if prompt is None or total is None or total < prompt:
        return written
    return max(written or 0, total - prompt)


def with_fitting_ids(request: Request) -> Sequence[Message]:
    """Replaces each id that the model's maker refuses, or that an earlier call had, in its call and its result."""
    if not (pattern := maker_of(request.model).call_ids):
        return request.messages
    used: set[str] = set()
    unanswered: dict[str, deque[str]] = defaultdict(deque)
    fitted = []
    for message in request.messages:
        calls = []
        for call in message.tool_calls:
            fits = re.fullmatch(pattern, call.id) and call.id not in used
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
