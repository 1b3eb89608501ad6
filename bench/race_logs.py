"""`pick --turns all` on real support logs, with simulated models: what do $1 and $3 buy, and what does caching add?"""

import argparse
import random
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bench.prompt_cache import TERMS, PromptCache
from bench.racing import catalogue, play
from bench.thinking_models import TEXT_TOKENS, Models, entries
from botwell.providers.base import Request
from botwell.record import Call
from tests.simulated import SimulatedWorkers

SEEDS = range(3000, 3020)
LEAD, BUDGETS, TARGET = 0.3, (1, 3), 0.9  # the target is for the larger budget
CONVERSATION_SD = 0.1  # a model's answers in one conversation share a swing, on top of their own


class Agents(Models):
    text_tokens = TEXT_TOKENS | {"essay": 85}  # A logged turn is about so long, without thinking.

    def __init__(self, seed: int, *, caches: bool) -> None:
        super().__init__(seed, LEAD)
        self.clock, self._cache = SimulatedWorkers(), PromptCache() if caches else None

    def reply(self, request: Request) -> Call:
        call = super().reply(request)
        if self._cache is None:
            return call
        share = self._cache.billed_share(request, self.clock.now(), call.latency)
        return replace(call, cost=call.cost + (share - 1) * request.model.price.prompt * call.input_tokens)

    def worth(self, question: str, author: str) -> float:
        conversation = question.rpartition("#")[0]
        swing = random.Random(f"{self.seed} {author} {conversation}").gauss(0, CONVERSATION_SD)
        return super().worth(question, author) + swing


def listed(data: Path, *, caches: bool) -> list[dict]:
    found = entries(data)
    for each in found:
        if caches and (terms := TERMS.get(each["id"].partition("/")[0])):
            each["pricing"]["input_cache_write"] = str(terms.write * float(each["pricing"]["prompt"]))
    return found


def measure(logs: Path, budget: float, *, caches: bool, seeds: range = SEEDS) -> pd.DataFrame:
    rows = []
    with catalogue(listed(logs.parents[1], caches=caches)):
        for seed in seeds:
            agents = Agents(seed, caches=caches)
            options = {
                "prompts": logs,
                "turns": "all",
                "budget": budget,
                "seed": seed,
            }
            ending = play("race", agents.reply, agents.clock, **options)
            results, best = ending.results, agents.best_first[0]
            rows.append(
                {
                    "dollars": results.spending.total.cost,
                    "seconds": ending.seconds,
                    "complete": ending.is_complete,
                    "turns": len(results.run.setup.assignments),
                    "answers": len(results.samples.answers),
                    "found": results.by_panel.leader == best,
                    "shortlisted": best in results.ranking.shortlist,
                }
            )
    return pd.DataFrame(rows).astype(float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path, help="holds airline/logs.jsonl.gz")
    logs, missed = parser.parse_args().data_dir / "airline" / "logs.jsonl.gz", []
    for budget in BUDGETS:
        for caches in (True, False):
            runs, case = (
                measure(logs, budget, caches=caches),
                f"${budget}, {'with' if caches else 'without'} caching",
            )
            print(f"\n{case}:\n{runs.agg(['mean', 'min', 'max']).round(3).to_string()}", flush=True)
            checks = {
                "cost": runs.dollars.max() <= budget,
                "completion": runs.complete.all(),
                "choice": budget < max(BUDGETS) or runs.found.mean() >= TARGET,
            }
            missed += [f"{name} ({case})" for name, is_met in checks.items() if not is_met]
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
