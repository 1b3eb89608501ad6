"""Twelve simulated thinking models at real prices: is the best found for one dollar, in five minutes?"""

import sys

import pandas as pd

from bench.racing import Ending, catalogue, play
from bench.thinking_models import PRICES, Models, entries

SEEDS = range(2000, 2100)  # the race was tuned on others
CASES = [(0.3, False, False), (0.3, True, False), (0.0, True, False), (0.3, False, True), (0.3, True, True)]


def race(seed: int, lead: float, *, writes: bool, notes: bool) -> tuple[Ending, list[str]]:
    """The race, and the models from best to worst."""
    models = Models(seed, lead)
    prompts = None if writes else [f"Question {n}: {'and so on ' * 40}" for n in range(100)]
    return play(
        "race",
        models.reply,
        task="We answer customers",
        prompts=prompts,
        models=list(PRICES),
        seed=seed,
        no_notes=not notes,
    ), models.best_first


def measure(lead: float, *, writes: bool, notes: bool, seeds: range = SEEDS) -> pd.DataFrame:
    rows = []
    with catalogue(entries()):
        for seed in seeds:
            ending, (best, second, *_) = race(seed, lead, writes=writes, notes=notes)
            results = ending.results
            rows.append(
                {
                    "dollars": results.spending.total.cost,
                    "seconds": ending.seconds,
                    "complete": ending.is_complete,
                    "questions": results.ranking.questions,
                    "found": results.by_panel.leader == best,
                    "shortlisted": best in results.ranking.shortlist,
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
