"""The guide's examples, as they are written there, against the stand-in."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.standin import Reply, entry

ROOT = Path(__file__).parent.parent
SECTIONS = dict(
    re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", (ROOT / "docs/guide.md").read_text("utf-8"), re.M)
)


@pytest.fixture(autouse=True)
def clone(botwell, server):
    shutil.copytree(ROOT / "examples", "examples")
    ids = [model["model_id"] for model in json.loads((ROOT / "models.json").read_text())["models"]]
    server.catalog = [entry(model_id, "0.0000002", "0.000001") for model_id in ids]
    server.quality = {model_id.partition("/")[2]: 3.0 + 0.05 * n for n, model_id in enumerate(ids)}


def commands(section):
    blocks = re.findall(r"```sh\n(.*?)```", SECTIONS[section], re.S)
    return [shlex.split(line)[1:] for block in blocks for line in block.replace("\\\n", " ").splitlines()]


def expanded(words):
    return [str(path) for word in words for path in (Path().glob(word) if "*" in word else [word])]


def test_picking_from_a_sentence_and_against_a_baseline(botwell, server):
    server.quality["kimi-k3"] = 4.0
    from_sentence, from_prompts, resume = commands("Pick a model")
    run = botwell(*from_sentence)
    assert run.data["decision"]["leader"] == "Kimi-K3" and "prompt" in run.read("prompts.csv")
    assert botwell(*from_prompts).data["decision"]["switch_to"]
    botwell(*resume)


def test_two_system_prompts_on_one_model(botwell, server):
    def answer(asked):
        server.quality["gpt-6-luna"] = 3.7 if "few words" in asked.prompt else 3.0
        return server.answer(asked)

    server.script = lambda asked: with_lock(server, answer, asked)
    test, compare = commands("Compare system prompts")
    run = botwell(*test)
    assert [row["model"] for row in run.data["ranking"]] == ["GPT-6-Luna+terse", "GPT-6-Luna+friendly"]
    assert len(server.calls("essay", "gpt-6-luna")) == 40 and not server.calls("review", "gpt-6-luna")
    assert not any("few words" in asked.prompt for asked in server.calls("review"))
    botwell(*compare)


def with_lock(server, answer, asked):
    with server.lock:
        return answer(asked)


def test_an_apps_answers_against_three_models(botwell, server):
    (test,) = commands("Test your own app")
    run = botwell(*test)
    assert len(server.calls("essay")) == 60 and not run.data["partial"]
    assert sum("Merge them into one record" in asked.prompt for asked in server.calls("review")) == 3
    assert {"answer", "Old"} <= {row["model"] for row in run.data["ranking"]}
    assert re.search(r"^spf,.*,Old,.*,,$", run.read("answers.csv"), re.M)  # no cost and no latency


def test_the_wrappers_in_the_guide_are_those_of_the_example():
    assert (
        re.search(r"```python\n(.*?)```", SECTIONS["Test your own app"], re.S)[1]
        in Path("examples/app.py").read_text()
    )


@pytest.mark.parametrize("wrapper", ["over_http", "by_command"])
def test_a_service_or_a_command_as_an_app(botwell, other_server, monkeypatch, wrapper):
    monkeypatch.setenv("APP_URL", f"{other_server.url}/chat/completions")
    other_server.script = lambda asked: Reply({"answer": "Our help pages say so."})
    flags = ("--prompts", "examples/support.csv", "--questions", 1, "--judges", "GPT-6-Luna")
    assert "Our help pages say" in botwell(*flags, "--app", f"examples/app.py:{wrapper}").read("answers.csv")


def test_every_turn_of_a_log_against_its_own_replies(botwell):
    (test,) = commands("Use your logs")
    ranking = botwell(*test).data["ranking"]
    assert "today" in [row["model"] for row in ranking]


def test_invoices_by_checks_alone(botwell, server):
    fields = {"total": "12.00", "date": "2026-05-03", "number": "R-77"}
    server.script = lambda asked: asked.parts and server.answer(asked, json.dumps(fields))
    (test,) = commands("Extract from documents")
    assert "33%" in botwell(*test).out


def test_agents_with_a_simulated_user_and_tools(botwell, server):
    (test,) = commands("Choose a model for an agent")
    botwell(*test)
    assert any("Assistant calls a tool:\n> find_account" in asked.prompt for asked in server.calls("review"))


def test_fifty_sums(botwell, server):
    def work_out(asked):
        if asked.kind == "essay":
            a, b = map(int, re.findall(r"\d+", asked.prompt))
            slip = asked.name == "qwen3.7-plus" and a % 2
            return server.answer(asked, f"{server.text(asked)} The sum is {a + b + slip:,}.")
        return None

    server.script = work_out
    (test,) = commands("Check exact answers")
    run = botwell(*test)
    slips = len(re.findall(r"^\d+[13579],", Path("examples/sums.csv").read_text(), re.M))
    assert len(server.calls("review")) == 2 * (150 - slips) and not run.data["partial"]
    assert run.data["ranking"][-1]["model"] == "Qwen3.7-Plus" and f"{(50 - slips) / 50:.0%}" in run.out


def test_a_nightly_gate_passes_an_unchanged_model_and_fails_a_worse_one(botwell, server):
    approve, nightly, gate = commands("Gate a release")
    botwell(*approve)
    botwell(*expanded(nightly))
    botwell(*gate)
    server.quality = {name: quality - 0.4 for name, quality in server.quality.items()}
    botwell(*expanded(nightly))
    assert "(before) is the better one" in botwell(*gate, status=4).said


def test_the_papers_tables(botwell, server):
    test, deeper = commands("Reproduce the paper")
    assert "Table 4" in botwell(*test).read("report.html")
    botwell(*deeper)
    assert len(server.calls("essay")) == 36


def test_from_python(capsys):
    exec(re.search(r"```python\n(.*?)```", SECTIONS["From Python"], re.S)[1], {})
    out = capsys.readouterr().out
    assert out.startswith("Qwen3.7-Plus 0.0") and "chance_best" in out and "Grade: " in out
