"""Who grades what."""

from collections import Counter

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from botwell.analysis.peer_score import peer_scores
from botwell.running.design import assign

seeded = settings(derandomize=True, deadline=None, max_examples=40)


def names(letter, count):
    return [f"{letter}{number}" for number in range(count)]


def design(authors, graders, questions, per_essay, seed, existing=None, **more):
    return assign(
        existing or {},
        names("q", questions),
        authors,
        graders,
        per_essay=per_essay,
        self_grading=False,
        seed=seed,
        **more,
    )


def slots(assignments):
    return [
        (q, author, grader)
        for q, essays in assignments.items()
        for author in essays
        for grader in essays[author]
    ]


def is_connected(assignments, question, authors):
    reviews = pd.DataFrame(slots({question: assignments[question]}), columns=["question", "author", "grader"])
    return [standing.group for standing in peer_scores(reviews.assign(points=3.0)).standings] == [1] * len(
        authors
    )


def spread(counts, keys):
    return max(counts[key] for key in keys) - min(counts[key] for key in keys)


@seeded
@given(st.integers(5, 14), st.integers(1, 12), st.integers(2, 4), st.integers())
def test_peers_share_each_round_equally_meet_evenly_and_stay_connected(count, questions, per_essay, seed):
    models = names("m", count)
    assignments = design(models, models, questions, per_essay, seed)
    for essays in assignments.values():
        assert all(len(set(panel) - {author}) == per_essay for author, panel in essays.items())
        assert all(sorted(turn) == sorted(models) for turn in zip(*essays.values(), strict=True))
    meetings = Counter(slot[1:] for slot in slots(assignments))
    assert spread(meetings, [(a, g) for a in models for g in models if a != g]) <= 2
    assert is_connected(assignments, f"q{questions - 1}", models)
    assert design(models, models, questions, per_essay, seed) == assignments
    assert design(models, models, questions, per_essay, seed, assignments) == assignments


@seeded
@given(st.integers(2, 9), st.integers(3, 7), st.integers(1, 6), st.integers(2, 3), st.integers())
def test_judges_share_the_work_and_stay_connected(count, judges, questions, per_essay, seed):
    authors, graders = names("m", count), names("j", judges)
    assignments = design(authors, graders, questions, per_essay, seed)
    assert len(slots(assignments)) == count * questions * per_essay
    assert spread(Counter(slot[2] for slot in slots(assignments)), graders) <= 2
    assert is_connected(assignments, f"q{questions - 1}", authors)


@seeded
@given(st.integers(4, 9), st.sampled_from([2, 3, None]), st.integers())
def test_a_newcomer_only_adds_reviews_that_it_takes_part_in(count, per_essay, seed):
    *models, newcomer = everyone = names("m", count + 1)
    before = design(models, models, 3, per_essay, seed)
    after = design(everyone, everyone, 3, per_essay, seed, before)
    added = set(slots(after)) - set(slots(before))
    assert set(slots(before)) <= set(slots(after))
    assert Counter((author == newcomer, grader == newcomer) for _, author, grader in added) == {
        (True, False): 3 * (per_essay or count),
        (False, True): 3 * (per_essay or count),
    }


def test_the_seed_chooses_the_design():
    models = names("m", 9)
    assert design(models, models, 2, 3, seed=1) != design(models, models, 2, 3, seed=2)
