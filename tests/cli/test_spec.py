"""Flags, a config file and Python's keywords are three ways to the same run."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import botwell as package
from tests.driver import FOUR, THREE, wait_for
from tests.standin import error

MODELS = ["alder", "birch", "cedar"]


def test_a_config_files_paths_are_its_own_and_flags_override_it(botwell, server):
    Path("evals").mkdir()
    Path("evals/tasks.csv").write_text("prompt\nOne?\nTwo?\nThree?")
    Path("evals/run.toml").write_text(
        'prompts = "tasks.csv"\nmodels = ["alder", "birch"]\nQuestions = 2\ninto = "out"\nno-cache = true\nseed = 3'
    )
    run = botwell("--config", "evals/run.toml", *THREE, "--seed", 4)
    assert run.folder.parent == Path("evals/out")
    assert len(server.calls("essay")) == 6
    assert {asked.body["seed"] for asked in server.asked} == {4}
    assert not Path("cache").exists()
    botwell("resume", "--into", "evals/out", "--questions", 3)
    assert (
        "over 3 questions"
        in botwell("compare", "alder", "cedar", "--config", "evals/run.toml", status=None).said
    )
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("budgit = 1", "Did you mean 'budget'"),
        ("[run]\nbudget = 1", "no option 'run'"),
        ("budget = true", "budget: give a number"),
        ("graders = 2.5", "graders: give a whole number"),
        ('no-charts = "no"', "no-charts: give true or false"),
        ("models = []", "at least one"),
        ("# nothing yet", "sets no option"),
        ('task = "Poems"', "Use pick"),
        ('system = "Be brief"', "takes files"),
        ("budget: 1", "not valid TOML"),
        ("free = true\nlocal = true", "do not go together"),
    ],
)
def test_a_faulty_config_file_is_refused_before_any_call(botwell, server, text, said):
    Path("run.toml").write_text(text)
    assert said in botwell("--config", "run.toml", status=2).said
    assert not server.asked


def test_python_runs_in_two_threads_at_once_and_prints_nothing(botwell, server, capsys):
    prompts = pd.DataFrame({"prompt": ["One?", "Two?"], "reference": ["1", None]}, index=[7, 9])
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(package.run, prompts=prompts, models=MODELS, seed=seed) for seed in (1, 2)]
    first, second = (run.result() for run in runs)
    assert capsys.readouterr() == ("", "")
    assert first.folder != second.folder
    assert first.complete
    assert first.cost + second.cost == pytest.approx(server.billed)
    assert first.decision["leader"] == first.ranking.index[0] == "alder"
    assert list(first.folder.rglob("*.png"))
    assert len(first.answers) == 6
    assert first.answers.score.notna().all()
    assert len(first.reviews) == 12
    assert first.reviews.feedback.str.contains("orderly").all()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"modles": MODELS}, "Did you mean 'models'"),
        ({"budget": -1}, "budget"),
        ({"prompts": 3}, "a DataFrame"),
        ({"answers": pd.DataFrame({"answer": ["x"]})}, "Add a 'prompt' column"),
    ],
)
def test_python_raises_for_bad_input(botwell, server, options, said):
    with pytest.raises(package.InputError, match=said):
        package.run(**options)
    assert not server.asked


def test_a_run_that_stops_early_is_a_result_and_can_be_resumed(botwell, server, capsys):
    server.script = lambda asked: asked.kind == "review" and error(402)
    result = package.run(models=MODELS, no_charts=True, progress=True)
    assert not result.complete
    assert result.decision["leader"] is None
    assert result.reviews.points.isna().all()
    assert "Stopped early" in capsys.readouterr().err
    server.script = lambda asked: None
    assert len(botwell("resume", result.folder).grades) == 6
    assert len(server.calls("essay")) == 3


def test_a_notebooks_interrupt_keeps_the_calls_in_flight(botwell, server):
    server.script = lambda asked: asked.kind == "essay" and server.answer(asked, delay=2)

    def interrupt():
        wait_for(lambda: len(server.calls("essay")) == 3)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    result = package.run(models=MODELS, no_charts=True)
    assert not result.complete
    assert result.answers.answer.notna().all()
    assert not server.calls("review")


def test_a_dry_run_from_python_gives_the_estimate(botwell, server):
    result = package.run(models=MODELS, dry_run=True)
    assert list(result.estimate.calls) == [4, 4, 4]
    assert result.folder is None
    assert not server.asked


def test_a_closed_pipe_at_a_budget_stop_keeps_the_status_and_the_way_on(botwell):
    process = botwell.spawn(*FOUR, "--budget", 0.005)
    process.stdout.close()
    assert "resume results/" in process.stderr.read()
    assert process.wait() == 3


def test_the_newest_run_is_found_after_its_folder_is_renamed(botwell):
    botwell(*THREE)
    botwell(*FOUR).folder.rename("results/19990101-000000-keep")
    assert botwell("resume").folder.name.endswith("keep")


@pytest.mark.parametrize(
    "change", [('"kind":"review"', '"kind":"vote"'), ('"billed"', '"bartered"'), ('"letter"', '"stars"')]
)
def test_a_journal_line_of_a_newer_kind_is_refused_and_not_dropped(botwell, change):
    journal = botwell(*THREE).folder / "journal.jsonl"
    journal.write_text(journal.read_text().replace(*change))
    for command in ("report", "resume"):
        assert "Upgrade botwell" in botwell(command, status=2).said
