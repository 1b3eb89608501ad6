"""Vendors' own keys, headers and queries, and what the catalogue can say of a vendor's model."""

from dataclasses import replace

import pytest

from botwell.errors import InputError
from botwell.models.catalog import Catalog
from botwell.models.efforts import grading_effort
from botwell.models.environment import check_base_url, check_headers
from botwell.models.vendors import vendor_model
from botwell.providers.chat_completions import effort_fields
from botwell.providers.servers import address, connect, may_charge
from botwell.record import Model, Price
from tests.driver import THREE
from tests.providers.test_servers import request_to
from tests.standin import KEY, Reply, entry

SECRET = "0123456789abcdef/0123456789+abcdef"


def call(model):
    return connect([model])[model.name].ask(request_to(model)).call


@pytest.mark.parametrize(
    ("typed", "model_id", "url", "key"),
    [
        ("gpt-5@OpenAI", "gpt-5", "https://api.openai.com/v1", "OPENAI_API_KEY"),
        ("openai/gpt-oss-20b@groq", "openai/gpt-oss-20b", "https://api.groq.com/openai/v1", "GROQ_API_KEY"),
        ("qwen3:14b@ollama", "qwen3:14b", "http://localhost:11434/v1", None),
    ],
)
def test_a_vendor_has_its_own_address_and_key(monkeypatch, typed, model_id, url, key):
    monkeypatch.delenv(f"{typed.rpartition('@')[2].upper()}_BASE_URL")  # no call is made
    model = vendor_model(typed)
    assert (model.model_id, address(model), model.api_key_env) == (model_id, url, key)


@pytest.mark.parametrize(
    "typed",
    ["openai", "org/model@main", "claude@20240620", "qwen3@q4_k_m", "@cf/meta/llama", "a/b@preset/mine"],
)
def test_an_ordinary_id_names_no_vendor(typed):
    assert vendor_model(typed) is None


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("gpt-5@opnai", "'gpt-5@openai'"),
        ("flash@google", "'flash@gemini'"),
        ("@openai", "before the @"),
        ("mine@azure", "Set AZURE_BASE_URL"),
    ],
)
def test_a_near_miss_says_what_to_write(monkeypatch, typed, advice):
    monkeypatch.delenv("AZURE_BASE_URL")
    with pytest.raises(InputError, match=advice):
        vendor_model(typed)


def test_a_maker_has_one_name_on_every_route():
    models = [Model("", "~google/flash"), vendor_model("flash@gemini"), vendor_model("llama@groq")]
    models.append(Model("", "org/tuned", "http://127.0.0.1:9/v1"))
    assert [model.maker for model in models] == ["google", "google", "", "org"]


def test_each_key_goes_to_its_own_vendor_alone(botwell, other_server, monkeypatch):
    for vendor in ("OPENAI", "MISTRAL", "OLLAMA"):
        monkeypatch.setenv(f"{vendor}_BASE_URL", other_server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "first")
    monkeypatch.setenv("MISTRAL_API_KEY", "second")
    models = [vendor_model(typed) for typed in ("a@openai", "b@mistral", "c@ollama")]
    providers = connect(models)
    for model in models:
        providers[model.name].ask(request_to(model))
    sent = {asked.model: asked.headers.get("Authorization") for asked in other_server.asked}
    assert sent == {"a": "Bearer first", "b": "Bearer second", "c": None}
    assert list(map(may_charge, models)) == [True, True, False]


def test_a_vendor_without_its_key_gets_no_other(botwell):
    with pytest.raises(InputError, match="OPENAI_API_KEY, which is not set"):
        connect([vendor_model("a@openai")])
    with pytest.raises(InputError, match="OpenRouter alone"):
        connect([Model("a", "a", "http://127.0.0.1:9/v1", headers={"api-key": "$OPENROUTER_API_KEY"})])


def test_with_a_vendors_key_alone_the_message_shows_that_way(botwell, monkeypatch):
    monkeypatch.delenv("OPENROUTER_API_KEY")
    monkeypatch.setenv("ANTHROPIC_API_KEY", SECRET)
    said = botwell(*THREE, status=2).said
    assert "@anthropic" in said
    assert "--local" in said
    assert SECRET not in said


def test_azure_gets_its_query_and_its_header_at_todays_address(other_server, monkeypatch):
    model = vendor_model("mine@azure")
    monkeypatch.setenv("AZURE_BASE_URL", f"{other_server.url}/chat/completions?api-version=2024-10-21")
    monkeypatch.setenv("AZURE_API_KEY", SECRET)
    assert call(model).error is None
    asked = other_server.asked[-1]
    assert asked.query == "api-version=2024-10-21"
    assert asked.headers["api-key"] == SECRET


def test_variables_are_filled_in_when_sent_and_hidden_when_echoed(other_server, monkeypatch):
    monkeypatch.setenv("PASS", SECRET)
    monkeypatch.setenv("SINCE", "2024-10-21")
    headers = check_headers({"Authorization": "Basic ${PASS}", "X-Since": "$SINCE", "X-Cost": "$$5"})
    model = Model("a", "a", check_base_url(f"{other_server.url}/?code=$PASS&debug"), headers=headers)
    other_server.script = lambda asked: Reply(
        {"error": f"{asked.query} {asked.headers['Authorization']}"}, 400
    )
    assert call(model).error.message == "code=[key]&debug Basic [key]"
    (asked,) = other_server.asked
    assert asked.query == "code=0123456789abcdef%2F0123456789%2Babcdef&debug"
    assert SECRET not in repr(model)
    assert [asked.headers[name] for name in headers] == [f"Basic {SECRET}", "2024-10-21", "$5"]
    other_server.script = lambda asked: other_server.answer(asked, "On 2024-10-21.")
    assert call(model).text == "On 2024-10-21."
    assert may_charge(model)


def test_a_run_stores_no_secret_of_its_address(botwell, other_server, monkeypatch, tmp_path):
    monkeypatch.setenv("PASS", "open-sesame-123")
    other_server.script = lambda asked: asked.name == "cedar" and Reply({"error": asked.query}, 400)
    run = botwell("--base-url", f"{other_server.url}?key=$PASS", *THREE, "damson")
    assert {asked.query for asked in other_server.asked} == {"key=open-sesame-123"}
    written = [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()]
    assert "sesame" not in run.said
    assert not any(b"sesame" in content for content in written)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("api-key", "hunter2"),
        ("Authorization", "Bearer hunter2"),
        ("X-Gate", KEY),
        ("X-Gate", f"$TEAM:{'a1' * 16}"),
        ("api-key", f"${'a1' * 12}"),
        ("X-Team", "one\r\nHost: two"),
        ("X-Cost", "$5"),
    ],
)
def test_a_value_that_cannot_be_stored_is_refused_and_not_repeated(name, value):
    with pytest.raises(ValueError, match=r"variable|ASCII") as header:
        check_headers({name: value})
    assert value not in str(header.value)
    if value.isprintable():
        with pytest.raises(ValueError, match="variable") as query:
            check_base_url(f"http://127.0.0.1:9/v1?{name}={value}")
        assert value not in str(query.value)


def test_everyday_headers_are_taken_as_written():
    headers = {
        "anthropic-beta": "context-1m-2025-08-07",
        "X-Author": "Team 7",
        "HTTP-Referer": "https://a.example",
    }
    assert check_headers(headers) == headers


CATALOG = Catalog(
    [
        entry("openai/gpt-4o", "0.000002", "0.00001"),
        entry("openai/gpt-4o-2024-05-13", "0.000005", "0.000015"),
        entry("openai/gpt-5", "0.000001", "0.00001", canonical_slug="openai/gpt-5-2025-08-07"),
        entry("anthropic/claude-4.5", "0.000003", "0.000015", canonical_slug="anthropic/4.5-claude-20250929"),
        entry("google/flash", "0.000004", "0.000008"),
    ]
)


@pytest.mark.parametrize(
    ("typed", "prompt_price"),
    [
        ("gpt-4o@openai", 2e-6),
        ("gpt-4o-2024-05-13@openai", 5e-6),
        ("gpt-5-2025-08-07@openai", 1e-6),
        ("claude-4-5@anthropic", 3e-6),
        ("claude-4-5-20250929@anthropic", 3e-6),
        ("models/flash@gemini", 4e-6),
        ("claude-4-5-20260101@anthropic", None),
        ("gpt-4o-mini@openai", None),
        ("gpt-4o@azure", None),
        ("openai/gpt-4o@groq", None),
    ],
)
def test_a_vendors_model_takes_a_price_only_from_its_certain_match(typed, prompt_price):
    price = CATALOG.describe(vendor_model(typed)).price
    assert (price and price.prompt) == prompt_price


def test_the_users_own_price_stands():
    assert CATALOG.describe(replace(vendor_model("gpt-4o@openai"), price=Price(0, 0))).price == Price(0, 0)


def effort(level):
    return {"reasoning": {"effort": level}}


EAGER = {"supported_efforts": ["max", "high", "low", "none"], "default_effort": "max"}


@pytest.mark.parametrize(
    ("reasoning", "own", "lowest"),
    [
        (EAGER, {}, effort("none")),
        (EAGER | {"mandatory": True}, {"seed": 1}, effort("low") | {"seed": 1}),
        (EAGER, effort("max"), effort("max")),
        (EAGER, {"reasoning_effort": "max"}, {"reasoning_effort": "max"}),
        ({"mandatory": True}, {}, effort("low")),
        ({"default_enabled": False, "supported_efforts": ["high", "low"]}, {}, {}),
        (None, {}, {}),
    ],
)
def test_grading_cheaply_takes_the_lowest_effort_unless_the_user_chose(reasoning, own, lowest):
    catalog = Catalog([entry("openai/a", reasoning=reasoning)])
    described = catalog.describe(Model("a", "openai/a", grading_params=own))
    assert described.grading_params.items() >= own.items()
    assert effort_fields(described, grading_effort(described, "none")) | own == lowest


@pytest.mark.parametrize(
    ("vendor", "reasoning", "fields"),
    [
        ("openai", EAGER, {"reasoning_effort": "none"}),
        ("deepseek", {"supported_efforts": ["xhigh", "high"]}, {"thinking": {"type": "disabled"}}),
        ("deepseek", {"mandatory": True, "supported_efforts": ["minimal"]}, {"reasoning_effort": "low"}),
        ("anthropic", {"supported_efforts": ["high", "low"]}, {"thinking": {"type": "disabled"}}),
        ("anthropic", EAGER | {"mandatory": True}, {"output_config": {"effort": "low"}}),
        ("anthropic", None, {}),
    ],
)
def test_a_vendor_is_asked_for_its_lowest_effort_in_its_own_form(vendor, reasoning, fields):
    described = Catalog([entry(f"{vendor}/a", reasoning=reasoning)]).describe(vendor_model(f"a@{vendor}"))
    assert effort_fields(described, grading_effort(described, "none")) == fields
