"""What a server's words mean for the run. To teach botwell a new server, add to these tables."""

import re
from dataclasses import dataclass

from botwell.providers.connections import Server
from botwell.providers.server_error import ServerError
from botwell.record import Failure, FailureKind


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
