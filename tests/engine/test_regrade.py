"""`regrade`, and the commands that Python has beside it."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import botwell as package
from botwell.record.ratings import Rated, Rating
from botwell.store.folders import open_folder
from tests.driver import FOUR, THREE, write_panel
from tests.engine.test_gate import APP, tasks
from tests.standin import error

OTHERS = ("--judges", "elm", "fir")


def answers_of(folder):
    """Resuming a finished run only reads it."""
    return package.resume(folder, no_charts=True).answers.drop(columns="score")


def test_it_buys_reviews_alone_and_keeps_each_answer_s_cost_and_time(botwell, server):
    first = botwell(*tasks(4), *THREE).folder
    Path("rubric.txt").write_text("Praise brevity.")
    server.asked.clear()
    server.billed = 0
    again = botwell("regrade", "--rubric", "rubric.txt", *OTHERS)
    assert again.folder != first
    assert not again.data["missing"]
    assert [asked.kind for asked in server.asked] == ["review"] * 24
    assert all("Praise brevity." in asked.prompt and asked.name in OTHERS for asked in server.asked)
    assert again.data["cost"]["total_cost"] == pytest.approx(server.billed)
    assert answers_of(again.folder).equals(answers_of(first))
    assert again.data["decision"].get("recommended", "alder") == again.data["decision"]["leader"] == "alder"


def test_a_missing_answer_stays_missing_and_is_never_bought(botwell, server):
    server.script = lambda a: error(400) if a.kind == "essay" and "task 1." in a.prompt else None
    botwell(*tasks(4), *THREE)
    server.script = lambda asked: None
    server.asked.clear()
    assert "Answers missing" in botwell("regrade", *OTHERS).said
    botwell("resume", "--max-tokens", 9000)
    botwell("resume", "--add-models", "hazel", status=2)
    botwell("resume", "--questions", 9, status=2)
    assert not server.calls("essay")


def test_what_a_race_never_asked_is_not_missing_and_its_notes_are_kept(botwell, server):
    server.quality |= {"alder": 3.8, "birch": 3.78, "cedar": 2.0, "damson": 2.0}
    race = botwell("pick", *tasks(30), *FOUR).folder
    answered = len(server.calls("essay"))
    server.asked.clear()
    again = botwell("regrade", race, *OTHERS)
    assert answered < 120
    assert not again.data["missing"]
    assert "lacking" not in again.said
    assert len(server.asked) == 2 * answered
    assert all("notes are by" in a.prompt for a in server.asked)
    server.asked.clear()
    botwell("regrade", race, "--no-notes")
    assert server.asked
    assert not any("notes are by" in asked.prompt for asked in server.asked)


def test_the_user_s_ratings_are_kept(botwell):
    folder = open_folder(botwell(*tasks(2), *THREE).folder)
    ratings = (Rating("1", (Rated("alder", "hash"),), 1.0, "digest"),)
    folder.save(replace(folder.setup(), ratings=ratings))
    assert open_folder(botwell("regrade").folder).setup().ratings == ratings


def test_every_repeat_of_every_question_is_graded_again(botwell):
    botwell(*tasks(3), *THREE, "--repeat", 2)
    assert package.load_run(botwell("regrade", *OTHERS).folder).question.nunique() == 6


def test_notes_can_be_added(botwell, server):
    botwell(*tasks(3), *THREE)
    server.asked.clear()
    botwell("regrade", "--notes")
    assert len(server.calls("notes")) == 3
    assert all("notes are by" in a.prompt for a in server.calls("review"))


def test_a_contestant_that_fails_as_a_grader_keeps_its_answers(botwell, server):
    botwell(*tasks(4), *FOUR)
    server.script = lambda asked: error(404, "no such model") if asked.name == "alder" else None
    assert botwell("regrade", "--no-cache").data["decision"]["leader"] == "alder"


def test_no_model_grades_its_own_answers(botwell, server):
    for name in ("calm", "warm"):
        Path(f"{name}.txt").write_text(f"Be {name}.")
    botwell(*tasks(2), "--models", "alder", "--system", "calm.txt", "warm.txt", *OTHERS)
    server.asked.clear()
    botwell("regrade", "--judges", "alder", "birch", "cedar")
    assert {asked.name for asked in server.asked} == {"birch", "cedar"}


def test_another_check_marks_the_answers_again(botwell, server):
    botwell(*tasks(3), *THREE, "--check", "contains: no such words")
    assert not server.calls("review")
    assert botwell("regrade", "--check", "contains: quality").data["decision"]["leader"] == "alder"


def test_an_app_is_not_run_again_and_its_passages_reach_the_graders(botwell, server):
    Path("app.py").write_text(
        APP % 4.2 + "def rag(prompt): return {'answer': answer(prompt), 'contexts': ['P-77']}"
    )
    first = botwell(
        *tasks(4), "--app", "app.py:rag", "--models", "cedar", "--judges", "birch", "damson"
    ).folder
    Path("app.py").unlink()
    server.asked.clear()
    assert botwell("regrade", *OTHERS).data["decision"]["leader"] == "rag"
    assert sum("P-77" in asked.prompt for asked in server.asked) == 8
    shutil.rmtree(first)
    botwell("resume")


def test_several_domains_are_graded_again_together(botwell, server):
    botwell(*THREE, "--domain", "pol_sci_1", "math_1", "--quotient", "paper")
    server.asked.clear()
    assert not botwell("regrade", *OTHERS).data["missing"]
    assert {asked.kind for asked in server.asked} == {"review"}


def test_python_regrades_resumes_and_compares(botwell, server):
    first = package.run(prompts=[f"Explain task {n}." for n in range(6)], models=THREE[1:], no_charts=True)
    again = package.regrade(first.folder, judges=OTHERS[1:], no_charts=True)
    assert set(again.reviews.grader) == {"elm", "fir"}
    assert again.passed is None
    assert again
    assert "damson" in package.resume(first.folder, add_models="damson", no_charts=True).ranking.index
    assert package.compare("alder", "cedar", again.folder)
    assert not package.compare("cedar", "alder", margin=0.1)
    with pytest.raises(package.InputError, match="does not take models"):
        package.regrade(models=["elm"])


def gate_after_regrade(botwell, *flags, gate=(), status=0):
    botwell("regrade", *flags)
    botwell("approve")
    return botwell("gate", "--against", "approved", *gate, status=status)


def test_a_later_gate_still_finds_the_models_file(botwell):
    write_panel({"name": "mine", "model_id": "zenith/alder"}, file="mine.json")
    botwell(*tasks(2), "--models-file", "mine.json", *OTHERS)
    gate_after_regrade(botwell, "--models-file", "mine.json")


@pytest.mark.parametrize("source", ["--prompts", "--domain"])
def test_a_later_gate_asks_only_the_questions_that_were_asked(botwell, server, source):
    asking = tasks(4) if source == "--prompts" else ("--domain", "math_1")
    botwell(*asking, "--questions", 1, "--models", "alder", *OTHERS)
    gate_after_regrade(botwell)
    assert len(server.calls("essay")) == 2


def test_a_later_gate_does_not_call_the_new_rubric_a_change(botwell):
    botwell(*tasks(2), "--models", "alder", *OTHERS)
    Path("rubric.txt").write_text("Be brief.")
    assert "Changed since" not in gate_after_regrade(botwell, "--rubric", "rubric.txt").said


def test_a_later_gate_keeps_the_rule_that_stood_beside_a_check_function(botwell):
    Path("check.py").write_text("def fine(answer):\n    return True")
    function = ("--check", "check.py:fine")
    botwell(*tasks(2), "--models", "alder", *OTHERS, "--check", "contains: answer", *function)
    setup = open_folder(gate_after_regrade(botwell, gate=function).folder).setup()
    check = setup.questions[0].check
    assert {part.kind for part in (check, *check.also)} == {"contains", "function"}
