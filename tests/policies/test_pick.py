"""`pick`: a race within a budget."""

import csv
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import botwell as package
from botwell.analysis.results import analyse
from botwell.engine.stored import open_run
from botwell.jobs.kinds.questions import SeenTexts, is_usable, written_prompts
from botwell.policies.questions import without_unassigned
from botwell.record import Run
from tests.driver import wait_for
from tests.standin import NAMES, entry, error

EIGHT = ("--models", *NAMES[:8])
RACE = ("pick", *EIGHT, "--prompts", "tasks.csv")
seeded = settings(derandomize=True, deadline=None, max_examples=200)


@pytest.fixture
def close_field(botwell, server):
    """Three that are hard to tell apart, and replies as long as they are estimated to be."""
    Path("tasks.csv").write_text(
        "\n".join(["prompt,category", *(f"Task {n}?,{'abc'[n // 70]}" for n in range(200))])
    )
    server.quality |= {"alder": 3.7, "birch": 3.7, "cedar": 3.7}
    server.script = lambda asked: server.answer(
        asked, **{"essay": {"completion_tokens": 900}}.get(asked.kind, {})
    )


def rounds(run):
    return json.loads(run.read("run.json"))["rounds"]


def test_the_money_goes_to_those_who_could_win_and_nearly_all_is_used(botwell, server, close_field):
    run = botwell(*RACE, "--budget", 0.5)
    answers = Counter(asked.name for asked in server.calls("essay"))
    assert 0.43 < server.billed <= 0.5
    assert not run.data["partial"]
    assert max(answers[name] for name in NAMES[:3]) > 3 * answers["hazel"] >= 6
    assert set(run.data["decision"]["shortlist"]) <= set(NAMES[:3])
    assert "of $0.50 is spent" in run.err
    first = list(package.load_run(run.folder).drop_duplicates("question").category[:3])
    assert sorted(first) == ["a", "b", "c"]
    final = [each for each in rounds(run) if each["graders"]][-1]
    assert not set(final["contestants"]) & set(final["graders"])

    server.asked.clear()
    assert rounds(botwell("resume")) == rounds(run)
    assert not server.asked
    further = botwell("resume", "--budget", 0.8)
    assert 0.6 < server.billed <= 0.8
    assert not further.data["partial"]


def test_a_clear_winner_ends_the_race_early_and_is_explained(botwell, server, close_field):
    server.quality["alder"] = 4.3
    run = botwell(*RACE, "--baseline", "hazel")
    assert run.data["decision"]["leader"] == "alder"
    assert server.billed < 0.5
    assert "decision is made" in run.err
    assert len(server.calls("essay", "hazel")) == len(server.calls("essay", "alder"))
    assert "orders its points well" in run.read("full_results.json")
    assert "cites nothing" not in run.read("summary_report.md")


def test_a_failed_explanation_costs_nothing_else(botwell, server):
    server.script = lambda asked: asked.kind == "explain" and error(402)
    run = botwell("--models", *NAMES[:3], "--questions", 2, "--explain")
    assert server.calls("explain")
    assert not run.data["partial"]


def test_cheap_models_of_three_vendors_grade_and_a_useless_one_is_replaced(botwell, server, close_field):
    prices = {
        "a/alder": 30,
        "a/birch": 30,
        "b/cedar": 30,
        "c/damson": 1,
        "c/elm": 1,
        "c/fir": 1,
        "d/ginkgo": 1,
        "e/hazel": 5,
    }
    server.catalog = [entry(name, str(price * 1e-7), str(price * 2e-7)) for name, price in prices.items()]
    server.script = lambda a: a.kind == "review" and a.name == "elm" and server.answer(a, "Grade: A+")
    first, *_, last = (each["graders"] for each in rounds(botwell(*RACE, "--budget", 0.4)) if each["graders"])
    assert set(first) == {"damson", "elm", "fir", "ginkgo", "hazel"}
    assert "elm" not in last


def test_a_budget_too_small_for_a_first_round_is_refused_with_the_least_that_does(
    botwell, server, close_field
):
    least = botwell(*RACE, "--budget", 0.01, status=2).said.partition("--budget ")[2].split()[0]
    assert not server.asked
    assert len(botwell(*RACE, "--budget", least).data["ranking"]) == 8
    assert server.billed <= float(least)
    assert "botwell pick" in botwell(*RACE[1:], "--budget", 1, "--dry-run").err


def test_the_cap_holds_when_replies_grow_and_the_race_still_ends_whole(botwell, server, close_field):
    def grow(asked):
        needed = 300 if len(server.asked) < 150 else 2500
        tokens = min(needed, asked.body["max_tokens"])
        return asked.kind == "essay" and server.answer(
            asked, finish="stop" if tokens == needed else "length", completion_tokens=tokens
        )

    server.script = grow
    run = botwell(*RACE, "--budget", 0.4)
    assert 0.33 < server.billed <= 0.4
    assert not run.data["partial"]


def test_a_killed_race_goes_on_from_its_stored_decisions(botwell, server, close_field):
    process = botwell.spawn(*RACE, "--budget", 0.6, "--concurrency", 2)
    wait_for(lambda: len(server.asked) > 230)
    process.kill()
    process.communicate()
    (stored,) = (json.loads(file.read_text())["rounds"] for file in Path("results").glob("*/run.json"))
    run = botwell("resume")
    assert len(stored) > 1
    assert rounds(run)[: len(stored)] == stored
    assert server.billed <= 0.6
    repeated = Counter((asked.model, asked.prompt) for asked in server.calls("essay"))
    assert sum(repeated.values()) - len(repeated) <= 2


def test_models_write_the_questions_and_they_can_be_used_again(botwell, server):
    dry = botwell("pick", "We sell {bikes}", *EIGHT, "--dry-run")
    assert "at most $1" in dry.said
    assert not server.asked
    run = botwell("pick", "We sell {bikes}", *EIGHT)
    rows = list(csv.DictReader(run.read("prompts.csv").splitlines()))
    assert len({row["written_by"] for row in rows}) >= 2
    assert len({row["prompt"] for row in rows}) == len(rows)
    assert all("We sell {bikes}" in asked.prompt for asked in server.calls("review"))
    assert (
        f"{len(rows)} prompts" in botwell(*EIGHT, "--prompts", run.folder / "prompts.csv", "--dry-run").said
    )


def test_writers_that_write_nothing_usable_end_the_race_with_advice(botwell, server):
    server.script = lambda asked: asked.kind == "write" and server.answer(asked, "No.")
    assert "--prompts" in botwell("pick", "Anything", *EIGHT, status=1).said
    assert len(server.calls("write")) < 15
    assert not server.calls("essay")


def test_pick_needs_a_task_or_prompts(botwell):
    assert "--prompts" in botwell("pick", *EIGHT, status=2).said
    assert package.pick("Poems", models=NAMES[:4], questions=3, no_charts=True).answers.id.nunique() == 3


@pytest.mark.parametrize(
    "reply",
    [
        'Here they are:\n```json\n["How do I pay by card?", "Why was I billed:\\n1. twice\\n2. late?"]\n```',
        '{"prompts": [{"level": "easy", "text": "How do I pay by card?"}, '
        '"Why was I billed:\\n1. twice\\n2. late?", "And a thi',
        '<think>1. Let me think of some prompts</think>**1.** "How do I pay by card?"\n'
        "**2.** Why was I billed:\n1. twice\n2. late?\n**3.** Ok",
        "- How do I pay by card?\n- Why was I billed:\n1. twice\n2. late?\n- Summarise [insert text here] for me",
        '[{"prompt": "How do I pay by card?", "response": "You pay by card on the billing page."}, '
        '{"prompt": "Why was I billed:\\n1. twice\\n2. late?"}, {"prompt": "Tell me about [topic], please."}]',
        '- "How do I pay by card?"\n   - Answer: Online.\n- Why was I billed:\n1. twice\n2. late?\nAnswer: No idea.',
    ],
)
def test_written_prompts_are_read_in_the_forms_that_models_give(reply):
    assert list(filter(is_usable, written_prompts(reply))) == [
        "How do I pay by card?",
        "Why was I billed:\n1. twice\n2. late?",
    ]


@seeded
@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="<[{"), max_size=40), max_size=8),
    st.text(),
)
def test_any_array_comes_back_and_no_reply_breaks_the_reader(texts, noise):
    prompts = [f"Please explain {text}." for text in texts]
    assert written_prompts(json.dumps(prompts)) == prompts
    assert all(prompt.strip() for prompt in filter(is_usable, written_prompts(noise)))


@pytest.mark.parametrize(
    ("text", "is_new"),
    [
        ("Hi, why was I charged twice for my domain this month", False),
        ("Why was my card declined this month?", True),
    ],
)
def test_near_duplicates(text, is_new):
    seen = SeenTexts()
    seen.add("Why was I charged twice for my domain this month?")
    assert seen.add(text) == is_new


def test_what_was_paid_for_a_question_that_was_taken_back_stays_on_the_bill(botwell, server):
    run = open_run(botwell("--models", *NAMES[:3], "--questions", 2).folder)
    kept = tuple(job for job in run.setup.jobs if job.question == run.setup.jobs[0].question)
    results = analyse(Run(without_unassigned(replace(run.setup, jobs=kept)), run.calls))
    assert results.ranking.questions == 1
    assert results.spending.total.cost == pytest.approx(server.billed)


@pytest.fixture
def thinking_panel(server):
    """The built-in panel. Its models think hard by default, and each costs half as much again as the one before."""
    panel = json.loads((Path(package.__file__).parents[1] / "models.json").read_text())["models"]
    reasoning = {"supported_efforts": ["low", "medium", "high"], "default_effort": "high"}
    server.catalog = [
        entry(model["model_id"], str(2e-8 * 1.5**n), str(1e-7 * 1.5**n), reasoning=reasoning)
        for n, model in enumerate(panel)
    ]
    server.quality = {model["model_id"].partition("/")[2]: 3.0 for model in panel}
    return [model["name"] for model in panel]


def efforts_sent(server):
    return {asked.body.get("reasoning", {}).get("effort") for asked in server.calls("essay")}


@pytest.mark.parametrize(("budget", "effort"), [(5, "medium"), (0.3, "low")])
def test_models_that_the_tool_chose_think_as_the_budget_allows(
    botwell, server, thinking_panel, budget, effort
):
    run = botwell("pick", "Billing", "--budget", budget, "--questions", 4)
    assert efforts_sent(server) == {effort}
    assert run.data["contestants"][thinking_panel[0]]["effort"] == effort


def test_models_that_the_user_named_keep_their_effort(botwell, server, thinking_panel):
    botwell("pick", "Billing", "--questions", 2, "--models", *thinking_panel[:3])
    assert efforts_sent(server) == {None}


def test_the_most_expensive_of_the_panel_give_way_to_a_small_budget(botwell, server, thinking_panel):
    run = botwell("pick", "Billing", "--budget", 0.2, "--questions", 4)
    raced = list(run.data["contestants"])
    assert (
        raced == [name for name in thinking_panel if name not in ("Grok-4.7", "Qwen3.7-Plus")][: len(raced)]
    )
    assert 3 <= len(raced) < len(thinking_panel)
    assert "not compared" in run.read("summary_report.md")
    assert not run.data["partial"]


def test_a_baseline_of_the_panel_is_neither_dropped_nor_slowed(botwell, server, thinking_panel):
    run = botwell("pick", "Billing", "--budget", 0.5, "--questions", 4, "--baseline", thinking_panel[-1])
    assert run.data["contestants"][thinking_panel[-1]]["effort"] == "high"


def test_a_clear_winner_is_asked_twenty_questions_before_it_is_recommended(botwell, server, close_field):
    server.quality["alder"] = 4.3
    assert botwell(*RACE).data["ranking"][0]["questions"] >= 20


def test_a_race_caps_the_feedback_and_not_the_graders_working(botwell, server, close_field):
    botwell(*RACE, "--questions", 2)
    assert "Keep the feedback that follows it under 150 words" in server.calls("review")[0].prompt
