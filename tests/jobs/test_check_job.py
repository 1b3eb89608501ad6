"""A check is a job: it runs off the scheduler's thread, and its result is saved with its reason."""

import threading
from dataclasses import replace

import pytest

from botwell.analysis.results import analyse
from botwell.grading import checks
from botwell.record import Check, CheckResult, Failure, Run
from botwell.store.folders import open_folder
from tests.driver import THREE
from tests.simulated_run import Simulation, panel, setup_of

CHECKED = (*THREE, "--questions", 2, "--no-cache", "--check")


def checked(expected, questions=2):
    setup = setup_of(panel(3), questions, verify=False)
    return setup.with_questions(lambda question: replace(question, check=Check("contains", expected)))


def answers_of(simulation):
    return analyse(Run(simulation.setup, simulation.calls)).samples.answers


def test_a_failed_check_is_saved_with_its_reason_and_buys_no_review(monkeypatch):
    monkeypatch.setattr(checks, "run_check", lambda *_: CheckResult(False, "it is too short"))
    run = Simulation(checked("the")).run()
    assert {(answer.auto_fail, answer.reason) for answer in answers_of(run)} == {
        ("failed check", "it is too short")
    }
    assert not run.replies("review")


def test_a_check_runs_off_the_schedulers_thread(botwell, monkeypatch):
    threads = []

    def run_check(*_):
        threads.append(threading.current_thread())
        return CheckResult(True, "")

    monkeypatch.setattr(checks, "run_check", run_check)
    botwell(*CHECKED, "contains: answer")
    assert len(threads) == 6
    assert threading.current_thread() not in threads


@pytest.fixture
def broken_check(botwell, monkeypatch):
    """The record of a run whose check raised an exception on every answer."""
    with monkeypatch.context() as patch:
        patch.setattr(checks, "run_check", lambda *_: 1 / 0)
        return open_folder(botwell(*CHECKED, "contains: answer", status=None).folder).read()


def test_a_check_that_raises_leaves_the_answer_unmarked(broken_check):
    answers = analyse(broken_check).samples.answers
    assert {(answer.auto_fail, "ZeroDivisionError" in answer.why_missing) for answer in answers} == {
        (None, True)
    }


def test_once_the_check_is_mended_a_resume_buys_no_answer_again(botwell, server, broken_check):
    assert not botwell("resume").data["partial"]
    assert len(server.calls("essay")) == 6


def test_answers_are_still_checked_once_the_credit_is_spent():
    spent = Failure("spent", "no credit")
    run = Simulation(checked("absent"), lambda request, now: request.key.model == "m2" and spent).run()
    assert run.stop.cause == "spent"
    assert len(run.replies("check")) == len(run.replies("essay")) > 0


@pytest.mark.parametrize("lines", range(2, 62, 5))
def test_a_kill_after_any_line_leaves_each_answer_checked_once(lines):
    kept = Simulation(checked("the")).run().journal_after(lines)
    resumed = Simulation(checked("the"), calls=kept).run()
    assert (len(resumed.replies("check")), len(resumed.replies("review"))) == (6, 12)
