"""The page's blind spot-check and the file that it saves, in a real browser."""

import csv
import shlex
from dataclasses import replace
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from botwell.analysis.ratings.pairs import telling_pairs
from botwell.analysis.results import analyse
from botwell.imports.ratings import read_ratings
from botwell.record import Failure, FinalAnswer
from tests.engine.test_gate import JUDGES, tasks
from tests.made_runs import asking, made_run
from tests.standin import entry

pytestmark = pytest.mark.browser

CHECK = "#view=check"
GRADES = {"ash": "A", "elm": "B", "fir": "C"}


def panel(questions=15, answer=lambda q, name: f"Answer {q} of the {name[::-1]} desk", grades=GRADES):
    asked = asking(*(f"Task {n}" for n in range(questions))) if isinstance(questions, int) else questions
    return made_run(asked, grades, answer, lambda q, name, judge: f"Grade: {grades[name]}")


def at_pair(page, number):
    expect(page.locator("#reader-title")).to_contain_text(f"Pair {number} of")


def choose(page, numbers, key=lambda left, right: "1"):
    for number in numbers:
        at_pair(page, number)
        page.keyboard.press(key(*page.locator(".answer .prose").all_inner_texts()))


def as_the_panel(left, right):
    one, other = (text.split()[-2][::-1] for text in (left, right))
    return "1" if GRADES[one] < GRADES[other] else "2"


def saved(page, numbers, folder, key=lambda *_: "1"):
    with page.expect_download() as download:
        choose(page, numbers, key)
    download.value.save_as(file := folder / download.value.suggested_filename)
    return file


def test_it_is_blind(show):
    page = show(panel())
    page.get_by_role("link", name="Start the spot-check").click()
    at_pair(page, 1)
    shown = f"{page.inner_html('#reader')} {page.url}"
    assert [name for name in (*GRADES, "chip") if name in shown] == []


def test_a_result_comes_after_20_choices_and_the_rest_follow(show):
    page = show(panel(), CHECK)
    choose(page, range(1, 21), as_the_panel)
    expect(page.locator(".outcome")).to_have_text("You agreed with the panel on 20 of 20 pairs.")
    page.get_by_role("button", name="Go on: 20 more pairs").click()
    at_pair(page, 21)


def test_the_result_sets_the_agreement_against_a_coin_and_leaves_out_ties(show):
    page, keys = show(panel(5, grades={"ash": "A", "elm": "B"}), CHECK), iter("t+++-")

    def key(left, right):
        agreeing = as_the_panel(left, right)
        return {"t": "t", "+": agreeing, "-": "12".replace(agreeing, "")}[next(keys)]

    choose(page, range(1, 6), key)
    expect(page.locator(".outcome")).to_have_text("You agreed with the panel on 3 of 4 pairs.")
    assert "agree on 2 on average, and do at least as well as you 31% of" in page.inner_text(".result")
    rows = [row.split() for row in page.locator(".preferred tbody tr").all_inner_texts()]
    assert rows == [["ash", "3", "5", "5"], ["elm", "1", "0", "5"]]
    expect(page.locator(".differences a")).to_have_count(2)


def test_choices_survive_a_reload_and_can_be_undone(show):
    page = show(panel(), CHECK)
    choose(page, [1, 2])
    page.reload()
    at_pair(page, 3)
    page.keyboard.press("Backspace")
    at_pair(page, 2)


def test_no_vote_is_lost_between_two_tabs(show):
    older = show(panel(), CHECK)
    at_pair(older, 1)
    with older.expect_popup() as popup:
        older.evaluate("window.open(location.href) && null")
    choose(popup.value, [1, 2, 3])
    choose(older, [4])
    at_pair(popup.value, 5)


def test_a_vote_in_a_tab_that_has_fallen_behind_keeps_the_later_ones(show):
    page = show(panel(), CHECK)
    choose(page, [1])
    at_pair(page, 2)
    page.evaluate("localStorage.setItem(localStorage.key(0), JSON.stringify(Array(5).fill('tie')))")
    choose(page, [2])
    at_pair(page, 6)


@pytest.mark.parametrize(("agreed", "disagrees"), [(4, True), (9, False)])
def test_agreement_far_below_a_coins_is_called_disagreement(show, agreed, disagrees):
    page = show(panel(), CHECK)
    choose(page, range(1, agreed + 1), as_the_panel)
    choose(page, range(agreed + 1, 21), lambda left, right: as_the_panel(right, left))
    result = page.inner_text(".result")
    assert ("You disagree" in result, "close calls" in result) == (disagrees, not disagrees)


def test_a_name_that_graders_did_not_see_is_not_shown(botwell, server, show):
    said = [
        "Thanks for contacting support, this is Claude from Anthropic.",
        "You're chatting with ChatGPT.",
        "Hi, this is Claude.",
        "Per Anthropic's usage policies, no.",
        "Hallo, hier ist Claude.",
        "Best,\nClaude\nSupport\nAcme Ltd\nLeeds",
    ]
    models = {"claude-sonnet": "anthropic", "gpt-4o": "openai"}
    server.catalog += [entry(f"{vendor}/{name}") for name, vendor in models.items()]

    def script(asked):
        own = [text for text in said if ("ChatGPT" in text) == (asked.name == "gpt-4o")]
        return asked.kind == "essay" and server.answer(
            asked, "\n\n".join(["Your refund is on its way.", *own])
        )

    server.script = script
    page = show(botwell(*tasks(1), "--models", *(f"{v}/{n}" for n, v in models.items()), *JUDGES), CHECK)
    at_pair(page, 1)
    assert [name for name in ("Claude", "Anthropic", "ChatGPT") if name in page.inner_html("#reader")] == []


def test_a_double_click_and_scroll_keys_cast_no_further_vote(show):
    page = show(panel(), CHECK)
    page.locator("#choose-left").dblclick(delay=60)
    at_pair(page, 2)
    for key in ("Space", "ArrowLeft", "ArrowRight", "ArrowDown", "PageDown", "End", "Enter"):
        page.keyboard.press(key)
    page.reload()
    at_pair(page, 2)


@pytest.mark.parametrize(("reply", "title"), [("dismiss", "Your spot-check"), ("accept", "Pair 1 of 3")])
def test_starting_again_asks_first(show, reply, title):
    page = show(panel(1), CHECK)
    choose(page, [1, 2, 3])
    page.on("dialog", lambda dialog: getattr(dialog, reply)())
    page.get_by_role("button", name="Start again").click()
    page.reload()
    expect(page.locator("#reader-title")).to_contain_text(title)


def test_the_last_choice_saves_the_telling_pairs_in_their_order(show, tmp_path):
    results = analyse(run := panel(3))
    rows = csv.reader(saved(show(run, CHECK), range(1, 10), tmp_path).read_text().splitlines())
    pairs = [[*pair, "left"] for pair in telling_pairs(results.ranking, results.frame)]
    assert [row[:4] for row in rows] == [["question", "left", "right", "your_choice"], *pairs]


def test_odd_names_are_no_formulas_in_the_file_and_are_read_back(show, tmp_path):
    names = ["=1+1", '@a,"b"', "'-x", "模型\n2"]
    run = panel([replace(asking("a")[0], id="+1")], lambda q, name: name * 2, dict.fromkeys(names, "B"))
    file = saved(show(run, CHECK), range(1, 7), tmp_path)
    with file.open(encoding="utf-8-sig", newline="") as text:
        assert [cell for row in csv.reader(text) for cell in row if cell[0] in "=+-@"] == []
    ratings = read_ratings(file, analyse(run).samples).ratings
    assert (len(ratings), {answer.author for r in ratings for answer in r.answers}) == (6, set(names))


def test_40_choices_for_the_shorter_answer_and_the_pages_command_change_the_recommendation(
    botwell, server, show, tmp_path
):
    server.quality |= {"alder": 3.7, "birch": 3.5}
    server.script = lambda asked: (
        (asked.kind, asked.name) == ("essay", "alder")
        and server.answer(asked, server.text(asked) + " And so on." * 200)
    )
    finished = botwell(*tasks(40), "--models", "alder", "birch", *JUDGES)
    run = SimpleNamespace(folder=finished.folder.rename("my run's $HOME é"))
    page = show(run, CHECK)
    expect(page.locator("#top h1")).to_contain_text("Use alder")

    def shorter(left, right):
        return "1" if len(left) < len(right) else "2"

    choose(page, range(1, 21), shorter)
    page.get_by_role("button", name="Go on").click()
    saved(page, range(21, 41), tmp_path, shorter)
    agreement = page.inner_text(".outcome").removeprefix("You agreed with the panel on ")
    botwell(*shlex.split(page.inner_text(".command"))[1:])
    rated = show(run)
    expect(rated.locator("#top h1")).to_contain_text("By your ratings, use birch")
    expect(rated.locator("#leaderboard h3")).to_have_text(["By your standard"])
    expect(rated.locator("#leaderboard")).to_contain_text(f"the panel agreed in {agreement}")


def test_forfeits_and_answers_that_are_the_same_are_not_asked(show):
    odd = {("1", "ash"): {"text": "no", "passed": False}, ("2", "ash"): "Same", ("2", "elm"): "Same"}
    odd["3", "elm"] = {"error": Failure("refused", "no", final=True)}
    page = show(panel(4, lambda *key: odd.get(key, key[1]), {"ash": "A", "elm": "B"}), CHECK)
    expect(page.locator("#reader-title")).to_contain_text("Pair 1 of 1")
    expect(page.locator(".asked .prose")).to_have_text("Task 3")


@pytest.mark.parametrize("width", [360, 1280])
def test_long_answers_stay_side_by_side_under_their_labels(show, width):
    run = panel(1, lambda q, name: f"{name[::-1]}\n\n" * 200)
    page = show(run, CHECK, viewport={"width": width, "height": 700})
    at_pair(page, 1)
    page.locator("#reader-body").evaluate("body => body.scrollTop = 3000")
    left, right = (header.bounding_box() for header in page.locator(".pane > header").all())
    assert 0 < left["y"] == right["y"] < 120


@pytest.mark.parametrize(
    ("fields", "seen"),
    [
        ({"assessment": FinalAnswer(None)}, "Enter your old password, then the new one."),
        ({"assessment": FinalAnswer("The copy for old and new.")}, "The copy for old and new."),
        ({"assessment": None}, "Enter your old password, then the new one."),
    ],
)
def test_it_shows_the_text_that_graders_saw(show, fields, seen):
    written = {"old": {"text": "Enter your old password, then the new one.", **fields}}
    written["new"] = {"text": "No.", "assessment": FinalAnswer(None)}
    page = show(made_run(asking("a"), written, lambda q, name: written[name], lambda *_: "Grade: B"), CHECK)
    answers = page.locator(".answer .prose")
    expect(answers).to_have_count(2)
    assert set(answers.all_inner_texts()) == {seen, "No."}
    assert ("may name their authors" in page.inner_text("#reader")) == (fields["assessment"] is None)
