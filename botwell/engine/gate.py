"""`gate`: a new run that holds today's contestants, as they are on disk, to an approved run's answers."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from botwell.engine.contestants import (
    for_every_call,
    read_system_prompts,
    same_openings,
    with_models,
    with_user_model,
)
from botwell.engine.derived import derive_run, finalists, launch_derived, on_the_same_server, with_graders
from botwell.engine.execute import DryRun, Finished
from botwell.engine.gate_files import gate_file_sources, with_gate_files
from botwell.engine.gate_questions import asked_only_some, gate_domains, untested_questions
from botwell.engine.option_values import AnswersSource
from botwell.engine.publish import check_output
from botwell.engine.resolver import ModelResolver
from botwell.engine.sources import (
    READING,
    TEXTS,
    RefusalError,
    as_approved,
    check_inherited_privacy,
    check_servers,
    with_sources,
)
from botwell.engine.spec import RunSpec
from botwell.engine.stored import open_run
from botwell.engine.supplied import supplied_answers
from botwell.record import (
    IN_PROCESS,
    OPENROUTER,
    Contestant,
    Model,
    Run,
    Settings,
    Setup,
)
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import grouped, listed

# An approved contestant is paired with the one of today's that alone shares the first of these with it.
_LIKENESSES: tuple[Callable[[str, str], str], ...] = (
    lambda name, writer: name,
    lambda name, writer: writer,
    lambda name, writer: name.removeprefix(writer),  # its system prompt and effort
    lambda name, writer: "",
)
# A stored copy may stand in for these, and the next gate should still look for their files.
_LASTING_SOURCES = ("prompts", "template", "rubric", *READING, "attach", "check", "check functions")


def gate(spec: RunSpec, reporter: ProgressReporter) -> DryRun | Finished:
    return with_gate_files(spec, lambda: _gate(spec, reporter))


def _gate(typed: RunSpec, reporter: ProgressReporter) -> DryRun | Finished:
    check_output(typed.output)
    folder = _approved_folder(typed)
    stored = open_run(folder)
    spec = as_approved(typed, stored.setup, reporter)
    resolver = ModelResolver(
        replace(spec, local=spec.local or on_the_same_server(stored.setup, spec).local), reporter
    )
    approved = Run(_with_todays_models(stored.setup, spec, resolver), stored.calls)
    with_old_answers = replace(spec, answers=(*spec.answers, AnswersSource(None, folder)))

    are_reread = spec.prompts is not typed.prompts
    domains = gate_domains(approved, with_old_answers, resolver.code, reporter, are_reread=are_reread)
    blank = derive_run(_settings(approved.setup.settings, spec), domains, spec, "gate")
    blank = replace(blank, untested=untested_questions(domains, approved.setup, spec))
    supplied, calls = supplied_answers(with_old_answers, domains, blank.settings, reporter)
    today = _with_contestants(resolver.code.joined_to(blank), approved.setup, spec, typed, resolver)
    graded = with_graders(_with_old_answers(today, supplied, reporter), approved, spec, resolver)
    setup = _with_user(graded, approved.setup, spec, resolver, reporter)
    check_servers(setup.models, typed)

    kept = [*(call for call in calls if call.key.author in setup.authors), *same_openings(approved, setup)]
    setup = _with_changes(setup, stored.setup, spec, resolver, reporter)
    check_inherited_privacy(setup, stored.setup, typed)
    return launch_derived(setup, kept, spec, resolver, reporter)


def _approved_folder(spec: RunSpec) -> Path:
    if spec.against is None:
        raise RefusalError("Name the approved run's folder with --against DIR.")
    if not spec.against.exists():
        raise RefusalError(f"{spec.against} does not exist. Make a run, and keep it with `botwell approve`.")
    if spec.against.is_file() or any(source.is_run for source in spec.answers):
        raise RefusalError("A gate takes one run's folder, after --against. Give only files to --answers.")
    return spec.against


def _settings(before: Settings, spec: RunSpec) -> Settings:
    """Drops what served the approved run's ranking, since a gate only asks whether anything got worse."""
    return replace(
        before,
        skips_unchanged=True,
        baseline=None,
        ask_identity=False,
        writes_questions=False,
        quotient="classic",
        weights=None,
        efforts=tuple(dict.fromkeys(spec.effort)) or before.efforts,
        max_turns=spec.max_turns or before.max_turns,
        stream=bool(before.stream or spec.stream or spec.max_first_token),
        user_model=None,
    )


def _with_todays_models(old: Setup, spec: RunSpec, resolver: ModelResolver) -> Setup:
    """Puts today's entry in the place of each stored model that has one, and follows a --base-url that has moved."""
    entries = {entry.name: entry for entry in resolver.own_entries}

    def today(stored: Model) -> Model:
        if stored.name in entries and not stored.is_code:
            return resolver.described([for_every_call(entries[stored.name])], capped=False)[0]
        has_own_server = not (stored.vendor or stored.is_code or stored.server in (OPENROUTER, IN_PROCESS))
        if has_own_server and spec.base_url:
            return replace(stored, server=spec.base_url, api_key_env=spec.api_key_env, headers={})
        return stored

    return replace(old, models=tuple(map(today, old.models)))


def _with_contestants(
    setup: Setup, old: Setup, spec: RunSpec, typed: RunSpec, resolver: ModelResolver
) -> Setup:
    """Adds the models that the spec names or, where it names no contestant at all, those of the approved run."""
    kept = [] if spec.models or spec.app or spec.answers else _asked_again(old, resolver)
    if (kept or spec.models) and old.settings.tools and not spec.tools:
        raise RefusalError(
            "The approved run had tools. Give --tools again: a run folder never makes code run."
        )
    stored, entries = {m.name: m for m in old.models}, {entry.name: entry for entry in resolver.own_entries}
    systems = read_system_prompts(spec.system)
    # What neither a flag nor the models file speaks of stays as it was, but for the text of its system prompt.
    is_varied = typed.system or spec.effort or spec.base_url
    same = [c for c in kept if not is_varied and (c.parent or c.name) not in entries]
    uses = {
        (name := c.parent or c.name): entries.get(name) or _use_of(stored[c.writer], c, spec)
        for c in kept
        if c not in same
    }
    setup = replace(
        setup,
        models=(*setup.models, *(stored[name] for name in dict.fromkeys(c.writer for c in same))),
        contestants=(
            *(replace(c, system=systems.get(c.label or "", c.system)) for c in same),
            *setup.contestants,
        ),
    )
    entered = with_models(
        setup, resolver, resolver.named(resolver.asked_for) or list(uses.values()), (), systems
    )
    if resolver.left_out:
        raise RefusalError(
            f"The gate cannot pass without {listed(resolver.left_out)}. Name others with --models."
        )
    left = set(old.authors) - {contestant.name for contestant in finalists(old)} if kept else set()
    # A race lowers the effort of the models that it chose, and they keep that effort.
    efforts = (
        {}
        if setup.settings.efforts
        else {c.model: c.effort for c in old.contestants if c.model not in entries}
    )
    contestants = (replace(c, effort=efforts.get(c.model, c.effort)) for c in entered.contestants)
    return replace(entered, contestants=tuple(c for c in contestants if c.name not in left))


def _use_of(model: Model, contestant: Contestant, spec: RunSpec) -> Model:
    used = replace(model, params=model.params | contestant.params)
    return replace(used, server=spec.base_url, api_key_env=spec.api_key_env) if spec.base_url else used


def _asked_again(old: Setup, resolver: ModelResolver) -> list[Contestant]:
    """Returns the approved contestants, and refuses those that a run folder alone cannot stand for."""
    kept = finalists(old)
    if no_models := [
        c.name for c in kept if c.model in (None, *old.apps) or any(d.source for d in old.domains)
    ]:
        again = (
            f"--app {shlex.join(old.sources['app'])}"
            if "app" in old.sources
            else "--app, --answers or --models"
        )
        raise RefusalError(
            f"Say where today's answers of {listed(no_models)} come from, with {again}. "
            "A run folder never makes code run."
        )
    lost = set(old.sources.get("entries", ())) - {entry.name for entry in resolver.own_entries}
    if gone := sorted(lost.intersection(contestant.parent or contestant.name for contestant in kept)):
        raise RefusalError(
            f"The models file no longer has {listed(gone)}. Name today's with --models, or the file with --models-file."
        )
    return kept


def _with_old_answers(setup: Setup, supplied: Sequence[Contestant], reporter: ProgressReporter) -> Setup:
    """Adds today's supplied answers, and the approved contestants that today's are held to."""
    today = [*setup.contestants, *(contestant for contestant in supplied if not contestant.written_by)]
    earlier = [contestant for contestant in supplied if contestant.written_by]
    names = [contestant.name for contestant in today]
    if len({name.casefold() for name in names}) < len(names):
        raise RefusalError(
            "Two contestants have the same name. Name an app or supplied answers with NAME=FILE."
        )
    successors = _successors(earlier, today)
    unused = [str(old.parent) for old in earlier if old.name not in successors]
    if not successors:
        raise RefusalError(
            f"There is nothing to compare: the approved run has {listed(unused)}, and not {listed(names) or 'these'}. "
            "Give each contestant the name that it had there."
        )
    if unused:
        reporter.warn(f"This gate does not test {listed(unused)}, of the approved run.")
    held = [old for old in earlier if old.name in successors]
    swaps = (
        f"{successors[old.name]} in place of {old.parent}"
        for old in held
        if successors[old.name] != old.parent
    )
    contestants = (*today, *(replace(old, parent=successors[old.name]) for old in held))
    untested = replace(setup.untested, contestants=tuple(unused))
    return replace(setup, contestants=contestants, changed=tuple(swaps), untested=untested)


def _successors(earlier: Sequence[Contestant], today: Sequence[Contestant]) -> dict[str, str]:
    """Maps each approved contestant to the one of today's that is held to it."""
    successors: dict[str, str] = {}
    for likeness in _LIKENESSES:
        olds = grouped(
            (likeness(str(c.parent), c.writer), c.name) for c in earlier if c.name not in successors
        )
        news = grouped(
            (likeness(c.name, c.writer), c.name) for c in today if c.name not in successors.values()
        )
        successors |= {
            olds[key][0]: news[key][0] for key in olds if len(olds[key]) == len(news.get(key, ())) == 1
        }
    return successors


def _with_user(
    setup: Setup, old: Setup, spec: RunSpec, resolver: ModelResolver, reporter: ProgressReporter
) -> Setup:
    """Unless the spec names another, the same model plays the user."""
    player = old.settings.user_model
    if spec.user_model or not player or not any(question.simulated_user for question in setup.questions):
        return with_user_model(setup, spec, resolver, reporter)
    known = {model.name for model in setup.models}
    lacking = [model for model in old.models if model.name == player and player not in known]
    models = (*setup.models, *resolver.repriced(lacking, capped=setup.settings.budget is not None))
    return with_user_model(
        replace(setup, models=models), replace(spec, user_model=player), resolver, reporter
    )


def _with_changes(
    setup: Setup, old: Setup, spec: RunSpec, resolver: ModelResolver, reporter: ProgressReporter
) -> Setup:
    """Records today's files, and says what differs from the approved run."""
    lasting = {
        option: words
        for option, words in old.sources.items()
        if option in _LASTING_SOURCES and not getattr(spec, option, None)
    }
    if asked_only_some(old) and not spec.questions:
        lasting["questions"] = (str(old.question_count),)
    setup = with_sources(
        replace(setup, sources=lasting | gate_file_sources(spec), template=old.template), spec, resolver
    )
    if changed := (*setup.changed, *resolver.code.changed_since(old), *_differences(setup, old)):
        reporter.say(f"Changed since the approved run: {listed(changed)}.")
    return replace(setup, changed=changed)


def _differences(setup: Setup, old: Setup) -> Iterator[str]:
    if old.file_digests:
        texts = (
            path for option in TEXTS for path in setup.sources.get(option, ()) if path in setup.file_digests
        )
        yield from (path for path in texts if setup.file_digests[path] not in old.file_digests.values())
    elif any(question.approved_messages for question in setup.questions):
        yield "the wording of the prompts"
    models = {model.name: model for model in old.models}
    for model in setup.models:
        if (before := models.get(model.name, model)).model_id != model.model_id:
            yield f"{model.name} (from {before.model_id} to {model.model_id})"
        elif (before.server, before.params) != (model.server, model.params):
            yield f"the server of {model.name}"
    contestants = {contestant.name: contestant for contestant in old.contestants if contestant.model}
    for now in setup.contestants:
        then = contestants.get(now.name, now)
        if then.system != now.system and not (now.label and old.file_digests and "system" in setup.sources):
            yield f"the system prompt of {now.name}"
        if (then.params, then.effort) != (now.params, now.effort):
            yield f"the parameters of {now.name}"
