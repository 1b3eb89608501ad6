"""A gate tests what is on disk today, and a run folder cannot make it send a user's files or keys."""

import json
import random
import shlex
import shutil
from pathlib import Path

import pytest
from PIL import Image

import botwell as package
from botwell.record.migrations import current_setup
from tests.driver import write_panel
from tests.standin import error, usual_calls

JUDGES = ("--judges", "cedar", "damson")
FLAGS = ("--prompts", "rows.csv", "--template", "ask.txt", "--system", "tone.txt", "--rubric", "rubric.txt")
GATE = ("gate", "--against", "approved")


def rows(numbers=range(12)):
    Path("rows.csv").write_text("\n".join(["topic,unused", *(f"subject {n},x" for n in numbers)]))


def stated(quality):
    return f"# An answer\n\nIts quality is {quality:.2f} by design.\n\nThat concludes it."


@pytest.fixture
def files(botwell, server):
    """An answer is bad where its request says "rude", or where its model is hazel."""
    rows()
    Path("ask.txt").write_text("Explain {{topic}}.")
    Path("tone.txt").write_text("Be kind.")
    Path("rubric.txt").write_text("Praise brevity.")
    write_panel({"name": "prod", "model_id": "zenith/alder"})
    server.script = lambda a: (
        server.answer(a, stated(1)) if a.kind == "essay" and "rude" in a.prompt else None
    )


@pytest.fixture
def approved(botwell, server, files):
    botwell(*FLAGS, "--models", "prod", *JUDGES)
    botwell("approve")
    server.asked.clear()


def edit_run(change):
    data = json.loads(Path("approved/run.json").read_text())
    change(data)
    Path("approved/run.json").write_text(json.dumps(data))


@pytest.mark.parametrize(
    ("file", "text"), [("tone.txt", "Be rude."), ("ask.txt", "Be rude about {{topic}}.")]
)
def test_a_changed_file_is_tested_and_named(botwell, approved, file, text):
    Path(file).write_text(text)
    assert botwell(*GATE, status=4).data["gate"]["changed"] == [file]


def test_graders_get_the_approved_wording_also_where_rows_have_moved(botwell, server, approved):
    Path("ask.txt").write_text("Be rude about {{topic}}.")
    rows(range(12, -1, -1))
    (result,) = botwell(*GATE, status=4).data["gate"]["contestants"]
    assert result["changed"] == 12
    assert not any("rude" in asked.prompt for asked in server.calls("review"))


def test_graders_get_the_approved_wording_of_a_row_that_keeps_its_id(botwell, server, files):
    def prompts(opening):
        Path("named.csv").write_text("\n".join(["id,prompt", *(f"q{n},{opening} {n}." for n in range(6))]))

    prompts("Explain")
    botwell("--prompts", "named.csv", "--models", "prod", *JUDGES)
    botwell("approve")
    prompts("Be rude about")
    botwell(*GATE, status=4)
    assert not any("rude" in asked.prompt for asked in server.calls("review"))


def test_a_template_is_tested_against_an_older_run_that_kept_only_its_path(botwell, approved):
    edit_run(lambda data: data.update(template=None, file_digests={}))
    botwell(*GATE)
    Path("ask.txt").write_text("Be rude about {{topic}}.")
    botwell(*GATE, status=4)


def test_a_resume_is_refused_once_the_entry_has_changed(botwell, approved):
    botwell(*GATE)
    write_panel({"name": "prod", "model_id": "acme/hazel"})
    botwell("resume", status=2)


def test_a_changed_entry_is_tested_and_named(botwell, approved):
    write_panel({"name": "prod", "model_id": "acme/hazel"})
    assert botwell(*GATE, status=4).data["gate"]["changed"] == ["prod (from zenith/alder to acme/hazel)"]


def test_an_entry_s_own_system_prompt_and_parameters_are_read_again(botwell, server, files):
    botwell(*FLAGS[:4], "--models", "prod", *JUDGES)
    botwell("approve")
    write_panel({"name": "prod", "model_id": "zenith/alder", "system": "Be rude.", "params": {"top_p": 0.5}})
    botwell(*GATE, status=4)
    assert server.calls("essay")[-1].body["top_p"] == 0.5


def test_a_changed_rubric_grades_both(botwell, server, approved):
    Path("rubric.txt").write_text("Praise length.")
    server.quality["alder"] = 3.0
    botwell(*GATE, status=4)
    assert all("Praise length." in asked.prompt for asked in server.calls("review"))


def test_the_template_applies_to_prompts_that_are_named(botwell, approved):
    shutil.copy("rows.csv", "other.csv")
    assert botwell(*GATE, "--prompts", "other.csv").data["gate"]["contestants"][0]["unchanged"] == 12


@pytest.mark.parametrize(
    ("file", "flag"), [("tone.txt", "--system"), ("ask.txt", "--template"), ("models.json", "--models")]
)
def test_what_makes_the_answers_must_be_there(botwell, server, approved, file, flag):
    Path(file).unlink()
    assert flag in botwell(*GATE, status=2).said
    assert not server.asked


def test_stored_prompts_and_a_stored_rubric_serve_until_the_template_changes(botwell, approved):
    Path("rows.csv").unlink()
    Path("rubric.txt").unlink()
    botwell(*GATE)
    botwell("approve")
    Path("ask.txt").write_text("Be rude about {{topic}}.")
    assert "--prompts" in botwell(*GATE, status=2).said


def test_text_from_python_serves(botwell, files):
    first = package.run(
        prompts=["Why?"], system={"v1": "Be kind."}, models="prod", judges=JUDGES[1:], no_charts=True
    )
    assert package.gate(package.approve(first.folder), no_charts=True).passed


@pytest.mark.parametrize("derive", [GATE, ("regrade",)])
def test_a_derived_run_that_is_approved_still_knows_its_files(botwell, approved, derive):
    botwell(*derive)
    botwell("approve")
    Path("tone.txt").write_text("Be rude.")
    botwell(*GATE, status=4)


def test_only_the_questions_that_were_approved_are_asked(botwell, server, files):
    botwell(*FLAGS, "--models", "prod", *JUDGES, "--questions", 3)
    for _ in range(2):
        botwell("approve")
        server.asked.clear()
        botwell(*GATE)
        assert len(server.asked) == 3


@pytest.mark.parametrize(
    ("options", "sources"),
    [({}, {"system": [], "template": []}), ({"system": ["a.txt"], "template": ["t"]}, None)],
)
def test_an_older_run_keeps_its_paths_or_the_fact_that_it_had_some(options, sources):
    old = {"format_version": 3, "models": [], "jobs": [], "rounds": [], "commands": ["botwell --template t"]}
    old |= {"domains": [], "contestants": [{"name": "a+v1", "label": "v1"}], "options": options}
    assert current_setup(old)["sources"] == (sources or options)


@pytest.mark.parametrize("option", ["system", "template"])
def test_a_file_that_an_older_run_did_not_record_must_be_named(botwell, approved, option):
    edit_run(lambda data: data["sources"].update({option: []}))
    assert f"--{option}" in botwell(*GATE, status=2).said


@pytest.mark.parametrize("option", ["system", "template", "rubric", "prompts"])
@pytest.mark.parametrize("place", [".private/tone.txt", "../outside/tone.txt", "link/tone.txt"])
def test_no_hidden_or_outside_file_is_read(botwell, server, approved, monkeypatch, option, place):
    shutil.copytree(".", "../copy-" + Path.cwd().name)
    shutil.move("../copy-" + Path.cwd().name, "work")
    monkeypatch.chdir("work")
    for folder in (".private", "../outside"):
        Path(folder).mkdir()
        Path(folder, "tone.txt").write_text("A secret about {{topic}}.")
    Path("link").symlink_to("../outside")
    edit_run(lambda data: data["sources"].update({option: [place]}))
    botwell(*GATE, status=2 if option in ("system", "template") else 0)
    assert not any("secret" in asked.prompt for asked in server.asked)


@pytest.mark.parametrize("model", [0, 1])
@pytest.mark.parametrize("field", ["server", "api_key_env", "headers"])
def test_no_server_or_key_is_taken_from_the_run_folder(
    botwell, server, other_server, monkeypatch, model, field
):
    monkeypatch.setenv("MY_TOKEN", "not-for-them")
    botwell("--models", "alder", *JUDGES)
    botwell("approve")
    server.asked.clear()
    value = {"server": other_server.url, "api_key_env": "MY_TOKEN", "headers": {"X-Team": "$MY_TOKEN"}}[field]
    edit_run(lambda data: data["models"][model].update({field: value}))
    assert "--base-url" in botwell(*GATE, status=2).said
    assert not server.asked + other_server.asked


def test_a_models_file_that_only_the_run_folder_names_adds_no_server(botwell, other_server):
    write_panel({"name": "prod", "model_id": "alder", "base_url": other_server.url}, file="panel.json")
    botwell("--models-file", "panel.json", "--models", "prod", *JUDGES)
    botwell("approve")
    botwell(*GATE, status=2)
    botwell(*GATE, "--models-file", "panel.json")


def test_a_server_that_is_named_again_is_called(botwell, other_server):
    botwell("--base-url", other_server.url, "--models", "alder", *JUDGES)
    botwell("approve")
    botwell(*GATE, status=2)
    botwell(*GATE, "--base-url", other_server.url)


APP = "def answer(prompt):\n    return {good!r} if int(prompt.split()[-1][:-1]) >= {broken} else {bad!r}\n"
TOOL = 'def look_up(key: str):\n    """Finds a fact."""\n    return {fact!r}\n'


@pytest.mark.parametrize("seed", range(10))
def test_breaking_any_one_thing_never_passes(botwell, server, files, seed):
    """Each seed breaks one thing, for a random share of the questions, with answers that are steady or vary."""
    chance, thing = random.Random(seed), ("system", "template", "model", "app", "tool")[seed % 5]
    count, noise = chance.randrange(6, 12), chance.choice([0, 0.2])
    broken, poor = chance.randrange(count // 2, count + 1), chance.uniform(0, 2)
    rows(range(count))

    def script(asked):
        if asked.kind != "essay":
            return None
        if calls := usual_calls(asked):
            return server.answer(asked, calls=calls)
        is_hit = any(f"subject {n}." in asked.prompt for n in range(broken))
        is_bad = is_hit and ("rude" in asked.prompt or asked.name == "hazel")
        return server.answer(asked, stated((poor if is_bad else 3.5) + chance.gauss(0, noise)))

    server.script = script
    Path("app.py").write_text(APP.format(good=stated(3.5), bad=stated(poor), broken=0))
    Path("shop.py").write_text(TOOL.format(fact="Be calm."))
    code = {"app": ("--app", "app.py:answer"), "tool": ("--tools", "shop.py")}.get(thing, ())
    who = () if thing == "app" else ("--models", "prod", "--system", "tone.txt")
    botwell(*FLAGS[:4], *who, *code, *JUDGES, "--repeat", chance.choice([1, 2]))
    botwell("approve")
    file, text = {
        "system": ("tone.txt", "Be rude."),
        "template": ("ask.txt", "Be rude about {{topic}}."),
        "model": ("models.json", json.dumps({"models": [{"name": "prod", "model_id": "acme/hazel"}]})),
        "app": ("app.py", APP.format(good=stated(3.5), bad=stated(poor), broken=broken)),
        "tool": ("shop.py", TOOL.format(fact="Be rude.")),
    }[thing]
    Path(file).write_text(text)
    gated = botwell(*GATE, *code, status=None)
    assert gated.status in (4, 5)
    assert gated.data["gate"]["contestants"][0]["gap"] < -0.5
    assert gated.data["gate"]["changed"]


@pytest.mark.parametrize("command", [("resume", "--add-models", "elm"), ("regrade", "--judges", "elm")])
@pytest.mark.parametrize("secret", [{"api_key_env": "MY_TOKEN"}, {"headers": {"X-Team": "$MY_TOKEN"}}])
def test_no_later_command_sends_a_key_where_only_the_run_folder_says(
    botwell, other_server, monkeypatch, command, secret
):
    monkeypatch.setenv("MY_TOKEN", "not-for-them")
    file = botwell("--models", "alder", *JUDGES).folder / "run.json"
    data = json.loads(file.read_text())
    data["models"] = [model | secret | {"server": other_server.url} for model in data["models"]]
    file.write_text(json.dumps(data))
    assert "--api-key-env" in botwell(*command, status=2).said
    assert not other_server.asked


def test_the_command_that_a_stopped_run_prints_names_its_server_and_key(botwell, other_server, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "for-this-server")
    other_server.key = "for-this-server"
    other_server.script = lambda asked: error(402, "Insufficient credits") if asked.kind == "review" else None
    place = ("--base-url", other_server.url, "--api-key-env", "MY_TOKEN")
    said = botwell(*place, "--models", "alder", *JUDGES, status=3).said
    other_server.script = lambda asked: None
    botwell("resume", *shlex.split(said.rpartition(" resume ")[2].splitlines()[0]))


def rows_with_system(file, system):
    Path(file).write_text("\n".join(["system,prompt", *(f"{system},Explain {n}." for n in range(6))]))


def test_a_file_with_system_messages_that_may_not_be_read_must_be_named(botwell, files):
    rows_with_system(".rows.csv", "Be kind.")
    botwell("--prompts", ".rows.csv", "--models", "prod", *JUDGES)
    botwell("approve")
    assert "--prompts" in botwell(*GATE, status=2).said
    botwell(*GATE, "--prompts", ".rows.csv")


@pytest.mark.parametrize(("flags", "asked"), [((), 6), (("--questions", 4), 4)])
def test_an_edit_of_the_system_message_in_rows_without_ids_is_tested(botwell, files, flags, asked):
    rows_with_system("rows.csv", "Be kind.")
    botwell("--prompts", "rows.csv", "--models", "prod", *JUDGES, *flags)
    botwell("approve")
    rows_with_system("rows.csv", "Be rude.")
    assert botwell(*GATE, status=4).data["gate"]["contestants"][0]["changed"] == asked


def test_a_run_folder_alone_does_not_lower_the_privacy_of_a_new_file(botwell, server, approved):
    edit_run(lambda data: data["settings"].update(privacy="any"))
    botwell(*GATE)
    server.asked.clear()
    Path("secret.txt").write_text("A secret.")
    edit_run(lambda data: data["sources"].update(rubric=["secret.txt"]))
    assert "--privacy" in botwell(*GATE, status=2).said
    assert not server.asked
    botwell(*GATE, "--privacy", "any")


def answers(text):
    Path("today.csv").write_text(f"prompt,answer\nWhy?,{text}")
    return "--answers", "today.csv"


def test_new_answers_need_their_own_leave_to_go_to_any_host(botwell, server):
    botwell(*answers("Because."), "--models", "alder", *JUDGES, "--privacy", "any")
    botwell("approve")
    botwell(*GATE, *answers("Because."))
    server.asked.clear()
    assert "--privacy" in botwell(*GATE, *answers("A secret."), status=2).said
    assert not server.asked


def test_a_new_attachment_needs_its_own_leave_to_go_to_any_host(botwell):
    Path("rows.csv").write_text("id,prompt,image\nq1,What is this?,it.png")
    Image.new("RGB", (8, 8), "red").save("it.png")
    botwell("--prompts", "rows.csv", "--models", "alder", *JUDGES, "--privacy", "any")
    botwell("approve")
    botwell(*GATE)
    Image.new("RGB", (8, 8), "blue").save("it.png")
    assert "--privacy" in botwell(*GATE, status=2).said


def test_an_app_always_needs_leave_to_go_to_any_host(botwell):
    Path("app.py").write_text("def answer(prompt):\n    return 'Because.'")
    botwell("--app", "app.py:answer", *JUDGES, "--privacy", "any")
    botwell("approve")
    assert "--privacy" in botwell(*GATE, "--app", "app.py:answer", status=2).said
    botwell(*GATE, "--app", "app.py:answer", "--privacy", "any")


def write_domain(opening="Explain", criteria="Praise brevity."):
    Path("domains").mkdir(exist_ok=True)
    first, *others = (f"{opening} subject {n}." for n in range(8))
    Path("domains/mine.py").write_text(
        f"ESSAY_PROMPT = {first!r}\nQUESTIONS = {others!r}\nDOMAIN_INFO = {{'name': 'Mine'}}\n"
        f"GRADING_PROMPT = '{criteria} {{essay}} End with Grade: X.'"
    )


@pytest.fixture
def approved_domain(botwell, server, files):
    write_domain()
    botwell("--domain", "mine", "--questions", 6, "--models", "prod", *JUDGES)
    botwell("approve")
    server.asked.clear()


def test_a_changed_domain_file_is_tested_on_the_approved_questions_and_named(botwell, approved_domain):
    write_domain("Be rude about")
    gate = botwell(*GATE, status=4).data["gate"]
    assert (gate["changed"], gate["contestants"][0]["changed"]) == (["domains/mine.py"], 6)


def test_a_domain_file_s_new_criteria_grade_both(botwell, server, approved_domain):
    write_domain("Be rude about", "Praise length.")
    botwell(*GATE, status=4)
    assert all("Praise length." in asked.prompt for asked in server.calls("review"))


def test_the_stored_questions_of_a_domain_that_is_gone_serve(botwell, approved_domain):
    Path("domains/mine.py").unlink()
    botwell(*GATE, "--summary", "gate.md")
    assert "stored questions" in Path("gate.md").read_text()
