"""The pairs to rate, and what ratings make of a ranking."""

import numpy as np
import pandas as pd
import pytest

import botwell
from bench.simulate import clustered_panel, panel
from botwell.analysis.peer.ranking import peer_scores
from botwell.analysis.ratings.features import Opinion
from botwell.analysis.ratings.standard import Leanings, users_standard
from botwell.analysis.recommendation import Terms, recommend

SEEDS = range(5)
TRUTH = [3.0, 3.1, 3.2, 3.3, 3.5]
SWAPPED = {"left": "right", "right": "left"}


def wordy_panel(seed=0):
    """The better the panel likes a contestant, the longer its answers."""
    reviews = panel(TRUTH, 30, 3, seed)
    return reviews.assign(length=reviews.length * 1.5 ** reviews.author.str[1].astype(int))


def by_answer(reviews, column):
    return reviews.groupby(["question", "author"])[column].mean()


def choices(reviews, liking, count=40):
    pairs = botwell.pairs_to_rate(reviews, count)
    sides = ["left" if liking[q, a] > liking[q, b] else "right" for q, a, b in pairs.to_numpy()]
    return pairs.assign(your_choice=sides)


def for_shorter(reviews, count=40):
    return choices(reviews, -by_answer(reviews, "length"), count)


def like_the_panel(reviews):
    return choices(reviews, peer_scores(reviews).answer_scores)


def standard(reviews, ratings):
    opinions = [Opinion(q, (a, b), choice) for q, a, b, choice in ratings.to_numpy()]
    return users_standard(peer_scores(reviews), reviews, opinions)


@pytest.mark.parametrize("seed", SEEDS)
def test_pairs_are_distinct_and_of_answers_that_exist(seed):
    reviews = wordy_panel(seed).groupby(["question", "author"]).filter(lambda rows: rows.index[0] % 7 > 0)
    pairs = [frozenset([(q, a), (q, b)]) for q, a, b in botwell.pairs_to_rate(reviews).to_numpy()]
    answers = set(by_answer(reviews, "points").index)
    assert len({pair for pair in pairs if len(pair & answers) == 2}) == 40


def test_a_shorter_list_of_pairs_is_the_start_of_a_longer_one():
    reviews = wordy_panel()
    assert botwell.pairs_to_rate(reviews, 20).equals(botwell.pairs_to_rate(reviews).head(20))


def test_the_side_does_not_give_the_better_contestant_away():
    pairs = botwell.pairs_to_rate(wordy_panel())
    assert 0.25 < (pairs.left > pairs.right).mean() < 0.75


def test_pairs_go_to_those_who_could_be_best():
    pairs = botwell.pairs_to_rate(panel([2, 2.1, 2.2, 2.3, 3.5, 3.5], 30, 3), 10)
    assert pairs[["left", "right"]].isin(["m4", "m5"]).any(axis=1).all()


def test_answers_that_read_the_same_are_not_paired():
    reviews = panel([3, 3, 3], 4).assign(text=lambda rows: np.where(rows.author == "m0", "41", "42"))
    pairs = botwell.pairs_to_rate(reviews)
    assert sorted(pairs[["left", "right"]].min(axis=1)) == ["m0"] * 8


def test_a_lone_contestant_has_no_pairs():
    reviews = wordy_panel().query("author == 'm0'")
    assert botwell.pairs_to_rate(reviews).shape == (0, 3)


@pytest.mark.parametrize("count", [-1, 2.5, "40", None])
def test_a_count_must_be_a_whole_number(count):
    with pytest.raises(botwell.InputError, match="whole number"):
        botwell.pairs_to_rate(wordy_panel(), count)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_user_who_dislikes_length_gets_another_leader_for_that_reason(seed):
    reviews = wordy_panel(seed)
    user = standard(reviews, for_shorter(reviews))
    leader = recommend(user.ranking, Terms({}, None, 0.1)).leader
    assert (user.status, user.leanings.length, leader) == ("differs", "shorter", "m0")


@pytest.mark.parametrize("seed", SEEDS)
def test_a_user_who_chooses_as_the_panel_does_keeps_its_leader(seed):
    reviews = wordy_panel(seed)
    user = standard(reviews, like_the_panel(reviews))
    assert (user.status, user.leanings, user.ranking.shortlist[0]) == ("agrees", Leanings(), "m4")


def test_a_taste_in_length_is_named_where_each_contestant_keeps_to_its_own_length():
    reviews = panel([3, 3.3, 3.6], 30).assign(length=lambda rows: 100 * 3 ** rows.author.str[1].astype(int))
    assert standard(reviews, for_shorter(reviews)).leanings.length == "shorter"


def test_a_favourite_is_named():
    reviews = panel(TRUTH, 30, 3)
    liking = by_answer(reviews.assign(points=reviews.points + 5 * (reviews.author == "m1")), "points")
    assert standard(reviews, choices(reviews, liking, 80)).leanings.likes == ("m1",)


def test_ratings_leave_the_panels_columns_as_they_were():
    reviews = wordy_panel()
    plain = botwell.rank(reviews)
    pd.testing.assert_frame_equal(botwell.rank(reviews, for_shorter(reviews))[plain.columns], plain)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_shortlist_holds_95_percent_of_chances_that_add_up_to_one(seed):
    reviews = wordy_panel(seed)
    table = botwell.rank(reviews, for_shorter(reviews, 20))
    assert table.your_chance_best.sum() == pytest.approx(1)
    assert table.your_chance_best[table.your_shortlisted].sum() >= 0.95


@pytest.mark.parametrize("seed", SEEDS)
def test_order_sides_and_repeats_of_rows_change_nothing(seed):
    reviews = wordy_panel(seed)
    ratings = for_shorter(reviews)
    turned = ratings.rename(columns=SWAPPED).replace({"your_choice": SWAPPED})
    turned = pd.concat([turned, turned]).sample(frac=1, random_state=seed)
    pd.testing.assert_frame_equal(botwell.rank(reviews, turned), botwell.rank(reviews, ratings))


def test_labels_count_the_same_on_any_scale():
    reviews = wordy_panel()
    lengths = by_answer(reviews, "length").sample(60, random_state=0)
    is_good = (lengths < lengths.median()).rename("label")
    tables = [
        botwell.rank(reviews, is_good.map({True: good, False: bad}).reset_index())
        for good, bad in [("good", "bad"), (10, 3), ("A-", "C"), (True, False)]
    ]
    assert tables[0].your_score.idxmax() == "m0"
    for table in tables[1:]:
        pd.testing.assert_frame_equal(table, tables[0])


def test_reviews_need_no_length():
    reviews = wordy_panel()
    table = botwell.rank(reviews.drop(columns="length"), for_shorter(reviews))
    assert table.your_score.idxmax() != table.score.idxmax()


def test_each_grader_is_compared_with_the_user():
    rows = [
        (q, author, grader, 3 + sign * (author == "a") + q / 10)
        for q in range(12)
        for author in "ab"
        for grader, sign in [("with", 1), ("against", -0.5), ("flat", 0)]
    ]
    reviews = pd.DataFrame(rows, columns=["question", "author", "grader", "points"])
    graders = standard(reviews, choices(reviews, by_answer(reviews, "points"))).graders
    assert {name: each.share for name, each in graders.items()} == {"with": 1, "against": 0, "flat": None}


def with_reversals(ratings):
    return pd.concat([ratings, ratings.replace({"your_choice": SWAPPED})])


@pytest.mark.parametrize(
    ("spoil", "caution"),
    [
        (lambda ratings: ratings.head(5), "Too few"),
        (lambda ratings: ratings.head(0), "Too few"),
        (lambda ratings: ratings.assign(your_choice="tie"), "Too few"),
        (lambda ratings: ratings.assign(your_choice="left"), "same side"),
        (with_reversals, "contradict"),
    ],
)
def test_poor_ratings_get_a_caution_and_change_nothing(spoil, caution):
    reviews = wordy_panel()
    with pytest.warns(UserWarning, match=caution):
        table = botwell.rank(reviews, spoil(for_shorter(reviews)))
    assert table.your_score.equals(table.score)
    assert table.your_shortlisted.equals(table.shortlisted)


def test_random_clicks_seldom_pass_for_a_standard():
    reviews, chance = wordy_panel(), np.random.default_rng(0)
    pairs = botwell.pairs_to_rate(reviews)
    clicks = (pairs.assign(your_choice=chance.choice(["left", "right", "tie"], 40)) for _ in range(40))
    assert sum(standard(reviews, each).status == "differs" for each in clicks) <= 2


def test_ties_between_equally_right_answers_are_not_taken_for_random_clicks():
    reviews = wordy_panel()
    sides = like_the_panel(reviews).head(3), for_shorter(reviews).iloc[3:8]
    ties = botwell.pairs_to_rate(reviews).iloc[8:].assign(your_choice="tie")
    assert standard(reviews, pd.concat([*sides, ties])).contradiction is None


def test_a_few_choices_against_the_panel_among_ties_are_no_agreement():
    reviews = wordy_panel()
    against = like_the_panel(reviews).head(8).replace({"your_choice": SWAPPED})
    ties = botwell.pairs_to_rate(reviews).iloc[8:].assign(your_choice="tie")
    assert standard(reviews, pd.concat([against, ties])).status != "agrees"


def test_ratings_of_one_conversation_are_too_few_however_many_turns_it_has():
    reviews = clustered_panel([3, 3.2, 3.4], 4, 10, None, 0)
    ratings = choices(reviews, -by_answer(reviews, "points"), 120)
    assert standard(reviews, ratings[ratings.question.str.startswith("q0.")]).status == "too_few"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(25))
def test_any_small_sparse_panel_gives_every_ranked_contestant_a_score(seed):
    chance = np.random.default_rng(seed)
    reviews = panel(chance.normal(3, 0.3, chance.integers(3, 7)), int(chance.integers(1, 12)), seed=seed)
    reviews = reviews.assign(points=reviews.points.round() * (seed % 5 > 0))
    reviews = reviews.mask(chance.random(reviews.shape) < [0, 0, 0, 0.3, 0.3])
    table = botwell.rank(reviews, choices(reviews, by_answer(reviews, "points")))
    assert np.isfinite(table.your_score).equals(table.group == 1)
