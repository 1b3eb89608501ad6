"""Races with any options, faults, kills and budgets, through the real engine in simulated time."""

import random
from collections import Counter
from pathlib import Path

import pytest

from botwell.analysis.collect import NOT_ASKED
from botwell.analysis.results import analyse
from botwell.errors import InputError
from botwell.record import Failure
from tests.race_world import World, tasks
from tests.standin import NAMES, entry

pytestmark = pytest.mark.usefixtures("botwell")


def random_options(chance, server):
    models = NAMES[: chance.choice([3, 3, 4, 6])]
    rates = [chance.choice([0, 1, 1, 1, 3, 10]) for _ in NAMES]
    server.catalog = [
        entry(f"v{n % 4}/{name}", str(rates[n] * 1e-6), str(rates[n] * 2e-6)) for n, name in enumerate(NAMES)
    ]
    server.quality = {name: chance.choice([3.7, 3.7, 3.5, 2.5]) for name in NAMES}
    prompts = tasks(chance.choice([1, 2, 30, 30]))
    rows = (
        f"{prompt},# An answer Its quality is 3.6 by design. That concludes it." for prompt in prompts[::2]
    )
    Path("app.csv").write_text("\n".join(["prompt,answer", *rows]))
    Path("a.txt").write_text("Be kind.")
    Path("b.txt").write_text("Be brief.")
    own = {"prompts": prompts}
    source = chance.choice(
        [
            *(own, own, own | {"answers": "app.csv"}, own | {"check": "contains: never"}),
            *({"task": "Poems", "questions": 25}, {"domain": ["pol_sci_1", "math_1"]}),
        ]
    )
    extras = [
        *({"system": ["a.txt", "b.txt"]}, {"judges": NAMES[7:]}, {"judges": NAMES[8:]}, {"graders": "all"}),
        *({"audit": True}, {"quotient": "paper"}, {"quotient": "equal"}, {"baseline": "birch"}),
        *({"max_tokens": 8000}, {"skip_verification": True}, {"concurrency": 2}),
    ]
    options = {"models": models, "budget": chance.choice([0.1, 0.2, 0.4])} | source
    for extra in chance.sample(extras, chance.randrange(4)):
        options |= extra
    if "system" in options and "baseline" in options:
        options["baseline"] += "+a"
    return options


def random_fault(chance, world):
    victim, kinds = chance.choice(NAMES[:4]), chance.choice([("essay",), ("review",), ("verify", "essay")])
    down_at = chance.uniform(0, 30)
    lasting = chance.choice(
        [Failure("gone", "gone", 404), Failure("refused", "no"), Failure("rejected", "no")]
    )
    return chance.choice(
        [
            lambda request: None,
            lambda request: down_at < world.now() < down_at + 120 and Failure("transient", "failed", 502),
            lambda request: chance.random() < 0.05 and Failure("transient", "failed", 500),
            lambda request: request.key.model == victim and request.key.kind in kinds and lasting,
        ]
    )


@pytest.mark.parametrize("seed", range(30))
def test_any_race_ends_within_its_budget_and_pays_for_nothing_twice(server, seed):
    chance = random.Random(seed)
    options = random_options(chance, server)
    world = World(server, spread=chance.choice([0, 0.4, 1]))
    world.fault = random_fault(chance, world)
    world.kill_at = chance.choice([None, chance.randrange(1, 150)])
    try:
        run, stop = world.start_race(**options) or world.resume()
    except InputError as error:
        assert "--budget" in str(error)
        assert not world.asked
        return
    assert world.billed <= options["budget"]
    is_judged = {c.key.author for c in run.calls if c.letter} >= set(run.setup.authors)
    assert not (stop and stop.cause == "budget" and is_judged and len(run.setup.assignments) > 3), stop
    assert stop or NOT_ASKED not in str(analyse(run).caveats.missing)

    added = chance.choice([(), ("ginkgo",)])
    run, stop = world.resume(*added, budget=2 * options["budget"]) or world.resume()
    assert world.billed <= 2 * options["budget"]
    assert max(world.delivered.values()) <= 1
    assert stop or not added or any(call.key.author.startswith("ginkgo") for call in run.calls)
    assert stop or NOT_ASKED not in str(analyse(run).caveats.missing)


@pytest.fixture
def tight_race(server):
    """What is left pays for a question as expected, long after it has stopped covering one call's worst case."""
    server.quality = dict.fromkeys(NAMES, 3.5)
    world = World(server)
    return world, *world.start_race(
        models=NAMES[:4], prompts=tasks(100), budget=0.3, max_tokens=30_000, audit=True
    )


def test_a_race_that_cannot_hold_back_another_call_ends_whole_until_it_gets_more_money(tight_race):
    world, run, stop = tight_race
    assert stop is None
    assert not analyse(run).caveats.missing
    assert run.setup.rounds[-1].ending == "budget"
    assert world.resume() == (run, None)
    further, stop = world.resume(budget=0.45)
    assert stop is None
    assert len(further.setup.assignments) > len(run.setup.assignments)


def test_a_newcomer_that_the_budget_cannot_ask_waits_for_more_money(tight_race):
    world, *_ = tight_race
    assert world.resume("hazel")[1].cause == "budget"
    run, stop = world.resume(budget=0.6)
    assert stop is None
    assert "hazel" in [standing.model for standing in analyse(run).ranking.standings]


def test_answers_whose_graders_are_dead_get_others(server):
    rates = {"a/alder": 1, "b/birch": 1, "c/cedar": 1, "a/damson": 5, "b/elm": 5, "c/fir": 5}
    server.catalog = [entry(name, str(rate * 1e-7), str(rate * 2e-7)) for name, rate in rates.items()]
    world = World(server, lambda request: request.key.model in NAMES[:2] and Failure("gone", "gone", 404))
    run, stop = world.start_race(models=NAMES[:6], prompts=tasks(3))
    grades = Counter((call.key.question, call.key.author) for call in run.calls if call.letter)
    assert stop is None
    assert len(grades) == 3 * 4
    assert min(grades.values()) == 2


def test_a_race_goes_on_after_answers_that_were_cut_at_the_last_limit(server):
    server.quality = dict.fromkeys(NAMES, 3.5)
    run, stop = World(server).start_race(models=NAMES[:4], prompts=tasks(12), max_tokens=600)
    assert stop is None
    assert len(run.setup.assignments) == 12
