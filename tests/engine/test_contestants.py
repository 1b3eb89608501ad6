"""Contestants apart from models: system prompts, supplied answers, earlier runs and vendors' own keys."""

import os
from pathlib import Path

import pytest

import botwell as package
from tests.driver import THREE, write_panel
from tests.standin import Reply, entry

JUDGES = ("--judges", "elm", "fir")
TASKS = ("--prompts", "tasks.csv")


@pytest.fixture(autouse=True)
def files(botwell):
    Path("tasks.csv").write_text("id,prompt\none,One?\ntwo,Two?\nthree,Three?")
    Path("a.txt").write_text("Be plain.")
    Path("b.txt").write_text("Be grand.")
    Path("app.csv").write_text(
        "id,prompt,answer,cost\nthree,Three?,Drei,0.5\none,One?,Eins,0.5\ntwo,Two?,Zwei,0.5"
    )


def test_entries_that_share_a_model_are_one_grader_and_params_shape_answers_only(botwell, server):
    routing = {"zdr": True, "data_collection": "deny"}
    form = {"response_format": {"type": "json_object"}, "max_tokens": 50, "provider": routing}
    write_panel(
        {
            "name": "plain",
            "model_id": "zenith/alder",
            "system": "Be plain.",
            "params": form,
            "grading_params": {"top_p": 0.5},
        },
        {"name": "grand", "model_id": "zenith/alder", "system": "Be grand."},
        {"model_id": "acme/birch"},
        {"model_id": "zenith/cedar"},
    )
    reviews = package.load_run(botwell().folder)
    assert set(reviews[reviews.author.isin(["plain", "grand"])].grader) == {"acme/birch", "zenith/cedar"}
    answers = {asked.body["messages"][0]["content"]: asked.body for asked in server.calls("essay", "alder")}
    assert answers["Be plain."].items() >= form.items()
    assert "response_format" not in answers["Be grand."]
    graded = server.calls("review", "alder")
    assert len(graded) == 2
    for body in (asked.body for asked in graded):
        assert "response_format" not in body
        assert body["max_tokens"] > 50
        assert (body["top_p"], body["provider"]) == (0.5, routing)


@pytest.mark.parametrize(
    "flags",
    [
        ("--models", "alder", "--system", "a.txt", "b.txt"),
        ("--models", "alder", "birch", "--system", "a.txt", "b.txt"),
        ("--models", "alder", "birch", "--answers", "app.csv"),
        ("--answers", "x=app.csv", "y=app.csv"),
    ],
)
def test_too_few_graders_are_named_before_spending(botwell, server, flags):
    assert "--judges" in botwell(*TASKS, *flags, status=2).said
    assert not server.asked


def test_two_plain_models_are_warned_before_spending(botwell):
    assert "--judges" in botwell("--models", "alder", "birch", "--dry-run").err


def test_a_model_added_later_answers_with_each_system_prompt(botwell, server):
    botwell(*TASKS, "--models", "alder", "--system", "a.txt", "b.txt", *JUDGES)
    Path("a.txt").unlink()
    run = botwell("resume", "--add-models", "birch")
    assert {row["model"] for row in run.data["ranking"]} == {"alder+a", "alder+b", "birch+a", "birch+b"}
    assert sum("Be plain." in asked.prompt for asked in server.calls("essay", "birch")) == 3


def test_supplied_answers_can_be_the_only_contestants_and_are_not_this_runs_cost(botwell, server):
    Path("old.jsonl").write_text(
        '{"prompt": "Two?", "answer": "Deux"}\n{"prompt": "Four?", "answer": "Quatre"}'
    )
    result = package.run(
        answers={"new": "app.csv", "old": "old.jsonl"}, judges=["elm", "fir"], budget=0.1, no_charts=True
    )
    assert result.complete
    assert not server.calls("essay")
    assert len(server.calls("review")) == 8
    assert result.cost == pytest.approx(server.billed)
    assert any("Four?" in text for text in result.warnings)
    assert result.ranking.cost["new"] == 0.5
    assert result.ranking.cost.isna()["old"]
    assert not any("Deux" in asked.prompt and "Two?" not in asked.prompt for asked in server.asked)


def test_a_resume_needs_the_supplied_file_no_more(botwell, server):
    botwell(*TASKS, *THREE, "--answers", "app.csv", "--questions", 1)
    Path("app.csv").unlink()
    assert not botwell("resume", "--questions", 3).data["partial"]
    assert sum("Drei" in asked.prompt for asked in server.calls("review")) == 3


def test_a_name_that_is_taken_is_refused(botwell):
    assert "Two contestants" in botwell(*TASKS, *THREE, "--answers", "Alder=app.csv", status=2).said


def test_old_and_new_answers_get_the_same_graders_afresh(botwell, server):
    models = ("--models", "alder", "birch", "cedar", "damson", "--graders", 2)
    first = botwell(*TASKS, *models)
    for _ in range(2):
        server.asked.clear()
        run = botwell(*models, "--answers", first.folder)
        assert len(server.calls("review")) == 48
        assert len(server.calls("essay")) == 12
    graders = package.load_run(run.folder).groupby(["author", "question"]).grader.agg(frozenset)
    assert graders["alder"].equals(graders["alder (before)"])
    assert not any("alder" in names for names in graders["alder"])
    assert run.folder.name in botwell(*models, "--answers", "results", status=2).said
    chained = botwell(*models, "--answers", run.folder)
    assert len(chained.data["ranking"]) == 8


def test_an_earlier_refusal_is_still_an_f(botwell, server):
    refusal = {"choices": [{"message": {"content": None, "refusal": "No."}, "finish_reason": "stop"}]}
    server.script = lambda a: (
        a.kind == "essay" and a.name == "alder" and "Two?" in a.prompt and Reply(refusal)
    )
    first = botwell(*TASKS, *THREE)
    server.script = lambda asked: None
    answers = package.run(models=THREE[1:], answers=first.folder, no_charts=True).answers.set_index(
        ["author", "id"]
    )
    assert answers.score["alder (before)", "two"] == 0 < answers.score["alder", "two"]


def test_the_baseline_takes_part_and_can_be_changed_in_a_report(botwell, server):
    run = botwell(*TASKS, *THREE, "--baseline", "HAZEL", "--margin", 0.2)
    assert run.data["decision"]["switch_to"]
    assert len(server.calls("essay", "hazel")) == 3
    assert botwell("report", "--baseline", "alder").data["decision"]["switch_to"] is None
    assert "no contestant 'oak'" in botwell(*THREE, "--baseline", "oak", status=2).said


def test_vendors_mix_with_their_own_keys_and_an_estimated_price(botwell, server, other_server):
    other_server.key = os.environ["OPENAI_API_KEY"] = "sk-openai-0123456789"
    os.environ["OPENAI_BASE_URL"] = other_server.url
    other_server.script = lambda asked: other_server.answer(asked, cost=None)
    server.catalog += [entry("openai/elm"), entry("openai/fir"), entry("openai/hazel")]
    run = botwell("--models", "alder", "birch", "elm@openai", "--budget", 1)
    assert {asked.model for asked in other_server.asked} == {"elm"}
    assert not server.calls(name="elm")
    assert run.data["cost"]["essay_costs"]["elm@openai"]["basis"] == "estimate"
    assert '"pricing"' in botwell(*THREE, "unlisted@openai", "--budget", 1, status=2).said

    del os.environ["OPENROUTER_API_KEY"]
    assert "ID@vendor" in botwell(*THREE, status=2).said
    write_panel({"model_id": "hazel@openai", "headers": {"X-Team": "$OPENAI_API_KEY"}})
    run = botwell("--models", "elm@openai", "fir@openai", "hazel@openai")
    assert other_server.calls("essay", "hazel")[0].headers["X-Team"] == other_server.key
    assert not any(other_server.key.encode() in file.read_bytes() for file in run.folder.rglob("*.*"))
    assert len(botwell("resume", "--questions", 2).data["ranking"]) == 3


def test_one_model_under_two_names_is_not_asked_to_grade_itself(botwell, server):
    ids = {"one": "zenith/alder", "two": "zenith/alder", "birch": "acme/birch", "cedar": "zenith/cedar"}
    write_panel(*({"name": name, "model_id": model_id} for name, model_id in ids.items()))
    assert {grader for author, grader in botwell().grades if author == "one"} == {"birch", "cedar"}


def test_a_panel_of_one_model_under_several_names_is_refused_before_any_call(botwell, server):
    write_panel(*({"name": name, "model_id": "zenith/alder"} for name in ("one", "two", "three")))
    botwell(status=2)
    assert not server.asked
