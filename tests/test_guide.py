"""The guide's examples, as they are written there, against the stand-in."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml

import botwell as package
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
    assert run.data["decision"]["leader"] == "Kimi-K3"
    assert "prompt" in run.read("prompts.csv")
    assert "Use Kimi-K3 in place of Claude-Sonnet-5.5" in botwell(*from_prompts).data["verdict"]
    botwell(*resume)


def test_a_tighter_limit_on_cost_changes_the_recommendation(botwell, server):
    server.quality["kimi-k3"] = 4.0
    (best,) = (listed for listed in server.catalog if listed["id"].endswith("/kimi-k3"))
    best["pricing"]["completion"] = "0.00001"
    race, tighter = commands("Keep to limits")
    assert botwell(*race).data["decision"]["recommended"] == "Kimi-K3"
    data = botwell(*tighter).data
    assert data["contestants"]["Kimi-K3"]["over_limit"]["limit"] == "cost"
    assert data["decision"]["recommended"] not in ("Kimi-K3", None)


def test_discovering_a_model_that_is_not_on_the_panel(botwell, server):
    server.catalog.append(entry("new/comer", "0.0000002", "0.000001"))
    for index, listed in enumerate(server.catalog, 40):
        listed["benchmarks"] = {"artificial_analysis": {"intelligence_index": index}}
    server.quality["comer"] = 4.2
    (test,) = commands("Find models to try")
    data = botwell(*test).data
    assert len(data["ranking"]) == 8
    assert "comer" in data["decision"]["recommended"].lower()


def test_a_new_model_catches_up_and_nobody_else_answers_again(botwell, server):
    server.quality["kimi-k3"] = 4.2
    race, add = commands("Add a new model")
    botwell(*race)
    before = len(server.calls("essay"))
    assert botwell(*add).data["decision"]["recommended"] == "Kimi-K3"
    assert {asked.name for asked in server.calls("essay")[before:]} == {"kimi-k3"}


def test_two_system_prompts_on_one_model(botwell, server):
    def answer(asked):
        server.quality["gpt-6-luna"] = 3.7 if "few words" in asked.prompt else 3.0
        return server.answer(asked)

    server.script = lambda asked: with_lock(server, answer, asked)
    test, compare = commands("Compare system prompts")
    run = botwell(*test)
    assert [row["model"] for row in run.data["ranking"]] == ["GPT-6-Luna+terse", "GPT-6-Luna+friendly"]
    assert len(server.calls("essay", "gpt-6-luna")) == 40
    assert not server.calls("review", "gpt-6-luna")
    assert all("few words" in asked.prompt for asked in server.calls("review"))
    botwell(*compare)


def with_lock(server, answer, asked):
    with server.lock:
        return answer(asked)


def test_an_apps_answers_against_three_models(botwell, server):
    (test,) = commands("Test your own app")
    run = botwell(*test)
    assert len(server.calls("essay")) == 60
    assert not run.data["partial"]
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


def test_a_model_for_code(botwell, server, sandbox):
    right = "def slug(title):\n    import re\n    return '-'.join(re.findall('[a-z0-9]+', title.lower()))"
    server.script = lambda asked: (
        asked.kind == "essay" and server.answer(asked, right * (asked.name == "kimi-k3") or "No.")
    )
    (race,) = commands("Choose a model for code")
    ranking = botwell(*race).data["ranking"]
    assert [row["model"] for row in ranking if row["pass_rate"]] == ["Kimi-K3"]


def test_a_classifier(botwell, server):
    intents = dict(pd.read_csv("examples/intents.csv").to_numpy())

    def classify(asked):
        intent = intents[asked.prompt.rpartition("Message: ")[2].strip()]
        return server.answer(
            asked, intent.replace("refund", "billing") if asked.name == "gpt-6-luna" else intent
        )

    server.script = lambda asked: asked.kind == "essay" and classify(asked)
    (test,) = commands("Choose a classifier")
    run = botwell(*test)
    assert run.data["contestants"]["GPT-6-Luna"]["labels"]["confusion"]["refund"] == {"billing": 6}
    assert "80%" in run.out


def test_invoices_by_checks_alone(botwell, server):
    fields = {"total": "12.00", "date": "2026-05-03", "number": "R-77"}
    server.script = lambda asked: asked.parts and server.answer(asked, json.dumps(fields))
    (test,) = commands("Extract from documents")
    assert "33%" in botwell(*test).out


def test_agents_with_a_simulated_user_and_tools(botwell, server):
    (test,) = commands("Choose a model for an agent")
    botwell(*test)
    assert any("Assistant calls a tool:\n> find_account" in asked.prompt for asked in server.calls("review"))


@pytest.mark.parametrize(
    ("section", "file"),
    [("Choose a model for SQL", "sql_check.py"), ("Judge an agent by what it did", "shop_check.py")],
)
def test_the_checks_in_the_guide_are_those_of_the_examples(section, file):
    assert re.search(r"```python\n(.*?)```", SECTIONS[section], re.S)[1] in Path("examples", file).read_text()


def mean_scores(run):
    return pd.read_csv(run.folder / "answers.csv").groupby("author").score.mean().round(1).to_dict()


def test_sql_is_judged_by_its_rows_and_cannot_write(botwell, server):
    keys = pd.read_csv("examples/sql.csv").set_index("question").reference
    before = Path("examples/shop.sqlite").read_bytes()

    def write(asked):
        if asked.kind != "essay":
            return None
        right = f"SELECT * FROM ({keys[asked.prompt.splitlines()[-1]]}) ORDER BY 1 DESC;"
        wrong = "DELETE FROM orders" if "How" in asked.prompt else "VACUUM INTO 'copy.db'"
        query = {"gpt-6-luna": right, "claude-haiku-5.5": "SELECT 1"}.get(asked.name, wrong)
        return server.answer(asked, f"Here it is:\n```sql\n{query}\n```")

    server.script = write
    (test,) = commands("Choose a model for SQL")
    assert mean_scores(botwell(*test)) == {"GPT-6-Luna": 4, "Claude-Haiku-5.5": 0, "Qwen3.7-Plus": 0}
    assert (Path("examples/shop.sqlite").read_bytes(), Path("copy.db").exists()) == (before, False)


def test_an_agent_that_refunds_beats_one_that_says_so(botwell, server):
    rows = pd.read_json("examples/refunds.jsonl", lines=True).set_index("prompt")

    def act(asked):
        if asked.kind != "essay":
            return None
        if asked.name != "gpt-6-luna" or len(asked.body["messages"]) > 1:
            return server.answer(asked, "I have refunded it.")
        row = rows.loc[asked.prompt]
        due = [{"customer_id": "K-1041", "invoice": name} for name in row.charges if name not in row.left]
        return server.answer(asked, "Let me see.", calls=[("refund", json.dumps(call)) for call in due])

    server.script = act
    (test,) = commands("Judge an agent by what it did")
    assert mean_scores(botwell(*test)) == {"GPT-6-Luna": 4, "Claude-Haiku-5.5": 1}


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
    assert len(server.calls("review")) == 2 * (150 - slips)
    assert not run.data["partial"]
    assert run.data["ranking"][-1]["model"] == "Qwen3.7-Plus"
    assert f"{(50 - slips) / 50:.0%}" in run.out


def test_a_gate_passes_an_unchanged_model_and_fails_a_worse_one(botwell, server):
    run, approve, gate, _ = commands("Gate a release")
    botwell(*run)
    botwell(*approve)
    botwell(*expanded(gate))
    server.quality = {name: quality - 0.4 for name, quality in server.quality.items()}
    botwell(*expanded(gate), status=4)
    assert "<failure" in Path("gate.xml").read_text()
    assert "worse" in Path("gate.md").read_text()


def test_the_gate_in_the_guide_is_that_of_the_workflow():
    steps = yaml.safe_load(Path("examples/github-gate.yml").read_text())["jobs"]["gate"]["steps"]
    assert ["botwell", *commands("Gate a release")[-1]] in [
        shlex.split(step.get("run", "")) for step in steps
    ]


def test_the_workflow_passes_an_unchanged_app_without_a_review(botwell, server):
    shutil.copy("examples/app.py", "app.py")
    shutil.copy("examples/support.csv", "prompts.csv")
    for command in re.findall(r"^#   botwell (.*)", Path("examples/github-gate.yml").read_text(), re.M):
        botwell(*shlex.split(command))
    reviews = len(server.calls("review"))
    botwell(*(word.replace("$GITHUB_STEP_SUMMARY", "step.md") for word in commands("Gate a release")[-1]))
    assert len(server.calls("review")) == reviews
    assert "no worse" in Path("step.md").read_text().lower()


def test_regrading_buys_reviews_under_the_new_rubric_and_no_answer(botwell, server):
    first, regrade = commands("Grade again")
    botwell(*first)
    botwell(*regrade)
    assert len(server.calls("essay")) == 40
    assert sum("Mark down apologies" in asked.prompt for asked in server.calls("review", "kimi-k3")) == 40


def test_labels_on_a_copy_of_the_answers_change_the_recommendation(botwell, server):
    server.quality |= {"gpt-6-luna": 3.0, "claude-haiku-5.5": 3.7}
    run = botwell("--config", "examples/nightly.toml")
    assert run.data["decision"]["recommended"] == "Claude-Haiku-5.5"
    answers = pd.read_csv(run.folder / "answers.csv")
    answers["label"] = ["good" if author == "GPT-6-Luna" else "bad" for author in answers.author]
    answers.to_csv("labels.csv", index=False)
    (rate,) = commands("Rate by your own standard")
    assert botwell(*rate).data["verdict"].startswith("By your ratings, use GPT-6-Luna")


def test_the_papers_tables(botwell, server):
    test, deeper = commands("Reproduce the paper")
    assert "Table 4" in botwell(*test).read("report.html")
    botwell(*deeper)
    assert len(server.calls("essay")) == 36


def test_the_guide_names_every_public_function():
    assert [name for name in package.__all__ if f"`{name}" not in SECTIONS["From Python"]] == []


def test_from_python(capsys):
    exec(re.search(r"```python\n(.*?)```", SECTIONS["From Python"], re.S)[1], {})
    out = capsys.readouterr().out
    assert out.startswith("Qwen3.7-Plus 0.0")
    assert "chance_best" in out
    assert "Grade: " in out
