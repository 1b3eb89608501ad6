"""OpenAI's Responses and Anthropic's Messages: what they are sent, what is made of their replies, and the fallback."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

import pytest
from anthropic.types.message_create_params import MessageCreateParams
from openai.types.chat.completion_create_params import CompletionCreateParams
from openai.types.responses.response_create_params import ResponseCreateParams

from botwell.models.catalog import Catalog
from botwell.models.vendors import vendor_model
from botwell.providers.apis import api_for
from botwell.providers.servers import connect
from botwell.record import Attachment, Message, OutputSchema, Price, Tool, ToolCall, ToolChoice
from tests.providers.test_servers import failing, request_to
from tests.standin import Reply, StandIn, entry
from tests.vendor_standin import REASONING, THINKING, VendorStandIn, fits

SDK_TYPES = {
    "/responses": ResponseCreateParams,
    "/messages": MessageCreateParams,
    "/chat/completions": CompletionCreateParams,
}
PATHS = {"openai": "/responses", "azure": "/responses", "anthropic": "/messages"}
BOTH = pytest.mark.parametrize("vendor", ["openai", "anthropic"])
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "additionalProperties": False}
FIND = Tool("find", "Finds a city.", SCHEMA, strict=True)
IMAGE, PDF = (
    Attachment(hashlib.sha256(b"abc").hexdigest(), media_type, source=b"abc")
    for media_type in ("image/png", "application/pdf")
)
LOGGED = (
    Message("system", "Be brief. " * 500),
    Message("user", "Where?"),
    Message("assistant", "", (ToolCall("find", '{"city": "Oslo"}', "a.1"), ToolCall("find", "{", "a.2"))),
    Message("tool", "Norway", tool_call_id="a.1"),
    Message("tool", "", tool_call_id="a.2"),
    Message("user", "And this?", attachments=(IMAGE, PDF)),
)
CHAT_PARAMS = {
    "seed": 1,
    "max_completion_tokens": 900,
    "reasoning_effort": "low",
    "parallel_tool_calls": False,
    "tools": [FIND.as_chat()],
    "tool_choice": "required",
    "response_format": {"type": "json_object"},
}
REQUESTS = {
    "plain": {},
    "effort": {"effort": "max"},
    "no thinking": {"effort": "none"},
    "stream": {"stream": True},
    "tools": {"tools": (FIND, Tool("now")), "tool_choice": ToolChoice("required", "find")},
    "no tool": {"tools": (FIND,), "tool_choice": ToolChoice("none")},
    "schema": {"output_schema": OutputSchema(SCHEMA, strict=True), "effort": "low"},
    "any JSON": {"output_schema": OutputSchema()},
    "log": {"messages": LOGGED, "tools": (FIND,), "shared_until": ((0, 5000), (3, 6))},
    "params": {"params": CHAT_PARAMS},
    "chat's own params": {"params": {"stop": "END", "frequency_penalty": 1}},
}


def serving(server, monkeypatch):
    for vendor in PATHS:
        monkeypatch.setenv(f"{vendor.upper()}_BASE_URL", server.url)
        monkeypatch.setenv(f"{vendor.upper()}_API_KEY", f"key-of-{vendor}")
    server.key = None
    return server


@pytest.fixture
def vendors(monkeypatch):
    with VendorStandIn() as running:
        yield serving(running, monkeypatch)


def request(vendor, **fields):
    model = replace(vendor_model(f"alder@{vendor}"), price=Price(1e-6, 2e-6, 0, 1e-7, 1.25e-6))
    return replace(request_to(model), **fields)


def request_body(asked):
    return api_for(asked).encode(asked)


def ask(vendor, times=1, **fields):
    asked = request(vendor, **fields)
    provider = connect([asked.model])[asked.model.name]
    return [provider.ask(asked).call for _ in range(times)][-1]


def paths(server):
    return [path for path, _ in server.received]


@BOTH
@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_is_of_the_sdks_type(vendor, name):
    asked = request(vendor, **REQUESTS[name])
    assert fits(request_body(asked), SDK_TYPES[api_for(asked).PATH])


@BOTH
@pytest.mark.parametrize("wrong", [{"seed": 1}, {"model": None}, {"tools": [FIND.as_chat()]}])
def test_that_check_can_fail(vendor, wrong):
    assert not fits(request_body(request(vendor)) | wrong, SDK_TYPES[PATHS[vendor]])


@pytest.mark.parametrize("vendor", PATHS)
def test_the_vendors_own_api_is_called_at_a_moved_address(vendors, vendor):
    call = ask(vendor)
    assert (call.path, call.finish_reason, call.error) == (PATHS[vendor], "stop", None)
    assert vendors.received == [(PATHS[vendor], request_body(request(vendor)))]


def test_anthropic_gets_its_headers(vendors):
    ask("anthropic")
    wanted = {"x-api-key": "key-of-anthropic", "anthropic-version": "2023-06-01"}
    assert vendors.asked[0].headers.items() >= wanted.items()


def test_openai_is_told_not_to_keep_the_reply():
    assert request_body(request("openai"))["store"] is False


@BOTH
def test_only_a_strict_tool_is_sent_as_one(vendor):
    tools = request_body(request(vendor, **REQUESTS["tools"]))["tools"]
    assert [tool.get("strict") for tool in tools] == [True, False if vendor == "openai" else None]


def test_anthropic_gets_cache_marks_where_openings_end():
    body = request_body(request("anthropic", **REQUESTS["log"]))
    blocks = [*body["system"], *(block for turn in body["messages"] for block in turn["content"])]
    marked = [block.get("text") or block["content"] for block in blocks if "cache_control" in block]
    assert marked == [LOGGED[0].content, "Norway"]


def test_anthropic_gets_a_turns_results_and_attachments_in_one_turn():
    turns = request_body(request("anthropic", **REQUESTS["log"]))["messages"]
    assert [[block["type"] for block in turn["content"]] for turn in turns] == [
        ["text"],
        ["tool_use", "tool_use"],
        ["tool_result", "tool_result", "text", "image", "document"],
    ]


def test_a_schema_that_anthropic_would_refuse_is_asked_for_in_words():
    schema = OutputSchema({"type": "object", "required": ["city"]})
    body = request_body(request("anthropic", output_schema=schema))
    assert (body["system"][0]["text"], body.get("output_config")) == (schema.instruction, None)


@pytest.mark.parametrize(
    ("vendor", "body"),
    [
        (
            "anthropic",
            {"content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn"}
            | {
                "usage": {
                    "input_tokens": 100,
                    "cache_read_input_tokens": 1000,
                    "cache_creation_input_tokens": 400,
                    "output_tokens": 50,
                }
            },
        ),
        (
            "openai",
            {"output": [{"type": "message", "content": [{"text": "Hi"}]}], "status": "completed"}
            | {
                "usage": {
                    "input_tokens": 1500,
                    "input_tokens_details": {"cached_tokens": 1000, "cache_write_tokens": 400},
                    "output_tokens": 50,
                }
            },
        ),
    ],
)
def test_cached_tokens_are_input_at_their_own_prices(vendors, vendor, body):
    vendors.script = lambda asked: Reply(body)
    call = ask(vendor)
    assert (call.input_tokens, call.cost) == (1500, pytest.approx((100 + 100 + 500 + 100) * 1e-6))


@BOTH
@pytest.mark.parametrize("stream", [False, True])
def test_a_reply_at_its_limit_is_cut_off(vendors, vendor, stream):
    vendors.script = lambda asked: vendors.answer(asked, "Half", finish="length", completion_tokens=8000)
    assert ask(vendor, stream=stream).finish_reason == "length"


@pytest.mark.parametrize(
    ("vendor", "body", "kind"),
    [
        ("anthropic", {"content": [], "stop_reason": "refusal"}, "refused"),
        ("anthropic", {"content": [THINKING], "stop_reason": "max_tokens"}, "overthought"),
        ("openai", {"output": [{"type": "message", "content": [{"refusal": "No."}]}]}, "refused"),
        ("openai", {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}, "refused"),
        ("openai", {"status": "incomplete", "output": [REASONING]}, "overthought"),
        ("openai", {"status": "failed", "error": {"code": "server_error", "message": "Oh."}}, "transient"),
    ],
)
def test_a_reply_that_is_no_answer_says_why(vendors, vendor, body, kind):
    vendors.script = lambda asked: Reply(body)
    assert ask(vendor).error.kind == kind


@BOTH
@pytest.mark.parametrize(
    "refusal",
    [
        Reply(b"<html>Not Found</html>", 404),
        Reply({"detail": "Method Not Allowed"}, 405),
        Reply({"error": "Unexpected endpoint or method"}),
        failing(
            400, "Azure OpenAI Responses API is enabled only for api-version 2025-03-01-preview and later"
        ),
        failing(401, "Missing scopes: api.responses.write"),
    ],
)
def test_a_proxy_without_the_api_gets_chat_completions_from_then_on(vendors, vendor, refusal):
    vendors.script = lambda asked: paths(vendors)[-1] == PATHS[vendor] and refusal
    call = ask(vendor, times=2)
    assert paths(vendors) == [PATHS[vendor], "/chat/completions", "/chat/completions"]
    assert (call.error, call.path, len(call.notes)) == (None, "/chat/completions", 1)


@BOTH
@pytest.mark.parametrize(
    "reply",
    [
        failing(500),
        failing(429),
        failing(400, "Bad request"),
        failing(401, "Wrong key"),
        Reply(b"garbled"),
        Reply(raw=lambda socket: None),
    ],
)
def test_no_other_failure_is_sent_again_through_another_api(vendors, vendor, reply):
    vendors.script = lambda asked: reply
    assert ask(vendor).error
    assert paths(vendors) == [PATHS[vendor]]


def test_a_model_that_has_replied_keeps_its_api(vendors):
    vendors.script = lambda asked: len(vendors.asked) > 1 and failing(404)
    ask("openai", times=2)
    assert paths(vendors) == ["/responses"] * 2


def test_an_unknown_model_is_not_taken_for_a_missing_api(vendors):
    vendors.script = lambda asked: len(vendors.asked) <= 2 and failing(404, "No such model")
    assert ask("openai", times=2).path == "/responses"


def test_a_reply_in_the_form_of_chat_completions_is_not_bought_twice(vendors, monkeypatch):
    monkeypatch.setattr(VendorStandIn, "as_sent", StandIn.as_sent)
    assert ask("anthropic", times=2).error is None
    assert paths(vendors) == ["/messages", "/chat/completions"]


def test_each_effort_is_really_sent_to_anthropic(botwell, vendors):
    botwell("--models", "alder@anthropic", "--judges", "elm", "--effort", "none", "low", "high")
    sent = [(a.body["thinking"]["type"], a.body.get("output_config")) for a in vendors.calls("essay")]
    wanted = [("adaptive", {"effort": "high"}), ("adaptive", {"effort": "low"}), ("disabled", None)]
    assert sorted(sent, key=str) == wanted


@pytest.mark.parametrize(("vendor", "thought"), [("openai", REASONING), ("anthropic", THINKING)])
@pytest.mark.parametrize("flags", [(), ("--stream",)])
def test_tools_work_with_thinking_which_is_sent_back_unchanged(botwell, vendors, vendor, thought, flags):
    Path("tools.py").write_text('def find(city: str):\n    """Finds a city."""\n    return "Norway"\n')
    Path("prompts.csv").write_text("prompt\nWhere is Oslo?\n")
    models = ("--models", f"alder@{vendor}", "--judges", "elm", "--effort", "high")
    botwell(*models, "--prompts", "prompts.csv", "--tools", "tools.py", *flags)
    bodies = [body for _, body in vendors.received]
    assert [fits(body, SDK_TYPES[PATHS[vendor]]) for body in bodies] == [True] * 3
    assert all('{"effort": "high"}' in json.dumps(body) for body in bodies)
    assert json.dumps(thought) in json.dumps(bodies[-1])
    assert "Norway" in json.dumps(bodies[-1])


def test_verification_tries_tools_with_thinking_whatever_the_catalogue_says(botwell, server, vendors):
    takes_tools = {"architecture": {"input_modalities": ["text"]}, "supported_parameters": ["tools"]}
    server.catalog.append(
        entry("openai/oak", reasoning={"supported_efforts": ["none", "high"]}, **takes_tools)
    )
    vendors.script = lambda a: (
        "tools" in a.body and a.body["reasoning"]["effort"] == "high" and failing(400, "No.")
    )
    Path("prompts.jsonl").write_text(
        json.dumps({"messages": [{"role": "user", "content": "Oslo?"}], "tools": [FIND.as_chat()]})
    )
    models = ("--models", "oak@openai", "alder", "birch", "--judges", "elm")
    botwell(*models, "--prompts", "prompts.jsonl", "--effort", "none", "high", status=None)
    assert [asked.kind for asked in vendors.asked] == ["verify"]


def test_verification_tries_the_schema_that_every_question_has(botwell, vendors):
    vendors.script = lambda asked: "text" in asked.body and failing(400, "No such format.")
    form = OutputSchema(SCHEMA).as_chat()
    Path("log.jsonl").write_text(json.dumps({"messages": [LOGGED[1].as_chat()], "response_format": form}))
    botwell(
        "--models", "oak@openai", "alder", "birch", "--judges", "elm", "--prompts", "log.jsonl", status=None
    )
    assert [asked.kind for asked in vendors.asked] == ["verify"]


@pytest.mark.parametrize("model", ["alder@openai", "alder@anthropic", "alder@groq"])
def test_a_logged_tool_stays_strict(botwell, vendors, monkeypatch, model):
    monkeypatch.setenv("GROQ_BASE_URL", vendors.url)
    monkeypatch.setenv("GROQ_API_KEY", "key-of-groq")
    Path("log.jsonl").write_text(
        json.dumps({"messages": [{"role": "user", "content": "Oslo?"}], "tools": [FIND.as_chat()]})
    )
    botwell("--models", model, "--judges", "elm", "--prompts", "log.jsonl")
    assert '"strict": true' in json.dumps(vendors.received[-1][1]["tools"])


def test_mistral_gets_a_pdf_and_a_seed_in_its_own_form():
    body = request_body(request("mistral", messages=LOGGED[-1:], params={"seed": 7}))
    assert body["messages"][0]["content"][-1] == {"type": "document_url", "document_url": PDF.data_url()}
    assert (body["random_seed"], body.get("seed")) == (7, None)


def test_deepseeks_own_id_has_its_own_price_for_the_newest_of_that_family():
    ids = ("v4-flash", "v4.1-flash-1017", "v4.1-flash-vision-exp", "v4-pro")
    catalog = Catalog(entry(f"deepseek/deepseek-{name}", created=number) for number, name in enumerate(ids))
    model = vendor_model("deepseek-flash@deepseek")
    assert catalog.entry_for(model)["model_id"] == "deepseek/deepseek-v4.1-flash-1017"
    hosts = [{"provider_name": "DeepSeek", "pricing": {"prompt": "0.0000003", "completion": "0.0000012"}}]
    assert catalog.describe(model, hosts).price == Price(3e-7, 1.2e-6)


def test_pick_runs_deepseeks_own_id(botwell, server, vendors, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_BASE_URL", vendors.url)
    monkeypatch.setenv("DEEPSEEK_API_KEY", "key-of-deepseek")
    server.catalog.append(listed := entry("deepseek/deepseek-v4.1-flash-1017"))
    server.hosts[listed["id"]] = [{"provider_name": "DeepSeek", "pricing": listed["pricing"]}]
    botwell(
        "pick",
        "We answer billing questions",
        "--models",
        "deepseek-flash@deepseek",
        "alder",
        "birch",
        "--dry-run",
    )
