"""`gate` through the command line and from Python."""

import json
import re
import shlex
from dataclasses import astuple, replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import botwell as package
from bench.gate import gate_run, graded, shares, simulated
from botwell.analysis.results import analyse
from botwell.engine.stored import open_run
from botwell.record import Run, Stop
from tests.standin import error

JUDGES = ("--judges", "cedar", "damson")
FILES = ("--junit", "out/gate.xml", "--summary", "gate.md")
APP = """
def answer(prompt):
    return f"# An answer\\n\\nIts quality is {%s:.3f} by design. {prompt}\\n\\nThat concludes it."
"""


def tasks(count=24, file="tasks.csv", start=0):
    Path(file).write_text("\n".join(["prompt", *(f"Explain task {n}." for n in range(start, start + count))]))
    return "--prompts", file


def reworded(server, only=lambda asked: None):
    """Every answer changes its text, as at a temperature above 0."""
    server.script = lambda asked: (
        only(asked)
        or (server.answer(asked, f"{server.text(asked)} Anew.") if asked.kind == "essay" else None)
    )


def cases():
    found = ElementTree.parse("out/gate.xml").iter("testcase")
    return {
        case.get("name"): next((each.get("type") for each in case.iter("failure")), None) for case in found
    }


@pytest.fixture
def approved(botwell, server):
    server.quality |= {"alder": 3.4, "birch": 3.4}
    folder = botwell(*tasks(), "--models", "alder", "birch", *JUDGES).folder
    server.asked.clear()
    return folder


def test_unchanged_models_are_asked_afresh_and_pass_without_a_review(botwell, server, approved):
    botwell("gate", "--against", approved, *FILES)
    assert [asked.kind for asked in server.asked] == ["essay"] * 48
    assert cases() == {"alder": None, "birch": None}
    assert "every answer is the same" in Path("gate.md").read_text()


def test_its_reports_open_on_old_against_new(botwell, server, approved):
    passed = botwell("gate", "--against", approved)
    assert passed.data["missing"] == []
    assert passed.data["gate"]["outcome"] == "no worse"
    server.quality["alder"] = 2.8
    failed = botwell("gate", "--against", approved, status=4)
    for text in (failed.said, failed.read("summary_report.md")):
        assert "Failed: alder is worse" in text
        assert "The questions that fell most" in text
    worst = failed.data["gate"]["contestants"][0]["fell_most"][0]
    assert f"alder, question {worst}<" in failed.read("report.html")


def test_a_config_file_can_name_the_approved_run_and_the_files(botwell, approved):
    assert "--against" in botwell("gate", status=2).said
    Path("gate.toml").write_text(f"against = '{approved}'\njunit = 'out/gate.xml'\nmodels = ['alder']")
    botwell("gate", "--config", "gate.toml")
    assert cases() == {"alder": None}


def test_a_model_that_fell_is_worse_and_the_other_is_not(botwell, server, approved):
    server.quality["alder"] = 2.8
    reworded(server)
    botwell("gate", "--against", approved, *FILES, status=4)
    assert cases() == {"alder": "worse", "birch": None}
    summary = Path("gate.md").read_text()
    assert summary.startswith("### Failed: alder is worse")
    assert {asked.name for asked in server.calls("review")} == {"cedar", "damson"}
    assert len(server.calls("review")) == 24 * 4 * 2


def test_one_missing_answer_keeps_it_from_passing_until_a_resume(botwell, server, approved):
    server.script = lambda asked: error(400) if asked.name == "alder" and "task 7." in asked.prompt else None
    botwell("gate", "--against", approved, *FILES, status=5)
    assert cases() == {"alder": "undecided", "birch": None}
    server.script = lambda asked: None
    botwell("resume", *FILES)
    assert cases() == {"alder": None, "birch": None}


def test_a_fall_is_shown_though_answers_are_missing(botwell, server, approved):
    server.quality["alder"] = 2.8
    reworded(server, lambda asked: asked.kind == "essay" and "task 1" in asked.prompt and error(400))
    botwell("gate", "--against", approved, *FILES, status=4)
    assert cases() == {"alder": "worse", "birch": "undecided"}


@pytest.mark.parametrize("dead", [["alder"], ["alder", "birch"], ["cedar", "damson"]])
def test_dead_models_never_pass(botwell, server, approved, dead):
    reworded(server, lambda asked: asked.name in dead and error(404, "no such model"))
    botwell("gate", "--against", approved, *FILES, status=5)
    assert cases()["alder"] == "undecided"


def test_an_undecided_gate_says_how_many_prompts_it_needs(botwell, server, approved):
    reworded(server)
    botwell("gate", "--against", approved, "--models", "birch", "--margin", 0.001, *FILES, status=5)
    assert re.search(r"about [\d,]+ prompts would settle it", Path("gate.md").read_text())


def test_a_gate_that_its_budget_stops_does_not_pass_and_resumes(botwell, server, approved):
    reworded(server)
    stopped = botwell("gate", "--against", approved, "--budget", 0.01, "--max-tokens", 900, *FILES, status=3)
    assert set(cases().values()) == {"undecided"}
    botwell("resume", stopped.folder, "--budget", 5)


def test_nothing_to_compare_is_refused_before_any_call(botwell, server, approved):
    assert "nothing to compare" in botwell("gate", "--against", approved, "--models", "elm", status=2).said
    botwell("gate", "--against", approved, *tasks(file="other.csv", start=100), status=2)
    botwell("gate", "--against", "nowhere", status=2)
    botwell("gate", "--against", approved, "--junit", "tasks.csv/gate.xml", status=2)
    assert not server.asked


def test_a_newcomer_is_undecided_and_one_left_out_is_named(botwell, approved):
    gated = botwell("gate", "--against", approved, "--models", "alder", "elm", "fir", *FILES, status=5)
    assert cases() == {"alder": None, "elm": "undecided", "fir": "undecided"}
    assert "does not test birch" in gated.said


def test_a_few_new_prompts_may_pass_but_not_a_majority(botwell, server, approved):
    botwell("gate", "--against", approved, *tasks(30), *FILES)
    assert "no match for 6 of its 30" in Path("out/gate.xml").read_text()
    assert not server.calls("review")
    botwell("gate", "--against", approved, *tasks(24, start=20), status=5)


def test_a_gate_s_folder_can_be_approved_reported_and_compared(botwell, approved):
    first = botwell("gate", "--against", approved).folder
    botwell("gate", "--against", first)
    botwell("report")
    figures = json.loads(botwell("compare", "alder", "alder (before)", "--margin", 0.15, "--json").out)
    assert (figures["gap"], figures["low"], figures["questions"]) == (0, 0, 24)


def test_the_rubric_notes_and_system_prompts_of_the_approved_run_are_used(botwell, server):
    Path("rubric.txt").write_text("Praise brevity.")
    Path("v1.txt").write_text("Be calm.")
    flags = ("--models", "alder", "--system", "v1.txt", "--rubric", "rubric.txt", "--notes", *JUDGES)
    approved = botwell(*tasks(3), *flags).folder
    server.asked.clear()
    reworded(server)
    botwell("gate", "--against", approved, *tasks(3, "renamed.csv"), status=None)
    assert all("Be calm." in asked.prompt for asked in server.calls("essay"))
    assert not server.calls("notes")
    reviews = server.calls("review")
    assert len(reviews) == 12
    assert all("Praise brevity." in a.prompt and "notes are by" in a.prompt for a in reviews)


def test_a_new_system_prompt_is_held_to_the_old_one(botwell, server):
    for name in ("v1", "v2"):
        Path(f"{name}.txt").write_text(f"Be {name}.")
    approved = botwell(*tasks(), "--models", "alder", "--system", "v1.txt", *JUDGES).folder
    server.quality["alder"] = 2.5
    botwell("gate", "--against", approved, "--system", "v2.txt", *FILES, status=4)
    assert cases() == {"alder+v2": "worse"}


def test_an_unchanged_app_passes_with_no_call_and_a_broken_one_fails(botwell, server):
    Path("app.py").write_text(APP % 3.5)
    app = ("--app", "app.py:answer")
    approved = botwell(*tasks(), *app, *JUDGES).folder
    server.asked.clear()
    assert "--app app.py:answer" in botwell("gate", "--against", approved, status=2).said
    botwell("gate", "--against", approved, *app)
    assert not server.asked
    Path("app.py").write_text(APP % "2 if 'task 1' in prompt else 3.5")
    botwell("gate", "--against", approved, *app, status=4)
    assert len(server.asked) == 11 * 2 * 2


def test_the_command_to_continue_names_the_app_again(botwell):
    Path("my app.py").write_text(APP % 3.5)
    stopped = botwell(*tasks(), "--app", "my app.py:answer", *JUDGES, "--budget", 0.02, status=3)
    words = shlex.split(stopped.err.splitlines()[-1])
    assert not botwell(*words[words.index("resume") :]).data["missing"]


def test_a_file_of_answers_and_checks_alone_need_no_model(botwell, server):
    def answers(wrong):
        rows = (f"What is {n} + 1?,{n + 1},It is {n + 1 + (n < wrong)}." for n in range(30))
        Path("app.csv").write_text("\n".join(["prompt,reference,answer", *rows]))
        return "--answers", "app.csv"

    approved = botwell(*answers(0), "--models", "alder", "--check", "number", "--no-reviews").folder
    server.asked.clear()
    botwell("gate", "--against", approved, *answers(0))
    botwell("gate", "--against", approved, *answers(8), status=4)
    assert not server.asked


def test_a_race_is_gated_by_those_who_stayed_in_it(botwell, server):
    server.quality |= {"alder": 3.8, "birch": 3.78, "cedar": 2.0, "damson": 2.0}
    approved = botwell("pick", *tasks(), "--models", "alder", "birch", "cedar", "damson").folder
    botwell("gate", "--against", approved, *FILES)
    assert "alder" in cases()
    assert "cedar" not in cases()


def test_python_has_the_figures_and_is_false_where_it_fails(botwell, server, approved):
    assert package.gate(approved, no_charts=True).passed
    server.quality["birch"] = 2.9
    result = package.gate(approved, junit="out/gate.xml", no_charts=True)
    worst = result.gate["contestants"][0]
    assert not result
    assert cases()["birch"] == worst["outcome"] == "worse"
    assert worst["low"] < -0.5 < worst["high"]
    assert package.resume(result.folder, no_charts=True).gate == result.gate
    assert package.compare("birch (before)", "birch").gap == pytest.approx(-worst["gap"])


def test_the_interval_is_that_of_a_paired_t_test():
    from scipy import stats

    points = np.random.default_rng(1).choice([2.0, 2.7, 3.0, 4.0], (15, 2, 2))
    (check,) = analyse(gate_run(points)).gate.checks
    expected = stats.ttest_rel(points[:, 1].mean(axis=1), points[:, 0].mean(axis=1)).confidence_interval()
    assert astuple(check.comparison.difference)[1:3] == pytest.approx(tuple(expected))


def test_equal_letters_on_three_changed_answers_prove_nothing():
    (check,) = analyse(gate_run(np.full((3, 2, 2), 3.0))).gate.checks
    assert (check.outcome, check.questions_needed) == ("undecided", None)


def test_a_drop_is_caught_and_no_change_passes():
    assert shares(graded(simulated), 0.3, 30)["worse"] >= 0.8
    assert shares(graded(simulated), 0, 30)["no worse"] >= 0.8


def sums(numbers, code):
    rows = (f"q{place},Say {number}.,{number}" for place, number in enumerate(numbers))
    Path("sums.csv").write_text("\n".join(["id,prompt,reference", *rows]))
    Path("app.py").write_text(f"def answer(prompt):\n    n = int(prompt[4:-1])\n    return {code}\n")
    return "--prompts", "sums.csv", "--check", "number", "--no-reviews", "--app", "app.py:answer"


def test_renumbered_prompts_are_matched_by_their_text(botwell):
    approved = botwell(*sums(range(1, 21), "str(n)")).folder
    botwell("gate", "--against", approved, *sums(range(21), "str(n - n % 2)"), status=4)


def test_an_app_that_crashes_on_new_prompts_does_not_pass(botwell):
    approved = botwell(*sums(range(10), "str(n)")).folder
    botwell("gate", "--against", approved, *sums(range(15), "str(n) if n < 10 else 1 / 0"), status=4)


def test_a_few_reworded_answers_that_pass_their_checks_show_nothing(botwell):
    approved = botwell(*sums(range(6), "str(n)")).folder
    botwell("gate", "--against", approved, *sums(range(6), "f'It is {n}.'"), status=5)


def test_a_gate_that_stopped_early_has_not_passed(botwell, server):
    approved = botwell(*tasks(), "--models", "alder", *JUDGES).folder
    reworded(server)
    run = open_run(botwell("gate", "--against", approved, "--margin", 1).folder)
    stopped = Run(replace(run.setup, stop=Stop("budget")), run.calls)
    assert analyse(stopped).gate.outcome == "undecided"
