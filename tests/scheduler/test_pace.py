"""The scheduler's order and concurrency. These tests wait on events, and time nothing."""

import threading
from itertools import groupby

import pytest

from botwell.record import IN_PROCESS
from botwell.scheduler import queues
from botwell.scheduler.queues import FreeLimiter, Limiter
from tests.driver import FOUR, THREE
from tests.simulated_run import Simulation, panel, setup_of
from tests.standin import NAMES, entry, error


def test_answers_are_graded_as_they_arrive_and_domains_overlap(botwell, server):
    others_done = threading.Event()
    released = []

    def script(asked):
        if len(server.calls("review")) == 8:  # all but those of alder's two answers
            others_done.set()
        if (asked.kind, asked.name) == ("essay", "alder"):
            released.append(others_done.wait(20))

    server.script = script
    botwell(*THREE, "--domain", "pol_sci_1", "pol_sci_2")
    assert released == [True, True]


def test_a_throttled_model_holds_up_no_other(botwell, server):
    is_early = lambda asked: asked.name == "alder" and len(server.calls("review")) < 6  # noqa: E731
    server.script = lambda asked: is_early(asked) and error(429, headers={"Retry-After": 0.1})
    run = botwell(*FOUR, "--concurrency", 1, "--max-retries", 100)
    assert len(run.grades) == 12
    assert server.calls("essay", "alder")[0].at > server.calls("review")[5].at


def test_the_slowest_grader_starts_first_within_the_ceiling(botwell, server):
    server.script = lambda asked: server.answer(
        asked, delay=0.3 * ((asked.kind, asked.name) == ("essay", "cedar"))
    )
    botwell(*FOUR, "--concurrency", 1)
    assert [asked.name for asked in server.calls("review")[:3]] == ["cedar"] * 3
    assert server.peak["all"] == 1


@pytest.mark.parametrize(
    ("address", "concurrency"),
    [(IN_PROCESS, None), ("http://127.0.0.1:9/v1", None), ("http://127.0.0.1:9/v1", 3)],
)
def test_a_server_that_swaps_models_gets_each_models_calls_together(address, concurrency):
    run = Simulation(setup_of(panel(4, address), 6, concurrency=concurrency)).run()
    loads = list(groupby(request.key.model for _, request in run.asked))
    # To verify, to answer and to grade. Calls that overlap leave a few reviews for one more turn.
    assert len(run.replies("review")) == 72
    assert len(loads) <= 4 * (4 if concurrency else 3)


def test_concurrency_falls_to_what_a_model_allows(botwell, server):
    def script(asked):
        is_over = asked.name == "alder" and server.in_flight["alder"] > 2
        return error(429) if is_over else server.answer(asked, delay=0.03)

    server.script = script
    run = botwell("--models", *NAMES, "--questions", 4, "--max-retries", 1)
    assert not run.data["partial"]
    assert 32 < len(server.calls("review", "alder")) < 32 * 2.5


def test_concurrency_falls_for_the_account_on_the_temporary_402(botwell, server):
    crowded = error(402, headers={"Retry-After": 0.02}, limit_source="openrouter_in_flight_budget")
    server.script = lambda asked: crowded if server.in_flight["all"] > 4 else server.answer(asked, delay=0.02)
    assert len(botwell("--models", *NAMES).grades) == 72
    assert 90 < len(server.asked) < 180


def test_a_gate_backs_off_once_for_a_burst_and_recovers():
    limiter = Limiter(16, 64)
    for _ in range(16):
        limiter.enter(now=0)
    for _ in range(3):
        limiter.leave(now=1, succeeded=False)
        limiter.push_back(sent_at=0, now=1, pause=5)
    assert limiter.limit == 8
    for _ in range(13):
        limiter.leave(now=2, succeeded=True)
    assert limiter.limit > 14
    assert limiter.opens_at() == 6


def test_free_models_share_twenty_calls_a_minute():
    limiter = FreeLimiter()
    for second in range(20):
        assert limiter.opens_at() <= second
        limiter.enter(second)
        limiter.leave(second, succeeded=True)
    assert limiter.opens_at() >= 60


def test_a_run_of_free_models_is_paced(botwell, server, monkeypatch):
    monkeypatch.setattr(queues, "FREE_CALLS", 5)
    monkeypatch.setattr(queues, "FREE_SECONDS", 0.3)
    server.catalog = [entry(f"v/{name}:free", "0", "0") for name in NAMES[:3]]
    sent = sorted(call["sent_at"] for call in botwell("--free").data["record"]["calls"])
    assert len(sent) == 12
    assert all(later - earlier > 0.25 for earlier, later in zip(sent, sent[5:], strict=False))
