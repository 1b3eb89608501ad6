"""Who takes part in a run: who answers and with which system prompt, who grades, and who plays the user."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from botwell.datasets.text import MEGABYTE, read_text
from botwell.engine.resolver import ModelResolver, for_every_call
from botwell.engine.spec import RunSpec
from botwell.engine.stored import active_graders
from botwell.errors import InputError, did_you_mean
from botwell.jobs.kinds.conversation import openings
from botwell.models import prices
from botwell.models.discovery import Workload, discover
from botwell.models.efforts import EFFORT_FIELDS, thinks_past_limit
from botwell.policies.extras import strongest_first
from botwell.providers.openrouter import parses_pdfs
from botwell.record import ABILITIES, IN_PROCESS, OPENROUTER, Call, Contestant, Model, Run, Setup
from botwell.record.ledger import Ledger
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import listed

_PLAYING = Workload(frozenset(), 16_000, 2_000, 100)
_CAPABLE = 0.7  # A model may play the user if it has this share of the highest index on offer.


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
    models = _models_behind(entrants, judges, setup, resolver)
    contestants = dict(setup.contestants_by_name)
    for entry in entrants:
        if not (model := models.get(entry.name)):
            continue
        params = {
            name: value for name, value in entry.params.items() if name not in for_every_call(entry).params
        }
        plain = Contestant(entry.name, model.name, resolver.systems.get(entry.name), params)
        variants = [
            replace(plain, name=f"{entry.name}+{stem}", system=text, parent=entry.name, label=stem)
            for stem, text in systems.items()
        ]
        for variant in variants or [plain]:
            for contestant in _at_efforts(variant, model, setup.settings.efforts):
                contestants.setdefault(contestant.name, contestant)
    graders = (models[entry.name].name for entry in judges if entry.name in models and not entry.is_code)
    still_out = {name: why for name, why in setup.left_out.items() if name not in models}
    return replace(
        setup,
        models=tuple({model.name: model for model in (*setup.models, *models.values())}.values()),
        contestants=tuple(contestants.values()),
        graders=tuple(dict.fromkeys([*setup.graders, *graders])),
        left_out=still_out | resolver.left_out,
    )


def _models_behind(
    entrants: Sequence[Model], judges: Sequence[Model], setup: Setup, resolver: ModelResolver
) -> dict[str, Model]:
    """Maps the name of each entry that can do the work to the model that is called for it."""
    entries = {entry.name: entry for entry in (*entrants, *judges)}
    if taken := entries.keys() & setup.apps:
        raise InputError(
            f"An app and a model are both named {min(taken)!r}. Rename the app: --app NAME=FILE.py:FUNCTION."
        )
    known = dict(setup.models_by_name)
    new = [
        for_every_call(entry)
        for name, entry in entries.items()
        if name not in known and resolver.is_current(entry)
    ]
    # An entry with a system prompt shares the model of any other entry with its id, so that model grades once.
    for model in sorted(resolver.described(new, setup), key=lambda model: model.name in resolver.systems):
        same = (m for m in known.values() if (m.server, m.model_id) == (model.server, model.model_id))
        known[model.name] = next(same, model) if model.name in resolver.systems else model
    for name, entry in entries.items():
        if name in known and (why := _inability(known[name], entry, setup, answers=entry in entrants)):
            resolver.leave_out(entry, why)
            del known[name]
    return {name: model for name, model in known.items() if name in entries}


def _inability(model: Model, entry: Model, setup: Setup, *, answers: bool) -> str:
    """Says why the model cannot do this work, if that is known. A grader reads about tools, and needs none itself."""
    if model.takes is None:
        return ""
    lacking = set(setup.needs).difference(model.takes)
    if not answers:
        lacking.discard("tools")
    if parses_pdfs(entry.params | entry.grading_params):
        lacking.discard("pdf")
    things = " or ".join(ABILITIES[ability] for ability in sorted(lacking))
    if things and model.server == IN_PROCESS:
        return (
            f"--local sends no {things}. Serve the model, as with `transformers serve`, and give --base-url."
        )
    return f"it takes no {things}, which this work needs." if things else ""


def _at_efforts(contestant: Contestant, model: Model, efforts: Sequence[str]) -> list[Contestant]:
    """Returns a contestant for each effort that the model has, or the plain one where it has none of them."""
    is_unlisted = model.reasons is None and model.server != OPENROUTER  # Its server then decides.
    others = {name: value for name, value in contestant.params.items() if name not in EFFORT_FIELDS}
    parent = contestant.parent or contestant.name
    return [
        replace(contestant, name=f"{contestant.name}+{effort}", params=others, effort=effort, parent=parent)
        for effort in efforts
        if is_unlisted or effort in model.efforts
    ] or [contestant]


def with_graders(
    setup: Setup, old: Run, stored: Mapping[str, Model], spec: RunSpec, resolver: ModelResolver
) -> Setup:
    """Adds the spec's judges, or else those who graded the old run. `stored` has that run's models."""
    if not setup.settings.reviews:
        return setup
    judges = resolver.named(spec.judges, setup.models) or [
        stored[name] for name in active_graders(old) if name in stored and stored[name].model_id
    ]
    setup = with_models(setup, resolver, (), judges, {})
    if not setup.graders:
        raise InputError("No grader of that run is available. Name some with --judges.")
    return setup


def check_names(contestants: Sequence[Contestant]) -> None:
    counts = Counter(contestant.name.casefold() for contestant in contestants)
    if twice := [name for name, count in counts.items() if count > 1]:
        raise InputError(
            f"Two contestants are named {twice[0]!r}. Rename one with NAME=FILE, or in a file's "
            "'author' column. For an earlier run's answers, give its folder."
        )


def matching_contestants(setup: Setup, typed: str) -> list[str]:
    """Returns the contestants that have this name or, failing that, this model's name or id, in any letter case."""
    ids = {m.name: (m.name, m.model_id, m.model_id.partition("/")[2]) for m in setup.models}
    wanted = typed.strip().casefold()
    return [name for name in setup.authors if name.casefold() == wanted] or [
        c.name for c in setup.contestants if wanted in map(str.casefold, ids.get(c.model or "", ()))
    ]


def find_contestant(setup: Setup, typed: str) -> str:
    found = [typed] if typed in setup.authors else matching_contestants(setup, typed)
    if len(found) > 1:
        raise InputError(f"{typed!r} could be {' or '.join(found)}. Name one of them.")
    if not found:
        hint = did_you_mean(typed, setup.authors) or f" It has {listed(setup.authors, 30)}."
        raise InputError(f"This run has no contestant {typed!r}.{hint}")
    return found[0]


def with_baseline(setup: Setup, typed: str | None) -> Setup:
    """Sets the baseline that the user typed. The stored one stays if none was typed and it still takes part."""
    name = find_contestant(setup, typed) if typed else setup.settings.baseline
    return setup.with_settings(baseline=name if name in setup.authors else None)


def with_user_model(
    setup: Setup,
    resolver: ModelResolver,
    reporter: ProgressReporter,
    *,
    stored: Sequence[Model] = (),
    may_add: bool = False,
) -> Setup:
    """Adds the model that plays the simulated user: the one that the settings name, or else one that is chosen here.

    Only with `may_add` is a model from outside the run chosen, since it gets the user's text.
    """
    answering = {contestant.model for contestant in setup.contestants}
    if not (any(answering) and any(question.simulated_user for question in setup.questions)):
        return setup.with_settings(user_model=None)
    name = setup.settings.user_model
    if name:
        (player,) = resolver.named([name], [*setup.models, *stored])
    else:
        player = _chosen_player(setup, resolver, may_add=may_add)
    if player not in setup.models:
        if not resolver.is_current(player):
            raise InputError(
                "The model for the simulated user is not available. Name another with --user-model."
            )
        setup = replace(setup, models=(*setup.models, *resolver.described([for_every_call(player)], setup)))
    if player.name in answering:
        reporter.warn(
            f"{player.name} plays the user and also competes, which may favour it. Name another with --user-model."
        )
    else:
        reporter.say(f"{player.name} plays the user.")
    return setup.with_settings(user_model=player.name)


def _chosen_player(setup: Setup, resolver: ModelResolver, *, may_add: bool) -> Model:
    """Returns the cheapest capable model that is no contestant. Without an index, it takes the strongest judge."""
    by_name = setup.models_by_name
    rivals = {by_name[c.model].model_id for c in setup.contestants if c.model}
    own = [
        by_name[name] for name in sorted(strongest_first(setup), key=lambda name: name not in setup.graders)
    ]
    offers = (
        discover(resolver.catalog, 12, _PLAYING, date.today()) if may_add and resolver.live_catalog else []
    )
    outside = (
        offer.model for offer in offers if offer.model.quality_index and not thinks_past_limit(offer.model)
    )
    others = [model for model in (*own, *outside) if model.model_id not in rivals]
    if best := max((model.quality_index or 0 for model in others), default=0):
        capable = (model for model in others if (model.quality_index or 0) >= _CAPABLE * best)
        cheapest = min(capable, key=lambda model: prices.listed_cost(model, 2_000, 100) or 0)
        return cheapest if cheapest in own else resolver.named([cheapest.model_id], setup.models)[0]
    if not own:
        raise InputError("No model would play the simulated user. Name one with --user-model.")
    return (others or own)[0]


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
