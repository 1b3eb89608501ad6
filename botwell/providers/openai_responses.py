"""OpenAI's Responses API, which its newest models need for tools with thinking: encodes requests, decodes replies."""

from typing import Any

from botwell.loose_json import clean, count, dig, objects
from botwell.providers.base import Request
from botwell.providers.chat_completions import as_received, options, text_of, with_fitting_ids
from botwell.record import Attachment, Call, Message
from botwell.record.messages import tool_calls_in

PATH = "/responses"
# This API has nothing like these fields of Chat Completions.
LACKS = (
    "stop",
    "frequency_penalty",
    "presence_penalty",
    "logit_bias",
    "logprobs",
    "n",
    "prediction",
    "web_search_options",
)
_KEPT_AS = "responses_output"
_BROKEN_STATUSES = {"failed": "error", "cancelled": "aborted", "queued": "aborted", "in_progress": "aborted"}


def encode(request: Request) -> dict[str, Any]:
    """Returns the request's body. The user's `params` may be written for this API or for Chat Completions."""
    body: dict[str, Any] = {"store": False} | options(request)  # OpenAI would keep the reply otherwise.
    for field in ("seed", "max_completion_tokens"):
        body.pop(field, None)
    own_effort = body.pop("reasoning_effort", None)
    if effort := request.effort or own_effort:
        body["reasoning"] = body.get("reasoning", {}) | {"effort": effort}
    for name, field in ("format", "response_format"), ("verbosity", "verbosity"):
        if value := body.pop(field, None):
            body["text"] = body.get("text", {}) | {name: _flat(value)}
    if request.offers_tools:
        # Unless it is told otherwise, this API makes a function strict.
        body["tools"] = [
            ({"strict": False} if "function" in tool else {}) | _flat(tool) for tool in body["tools"]
        ]
        if request.model.reasons is not False:
            body.setdefault("include", ["reasoning.encrypted_content"])
    if "tool_choice" in body:
        body["tool_choice"] = _flat(body["tool_choice"])
    items = [item for message in with_fitting_ids(request) for item in _items(message)]
    return body | {"model": request.model.model_id, "input": items, "max_output_tokens": request.max_tokens}


def decode(request: Request, data: Any) -> tuple[Call, str | None]:
    """Returns what a response says and counts, and the model's refusal if it holds one."""
    output = objects(dig(data, "output"))
    messages = [objects(item.get("content")) for item in output if item.get("type") == "message"]
    text = "\n\n".join(filter(None, map(text_of, messages)))
    calls = tool_calls_in(
        [
            {"id": item.get("call_id"), "function": item}
            for item in output
            if item.get("type") == "function_call"
        ]
    )
    call = Call(
        request.key,
        text=text or None,
        tool_calls=calls,
        opaque={_KEPT_AS: output} if request.offers_tools and (calls or text) else {},
        served_model=clean(dig(data, "model")),
        finish_reason=_ending(data, has_calls=bool(calls)),
        input_tokens=count(dig(data, "usage", "input_tokens")),
        output_tokens=count(dig(data, "usage", "output_tokens")),
    )
    return call, "".join(text_of(parts, "refusal") for parts in messages)


def join(events: list[dict[str, Any]]) -> tuple[Any, bool]:
    """Returns the response that a stream's events make up, and whether it is whole."""
    for event in events:
        if event.get("type") in ("response.completed", "response.incomplete", "response.failed"):
            return event.get("response"), True
    return None, False


def shown(event: dict[str, Any]) -> str | None:
    """Returns the text that an event adds to the reply, or the name of the tool that it begins to call."""
    if dig(event, "item", "type") == "function_call":
        return clean(event["item"].get("name"))
    return clean(event.get("delta")) if event.get("type") == "response.output_text.delta" else None


def _flat(field: Any) -> Any:
    """Moves up what Chat Completions nests under the name of a type, such as a tool's `function`."""
    inner = dig(field, dig(field, "type"))
    return {"type": field["type"], **inner} if isinstance(inner, dict) else field


def _items(message: Message) -> list[dict[str, Any]]:
    if message.role == "tool":
        return [
            {"type": "function_call_output", "call_id": message.tool_call_id, "output": _content(message)}
        ]
    if received := as_received(message, _KEPT_AS, "function_call", "call_id"):
        return received
    calls = [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
        for call in message.tool_calls
    ]
    if calls and not message.content:
        return calls
    return [{"role": message.role, "content": _content(message)}, *calls]


def _content(message: Message) -> Any:
    if not message.attachments:
        return message.content
    text = [{"type": "input_text", "text": message.content}] if message.content else []
    return [*text, *map(_attached, message.attachments)]


def _attached(attachment: Attachment) -> dict[str, Any]:
    url = attachment.data_url()
    if attachment.is_image:
        return {"type": "input_image", "image_url": url, "detail": "auto"}
    return {"type": "input_file", **attachment.as_part(url)["file"]}


def _ending(data: Any, *, has_calls: bool) -> str | None:
    """Says why the reply ended in the words of Chat Completions, which the journal uses."""
    status = clean(dig(data, "status"))
    if status == "incomplete":
        return "content_filter" if dig(data, "incomplete_details", "reason") == "content_filter" else "length"
    return status and _BROKEN_STATUSES.get(status, "tool_calls" if has_calls else "stop")
