"""`--repeat`: independent answers that count as one question."""

from collections import Counter
from pathlib import Path

import pytest

from tests.driver import FOUR

TWO = ("--models", "alder", "birch")
JUDGES = ("--judges", "cedar", "damson")


def sums(count):
    Path("sums.csv").write_text("\n".join(["prompt,reference", *(f"Say {n}.,{n}" for n in range(count))]))
    return "--prompts", "sums.csv", "--check", "number", "--no-reviews"


def tasks(count):
    Path("tasks.csv").write_text("\n".join(["prompt", *(f"Explain task {n}." for n in range(count))]))
    return "--prompts", "tasks.csv"


def asked_of(server, name):
    return Counter(asked.prompt for asked in server.calls("essay", name))


@pytest.fixture
def slips(server):
    """birch gets an even number wrong the second time that it is asked."""
    seen = Counter()

    def script(asked):
        if asked.kind != "essay":
            return None
        number = int(asked.prompt[4:-1])
        with server.lock:
            seen[asked.name, number] += 1
            is_wrong = asked.name == "birch" and number % 2 == 0 and seen[asked.name, number] == 2
        return server.answer(asked, str(number + is_wrong))

    server.script = script


def test_the_share_passed_every_time_is_apart_from_the_pass_rate(botwell, slips):
    ranking = botwell(*sums(10), *TWO, "--repeat", 4).data["ranking"]
    assert {row["model"]: (row["pass_rate"], row["pass_all"], row["questions"]) for row in ranking} == {
        "alder": (1, 1, 10),
        "birch": (0.875, 0.5, 10),
    }


def test_merged_runs_keep_each_repeat_with_its_own_question(botwell, slips):
    first = botwell(*sums(10), *TWO, "--repeat", 2).folder
    flags = sums(0)
    Path("sums.csv").write_text("\n".join(["prompt,reference", *(f"Say {n}.,{n}" for n in range(11, 31, 2))]))
    second = botwell(*flags, *TWO, "--repeat", 2).folder
    ranking = botwell("--aggregate-results", "--results-dirs", first, second).data["ranking"]
    assert {row["model"]: row["pass_all"] for row in ranking} == {"alder": 1, "birch": 0.75}


def test_the_reviews_of_two_runs_share_no_cluster_once_imported(botwell):
    tables = [botwell(*tasks(count), *TWO, *JUDGES, "--repeat", 2).folder / "reviews.csv" for count in (3, 4)]
    assert {row["questions"] for row in botwell("import", *tables).data["ranking"]} == {7}


def test_the_verdict_gives_that_share(botwell, slips):
    assert "50% of 10 questions every time" in botwell(*sums(10), "--models", "birch", "--repeat", 2).said


def test_without_repeats_it_is_unknown(botwell, slips):
    assert {row["pass_all"] for row in botwell(*sums(3), *TWO).data["ranking"]} == {None}


def test_the_cache_keeps_repeats_apart(botwell, server):
    for repeat in (2, 3, 3):
        botwell(*sums(2), *TWO, "--repeat", repeat)
    assert set(asked_of(server, "alder").values()) == {3}


def test_each_repeat_has_a_seed_of_its_own(botwell, server):
    botwell(*sums(1), *TWO, "--repeat", 3, "--seed", 7)
    assert sorted(asked.body["seed"] for asked in server.calls("essay", "alder")) == [7, 8, 9]


def test_questions_counts_each_once_also_in_a_resume(botwell, server):
    botwell(*sums(5), *TWO, "--repeat", 2, "--questions", 2)
    assert list(asked_of(server, "alder").values()) == [2, 2]
    botwell("resume", "--questions", 3)
    assert list(asked_of(server, "alder").values()) == [2, 2, 2]


def test_repeats_share_their_notes_and_survive_a_regrade(botwell, server):
    botwell(*tasks(2), *TWO, *JUDGES, "--repeat", 2, "--notes")
    botwell("regrade", "--judges", "elm", "fir")
    assert len(server.calls("notes")) == 2
    assert sum("notes are by" in asked.prompt for asked in server.calls("review", "elm")) == 8


@pytest.mark.parametrize("written", [False, True])
def test_a_race_repeats_each_question_that_it_asks(botwell, server, written):
    run = botwell(
        "pick", *(["We sell hats"] if written else tasks(12)), *FOUR, "--repeat", 2, "--questions", 6
    )
    assert list(asked_of(server, "alder").values()) == [2] * run.data["ranking"][0]["questions"]


def test_a_file_s_one_answer_stands_for_every_repeat(botwell, slips):
    Path("mine.csv").write_text("prompt,answer\nSay 0.,0\nSay 1.,1")
    run = botwell(*sums(2), "--models", "alder", "--answers", "mine.csv", "--repeat", 2)
    assert not run.data["missing"]
    assert {row["model"]: row["pass_all"] for row in run.data["ranking"]} == {"alder": 1, "mine": None}


def test_a_contestant_beside_its_earlier_answers_is_asked_afresh(botwell, server):
    earlier = botwell(*sums(2), *TWO).folder
    botwell(*sums(2), *TWO, "--answers", earlier)
    assert list(asked_of(server, "alder").values()) == [2, 2]
