"""Finds the error in a response, and says what it means. To teach botwell a new server, add to these tables."""

import re
import time
from collections import ChainMap
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from botwell.loose_json import amount, clean, count, dig
from botwell.providers.connections import Response, Server
from botwell.record import Failure, FailureKind

# Only these fields of an error are read, since the rest can name the user's account, or echo the request.
_NESTED_FIELDS = ("metadata", "headers", "availability", "details", "violations", "detail", "message")
_REASON_FIELDS = ("message", "raw", "detail", "loc", "msg")
_CODE_FIELDS = ("error_type", "limit_source", "code", "type", "param", "quotaId")
_FLAG_FIELDS = ("limit_source", "provider_name", "retryable")  # If one is set, its name is a code.
# An error inside a 200 may give one of these codes in place of a status.
_STATUS_OF_CODE = {
    "authentication": 401,
    "invalid_api_key": 401,
    "payment_required": 402,
    "content_policy_violation": 403,
    "refusal": 403,
    "model_not_found": 404,
    "context_length_exceeded": 400,
    "rate_limit_exceeded": 429,
    "provider_overloaded": 503,
    "timeout": 504,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}
_DISTANT_RESET = 3600  # A limit that resets so many seconds from now is a daily one.
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_DURATION = r"(\d{1,9}(?:\.\d+)?) ?(ms|s|m(?!illi)|h)"

# A rule has the statuses that it applies to (none means all) and a pattern. The pattern is matched against the
# server's reason followed by its codes, as in "Too many requests #rate_limit_exceeded #inside_200".
Rule = tuple[Container[int | None], str]

_INVALID = (400, 413, 422)
_NO_SUCH_ROUTE: Rule = ({None}, "(route|endpoint|path|url|not found|method).*#bare_text")
# The limit on the reply is more than the model, its context or the account's tokens a minute can hold.
_OUTPUT = "max_?(completion_|new_|output_?)?tokens|output|completion"
_EXCESS = "context|cannot be greater|too large|exceed|less than|at most|maximum|<=|range"
LIMIT_TOO_LARGE: list[Rule] = [
    (_INVALID, f"^(?=[^#]*({_OUTPUT}))(?=[^#]*({_EXCESS}))"),
    ({413, 429}, r"Limit:? [\d,]+, Requested"),
]
# The server has no such API, or none for this model, key or version.
NO_SUCH_API: list[Rule] = [
    ({404, 405, 501}, ""),
    ({400, 401, 403}, r"responses api|api\.responses|/(responses|messages)\b"),
    ({400, 401, 403}, "(unknown|unsupported) (endpoint|path|route)"),
    _NO_SUCH_ROUTE,
]
# The rate limit is that of the model's host, and not of the user's account.
HOST_IS_BUSY: Rule = ({429}, "#provider_name")
# The first rule that fits decides. An error that none fits is "rejected" if it is a 4xx, and otherwise "transient".
_MEANINGS: dict[FailureKind, list[Rule]] = {
    "bad_key": [({401}, ""), ({400}, "API key (not valid|expired)|(incorrect|valid) API key")],
    "crowded": [((), "#openrouter_in_flight_budget")],
    "unpaid": [({402}, "^(?!.*#(limit_source|insufficient_quota)).*#inside_200")],
    "spent": [
        ((), "#(insufficient_quota|budget_exceeded|billing_hard_limit_reached)"),
        ({400}, "credit balance is too low|reached your .{0,40}usage limits|budget has been exceeded"),
        ({402}, ""),
        ({403}, "#limit_source"),
        ({429}, r"per-day|#\w+PerDay|#distant_reset"),
    ],
    "down": [({503}, "loading model|model is loading"), ({521, 522, 523}, "")],
    "bad_call": [((), "#tool_use_failed")],
    "too_long": [
        (_INVALID, "#context_length_exceeded|#exceed_context_size_error|context (length|window|size)"),
        (_INVALID, "(prompt|input) is too long|input token count .{0,20}exceeds"),
    ],
    "rejected": LIMIT_TOO_LARGE,
    "refused": [({403}, "#refusal")],
    "timeout": [({408, 504, 524}, "")],
    "busy": [({429, 503, 529}, ""), ((), "#retryable")],
    "not_private": [({404}, "data policy")],
    "overpriced": [({404}, "max.price")],
    "gone": [
        ({404, 405, 301, 302, 307, 308}, ""),
        ({400}, r"not a valid model|(invalid|unknown|no such) model|model\b.{0,200}\b(not found|not exist)"),
        _NO_SUCH_ROUTE,
    ],
}
# These are servers' words for why a reply ended, and the ones that the journal uses.
ENDINGS: dict[str | None, str] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_length": "context_full",
    "model_context_window_exceeded": "context_full",
    "refusal": "content_filter",
}
BROKEN_ENDINGS = ("error", "abort", "aborted", "insufficient_system_resource")


@dataclass(frozen=True)
class ServerError:
    status: int | None  # For an error inside a 200, this is the status that it stands for.
    codes: list[str]
    reason: str
    wait: float | None  # in seconds

    def fits(self, *rules: Rule) -> bool:
        """Tells whether any of the rules fits this error."""
        text = " #".join([self.reason.replace("#", " "), *self.codes])
        return any(
            (not statuses or self.status in statuses) and re.search(pattern, text, re.IGNORECASE)
            for statuses, pattern in rules
        )

    def blames(self, field: str) -> bool:
        """Tells whether the server names this field of the request as its fault."""
        return self.fits((_INVALID, rf"\b{field}\b"))

    def as_failure(self, server: Server) -> Failure:
        """Returns what the error means for the run, with advice for the user."""
        otherwise: FailureKind = "rejected" if 400 <= (self.status or 0) < 500 else "transient"
        kind = next((kind for kind, rules in _MEANINGS.items() if self.fits(*rules)), otherwise)
        advice = _advice(kind, server)
        return Failure(kind, f"{self.reason.rstrip('.')}. {advice}" if advice else self.reason, self.status)


def _advice(kind: FailureKind, server: Server) -> str:
    if kind == "bad_key" and server.keys:
        return f"Check the key in {' and '.join(server.variables)}, or create a new one."
    if kind == "bad_key":
        return "No key was sent. Put one in an environment variable, and name that with --api-key-env."
    if kind in ("spent", "unpaid", "crowded"):
        return (
            "Add credit, raise the key's limit, or wait for a daily cap to reset. "
            "Each call reserves its whole token limit, so a lower --max-tokens needs less credit."
        )
    if kind == "overpriced":
        return (
            "Under a budget, a host may charge only today's listed prices, or the `pricing` in models.json."
        )
    return "Should the base URL end in /v1?" if kind == "gone" and "/v1" not in server.base_url else ""


def find_error(response: Response, body: Any) -> ServerError | None:
    """Finds the error in a response, wherever the server put it. A 200 can hold one."""
    is_200 = 200 <= response.status < 300
    body = dig(body, 0) or body  # Gemini wraps it in an array.
    error = error_in(body)
    if not error and is_200:
        return None
    if not error:  # The whole body is the error, and may be a page of HTML.
        error = body if isinstance(body, dict) else {"message": re.sub("<[^<>]*>", " ", response.text)}
    fields = list(_fields(error))
    by_name = ChainMap(response.headers, dict(fields))
    reason, reset = _reason(fields), _seconds_to_reset(by_name)
    codes = [str(value) for name, value in fields if name in _CODE_FIELDS]
    flags = {name: by_name.get(name) for name in _FLAG_FIELDS} | {
        "inside_200": is_200,
        "bare_text": isinstance(error, str),
        "distant_reset": (reset or 0) > _DISTANT_RESET,
    }
    wait = _asked_wait(by_name, reason)
    return ServerError(
        _inner_status(error, codes) if is_200 else response.status,
        [*codes, *filter(flags.get, flags)],
        reason[:400] or "the server gave no reason",
        reset if wait is None else wait,
    )


def error_in(body: Any) -> Any:
    """Returns the error that a response's body or a stream's event holds or is, if any."""
    is_error = "error" in (dig(body, "type"), dig(body, "object"))
    return dig(body, "error") or dig(body, "choices", 0, "error") or (is_error and body)


def _fields(value: Any, name: str = "message") -> Iterator[tuple[str, Any]]:
    """Yields the names and values in an error, however deep they lie."""
    if isinstance(value, list):
        for item in value:
            yield from _fields(item, name)
    elif not isinstance(value, dict):
        yield name, value
    elif name in _NESTED_FIELDS:
        for inner_name, inner in value.items():
            yield from _fields(inner, inner_name)


def _inner_status(error: Any, codes: list[str]) -> int | None:
    stated = (count(dig(error, field)) for field in ("code", "http_status", "status_code"))
    return next(filter(None, [*stated, *map(_STATUS_OF_CODE.get, codes)]), None)


def _reason(fields: list[tuple[str, Any]]) -> str:
    parts = [clean(value) for wanted in _REASON_FIELDS for name, value in fields if name == wanted]
    text = re.sub(r"\b(user_|org[-_])[A-Za-z0-9]{8,}", "[account]", ": ".join(filter(None, parts)))
    return " ".join(text.split())


def _asked_wait(fields: Mapping[str, Any], reason: str) -> float | None:
    """Reads a wait that is given in seconds, as a date, or as a duration such as '39s' or '1m2.5s'."""
    stated: Any = fields.get("Retry-After", fields.get("retry_after"))
    if (seconds := amount(stated)) is not None:
        return seconds
    with suppress(TypeError, ValueError, AttributeError, OverflowError):
        return max(0.0, parsedate_to_datetime(stated).timestamp() - time.time())
    in_words = re.search(f"(?:try again in|retry in|retry after) (?:{_DURATION})+", reason.lower())
    parts = re.findall(_DURATION, str(fields.get("retryDelay") or (in_words and in_words[0])))
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in parts) if parts else None


def _seconds_to_reset(fields: Mapping[str, Any]) -> float | None:
    """Reads OpenRouter's header, in epoch milliseconds. Another server's seconds look long past, and are ignored."""
    seconds = (amount(fields.get("X-RateLimit-Reset")) or 0) / 1000 - time.time()
    return max(0.0, seconds) if seconds > -_DISTANT_RESET else None
