"""The estimate, the question above $25, and the budget."""

import io
import re
from collections import Counter
from pathlib import Path

import pytest

import botwell as package
from tests.driver import FOUR, THREE
from tests.standin import NAMES, Reply, entry, error


def test_a_dry_run_shows_each_model_and_calls_none(botwell, server):
    server.catalog[0] = entry("zenith/alder", reasoning={"mandatory": True})
    run = botwell(*THREE, "--dry-run")
    assert "12 calls to make" in run.out
    assert not server.asked
    assert not Path("results").exists()
    rows = [line for line in run.out.splitlines() if line.startswith(THREE[1:])]
    expected = {line.split()[0]: float(re.findall(r"\$([\d.]+)", line)[1]) for line in rows}
    assert expected["alder"] > 1.5 * expected["birch"] == 1.5 * expected["cedar"]


@pytest.mark.parametrize(
    ("flags", "typed", "status"), [([], None, 2), ([], "n\n", 2), ([], "yes\n", 0), (["--yes"], None, 0)]
)
def test_a_dear_run_needs_a_yes(botwell, server, monkeypatch, flags, typed, status):
    server.catalog = [entry(model["id"], "0.003", "0.003") for model in server.catalog]
    terminal = io.StringIO(typed)
    terminal.isatty = lambda: typed is not None
    monkeypatch.setattr("sys.stdin", terminal)
    botwell(*THREE, *flags, status=status)
    assert bool(server.asked) == (status == 0)


@pytest.mark.parametrize("budget", [0.0, 0.03, 0.06, 0.1, 0.14])
def test_the_budget_holds_when_every_reply_is_as_long_as_it_may_be(botwell, server, budget):
    server.script = lambda asked: server.answer(asked, completion_tokens=asked.body["max_tokens"])
    run = botwell(
        "--models", *NAMES[:6], "--questions", 2, "--max-tokens", 1000, "--budget", budget, status=3
    )
    assert budget * 0.8 - 0.005 <= server.billed <= budget
    reviews = package.load_run(run.folder).dropna(subset="points")
    received = Counter(dict.fromkeys(NAMES[:6], 0)) | Counter(reviews.author)
    assert max(received[name] for name in NAMES[:6]) - min(received[name] for name in NAMES[:6]) <= 1

    suggested = re.search(r"botwell (resume .* --budget ([\d.]+))", run.err)
    finished = botwell(*suggested[1].split())
    assert not finished.data["partial"]
    assert server.billed <= float(suggested[2])


def test_a_call_that_never_settles_counts_at_its_worst(botwell, server):
    server.script = lambda asked: asked.kind == "essay" and Reply(raw=lambda socket: None)
    botwell(*FOUR, "--budget", 0.1, "--max-tokens", 16000, "--max-retries", 9, status=3)
    assert len(server.calls("essay")) == 3  # each could have cost $0.032
    botwell("resume", status=3)
    assert len(server.calls("essay")) == 3


def test_a_bill_above_the_listed_price_raises_what_is_held(botwell, server):
    server.script = lambda asked: server.answer(asked, cost=0.1)
    botwell(*FOUR, "--budget", 1.05, status=3)
    assert server.billed == pytest.approx(1.0)


@pytest.mark.parametrize("price", ["0.0006", "0.002"])
def test_a_model_too_dear_for_the_budget_holds_up_no_other(botwell, server, price):
    server.catalog[0] = entry("zenith/alder", price, price)
    run = botwell(*FOUR, "--budget", 1, status=3)
    assert len(run.grades) == 6
    assert not server.calls("essay", "alder")


def test_a_model_that_keeps_dropping_calls_does_not_use_up_the_budget(botwell, server):
    server.script = lambda a: a.name == "alder" and a.kind != "verify" and Reply(raw=lambda socket: None)
    run = botwell("--models", *NAMES, "--budget", 0.5)
    assert len(run.grades) == 8 * 7


def test_resume_holds_the_budget_at_todays_prices(botwell, server):
    server.script = lambda asked: asked.kind == "essay" and error(402)
    botwell(*FOUR, "--budget", 0.7, "--max-tokens", 16000, status=3)
    server.catalog = [entry(model["id"], "0.00001", "0.00002") for model in server.catalog]
    server.script = lambda asked: server.answer(asked, completion_tokens=asked.body["max_tokens"])
    botwell("resume", status=3)
    assert 0.3 < server.billed <= 0.7


def test_a_run_that_passes_its_budget_says_so(botwell, server):
    server.script = lambda asked: server.answer(asked, cost=1.0)
    assert "above its budget" in botwell(*FOUR, "--budget", 0.5, status=3).err
