"""How long a reply should be: as those seen so far, or as is usual for its kind and the model's effort."""

from collections.abc import Iterable

from botwell.jobs.kinds.base import Kind, Range
from botwell.loose_json import count, dig
from botwell.providers.base import Request
from botwell.record.ledger import Ledger

_THINKING = (0, 1500, 5000)  # at a medium effort, which is the usual default
_EFFORTS = {"none": 0.0, "minimal": 0.1, "low": 0.3, "medium": 1.0, "high": 2.0, "xhigh": 3.0, "max": 4.0}


def expected_tokens(kind: Kind, request: Request, ledger: Ledger) -> Range:
    """Thinking included. What is usual counts as a quarter of a reply seen."""
    usual = total([kind.tokens, _thinking(request) if kind.thinks else (0, 0, 0)])
    seen = ledger.lengths.get((request.model.name, kind.name))
    if seen is None:
        return usual
    mean = seen.total / seen.count
    low, expected, high = (
        (seen.count * mean * spread + prior / 4) / (seen.count + 1 / 4)
        for spread, prior in zip((0.7, 1, 1.5), usual, strict=True)
    )
    return low, expected, high


def thinking_budget(request: Request) -> int | None:
    """The tokens that the user set aside for thinking, where that is a number and not an effort."""
    params = request.params
    return count(dig(params, "reasoning", "max_tokens") or dig(params, "thinking", "budget_tokens"))


def total(ranges: Iterable[Range]) -> Range:
    low, expected, high = map(sum, zip((0, 0, 0), *ranges, strict=True))
    return low, expected, high


def _thinking(request: Request) -> Range:
    params = request.params
    if budget := thinking_budget(request):
        return 0, budget / 2, budget
    effort = str(dig(params, "reasoning", "effort") or params.get("reasoning_effort") or "").casefold()
    is_off = request.model.reasons is False or dig(params, "reasoning", "enabled") is False
    low, expected, high = (tokens * (0.0 if is_off else _EFFORTS.get(effort, 1.0)) for tokens in _THINKING)
    return low, expected, high
