"""Runs the real engine, from its options to its verdict, on stand-in models in simulated time."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal
from unittest import mock

from botwell.analysis.results import Results, analyse
from botwell.engine.execute import execute
from botwell.engine.improve import prepare_search
from botwell.engine.prepare import prepare
from botwell.engine.resolver import ModelResolver
from botwell.engine.spec import make_spec
from botwell.providers.base import Outcome, Request
from botwell.record import Call
from botwell.scheduler.progress import ProgressReporter
from botwell.store.folders import create_folder
from tests.simulated import SimulatedWorkers
from tests.standin import KEY, StandIn


@dataclass(frozen=True)
class Replier:
    reply: Callable[[Request], Call]

    def ask(self, request: Request) -> Outcome:
        return Outcome(self.reply(request))

    def close(self) -> None:
        pass


@dataclass(frozen=True)
class Ending:
    results: Results
    seconds: float
    is_complete: bool

    @property
    def chosen(self) -> str:
        """The leader or, where the verdict names none, whoever a reader would take from the top of the board."""
        return self.results.by_panel.leader or self.results.ranking.standings[0].model


@contextmanager
def catalogue(entries: Sequence[dict[str, Any]]) -> Iterator[None]:
    with StandIn() as server:
        server.catalog = list(entries)
        with mock.patch.dict(os.environ, OPENROUTER_BASE_URL=server.url, OPENROUTER_API_KEY=KEY):
            yield


def play(
    policy: Literal["classic", "race", "improve"],
    reply: Callable[[Request], Call],
    clock: SimulatedWorkers | None = None,
    **options: Any,
) -> Ending:
    """Needs a `catalogue` of the models. `reply` also stands in for the user's tools."""
    spec = replace(
        make_spec(options | {"no_cache": True}, command="improve" if policy == "improve" else "run"),
        policy=policy,
    )
    reporter = ProgressReporter()
    run = (prepare_search if policy == "improve" else prepare)(spec, reporter, ModelResolver(spec, reporter))
    clock, providers = clock or SimulatedWorkers(), {model.name: Replier(reply) for model in run.setup.models}
    with tempfile.TemporaryDirectory() as scratch:
        run, stop = execute(create_folder(run, Path(scratch)), ProgressReporter(), providers, clock)
    return Ending(analyse(run), clock.now(), stop is None)
