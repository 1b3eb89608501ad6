"""No budget is passed without a warning, whatever the hosts, tiers and thinking."""

import json
import random
from dataclasses import replace
from pathlib import Path

import pytest

import botwell as package
from botwell.engine.preflight import check_budget
from botwell.errors import InputError
from botwell.models import prices
from botwell.models.catalog import Catalog
from botwell.providers.base import Outcome
from botwell.record import Call, Message, Model, Run
from botwell.scheduler.forecast import estimate
from tests.driver import FOUR, THREE
from tests.simulated_run import Simulation, setup_of
from tests.standin import NAMES, entry, error

LONG = {"min_prompt_tokens": 100_000, "prompt": "0.000003", "completion": "0.000006"}


def host(dollars_a_million, name="Someone", **more):
    rate = dollars_a_million / 1e6
    return {"provider_name": name, "pricing": {"prompt": str(rate), "completion": str(2 * rate)}} | more


def caps(server, name="alder"):
    return {asked.body["provider"]["max_price"]["prompt"] for asked in server.calls(name=name)}


@pytest.mark.parametrize(
    ("hosts", "cap"),
    [
        ([host(n) for n in (9, 1, 4, 3, 20)], 4.04),
        ([*(host(0.5) | {"service_tier": "flex"} for _ in range(3)), host(3)], 3.03),
        ([host(1)], 1.01),
        (None, 2.02),
        ([{"pricing": {"prompt": "-1"}}], 2.02),
    ],
)
def test_the_cap_admits_several_hosts(botwell, server, hosts, cap):
    server.hosts["zenith/alder"] = hosts
    botwell(*THREE, "--budget", 1)
    assert caps(server) == {cap}


@pytest.fixture
def risen(botwell, server):
    """A run in which alder's only host triples its price once the model is verified."""

    def serve(asked):
        if asked.name != "alder" or asked.kind == "verify":
            return None
        server.catalog[0], cap = (
            entry("zenith/alder", "0.000003", "0.000006"),
            asked.body["provider"]["max_price"],
        )
        return cap["prompt"] < 3 and error(404, "No endpoints found that satisfy the max price")

    server.script = serve
    return botwell(*THREE, "--questions", 2, "--budget", 1)


def test_a_price_rise_costs_no_model_its_place(risen):
    assert not risen.data["partial"]


def test_a_price_rise_is_stored(risen):
    assert json.loads(risen.read("run.json"))["models"][0]["price"]["prompt"] == 3e-6


def test_a_model_that_no_host_serves_at_any_listed_price_is_left_out(botwell, server):
    server.script = lambda asked: asked.name == "damson" and error(404, "None satisfies the max price")
    assert "Left out, damson" in botwell(*FOUR, "--budget", 1).said


@pytest.fixture
def deepseek(botwell, server):
    server.catalog.append(entry("deepseek/flash"))
    return {"models": ["alder", "birch", "flash@deepseek"], "dry_run": True}


def test_a_vendors_model_costs_its_makers_price(server, deepseek):
    server.hosts["deepseek/flash"] = [
        host(1),
        host(3, "DeepSeek"),
        host(9, "DeepSeek", service_tier="priority"),
    ]
    expected = package.run(**deepseek).estimate.expected
    assert expected["flash@deepseek"] == pytest.approx(3 * expected["alder"], rel=0.01)


def test_a_resellers_price_is_no_price_for_a_vendors_model(deepseek):
    with pytest.raises(InputError, match="price is unknown for flash@deepseek"):
        package.run(**deepseek, budget=1)


def test_the_entry_that_the_refusal_shows_lets_the_run_start(deepseek):
    with pytest.raises(InputError) as refusal:
        package.run(**deepseek, budget=1)
    Path("models.json").write_text(str(refusal.value).splitlines()[-1])
    assert "takes no cap on its price" in " ".join(package.run(**deepseek, budget=1).warnings)


def test_that_entry_also_prices_a_vendors_judge_of_local_models(deepseek):
    options = deepseek | {"local": True, "models": ["a/b"], "judges": ["flash@deepseek"], "budget": 1}
    with pytest.raises(InputError, match="price is unknown") as refusal:
        package.run(**options)
    Path("models.json").write_text(str(refusal.value).splitlines()[-1])
    assert package.run(**options).estimate.expected["flash@deepseek"] > 0


def test_under_local_an_entry_does_not_send_a_plain_name_to_its_vendor(deepseek):
    Path("models.json").write_text('{"models": [{"name": "mine", "model_id": "flash@deepseek"}]}')
    result = package.run(local=True, models=["mine", "a/b", "a/c"], dry_run=True)
    assert result.estimate.expected["mine"] == 0


def described(model_id, endpoints=None, **fields):
    return Catalog([entry(model_id, context_length=None, **fields)]).describe(
        Model(model_id, model_id), endpoints
    )


def asking(models, characters, questions=1, **settings):
    setup = setup_of(models, questions, **settings)
    (domain,) = setup.domains
    asked = tuple(replace(q, messages=(Message("user", "w" * characters),)) for q in domain.questions)
    return replace(setup, domains=(replace(domain, questions=asked),))


@pytest.mark.parametrize(("tokens", "times"), [(90_000, 1), (117_000, 3)])
def test_the_estimate_takes_each_requests_own_tier(tokens, times):
    def expected(**tiers):
        models = [described(f"v/m{n}", pricing=host(1)["pricing"] | tiers) for n in range(3)]
        return estimate(Run(asking(models, 4 * tokens), ())).known_cost[1]

    assert expected(overrides=[LONG]) == pytest.approx(times * expected(), rel=0.001)


def test_the_cap_of_a_long_prompt_admits_its_tier(botwell, server):
    server.catalog[0]["pricing"]["overrides"] = [LONG]
    package.run(models=NAMES[:3], prompts=["word " * 30_000], budget=5, no_charts=True)
    assert caps(server) == {1.01, 3.03}


def test_the_first_limit_follows_the_default_effort():
    def first_limit(effort):
        models = [described(f"v/m{n}", reasoning={"default_effort": effort}) for n in range(3)]
        return Simulation(setup_of(models, 1, budget=1, verify=False)).run().asked[0][1].max_tokens

    assert first_limit("low") < 6_000 < 12_000 < first_limit("max")


def test_the_forecast_learns_what_hosts_really_charge():
    setup = setup_of([described(f"v/m{n}") for n in range(3)], 2, verify=False)
    first = [call for call in Simulation(setup).run().calls if call.key.question == "q0"]
    listed, higher = (estimate(Run(setup, [replace(c, cost=n * c.cost) for c in first])) for n in (1, 2))
    assert higher.known_cost[1] == pytest.approx(2 * listed.known_cost[1])


@pytest.fixture
def barred(botwell, server):
    server.script = lambda asked: asked.name == "damson" and error(403, "Confirm your age first")
    return botwell(*FOUR)


def test_a_model_that_the_account_may_not_use_leaves_the_result_whole(barred):
    assert (barred.data["partial"], barred.data["to_continue"]) == (False, None)


def test_a_model_that_the_account_may_not_use_is_named_with_the_reason(barred):
    assert "damson is left out, as this account may not use it: error 403, Confirm your age" in barred.said


class Market(Simulation):
    """Bills as hosts do: the most that the cap admits, at its tier, and thinking past the limit where it can."""

    def __init__(self, chance, makers):
        self.chance, self.hosts, self.thinking = chance, {}, {}
        models = []
        for number, maker in enumerate(makers):
            name, rate = f"{maker}/m{number}", chance.choice([0.1, 0.5, 2])
            self.hosts[name] = [host(rate * times) for times in (1, 1.5, 3, 10)[: chance.randint(1, 4)]]
            for each in self.hosts[name] if chance.random() < 0.5 else ():
                higher = {part: str(3 * float(price)) for part, price in each["pricing"].items()}
                each["pricing"]["overrides"] = [
                    higher | {"min_prompt_tokens": chance.choice([2_000, 20_000])}
                ]
            self.thinking[name] = chance.choice([0, 1_000, 12_000])
            reasoning = {"default_effort": chance.choice(["low", "medium", "max"])}
            listed = chance.choice([self.hosts[name], []])
            models.append(
                described(name, listed, pricing=self.hosts[name][0]["pricing"], reasoning=reasoning)
            )
        self.budget = chance.choice([0.05, 0.3, 1])
        limit = chance.choice([None, None, 600])
        super().__init__(
            asking(models, chance.choice([100, 12_000, 120_000]), 12, budget=self.budget, max_tokens=limit)
        )
        check_budget(Run(self.setup, ()), estimate(Run(self.setup, ())), self)

    def ask(self, request):
        name, read = request.model.name, request.prompt_bytes // self.chance.choice([1, 4]) + 1
        written = round((300 + self.thinking[name] * request.needs_text) * self.chance.lognormvariate(0, 0.3))
        if name.startswith("v/"):
            written = min(written, request.max_tokens)
        tiers = [(each["pricing"], *each["pricing"].get("overrides", ())) for each in self.hosts[name]]
        rates = [
            [float(t["prompt"]) for t in each if t.get("min_prompt_tokens", 0) <= read][-1] for each in tiers
        ]
        cap = prices.ceiling(request.model, request.prompt_bytes).prompt
        cost = max(rate for rate in rates if rate <= cap) * (read + 2 * written)
        self.billed += cost
        tokens = {"input_tokens": read, "output_tokens": written}
        return Outcome(
            Call(
                request.key, text="Grade: B", latency=written / 100, cost=cost, cost_source="billed", **tokens
            )
        )


@pytest.mark.parametrize("seed", range(25))
def test_hosts_and_tiers_never_bill_above_the_budget(seed):
    market = Market(random.Random(seed), ["v"] * 4).run()
    assert market.billed <= market.budget


@pytest.mark.parametrize("maker", ["x-ai", "unheard-of"])
def test_hidden_thinking_never_bills_above_the_budget_without_a_warning(maker):
    markets = [Market(random.Random(seed), ["v", "v", maker, maker]).run() for seed in range(25)]
    unwarned = [each for each in markets if not any("budget c" in text for text in each.warnings)]
    assert [each.billed for each in unwarned if each.billed > each.budget] == []


def test_thinking_that_no_limit_bounds_is_announced_before_any_call():
    assert (
        "no token limit bounds the thinking of x-ai/m2"
        in Market(random.Random(0), ["v", "v", "x-ai"]).warnings[0]
    )


@pytest.mark.parametrize("seed", range(25))
def test_thinking_that_no_limit_bounds_passes_the_budget_by_one_call_at_most(seed):
    market = Market(random.Random(seed), ["v", "v", "x-ai", "qwen"]).run()
    assert market.billed - max((call.cost or 0 for call in market.calls), default=0) <= market.budget
