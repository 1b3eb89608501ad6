"""What the scheduler does with a small budget, in simulated time."""

from collections import Counter
from dataclasses import replace

import pytest

from botwell.providers.base import Outcome
from botwell.record import Call, Failure, Price
from botwell.wording import dollars
from tests.simulated_run import Simulation, panel, setup_of

MODELS = [
    replace(model, price=Price(dear / 5e6, dear / 1e6), reasons=True)
    for model, dear in zip(panel(5), (10, 6, 2, 1, 0.5), strict=True)
]


@pytest.mark.parametrize("seed", range(3))
def test_a_small_budget_is_nearly_used_up_and_evenly(seed):
    run = Simulation(setup_of(MODELS, 20, graders_per_essay=2, budget=0.7), thinking=800, seed=seed).run()
    received = Counter(call.key.author for call in run.replies("review"))
    assert 0.9 * 0.7 < run.billed <= 0.7
    assert run.stop.cause == "budget"
    assert "held" not in str(run.stop)
    assert len(received) == 5
    assert max(received.values()) - min(received.values()) <= 2


@pytest.mark.parametrize("was_sent", [True, False])
def test_only_calls_that_were_sent_are_held_and_the_stop_names_the_sum(was_sent):
    def break_once(request, now):
        call = Call(request.key, error=Failure("transient", "the connection broke"), possibly_billed=was_sent)
        return 0.5 < now < 2 and Outcome(call if was_sent else replace(call, cost=0.0, cost_source="billed"))

    run = Simulation(setup_of(MODELS, 20, graders_per_essay=2, budget=0.7), break_once).run()
    held = sum(call.worst_case for call in run.calls if call.possibly_billed)
    assert any(call.error for call in run.calls)
    assert 0.9 * 0.7 < run.billed + held <= 0.7
    assert (f"{dollars(held, rough=True)} is held" in str(run.stop)) == was_sent == (held > 0)


def test_one_long_answer_does_not_raise_what_is_held_for_short_calls():
    setup = setup_of(panel(3), 1, budget=1)
    long = Call(setup.contestants[0].answer_job("q0").key(), 1, text="Long.", cost=0.6, worst_case=0.7)
    run = Simulation(setup, calls=[long]).run()
    assert {call.key.model for call in run.replies("review")} == {"m0", "m1", "m2"}


def test_after_a_budget_stop_only_the_work_that_is_still_assigned_goes_on():
    setup = setup_of(MODELS, 20, graders_per_essay=2, budget=0.2)
    fewer = replace(
        setup,
        jobs=tuple(job for job in setup.jobs if job.question in ("q0", "q1", "q19")),
        settings=replace(setup.settings, budget=1),
    )
    run = Simulation(setup).run(fewer)
    reviews = Counter(call.key.question for call in run.replies("review"))
    assert not run.stop
    assert reviews["q19"] == 10
    assert "q18" not in reviews
    assert run.progress("review")[:2] == (reviews.total(), reviews.total())
