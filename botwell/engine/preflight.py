"""The checks before any money is spent."""

import sys
from collections.abc import Iterable
from contextlib import closing

from botwell.errors import Exit, InputError
from botwell.providers.listings import check_key
from botwell.providers.servers import may_charge, server_for
from botwell.record import OPENROUTER, Model, Run
from botwell.record.prices import dollars
from botwell.reports.document import Cell, Table, money, whole
from botwell.reports.formats import plain_text
from botwell.reports.messages import tell, warn
from botwell.running.estimate import Estimate, estimate
from botwell.store.cache import Cache
from botwell.wording import counted, listed

ASK_ABOVE_DOLLARS = 25


def check_keys(models: Iterable[Model]) -> int | None:
    """Raises InputError for a bad OpenRouter key. Returns today's free calls left, where that is known."""
    accounts = {model.api_key_env: model for model in models if model.server == OPENROUTER}
    left = [check_key(server_for(model)) for model in accounts.values()]
    return left[0] if left else None


def work_left(run: Run) -> Estimate:
    # A broken cache is reported once, by the run itself.
    with closing(Cache(lambda _: None, enabled=run.setup.settings.use_cache)) as cache:
        return estimate(run, cache)


def print_dry_run(run: Run) -> Exit:
    left = work_left(run)
    _check_budget(run, left)
    rows: list[list[Cell]] = [
        [
            row.model.name,
            whole(row.calls),
            whole(round(row.input_tokens[1])),
            whole(round(row.output_tokens[1])),
            *map(money, row.cost() or (None, None, None)),
        ]
        for row in left.models
    ]
    table = Table(["Model", "Calls", "Tokens in", "Tokens out", "Low", "Expected", "High"], rows)
    print(plain_text([table, _summary(left), "This was a dry run: no model was called."]), end="")
    return Exit.DONE


def approve(run: Run, *, agreed: bool) -> None:
    left = work_left(run)
    _check_budget(run, left)
    tell(_summary(left))
    if agreed or run.setup.settings.budget is not None or left.cautious_cost <= ASK_ABOVE_DOLLARS:
        return
    expected = f"The expected cost is above ${ASK_ABOVE_DOLLARS}"
    if left.known_cost[1] <= ASK_ABOVE_DOLLARS:
        expected = f"With prices unknown, the cost could be above ${ASK_ABOVE_DOLLARS}"
    if sys.stdin and sys.stdin.isatty():
        tell(f"{expected}. Go on? [y/N]")
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            return
    raise InputError(
        f"{expected}, so nothing was started. Add --budget USD to cap it, or --yes to accept it."
    )


def _summary(left: Estimate) -> str:
    low, expected, high = (dollars(amount, rough=True) for amount in left.known_cost)
    calls = (
        counted(left.calls, "call")
        + " to make"
        + (f", and {left.reused:,} from the cache" if left.reused else "")
    )
    if left.unpriced and not left.known_cost[2]:
        return f"{calls}. The cost is unknown: there is no price for {listed(left.unpriced)}."
    if not left.known_cost[2]:
        return f"{calls}, at no cost."
    unknown = f", and an unknown sum for {listed(left.unpriced)}" if left.unpriced else ""
    return f"{calls}. Estimated cost: {low} to {high}, most likely {expected}{unknown}."


def _check_budget(run: Run, left: Estimate) -> None:
    budget = run.setup.settings.budget
    if budget is None:
        return
    if unpriced := [row.model.name for row in left.models if row.cost() is None and may_charge(row.model)]:
        raise InputError(
            f"--budget cannot be kept while the price is unknown for {listed(unpriced)}. "
            'Give "pricing" in models.json, choose other models, or go without a budget.'
        )
    if too_dear := [row.model.name for row in left.models if (row.dearest_call or 0) > budget]:
        warn(
            f"One call to {listed(too_dear)} could cost more than the budget, so it is left out. Lower --max-tokens."
        )
    elif left.known_cost[1] > budget:
        warn(f"The estimate is above the budget of {dollars(budget)}. The run will go as far as that allows.")
