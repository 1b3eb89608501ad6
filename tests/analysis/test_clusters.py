"""Copies of a prompt, and other questions of one cluster, are one question's worth of evidence."""

import json
import shutil
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import botwell as api
from bench.simulate import clustered_panel, panel
from botwell.analysis.comparison import more_questions
from botwell.analysis.graders import grader_figures
from botwell.analysis.peer.ranking import peer_scores
from botwell.analysis.results import analyse
from tests.driver import THREE
from tests.made_runs import asking, made_run

GRADES = {"ash": ["A", "A", "B"], "elm": ["B", "B+", "B"]}


def copied(reviews, times):
    """`times` has a number for each question."""
    copies = [
        rows.assign(question=f"{question}.{copy}", cluster=question)
        for (question, rows), number in zip(reviews.groupby("question"), times, strict=True)
        for copy in range(number)
    ]
    return pd.concat(copies, ignore_index=True)


def results_of(questions, answer=lambda question, name: f"{name} on {question}"):
    """The questions take the three grades in turn."""
    return analyse(
        made_run(questions, GRADES, answer, lambda q, name, _: f"Grade: {GRADES[name][(int(q) - 1) % 3]}")
    )


def width(ranking):
    difference = ranking.difference("m0", "m1")
    return difference.high - difference.low


@pytest.mark.parametrize("seed", range(12))
def test_exact_copies_give_the_figures_of_the_originals(seed):
    chance = np.random.default_rng(seed)
    questions = int(chance.integers(1, 7))
    reviews = panel([3.0, 3.1, 3.3, 3.2, 2.9], questions, (None, 2, 3)[seed % 3], seed, uneven=True)
    copies = copied(reviews, chance.integers(1, 12, questions))
    alone, together = (api.rank(table).drop(columns=["reviews", "note"]) for table in (reviews, copies))
    pd.testing.assert_frame_equal(together, alone, atol=1e-3)
    assert more_questions(peer_scores(copies)) == more_questions(peer_scores(reviews))


def test_copies_that_are_graded_afresh_narrow_an_interval_no_more_than_their_grades_justify():
    """The limit is the interval of the same answers with as many grades, each from a grader of its own."""
    ratios = []
    for seed in range(30):
        copies = clustered_panel([3.0] * 4, 5, 6, None, seed, within=0.0)
        more_graders = copies.assign(grader=copies.grader + copies.question.str[-2:], question=copies.cluster)
        ratios.append(width(peer_scores(copies)) / width(peer_scores(more_graders.drop(columns="cluster"))))
    assert np.mean(ratios) > 0.9


@pytest.mark.parametrize("per_answer", [None, 2])
def test_intervals_cover_where_questions_come_in_clusters(per_answer):
    def covers(reviews):
        difference = peer_scores(reviews).difference("m0", "m1")
        return difference.low < 0 < difference.high

    panels = [clustered_panel([3.0] * 4, 6, 6, per_answer, seed) for seed in range(50)]
    assert np.mean([covers(reviews) for reviews in panels]) >= 0.9
    assert np.mean([covers(reviews.drop(columns="cluster")) for reviews in panels[:20]]) < 0.9


def test_missing_the_hard_question_of_a_cluster_is_no_gain():
    rows = [
        (f"{cluster} {turn}", cluster, author, grader, points)
        for cluster in "xyz"
        for turn, points in (("easy", 4.0), ("hard", 1.0))
        for author in ("ash", "elm", "fir")
        for grader in ("oak", "yew")
        if (author, turn) != ("fir", "hard")
    ]
    table = api.rank(pd.DataFrame(rows, columns=["question", "cluster", "author", "grader", "points"]))
    assert np.ptp(table.score) < 1e-6


def test_contestants_who_answered_different_copies_are_compared():
    reviews = panel([3.0, 3.5, 2.5, 3.2], 3)
    apart = reviews.assign(cluster=reviews.question)
    apart.loc[apart.author > "m1", "question"] += " again"
    pd.testing.assert_series_equal(api.rank(apart).score, api.rank(reviews).score)


def test_copies_narrow_no_interval_of_a_graders_preferences():
    reviews = panel([3.0] * 5, 3, self_grading=True)
    alone, together = (
        astuple(grader_figures(table, peer_scores(table).fit, {}, {})[0].self_preference)
        for table in (reviews, copied(reviews, [10] * 3))
    )
    assert together == pytest.approx(alone, abs=0.03)


def test_three_prompts_copied_ten_times_count_as_three():
    alone, copies = results_of(asking(*"abc")), results_of(asking(*"abc" * 10))
    assert astuple(copies.compare("ash", "elm").difference) == pytest.approx(
        astuple(alone.compare("ash", "elm").difference)
    )
    assert not copies.compare("ash", "elm").is_better
    assert max(copies.recommendation.chances.values()) < 0.99
    assert "these 30 questions count as 3." in copies.caveats.doubts[-1]
    assert results_of(asking(*map(str, range(30)))).compare("ash", "elm").is_better


def test_a_category_counts_its_copies_once():
    questions = [replace(q, category="early" if q.text < "c" else "late") for q in asking(*"abc" * 4)]
    by_category = results_of(questions).by_category
    assert {name: ranking.questions for name, ranking in by_category.items()} == {"early": 2, "late": 1}


def test_different_questions_of_one_cluster_count_once_and_keep_their_own_scores():
    results = results_of([replace(q, cluster="first" if q.text < "d" else None) for q in asking(*"abcde")])
    assert results.ranking.questions == 3
    assert [results.ranking.answer_scores[q, "ash"] for q in "123"] == pytest.approx([4, 4, 3])


def test_a_failed_check_weighs_as_one_of_its_clusters_answers():
    failed = {"text": "no", "passed": False}
    results = results_of(asking(*"aaa"), lambda *key: failed if key == ("1", "ash") else "yes")
    assert results.ranking.difference("ash", "elm").gap == pytest.approx((0 + 4 + 3) / 3 - 3.1)


@pytest.mark.parametrize(("prompts", "lacking"), [("aab", {}), ("abc", {"ash": (1, 3)})])
def test_a_copy_makes_good_a_missing_answer_and_another_turn_does_not(prompts, lacking):
    run = results_of(asking(*prompts, cluster="one")).run
    calls = tuple(call for call in run.calls if (call.key.question, call.key.author) != ("1", "ash"))
    assert analyse(replace(run, calls=calls)).ranking.lacking == lacking


def test_a_stored_run_with_copies_is_counted_alike_by_compare_by_rank_and_from_its_exports(botwell):
    rows = [f"{number},Question {number % 2}?" for number in range(6)]
    Path("tasks.csv").write_text("\n".join(["id,prompt", *rows]))
    run = botwell(*THREE, "--prompts", "tasks.csv")
    assert "counted once" in run.read("summary_report.md")
    compared = botwell("compare", "alder", "birch", "--json", "--margin", 4)
    assert json.loads(compared.out)["questions"] == 2
    assert set(api.rank(api.load_run(run.folder)).questions) == {2}
    for export in ("reviews.csv", "results.xlsx", "full_results.json"):
        alone = shutil.copy(run.folder / export, ".")
        assert set(api.rank(api.load_run(alone)).questions) == {2}, export


@pytest.mark.parametrize("blank", [None, np.nan, ""])
def test_a_question_with_no_cluster_stands_alone_whatever_the_clusters_are_called(blank):
    reviews = panel([3.0, 3.2, 3.4], 4)
    clusters = ["q3" if question < "q2" else blank for question in reviews.question]
    assert set(api.rank(reviews.assign(cluster=clusters)).questions) == {3}


def test_a_question_in_two_clusters_is_refused():
    reviews = panel([3.0, 3.2, 3.4], 2)
    with pytest.raises(api.InputError, match="q0 is in several clusters"):
        api.rank(reviews.assign(cluster=reviews.author))
