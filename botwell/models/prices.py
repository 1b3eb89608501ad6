"""Tokens to dollars: what a request should cost, the most that it can, and the catalogue's prices behind both."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from botwell.loose_json import amount, count, dig, objects
from botwell.record import Attachment, Call, Model, Price, Tier

# A chat template, or a provider's own system prompt, adds tokens that we cannot see.
_HIDDEN_TOKENS = 200
_LEEWAY = 1.01  # OpenRouter has refused calls whose cap was exactly the listed price.
_USUAL_IMAGE_TOKENS, _MOST_IMAGE_TOKENS, _MOST_IMAGE_TOKENS_OF_4O_MINI = 1_500, 6_000, 50_000


def cost(price: Price, input_tokens: float, output_tokens: float) -> float:
    return price.request + price.prompt * input_tokens + price.completion * output_tokens


def listed_cost(
    model: Model, input_tokens: float, output_tokens: float, read: int = 0, written: int = 0
) -> float | None:
    """Returns a call's cost at the listed price. Of its input, `read` came from a prompt cache, `written` went in."""
    if (tier := _tier(model, input_tokens)) is None:
        return None
    price = tier.price
    cached = ((min(read, input_tokens), price.cache_read), (written, price.cache_write))
    change = sum(tokens * (rate - price.prompt) for tokens, rate in cached if rate)
    return cost(price, input_tokens, output_tokens) + change


def ceiling(model: Model, most_input: int) -> Price | None:
    """Returns the highest price that a budget allows for, for a prompt of at most so many tokens."""
    tier = _tier(model, most_input + _HIDDEN_TOKENS)
    if tier is None:
        return None
    top = tier.top_price
    return Price(top.prompt * _LEEWAY, top.completion * _LEEWAY, top.request * _LEEWAY)


def worst_case(model: Model, most_input: int, output_tokens: int) -> float | None:
    """Returns the most that a request can cost."""
    price = ceiling(model, most_input)
    return cost(price, most_input + _HIDDEN_TOKENS, output_tokens) if price else None


def attachment_tokens(model: Model, attachment: Attachment) -> tuple[int, int]:
    """Returns the usual tokens, and the most that any vendor counts. A PDF's page is an image and its text."""
    most = _MOST_IMAGE_TOKENS_OF_4O_MINI if "gpt-4o-mini" in model.model_id else _MOST_IMAGE_TOKENS
    if not attachment.is_image:
        usual = attachment.pages * _USUAL_IMAGE_TOKENS + attachment.text_bytes // 4
        return usual, attachment.pages * most + attachment.text_bytes
    # OpenAI counts each patch of 32 pixels up to 2.46 times, and sets no cap.
    patches = math.ceil(attachment.width / 32) * math.ceil(attachment.height / 32)
    usual = patches if model.maker == "openai" else min(patches, _USUAL_IMAGE_TOKENS)
    return max(usual, _USUAL_IMAGE_TOKENS // 4), max(most, math.ceil(2.46 * patches))


def charge(call: Call) -> float:
    """Returns what a call counts against the budget: its cost, or its worst case while that is unknown."""
    # An app's call counts at the cost that it reports. An answer from a file has no worst case, and is free.
    if call.supplied:
        return 0.0 if call.worst_case is None else call.cost or 0.0
    if call.cached:
        return 0.0
    return call.cost if call.cost is not None else call.worst_case or 0.0


def markup(model: Model, bills: Sequence[Call]) -> float:
    """Returns the ratio of what a model's hosts have really charged to its listed price."""
    listed = sum(listed_cost(model, call.input_tokens or 0, call.output_tokens or 0) or 0.0 for call in bills)
    return sum(call.cost or 0.0 for call in bills) / listed if listed else 1.0


def _tier(model: Model, input_tokens: float) -> Tier | None:
    if model.price is None:
        return None
    reached = [tier for tier in model.tiers if tier.from_tokens <= input_tokens]
    return reached[-1] if reached else Tier(0, model.price, model.top_price or model.price)


def priced(model: Model, listed: Any, hosts: Sequence[Any] = (), margin: float = 1.0) -> Model:
    """Gives the model its `listed` pricing, with a ceiling that also admits the pricings of `hosts`."""
    if read_price(listed) is None:
        return model
    own: dict[int, Price] = {}  # by the length of prompt from which each applies
    for rates in _rates(listed):
        if price := read_price(rates):
            own.setdefault(_start(rates), price)
    admitted = [rates for pricing in (listed, *hosts) for rates in _rates(pricing)]
    tiers = []
    for start in sorted(set(map(_start, admitted))):
        reached = [rates for rates in admitted if _start(rates) <= start]
        price = own[max(length for length in own if length <= start)]
        tiers.append(Tier(start, price, _highest_price(reached, margin)))
    return replace(model, price=tiers[0].price, top_price=tiers[0].top_price, tiers=tuple(tiers[1:]))


def read_price(pricing: Any) -> Price | None:
    """Returns None for a router's '-1', which stands for no fixed price."""
    prompt, completion = amount(dig(pricing, "prompt")), amount(dig(pricing, "completion"))
    if prompt is None or completion is None:
        return None
    read, write = (amount(dig(pricing, f"input_cache_{use}")) for use in ("read", "write"))
    # A write price below the prompt's is a fee for storage, which is paid beside it.
    write = write if write and write > prompt else None
    return Price(prompt, completion, amount(dig(pricing, "request")) or 0.0, read, write)


def _rates(pricing: Any) -> list[dict[str, Any]]:
    """Returns the usual rates, then those that replace some of them for long prompts or at certain hours."""
    return [pricing, *(pricing | change for change in objects(pricing.get("overrides")))]


def _start(rates: Any) -> int:
    return count(dig(rates, "min_prompt_tokens")) or 0


def _highest_price(reached: list[dict[str, Any]], margin: float) -> Price:
    def most(*fields: str) -> float:
        return margin * max(amount(rates.get(field)) or 0.0 for rates in reached for field in fields)

    return Price(
        most("prompt", "input_cache_write"), most("completion", "internal_reasoning"), most("request")
    )
