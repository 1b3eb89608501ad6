"""No call escapes a run's privacy setting, and what a run stores is the user's alone."""

import json
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from botwell.jobs.kinds import KINDS
from botwell.jobs.kinds.questions import LONG_DOCUMENTS
from botwell.store.cache import cache_file
from botwell.store.folders import open_folder
from tests.driver import FOUR, THREE, write_panel
from tests.record.test_stopped_runs import FLAGS, STORED, copied
from tests.standin import entry, error

NO_TRAINING = {"data_collection": "deny"}
ZERO_RETENTION = {"data_collection": "deny", "zdr": True}
OWN = ("--prompts", "tasks.txt")
NO_HOST = error(404, "No endpoints found matching your data policy (Free model training)")


@pytest.fixture(autouse=True)
def tasks(botwell):
    Path("tasks.txt").write_text("Where is order 17?\nCan I return a kettle?\n")


def settings_sent(server):
    """Returns the distinct privacy fields of all calls so far, and forgets those calls."""
    routings = [asked.body.get("provider", {}) for asked in server.asked]
    server.asked.clear()
    fields = [{name: routing[name] for name in ZERO_RETENTION if name in routing} for routing in routings]
    return [json.loads(text) for text in {json.dumps(sent) for sent in fields}]


def test_every_kind_of_call_carries_the_setting(botwell, server):
    def serve(asked):
        if asked.kind == "review" and len(server.calls("review")) == 1:
            return server.answer(asked, "I forgot the grade.")
        if asked.kind == "facts":
            return server.answer(asked, f"Contracts run for a year.\n\n{LONG_DOCUMENTS}")
        return None

    server.script = serve
    Path("people.jsonl").write_text(json.dumps({"simulated_user": ["You want a kettle.", "It broke."]}))
    Path("many.txt").write_text("\n".join(f"What is {number} squared?" for number in range(40)))
    Path("none.txt").touch()
    private = ("--privacy", "zero-retention")
    improving = ("--prompts", "many.txt", "--system", "none.txt", "--models", "alder")
    runs = [
        botwell("pick", "We summarise long contracts", *FOUR, "--questions", 3, *private, status=None),
        botwell("--prompts", "people.jsonl", *THREE, "--audit", "--notes", "--quotient", "paper", *private),
        # The stand-in writes no usable prompt, so the search fails after asking for one.
        botwell("improve", *improving, "--judges", "elm", *private, status=1),
    ]
    calls = [call for run in runs for call in open_folder(run.folder).read().calls]
    # A check calls no model. A new kind of job must be added to these runs.
    assert {call.key.kind for call in calls} == KINDS.keys() - {"check"}
    assert {asked.kind for asked in server.asked} >= {"reask", "user", "notebook"}
    assert settings_sent(server) == [ZERO_RETENTION]


def test_a_probe_of_a_server_that_is_down_carries_the_setting(botwell, server):
    server.script = lambda asked: (
        asked.kind == "essay" and not any("Check " in a.prompt for a in server.asked) and error(502)
    )
    botwell(*OWN, *THREE)
    assert any("Check " in asked.prompt for asked in server.asked)
    assert settings_sent(server) == [NO_TRAINING]


@pytest.mark.parametrize(
    ("flags", "sent"),
    [
        ((), {}),
        (OWN, NO_TRAINING),
        ((*OWN, "--privacy", "any"), {}),
        (("--system", "tasks.txt"), NO_TRAINING),
        (("--rubric", "tasks.txt"), NO_TRAINING),
        (("--domain", "mine"), NO_TRAINING),
        (("--domain", "math_1"), NO_TRAINING),
        (("--privacy", "zero-retention"), ZERO_RETENTION),
    ],
)
def test_the_default_protects_any_text_of_the_users(botwell, server, flags, sent):
    Path("domains").mkdir()
    for name in ("mine", "math_1"):
        shutil.copy(STORED / "v3/domains/fixture.py", f"domains/{name}.py")
    botwell(*THREE, *flags)
    assert settings_sent(server) == [sent]


@pytest.mark.parametrize(
    ("flags", "sent"), [((), NO_TRAINING), (("--privacy", "zero-retention"), ZERO_RETENTION)]
)
@pytest.mark.parametrize("command", ["resume", "regrade", "gate", "--answers"])
def test_later_commands_keep_the_setting(botwell, server, flags, sent, command):
    folder = botwell(*OWN, *THREE, *flags).folder
    server.asked.clear()
    server.quality["alder"] = 2.0
    rest = {
        "resume": ("--add-models", "damson"),
        "regrade": ("--judges", "elm", "fir"),
        "gate": ("--against", folder),
        "--answers": (folder, "--models", "elm", "fir", "ginkgo"),
    }
    botwell(command, *rest[command], status=None)
    assert settings_sent(server) == [sent]


def test_a_regrade_that_adds_text_of_the_users_protects_it(botwell, server):
    botwell(*THREE)
    server.asked.clear()
    botwell("regrade", "--rubric", "tasks.txt")
    assert settings_sent(server) == [NO_TRAINING]


@pytest.mark.parametrize("name", ["v1", "v2", "v3", "v2-race", "v3-race", "v3-conversation"])
def test_a_run_of_an_older_format_is_protected_when_resumed(botwell, server, name):
    copied(name)
    botwell("resume", *FLAGS.get(name, ("--add-models", "hazel")), status=None)
    assert settings_sent(server) == [NO_TRAINING]


def test_an_older_run_whose_models_all_asked_for_zero_retention_keeps_it(botwell, server):
    file = copied("v3-race").path / "run.json"
    stored = json.loads(file.read_text())
    for model in stored["models"]:
        model["params"] = {"provider": {"zdr": True}}
    file.write_text(json.dumps(stored))
    botwell("resume", "--add-models", "hazel")
    assert settings_sent(server) == [ZERO_RETENTION]


def test_zero_retention_in_every_entry_covers_judges_from_outside_the_file(botwell, server):
    write_panel(
        *(
            {"model_id": name, "params": {"provider": {"zdr": True}}}
            for name in ("zenith/alder", "acme/birch")
        )
    )
    botwell(*OWN, "--judges", "cedar", "damson")
    assert settings_sent(server) == [ZERO_RETENTION]


def test_an_entry_cannot_undo_the_setting(botwell, server):
    lax = {"provider": {"data_collection": "allow", "zdr": False}}
    write_panel({"name": "alder", "model_id": "zenith/alder", "params": lax, "grading_params": lax})
    botwell(*OWN, *THREE, "--privacy", "zero-retention")
    assert settings_sent(server) == [ZERO_RETENTION]


def test_a_reply_from_a_laxer_run_is_not_reused(botwell):
    botwell(*OWN, *THREE, "--privacy", "any")
    assert botwell(*OWN, *THREE).data["cost"]["reused_calls"] == 0


def test_a_model_with_no_private_host_is_left_out_with_the_flag_that_admits_it(botwell, server):
    server.script = lambda asked: asked.name == "damson" and "provider" in asked.body and NO_HOST
    run = botwell(*OWN, *FOUR)
    assert [asked.kind for asked in server.calls(name="damson")] == ["verify"]
    assert "--privacy any" in " ".join(run.data["missing"])
    assert "damson" in botwell("resume", "--privacy", "any").data["selected_models"]


def test_free_models_on_an_account_that_bars_training_name_the_setting(botwell, server):
    server.catalog += [entry(f"{name}:free", "0", "0") for name in ("zenith/alder", "acme/birch", "acme/fir")]
    server.script = lambda asked: NO_HOST
    said = botwell("--free", status=2).said
    assert "account's own privacy settings" in said
    assert "successors" not in said


def test_one_line_names_all_who_get_the_text(botwell, other_server, monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "gsk-test")
    write_panel({"name": "home", "model_id": "elm", "base_url": other_server.url})
    run = botwell(*OWN, "--models", "alder", "home", "fir@groq", "--judges", "birch", "cedar", "--dry-run")
    (line,) = (line for line in run.err.splitlines() if line.startswith("Your text goes"))
    assert all(name in line for name in ("alder", "birch", "cedar", "home", "fir@groq", "cannot be enforced"))


@pytest.mark.parametrize("model", ["fir@groq", "acme/fir:online"])
def test_zero_retention_is_refused_where_it_cannot_be_enforced(botwell, server, monkeypatch, model):
    monkeypatch.setenv("GROQ_API_KEY", "gsk-test")
    run = botwell(*OWN, *THREE, model, "--privacy", "zero-retention", status=2)
    assert "--privacy no-training" in run.said
    assert not server.asked


def test_a_local_server_is_allowed_zero_retention_and_gets_no_field_for_it(botwell, other_server):
    botwell(*OWN, *THREE, "--base-url", other_server.url, "--privacy", "zero-retention")
    assert settings_sent(other_server) == [{}]


def test_run_folders_and_the_cache_are_closed_to_other_users(botwell):
    botwell("--domain", "math_1", "pol_sci_1", *THREE)
    botwell("approve")
    private = [*Path("results").glob("2*"), Path("approved"), cache_file(), cache_file().parent]
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in private} == {0}


def test_a_run_erases_expired_replies_from_the_cache(botwell, server):
    server.script = lambda asked: "kettle" in asked.prompt and server.answer(asked, "Zebra. Grade: A")
    botwell(*OWN, *THREE)
    with closing(sqlite3.connect(cache_file())) as database, database:
        database.execute("UPDATE replies_v1 SET stored = 0")
    assert b"Zebra" in cache_file().read_bytes()
    botwell(*THREE)
    assert not any(b"Zebra" in file.read_bytes() for file in cache_file().parent.iterdir())
