"""The stand-in, speaking OpenAI's Responses and Anthropic's Messages too. Its replies follow the SDKs' types."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from types import UnionType
from typing import Literal, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

from tests.standin import StandIn, halves, stream

REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
THINKING = {"type": "thinking", "thinking": "Let me see.", "signature": "signed"}


class VendorStandIn(StandIn):
    """`asked` holds each request in the form of Chat Completions, and `received` its path and its real body."""

    def __init__(self):
        super().__init__()
        self.key = None
        self.received = []

    def reply_to(self, path, asked, is_authorised):
        name = path.removeprefix("/api/v1")
        self.received.append((name, asked.body))
        if name in ("/responses", "/messages"):
            asked.body = _as_chat(asked.body)
        return self.script(asked) or self.answer(asked)

    def as_sent(self, path, asked, reply):
        if path.endswith("/completions") or not (isinstance(reply.body, dict) and "choices" in reply.body):
            return super().as_sent(path, asked, reply)
        whole, events = (_response if path.endswith("/responses") else _message)(reply.body)
        if asked.body.get("stream"):
            return stream(*events[:2], reply.thinks, *events[2:])
        return replace(reply, body=whole)


def _as_chat(body):
    messages = [{"role": "system", "content": body["system"]}] if "system" in body else []
    for item in body.get("input") or body["messages"]:
        content = item.get("content") or ""
        if item.get("type") == "function_call_output" or '"tool_result"' in json.dumps(content):
            messages.append({"role": "tool", "content": str(item.get("output") or content)})
        elif "role" in item:
            messages.append({"role": item["role"], "content": content})
    tools = [{"function": {"parameters": tool.get("input_schema")} | tool} for tool in body.get("tools", [])]
    return body | {"messages": messages} | ({"tools": tools} if tools else {})


def _parts(chat):
    (choice,) = chat["choices"]
    calls = [(call["id"], *call["function"].values()) for call in choice["message"].get("tool_calls", [])]
    usage = {
        "input_tokens": chat["usage"]["prompt_tokens"],
        "output_tokens": chat["usage"]["completion_tokens"],
    }
    return choice["message"]["content"] or "", calls, choice["finish_reason"] == "length", usage


def _response(chat):
    text, calls, is_cut, usage = _parts(chat)
    message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
    said = [message | {"content": [{"type": "output_text", "text": text, "annotations": []}]}] if text else []
    called = [
        {"type": "function_call", "call_id": id_, "name": name, "arguments": given}
        for id_, name, given in calls
    ]
    whole = {"model": chat["model"], "output": [REASONING, *said, *called], "usage": usage, "error": None}
    whole["status"] = "incomplete" if is_cut else "completed"
    whole["incomplete_details"] = {"reason": "max_output_tokens"} if is_cut else None
    return whole, [
        {"type": "response.created", "response": {"status": "in_progress", "output": []}},
        {"type": "response.reasoning_summary_text.delta", "delta": "Let me see."},
        *({"type": "response.output_text.delta", "delta": piece} for piece in halves(text)),
        *({"type": "response.output_item.added", "item": item} for item in called),
        {"type": f"response.{whole['status']}", "response": whole},
    ]


def _message(chat):
    text, calls, is_cut, usage = _parts(chat)
    blocks = [THINKING, *([{"type": "text", "text": text}] if text else [])]
    blocks += [
        {"type": "tool_use", "id": id_, "name": name, "input": json.loads(given)}
        for id_, name, given in calls
    ]
    ending = {"stop_reason": "max_tokens" if is_cut else "tool_use" if calls else "end_turn"}
    events = [
        {"type": "message_start", "message": {"model": chat["model"], "usage": usage | {"output_tokens": 1}}}
    ]
    for index, block in enumerate(blocks):
        texts = {name: block[name] for name in ("text", "thinking", "signature") if name in block}
        empty = dict.fromkeys(texts, "") or {"input": {}}
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [
            {"type": "content_block_delta", "index": index, "delta": {name: piece}}
            for name, value in (texts or {"partial_json": json.dumps(block["input"])}).items()
            for piece in halves(value)
        ]
    events.append(
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": usage["output_tokens"]}}
    )
    return {"model": chat["model"], "content": blocks, "usage": usage} | ending, events


@cache
def _fields(typed):
    hints = get_type_hints(typed, include_extras=True)
    return get_type_hints(typed), {name for name, hint in hints.items() if get_origin(hint) is Required}


def fits(value, typed):
    """Tells whether JSON is of one of an SDK's types. Unlike the SDKs, it allows no field that the type lacks."""
    origin, inner = get_origin(typed), get_args(typed)
    if origin in (Union, UnionType):
        return any(fits(value, option) for option in inner)
    if origin is Literal:
        return value in inner
    if origin in (list, Iterable, Sequence):
        return isinstance(value, list) and all(fits(item, inner[0]) for item in value)
    if is_typeddict(typed):
        hints, required = _fields(typed)
        has_fields = isinstance(value, dict) and required <= value.keys() <= hints.keys()
        return has_fields and all(fits(item, hints[name]) for name, item in value.items())
    return isinstance(value, int | float if typed is float else origin or typed)
