"""`rate`, and the second verdict that a user's ratings give."""

import random
from pathlib import Path

import pandas as pd
import pytest

import botwell as package
from botwell.store.folders import open_folder

FLAGS = ("--prompts", "asks.txt", "--models", "alder", "birch", "cedar", "damson", "--graders", 2)
WORDS = {"alder": 500, "birch": 250, "cedar": 60, "damson": 200}


@pytest.fixture
def wordy(botwell, server):
    """The panel likes the wordiest contestant best."""
    Path("asks.txt").write_text("\n".join(f"Question {n}?" for n in range(16)))

    def script(asked):
        words = round(WORDS.get(asked.name, 0) * random.Random(asked.prompt + asked.name).uniform(0.5, 1.5))
        text = f"# An answer. Its quality is {server.quality[asked.name]} by design. {'word ' * words}That concludes."
        return asked.kind == "essay" and server.answer(asked, text, completion_tokens=100)

    server.script = script


@pytest.fixture
def folder(botwell, wordy):
    return botwell(*FLAGS).folder


def choose(folder, liking=lambda review: -review.length, count=40):
    reviews = package.load_run(folder)
    liked = {(each.question, each.author): liking(each) for each in reviews.itertuples()}
    pairs = package.pairs_to_rate(reviews, count)
    sides = ["left" if liked[q, left] > liked[q, right] else "right" for q, left, right in pairs.to_numpy()]
    pairs.assign(your_choice=sides).to_csv("choices.csv", index=False)
    return "choices.csv"


def test_the_recommendation_follows_a_user_who_differs_and_says_so(botwell, folder):
    assert botwell("rate", choose(folder)).data["verdict"].startswith("By your ratings, use cedar")


def test_it_says_how_the_user_differs_and_what_the_panel_would_choose(botwell, folder):
    said = botwell("rate", choose(folder)).said
    assert ("you prefer shorter answers" in said, "The panel alone would choose alder" in said) == (
        True,
        True,
    )


def test_the_panels_verdict_stays_beside_the_users(botwell, folder):
    data = botwell("rate", choose(folder)).data
    assert (data["decision"]["leader"], data["ratings"]["leader"], data["ratings"]["count"]) == (
        "alder",
        "cedar",
        40,
    )


def test_a_user_who_agrees_changes_nothing(botwell, server, folder):
    rated = botwell("rate", choose(folder, lambda review: server.quality[review.author]))
    assert (rated.data["decision"]["recommended"], "no clear difference" in rated.said) == ("alder", True)


def test_too_few_ratings_get_a_caution_and_change_nothing(botwell, folder):
    rated = botwell("rate", choose(folder, count=5))
    assert (rated.data["decision"]["recommended"], "change nothing" in rated.said) == ("alder", True)


def test_each_graders_agreement_is_reported(botwell, folder):
    assert "Agreed with you" in botwell("rate", choose(folder)).read("summary_report.md")


def test_the_same_file_counts_once_and_no_call_is_made(botwell, server, folder):
    server.asked.clear()
    botwell("rate", choose(folder), "choices.csv")
    botwell("rate", "choices.csv")
    assert (len(open_folder(folder).setup().ratings), server.asked) == (40, [])


def test_rows_that_match_no_answer_are_named(botwell, folder):
    Path("labels.csv").write_text("question,author,label\n1,alder,good\n1,oak,bad\n")
    assert "there is no contestant 'oak'" in botwell("rate", "labels.csv").said


def test_a_file_that_cannot_be_read_stores_nothing(botwell, folder):
    botwell("rate", choose(folder), "absent.csv", status=2)
    assert open_folder(folder).setup().ratings == ()


@pytest.mark.parametrize("command", [("report",), ("resume",), ("regrade", "--judges", "elm", "fir")])
def test_ratings_survive(botwell, folder, command):
    botwell("rate", choose(folder))
    assert botwell(*command).data["ratings"]["count"] == 40


def test_python_gets_both_rankings(folder):
    ranking = package.rate(pd.read_csv(choose(folder)), folder, no_charts=True).ranking
    assert (ranking.score.idxmax(), ranking.your_score.idxmax()) == ("alder", "cedar")


def test_a_sheet_of_labels_made_from_the_answers(botwell, folder):
    answers = pd.read_csv(folder / "answers.csv")
    answers.assign(label=["Good" if name == "cedar" else "bad" for name in answers.author]).to_excel(
        "labels.xlsx"
    )
    assert botwell("rate", "labels.xlsx").data["decision"]["recommended"] == "cedar"


def test_a_newcomer_that_the_user_has_not_rated_is_named(botwell, folder):
    botwell("rate", choose(folder))
    assert "You have rated no answer of elm" in botwell("resume", "--add-models", "elm").said


def test_after_ratings_a_race_goes_on_among_the_users_contenders(botwell, server, wordy):
    Path("asks.txt").write_text("\n".join(f"Question {n}?" for n in range(60)))
    raced = botwell("pick", *FLAGS, "--no-notes", "--no-explain").folder
    answers = pd.read_csv(raced / "answers.csv")
    answers.assign(label=[int(name in ("cedar", "damson")) for name in answers.author]).to_csv("labels.csv")
    botwell("rate", "labels.csv")
    server.asked.clear()
    botwell("resume")
    assert {"cedar", "damson"} <= {asked.name for asked in server.calls("essay")}
