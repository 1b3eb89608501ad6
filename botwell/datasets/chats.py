"""Messages and replies, in the forms of OpenAI, Anthropic, Gemini, LangChain, the AI SDK and OpenTelemetry."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, groupby, takewhile
from typing import Any

from botwell.datasets.attachments import Attach, by_name, sources_in
from botwell.datasets.rows import as_list, as_text, first_of, is_true, plain_json, unpacked
from botwell.datasets.tools import sendable
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.record import Message, ToolCall
from botwell.wording import excerpt

FORMS = "Messages load in the forms of OpenAI, Anthropic, Gemini, LangChain, the AI SDK and OpenTelemetry."
NO_RESULT = "(The log has no result of this call.)"

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model", "ai"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_CONTENT = ("content", "value", "parts")
_CALL_LISTS = ("tool_calls", "toolCalls", "additional_kwargs.tool_calls", "function_call")
_CALL_IDS = ("call_id", "callId", "toolCallId", "tool_call_id", "tool_use_id", "id")
_TOOL_NAMES = ("name", "toolName", "tool_name")

# These are the types of a message's parts, which OpenAI's Responses also lists between messages.
_TEXTS = ("text", "input_text", "output_text", "refusal")
_FILES = ("image", "image_url", "input_image", "document", "file", "input_file")
_CALLS = ("tool_use", "tool_call", "tool-call", "function", "function_call", "custom", "custom_tool_call")
_RESULTS = (
    *("tool_result", "tool-result", "tool_call_response"),
    *("function_call_output", "function_call_result", "custom_tool_call_output"),
)
# These record what a vendor did by itself, which no other model can be sent.
_LEFT_OUT = (
    *(
        "step-start",
        "source",
        "source-url",
        "additional_tools",
        "program",
        "program_output",
        "server_tool_use",
    ),
    *("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call"),
    *("tool_search_call", "tool_search_output", "mcp_list_tools", "mcp_call", "mcp_tool_use"),
)
_CODE_RUNS = ("executableCode", "executable_code", "codeExecutionResult", "code_execution_result")
_SOURCES = (
    *("image_url.url", "image_url", "file.file_data", "file_data.file_uri", "file_data", "file_url"),
    *("source.data", "source.url", "inlineData.data", "inline_data.data", "fileData.fileUri"),
    *("image", "url", "uri", "path", "data", "base64"),
)

# A reply is at the first of these paths that an envelope has.
_ENVELOPES = (
    *("body.choices", "body.output", "choices.0", "candidates.0", "generations.0.0", "generations.0"),
    *("steps.0", "response.messages", "responseMessages", "messages", "message", "output"),
)
# An object with one of these keys is a vendor's envelope. Any other object is an answer in JSON.
_ENVELOPE_KEYS = (
    *(
        "usage",
        "usageMetadata",
        "usage_metadata",
        "finish_reason",
        "finishReason",
        "stop_reason",
        "stopReason",
    ),
    *("generations", "status_code", "response.finish_reason", "response.modelId", "response.parts"),
    *(
        "candidates.0.content",
        "choices.0.message",
        "body.choices.0",
        "message.role",
        "message.content",
        "message.kwargs",
    ),
    *("output.0.type", "output.role", "messages.0.content", "content.parts", "steps.0.finishReason"),
)
_CERTAIN_KEYS = ("choices.0.message", "candidates.0.content", "output.0.type", "generations.0")
_BLOCKS = (
    "thinking",
    "reasoning",
    "message",
    "output_text",
    "function_call",
    "tool_use",
    "tool-call",
    "text",
)
_RESULT_KEYS = {
    "text",
    "toolCalls",
    "reasoning",
    "reasoningText",
    "files",
    "sources",
    "warnings",
}  # the AI SDK's


def turns_in(value: Any) -> list[Any] | None:
    """Returns the messages that a value holds, or None for text, even where that is some other JSON."""
    turns = unpacked(value)
    if isinstance(dig(turns, 0), list):  # BFCL and LangChain nest the list
        turns = turns[0]
    is_chat = isinstance(value, list) or (isinstance(turns, list) and any(map(is_message, turns)))
    return list(turns) if is_chat else None


def is_message(turn: Any) -> bool:
    has_content = first_of(_unwrapped(turn), *_CONTENT, *_CALL_LISTS, "images") is not None
    is_addressed = role_of(turn) or dig(turn, "role") or dig(turn, "parts")
    return bool(is_addressed and has_content) or _type(turn) in ("function_call", "function_call_output")


def role_of(turn: Any) -> str | None:
    """LangChain gives a role as a type, or as the name of a class such as `AIMessageChunk`."""
    name = as_text(first_of(turn, "role", "from", "kwargs.role", "id.-1", "type")).strip().lower()
    if name == "function" and dig(turn, "function"):  # it is a call
        return None
    return _ROLES.get(name.removesuffix("chunk").removesuffix("message"))


def read_messages(turns: list[Any], place: str, attach: Attach = by_name) -> list[Message]:
    read = (_read_turn(turn, f"{place}, message {number}", attach) for number, turn in enumerate(turns, 1))
    return [message for messages in read for message in messages]


def content_text(content: Any, place: str) -> str:
    """Reads text, or parts that are all text."""
    pieces = [piece for part in _parts(content) for piece in _read_part(part, "user", place, by_name)]
    if any(piece.attachments or piece.role != "user" for piece in pieces):
        raise InputError(
            f"{place} has an image, a file or a tool call where only text can be sent. Remove it."
        )
    return _joined(pieces).content if pieces else ""


def is_envelope(value: Any) -> bool:
    """Tells whether a value is a model's reply as an API or a library wraps it."""
    first = dig(value, 0) if isinstance(value, list) else value
    is_part = isinstance(value, list) and (_is_item(first) or _type(first) in _TEXTS)
    is_turn = is_message(first) or "assistant" in (role_of(first), role_of(dig(first, "message")))
    return is_part or is_turn or first_of(first, *_ENVELOPE_KEYS) is not None


def is_certain_reply(value: Any) -> bool:
    """Outside a log, JSON may be an answer in its own right, so an envelope must be unmistakable."""
    first, last = (dig(value, at) or value for at in (0, -1))
    is_block = (
        isinstance(value, list)
        and _type(first) in _BLOCKS
        and (_is_item(first) or role_of(first) is not None or "text" in first)
    )
    is_turn = "assistant" in (role_of(last), role_of(dig(first, "message")))
    is_batch = bool(dig(value, "status_code")) and "body" in value
    return is_block or is_turn or is_batch or first_of(value, *_CERTAIN_KEYS) is not None


def reply_turns(value: Any, place: str) -> list[Any]:
    """Takes the assistant's turn out of a reply's envelope. Of several choices or steps, the first counts."""
    inner = unpacked(value)
    is_result = isinstance(value, dict) and "text" in value and value.keys() <= _RESULT_KEYS
    if not (is_result or is_envelope(inner)):
        return _said(as_text(value).strip())
    if isinstance(inner, list):
        return _first_reply(inner, place)
    if role_of(inner):
        return [inner]
    if is_envelope(held := first_of(inner, *_ENVELOPES)):
        return reply_turns(held, place)
    if content := first_of(inner, "content", "text", "toolCalls", "completion"):
        apart = [*_parts(inner.get("text")), *_parts(inner.get("toolCalls"))]  # as the AI SDK lists them
        return _said(inner.get("content") or apart or content)
    if isinstance(answer := inner.get("object"), dict | list):  # the AI SDK's structured output
        return _said(as_text(answer))
    if held is None and inner.keys() & {"content", "text", "choices", "candidates", "status_code", "error"}:
        return []
    raise InputError(f"{place} has a reply in an unknown form, {excerpt(as_text(inner))}. {FORMS}")


def _said(content: Any) -> list[Any]:
    """A reply ends where the results of its calls begin."""
    parts = list(takewhile(lambda part: not _result_in(part), _parts(content)))
    return [{"role": "assistant", "content": parts}] if parts else []


def read_reply(value: Any, place: str) -> Message:
    """Returns the reply in an envelope as one message, which is empty where the model said nothing."""
    messages = read_messages(reply_turns(value, place), place)
    return _joined(
        [Message("assistant", ""), *takewhile(lambda message: message.role == "assistant", messages)]
    )


def _first_reply(items: list[Any], place: str) -> list[Any]:
    if not (role_of(items[0]) or _is_item(items[0]) or _type(items[0])):  # they are choices
        return reply_turns(items[0], place)
    # An agent's log repeats the request before the reply, and goes on with the results of its calls.
    asked = [at for at, item in enumerate(items) if role_of(item) == "user"]
    if asked and role_of(items[0]) != "assistant":
        items = items[asked[-1] + 1 :]
    own = list(
        takewhile(lambda item: role_of(item) in (None, "assistant") and _type(item) not in _RESULTS, items)
    )
    if own and role_of(own[0]) and _type(own[0]) != "message":
        return own[:1]
    parts = [part for item in own for part in (_parts(item.get("content")) if role_of(item) else [item])]
    return _said(parts)


def paired(messages: list[Message], place: str) -> list[Message]:
    """Gives each call an id of its own and, unless the chat ends there, a result right after it, as vendors demand."""
    taken = {""}
    invented = (f"call{number:05}" for number in count(1))
    found: list[Message] = []
    waiting: dict[str, ToolCall] = {}  # each call as it was logged, by its id from now on
    for message in messages:
        if message.role == "tool":
            found.append(replace(message, tool_call_id=_answered(waiting, message, place)))
            continue
        calls: list[ToolCall] = []
        if found and found[-1].role == message.role == "assistant" and (message.tool_calls or waiting):
            calls += found[-1].tool_calls  # it is one turn, logged in pieces
            message = replace(message, content=f"{found.pop().content}\n\n{message.content}".strip())
        else:
            found += [Message("tool", NO_RESULT, tool_call_id=own) for own in waiting]
            waiting.clear()
        for call in message.tool_calls:
            own = call.id
            while own in taken:
                own = next(invented)
            taken.add(own)
            waiting[own] = call
            calls.append(replace(call, id=own))
        found.append(replace(message, tool_calls=tuple(calls)) if calls else message)
    if found and found[-1].role == "tool":
        found += [Message("tool", NO_RESULT, tool_call_id=own) for own in waiting]
    return found


def _answered(waiting: dict[str, ToolCall], result: Message, place: str) -> str:
    """Takes a result's call off the list. It names that by id or by the tool's name, or else they come in order."""
    if not waiting:
        raise InputError(
            f"{place} has a tool's result, {excerpt(result.content)}, that follows no call. "
            "Put the assistant's call before it, or remove it."
        )
    named = result.tool_call_id
    fitting = (own for own, call in waiting.items() if call.id == named or call.name == sendable(named))
    own = next(fitting, next(iter(waiting)))
    del waiting[own]
    return own


def _read_turn(turn: Any, place: str, attach: Attach) -> list[Message]:
    """Returns several messages where a turn holds the results of tools, and none where it is only thinking."""
    role = role_of(turn) or ("user" if dig(turn, "parts") and not dig(turn, "role") else None)
    if role is None:
        if _is_item(turn):
            return list(_read_part(turn, "assistant", place, attach))
        raise InputError(f'{place} needs a "role" (system, user, assistant or tool) and a "content". {FORMS}')
    turn = _unwrapped(turn)
    content, calls = first_of(turn, *_CONTENT), _parts(unpacked(first_of(turn, *_CALL_LISTS)))
    calls = [call for call in calls if call != {"name": "", "arguments": ""}]  # some hosts fill every field
    # Some tracers spell the calls out as content.
    if not calls and dig(turn, "finish_reason") == "tool_calls":
        content = unpacked(content)
    parts = _parts(dig(content, "answer") if role == "assistant" and dig(content, "answer") else content)
    if role == "tool" and not any(map(_result_in, parts)):
        return [_result(turn, content, place)]
    parts = [part for part in parts if not (calls and _type(part) in _CALLS)]  # LangChain lists them twice
    parts += [*_parts(turn.get("refusal")), *({"image": path} for path in sources_in(turn.get("images")))]
    pieces = [piece for part in parts for piece in _read_part(part, role, place, attach)]
    return _gathered(pieces + [_call(call, place) for call in calls], role, is_blank=not parts)


def _gathered(pieces: list[Message], role: str, *, is_blank: bool) -> list[Message]:
    """Joins the neighbouring pieces of one speaker. In a user's turn, the results of tools come first."""
    if role != "assistant":
        pieces.sort(key=lambda piece: piece.role != "tool")
    messages: list[Message] = []
    for speaker, group in groupby(pieces, lambda piece: piece.role):
        spoken = list(group)
        messages += spoken if speaker == "tool" else [_joined(spoken)]
    return messages or ([Message(role, "")] if role == "user" or (is_blank and role == "assistant") else [])


def _joined(pieces: list[Message]) -> Message:
    return Message(
        pieces[0].role,
        "\n\n".join(piece.content for piece in pieces if piece.content).strip(),
        tuple(call for piece in pieces for call in piece.tool_calls),
        attachments=tuple(attachment for piece in pieces for attachment in piece.attachments),
    )


def _read_part(part: Any, role: str, place: str, attach: Attach) -> Iterator[Message]:
    part = dig(part, "toolInvocation") or part
    if _is_left_out(part):
        return
    if (text := _text_in(part)) is not None:
        yield Message(role, text)
    elif result := _result_in(part):
        yield _result(result, first_of(result, "content", "output", "response", "result"), place)
    elif call := _call_in(part):
        yield _call(call, place)
        if (
            output := first_of(call, "output", "result")
        ) is not None:  # the AI SDK's UI keeps both in one part
            yield _result(call, output, place)
    elif role == "user" and (source := _source_in(part)):
        yield Message(role, "", attachments=(attach(source, place, False),))
    else:
        raise InputError(
            f"{place} holds {excerpt(_type(part) or as_text(part))}, but only text, tool calls, and a user's "
            f"images and PDFs given by a path or a data URL, can be sent. {FORMS}"
        )


def _is_left_out(part: Any) -> bool:
    kind = _type(part).lower()
    is_thinking = "thinking" in kind or "reasoning" in kind or is_true(dig(part, "thought"))
    is_vendors = kind in _LEFT_OUT or kind.endswith("_tool_result") or is_true(dig(part, "providerExecuted"))
    return is_thinking or is_vendors or first_of(part, *_CODE_RUNS) is not None


def _is_item(part: Any) -> bool:
    """Tells whether a part can stand between messages, with no role of its own."""
    return bool(_is_left_out(part) or _result_in(part) or _call_in(part))


def _text_in(part: Any) -> str | None:
    texts = [part, dig(part, "text"), dig(part, "refusal")]
    if _type(part) in _TEXTS:
        texts.append(part.get("content"))
    if dig(part, "source", "type") == "text":  # Anthropic's plain document
        texts.append(part["source"].get("data"))
    return next((str(text) for text in texts if isinstance(text, str)), None)


def _source_in(part: Any) -> str | None:
    paths = ("content",) if _type(part) == "blob" else _SOURCES
    return next((source for path in paths if isinstance(source := first_of(part, path), str)), None)


def _call_in(part: Any) -> Any:
    is_call = _type(part) in _CALLS or dig(part, "toolCallId") or dig(part, "function", "arguments")
    return part if is_call else first_of(part, "functionCall", "function_call")


def _result_in(part: Any) -> Any:
    return part if _type(part) in _RESULTS else first_of(part, "functionResponse", "function_response")


def _call(call: Any, place: str) -> Message:
    tool = first_of(call, "function", "custom") or call
    name = as_text(first_of(tool, *_TOOL_NAMES))
    if not name and _type(call).startswith("tool-"):  # the AI SDK's UI has the name in the type
        name = _type(call).removeprefix("tool-")
    if not name:
        raise InputError(f"{place} has a tool call without a name, {excerpt(as_text(call))}. {FORMS}")
    arguments = first_of(tool, "arguments", "input", "args") or {}
    if _type(call).startswith("custom"):  # it takes free text, and is offered as a function of that text
        arguments = {"input": arguments}
    elif _type(arguments) == "valid":  # Braintrust marks the arguments that it could parse
        arguments = arguments.get("value")
    written = (
        arguments if isinstance(arguments, str) else json.dumps(plain_json(arguments), ensure_ascii=False)
    )
    opaque = (
        {"extra_content": plain_json(call["extra_content"])} if "extra_content" in call else {}
    )  # Gemini's
    made = ToolCall(sendable(name), str(written), as_text(first_of(call, *_CALL_IDS)), opaque)
    return Message("assistant", "", (made,))


def _result(holder: Any, content: Any, place: str) -> Message:
    """Its `tool_call_id` is whatever names its call, until it is paired."""
    if isinstance(content, dict) and content.keys() - {"providerOptions"} == {
        "type",
        "value",
    }:  # the AI SDK's
        content = content["value"]
    is_parts = content and all(_type(part) in (*_TEXTS, *_FILES) for part in as_list(content))
    text = content_text(content, place) if is_parts else as_text(content)
    return Message("tool", text, tool_call_id=as_text(first_of(holder, *_CALL_IDS, *_TOOL_NAMES)))


def _unwrapped(turn: Any) -> Any:
    """LangChain saves a message inside a wrapper."""
    inner = first_of(turn, "kwargs", "data")
    return inner if isinstance(inner, dict) and not dig(turn, "role") else turn


def _parts(content: Any) -> list[Any]:
    parts = dig(content, "parts") or content
    return list(as_list(parts)) if parts else []


def _type(part: Any) -> str:
    return as_text(dig(part, "type"))
