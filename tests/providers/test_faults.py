"""Each way in which a server fails, and what a run does about it."""

import itertools
import json
import time
from email.utils import formatdate

import pytest

from botwell.providers.connections import MAX_REPLY_BYTES
from tests.driver import FOUR, THREE, write_panel
from tests.standin import Reply, entry, error


def choice(content, finish="stop", **more):
    return Reply({"choices": [{"message": {"content": content, **more}, "finish_reason": finish}]})


def on_first_answers(server, *replies):
    """Alder's first attempts at its answer get these replies."""
    left = iter(replies)
    server.script = lambda asked: (asked.kind, asked.name) == ("essay", "alder") and next(left, None)


def drip(first_bytes, each):
    def write(socket):
        socket.write(first_bytes)
        for _ in range(200):
            socket.write(each)
            time.sleep(0.05)

    return Reply(raw=write)


PASSING = {
    **{f"status {code}": error(code) for code in (408, 429, 500, 502, 503, 504, 524, 529)},
    **{f"{code} inside a 200": error(code, status=200) for code in (402, 429, 502, 524)},
    "an error that is text": Reply({"error": "overloaded, try again"}),
    "a code that is text": error("server_error", status=200),
    "no code": Reply({"error": {"http_status": 503, "message": "x", "availability": {"retry_after": 0}}}),
    "too much in flight": error(402, headers={"Retry-After": 0}, limit_source="openrouter_in_flight_budget"),
    "null choices": Reply({"id": "g", "choices": None}),
    "empty choices": Reply({"choices": []}),
    "no choices": Reply({"id": "g"}),
    "an error in the choice": Reply({"choices": [{"message": {"content": "half"}, "error": {"code": 502}}]}),
    "an error as the finish": choice("half", "error"),
    "empty content": choice(""),
    "null content": choice(None, None),
    "thinking alone": choice("<think>hmm</think>"),
    "white space alone": Reply(b" \n \n"),
    "HTML from the edge": Reply(b"<html><h1>Bad gateway</h1></html>", 502),
    "broken JSON": Reply(b'{"choices": [{"mess'),
    "a dropped connection": Reply(raw=lambda socket: None),
}
LASTING = {
    "too long a prompt": error(400, "too long", error_type="context_length_exceeded"),
    "moderation": error(403, "flagged", reasons=["x"]),
    "too large": error(413, "too large"),
    "not processable": error(422, "no"),
    "a refusal": choice(None, "content_filter", refusal="I decline"),
    "a huge reply": Reply(b" " * (MAX_REPLY_BYTES + 1)),
}
SPENT = {
    "credits": error(402, limit_source="openrouter_credits"),
    "the key's cap": error(402, limit_source="openrouter_key_limit"),
    "affordable tokens": error(402, "you can only afford 312 tokens"),
    "a guardrail's budget": error(403, limit_source="guardrail"),
    "the daily cap, by its name": error(429, "Rate limit exceeded: free-models-per-day"),
    "the daily cap, by its reset": error(429, headers={"X-RateLimit-Reset": int(time.time() + 9e4) * 1000}),
    "OpenAI's quota": error("insufficient_quota", status=429),
}


@pytest.mark.parametrize("fault", PASSING)
def test_a_passing_fault_is_retried_and_never_graded(botwell, server, fault):
    on_first_answers(server, PASSING[fault])
    run = botwell(*THREE)
    assert len(server.calls("essay", "alder")) == 2
    assert "quality is" in run.data["essays"]["alder"]
    assert len(run.grades) == 6
    assert not run.data["partial"]


@pytest.mark.parametrize("fault", LASTING)
def test_what_cannot_succeed_fails_that_call_alone(botwell, server, fault):
    on_first_answers(server, LASTING[fault])
    run = botwell(*FOUR)
    assert len(server.calls("essay", "alder")) == 1
    assert len(server.calls("review", "alder")) == 3
    assert "alder" not in run.data["essays"]
    assert "alder" not in run.data["boswell_quotient"]["model_scores"]
    is_f = fault in ("a refusal", "too long a prompt")
    assert ("an F: alder (1)" if is_f else "Answers missing from alder (1)") in run.said
    (failed,) = (call for call in run.data["record"]["calls"] if "error" in call)
    assert failed["max_tokens"] == server.calls("essay", "alder")[0].body["max_tokens"]


@pytest.mark.parametrize("fault", SPENT)
def test_spent_credit_stops_resumably(botwell, server, fault):
    server.script = lambda asked: len(server.calls("review")) > 3 and SPENT[fault]
    run = botwell(*FOUR, "--concurrency", 1, status=3)
    assert len(server.calls("review")) == 4
    assert f"botwell resume {run.folder}" in run.err
    assert run.data["partial"]
    for name in (
        "boswell_report.md",
        "boswell_quotient.md",
        "grades_table.txt",
        "cost_report.md",
        "report.html",
    ):
        assert "Only 3 of 12 planned grades" in run.read(name)
    server.script = lambda asked: None
    assert len(botwell("resume").grades) == 12
    assert len(server.calls("review")) == 13


def test_a_billing_error_that_persists_inside_200s_stops_the_run(botwell, server):
    server.script = lambda asked: asked.kind == "review" and error(402, "balance too low", status=200)
    assert "balance too low" in botwell(*THREE, status=3).said


def test_a_key_revoked_mid_run_stops_it_at_once(botwell, server):
    server.script = lambda asked: asked.kind == "review" and error(401, "revoked")
    run = botwell(*FOUR, "--concurrency", 1, status=1)
    assert len(server.calls("review")) == 1
    assert "error 401, revoked" in run.said


@pytest.mark.parametrize("fault", [error(404, "no provider"), error(400, "x is not a valid model ID")])
def test_a_model_that_is_gone_is_asked_no_more(botwell, server, fault):
    server.script = lambda asked: asked.name == "alder" and fault
    run = botwell(*FOUR, "--skip-verification", "--concurrency", 1)
    assert len(server.calls(name="alder")) == 1
    assert len(run.grades) == 6
    assert "Left out, alder" in run.said


def test_no_answer_is_paid_for_unless_two_models_answer(botwell, server):
    server.script = lambda asked: asked.name != "alder" and error(404)
    assert "fewer than two" in botwell(*THREE, status=2).said
    assert not server.calls("essay")


@pytest.mark.parametrize("code", [429, 500])
def test_a_model_that_always_fails_is_given_up_and_gains_nothing(botwell, server, code):
    server.script = lambda asked: (asked.kind, asked.name) == ("review", "damson") and error(code)
    run = botwell(*FOUR, "--questions", 6, "--concurrency", 1)
    assert len(server.calls("review", "damson")) < 18 * 3
    assert "grades given" in run.data["boswell_quotient"]["unscored"]["damson"]


def test_attempts_are_bounded_and_resume_tries_again(botwell, server):
    on_first_answers(server, *[error(524, status=200)] * 5)
    assert "alder" not in botwell(*THREE, "--max-retries", 5).data["essays"]
    assert len(server.calls("essay", "alder")) == 5
    assert len(botwell("resume").grades) == 6


@pytest.mark.parametrize(
    "silence",
    [
        drip(b"HTTP/1.1 200 OK\r\n\r\n", b" "),
        drip(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", b"1\r\n \r\n"),
        drip(b"HTTP/1.1 200 OK\r\nX-Slow: ", b"a"),
        drip(b"", b""),
    ],
)
def test_keep_alive_bytes_do_not_extend_the_deadline(botwell, server, silence):
    on_first_answers(server, silence)
    run = botwell(*THREE, "--timeout", 1)
    failures = [call["error"]["kind"] for call in run.data["record"]["calls"] if "error" in call]
    assert failures == ["timeout"]
    assert len(run.grades) == 6
    assert run.data["cost"]["possibly_billed_calls"] == 1
    assert "Possibly billed: 1 call" in run.said


@pytest.mark.parametrize(
    "headers",
    [
        lambda: {"Retry-After": "0.4"},
        lambda: {"Retry-After": formatdate(time.time() + 1.45, usegmt=True)},
        lambda: {"X-RateLimit-Reset": int((time.time() + 0.45) * 1000)},
    ],
)
def test_retry_after_is_honoured(botwell, server, headers):
    first = lambda asked: asked.kind == "essay" and server.calls("essay", "alder") == [asked]  # noqa: E731
    server.script = lambda asked: first(asked) and error(429, headers=headers())
    botwell(*THREE)
    refused = server.calls("essay", "alder")[0]
    assert (
        min(asked.at for asked in server.calls(name="alder") if asked.at > refused.at + 0.2)
        >= refused.at + 0.4
    )
    assert server.calls("essay", "alder")[1].at >= refused.at + 0.4


@pytest.mark.parametrize("content", ["The beginning of", None])
def test_a_reply_cut_off_gets_more_room(botwell, server, content):
    cut = choice(content, "length", reasoning_content="hmm")
    cut.body["usage"] = {"cost": 0.5}
    on_first_answers(server, cut)
    run = botwell(*THREE)
    first, second = (asked.body["max_tokens"] for asked in server.calls("essay", "alder"))
    assert second > first >= 16_000
    assert not any("The beginning" in asked.prompt or "hmm" in asked.prompt for asked in server.asked)
    assert run.data["cost"]["total_cost"] == pytest.approx(server.billed)
    assert not run.data["warnings"]
    server.asked.clear()
    botwell(*THREE)
    assert not server.asked


def test_a_cut_reply_that_cannot_get_more_room_is_marked(botwell, server):
    on_first_answers(server, choice("The beginning of", "length"))
    run = botwell(*THREE, "--max-tokens", 300)
    assert {asked.body["max_tokens"] for asked in server.asked} == {300}
    assert "as they stood: alder (1)" in run.said
    assert "Cut off" in run.read("essays/alder.md")
    assert ",essay," in run.read("reviews.csv")
    assert "cut off" in run.read("grades_table.md")


def test_a_cut_reply_stands_where_more_room_is_refused(botwell, server):
    on_first_answers(server, choice("The beginning of", "length"), error(400, "limit too high"))
    run = botwell(*THREE)
    assert run.data["essays"]["alder"] == "The beginning of"
    assert len(run.grades) == 6


def test_reasoning_that_uses_a_fixed_limit_is_not_repeated(botwell, server):
    on_first_answers(server, choice(None, "length"))
    assert "raise --max-tokens" in botwell(*THREE, "--max-tokens", 300).said
    assert len(server.calls("essay", "alder")) == 1


def test_limits_and_efforts_follow_the_catalogue(botwell, server):
    thinker = {"default_effort": "max", "supported_efforts": ["max", "high", "low"]}
    server.catalog[0] = entry("zenith/alder", top_provider={"max_completion_tokens": 4096}, reasoning=thinker)
    botwell(*THREE)
    (answer,), reviews = server.calls("essay", "alder"), server.calls("review", "alder")
    assert answer.body["max_tokens"] == 4096
    assert not {"reasoning", "temperature", "models"} & set(answer.body)
    assert reviews[0].body["reasoning"] == {"effort": "high"}
    assert answer.body["plugins"] == [{"id": "context-compression", "enabled": False}]


@pytest.mark.parametrize(
    "reply",
    [
        choice(
            [
                {"type": "reasoning", "text": "no"},
                {"type": "text", "text": "Fine "},
                {"type": "text", "text": "work"},
            ]
        ),
        choice("Fine work", "a_new_reason", reasoning="no"),
        choice("Fine work", None),
        Reply(b"  \n\n " + json.dumps(choice("Fine work").body).encode()),
        Reply(b": OPENROUTER PROCESSING\n\n" + json.dumps(choice("Fine work").body).encode()),
        Reply(
            choice("Fine work").body
            | {"usage": {"prompt_tokens": "many", "cost": None, "cost_details": None}}
        ),
    ],
)
def test_odd_replies_are_read_and_their_cost_is_unknown(botwell, server, reply):
    on_first_answers(server, reply)
    data = botwell(*THREE).data
    assert data["essays"]["alder"] == "Fine work"
    assert data["cost"]["essay_costs"]["alder"]["total_cost"] is None


def test_half_a_surrogate_pair_costs_no_reply(botwell, server):
    on_first_answers(server, choice("Fine \ud83d work"))
    assert botwell(*THREE).data["essays"]["alder"] == "Fine ? work"


@pytest.mark.parametrize(("is_byok", "total"), [(True, 0.021), (False, 0.001)])
def test_upstream_cost_counts_only_with_the_users_own_provider_key(botwell, server, is_byok, total):
    usage = {"cost": 0.001, "is_byok": is_byok, "cost_details": {"upstream_inference_cost": 0.02}}
    on_first_answers(server, Reply(choice("Fine").body | {"usage": usage}))
    assert botwell(*THREE).data["cost"]["essay_costs"]["alder"]["total_cost"] == pytest.approx(total)


def test_refused_parameters_are_renamed_or_dropped_once(botwell, other_server):
    def strict(asked):
        for field in ("max_tokens", "temperature"):
            if field in asked.body:
                return Reply({"error": {"param": field, "message": "send max_completion_tokens"}}, 400)
        return None

    other_server.script = strict
    write_panel(*({"model_id": name, "params": {"temperature": 0}} for name in ("alder", "birch")))
    run = botwell("--base-url", other_server.url)
    assert len(other_server.calls(name="alder")) == 3 + 2
    assert "refused `temperature`" in run.said


def test_a_limit_beyond_the_servers_context_is_lowered(botwell, other_server):
    full = Reply(
        {"object": "error", "message": "context length is 4096; 8000 in the completion", "code": 400}, 400
    )
    other_server.script = lambda asked: asked.body["max_tokens"] > 3000 and full
    assert len(botwell("--base-url", other_server.url, *THREE).grades) == 6


def test_a_base_url_without_v1_is_explained_and_not_retried(botwell, other_server):
    run = botwell("--base-url", other_server.url.removesuffix("/v1"), *THREE, status=2)
    assert "end in /v1" in run.said
    assert len(other_server.asked) == 3


def test_a_server_that_is_down_fails_clearly(botwell, other_server):
    other_server.shutdown()
    other_server.server_close()
    assert "cannot connect to" in botwell("--base-url", other_server.url, *THREE, status=1).said


def test_one_model_behind_two_names_is_pointed_out(botwell, other_server):
    def careless(asked):
        reply = other_server.answer(asked)
        return Reply(reply.body | {"model": "loaded"})

    other_server.script = careless
    run = botwell("--base-url", other_server.url, *THREE)
    assert "answered by the same model, loaded" in run.said


def test_without_the_catalogue_a_run_goes_on_by_id(botwell, server):
    listed, server.catalog = server.catalog, "down"
    server.script = lambda asked: Reply({"choices": [{"message": {"content": server.text(asked)}}]})
    run = botwell("--models", *(model["id"] for model in itertools.islice(listed, 3)))
    assert "Cannot fetch" in run.err
    assert run.data["cost"]["total_cost"] is None


def test_more_room_that_failed_in_passing_is_tried_on_resume(botwell, server):
    on_first_answers(server, choice("The beginning of", "length"), *[error(502)] * 3)
    assert "try the failed calls again" in botwell(*THREE).err
    assert len(botwell("resume").grades) == 6
    assert not any("The beginning of" in asked.prompt for asked in server.asked)


def test_resume_buys_neither_a_hopeless_call_nor_a_graded_answer_again(botwell, server):
    def script(asked):
        is_tight = asked.kind == "essay" and asked.body["max_tokens"] == 300
        return is_tight and choice(None if asked.name == "alder" else "The beginning of", "length")

    server.script = script
    assert "try the failed calls again" not in botwell(*THREE, "--max-tokens", 300).err
    server.asked.clear()
    botwell("resume")
    assert not server.asked
    assert len(botwell("resume", "--max-tokens", 900).grades) == 6
    assert [asked.name for asked in server.calls("essay")] == ["alder"]


def test_tokens_without_a_finish_reason_are_not_free(botwell, server):
    usage = {"prompt_tokens": 0, "completion_tokens": 15_000}
    on_first_answers(server, Reply(choice("", None).body | {"usage": usage}))
    assert botwell(*THREE).data["cost"]["total_cost"] > 0.03


def test_a_long_wait_lets_the_others_finish_and_exits_resumably(botwell, server):
    on_first_answers(server, error(429, headers={"Retry-After": 1200}))
    run = botwell(*FOUR, status=3)
    assert "20 minutes for alder" in run.err
    assert len(run.grades) >= 6


def test_a_reply_cut_at_a_lowered_limit_is_not_bought_twice(botwell, other_server):
    full = error(400, "the context length cannot hold max_tokens")
    cut = choice("Grade: B", "length")
    other_server.script = lambda asked: full if asked.body["max_tokens"] > 4000 else cut
    botwell("--base-url", other_server.url, *THREE)
    assert [asked.body["max_tokens"] for asked in other_server.calls("essay", "alder")] == [8000, 4000]
