"""Grades by question, pairs for the spot-check, digests, and the formulas of a text."""

from dataclasses import replace

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from botwell.analysis.breakdowns import records
from botwell.analysis.results import analyse
from botwell.record import Call, Citations, Failure, Key
from botwell.reports.page.maths import with_formulas
from tests.made_runs import asking, made_run


def graded(grades, asked=None, answer=lambda q, name: f"{name} on {q}"):
    """`grades` has each contestant's letters, one a question, on which all judges agree."""
    asked = asked or asking(*map(str, range(len(next(iter(grades.values()))))))
    results = analyse(
        made_run(asked, grades, answer, lambda q, name, _: f"Grade: {grades[name][int(q) - 1]}")
    )
    return results, results.ranking.answer_scores


def test_a_record_counts_letters_where_both_have_one_and_a_forfeit_as_an_f():
    odd = {("4", "ash"): {"text": "no", "passed": False}, ("5", "elm"): None}
    results, scores = graded({"ash": "AABAA", "elm": "BACDA"}, answer=lambda *key: odd.get(key, "Text"))
    record = records(scores, ["ash", "elm"], results.ranking)
    assert record.wins == [[0, 2], [1, 0]]
    assert record.ties[0][1] == record.ties[1][0] == 1


def test_each_asking_of_a_repeated_question_keeps_its_own_grade():
    first, second = asking("a", "a")
    _, scores = graded({"ash": "AC", "elm": "BB"}, [first, replace(second, repeats="1")])
    assert scores == pytest.approx({("1", "ash"): 4, ("2", "ash"): 2, ("1", "elm"): 3, ("2", "elm"): 3})


def digest_of(*texts, error=None):
    run = graded({"ash": "AB", "elm": "CC"})[0].run
    key, cites = Key("explain", "oak", author="ash"), {1: "2", 2: "1", 3: "gone"}
    calls = [Call(key, 100 + n, text=text, assessment=Citations(cites)) for n, text in enumerate(texts)]
    calls += [Call(key, 200, error=error)] if error else []
    return analyse(replace(run, calls=(*run.calls, *calls))).review_summaries.get("ash")


@pytest.mark.parametrize(
    "line",
    [
        "Strength: Handles a[0] well [1][2]",
        "- **Strength:** Handles a[0] well [1, 2, 9].",
        "1. Strength: Handles a[0] well [1], [2] [3]\r",
        "<think>Weakness: none [1]</think>**Strength**: Handles a[0] well ([1], [2])",
        "## Strengths\n* Handles a[0] well [1][2]",
    ],
)
def test_a_digest_is_read_in_the_forms_that_models_write(line):
    digest = digest_of(f"{line}\nWeakness: Invented [3]\nWeakness: Cites nothing")
    assert [(point.text, point.questions) for point in digest.strengths] == [
        ("Handles a[0] well", ("2", "1"))
    ]
    assert digest.writer == "oak"
    assert not digest.weaknesses


def test_the_newest_usable_digest_stands():
    digest = digest_of("Strength: Old [1]", "Weakness: New [2]", "Sorry.", error=Failure("timeout", "slow"))
    assert not digest.strengths
    assert digest.weaknesses[0].text == "New"
    assert digest_of("Sorry.") is None


@seed(0)
@settings(max_examples=150, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"$\\{}^_`%x2 \n", "$$", r"\(", r"\)", r"\[", r"\]", r"\frac", "```"])))
def test_the_parts_of_a_text_are_that_text_exactly(pieces):
    text = "".join(pieces)
    assert "".join(part if isinstance(part, str) else part["source"] for part in with_formulas(text)) == text
