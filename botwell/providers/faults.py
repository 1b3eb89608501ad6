"""Finds the error in a response, and says what it means. To teach botwell a new server, add to these tables."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from botwell.loose_json import amount, clean, count, dig
from botwell.providers.connections import Response, Server
from botwell.record import Failure, FailureKind

_DISTANT_RESET = 3600  # no per-minute limit resets this many seconds away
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
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_DURATION = r"(\d{1,9}(?:\.\d+)?) ?(ms|s|m(?!illi)|h)"
_ASKED_WAIT = re.compile(rf"(?:try again in|retry in|retry after) ((?:{_DURATION})+)", re.IGNORECASE)


@dataclass(frozen=True)
class ServerError:
    status: int | None  # for an error inside a 200, the status that it stands for
    codes: frozenset[str]  # the server's names for it, and the marks that `find_error` gives its shape
    reason: str
    wait: float | None  # seconds


def find_error(response: Response, body: Any) -> ServerError | None:
    """Finds the error in a response, wherever the server put it. A 200 can hold one."""
    is_200 = 200 <= response.status < 300
    body = body[0] if isinstance(body, list) and body else body  # Gemini wraps it in an array
    error = dig(body, "error") or dig(body, "choices", 0, "error")
    if not error:
        if is_200 and dig(body, "object") != "error":
            return None
        error = (
            body if isinstance(body, dict) and body else {"message": re.sub(r"<[^<>]*>", " ", response.text)}
        )
    details = _items(dig(error, "details"))
    reason, reset = _reason(error), _seconds_to_reset(response, error)
    names = [
        *(dig(error, "metadata", field) for field in ("error_type", "limit_source")),
        *(dig(error, field) for field in ("code", "type", "param")),
        *(dig(violation, "quotaId") for detail in details for violation in _items(dig(detail, "violations"))),
    ]
    codes = [name for name in names if isinstance(name, str)]
    marks = {
        "inside_200": is_200,
        "bare_text": isinstance(error, str),
        "limit_source": dig(error, "metadata", "limit_source"),
        "from_host": dig(error, "metadata", "provider_name"),
        "retryable": dig(error, "availability", "retryable") is True,
        "distant_reset": (reset or 0) > _DISTANT_RESET,
    }
    waits = [
        _retry_after(response, error),
        amount(dig(error, "availability", "retry_after")),
        *(_seconds(dig(detail, "retryDelay")) for detail in details),
        _seconds(asked[1]) if (asked := _ASKED_WAIT.search(reason)) else None,
        reset,
    ]
    return ServerError(
        _inner_status(error, codes) if is_200 else response.status,
        frozenset([*codes, *filter(marks.get, marks)]),
        reason[:400] or "the server gave no reason",
        next((seconds for seconds in waits if seconds is not None), None),
    )


def _inner_status(error: Any, codes: list[str]) -> int | None:
    named = next((_STATUS_OF_CODE[code] for code in codes if code in _STATUS_OF_CODE), None)
    stated = (count(dig(error, field)) for field in ("code", "http_status", "status_code"))
    return next(filter(None, stated), named)


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _reason(error: Any) -> str:
    """Joins only the fields that explain, since the rest can name the user's account, or echo the request."""
    parts = [error, dig(error, "message"), dig(error, "metadata", "raw")]
    for fault in _items(dig(error, "detail") or dig(error, "message", "detail")):
        place = ".".join(step for step in _items(dig(fault, "loc")) if isinstance(step, str))
        parts += [fault, place, dig(fault, "msg")]
    text = ": ".join(filter(None, map(clean, parts)))
    return " ".join(re.sub(r"\b(user_|org[-_])[A-Za-z0-9]{8,}", "[account]", text).split())


def _seconds(duration: Any) -> float | None:
    """Reads a duration such as '39s', '1m2.5s' or '20 seconds'."""
    parts = re.findall(_DURATION, duration.lower()) if isinstance(duration, str) else []
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in parts) if parts else None


def _header(response: Response, error: Any, name: str) -> Any:
    return response.headers.get(name) or dig(error, "metadata", "headers", name)


def _retry_after(response: Response, error: Any) -> float | None:
    header = _header(response, error, "Retry-After")
    if amount(header) is None:
        with suppress(TypeError, ValueError, AttributeError, OverflowError):
            return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    return amount(header)


def _seconds_to_reset(response: Response, error: Any) -> float | None:
    """Reads OpenRouter's header, in epoch milliseconds. Another server's seconds look long past, and are ignored."""
    seconds = (amount(_header(response, error, "X-RateLimit-Reset")) or 0) / 1000 - time.time()
    return max(0.0, seconds) if seconds > -_DISTANT_RESET else None


@dataclass(frozen=True)
class Sign:
    """A sign fits an error that has one of the statuses, one of the codes and the words, as far as each is given."""

    statuses: tuple[int | None, ...] = ()
    codes: str = ""
    words: str = ""

    def fits(self, error: ServerError) -> bool:
        return (
            (not self.statuses or error.status in self.statuses)
            and (not self.codes or any(re.fullmatch(self.codes, code) for code in error.codes))
            and bool(re.search(self.words, error.reason, re.IGNORECASE))
        )


_INVALID = (400, 413, 422)
_OUTPUT = r"max_?(completion_|new_|output_?)?tokens|output|completion"
_EXCESS = r"context|cannot be greater|too large|exceed|less than|at most|maximum|<=|range"
# The limit on the reply is more than the model, its context or the account's tokens a minute can hold.
_TOO_LARGE = (
    Sign(_INVALID, words=rf"^(?=.*({_OUTPUT}))(?=.*({_EXCESS}))"),
    Sign((413, 429), words=r"Limit:? [\d,]+, Requested"),
)
_NO_SUCH_ROUTE = Sign((None,), codes="bare_text", words="route|endpoint|path|url|not found|method")
# The server has no such API, or none for this model, key or version.
_NO_SUCH_API = (
    Sign((404, 405, 501)),
    Sign(
        (400, 401, 403),
        words=r"responses api|api\.responses|/(responses|messages)\b|(unknown|unsupported) (endpoint|path|route)",
    ),
    _NO_SUCH_ROUTE,
)
_LONG_PROMPT = r"context (length|window|size)|(prompt|input) is too long|input token count .{0,20}exceeds"
_ADD_CREDIT = (
    "Add credit or raise the key's limit. Each call reserves its whole token limit, "
    "so a lower --max-tokens needs less."
)
_DAILY_CAP = "The daily cap is reached; resume once it has reset."
_CAPPED = (
    "Under a budget, a host may charge only today's listed prices, or the `pricing` that models.json gives."
)
# The first sign that fits decides. An error that none fits is "rejected" if it is a 4xx, else "transient".
_MEANINGS: list[tuple[Sign, FailureKind, str]] = [
    (Sign((401,)), "bad_key", ""),
    (
        Sign((400,), words=r"API key (not valid|expired)|(incorrect|invalid) API key|valid API key"),
        "bad_key",
        "",
    ),
    (Sign(codes="openrouter_in_flight_budget"), "crowded", _ADD_CREDIT),
    (Sign(codes="insufficient_quota|budget_exceeded|billing_hard_limit_reached"), "spent", _ADD_CREDIT),
    (Sign((402, 403), codes="limit_source"), "spent", _ADD_CREDIT),
    (
        Sign(
            (400,),
            words="credit balance is too low|reached your .{0,40}usage limits|budget has been exceeded",
        ),
        "spent",
        _ADD_CREDIT,
    ),
    (Sign((402,), codes="inside_200"), "unpaid", _ADD_CREDIT),
    (Sign((402,)), "spent", _ADD_CREDIT),
    (Sign((429,), words="per-day"), "spent", _DAILY_CAP),
    (Sign((429,), codes=r"distant_reset|\w+PerDay.*"), "spent", _DAILY_CAP),
    (Sign((503,), words="loading model|model is loading"), "down", ""),
    (Sign((521, 522, 523)), "down", ""),  # the edge network cannot reach the server
    (Sign(codes="tool_use_failed"), "bad_call", ""),
    (Sign(_INVALID, codes="context_length_exceeded|exceed_context_size_error"), "too_long", ""),
    (Sign(_INVALID, words=_LONG_PROMPT), "too_long", ""),
    *((sign, "rejected", "") for sign in _TOO_LARGE),
    (Sign((403,), codes="refusal"), "refused", ""),
    (Sign((408, 504, 524)), "timeout", ""),
    (Sign((429, 503, 529)), "busy", ""),
    (Sign(codes="retryable"), "busy", ""),
    (Sign((404,), words="data policy"), "not_private", ""),
    (Sign((404,), words="max.price"), "overpriced", _CAPPED),
    (Sign((404, 405, 301, 302, 307, 308)), "gone", ""),
    (Sign((400,), words=r"not a valid model|(invalid|unknown|no such) model"), "gone", ""),
    (Sign((400,), words=r"model\b.{0,200}\b(not found|not exist)"), "gone", ""),
    (_NO_SUCH_ROUTE, "gone", ""),
]

# Servers' words for why a reply ended, and the ones that the journal uses.
ENDINGS: dict[str | None, str] = {
    "max_tokens": "length",
    "model_length": "context_full",
    "model_context_window_exceeded": "context_full",
    "refusal": "content_filter",
}
BROKEN_ENDINGS = ("error", "abort", "aborted", "insufficient_system_resource")


def classify(error: ServerError, server: Server) -> Failure:
    otherwise: FailureKind = "rejected" if 400 <= (error.status or 0) < 500 else "transient"
    meanings = ((kind, advice) for sign, kind, advice in _MEANINGS if sign.fits(error))
    kind, advice = next(meanings, (otherwise, ""))
    if kind == "bad_key" and server.has_key:
        advice = f"Check the key in {' and '.join(server.variables)}, or create a new one."
    elif kind == "bad_key":
        advice = "No key was sent. Put one in an environment variable, and name that with --api-key-env."
    elif kind == "gone" and "/v1" not in server.base_url:
        advice = "Should the base URL end in /v1?"
    return Failure(kind, f"{error.reason.rstrip('.')}. {advice}" if advice else error.reason, error.status)


def is_too_large(error: ServerError) -> bool:
    """Tells whether the server may accept a lower token limit."""
    return any(sign.fits(error) for sign in _TOO_LARGE)


def lacks_api(error: ServerError) -> bool:
    """Tells whether the server may take the request through another API."""
    return any(sign.fits(error) for sign in _NO_SUCH_API)


def refuses(error: ServerError, field: str) -> bool:
    """Tells whether the server names this field of the request as its fault."""
    return Sign(_INVALID, words=rf"\b{field}\b").fits(error) or Sign(_INVALID, codes=field).fits(error)
