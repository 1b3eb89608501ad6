"""Anthropic's Messages API, which alone takes its effort, PDFs and cache marks: encodes requests, decodes replies."""

from typing import Any

from botwell.grading.tool_calls import arguments_in
from botwell.loose_json import clean, count, dig, objects
from botwell.providers import chat_completions as chat
from botwell.providers.base import Request
from botwell.record import Attachment, Call, Message, OutputSchema
from botwell.record.messages import tool_calls_in
from botwell.wording import grouped

PATH = "/messages"
_KEPT_AS = "messages_content"
# This API refuses these fields of Chat Completions, which Anthropic ignores there too.
_IGNORED = (
    "seed",
    "max_completion_tokens",
    "frequency_penalty",
    "presence_penalty",
    "logit_bias",
    "logprobs",
    "n",
    "store",
    "user",
)
_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_STREAMED_FIELDS = ("text", "thinking", "signature", "partial_json")


def encode(request: Request) -> dict[str, Any]:
    """Returns the request's body. The user's `params` may be written for this API or for Chat Completions."""
    body = {name: value for name, value in chat.options(request).items() if name not in _IGNORED}
    system, turns = _turns(request)
    own_effort, reasoning = body.pop("reasoning_effort", None), body.pop("reasoning", None)
    config = dict(body.pop("output_config", {}))
    if effort := request.effort or own_effort or dig(reasoning, "effort"):
        body.setdefault("thinking", {"type": "disabled" if effort == "none" else "adaptive"})
        if effort != "none":
            config["effort"] = effort
    if (form := body.pop("response_format", None)) and dig(form, "type") != "text":
        schema = dig(form, "json_schema", "schema")
        # The server enforces only a schema that allows no further keys, and refuses any other.
        if dig(form, "json_schema", "strict") or dig(schema, "additionalProperties") is False:
            config["format"] = {"type": "json_schema", "schema": schema}
        else:
            system.append({"type": "text", "text": OutputSchema(schema).instruction})
    stop = body.pop("stop", None)
    optional = {
        "system": system,
        "output_config": config,
        "stop_sequences": [stop] if isinstance(stop, str) else stop,
        "tools": [_tool(tool) for tool in body.pop("tools", None) or ()],
        "tool_choice": _tool_choice(body.pop("tool_choice", None), body.pop("parallel_tool_calls", None)),
    }
    body |= _filled(optional)
    return body | {"model": request.model.model_id, "messages": turns, "max_tokens": request.max_tokens}


def decode(request: Request, data: Any) -> tuple[Call, str | None]:
    """Returns what a response says and counts. A refusal shows only in why the reply ended."""
    blocks, usage = objects(dig(data, "content")), dig(data, "usage")
    text = chat.text_of(blocks)
    called = (block for block in blocks if block.get("type") == "tool_use")
    calls = tool_calls_in(
        [{"id": block.get("id"), "function": {"input": "{}"} | _filled(block)} for block in called]
    )
    counts = [count(dig(usage, name)) for name in _INPUT_COUNTS]
    call = Call(
        request.key,
        text=text or None,
        tool_calls=calls,
        opaque={_KEPT_AS: blocks} if request.offers_tools and (calls or text.strip()) else {},
        served_model=clean(dig(data, "model")),
        finish_reason=clean(dig(data, "stop_reason")),
        input_tokens=None if counts[0] is None else sum(filter(None, counts)),
        output_tokens=count(dig(usage, "output_tokens")),
    )
    return call, None


def join(events: list[dict[str, Any]]) -> tuple[Any, bool]:
    """Returns the response that a stream's events make up, and whether it is whole."""
    message: dict[str, Any] = {}
    usage: dict[str, Any] = {}
    blocks: dict[int, dict[str, Any]] = {}
    for event in events:
        match event.get("type"):
            case "message_start" | "message_delta":
                fields = event.get("message") or event["delta"]
                message |= fields
                usage |= _filled(fields.get("usage") or event.get("usage") or {})
            case "content_block_start":
                blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta":
                chat.append(blocks[event["index"]], event["delta"], _STREAMED_FIELDS)
    for block in blocks.values():
        if written := block.pop("partial_json", None):
            parsed = arguments_in(written)
            block["input"] = written if parsed is None else parsed
    is_whole = bool(message.get("stop_reason"))
    # The counts that open a stream are not the final ones.
    return message | {"content": list(blocks.values()), "usage": usage if is_whole else None}, is_whole


def shown(event: dict[str, Any]) -> str | None:
    """Returns the text that an event adds to the reply, or the name of the tool that it begins to call."""
    is_call = dig(event, "content_block", "type") == "tool_use"
    return clean(dig(event, "content_block", "name") if is_call else dig(event, "delta", "text"))


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    """Leaves out the fields that are null or empty."""
    return {name: value for name, value in fields.items() if value or value == 0}


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    if "function" not in tool:
        return tool
    function = dict(tool["function"])
    schema = {"type": "object"} | function.pop("parameters", {})
    return function | {"input_schema": schema}


def _tool_choice(choice: Any, is_parallel: bool | None) -> Any:
    if name := dig(choice, "function", "name"):
        choice = {"type": "tool", "name": name}
    elif isinstance(choice, str):
        choice = {"type": "any" if choice == "required" else choice}
    if is_parallel is False and dig(choice, "type") != "none":
        return (choice or {"type": "auto"}) | {"disable_parallel_tool_use": True}
    return choice


def _turns(request: Request) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Returns the system prompt's blocks, and the turns. The results of one turn's tool calls share the next."""
    system: list[dict[str, Any]] = []
    turns: list[dict[str, Any]] = []
    cached_until = grouped(request.cacheable_prefixes)
    for number, message in enumerate(chat.with_fitting_ids(request)):
        blocks = _blocks(message, cached_until.get(number, []))
        role = "assistant" if message.role == "assistant" else "user"
        if message.role in ("system", "developer"):
            system += blocks
        elif turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    return system, turns


def _blocks(message: Message, cached_until: list[int]) -> list[dict[str, Any]]:
    """Leaves out text blocks that are blank, since the server refuses them."""
    attached = list(map(_attached, message.attachments))
    if message.role == "tool":
        content = [*_blocks(Message("user", message.content), []), *attached] if attached else message.content
        result = {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": content}
        return [result | (chat.CACHE_MARK if cached_until else {})]
    calls = (
        {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_in(call.arguments) or {}}
        for call in message.tool_calls
    )
    blocks = chat.as_received(message, _KEPT_AS, "tool_use", "id") or [
        *chat.marked_parts(message.content, cached_until),
        *attached,
        *calls,
    ]
    # A stream that was cut off at its limit leaves a call's input as text.
    blocks = [block | {"input": {}} if isinstance(block.get("input"), str) else block for block in blocks]
    return [block for block in blocks if block["type"] != "text" or block["text"].strip()]


def _attached(attachment: Attachment) -> dict[str, Any]:
    content = attachment.data_url().partition(",")[2]
    source = {"type": "base64", "media_type": attachment.media_type, "data": content}
    return {"type": "image" if attachment.is_image else "document", "source": source}
