"""How many tokens a reply may have."""

from botwell.jobs.kinds.base import Kind
from botwell.jobs.reply_sizes import expected_tokens, thinking_budget
from botwell.providers.base import Request
from botwell.record import IN_PROCESS, OPENROUTER, Settings, prices
from botwell.record.ledger import Ledger

# Reasoning comes out of the limit, so it is generous. The second is for a reply that was cut off.
_LIMITS = {OPENROUTER: (16_000, 32_000), IN_PROCESS: (1_024, 4_096)}
_OTHER_SERVERS = (8_000, 16_000)
# Some reasoning models refuse a limit below their least budget for thought, 1,024.
_SHORT_REPLY = 2_048
_LEAST_TOKENS = 256
_BYTES_PER_TOKEN = 3
_TRIFLE = 1 / 1000  # of a budget: holding back so little is not worth the risk of a cut reply
_GROWTH = 3


def ladder(kind: Kind, request: Request, settings: Settings, ledger: Ledger, cut_at: int) -> list[int]:
    """The limits to try for a reply that was cut at `cut_at` tokens, or 0 if it was not, smallest first.

    A budget holds back each call's worst case, so under one the first limit is only what the reply should need.
    """
    limits = standard(kind, request, settings)
    worst_case = prices.worst_case(request.model, 0, limits[0]) or 0.0
    is_fixed = _chosen(request, settings) or thinking_budget(request)
    if settings.budget is not None and worst_case > settings.budget * _TRIFLE and not is_fixed:
        needed = max(_ample(kind, request, ledger), _GROWTH * cut_at)
        limits = [needed, *limits] if needed < limits[0] else limits
    return [limit for limit in limits if limit > cut_at]


def standard(kind: Kind, request: Request, settings: Settings) -> list[int]:
    """The limits where money is no concern, smallest first. One that the user set is never exceeded."""
    model, chosen = request.model, _chosen(request, settings)
    limits = [chosen] if chosen else list(_LIMITS.get(model.server, _OTHER_SERVERS))
    if not kind.needs_text and not thinking_budget(request):
        limits = [4 if model.server == IN_PROCESS else min(limits[0], _SHORT_REPLY)]
    ceiling = model.max_output or limits[-1]
    if model.context_length:
        room = model.context_length - request.prompt_bytes // _BYTES_PER_TOKEN
        ceiling = min(ceiling, max(_LEAST_TOKENS, room))
    return sorted({min(limit, ceiling) for limit in limits})


def _chosen(request: Request, settings: Settings) -> int | None:
    params = request.params
    return settings.max_tokens or params.get("max_tokens") or params.get("max_completion_tokens")


def _ample(kind: Kind, request: Request, ledger: Ledger) -> int:
    """Enough for nearly every reply. The fewer that have been seen, the wider the margin over the longest."""
    seen = ledger.lengths.get((request.model.name, kind.name))
    _, expected, _ = expected_tokens(kind, request, ledger)
    tokens = seen.longest * (1.25 + 2 / seen.count) if seen else 2 * expected
    least = _SHORT_REPLY // 4 if request.model.reasons is False else _SHORT_REPLY
    return max(least, round(tokens))
