"""Twelve simulated thinking models at real prices, each with its own quality, severity, length and speed."""

import json
import random

from bench.race_panels import LETTERS
from botwell.grading.letters import points
from botwell.models import prices
from botwell.providers.base import Request, overthought
from botwell.record import Call
from tests.standin import entry

# US dollars a million tokens in and out, as OpenRouter listed the built-in panel.
PRICES = {
    "anthropic/sonnet": (2, 10), "anthropic/haiku": (0.1, 0.5), "openai/terra": (1, 5), "openai/luna": (0.1, 0.5),
    "google/gemini": (1.5, 7.5), "x-ai/grok": (2, 6), "meta/muse": (1.25, 4.25), "mistralai/large": (0.7, 2.1),
    "deepseek/flash": (0.04, 0.5), "qwen/plus": (0.32, 1.28), "z-ai/glm": (0.07, 1.4), "moonshotai/kimi": (0.18, 11.01),
}  # fmt: skip
# Mean tokens, thinking included, and mean seconds.
REPLIES = {
    "essay": (1000, 15),
    "review": (550, 8),
    "write": (1000, 15),
    "facts": (1000, 15),
    "notes": (1000, 15),
    "explain": (550, 8),
    "verify": (40, 1.5),
}
# Lengths and speeds are lognormal: from model to model, and from one reply to the next.
BETWEEN_MODELS, BETWEEN_REPLIES = 0.3, 0.35
# In grade points, as on real panels, where one answer in fifty also collapses.
MODELS_SD, SEVERITY_SD, ANSWER_SD, GRADE_SD, COLLAPSES = 0.2, 0.25, 0.2, 0.23, 0.02


def varied(chance: random.Random, spread: float) -> float:
    return chance.lognormvariate(-(spread**2) / 2, spread)


def entries() -> list[dict]:
    """As a catalogue lists them."""
    efforts = {"supported_efforts": ["high", "medium", "low"]}
    return [
        entry(name, str(read / 1e6), str(written / 1e6), reasoning=efforts)
        for name, (read, written) in PRICES.items()
    ]


class Models:
    replies = REPLIES

    def __init__(self, seed: int, lead: float) -> None:
        """`lead` is that of the best over the second."""
        self.seed, world = seed, random.Random(seed)
        self.best_first = world.sample(list(PRICES), len(PRICES))
        qualities = sorted((world.gauss(3.1, MODELS_SD) for _ in range(len(PRICES) - 1)), reverse=True)
        self._quality = dict(zip(self.best_first, [qualities[0] + lead, *qualities], strict=True))
        self._severity = {name: world.gauss(0, SEVERITY_SD) for name in PRICES}
        self._length, self._slowness = (
            {name: varied(world, BETWEEN_MODELS) for name in PRICES} for _ in range(2)
        )

    def reply(self, request: Request) -> Call:
        key, chance = request.key, random.Random(f"{self.seed} {request.key}")
        (tokens, seconds), size = (
            self.replies[key.kind],
            varied(chance, BETWEEN_REPLIES) * self._length[key.model],
        )
        needed = round(tokens * size)
        written, read = min(needed, request.max_tokens), request.prompt_bytes // 4
        visible = written - needed // 3  # a third is thinking, which comes first
        return Call(
            key,
            text=self._text(request, chance, visible) if visible > 0 else None,
            error=None if visible > 0 else overthought(request),
            finish_reason="stop" if written == needed else "length",
            input_tokens=read,
            output_tokens=written,
            latency=seconds * size * self._slowness[key.model] * written / needed,
            cost=prices.cost(request.model.price, read, written),
            cost_source="billed",
        )

    def worth(self, question: str, author: str) -> float:
        answer = random.Random(f"{self.seed} {question} {author}")
        own = answer.gauss(0, ANSWER_SD) - 2 * (answer.random() < COLLAPSES)
        return self._quality[author] + own + random.Random(f"{self.seed} {question}").gauss(0, 0.2)

    def _text(self, request: Request, chance: random.Random, tokens: int) -> str:
        key = request.key
        if key.kind == "write":
            return json.dumps([chance.randbytes(150).hex(" ") for _ in range(5)])
        if key.kind in ("facts", "notes"):  # most of these is thinking
            return "the " * min(tokens, 300)
        if key.kind != "review":
            return "the " * tokens
        worth = self.worth(key.question, key.author) + self._severity[key.model] + chance.gauss(0, GRADE_SD)
        return (
            "Fair work. " * 30 + f"\n\nGrade: {min(LETTERS, key=lambda letter: abs(points(letter) - worth))}"
        )
