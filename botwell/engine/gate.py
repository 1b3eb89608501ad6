"""`gate`: a new run that holds today's contestants to an approved run's answers."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from botwell.analysis.notes import notes_of
from botwell.engine.contestants import read_system_prompts, same_openings, with_models, with_user_model
from botwell.engine.derived import derive_run, launch_derived, on_the_same_server, with_graders
from botwell.engine.execute import DryRun, Finished
from botwell.engine.option_values import AnswersSource
from botwell.engine.publish import check_output
from botwell.engine.questions import chosen_domains
from botwell.engine.resolver import ModelResolver
from botwell.engine.spec import RunSpec
from botwell.engine.stored import open_run
from botwell.engine.supplied import supplied_answers
from botwell.errors import BotwellError, InputError
from botwell.record import Contestant, Domain, Question, Run, Settings, Setup
from botwell.reports.gate import junit, pull_request
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import counted, listed


def gate(spec: RunSpec, reporter: ProgressReporter) -> DryRun | Finished:
    check_output(spec.output)
    check_gate_files(spec)
    folder = _approved_folder(spec)
    approved = open_run(folder)
    _say_what_is_not_tested(spec, approved.setup, reporter)
    spec = _as_approved(spec, approved.setup)
    resolver = ModelResolver(on_the_same_server(approved.setup, spec), reporter)
    with_old_answers = replace(spec, answers=(*spec.answers, AnswersSource(None, folder)))

    domains = _domains(approved, with_old_answers, resolver, reporter)
    blank = derive_run(_settings(approved.setup.settings, spec), domains, spec, "gate")
    supplied, calls = supplied_answers(with_old_answers, domains, blank.settings, reporter)
    today = _with_contestants(resolver.code.joined_to(blank), approved.setup, spec, resolver)
    graded = with_graders(_with_old_answers(today, supplied, reporter), approved, spec, resolver)
    setup = _with_user(graded, approved.setup, spec, resolver, reporter)

    kept = [*(call for call in calls if call.key.author in setup.authors), *same_openings(approved, setup)]
    return with_gate_files(launch_derived(setup, kept, spec, resolver, reporter), spec)


def check_gate_files(spec: RunSpec) -> None:
    """Raises InputError where --junit or --summary could not be written."""
    for flag, path in (("--junit", spec.junit), ("--summary", spec.summary)):
        if path:
            nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
            if nearest.is_dir() == (nearest is path) or not os.access(nearest, os.W_OK):
                raise InputError(f"Cannot write {flag} {path}. Name a file that you can write to.")
    if spec.junit and spec.summary and spec.junit.resolve() == spec.summary.resolve():
        raise InputError("--junit and --summary name the same file. Give each its own.")


def with_gate_files(ending: DryRun | Finished, spec: RunSpec) -> DryRun | Finished:
    """Writes the files in which a gate tells CI its result, and returns the ending as it is."""
    result = ending.reports.results.gate if isinstance(ending, Finished) else None
    for path, render in ((spec.junit, junit), (spec.summary, pull_request)):
        if path and result:
            try:  # It is written in place, since CI may hand over a file that it has mounted or opened.
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(render(result), encoding="utf-8", errors="replace")
            except OSError as error:
                raise BotwellError(
                    f"Cannot write {path}: {error.strerror}. `resume` writes it again."
                ) from error
    return ending


def _approved_folder(spec: RunSpec) -> Path:
    if spec.against is None:
        raise InputError("Name the approved run's folder with --against DIR.")
    if spec.against.is_file() or any(source.is_run for source in spec.answers):
        raise InputError("A gate takes one run's folder, after --against. Give only files to --answers.")
    return spec.against


def _say_what_is_not_tested(spec: RunSpec, approved: Setup, reporter: ProgressReporter) -> None:
    if spec.max_latency or spec.max_cost is not None:
        reporter.warn("A gate judges quality alone, so --max-latency and --max-cost cannot fail it.")
    if spec.prompts is None and (spare := sum(len(domain.spare_questions) for domain in approved.domains)):
        reporter.say(
            f"The approved run never asked {counted(spare, 'more question')}, so the gate does not either."
        )


def _as_approved(spec: RunSpec, approved: Setup) -> RunSpec:
    """Fills in the options that the approved run was given, and that this command leaves out."""
    old_check = approved.sources.get("check", ()) if spec.prompts is not None else ()
    # A check function has to be named again, which does not drop the rules that stood beside it.
    is_repeated = len(spec.check) == len(spec.check_functions) and set(spec.check) <= set(
        approved.sources.get("check", ())
    )
    return replace(spec, policy="gate", no_cache=True, check=old_check if is_repeated else spec.check)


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


def _domains(
    approved: Run, spec: RunSpec, resolver: ModelResolver, reporter: ProgressReporter
) -> list[Domain]:
    """Returns today's prompts, or else the approved run's, to be graded and checked as they were there."""
    sources = [source for source in spec.answers if source.is_run or spec.prompts is not None]
    asking = replace(spec, answers=tuple(sources), quotient=None)
    domains = chosen_domains(asking, reporter, keep_rows=resolver.code.reads_rows, tools=resolver.code.tools)
    asked = {question.content: question for question in approved.setup.questions}
    notes = notes_of(approved, approved.setup.domains)

    def as_before(question: Question) -> Question:
        if (old := asked.get(question.content)) is None:
            return question
        kept = notes.get(old.id)
        text = kept.text if kept and not (kept.writer and spec.no_notes) else None
        check = old.check if old.reference == question.reference else None
        return replace(question, notes=question.notes or text, check=question.check or check)

    return [
        replace(
            domain if spec.rubric else _graded_as_before(domain, approved.setup.domains),
            questions=tuple(map(as_before, domain.questions)),
            spare_questions=tuple(map(as_before, domain.spare_questions)),
        )
        for domain in domains
    ]


def _graded_as_before(domain: Domain, old: Sequence[Domain]) -> Domain:
    """Gives the domain its old rubric, also where the prompts file has been renamed."""
    alike = [d for d in old if d.id == domain.id] or [d for d in old if d.is_own and domain.is_own]
    if not alike or alike[0].source:
        return replace(domain, source=None)
    return replace(domain, grading_prompt=alike[0].grading_prompt, reference_label=alike[0].reference_label)


def _with_contestants(setup: Setup, old: Setup, spec: RunSpec, resolver: ModelResolver) -> Setup:
    """Adds the models that the spec names or, where it names no contestant at all, those of the approved run."""
    kept = [] if spec.models or spec.app or spec.answers else _finalists(old)
    if (kept or spec.models) and old.settings.tools and not spec.tools:
        raise InputError("The approved run had tools. Give --tools again: a run folder never makes code run.")
    stored = {model.name: model for model in old.models}
    if not (spec.models or spec.system or spec.effort or spec.base_url):
        models = [stored[writer] for writer in dict.fromkeys(contestant.writer for contestant in kept)]
        return replace(setup, models=(*setup.models, *models), contestants=(*kept, *setup.contestants))
    uses = {c.writer: replace(stored[c.writer], params=stored[c.writer].params | c.params) for c in kept}
    entrants = resolver.named(resolver.asked_for) or [
        replace(model, server=spec.base_url, api_key_env=spec.api_key_env) if spec.base_url else model
        for model in uses.values()
    ]
    old_systems = {c.label: c.system for c in old.contestants if c.label and not c.written_by}
    entered = with_models(setup, resolver, entrants, (), read_system_prompts(spec.system) or old_systems)
    if resolver.left_out:
        raise InputError(
            f"The gate cannot pass without {listed(resolver.left_out)}. Name others with --models."
        )
    return entered


def _finalists(old: Setup) -> list[Contestant]:
    """Returns the approved contestants, to be asked again. Those who left a race were not approved."""
    fields = [turn.contestants for turn in old.rounds if turn.contestants] or [old.authors]
    finalists = [c for c in old.contestants if c.name in fields[-1] and not c.written_by]
    if no_models := [
        c.name for c in finalists if not c.model or c.model in old.apps or old.origin == "import"
    ]:
        again = (
            f"--app {shlex.join(old.sources['app'])}"
            if "app" in old.sources
            else "--app, --answers or --models"
        )
        raise InputError(
            f"Say where today's answers of {listed(no_models)} come from, with {again}. "
            "A run folder never makes code run."
        )
    return finalists


def _with_old_answers(setup: Setup, supplied: Sequence[Contestant], reporter: ProgressReporter) -> Setup:
    """Adds today's supplied answers, and the approved contestants that today's are held to."""
    today = [*setup.contestants, *(contestant for contestant in supplied if not contestant.written_by)]
    earlier = [contestant for contestant in supplied if contestant.written_by]
    names = [contestant.name for contestant in today]
    if len({name.casefold() for name in names}) < len(names):
        raise InputError(
            "Two contestants have the same name. Name an app or supplied answers with NAME=FILE."
        )
    successors = _successors(earlier, today)
    unused = [str(old.parent) for old in earlier if old.name not in successors]
    if not successors:
        raise InputError(
            f"There is nothing to compare: the approved run has {listed(unused)}, and not {listed(names) or 'these'}. "
            "Give each contestant the name that it had there."
        )
    held = [old for old in earlier if old.name in successors]
    for old in held:
        if successors[old.name] != old.parent:
            reporter.say(f"{successors[old.name]} is held to the answers of {old.parent}.")
    if unused:
        reporter.warn(f"This gate does not test {listed(unused)}, of the approved run.")
    return replace(setup, contestants=(*today, *(replace(old, parent=successors[old.name]) for old in held)))


def _successors(earlier: Sequence[Contestant], today: Sequence[Contestant]) -> dict[str, str]:
    """Maps an approved contestant to the one that is held to it: its namesake, or its model's only other use."""
    names = {new.name for new in today}
    successors = {old.name: str(old.parent) for old in earlier if old.parent in names}
    for writer in dict.fromkeys(new.writer for new in today):
        olds = [old.name for old in earlier if old.writer == writer and old.name not in successors]
        news = [new.name for new in today if new.writer == writer and new.name not in successors.values()]
        if len(olds) == len(news) == 1:
            successors[olds[0]] = news[0]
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
