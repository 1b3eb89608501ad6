"""Runs the real scheduler against simulated models, in simulated time."""

import random
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from botwell.datasets.rubric import grading_prompt
from botwell.jobs.assignments import with_assignments
from botwell.models import prices
from botwell.providers.base import Outcome, overthought
from botwell.record import (
    OPENROUTER,
    Call,
    Contestant,
    Domain,
    Message,
    Model,
    Price,
    Question,
    Run,
    Settings,
    Setup,
)
from botwell.scheduler.progress import ProgressReporter
from botwell.scheduler.scheduler import Scheduler
from botwell.store.cache import Cache
from botwell.store.journal import Journal, Recorder, read_journal
from tests.simulated import SimulatedWorkers

_SIZES = {"essay": (1000, 15.0), "review": (550, 8.0), "verify": (10, 1.0)}  # tokens and seconds
_BYTES_PER_TOKEN = 4


def panel(count, server=OPENROUTER):
    return [Model(f"m{n}", f"v/m{n}", server, price=Price(1e-6, 2e-6), reasons=False) for n in range(count)]


def setup_of(models, questions, **settings):
    asked = tuple(Question(f"q{n}", (Message("user", f"Question {n}?"),)) for n in range(questions))
    names = tuple(model.name for model in models)
    contestants = tuple(Contestant(name, name) for name in names)
    domains = (Domain("d", "D", grading_prompt=grading_prompt(), questions=asked),)
    return with_assignments(Setup("", tuple(models), contestants, names, domains, (), Settings(**settings)))


class Simulation(ProgressReporter):
    """Is every model's provider, and the watcher. `fault(request, now)` may give a Failure or an Outcome."""

    def __init__(self, setup, fault=lambda request, now: None, *, calls=(), thinking=0, seed=0):
        super().__init__()
        self.setup = setup
        self.fault = fault
        self.calls = tuple(calls)
        self.asked = []  # the time and the request
        self.billed = 0.0
        self.clock = SimulatedWorkers()
        self._thinking = thinking
        self._seed = seed

    def run(self, *later_setups):
        """Later setups are run by the same scheduler, whatever stopped the one before."""
        random.seed(self._seed)  # the jitter of pauses
        providers = {model.name: self for model in self.setup.models}
        with tempfile.TemporaryDirectory() as folder:
            with closing(Journal(path := Path(folder, "journal.jsonl"))) as journal:
                recorder = Recorder(Run(self.setup, self.calls), journal)
                cache = Cache(self.warn, enabled=False)
                scheduler = Scheduler(self.setup, providers, recorder, cache, self, self.clock)
                for setup in (self.setup, *later_setups):
                    scheduler.stop = None
                    scheduler.run(setup)
            self.journal, self._lines = read_journal(path), path.read_bytes().splitlines(keepends=True)
        self.calls, self.stop, self.failed = tuple(recorder.calls), scheduler.stop, scheduler.failed
        self.seconds = self.clock.now()
        return self

    def journal_after(self, lines):
        """The calls that a kill after so many lines would have left."""
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "journal.jsonl")).write_bytes(b"".join(self._lines[:lines]))
            return read_journal(path)

    def replies(self, kind):
        return [c for c in self.calls if c.key.kind == kind and not c.error and not c.cut_off]

    def ask(self, request):
        self.asked.append((self.clock.now(), request))
        fault = self.fault(request, self.clock.now())
        if isinstance(fault, Outcome):
            return fault
        if fault:
            return Outcome(Call(request.key, error=fault, cost=0.0, cost_source="billed"))
        call = self._reply(request)
        self.billed += call.cost
        return Outcome(call)

    def _reply(self, request):
        key, chance = request.key, random.Random(f"{self._seed} {request.key}")
        size, (tokens, seconds) = chance.lognormvariate(0, 0.35), _SIZES[key.kind]
        thought = round(size * self._thinking) if request.needs_text else 0
        needed = thought + round(size * tokens)
        written, read = min(needed, request.max_tokens), request.prompt_bytes // _BYTES_PER_TOKEN
        call = Call(
            key,
            text="the " * (written - thought) + "\n\nGrade: B",
            finish_reason="stop" if written == needed else "length",
            input_tokens=read,
            output_tokens=written,
            latency=size * seconds * written / needed,
            cost=prices.cost(request.model.price, read, written),
            cost_source="billed",
        )
        return call if written > thought else replace(call, text=None, error=overthought(request))
