"""The user's code cannot break a run: hangs, exits, state, secrets and versions."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import botwell as package
from botwell.masking import described, without_secrets
from botwell.providers import tools
from botwell.store.folders import open_folder
from tests.driver import wait_for
from tests.jobs.test_conversations import answers, results

ALONE = ("--prompts", "asks.jsonl", "--no-reviews", "--check", "contains: fine")
APP = (*ALONE, "--app", "app.py:answer")
AGENTS = ("--prompts", "asks.jsonl", "--no-reviews", "--check", "contains: answer", "--tools", "shop.py")
AGENTS += ("--models", "alder", "birch")
ADD = '\ndef add(item: str):\n    """Adds it."""\n    {}\n'


def ask(*rows):
    Path("asks.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture(autouse=True)
def asks(botwell):
    ask(*({"prompt": f"Question {n}?"} for n in range(4)))


def app(body, head="def answer(prompt)"):
    Path("app.py").write_text(f"import os, sys, time\nseen = {{}}\n{head}:\n    {body}\n")


def fates(finished):
    return [
        answer.auto_fail or ("missing" if answer.why_missing else "passed")
        for answer in answers(finished.folder).values()
    ]


def errors(finished):
    return [call.error.kind for call in open_folder(finished.folder).read().calls if call.error]


@pytest.mark.parametrize("hang", ["time.sleep(600)", "9**9**9**len(prompt)"])
def test_an_app_that_hangs_once_costs_one_timeout(botwell, hang):
    app(f"if '1' in prompt and not os.path.exists('hung'): open('hung', 'w'); {hang}\n    return 'fine'")
    finished = botwell(*APP, "--timeout", 1)
    assert (errors(finished), fates(finished)) == (["timeout"], ["passed"] * 4)


def test_a_function_from_python_that_hangs_holds_up_no_other_answer():
    def answer(prompt):
        time.sleep(5 * ("1" in prompt))
        return "fine"

    options = {"no_reviews": True, "check": "contains: fine", "timeout": 0.5, "max_retries": 1}
    finished = package.run(prompts="asks.jsonl", app=answer, no_charts=True, **options)
    assert errors(finished) == ["timeout"]


@pytest.mark.parametrize("head", ["def answer(prompt)", "async def answer(prompt)"])
def test_an_exit_is_that_answers_crash(botwell, head):
    app("return os._exit(0) if '2' in prompt else 'fine'", head)
    assert fates(botwell(*APP)) == ["passed", "passed", "crashed", "passed"]


def test_an_app_that_changes_folder_moves_neither_the_reports_nor_its_next_call(botwell):
    Path("sub").mkdir()
    app("os.chdir('sub'); return 'fine'")
    assert fates(botwell(*APP)) == ["passed"] * 4
    assert not list(Path("sub").iterdir())


def test_an_app_that_prints_and_reads_input_disturbs_nothing(botwell):
    app("print('{}'); os.write(1, b'[]\\n'); return 'fine' + sys.stdin.read()")
    assert {answer.text for answer in answers(botwell(*APP).folder).values()} == {"fine"}


def test_an_async_app_that_blocks_is_timed_alone(botwell):
    app("at = time.time(); time.sleep(0.3); return f'fine {time.time() - at}'", "async def answer(prompt)")
    extra = [a.latency - float(a.text.split()[1]) for a in answers(botwell(*APP).folder).values()]
    assert max(extra) < 0.25


def test_no_process_is_left_after_a_run(botwell):
    before = set(psutil.Process().children())
    app("return 'fine'")
    botwell(*APP)
    assert set(psutil.Process().children()) <= before


def test_a_hung_app_does_not_outlive_a_killed_run(botwell):
    app("open('new', 'w').write(str(os.getpid())); os.rename('new', 'pid'); time.sleep(600)")
    with botwell.spawn(*APP) as process:
        wait_for(Path("pid").exists)
        hung = psutil.Process(int(Path("pid").read_text()))
        process.kill()
        process.stderr.read()  # This ends only once the app's process has let go of it too.
    wait_for(lambda: not hung.is_running() or hung.status() == psutil.STATUS_ZOMBIE, 10)


def test_a_script_without_a_main_guard_is_not_run_again():
    app("return 'fine'")
    Path("script.py").write_text(
        "import botwell\nopen('runs', 'a').write('x')\n"
        "botwell.run(prompts='asks.jsonl', app='app.py:answer', check='contains: fine', no_reviews=True, dry_run=True)"
    )
    root = Path(package.__file__).parent.parent
    subprocess.run([sys.executable, "script.py"], env=os.environ | {"PYTHONPATH": str(root)}, check=True)
    assert Path("runs").read_text() == "x"


REMEMBERS = """seen.setdefault(conversation, []).append(prompt)
    if prompt == 'Two' and not os.path.exists('reached'): open('reached', 'w'); time.sleep({})
    return 'fine ' + ' '.join(seen[conversation])"""


def last_words(finished):
    (answer,) = answers(finished.folder).values()
    return answer.call.text


def test_after_sigterm_a_conversation_that_the_app_has_forgotten_starts_again(botwell):
    ask({"turns": ["One", "Two", "Three"]})
    app(REMEMBERS.format(0.5), "def answer(prompt, conversation)")
    with botwell.spawn(*APP, "--turns", "all") as process:
        wait_for(Path("reached").exists)
        process.send_signal(signal.SIGTERM)
        process.communicate()
    assert last_words(botwell("resume", "--app", "app.py:answer")) == "fine One Two Three"


def test_after_a_hang_a_conversation_starts_again(botwell):
    ask({"turns": ["One", "Two", "Three"]})
    app(REMEMBERS.format(600), "def answer(prompt, conversation)")
    assert last_words(botwell(*APP, "--turns", "all", "--timeout", 1)) == "fine One Two Three"


def test_a_conversation_that_always_hangs_is_given_up(botwell):
    ask({"turns": ["One", "Two"]})
    app("time.sleep(600 * (prompt == 'Two')); return 'fine'", "def answer(prompt, conversation)")
    finished = botwell(*APP, "--turns", "all", "--timeout", 0.5, "--max-retries", 2, status=None)
    assert errors(finished) == ["timeout", "forgotten", "timeout"]


def test_an_answer_is_never_changed(botwell, monkeypatch):
    monkeypatch.setenv("PARTITION_KEY", "customer_id")
    app("return 'fine: customer_id in postgres://user:example@host'")
    texts = {answer.text for answer in answers(botwell(*APP).folder).values()}
    assert texts == {"fine: customer_id in postgres://user:example@host"}


def written():
    return "".join(file.read_text(errors="replace") for file in Path("results").rglob("*") if file.is_file())


def test_a_password_in_an_apps_error_reaches_no_file_or_console(botwell):
    app("return 'fine' if '0' in prompt else int('postgres://app:hunter22@db/shop')")
    said = botwell(*APP).said
    assert "hunter22" not in said + written()
    assert "postgres://app:***@db/shop" in written()


def test_a_password_in_a_tools_error_reaches_no_model(botwell, server):
    Path("shop.py").write_text(ADD.format("raise OSError('postgres://app:hunter22@db/shop')"))
    botwell(*AGENTS)
    sent = "".join(asked.prompt for asked in server.asked)
    assert ("hunter22" in sent + written(), "app:***@db" in sent) == (False, True)


@pytest.mark.parametrize(
    "text", ["redis://:hunter22@db", "mysql://a:hun/ter@22@db:5/x", "host=db password=hunter22 port=5"]
)
def test_passwords_are_masked_in_errors(text):
    assert "ter" not in described(OSError(text))


@pytest.mark.parametrize("text", ['{"at":"http://db:80/x","to":"a@b.c"}', "http://db:80/@me", "customer_id"])
def test_what_is_no_secret_stays_in_a_tools_result(text, monkeypatch):
    monkeypatch.setenv("PARTITION_KEY", "customer_id")
    assert without_secrets(text) == text


def test_an_apps_reported_cost_counts_against_the_budget(botwell):
    ask(*({"prompt": f"Question {n}?"} for n in range(20)))
    app("return {'answer': 'fine', 'cost': 0.3}")
    run = open_folder(botwell(*APP, "--budget", 1, status=None).folder).read()
    assert (sum(call.cost or 0 for call in run.calls), run.setup.stop.cause) == (pytest.approx(0.9), "budget")


def test_a_run_names_the_columns_that_it_stores_for_an_app(botwell):
    ask({"prompt": "Why?", "email": "kim@example.com"})
    app("return 'fine'", "def answer(row)")
    said = botwell(*APP).said
    assert ("Not used" in said, "takes `row`: 'prompt' and 'email'" in said) == (False, True)


def test_a_column_that_is_not_used_is_not_stored(botwell):
    ask({"prompt": "Why?", "email": "kim@example.com"})
    app("return 'fine'")
    botwell(*APP)
    assert "kim@example.com" not in written()


@pytest.mark.parametrize(
    "start", ["import words\ndef answer(prompt):", "def answer(prompt): import words;"], ids=["top", "inside"]
)
def test_a_resume_refuses_an_app_whose_helper_has_changed(botwell, start):
    Path("words.py").write_text("WORD = 'fine'")
    Path("app.py").write_text(f"{start} return words.WORD")
    botwell(*APP, "--questions", 2)
    Path("words.py").write_text("WORD = 'also fine'")
    assert "has changed" in botwell("resume", "--app", "app.py:answer", "--questions", 4, status=2).said


def test_a_resume_refuses_a_tool_whose_body_has_changed(botwell):
    Path("shop.py").write_text(ADD.format("return 1"))
    botwell(*AGENTS)
    Path("shop.py").write_text(ADD.format("return 2"))
    assert (
        "tools has changed" in botwell("resume", "--tools", "shop.py", "--add-models", "cedar", status=2).said
    )


def test_tools_that_are_edited_during_a_run_are_not_mixed_in(botwell):
    Path("shop.py").write_text(ADD.format("open(__file__, 'a').write('# edited'); return 1"))
    ask(*({"prompt": f"Question {n}?"} for n in range(6)))
    held = answers(botwell(*AGENTS, status=None).folder).values()
    assert any("changed during the run" in (answer.why_missing or "") for answer in held)


@pytest.mark.parametrize("body", ["", "import store.db as db; "], ids=["at the top", "in the tool"])
def test_modules_beside_the_tools_are_fresh_for_each_conversation(botwell, body):
    Path("store").mkdir()
    Path("store/db.py").write_text("items = []")
    top = "" if body else "from store import db"
    Path("shop.py").write_text(top + ADD.format(f"{body}db.items.append(item); return len(db.items)"))
    assert [results(answer) for answer in answers(botwell(*AGENTS).folder).values()] == [["1"]] * 8


def offered(server):
    return [tool["function"]["name"] for tool in server.calls("essay")[0].body["tools"]]


def test_all_lists_the_tools_and_imported_ones_too(botwell, server):
    Path("impl.py").write_text(ADD.format("return 1"))
    Path("shop.py").write_text(
        "from impl import add\n__all__ = ['add', 'main']\ndef other(): ...\ndef main(): ..."
    )
    botwell(*AGENTS)
    assert offered(server) == ["add"]


def test_main_and_setup_are_no_tools(botwell, server):
    Path("shop.py").write_text("def main(): ...\ndef setup(row): ..." + ADD.format("return 1"))
    botwell(*AGENTS)
    assert offered(server) == ["add"]


def test_a_broken_setup_is_refused_before_any_call(botwell, server):
    Path("shop.py").write_text("def setup(row): row['stock']" + ADD.format("return 1"))
    assert ("KeyError: 'stock'" in botwell(*AGENTS, status=2).said, server.asked) == (True, [])


@pytest.mark.parametrize("fault", ["os._exit(0)", "time.sleep(600)"])
def test_a_tool_that_exits_or_hangs_costs_only_its_own_answer(botwell, server, fault):
    """Its process also holds other conversations, whose random results no replay can repeat."""
    ask(*({"prompt": f"Question {n}?"} for n in range(5)))
    Path("shop.py").write_text(
        "import os, time" + ADD.format(f"return {fault} if item == 'bad' else time.time()")
    )

    def script(asked):
        steps = sum(message["role"] == "tool" for message in asked.body["messages"])
        item = "bad" if (asked.name, steps) == ("alder", 1) and "Question 0" in asked.prompt else "good"
        if asked.kind == "essay" and steps < 3:
            return server.answer(asked, calls=[("add", json.dumps({"item": item}))])
        return None

    server.script = script
    assert fates(botwell(*AGENTS, "--timeout", 2, status=None)) == ["missing"] + ["passed"] * 9


COUNTS_COPIES = """
import os, tempfile
marker = tempfile.NamedTemporaryFile(dir="open")
fixture = os.urandom(2_000_000)
""" + ADD.format("return len(os.listdir('open'))")


def test_large_copies_are_bounded_in_number_and_freed(botwell, monkeypatch):
    monkeypatch.setattr(tools, "BYTES_FOR_COPIES", 1_000_000)
    ask(*({"prompt": f"Question {n}?"} for n in range(15)))
    Path("open").mkdir()
    Path("shop.py").write_text(COUNTS_COPIES)
    counts = [int(results(answer)[0]) for answer in answers(botwell(*AGENTS).folder).values()]
    assert len(counts) == 30
    assert max(counts) <= 8 + 4  # Each process may still be loading, or freeing one.


def test_a_note_does_not_hide_its_exception():
    error = ValueError("the cause")
    error.add_note("a note")
    assert described(error) == "ValueError: the cause"


def test_an_idle_runners_child_does_not_outlive_a_killed_run():
    script = (
        "import functools, os, subprocess; from botwell.runners import Runner\n"
        "runner = Runner(functools.partial(subprocess.Popen, ['sleep', '20']))\n"
        "runner.start(); os._exit(0)"
    )
    root = Path(package.__file__).parent.parent
    # The child holds standard error, so this returns only once the child has ended.
    ended = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"PYTHONPATH": str(root)},
        capture_output=True,
        timeout=15,
    )
    assert ended.returncode == 0
