"""What the reports put in front for each kind of work, through the command line."""

import html
import json
import re
import shlex
from pathlib import Path

import pytest

from botwell.analysis.results import analyse
from botwell.engine.publish import rescored
from botwell.engine.spec import RunSpec
from botwell.record import Check, FinalAnswer
from tests.analysis.test_verdict import COSTS, QUALITY, run_of
from tests.driver import THREE
from tests.made_runs import asking, made_run
from tests.standin import error

JUDGED = ("--prompts", "tasks.csv", "--judges", "elm", "fir")
EXTRACTORS = """
import json

def good(prompt):
    return json.dumps({"total": int(prompt.split()[-1]), "city": "Lima"})

def bad(prompt):
    number = int(prompt.split()[-1])
    if number == 8:
        raise KeyError("total")
    return json.dumps({"total": number if number % 3 else -1, "city": "Lima"})
"""


@pytest.fixture(autouse=True)
def files(botwell):
    Path("tasks.csv").write_text("prompt\nExplain task 1\nExplain task 2\n")
    Path("extract.py").write_text(EXTRACTORS)


@pytest.fixture
def extraction(botwell):
    rows = (
        {"prompt": f"Invoice {n}", "reference": json.dumps({"total": n, "city": "Lima"})}
        for n in range(1, 11)
    )
    Path("invoices.jsonl").write_text("\n".join(map(json.dumps, rows)))
    apps = ("--app", "extract.py:good", "extract.py:bad")
    return botwell("--prompts", "invoices.jsonl", "--check", "json", "--no-reviews", *apps)


def test_the_quotient_leaves_the_front_on_own_prompts_until_it_is_asked_for(botwell):
    run = botwell(*THREE, *JUDGED)
    assert "Quotient" not in run.out + run.read("summary_report.md")
    assert run.data["boswell_quotient"]["model_scores"]
    assert "Quotient" in botwell("report", "--quotient", "classic").out


def test_the_classic_test_keeps_the_quotient_in_front(botwell):
    assert "Quotient" in botwell(*THREE).out


def test_a_limit_can_be_set_after_the_run():
    assert (
        analyse(rescored(run_of(QUALITY, 20, COSTS), RunSpec(max_cost=1.2))).recommendation.choice
        == "middling"
    )


def test_the_page_s_command_works_from_the_page_s_folder(botwell, server, monkeypatch):
    server.script = lambda asked: asked.kind == "review" and error(402, "no credits")
    run = botwell(*JUDGED, "--models", "alder", "--app", "extract.py:good", status=None)
    command = html.unescape(re.search(r"<code>(cd .*?)</code>", run.read("report.html"))[1])
    server.script = lambda asked: None
    monkeypatch.chdir(run.folder)
    _, place, _, _, *arguments = shlex.split(command)
    assert arguments[2:4] == ["--app", "extract.py:good"]
    monkeypatch.chdir(place)
    assert botwell(*arguments).data["to_continue"] is None


def test_accuracy_by_field(extraction):
    fields = extraction.data["contestants"]["bad"]["fields"]
    assert {name: each["accuracy"] for name, each in fields.items()} == {"total": 0.6, "city": 0.9}
    assert "| total | 100% | 60% |" in extraction.read("summary_report.md")


def test_checks_alone_rank_with_no_talk_of_graders(extraction):
    assert [(row["model"], row["score"]) for row in extraction.data["ranking"]] == [("good", 4), ("bad", 2.4)]
    assert not re.search(r"(?i)grader|judge|peer", extraction.out + extraction.read("summary_report.md"))
    assert extraction.read("reviews.csv").count("(by rule),A") == 16


def test_a_crash_is_shown_with_the_app_s_error(extraction):
    assert extraction.data["contestants"]["bad"]["crashed"] == 1
    assert "crashed, each counted as an F: bad (1). In the first, KeyError: 'total'." in extraction.said


def checked(questions, fields=lambda name: {}):
    asked = asking(*map(str, range(questions)), check=Check("number", "1"))
    answer = lambda _, name: {"text": "1", "passed": True} | fields(name)  # noqa: E731
    return analyse(made_run(asked, "pq", answer, lambda *_: None, (), reviews=False))


@pytest.mark.parametrize(("questions", "is_shown"), [(30, False), (200, True)])
def test_a_few_passes_do_not_show_two_to_be_equal(questions, is_shown):
    assert checked(questions).compare("p", "q").is_within(0.15) == is_shown


def test_a_bad_tool_call_is_shown_with_its_fault():
    faulty = FinalAnswer(None, tool_fault="it calls the unknown tool 'pay'")
    results = checked(
        3,
        lambda name: {"assessment": faulty} if name == "q" else {},
    )
    assert results.caveats.doubts == (
        "Answers with a bad tool call, each counted as an F: q (3). In the first, it calls the unknown tool 'pay'.",
    )


def test_a_conversation_s_figures_leave_out_the_simulated_user(botwell, server):
    Path("people.jsonl").write_text(
        '{"simulated_user": "You want a refund."}\n{"simulated_user": "You moved."}'
    )
    flags = ("--models", "alder", "birch", "--judges", "elm", "--user-model", "hazel", "--max-turns", 2)
    run = botwell("--prompts", "people.jsonl", *flags)
    cost, figures = run.data["cost"], run.data["contestants"]["alder"]["conversation"]
    assert set(cost["essay_costs"]) == {"alder", "birch"}
    assert figures["cost"] == pytest.approx(cost["essay_costs"]["alder"]["total_cost"] / 2)
    assert figures["turn_latency"] == pytest.approx(figures["latency"] / 2)
    assert 0 < cost["simulated_user"]["total_cost"] < cost["total_cost"] == pytest.approx(server.billed)


def test_a_gate_leads_with_old_against_new_and_recommends_nothing(botwell):
    approved = botwell(*JUDGED, "--app", "extract.py:good").folder
    run = botwell("gate", "--against", approved, *JUDGED, "--app", "extract.py:good")
    assert run.out.startswith("=== OLD AGAINST NEW")
    assert (run.data["verdict"].partition(":")[0], run.data["decision"]["recommended"]) == ("Passed", None)
