"""What is stored keeps its meaning: older formats, newer ones, and state that has fields of its own."""

import errno
import json
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from botwell.analysis.results import analyse
from botwell.engine.stored import open_run
from botwell.policies.questions import without_unassigned
from botwell.record import Attachment, Message, Stop, ToolCall
from botwell.record.rounds import CAUSES
from botwell.store.codec import read_setup, setup_data
from botwell.store.folders import RunFolder, open_folder
from tests.driver import FOUR, THREE
from tests.simulated_run import panel, setup_of
from tests.standin import error

STORED = Path(__file__).parents[1] / "stored"


def format_2(**changes):
    (file,) = STORED.glob("v2/results/*/run.json")
    return read_setup(json.loads(file.read_text()) | changes, file)


@pytest.fixture
def old_race(botwell):
    """A race of format 2 that ran out of credit in its second round. One grade took a second ask."""
    shutil.copytree(STORED / "v2-race", ".", dirs_exist_ok=True)
    return open_run(next(Path("results").iterdir()))


@pytest.mark.parametrize("version", ["v1", "v2", "v3"])
def test_a_gate_against_an_older_run_finds_nothing_changed(botwell, version):
    shutil.copytree(STORED / version, ".", dirs_exist_ok=True)
    gated = botwell("gate", "--against", next(Path("results").glob("2*")), status=None)
    assert gated.data["gate"]["changed"] == []


def test_a_stopped_race_of_format_2_is_finished(botwell, old_race):
    assert not botwell("resume").data["partial"]


def test_a_stopped_race_of_format_2_pays_for_nothing_again(botwell, old_race):
    calls = open_run(botwell("resume").folder).calls
    assert set(Counter(call.key for call in calls if not call.error).values()) == {1}


def test_a_second_ask_of_format_2_keeps_its_grade(old_race):
    assert [bool(review.letter) for review in analyse(old_race).samples.reviews if review.reask] == [True]


@pytest.mark.parametrize("cause", CAUSES)
def test_a_stop_of_format_2_gets_its_cause(cause):
    assert format_2(stopped=str(Stop(cause, " a budget"))).stop.cause == cause


def test_a_race_of_format_2_that_spent_its_budget_stays_ended():
    ended = [{"reason": "The race ended, since its budget of $0.50 is spent."}]
    assert format_2(rounds=ended, settings={"budget": 0.5}).rounds[0].ending == "budget"


@pytest.mark.parametrize(
    ("contestant", "variant"),
    [
        ({"name": "elm (old)", "written_by": "elm", "file": "run"}, ("elm", "old")),
        ({"name": "elm+terse", "model": "elm"}, ("elm", "terse")),
        ({"name": "elm (tuned)", "file": "a.csv"}, (None, None)),
    ],
)
def test_a_contestant_of_format_2_gets_its_parent(contestant, variant):
    (found,) = format_2(contestants=[contestant], assignments={}).contestants
    assert (found.parent, found.label) == variant


def test_tool_calls_and_attachments_are_stored():
    setup = setup_of(panel(2), 1)
    messages = (
        Message("user", "Pay this.", attachments=(Attachment("ab12", "application/pdf", "bill.pdf"),)),
        Message("assistant", "", (ToolCall("pay", '{"sum": 3}', "c1"),), opaque={"reasoning_content": "Hm."}),
        Message("tool", "Done.", tool_call_id="c1"),
    )
    (domain,) = setup.domains
    setup = replace(
        setup, domains=(replace(domain, questions=(replace(domain.questions[0], messages=messages),)),)
    )
    assert read_setup(json.loads(json.dumps(setup_data(setup))), "it") == setup


@pytest.mark.parametrize(("file", "place"), [("run.json", '"quotient"'), ("journal.jsonl", '"number"')])
def test_an_unknown_field_is_refused_as_a_newer_format(botwell, file, place):
    shutil.copytree(STORED / "v3", ".", dirs_exist_ok=True)
    (path,) = Path("results").glob(f"*/{file}")
    path.write_text(path.read_text().replace(place, f'"novelty": 1, {place}'))
    assert "newer format, in its field 'novelty'" in botwell("resume", status=2).said


def test_a_servers_own_budget_is_not_taken_for_ours(botwell, server):
    server.script = lambda asked: asked.kind == "review" and error(400, "Budget has been exceeded")
    assert "--budget" not in botwell(*THREE, "--budget", 5, status=3).said


def test_a_name_with_brackets_is_an_ordinary_contestant(botwell):
    Path("a.csv").write_text("prompt,answer\nWhy?,Because.\nHow?,Thus.")
    assert "than fine-tuned" not in botwell(*THREE, "--answers", "alder (fine-tuned)=a.csv").said


@pytest.fixture
def taken_back(botwell):
    """The folder of a run of two domains, in which a question that was paid for is no longer asked."""
    folder = open_folder(botwell(*THREE, "--domain", "math_1", "pol_sci_1", "--questions", 2).folder)
    setup = folder.setup()
    folder.save(
        without_unassigned(replace(setup, jobs=tuple(j for j in setup.jobs if j.question != "math_1:2")))
    )
    return folder


def test_a_question_that_was_taken_back_is_not_billed_as_empathy(taken_back):
    assert analyse(taken_back.read()).parts[0].spending.phases["empathy"].calls == 0


def test_a_domains_own_folder_bills_a_question_that_was_taken_back(taken_back):
    assert analyse(open_run(taken_back.view("math_1"))).spending.phases["essay"].calls == 6


def test_a_digest_gets_the_reviews_whose_grades_came_from_a_second_ask(botwell, server):
    server.script = lambda asked: asked.kind == "review" and server.answer(asked, "It is orderly.")
    botwell(*THREE, "--questions", 2, "--explain")
    assert {asked.prompt.count("It is orderly.") for asked in server.calls("explain")} == {2}


def test_a_disk_that_fills_between_rounds_ends_with_the_command_to_continue(botwell, server, monkeypatch):
    def save(folder, setup):
        if server.calls("review"):
            raise OSError(errno.ENOSPC, "No space left on device")
        save_usually(folder, setup)

    save_usually = RunFolder.save
    monkeypatch.setattr(RunFolder, "save", save)
    assert "botwell resume" in botwell("pick", *FOUR, "--domain", "math_1", status=3).err.splitlines()[-1]


@pytest.fixture
def real_work(botwell):
    """Two runs of format 3: rated turns of a log with an image, and a live conversation with tools and an app."""
    shutil.copytree(STORED / "v3-work", ".", dirs_exist_ok=True)
    return sorted(Path("results").glob("2*"))


def test_stored_turns_keep_their_image_and_their_ratings(real_work):
    setup = open_run(real_work[0]).setup
    assert ({each.read()[1:4] for q in setup.questions for each in q.attachments}, len(setup.ratings)) == (
        {b"PNG"},
        2,
    )


def test_stored_conversations_keep_their_sessions(real_work):
    assert [len(answer.sessions) for answer in analyse(open_run(real_work[1])).samples.answers] == [2, 2]


def test_stored_turns_and_conversations_resume_with_no_call(botwell, server, real_work):
    logs = botwell("resume", real_work[0])
    live = botwell("resume", real_work[1], "--tools", "shop.py", "--app", "bot.py:bot")
    assert (logs.data["missing"], live.data["missing"], server.asked) == ([], [], [])
