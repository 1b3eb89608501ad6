"""Works out how many tokens a reply should take, and how many it may."""

from collections.abc import Iterable

from botwell.jobs.kinds import KINDS
from botwell.loose_json import count, dig
from botwell.models import prices
from botwell.models.efforts import effort_of, thinks_past_limit
from botwell.providers.base import Range, Request
from botwell.providers.servers import traits_of
from botwell.record import Model, Settings
from botwell.record.ledger import Ledger

_THINKING = (0, 1500, 5000)  # This is at a medium effort, which is the usual default.
_EFFORTS = {"none": 0.0, "minimal": 0.1, "low": 0.3, "medium": 1.0, "high": 2.0, "xhigh": 3.0, "max": 4.0}
# Some reasoning models refuse a limit below their least budget for thought, 1,024.
_SHORT_REPLY = 2_048
_LEAST_TOKENS = 256
_FEWEST_BYTES_PER_TOKEN = 3
# Holding back less than this share of a budget is not worth the risk of a cut reply.
_NEGLIGIBLE_SHARE = 1 / 1000
_MOST_HELD = 1 / 10  # One call that may fill its context holds back at most this share of a budget.
_GROWTH = 3  # The limit grows so many times after a cut reply.


def total(ranges: Iterable[Range]) -> Range:
    return tuple(map(sum, zip((0, 0, 0), *ranges, strict=True)))


def blended(usual: Range, seen: int, mean: float) -> Range:
    """Estimates from the mean of the replies so far. What is usual counts as a quarter of one reply."""
    return tuple(
        (seen * mean * spread + prior / 4) / (seen + 1 / 4)
        for spread, prior in zip((0.7, 1, 1.5), usual, strict=True)
    )


def expected_tokens(request: Request, ledger: Ledger) -> Range:
    """Returns how many tokens the reply should take, thinking included."""
    usual = request.usual_tokens
    if KINDS[request.key.kind].thinks:
        usual = total([usual, _thinking(request)])
    seen = ledger.lengths(request.model.name, request.key)
    return blended(usual, seen.count, seen.tokens / seen.count) if seen else usual


def next_limit(request: Request, settings: Settings, ledger: Ledger) -> int | None:
    """Returns the token limit to try next, or None where the reply was cut off at the largest.

    A budget holds back each call's worst case, so under one the first limit is only what the reply should need.
    """
    if request.model.is_code:  # It has no tokens, so the prompt need not be measured.
        return traits_of(request.model).token_limits[0]
    cut_at = max((call.max_tokens or 0 for call in ledger.attempts(request.key) if call.cut_off), default=0)
    if cut_at and settings.budget is not None and KINDS[request.key.kind].is_optional:
        return None  # Its share of the budget allowed for one try.
    limits = standard_limits(request, settings)
    worst_case = prices.worst_case(request.model, 0, limits[0]) or 0.0
    is_fixed = _chosen_limit(request, settings) or _thinking_budget(request)
    if settings.budget is not None and worst_case > settings.budget * _NEGLIGIBLE_SHARE and not is_fixed:
        limits.insert(0, min(max(_ample(request, ledger), _GROWTH * cut_at), limits[0]))
    return next((limit for limit in limits if limit > cut_at), None)


def unbounded_tokens(request: Request, settings: Settings, ledger: Ledger) -> int:
    """Allows for thinking that no limit bounds.

    That is the whole context, where a budget can spare it. Otherwise it is twice the longest such reply or, until one
    is seen, a long one.
    """
    model = request.model
    if not thinks_past_limit(model) or (request.effort or effort_of(model, request.params)) == "none":
        return 0
    if covers_context(settings.budget, model):
        return model.context_length or 0
    if seen := ledger.lengths(request.model.name, request.key):
        return 2 * seen.longest
    return max(round(expected_tokens(request, ledger)[2]), ledger.longest(request.model.name))


def covers_context(budget: float | None, model: Model) -> bool:
    """Tells whether a budget can hold back a reply that fills the model's context, which nothing can exceed."""
    most = prices.worst_case(model, 0, model.context_length) if model.context_length else None
    return budget is not None and most is not None and most <= budget * _MOST_HELD


def standard_limits(request: Request, settings: Settings) -> list[int]:
    """Lists the limits where money is no concern, smallest first. One that the user set is never exceeded."""
    model, chosen = request.model, _chosen_limit(request, settings)
    traits = traits_of(model)
    limits = [chosen] if chosen else list(traits.token_limits)
    if not request.needs_text and not _thinking_budget(request):
        limits = [min(limits[0], traits.tokens_to_verify)]
    ceiling = model.max_output or limits[-1]
    if model.context_length:
        room = (
            model.context_length - request.prompt_bytes // _FEWEST_BYTES_PER_TOKEN - request.attached_tokens
        )
        ceiling = min(ceiling, max(_LEAST_TOKENS, room))
    return sorted({min(limit, ceiling) for limit in limits})


def _chosen_limit(request: Request, settings: Settings) -> int | None:
    params = request.params
    return settings.max_tokens or params.get("max_tokens") or params.get("max_completion_tokens")


def _ample(request: Request, ledger: Ledger) -> int:
    """Returns enough for nearly every reply, since one that is cut costs its time and its price again."""
    seen, expected = ledger.lengths(request.model.name, request.key), expected_tokens(request, ledger)[1]
    tokens = max(2.5 * expected, 1.25 * seen.longest) if seen else 3 * expected
    least = _SHORT_REPLY // 4 if request.model.reasons is False else _SHORT_REPLY
    return max(least, round(tokens))


def _thinking_budget(request: Request) -> int | None:
    """Returns the tokens that the user set aside for thinking, where that is a number and not an effort."""
    params = request.params
    return count(dig(params, "reasoning", "max_tokens") or dig(params, "thinking", "budget_tokens"))


def _thinking(request: Request) -> Range:
    if budget := _thinking_budget(request):
        return 0, budget / 2, budget
    share = _EFFORTS.get(request.effort or effort_of(request.model, request.params) or "", 1.0)
    return tuple(tokens * share for tokens in _THINKING)
