"""Runs that stopped part-way under each format open, report and resume without paying again."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from botwell.analysis.results import analyse
from botwell.store.folders import open_folder

STORED = Path(__file__).parents[1] / "stored"
FLAGS = {
    "v2-race": (),
    "v3-race": (),
    "v3-conversation": ("--tools", "shop.py"),
    "v4-conversation": ("--tools", "shop.py"),
}


def copied(name):
    shutil.copytree(STORED / name, ".", dirs_exist_ok=True)
    return open_folder(next(Path("results").glob("2*")))


@pytest.mark.parametrize("name", FLAGS)
def test_a_report_makes_no_call_and_leaves_the_record_as_it_was(botwell, server, name):
    folder = copied(name).path
    record = [folder / "run.json", folder / "journal.jsonl"]
    before = [path.read_bytes() for path in record]
    assert botwell("report").data["partial"]
    assert ([path.read_bytes() for path in record], server.asked) == (before, [])


@pytest.mark.parametrize("name", FLAGS)
def test_a_resume_finishes_it_and_repeats_no_step(botwell, name):
    folder = copied(name)
    before = {call for call in folder.read().calls if not call.error}
    assert not botwell("resume", *FLAGS[name]).data["partial"]
    after = [call for call in folder.read().calls if not call.error]
    assert before <= set(after)
    assert set(Counter(call.key for call in after).values()) == {1}


def test_the_checks_of_format_3_keep_their_results(botwell):
    answers = analyse(copied("v3-race").read()).samples.answers
    assert [(answer.author, answer.auto_fail) for answer in answers if answer.auto_fail] == [
        ("cedar", "failed check")
    ] * 3


def test_the_copies_that_graders_saw_under_format_3_are_kept(botwell):
    answers = [answer.call for answer in analyse(copied("v3-race").read()).samples.answers if answer.call]
    assert {call.key.author for call in answers if call.graded_text != call.text} == {"birch"}


@pytest.mark.parametrize("name", ["v3-conversation", "v4-conversation"])
def test_a_stopped_conversation_goes_on_from_its_last_step(botwell, server, name):
    copied(name)
    botwell("resume", *FLAGS[name])
    roles = [message["role"] for message in server.calls("essay")[0].body["messages"]]
    assert roles == ["user", "assistant", "tool"]


def test_a_note_of_format_3_that_the_prompt_was_cut_makes_the_answer_missing(botwell):
    folder = copied("v3-race")
    journal = folder.path / "journal.jsonl"
    note = '"notes":["The server counted far fewer prompt tokens than were sent"],"passed":false'
    journal.write_text(journal.read_text().replace('"passed":false', note))
    answers = analyse(folder.read()).samples.answers
    assert sum("fewer prompt tokens" in (answer.why_missing or "") for answer in answers) == 3
