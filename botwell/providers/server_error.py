"""Reads an error out of the many shapes in which servers send one. `faults` says what it means."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from botwell.loose_json import amount, clean, count, dig
from botwell.providers.http import Response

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
