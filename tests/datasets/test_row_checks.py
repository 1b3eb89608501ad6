"""Several checks at once, and checks that are filled from a row."""

from pathlib import Path

import pytest

import botwell as api
from botwell.datasets.prompts import prompts_from_rows
from botwell.errors import InputError
from tests.marking import passes

BOTH = ["contains: card", "contains: late"]
SUPPLIED = ("--prompts", "in.csv", "--answers", "a.csv", "--no-reviews")


@pytest.fixture
def files(botwell):
    Path("in.csv").write_text("prompt,category\nMy card never came.,card\n")
    Path("a.csv").write_text("id,author,answer\n1,first,card\n1,second,late\n1,both,late card\n")


def passing(data):
    return {name for name, figures in data["contestants"].items() if figures["checks"]["passed"]}


def check_of(row, *checks):
    return prompts_from_rows([{"prompt": "Which?"} | row], checks=checks).questions[0].check


def test_every_check_of_the_command_line_must_pass(botwell, files):
    assert passing(botwell(*SUPPLIED, "--check", BOTH[0], "--check", BOTH[1]).data) == {"both"}


@pytest.mark.parametrize(("value", "names"), [(BOTH, {"both"}), (BOTH[0], {"first", "both"})])
def test_a_config_and_python_take_one_check_or_a_list(botwell, files, value, names):
    Path("run.toml").write_text(f"check = {value!r}")
    assert passing(botwell(*SUPPLIED, "--config", "run.toml").data) == names
    result = api.run(prompts="in.csv", answers="a.csv", check=value, no_reviews=True, no_charts=True)
    assert set(result.ranking.query("score == 4").index) == names


def test_a_column_is_filled_in_a_run_and_in_a_regrade(botwell, files):
    first = botwell(*SUPPLIED, "--check", "equals: {{ Category }}")
    assert passing(first.data) == {"first"}
    again = botwell("regrade", "--check", "contains: {{category}}", first.folder, "--no-reviews")
    assert passing(again.data) == {"first", "both"}


@pytest.mark.parametrize("row", [{"intnet": "a"}, {"intent": " "}])
def test_a_missing_or_empty_cell_is_refused_though_there_is_a_reference(row):
    with pytest.raises(InputError, match="intent"):
        check_of(row | {"reference": "a"}, "equals: {{intent}}")


def test_a_column_that_only_a_check_reads_is_not_asked_to_be_sent():
    assert check_of({"sentence": "Yes"}, "equals: {{sentence}}").expected == "Yes"


def test_a_cell_is_plain_text_within_a_pattern_unless_it_is_the_whole_pattern():
    assert not passes(check_of({"key": "a.c"}, "regex: ^{{key}}$"), "abc")
    assert passes(check_of({"key": "a.c"}, "regex: {{key}}"), "abc")


def test_braces_that_name_no_column_stay_in_the_check_of_a_row():
    assert check_of({"name": "Ada", "check": "contains: {{name}} {{x}}"}).expected == "Ada {{x}}"


def test_two_columns_of_answers_are_not_sent_as_options(botwell):
    Path("votes.csv").write_text("question,answer_a,answer_b\nWhy?,Because.,No idea.\n")
    assert "--template" in botwell("--prompts", "votes.csv", "--dry-run", status=2).said
