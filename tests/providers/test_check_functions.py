"""The user's own function as a check, on an answer or on the state that a conversation left."""

import base64
import gzip
import json
import re
import sys
from pathlib import Path

import pytest

import botwell as package
from tests.jobs.test_conversations import answers

TWO = ("--prompts", "asks.jsonl", "--models", "alder", "birch")
CHECK = ("--check", "mine.py:mark")
TOOLS = ("--tools", "shop.py")
ALONE = (*TWO, "--no-reviews", *CHECK)
OPTIONS = {"prompts": "asks.jsonl", "models": ["alder", "birch"], "no_reviews": True, "no_charts": True}
SHOP = '''
import db

def setup(row):
    db.owed = row["owed"]

def refund(status: str = "done"):
    """Refunds the customer."""
    db.owed = 0
    return "Refunded."
'''
REFUNDED = "return {'passed': state.db.owed == 0, 'reason': f'{state.db.owed} is owed'}"


def rows(number):
    lines = (json.dumps({"prompt": f"Refund order {n}.", "owed": 10 + n}) + "\n" for n in range(number))
    Path("asks.jsonl").write_text("".join(lines))


@pytest.fixture(autouse=True)
def shop(botwell, server):
    """Alder calls the tool, while birch only says that it has."""
    rows(2)
    Path("db.py").write_text("owed = None")
    Path("shop.py").write_text(SHOP)
    server.script = lambda a: (
        (a.kind, a.name) == ("essay", "birch") and server.answer(a, "I have refunded it.")
    )


def check(body, arguments="answer"):
    Path("mine.py").write_text(f"import os, time\ndef mark({arguments}):\n    {body}\n")


def marks(finished):
    """Returns what became of each contestant's answers."""
    found = {}
    for answer in answers(finished.folder).values():
        found.setdefault(answer.author, set()).add(
            answer.auto_fail or ("missing" if answer.why_missing else "passed")
        )
    return found


ALDER_ALONE = {"alder": {"passed"}, "birch": {"failed check"}}
UNMARKED = {"alder": {"missing"}, "birch": {"missing"}}


def reasons(finished, author):
    return [answer.reason for answer in answers(finished.folder).values() if answer.author == author]


@pytest.mark.parametrize(
    "body",
    [
        "return 'quality' in answer",
        "return {'passed': 'quality' in answer}",
        "assert 'quality' in answer",
        "def plain(text): return text.lower()\n    assert 'quality' in plain(answer)",
        "import numpy; return numpy.bool_('quality' in answer)",
    ],
)
def test_a_check_passes_or_fails_an_answer(botwell, body):
    check(body)
    assert marks(botwell(*ALONE)) == ALDER_ALONE


@pytest.mark.parametrize(
    "body", ["1 / 0", "return 'no'", "return {'pass': True}", "return None", "os._exit(0)"]
)
def test_a_checks_own_fault_leaves_the_answer_unmarked(botwell, body):
    check(body)
    assert marks(botwell(*ALONE, status=None)) == UNMARKED


def test_python_is_warned_of_a_check_that_breaks(botwell):
    rows(2)
    result = package.run(**OPTIONS, check=lambda row: row["misspelt"])
    assert any("misspelt" in warning for warning in result.warnings)


def test_a_model_on_whose_answers_the_check_breaks_is_not_recommended_for_the_rest(botwell):
    rows(20)
    check("return 'refunded' not in answer and 1 / (' 1.' not in prompt) > 0", "answer, prompt")
    assert botwell(*ALONE, status=None).data["decision"]["recommended"] is None


def test_a_check_that_hangs_costs_only_that_answer(botwell):
    rows(1)
    check("return time.sleep(600 * ('refunded' in answer)) or True")
    assert marks(botwell(*ALONE, "--timeout", 2, status=None)) == {"alder": {"passed"}, "birch": {"missing"}}


def test_its_reasons_are_shown_with_the_answers(botwell):
    check(
        "assert 'quality' in answer, 'zebra is absent'\n    return {'passed': True, 'reason': 'okapi is there'}"
    )
    packed = re.findall(r"H4sI[\w+/=]+", botwell(*ALONE).read("report.html"))
    page = "".join(gzip.decompress(base64.b64decode(part)).decode() for part in packed)
    assert ("zebra is absent" in page, "okapi is there" in page) == (True, True)


def test_before_graders_a_failure_buys_no_review(botwell, server):
    check("return 'quality' in answer")
    botwell(*TWO, *CHECK, "--judges", "cedar")
    assert len(server.calls("review")) == 2


def test_it_stands_beside_a_rule(botwell):
    check("return True")
    assert marks(botwell(*ALONE, "--check", "contains: quality")) == ALDER_ALONE


def test_from_python_it_gets_the_arguments_that_it_names():
    rows(1)
    seen = {}

    def mark(answer, prompt, row, messages, calls, state):
        seen[answer[:6]] = (
            prompt,
            row["owed"],
            [message["role"] for message in messages],
            calls,
            state.db.owed,
        )
        return True

    package.run(check=mark, tools="shop.py", **OPTIONS)
    called = [{"name": "refund", "arguments": {}}]
    assert seen == {
        "# An a": ("Refund order 0.", 10, ["user", "assistant", "tool", "assistant"], called, 0),
        "I have": ("Refund order 0.", 10, ["user", "assistant"], [], 10),
    }


def test_from_python_several_lambdas_must_all_pass():
    assert (
        marks(package.run(check=[lambda answer: True, lambda answer: "quality" in answer], **OPTIONS))
        == ALDER_ALONE
    )


@pytest.mark.parametrize(
    "given", ["mine.py:mark", lambda state: state.db.total_changes == 1], ids=["file", "python"]
)
def test_an_async_tool_can_use_its_modules_connection(given):
    opening = "import sqlite3\ndb = sqlite3.connect(':memory:')\ndb.execute('create table refunds(id)')\n"
    Path("shop.py").write_text(opening + "async def refund(): db.execute('insert into refunds values (1)')")
    check("return state.db.total_changes == 1", "state")
    assert marks(package.run(check=given, tools="shop.py", **OPTIONS)) == ALDER_ALONE


def test_an_agent_that_only_says_so_fails_a_check_on_state(botwell):
    check(REFUNDED, "state")
    finished = botwell(*ALONE, *TOOLS)
    assert marks(finished) == ALDER_ALONE
    assert reasons(finished, "birch") == ["10 is owed", "11 is owed"]


def test_a_check_that_imports_a_module_gets_the_conversations_copy(botwell):
    Path("mine.py").write_text("import db\ndef mark(state): return db.owed == 0")
    assert marks(botwell(*ALONE, *TOOLS)) == ALDER_ALONE


def test_a_check_in_the_tools_file_is_no_tool(botwell, server):
    Path("shop.py").write_text(SHOP + "def mark(state): return db.owed == 0")
    assert marks(botwell(*TWO, "--no-reviews", *TOOLS, "--check", "shop.py:mark")) == ALDER_ALONE
    assert len(server.calls("essay")[0].body["tools"]) == 1


def test_a_race_is_decided_by_state(botwell):
    rows(30)
    check(REFUNDED, "state")
    assert botwell("pick", *ALONE, *TOOLS).data["decision"]["recommended"] == "alder"


def test_a_conversation_that_had_to_be_stopped_fails(botwell, server):
    rows(1)
    call = [("refund", '{"status": "shipped"}')]
    server.script = lambda a: (
        a.kind == "essay" and server.answer(a, "shipped", calls=call * (a.name == "birch"))
    )
    assert marks(botwell(*TWO, "--no-reviews", *TOOLS, "--check", "contains: shipped")) == ALDER_ALONE


def test_a_text_check_sees_only_what_is_spoken(botwell, server):
    tool = {"name": "look", "parameters": {"type": "object"}}
    Path("asks.jsonl").write_text(json.dumps({"prompt": "Where is it?", "tools": [tool]}))
    said = {"alder": {"text": "It has shipped."}, "birch": {"calls": [("look", '{"status": "shipped"}')]}}
    server.script = lambda asked: asked.kind == "essay" and server.answer(asked, **said[asked.name])
    assert marks(botwell(*TWO, "--no-reviews", "--check", "contains: shipped")) == ALDER_ALONE


def test_a_tool_call_check_sees_the_live_calls(botwell):
    wanted = 'tool-call: [{"name": "refund", "arguments": {"status": "done"}}]'
    assert marks(botwell(*TWO, "--no-reviews", *TOOLS, "--check", wanted)) == ALDER_ALONE


@pytest.mark.parametrize(
    ("given", "told"),
    [("mine.py", "a file and a function"), ("mine.py:mrak", "'mark'"), ("mine.py:mark", "--tools")],
)
def test_a_check_that_cannot_work_is_refused_before_any_call(botwell, server, given, told):
    check(REFUNDED, "state")
    assert (told in botwell(*TWO, "--check", given, status=2).said, server.asked) == (True, [])


def test_a_config_file_finds_it_beside_itself(botwell):
    Path("sub").mkdir()
    Path("sub/mine.py").write_text("def mark(answer): return 'quality' in answer")
    Path("sub/run.toml").write_text("check = 'mine.py:mark'")
    assert marks(botwell(*TWO, "--no-reviews", "--config", "sub/run.toml")) == ALDER_ALONE


@pytest.mark.parametrize("command", ["resume", "gate"])
def test_a_run_folder_never_makes_it_run(botwell, command):
    check("return True")
    folder = botwell(*ALONE).folder
    Path("mine.py").write_text("open('ran', 'w')")
    said = botwell(command, *["--against"] * (command == "gate"), folder, status=2).said
    assert (":mark again" in said, Path("ran").exists()) == (True, False)


def test_a_prompts_file_never_makes_it_run(botwell):
    Path("mine.py").write_text("open('ran', 'w')")
    Path("asks.jsonl").write_text(json.dumps({"prompt": "Why?", "check": "mine.py:mark"}))
    botwell(*TWO, "--no-reviews", status=2)
    assert not Path("ran").exists()


def test_a_check_that_marked_nothing_can_be_mended_and_resumed(botwell, server):
    check("1 / 0")
    botwell(*ALONE, status=None)
    check("return 'quality' in answer")
    assert (marks(botwell("resume", *CHECK)), len(server.calls("essay"))) == (ALDER_ALONE, 4)


def test_a_resume_refuses_a_changed_check(botwell):
    check("return True")
    botwell(*ALONE)
    check("return False")
    assert "regrade" in botwell("resume", *CHECK, "--add-models", "cedar", status=2).said


def test_regrade_rebuilds_the_state_and_buys_no_answer(botwell, server):
    botwell(*TWO, "--no-reviews", *TOOLS, "--check", "regex: .")
    bought = len(server.asked)
    check(REFUNDED, "state")
    assert (marks(botwell("regrade", *CHECK, *TOOLS)), len(server.asked)) == (ALDER_ALONE, bought)


def test_regrade_leaves_unmarked_a_state_that_it_cannot_rebuild(botwell):
    Path("shop.py").write_text(SHOP.replace('"Refunded."', "__import__('time').time()"))
    botwell(*TWO, "--no-reviews", *TOOLS, "--check", "regex: .")
    check(REFUNDED, "state")
    assert marks(botwell("regrade", *CHECK, *TOOLS, status=None))["alder"] == {"missing"}


def test_regrade_refuses_to_rebuild_with_changed_tools(botwell):
    botwell(*TWO, "--no-reviews", *TOOLS, "--check", "regex: .")
    check(REFUNDED, "state")
    Path("db.py").write_text("owed = 0")
    assert "have changed" in botwell("regrade", *CHECK, *TOOLS, status=2).said


def test_regrade_by_judges_keeps_the_marks_without_the_code(botwell):
    check(REFUNDED, "state")
    botwell(*ALONE, *TOOLS)
    assert marks(botwell("regrade", "--judges", "cedar")) == ALDER_ALONE


@pytest.mark.parametrize("grading", [["--no-reviews"], ["--judges", "cedar"]])
def test_a_gate_catches_tools_that_no_longer_change_the_state(botwell, grading):
    rows(8)
    check(REFUNDED, "state")
    approved = botwell(*TWO[:4], *grading, *CHECK, *TOOLS).folder
    Path("shop.py").write_text(SHOP.replace("db.owed = 0", "pass"))
    botwell("gate", "--against", approved, *CHECK, *TOOLS, status=4)


def test_a_gate_marks_old_and_new_answers_by_todays_check(botwell):
    check("return True", "state")
    approved = botwell(*ALONE, *TOOLS).folder
    check(REFUNDED, "state")
    found = marks(botwell("gate", "--against", approved, *CHECK, *TOOLS, status=None))
    assert found["birch (before)"] == found["birch"] == {"failed check"}


def test_a_gate_keeps_the_rules_that_stood_beside_the_function(botwell):
    check("return True")
    approved = botwell(*ALONE, "--check", "contains: quality").folder
    assert marks(botwell("gate", "--against", approved, *CHECK, status=None))["birch"] == {"failed check"}


def test_a_gate_does_not_pass_where_a_changed_check_fails_the_approved_passes(botwell):
    check("return True")
    approved = botwell(*ALONE).folder
    check("return False")
    botwell("gate", "--against", approved, *CHECK, "--summary", "gate.md", status=5)
    assert "passed when approved" in Path("gate.md").read_text()


@pytest.mark.parametrize(
    "body",
    ["assert False, 'password=hunter22'", "return 'Unauthorized for the key ' + os.environ['SHOP_KEY']"],
)
def test_no_secret_of_a_check_is_stored(botwell, monkeypatch, body):
    monkeypatch.setenv("SHOP_KEY", "hunter22" * 8)
    check(body)
    assert "hunter22" not in botwell(*ALONE, status=None).read("full_results.json")


def test_the_printed_resume_command_names_the_check(botwell):
    Path("shop.py").write_text(SHOP.replace("db.owed = 0", "db.owed == 11 and __import__('os')._exit(0)"))
    check("return True")
    assert "--tools shop.py --check mine.py:mark" in botwell(*ALONE, *TOOLS, status=None).said


def test_a_conversation_whose_state_is_lost_before_its_check_starts_again(botwell):
    Path("shop.py").write_text(SHOP.replace('"Refunded."', "__import__('time').time()"))
    check("1 / 0", "state")
    botwell(*ALONE, *TOOLS, status=None)
    check(REFUNDED, "state")
    assert marks(botwell("resume", *CHECK, *TOOLS)) == ALDER_ALONE


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells how a file was opened.")
def test_state_in_a_shared_file_is_refused_before_any_call(botwell, server):
    Path("db.py").write_text("import sqlite3\nshop = sqlite3.connect('shop.db')")
    check(REFUNDED, "state")
    assert ("shop.db" in botwell(*ALONE, *TOOLS, status=2).said, server.asked) == (True, [])
