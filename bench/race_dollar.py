"""Twelve simulated thinking models at real prices: is the best found for one dollar, in five minutes?"""

import json
import random
import sys

import pandas as pd

from bench.race_panels import LETTERS
from bench.racing import Ending, catalogue, play
from botwell.grading.letters import points
from botwell.models import prices
from botwell.providers.base import Request, overthought
from botwell.record import Call
from tests.standin import entry

SEEDS = range(2000, 2100)  # the race was tuned on others
CASES = [(0.3, False, False), (0.3, True, False), (0.0, True, False), (0.3, False, True), (0.3, True, True)]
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


def race(seed: int, lead: float, *, writes: bool, notes: bool) -> tuple[Ending, list[str]]:
    """The race, and the models from best to worst."""
    world = random.Random(seed)
    best_first = world.sample(list(PRICES), len(PRICES))
    qualities = sorted((world.gauss(3.1, MODELS_SD) for _ in range(len(PRICES) - 1)), reverse=True)
    quality = dict(zip(best_first, [qualities[0] + lead, *qualities], strict=True))
    severity = {name: world.gauss(0, SEVERITY_SD) for name in PRICES}
    length, slowness = ({name: varied(world, BETWEEN_MODELS) for name in PRICES} for _ in range(2))

    def text(request: Request, chance: random.Random, tokens: int) -> str:
        key = request.key
        if key.kind == "write":
            return json.dumps([chance.randbytes(150).hex(" ") for _ in range(5)])
        if key.kind in ("facts", "notes"):  # most of these is thinking
            return "the " * min(tokens, 300)
        if key.kind != "review":
            return "the " * tokens
        answer = random.Random(f"{seed} {key.question} {key.author}")
        worth = quality[key.author] + answer.gauss(0, ANSWER_SD) - 2 * (answer.random() < COLLAPSES)
        worth += (
            random.Random(f"{seed} {key.question}").gauss(0, 0.2)
            + severity[key.model]
            + chance.gauss(0, GRADE_SD)
        )
        return (
            "Fair work. " * 30 + f"\n\nGrade: {min(LETTERS, key=lambda letter: abs(points(letter) - worth))}"
        )

    def reply(request: Request) -> Call:
        key, chance = request.key, random.Random(f"{seed} {request.key}")
        (tokens, seconds), size = REPLIES[key.kind], varied(chance, BETWEEN_REPLIES) * length[key.model]
        needed = round(tokens * size)
        written, read = min(needed, request.max_tokens), request.prompt_bytes // 4
        visible = written - needed // 3  # a third is thinking, which comes first
        return Call(
            key,
            text=text(request, chance, visible) if visible > 0 else None,
            error=None if visible > 0 else overthought(request),
            finish_reason="stop" if written == needed else "length",
            input_tokens=read,
            output_tokens=written,
            latency=seconds * size * slowness[key.model] * written / needed,
            cost=prices.cost(request.model.price, read, written),
            cost_source="billed",
        )

    prompts = None if writes else [f"Question {n}: {'and so on ' * 40}" for n in range(100)]
    return play(
        "race",
        reply,
        task="We answer customers",
        prompts=prompts,
        models=list(PRICES),
        seed=seed,
        no_notes=not notes,
    ), best_first


def measure(lead: float, *, writes: bool, notes: bool, seeds: range = SEEDS) -> pd.DataFrame:
    listed = [
        entry(
            name,
            str(read / 1e6),
            str(written / 1e6),
            reasoning={"supported_efforts": ["high", "medium", "low"]},
        )
        for name, (read, written) in PRICES.items()
    ]
    rows = []
    with catalogue(listed):
        for seed in seeds:
            ending, (best, second, *_) = race(seed, lead, writes=writes, notes=notes)
            results = ending.results
            rows.append(
                {
                    "dollars": results.spending.total.cost,
                    "seconds": ending.seconds,
                    "complete": ending.is_complete,
                    "questions": results.ranking.questions,
                    "found": results.decision.leader == best,
                    "shortlisted": best in results.decision.shortlist,
                    "compare passes": (
                        results.compare(best, second).is_better + results.compare(second, best).is_better
                    )
                    / 2,
                }
            )
    return pd.DataFrame(rows).astype(float)


def main() -> None:
    missed = []
    for lead, writes, notes in CASES:
        runs = measure(lead, writes=writes, notes=notes)
        prompts = "questions that the models write" if writes else "given prompts"
        print(f"\nA lead of {lead}, with {prompts}, {'with' if notes else 'without'} notes:")
        print(runs.agg(["mean", "min", "max"]).round(3).to_string())
        print(f"Within 300 s: {(runs.seconds <= 300).mean():.0%} of runs")
        checks = {
            "cost": runs.dollars.max() <= 1,
            "time": runs.seconds.mean() <= 300 if notes else (runs.seconds <= 300).mean() >= 0.95,
            "completion": runs.complete.all(),
            "choice": runs.found.mean() >= 0.9 if lead else runs["compare passes"].mean() <= 0.07,
        }
        missed += [f"{name} (lead {lead})" for name, is_met in checks.items() if not is_met]
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
