"""A request's typed fields reach the server, the graders and the cache's key."""

import json
from dataclasses import replace

import pytest

from botwell.jobs.plan import Plan
from botwell.providers.chat_completions import encode
from botwell.record import Call, OutputSchema, Run, Tool, ToolChoice
from botwell.record.ledger import Ledger
from botwell.scheduler.forecast import estimate
from botwell.store.codec import read_setup, setup_data
from tests.simulated_run import panel, setup_of

SCHEMA = {"type": "object", "required": ["city"]}
FIND = Tool("find", strict=True)


def asking(**fields):
    return setup_of(panel(2), 1).with_questions(lambda question: replace(question, **fields))


def bodies(setup, kind="essay"):
    return [encode(request) for request in Plan(setup, Ledger()).requests(setup.jobs_of(kind)[0])]


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        (OutputSchema(), {"type": "json_object"}),
        (
            OutputSchema(SCHEMA, "place", strict=True),
            {"type": "json_schema", "json_schema": {"name": "place", "schema": SCHEMA, "strict": True}},
        ),
    ],
)
def test_an_output_schema_is_sent_as_the_response_format(schema, sent):
    assert bodies(asking(output_schema=schema))[0]["response_format"] == sent


def test_graders_are_shown_the_schema_but_not_held_to_it():
    body = bodies(asking(output_schema=OutputSchema(SCHEMA)), "review")[0]
    assert json.dumps(SCHEMA) in body["messages"][0]["content"]
    assert "response_format" not in body


def test_a_strict_tool_is_sent_as_one():
    assert bodies(asking(tools=(FIND,)))[0]["tools"][0]["function"]["strict"] is True


def test_a_tool_choice_binds_the_first_reply_alone():
    setup = asking(tools=(FIND,), tool_choice=ToolChoice("required", "find"), later_turns=("And now?",))
    forced = {"type": "function", "function": {"name": "find"}}
    assert [body.get("tool_choice") for body in bodies(setup)] == [forced, None]


def test_a_contestants_effort_is_sent_with_its_answers():
    setup = asking()
    setup = replace(setup, contestants=tuple(replace(c, effort="low") for c in setup.contestants))
    assert bodies(setup)[0]["reasoning"] == {"effort": "low"}


def test_the_typed_fields_are_stored():
    setup = asking(tools=(FIND,), tool_choice=ToolChoice("none"), output_schema=OutputSchema(SCHEMA))
    assert read_setup(json.loads(json.dumps(setup_data(setup))), "it") == setup


def test_requests_that_differ_in_a_typed_field_share_no_cached_reply():
    class Recording(list):
        enabled = True

        def get(self, key) -> Call | None:
            self.append(key)

    keys = Recording([None])
    variants = [{}, {"output_schema": OutputSchema()}, {"tools": (FIND,)}]
    for fields in [*variants, {"tools": (FIND,), "tool_choice": ToolChoice("none")}]:
        estimate(Run(asking(**fields), ()), keys)
    assert len(set(keys)) == len(keys) > 4
