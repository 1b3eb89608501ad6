"""Chat completions from OpenRouter and other OpenAI-compatible servers."""

import re
import time
from dataclasses import replace
from typing import Any

from botwell.grading.thinking import strip_thinking
from botwell.inputs.loose_json import amount, clean, count, dig
from botwell.providers.base import PROMPT_CUT, Outcome, Request
from botwell.providers.faults import classify, find_error
from botwell.providers.http import Dropped, Response, Server, TooLarge, Unreachable
from botwell.record import OPENROUTER, Call, Failure, FailureKind, prices

# Without this, OpenRouter cuts the middle out of a long prompt to a small model.
_OPENROUTER_FIELDS = {"plugins": [{"id": "context-compression", "enabled": False}]}
_NO_ROOM = re.compile(r"(?=.*context)(?=.*(max_tokens|completion))", re.IGNORECASE)
_LEAST_TOKENS = 256
_MOST_BYTES_PER_TOKEN = 9  # prose has four or five


class ChatProvider:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._refused: set[tuple[str, str]] = set()  # (model id, field that it does not take)

    def ask(self, request: Request) -> Outcome:
        limit = request.max_tokens
        while True:
            body, notes = self._body(request, limit)
            started = time.perf_counter()
            try:
                response = self._server.call("/chat/completions", body, seconds=request.timeout)
            except Unreachable as error:
                failure = Failure("transient", str(error))
                return Outcome(Call(request.key, error=failure, cost=0.0, cost_source="billed"))
            except (TimeoutError, Dropped, TooLarge) as error:
                kinds: dict[type, FailureKind] = {TimeoutError: "timeout", TooLarge: "rejected"}
                failure = Failure(kinds.get(type(error), "transient"), str(error))
                return Outcome(Call(request.key, error=failure, possibly_billed=True))
            latency = time.perf_counter() - started
            response = replace(response, text=self._server.without_key(response.text))
            data = response.json()
            outcome = self._read(request, response, data)
            failed = outcome.call.error
            if failed and failed.status == 400:
                if field := _refused_field(data, body, failed.message):
                    self._refused.add((request.model.model_id, field))
                    continue
                # vLLM refuses a prompt that fits, if the prompt and the limit together do not.
                if (
                    request.model.server != OPENROUTER
                    and _NO_ROOM.match(failed.message)
                    and limit // 2 >= _LEAST_TOKENS
                ):
                    limit //= 2
                    continue
            call = replace(
                outcome.call, max_tokens=limit, latency=latency, notes=(*notes, *outcome.call.notes)
            )
            return replace(outcome, call=call)

    def _body(self, request: Request, limit: int) -> tuple[dict[str, Any], list[str]]:
        model = request.model
        body = (_OPENROUTER_FIELDS if model.server == OPENROUTER else {}) | request.params
        body |= {"model": model.model_id, "messages": request.chat}
        renamed = "max_completion_tokens" in body or (model.model_id, "max_tokens") in self._refused
        body.pop("max_tokens", None)
        body["max_completion_tokens" if renamed else "max_tokens"] = limit
        notes = []
        for field in ("temperature", "seed"):
            if (model.model_id, field) in self._refused and field in body:
                del body[field]
                notes.append(f"The server refused `{field}`, so calls went without it")
        return body, notes

    def _read(self, request: Request, response: Response, data: Any) -> Outcome:
        call = _with_cost(
            Call(
                request.key,
                text=_content(dig(data, "choices", 0, "message", "content")),
                served_model=clean(dig(data, "model")),
                finish_reason=clean(dig(data, "choices", 0, "finish_reason")),
                input_tokens=count(dig(data, "usage", "prompt_tokens")),
                output_tokens=count(dig(data, "usage", "completion_tokens")),
            ),
            request,
            dig(data, "usage"),
        )
        wait = None
        failure: Failure | None
        if error := find_error(response, data):
            failure, wait = classify(response, error, self._server.base_url)
        elif data is None and response.text.strip():
            failure = Failure("transient", "the reply was not JSON")
            return Outcome(replace(call, error=failure, possibly_billed=True))
        else:
            failure = _unusable(call, request, clean(dig(data, "choices", 0, "message", "refusal")))
        if failure is None:
            return Outcome(replace(call, notes=_doubts(call, request)))
        produced = call.finish_reason != "error" and (call.finish_reason or call.output_tokens)
        if not produced and call.cost_source != "billed":  # errors and empty completions are not billed
            call = replace(call, cost=0.0, cost_source="billed")
        return Outcome(replace(call, error=failure), wait)


def _refused_field(data: Any, body: dict[str, Any], message: str) -> str | None:
    """A field that the server named as the fault, and that a call can do without or rename."""
    field = dig(data, "error", "param")
    is_spare = field in ("temperature", "seed") or (
        field == "max_tokens" and "max_completion_tokens" in message
    )
    return field if is_spare and field in body else None


def _content(content: Any) -> str | None:
    if isinstance(content, list):
        parts = [dig(part, "text") for part in content if dig(part, "type") in ("text", None)]
        content = "".join(part for part in parts if isinstance(part, str))
    return clean(content)


def _with_cost(call: Call, request: Request, usage: Any) -> Call:
    billed = amount(dig(usage, "cost"))
    if dig(usage, "is_byok") is True:
        # With the user's own provider key, `cost` is only OpenRouter's fee.
        upstream = amount(dig(usage, "cost_details", "upstream_inference_cost"))
        billed = None if upstream is None else upstream + (billed or 0.0)
    if billed is not None:
        return replace(call, cost=billed, cost_source="billed")
    price = request.model.price
    if price and call.input_tokens is not None and call.output_tokens is not None:
        return replace(
            call, cost=prices.cost(price, call.input_tokens, call.output_tokens), cost_source="estimate"
        )
    return call


def _unusable(call: Call, request: Request, refusal: str | None) -> Failure | None:
    """Why a reply that reports no error is still no answer."""
    if refusal or call.finish_reason == "content_filter":
        return Failure("refused", f"the model refused: {(refusal or 'content filter')[:400]}")
    if call.finish_reason == "error":
        return Failure("transient", "the provider failed part-way")
    if strip_thinking(call.text or "", request.asked).strip():
        return None
    if not call.cut_off:
        return Failure("transient", "the reply was empty")
    if not request.needs_text:  # a model that is thinking is alive
        return None
    return Failure("overthought", f"reasoning used up all {request.max_tokens:,} tokens; raise --max-tokens")


def _doubts(call: Call, request: Request) -> tuple[str, ...]:
    counted = call.input_tokens
    is_long = request.prompt_bytes > 2000
    if request.model.server != OPENROUTER and is_long and counted:
        sent = sum(len(" ".join(message.content.split())) for message in request.messages)
        if counted * _MOST_BYTES_PER_TOKEN < sent:
            return (PROMPT_CUT,)
    return ()
