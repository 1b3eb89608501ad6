"""Who takes part: efforts, models found in the catalogue, and options that Python gives as values."""

import time

import pandas as pd
import pytest

import botwell as package
from tests.driver import write_panel
from tests.standin import entry

JUDGES = ("--judges", "cedar", "damson")
OPTIONS = {"prompts": ["Why?"], "judges": ["cedar", "damson"], "no_charts": True}


@pytest.fixture
def thinker(server):
    server.catalog.append(entry("acme/owl", reasoning={"supported_efforts": ["low", "medium"]}))


def test_a_model_competes_at_each_effort_that_it_has(botwell, thinker):
    grades = botwell("--models", "owl", "alder", "--effort", "low", "MEDIUM", "high", *JUDGES).grades
    assert {author for author, _ in grades} == {"owl+low", "owl+medium", "alder"}


def test_each_effort_is_sent(botwell, server, thinker):
    botwell("--models", "owl", "--effort", "low", "medium", *JUDGES)
    assert sorted(asked.body["reasoning"]["effort"] for asked in server.calls("essay")) == ["low", "medium"]


def test_a_model_with_none_of_the_efforts_is_named(botwell, thinker):
    assert "alder cannot be set" in botwell("--models", "owl", "alder", "--effort", "low", *JUDGES).said


def test_an_added_model_joins_at_the_runs_efforts(botwell, thinker):
    botwell("--models", "alder", "birch", "--effort", "low", *JUDGES)
    assert ("owl+low", "cedar") in botwell("resume", "--add-models", "owl").grades


def test_a_server_that_no_catalogue_knows_gets_the_usual_field(botwell, other_server):
    botwell("--base-url", other_server.url, "--models", "alder", "--effort", "low", "high", *JUDGES)
    assert {asked.body["reasoning_effort"] for asked in other_server.calls("essay")} == {"low", "high"}


@pytest.fixture
def rated(server):
    server.catalog = [
        entry(
            f"maker{n}/model{n}",
            f"{2**n}e-7",
            f"{2**n}e-7",
            created=time.time(),
            benchmarks={"artificial_analysis": {"intelligence_index": 40 + n}},
        )
        for n in range(6)
    ]


def test_discover_takes_so_many_from_the_catalogue(botwell, rated):
    assert len({author for author, _ in botwell("--discover", 4).grades}) == 4


def test_discover_says_why_and_credits_the_index(botwell, rated):
    said = botwell("--discover", "--dry-run").said
    assert ("model5: index 45, the highest" in said, "Artificial Analysis" in said) == (True, True)


def test_discover_keeps_to_the_limit_on_cost(botwell, rated):
    assert "model5" not in botwell("--discover", "--max-cost", 1, "--dry-run").said


def test_discover_needs_the_live_catalogue(botwell, server):
    server.catalog = "down"
    assert "needs OpenRouter's live catalogue" in botwell("--discover", status=2).said


def test_a_panel_that_has_largely_retired_suggests_discover(botwell):
    names = ("zenith/alder", "acme/birch", "zenith/cedar", "acme/gone", "acme/lost")
    write_panel(*({"model_id": name} for name in names))
    assert "--discover" in botwell("--dry-run").said


def test_python_gives_system_prompts_as_text(botwell, server):
    package.run(models=["alder"], system={"terse": "Be terse.", "none": ""}, **OPTIONS)
    assert sorted(asked.prompt for asked in server.calls("essay")) == ["Be terse.\nWhy?", "Why?"]


def test_python_gives_models_as_entries(botwell, server):
    cold = {"name": "cold", "model_id": "zenith/alder", "params": {"temperature": 0}}
    package.run(models=[cold, "birch"], **OPTIONS)
    assert {asked.name: asked.body.get("temperature") for asked in server.calls("essay")} == {
        "alder": 0,
        "birch": None,
    }


def test_python_gives_answers_as_a_table(botwell, server):
    table = pd.DataFrame({"prompt": "Why?", "author": ["old", "new"], "answer": ["Because.", "It just is."]})
    result = package.run(answers=table, judges=["cedar", "damson"], no_charts=True)
    assert (set(result.reviews.author), server.calls("essay")) == ({"old", "new"}, [])


def test_python_names_a_table_of_answers(botwell):
    table = pd.DataFrame({"prompt": ["Why?"], "answer": ["Because."]})
    assert "mine" in set(package.run(answers={"mine": table}, models=["alder"], **OPTIONS).reviews.author)


def test_answers_that_timed_out_count_against_the_limit_on_time(botwell, server):
    late = {"Question 0?", "Question 1?"}
    server.script = lambda asked: (
        asked.name == "alder" and asked.prompt in late and server.answer(asked, delay=5)
    )
    prompts = [f"Question {n}?" for n in range(25)]
    limits = {"timeout": 4, "max_retries": 1, "max_latency": 3.9}
    result = package.run(models=["alder", "birch"], **OPTIONS | limits | {"prompts": prompts})
    assert result.decision["recommended"] == "birch"


@pytest.mark.parametrize(("tokens", "chosen"), [(96, "alder"), (50, "birch")])
def test_a_baseline_is_not_replaced_for_a_trifling_saving(botwell, server, tokens, chosen):
    text = "# An answer. Its quality is 3.5 by design. That concludes it."
    sizes = {"alder": 100, "birch": tokens}
    server.script = lambda a: a.kind == "essay" and server.answer(a, text, completion_tokens=sizes[a.name])
    options = OPTIONS | {"prompts": [f"Question {n}?" for n in range(10)]}
    result = package.run(models=["alder", "birch"], baseline="alder", **options)
    assert result.decision["recommended"] == chosen
