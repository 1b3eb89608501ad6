"""A job whose steps go to different models, and replies that our own code fails to read."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from botwell.analysis.results import analyse
from botwell.jobs.kinds import KINDS
from botwell.jobs.kinds.answer import Answering
from botwell.jobs.kinds.base import Step
from botwell.providers.base import Outcome
from botwell.record import Call, Failure, Message, Price, Run, ToolCall
from botwell.scheduler.forecast import estimate
from botwell.store.folders import open_folder
from tests.driver import THREE
from tests.simulated_run import Simulation, panel, setup_of

PARTNER = replace(panel(4)[3], price=Price(5e-6, 10e-6))


class Dialogue(Answering):
    """The contestant speaks three times, and a partner twice in between."""

    def script(self, run, job):
        said = run.questions[job.question].messages
        for model in (job.model, PARTNER.name, job.model, PARTNER.name, job.model):
            reply = yield Step(model, said)
            said = (*said, Message("user", reply.message.text))


@pytest.fixture(autouse=True)
def dialogues(request, monkeypatch):
    if "botwell" not in request.fixturenames:
        monkeypatch.setitem(KINDS, "essay", Dialogue())


def talking(questions=2, **settings):
    setup = setup_of(panel(3), questions, verify=False, **settings)
    return replace(setup, models=(*setup.models, PARTNER))


def asked(run):
    return Counter((request.key, request.model.name) for _, request in run.asked)


def test_each_step_goes_to_its_own_model():
    run = Simulation(talking(1)).run()
    steps = [
        request.model.name for _, request in run.asked if request.key.author == request.key.model == "m0"
    ]
    assert steps == ["m0", "m3", "m0", "m3", "m0"]


def test_the_forecast_counts_each_models_calls():
    made = Counter(call.model for call in Simulation(talking()).run().calls)
    assert {row.model.name: row.calls for row in estimate(Run(talking(), ())).models} == made


def test_the_forecast_is_near_the_bill():
    expected = estimate(Run(talking(10), ())).known_cost[1]
    assert Simulation(talking(10)).run().billed == pytest.approx(expected, rel=0.15)


def test_an_answer_costs_the_sum_of_its_own_steps():
    run = Simulation(talking(1)).run()
    own = sum(call.cost for call in run.replies("essay") if call.model == "m0")
    assert analyse(Run(run.setup, run.calls)).spending.per_answer["m0"] == pytest.approx(own)


def test_the_partner_is_billed_for_its_steps():
    run = Simulation(talking(1)).run()
    partner = sum(call.cost for call in run.calls if call.model == PARTNER.name)
    assert analyse(Run(run.setup, run.calls)).spending.by_model["user", "m3"].cost == pytest.approx(partner)


def test_an_answer_whose_partner_failed_is_missing_and_no_f():
    run = Simulation(
        talking(1), lambda request, now: request.model == PARTNER and Failure("refused", "no")
    ).run()
    assert all(answer.why_missing for answer in analyse(Run(run.setup, run.calls)).samples.answers)


@pytest.mark.parametrize("budget", [0.05, 0.3, 0.6])
def test_a_budget_holds(budget):
    assert Simulation(talking(10, budget=budget)).run().billed <= budget


def test_a_budget_finishes_the_first_questions_before_it_starts_all():
    run = Simulation(talking(10, budget=0.6)).run()
    assert {"q0", "q1"} <= {call.key.question for call in run.replies("review")}


@pytest.mark.parametrize("lines", [3, 11, 20, 37, 60, 91])
def test_a_kill_after_any_line_of_the_journal_repeats_only_the_calls_in_flight(lines):
    whole = Simulation(talking()).run()
    kept = whole.journal_after(lines)
    replied = Counter((call.key, call.model) for call in kept if not call.error)
    assert asked(Simulation(talking(), calls=kept).run()) == asked(whole) - replied


def test_a_reply_that_was_saved_but_not_read_is_read_by_a_resume():
    whole = Simulation(talking(1)).run()
    unread = [replace(call, assessment="unread") for call in whole.calls]
    assert Counter(Simulation(talking(1), calls=unread).run().calls) == Counter(whole.calls)


def test_a_tool_call_is_saved_as_one():
    def calls_a_tool(request, now):
        return request.key.kind == "essay" and Outcome(
            Call(request.key, tool_calls=(ToolCall("find", "{}", "1"),))
        )

    (first, *_) = Simulation(talking(1), calls_a_tool).run().journal
    assert first.message.as_chat()["tool_calls"][0]["function"] == {"name": "find", "arguments": "{}"}


@pytest.fixture
def broken_reading(botwell, monkeypatch):
    """The folder of a run in which reading each answer raised an error."""
    with monkeypatch.context() as patch:
        patch.setattr(Answering, "assess", lambda *_: 1 / 0)
        return Path(botwell(*THREE, "--no-cache", status=1).folder)


def test_a_fault_of_ours_loses_no_reply(botwell, broken_reading):
    assert sum("An answer" in (call.text or "") for call in open_folder(broken_reading).read().calls) == 3


def test_a_fault_of_ours_is_named_in_the_reports(botwell, broken_reading):
    assert "saved, but botwell could not read it" in (broken_reading / "summary_report.md").read_text()


def test_once_it_is_mended_no_answer_is_bought_again(botwell, server, broken_reading):
    assert (len(botwell("resume").grades), len(server.calls("essay"))) == (6, 3)
