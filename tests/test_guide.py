"""Runs the guide's examples against the stand-in, and holds the output that the guide shows to what is printed.

Run pytest with UPDATE_SNAPSHOTS=1, and without -n, to write today's output into the guide.
"""

import ast
import json
import os
import random
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml

import botwell as package
from tests import prompt_world
from tests.standin import Reply, entry

ROOT = Path(__file__).parent.parent
GUIDE = ROOT / "docs/guide.md"
# Each simulated model has a quality, a price for a million tokens of output, and the seconds that an answer takes.
MODELS = {
    "anthropic/claude-sonnet-5.5": (3.75, 10, 9),
    "anthropic/claude-haiku-5.5": (3.35, 0.5, 2),
    "openai/gpt-6.1-terra": (3.7, 5, 5),
    "openai/gpt-6-luna": (3.1, 0.5, 2),
    "google/gemini-4-hydrogen": (3.3, 7.5, 6),
    "x-ai/grok-4.7": (3.2, 6, 7),
    "meta/muse-spark-1.3": (3.0, 4, 5),
    "mistralai/mistral-large-4-0": (2.9, 2, 4),
    "deepseek/deepseek-v4.1-flash-1017": (3.0, 0.3, 3),
    "qwen/qwen3.7-plus": (2.8, 1.3, 4),
    "z-ai/glm-5.3": (2.9, 1.5, 6),
    "moonshotai/kimi-k3": (3.2, 16, 11),
}


def listing(model_id, price):
    return entry(model_id, f"{price / 5e6:.10f}", f"{price / 1e6:.10f}")


@pytest.fixture(autouse=True)
def clone(botwell, server):
    """The server reports each reply's time, as llama.cpp does, so that the output is the same on any machine."""
    shutil.copytree(ROOT / "examples", "examples")
    server.catalog = [listing(model_id, price) for model_id, (_, price, _) in MODELS.items()]
    server.quality = {model_id.partition("/")[2]: quality for model_id, (quality, _, _) in MODELS.items()}
    untimed = server.answer

    def timed(asked, *text, **options):
        reply = untimed(asked, *text, **options)
        seconds = MODELS[asked.model][2] if asked.model in MODELS else 3
        reply.body["timings"] = {"predicted_ms": 1000 * seconds * luck(asked).uniform(0.7, 1.1)}
        return reply

    server.answer = timed


def luck(asked):
    return random.Random(asked.model + asked.prompt)


def answer_with(server, write):
    """Has `write` give the text of each contestant's answer."""
    server.script = lambda asked: asked.kind == "essay" and server.answer(asked, write(asked))


def answer_at_quality(server, quality_of):
    """Sets the quality of each answer from its request."""

    def write(asked):
        quality = quality_of(asked) + luck(asked).gauss(0, 0.15)
        return re.sub(r"quality is \S+", f"quality is {quality:.3f}", server.text(asked))

    answer_with(server, write)


def blocks(section, language):
    """Returns the matches of a section's code blocks, whose positions are those in the whole guide."""
    guide = GUIDE.read_text("utf-8")
    span = re.search(rf"^## {section}\n(?:(?!## ).*\n)*", guide, re.M).span()
    return list(re.compile(rf"```{language}\n(.*?)^```", re.S | re.M).finditer(guide, *span))


def commands(section):
    lines = "".join(block[1] for block in blocks(section, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line)[1:] for line in lines]


def assert_shown(section, *excerpts, block=0):
    printed = "\n\n".join(excerpts) + "\n"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        guide, (start, end) = GUIDE.read_text("utf-8"), blocks(section, "text")[block].span(1)
        GUIDE.write_text(guide[:start] + printed + guide[end:], "utf-8")
    assert blocks(section, "text")[block][1] == printed, "Refresh the guide with UPDATE_SNAPSHOTS=1."


def under(heading, run):
    """Returns the paragraphs and tables that follow a heading of the output."""
    return re.split(rf"=== {heading}.*\n\n", run.out, maxsplit=1, flags=re.I)[1].split("\n\n")


def verdict(run, *openings):
    """Returns the verdict's headline, and those of its figures and paragraphs that begin with one of `openings`."""
    headline, *paragraphs = under("VERDICT", run)
    shown = [headline]
    for paragraph in paragraphs:
        items = re.split(r"\n(?=- )", paragraph)
        shown.append("\n".join(item for item in items if item.removeprefix("- ").startswith(openings)))
    for opening in openings:
        assert opening in "".join(shown[1:])
    return "\n\n".join(filter(None, shown))


def table(run, heading="RANKING", rows=3, before=None):
    """Returns the first rows of a table. `before` names a column to cut it at."""
    lines = under(heading, run)[0].splitlines()[: 2 + rows]
    width = lines[0].index(f"  {before}") if before else None
    return "\n".join(line[:width].rstrip() for line in lines)


def pass_rates(run):
    return {row["model"]: row["pass_rate"] for row in run.data["ranking"]}


def test_picking_from_a_sentence(botwell):
    run = botwell(*commands("Pick a model")[0])
    assert run.data["decision"]["recommended"] == "GPT-6.1-Terra"
    assert "prompt" in run.read("prompts.csv")
    assert_shown("Pick a model", table(run), verdict(run, "Quality", "Price", "Response time", "Confidence"))


def test_picking_against_a_baseline(botwell, server):
    server.quality["gpt-6.1-terra"] = 3.8
    _, race, resume = commands("Pick a model")
    botwell(*race)
    run = botwell(*resume)
    assert run.data["decision"]["switch_to"] == "GPT-6.1-Terra"
    assert_shown("Pick a model", verdict(run, "By comparison"), block=1)


def test_a_limit_on_cost_changes_the_recommendation(botwell):
    race, tighter = commands("Set limits on latency and cost")
    assert botwell(*race).data["decision"]["recommended"] == "GPT-6.1-Terra"
    run = botwell(*tighter)
    assert run.data["contestants"]["GPT-6.1-Terra"]["over_limit"]["limit"] == "cost"
    assert run.data["decision"]["recommended"] == "Claude-Haiku-5.5"
    assert_shown("Set limits on latency and cost", verdict(run, "Price", "Response time", "GPT-6.1-Terra"))


def test_discovering_a_model_that_is_not_on_the_panel(botwell, server):
    server.catalog.append(listing("acme/newcomer", 1))
    server.quality["newcomer"] = 3.75
    for listed in server.catalog:
        index = round(15 * server.quality[listed["id"].partition("/")[2]])
        listed["benchmarks"] = {"artificial_analysis": {"intelligence_index": index}}
    run = botwell(*commands("Find models to try")[0])
    assert len(run.data["ranking"]) == 8
    assert run.data["decision"]["recommended"] == "acme/newcomer"
    assert_shown("Find models to try", verdict(run, "Quality", "Price"))


def test_a_new_model_catches_up_and_nobody_else_answers_again(botwell, server):
    server.quality["kimi-k3"] = 4.1
    race, add = commands("Add a new model")
    botwell(*race)
    before = len(server.calls("essay"))
    run = botwell(*add)
    assert run.data["decision"]["recommended"] == "Kimi-K3"
    assert {asked.name for asked in server.calls("essay")[before:]} == {"kimi-k3"}
    assert_shown("Add a new model", verdict(run, "Quality", "Price"))


def test_two_system_prompts_on_one_model(botwell, server):
    answer_at_quality(server, lambda asked: 3.4 if "few words" in asked.prompt else 3.1)
    test, compare = commands("Compare system prompts")
    run = botwell(*test)
    assert [row["model"] for row in run.data["ranking"]] == ["GPT-6-Luna+terse", "GPT-6-Luna+friendly"]
    assert len(server.calls("essay", "gpt-6-luna")) == 40
    assert not server.calls("review", "gpt-6-luna")
    assert all("few words" in asked.prompt for asked in server.calls("review"))
    assert_shown("Compare system prompts", botwell(*compare).out.strip())


def test_improving_a_prompt_whose_answers_are_too_wordy_for_the_check(botwell, server):
    teams = dict(pd.read_csv("examples/routing.csv").to_numpy())
    better = Path("examples/routing.txt").read_text().strip() + " Reply with the team's name alone."

    def write(asked):
        if "</current>" in asked.prompt:
            return f"<prompt>{better}</prompt>"
        team = teams[asked.body["messages"][-1]["content"]]
        is_brief = luck(asked).random() < (0.93 if better in asked.prompt else 0.5)
        return team if is_brief else f"That one is for {team}."

    answer_with(server, write)
    run = botwell(*commands("Improve a system prompt")[0])
    assert run.read("improved.txt").strip() == better
    assert_shown("Improve a system prompt", verdict(run, "On 30 held-out"))


def test_improving_a_prompt_by_judges(botwell, server):
    Path("your-prompts.csv").write_text("\n".join(["prompt", *prompt_world.questions(40)]))
    world = prompt_world.PromptWorld(headroom=2.0)
    server.script = lambda asked: server.answer(asked, world.text(asked.name, asked.body["messages"]))
    run = botwell(*commands("Improve a system prompt")[1])
    assert world.true_gain(run.read("improved.txt")) > 0


def grade_real_text(server, grade_of):
    """The stand-in can grade only its own answers, so `grade_of` gives the letters to choose from for any other."""

    def review(asked):
        if asked.kind == "review" and " by design" not in asked.prompt:
            return server.answer(asked, f"Grade: {luck(asked).choice(grade_of(asked))}")
        return None

    server.script = review


def test_every_turn_of_a_log_against_its_own_replies(botwell, server):
    grade_real_text(server, lambda asked: ["B", "B+"])
    run = botwell(*commands("Use your logs")[0])
    assert run.data["decision"]["baseline"] == "today"
    assert "today" in [row["model"] for row in run.data["ranking"]]
    assert_shown("Use your logs", verdict(run, "Quality", "Confidence"))


def test_fifty_sums(botwell, server):
    def work_out(asked):
        a, b = map(int, re.findall(r"\d+", asked.prompt))
        slip = {"qwen3.7-plus": a % 2, "claude-haiku-5.5": a % 7 == 0}.get(asked.name, 0)
        return f"The sum is {a + b + slip:,}."

    answer_with(server, work_out)
    run = botwell(*commands("Check exact answers")[0])
    even = pd.read_csv("examples/sums.csv").iloc[:, 0] % 2 == 0
    assert pass_rates(run)["Qwen3.7-Plus"] == pytest.approx(even.mean())
    assert_shown("Check exact answers", table(run))


def program_for(row):
    """Writes a function that knows the results of the row's tests by heart."""
    results = {}
    for line in row.test_list:
        claim = ast.parse(line).body[0].test
        call, result = (claim.left, claim.comparators[0]) if isinstance(claim, ast.Compare) else (claim, None)
        arguments = tuple(map(ast.literal_eval, call.args))
        results[repr(arguments)] = ast.literal_eval(result) if result else True
    return f"def {row.id}(*arguments):\n    return {results}[repr(arguments)]"


def test_a_model_for_code(botwell, server, sandbox):
    rows = list(pd.read_json("examples/functions.jsonl", lines=True).itertuples())

    def write(asked):
        row = next(row for row in rows if row.prompt in asked.prompt)
        is_right = asked.name == "gpt-6.1-terra" or luck(asked).random() < 0.5
        return program_for(row) if is_right else f"def {row.id}(*arguments):\n    return 0"

    answer_with(server, write)
    run = botwell(*commands("Choose a model for code")[0])
    assert [name for name, rate in pass_rates(run).items() if rate == 1] == ["GPT-6.1-Terra"]
    assert_shown("Choose a model for code", table(run, rows=2))


def test_sql_is_judged_by_its_rows_and_cannot_write(botwell, server):
    keys = pd.read_csv("examples/sql.csv").set_index("question").reference
    before = Path("examples/shop.sqlite").read_bytes()
    mistakes = {0: "DELETE FROM orders", 1: "VACUUM INTO 'copy.db'", 2: "SELECT 1"}

    def write(asked):
        question = asked.prompt.splitlines()[-1]
        query = f"SELECT * FROM ({keys[question]}) ORDER BY 1 DESC;"
        if asked.name != "gpt-6-luna":
            query = mistakes.get(keys.index.get_loc(question), query)
        return f"Here it is:\n```sql\n{query}\n```"

    answer_with(server, write)
    run = botwell(*commands("Choose a model for SQL")[0])
    assert pass_rates(run) == {"GPT-6-Luna": 1, "Claude-Haiku-5.5": 5 / 8}
    assert Path("examples/shop.sqlite").read_bytes() == before
    assert not Path("copy.db").exists()
    assert_shown("Choose a model for SQL", table(run))


def test_a_classifier(botwell, server):
    intents = dict(pd.read_csv("examples/intents.csv").to_numpy())

    def classify(asked):
        intent = intents[asked.prompt.rpartition("Message: ")[2].strip()]
        return intent.replace("refund", "billing") if asked.name == "gpt-6-luna" else intent

    answer_with(server, classify)
    run = botwell(*commands("Choose a classifier")[0])
    assert run.data["contestants"]["GPT-6-Luna"]["labels"]["confusion"]["refund"] == {"billing": 6}
    assert_shown("Choose a classifier", table(run, "Commonest confusions"))


def test_invoices_by_checks_alone(botwell, server):
    rows = pd.read_csv("examples/invoices/invoices.csv")
    sizes = {Path("examples/invoices", row.image).stat().st_size: row.reference for row in rows.itertuples()}

    def extract(asked):
        size = len(asked.parts[0]["image_url"]["url"].partition(",")[2]) * 3 / 4
        fields = json.loads(sizes[min(sizes, key=lambda known: abs(known - size))])
        if asked.name == "gpt-6-luna" and fields["number"] == "R-77":
            fields["date"] = "2026-03-05"
        return json.dumps(fields)

    answer_with(server, extract)
    run = botwell(*commands("Extract from documents")[0])
    assert pass_rates(run) == {"Claude-Haiku-5.5": 1, "GPT-6-Luna": pytest.approx(2 / 3)}
    assert_shown("Extract from documents", table(run, ".*field"))


def test_an_app_and_its_old_replies_against_a_model(botwell, server):
    grade_real_text(server, lambda asked: ["B", "C", "D"] if "help pages" in asked.prompt else ["A-", "B+"])
    run = botwell(*commands("Test your own app")[0])
    assert not run.data["partial"]
    assert sum("Merge them into one record" in asked.prompt for asked in server.calls("review")) == 2
    assert [row["model"] for row in run.data["ranking"]] == ["Old", "GPT-6-Luna", "New"]
    assert re.search(r"^spf,.*,Old,.*,,$", run.read("answers.csv"), re.M)  # It has no cost and no latency.
    assert_shown("Test your own app", table(run, before="$/1,000"))  # An app's time differs from run to run.


@pytest.mark.parametrize("wrapper", ["over_http", "by_command"])
def test_a_service_or_a_command_as_an_app(botwell, other_server, monkeypatch, wrapper):
    monkeypatch.setenv("APP_URL", f"{other_server.url}/chat/completions")
    other_server.script = lambda asked: Reply({"answer": "Our help pages say so."})
    flags = ("--prompts", "examples/support.csv", "--questions", 1, "--judges", "GPT-6-Luna")
    assert "Our help pages say" in botwell(*flags, "--app", f"examples/app.py:{wrapper}").read("answers.csv")


def test_agents_with_a_simulated_user_and_tools(botwell, server):
    run = botwell(*commands("Choose a model for an agent")[0])
    assert any("Assistant calls a tool:\n> find_account" in asked.prompt for asked in server.calls("review"))
    assert_shown("Choose a model for an agent", verdict(run, "Quality", "Price", "Confidence"))


@pytest.mark.parametrize(
    ("section", "file"),
    [
        ("Choose a model for SQL", "sql_check.py"),
        ("Choose a classifier", "intent.txt"),
        ("Test your own app", "app.py"),
        ("Judge an agent by what it did", "shop_check.py"),
    ],
)
def test_the_code_in_the_guide_is_that_of_the_examples(section, file):
    assert blocks(section, "(?:python|jinja)")[0][1] in Path("examples", file).read_text()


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
    run = botwell(*commands("Judge an agent by what it did")[0])
    assert pass_rates(run) == {"GPT-6-Luna": 1, "Claude-Haiku-5.5": 0.25}
    assert_shown("Judge an agent by what it did", table(run))


def test_a_gate_passes_an_unchanged_prompt_and_fails_a_worse_one(botwell, server):
    answer_at_quality(server, lambda asked: 2.9 if "Be curt." in asked.prompt else 3.4)
    run, approve, gate = commands("Catch regressions in CI")
    botwell(*run)
    botwell(*approve)
    botwell(*gate)
    Path("examples/friendly.txt").write_text("Be curt.")
    failed = botwell(*gate, status=4)
    assert "<failure" in Path("gate.xml").read_text()
    assert "worse" in Path("gate.md").read_text()
    assert_shown("Catch regressions in CI", verdict(failed, "GPT-6-Luna"))


def test_the_workflow_passes_where_nothing_has_changed(botwell):
    shutil.copy("examples/friendly.txt", "system.txt")
    shutil.copy("examples/support.csv", "prompts.csv")
    workflow = Path("examples/github-gate.yml").read_text()
    for command in re.findall(r"^#   botwell (.*)", workflow, re.M):
        botwell(*shlex.split(command))
    steps = [step.get("run", "") for step in yaml.safe_load(workflow)["jobs"]["gate"]["steps"]]
    (gate,) = (step for step in steps if step.startswith("botwell"))
    botwell(*shlex.split(gate.replace("$GITHUB_STEP_SUMMARY", "step.md"))[1:])
    assert "no worse" in Path("step.md").read_text().lower()


def test_regrading_buys_reviews_under_the_new_rubric_and_no_answer(botwell, server):
    first, regrade = commands("Grade again")
    botwell(*first)
    run = botwell(*regrade)
    assert len(server.calls("essay")) == 40
    assert sum("Mark down apologies" in asked.prompt for asked in server.calls("review", "kimi-k3")) == 40
    assert_shown("Grade again", verdict(run, "Quality", "Confidence"))


def test_labels_on_a_copy_of_the_answers_change_the_recommendation(botwell):
    run = botwell("--config", "examples/nightly.toml")
    assert run.data["decision"]["recommended"] == "Claude-Haiku-5.5"
    answers = pd.read_csv(run.folder / "answers.csv")
    answers["label"] = ["good" if author == "GPT-6-Luna" else "bad" for author in answers.author]
    answers.to_csv("labels.csv", index=False)
    rated = botwell(*commands("Rate by your own standard")[0])
    assert rated.data["decision"]["recommended"] == "GPT-6-Luna"
    assert_shown("Rate by your own standard", verdict(rated, "Your 40 ratings"))


def test_the_papers_tables(botwell):
    run = botwell(*commands("Reproduce the paper")[0])
    assert "Table 4" in run.read("report.html")
    assert_shown("Reproduce the paper", table(run, rows=2))


def test_the_guide_names_every_public_function():
    section = GUIDE.read_text("utf-8").partition("## From Python")[2]
    assert [name for name in package.__all__ if f"`{name}`" not in section] == []


@pytest.mark.parametrize("block", [0, 1])
def test_from_python(capsys, block):
    exec(blocks("From Python", "python")[block][1], {"botwell": package})
    lines = capsys.readouterr().out.splitlines()
    assert_shown("From Python", "\n".join(line.rstrip() for line in lines), block=block)


def test_every_job_shows_its_output():
    for section in GUIDE.read_text("utf-8").split("\n## ")[1:]:
        assert ("```sh" in section or "```python" in section) == ("```text" in section), section
