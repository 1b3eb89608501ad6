"""Faults that last for minutes, in simulated time: outages, rate limits, and models that fail alone."""

import random
from collections import Counter, deque
from dataclasses import replace

import pytest

from botwell.providers.base import Outcome
from botwell.record import Call, Failure
from tests.driver import FOUR, THREE
from tests.simulated_run import Simulation, panel, setup_of
from tests.standin import error

BROKEN = Failure("transient", "internal error", 500)
OVERLOADED = Failure("busy", "overloaded", 503)
THROTTLED = Failure("busy", "slow down", 429)
REFUSED = Failure("down", "cannot connect")
LOADING = Failure("down", "Loading model", 503)
OUTAGES = [Failure("transient", "bad gateway", 502), OVERLOADED, REFUSED, LOADING]
LOCAL, ELSEWHERE = "http://127.0.0.1:9/v1", "http://127.0.0.2:9/v1"
RUN = setup_of(panel(6), 4, graders_per_essay=3)
REVIEWS = 6 * 4 * 3


def during(start, seconds, failure):
    return lambda request, now: start <= now < start + seconds and failure


def only(model, failure, kinds=("essay", "review")):
    return lambda request, now: request.key.model == model and request.key.kind in kinds and failure


def is_whole(run, reviews=REVIEWS):
    """Every grade is there, none was paid for twice, and no model was blamed."""
    paid = Counter(call.key for call in run.replies("review"))
    return (len(paid), paid.total(), run.stop, run.failed) == (reviews, reviews, None, set())


@pytest.mark.parametrize("failure", [*OUTAGES, THROTTLED], ids=str)
@pytest.mark.parametrize("seconds", [10, 120, 560])
def test_an_outage_is_waited_out(failure, seconds):
    run = Simulation(RUN, during(12, seconds, failure)).run()
    assert is_whole(run)
    assert run.seconds < seconds + 100
    assert not any(call.error.final for call in run.calls if call.error)
    assert len(run.warnings) == 1 or (failure == THROTTLED and seconds <= 120)


def test_an_outage_costs_no_attempt_wherever_it_falls():
    for seed in range(40):
        chance = random.Random(seed)
        setup = setup_of(panel(4), 2, attempts=1, concurrency=chance.choice([1, 3, None]))
        outage = during(chance.uniform(0.5, 25), chance.uniform(3, 200), chance.choice(OUTAGES))
        assert is_whole(Simulation(setup, outage, seed=seed).run(), 24), seed


def test_a_server_that_swallows_calls_is_waited_out():
    def swallow(request, now):
        lost = Call(request.key, error=Failure("timeout", "no reply"), latency=request.timeout)
        return 12 < now < 400 and Outcome(replace(lost, possibly_billed=True))

    assert is_whole(Simulation(setup_of(panel(4), 2, timeout=60, attempts=1), swallow).run(), 24)


@pytest.mark.parametrize("failure", OUTAGES, ids=str)
def test_after_ten_minutes_the_run_stops_and_a_resume_buys_only_the_rest(failure):
    run = Simulation(RUN, during(12, 10_000, failure)).run()
    assert run.stop.cause == "outage"
    assert not run.failed
    assert 600 < run.seconds < 660
    assert sum(now > 20 for now, _ in run.asked) < 50
    assert is_whole(Simulation(RUN, calls=run.calls).run())


def test_other_servers_finish_their_work_during_an_outage():
    models = [*panel(5)[:3], *panel(5, ELSEWHERE)[3:]]
    fault = lambda request, now: request.model.server == ELSEWHERE and now > 0.5 and REFUSED  # noqa: E731
    run = Simulation(setup_of(models, 2), fault).run()
    assert run.stop.cause == "outage"
    assert ELSEWHERE in str(run.stop)
    assert not run.failed
    assert len(run.replies("review")) == 2 * 3 * 2


def test_a_server_that_is_loading_at_the_start_is_waited_for():
    assert is_whole(Simulation(setup_of(panel(3, LOCAL), 1), during(0, 300, LOADING)).run(), 6)


def test_one_model_that_is_loading_while_others_serve_is_waited_for():
    fault = lambda request, now: request.key.model == "m0" and now < 80 and LOADING  # noqa: E731
    assert is_whole(Simulation(RUN, fault).run())


def test_a_server_that_never_took_a_connection_is_reported_within_seconds():
    run = Simulation(RUN, during(0, 10_000, REFUSED)).run()
    assert run.stop.cause == "too_few"
    assert run.seconds < 10


def test_a_resume_that_cannot_connect_stops_within_seconds_and_blames_no_model():
    calls = Simulation(RUN, during(12, 10_000, REFUSED)).run().calls
    run = Simulation(RUN, during(0, 10_000, REFUSED), calls=calls).run()
    assert run.stop.cause == "outage"
    assert not run.failed
    assert run.seconds < 10


@pytest.mark.parametrize("failure", [BROKEN, OVERLOADED], ids=str)
def test_a_model_that_fails_alone_is_given_up_promptly_also_with_the_last_work(failure):
    run = Simulation(RUN, only("m0", failure, ("verify", "essay", "review"))).run()
    assert run.failed == {"m0"}
    assert not run.stop
    assert len(run.warnings) == 1
    run = Simulation(RUN, only("m0", failure, ("verify", "essay", "review")), calls=run.calls).run()
    assert run.failed == {"m0"}
    assert not run.stop
    assert len(run.warnings) == 1
    assert run.seconds < 15

    run = Simulation(RUN, only("m0", failure)).run()
    assert run.failed == {"m0"}
    assert run.seconds < 100
    assert any(call.error and call.error.final for call in run.journal)
    assert run.journal == tuple(sorted(run.calls, key=lambda call: call.number))


def test_a_probe_that_is_turned_down_still_shows_that_the_server_is_up():
    def fault(request, now):
        if request.key.model == "m0" and now > 0.5:
            return BROKEN
        return request.max_tokens < 1024 and Failure("rejected", "the limit is too low", 400)

    run = Simulation(RUN, fault).run()
    assert run.failed == {"m0"}
    assert len(run.warnings) == 1
    assert not run.stop
    assert run.seconds < 100


def test_several_broken_models_are_no_outage():
    run = Simulation(RUN, lambda request, now: request.key.model < "m4" and now > 0.5 and BROKEN).run()
    assert run.failed == {"m0", "m1", "m2", "m3"}
    assert run.seconds < 90


def per_minute(calls, group):
    accepted = {}

    def limit(request, now):
        times = accepted.setdefault(group(request), deque(maxlen=calls))
        return THROTTLED if len(times) == calls and now - times[0] < 60 else times.append(now)

    return limit


def steady(seconds):
    last = [-seconds]
    return lambda request, now: THROTTLED if now - last[-1] < seconds else last.append(now)


@pytest.mark.parametrize(
    ("limit", "least_seconds"),
    [
        (lambda: per_minute(30, lambda request: "the account"), 360),
        (lambda: per_minute(5, lambda request: request.key.model), 480),
        (lambda: steady(2), 410),
    ],
)
@pytest.mark.parametrize("attempts", [1, 3])
def test_a_rate_limit_without_retry_after_loses_no_grade(limit, least_seconds, attempts):
    run = Simulation(setup_of(panel(5), 8, attempts=attempts), limit()).run()
    assert is_whole(run, 160)
    assert least_seconds <= run.seconds < 3 * least_seconds


def test_a_model_that_is_throttled_for_ever_is_given_up():
    run = Simulation(RUN, only("m0", THROTTLED)).run()
    assert run.failed == {"m0"}
    assert not run.stop
    assert run.seconds < 300


@pytest.mark.parametrize(("failure", "cause"), [(BROKEN, "faults"), (Failure("rejected", "no", 400), None)])
def test_losing_most_grades_stops_the_run_only_where_a_resume_could_mend_it(failure, cause):
    run = Simulation(RUN, lambda request, now: request.key.kind == "review" and failure).run()
    assert (run.stop and run.stop.cause) == cause


def test_probes_are_journalled_and_cost_next_to_nothing_even_if_billed():
    def drop(request, now):
        broke = Call(request.key, error=Failure("transient", "the connection broke"), possibly_billed=True)
        return 12 < now < 500 and Outcome(broke)

    run = Simulation(setup_of(panel(6), 4, graders_per_essay=3, budget=1), drop).run()
    probes = [call for call in run.journal if call.key.kind == "verify" and call.error]
    assert is_whole(run)
    assert len(run.journal) == len(run.asked)
    assert len(probes) > 20
    assert 0 < sum(call.worst_case for call in probes) < 0.01


def test_a_short_outage_calls_on_no_other_graders(botwell, server):
    def script(asked):
        has_begun = len(server.calls("review")) > 5
        return has_begun and len(server.calls("verify")) < 6 + 4 and error(502)

    server.script = script
    run = botwell("--models", "elm", "fir", *FOUR[1:], "--questions", 2, "--graders", 3)
    assert not run.data["partial"]
    assert run.said.count("is not answering") == 1
    assert sum(c["key"]["kind"] == "review" and "error" not in c for c in run.data["record"]["calls"]) == 36
    assert "remaining work" not in run.said


def test_a_lasting_outage_exits_resumably(botwell, server):
    server.script = lambda asked: bool(server.calls("review")) and error(503)
    run = botwell(*THREE, status=3)
    assert "Waiting for it for up to 10 minutes" in run.said
    assert "remaining work" not in run.said
    server.script = lambda asked: None
    assert len(botwell("resume").grades) == 6


def test_a_run_that_lost_most_grades_exits_resumably(botwell, server):
    server.script = lambda asked: asked.kind == "review" and asked.name != "alder" and error(500)
    assert "most grades were lost" in botwell(*FOUR, status=3).said.lower()
