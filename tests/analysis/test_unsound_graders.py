"""Grades that the run knows to be bad stay out of the verdict."""

import random
from dataclasses import replace

import pandas as pd
import pytest

import botwell
from bench.simulate import panel
from botwell.analysis.peer.ranking import peer_scores
from botwell.analysis.peer.soundness import BACKWARDS
from botwell.analysis.results import analyse
from botwell.grading.letters import nearest_letter
from botwell.record import Run
from tests.made_runs import JUDGES, asking, made_run

QUALITY = {"p": 4.0, "q": 3.6, "r": 3.2, "s": 2.8}


def graded(twist, names=QUALITY, judges=JUDGES, noise=0.15):
    """`twist(points, name)` gives the grade of the last judge."""

    def review(question, name, judge):
        points = QUALITY[name] + random.Random(f"{question} {name} {judge}").gauss(0, noise)
        return f"Grade: {nearest_letter(twist(points, name) if judge == judges[-1] else points, split=False)}"

    return made_run(asking(*map(str, range(12))), list(names), lambda *answer: str(answer), review, judges)


def backwards(points, _):
    return 3 * (4.1 - points)


@pytest.mark.parametrize("names", ["pq", "pqr", "pqrs"])
def test_a_judge_that_grades_backwards_does_not_decide(names):
    assert analyse(graded(backwards, names)).recommendation.choice == "p"


@pytest.mark.parametrize("twist", [backwards, lambda *_: 4.0])
def test_the_scores_are_those_of_the_sound_judges_alone(twist):
    results = analyse(graded(twist))
    without = botwell.rank(results.frame[results.frame.grader != "yew"])
    assert [row.score for row in results.ranking.standings] == list(without.score)


def test_one_line_says_whose_grades_are_left_out():
    (line,) = analyse(graded(backwards)).caveats.doubts
    assert line.startswith("yew graded in the opposite order")


def test_rank_leaves_out_the_same_grades():
    results = analyse(graded(backwards))
    assert list(botwell.rank(results.frame).score) == [row.score for row in results.ranking.standings]


def test_two_judges_that_reverse_each_other_give_no_recommendation():
    assert analyse(graded(backwards, judges=JUDGES[:2])).recommendation.choice is None


def test_a_judge_that_alone_sees_one_models_errors_still_counts():
    assert not analyse(graded(lambda points, name: 0.0 if name == "p" else points)).left_out


def test_one_of_three_peers_that_grades_backwards_is_left_out():
    def review(question, name, judge):
        points = QUALITY[name] - random.Random(question + name).random()
        return (
            name != judge and f"Grade: {nearest_letter(6 - points if judge == 'q' else points, split=False)}"
        )

    run = made_run(asking(*map(str, range(12))), "pqr", lambda *answer: str(answer), review, "pqr")
    assert list(analyse(run).left_out) == ["q"]


def test_a_judge_that_guesses_is_doubted():
    chance = random.Random(0)
    assert list(analyse(graded(lambda *_: chance.uniform(1, 4.3))).grader_doubts) == ["yew"]


@pytest.mark.parametrize("noise", [0, 0.15])
@pytest.mark.parametrize("names", ["pqr", "pqrs"])
def test_peers_that_grade_rightly_are_not_doubted(names, noise):
    assert not analyse(graded(lambda points, _: points, names, tuple(names), noise)).grader_doubts


@pytest.mark.parametrize("spread", [0, 0.1, 0.4])
def test_sound_graders_are_seldom_left_out(spread):
    truth = [3.0 + spread * place for place in range(5)]
    runs = (panel(truth, 10, per_answer, seed) for per_answer in (2, None) for seed in range(20))
    assert sum(bool(peer_scores(reviews).graders.left_out) for reviews in runs) <= 1


def test_one_question_seldom_puts_any_of_many_sound_graders_in_doubt():
    truth = [3.2 + 0.02 * place for place in range(17)]
    panels = (panel(truth, 1, seed=seed) for seed in range(40))
    in_letters = (reviews.assign(points=(reviews.points / 0.3).round() * 0.3) for reviews in panels)
    doubted = sum(len(peer_scores(reviews).graders.doubted) for reviews in in_letters)
    assert doubted <= 0.02 * 17 * 40


def test_ties_do_not_make_sound_graders_look_backwards():
    panels = (panel([3.3] * 17, 1, seed=seed) for seed in range(100))
    in_letters = (reviews.assign(points=(reviews.points / 0.3).round() * 0.3) for reviews in panels)
    assert sum(BACKWARDS in peer_scores(reviews).graders.left_out.values() for reviews in in_letters) <= 2


def test_three_peers_who_differ_only_by_noise_are_seldom_called_backwards():
    runs = (
        peer_scores(panel([3.0, 3.3, 3.6], 8, seed=seed).round({"points": 0})).graders for seed in range(100)
    )
    assert sum(BACKWARDS in found.left_out.values() or bool(found.contradictory) for found in runs) <= 2


def test_copies_of_one_question_are_no_further_evidence_against_a_grader():
    once = analyse(graded(backwards, "pq")).frame.query("question == '1'")
    copies = pd.concat(once.assign(question=str(n), cluster="1") for n in range(20))
    assert not peer_scores(copies).graders.left_out


def with_twins(model_id, served):
    """The judge yew praises s, and may be the same model."""
    run = graded(lambda points, name: 4.3 if name == "s" else points)
    models = tuple(replace(m, model_id=model_id) if m.name == "yew" else m for m in run.setup.models)
    calls = tuple(replace(c, served_model=served) if c.key.model in ("yew", "s") else c for c in run.calls)
    return analyse(Run(replace(run.setup, models=models), calls))


@pytest.mark.parametrize(
    ("model_id", "served", "reviews"),
    [("acme/s", None, 24), ("acme/s:free", None, 24), ("acme/yew", "acme/s-1", 24), ("acme/yew", None, 36)],
)
def test_a_twins_grades_are_self_grades(model_id, served, reviews):
    assert {row.model: row.reviews for row in with_twins(model_id, served).ranking.standings}["s"] == reviews
