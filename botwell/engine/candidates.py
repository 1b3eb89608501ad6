"""Models that the user did not name: contestants from the catalogue, and the player of a simulated user."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from statistics import fmean

from botwell.engine.resolver import ModelResolver
from botwell.engine.spec import RunSpec
from botwell.engine.stored import open_run
from botwell.errors import InputError
from botwell.jobs.kinds.answer import Answer
from botwell.jobs.kinds.asking import TOKENS_OF_A_TURN
from botwell.jobs.kinds.simulated_user import openings
from botwell.models import prices
from botwell.models.discovery import INDEX_CREDIT, Workload, discover
from botwell.policies.writers import strongest_first
from botwell.providers.base import Request
from botwell.record import OPENROUTER, Call, Key, Model, Question, Run, Setup
from botwell.record.ledger import Ledger
from botwell.scheduler.progress import ProgressReporter

_BYTES_PER_TOKEN = 4
_WRITTEN_QUESTION_TOKENS = 500
_PLAYING = Workload(frozenset(), 16_000, 2_000, 100)
_CAPABLE = 0.7  # of the highest index on offer


def discovered(setup: Setup, count: int, resolver: ModelResolver, reporter: ProgressReporter) -> list[Model]:
    if not resolver.is_live:
        raise InputError(
            "--discover needs OpenRouter's live catalogue. Try again later, or name the --models."
        )
    questions = setup.questions
    sizes = [_input_tokens(setup, question) for question in questions] or [_WRITTEN_QUESTION_TOKENS]
    _, output, _ = TOKENS_OF_A_TURN if "tools" in setup.needs else Answer.tokens
    work = Workload(setup.needs, max(sizes), round(fmean(sizes)), round(output), setup.settings.max_cost)
    found = discover(resolver.catalog, count, work, date.today())
    reporter.say("Chosen from the catalogue:")
    for candidate in found:
        reporter.say(f"  {candidate.model.model_id}: {candidate.why}")
    reporter.say(INDEX_CREDIT)
    return resolver.named([candidate.model.model_id for candidate in found])


def _input_tokens(setup: Setup, question: Question) -> int:
    tools = setup.settings.tools or question.tools
    request = Request(Key("essay", ""), Model(""), question.messages, 0, 0, tools=tools)
    return request.prompt_bytes // _BYTES_PER_TOKEN + request.attached_tokens


def with_user_model(
    setup: Setup, spec: RunSpec, resolver: ModelResolver, reporter: ProgressReporter
) -> Setup:
    """Beside an earlier run's conversations, today's get the same player."""
    if not any(question.simulated_user for question in setup.questions):
        if spec.user_model or spec.max_turns:
            raise InputError(
                "No question has a simulated user. Add a 'simulated_user' column to the prompts."
            )
        return setup
    if not any(contestant.model for contestant in setup.contestants):
        return setup
    earlier = earlier_run(spec)
    before = earlier.setup.settings.user_model if earlier else None
    name = spec.user_model or before
    player = resolver.named([name], setup.models)[0] if name else _player(setup, spec, resolver)
    if before and before != player.name:
        reporter.warn(f"{before} played the user in the earlier run, so a change may be the player's doing.")
    if player.name not in {model.name for model in setup.models}:
        if not resolver.is_current(player):
            raise InputError(
                "The model for the simulated user is not available. Name another with --user-model."
            )
        (player,) = resolver.described([replace(player, params={})], capped=setup.settings.budget is not None)
        setup = replace(setup, models=(*setup.models, player))
    if player.name in {contestant.model for contestant in setup.contestants}:
        reporter.warn(
            f"{player.name} plays the user and also competes, which may favour it. Name another with --user-model."
        )
    else:
        reporter.say(f"{player.name} plays the user.")
    return replace(setup, settings=replace(setup.settings, user_model=player.name))


def earlier_run(spec: RunSpec) -> Run | None:
    return next((open_run(source.path) for source in spec.answers if source.is_run), None)


def same_openings(earlier: Run, setup: Setup) -> Iterator[Call]:
    """With which old and new conversations begin alike."""
    ledger, ids = (
        Ledger(earlier.calls),
        {question.content: question.id for question in earlier.setup.questions},
    )
    for question in setup.questions:
        for job in openings(setup.settings.user_model, question):
            then = replace(
                job, model=earlier.setup.settings.user_model or "", question=ids.get(question.content, "")
            )
            if reply := ledger.reply(then):
                yield Call(job, text=reply.text, supplied=True, cost=0.0, cost_source="billed")


def _player(setup: Setup, spec: RunSpec, resolver: ModelResolver) -> Model:
    """The cheapest capable model that is no contestant. Without an index: a judge, else the strongest contestant."""
    answering = {contestant.model for contestant in setup.contestants}
    rivals = {model.model_id for model in setup.models if model.name in answering}
    by_name = {model.name: model for model in setup.models}
    own = [by_name[name] for name in strongest_first(setup)]
    others = [model for model in own if model.model_id not in rivals]
    if not spec.free and any(model.server == OPENROUTER for model in own) and resolver.is_live:
        found = (each.model for each in discover(resolver.catalog, 12, _PLAYING, date.today()))
        others += [model for model in found if model.quality_index and model.model_id not in rivals]
    if best := max((model.quality_index or 0 for model in others), default=0):
        capable = (model for model in others if (model.quality_index or 0) >= _CAPABLE * best)
        cheapest = min(capable, key=lambda model: prices.listed_cost(model, 2_000, 100) or 0)
        return cheapest if cheapest in own else resolver.named([cheapest.model_id], setup.models)[0]
    if not own:
        raise InputError("No model would play the simulated user. Name one with --user-model.")
    return (others or own)[0]
