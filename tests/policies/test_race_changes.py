"""A race whose field changes: newcomers, contestants and graders that fail, and what its rounds record of them."""

from collections import Counter

import pytest

from botwell.analysis.results import analyse
from botwell.record import Failure
from tests.race_world import World, tasks
from tests.standin import NAMES, entry

pytestmark = pytest.mark.usefixtures("botwell")

GONE, REJECTED = Failure("gone", "gone", 404), Failure("rejected", "bad request", 400)
JUDGES = ["ginkgo", "hazel", "ironwood"]


@pytest.fixture
def world(server):
    """Two that no race can tell apart, and poor others."""
    server.quality = dict.fromkeys(NAMES, 2.5) | {"alder": 3.5, "birch": 3.5}
    return World(server)


def answered(run):
    return Counter(answer.author for answer in analyse(run).samples.answers if answer.call)


def finished_race(world, questions=40, **options):
    run, _ = world.start_race(models=NAMES[:3], prompts=tasks(questions), no_explain=True, **options)
    world.asked.clear()
    return run


def test_a_newcomer_that_could_win_catches_up_on_all_that_the_contenders_answered(world, server):
    finished_race(world)
    server.quality["fir"] = 3.5
    run, _ = world.resume("fir")
    assert answered(run)["fir"] == 40


@pytest.mark.parametrize(("quality", "asked", "ending"), [(2.0, 8, "all_asked"), (4.3, 32, "decided")])
def test_a_newcomer_is_asked_no_more_once_its_place_is_clear(world, server, quality, asked, ending):
    finished_race(world)
    server.quality["fir"] = quality
    run, _ = world.resume("fir")
    assert (answered(run)["fir"], run.setup.rounds[-1].ending) == (asked, ending)


def test_a_newcomer_that_fell_behind_is_recorded_with_its_own_count(world):
    finished_race(world)
    end = world.resume("fir")[0].setup.rounds[-1]
    assert (end.left, end.answered) == ({"fir": "behind"}, {"fir": 8})


def test_only_the_newcomer_is_paid_for_until_another_resume(world, server):
    asked = len(finished_race(world, 200, budget=0.15).setup.assignments)
    server.quality["fir"] = 3.5
    run, _ = world.resume("fir", budget=0.4)
    assert {request.key.author for request in world.asked if request.key.kind != "verify"} == {"fir"}
    assert (answered(run)["fir"], run.setup.rounds[-1].ending) == (asked, "caught_up")
    assert len(world.resume()[0].setup.assignments) > asked


def test_a_newcomer_goes_on_catching_up_after_a_kill(world, server):
    finished_race(world)
    server.quality["fir"], world.kill_at = 3.5, 40
    assert world.resume("fir") is None
    assert answered(world.resume()[0])["fir"] == 40


def test_a_newcomer_with_more_questions_races_on_at_once(world, server):
    world.start_race(models=NAMES[:3], prompts=tasks(30), questions=10)
    server.quality["fir"] = 3.5
    assert answered(world.resume("fir", questions=30)[0])["fir"] == 30


@pytest.mark.parametrize("failure", [GONE, REJECTED])
def test_one_that_failed_in_the_first_round_and_works_again_races_on(world, server, failure):
    server.quality["cedar"] = 3.5
    world.fault = lambda request: request.key.kind == "essay" and request.key.model == "cedar" and failure
    before = finished_race(world, 20, judges=JUDGES)
    assert [each.left for each in before.setup.rounds if each.left] == [{"cedar": "failed"}]
    world.fault = lambda request: None
    run, _ = world.resume()
    assert answered(run)["cedar"] == 20
    assert [each.returned for each in run.setup.rounds if each.returned] == [("cedar",)]


@pytest.fixture
def leader_fails(world, server):
    """After the first round, in a race that then spends its budget."""
    server.quality |= {"alder": 3.7, "cedar": 3.5}
    first = set()

    def fault(request):
        first.update(() if first else world.folder.read().setup.assignments)
        return request.key.model == "alder" and request.key.question not in ("", *first) and GONE

    world.fault = fault
    return finished_race(world, 200, budget=0.3)


def test_money_is_kept_to_make_failures_good(world, leader_fails):
    assert leader_fails.setup.rounds[-1].ending == "budget"
    assert "alder" in analyse(leader_fails).ranking.lacking
    world.fault = lambda request: None
    run, stop = world.resume()
    assert (stop, analyse(run).caveats.missing) == (None, ())
    assert set(run.setup.jobs) == set(leader_fails.setup.jobs)


def test_failures_stay_where_no_money_is_left_for_them(world, leader_fails):
    world.fault = lambda request: None
    run, stop = world.resume(budget=world.billed + 0.0001)
    assert stop.cause == "budget"
    assert run.setup.jobs_of("essay") == leader_fails.setup.jobs_of("essay")
    assert "alder" in analyse(run).ranking.lacking


def rejects_reviews(graders, after=0):
    seen = Counter()

    def fault(request):
        seen[request.key.kind] += 1
        return (
            request.key.kind == "review"
            and seen["review"] > after
            and request.key.model in graders
            and REJECTED
        )

    return fault


@pytest.mark.parametrize("after", [0, 48])
def test_a_grader_that_rejects_every_review_is_replaced(world, after):
    world.fault = rejects_reviews({"hazel"}, after)
    run = finished_race(world, 60, judges=JUDGES)
    assert "hazel" not in [each.graders for each in run.setup.rounds if each.action == "ask"][-1]
    grades = Counter((call.key.question, call.key.author) for call in run.calls if call.letter)
    assert min(grades[job.question, job.author] for job in run.setup.jobs_of("essay")) >= 2


@pytest.mark.parametrize(("after", "rounds"), [(0, 1), (48, 2)])
def test_no_more_answers_are_bought_once_every_grader_rejects_its_reviews(world, after, rounds):
    world.fault = rejects_reviews(JUDGES, after)
    run = finished_race(world, 60, judges=JUDGES)
    assert sum(each.action == "ask" for each in run.setup.rounds) == rounds
    assert run.setup.rounds[-1].ending == "no_graders"


def test_a_race_goes_on_once_its_graders_work_again(world):
    world.fault = rejects_reviews(JUDGES)
    finished_race(world, 20, judges=JUDGES)
    world.fault = lambda request: None
    assert analyse(world.resume()[0]).ranking.questions == 20


def test_a_round_that_the_budget_cut_counts_what_was_asked(world):
    run = finished_race(world, 100, budget=0.3, max_tokens=30_000)
    assert sum(each.new_questions for each in run.setup.rounds) == len(run.setup.assignments)


@pytest.mark.parametrize("limit", [{"max_latency": 10}, {"max_cost": 3}])
@pytest.mark.parametrize("baseline", [None, "cedar"])
def test_the_best_leaves_once_it_clearly_breaks_a_limit_and_the_rest_race_on(world, server, limit, baseline):
    server.quality["cedar"], world.slowness["cedar"] = 4.3, 5
    server.catalog[2] = entry("zenith/cedar", "0.000002", "0.000005")
    run = finished_race(world, 60, judges=JUDGES, baseline=baseline, **limit)
    assert [each.left for each in run.setup.rounds if each.left] == [{"cedar": "over_limit"}]
    assert answered(run)["alder"] == answered(run)["birch"] > answered(run)["cedar"]


def test_a_race_is_decided_among_those_within_the_limits(world, server):
    server.quality |= {"cedar": 4.3, "birch": 2.5}
    world.slowness["cedar"] = 5
    run = finished_race(world, max_latency=10)
    assert (run.setup.rounds[-1].ending, analyse(run).recommendation.choice) == ("decided", "alder")


def test_the_only_one_within_the_limits_still_gets_its_twenty_answers(world):
    world.slowness = {"alder": 5, "cedar": 5}
    run = finished_race(world, max_latency=10)
    assert (run.setup.rounds[-1].ending, len(run.setup.assignments)) == ("limits", 20)


def test_a_looser_limit_brings_a_contestant_back(world, server):
    server.quality["cedar"], world.slowness["cedar"] = 3.5, 5
    finished_race(world, 20, max_latency=10)
    assert answered(world.resume(max_latency=20)[0])["cedar"] == 20


def test_a_race_buys_no_more_once_its_graders_have_failed_the_audit(world):
    world.say_instead = lambda request: request.key.kind in ("review", "audit") and "Grade: B"
    run = finished_race(world, 100, audit=True)
    assert (run.setup.rounds[-1].ending, len(run.setup.assignments)) == ("no_graders", 8)


def test_a_race_that_checks_have_come_to_decide_buys_no_more_reviews(world):
    world.say_instead = lambda request: request.key.kind in ("review", "audit") and "Grade: B"
    run = finished_race(world, 30, audit=True, check="contains: quality")
    assert len({job.question for job in run.setup.jobs_of("review")}) == 8 < len(run.setup.assignments)


def test_a_race_ends_once_none_can_be_good_enough(world, server):
    server.quality = dict.fromkeys(NAMES, 1.0)
    assert len(finished_race(world, 100).setup.assignments) == 8
