"""The user's own function as a contestant."""

import asyncio
import threading
import time
from pathlib import Path

import pytest

import botwell as package
from botwell.store.folders import open_folder

JUDGED = ("--prompts", "asks.csv", "--judges", "cedar", "damson")
APP = (*JUDGED, "--app", "rag.py:answer")
OPTIONS = {"prompts": "asks.csv", "judges": ["cedar", "damson"], "no_charts": True}
GOOD = "# An answer. Its quality is 3.0 by design. That concludes it."


@pytest.fixture(autouse=True)
def asks(botwell):
    Path("asks.csv").write_text("prompt,plan\n" + "".join(f"Question {n}?,plan {n}\n" for n in range(5)))
    write(f"return {{'answer': {GOOD!r} + prompt, 'contexts': ['Refunds take 9 days.'], 'cost': 0.25}}")


def write(body, arguments="prompt"):
    Path("rag.py").write_text(f"def answer({arguments}):\n    {body}\n")


def test_one_app_with_judges_is_a_whole_run(botwell):
    assert set(botwell(*APP).grades) == {("answer", "cedar"), ("answer", "damson")}


def test_an_app_competes_with_models_and_never_grades(botwell):
    grades = botwell(
        "--prompts", "asks.csv", "--models", "alder", "birch", "cedar", "--app", "mine=rag.py:answer"
    ).grades
    assert ("mine" in {author for author, _ in grades}, "mine" in {grader for _, grader in grades}) == (
        True,
        False,
    )


def test_graders_see_what_it_retrieved(botwell, server):
    botwell(*APP)
    assert all("Refunds take 9 days." in asked.prompt for asked in server.calls("review"))


def test_graders_see_the_contexts_of_an_answers_file(botwell, server):
    Path("old.csv").write_text("prompt,answer,contexts\nQuestion 1?,Yes.,Parcels take 4 days.\n")
    botwell(*APP, "--answers", "old.csv", status=None)
    assert sum("Parcels take 4 days." in asked.prompt for asked in server.calls("review")) == 2


def test_its_cost_is_not_the_runs(server):
    assert package.run(app="rag.py:answer", **OPTIONS).cost == pytest.approx(server.billed)


def test_it_is_never_cached_or_probed():
    seen = []
    for _ in range(2):
        package.run(app={"mine": lambda prompt: seen.append(prompt) or GOOD}, **OPTIONS)
    assert seen == [f"Question {n}?" for n in range(5)] * 2


def test_it_gets_the_arguments_that_it_names():
    seen = []
    package.run(app={"mine": lambda row, messages: seen.append((row["plan"], messages)) or GOOD}, **OPTIONS)
    assert seen[0] == ("plan 0", [{"role": "user", "content": "Question 0?"}])


def test_a_plain_function_takes_one_call_at_a_time():
    lock, clashes = threading.Lock(), []

    def slow(question):
        clashes.append(not lock.acquire(blocking=False))
        time.sleep(0.01)
        lock.release()
        return GOOD

    package.run(app={"mine": slow}, **OPTIONS)
    assert clashes == [False] * 5


def test_an_async_function_runs_side_by_side():
    together = asyncio.Barrier(4)

    async def waits(prompt):
        if prompt != "Question 0?":  # the first is tried alone
            await asyncio.wait_for(together.wait(), 20)
        return GOOD

    assert "F" not in set(package.run(app={"mine": waits}, **OPTIONS).reviews.grade)


def test_an_exception_is_its_own_f_with_the_error(botwell):
    write(f"return {GOOD!r} if prompt < 'Question 2' else 1 / 0")
    folder = botwell(*APP).folder
    assert list(package.load_run(folder).grade).count("F") == 3


def test_a_resume_gives_a_crash_no_second_chance(botwell):
    write(f"return {GOOD!r} if '3' not in prompt or __import__('os').path.exists('up') else 1 / 0")
    botwell(*APP)
    Path("up").touch()
    assert "F" in set(package.load_run(botwell("resume", "--app", "rag.py:answer").folder).grade)


def test_where_its_first_calls_all_fail_nothing_is_paid_for(botwell, server):
    write("raise KeyError('index')")
    said = botwell(*APP, "--models", "alder", status=2).said
    assert ("KeyError: 'index'" in said, server.asked) == (True, [])


def test_once_mended_it_is_asked_again_with_no_f(botwell):
    write("raise KeyError('index')")
    botwell(*APP, status=2)
    write(f"return {GOOD!r}")
    assert "F" not in set(package.load_run(botwell("resume", "--app", "rag.py:answer").folder).grade)


def test_a_key_in_its_error_is_not_written(botwell, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "shop-0123456789")
    write(f"return {GOOD!r} if '0' in prompt else {{}}[__import__('os').environ['SHOP_API_KEY']]")
    assert "shop-0123456789" not in botwell(*APP).read("journal.jsonl")


def test_it_has_the_usual_deadline(botwell):
    write(f"return __import__('time').sleep(3 * ('4' in prompt)) or {GOOD!r}")
    folder = botwell(*APP, "--timeout", 1, "--max-retries", 1, status=None).folder
    assert [c.error.kind for c in open_folder(folder).read().calls if c.error and c.supplied] == ["timeout"]


def test_a_resume_runs_no_code_and_says_what_to_give(botwell):
    botwell(*APP)
    Path("rag.py").write_text("open('ran', 'w')")
    said = botwell("resume", status=2).said
    assert ("Give --app rag.py:answer again" in said, Path("ran").exists()) == (True, False)


@pytest.mark.parametrize(
    ("given", "told"),
    [("rag.py", "as in app.py:answer"), ("gone.py:answer", "does not exist"), ("rag.py:anser", "'answer'")],
)
def test_a_wrong_name_is_refused_with_advice(botwell, given, told):
    assert told in botwell(*JUDGED, "--app", given, status=2).said


@pytest.mark.parametrize("arguments", ["", "*texts", "**options", "prompt, /", "prompt, user"])
def test_a_function_that_cannot_be_called_by_name_is_refused_before_any_call(botwell, server, arguments):
    write("return 'fine'", arguments)
    botwell(*APP, status=2)
    assert server.asked == []


def test_a_config_file_finds_it_beside_itself(botwell):
    Path("sub").mkdir()
    Path("rag.py").rename("sub/rag.py")
    Path("sub/run.toml").write_text("app = ['mine=rag.py:answer']\n")
    assert ("mine", "cedar") in botwell(*JUDGED, "--config", "sub/run.toml").grades


def test_it_does_not_grade_itself_under_self_grading(botwell):
    assert "answer" not in {
        grader for _, grader in botwell(*APP, "--models", "alder", "--self-grading").grades
    }


def test_in_a_gate_an_exception_is_an_f_beside_the_old_answers_grade(botwell):
    write(f"return {GOOD!r}")
    approved = botwell(*APP).folder
    write(f"return {GOOD!r} if prompt < 'Question 1' else 1 / 0")
    botwell("gate", "--against", approved, "--app", "rag.py:answer", status=4)


def test_a_resume_tries_other_questions_first(botwell):
    write(f"return {GOOD!r} if prompt > 'Question 3' else 1 / 0")
    botwell(*APP, status=2)
    assert list(package.load_run(botwell("resume", "--app", "rag.py:answer").folder).grade).count("F") == 3
