"""Who grades what."""

from collections import Counter

import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from botwell.analysis.peer.ranking import peer_scores
from botwell.errors import InputError
from botwell.jobs.assignments import assign, check_graders, with_audits
from botwell.record import Contestant, Domain, Job, Model, Question, Settings, Setup, jobs_for

seeded = settings(derandomize=True, deadline=None, max_examples=40)


def names(letter, count):
    return [f"{letter}{number}" for number in range(count)]


def design(authors, graders, questions, per_answer, seed, existing=None, **more):
    return assign(
        existing or {},
        names("q", questions),
        authors,
        graders,
        per_answer=per_answer,
        self_grading=False,
        seed=seed,
        **more,
    )


def slots(assignments):
    return [
        (q, author, grader)
        for q, answers in assignments.items()
        for author in answers
        for grader in answers[author]
    ]


def is_connected(assignments, question, authors):
    reviews = pd.DataFrame(slots({question: assignments[question]}), columns=["question", "author", "grader"])
    return [standing.group for standing in peer_scores(reviews.assign(points=3.0)).standings] == [1] * len(
        authors
    )


def first_rounds(assignments):
    return {q: {author: panel[:2] for author, panel in answers.items()} for q, answers in assignments.items()}


def spread(counts, keys):
    return max(counts[key] for key in keys) - min(counts[key] for key in keys)


@seeded
@given(st.integers(5, 14), st.integers(1, 3), st.integers(2, 4), st.integers())
def test_with_few_questions_peers_share_each_round_equally_and_stay_connected(
    count, questions, per_answer, seed
):
    assume(questions * per_answer < count)
    models = names("m", count)
    assignments = design(models, models, questions, per_answer, seed)
    for answers in assignments.values():
        assert all(len(set(panel) - {author}) == per_answer for author, panel in answers.items())
        assert all(sorted(turn) == sorted(models) for turn in zip(*answers.values(), strict=True))
    assert is_connected(assignments, f"q{questions - 1}", models)
    assert design(models, models, questions, per_answer, seed) == assignments
    assert design(models, models, questions, per_answer, seed, assignments) == assignments


@seeded
@given(st.integers(5, 14), st.integers(7, 30), st.integers(2, 4), st.integers())
def test_a_question_has_one_set_of_graders_which_changes_and_loads_stay_even(
    count, questions, per_answer, seed
):
    models = names("m", count)
    assignments = design(models, models, questions, per_answer, seed)
    usual = [
        Counter(map(frozenset, answers.values())).most_common(1)[0][0] for answers in assignments.values()
    ]
    for graders, answers in zip(usual, assignments.values(), strict=True):
        assert all(len(set(panel) - {author}) == per_answer for author, panel in answers.items())
        assert per_answer == count - 1 or all(
            set(answers[author]) == graders for author in set(models) - graders
        )
        assert len({name for panel in answers.values() for name in panel}) == per_answer + 1
    assert len(set(usual)) > 1 or per_answer == count - 1
    assert spread(Counter(slot[2] for slot in slots(assignments)), models) < count
    assert design(models, models, questions, per_answer, seed, assignments) == assignments


@seeded
@given(st.integers(2, 9), st.integers(3, 7), st.integers(1, 6), st.integers(2, 3), st.integers())
def test_judges_share_the_work_and_stay_connected(count, judges, questions, per_answer, seed):
    authors, graders = names("m", count), names("j", judges)
    assignments = design(authors, graders, questions, per_answer, seed)
    assert len(slots(assignments)) == count * questions * per_answer
    assert spread(Counter(slot[2] for slot in slots(assignments)), graders) <= count
    assert is_connected(first_rounds(assignments), f"q{questions - 1}", authors)


@seeded
@given(st.integers(4, 9), st.sampled_from([2, 3, None]), st.integers())
def test_a_newcomer_only_adds_reviews_that_it_takes_part_in(count, per_answer, seed):
    *models, newcomer = everyone = names("m", count + 1)
    before = design(models, models, 3, per_answer, seed)
    after = design(everyone, everyone, 3, per_answer, seed, before)
    added = set(slots(after)) - set(slots(before))
    assert set(slots(before)) <= set(slots(after))
    assert Counter((author == newcomer, grader == newcomer) for _, author, grader in added) == {
        (True, False): 3 * (per_answer or count),
        (False, True): 3 * (per_answer or count),
    }


@seeded
@given(st.integers(4, 9), st.integers(1, 3), st.integers(2, 3), st.integers())
def test_judges_who_also_answer_keep_one_question_connected(count, peers, outsiders, seed):
    authors = names("m", count)
    assignments = design(authors, authors[:peers] + names("j", outsiders), 1, 2, seed)
    assert is_connected(assignments, "q0", authors)


def test_the_seed_chooses_the_design():
    models = names("m", 9)
    assert design(models, models, 2, 3, seed=1) != design(models, models, 2, 3, seed=2)


@seeded
@given(st.integers(5, 9), st.integers(3, 5), st.sampled_from([2, 3, None]), st.integers())
def test_judges_take_turns_to_go_first(count, judges, per_answer, seed):
    authors, graders = names("m", count), names("j", judges)
    assignments = design(authors, graders, 20, per_answer, seed)
    firsts = Counter(panel[0] for answers in assignments.values() for panel in answers.values())
    assert spread(firsts, graders) <= 3 * count  # of 100 answers or more
    assert design(authors, graders, 20, per_answer, seed, assignments) == assignments


@seeded
@given(st.integers(6, 12), st.integers(2, 3), st.integers())
def test_absent_graders_are_replaced_and_the_rest_stay_connected(count, per_answer, seed):
    models = names("m", count)
    absent, present = models[:2], models[2:]
    before = design(models, models, 2, per_answer, seed)
    after = design(models, models, 2, per_answer, seed, before, absent=absent)
    assert design(models, models, 2, per_answer, seed, after, absent=absent) == after
    for question, answers in after.items():
        for author, panel in answers.items():
            assert panel[:per_answer] == before[question][author]
            assert not set(panel[per_answer:]) & set(absent)
            assert len(set(panel) & set(present)) == per_answer
    left = {author: set(after["q0"][author]) - set(absent) for author in present}
    assert is_connected({"q0": left}, "q0", present)


def test_models_that_join_together_are_graded_by_the_whole_panel():
    everyone = names("m", 11)
    before = design(everyone[:8], everyone[:8], 20, 3, seed=0)
    after = design(everyone, everyone, 20, 3, 0, before)
    assert {grader for _, author, grader in slots(after) if author == "m10"} == set(everyone[:8])
    assert all(
        set(after[q]["m10"]) <= {name for panel in before[q].values() for name in panel} for q in after
    )
    assert all(sum(slot[2] == newcomer for slot in slots(after)) == 60 for newcomer in everyone[8:])


def test_recorded_work_is_never_dropped():
    models = names("m", 5)
    before = design(models, models, 2, 2, seed=0)
    assert design(models[:3], models, 1, 2, 0, before) == before


def setup_of(authors, graders, assignments=(), **settings):
    models = tuple(Model(name, name) for name in dict.fromkeys([*authors, *graders]))
    contestants = tuple(Contestant(name, model=name) for name in authors)
    domain = Domain("d", "D", questions=tuple(map(Question, assignments)))
    jobs = jobs_for(dict(assignments), contestants)
    return Setup("", models, contestants, tuple(graders), (domain,), jobs, Settings(**settings))


def test_only_designs_that_cannot_connect_are_refused():
    check_graders(setup_of("pq", "pq", graders_per_essay=1))
    check_graders(setup_of("pqr", "j", graders_per_essay=1))
    with pytest.raises(InputError, match="--graders 2"):
        check_graders(setup_of("pqr", "pqr", graders_per_essay=1))
    with pytest.raises(InputError, match="--judges"):
        check_graders(setup_of("pq", "p"))


def test_audits_prefer_different_authors_and_keep_their_picks():
    assignments = {
        "q0": {"p": ("j", "k"), "j": ("j",)},
        "q1": {"p": ("j", "k")},
        "q2": {"r": ("j",)},
    }
    setup = setup_of("prj", "jk", assignments, audit=True)
    assert with_audits(setup).audits == {"j": (("q0", "p"), ("q2", "r")), "k": (("q0", "p"), ("q1", "p"))}
    begun = setup.with_jobs([Job("audit", "j", "q1", "p", damage="padded")])
    assert with_audits(begun).audits["j"] == (("q1", "p"), ("q2", "r"))
