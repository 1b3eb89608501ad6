"""Messages and replies, in the forms of OpenAI, Anthropic, Gemini, LangChain, the AI SDK and OpenTelemetry.

Each part of a message is read as a small `Message`, and neighbours of one role are then joined.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count, groupby, takewhile
from typing import Any

from botwell.datasets.attachments import sources_in, unread_file
from botwell.datasets.rows import as_list, as_text, first_of, unpacked
from botwell.datasets.tools import sendable
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.record import Message, ToolCall
from botwell.wording import excerpt

FORMS = "Messages load in the forms of OpenAI, Anthropic, Gemini, LangChain, the AI SDK and OpenTelemetry."
NO_RESULT = "(The log has no result of this call.)"

_ROLES = {
    "system": ("system", "developer"),
    "user": ("user", "human"),
    "assistant": ("assistant", "gpt", "model", "ai"),
    "tool": ("tool", "function"),
}
_ROLE_OF = {name: role for role, names in _ROLES.items() for name in names}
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
# These types, and Gemini's keys below, record what a vendor did by itself, which no other model can be sent.
_VENDORS_OWN = (
    *("step-start", "source", "source-url", "additional_tools", "program", "program_output"),
    *("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call"),
    *(
        "server_tool_use",
        "tool_search_call",
        "tool_search_output",
        "mcp_list_tools",
        "mcp_call",
        "mcp_tool_use",
    ),
)
_CODE_RUNS = ("executableCode", "executable_code", "codeExecutionResult", "code_execution_result")
# A file's path or data is at the first of these that a part has.
_SOURCES = (
    *("image_url.url", "image_url", "file.file_data", "file_data.file_uri", "file_data", "file_url"),
    *("source.data", "source.url", "inlineData.data", "inline_data.data", "fileData.fileUri"),
    *("image", "url", "uri", "path", "data", "base64"),
)

# A reply is at the first of these paths that leads to one.
_ENVELOPES = (
    *("choices", "candidates.0.content", "generations.0", "steps", "response.messages", "responseMessages"),
    *("message", "output", "body"),
)
# An object with one of these is itself a reply, though it has no role.
_REPLY_MARKS = (
    *("finish_reason", "finishReason", "stop_reason", "usage.totalTokens", "body.error"),
    *("parts.0.text", "content.parts", "choices.0.message"),
)


def turns_in(value: Any) -> list[Any] | None:
    """Returns the messages that a value holds, or None for text, even where that is some other JSON."""
    turns = unpacked(value)
    if isinstance(dig(turns, 0), list):  # BFCL and LangChain nest the list.
        turns = turns[0]
    is_chat = isinstance(value, list) or (isinstance(turns, list) and any(map(is_message, turns)))
    return list(turns) if is_chat else None


def is_message(turn: Any) -> bool:
    has_content = first_of(_unwrapped(turn), *_CONTENT, *_CALL_LISTS, "images") is not None
    is_addressed = role_of(turn) or first_of(turn, "role", "parts")
    return bool(is_addressed and has_content) or _type(turn) in ("function_call", "function_call_output")


def role_of(turn: Any) -> str | None:
    """Returns a message's role. LangChain gives it as a type, or as a class's name such as `AIMessageChunk`."""
    name = as_text(first_of(turn, "role", "from", "kwargs.role", "id.-1", "type")).strip().lower()
    is_call = name == "function" and dig(turn, "function")
    return None if is_call else _ROLE_OF.get(name.removesuffix("chunk").removesuffix("message"))


def read_messages(turns: list[Any]) -> list[Message]:
    """Reads a chat. Its attachments are left unread."""
    messages: list[Message] = []
    for number, turn in enumerate(turns, 1):
        is_geminis = dig(turn, "parts") and not dig(turn, "role")  # Its user needs no role.
        if role := role_of(turn) or ("user" if is_geminis else None):
            # The results of tools must directly follow their calls, so in a user's turn they come first.
            pieces = sorted(_read_turn(turn, role), key=lambda piece: role == "user" and piece.role != "tool")
            for speaker, group in groupby(pieces or [Message(role, "")], lambda piece: piece.role):
                spoken = list(group)
                messages += spoken if speaker == "tool" else [_joined(speaker, spoken)]
        elif _is_item(turn):
            messages += _read_part(turn, "assistant")
        else:
            raise InputError(
                f'message {number} needs a "role" (system, user, assistant or tool) and a "content". {FORMS}'
            )
    return messages


def content_text(content: Any) -> str:
    """Reads text, or parts that are all text."""
    pieces = [piece for part in _parts(content) for piece in _read_part(part, "user")]
    if any(piece.attachments or piece.role != "user" for piece in pieces):
        raise InputError("an image, a file or a tool call stands where only text can be sent. Remove it.")
    return _joined("user", pieces).content


def reply_in(value: Any, *, may_be_parts: bool = True) -> list[Any] | None:
    """Returns the messages or parts inside a reply's envelope, or None for text and for any other JSON.

    JSON may be an answer in its own right, so a list of parts counts only alone or under OpenAI's key `output`.
    """
    items = as_list(inner := unpacked(value))
    first = dig(items, 0)
    is_parts = isinstance(inner, list) and (_is_item(first) or (_type(first) in _TEXTS and "text" in first))
    replies = (_unwrapped(item) for item in items if role_of(item) == "assistant")
    if (is_parts and may_be_parts) or any(reply.keys() & {*_CONTENT, *_CALL_LISTS} for reply in replies):
        return items
    for path in _ENVELOPES:
        if (held := first_of(first, path)) and (found := reply_in(held, may_be_parts=path == "output")):
            return found
    if first_of(first, *_REPLY_MARKS):
        # The AI SDK has a structured answer under `object`. A message without a role is refused when it is read.
        text = as_text(first_of(first, "text", "completion", "object"))
        content = first_of(first, "content", "parts", "message", "delta", "choices") or text
        return [{**first, "role": "assistant", "content": content}]
    return None


def read_reply(value: Any) -> Message:
    """Returns what a model said first, without its envelope and thinking. Of several choices, the first counts."""
    items = reply_in(value) or [as_text(value)]
    if role_of(items[0]) != "assistant":  # An agent's log repeats the request before the reply.
        items = items[max((at + 1 for at, item in enumerate(items) if role_of(item) == "user"), default=0) :]
    if role_of(dig(items, 0)) and _type(items[0]) != "message":  # Only OpenAI's Responses splits one reply.
        items = items[:1]
    pieces = (
        piece
        for item in items
        for piece in (_read_turn if role_of(item) else _read_part)(item, role_of(item) or "assistant")
    )
    return _joined("assistant", takewhile(lambda piece: piece.role == "assistant", pieces))


def with_paired_results(messages: list[Message]) -> list[Message]:
    """Gives each call an id of its own and, unless the chat ends there, a result right after it, as vendors demand."""
    taken = {""}
    invented = (f"call{number:05}" for number in count(1))
    found: list[Message] = []
    waiting: dict[str, ToolCall] = {}  # each call as it was logged, by its id from now on
    for message in messages:
        if message.role == "tool":
            found.append(replace(message, tool_call_id=_answered(waiting, message)))
            continue
        is_same_turn = (
            found and found[-1].role == message.role == "assistant" and (message.tool_calls or waiting)
        )
        if not is_same_turn:
            found += [Message("tool", NO_RESULT, tool_call_id=call_id) for call_id in waiting]
            waiting.clear()
        calls = []
        for call in message.tool_calls:
            call_id = call.id
            while call_id in taken:
                call_id = next(invented)
            taken.add(call_id)
            waiting[call_id] = call
            calls.append(replace(call, id=call_id))
        message = replace(message, tool_calls=tuple(calls))
        found.append(_joined("assistant", [found.pop(), message]) if is_same_turn else message)
    if found and found[-1].role == "tool":
        found += [Message("tool", NO_RESULT, tool_call_id=call_id) for call_id in waiting]
    return found


def _answered(waiting: dict[str, ToolCall], result: Message) -> str:
    """Takes a result's call off the list. It names that by id or by the tool's name, or else they come in order."""
    if not waiting:
        raise InputError(
            f"a tool's result, {excerpt(result.content)}, follows no call. "
            "Put the assistant's call before it, or remove it."
        )
    named = result.tool_call_id
    fitting = (
        call_id for call_id, call in waiting.items() if call.id == named or call.name == sendable(named)
    )
    call_id = next(fitting, next(iter(waiting)))
    del waiting[call_id]
    return call_id


def _joined(role: str, given: Iterable[Message]) -> Message:
    pieces = list(given)
    return Message(
        role,
        "\n\n".join(piece.content for piece in pieces if piece.content).strip(),
        tuple(call for piece in pieces for call in piece.tool_calls),
        attachments=tuple(attachment for piece in pieces for attachment in piece.attachments),
    )


def _read_turn(turn: Any, role: str) -> Iterator[Message]:
    turn = _unwrapped(turn)
    content = first_of(turn, *_CONTENT)
    # Some hosts fill every field, even with a blank call.
    calls = [
        call
        for call in as_list(unpacked(first_of(turn, *_CALL_LISTS)))
        if call != {"name": "", "arguments": ""}
    ]
    # Some tracers spell the calls out as content.
    if not calls and turn.get("finish_reason") == "tool_calls":
        content = unpacked(content)
    if role == "assistant":  # Arena-Hard keeps an answer apart from its thinking.
        content = first_of(content, "answer") or content
    if role == "tool" and not any(map(_result_in, _parts(content))):
        yield _result(turn, content)
        return
    images = [{"image": source} for source in sources_in(turn.get("images"))]
    for part in [*_parts(content), *as_list(turn.get("refusal")), *images]:
        if not (calls and _type(part) in _CALLS):  # LangChain lists its calls twice.
            yield from _read_part(part, role)
    yield from map(_call, calls)


def _read_part(part: Any, role: str) -> Iterator[Message]:
    part = dig(part, "toolInvocation") or part
    if _is_left_out(part):
        return
    if (text := _text_in(part)) is not None:
        yield Message(role, text)
    elif result := _result_in(part):
        yield _result(result, first_of(result, "content", "output", "response", "result"))
    elif call := _call_in(part):
        yield _call(call)
        # The AI SDK's UI keeps a call and its result in one part.
        if (output := first_of(call, "output", "result")) is not None:
            yield _result(call, output)
    elif role == "user" and (source := _source_in(part)):
        yield Message(role, "", attachments=(unread_file(source),))
    else:
        raise InputError(
            f"a message holds {excerpt(_type(part) or as_text(part))}, but only text, tool calls, and a user's "
            f"images and PDFs given by a path or a data URL, can be sent. {FORMS}"
        )


def _is_left_out(part: Any) -> bool:
    kind = _type(part).lower()
    is_thinking = "thinking" in kind or "reasoning" in kind or dig(part, "thought") is True
    is_vendors = (
        kind in _VENDORS_OWN or kind.endswith("_tool_result") or dig(part, "providerExecuted") is True
    )
    return is_thinking or is_vendors or first_of(part, *_CODE_RUNS) is not None


def _is_item(part: Any) -> bool:
    """Tells whether a part can stand between messages, with no role of its own."""
    return bool(_is_left_out(part) or _result_in(part) or _call_in(part))


def _text_in(part: Any) -> str | None:
    if not isinstance(part, dict | list):
        return as_text(part)
    texts = [dig(part, "text"), dig(part, "refusal")]
    if _type(part) in _TEXTS:
        texts.append(dig(part, "content"))
    if dig(part, "source", "type") == "text":  # It is one of Anthropic's plain documents.
        texts.append(dig(part, "source", "data"))
    return next((as_text(text) for text in texts if not isinstance(text, dict | list | None)), None)


def _source_in(part: Any) -> str | None:
    paths = ("content",) if _type(part) == "blob" else _SOURCES
    return next((source for path in paths if isinstance(source := first_of(part, path), str)), None)


def _call_in(part: Any) -> Any:
    is_call = _type(part) in _CALLS or first_of(part, "toolCallId", "function.arguments")
    return part if is_call else first_of(part, "functionCall", "function_call")


def _result_in(part: Any) -> Any:
    return part if _type(part) in _RESULTS else first_of(part, "functionResponse", "function_response")


def _call(call: Any) -> Message:
    tool, kind = first_of(call, "function", "custom") or call, _type(call)
    # The AI SDK's UI has the name in the type.
    name = as_text(first_of(tool, *_TOOL_NAMES)) or kind.partition("tool-")[2]
    if not name:
        raise InputError(f"a tool call has no name, {excerpt(as_text(call))}. {FORMS}")
    arguments = first_of(tool, "arguments", "input", "args") or {}
    if kind.startswith("custom"):  # It takes free text, and is offered as a function of that text.
        arguments = {"input": arguments}
    elif _type(arguments) == "valid":  # Braintrust marks the arguments that it could parse.
        arguments = arguments.get("value")
    # Gemini needs its extra content sent back with the call.
    opaque = {"extra_content": call["extra_content"]} if "extra_content" in call else {}
    made = ToolCall(sendable(name), as_text(arguments), as_text(first_of(call, *_CALL_IDS)), opaque)
    return Message("assistant", "", (made,))


def _result(holder: Any, content: Any) -> Message:
    """Reads a tool's result. Its `tool_call_id` is whatever names its call, until it is paired."""
    if isinstance(content, dict) and content.keys() - {"providerOptions"} == {"type", "value"}:
        content = content["value"]  # The AI SDK wraps it.
    is_parts = content and all(_type(part) in _TEXTS + _FILES for part in as_list(content))
    text = content_text(content) if is_parts else as_text(content)
    return Message("tool", text, tool_call_id=as_text(first_of(holder, *_CALL_IDS, *_TOOL_NAMES)))


def _unwrapped(turn: Any) -> Any:
    """Takes a message out of the wrapper in which LangChain saves it."""
    inner = first_of(turn, "kwargs", "data")
    return inner if isinstance(inner, dict) and not turn.get("role") else turn


def _parts(content: Any) -> list[Any]:
    return as_list(dig(content, "parts") or content)


def _type(part: Any) -> str:
    return as_text(dig(part, "type"))
