"""The default command: a new Boswell Test."""

from argparse import Namespace
from dataclasses import replace
from datetime import datetime

from botwell import __version__
from botwell.analysis.quotients.schemes import SCHEMES
from botwell.engine.execute import sit
from botwell.engine.panel import Panel
from botwell.engine.preflight import approve, check_keys, print_dry_run
from botwell.engine.publish import check_output
from botwell.engine.questions import chosen_domains, with_short_answers
from botwell.errors import Exit, InputError
from botwell.providers.servers import connect
from botwell.record import TIME_FORMAT, TOO_SMALL, Contestant, Model, Run, Settings, Setup
from botwell.record.ledger import Ledger
from botwell.reports.messages import tell
from botwell.running.assignments import with_assignments
from botwell.running.plan import Plan
from botwell.store.folders import create_folder
from botwell.wording import counted, listed

_DEMO_TOKENS = 160
_FREE_CALLS_A_DAY = 50
_MOST_FREE_MODELS = 12
_RETRY_ALLOWANCE = 1.15


def start(flags: Namespace) -> Exit:
    blank = _blank_setup(flags)
    check_output(flags.output)
    panel = Panel(flags)
    if not flags.dry_run:  # a missing key is the first thing to say
        connect(panel.sure_to_be_used(flags.models, free=flags.free))
    if flags.free and not flags.models:
        setup = _free_setup(blank, panel, flags)
    else:
        setup = _with_models(
            blank, panel.named(flags.models) if flags.models else panel.default(), panel, flags
        )
    if flags.dry_run:
        return print_dry_run(Run(setup, ()))
    providers = connect(setup.models)
    check_keys(setup.models)
    approve(Run(setup, ()), agreed=flags.yes)
    folder = create_folder(Run(setup, ()))
    with folder.locked():
        return sit(folder, providers, panel, flags)


def _blank_setup(flags: Namespace) -> Setup:
    """The run without its models."""
    quotient = flags.quotient or "classic"
    SCHEMES[quotient].shares(flags.weights)
    domains = chosen_domains(flags)
    is_demo = flags.local and not flags.models
    if is_demo:
        tell(f"{TOO_SMALL}. The first run downloads 1.7 GB.")
        domains = tuple(map(with_short_answers, domains))
    settings = Settings(
        graders_per_essay=None if flags.graders == "all" else flags.graders,
        self_grading=flags.self_grading or SCHEMES[quotient].self_grading,
        ask_identity=SCHEMES[quotient].asks_identity,
        audit=flags.audit,
        seed=flags.seed,
        quotient=quotient,
        max_tokens=_DEMO_TOKENS if is_demo else None,
        weights=flags.weights,
        verify=not flags.skip_verification,
        free=flags.free and not flags.models,
    )
    started = datetime.now().strftime(TIME_FORMAT)
    return Setup(
        started,
        (),
        (),
        (),
        domains,
        {},
        with_limits(settings, flags),
        commands=(flags.typed,),
        version=__version__,
    )


def with_limits(settings: Settings, flags: Namespace) -> Settings:
    """The settings, with those that the flags give and a resume may change."""
    return replace(
        settings,
        budget=settings.budget if flags.budget is None else flags.budget,
        max_tokens=flags.max_tokens or settings.max_tokens,
        use_cache=settings.use_cache and not flags.no_cache,
        concurrency=flags.concurrency or settings.concurrency,
        timeout=flags.timeout or settings.timeout,
        attempts=settings.attempts if flags.max_retries is None else max(1, flags.max_retries),
    )


def _with_models(blank: Setup, chosen: list[Model], panel: Panel, flags: Namespace) -> Setup:
    authors = panel.current(chosen)
    judges = panel.current(panel.named(flags.judges, chosen)) if flags.judges else authors
    if len(authors) < 2:
        have = f"only {listed(model.name for model in authors)} is" if authors else "none is"
        raise InputError(
            f"A Boswell Test needs at least two models, and {have} available. Name more with --models."
        )
    if not judges:
        raise InputError("None of the judges is available. Name others with --judges.")
    setup = replace(
        blank,
        models=tuple({model.name: model for model in (*authors, *judges)}.values()),
        contestants=tuple(Contestant(model.name, model.name) for model in authors),
        graders=tuple(model.name for model in judges),
        left_out=panel.left_out,
    )
    return with_assignments(setup)


def _free_setup(blank: Setup, panel: Panel, flags: Namespace) -> Setup:
    """The largest free panel that today's allowance can serve."""
    candidates = panel.free()[:_MOST_FREE_MODELS]
    if len(candidates) < 2:
        raise InputError(
            "OpenRouter's catalogue has fewer than two free chat models. Name others with --models."
        )
    left = None if flags.dry_run else check_keys(candidates[:1])
    left = _FREE_CALLS_A_DAY if left is None else left
    for size in range(len(candidates), 1, -1):
        setup = _with_models(blank, candidates[:size], panel, flags)
        free = {model.name for model in setup.models if model.model_id.endswith(":free")}
        calls = sum(job.model in free for stage in Plan(setup, Ledger()).stages() for job in stage)
        if (calls + len(free) * setup.settings.verify) * _RETRY_ALLOWANCE <= left:
            tell(f"For the {counted(left, 'free call')} left today, chose {listed(setup.authors, 12)}.")
            return setup
    raise InputError(
        f"Today's {counted(left, 'free call')} cannot serve even two models. "
        "Ask fewer questions, or wait for the cap to reset at midnight UTC."
    )
