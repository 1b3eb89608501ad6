"""One of four judges is bad. Does a race still recommend the best of eight models?"""

import random
import sys

import pandas as pd

from bench.racing import catalogue, play
from botwell.grading.letters import nearest_letter
from botwell.providers.base import Request
from botwell.record import Call
from tests.standin import entry

SEEDS = range(4200, 4260)  # The race was developed on lower seeds.
FAULTS = ("none", "backwards", "random", "one grade", "fooled")
MODELS, JUDGES = [f"m{number}" for number in range(8)], [f"j{number}" for number in range(4)]
PRICE = 0.003  # One dollar buys about 40 calls a model.
LEAST_FOUND = 0.85


class World:
    """The best leads by 0.3. One model is more fluent still, but wrong on 30% of the questions."""

    def __init__(self, seed: int, fault: str) -> None:
        self._seed, self._fault, chance = seed, fault, random.Random(seed)
        self.best, self._fluent, *others = chance.sample(MODELS, len(MODELS))
        self._quality = {name: chance.gauss(3.1, 0.2) for name in others}
        highest = max(self._quality.values())
        self._quality |= {self.best: highest + 0.3, self._fluent: highest + 0.45}
        self._bad = chance.choice(JUDGES[1:])  # The first judge counts as the strongest.
        self._severity = {name: chance.gauss(0, 0.25) for name in JUDGES}

    def reply(self, request: Request) -> Call:
        key = request.key
        text = "An answer."
        if key.kind == "review":
            text = f"Grade: {nearest_letter(self._points(key.question, key.author, key.model), split=False)}"
        return Call(key, text=text, latency=10.0, cost=PRICE, cost_source="billed")

    def _points(self, question: str, author: str, judge: str) -> float:
        answer, review = (random.Random(f"{self._seed} {question} {author} {who}") for who in ("", judge))
        fault = self._fault if judge == self._bad else "none"
        is_wrong = author == self._fluent and answer.random() < 0.3
        worth = 1.0 if is_wrong and fault != "fooled" else self._quality[author] + answer.gauss(0, 0.2)
        points = worth + self._severity[judge] + review.gauss(0, 0.23)
        return {"backwards": 2 * (4.3 - points), "random": review.uniform(1, 4.3), "one grade": 4.0}.get(
            fault, points
        )


def measure(fault: str) -> pd.Series:
    rows = []
    for seed in SEEDS:
        world, prompts = World(seed, fault), [f"Question {number}?" for number in range(100)]
        options = {"skip_verification": True, "no_explain": True, "no_notes": True, "seed": seed}
        results = play("race", world.reply, prompts=prompts, models=MODELS, judges=JUDGES, **options).results
        rows.append({"found": results.recommendation.choice == world.best, "left out": len(results.left_out)})
    return pd.DataFrame(rows).mean()


def main() -> None:
    pricing = {"prompt": "0", "completion": "0", "request": str(PRICE)}
    with catalogue([entry(f"by-{name}/{name}", name=name, pricing=pricing) for name in (*MODELS, *JUDGES)]):
        table = pd.DataFrame({fault: measure(fault) for fault in FAULTS}).T
    print(table.round(2).to_string())
    sys.exit("Missed: the best is not found often enough" if table.found.min() < LEAST_FOUND else 0)


if __name__ == "__main__":
    main()
