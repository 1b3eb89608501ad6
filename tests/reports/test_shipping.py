"""A model's calls keep to one host, and the request to ship is the one that was tested."""

import html
import itertools
import json
import re
from pathlib import Path

import pytest
import requests

import botwell as package
from botwell.providers import chat_completions
from tests.driver import THREE, write_panel
from tests.providers.test_apis import serving
from tests.record.test_stopped_runs import copied
from tests.standin import KEY, Reply, entry, error
from tests.vendor_standin import VendorStandIn

TAGS = {"Fast Co": "fast/fp8", "Slow Co": "slow"}
OWN = ("--prompts", "tasks.txt")


@pytest.fixture
def hosts(botwell, server):
    """Each model has two hosts, which take turns unless a call prefers one. Returns those that are up."""
    Path("tasks.txt").write_text("".join(f"Where is order {number}?\n" for number in range(3)))
    server.catalog[0] = entry("zenith/alder", reasoning={"supported_efforts": ["low", "high"]})
    for model in server.catalog:
        listed = [{"provider_name": name, "tag": tag} for name, tag in TAGS.items()]
        flex = {"provider_name": "Fast Co", "tag": "fast/flex", "service_tier": "flex"}
        server.hosts[model["id"]] = [host | {"pricing": model["pricing"]} for host in (flex, *listed)]
    up, turns = list(TAGS), itertools.count()

    def serve(asked):
        order = asked.body.get("provider", {}).get("order", [])
        preferred = [name for name in up if TAGS[name] in order]
        return Reply(server.answer(asked).body | {"provider": (preferred or [up[next(turns) % len(up)]])[0]})

    server.script = serve
    return up


def with_user_turn(body, tested):
    return body | {"messages": [*body["messages"], tested["messages"][-1]]}


@pytest.mark.parametrize("flags", [(), ("--skip-verification",)])
def test_each_model_keeps_to_one_host(botwell, hosts, flags):
    contestants = botwell(*OWN, *THREE, *flags).data["contestants"].values()
    assert [list(contestant["hosts"].values()) for contestant in contestants] == [[3]] * 3


def test_a_streamed_reply_has_its_host():
    events = [{"provider": "Fast Co", "choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}, {}]
    assert chat_completions.join(events)[0]["provider"] == "Fast Co"


def test_the_users_own_order_of_hosts_stands(botwell, server, hosts):
    write_panel({"name": "alder", "model_id": "zenith/alder", "params": {"provider": {"sort": "latency"}}})
    botwell(*OWN, *THREE)
    assert not any("order" in asked.body["provider"] for asked in server.calls(name="alder"))


@pytest.mark.parametrize(("up", "is_said"), [(["Slow Co", "Fast Co"], False), (["Slow Co"], True)])
def test_a_gate_prefers_the_approved_host_and_says_when_another_answered(botwell, server, hosts, up, is_said):
    hosts[:] = ["Fast Co"]
    botwell(*OWN, *THREE)
    botwell("approve")
    hosts[:] = up
    server.asked.clear()
    botwell("gate", "--against", "approved", "--summary", "gate.md")
    assert {str(asked.body["provider"]["order"]) for asked in server.calls("essay")} == {"['fast/fp8']"}
    assert ("Slow Co" in Path("gate.md").read_text()) == is_said


def test_the_printed_request_is_the_one_that_was_tested(botwell, server, hosts):
    Path("v2.txt").write_text("Be brief </pre> & kind.")
    write_panel({"name": "alder", "model_id": "zenith/alder", "params": {"temperature": 0.2}})
    flags = ("--system", "v2.txt", "--effort", "low", "--seed", 7, "--privacy", "zero-retention")
    run = botwell(*OWN, *THREE, *flags)
    printed = json.loads(
        html.unescape(re.search('<pre id="request">(.*?)</pre>', run.read("report.html"), re.S)[1])
    )
    tested = server.calls("essay", "alder")[0].body
    url = server.url + run.data["decision"]["request_path"]
    requests.post(
        url, json=with_user_turn(printed, tested), headers={"Authorization": f"Bearer {KEY}"}, timeout=9
    )
    assert server.asked[-1].body == tested
    assert printed == run.data["decision"]["request"]
    assert printed["provider"].keys() == {"order", "data_collection", "zdr"}
    assert "zenith/alder" in run.out.partition("VERDICT")[2]


def test_a_races_request_lacks_only_the_budgets_price_cap(botwell, server, hosts):
    shipped = botwell("pick", "We sell kettles", *OWN, *THREE).data["decision"]["request"]
    tested = max(
        (asked.body for asked in server.calls("essay", "alder")), key=lambda body: body["max_tokens"]
    )
    del tested["provider"]["max_price"]
    assert with_user_turn(shipped, tested) == tested


def test_a_field_that_the_server_refused_is_not_shipped(botwell, server):
    server.script = lambda asked: "seed" in asked.body and error(400, "seed is not supported")
    shipped = botwell(*THREE, "--seed", 1).data["decision"]["request"]
    tested = server.calls("essay", "alder")[-1].body
    assert with_user_turn(shipped, tested) == tested


@pytest.mark.parametrize(("systems", "shipped"), [("aa", ["a"]), ("ab", [])])
def test_the_rows_own_system_message_is_shipped_where_all_share_it(botwell, systems, shipped):
    rows = [{"system": system, "prompt": f"Question {number}?"} for number, system in enumerate(systems)]
    request = package.run(prompts=rows, models=THREE[1:], no_charts=True).decision["request"]
    assert [message["content"] for message in request["messages"]] == shipped


def test_facts_that_a_model_invented_are_not_shipped_unremarked(botwell):
    run = botwell("pick", "We sell kettles", *THREE, "--questions", 4)
    assert "These facts are by" in run.data["decision"]["request"]["messages"][0]["content"]
    assert "a model invented" in run.said


def test_tools_are_shipped(botwell, server, hosts):
    Path("shop.py").write_text('def find(order: int):\n    """Finds an order."""\n    return "shipped"\n')
    shipped = botwell(*OWN, *THREE, "--tools", "shop.py").data["decision"]["request"]
    tested = server.calls("essay", shipped["model"].partition("/")[2])[0].body
    assert with_user_turn(shipped, tested) == tested


@pytest.mark.parametrize(("vendor", "turns"), [("openai", "input"), ("anthropic", "messages")])
def test_a_vendors_request_is_in_its_own_api(botwell, monkeypatch, vendor, turns):
    Path("v2.txt").write_text("Be brief.")
    with VendorStandIn() as vendors:
        serving(vendors, monkeypatch)
        run = botwell("--models", f"alder@{vendor}", "--judges", "birch", "cedar", "--system", "v2.txt")
    decision, (path, tested) = run.data["decision"], vendors.received[-1]
    assert path == decision["request_path"] != "/chat/completions"
    assert decision["request"] == tested | {turns: tested[turns][:-1]}


@pytest.mark.browser
def test_the_page_copies_the_request(botwell, hosts, show):
    run = botwell(*OWN, *THREE)
    page = show(run, permissions=["clipboard-read", "clipboard-write"])
    page.get_by_text("The request to ship", exact=True).click()
    page.get_by_role("button", name="Copy", exact=True).click()
    page.get_by_role("button", name="Copied").wait_for()
    assert json.loads(page.evaluate("navigator.clipboard.readText()")) == run.data["decision"]["request"]


def test_an_older_runs_request_claims_no_privacy_that_was_not_tested(botwell):
    copied("v3-race")
    assert "provider" not in botwell("report").data["decision"]["request"]


def test_supplied_answers_have_no_request(botwell):
    answer = '"# An answer: its quality is 4.000 by design. That concludes it."'
    Path("old.csv").write_text(
        "prompt,answer\n" + "".join(f"Why {number}?,{answer}\n" for number in range(4))
    )
    decision = botwell("--answers", "old.csv", "--judges", "alder", "birch", "--models", "elm").data[
        "decision"
    ]
    assert (decision["recommended"], decision["request"]) == ("old", None)


def test_a_volume_gives_the_cost_a_month_and_the_saving(botwell, server, hosts):
    server.catalog[2] = entry("zenith/cedar", "0.00001", "0.00002")
    botwell(*OWN, *THREE, "--baseline", "cedar")
    run = botwell("report", "--volume", 1_000_000)
    costs, month = run.data["cost"]["cost_per_answer"], run.data["decision"]["monthly"]
    assert month["cost"] == pytest.approx(1e6 * costs["alder"])
    assert month["saving"] == pytest.approx(1e6 * (costs["cedar"] - costs["alder"]))
    assert "less than cedar" in run.said
