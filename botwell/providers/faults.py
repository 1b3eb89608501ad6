"""What a server's error means for the run."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from botwell.inputs.loose_json import amount, clean, count, dig
from botwell.providers.http import Response
from botwell.record import Failure, FailureKind

_DAILY_CAP_SECONDS = 3600  # no per-minute limit resets this far away
_UNKNOWN_MODEL = re.compile(
    r"not a valid model|(invalid|unknown|no such) model|model\b.{0,200}\b(not found|not exist)", re.IGNORECASE
)
_WRONG_PATH = re.compile(r"route|endpoint|path|url|not found|method", re.IGNORECASE)
_STATUS_OF_NAME = {
    "authentication": 401,
    "invalid_api_key": 401,
    "payment_required": 402,
    "insufficient_quota": 402,
    "content_policy_violation": 403,
    "refusal": 403,
    "model_not_found": 404,
    "context_length_exceeded": 400,
    "rate_limit_exceeded": 429,
    "provider_overloaded": 503,
    "timeout": 504,
}
_ADVICE: dict[FailureKind, str] = {
    "bad_key": "Check the key, or create a new one.",
    "spent": "Add credit or raise the key's limit. Each call reserves its whole token limit, "
    "so a lower --max-tokens needs less.",
}
_ADVICE["unpaid"] = _ADVICE["crowded"] = _ADVICE["spent"]


def find_error(response: Response, body: Any) -> Any:
    """The error in a response, wherever the server put it. A 200 can hold one."""
    error = dig(body, "error") or dig(body, "choices", 0, "error")
    if error:
        return error
    if dig(body, "object") == "error" or not 200 <= response.status < 300:
        return (
            body if isinstance(body, dict) and body else {"message": re.sub(r"<[^<>]*>", " ", response.text)}
        )
    return None


def classify(response: Response, error: Any, base_url: str) -> tuple[Failure, float | None]:
    """The failure, and the seconds that the server asked us to wait."""
    status = _status(response, error)
    reason = _reason(error)
    wait = _retry_after(response, error)
    kind = _kind(status, response.status, error, reason)
    advice = _ADVICE.get(kind, "")
    if status == 429 and (
        "per-day" in reason or (_seconds_to_reset(response, error) or 0) > _DAILY_CAP_SECONDS
    ):
        kind, advice = "spent", "The daily cap is reached; it resets at midnight UTC."
    elif kind == "gone" and not base_url.endswith("/v1"):
        advice = "Should the base URL end in /v1?"
    return Failure(kind, f"{reason.rstrip('.')}. {advice}" if advice else reason, status), wait


def _status(response: Response, error: Any) -> int | None:
    names = (dig(error, "metadata", "error_type"), dig(error, "code"))
    if "insufficient_quota" in names:  # OpenAI sends spent credit as a 429
        return 402
    if not 200 <= response.status < 300:
        return response.status
    inner = count(dig(error, "code")) or count(dig(error, "http_status"))
    return inner or next((_STATUS_OF_NAME[str(name)] for name in names if str(name) in _STATUS_OF_NAME), None)


def _kind(status: int | None, outer_status: int, error: Any, reason: str) -> FailureKind:
    limit_source = dig(error, "metadata", "limit_source")
    match status:
        case None:
            return "gone" if isinstance(error, str) and _WRONG_PATH.search(error) else "transient"
        case 401:
            return "bad_key"
        case 402 if limit_source == "openrouter_in_flight_budget":
            return "crowded"
        case 402:
            return "unpaid" if outer_status == 200 and not limit_source else "spent"
        case 403 if limit_source:
            return "spent"
        case 400 if _UNKNOWN_MODEL.search(reason):
            return "gone"
        case 404 | 405 | 301 | 302 | 307 | 308:
            return "gone"
        case 408 | 504 | 524:
            return "timeout"
        case 429 | 503 | 529:
            return "busy"
        case _:
            return "rejected" if 400 <= status < 500 else "transient"


def _reason(error: Any) -> str:
    """Only the fields that explain: the rest of an error can name the user's account."""
    parts = [error, dig(error, "message"), dig(error, "detail"), dig(error, "metadata", "raw")]
    text = ": ".join(filter(None, map(clean, parts)))
    text = re.sub(r"\buser_[A-Za-z0-9]{8,}", "[account]", text)
    return " ".join(text.split())[:400] or "the server gave no reason"


def _retry_after(response: Response, error: Any) -> float | None:
    header = response.headers.get("Retry-After") or dig(error, "metadata", "headers", "Retry-After")
    for seconds in (amount(header), amount(dig(error, "availability", "retry_after"))):
        if seconds is not None:
            return seconds
    with suppress(TypeError, ValueError, AttributeError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    return _seconds_to_reset(response, error)


def _seconds_to_reset(response: Response, error: Any) -> float | None:
    name = "X-RateLimit-Reset"
    milliseconds = amount(response.headers.get(name) or dig(error, "metadata", "headers", name))
    return None if milliseconds is None else max(0.0, milliseconds / 1000 - time.time())
