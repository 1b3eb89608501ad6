"""Who takes part in a run: who answers and with which system prompt, who grades, and who plays the user."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from statistics import fmean

from botwell.datasets.text import MEGABYTE, read_text
from botwell.engine.resolver import ModelResolver
from botwell.engine.spec import RunSpec
from botwell.engine.stored import open_run
from botwell.errors import InputError, did_you_mean
from botwell.jobs.kinds.answer import Answering
from botwell.jobs.kinds.asking import TOKENS_OF_A_TURN
from botwell.jobs.kinds.simulated_user import openings
from botwell.models import prices
from botwell.models.discovery import INDEX_CREDIT, Workload, discover
from botwell.models.efforts import EFFORT_FIELDS, thinks_past_limit
from botwell.policies.extras import strongest_first
from botwell.providers.base import Request
from botwell.providers.openrouter import parses_pdfs
from botwell.providers.servers import traits_of
from botwell.record import (
    ABILITIES,
    IN_PROCESS,
    OPENROUTER,
    Call,
    Contestant,
    Key,
    Model,
    Question,
    Run,
    Setup,
)
from botwell.record.ledger import Ledger
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import listed

_ROUTING_PARAMS = ("provider",)  # they choose where a model runs, such as who may see the data
_BYTES_PER_TOKEN = 4
_WRITTEN_QUESTION_TOKENS = 500
_PLAYING = Workload(frozenset(), 16_000, 2_000, 100)
_CAPABLE = 0.7  # of the highest index on offer


def read_system_prompts(sources: Sequence[Path | tuple[str, str]]) -> dict[str, str | None]:
    """Returns each prompt by its name, or its file's stem. An empty one stands for no system prompt."""
    if missing := [source for source in sources if isinstance(source, Path) and not source.exists()]:
        raise InputError(
            f"--system takes files that each hold a system prompt, and {missing[0]} does not exist."
        )
    named = [(item.stem, read_text(item, MEGABYTE)) if isinstance(item, Path) else item for item in sources]
    if len({name.casefold() for name, _ in named}) < len(named):
        raise InputError(
            "Two --system files have the same name, which would name two contestants. Rename one."
        )
    return {name: text.strip() or None for name, text in named}


def with_models(
    setup: Setup,
    resolver: ModelResolver,
    entrants: Sequence[Model],
    judges: Sequence[Model],
    systems: dict[str, str | None],
) -> Setup:
    """Adds contestants and graders. Models that are retired, or cannot do the work, go to `left_out`."""
    known = {model.name: model for model in setup.models}
    # An entry with a system prompt is one use of a model, and not a grader of its own.
    entries = sorted(
        {m.name: m for m in (*entrants, *judges)}.values(), key=lambda m: m.name in resolver.file.systems
    )
    model_of: dict[str, str] = {}
    new: list[Model] = []
    for entry in entries:
        same = [m.name for m in known.values() if (m.server, m.model_id) == (entry.server, entry.model_id)]
        if entry.name not in known and same and entry.name in resolver.file.systems:
            model_of[entry.name] = same[0]
        elif entry.name in known:
            model_of[entry.name] = entry.name
        elif resolver.is_current(entry):
            new.append(for_every_call(entry))
            known[entry.name], model_of[entry.name] = new[-1], entry.name
    known |= {
        model.name: model for model in resolver.described(new, capped=setup.settings.budget is not None)
    }
    for entry in (entry for entry in entries if entry.name in model_of):
        if why := _inability(known[model_of[entry.name]], entry, setup, answers=entry in entrants):
            resolver.leave_out(entry, why)
            del model_of[entry.name]
    known = {
        name: model for name, model in known.items() if model in setup.models or name in model_of.values()
    }
    contestants = {contestant.name: contestant for contestant in setup.contestants}
    for entry in (entry for entry in entrants if entry.name in model_of):
        plain = Contestant(
            entry.name,
            model_of[entry.name],
            resolver.file.systems.get(entry.name),
            _params(entry, routing=False),
        )
        variants = [
            replace(plain, name=f"{entry.name}+{stem}", system=text, parent=entry.name, label=stem)
            for stem, text in systems.items()
        ]
        for variant in variants or [plain]:
            for contestant in _at_efforts(variant, known[model_of[entry.name]], setup.settings.efforts):
                contestants.setdefault(contestant.name, contestant)
    able = [entry for entry in judges if entry.name in model_of and traits_of(entry).can_grade]
    graders = [*setup.graders, *(model_of[entry.name] for entry in able)]
    return replace(
        setup,
        models=tuple(known.values()),
        contestants=tuple(contestants.values()),
        graders=tuple(dict.fromkeys(graders)),
        left_out={name: why for name, why in setup.left_out.items() if name not in known} | resolver.left_out,
    )


def _inability(model: Model, entry: Model, setup: Setup, *, answers: bool) -> str:
    """Says why the model cannot do this work, if that is known. A grader reads about tools, and needs none itself."""
    lacking = set(setup.needs).difference(setup.needs if model.takes is None else model.takes)
    if not answers:
        lacking.discard("tools")
    if parses_pdfs(entry.params | entry.grading_params):
        lacking.discard("pdf")
    if not lacking:
        return ""
    things = " or ".join(ABILITIES[ability] for ability in sorted(lacking))
    if model.server == IN_PROCESS:
        return (
            f"--local sends no {things}. Serve the model, as with `transformers serve`, and give --base-url."
        )
    return f"it takes no {things}, which this work needs."


def _at_efforts(contestant: Contestant, model: Model, efforts: Sequence[str]) -> list[Contestant]:
    """Returns a contestant for each effort that the model has, or the plain one where it has none of them."""
    is_unlisted = model.reasons is None and model.server != OPENROUTER  # so its server decides
    others = {name: value for name, value in contestant.params.items() if name not in EFFORT_FIELDS}
    parent = contestant.parent or contestant.name
    return [
        replace(contestant, name=f"{contestant.name}+{effort}", params=others, effort=effort, parent=parent)
        for effort in efforts
        if is_unlisted or effort in model.efforts
    ] or [contestant]


def find_contestant(setup: Setup, typed: str) -> str:
    """Returns a contestant's name, from that name or its model's id in any letter case."""
    if typed in setup.authors:
        return typed
    ids = {m.name: (m.name, m.model_id, m.model_id.partition("/")[2]) for m in setup.models}
    wanted = typed.strip().casefold()
    found = [name for name in setup.authors if name.casefold() == wanted] or [
        c.name for c in setup.contestants if wanted in map(str.casefold, ids.get(c.model or "", ()))
    ]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"{typed!r} could be {' or '.join(found)}. Name one of them.")
    hint = did_you_mean(typed, setup.authors) or f" It has {listed(setup.authors, 30)}."
    raise InputError(f"This run has no contestant {typed!r}.{hint}")


def for_every_call(entry: Model) -> Model:
    """Returns the entry without the parameters of its answers, which its contestant holds."""
    return replace(entry, params=_params(entry, routing=True))


def _params(entry: Model, *, routing: bool) -> dict[str, object]:
    return {name: value for name, value in entry.params.items() if (name in _ROUTING_PARAMS) == routing}


def discovered(setup: Setup, count: int, resolver: ModelResolver, reporter: ProgressReporter) -> list[Model]:
    if not resolver.is_live:
        raise InputError(
            "--discover needs OpenRouter's live catalogue. Try again later, or name the --models."
        )
    questions = setup.questions
    sizes = [_input_tokens(setup, question) for question in questions] or [_WRITTEN_QUESTION_TOKENS]
    _, output, _ = TOKENS_OF_A_TURN if "tools" in setup.needs else Answering.tokens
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
    setup: Setup, spec: RunSpec, resolver: ModelResolver, reporter: ProgressReporter, *, may_add: bool = False
) -> Setup:
    """Chooses who plays the simulated user. Beside an earlier run's conversations, it is the same model.

    Only with `may_add` is a model from outside the run chosen, since it gets the user's text.
    """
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
    player = resolver.named([name], setup.models)[0] if name else _player(setup, resolver, may_add=may_add)
    if before and before != player.name:
        reporter.warn(f"{before} played the user in the earlier run, so a change may be the player's doing.")
    if player.name not in {model.name for model in setup.models}:
        if not resolver.is_current(player):
            raise InputError(
                "The model for the simulated user is not available. Name another with --user-model."
            )
        (player,) = resolver.described([for_every_call(player)], capped=setup.settings.budget is not None)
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
    """Yields the simulated user's first messages of the earlier run, so that old and new begin alike."""
    ledger = Ledger(earlier.calls)
    ids = {(q.content, q.repeat): q.id for q in earlier.setup.questions if not q.retries}
    for question in setup.with_repeats().questions:
        earlier_id = ids.get((question.as_approved.content, question.repeat), "")
        for job in openings(setup.settings.user_model, question):
            then = replace(job, model=earlier.setup.settings.user_model or "", question=earlier_id)
            if reply := ledger.reply(then.key()):
                yield Call(job.key(), text=reply.text, supplied=True, cost=0.0, cost_source="billed")


def _player(setup: Setup, resolver: ModelResolver, *, may_add: bool) -> Model:
    """Returns the cheapest capable non-contestant or, without an index, the strongest. Failing that, judges lead."""
    answering = {contestant.model for contestant in setup.contestants}
    rivals = {model.model_id for model in setup.models if model.name in answering}
    by_name = {model.name: model for model in setup.models}
    own = [
        by_name[name] for name in sorted(strongest_first(setup), key=lambda name: name not in setup.graders)
    ]
    others = [model for model in own if model.model_id not in rivals]
    if may_add and resolver.is_live:
        found = (offer.model for offer in discover(resolver.catalog, 12, _PLAYING, date.today()))
        bounded = (model for model in found if not thinks_past_limit(model))
        others += [model for model in bounded if model.quality_index and model.model_id not in rivals]
    if best := max((model.quality_index or 0 for model in others), default=0):
        capable = (model for model in others if (model.quality_index or 0) >= _CAPABLE * best)
        cheapest = min(capable, key=lambda model: prices.listed_cost(model, 2_000, 100) or 0)
        return cheapest if cheapest in own else resolver.named([cheapest.model_id], setup.models)[0]
    if not own:
        raise InputError("No model would play the simulated user. Name one with --user-model.")
    return (others or own)[0]
