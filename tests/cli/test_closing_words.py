"""What a user reads last, and the commands and advice that it gives."""

import shlex
from pathlib import Path

import pytest

from botwell.analysis.results import analyse
from botwell.reports import console, verdict
from tests.analysis.test_verdict import run_of, said
from tests.driver import FOUR, THREE
from tests.standin import NAMES, error


@pytest.fixture
def tasks(botwell):
    Path("tasks.csv").write_text("\n".join(["prompt", *(f"Explain task {n}." for n in range(12))]))
    return "--prompts", "tasks.csv"


def test_the_verdict_is_last_and_the_leaderboard_fits_a_terminal():
    quality = {"DeepSeek-V4.1-Flash": 3.7, "Claude-Sonnet-5.5": 3.3, "GLM-5.3": 3.0}
    results = analyse(run_of(quality, 10, dict.fromkeys(quality, 0.004)))
    text = console.summary(results, Path("run"), Path("page"))
    ending = [verdict.headline(results), *verdict.advice(results), "Report: page Results: run"]
    assert " ".join(text.replace("\n- ", " ").split()).endswith(" ".join(ending))
    assert max(map(len, text.splitlines())) <= 100


def test_the_reports_and_the_console_name_one_budget_that_finishes_the_run(botwell, tasks):
    stopped = botwell(*FOUR, *tasks, "--budget", 0.03, status=3)
    command = stopped.data["to_continue"]
    assert command == stopped.err.splitlines()[-1].strip()
    assert command in stopped.read("report.html")
    assert "botwell resume and a larger --budget" in stopped.said
    assert botwell("report", stopped.folder).data["to_continue"] == command
    assert botwell(*shlex.split(command)[1:]).data["to_continue"] is None


def test_a_model_that_never_answered_did_not_leave_the_race_and_can_be_tried_again(botwell, server, tasks):
    server.script = lambda asked: asked.name == "elm" and error(404, "no endpoints")
    run = botwell("pick", "--models", *NAMES[:8], *tasks)
    departures = [line for line in run.read("summary_report.md").splitlines() if " left after " in line]
    assert departures
    assert "elm" not in str(departures)
    assert run.data["to_continue"] == run.err.splitlines()[-1].strip()


@pytest.mark.parametrize("who", [("--models", "alder", "birch"), ("--answers", "a=given.csv", "b=given.csv")])
def test_the_command_to_try_again_is_printed_where_only_checks_are_missing(botwell, who):
    Path("given.csv").write_text("prompt,answer\nWhy?,Because.\nHow?,Thus.")
    Path("check.py").write_text("def fine(prompt):\n    return prompt == 'Why?' or 1 / 0")
    run = botwell("--prompts", "given.csv", *who, "--check", "check.py:fine", "--no-reviews", status=None)
    assert run.err.splitlines()[-1].strip() == f"botwell resume {run.folder} --check check.py:fine"


def test_a_nightly_verdict_says_what_changed(botwell, server, tasks):
    flags = (*THREE, *tasks, "--judges", "elm", "fir", "--no-cache")
    before = botwell(*flags).folder
    server.quality |= {"alder": 3.0, "cedar": 4.1}
    run = botwell(*flags, "--answers", before)
    assert run.data["verdict"].startswith("alder is worse than before: -0.")
    assert "cedar is better than before: +0." in run.said
    assert "birch is no worse than before: " in run.said
    assert "Rank Contestant" in run.said


def test_a_gate_that_shows_nothing_says_how_many_questions_it_needs(botwell, server, tasks):
    server.quality |= {"alder": 3.5, "birch": 3.5}
    botwell(*FOUR, *tasks)
    assert "prompts would settle" in botwell("compare", "alder", "birch", "--margin", 0.01, status=4).said


def test_free_models_get_no_advice_on_price():
    quality = {"alder": 3.5, "birch": 3.45, "cedar": 3.0}
    text = said(analyse(run_of(quality, 3, dict.fromkeys(quality, 0.0))))
    assert "$" not in text


def test_the_best_value_replaces_the_baseline_with_the_leader_as_the_alternative():
    quality, costs = (
        {"dear": 3.8, "thrifty": 3.76, "old": 3.3},
        {"dear": 0.01, "thrifty": 0.002, "old": 0.001},
    )
    text = said(analyse(run_of(quality, 30, costs, baseline="old")))
    assert text.startswith("Use thrifty in place of old: it is better, though it costs 2 times as much.")
    assert "and costs $10.00 for 1,000." in text


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["pick", "tasks.csv"], "pick --prompts tasks.csv"),
        (["pick", "data/mistyped.jsonl"], "pick --prompts data/mistyped.jsonl"),
        (["pick", "We", "answer", "questions"], "in quotes"),
        (["pick", "Write SQL", "--model", "alder"], "Did you mean --models?"),
        (["--temperature", "0"], "There is no flag --temperature."),
        (["pick", "--temperature", "0"], "There is no flag --temperature."),
        (["--model", "alder", "--dry-run"], "Did you mean --models?"),
        (["--against", "approved"], "This command does not take --against."),
        (["pikc", "--dry-run"], "'pikc'"),
        (["--dry-run", "--models"], "--models: expected at least one"),
        (["resume", "--judges=alder"], "This command does not take --judges."),
    ],
)
def test_a_slip_is_put_right_before_any_call(botwell, server, tasks, words, advice):
    assert advice in botwell(*words, status=2).said
    assert not server.asked


@pytest.mark.parametrize(
    ("command", "own", "foreign"),
    [
        ("pick", "--budget", "--all-domains"),
        ("pick", "--baseline", "--against"),
        ("gate", "--junit", "--discover"),
        ("resume", "--add-models", "--judges"),
        ("compare", "--margin", "--budget"),
    ],
)
def test_a_command_s_help_lists_only_its_own_flags(botwell, command, own, foreign):
    shown = botwell(command, "--help").out
    assert own in shown
    assert foreign not in shown


def test_the_help_shows_that_a_name_is_optional(botwell):
    assert "--answers [NAME=]FILE" in botwell("gate", "--help").out
