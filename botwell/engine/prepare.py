"""A new test or `pick`: from what a user asked for to a run that can start."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from statistics import fmean

from botwell import __version__
from botwell.analysis.quotients.schemes import SCHEMES
from botwell.engine import contestants
from botwell.engine.execute import Conclusion, launch
from botwell.engine.preflight import check_keys, check_questions, with_bounded_thinking
from botwell.engine.questions import chosen_domains
from botwell.engine.resolver import ModelResolver
from botwell.engine.sources import with_command, with_options, with_sources
from botwell.engine.spec import RunSpec
from botwell.engine.stored import open_run
from botwell.engine.supplied import supplied_answers
from botwell.errors import InputError
from botwell.files import builtin_folder
from botwell.jobs.kinds.answer import Answering
from botwell.jobs.kinds.asking import TOKENS_OF_A_TURN
from botwell.jobs.plan import Plan
from botwell.loose_json import dig
from botwell.models.discovery import INDEX_CREDIT, Workload, discover
from botwell.policies import POLICIES
from botwell.policies.round_budget import FIRST_ROUND_MAX, fit_to_budget
from botwell.providers.base import BYTES_PER_TOKEN, Request
from botwell.providers.servers import connect, is_local
from botwell.record import TIME_FORMAT, TOO_SMALL, Key, Model, Run, Settings, Setup, role_for
from botwell.record.ledger import Ledger
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import counted, grouped, listed

_FREE_CALLS_A_DAY = 50
_MOST_FREE_MODELS = 12
_RETRY_ALLOWANCE = 1.15
_DEMO_TOKENS = 160
_DEMO_TASK_TOKENS = 24
_DEMO_QUESTIONS = 4
_WRITTEN_QUESTION_TOKENS = 500


def start(spec: RunSpec, reporter: ProgressReporter) -> Conclusion:
    resolver = ModelResolver(spec, reporter)
    return launch(prepare(spec, reporter, resolver), spec, resolver, reporter)


def prepare(spec: RunSpec, reporter: ProgressReporter, resolver: ModelResolver | None = None) -> Run:
    """Returns the run's setup with its first round assigned, and the answers that the user supplied."""
    if spec.is_demo:
        spec = _as_demo(spec, reporter)
    resolver = resolver or ModelResolver(spec, reporter)
    earlier = next((open_run(source.path) for source in spec.answers if source.is_run), None)
    blank = Setup(
        datetime.now().strftime(TIME_FORMAT),
        domains=chosen_domains(spec, reporter, keep_rows=resolver.code.reads_rows),
        settings=with_options(_default_settings(spec, resolver, earlier), spec),
        version=__version__,
    )
    if (spec.user_model or spec.max_turns) and not any(q.simulated_user for q in blank.questions):
        raise InputError("No question has a simulated user. Add a 'simulated_user' column to the prompts.")
    supplied, calls = supplied_answers(spec, blank, reporter)
    run = Run(resolver.code.joined_to(replace(blank, contestants=supplied)), calls)
    check_questions(run.setup, reporter)
    if spec.free and not (spec.models or _has_enough_own(run.setup, spec)):
        setup = _with_free_models(run, resolver, spec, reporter)
    else:
        setup = _with_entrants(run, _entrants(run.setup, resolver, spec, reporter), resolver, spec, reporter)
    _say_what_is_sent(setup, resolver, reporter)
    _say_what_the_budget_changed(setup, reporter)
    if not (spec.judges or spec.no_reviews):
        _check_peers_suffice(setup, reporter)
    if earlier:
        calls = (*calls, *contestants.same_openings(earlier, setup))
        if (before := earlier.setup.settings.user_model) and setup.settings.user_model not in (None, before):
            reporter.warn(
                f"{before} played the user in the earlier run, so a change may be the player's doing."
            )
    return Run(with_sources(with_command(setup, spec), spec, resolver), calls)


def _as_demo(spec: RunSpec, reporter: ProgressReporter) -> RunSpec:
    """Without questions of the user's, the small models get short tasks with checks, and their grading is audited."""
    if spec.names_questions or spec.answers or spec.task:
        reporter.say(f"{TOO_SMALL}. The first run downloads 1.7 GB.")
        return spec
    reporter.say("Three small models do short tasks that have checks. The first run downloads 1.7 GB.")
    prompts = builtin_folder() / "examples/demo.csv"
    return replace(spec, prompts=prompts, audit=True, max_tokens=spec.max_tokens or _DEMO_TASK_TOKENS)


def _default_settings(spec: RunSpec, resolver: ModelResolver, earlier: Run | None) -> Settings:
    """Returns the settings of a new run before its options apply. `earlier` is the run behind --answers."""
    scheme, defaults = SCHEMES[spec.quotient or "classic"], POLICIES[spec.policy].defaults
    usual_questions = _DEMO_QUESTIONS if spec.is_demo else None
    # A models file that asks for zero retention in every entry asks it for the whole run.
    asks_zdr = {dig(m.params, "provider", "zdr") is True for m in resolver.file.panel if not is_local(m)}
    # An earlier run's answers keep their protection, but its `any` says nothing of today's prompts.
    inherited = earlier.setup.privacy if earlier and earlier.setup.privacy != "any" else None
    return replace(
        defaults,
        privacy="zero-retention" if asks_zdr == {True} else inherited,
        user_model=earlier.setup.settings.user_model if earlier else None,
        self_grading=scheme.self_grading,
        ask_identity=scheme.asks_identity,
        max_tokens=_DEMO_TOKENS if spec.is_demo else None,
        verify=not spec.skip_verification,
        free=spec.free and not spec.models,
        task=spec.task,
        role=role_for(spec.task),
        writes_questions=spec.writes_questions,
        most_questions=spec.questions if isinstance(spec.questions, int) else usual_questions,
        choose_graders=defaults.choose_graders and not (spec.judges or spec.no_reviews),
    )


def _fewest_contestants(spec: RunSpec) -> int:
    """One contestant is enough where judges or checks grade it, so that its run can be approved for a gate."""
    return 1 if (spec.judges or spec.no_reviews) and spec.policy != "race" else 2


def _has_enough_own(blank: Setup, spec: RunSpec) -> bool:
    """Says whether the user's own files and functions give enough contestants, so that the panel stays out."""
    is_enough = len(blank.contestants) > 1 or (bool(blank.apps) and _fewest_contestants(spec) == 1)
    return is_enough and not all(contestant.written_by for contestant in blank.contestants)


def _entrants(
    blank: Setup, resolver: ModelResolver, spec: RunSpec, reporter: ProgressReporter
) -> list[Model]:
    """Returns the models that are to answer: those named or discovered, and otherwise the panel."""
    if spec.models or spec.discover or _has_enough_own(blank, spec):
        found = _discovered(blank, spec.discover, resolver, reporter) if spec.discover else []
        return resolver.named([*resolver.asked_for, *found])
    panel = resolver.default()
    if not spec.dry_run:
        connect(panel)  # A missing key is the first thing to say.
    retired = [model for model in panel if not resolver.is_current(model)]
    if retired:
        reporter.say("--discover chooses models from today's catalogue.")
    return panel


def _discovered(setup: Setup, count: int, resolver: ModelResolver, reporter: ProgressReporter) -> list[str]:
    """Returns the ids of the catalogue's best candidates for this work."""
    if not resolver.live_catalog:
        raise InputError(
            "--discover needs OpenRouter's live catalogue. Try again later, or name the --models."
        )
    requests = (
        Request(Key("essay", ""), Model(""), q.messages, 0, 0, tools=setup.tools_for(q))
        for q in setup.questions
    )
    sizes = [request.prompt_bytes // BYTES_PER_TOKEN + request.attached_tokens for request in requests]
    sizes = sizes or [_WRITTEN_QUESTION_TOKENS]
    _, output, _ = TOKENS_OF_A_TURN if "tools" in setup.needs else Answering.tokens
    work = Workload(setup.needs, max(sizes), round(fmean(sizes)), round(output), setup.settings.max_cost)
    found = discover(resolver.catalog, count, work, date.today())
    reasons = (f"  {candidate.model.model_id}: {candidate.why}" for candidate in found)
    reporter.say("\n".join(["Chosen from the catalogue:", *reasons, INDEX_CREDIT]))
    return [candidate.model.model_id for candidate in found]


def _with_entrants(
    blank: Run, entrants: Sequence[Model], resolver: ModelResolver, spec: RunSpec, reporter: ProgressReporter
) -> Setup:
    """Returns the setup with these models, its graders and its first round."""
    setup = _with_panel(blank.setup, entrants, resolver, spec)
    if spec.baseline and not contestants.matching_contestants(setup, spec.baseline):
        # A baseline that names a model takes part, even if it is not among the others.
        with suppress(InputError):
            baseline = resolver.named([spec.baseline], entrants)
            setup = _with_panel(blank.setup, [*entrants, *baseline], resolver, spec)
    setup = contestants.with_baseline(setup, spec.baseline)
    chosen = _chosen_by_tool(setup, resolver, spec)
    judges = {model.name for model in resolver.named(spec.judges, entrants)}
    setup = with_bounded_thinking(setup, chosen - judges, reporter)
    plain = [c.name for c in setup.contestants if c.name == c.model and c.name not in setup.apps]
    if spec.effort and plain:
        reporter.warn(f"{listed(plain)} cannot be set to any of those efforts, and will answer as usual.")
    if len(setup.contestants) < _fewest_contestants(spec):
        raise InputError(
            f"A Boswell Test needs at least two models, and this one has {listed(setup.authors) or 'none'}. "
            "Name more with --models, or compare system prompts with --system. Except in pick, one is enough "
            "with --judges."
        )
    if not setup.graders and setup.settings.reviews:
        raise InputError("No model that could grade is available. Name some with --judges.")
    # Where the user has named any of the models, the tool adds none to play the user.
    may_add = bool(chosen) and not (spec.models or spec.judges or spec.free)
    run = Run(contestants.with_user_model(setup, resolver, reporter, may_add=may_add), blank.calls)
    if spec.policy == "race" and chosen:
        run = Run(fit_to_budget(run, chosen), run.calls)
    return POLICIES[spec.policy].first_round(run)


def _with_panel(blank: Setup, entrants: Sequence[Model], resolver: ModelResolver, spec: RunSpec) -> Setup:
    judges = resolver.named(spec.judges, entrants) if spec.judges or spec.no_reviews else entrants
    systems = contestants.read_system_prompts(spec.system)
    setup = contestants.with_models(replace(blank, contestants=()), resolver, entrants, judges, systems)
    everyone = setup.contestants + blank.contestants
    contestants.check_names(everyone)
    return replace(setup, contestants=everyone, graders=() if spec.no_reviews else setup.graders)


def _chosen_by_tool(setup: Setup, resolver: ModelResolver, spec: RunSpec) -> set[str]:
    """Returns the answering models that the user named neither with a flag nor in a models file of their own."""
    if not (spec.discover or spec.free or (resolver.file.is_builtin and resolver.uses_openrouter)):
        return set()
    named = {*setup.apps, *(model.name for model in resolver.named(resolver.asked_for))}
    named |= {c.writer for c in setup.contestants if c.name == setup.settings.baseline}
    return {c.model for c in setup.contestants if c.model} - named


def _say_what_is_sent(setup: Setup, resolver: ModelResolver, reporter: ProgressReporter) -> None:
    """Says how the system message is put together, where it has more than one source."""
    variants = {c.parent for c in setup.contestants if c.model and c.label}
    if replaced := [name for name in resolver.file.systems if name in variants]:
        reporter.warn(
            f"--system takes the place of the `system` that the models file gives {listed(replaced)}."
        )
    sources = {
        "the task": setup.settings.role,
        "the contestant's own system prompt": any(c.system and c.model for c in setup.contestants),
        "the prompt's own system message": any(question.system_messages for question in setup.questions),
    }
    if len(sent := [source for source, is_there in sources.items() if is_there]) > 1:
        reporter.say(f"Contestants get one system message: {', then '.join(sent)}.")


def _say_what_the_budget_changed(setup: Setup, reporter: ProgressReporter) -> None:
    lowered = grouped((c.effort, c.name) for c in setup.contestants if c.effort)
    if lowered and not setup.settings.efforts:
        efforts = "; ".join(f"{effort} for {listed(names, 12)}" for effort, names in lowered.items())
        reporter.say(
            f"To save time and money, the reasoning effort is {efforts}. Models that you name keep their own."
        )
    if setup.unaffordable:
        reporter.warn(
            f"To fit the budget, the race leaves out {listed(setup.unaffordable, 12)}. Raise --budget for more."
        )


def _check_peers_suffice(setup: Setup, reporter: ProgressReporter) -> None:
    short = [
        contestant.name
        for contestant in setup.contestants
        if sum(not setup.are_one_model(grader, contestant.writer) for grader in setup.graders) < 2
    ]
    if not short:
        return
    problem = (
        f"Only one other model would grade {listed(short)}, so the answers' quality could not be told from that "
        "grader's severity, and the contestants cannot be ranked. Add --judges with models that only grade."
    )
    # Two plain models still give the original tool's tables.
    if POLICIES[setup.settings.policy].follows_ranking or any(c.name != c.model for c in setup.contestants):
        raise InputError(problem)
    reporter.warn(problem)


def _with_free_models(
    blank: Run, resolver: ModelResolver, spec: RunSpec, reporter: ProgressReporter
) -> Setup:
    """Chooses the largest free panel that today's allowance can serve."""
    candidates = resolver.free()[:_MOST_FREE_MODELS]
    if len(candidates) < 2:
        raise InputError(
            "OpenRouter's catalogue has fewer than two free chat models. Name others with --models."
        )
    left = None if spec.dry_run else check_keys(candidates[:1])
    left = _FREE_CALLS_A_DAY if left is None else left
    fewest = 3 if spec.policy == "race" and not spec.judges else 2
    for size in range(len(candidates), fewest - 1, -1):
        setup = _with_entrants(blank, candidates[:size], resolver, spec, reporter)
        if _free_calls(setup) * _RETRY_ALLOWANCE <= left:
            reporter.say(
                f"For the {counted(left, 'free call')} left today, chose {listed(setup.authors, 12)}."
            )
            return setup
    raise InputError(
        f"Today's {counted(left, 'free call')} cannot serve even {fewest} models. "
        "Ask fewer questions, or wait for the cap to reset at midnight UTC."
    )


def _free_calls(setup: Setup) -> int:
    """Counts the calls to free models in the first round."""
    settings = setup.settings
    free = {model.name for model in setup.models if model.model_id.endswith(":free")}
    calls = sum(job.model in free for stage in Plan(setup, Ledger()).stages() for job in stage)
    if not setup.assignments:  # The questions have yet to be written.
        questions = min(FIRST_ROUND_MAX, settings.most_questions or FIRST_ROUND_MAX)
        calls += questions * len(setup.contestants) * (1 + (settings.graders_per_essay or len(free)))
    return calls + (len(free) if settings.verify else 0)
