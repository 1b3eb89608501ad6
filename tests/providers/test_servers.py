"""What vendors' and local servers' own words mean. The shapes come from their SDKs, manuals and users' reports."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botwell.providers.apis import CHAT, read_response
from botwell.providers.base import Request
from botwell.providers.connections import Response, Server
from botwell.providers.faults import find_error
from botwell.providers.local import answer_in
from botwell.providers.servers import connect
from botwell.record import OPENROUTER, Key, Message, Model, Price
from tests.driver import THREE, write_panel
from tests.standin import Reply, error

PRICE = Price(1e-7, 2e-6)


def request_to(model, prompt="Why?", limit=8000, **more):
    return Request(Key("essay", model.name), model, (Message("user", prompt),), limit, 30, **more)


def ask(server, script, **more):
    server.script = script if callable(script) else lambda asked: script
    model = Model("alder", "alder", server.url, price=PRICE)
    return connect([model])["alder"].ask(request_to(model, **more))


def failing(status, message="", headers=None, **fields):
    return Reply({"error": {"message": message, **fields}}, status, headers or {})


def gemini(status, message, *details):
    return Reply([{"error": {"code": status, "message": message, "details": list(details)}}], status)


def ending(finish, content="Half of it", written=8000, **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish}
    return Reply({"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": written}})


MEANINGS = [
    (
        "spent",
        failing(429, "You have no credits", type="insufficient_quota", code="credit_balance_exhausted"),
    ),
    ("spent", failing(422, "Budget has been exceeded! Max budget: 1", type="budget_exceeded", code="422")),
    (
        "spent",
        failing(400, "Your credit balance is too low to access the API.", type="invalid_request_error"),
    ),
    ("spent", gemini(429, "Quota exceeded", {"violations": [{"quotaId": "RequestsPerDayPerProject"}]})),
    ("busy", gemini(429, "Check your plan and billing", {"violations": [{"quotaId": "RequestsPerMinute"}]})),
    ("busy", failing(429, "On tokens per minute: Limit 8000, Used 7000, Requested 4210.")),
    ("busy", failing(404, "No provider just now", availability={"retryable": True})),
    ("gone", failing(404, "Retired", availability={"retryable": False})),
    ("down", failing(503, "Loading model", type="unavailable_error", code=503)),
    ("down", Reply(b"<html>Web server is down</html>", 521)),
    ("bad_key", gemini(400, "API key not valid. Please pass a valid API key.")),
    ("rejected", error(403, "Your input was flagged", reasons=["violence"])),
    ("rejected", failing(400, "The prompt was filtered", code="content_filter", param="prompt")),
    ("too_long", failing(400, "The request exceeds the context size", type="exceed_context_size_error")),
    ("refused", error(403, "The model declined", error_type="refusal")),
]


@pytest.mark.parametrize(("kind", "reply"), MEANINGS)
def test_an_error_has_its_meaning_and_costs_nothing(other_server, kind, reply):
    call = ask(other_server, reply).call
    assert (call.error.kind, call.cost, call.possibly_billed) == (kind, 0, False)
    assert len(other_server.asked) == 1


@pytest.mark.parametrize("reply", [reply for kind, reply in MEANINGS if kind == "spent"])
def test_a_vendors_spent_credit_stops_the_run_resumably(botwell, other_server, reply):
    other_server.script = lambda asked: asked.kind == "review" and reply
    assert "botwell resume" in botwell("--base-url", other_server.url, *THREE, status=3).err
    assert len(other_server.calls("review")) == 1


@pytest.mark.parametrize("reply", [reply for kind, reply in MEANINGS if kind in ("busy", "down")])
def test_a_model_that_is_away_for_a_moment_loses_nothing(botwell, other_server, reply):
    other_server.script = lambda asked: len(other_server.asked) == 1 and reply
    assert len(botwell("--base-url", other_server.url, *THREE).grades) == 6


@pytest.mark.parametrize(
    ("seconds", "reply"),
    [
        (39, gemini(429, "Slow down", {"@type": "Help"}, {"retryDelay": "39s"})),
        (62.5, failing(429, "Please try again in 1m2.5s. Need more?")),
        (0.02, failing(429, "Please try again in 20ms.")),
        (6, failing(429, "Please retry after 6 seconds.")),
        (7, failing(429, "Please try again in 20ms.", {"Retry-After": 7})),
        (None, failing(429, "Slow down", {"X-RateLimit-Reset": 30})),
    ],
)
def test_the_wait_is_read_wherever_the_server_puts_it(other_server, seconds, reply):
    assert ask(other_server, reply).retry_after == seconds


TOO_LARGE = [
    failing(400, "max_tokens=8000 cannot be greater than max_model_len=4096", param="max_tokens"),
    failing(400, "The maximum context length is 8192 tokens. However, you requested 8000 output tokens"),
    failing(400, "'max_tokens' or 'max_completion_tokens' is too large: 8000.", param="max_tokens"),
    failing(413, "Request too large (TPM): Limit 8000, Requested 8210", code="rate_limit_exceeded"),
    failing(429, "Request too large on tokens per min: Limit 3000, Requested 8210."),
    failing(400, "max_tokens: 8000 > 4096, which is the maximum allowed number of output tokens"),
    failing(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 2048]"),
]


@pytest.mark.parametrize("reply", TOO_LARGE)
def test_a_limit_that_is_too_large_is_lowered_and_recorded(other_server, reply):
    call = ask(other_server, lambda asked: asked.body["max_tokens"] > 2048 and reply).call
    assert call.error is None
    assert call.max_tokens == other_server.asked[-1].body["max_tokens"] == 2000


def test_a_lowered_limit_is_remembered_for_prompts_that_are_no_shorter(other_server):
    other_server.script = lambda asked: asked.body["max_tokens"] + len(asked.prompt) > 8192 and TOO_LARGE[1]
    model = Model("alder", "alder", other_server.url)
    provider = connect([model])["alder"]
    calls = [provider.ask(request_to(model, "x" * size)).call for size in (9000, 1000, 2000, 100)]
    assert calls[0].error.kind == "too_long"
    assert [asked.body["max_tokens"] for asked in other_server.asked[-4:]] == [8000, 4000, 4000, 8000]


UNKNOWN_SEED = {"type": "extra_forbidden", "loc": ["body", "seed"], "msg": "Extra inputs are not permitted"}


@pytest.mark.parametrize(
    "reply",
    [
        gemini(400, 'Invalid JSON payload received. Unknown name "seed": Cannot find field.'),
        Reply({"object": "error", "message": {"detail": [UNKNOWN_SEED]}}, 422),
        Reply({"detail": [UNKNOWN_SEED]}, 422),
    ],
)
def test_a_refused_seed_is_dropped_once_and_noted(botwell, other_server, reply):
    other_server.script = lambda asked: "seed" in asked.body and reply
    run = botwell("--base-url", other_server.url, *THREE, "--seed", 1)
    assert len(run.grades) == 6
    assert "refused `seed`" in run.said
    assert sum("seed" in asked.body for asked in other_server.asked) == 3


def test_a_request_that_an_error_echoes_is_neither_stored_nor_read(other_server):
    echoed = {"message": "a customer's words", "type": "insufficient_quota"}
    failure = ask(other_server, Reply({"detail": [UNKNOWN_SEED | {"input": echoed}]}, 422)).call.error
    assert (failure.kind, failure.message) == ("rejected", "body: seed: Extra inputs are not permitted")


def test_a_field_that_an_unrelated_error_mentions_is_not_lost_for_good(other_server):
    other_server.script = lambda asked: asked.prompt == "Bad" and failing(400, "Bad role in {'seed': 1}")
    model = Model("alder", "alder", other_server.url)
    provider = connect([model])["alder"]
    calls = [provider.ask(request_to(model, prompt, params={"seed": 1})).call for prompt in ("Bad", "Good")]
    assert other_server.asked[-1].body["seed"] == 1
    assert not calls[1].notes


@pytest.mark.parametrize("is_review", [True, False])
def test_a_refused_effort_is_dropped_from_reviews_alone(other_server, is_review):
    def script(asked):
        return "reasoning_effort" in asked.body and failing(400, "Unsupported", param="reasoning_effort")

    call = ask(other_server, script, params={"reasoning_effort": "none"}, wants_grade=is_review).call
    assert (call.error is None) == is_review


@pytest.mark.parametrize("finish", ["insufficient_system_resource", "aborted", "abort"])
def test_a_reply_that_the_server_broke_off_is_a_failure_that_may_cost(other_server, finish):
    call = ask(other_server, ending(finish)).call
    assert call.error.kind == "transient"
    assert call.cost > 0


@pytest.mark.parametrize("finish", ["model_length", "repetition", "length"])
def test_a_reply_that_the_server_cut_short_is_marked_and_not_bought_again(botwell, other_server, finish):
    cut = ending(finish, written=23)
    other_server.script = lambda asked: (asked.kind, asked.name) == ("essay", "alder") and cut
    run = botwell("--base-url", other_server.url, *THREE)
    assert len(other_server.calls("essay", "alder")) == 1
    assert "as they stood: alder (1)" in run.said
    assert ("context was full" in run.said) == (finish != "repetition")
    assert "cut off early" in run.said
    assert "by the token limit" not in run.said


def test_a_reply_cut_by_a_full_context_is_asked_again_once_the_server_is_mended(botwell, other_server):
    other_server.script = lambda asked: asked.kind == "essay" and ending("length", written=23)
    botwell("--base-url", other_server.url, *THREE)
    other_server.script = lambda asked: None
    assert "cut off" not in botwell("--base-url", other_server.url, *THREE).out


@pytest.mark.parametrize(
    ("kind", "script"),
    [
        ("overthought", ending("length", None)),
        ("rejected", ending("length", "<think>Well", written=23)),
        ("rejected", ending("model_length", None)),
        (
            "rejected",
            lambda asked: TOO_LARGE[0] if asked.body["max_tokens"] > 500 else ending("length", None),
        ),
    ],
)
def test_a_model_is_blamed_only_where_it_had_its_whole_limit(other_server, kind, script):
    assert ask(other_server, script).call.error.kind == kind


def test_a_reply_a_few_tokens_short_of_its_limit_is_no_full_context(other_server):
    assert ask(other_server, ending("length", written=7998)).call.finish_reason == "length"


@pytest.mark.parametrize("lead", [None, "Let me look."])
def test_calls_of_tools_are_the_answer(other_server, lead):
    tools = [
        {"function": {"name": "weather", "arguments": given}} for given in ('{"in": "Köln"}', {"in": "Ulm"})
    ]
    call = ask(other_server, ending("tool_calls", lead, tool_calls=tools)).call
    assert call.error is None
    assert call.message.text.split("\n\n") == [
        *filter(None, [lead]),
        'weather({"in": "Köln"})',
        'weather({"in": "Ulm"})',
    ]


@pytest.mark.parametrize(("total", "output"), [(1110, 1010), (110, 10), (None, 10), (0, 10)])
def test_thinking_that_is_counted_in_the_total_alone_is_paid_for(other_server, total, output):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": total}
    call = ask(other_server, Reply(ending("stop").body | {"usage": usage})).call
    assert call.output_tokens == output
    assert call.cost == pytest.approx(100 * 1e-7 + output * 2e-6)


def test_hidden_thinking_counts_against_the_budget(botwell, other_server):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 1110}
    other_server.script = lambda asked: Reply(other_server.answer(asked).body | {"usage": usage})
    pricing = {"prompt": 0, "completion": 0.0001}
    write_panel(*({"model_id": name, "pricing": pricing} for name in ("alder", "birch", "cedar")))
    botwell("--base-url", other_server.url, "--budget", 0.9, "--max-tokens", 1024, status=3)
    assert 0 < len(other_server.asked) * 0.101 <= 0.9


@pytest.mark.parametrize(
    ("own_time", "seconds"),
    [({"timings": {"prompt_ms": 250, "predicted_ms": 1000}}, 1.25), ({}, 60)],
)
def test_latency_leaves_out_the_loading_of_the_model(own_time, seconds):
    data = ending("stop").body | own_time
    response = Response(200, {}, json.dumps(data), seconds=60)
    assert read_response(request_to(Model("alder")), CHAT, 8000, response, data, None).latency == seconds


def test_a_server_that_wants_a_key_names_the_flag(botwell, other_server):
    other_server.key = "a-key-of-its-own"
    said = botwell("--base-url", other_server.url, *THREE, status=2).said
    assert "--api-key-env" in said
    assert "Check the key" not in said


@pytest.mark.parametrize(
    ("change", "own", "sent"),
    [
        ({}, {}, {"max_price": {"prompt": 0.101, "completion": 2.02}}),
        (
            {"top_price": Price(3e-7, 4e-6, 0.005)},
            {},
            {"max_price": {"prompt": 0.303, "completion": 4.04, "request": 0.00505}},
        ),
        (
            {},
            {"sort": "price", "max_price": {"prompt": 9, "completion": "1", "image": 2}},
            {"sort": "price", "max_price": {"prompt": 0.101, "completion": 1, "image": 2}},
        ),
        ({"price": None}, {}, {}),
    ],
)
def test_a_capped_request_bounds_the_providers_price(botwell, server, change, own, sent):
    model = replace(Model("alder", "zenith/alder", OPENROUTER, price=PRICE), **change)
    for capped in (True, False):
        connect([model])["alder"].ask(
            request_to(model, params={"provider": own}, capped=capped, privacy="any")
        )
    assert [asked.body["provider"] for asked in server.asked] == [sent, own]


def test_other_servers_get_no_price_cap(other_server):
    ask(other_server, None, capped=True)
    assert set(other_server.asked[0].body) == {"model", "messages", "max_tokens"}


@pytest.mark.parametrize(
    ("written", "prompt", "answer"),
    [
        ("[THINK]Hmm.[/THINK]Blue.</s>", "[INST]Why?[/INST]", "Blue."),
        (
            "<|channel|>analysis<|message|>Hmm.<|end|><|start|>assistant<|channel|>final<|message|>Blue.<|return|>",
            "<|start|>user<|message|>Why?<|end|><|start|>assistant",
            "Blue.",
        ),
        ("Hmm.\n</think>\nBlue.</s>", "Why?\nAssistant:\n<think>\n", "Blue."),
        ("Hmm, and", "Why?\nAssistant:\n<think>\n", ""),
        ("Blue.</s>", "Why?\nAssistant:\n<think>\n\n</think>\n\n", "Blue."),
    ],
)
def test_thinking_between_special_tokens_is_cut_out(written, prompt, answer):
    special = ["[THINK]", "[/THINK]", "</s>", "<think>", "</think>", "<|channel|>", "<|message|>", "<|end|>"]
    assert answer_in(written, prompt, "Why?", special) == answer


FIELDS = st.sampled_from(
    "error message detail details loc msg code type metadata headers Retry-After retryDelay violations quotaId "  # noqa: SIM905
    "availability choices content tool_calls function name arguments usage total_tokens prompt_tokens timings "
    "finish_reason".split()
)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=12),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=4),
    max_leaves=12,
)
FILLED = st.dictionaries(FIELDS, ANY_JSON, max_size=5)
BODIES = (
    ANY_JSON
    | FILLED.map(lambda fields: {"error": fields})
    | FILLED.map(lambda fields: {"choices": [fields | {"message": fields}], "usage": fields})
)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(BODIES, st.sampled_from([200, 400, 422, 429, 503]))
def test_any_json_is_an_answer_or_a_failure(body, status):
    response = Response(status, {}, json.dumps(body), seconds=1)
    found = find_error(response, body)
    failure = found and found.as_failure(Server("http://127.0.0.1:9/v1"))
    call = read_response(request_to(Model("alder", price=PRICE)), CHAT, 8000, response, body, failure)
    assert call.error or (status == 200 and call.text.strip())
    assert not found or found.wait is None or found.wait >= 0
