"""The stop at $25 of a run without a budget, and thinking that no token limit bounds."""

import io
from dataclasses import replace
from pathlib import Path

import pytest

from botwell.record import Call, Failure, Price
from tests.driver import THREE
from tests.simulated_run import Simulation, panel, setup_of
from tests.standin import entry

RAG = ("--prompts", "tasks.txt", "--app", "rag.py:answer", "--judges", "alder", "birch")
PANEL = ("openai/gpt-6-luna", "z-ai/glm-5.3", "moonshotai/kimi-k3")
GROK, QWEN = "x-ai/grok-4.7", "qwen/qwen3.7-plus"


@pytest.fixture
def rag(botwell, server):
    """An app whose long contexts make its reviews cost $40, where the estimate was a few dollars."""
    server.catalog = [entry(model["id"], "0.0002", "0.00001") for model in server.catalog]
    Path("tasks.txt").write_text("".join(f"Where is order {number}?\n" for number in range(20)))
    Path("rag.py").write_text(
        "def answer(prompt):\n    return {'answer': 'It has shipped.', 'contexts': [prompt * 1000]}\n"
    )


def test_a_run_without_a_budget_stops_at_25_dollars(botwell, server, rag):
    botwell(*RAG, status=3)
    assert 22 < server.billed <= 25


def test_the_stop_at_25_dollars_holds_until_it_is_lifted(botwell, server, rag):
    said = botwell(*RAG, status=3).said
    botwell("resume", *RAG[2:4], status=3)
    assert server.billed <= 25
    assert not botwell("resume", *RAG[2:4], "--budget", said.split()[-1]).data["partial"]


def test_a_yes_lifts_the_stop_for_that_run_alone(botwell, server, rag):
    botwell(*RAG, "--yes")
    billed = server.billed
    assert billed > 30
    server.script = lambda asked: server.answer(asked, prompt_tokens=10_000)
    botwell("regrade", "--no-cache", "--judges", "cedar", "--concurrency", 1, status=3)


def test_a_yes_at_the_terminal_lifts_the_stop(botwell, server, monkeypatch):
    server.catalog = [entry(model["id"], "0.01", "0.01") for model in server.catalog]
    terminal = io.StringIO("y\n")
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", terminal)
    botwell(*THREE)
    assert server.billed > 25


def test_the_default_stop_refuses_no_model_and_changes_no_request():
    models = [replace(panel(1)[0], price=Price(1e-6, 2e-3)), *panel(3)[1:]]
    plain, accepted = (Simulation(setup_of(models, 2, accepts_cost=yes)).run() for yes in (False, True))
    assert max(request.worst_case() for _, request in plain.asked) > 25
    assert not plain.stop
    assert {r.key: r for _, r in plain.asked} == {r.key: r for _, r in accepted.asked}


def test_calls_that_a_kill_left_unsettled_are_no_known_spending():
    setup = setup_of(panel(3), 1)
    lost = Call(setup.jobs[0].key(), 1, error=Failure("unsettled", ""), possibly_billed=True, worst_case=25)
    assert not Simulation(setup, calls=[lost]).run().stop


@pytest.fixture
def thinkers(botwell, server):
    """Grok and Qwen think for 60,000 tokens unless that is turned off, which Grok does not allow."""
    server.catalog += [entry(name) for name in PANEL]
    server.catalog += [
        entry(name, "0.000002", "0.000006", reasoning={"mandatory": name == GROK}) for name in (GROK, QWEN)
    ]

    def serve(asked):
        thinks = asked.model in (GROK, QWEN) and asked.body.get("reasoning") != {"effort": "none"}
        return (
            thinks and asked.kind != "verify" and server.answer(asked, completion_tokens=60_000, delay=0.01)
        )

    server.script = serve
    Path("tasks.txt").write_text("".join(f"Where is order {number}?\n" for number in range(6)))


def test_named_models_that_think_without_limit_pass_the_budget_by_one_call_at_most(botwell, server, thinkers):
    botwell("--prompts", "tasks.txt", *THREE, GROK, QWEN, "--budget", 1, status=3)
    assert server.calls("essay", "grok-4.7")
    assert server.billed <= 1 + 60_000 * 0.000006


@pytest.mark.parametrize("command", [("pick", "We answer billing questions"), ("--prompts", "tasks.txt")])
def test_the_tool_chooses_no_model_that_could_pass_the_budget(botwell, server, thinkers, command):
    run = botwell(*command, "--budget", 1, "--questions", 3)
    assert not server.calls(name="grok-4.7")
    assert {str(asked.body["reasoning"]) for asked in server.calls(name="qwen3.7-plus")} == {
        "{'effort': 'none'}"
    }
    assert "Grok-4.7, whose thinking has no limit" in run.said


@pytest.mark.parametrize("flags", [(), ("--budget", 20)])
def test_it_does_choose_one_without_a_budget_or_where_the_cap_holds(botwell, server, thinkers, flags):
    run = botwell(*flags)
    assert server.calls("essay", "grok-4.7")
    assert "budget could be passed" not in run.said
