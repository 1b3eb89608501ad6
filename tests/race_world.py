"""Runs races through the real engine, on stand-in models in simulated time."""

import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

from botwell.engine.execute import execute
from botwell.engine.prepare import prepare
from botwell.engine.resolver import ModelResolver
from botwell.engine.resume import extended
from botwell.engine.spec import make_spec
from botwell.models import prices
from botwell.providers.base import Outcome, overthought
from botwell.record import Call
from botwell.scheduler.progress import ProgressReporter
from botwell.store.folders import create_folder
from tests.simulated import SimulatedWorkers
from tests.standin import Asked

MOST_ROUNDS = 60
TOKENS = {"essay": 900, "verify": 5}


class KilledError(Exception):
    pass


class World(SimulatedWorkers, ProgressReporter):
    """The clock, the watcher and every model. `fault(request)` may give a Failure."""

    def __init__(self, server, fault=lambda request: None, spread=0.0):
        SimulatedWorkers.__init__(self)
        ProgressReporter.__init__(self)
        self.server, self.fault, self.spread = server, fault, spread
        self.say_instead = lambda request: None  # a text in place of the usual one
        self.slowness = {}  # by model, in times the usual latency
        self.kill_at = None  # a number of calls
        self.asked, self.delivered = [], Counter()
        self.billed = self.rounds = 0

    def start_race(self, **options):
        run = prepare(make_spec(options | {"no_cache": True}, command="pick"), self)
        self.folder = create_folder(run, Path("results"))
        return self._execute(run.setup)

    def resume(self, *added, **options):
        spec = make_spec(options | {"add_models": added or None}, command="resume")
        self.folder.save(setup := extended(self.folder.read(), spec, ModelResolver(spec, self), self))
        return self._execute(setup)

    def _execute(self, setup):
        """The run and its stop, or None after a kill."""
        self.rounds, self._in_flight = 0, []
        try:
            return execute(self.folder, self, {model.name: self for model in setup.models}, self)
        except KilledError:
            self.kill_at = None
            return None

    def wait(self, seconds):
        if self.kill_at is not None and len(self.asked) >= self.kill_at:
            raise KilledError
        return super().wait(seconds)

    def planned(self, jobs):
        self.rounds += any(number > 0 for number in jobs.values()) and "verify" not in jobs
        assert self.rounds < MOST_ROUNDS, "the race never ends"

    def called(self, call):
        self.delivered[call.key] += not call.error and not call.cut_off and call.key.kind != "verify"

    def ask(self, request):
        self.asked.append(request)
        key = request.key
        if failure := self.fault(request):
            return Outcome(Call(key, error=failure, cost=0.0, cost_source="billed"))
        needed = round(TOKENS.get(key.kind, 300) * random.Random(str(key)).lognormvariate(0, self.spread))
        read, written = request.prompt_bytes // 4, min(needed, request.max_tokens)
        call = Call(
            key,
            text=self.say_instead(request)
            or self.server.text(Asked({"model": request.model.model_id, "messages": request.chat}, {}, 0)),
            finish_reason="stop" if written == needed else "length",
            input_tokens=read,
            output_tokens=written,
            latency=written / 300 * self.slowness.get(key.model, 1),
            cost=prices.cost(request.model.price, read, written),
            cost_source="billed",
        )
        self.billed += call.cost
        is_all_thought = 2 * written < needed
        return Outcome(replace(call, text=None, error=overthought(request)) if is_all_thought else call)


def tasks(count):
    return [f"Task {number}?" for number in range(count)]
