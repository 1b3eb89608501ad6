"""Logs, tool calls, live conversations, attachments and apps on the page, in a real browser."""

import json
import random
from pathlib import Path
from urllib.parse import quote

import pytest
from PIL import Image
from playwright.sync_api import expect

from botwell.analysis.results import analyse
from botwell.record import Attachment, Check, Message, Question, Tool, ToolCall
from botwell.reports.page.build import page as built
from botwell.store.folders import open_folder
from tests.engine.test_real_work import LOGS, SCANS, TWO, logs, scans
from tests.jobs.test_conversations import AGENTS, PLAYED, people
from tests.made_runs import made_run
from tests.reports.test_page_text import HOSTILE

pytestmark = pytest.mark.browser

FIRST = "#view=answers&q=1&left=alder"


def opened(page):
    """With every fold open, those inside others too."""
    page.wait_for_selector(".pane")
    while (closed := page.locator("#reader .fold:not([open]) > summary")).count():
        closed.first.click()
        expect(page.locator(".fold[open] > summary:only-child")).to_have_count(0)
    return page


def first_answer(finished, show):
    question = open_folder(finished.folder).setup().questions[0].id
    page = show(finished, f"#view=answers&q={quote(question)}&left=alder")
    page.wait_for_selector(".pane")
    return page


def kinds(locator):
    return locator.locator(".turn").evaluate_all("all => all.map(turn => turn.dataset.kind)")


def remarks(locator):
    return locator.locator("[data-remark]").evaluate_all("all => all.map(line => line.dataset.remark)")


def logged(messages, answer=lambda q, name: name, **more):
    return made_run([Question("1", tuple(messages), **more)], ["alder", "elm"], answer, lambda *_: "Grade: B")


def test_a_log_shows_its_turns_calls_and_results_and_what_was_replied(botwell, show):
    logs(1)
    asked = first_answer(botwell(*LOGS), show).locator(".asked")
    expect(asked.locator(".turn")).to_have_text(
        [
            "SystemBe kind.",
            "UserWhere is order 0?",
            'Assistant calls find{  "id": "0"}',
            "Result of findIn Leeds.",
        ]
    )
    expect(asked.locator(".tools h3")).to_have_text(["Conversation so far", "What was replied at the time"])


def test_a_reply_shows_its_call_as_written_and_what_is_wrong_with_it(botwell, server, show):
    logs(1)
    call = ("find", '{"id": 12345678901234567890}')
    server.script = lambda a: (a.kind, a.name) == ("essay", "alder") and server.answer(a, calls=[call])
    pane = first_answer(botwell(*LOGS), show).locator(".pane").first
    expect(pane.locator("[data-kind=call] .line")).to_have_text(["{", '"id": 12345678901234567890', "}"])
    expect(pane.locator("[data-kind=call].failed .cause")).to_contain_text("string")


def test_a_reply_beside_tools_is_not_said_to_be_blinded_where_it_was_not(botwell, show):
    logs(1)
    assert first_answer(botwell(*LOGS), show).get_by_text("clues to the author").count() == 0


def test_a_long_result_and_an_old_history_are_folded_and_open_whole(show):
    result, call = "row\n" * 500 + "the end", Message("assistant", "", (ToolCall("find", "{}", "c"),))
    early = [Message(role, f"{role} {n}") for n in range(3) for role in ("user", "assistant")]
    page = show(
        logged([*early, Message("user", "Now"), call, Message("tool", result, tool_call_id="c")]), FIRST
    )
    expect(page.locator(".asked .fold b")).to_have_text(["Turns 1 to 5", "Result of find"])
    assert opened(page).locator(".asked .prose").all_text_contents() == [
        *(message.content for message in early),
        *("Now", "{}", result),
    ]


def test_the_turns_of_a_log_do_not_repeat_their_history_in_the_page():
    chance = random.Random(0)
    said = [Message(("user", "assistant")[n % 2], chance.randbytes(2000).hex()) for n in range(60)]

    def size(ends):
        asked = [Question(str(end), tuple(said[:end]), cluster="one") for end in ends]
        return len(built(analyse(made_run(asked, ["ash"], lambda *_: "Yes", lambda *_: "Grade: B"))))

    assert size(range(1, 60, 2)) < 1.1 * size([59])


def test_a_turns_row_has_the_users_last_words_and_the_tool_that_it_follows(botwell, show):
    logs(1)
    rows = show(botwell(*LOGS, "--turns", "all")).locator("#question-table tbody th")
    expect(rows.locator(".start")).to_have_text(["Where is order 0?"] * 2)
    expect(rows.last).to_contain_text("after find")


def test_a_live_conversation_shows_its_days_tools_and_notebook(botwell, show):
    people({"simulated_user": ["You want a kettle.", "You want a zebra."]})
    page = first_answer(botwell(*AGENTS, "--max-turns", 1), show)
    day = ["user", "assistant", "call", "tool", "assistant"]
    assert kinds(page.locator(".answer").first) == [*day, "notebook", *day]
    expect(page.locator(".answer").first.locator(".day")).to_have_text(
        ["Session 1", "Session 2, on a later day"]
    )
    expect(opened(page).locator(".asked")).to_contain_text("You want a zebra.")


def test_turns_are_numbered_on_from_the_question(botwell, show):
    logs(1)
    page = first_answer(botwell(*LOGS), show)
    numbers = "all => all.map(turn => turn.dataset.turn)"
    assert page.locator(".asked .turn").evaluate_all(numbers) == [None, "1", "2", "3"]
    assert page.locator(".answer .turn").evaluate_all(numbers) == ["4", "4"]


def test_a_failed_call_and_a_stop_after_12_steps_are_marked_where_they_happened(botwell, server, show):
    people()

    def script(asked):
        item = "gold" if len(asked.body["messages"]) == 3 else "tea"
        calls = [("add", json.dumps({"item": item}))]
        return (asked.kind, asked.name) == ("essay", "alder") and server.answer(asked, calls=calls)

    server.script = script
    stopped, finished = first_answer(botwell(*AGENTS, "--max-turns", 1), show).locator(".answer").all()
    assert stopped.locator(".failed").evaluate_all("all => all.map(turn => turn.dataset.turn)") == ["4", "5"]
    expect(stopped.locator(".session > :last-child")).to_contain_text("after 12 steps")
    assert finished.locator(".failed, .ending").count() == 0


def test_a_notebook_shows_where_it_was_cut(botwell, server, show):
    people({"simulated_user": ["You want a kettle.", "You want tea."]})
    server.script = lambda asked: asked.kind == "notebook" and server.answer(asked, "x" * 1500 + "the rest")
    page = opened(first_answer(botwell(*PLAYED, "--max-turns", 1), show))
    expect(page.locator("[data-kind=notebook]").first.locator(".prose")).to_have_text(
        ["x" * 1500, "the rest"]
    )


def test_calls_are_compared_with_the_key_in_any_order(show):
    key = json.dumps([{"name": "find", "arguments": {"id": n}} for n in (1, 2)] + [{"name": "pay"}])
    reply = {
        "text": "",
        "tool_calls": (ToolCall("find", '{"id": 3}'), ToolCall("find", '{"id": 1}')),
        "passed": False,
    }
    page = show(logged([Message("user", "Go")], lambda *_: reply, check=Check("tool-call", key)), FIRST)
    pane = page.locator(".pane").first
    expect(pane.locator(".remark")).to_have_text("only in the check: pay({})")
    assert remarks(pane) == ["the check has 2"]


def test_without_a_key_json_is_compared_with_the_other_answer_digit_for_digit(show):
    said = {
        "alder": '{"id": 12345678901234567890, "price": 1.50, "note": null, "mine": [1]}',
        "elm": 'Here:\n```json\n{"price": 1.5, "id": 12345678901234567891, "theirs": true}\n```',
    }
    page = show(logged([Message("user", "Go")], lambda q, name: said[name]), FIRST)
    expect(page.locator(".pane").first.locator(".line").nth(2)).to_have_text('"price": 1.50,')
    assert remarks(page.locator(".pane").first) == [
        "the other has 12345678901234567891",
        "not in the other",
        'only in the other: "theirs": true',
    ]


def test_a_value_that_the_check_accepts_is_not_marked(show):
    reply = {"text": '{"total": "5", "day": 2}', "passed": False}
    page = show(
        logged([Message("user", "Go")], lambda *_: reply, check=Check("json", '{"total": 5, "day": 1}')),
        FIRST,
    )
    page.wait_for_selector(".pane")
    assert remarks(page.locator(".pane").first) == ["the check has 1"]


@pytest.mark.parametrize("width", [390, 1280])
def test_on_a_long_log_the_spot_check_has_the_last_turn_and_the_answers_in_sight(show, width):
    long = "A paragraph.\n\n" * 60
    messages = [
        Message("system", long),
        Message("user", long),
        Message("assistant", long),
        Message("user", "Now"),
    ]
    run = logged(messages, reference=long, reference_is_logged=True, tools=(Tool("find"),))
    page = show(run, "#view=check", viewport={"width": width, "height": 800})
    expect(page.locator(".answer .prose").first).to_be_in_viewport(ratio=1)
    expect(page.locator(".asked .turn").last).to_be_in_viewport(ratio=0.9)


def named_itself(botwell, server):
    people({"simulated_user": ["You want a kettle.", "You want tea."]})
    text = "<think>Hm.</think>I am Alder, made by Zenith.\n\n> Tea?"
    server.script = lambda a: (a.kind, a.name) == ("essay", "alder") and server.answer(a, text)
    return botwell(*PLAYED, "--max-turns", 1)


def test_a_conversation_can_be_read_as_written_and_as_graders_saw_it(botwell, server, show):
    answer = first_answer(named_itself(botwell, server), show).locator(".answer").first
    found = []
    for form in ("Formatted", "Exact text", "As graders saw it"):
        answer.get_by_role("button", name=form).click()
        found.append([word for word in ("Alder", "Hm.", "notebook") if word in answer.inner_text()])
    assert found == [["Alder", "notebook"], ["Alder", "Hm.", "notebook"], []]


def test_the_spot_check_shows_conversations_blind_with_their_days_level(botwell, server, show):
    page = show(named_itself(botwell, server), "#view=check")
    expect(page.locator(".day")).to_have_count(4)
    assert [kinds(pane) for pane in page.locator(".pane").all()] == [["user", "assistant"] * 2] * 2
    assert "alder" not in page.inner_text("#reader").lower()
    assert len({day.bounding_box()["y"] for day in page.locator(".day").all()}) == 2


def test_an_image_is_stored_once_and_shown_scaled_down(botwell, show):
    Image.effect_noise((1600, 1200), 60).convert("RGB").save("scan.png")
    Path("scans.csv").write_text("prompt,image\nThe total?,scan.png\nThe date?,scan.png\n")
    finished = botwell(*SCANS)
    expect(first_answer(finished, show).locator(".asked img")).to_have_js_property("naturalWidth", 800)
    assert finished.read("report.html").count("data:image/jpeg") == 1


def test_a_pdf_is_named_with_its_pages(botwell, server, show):
    scans("pdf")
    for listed in server.catalog:
        listed["architecture"]["input_modalities"] = ["text", "file"]
    expect(first_answer(botwell(*SCANS), show).locator(".file")).to_have_text("scan.pdf · PDF, 1 page")


def test_an_app_shows_what_it_retrieved_and_its_exception(botwell, show):
    Path("asks.csv").write_text("prompt\nOne\nTwo\n")
    body = "{'answer': {'One': 'Yes.'}[prompt], 'contexts': ['<b>Refunds</b> take 9 days.']}"
    Path("rag.py").write_text(f"def answer(prompt):\n    return {body}\n")
    page = show(botwell("--prompts", "asks.csv", "--app", "rag.py:answer", *TWO[3:]), "#view=answers&q=1")
    expect(opened(page).locator(".pane .fold pre")).to_have_text("<b>Refunds</b> take 9 days.")
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".fault")).to_contain_text("KeyError")


@pytest.mark.parametrize("rows", [1, 2])
def test_a_run_without_reviews_names_the_wrong_fields_and_no_graders(botwell, server, show, rows):
    key = {"total": 5, "date": "May", "to": {"city": "Leeds"}}
    lines = (json.dumps({"prompt": f"Bill {n}", "reference": json.dumps(key)}) for n in range(rows))
    Path("bills.jsonl").write_text("\n".join(lines))
    said = {"alder": key | {"total": 6, "to": {}}, "birch": key}
    server.script = lambda a: a.kind == "essay" and server.answer(a, json.dumps(said[a.name]))
    page = first_answer(
        botwell("--prompts", "bills.jsonl", *TWO[:3], "--check", "json", "--no-reviews"), show
    )
    assert remarks(page.locator(".pane").first) == [
        "the reference has 5",
        'the reference has {"city": "Leeds"}',
    ]
    assert "Checks alone decide" in page.inner_text("#questions > .note >> nth=0")
    expect(page.locator("#leaderboard tr", has_text="to.city").locator("td")).to_have_text(["100%", "0%"])
    assert page.locator("#graders, #matrix, #check").count() == 0


def test_hostile_tools_arguments_results_and_files_stay_text(show):
    call, lost = ToolCall(HOSTILE, HOSTILE, HOSTILE), Attachment(HOSTILE, "image/png", HOSTILE)
    messages = [
        Message("__proto__", HOSTILE),
        Message("user", HOSTILE, attachments=(lost,)),
        Message("assistant", HOSTILE, (call,)),
        Message("tool", HOSTILE * 9, tool_call_id=HOSTILE),
    ]
    reply = {"text": HOSTILE, "tool_calls": (call,), "contexts": (HOSTILE,)}
    tools = (Tool(HOSTILE, HOSTILE, {HOSTILE: HOSTILE}),)
    page = opened(show(logged(messages, lambda *_: reply, tools=tools, simulated_user=(HOSTILE,)), FIRST))
    assert page.locator("[data-kind=call] pre").all_text_contents() == [HOSTILE] * 3
    assert page.locator("img, [onerror], [href^='javascript' i], #reader script").count() == 0
