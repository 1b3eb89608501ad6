"""Answers that were once marked wrongly, through the command line."""

import json
from pathlib import Path

import pytest

from tests.driver import THREE
from tests.standin import Reply

PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}, "unit": {"default": "C"}}}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": PARAMETERS}}]
CALL = {"prompt": "Oslo?", "tools": TOOLS, "reference": [{"name": "weather", "arguments": {"city": "Oslo"}}]}


def run(botwell, row, check):
    Path("in.jsonl").write_text(json.dumps({"prompt": "Which?"} | row))
    return botwell("--prompts", "in.jsonl", "--check", check, "--no-reviews", *THREE)


def passing(finished):
    return {row["model"] for row in finished.data["ranking"] if row["pass_rate"]}


def reasons(finished):
    lines = map(json.loads, finished.read("journal.jsonl").splitlines())
    return " ".join(str(line.get("assessment")) for line in lines)


@pytest.mark.parametrize(
    ("check", "reference", "right", "wrong", "reason"),
    [
        ("number", "3125", "It is 3,125.", r"\boxed{3.125}", "3.125"),
        ("number", "1,500", "1500", "1.5", "1.5"),
        ("number", "5", "5 apples", "5 million", "million"),
        ("math", r"\frac{1}{2^{30}}", r"\boxed{2^{-30}}", "0.0", "0.0"),
        ("json", '{"a": 1}', '{"a": 1}', '{"a": 1, "note": 2}', "note"),
        ("json", '{"a": 1}', '{"a": 1}', "{'a': 1}", "not JSON"),
    ],
)
def test_a_near_miss_fails_with_its_cause(botwell, server, check, reference, right, wrong, reason):
    server.script = lambda asked: (
        asked.kind == "essay" and server.answer(asked, right if asked.name == "alder" else wrong)
    )
    finished = run(botwell, {"reference": reference}, check)
    assert passing(finished) == {"alder"}
    assert reason in reasons(finished)


def test_a_default_may_be_spelt_out_and_a_call_that_the_server_rejects_is_an_f(botwell, server):
    withheld = {
        "message": "Tool choice is required: failed",
        "code": "tool_use_failed",
        "failed_generation": "<f",
    }

    def reply(asked):
        if asked.kind != "essay":
            return None
        if asked.name == "cedar":
            return Reply({"error": withheld}, status=400)
        return server.answer(
            asked, "", calls=[("weather", {"city": "Oslo", "unit": "CF"[asked.name == "birch"]})]
        )

    server.script = reply
    finished = run(botwell, CALL, "tool-call")
    assert passing(finished) == {"alder"}
    assert finished.data["contestants"]["cedar"]["bad_tool_calls"] == 1
    assert not finished.data["partial"]
    botwell("resume")
    assert len(server.calls("essay", "cedar")) == 1
