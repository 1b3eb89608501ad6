"""Tokens to dollars."""

from botwell.record import Call, Model, Price

# A chat template, or a provider's own system prompt, adds tokens that we cannot see.
_HIDDEN_TOKENS = 200


def cost(price: Price, input_tokens: float, output_tokens: float) -> float:
    return price.request + price.prompt * input_tokens + price.completion * output_tokens


def worst_case(model: Model, prompt_bytes: int, max_tokens: int) -> float | None:
    """The most that a call can cost at listed prices: no tokenizer makes more than a token of a byte."""
    price = model.top_price or model.price
    return cost(price, prompt_bytes + _HIDDEN_TOKENS, max_tokens) if price else None


def charge(call: Call) -> float:
    """What a call counts against the budget: its cost, or its worst case while that is unknown."""
    if call.cached or call.supplied:
        return 0.0
    return call.cost if call.cost is not None else call.worst_case or 0.0
