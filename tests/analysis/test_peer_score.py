"""The peer score, on grades whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import botwell
from bench.simulate import panel
from botwell.analysis.breakdowns import length_effect
from botwell.analysis.collect import BY_RULE
from botwell.analysis.comparison import more_questions
from botwell.analysis.graders import grader_figures
from botwell.analysis.peer.ranking import peer_scores
from botwell.analysis.peer.uncertainty import for_all_pairs

pytestmark = pytest.mark.filterwarnings("error")

COLUMNS = ["question", "author", "grader", "points"]


def exact(quality, severity, difficulty, skip=lambda question, author, grader: False):
    rows = [
        (question, author, grader, own + offset + level)
        for question, level in difficulty.items()
        for author, own in quality.items()
        for grader, offset in severity.items()
        if not skip(question, author, grader)
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def test_neither_a_lenient_grader_nor_a_missed_hard_question_is_a_gain():
    reviews = exact(
        {"p": 3.5, "q": 3.31, "r": 3.07},
        {"kind": 0.6, "fair": 0.001, "harsh": -0.601},
        {"easy": 0.4, "hard": -0.4},
        skip=lambda question, author, grader: author == "r" and (question == "hard" or grader == "harsh"),
    )
    assert reviews.groupby("author").points.mean().idxmax() == "r"
    ranking = botwell.rank(reviews)
    assert list(ranking.score - ranking.score["p"]) == pytest.approx([0, -0.19, -0.43], abs=0.005)
    assert list(ranking.questions) == [2, 2, 1]


def test_with_one_judge_the_difference_is_a_paired_t_interval():
    # The differences are 0.3, 1.0, 0.7 and 0: mean 0.5, standard error 0.2198, and t at 3 degrees is 3.182.
    grades = {"p": [4.0, 3.0, 3.7, 2.0], "q": [3.7, 2.0, 3.0, 2.0]}
    rows = [(n, author, "judge", points) for author in grades for n, points in enumerate(grades[author])]
    gap = peer_scores(pd.DataFrame(rows, columns=COLUMNS)).difference("p", "q")
    assert (gap.gap, gap.low, gap.high, gap.questions) == pytest.approx((0.5, -0.1997, 1.1997, 4), abs=1e-3)


def test_a_hard_question_widens_no_interval():
    reviews = panel([3.6, 3.3, 3.0, 2.9], 4)
    harder = reviews.assign(points=reviews.points - 2 * (reviews.question == "q0"))
    widths = [list(ranking.high - ranking.low) for ranking in map(botwell.rank, (reviews, harder))]
    assert widths[0] == pytest.approx(widths[1])


def test_intervals_cover_the_truth():
    truth = np.linspace(3.1, 3.5, 8)
    covered = []
    for seed in range(40):
        ranking = botwell.rank(panel(truth, 4, 4, seed)).sort_index()
        target = truth - truth.mean() + ranking.score.mean()
        covered += list((ranking.low <= target) & (target <= ranking.high))
    assert 0.91 < np.mean(covered) < 0.99


def test_the_questions_asked_for_are_enough_four_times_in_five():
    decided = []
    for seed in range(60):
        ranking = peer_scores(panel([3.5, 3.35, 3.0, 2.8, 2.7, 2.5], 3, seed=seed))
        if (more := more_questions(ranking)) and more < 60:
            truth = [standing.score for standing in ranking.standings]
            decided.append(peer_scores(panel(truth, 3 + more, seed=100 + seed)).shortlist == ("m0",))
    assert len(decided) > 15
    assert np.mean(decided) >= 0.8


def with_swings(reviews, author, deviation, seed):
    swings = np.random.default_rng(seed).normal(0, deviation, reviews.question.nunique())
    swing = swings[reviews.question.str[1:].astype(int)]
    return reviews.assign(points=reviews.points + (reviews.author == author) * swing)


def test_an_erratic_model_gets_a_wide_interval_and_widens_no_other():
    reviews = with_swings(panel([3.6, 3.5, 3.3, 3.2, 3.0, 2.8], 12), "m5", 1.0, 0)
    before, after = map(botwell.rank, (reviews[reviews.author != "m5"], reviews))
    growth = (after.high - after.low) / (before.high - before.low)
    assert growth.max() < 1.2
    assert (after.high - after.low)["m5"] > 4 * (after.high - after.low)["m0"]


def test_two_that_rise_and_fall_together_are_compared_closely():
    reviews = with_swings(panel([3.3, 3.3, 3.3, 3.3, 3.3], 60), "m0", 0.8, 0)
    together, apart = (
        peer_scores(with_swings(reviews, "m1", 0.8, seed)).difference("m0", "m1") for seed in (0, 1)
    )
    assert together.high - together.low < (apart.high - apart.low) / 2


def test_a_second_question_for_the_worst_erases_nothing():
    for seed in range(10):
        reviews = panel([4.0, 3.4, 2.8, 2.2, 1.6], 2, seed=seed)
        ranking = botwell.rank(reviews[(reviews.question == "q0") | reviews.author.isin(["m3", "m4"])])
        assert not ranking.shortlisted[2:].any()
        assert ranking.best_rank["m4"] >= 4


def test_the_chance_of_two_is_that_of_their_t_statistic():
    reviews = exact({"p": 3.0, "q": 3.0}, {"judge": 0}, dict.fromkeys(range(400), 0))
    reviews["points"] += (reviews.author == "p") * (0.025 + 0.5 * (-1) ** reviews.question)
    # The gap is one standard error. With the error a tenth larger, the normal chance is 82%.
    assert botwell.rank(reviews).chance_best["p"] == pytest.approx(0.82, abs=0.02)


@pytest.mark.parametrize(("contestants", "df"), [(3, 2), (5, 10), (23, 66), (300, 500)])
def test_the_bound_for_all_pairs_is_tukey_s(contestants, df):
    expected = stats.studentized_range.ppf(0.95, contestants, df) / 2**0.5
    assert for_all_pairs(contestants, df) == pytest.approx(expected, rel=0.005)


def test_a_large_table_gives_the_same_scores_as_its_parts_would():
    reviews = panel([3.6, 3.3, 3.0], 2)
    copies = [
        reviews.assign(question=reviews.question + f"-{n}").replace("^m", f"{n}m", regex=True)
        for n in range(250)
    ]
    ranking = botwell.rank(pd.concat(copies))
    assert ranking.group.nunique() == 250
    assert ranking.score["7m0"] - ranking.score["7m2"] == pytest.approx(
        -np.diff(botwell.rank(reviews).score[["m0", "m2"]])[0], abs=0.05
    )


def test_groups_that_no_grader_connects_are_ranked_apart():
    first, second = panel([3.6, 3.3, 3.0, 2.0], 2), panel([2.0, 2.5, 3.0], 2).replace("^m", "n", regex=True)
    pair = pd.DataFrame(
        [("q0", "x", "y", 4.0), ("q0", "y", "x", 2.0), ("q0", "z", "x", None)], columns=COLUMNS
    )
    reviews = pd.concat([first, second, pair])
    ranking = botwell.rank(reviews)
    assert list(ranking.group.fillna(0)) == [1] * 4 + [2] * 3 + [0] * 3
    assert ranking.best_rank["n2"] == 1
    assert "only within a group" in ranking.note["m0"]
    assert "--judges" in ranking.note["x"]
    with pytest.raises(ValueError, match="No chain"):
        peer_scores(reviews).difference("m0", "n0")


def test_one_judge_and_one_question_give_scores_without_intervals():
    ranking = botwell.rank(exact({"p": 4.0, "q": 3.0}, {"judge": 0}, {"only": 0}))
    assert list(ranking.score) == [4, 3]
    assert ranking[["low", "high", "best_rank"]].isna().all(axis=None)


@pytest.mark.parametrize("broken", [lambda r: r.drop(columns="grader"), lambda r: r.assign(points="A-")])
def test_rank_explains_a_wrong_table(broken):
    with pytest.raises(ValueError, match="points"):
        botwell.rank(broken(panel([3, 3, 3], 1)))


def test_rank_takes_any_ids_and_any_scale():
    reviews = panel([3.6, 3.3, 3.0, 2.0], 3)
    recoded = reviews.assign(points=reviews.points * 10, question=reviews.question.str[1:].astype(int))
    recoded = recoded.astype({"author": "category", "grader": "category"}).set_axis([7] * len(reviews))
    assert list(botwell.rank(recoded).high) == pytest.approx(list(botwell.rank(reviews).high * 10))


NAMES = st.sampled_from("pqrst")
ROWS = st.lists(
    st.tuples(st.sampled_from("123"), NAMES, NAMES, st.sampled_from([None, 0, 2, 3, 3.3, 4]))
    | st.tuples(st.sampled_from("123"), NAMES, st.just(BY_RULE), st.just(0)),
    max_size=45,
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(ROWS, st.randoms())
def test_any_reviews_give_a_coherent_ranking_whatever_their_order(rows, chance):
    reviews = pd.DataFrame(rows, columns=COLUMNS).astype({"points": float})
    ranking = peer_scores(reviews)
    shuffled = peer_scores(reviews.sample(frac=1, random_state=chance.randrange(99)))
    assert [s.score for s in shuffled.standings] == pytest.approx([s.score for s in ranking.standings])
    assert {s.model for s in ranking.standings} | set(ranking.unranked) == set(reviews.author)
    for s in ranking.standings:
        assert 0 <= s.score <= 4.3 or reviews.duplicated(COLUMNS[:3]).any()
        assert s.low is None or (
            s.low <= s.score <= s.high and s.low < s.high and s.best_rank <= s.rank <= s.worst_rank
        )
    assert [s.chance_best for s in shuffled.standings] == [s.chance_best for s in ranking.standings]
    if ranking.draws is not None:
        chances = sorted(s.chance_best for s in ranking.main_group if s.shortlisted)
        assert sum(chances[1:]) < 0.95 <= sum(chances) + 1e-9
        assert sum(s.chance_best for s in ranking.main_group) == pytest.approx(1)
        assert all(s.best_rank == 1 for s in ranking.standings if s.shortlisted)
    with_lengths = reviews.assign(length=reviews.author.map(ord))
    assert sum(
        row.reviews + row.failed
        for row in grader_figures(with_lengths, ranking.fit, {"p": "v", "q": "v"}, {})
    ) == len(rows)
    effect = length_effect(ranking, with_lengths)
    assert effect is None or effect.low < effect.high
