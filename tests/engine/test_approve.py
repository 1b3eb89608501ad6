"""`approve`, and a fortnight of gates as a user would run them."""

import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

import botwell as package
from tests.driver import FOUR, write_panel
from tests.standin import error

JUDGES = ("--judges", "cedar", "damson")
ALDER = ("--prompts", "tasks.csv", "--models", "alder", *JUDGES)
GATE = ("gate", "--against", "approved")


@pytest.fixture(autouse=True)
def tasks(botwell):
    Path("tasks.csv").write_text("\n".join(["prompt", *(f"Explain task {n}." for n in range(10))]))


def test_the_folder_is_small_and_stands_alone(botwell):
    botwell(*ALDER)
    assert "holds the prompts and answers" in botwell("approve").said
    assert {path.name for path in Path("approved").iterdir()} == {"run.json", "journal.jsonl"}
    assert len(Path("approved/journal.jsonl").read_text().splitlines()) == 10
    shutil.rmtree("results")
    botwell(*GATE)


def test_a_gate_s_new_answers_become_the_approved_ones(botwell, server):
    botwell(*ALDER)
    botwell("approve")
    server.quality["alder"] = 2.5
    botwell(*GATE, status=4)
    botwell("approve")
    assert botwell(*GATE).data["gate"]["contestants"][0]["unchanged"] == 10


@pytest.mark.parametrize("names", [["run.json", "journal.jsonl"], ["full_results.json"]])
def test_a_user_s_own_run_is_never_replaced(botwell, names):
    run = botwell(*ALDER).folder
    Path("approved").mkdir()
    for name in names:
        shutil.copy(run / name, "approved")
    botwell("approve", status=2)
    assert Path("approved", names[0]).read_bytes() == (run / names[0]).read_bytes()


def test_runs_that_lie_in_the_folder_stay(botwell):
    run = botwell(*ALDER, "--into", "approved").folder
    for _ in range(2):
        botwell("approve", run)
    assert (run / "report.html").exists()
    botwell(*GATE)


def test_a_run_that_lacks_answers_is_refused(botwell):
    botwell(*ALDER, "--budget", 0.005, "--max-tokens", 900, status=3)
    botwell("approve", status=2)
    assert not Path("approved").exists()


def test_a_gate_that_lacks_an_answer_is_refused(botwell, server):
    botwell(*ALDER)
    botwell("approve")
    server.script = lambda asked: error(400) if "task 3." in asked.prompt else None
    botwell(*GATE, status=5)
    botwell("approve", status=2)


def test_a_race_s_finalists_are_approved(botwell, server):
    server.quality |= {"alder": 3.8, "birch": 3.78, "cedar": 2.0, "damson": 2.0}
    botwell("pick", "We sell hats", *FOUR, "--questions", 14)
    botwell("approve")
    assert {row["contestant"] for row in botwell(*GATE).data["gate"]["contestants"]} == {"alder", "birch"}


@pytest.mark.parametrize("models", [("elm",), ("birch", "elm")])
def test_one_new_model_is_held_to_the_one_that_it_replaces(botwell, models):
    botwell(*ALDER, "--models", *models[:-1], "alder")
    botwell("approve")
    assert botwell(*GATE, "--models", *models, status=4).data["gate"]["changed"] == ["elm in place of alder"]


def test_from_python(botwell):
    botwell(*ALDER)
    assert package.approve(to="kept") == Path("kept")
    assert package.gate("kept", no_charts=True).passed


def test_an_approved_folder_can_be_reported_and_then_replaced(botwell):
    botwell(*ALDER)
    botwell("approve")
    botwell("report", "approved")
    botwell("resume", "approved", status=2)
    botwell("approve")


def test_two_weeks_of_nights(botwell, server):
    times_asked, is_down = Counter(), False
    server.quality |= {"alder": 3.1, "birch": 3.8, "hazel": 2.3}

    def script(asked):
        if is_down:
            return error(404, "no such model")
        if asked.kind != "essay":
            return None
        # The noise must not depend on the order in which the server's threads meet the questions.
        with server.lock:
            times_asked[asked.prompt] += 1
            chance = random.Random(f"{asked.prompt} {times_asked[asked.prompt]}")
        quality = server.quality[asked.name] - ("rude" in asked.prompt) + chance.gauss(0, 0.05)
        return server.answer(
            asked, f"# An answer\n\nIts quality is {quality:.4f} by design. That concludes it."
        )

    def use(model_id):
        write_panel({"name": "prod", "model_id": model_id})

    def night():
        status = botwell(*GATE, "--summary", "gate.md", status=None).status
        assert Path("gate.md").read_text().startswith("### Passed") == (status == 0)
        return status

    server.script = script
    use("zenith/alder")
    Path("tone.txt").write_text("Be kind.")
    botwell("--prompts", "tasks.csv", "--system", "tone.txt", "--models", "prod", *JUDGES, "--repeat", 4)
    botwell("approve")
    nights = [night(), night()]
    for text in ("Be kind and brief.", "Be rude.", "Be kind and brief."):
        Path("tone.txt").write_text(text)
        nights.append(night())
    is_down = True
    nights.append(night())
    botwell("approve", status=2)
    is_down = False
    nights.append(night())
    for model_id in ("acme/hazel", "acme/birch"):
        use(model_id)
        nights.append(night())
    botwell("approve")
    nights += [night(), night()]
    for model_id in ("zenith/alder", "acme/birch", "acme/birch"):
        use(model_id)
        nights.append(night())
    assert nights == [0, 0, 0, 4, 0, 5, 0, 4, 0, 0, 0, 4, 0, 0]
