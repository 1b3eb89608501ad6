"""Logged calls of a chat model, taken out of the containers in which tracing tools export them.

Each becomes a row whose `messages` end with the logged reply, as those of a saved chat do.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from botwell.datasets.chats import (
    FORMS,
    is_envelope,
    is_message,
    read_messages,
    read_reply,
    reply_turns,
    role_of,
    turns_in,
)
from botwell.datasets.rows import as_list, as_text, first_of, is_filled, unpacked, unquoted
from botwell.errors import InputError
from botwell.loose_json import amount, dig
from botwell.wording import excerpt

REQUESTS = (
    "gen_ai.input.messages",
    "request_body",
    "proxy_server_request",
    "request.body",
    "body",
    "request",
    "params",
    "inputs",
    "input",
)
REPLIES = ("gen_ai.output.messages", "response_body", "outputs", "output", "response")

# A row with one of these keys, and with one of its marks, is from a trace. Its other keys are no part of the task.
_TRACES = (
    ("inputs", ("run_type",)),  # LangSmith
    ("input", ("span_attributes", "metadata.spanType")),  # Braintrust
    ("span_attributes", ("span_attributes",)),
    ("messages", ("call_type", "response_cost")),  # LiteLLM
    ("proxy_server_request", ()),
    ("request_body", ()),  # Helicone
    ("gen_ai.input.messages", ()),  # OpenTelemetry
    ("gen_ai.operation.name", ()),
    ("spanId", ()),
)
_OBSERVATIONS = (
    *("GENERATION", "SPAN", "EVENT", "EMBEDDING", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR"),
    "GUARDRAIL",
)
_KINDS = ("run_type", "span_attributes.type", "call_type", "gen_ai.operation.name", "metadata.spanType")
_CHAT_KINDS = ("llm", "generation", "chat", "generate_content", "completion", "responses", "messages")
_MESSAGES = ("messages", "contents", "input", "prompt", "prompts.0")
# Beside the request itself, a call's settings are in these.
_SETTINGS = (
    *("model_parameters", "modelParameters", "extra.invocation_params"),
    *("metadata.invocation_params", "metadata"),
)
_CONFIGS = ("config", "generationConfig", "generation_config")
# A row with one of these is itself a vendor's request.
_REQUEST_SETTINGS = (
    *_CONFIGS[1:],
    "contents.0.parts",
    "output_config",
    "output_format",
    "previous_response_id",
)
_SETTING_PATHS = {
    "system": (
        "system",
        "instructions",
        "systemInstruction",
        "system_instruction",
        "gen_ai.system_instructions",
    ),
    "tools": ("tools", "functions", "gen_ai.tool.definitions"),
    "tool_choice": (
        *("tool_choice", "toolChoice", "function_call"),
        *("toolConfig.functionCallingConfig", "tool_config.function_calling_config"),
    ),
    "response_format": (
        *("response_format", "responseFormat", "text.format", "output_config.format", "output_format"),
        *("responseJsonSchema", "response_json_schema", "responseSchema", "response_schema"),
        *("responseMimeType", "response_mime_type"),
    ),
}
_IDS = ("id", "request_id", "spanId", "span_id")
_COSTS = (
    *(
        "totalCost",
        "calculatedTotalCost",
        "costDetails.total",
        "total_cost",
        "response_cost",
        "cost",
        "costUSD",
        "spend",
    ),
    *("metrics.estimated_cost", "gen_ai.usage.cost"),
)
# Each is a call's start and its end, with the seconds in one of their units.
_TIMES = (
    ("startTime", "endTime", 1),
    ("start_time", "end_time", 1),
    ("metrics.start", "metrics.end", 1),
    ("startTimeUnixNano", "endTimeUnixNano", 1e-9),
)
# A user may add these to a trace.
_OWN_COLUMNS = ("reference", "expected", "category", "check", "grading_notes", "author")


def spans_in(item: Any) -> list[Any] | None:
    """Returns the spans of a whole trace as rows, or None for anything else."""
    if isinstance(observations := dig(item, "observations"), list) and dig(observations, 0, "type"):
        trace = first_of(item, "trace") or item
        labels = {
            name: dig(trace, name) for name in ("name", "userId", "sessionId", "tags", "release", "metadata")
        }
        return [span | {"trace": labels} for span in observations if isinstance(span, dict)]  # for --where
    if dig(item, "run_type") and isinstance(children := dig(item, "child_runs"), list) and children:
        return [item | {"child_runs": None}, *children]
    if isinstance(resources := dig(item, "resourceSpans"), list):
        scopes = (scope for resource in resources for scope in as_list(dig(resource, "scopeSpans")))
        return [span for scope in scopes for span in as_list(dig(scope, "spans")) if span]
    return None


def with_attributes(row: dict[str, Any]) -> dict[str, Any]:
    """Makes columns of the attributes of an OpenTelemetry span."""
    attributes = unpacked(row.get("attributes"))
    if isinstance(attributes, list) and dig(attributes, 0, "key"):
        attributes = {as_text(dig(pair, "key")): _attribute(dig(pair, "value")) for pair in attributes}
    is_span = first_of(row, "spanId", "span_id", "context.span_id") or "gen_ai.input.messages" in as_text(
        attributes
    )
    if not (is_span and isinstance(attributes, dict)):
        return row
    return row | attributes | {"spanId": first_of(row, "spanId", "span_id", "context.span_id") or ""}


def _attribute(value: Any) -> Any:
    """OpenTelemetry wraps each value in an object that names its type."""
    if not isinstance(value, dict):
        return value
    if "arrayValue" in value:
        return [_attribute(inner) for inner in dig(value, "arrayValue", "values") or []]
    if "kvlistValue" in value:
        pairs = dig(value, "kvlistValue", "values") or []
        return {as_text(dig(pair, "key")): _attribute(dig(pair, "value")) for pair in pairs}
    return next(iter(value.values()), None)


def is_traced(row: dict[str, Any]) -> bool:
    """A data set may have a column such as `call_type` too, so a tool's marks count only beside its request."""
    if row.get("type") in _OBSERVATIONS and not row.keys().isdisjoint(("traceId", "input")):
        return True
    return any(request in row and (not marks or first_of(row, *marks)) for request, marks in _TRACES)


def is_other_span(row: dict[str, Any]) -> bool:
    """Tells whether a row logs something other than a call of a chat model, such as a tool or an embedding."""
    if as_text(row.get("url")).endswith("/embeddings"):
        return True
    if not is_traced(row):
        return False
    kind = first_of(row, *_KINDS) or first_of({"span": unpacked(row.get("span_attributes"))}, "span.type")
    kind = as_text(kind or (row["type"] if row.get("type") in _OBSERVATIONS else None)).lower()
    if "embed" in as_text(first_of(row, "model", "metadata.model", "request_body.model")).lower():
        return True
    return not kind.endswith(_CHAT_KINDS) if kind else first_of(row, *REQUESTS, "messages") is None


def is_call(row: dict[str, Any]) -> bool:
    """Tells a logged call or a vendor's request from a row of a data set."""
    if is_traced(row) or first_of(row, "output.response.parts"):  # the second is Pydantic AI's, to be refused
        return True
    if "prompt" in row:
        return False
    request = _request(row)
    if request is row:
        has_settings = first_of(row, *_REQUEST_SETTINGS) is not None or isinstance(row.get("text"), dict)
        is_chat = "input" in row or turns_in(first_of(row, *_MESSAGES)) is not None
        is_logged = is_chat and ("model" in row or is_envelope(unpacked(row.get("response"))))
        return first_of(row, *_MESSAGES) is not None and (has_settings or is_logged)
    if isinstance(request, dict) and not is_message(request):
        is_batch = "custom_id" in row and first_of(request, *_MESSAGES)
        is_request = first_of(request, "model", "system", "instructions") and first_of(request, *_MESSAGES)
        return bool(is_batch or is_request or first_of(request, "messages", "contents", "prompt.0.role"))
    return "output" in row and any(map(is_message, turns_in(as_list(request)) or []))


def call_row(row: dict[str, Any], place: str) -> dict[str, Any]:
    """Returns a call's conversation, settings, cost and latency. Raises InputError for an unknown form."""
    row = {
        key: unpacked(value) if key in ("metadata", "extra", "metrics", *_SETTINGS) else value
        for key, value in row.items()
    }
    if row.get("type") in _OBSERVATIONS:
        row |= {key: unquoted(row.get(key)) for key in ("input", "output")}
    request, reply = _request(row), first_of(row, *REPLIES)
    holders = list(_setting_holders(row, request, unpacked(reply)))
    if any(dig(holder, "previous_response_id") for holder in holders):
        raise InputError(
            f"{place} continues a conversation that the log does not hold (previous_response_id)."
        )
    found = {
        name: next(filter(None, (first_of(holder, *paths) for holder in holders)), None)
        for name, paths in _SETTING_PATHS.items()
    }
    turns, listed_tools = _without_tools(_turns(request, place))
    if listed_tools:
        found["tools"] = [*as_list(unpacked(found["tools"]) or []), *listed_tools]
    if dig(parts := unpacked(found["system"]), 0, "type") == "text":  # they may be spelt out as JSON
        found["system"] = parts
    if any(role_of(turn) == "system" and as_text(dig(turn, "content")) == found["system"] for turn in turns):
        found["system"] = None
    # In a data set, `outputs` holds right answers under names of the user's own.
    is_reply = is_traced(row) or "outputs" not in row or is_envelope(unpacked(reply))
    if is_reply:
        turns += _reply_after(turns, reply, place)
    found |= {"messages": turns, "cost": _cost(row), "latency": _latency(row)}
    return _other_columns(row, REPLIES if is_reply else ()) | {
        name: value for name, value in found.items() if value
    }


def _reply_after(turns: list[Any], reply: Any, place: str) -> list[Any]:
    """Returns the turns that the reply adds, which are none where the log has it among its messages too."""
    if not (replied := reply_turns(reply, place)):
        return []
    last = read_messages(turns, place)[-1:]
    if not last or last[0].role != "assistant":
        return replied
    if last[0].text != read_reply(reply, place).text:
        raise InputError(f"{place} has a request that ends with the assistant's own words.")
    return []


def _request(row: dict[str, Any]) -> Any:
    """Returns the row itself where that is the request."""
    request = unpacked(first_of(row, *REQUESTS))
    is_settings = isinstance(request, dict) and "messages" in row and not first_of(request, *_MESSAGES)
    is_beside = "input" in row and not (is_traced(row) or "output" in row or isinstance(request, dict))
    if request is None or is_settings or is_beside or isinstance(row.get("text"), dict):
        return row
    return request


def _setting_holders(row: dict[str, Any], request: Any, reply: Any) -> Iterator[Any]:
    for holder in request, row:
        yield from (holder, *(dig(holder, name) for name in _CONFIGS))
    if is_traced(row) or "output" in row:
        yield from (first_of(row, path) for path in _SETTINGS)
    if dig(reply, "object") == "response":  # OpenAI's Responses repeats the request's settings
        yield reply


def _turns(request: Any, place: str) -> list[Any]:
    is_wrapped = isinstance(request, dict) and not is_message(request)
    asked = first_of(request, *_MESSAGES) if is_wrapped else request
    turns = turns_in([asked] if is_message(asked) else asked)
    # Text that starts like this is a conversation which was cut short or flattened.
    if turns is None and isinstance(asked, str) and not asked.lower().startswith(("[{", '{"', "system:")):
        turns = [{"role": "user", "content": asked}]
    if not turns:
        raise InputError(f"{place} has a request in an unknown form, {excerpt(as_text(request))}. {FORMS}")
    if (
        is_wrapped and "contents" in request and not any(map(is_message, turns))
    ):  # Gemini takes bare parts too
        return [{"role": "user", "parts": turns}]
    if len(turns) > 1 and role_of(turns[-1]) == "system":  # Braintrust lists Anthropic's system prompt last
        turns.insert(0, turns.pop())
    return turns


def _without_tools(turns: list[Any]) -> tuple[list[Any], list[Any]]:
    """Separates the definitions of tools, which Langfuse and OpenAI's Responses list among the messages."""
    messages, tools = [], []
    for turn in turns:
        content = dig(turn, "content")
        if dig(turn, "type") in ("additional_tools", "tool_search_output"):
            tools += as_list(turn.get("tools") or [])
        elif role_of(turn) == "tool" and first_of(content, "function.parameters", "input_schema"):
            tools.append(content)
        else:
            messages.append(turn)
    return messages or turns, tools


def _other_columns(row: dict[str, Any], replies: tuple[str, ...]) -> dict[str, Any]:
    if is_traced(row):
        return {"id": first_of(row, *_IDS)} | {name: row[name] for name in _OWN_COLUMNS if name in row}
    read = {
        *REQUESTS,
        *_MESSAGES,
        *replies,
        *(path.split(".")[0] for paths in _SETTING_PATHS.values() for path in paths),
    }
    return {name: value for name, value in row.items() if name not in read}


def _cost(row: dict[str, Any]) -> str | None:
    """Tracing tools write 0 where they know no price."""
    cost = amount(first_of(row, *_COSTS)) if is_traced(row) else None
    return f"{cost:.12f}" if cost else None


def _latency(row: dict[str, Any]) -> str | None:
    if not is_traced(row):
        return None
    spans = (_between(first_of(row, start), first_of(row, end)) * unit for start, end, unit in _TIMES)
    stated = amount(first_of(row, "response_time", "latency", "delay_ms")) or 0
    seconds = stated / 1000 if "request_body" in row else stated  # Helicone counts milliseconds
    seconds = seconds or next((span for span in spans if span > 0), 0)
    return f"{seconds:.6f}" if seconds else None


def _between(start: Any, end: Any) -> float:
    """Returns the difference of two numbers, or the seconds between two dates, or 0 where either is unknown."""
    if is_filled(start) and is_filled(end):
        with suppress(ValueError, TypeError):
            return float(end) - float(start)
        with suppress(ValueError, TypeError):
            return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()
    return 0
