"""Streams in all three APIs: the time to the first token, its limit, and streams that break."""

import io
import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botwell.models.vendors import vendor_model
from botwell.providers import apis
from botwell.providers.apis import api_for
from botwell.providers.connections import NoReply, Response
from botwell.providers.servers import connect
from botwell.record import Price, Tool, ToolCall
from tests.driver import THREE
from tests.providers.test_servers import failing, request_to
from tests.standin import Asked, Reply, StandIn, stream
from tests.vendor_standin import VendorStandIn

VENDORS = ("openai", "anthropic", "groq")
ALL = pytest.mark.parametrize("vendor", VENDORS)
STOP = {"choices": [{"delta": {}, "finish_reason": "stop"}]}
CALLS = [("find", '{"city": "Tromsø"}'), ("now", "{}")]


@pytest.fixture
def vendors(monkeypatch):
    with VendorStandIn() as running:
        for vendor in VENDORS:
            monkeypatch.setenv(f"{vendor.upper()}_BASE_URL", running.url)
            monkeypatch.setenv(f"{vendor.upper()}_API_KEY", f"key-of-{vendor}")
        yield running


def request(vendor, **fields):
    model = replace(vendor_model(f"alder@{vendor}"), price=Price(1e-6, 2e-6))
    return replace(request_to(model, stream=True), **fields)


def ask(vendor="groq", **fields):
    asked = request(vendor, **fields)
    return connect([asked.model])[asked.model.name].ask(asked).call


def delta(**fields):
    return {"choices": [{"delta": fields}]}


def timed(*events):
    """Reads a stream whose events come a second apart, the first at 1 s."""
    chunks = [(n, f"data: {json.dumps(event)}\n\n".encode()) for n, event in enumerate(events, 1)]
    response = Response(200, {}, "", 99, chunks)
    apis.join_stream(request("groq"), apis.CHAT, response)
    return response


@ALL
def test_a_stream_gives_what_the_whole_reply_would(vendors, vendor):
    vendors.script = lambda asked: vendors.answer(asked, "Ja, på\u2028vei.", calls=CALLS)
    whole, streamed = (ask(vendor, tools=(Tool("find"),), stream=wanted) for wanted in (False, True))
    assert [call.name for call in whole.tool_calls] == ["find", "now"]
    assert replace(streamed, latency=None, first_token=None) == replace(whole, latency=None)


@ALL
@pytest.mark.parametrize("said", [{"text": "Yes."}, {"calls": CALLS}])
def test_the_first_token_comes_after_the_thinking(vendors, vendor, said):
    vendors.script = lambda asked: replace(vendors.answer(asked, **said), thinks=0.1)
    assert ask(vendor).first_token >= 0.1


def test_the_first_token_is_timed_when_it_comes(vendors):
    vendors.script = lambda asked: stream(delta(content="Yes"), 0.5, delta(content="."), STOP)
    call = ask()
    assert call.first_token < call.latency - 0.1


@pytest.mark.parametrize(
    "before",
    [
        [delta(role="assistant", content=""), delta(content="\n\n")],
        [delta(reasoning="Hm."), delta(reasoning_content="Hm.")],
        [delta(content=[{"type": "thinking", "thinking": [{"text": "Hm."}]}])],
        [delta(content=piece) for piece in ("<th", "ink>Yes", "</think>", "\n")],
        [delta(content=piece) for piece in ("Let me see.", "</think>")],
    ],
)
def test_no_form_of_thinking_is_a_first_token(before):
    assert timed(*before, delta(content="Yes"), delta(content="."), STOP).first_token == len(before) + 1


def test_tool_calls_are_joined_by_index_or_else_by_id(vendors):
    pieces = [
        {"index": 0, "id": "a", "function": {"name": "find", "arguments": '{"n"'}},
        {"index": 1, "id": "b", "function": {"name": "now", "arguments": ""}},
        {"index": 0, "function": {"arguments": ": 1}"}},
        {"id": "c", "function": {"name": "go", "arguments": "{}"}, "extra_content": {"signed": 1}},
        {"id": "d", "function": {"name": "go", "arguments": "{}"}},
    ]
    vendors.script = lambda asked: stream(*(delta(tool_calls=[piece]) for piece in pieces), STOP)
    assert ask().tool_calls == (
        ToolCall("find", '{"n": 1}', "a"),
        ToolCall("now", "", "b"),
        ToolCall("go", "{}", "c", {"extra_content": {"signed": 1}}),
        ToolCall("go", "{}", "d"),
    )


def test_streamed_thinking_is_kept_whole_for_a_model_with_tools(vendors):
    block = {"type": "reasoning.text", "index": 0}
    pieces = [{"text": "Let ", "signature": ""}, {"text": "me."}, {"signature": "signed"}]
    events = [delta(reasoning_details=[block | piece]) for piece in pieces]
    vendors.script = lambda asked: stream(*events, delta(content="Yes."), STOP)
    whole = block | {"text": "Let me.", "signature": "signed"}
    assert ask(tools=(Tool("find"),)).opaque == {"reasoning_details": [whole]}


@ALL
def test_a_stream_that_is_cut_anywhere_is_never_a_short_answer(vendors, vendor):
    api, asked = api_for(request(vendor)), Asked({"messages": [], "stream": True}, {}, 0)
    vendors.as_sent(api.PATH, asked, vendors.answer(asked, "På vei.", calls=CALLS)).raw(
        socket := io.BytesIO()
    )
    body = socket.getvalue().partition(b"\r\n\r\n")[2]

    @settings(derandomize=True, deadline=None)
    @given(st.integers(0, len(body)), st.integers(1, 200))
    def check(end, size):
        chunks = [(1.0, body[:end][start : start + size]) for start in range(0, end, size)]
        response = Response(200, {}, "", 1, chunks)
        try:
            apis.join_stream(request(vendor), api, response)
        except NoReply:
            assert end < len(body)
        else:
            call, _ = api.decode(request(vendor), response.json())
            assert (call.text, len(call.tool_calls)) == ("På vei.", 2)

    check()


@pytest.mark.parametrize(
    ("vendor", "events", "kind"),
    [
        ("groq", [delta(content="Half")], "transient"),
        ("groq", [b": PROCESSING\n\n", delta(content="Half")], "transient"),
        ("groq", [delta(content="Half"), b"data: [DONE]\n\n"], "transient"),
        ("groq", [delta(content="Half"), b'data: {"choi\n\n', STOP], "transient"),
        ("groq", [delta(content="Half"), STOP, {"error": {"code": 502}}], "transient"),
        (
            "groq",
            [delta(content="Half"), {"error": {"code": 400, "message": "max_tokens exceeded"}}],
            "rejected",
        ),
        ("openai", [{"type": "response.created"}, {"type": "error", "code": "rate_limit_exceeded"}], "busy"),
        ("openai", [{"type": "response.created"}, {"type": "error", "code": "model_not_found"}], "gone"),
        (
            "openai",
            [
                {"type": "response.created"},
                {"type": "response.failed", "response": {"error": {"code": "oh"}}},
            ],
            "transient",
        ),
        ("anthropic", [{"type": "ping"}, {"type": "error", "error": {"type": "overloaded_error"}}], "busy"),
    ],
)
def test_a_broken_stream_is_one_failed_call_of_unknown_cost(vendors, vendor, events, kind):
    vendors.script = lambda asked: stream(*events)
    call = ask(vendor)
    assert (call.error.kind, call.cost, call.possibly_billed, len(vendors.asked)) == (kind, None, True, 1)


def test_an_error_that_opens_a_stream_is_free(vendors):
    vendors.script = lambda asked: stream({"error": {"code": 429}})
    assert ask().cost == 0


def test_a_key_that_a_stream_echoes_in_pieces_is_hidden(vendors):
    vendors.script = lambda asked: stream(delta(content="key-of"), delta(content="-groq"), STOP)
    assert ask().text == "[key]"


def test_a_key_whose_slashes_an_error_escapes_is_hidden(vendors, monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "key/of/groq")
    vendors.reply_to = lambda *request: Reply(rb'{"error": {"message": "Bad key: key\/of\/groq"}}', 401)
    assert ask().error.message.startswith("Bad key: [key]")


def test_a_long_reply_may_pass_the_size_limit_as_a_stream(vendors):
    event = f"data: {json.dumps(delta(content='word ') | {'id': 'x' * 800})}\n\n".encode()
    vendors.script = lambda asked: stream(event * 6000, STOP)
    assert ask().text == "word " * 6000


def test_a_server_that_refuses_stream_options_is_asked_without_them(vendors):
    vendors.script = lambda asked: (
        "stream_options" in asked.body and failing(422, "Extra input: stream_options")
    )
    assert ask().error is None


def test_a_reply_that_comes_all_at_once_counts_at_its_latency(vendors, monkeypatch):
    monkeypatch.setattr(StandIn, "as_sent", lambda self, path, asked, reply: reply)
    call = ask()
    assert call.first_token == call.latency > 0


def first_tokens(run):
    return {row["model"].casefold(): row["first_token_p95"] for row in run.data["ranking"]}


def test_a_model_that_is_slow_to_begin_is_not_recommended(botwell, server):
    server.script = lambda asked: asked.name == "alder" and replace(server.answer(asked), thinks=0.6)
    Path("prompts.csv").write_text("prompt\n" + "".join(f"Why {n}?\n" for n in range(8)))
    run = botwell(*THREE, "--prompts", "prompts.csv", "--max-first-token", 0.59)
    assert first_tokens(run)["alder"] >= 0.6
    assert run.data["contestants"]["alder"]["over_limit"]["limit"] == "first_token"
    assert run.data["decision"]["recommended"] == "birch"
    assert {(a.kind, a.body.get("stream")) for a in server.asked} == {
        ("verify", True),
        ("essay", True),
        ("review", None),
    }


def test_a_cached_answer_that_was_not_timed_is_not_reused(botwell):
    assert set(first_tokens(botwell(*THREE)).values()) == {None}
    streamed = first_tokens(botwell(*THREE, "--stream"))
    assert None not in streamed.values()
    assert first_tokens(botwell(*THREE, "--stream")) == streamed


def test_the_limit_is_refused_for_a_run_that_was_not_streamed(botwell):
    botwell(*THREE)
    assert "--stream" in botwell("report", "--max-first-token", 1, status=2).said


def test_a_run_asks_again_after_a_broken_stream(botwell, server):
    server.script = lambda a: (
        a.kind == "essay" and len(server.calls("essay", a.name)) == 1 and stream(delta(content="Half"))
    )
    run = botwell(*THREE, "--stream")
    assert len(server.calls("essay")) == 6
    assert "F" not in run.grades.values()


@pytest.mark.parametrize(
    ("opening", "is_over"), [(delta(content="Well"), False), (delta(reasoning="Hm"), True)]
)
def test_an_answer_that_times_out_counts_at_its_first_token_if_it_had_one(botwell, server, opening, is_over):
    server.script = lambda asked: (
        (asked.kind, asked.name) == ("essay", "alder") and "Why 0" in asked.prompt and stream(opening, 3)
    )
    Path("prompts.csv").write_text("prompt\nWhy 0?\nWhy 1?\n")
    limits = ("--timeout", 1, "--max-retries", 1, "--max-first-token", 0.9)
    run = botwell(*THREE, "--prompts", "prompts.csv", *limits, status=None)
    assert bool(run.data["contestants"]["alder"]["over_limit"]) is is_over


def test_every_limit_that_a_contestant_breaks_is_named(botwell, server):
    server.script = lambda asked: asked.name == "alder" and replace(server.answer(asked), thinks=0.02)
    run = botwell(*THREE, "--max-latency", 0.01, "--max-first-token", 0.01, "--max-cost", 0.001)
    breach = run.data["contestants"]["alder"]["over_limit"]
    assert {broken["limit"] for broken in (breach, *breach["others"])} == {"latency", "first_token", "cost"}
    assert "too slow, too slow to start, too expensive" in run.said


def test_a_gate_fails_once_the_first_token_is_late(botwell, server):
    Path("prompts.csv").write_text("prompt\nWhy?\nHow?\nWho?\n")
    approved = botwell("--models", "alder", "--judges", "elm", "--prompts", "prompts.csv").folder
    server.script = lambda asked: replace(server.answer(asked), thinks=0.05)
    run = botwell("gate", "--against", approved, "--max-first-token", 0.04, status=4)
    assert "first token" in run.said
