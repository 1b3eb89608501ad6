"""Files of ratings, as the page saves them and as people type them."""

import csv
import random
import unicodedata

import pandas as pd
import pytest
from pydantic import TypeAdapter

import botwell
from bench.simulate import panel
from botwell.analysis.ratings.features import current_opinions, text_hashes
from botwell.analysis.results import analyse
from botwell.errors import InputError
from botwell.imports.ratings import read_ratings
from botwell.record.ratings import Rating
from botwell.reports import exports
from botwell.reports.formats import csv_text
from tests.made_runs import asking, made_run

NAMES = ("ash", "Birch-2", "=cedar")
CHOICES = "question,left,right,your_choice\n1,ash,Birch-2,left\n2,Birch-2,ash,tie\n3,ash,Birch-2,right\n"
CHOSEN = [("1", "ash", "Birch-2", "left"), ("2", "Birch-2", "ash", "tie"), ("3", "ash", "Birch-2", "right")]


def results(answer=lambda question, name: f"{name} says {question}, twice.\nSo.", last="When?"):
    questions = asking("Why, then?", "How?", last)
    return analyse(made_run(questions, NAMES, answer, lambda _, name, __: "A" if name == "ash" else "B"))


RESULTS = results()
REWRITTEN = results(lambda q, name: "Else." if q == "1" else f"{name} says {q}, twice.\nSo.")


@pytest.fixture
def read(tmp_path):
    def read(text, work=RESULTS.samples, **reading):
        (tmp_path / "ratings.csv").write_text(text, encoding="utf-8", newline="")
        return read_ratings(tmp_path / "ratings.csv", work, **reading)

    return read


def said(file):
    return [(r.question, *(each.author for each in r.answers), r.verdict) for r in file.ratings]


def labelled(*labels, title="label"):
    return f"question,author,{title}\n" + "".join(f'{n},ash,"{x}"\n' for n, x in enumerate(labels, 1))


def test_the_file_of_the_released_page_gives_the_users_choice_and_not_the_panels(read):
    text = '\ufeff"question","left","right","your_choice","panel_choice"\r\n"1","\'=cedar","ash","left","right"\r\n'
    assert said(read(text)) == [("1", "=cedar", "ash", "left")]


@pytest.mark.parametrize("seed", range(20))
def test_choices_read_the_same_however_they_are_typed(read, seed):
    chance = random.Random(seed)
    columns, separator = chance.sample(range(4), 4), chance.choice(",;\t")
    spellings = [str, str.upper, str.title, " {} ".format]
    rows = [("question", "left", "right", chance.choice(["your_choice", "your choice"])), *CHOSEN]
    lines = (separator.join(chance.choice(spellings)(row[at]) for at in columns) for row in rows)
    assert said(read(chance.choice(["\n", "\r\n", "\n\n"]).join(lines))) == CHOSEN


@pytest.mark.parametrize(
    "labels",
    [
        ("5", "1"),
        ("4,5", "4.25"),
        ("0", "-1"),
        ("A-", "b+"),
        ("B", "F"),
        ("T", "F"),
        ("Good.", "BAD"),
        ("yes", "no"),
        ("PASS", "fail"),
        ("👍", "👎"),
    ],
)
def test_the_better_label_is_the_higher(read, labels):
    better, worse = read(labelled(*labels)).ratings
    assert better.verdict > worse.verdict


@pytest.mark.parametrize("blank", ["", "n/a", "-", "?", "skip"])
def test_a_row_without_a_label_is_no_rating(read, blank):
    assert [rating.question for rating in read(labelled("good", blank, "bad")).ratings] == ["1", "3"]


def test_labels_can_be_typed_into_a_runs_own_answers_file(read):
    header, *rows = csv.reader(csv_text(exports.answers_table(RESULTS)).splitlines(keepends=True))
    table = pd.DataFrame(rows, columns=header).assign(mine=["good", "", "bad"] + [""] * 6)
    assert said(read(table.to_csv(index=False), columns=[("label", "mine")])) == [
        ("1", "ash", 1),
        ("1", "=cedar", 0),
    ]


def test_the_panels_own_scores_are_not_taken_for_labels(read):
    with pytest.raises(InputError, match="--column label="):
        read(csv_text(exports.answers_table(RESULTS)))


def test_a_question_can_be_given_by_its_text(read):
    assert said(read('question,model,rating\n"Why,  then?",birch 2,4\n')) == [("1", "Birch-2", 4)]


def test_accents_match_however_they_are_encoded(read):
    text = unicodedata.normalize("NFD", "prompt,author,answer,label\nOù?,ash,Café,4\n")
    assert said(read(text, results(lambda *_: "Café", last="Où?").samples)) == [("3", "ash", 4)]


def test_a_prompt_that_was_asked_twice_needs_its_id(read):
    file = read("id,prompt,author,label\n3,How?,ash,4\n,How?,ash,1\n", results(last="How?").samples)
    assert (said(file), len(file.unmatched)) == ([("3", "ash", 4)], 1)


def test_rows_that_match_no_answer_are_named(read):
    file = read(CHOICES + "9,ash,Birch-2,left\n1,ash,elm,left\n1,ash,ash,tie\n")
    assert [row.partition("row ")[2] for row in file.unmatched] == [
        "5 (there is no question '9')",
        "6 (there is no contestant 'elm')",
        "7 ('ash' is on both sides)",
    ]


def test_a_choice_between_texts_that_have_since_changed_matches_nothing(read):
    hashes = text_hashes(RESULTS.samples)
    rows = [f"{q},{a},{b},{choice},{hashes[q, a]},{hashes[q, b]}" for q, a, b, choice in CHOSEN]
    file = read("\n".join(["question,left,right,your_choice,left_hash,right_hash", *rows]), REWRITTEN.samples)
    assert (said(file), len(file.unmatched)) == (CHOSEN[1:], 1)


def test_a_stored_rating_lapses_when_its_text_changes(read):
    held, lapsed = current_opinions(read(CHOICES).ratings, REWRITTEN.samples)
    assert ([each.question for each in held], lapsed) == (["2", "3"], 1)


def test_the_same_file_counts_once_even_after_a_spreadsheet_has_sorted_it(read):
    header, *rows = CHOICES.replace(",", ";").replace("1;", "1.0;").splitlines()
    stored = read(CHOICES).ratings
    assert read("\r\n".join([header, *reversed(rows)])).added_to(stored) == stored


def test_a_later_choice_replaces_the_earlier_whichever_side_it_is_on(read):
    stored, corrected = read(CHOICES).ratings, read("question,left,right,choice\n1,Birch-2,ash,left\n")
    assert corrected.added_to(stored) == (*stored[1:], *corrected.ratings)


def test_a_later_label_replaces_the_earlier_but_no_choice(read):
    choices, corrected = read(CHOICES).ratings, read(labelled(1, 5))
    assert corrected.added_to(choices + read(labelled(5, 5)).ratings) == choices + corrected.ratings


def test_another_tools_votes_are_read_by_their_columns(read):
    text = "question_id,model_a,model_b,winner\n1,ash,Birch-2,model_b\n"
    file = read(text, columns=[("left", "model_a"), ("right", "model_b")])
    assert said(file) == [("1", "ash", "Birch-2", "right")]


def test_ratings_come_back_from_json_as_they_were(read):
    ratings, codec = read(CHOICES).ratings + read(labelled(1, 0.5)).ratings, TypeAdapter(tuple[Rating, ...])
    assert codec.validate_json(codec.dump_json(ratings)) == ratings


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no ratings|empty"),
        ("name,age\nash,3\n", "question, left, right and your_choice"),
        (CHOICES + "1,ash,Birch-2,middle\n", "5: 'middle' is no choice"),
        (labelled("good", "7", "bad"), "'7' cannot be read as a label"),
        (labelled("+", "-"), "cannot be read as a label"),
        (labelled("4/5", "80%"), "cannot be read as a label"),
        (labelled("", ""), "no row with a choice or a label"),
        (labelled("yes", "no", title="hallucinated"), "--column label="),
        ("question,author,ann,bob\n1,ash,good,bad\n", "--column label="),
        ("question,author,label\n7,ash,good\n", "No rating matches"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_python_warns_of_rows_that_match_no_answer():
    ratings = pd.DataFrame({"question": ["q0", "q1"], "author": ["m0", "elm"], "label": [1, 0]})
    with pytest.warns(UserWarning) as caught:
        botwell.rank(panel([3, 3.2, 3.4], 5), ratings)
    assert "The ratings, item 2 (there is no contestant 'elm')" in str(caught[0].message)
