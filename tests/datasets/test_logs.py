"""Logged conversations, tools and simulated users, as questions and as answers."""

import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botwell.datasets.answers import questions_in, read_answers
from botwell.datasets.prompts import MAX_MESSAGES, prompts_from_rows, read_prompts
from botwell.errors import InputError
from botwell.grading.checks import misfits
from botwell.record import Message, Tool, ToolCall
from tests.marking import passes
from tests.workbooks import save_csv

SCHEMA = {"type": "object", "properties": {"order": {"type": "integer", "minimum": 1}}, "required": ["order"]}
TRACK = {"name": "track", "description": "Finds a parcel.", "parameters": SCHEMA}
TOOLS = [{"type": "function", "function": TRACK}]
CALL = ToolCall("track", '{"order": 7}', "c1")


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def calling(*ids):
    function = {"name": CALL.name, "arguments": CALL.arguments}
    return said("assistant", None, tool_calls=[{"id": each, "function": function} for each in ids])


ASK, DONE = said("user", "Where is 7?"), said("assistant", "In Hull.")
CHAT = [said("system", "Be kind."), ASK, calling("c1"), said("tool", "Hull", tool_call_id="c1"), DONE]
READ = (
    Message("system", "Be kind."),
    Message("user", "Where is 7?"),
    Message("assistant", "", (CALL,)),
    Message("tool", "Hull", tool_call_id="c1"),
)
LOG = {"id": "a", "messages": CHAT, "tools": TOOLS}


@pytest.fixture
def save(tmp_path):
    def save(*rows, name="log.jsonl"):
        text = "\n".join(map(json.dumps, rows)).encode()
        (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
        return tmp_path / name

    return save


def asked(*rows, **options):
    return prompts_from_rows(rows, **options).questions


@pytest.mark.parametrize("name", ["log.jsonl", "log.jsonl.gz"])
def test_a_conversation_is_one_question_with_its_calls_and_tools(save, name):
    (question,) = read_prompts(save(LOG, name=name)).questions
    assert (question.id, question.messages, question.reference) == ("a", READ, "In Hull.")
    assert question.tools == (Tool("track", "Finds a parcel.", SCHEMA),)


def test_a_gzip_file_that_is_cut_short_is_refused(save):
    path = save(LOG, name="log.jsonl.gz")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="cut short"):
        read_prompts(path)


def test_a_table_may_spell_out_the_messages_and_tools(tmp_path):
    save_csv(tmp_path / "log.csv", [list(LOG), ["a", repr(CHAT), json.dumps(TOOLS)]])
    assert read_prompts(tmp_path / "log.csv").questions == asked(LOG)


def test_every_turn_is_a_question_on_the_recorded_history():
    questions = asked(LOG | {"messages": [*CHAT, said("user", "Bye")]}, all_turns=True)
    assert [(each.id, each.messages, each.reference) for each in questions] == [
        ("a#1", READ[:2], 'track({"order": 7})'),
        ("a#2", READ, "In Hull."),
    ]


def test_a_logged_reply_is_no_key_but_an_example_for_training_is():
    plain = {"messages": [ASK, DONE]}
    found = [*asked(LOG), *asked(plain, all_turns=True), *asked(plain)]
    assert [each.reference_is_logged for each in found] == [True, True, False]


def test_a_conversation_is_one_cluster():
    first, second, third, fourth = (each.cluster for each in asked(LOG, LOG | {"id": "b"}, all_turns=True))
    assert first == second != third == fourth


def test_the_trials_of_a_task_are_one_cluster():
    first, second = asked(LOG | {"trial": 0}, LOG | {"trial": 1})
    assert first.id != second.id
    assert first.cluster
    assert first.cluster == second.cluster


def test_turns_share_their_messages_and_tools(save):
    first, second, third, _ = read_prompts(save(LOG, LOG | {"id": "b"}), all_turns=True).questions
    assert first.messages[1] is second.messages[1]
    assert first.messages[0] is third.messages[0]
    assert first.tools is third.tools


def test_a_log_of_anthropics_reads_as_one_of_openais():
    use = {"type": "tool_use", "id": "c1", "name": "track", "input": {"order": 7}}
    result = {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "Hull"}]}
    chat = [
        ASK,
        said("assistant", [{"type": "thinking", "thinking": "Hm"}, use]),
        said("user", [result]),
        DONE,
    ]
    tool = {"name": "track", "description": "Finds a parcel.", "input_schema": SCHEMA}
    assert asked({"id": "a", "system": "Be kind.", "messages": chat, "tools": [tool]}) == asked(LOG)


def test_a_log_of_geminis_reads_as_one_of_openais():
    chat = [
        {"role": "user", "parts": [{"text": "Where is 7?"}]},
        {"role": "model", "parts": [{"functionCall": {"id": "c1", "name": "track", "args": {"order": 7}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "track", "response": "Hull"}}]},
    ]
    (question,) = asked({"contents": chat, "tools": [{"functionDeclarations": [TRACK]}]})
    assert (question.messages, question.tools) == (READ[1:], asked(LOG)[0].tools)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.tuples(st.lists(st.sampled_from(["", "x", "y"]), min_size=1), st.integers(0, 3)), max_size=4)
)
def test_each_call_gets_an_id_of_its_own_and_one_result(steps):
    chat = [ASK]
    for ids, answered in steps:
        chat += [calling(*ids), *(said("tool", "", tool_call_id=each) for each in ids[:answered]), ASK]
    messages = asked({"messages": chat, "tools": TOOLS})[0].messages
    ids = [call.id for message in messages for call in message.tool_calls]
    assert len(set(ids) - {""}) == sum(len(each) for each, _ in steps)
    assert sorted(message.tool_call_id for message in messages if message.role == "tool") == sorted(ids)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"messages": [ASK, said("tool", "Hull")]}, "follows no call"),
        ({"tools": '[{"name": "track",'}, "is no tool"),
        ({"tools": [TRACK | {"parameters": {"type": "object", "required": 3}}]}, "broken schema"),
        ({"tools": [TRACK | {"name": "a.b"}, {"name": "a_b"}]}, "two tools"),
        ({"messages": [ASK, DONE] * MAX_MESSAGES}, "limit of 1,000 messages"),
    ],
)
def test_a_broken_log_is_refused_with_its_row(row, message):
    with pytest.raises(InputError, match=f"item 1.*{message}"):
        asked(LOG | row, all_turns=True)


def test_logged_turns_can_be_checked_for_their_calls():
    calls, speaks = (each.check for each in asked(LOG, all_turns=True, checks=["tool-call"]))
    assert [passes(calls, "", calls=made) for made in ([CALL], [])] == [True, False]
    assert speaks.expected == "[]"


def test_a_row_of_bfcls_is_checked_under_the_name_that_is_sent(save):
    schema = {"type": "dict", "properties": {"n": {"type": "float"}}}
    row = {
        "question": [[ASK]],
        "function": [{"name": "math.root", "parameters": schema}],
        "ground_truth": [{"math.root": {"n": [4, 4.5]}}],
    }
    (question,) = read_prompts(save(row), checks=["tool-call"]).questions
    assert question.tools == (
        Tool("math_root", "", {"type": "object", "properties": {"n": {"type": "number"}}}),
    )
    assert misfits([question]) == []
    assert passes(question.check, "", calls=[ToolCall("math_root", '{"n": 4.5}')])


@pytest.mark.parametrize("reference", [[], {}, ["a", "b"], {"total": 1.5, "paid": True, "note": None}])
@pytest.mark.parametrize("written", [lambda value: value, json.dumps, repr])
def test_a_json_reference_is_one_value(reference, written):
    (question,) = asked({"prompt": "Read it", "reference": written(reference)}, checks=["json"])
    assert (json.loads(question.check.expected), question.check.alternatives) == (reference, ())


def test_scripted_turns_follow_only_where_all_are_asked():
    row = {"turns": ["One?", "Two?", "Three?"]}
    assert [asked(row, all_turns=on)[0].later_turns for on in (False, True)] == [(), ("Two?", "Three?")]


@pytest.mark.parametrize(
    ("row", "opening", "sessions"),
    [
        ({"simulated_user": "You are lost."}, [], ("You are lost.",)),
        ({"Simulated User": '["Monday", "Friday"]', "prompt": "Hi"}, ["Hi"], ("Monday", "Friday")),
        ({"simulated_user": ["Monday"], "prompt": "", "system": "Be kind."}, ["Be kind."], ("Monday",)),
    ],
)
def test_a_simulated_user_needs_no_prompt(row, opening, sessions):
    (question,) = asked(row)
    assert ([each.content for each in question.messages], question.simulated_user) == (opening, sessions)


def test_a_row_is_kept_for_apps_only_on_request():
    row = {"prompt": "Hi", "Customer Id": 7, "tags": ["a", None]}
    assert [asked(row, keep_rows=on)[0].row for on in (False, True)] == [{}, row]


@pytest.mark.parametrize("row", [LOG, {"id": "a", "simulated_user": "Your secret is 7."}])
def test_a_kept_row_hides_what_no_contestant_may_see(row):
    assert asked(row, all_turns=True, keep_rows=True)[0].row == {"id": "a"}


@pytest.mark.parametrize("ids", [("a", "b"), (None, None)])
def test_a_log_answers_its_own_turns(save, ids):
    path = save(
        LOG | {"id": ids[0]}, LOG | {"id": ids[1], "messages": [*CHAT[:-1], said("assistant", "Lost.")]}
    )
    questions = read_prompts(path, all_turns=True).questions
    answers = read_answers(path, None, questions).answers
    assert [each.question for each in answers] == [each.id for each in questions]
    expected = [("", (CALL,)), ("In Hull.", ()), ("", (CALL,)), ("Lost.", ())]
    assert [(each.text, each.tool_calls) for each in answers] == expected


def test_replies_that_compete_are_no_references(save):
    assert [each.reference for each in questions_in(save(LOG), all_turns=True).questions] == [None, None]


def test_a_log_without_a_last_reply_points_to_all_turns(save):
    path = save(LOG | {"messages": [*CHAT, ASK]})
    with pytest.raises(InputError, match="--turns all"):
        read_answers(path, None, questions_in(path).questions)


@pytest.mark.parametrize("contexts", [["One.", "Two."], '["One.", "Two."]'])
@pytest.mark.parametrize("key", [{"id": "a"}, {"prompt": "Why?"}, {"question": "Why?"}])
def test_an_answer_brings_its_contexts(save, key, contexts):
    path = save(key | {"answer": "So.", "contexts": contexts})
    (answer,) = read_answers(path, None, asked({"id": "a", "prompt": "Why?"})).answers
    assert answer.contexts == ("One.", "Two.")


@pytest.mark.parametrize("cell", ["[“Monday”, “Friday”]", '["Monday", "Friday"', "['It's Monday', 'Friday']"])
def test_a_mistyped_list_of_sessions_is_not_taken_for_one(cell):
    with pytest.raises(InputError, match=r"item 1.*list of sessions"):
        asked({"simulated_user": cell})
