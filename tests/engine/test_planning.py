"""What a run plans, estimates and reuses before it spends."""

import json
import tracemalloc
from dataclasses import replace
from pathlib import Path

import pytest

import botwell as package
from botwell.engine.prepare import prepare
from botwell.engine.spec import make_spec
from botwell.errors import InputError
from botwell.jobs.assignments import with_assignments
from botwell.record import Run, jobs_for
from botwell.scheduler.forecast import estimate
from botwell.scheduler.progress import ProgressReporter
from botwell.store.folders import create_folder
from tests.driver import THREE, write_panel
from tests.simulated_run import panel, setup_of
from tests.standin import NAMES, entry, error

ID = {"alder": "zenith/alder", "birch": "acme/birch", "cedar": "zenith/cedar"}


def entries(**more):
    return [{"name": name, "model_id": model} | more for name, model in ID.items()]


def test_a_dry_run_takes_memory_in_proportion_to_the_prompts(botwell):
    prompts = [f"{number} {'word ' * 80_000}" for number in range(6)]
    package.run(models=NAMES[:3], dry_run=True)  # loads the libraries
    tracemalloc.start()
    try:
        package.run(models=NAMES, prompts=prompts, dry_run=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 25 * sum(map(len, prompts))  # a copy for each call would be 81 times


def test_the_limit_on_reviews_counts_no_self_grade():
    setup = setup_of(panel(22), 1)
    domain, (question,) = setup.domains[0], setup.domains[0].questions

    def assigned(count):
        questions = tuple(replace(question, id=f"q{number}") for number in range(count))
        assignments = {question.id: setup.assignments["q0"] for question in questions}
        wider = replace(
            setup,
            domains=(replace(domain, questions=questions),),
            jobs=jobs_for(assignments, setup.contestants),
        )
        return with_assignments(wider).assignments

    assert sum(len(graders) for answers in assigned(1040).values() for graders in answers.values()) == 480_480
    with pytest.raises(InputError, match="508,200 reviews"):
        assigned(1100)


def test_the_estimate_follows_the_effort():
    def expected(effort):
        models = [replace(m, reasons=True, params={"reasoning": {"effort": effort}}) for m in panel(3)]
        return estimate(Run(setup_of(models, 1), ())).known_cost[1]

    assert expected("none") < expected("low") < expected("high") / 2


def test_other_headers_are_another_request(botwell, server):
    for route, answers in (("a", 3), ("a", 3), ("b", 6)):
        write_panel(*entries(headers={"x-route": route}))
        botwell()
        assert len(server.calls("essay")) == answers


def test_a_server_is_probed_under_any_token_limit(botwell, server):
    server.script = lambda asked: 3 < len(server.asked) < 10 and error(502)
    assert not botwell(*THREE, "--max-tokens", 10).data["partial"]
    assert any("Check" in asked.prompt for asked in server.calls("verify"))


def test_a_judge_that_joins_the_board_answers_with_its_parameters(botwell, server):
    write_panel(*entries(params={"temperature": 0.25}))
    botwell("--models", "damson", "elm", "--judges", "alder", "birch")
    botwell("resume", "--add-models", "alder")
    assert [asked.body["temperature"] for asked in server.calls("essay", "alder")] == [0.25]


def test_a_plus_in_a_name_is_not_taken_for_a_system_prompt(botwell, server):
    write_panel(*entries(), {"name": "alder+terse", "model_id": ID["alder"], "system": "Be terse."})
    botwell()
    botwell("resume", "--add-models", "elm")
    assert [len(asked.body["messages"]) for asked in server.calls("essay", "elm")] == [1]


def test_an_earlier_answer_that_was_still_cut_off_is_not_graded_as_it_stood(botwell, server):
    def cut_then_spent(asked):
        if (asked.kind, asked.name) == ("essay", "cedar"):
            return (
                error(402)
                if asked.body["max_tokens"] > 16_000
                else server.answer(asked, "It", finish="length")
            )
        return None

    server.script = cut_then_spent
    earlier = botwell(*THREE, "--concurrency", 1, "--skip-verification", status=3).folder
    assert len(server.calls("essay", "cedar")) == 2
    server.script = lambda asked: None
    authors = {author for author, _ in botwell(*THREE, "--answers", earlier).grades}
    assert "alder (before)" in authors
    assert "cedar (before)" not in authors


def test_an_earlier_run_with_other_prompts_under_the_same_ids_is_pointed_out(botwell):
    Path("p.csv").write_text("id,prompt\nq1,Why?\nq2,How?")
    earlier = botwell(*THREE, "--prompts", "p.csv").folder
    Path("p.csv").write_text("id,prompt\nq1,Why?\nq2,When?")
    assert "same id for q2." in botwell(*THREE, "--prompts", "p.csv", "--answers", earlier, "--dry-run").said


def test_a_free_race_counts_the_round_whose_questions_are_yet_to_be_written(botwell, server):
    server.catalog = [entry(f"v{number}/{name}:free", "0", "0") for number, name in enumerate(NAMES)]
    assert "fewer questions" in botwell("pick", "Poems", "--free", "--dry-run", status=2).said
    chosen = botwell("pick", "Poems", "--free", "--questions", 3, "--dry-run").said.partition("chose ")[2]
    assert chosen.partition(".")[0].count(":Free") == 4


def test_explanations_that_could_not_be_had_leave_nothing_to_resume(botwell, server):
    server.script = lambda asked: asked.kind == "explain" and error(402)
    run = botwell(*THREE, "--questions", 2, "--explain")
    assert "explain" not in {job["kind"] for job in json.loads(run.read("run.json"))["jobs"]}
    assert not botwell("resume").data["partial"]


def test_a_prepared_run_keeps_every_supplied_answer_in_its_folder(botwell):
    Path("mine.csv").write_text("prompt,answer\nWhy?,Because.\nHow?,Thus.")
    run = prepare(make_spec({"answers": "mine.csv", "models": list(ID)}), ProgressReporter())
    stored = create_folder(run, Path("results")).read()
    assert [call.text for call in stored.calls] == ["Because.", "Thus."]
