"""`gate`: a new run that compares today's contestants, as they are on disk, with an approved run's answers."""

import os
import shlex
from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from botwell.analysis.notes import notes_of
from botwell.engine.contestants import (
    check_names,
    read_system_prompts,
    same_openings,
    with_graders,
    with_models,
    with_user_model,
)
from botwell.engine.execute import Conclusion, DryRun, launch_derived
from botwell.engine.option_values import AnswersSource
from botwell.engine.questions import asked_in, chosen_domains, template_text, with_check
from botwell.engine.resolver import ModelResolver, for_every_call
from botwell.engine.sources import (
    RefusalError,
    as_approved,
    as_stored,
    check_servers,
    derive_run,
    inherited_sources,
    is_in_working_folder,
    on_the_same_server,
    with_sources,
)
from botwell.engine.spec import OPTIONS, RunSpec
from botwell.engine.stored import finalists, open_run
from botwell.engine.supplied import earlier_ids, supplied_answers
from botwell.errors import BotwellError, InputError
from botwell.models.models_file import DEFAULT_FILE
from botwell.record import IN_PROCESS, OPENROUTER, Contestant, Domain, Model, Question, Run, Setup
from botwell.record.setup import Untested
from botwell.reports import gate as report
from botwell.reports.folder import PAGE_FILE
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import grouped, listed

# Approved contestants are paired with today's by each of these keys in turn, wherever the match is unique.
_MATCH_KEYS: tuple[Callable[[str, str], str], ...] = (
    lambda name, writer: name,
    lambda name, writer: writer,
    lambda name, writer: name.removeprefix(writer),  # What is left names its system prompt and effort.
    lambda name, writer: "",
)


def run_gate(spec: RunSpec, reporter: ProgressReporter) -> Conclusion:
    return with_gate_files(spec, lambda: _gate(spec, reporter))


def _gate(typed: RunSpec, reporter: ProgressReporter) -> Conclusion:
    """Runs a gate. `typed` is what the user asked for, and `spec` adds what the approved run named."""
    if not (typed.against and typed.against.is_dir()):
        raise RefusalError("Name a run's folder with --against DIR. `botwell approve` keeps a run for that.")
    if any(source.is_run for source in typed.answers):
        raise RefusalError("A gate takes one run's folder, after --against. Give only files to --answers.")
    approved = open_run(typed.against)
    old = approved.setup
    spec = as_approved(typed, old, reporter)
    spec = replace(spec, answers=(*spec.answers, AnswersSource(None, typed.against)))
    resolver = ModelResolver(replace(spec, local=spec.local or on_the_same_server(old, spec).local), reporter)
    models = {model.name: _as_it_is_today(model, spec, resolver) for model in old.models}

    setup = _with_questions(approved, typed, spec, resolver, reporter)
    supplied, calls = supplied_answers(spec, setup, reporter)
    setup = _with_contestants(resolver.code.joined_to(setup), old, models, spec, resolver)
    setup = with_graders(_with_old_answers(setup, supplied, reporter), approved, models, spec, resolver)
    setup = with_user_model(setup, resolver, reporter, stored=list(models.values()))
    check_servers(setup.models, typed)

    setup = with_sources(setup, spec, resolver)
    if changed := (*setup.changed, *resolver.code.changed_since(old), *_differences(setup, old)):
        reporter.say(f"Changed since the approved run: {listed(changed)}.")
    kept = (*(call for call in calls if call.key.author in setup.authors), *same_openings(approved, setup))
    run = Run(replace(setup, changed=changed), kept)
    if not typed.privacy:
        _check_inherited_privacy(run, approved)
    return launch_derived(run, spec, resolver, reporter)


def _with_questions(
    approved: Run, typed: RunSpec, spec: RunSpec, resolver: ModelResolver, reporter: ProgressReporter
) -> Setup:
    """Returns a setup with today's questions. Stored ones serve where their file is not read again."""
    old, stored = approved.setup, []
    if not typed.names_questions:
        unread = (d for d in asked_in(old) if d.id not in spec.domain and not (d.is_own and spec.prompts))
        stored = [with_check(domain, typed.check) for domain in unread]
        spec = replace(spec, questions=spec.questions or "all")
    domains = chosen_domains(
        replace(spec, quotient=None), reporter, keep_rows=resolver.code.reads_rows, stored=stored
    )
    graded = (domain if spec.rubric else _graded_as_before(domain, old) for domain in domains)
    setup = derive_run(_without_ranking(old), graded, replace(typed, no_cache=True))
    setup = replace(setup, sources=inherited_sources(old, [name for name in OPTIONS if getattr(typed, name)]))
    pairs = _approved_questions(setup.questions, old, spec)
    if not typed.questions and ("questions" in old.sources or any(d.spare_questions for d in old.domains)):
        # The approved run left some of its file's questions out, and so does every gate after it.
        setup = replace(setup, sources=setup.sources | {"questions": (str(old.question_count),)})
        if not typed.names_questions:
            setup = _asking_only(pairs, setup)
    tested, total = len(pairs.keys() & setup.originals), len(old.originals)
    due = min(total, typed.questions) if isinstance(typed.questions, int) else total
    untested = Untested(
        total - tested, lacks_most=2 * tested < due, has_stored_questions=any(not d.is_public for d in stored)
    )
    return _with_approved_wording(replace(setup, untested=untested), pairs, approved, spec)


def _asking_only(ids: Container[str], setup: Setup) -> Setup:
    domains = (replace(d, questions=tuple(q for q in d.questions if q.id in ids)) for d in setup.domains)
    return replace(setup, domains=tuple(domains))


def _without_ranking(old: Setup) -> Setup:
    """A gate only asks whether anything got worse, so it drops the settings that served the approved run's ranking."""
    return old.with_settings(
        policy="gate",
        skips_unchanged=True,
        baseline=None,
        ask_identity=False,
        writes_questions=False,
        quotient="classic",
        weights=None,
    )


def _graded_as_before(domain: Domain, old: Setup) -> Domain:
    """Gives a domain the stored rubric, also if its file was renamed. A domain file's own criteria are today's."""
    alike = [d for d in old.domains if not d.source and (d.id == domain.id or (d.is_own and domain.is_own))]
    if not (alike and (domain.is_own or "rubric" in old.sources)):
        return replace(domain, source=None)
    return replace(
        domain,
        grading_prompt=alike[0].grading_prompt,
        reference_label=alike[0].reference_label,
        is_public=False,
    )


def _approved_questions(questions: list[Question], old: Setup, spec: RunSpec) -> dict[str, Question]:
    """Maps today's ids to the approved questions, also where a template or a system message has reworded them."""
    # An older run kept only what its template made. If all of that has changed, rows are paired by their place.
    lacks_template = old.template is None and "template" in old.sources
    if spec.prompts is not None and not lacks_template and template_text(spec) != old.template:
        with suppress(InputError):  # Today's file may lack a column that the old template took.
            domains = chosen_domains(replace(spec, template=old.template, quotient=None), ProgressReporter())
            as_then = {question.id: question for domain in domains for question in domain.all_questions}
            questions = [as_then.get(question.id, question) for question in questions]
    asked = old.originals
    ids = earlier_ids(asked, questions) or earlier_ids(asked, questions, by_place=lacks_template)
    taken = set(ids.values())
    ids |= earlier_ids(
        {id_: question.without_system for id_, question in asked.items() if id_ not in taken},
        [question.without_system for question in questions if question.id not in ids],
    )
    return {now: asked[then] for now, then in ids.items()}


def _with_approved_wording(
    setup: Setup, pairs: Mapping[str, Question], approved: Run, spec: RunSpec
) -> Setup:
    """Gives the graders each question with its approved wording, notes and check.

    If a change had broken the wording, they would otherwise mark the good old answer as wrong.
    """
    written = notes_of(approved, approved.setup.domains)
    notes = {id_: kept.text for id_, kept in written.items() if not (kept.writer and spec.no_notes)}

    def as_before(question: Question) -> Question:
        if not (before := pairs.get(question.id)):
            return question
        return replace(
            question,
            approved_messages=() if before.messages == question.messages else before.messages,
            notes=question.notes or notes.get(before.id),
            check=question.check or (before.check if before.reference == question.reference else None),
        )

    return setup.with_questions(as_before)


def _as_it_is_today(stored: Model, spec: RunSpec, resolver: ModelResolver) -> Model:
    """Returns today's entry for a stored model, if there is one. Otherwise it follows a --base-url that has moved."""
    if stored.is_code:
        return stored
    if stored.name in resolver.own_entries:
        return for_every_call(resolver.own_entries[stored.name])
    if spec.base_url and not stored.vendor and stored.server not in (OPENROUTER, IN_PROCESS):
        return replace(stored, server=spec.base_url, api_key_env=spec.api_key_env, headers={})
    return stored


def _with_contestants(
    setup: Setup, old: Setup, models: Mapping[str, Model], spec: RunSpec, resolver: ModelResolver
) -> Setup:
    """Adds the models that the spec names or, where it names no contestant at all, those of the approved run."""
    has_files = not all(source.is_run for source in spec.answers)
    again = [] if spec.models or spec.app or has_files else finalists(old)
    entrants = resolver.named(resolver.asked_for) or [_entry(c, old, models, spec, resolver) for c in again]
    if entrants and old.settings.tools and not spec.tools:
        raise RefusalError(
            "The approved run had tools. Give --tools again: a run folder never makes code run."
        )
    setup = with_models(setup, resolver, entrants, (), read_system_prompts(spec.system))
    if resolver.left_out:
        raise RefusalError(
            f"The gate cannot pass without {listed(resolver.left_out)}. Name others with --models."
        )
    left_the_race = {c.name for c in old.contestants if again and c not in again}
    # A race lowers the effort of the models that it chose, and they keep that effort.
    chosen = [] if setup.settings.efforts else old.contestants
    efforts = {c.model: c.effort for c in chosen if c.model not in resolver.own_entries}
    staying = (c for c in setup.contestants if c.name not in left_the_race)
    return replace(
        setup, contestants=tuple(replace(c, effort=efforts.get(c.model, c.effort)) for c in staying)
    )


def _entry(
    contestant: Contestant, old: Setup, models: Mapping[str, Model], spec: RunSpec, resolver: ModelResolver
) -> Model:
    """Returns an approved contestant's entry in today's models file, or else one that is made from the stored run."""
    name = contestant.parent or contestant.name
    if contestant.model in (None, *old.apps) or any(domain.source for domain in old.domains):
        flags = shlex.join(old.code_flags) if old.apps and old.code_flags else "--app, --answers or --models"
        raise RefusalError(
            f"Say where today's answers of {name} come from, with {flags}. A run folder never makes code run."
        )
    if name in resolver.own_entries:
        return resolver.own_entries[name]
    if name in old.sources.get("entries", ()):
        raise RefusalError(
            f"The models file no longer has {name}. Name today's with --models, or the file with --models-file."
        )
    if contestant.system and not contestant.label:
        resolver.systems[name] = contestant.system
    model = models[contestant.writer]
    entry = replace(model, name=name, params=model.params | contestant.params)
    return replace(entry, server=spec.base_url, api_key_env=spec.api_key_env) if spec.base_url else entry


def _with_old_answers(setup: Setup, supplied: Sequence[Contestant], reporter: ProgressReporter) -> Setup:
    """Adds today's supplied answers, and the approved contestants that today's are compared with."""
    today = [*setup.contestants, *(contestant for contestant in supplied if not contestant.written_by)]
    check_names(today)
    earlier = {str(contestant.parent): contestant for contestant in supplied if contestant.written_by}
    successors = _successors(earlier, today)
    unused = tuple(name for name in earlier if name not in successors)
    if not successors:
        raise RefusalError(
            f"There is nothing to compare: the approved run has {listed(unused)}. "
            "Give each contestant the name that it had there."
        )
    if unused:
        reporter.warn(f"This gate does not test {listed(unused)}, of the approved run.")
    held = (replace(old, parent=successors[name]) for name, old in earlier.items() if name in successors)
    return replace(
        setup,
        contestants=(*today, *held),
        changed=tuple(f"{now} in place of {then}" for then, now in successors.items() if now != then),
        untested=replace(setup.untested, contestants=unused),
    )


def _successors(earlier: Mapping[str, Contestant], today: Sequence[Contestant]) -> dict[str, str]:
    """Maps each approved contestant to the one of today's that is compared with it."""
    successors: dict[str, str] = {}
    for key_of in _MATCH_KEYS:
        olds = grouped(
            (key_of(name, c.writer), name) for name, c in earlier.items() if name not in successors
        )
        news = grouped((key_of(c.name, c.writer), c.name) for c in today if c.name not in successors.values())
        successors |= {
            olds[key][0]: news[key][0] for key in olds if len(olds[key]) == len(news.get(key, ())) == 1
        }
    return successors


def _differences(setup: Setup, old: Setup) -> Iterator[str]:
    """Names the files that have changed, and whatever else has changed without a file to show for it."""
    models_file = setup.sources.get("models_file", [DEFAULT_FILE.name])
    new = (path for path, digest in setup.file_digests.items() if digest not in old.file_digests.values())
    files = [path for path in new if old.file_digests and path not in models_file]
    yield from files
    if not files and any(question.approved_messages for question in setup.questions):
        yield "the wording of the prompts"
    if setup.settings.user_model not in (None, old.settings.user_model):
        yield "the model that plays the user"
    yield from _changed_models(setup, old, has_changed_files=bool(files))


def _changed_models(setup: Setup, old: Setup, *, has_changed_files: bool) -> Iterator[str]:
    models = old.models_by_name
    for model in setup.models:
        if (before := models.get(model.name, model)).model_id != model.model_id:
            yield f"{model.name} (from {before.model_id} to {model.model_id})"
        elif (before.server, for_every_call(before).params) != (model.server, model.params):
            yield f"the server of {model.name}"
    today = {contestant.name: contestant for contestant in setup.contestants if contestant.model}
    for then in old.contestants:
        if not (then.model and (now := today.get(then.name))):
            continue
        if then.system != now.system and not (now.label and has_changed_files):
            yield f"the system prompt of {now.name}"
        # Format 1 kept the parameters of answers with the model, and `provider` is compared above.
        sent = models[then.writer].params | then.params | {"provider": None}
        if (sent, then.effort) != (now.params | {"provider": None}, now.effort):
            yield f"the parameters of {now.name}"


def _check_inherited_privacy(run: Run, approved: Run) -> None:
    """An approved run's `--privacy any` covers only the text that it held. An app or a tool may give any text."""
    setup = run.setup
    is_open = setup.privacy == "any" and any(model.server == OPENROUTER for model in setup.models)
    may_be_new = setup.apps or setup.settings.tools or not _own_texts(run) <= _own_texts(approved)
    if is_open and setup.has_own_text and may_be_new:
        raise RefusalError(
            "The approved run allowed any host, but this gate may send text of yours that it did not have. "
            "Give --privacy any again, or --privacy no-training."
        )


def _own_texts(run: Run) -> set[Hashable]:
    """Returns a value for each file, question, rubric, system prompt and answer. Attachments are part of a question."""
    setup = run.setup
    return {
        *setup.file_digests.values(),
        *((question.content, question.reference) for question in setup.questions),
        *(domain.grading_prompt for domain in setup.domains),
        *(contestant.system for contestant in setup.contestants if contestant.system),
        *((call.message.text, call.contexts) for call in run.calls if not call.error),
    }


def with_gate_files(spec: RunSpec, work: Callable[[], Conclusion]) -> Conclusion:
    """Does a gate's work, and writes --junit and --summary however that ends, so that an old pass never stays."""
    if spec.dry_run:
        return work()
    # What is sent to a pipe cannot be replaced later, so only files get this first notice.
    junit, summary = (
        path if path and (path.is_file() or not path.exists()) else None
        for path in (spec.junit, spec.summary)
    )
    _write_no_result(junit, summary, "The gate has not finished: it is still running, or was killed.")
    try:
        ending = work()
    except BaseException as error:
        write_failure(spec, error)
        raise
    if not isinstance(ending, DryRun) and (result := ending.results.gate):
        page = ending.folder / PAGE_FILE
        for path, render in ((spec.junit, report.junit), (spec.summary, report.summary)):
            if path:
                # A relative link holds in an archive of the working folder, such as CI keeps.
                is_near = is_in_working_folder(path) and is_in_working_folder(page)
                link = Path(os.path.relpath(page, path.parent)).as_posix() if is_near else as_stored(page)
                _write(path, render(result, link))
    return ending


def write_failure(spec: RunSpec, error: BaseException) -> None:
    """Writes why there is no result. Most errors may quote a prompt or an exception, so their words stay out."""
    if cause := getattr(error, "in_brief", ""):
        why = f"The gate stopped, since {cause}."
    elif isinstance(error, InputError):
        why = (
            "The gate could not start: a flag, a file, a key, a model or the code under test cannot be used."
        )
    else:
        why = "The gate was interrupted, or met an error."
    why = str(error) if isinstance(error, RefusalError) else f"{why} The command's output says more."
    _write_no_result(spec.junit, spec.summary, why)


def _write_no_result(junit: Path | None, summary: Path | None, why: str) -> None:
    for path, render in ((junit, report.junit_of_error), (summary, report.summary_of_error)):
        if path:
            with suppress(BotwellError):
                _write(path, render(why))


def _write(path: Path, text: str) -> None:
    """Writes in place, since CI may hand over a file that it has mounted or opened."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise BotwellError(f"Cannot write {path}: {error.strerror}. `resume` writes it again.") from error


def with_stored_files(spec: RunSpec, setup: Setup) -> RunSpec:
    """Fills in the gate's --junit and --summary, so that a resume writes them again."""
    return replace(
        spec,
        junit=spec.junit or _own_file("junit", setup),
        summary=spec.summary or _own_file("summary", setup),
    )


def _own_file(option: str, setup: Setup) -> Path | None:
    """A run folder may name any file, so only a gate's report is replaced, and only a report is made."""
    if not setup.sources.get(option):
        return None
    path = Path(setup.sources[option][0])
    if not path.exists():
        return path if path.suffix in (".xml", ".md") and is_in_working_folder(path) else None
    return path if path.is_file() and report.is_report(path.read_text("utf-8", "replace")) else None
