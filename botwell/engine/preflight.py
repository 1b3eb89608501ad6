"""The checks before any money is spent."""

import json
import math
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from urllib.parse import urlsplit

from botwell.errors import InputError
from botwell.jobs.tokens import covers_context
from botwell.models.efforts import effort_of, grading_without_thinking, thinks_past_limit
from botwell.models.prices import charge
from botwell.policies import POLICIES
from botwell.providers.servers import address, check_key, is_local, may_charge, server_for
from botwell.record import OPENROUTER, Model, Privacy, Run, Setup
from botwell.scheduler.budget import DEFAULT_CAP
from botwell.scheduler.forecast import Estimate, Forecast, estimate
from botwell.scheduler.progress import ProgressReporter
from botwell.store.cache import Cache
from botwell.wording import counted, dollars, grouped, listed

_HOSTS: dict[Privacy, str] = {
    "no-training": "OpenRouter's hosts that do not train on it",
    "zero-retention": "OpenRouter's hosts that keep none of it",
    "any": "any of OpenRouter's hosts, which may keep it and train on it",
}
_MOST_NAMES = 30


def check_questions(setup: Setup, reporter: ProgressReporter) -> None:
    """Raises InputError for questions that this run could not ask or mark, and warns of checks that do not fit."""
    settings, questions = setup.settings, [question for question in setup.questions if not question.copy_of]
    unchecked = [question.id for question in questions if not question.check]
    if not settings.reviews and (unchecked or not questions):
        raise InputError(
            f"With --no-reviews, checks alone decide, and there is none for {listed(unchecked) or 'written prompts'}. "
            "Add --check KIND, or name --judges."
        )
    if settings.tools and any(question.tools for question in questions):
        raise InputError(
            "The prompts have tools of their own, and --tools gives others. Drop one or the other."
        )
    if stuck := [q.id for q in questions if q.tools and (q.later_turns or q.simulated_user)]:
        raise InputError(
            f"Nothing would run the tools of the live conversation {listed(stuck)}. "
            "Write them as Python functions, and give that file to --tools in place of the column."
        )
    if checked := [replace(q, tools=setup.tools_for(q)) for q in questions if q.check]:
        from botwell.grading.checks import misfits  # It is slow to load.

        for warning in misfits(checked):
            reporter.warn(warning)


def check_keys(models: Iterable[Model]) -> int | None:
    """Raises InputError for a bad OpenRouter key. Returns today's free calls left, where that is known."""
    accounts = {model.api_key_env: model for model in models if model.server == OPENROUTER}
    left = [check_key(server_for(model)) for model in accounts.values()]
    return left[0] if left else None


def work_left(run: Run) -> Estimate:
    """Forecasts the calls that are still to be made, and their cost."""
    # A broken cache is reported once, by the run itself.
    with closing(Cache(lambda _: None, enabled=run.setup.settings.use_cache)) as cache:
        return estimate(run, cache)


def enough_budget(run: Run) -> float:
    """Returns a total budget that should finish the run, rounded up to whole cents."""
    left = work_left(run)
    needed = sum(map(charge, run.calls)) + left.known_cost[2] + 2 * left.most_expensive_call
    return math.ceil(100 * max(needed, 1.5 * (run.setup.settings.budget or 0))) / 100


def with_consent(setup: Setup, left: Estimate, reporter: ProgressReporter) -> Setup:
    """Asks before a run without a budget that may cost more than the default cap. A yes lifts that cap."""
    if setup.settings.budget is not None or left.cautious_cost <= DEFAULT_CAP:
        return setup
    expected = f"The expected cost is above ${DEFAULT_CAP}"
    if left.known_cost[1] <= DEFAULT_CAP:
        expected = f"With prices unknown, the cost could be above ${DEFAULT_CAP}"
    if not reporter.agrees(f"{expected}. Go on?"):
        raise InputError(
            f"{expected}, so nothing was started. Add --budget USD to cap it, or --yes to accept it."
        )
    return setup.with_settings(accepts_cost=True)


def summary(run: Run, left: Estimate) -> str:
    """Says how many calls are to be made, and what they should cost."""
    low, expected, high = (dollars(amount, rough=True) for amount in left.known_cost)
    calls = f"{counted(left.calls, 'call')} to make"
    if left.reused:
        calls += f", and {left.reused:,} from the cache"
    if left.unpriced and not left.known_cost[2]:
        text = f"{calls}. The cost is unknown: there is no price for {listed(left.unpriced)}."
    elif not left.known_cost[2]:
        text = f"{calls}, at no cost."
    else:
        unknown = f", and an unknown sum for {listed(left.unpriced)}" if left.unpriced else ""
        text = f"{calls}. Estimated cost: {low} to {high}, most likely {expected}{unknown}."
    return POLICIES[run.setup.settings.policy].describe_plan(run, text, left.calls)


def may_be_called(run: Run, left: Estimate) -> list[Forecast]:
    """Returns the models that have calls to make or, where later rounds follow the ranking, all of them."""
    may_grow = POLICIES[run.setup.settings.policy].follows_ranking
    return [row for row in left.models if row.calls or may_grow]


def check_budget(run: Run, left: Estimate, reporter: ProgressReporter) -> None:
    """Raises InputError where the budget cannot be kept, and warns where it may not suffice."""
    budget = run.setup.settings.budget
    if budget is None:
        return
    may_grow = POLICIES[run.setup.settings.policy].follows_ranking
    rows = may_be_called(run, left)
    if unpriced := [row.model for row in rows if row.model.price is None and may_charge(row.model)]:
        raise InputError(
            f"--budget cannot be kept while the price is unknown for {listed(model.name for model in unpriced)}. "
            f"Choose other models{'' if may_grow else ', go without a budget'}, or give each its dollars a token "
            f"in models.json, as in:\n  {_file_with_pricing(unpriced[0])}"
        )
    for why, names in grouped(_budget_risks(run.setup, [row.model for row in rows])).items():
        reporter.warn(f"The budget could be passed, since {why.format(listed(names))}.")
    if too_expensive := [row.model.name for row in rows if row.worst_case > budget]:
        reporter.warn(
            f"One call to {listed(too_expensive)} could cost more than the budget, so it is left out. "
            "Lower --max-tokens."
        )
    elif left.known_cost[1] > budget and not may_grow:
        advice = " To find the best model within a budget, use `botwell pick` with the same flags."
        reporter.warn(
            f"The estimate is above the budget of {dollars(budget)}, so the run will go as far as that allows."
            + (advice if run.setup.settings.policy == "classic" else "")
        )


def with_bounded_thinking(setup: Setup, chosen: Collection[str], reporter: ProgressReporter) -> Setup:
    """Keeps the models that the tool chose from passing a budget: they go without thinking, or are left out."""
    models = [model for model in setup.models if model.name in chosen and _is_unbounded(setup, model)]
    quiet = [model.name for model in models if "none" in model.efforts and not setup.settings.efforts]
    dropped = [model.name for model in models if model.name not in quiet]
    for names, fate in ((quiet, "Thinking is off for"), (dropped, "The run leaves out")):
        if names:
            reporter.say(
                f"{fate} {listed(names)}, whose thinking has no limit and could pass the budget. "
                f"To accept that risk, name {'them' if len(names) > 1 else 'it'} with --models, beside the others."
            )
    return replace(
        setup,
        models=tuple(
            grading_without_thinking(model) if model.name in quiet else model
            for model in setup.models
            if model.name not in dropped
        ),
        contestants=tuple(
            replace(c, effort="none") if c.model in quiet else c
            for c in setup.contestants
            if c.model not in dropped
        ),
        graders=tuple(name for name in setup.graders if name not in dropped),
    )


def _is_unbounded(setup: Setup, model: Model) -> bool:
    """Tells whether the model's thinking could pass the run's budget."""
    budget = setup.settings.budget
    efforts = {c.effort or effort_of(model, c.params) for c in setup.contestants if c.model == model.name}
    thinks = {*efforts, effort_of(model, model.grading_params)} != {"none"}
    return budget is not None and thinks and thinks_past_limit(model) and not covers_context(budget, model)


def _file_with_pricing(model: Model) -> str:
    """Returns a whole models file to copy, since a model that was named by a flag has no entry yet."""
    entry: dict[str, object] = {"name": model.name, "model_id": model.model_id}
    if model.vendor:
        entry["model_id"] = f"{model.model_id}@{model.vendor}"
    elif model.server != OPENROUTER:
        entry |= {"base_url": model.server, "api_key_env": model.api_key_env}
    entry["pricing"] = {"prompt": 1e-6, "completion": 5e-6}
    return json.dumps({"models": [entry]}, ensure_ascii=False)


def _budget_risks(setup: Setup, models: Iterable[Model]) -> Iterator[tuple[str, str]]:
    """Yields each reason why a call may cost more than the budget reserves for it, with the model's name."""
    for model in (model for model in models if model.price and any(vars(model.price).values())):
        if _is_unbounded(setup, model):
            yield (
                "no token limit bounds the thinking of {}. Those calls go one at a time, so only one can do so",
                model.name,
            )
        if model.server != OPENROUTER and may_charge(model):
            yield "the server of {} takes no cap on its price", model.name
        if _uses_plugins(setup, model):
            yield "searches and plugins of {} are billed on top", model.name


def _uses_plugins(setup: Setup, model: Model) -> bool:
    """Tells whether the user has turned on a search or another of OpenRouter's plugins for the model."""
    answering = (name for c in setup.contestants if c.model == model.name for name in c.params)
    fields = {*model.params, *model.grading_params, *answering}
    return ":online" in model.model_id or bool(fields & {"plugins", "web_search_options"})


def check_privacy(setup: Setup, called: list[Model], reporter: ProgressReporter) -> None:
    """Says in one line who gets the text. Raises InputError where zero retention cannot be enforced."""
    local = [model.name for model in called if is_local(model)]
    routed = [model.name for model in called if model.server == OPENROUTER]
    unenforced = grouped(
        ("OpenRouter's plugins" if model.name in routed else urlsplit(address(model)).hostname, model.name)
        for model in called
        if model.name not in local and (model.name not in routed or _uses_plugins(setup, model))
    )
    places = listed(f"{place} ({listed(names, _MOST_NAMES)})" for place, names in unenforced.items())
    if places and setup.privacy == "zero-retention":
        raise InputError(
            f"Zero retention cannot be enforced at {places}. Use OpenRouter without plugins, or a local "
            "server. If you trust their terms, give --privacy no-training."
        )
    receivers = []
    if routed:
        receivers.append(f"{_HOSTS[setup.privacy]} ({listed(routed, _MOST_NAMES)})")
    if places:
        receivers.append(f"{places}, where their own terms apply and --privacy cannot be enforced")
    if local:
        receivers.append(f"your own machine or network ({listed(local, _MOST_NAMES)})")
    if receivers and (setup.has_own_text or setup.privacy != "any"):
        reporter.say(f"Your text goes to {'; and to '.join(receivers)}.")
