"""A new run that holds today's contestants to an approved run's answers."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from botwell.analysis.notes import notes_of
from botwell.engine.contestants import read_system_prompts, same_openings, with_models, with_user_model
from botwell.engine.derived import derive_run, on_the_same_server, with_graders
from botwell.engine.execute import DryRun, Finished, launch
from botwell.engine.option_values import AnswersSource
from botwell.engine.publish import check_output
from botwell.engine.questions import chosen_domains
from botwell.engine.resolver import ModelResolver
from botwell.engine.spec import RunSpec, with_command
from botwell.engine.stored import open_run
from botwell.engine.supplied import numbered, supplied_answers
from botwell.errors import InputError
from botwell.policies import POLICIES
from botwell.record import Contestant, Domain, Question, Run, Setup
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import counted, listed


def gate(spec: RunSpec, reporter: ProgressReporter) -> DryRun | Finished:
    check_output(spec.output)
    if (against := spec.against) is None:
        raise InputError("Name the approved run's folder with --against DIR.")
    if against.is_file() or any(source.is_run for source in spec.answers):
        raise InputError("A gate takes one run's folder, after --against. Give only files to --answers.")
    approved = open_run(against)
    if spec.max_latency or spec.max_cost is not None:
        reporter.warn("A gate judges quality alone, so --max-latency and --max-cost cannot fail it.")
    if spec.prompts is not None and not spec.check:
        spec = replace(spec, check=next(iter(approved.setup.sources.get("check", ())), None))
    if spec.prompts is None and (spare := sum(len(d.spare_questions) for d in approved.setup.domains)):
        reporter.say(
            f"The approved run never asked {counted(spare, 'more question')}, so the gate does not either."
        )
    resolver, before = (
        ModelResolver(on_the_same_server(approved.setup, spec), reporter),
        AnswersSource(None, against),
    )
    setup = _blank(approved, before, spec, resolver, reporter)
    supplied, calls = supplied_answers(
        replace(spec, answers=(*spec.answers, before)), setup.domains, setup.settings, reporter
    )
    setup = _with_contestants(resolver.code.joined_to(setup), approved.setup, spec, resolver)
    setup = _paired(setup, supplied, reporter)
    setup = _with_user(
        with_graders(setup, approved, spec, resolver), approved.setup, spec, resolver, reporter
    )
    setup = with_command(replace(setup, commands=()), spec)
    calls = numbered([*(c for c in calls if c.key.author in setup.authors), *same_openings(approved, setup)])
    return launch(Run(POLICIES["gate"].first_round(Run(setup, calls)), calls), spec, resolver, reporter)


def _blank(
    approved: Run, before: AnswersSource, spec: RunSpec, resolver: ModelResolver, reporter: ProgressReporter
) -> Setup:
    """The questions and settings, with nobody to answer yet."""
    setup = derive_run(approved.setup, spec, "gate")
    sources = (before,) if spec.prompts is None else (*spec.answers, before)
    asking = replace(spec, answers=sources, policy="gate", quotient=None)
    domains = chosen_domains(asking, reporter, keep_rows=any(app.reads_rows for app in resolver.code.apps))
    settings = replace(
        setup.settings,
        skips_unchanged=True,
        use_cache=False,
        baseline=None,
        ask_identity=False,
        writes_questions=False,
        quotient=spec.quotient or "classic",
        weights=spec.weights,
        efforts=tuple(dict.fromkeys(spec.effort)) or setup.settings.efforts,
        max_turns=spec.max_turns or setup.settings.max_turns,
        user_model=None,
    )
    graded = tuple(d if spec.rubric else _graded_as_before(d, approved.setup.domains) for d in domains)
    setup = replace(setup, models=(), contestants=(), ratings=(), domains=graded, settings=settings)
    asked, notes = (
        {q.content: q for q in approved.setup.questions},
        notes_of(approved, approved.setup.domains),
    )

    def as_before(question: Question) -> Question:
        if (old := asked.get(question.content)) is None:
            return question
        kept = notes.get(old.id)
        text = kept.text if kept and not (kept.writer and spec.no_notes) else None
        check = old.check if old.reference == question.reference else None
        return replace(question, notes=question.notes or text, check=question.check or check)

    return setup.with_questions(as_before)


def _graded_as_before(domain: Domain, old: Sequence[Domain]) -> Domain:
    """A prompts file may have been renamed."""
    alike = [d for d in old if d.id == domain.id] or [d for d in old if d.is_own and domain.is_own]
    if not alike or alike[0].source:
        return replace(domain, source=None)
    return replace(domain, grading_prompt=alike[0].grading_prompt, reference_label=alike[0].reference_label)


def _with_contestants(setup: Setup, old: Setup, spec: RunSpec, resolver: ModelResolver) -> Setup:
    """The models that the spec names. Where it names no contestant at all, those of the approved run."""
    kept = [] if spec.models or spec.app or spec.answers else _finalists(old)
    if strangers := [
        each.name for each in kept if not each.model or each.model in old.apps or old.origin == "import"
    ]:
        again = (
            f"--app {shlex.join(old.sources['app'])}"
            if "app" in old.sources
            else "--app, --answers or --models"
        )
        raise InputError(
            f"Say where today's answers of {listed(strangers)} come from, with {again}. "
            "A run folder never makes code run."
        )
    if (kept or spec.models) and old.settings.tools and not spec.tools:
        raise InputError("The approved run had tools. Give --tools again: a run folder never makes code run.")
    stored = {model.name: model for model in old.models}
    if not (spec.models or spec.system or spec.effort or spec.base_url):
        models = dict.fromkeys(each.writer for each in kept)
        return replace(
            setup,
            models=(*setup.models, *map(stored.__getitem__, models)),
            contestants=(*kept, *setup.contestants),
        )
    uses = {c.writer: replace(stored[c.writer], params=stored[c.writer].params | c.params) for c in kept}
    entrants = resolver.named(resolver.asked_for) or [
        replace(model, server=spec.base_url, api_key_env=spec.api_key_env) if spec.base_url else model
        for model in uses.values()
    ]
    systems = {each.label: each.system for each in old.contestants if each.label and not each.written_by}
    setup = with_models(setup, resolver, entrants, (), read_system_prompts(spec.system) or systems)
    if resolver.left_out:
        raise InputError(
            f"The gate cannot pass without {listed(resolver.left_out)}. Name others with --models."
        )
    return setup


def _finalists(old: Setup) -> list[Contestant]:
    """Those who left a race were not approved, and have too few answers."""
    fields = [each.contestants for each in old.rounds if each.contestants] or [old.authors]
    return [c for c in old.contestants if c.name in fields[-1] and not c.written_by]


def _paired(setup: Setup, supplied: Sequence[Contestant], reporter: ProgressReporter) -> Setup:
    """Each of today's contestants beside its earlier self: its namesake, or its model's only other use."""
    today = [*setup.contestants, *(each for each in supplied if not each.written_by)]
    earlier, names = [each for each in supplied if each.written_by], [each.name for each in today]
    if len({name.casefold() for name in names}) < len(names):
        raise InputError(
            "Two contestants have the same name. Name an app or supplied answers with NAME=FILE."
        )
    paired = [each for each in earlier if each.parent in names]
    matched = {each.parent for each in paired}
    for writer in dict.fromkeys(each.writer for each in today):
        olds = [each for each in earlier if each.writer == writer and each.parent not in names]
        news = [each for each in today if each.writer == writer and each.name not in matched]
        if len(olds) == len(news) == 1:
            paired.append(replace(olds[0], parent=news[0].name))
            reporter.say(f"{news[0].name} is held to the answers of {olds[0].parent}.")
    held = {each.name for each in paired}
    unused = [str(each.parent) for each in earlier if each.name not in held]
    if not paired:
        raise InputError(
            f"There is nothing to compare: the approved run has {listed(unused)}, and not {listed(names) or 'these'}. "
            "Give each contestant the name that it had there."
        )
    if unused:
        reporter.warn(f"This gate does not test {listed(unused)}, of the approved run.")
    return replace(setup, contestants=(*today, *paired))


def _with_user(
    setup: Setup, old: Setup, spec: RunSpec, resolver: ModelResolver, reporter: ProgressReporter
) -> Setup:
    """Unless the spec names another, the same model plays the user."""
    player = old.settings.user_model
    if player and not spec.user_model and any(question.simulated_user for question in setup.questions):
        new = [
            m for m in old.models if m.name == player and player not in {each.name for each in setup.models}
        ]
        today = resolver.repriced(new, capped=setup.settings.budget is not None)
        setup, spec = replace(setup, models=(*setup.models, *today)), replace(spec, user_model=player)
    return with_user_model(setup, spec, resolver, reporter)
