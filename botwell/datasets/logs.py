"""Logged calls of a chat model, taken out of the containers in which tracing tools export them.

Each becomes a row whose `messages` end with the logged reply, as those of a saved chat do.
"""

from contextlib import suppress
from datetime import datetime
from typing import Any

from botwell.datasets.chats import FORMS, is_message, read_messages, read_reply, reply_in, role_of, turns_in
from botwell.datasets.rows import as_list, as_text, decoded, first_of, unpacked
from botwell.errors import InputError
from botwell.loose_json import amount, dig, objects
from botwell.wording import excerpt

# A row has its request and its reply at the first of these paths, and a request has its messages at the next.
_REQUESTS = (
    *("gen_ai.input.messages", "request_body", "proxy_server_request", "request.body"),
    *("body", "request", "params", "inputs", "input"),
)
_REPLIES = ("gen_ai.output.messages", "response_body", "outputs", "output", "response")
_MESSAGES = ("messages", "contents", "input", "prompt", "prompts.0")
READ = (*_REQUESTS, *_REPLIES, "messages", "contents")

# A row with one of these keys is from a trace, and its other keys are no part of the task. A data set may have a
# column such as `call_type` too, so a tool's mark counts only beside its request.
_TRACE_KEYS = (
    "proxy_server_request",
    "request_body",
    "gen_ai.input.messages",
    "gen_ai.operation.name",
    "spanId",
)
_TRACE_MARKS = {
    "inputs": ("run_type",),  # LangSmith
    "input": ("metadata.spanType",),  # Braintrust
    "span_attributes": ("span_attributes",),
    "messages": ("call_type", "response_cost"),  # LiteLLM
}
_LANGFUSE_TYPES = (
    *("GENERATION", "SPAN", "EVENT", "EMBEDDING", "AGENT"),
    *("TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "GUARDRAIL"),
)
_KINDS = ("run_type", "span_attributes.type", "call_type", "gen_ai.operation.name", "metadata.spanType")
_CHAT_KINDS = ("llm", "generation", "chat", "generate_content", "completion", "responses", "messages")
# A row with one of these is itself a vendor's request.
_REQUEST_MARKS = (
    *("generationConfig", "generation_config", "contents.0.parts", "output_config", "output_format"),
    *("previous_response_id", "text.format", "text.verbosity"),
)
# An object with one of these is a vendor's envelope, and any other is an answer in JSON.
_ENVELOPE_MARKS = (
    "usage",
    "usageMetadata",
    "usage_metadata",
    "choices.0.message",
    "generations",
    "response.parts",
)

# Beside the request itself and its configuration, a traced call's settings are in these.
_CONFIGS = ("config", "generationConfig", "generation_config")
_HOLDERS = (
    "model_parameters",
    "modelParameters",
    "extra.invocation_params",
    "metadata.invocation_params",
    "metadata",
)
_SETTINGS = {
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
_SETTING_KEYS = {path.partition(".")[0] for paths in _SETTINGS.values() for path in paths}
_COSTS = (
    *("totalCost", "calculatedTotalCost", "costDetails.total", "total_cost", "response_cost"),
    *("cost", "costUSD", "spend", "metrics.estimated_cost", "gen_ai.usage.cost"),
)
_STARTS = ("startTime", "start_time", "metrics.start", "startTimeUnixNano")
_ENDS = ("endTime", "end_time", "metrics.end", "endTimeUnixNano")
# A user may add these to a trace.
_OWN_COLUMNS = ("reference", "expected", "category", "check", "grading_notes", "author")


def spans_in(item: dict[str, Any]) -> list[Any]:
    """Returns the spans of a whole trace as rows, and none for anything else."""
    if first_of(item, "observations.0.type"):  # Langfuse's keep their trace, for --where.
        return [span | {"trace": item.get("trace") or item} for span in objects(item["observations"])]
    if item.get("run_type") and (children := objects(item.get("child_runs"))):
        return [item | {"child_runs": None}, *children]
    resources = objects(item.get("resourceSpans"))
    scopes = (scope for resource in resources for scope in objects(resource.get("scopeSpans")))
    return [span for scope in scopes for span in objects(scope.get("spans"))]


def with_attributes(row: dict[str, Any]) -> dict[str, Any]:
    """Turns an OpenTelemetry span's attributes into columns, and returns any other row as it is."""
    attributes = unpacked(row.get("attributes"))
    if dig(attributes, 0, "key"):
        attributes = _attribute({"kvlistValue": {"values": attributes}})
    span_id = first_of(row, "spanId", "span_id", "context.span_id")
    is_span = isinstance(attributes, dict) and (span_id or "gen_ai.input.messages" in attributes)
    return row | attributes | {"spanId": span_id} if is_span else row


def _attribute(value: Any) -> Any:
    """Takes a value out of the object in which OpenTelemetry names its type."""
    if items := objects(first_of(value, "arrayValue.values")):
        return list(map(_attribute, items))
    if pairs := objects(first_of(value, "kvlistValue.values")):
        return {as_text(pair.get("key")): _attribute(pair.get("value")) for pair in pairs}
    return next(iter(value.values()), None) if isinstance(value, dict) else value


def promptfoo_result(row: dict[str, Any]) -> dict[str, Any] | None:
    """Turns one of promptfoo's results into a row with an answer, and returns None for anything else."""
    if not (first_of(row, "prompt.raw") and row.get("provider")):
        return None
    return {
        "prompt": row["prompt"]["raw"],
        "author": first_of(row, "provider.label", "provider.id", "provider"),
        "output": first_of(row, "response.output"),
        "cost": first_of(row, "response.cost", "cost") or None,  # It writes 0 where it knows no price.
        "latency_ms": None if first_of(row, "response.cached") else row.get("latencyMs"),
        "assert": first_of(row, "testCase.assert"),
        "threshold": first_of(row, "testCase.threshold"),
    }


def is_traced(row: dict[str, Any]) -> bool:
    is_langfuses = row.get("type") in _LANGFUSE_TYPES and ("traceId" in row or "input" in row)
    is_marked = any(request in row and first_of(row, *marks) for request, marks in _TRACE_MARKS.items())
    return is_langfuses or is_marked or not row.keys().isdisjoint(_TRACE_KEYS)


def is_other_span(row: dict[str, Any]) -> bool:
    """Tells whether a row logs something other than a call of a chat model, such as a tool or an embedding."""
    if not is_traced(row):
        return as_text(row.get("url")).endswith("/embeddings")
    row = _with_objects(row)
    kind = row["type"] if row.get("type") in _LANGFUSE_TYPES else first_of(row, *_KINDS)
    if "embed" in as_text(first_of(row, "model", "metadata.model", "request_body.model")).lower():
        return True
    return (
        not as_text(kind).lower().endswith(_CHAT_KINDS) if kind else not first_of(row, *_REQUESTS, "messages")
    )


def is_call(row: dict[str, Any]) -> bool:
    """Tells a logged call or a vendor's request from a row of a data set."""
    # Pydantic AI's logs count as calls, so that they are refused instead of sent as prompts.
    if is_traced(row) or first_of(row, "output.response.parts"):
        return True
    request = _request(row)
    if "prompt" in row or (asked := unpacked(first_of(request, *_MESSAGES, *_REQUESTS))) is None:
        return False
    if request is not row:
        marks = ("messages", "contents", "prompt.0.role", "model", "system", "instructions")
        return bool(first_of(request, *marks)) or "custom_id" in row
    is_chat = any(map(is_message, turns_in(as_list(asked)) or []))
    if "output" in row and row.keys().isdisjoint(("messages", "contents")):
        return is_chat
    is_request = is_chat or ("input" in row and not isinstance(asked, dict))
    is_logged = "model" in row or reply_in(row.get("response"))
    return bool((is_request and is_logged) or first_of(row, *_REQUEST_MARKS))


def call_row(row: dict[str, Any]) -> dict[str, Any]:
    """Returns a call's conversation, settings, cost and latency. Raises InputError for an unknown form."""
    row = _with_objects(row)
    if row.get("type") in _LANGFUSE_TYPES:  # It writes even a plain text as JSON.
        row |= {
            key: decoded(row[key])
            for key in ("input", "output")
            if as_text(row.get(key)).startswith(('"', "null"))
        }
    request, reply = _request(row), first_of(row, *_REPLIES)
    if reply_in(state := dig(unpacked(reply), "messages")):  # LangGraph logs an agent's whole state.
        reply = state
    turns, listed_tools = _without_tools(_turns(request))
    found = _settings(row, request, unpacked(reply))
    if listed_tools:
        found["tools"] = as_list(unpacked(found["tools"])) + listed_tools
    if dig(parts := unpacked(found["system"]), 0, "type") == "text":  # They may be spelt out as JSON.
        found["system"] = parts
    if any(role_of(turn) == "system" and dig(turn, "content") == found["system"] for turn in turns):
        found["system"] = None
    # In a data set, `outputs` holds right answers under names of the user's own.
    is_reply = is_traced(row) or "outputs" not in row or reply_in(reply)
    found["messages"] = turns + _reply_after(turns, reply) if is_reply else turns
    if is_traced(row):
        kept = {name: row[name] for name in _OWN_COLUMNS if name in row}
        found["id"] = first_of(row, "id", "request_id", "spanId", "span_id")
        # A tracer that knows no price logs a cost of 0, which is left out.
        found["cost"] = amount(first_of(row, *_COSTS))
        found["latency"] = _latency(row)
    else:
        read = {*_REQUESTS, *_MESSAGES, *_SETTING_KEYS, *(_REPLIES if is_reply else ())}
        kept = {name: value for name, value in row.items() if name not in read}
    return kept | {name: value for name, value in found.items() if value}


def _with_objects(row: dict[str, Any]) -> dict[str, Any]:
    """Parses the objects that an export to a table has spelt out."""
    return row | {
        key: unpacked(row[key]) for key in ("span_attributes", "extra", "metrics", *_HOLDERS) if key in row
    }


def _request(row: dict[str, Any]) -> dict[str, Any]:
    """Returns the object that holds a call's messages, which may be the row itself."""
    inner: dict[str, Any] = unpacked(first_of(row, *_REQUESTS))
    return inner if first_of(inner, *_MESSAGES) else row


def _settings(row: dict[str, Any], request: dict[str, Any], reply: Any) -> dict[str, Any]:
    holders = [request, first_of(request, *_CONFIGS), row, first_of(row, *_CONFIGS)]
    if is_traced(row) or "output" in row:
        holders += [first_of(row, path) for path in _HOLDERS]
    if dig(reply, "object") == "response":  # OpenAI's Responses repeats the request's settings.
        holders.append(reply)
    if any(dig(holder, "previous_response_id") for holder in holders):
        raise InputError("it continues a conversation that the log does not hold (previous_response_id).")
    return {
        name: next(filter(None, (first_of(holder, *paths) for holder in holders)), None)
        for name, paths in _SETTINGS.items()
    }


def _turns(request: dict[str, Any]) -> list[Any]:
    asked = unpacked(first_of(request, *_MESSAGES, *_REQUESTS))
    turns = turns_in([asked] if is_message(asked) else asked)
    # Text that starts like this is a conversation which was cut short or flattened.
    if turns is None and isinstance(asked, str) and not asked.lower().startswith(("[{", '{"', "system:")):
        turns = [{"role": "user", "content": asked}]
    if not turns:
        raise InputError(f"its request is in an unknown form, {excerpt(as_text(asked))}. {FORMS}")
    if "contents" in request and not any(map(is_message, turns)):  # Gemini takes bare parts too.
        return [{"role": "user", "parts": turns}]
    if role_of(turns[-1]) == "system":  # Braintrust lists Anthropic's system prompt last.
        turns.insert(0, turns.pop())
    return turns


def _without_tools(turns: list[Any]) -> tuple[list[Any], list[Any]]:
    """Separates the definitions of tools, which Langfuse and OpenAI's Responses list among the messages."""
    messages, tools = [], []
    for turn in turns:
        if dig(turn, "type") in ("additional_tools", "tool_search_output"):
            tools += as_list(turn.get("tools"))
        elif role_of(turn) == "tool" and first_of(
            turn, "content.function.parameters", "content.input_schema"
        ):
            tools.append(turn["content"])
        else:
            messages.append(turn)
    return messages or turns, tools


def _reply_after(turns: list[Any], logged: Any) -> list[Any]:
    """Returns the turns that the reply adds, which are none where it is empty, failed, or is among the messages too."""
    inner = unpacked(logged)
    if first_of(inner, "error.message"):
        return []
    if not reply_in(inner):
        if first_of(inner, *_ENVELOPE_MARKS) or any(map(is_message, as_list(inner))):
            raise InputError(f"its reply is in an unknown form, {excerpt(as_text(inner))}. {FORMS}")
        # The AI SDK may log no more than this.
        if dig(inner, "text") is not None and inner.keys() <= {
            "text",
            "toolCalls",
            "reasoning",
            "files",
            "sources",
        }:
            logged = inner | {"role": "assistant", "content": inner["text"]}
    reply, last = read_reply(logged), dig(read_messages(turns[-1:]), -1)
    if last and last.role == "assistant" and last.text and reply.text:
        if last.text != reply.text:
            raise InputError("its request ends with the assistant's own words.")
        return []
    return [reply.as_chat()] if reply.text else []


def _latency(row: dict[str, Any]) -> float | None:
    """Returns the seconds that a call took, as its row states them or else from its start and end."""
    if stated := amount(first_of(row, "response_time", "latency", "delay_ms")):
        return stated / 1000 if "request_body" in row else stated  # Helicone counts milliseconds.
    start, end = first_of(row, *_STARTS), first_of(row, *_ENDS)
    with suppress(ValueError, TypeError, OverflowError):
        return amount((float(end) - float(start)) / (1e9 if "endTimeUnixNano" in row else 1))
    with suppress(ValueError, TypeError):
        return amount((datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds())
    return None
