"""Lists of messages as each vendor and library logs them, with their tool calls and attachments."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from botwell.datasets.attachments import Attach, by_name, sources_in
from botwell.datasets.rows import as_list, as_text, plain_json, spelt_out
from botwell.datasets.tools import sendable
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.record import Message, ToolCall
from botwell.record.messages import tool_calls_in
from botwell.wording import excerpt

NO_RESULT = "(The log has no result of this call.)"

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model", "ai"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_ROLE_KEYS = ("role", "from")
_TEXT_KEYS = ("content", "value", "parts")
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_RESULT_PARTS = ("text", "image", "image_url", "document")
# Where a part keeps its image or PDF: for OpenAI, Anthropic, Gemini and Transformers.
_SOURCES = (
    *(("image_url", "url"), ("image_url",), ("file", "file_data"), ("file_data",), ("file_url",)),
    *(("source", "data"), ("source", "url"), ("inlineData", "data"), ("inline_data", "data")),
    *(("fileData", "fileUri"), ("image",), ("url",), ("path",)),
)


@dataclass
class _Parts:
    """What the content of one message holds."""

    texts: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    calls: list[Any] = field(default_factory=list)
    results: list[Message] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n\n".join(self.texts).strip()


def has_role(turn: Any) -> bool:
    return bool(_first(turn, _ROLE_KEYS))


def is_message(turn: Any) -> bool:
    """A tool's result may be empty."""
    has_content = _first(turn, (*_TEXT_KEYS, "tool_calls", "function_call", "images"))
    return has_role(turn) and (bool(has_content) or _role(turn) == "tool")


def read_messages(
    turns: list[Any], place: str, attach: Attach = by_name, *, keeps_calls: bool = True
) -> list[Message]:
    """Without `keeps_calls`, a history that has calls but no results is text, on which cached replies rest."""
    read = [_read_turn(turn, f"{place}, message {number}", attach) for number, turn in enumerate(turns, 1)]
    if not keeps_calls and not any(message.role == "tool" for each in read for message in each):
        for turn, each in zip(turns[:-1], read, strict=False):
            words = _parts(_first(turn, _TEXT_KEYS), place).text
            text = words or as_text(turn.get("tool_calls")) or each[0].text
            each[0] = replace(each[0], content=text, tool_calls=())
    return [message for each in read for message in each]


def content_text(content: Any, place: str) -> str:
    """Text, or parts that are all text."""
    parts = _parts(content, place)
    if parts.sources or parts.calls or parts.results:
        raise InputError(
            f"{place} has an image, a file or a tool call where only text can be sent. Remove it."
        )
    return parts.text


def paired(messages: list[Message], place: str) -> list[Message]:
    """As vendors demand: each call has an id of its own and, unless the chat ends there, a result right after it."""
    taken: set[str] = set()
    invented = (f"call{number:05}" for number in count(1))
    found: list[Message] = []
    waiting: list[tuple[ToolCall, str]] = []  # each call as it was logged, with its id from now on
    for message in messages:
        if message.role == "tool":
            if not waiting:
                raise InputError(
                    f"{place} has a tool's result, {excerpt(message.content)}, that follows no call. "
                    "Put the assistant's call before it, or remove it."
                )
            # A result names its call by id or by the tool's name, or else they come in order.
            named = message.tool_call_id
            fitting = (at for at, (c, _) in enumerate(waiting) if c.id == named or c.name == sendable(named))
            _, own = waiting.pop(next(fitting, 0))
            found.append(replace(message, tool_call_id=own))
            continue
        calls: list[ToolCall] = []
        if message.tool_calls and found and found[-1].role == "assistant":  # one turn, logged in pieces
            earlier = found.pop()
            calls += earlier.tool_calls
            message = replace(message, content=f"{earlier.content}\n\n{message.content}".strip())
        else:
            found += [Message("tool", NO_RESULT, tool_call_id=own) for _, own in waiting]
            waiting.clear()
        for call in message.tool_calls:
            own = call.id
            while not own or own in taken:
                own = next(invented)
            taken.add(own)
            waiting.append((call, own))
            calls.append(replace(call, id=own))
        found.append(replace(message, tool_calls=tuple(calls)) if calls else message)
    if found and found[-1].role == "tool":
        found += [Message("tool", NO_RESULT, tool_call_id=own) for _, own in waiting]
    return found


def _read_turn(turn: Any, place: str, attach: Attach) -> list[Message]:
    """One message, or several where the user's holds the results of tools."""
    role = _role(turn)
    if role is None:
        raise InputError(f'{place} needs a "role" (system, user, assistant or tool) and a "content".')
    content = _first(turn, _TEXT_KEYS)
    if role == "tool" and not any(_response(part) for part in _listed(content)):
        return [_result(content, _first(turn, ("tool_call_id", "name", "tool_name")), place)]
    parts = _parts(content, place)
    sources = parts.sources + sources_in(turn.get("images"))
    if sources and role != "user":
        raise InputError(
            f"{place} has an image or a file, which only a user's message can. Move or remove it."
        )
    written = [*_listed(spelt_out(turn.get("tool_calls"))), *_listed(turn.get("function_call")), *parts.calls]
    calls = tool_calls_in([_as_openais(call) for call in written])
    if len(calls) < len(written):  # in a form that is not known
        parts.texts.append(as_text(written))
    attachments = tuple(attach(source, place, False) for source in sources)
    message = Message(role, parts.text, calls, attachments=attachments)
    return parts.results if parts.results and not (message.text or sources) else [*parts.results, message]


def _parts(content: Any, place: str) -> _Parts:
    if isinstance(answer := dig(content, "answer"), str):  # Arena-Hard keeps it beside the thinking
        return _Parts([answer])
    found = _Parts()
    for part in _listed(content):
        kind = dig(part, "type")
        if isinstance(part, str):
            found.texts.append(part)
        elif isinstance(text := dig(part, "text"), str):
            found.texts.append(text)
        elif dig(part, "source", "type") == "text":  # Anthropic's plain document
            found.texts.append(as_text(part["source"].get("data")))
        elif kind == "tool_use":
            found.calls.append(part)
        elif call := _first(part, ("functionCall", "function_call")):
            found.calls.append(call)
        elif kind == "tool_result":
            found.results.append(_result(part.get("content"), part.get("tool_use_id"), place))
        elif response := _response(part):
            found.results.append(_result(dig(response, "response"), _first(response, ("id", "name")), place))
        elif source := next(_sources(part), None):
            found.sources.append(source)
        elif kind not in _THOUGHTS:
            raise InputError(
                f"{place} holds {excerpt(as_text(kind or part))}, but only text, and images and PDFs given by "
                "a path or a data URL, can be sent. Remove the entries that need it."
            )
    return found


def _result(content: Any, call: Any, place: str) -> Message:
    """Its `tool_call_id` is whatever names its call, until it is paired."""
    is_parts = isinstance(content, list) and all(dig(part, "type") in _RESULT_PARTS for part in content)
    text = content_text(content, place) if content and is_parts else as_text(content)
    return Message("tool", text, tool_call_id=as_text(call))


def _as_openais(call: Any) -> Any:
    if not isinstance(call, dict):
        return None
    tool = _first(call, ("function", "custom")) or call
    arguments = _first(tool, ("arguments", "input", "args")) or {}
    if not isinstance(arguments, str):
        arguments = json.dumps(plain_json(arguments), ensure_ascii=False)
    function = {"name": sendable(as_text(dig(tool, "name"))) or None, "arguments": arguments}
    return plain_json(call) | {"id": as_text(call.get("id")), "function": function}


def _sources(part: Any) -> Iterator[str]:
    return (source for path in _SOURCES if isinstance(source := dig(part, *path), str))


def _response(part: Any) -> Any:
    return _first(part, ("functionResponse", "function_response"))


def _listed(value: Any) -> list[Any]:
    parts = dig(value, "parts") or value
    return as_list(parts) if parts else []


def _role(turn: Any) -> str | None:
    return _ROLES.get(as_text(_first(turn, _ROLE_KEYS)).strip().lower())


def _first(turn: Any, keys: tuple[str, ...]) -> Any:
    return next(filter(None, (dig(turn, key) for key in keys)), None)
