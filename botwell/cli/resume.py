"""`resume`: finishes a run, or extends it with models or questions."""

from argparse import Namespace
from dataclasses import replace

from botwell.cli.start import with_limits
from botwell.engine.execute import sit
from botwell.engine.panel import Panel
from botwell.engine.preflight import approve, check_keys, print_dry_run
from botwell.engine.publish import check_output
from botwell.engine.questions import deepened
from botwell.engine.stored import latest_folder
from botwell.errors import Exit, InputError
from botwell.providers.servers import connect
from botwell.record import IN_PROCESS, OPENROUTER, Contestant, Run, Setup
from botwell.reports.messages import warn
from botwell.running.assignments import with_assignments
from botwell.store.folders import SETUP_FILE, open_folder


def resume(flags: Namespace) -> Exit:
    path = flags.directory or latest_folder()
    folder = open_folder(path)
    if folder is None:
        raise InputError(
            f"{path} holds no run to resume: its {SETUP_FILE}, or the aggregate folder beside it, is missing."
        )
    check_output(flags.output)
    with folder.locked():
        before = folder.read()
        if before.setup.origin != "run":
            raise InputError(
                f"{path} is an {before.setup.origin}, which cannot be resumed. Name a run's folder."
            )
        panel = Panel(_on_the_same_server(before.setup, flags))
        setup = _extended(before.setup, panel, flags)
        commands = setup.commands + (flags.typed,) * (setup != before.setup)
        setup = replace(
            setup, models=tuple(map(panel.repriced, setup.models)), commands=commands, stopped=None
        )
        if flags.dry_run:
            return print_dry_run(Run(setup, before.calls))
        providers = connect(setup.models)
        check_keys(setup.models)
        # The work was agreed to when the run began, at that day's prices.
        is_same = (setup.assignments, setup.models) == (before.setup.assignments, before.setup.models)
        approve(Run(setup, before.calls), agreed=flags.yes or (is_same and not flags.max_tokens))
        folder.save(setup)
        return sit(folder, providers, panel, flags)


def _on_the_same_server(setup: Setup, flags: Namespace) -> Namespace:
    """Unless the flags say otherwise, an added model is sought where all the others are."""
    (server, key), *others = {(model.server, model.api_key_env) for model in setup.models}
    if others or flags.base_url:
        return flags
    place = {
        "local": server == IN_PROCESS,
        "base_url": None if server in (OPENROUTER, IN_PROCESS) else server,
    }
    return Namespace(**vars(flags) | place | {"api_key_env": flags.api_key_env or key})


def _extended(setup: Setup, panel: Panel, flags: Namespace) -> Setup:
    setup = replace(setup, settings=with_limits(setup.settings, flags))
    if flags.questions:
        setup = replace(setup, domains=tuple(deepened(domain, flags.questions) for domain in setup.domains))
    if flags.add_models:
        asked = panel.named(flags.add_models, setup.models)
        new = panel.current([model for model in asked if model not in setup.models])
        if panel.left_out:
            raise InputError("A model to add is not available, so the run is unchanged. Name another.")
        names = [model.name for model in asked]
        authors_grade = set(setup.authors) <= set(setup.graders)
        setup = replace(
            setup,
            models=(*setup.models, *new),
            contestants=(*setup.contestants, *(Contestant(n, n) for n in names if n not in setup.authors)),
            graders=tuple(dict.fromkeys([*setup.graders, *names])) if authors_grade else setup.graders,
            left_out={name: why for name, why in setup.left_out.items() if name not in names},
        )
    if not (flags.questions or flags.add_models):
        return setup
    wider = with_assignments(setup)
    if wider.assignments == setup.assignments:
        warn("The run already has those models and questions, so nothing is added.")
    return wider
