"""The built-in panel, simulated at a catalogue's prices. Each model has its own quality, severity, length and speed."""

import json
import random
from pathlib import Path

from bench.race_panels import LETTERS
from botwell.grading.letters import points
from botwell.models import prices
from botwell.models.efforts import effort_of
from botwell.providers.base import Request, overthought
from botwell.record import Call

# These are the mean tokens of a reply, as the product's own estimate expects them.
TEXT_TOKENS = {
    "essay": 1100,
    "review": 550,
    "write": 700,
    "facts": 400,
    "notes": 300,
    "explain": 250,
    "verify": 20,
}
THINKING_TOKENS = {
    "none": 0,
    "minimal": 150,
    "low": 450,
    "medium": 1500,
    "high": 3000,
    "xhigh": 4500,
    "max": 6000,
}
TOKENS_A_SECOND = 67
# Lengths and speeds are lognormal: from model to model, and from one reply to the next.
BETWEEN_MODELS, BETWEEN_REPLIES = 0.3, 0.35
# These are in grade points, as on real panels, where one answer in fifty also collapses.
MODELS_SD, SEVERITY_SD, ANSWER_SD, GRADE_SD, COLLAPSES = 0.2, 0.25, 0.2, 0.23, 0.02
PANEL = [
    model["name"] for model in json.loads((Path(__file__).parents[1] / "models.json").read_text())["models"]
]
# A small budget leaves this one out, as its thinking has no limit. It is ranked last, so that the best takes part.
UNBOUNDED = "Grok-4.7"


def varied(chance: random.Random, spread: float) -> float:
    return chance.lognormvariate(-(spread**2) / 2, spread)


def entries(data: Path) -> list[dict]:
    listed = json.loads((data / "panel_catalogue.json").read_text())
    return listed["data"] if isinstance(listed, dict) else listed


class Models:
    text_tokens = TEXT_TOKENS

    def __init__(self, seed: int, lead: float) -> None:
        """`lead` is that of the best over the second."""
        self.seed, world = seed, random.Random(seed)
        self.best_first = sorted(world.sample(PANEL, len(PANEL)), key=lambda name: name == UNBOUNDED)
        qualities = sorted((world.gauss(3.1, MODELS_SD) for _ in range(len(PANEL) - 1)), reverse=True)
        self._quality = dict(zip(self.best_first, [qualities[0] + lead, *qualities], strict=True))
        self._severity = {name: world.gauss(0, SEVERITY_SD) for name in PANEL}
        self._length, self._slowness = (
            {name: varied(world, BETWEEN_MODELS) for name in PANEL} for _ in range(2)
        )

    def reply(self, request: Request) -> Call:
        key, chance = request.key, random.Random(f"{self.seed} {request.key}")
        size = varied(chance, BETWEEN_REPLIES) * self._length[key.model]
        asked = request.effort or effort_of(request.model, request.params)
        effort = "none" if key.kind == "verify" else asked or "medium"
        thought = round(size * THINKING_TOKENS[effort])
        needed = thought + round(size * self.text_tokens[key.kind])
        written, read = min(needed, request.max_tokens), request.prompt_bytes // 4
        visible = written - thought  # The thinking comes first.
        return Call(
            key,
            text=self._text(request, chance, visible) if visible > 0 else None,
            error=None if visible > 0 else overthought(request),
            finish_reason="stop" if written == needed else "length",
            input_tokens=read,
            output_tokens=written,
            latency=1 + written / TOKENS_A_SECOND * self._slowness[key.model],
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
        if key.kind != "review":
            return "the " * tokens
        worth = self.worth(key.question, key.author) + self._severity[key.model] + chance.gauss(0, GRADE_SD)
        return (
            "Fair work. " * 30 + f"\n\nGrade: {min(LETTERS, key=lambda letter: abs(points(letter) - worth))}"
        )
