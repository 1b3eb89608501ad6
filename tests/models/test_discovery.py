import random
from dataclasses import replace
from datetime import date

import pytest

from botwell.errors import InputError
from botwell.models.catalog import Catalog
from botwell.models.discovery import Workload, discover
from botwell.record import Model

TODAY = date(2026, 8, 22)
WORK = Workload(frozenset(), 2000, 500, 500)


def entry(model_id, index=None, price=1.0, days_old=200, inputs=(), tools=True, **fields):
    """`price` is in dollars a million tokens, and so for 1,000 answers of WORK."""
    return {
        "id": model_id,
        "created": ((TODAY - date(1970, 1, 1)).days - days_old) * 86_400,
        "context_length": 100_000,
        "pricing": {"prompt": str(price / 1e6), "completion": str(price / 1e6)},
        "architecture": {"input_modalities": ["text", *inputs], "output_modalities": ["text"]},
        "supported_parameters": ["tools"] if tools else ["stop"],
        "benchmarks": {"artificial_analysis": {"intelligence_index": index}},
    } | fields


PAIR = [
    entry("ash/one", 50, 1, inputs=["image", "file"]),
    entry("birch/one", 60, 2, inputs=["image", "file"]),
]


def reasons(entries, count=12, **work):
    found = discover(Catalog(entries), count, replace(WORK, **work), TODAY)
    return {each.model.model_id: each.why for each in found}


@pytest.mark.parametrize(
    ("listed", "takes"),
    [
        (entry("a/b", inputs=["file", "video", "image"]), ("image", "pdf", "tools")),
        (entry("a/b", tools=False), ()),
        (entry("a/b", supported_parameters=None), None),
        (entry("a/b", architecture="text"), None),
    ],
)
def test_a_saved_catalogue_says_what_a_model_takes(listed, takes):
    saved = Catalog(Catalog([listed]).entries.values())
    assert saved.describe(Model("b", "a/b")).takes == takes


@pytest.mark.parametrize(
    ("other", "work"),
    [
        (entry("cedar/one:free", 70, 0), {}),
        (entry("cedar/one", 70, 0), {}),
        (entry("ash/one:thinking", 70), {}),
        (entry("ash/one-fast", days_old=1), {}),
        (entry("ash/one-pro", days_old=1), {}),
        (entry("ash/one-0324", 40), {}),
        (entry("~ash/one-latest", 70), {}),
        (entry("cedar/auto", 70, -1), {}),
        (entry("cedar/guard", 70), {}),
        (entry("cedar/one", 70, expiration_date="2026-10-01"), {}),
        (entry("cedar/one", 70, architecture={"output_modalities": ["image", "text"]}), {}),
        (entry("cedar/one", 70, inputs=["image"]), {"needs": frozenset({"image", "pdf"})}),
        (entry("cedar/one", 70, tools=False), {"needs": frozenset({"tools"})}),
        (entry("cedar/one", 70, supported_parameters=None), {"needs": frozenset({"tools"})}),
        (entry("cedar/one", 70, context_length=2400), {}),
        (entry("cedar/one", 70, top_provider={"max_completion_tokens": 400}), {}),
        (entry("cedar/one", 70, 3), {"max_cost": 2.5}),
    ],
)
def test_what_is_left_out_even_with_places_to_spare(other, work):
    assert list(reasons([*PAIR, other], **work)) == ["birch/one", "ash/one"]


@pytest.mark.parametrize(
    "other", [entry("ash/one-pro", 55), entry("cedar/one", expiration_date="2098-12-31")]
)
def test_what_only_looks_like_a_variant_or_retiring_stays(other):
    assert other["id"] in reasons([*PAIR, other])


def test_each_reason_places_the_model_against_the_frontier():
    assert reasons(
        [*PAIR, entry("cedar/one", 45.5, 1.5), entry("elm/one", days_old=9), entry("fir/one")]
    ) == {
        "birch/one": "index 60, the highest of those that fit",
        "ash/one": "index 50, unbeaten at its price or less",
        "cedar/one": "index 45.5, 4.5 below the best at its price or less",
        "elm/one": "new, with no index yet",
        "fir/one": "no index, but it can do the work",
    }


def test_a_few_places_span_the_frontier():
    frontier = [entry(f"v{n}/one", 40 + n, 0.1 * 2**n) for n in range(7)]
    others = [entry("dear/one", 45.9, 10), entry("weak/one", 5, 0.001)]
    assert list(reasons(frontier + others, 3)) == ["v6/one", "v3/one", "v0/one"]


def test_one_vendor_does_not_take_the_field():
    own = [entry(f"ash/m{n}", 60 + n, 1 + n) for n in range(6)]
    found = reasons(own + [entry(f"v{n}/one", 50, 5) for n in range(6)], 6)
    assert [name for name in found if name.startswith("ash/")] == ["ash/m5"]


def test_two_places_go_to_new_general_models_of_different_vendors():
    rated = [entry(f"v{n}/one", 40 + n, 1 + n / 10) for n in range(14)]
    new = [entry(name, days_old=5) for name in ("v13/coder", "v12/two", "v12/three", "v0/two")]
    found = reasons([*rated, *new, entry("v13/old")])
    assert {name for name, why in found.items() if "no index" in why} == {"v12/three", "v0/two"}


def test_models_too_dear_for_a_small_race_give_way():
    dear = [entry(f"dear{n}/one", 70 + n, 100 + n) for n in range(3)]
    assert list(reasons(PAIR + dear, 2)) == ["birch/one", "ash/one"]


def test_without_any_index_each_vendors_newest_is_taken():
    entries = [entry(f"{vendor}/m{age}", days_old=age) for vendor in "abc" for age in (300, 100, 200)]
    assert set(reasons(entries, 3)) == {"a/m100", "b/m100", "c/m100"}


def test_too_few_models_name_the_need_that_shut_most_out():
    entries = [*PAIR, entry("cedar/one"), entry("elm/one")]
    with pytest.raises(InputError, match=r"Only one .* taking PDFs rules out 2 of 4"):
        reasons(entries, needs=frozenset({"pdf"}), max_cost=1.5)


def test_an_empty_catalogue_is_refused():
    with pytest.raises(InputError, match="No paid chat model"):
        reasons([])


@pytest.mark.parametrize("seed", range(20))
def test_any_catalogue_fills_the_places_whatever_its_order(seed):
    draw = random.Random(seed)
    entries = [
        entry(
            f"v{draw.randrange(4)}/m{n}",
            draw.choice([None, draw.randrange(70)]),
            10 ** draw.uniform(-2, 3),
            draw.randrange(150),
        )
        for n in range(draw.randint(2, 30))
    ]
    count = draw.randint(1, 20)
    found = reasons(entries, count)
    assert len(found) == min(count, len(entries))
    assert reasons(entries[::-1], count) == found
