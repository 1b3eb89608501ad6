"""The page's table of questions and its reader, in a real browser."""

from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect

from botwell.record import Failure, Message, Question, ToolCall
from tests.made_runs import asking, made_run

pytestmark = pytest.mark.browser

GRADES = {
    "ash": ["A", "A", "C-", "A+", "A", "A"],
    "elm": ["B", "A", "A", "B+", "A-", "C"],
    "fir": ["C", "D", "C", "D", "C+", "D"],
}
PROMPTS = [
    "Refund a payment",
    "Sort a list",
    "Count the rows",
    "Refund twice",
    "Name a river",
    "Sum two numbers",
]


def panel(answer=lambda q, name: f"Answer {q} of the {name[::-1]} desk"):
    questions = [replace(q, category="money" if int(q.id) % 3 == 1 else "other") for q in asking(*PROMPTS)]
    questions[2] = replace(questions[2], reference="Forty-two")
    return made_run(
        questions,
        GRADES,
        answer,
        lambda q, name, judge: f"{judge} on {q} of {name}: {GRADES[name][int(q) - 1]}",
    )


def column(page, number):
    return page.locator(f"#question-table tbody tr > :nth-child({number})").all_inner_texts()


def listed(page):
    return [PROMPTS.index(text) + 1 for text in page.locator("#question-table .start").all_inner_texts()]


def answers(page):
    return page.locator(".answer .prose")


def test_the_table_shows_each_grade_and_sorts_and_filters(show):
    page = show(panel())
    assert [column(page, number) for number in (2, 3, 4)] == list(GRADES.values())
    assert "4 wins, 1 tie and 1 loss" in page.inner_text("#record")
    page.get_by_title("worst answers of ash").click()
    assert listed(page) == [3, 1, 2, 5, 6, 4]
    page.select_option("[name=sort]", "gap")
    assert listed(page) == [3, 6, 1, 4, 5, 2]
    page.select_option("[name=a]", "fir")
    assert "0 wins, 0 ties and 6 losses" in page.inner_text("#record")
    assert listed(page)[0] == 2
    page.select_option("[name=category]", "money")
    assert listed(page) == [4, 1]
    page.get_by_role("searchbox").press_sequentially("D TWI")
    page.reload()
    expect(page.locator("#question-count")).to_have_text("1 of 6 questions match.")
    assert listed(page) == [4]
    assert page.input_value("[name=find]") == "D TWI"


def test_a_cell_says_when_an_answer_was_refused_failed_its_check_or_is_missing(show):
    odd = {
        "1": {"error": Failure("refused", "no", final=True)},
        "2": {"text": "41", "passed": False},
        "3": {"error": Failure("timeout", "too slow", final=True)},
        "4": None,
    }
    page = show(panel(lambda q, name: odd.get(q, "Text") if name == "fir" else "Text"))
    assert column(page, 4) == ["refused", "failed check", "no answer", "", "C+", "D"]
    page.get_by_role("button", name="failed check").click()
    expect(answers(page).first).to_have_text("41")
    assert "counts as an F" in page.inner_text(".pane .fault")


def found(page, words):
    page.fill("[name=find]", words)
    expect(page.locator("#question-count")).not_to_contain_text("Still searching")
    return [about.split(" ·")[0] for about in page.locator("#question-table th small").all_inner_texts()]


def test_a_search_reads_ids_prompts_tool_calls_and_answers_but_no_shared_system_prompt(show):
    def logged(name, *later):
        return Question(
            name, (Message("system", "Mind the policy."), Message("user", f"Help {name[-1]}"), *later)
        )

    call = Message("assistant", "", (ToolCall("get_user", '{"id": "mia"}', "c"),))
    questions = [
        logged("task-a", call, Message("tool", "Gold", tool_call_id="c")),
        logged("task-b"),
        logged("job-c"),
    ]
    said = {
        ("task-b", "elm"): "A (partial) refund",
        ("job-c", "ash"): {"tool_calls": (ToolCall("cancel", '{"fee": 95}'),)},
    }
    page = show(
        made_run(questions, ["ash", "elm"], lambda *key: said.get(key, "No"), lambda *_: "Oddly, Grade: B")
    )
    wanted = {"policy": [], "oddly": [], "task-": ["task-a", "task-b"], "help c": ["job-c"]}
    wanted |= {
        "get_user": ["task-a"],
        "mia": ["task-a"],
        "(PARTIAL": ["task-b"],
        "cancel": ["job-c"],
        "95": ["job-c"],
    }
    assert {words: found(page, words) for words in wanted} == wanted


def test_an_answer_that_matches_a_search_is_outlined_and_its_words_are_highlighted(show):
    page = show(panel())
    found(page, "2 of the rif")
    page.locator("td.found button").click()
    expect(answers(page).first).to_have_text("Answer 2 of the rif desk")
    assert page.evaluate("CSS.highlights.get('found').size") == 1


def test_keys_step_through_the_questions(show):
    page = show(panel(), "#view=answers&q=1")
    page.wait_for_selector(".pane")
    for key in ("j", "j", "ArrowRight", "k", "j", "j", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator(".place")).to_have_text("4 of 6")


def test_next_from_a_poor_answer_is_the_next_poor_one(show):
    page = show(panel(), "#view=poor&author=fir")
    page.locator(".by-question a").first.click()
    for number in (2, 4):
        expect(answers(page).first).to_have_text(f"Answer {number} of the rif desk")
        page.get_by_role("button", name="Next").click()
    expect(answers(page).first).to_have_text("Answer 6 of the rif desk")
    expect(page.get_by_role("button", name="Next")).to_be_disabled()


def test_the_first_comparison_is_of_the_recommended_contestant_even_where_another_leads(show):
    grades, seconds = {"ash": "A+", "elm": "B+", "fir": "C"}, {"ash": 9.0, "elm": 1.0, "fir": 1.0}
    run = made_run(
        asking(*"abcdefghijkl"),
        grades,
        lambda q, name: {"text": name, "latency": seconds[name]},
        lambda q, name, judge: grades[name],
        max_latency=2.0,
    )
    page = show(run)
    assert page.input_value("[name=a]") == "elm"
    page.get_by_role("button", name="fir, question 1:").click()
    expect(answers(page)).to_have_text(["fir", "elm"])


def test_an_answer_has_its_time_tokens_and_cost_and_an_unknown_is_not_zero(show):
    known = {
        "latency": 2.34,
        "input_tokens": 1200,
        "output_tokens": 80,
        "cost": 12.5,
        "cost_source": "billed",
    }
    page = show(
        panel(lambda q, name: {"text": "Yes"} | (known if name == "ash" else {})), "#view=answers&q=1"
    )
    expect(page.locator(".usage")).to_have_text(
        ["2.3 s · 1,200 tokens in, 80 out · $12.50", "time unknown · tokens unknown · cost unknown"]
    )


def test_copy_takes_the_text_as_written(show):
    written = '**Yes**\n\n{"a":1}'
    page = show(
        panel(lambda *_: written), "#view=answers&q=1", permissions=["clipboard-read", "clipboard-write"]
    )
    page.locator(".answer .copy").first.click()
    expect(page.locator(".answer .copy").first).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == written


@pytest.mark.parametrize("width", [390, 1280])
def test_the_name_stays_in_sight_down_a_long_answer(show, width):
    page = show(
        panel(lambda *_: "Line\n\n" * 300), "#view=answers&q=1", viewport={"width": width, "height": 700}
    )
    answers(page).first.locator("p").nth(200).scroll_into_view_if_needed()
    expect(page.get_by_label("Left answer")).to_be_in_viewport()


def test_repeats_follow_their_question_and_the_reader_shows_each_ones_grade(show):
    questions = [copy for question in asking("One", "Two") for copy in question.repeated(3)]
    run = made_run(questions, ["ash"], lambda q, name: q, lambda q, *_: "D" if q == "1 (repeat 2)" else "A")
    page = show(run)
    assert page.locator("#question-table .start").all_inner_texts() == ["One", "Two"]
    page.get_by_role("button", name="ash, question 1:").click()
    expect(page.locator(".repeats .chip")).to_have_text(["A", "D", "A"])
    page.get_by_title("Repeat 2", exact=True).click()
    expect(answers(page)).to_have_text("1 (repeat 2)")


def test_the_table_can_be_narrowed_to_failures(show):
    odd = {"2": {"error": Failure("refused", "no", final=True)}, "5": {"text": "41", "passed": False}}
    page = show(panel(lambda q, name: odd.get(q, "Text") if name == "fir" else "Text"))
    page.get_by_label("Failures").select_option("any")
    assert listed(page) == [2, 5]
    page.get_by_label("Failures").select_option("refused")
    page.reload()
    expect(page.locator("#question-table .start")).to_have_text([PROMPTS[1]])


def test_rows_show_what_follows_a_template(show):
    questions = asking(*("You answer for a web host. " * 20 + prompt for prompt in PROMPTS))
    page = show(made_run(questions, ["ash", "elm"], lambda q, name: name, lambda *_: "Grade: B"))
    assert page.locator("#question-table .start").all_inner_texts() == [f"…{prompt}" for prompt in PROMPTS]


def test_a_selection_that_ends_outside_the_reader_leaves_it_open_and_a_click_there_closes_it(show):
    page = show(panel(), "#view=answers&q=1")
    answers(page).first.hover()
    page.mouse.down()
    page.mouse.move(2, 300)
    page.mouse.up()
    assert "view=answers" in page.url
    page.mouse.click(2, 300)
    expect(page.locator("#reader")).to_be_hidden()


def test_back_returns_to_the_same_place_in_a_long_list(show):
    run = made_run(asking(*map(str, range(60))), ["ash", "elm"], lambda q, name: name, lambda *_: "Grade: B")
    page = show(run, "#view=grades&author=ash&grader=oak")
    row = page.locator(".by-question a").nth(45)
    row.scroll_into_view_if_needed()
    place = row.bounding_box()
    row.click()
    expect(answers(page)).to_have_text("ash")
    page.go_back()
    assert row.bounding_box() == place


def test_a_long_table_is_drawn_in_parts_and_searched_as_a_whole(show):
    questions = asking(*(f"Task number {n}." for n in range(130)))
    page = show(made_run(questions, ["ash", "elm"], lambda q, name: name, lambda *_: "Grade: B"))
    rows = page.locator("#question-table tbody tr")
    assert rows.count() == 100
    page.click("#more-questions")
    assert rows.count() == 130
    assert page.is_hidden("#more-questions")
    page.fill("[name=find]", "number 129")
    assert rows.count() == 1


def test_one_click_shows_the_question_its_reference_two_answers_and_every_review(show):
    page = show(panel())
    page.get_by_role("button", name="ash, question 3: C-").click()
    expect(answers(page)).to_have_text(["Answer 3 of the hsa desk", "Answer 3 of the mle desk"])
    assert page.locator(".asked .prose").all_inner_texts() == ["Count the rows", "Forty-two"]
    assert answers(page).first.bounding_box()["y"] == answers(page).last.bounding_box()["y"]
    reviews = [f"{judge} on 3 of {end}" for end in ("ash: C-", "elm: A") for judge in ("oak", "pine", "yew")]
    assert page.locator(".review .prose").all_inner_texts() == reviews
    for key in ("Escape", "ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
        expect(page.locator("dialog").first).to_have_js_property("open", key == "Enter")
    expect(answers(page).first).to_have_text("Answer 4 of the mle desk")


def test_a_view_survives_back_and_reload_and_can_be_sent(show):
    page = show(panel())
    page.locator("#question-table tbody th button").first.click()
    page.get_by_role("button", name="Next").click()
    page.get_by_label("Left answer").select_option("fir")
    chosen = ["Answer 2 of the rif desk", "Answer 2 of the mle desk"]
    expect(answers(page)).to_have_text(chosen)
    sent = show(panel(), f"#{page.url.partition('#')[2]}")
    page.goto("about:blank")
    for step in (page.go_back, page.reload):
        step()
        for tab in (page, sent):
            expect(answers(tab)).to_have_text(chosen)
            assert [menu.input_value() for menu in tab.locator(".pane select").all()] == ["fir", "elm"]
    page.go_back()
    expect(page.locator("#reader")).to_be_hidden()


@pytest.mark.parametrize(
    "address", ["view=answers&q=9", "view=constructor", "view=grades&author=x&a=y&sort=z"]
)
def test_an_address_that_names_nothing_shows_the_page(show, address):
    page = show(panel(), f"#{address}")
    assert page.is_hidden("#reader")
    assert listed(page) == [1, 2, 3, 4, 5, 6]


def lenient_oak(questions):
    def review(question, name, judge):
        letter = "ABCD"[int(question) - 1 + (name == "elm") + (judge != "oak")]
        return f"{judge} on {question} of {name}: {letter}"

    return made_run(asking(*questions), ["ash", "elm"], lambda q, name: f"{name} on {q}", review)


def test_a_matrix_cell_of_several_questions_opens_its_grades_raw_and_corrected(show):
    page = show(lenient_oak("ab"))
    page.get_by_role("button", name="ash, graded by oak").click()
    expect(page.locator(".by-question tbody .chip")).to_have_text(["A", "B+", "B", "C+"])
    page.locator(".by-question a").last.click()
    expect(page.locator(".pane .prose")).to_have_text(["ash on 2", "oak on 2 of ash: B"])


def test_the_matrix_is_the_main_view_of_one_question(show):
    page = show(lenient_oak("a"))
    cells = page.locator("#grades #matrix-table button")
    assert cells.all_inner_texts() == list("ABBBCC")
    assert not page.locator("#questions").count()
    page.get_by_label("Corrected").check()
    assert cells.all_inner_texts() == ["B+"] * 3 + ["C+"] * 3
    cells.last.click()
    expect(page.locator(".pane .prose")).to_have_text(["elm on 1", "yew on 1 of elm: C"])


def test_a_disagreement_opens_the_two_opposing_reviews_and_no_self_review(show):
    split = {"ash": "F", "elm": "A", "fir": "C", "oak": "B"}
    run = made_run(
        asking("a"),
        list(split),
        lambda q, name: name,
        lambda q, name, judge: f"{judge} says {split[judge] if name == 'ash' else 'B'}",
        list(split),
    )
    page = show(run)
    page.locator(".disputes a").first.click()
    expect(page.locator(".pane .prose")).to_have_text(["ash", "fir says C", "elm says A"])


def test_supplied_answers_and_system_prompts_are_contestants_on_the_page(botwell, show):
    Path("app.csv").write_text("prompt,answer\nOne,First from the app\nTwo,Second from the app\n")
    for name in ("brief", "kind"):
        Path(f"{name}.txt").write_text(f"Be {name}.")
    flags = "--answers App=app.csv --models alder --system brief.txt kind.txt --judges birch cedar"
    page = show(botwell(*flags.split()))
    assert page.locator("#question-table td button").count() == 6
    assert page.locator("#method pre", has_text="Be brief.").count() == 1
    page.get_by_role("button", name="App, question 2").click()
    expect(answers(page).first).to_have_text("Second from the app")


def test_a_sheet_of_grades_has_a_page_that_says_it_holds_no_texts(botwell, show):
    Path("sheet.csv").write_text("Model,Alpha,Beta,Gamma\nAlpha,A,B,B\nBeta,B,B,C\nGamma,B+,C,B\n")
    page = show(botwell("import", "sheet.csv"))
    page.get_by_role("button", name="Gamma, graded by Alpha: B+").click()
    expect(page.locator(".flag")).to_have_text("No answer: the source does not hold it.")
    assert not page.locator("#check").count()
