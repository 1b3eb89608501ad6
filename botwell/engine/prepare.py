"""A new test or `pick`: from what a user asked for to a run that can start."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from botwell import __version__
from botwell.analysis.quotients.schemes import SCHEMES
from botwell.engine.contestants import (
    discovered,
    earlier_run,
    find_contestant,
    read_system_prompts,
    same_openings,
    with_models,
    with_user_model,
)
from botwell.engine.execute import DryRun, Finished, launch
from botwell.engine.preflight import bounded, check_keys
from botwell.engine.privacy import privacy_of_panel
from botwell.engine.publish import check_output
from botwell.engine.questions import chosen_domains
from botwell.engine.resolver import ModelResolver
from botwell.engine.sources import with_sources
from botwell.engine.spec import RunSpec, with_command, with_limits
from botwell.engine.supplied import numbered, supplied_answers
from botwell.errors import InputError
from botwell.files import builtin_folder
from botwell.jobs.plan import Plan
from botwell.policies import POLICIES
from botwell.policies.round_budget import MOST_FIRST, fitted
from botwell.providers.servers import connect
from botwell.record import TIME_FORMAT, TOO_SMALL, Model, Run, Settings, Setup, role_for
from botwell.record.ledger import Ledger
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import counted, grouped, listed

_FREE_CALLS_A_DAY = 50
_MOST_FREE_MODELS = 12
_RETRY_ALLOWANCE = 1.15
_STALE_SHARE = 0.25
_DEMO_TOKENS = 160
_DEMO_TASK_TOKENS = 24
_DEMO_QUESTIONS = 4


def start(spec: RunSpec, reporter: ProgressReporter) -> DryRun | Finished:
    check_output(spec.output)
    resolver = ModelResolver(spec, reporter)
    return launch(prepare(spec, reporter, resolver), spec, resolver, reporter)


def prepare(spec: RunSpec, reporter: ProgressReporter, resolver: ModelResolver | None = None) -> Run:
    """Returns the run's setup with its first round assigned, and the answers that the user supplied."""
    if spec.is_demo:
        spec = _as_demo(spec, reporter)
    resolver, earlier = resolver or ModelResolver(spec, reporter), earlier_run(spec)
    # An earlier run's answers keep their protection, but its `any` says nothing of today's prompts.
    inherited = earlier.setup.privacy if earlier and earlier.setup.privacy != "any" else None
    settings = replace(
        _new_settings(spec), privacy=spec.privacy or privacy_of_panel(resolver.file.panel) or inherited
    )
    domains = chosen_domains(spec, reporter, keep_rows=resolver.code.reads_rows, tools=resolver.code.tools)
    supplied, calls = supplied_answers(spec, domains, settings, reporter)
    started = datetime.now().strftime(TIME_FORMAT)
    blank = resolver.code.joined_to(
        Setup(started, (), supplied, (), domains, (), settings, version=__version__)
    )
    _check_questions(blank)
    setup = _with_chosen_models(Run(blank, calls), spec, resolver, reporter)
    _say_what_is_sent(setup, resolver, reporter)
    _say_what_was_fitted(setup, reporter)
    if not (spec.judges or spec.no_reviews):
        _check_peers_suffice(setup, reporter)
    if setup.settings.user_model and earlier:
        calls = numbered([*calls, *same_openings(earlier, setup)])
    return Run(with_sources(with_command(setup, spec), spec, resolver), calls)


def _as_demo(spec: RunSpec, reporter: ProgressReporter) -> RunSpec:
    """Without questions of the user's, the small models get short tasks with checks, and their grading is audited."""
    if spec.prompts is not None or spec.domain or spec.all_domains or spec.answers or spec.task:
        reporter.say(f"{TOO_SMALL}. The first run downloads 1.7 GB.")
        return spec
    reporter.say("Three small models do short tasks that have checks. The first run downloads 1.7 GB.")
    prompts, tokens = builtin_folder() / "examples/demo.csv", spec.max_tokens or _DEMO_TASK_TOKENS
    return replace(spec, prompts=prompts, audit=not spec.no_reviews, max_tokens=tokens)


def _with_chosen_models(
    blank: Run, spec: RunSpec, resolver: ModelResolver, reporter: ProgressReporter
) -> Setup:
    """The panel stays out where the user's own files and functions already give the contestants."""
    names, own = resolver.asked_for, blank.setup.contestants
    stands_alone = blank.setup.apps and _fewest_contestants(spec) == 1
    own_suffice = (
        any(not contestant.written_by for contestant in own)
        and (len(own) > 1 or stands_alone)
        and not spec.discover
    )
    calls_models = names or not (own_suffice and spec.no_reviews)
    if calls_models and not spec.dry_run:  # a missing key is the first thing to say
        connect(resolver.sure_to_be_used(names or (spec.judges if own_suffice else ()), free=spec.free))
    if names or own_suffice or spec.discover:
        found = discovered(blank.setup, spec.discover, resolver, reporter) if spec.discover else []
        entrants = list({model.name: model for model in [*resolver.named(names), *found]}.values())
        return _with_entrants(blank, entrants, resolver, spec, reporter)
    if spec.free:
        return _free_setup(blank, resolver, spec, reporter)
    entrants = resolver.default()
    retired = [model for model in entrants if not resolver.is_current(model)]
    if retired and len(retired) >= _STALE_SHARE * len(entrants):
        reporter.warn(
            "Much of the panel has retired. --discover takes today's candidates from the catalogue."
        )
    return _with_entrants(blank, entrants, resolver, spec, reporter)


def _fewest_contestants(spec: RunSpec) -> int:
    """One can be graded by judges or by checks, so that a gate has a run to hold it to."""
    return 1 if (spec.judges or spec.no_reviews) and spec.policy != "race" else 2


def _check_questions(setup: Setup) -> None:
    settings, questions = setup.settings, setup.questions
    if not settings.reviews and (settings.writes_questions or not all(q.check for q in questions)):
        unchecked = listed(q.id for q in questions if not q.check) or "prompts that models write"
        raise InputError(
            f"--no-reviews ranks by checks alone, and there is none for {unchecked}. Add --check KIND."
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


def _with_entrants(
    blank: Run, entrants: Sequence[Model], resolver: ModelResolver, spec: RunSpec, reporter: ProgressReporter
) -> Setup:
    setup = _with_panel(blank.setup, entrants, resolver, spec)
    if spec.baseline:
        try:
            baseline = find_contestant(setup, spec.baseline)
        except InputError as error:
            try:  # it takes part even where it is not among the models
                (model,) = resolver.named([spec.baseline], entrants)
            except InputError:
                raise error from None
            setup = _with_panel(blank.setup, [*entrants, model], resolver, spec)
            baseline = find_contestant(setup, model.name)
        setup = replace(setup, settings=replace(setup.settings, baseline=baseline))
    chosen = _chosen_by_tool(setup, resolver, spec)
    setup = bounded(setup, chosen - {model.name for model in resolver.named(spec.judges, entrants)}, reporter)
    plain = [c.name for c in setup.contestants if c.name == c.model and c.name not in setup.apps]
    if spec.effort and plain:
        reporter.warn(f"{listed(plain)} cannot be set to any of those efforts, and will answer as usual.")
    if len(setup.contestants) < _fewest_contestants(spec):
        have = f"only {listed(setup.authors)} is" if setup.authors else "none is"
        raise InputError(
            f"A Boswell Test needs at least two models, and {have} available. "
            "Name more with --models, or compare system prompts with --system."
            + ("" if spec.policy == "race" else " With --judges, one is enough.")
        )
    if not setup.graders and setup.settings.reviews:
        raise InputError(
            f"{'None of the judges is available' if spec.judges else 'No model would grade'}. Name some with --judges."
        )
    # Where the user has named any of the models, the tool adds none to play the user.
    may_add = bool(chosen) and not (spec.models or spec.judges or spec.free)
    run = Run(with_user_model(setup, spec, resolver, reporter, may_add=may_add), blank.calls)
    if spec.policy == "race" and chosen:
        run = Run(fitted(run, chosen), run.calls)
    return POLICIES[spec.policy].first_round(run)


def _chosen_by_tool(setup: Setup, resolver: ModelResolver, spec: RunSpec) -> set[str]:
    """Returns the answering models that the user named neither with a flag nor in a models file of their own."""
    if not (spec.discover or spec.free or (resolver.file.is_builtin and resolver.uses_openrouter)):
        return set()
    named = {*setup.apps, *(model.name for model in resolver.named(resolver.asked_for))}
    named |= {c.writer for c in setup.contestants if c.name == setup.settings.baseline}
    return {c.model for c in setup.contestants if c.model} - named


def _say_what_was_fitted(setup: Setup, reporter: ProgressReporter) -> None:
    if not setup.settings.efforts and (
        lowered := grouped((c.effort, c.name) for c in setup.contestants if c.effort)
    ):
        efforts = "; ".join(f"{effort} for {listed(names, 12)}" for effort, names in lowered.items())
        reporter.say(
            f"To save time and money, the reasoning effort is {efforts}. Models that you name keep their own."
        )
    if setup.unaffordable:
        reporter.warn(
            f"To fit the budget, the race leaves out {listed(setup.unaffordable, 12)}. Raise --budget for more."
        )


def _with_panel(blank: Setup, entrants: Sequence[Model], resolver: ModelResolver, spec: RunSpec) -> Setup:
    judges = resolver.named(spec.judges, entrants) if spec.judges or spec.no_reviews else entrants
    if taken := [model.name for model in (*entrants, *judges) if model.name in blank.apps]:
        raise InputError(
            f"An app and a model are both named {taken[0]!r}. Rename the app: --app NAME=FILE.py:FUNCTION."
        )
    setup = with_models(
        replace(blank, contestants=()), resolver, entrants, judges, read_system_prompts(spec.system)
    )
    graders = () if spec.no_reviews else setup.graders
    setup = replace(setup, contestants=setup.contestants + blank.contestants, graders=graders)
    names = Counter(name.casefold() for name in setup.authors)
    if twice := [name for name in setup.authors if names[name.casefold()] > 1]:
        raise InputError(
            f"Two contestants are named {twice[0]!r}. Rename one with NAME=FILE, or in a file's "
            "'author' column. For an earlier run's answers, give its folder."
        )
    return setup


def _say_what_is_sent(setup: Setup, resolver: ModelResolver, reporter: ProgressReporter) -> None:
    """Says how the system message is put together, where it has more than one source."""
    if replaced := dict.fromkeys(
        c.parent for c in setup.contestants if c.model and c.parent in resolver.file.systems
    ):
        reporter.warn(
            f"--system takes the place of the `system` that the models file gives {listed(map(str, replaced))}."
        )
    asked = (message for q in setup.questions for message in q.messages)
    sources = {
        "the task": setup.settings.role,
        "the contestant's own system prompt": any(c.system and c.model for c in setup.contestants),
        "the prompt's own system message": any(message.role == "system" for message in asked),
    }
    if len(sent := [source for source, is_there in sources.items() if is_there]) > 1:
        reporter.say(f"Contestants get one system message: {', then '.join(sent)}.")


def _check_peers_suffice(setup: Setup, reporter: ProgressReporter) -> None:
    peers = {
        c.name: [name for name in setup.graders if not setup.are_one_model(name, c.writer)]
        for c in setup.contestants
    }
    short = [name for name, graders in peers.items() if len(graders) < 2]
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


def _free_setup(blank: Run, resolver: ModelResolver, spec: RunSpec, reporter: ProgressReporter) -> Setup:
    """Chooses the largest free panel that today's allowance can serve."""
    candidates = resolver.free()[:_MOST_FREE_MODELS]
    if len(candidates) < 2:
        raise InputError(
            "OpenRouter's catalogue has fewer than two free chat models. Name others with --models."
        )
    left = None if spec.dry_run else check_keys(candidates[:1])
    left = _FREE_CALLS_A_DAY if left is None else left
    fewest, in_words = (
        (3, "three") if POLICIES[spec.policy].follows_ranking and not spec.judges else (2, "two")
    )
    for size in range(len(candidates), fewest - 1, -1):
        setup = _with_entrants(blank, candidates[:size], resolver, spec, reporter)
        free = {model.name for model in setup.models if model.model_id.endswith(":free")}
        calls = sum(job.model in free for stage in Plan(setup, Ledger()).stages() for job in stage)
        if not setup.assignments:  # the first round's questions have yet to be written
            questions = min(MOST_FIRST, setup.settings.most_questions or MOST_FIRST)
            calls += questions * len(setup.contestants) * (1 + (setup.settings.graders_per_essay or size))
        verifications = len(free) if setup.settings.verify else 0
        if (calls + verifications) * _RETRY_ALLOWANCE <= left:
            reporter.say(
                f"For the {counted(left, 'free call')} left today, chose {listed(setup.authors, 12)}."
            )
            return setup
    raise InputError(
        f"Today's {counted(left, 'free call')} cannot serve even {in_words} models. "
        "Ask fewer questions, or wait for the cap to reset at midnight UTC."
    )


def _new_settings(spec: RunSpec) -> Settings:
    scheme, defaults = SCHEMES[spec.quotient or "classic"], POLICIES[spec.policy].defaults
    usual_questions = _DEMO_QUESTIONS if spec.is_demo else None
    settings = replace(
        defaults,
        graders_per_essay=None if spec.graders == "all" else spec.graders or defaults.graders_per_essay,
        self_grading=spec.self_grading or scheme.self_grading,
        ask_identity=scheme.asks_identity,
        audit=spec.audit,
        notes=(defaults.notes or spec.notes) and not (spec.no_notes or spec.no_reviews),
        reviews=not spec.no_reviews,
        efforts=tuple(dict.fromkeys(spec.effort)),
        max_turns=spec.max_turns or defaults.max_turns,
        repeat=spec.repeat or 1,
        seed=spec.seed,
        stream=bool(spec.stream or spec.max_first_token),
        max_tokens=_DEMO_TOKENS if spec.is_demo else None,
        verify=not spec.skip_verification,
        free=spec.free and not spec.models,
        task=spec.task,
        role=role_for(spec.task),
        writes_questions=spec.writes_questions,
        most_questions=spec.questions if isinstance(spec.questions, int) else usual_questions,
        choose_graders=defaults.choose_graders and not (spec.judges or spec.no_reviews),
    )
    return with_limits(settings, spec)
