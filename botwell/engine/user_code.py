"""The user's apps and tools in a run. They come from the command alone, so a run folder never makes code run."""

import shlex
from dataclasses import replace
from typing import TYPE_CHECKING

from botwell.engine.option_values import AppSource
from botwell.engine.spec import RunSpec
from botwell.errors import InputError
from botwell.providers.base import Provider
from botwell.record import TOOLS_MODEL, Contestant, Setup
from botwell.wording import listed

if TYPE_CHECKING:
    from botwell.providers.apps import App


def _app(source: AppSource) -> "App":
    from botwell.providers.apps import App  # slow to load

    return App(source.name, source.function, source.path)


class UserCode:
    def __init__(self, spec: RunSpec) -> None:
        self.apps = [_app(source) for source in spec.app]
        self.providers: dict[str, Provider] = {app.model.name: app for app in self.apps}
        self._toolbox = None
        if spec.tools:
            from botwell.providers.tools import Toolbox  # slow to load

            self.providers[TOOLS_MODEL.name] = self._toolbox = Toolbox(spec.tools)

    def joined_to(self, setup: Setup) -> Setup:
        models = [app.model for app in self.apps]
        contestants = [Contestant(model.name, model.name) for model in models]
        if self._toolbox:
            models.append(TOOLS_MODEL)
            setup = replace(setup, settings=replace(setup.settings, tools=self._toolbox.tools))
        return replace(setup, models=(*setup.models, *models), contestants=(*contestants, *setup.contestants))

    def check_serves(self, setup: Setup) -> None:
        """Raises InputError unless it is the code that the run began with."""
        if setup.settings.policy == "regrade":  # it buys no answer
            return
        answering = {contestant.model for contestant in setup.contestants} - {None}
        needed = {"app": answering.intersection(setup.apps) - self.providers.keys()}
        if answering - set(setup.apps) and setup.settings.tools and not self._toolbox:
            needed["tools"] = {TOOLS_MODEL.name}
        if flags := [flag for flag, lacking in needed.items() if lacking]:
            usual = {"app": [f"{name}=FILE.py:FUNCTION" for name in setup.apps], "tools": ["FILE.py"]}
            again = " ".join(f"--{flag} {shlex.join(setup.options.get(flag, usual[flag]))}" for flag in flags)
            raise InputError(f"Give {again} again to resume this run: a run folder never makes code run.")
        if strangers := [app.model.name for app in self.apps if app.model.name not in setup.apps]:
            raise InputError(f"This run has no app {listed(strangers)}. Leave it out, or start a new run.")
        if self._toolbox and self._toolbox.tools != setup.settings.tools:
            raise InputError(
                "These tools differ from the run's, in their names, arguments or docstrings. "
                "Restore the file, or start a new run."
            )
