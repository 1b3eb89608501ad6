"""Races on checks alone, on apps, on logged turns and on live conversations."""

import json
import shlex
from collections import Counter
from pathlib import Path

import pytest

from botwell.engine.stored import open_run
from botwell.policies.questions import in_racing_order
from botwell.record import Domain, Message, Question
from tests.standin import NAMES, entry, error

APP = """
def bot(prompt):
    return {"answer": "# An answer Its quality is 3.9 by design. That concludes it.", "cost": 0}
"""
TOOLS = '''
def look_up(item: str) -> str:
    """Finds an item."""
    return "in stock"
'''
LIVE = ("pick", "--prompts", "rows.jsonl", "--user-model", "ironwood", "--tools", "shop.py", "--no-notes")


def write_rows(rows):
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def setup_of(finished):
    return open_run(finished.folder).setup


@pytest.fixture
def sums(botwell, server):
    """alder is always right, birch on every other question, and the rest never."""
    write_rows({"prompt": f"What is {n} + 0?", "reference": n} for n in range(200))

    def answer(asked):
        number = int(asked.prompt.split()[2])
        is_right = asked.name == "alder" or (asked.name == "birch" and number % 2)
        return server.answer(asked, str(number if is_right else -1), completion_tokens=900)

    server.script = lambda asked: asked.kind == "essay" and answer(asked)
    return "pick", "--prompts", "rows.jsonl", "--check", "number", "--no-reviews"


def test_a_race_on_checks_alone_finds_the_best_and_pays_only_for_answers(botwell, server, sums):
    run = botwell(*sums, "--models", *NAMES[:4])
    assert (run.data["decision"]["leader"], setup_of(run).rounds[-1].ending) == ("alder", "decided")
    assert {asked.kind for asked in server.asked} == {"verify", "essay"}
    assert "graded by" not in run.said


def test_a_race_on_checks_alone_ends_whole_when_the_budget_cuts_a_round(botwell, server, sums):
    server.script = lambda a: (
        a.kind == "essay" and server.answer(a, a.prompt.split()[2], completion_tokens=900)
    )
    run = botwell(*sums, "--models", *NAMES[:2], "--budget", 0.1, "--max-tokens", 30_000)
    assert (setup_of(run).rounds[-1].ending, run.data["partial"]) == ("budget", False)


def test_a_newcomer_joins_a_race_on_checks_alone(botwell, server, sums):
    botwell(*sums, "--models", *NAMES[1:3])
    assert botwell("resume", "--add-models", "alder").data["decision"]["leader"] == "alder"


def test_an_app_races_and_does_nothing_but_answer(botwell):
    Path("bot.py").write_text(APP)
    setup = setup_of(
        botwell("pick", "Poems", "--models", *NAMES[:3], "--app", "bot.py:bot", "--questions", 10)
    )
    assert setup.jobs_of("explain")
    assert {job.kind for job in setup.jobs if job.model == "bot"} == {"essay"}


@pytest.mark.parametrize("seed", range(5))
def test_each_conversation_comes_before_any_comes_twice_and_copies_come_last(seed):
    turns = [(f"c{n}", f"Turn {turn} of {n}" if turn else "Hello") for n in range(6) for turn in range(n + 2)]
    questions = (
        Question(str(n), (Message("user", text),), cluster=name) for n, (name, text) in enumerate(turns)
    )
    order = in_racing_order(Domain("d", "D", spare_questions=tuple(questions)), seed).spare_questions
    assert len({question.cluster for question in order[:6]}) == 6
    assert [question.text for question in order[-5:]] == ["Hello"] * 5
    assert len(set(order)) == len(turns)


@pytest.fixture
def people(botwell, server):
    write_rows({"simulated_user": f"You want kettle {n}."} for n in range(12))
    Path("shop.py").write_text(TOOLS)
    server.quality |= {"alder": 3.7, "birch": 3.7, "cedar": 2.5, "damson": 2.5}


def test_a_race_on_live_conversations_spends_on_those_who_could_win(botwell, people):
    run = botwell(*LIVE, "--models", *NAMES[:4])
    held = Counter(job.author for job in setup_of(run).jobs_of("essay"))
    assert (held["alder"], run.data["partial"]) == (12, False)
    assert held["damson"] < 12


@pytest.mark.parametrize(("kind", "status"), [("opening", 400), ("user", 400), ("user", 404)])
def test_a_race_ends_when_its_simulated_user_fails_and_blames_no_contestant(
    botwell, server, people, kind, status
):
    server.script = lambda asked: asked.kind == kind and error(status)
    rounds = setup_of(botwell(*LIVE, "--models", *NAMES[:4], status=None)).rounds
    assert [(each.ending, each.left) for each in rounds] == [(None, {}), ("no_user", {})]
    server.script = lambda asked: None
    assert len(setup_of(botwell("resume", "--tools", "shop.py")).assignments) == 12


@pytest.mark.parametrize("advice", ["--budget", "--models"])
def test_where_a_dollar_is_too_little_either_advice_starts_the_race(botwell, server, people, advice):
    rates = dict.fromkeys(NAMES, 1e-6) | {"alder": 3e-5, "birch": 2e-5}
    server.catalog = [entry(f"v/{name}", str(rate), str(2 * rate)) for name, rate in rates.items()]
    said = botwell(*LIVE, "--models", *NAMES[:6], status=2).said
    budget, models = said.partition("--budget ")[2].split()[0], shlex.split(said.partition("--models ")[2])
    options = ("--models", *NAMES[:6], "--budget", budget) if advice == "--budget" else ("--models", *models)
    assert len(botwell(*LIVE, *options, "--questions", 2).data["ranking"]) == (
        6 if advice == "--budget" else 4
    )
