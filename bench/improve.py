"""`improve` on the real engine: how often it claims a gain, whether its interval holds, and which prompt it chooses."""

import random
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bench.harness import data_dir
from bench.racing import Ending, catalogue, play
from bench.thinking_models import (
    BETWEEN_MODELS,
    BETWEEN_REPLIES,
    THINKING_TOKENS,
    TOKENS_A_SECOND,
    entries,
    varied,
)
from botwell.models import prices
from botwell.models.efforts import effort_of
from botwell.providers.base import Request, overthought
from botwell.record import Call
from tests.prompt_world import PROMPT, PromptWorld, questions

SEEDS = range(9000, 9200)  # The search was tuned on seeds below 1,000.
MODEL, JUDGES = "GPT-6-Luna", ["Claude-Sonnet-5.5", "DeepSeek-V4.1-Flash", "Qwen3.7-Plus", "GLM-5.3"]
TEXT_TOKENS = {"essay": 400, "review": 550, "rewrite": 900, "verify": 20}
# Each case has the headroom, and the standard deviation of a grader's taste for a rewrite.
CASES = [(0.0, 0.1), (0.0, 0.15), (0.4, 0.1)]


@dataclass(frozen=True)
class Models:
    """Gives a world's replies the lengths, times and prices of the built-in panel's thinking models."""

    world: PromptWorld

    def reply(self, request: Request) -> Call:
        key, seed = request.key, self.world.seed
        own = random.Random(f"{seed} {key.model}")
        size = varied(random.Random(f"{seed} {key}"), BETWEEN_REPLIES) * varied(own, BETWEEN_MODELS)
        effort = request.effort or effort_of(request.model, request.params) or "medium"
        thought = 0 if key.kind == "verify" else round(size * THINKING_TOKENS[effort])
        needed = thought + round(size * TEXT_TOKENS[key.kind])
        written, read = min(needed, request.max_tokens), request.prompt_bytes // 4
        text = "the " * (written - thought - 25) + self.world.text(key.model, request.chat, key.question)
        return Call(
            key,
            text=text if written > thought else None,
            error=None if written > thought else overthought(request),
            finish_reason="stop" if written == needed else "length",
            input_tokens=read,
            output_tokens=written,
            latency=1 + written / TOKENS_A_SECOND * varied(own, BETWEEN_MODELS),
            cost=prices.cost(request.model.price, read, written),
            cost_source="billed",
        )


def figures(ending: Ending) -> dict[str, object]:
    found = ending.results.improvement
    prompts = {contestant.name: contestant.system for contestant in ending.results.run.setup.contestants}
    return {
        "finished": found.is_finished,
        "proved": found.is_proved,
        "prompt": prompts.get(found.search.finalist),
        "low": found.gain and found.gain.low,
        "high": found.gain and found.gain.high,
    }


def simulated(headroom: float, taste: float, seeds: range) -> pd.DataFrame:
    rows = []
    for seed in seeds:
        world = PromptWorld(seed, headroom, taste)
        options = {"prompts": questions(100), "system": {"current": PROMPT}, "seed": seed}
        ending = play("improve", Models(world).reply, models=[MODEL], judges=JUDGES, **options)
        row = figures(ending)
        gain, low, high = world.true_gain(row.pop("prompt") or ""), row.pop("low"), row.pop("high")
        covered = low is not None and low <= gain <= high
        spent = {"dollars": ending.results.spending.total.cost, "seconds": ending.seconds}
        answers = {"answers in the proof": len(ending.results.samples.answers)}
        rows.append(row | {"true gain": gain, "covered": covered} | spent | answers)
    return pd.DataFrame(rows).astype(float)


class RecordedPrompts:
    """Real prompts' recorded answers. The writer offers one that is drawn at random, so only the choice is tested."""

    def __init__(self, table: pd.DataFrame, seed: int) -> None:
        self.table, chance = table, random.Random(seed)
        self.rows = chance.sample(range(len(table)), 200)
        self.original, *self.offered = chance.sample(list(table.columns), 10)

    def column(self, prompt: str) -> str:
        return self.offered[len(prompt) - len("Classify.") - 1] if "!" in prompt else self.original

    def reply(self, request: Request) -> Call:
        key, messages = request.key, request.messages
        if key.kind == "essay":
            is_right = self.table[self.column(messages[0].content)].iloc[int(messages[-1].content)]
            text = "right" if is_right else "wrong"
        else:
            text = f"<prompt>Classify.{'!' * (key.part + 1)}</prompt>"
        return Call(
            key, text=text, input_tokens=50, output_tokens=5, latency=1, cost=1e-5, cost_source="billed"
        )


def recorded(data: Path, seeds: range) -> pd.DataFrame:
    table = pd.read_csv(data / "prompt_variants.csv.gz").filter(like="prompt_")
    truth, rows = table.mean(), []
    for seed in seeds:
        world = RecordedPrompts(table, seed)
        prompts = [{"prompt": str(row), "reference": "right"} for row in world.rows]
        options = {
            "prompts": prompts,
            "system": {"current": "Classify."},
            "check": "equals",
            "no_reviews": True,
        }
        ending = play("improve", world.reply, models=[MODEL], judges=JUDGES[:1], seed=seed, **options)
        row = figures(ending)
        if not (prompt := row.pop("prompt")):
            continue
        tried = truth[[world.column(c.system) for c in ending.results.run.setup.contestants[1:]]]
        chosen, low, high = truth[world.column(prompt)], row.pop("low"), row.pop("high")
        gain = chosen - truth[world.original]
        rows.append(
            row
            | {"best tried": tried.max(), "chosen": chosen, "a random one": tried.mean()}
            | {"covered": low <= 4 * gain <= high, "wrongly proved": row["proved"] and gain <= 0}
        )
    return pd.DataFrame(rows).astype(float)


def main(data: Path, seeds: range = SEEDS) -> None:
    checks = {}
    with catalogue(entries(data)):
        for headroom, taste in CASES:
            runs = simulated(headroom, taste, seeds)
            print(f"\nWith {headroom} to gain, and tastes of {taste}:")
            print(runs.agg(["mean", "min", "max"]).round(3).to_string())
            print(f"Under ten minutes: {(runs.seconds < 600).mean():.1%}.")
            case = f"({headroom}, {taste})"
            checks[f"cost {case}"] = runs.dollars.max() <= 2
            if headroom:
                checks |= {"power": runs.proved.mean() >= 0.8, "coverage": runs.covered.mean() >= 0.93}
                checks["time"] = runs.seconds.mean() < 600
            else:
                checks[f"false claims {case}"] = runs.proved.mean() <= 0.05
        runs = recorded(data, seeds)
    print(f"\nOn recorded prompts, in the {len(runs)} runs that had a fault to mend:")
    print(runs.mean().round(3).to_string())
    regret, of_a_guess = (
        runs["best tried"].mean() - runs[name].mean() for name in ("chosen", "a random one")
    )
    checks |= {"choice": regret <= of_a_guess / 2, "wrong proofs": runs["wrongly proved"].mean() <= 0.05}
    missed = [name for name, is_met in checks.items() if not is_met]
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main(data_dir(__doc__))
