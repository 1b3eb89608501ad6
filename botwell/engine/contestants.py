"""From the models that a user named to who answers, with which system prompt, and who grades."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from botwell.datasets.text import MEGABYTE, read_text
from botwell.engine.resolver import ModelResolver
from botwell.errors import InputError, did_you_mean
from botwell.models.efforts import EFFORT_FIELDS
from botwell.providers.openrouter import parses_pdfs
from botwell.providers.servers import traits_of
from botwell.record import ABILITIES, IN_PROCESS, OPENROUTER, Contestant, Model, Setup
from botwell.wording import listed

_ROUTING_PARAMS = ("provider",)  # they choose where a model runs, such as who may see the data


def read_system_prompts(sources: Sequence[Path | tuple[str, str]]) -> dict[str, str | None]:
    """By each one's name, or its file's stem. An empty one stands for no system prompt."""
    if missing := [source for source in sources if isinstance(source, Path) and not source.exists()]:
        raise InputError(
            f"--system takes files that each hold a system prompt, and {missing[0]} does not exist."
        )
    named = [(each.stem, read_text(each, MEGABYTE)) if isinstance(each, Path) else each for each in sources]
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
    """The setup with more contestants and graders. Models that are retired, or cannot do the work, go to `left_out`."""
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
            new.append(replace(entry, params=_params(entry, routing=True)))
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
    """What it is known not to take. A grader reads about tools, and needs none itself."""
    lacking = set(setup.needs).difference(setup.needs if model.takes is None else model.takes)
    if not answers:
        lacking.discard("tools")
    if parses_pdfs(entry.params | entry.grading_params):
        lacking.discard("pdf")
    if not lacking:
        return ""
    things = " or ".join(ABILITIES[each] for each in sorted(lacking))
    if model.server == IN_PROCESS:
        return (
            f"--local sends no {things}. Serve the model, as with `transformers serve`, and give --base-url."
        )
    return f"it takes no {things}, which this work needs."


def _at_efforts(contestant: Contestant, model: Model, efforts: Sequence[str]) -> list[Contestant]:
    """Once for each effort that the model has, or as it is where it has none of them."""
    is_unlisted = model.reasons is None and model.server != OPENROUTER  # so its server decides
    others = {name: value for name, value in contestant.params.items() if name not in EFFORT_FIELDS}
    parent = contestant.parent or contestant.name
    return [
        replace(contestant, name=f"{contestant.name}+{effort}", params=others, effort=effort, parent=parent)
        for effort in efforts
        if is_unlisted or effort in model.efforts
    ] or [contestant]


def find_contestant(setup: Setup, typed: str) -> str:
    """A contestant's name, from that name or its model's id in any letter case."""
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


def _params(entry: Model, *, routing: bool) -> dict[str, object]:
    return {name: value for name, value in entry.params.items() if (name in _ROUTING_PARAMS) == routing}
