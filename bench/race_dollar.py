"""The README's first command on the built-in panel at a catalogue's prices: what do one dollar and five minutes buy?"""

import sys
from pathlib import Path

import pandas as pd

from bench.harness import data_dir
from bench.racing import Ending, catalogue, play
from bench.thinking_models import Models, entries

SEEDS = range(5000, 5100)  # The race was tuned on lower seeds.
CASES = [
    (0.3, True),
    (0.3, False),
    (0.0, True),
]  # Each gives the best's lead, and whether models write the questions.


def race(models: Models, *, writes: bool) -> Ending:
    prompts = None if writes else [f"Question {number}: {'and so on ' * 40}" for number in range(100)]
    return play("race", models.reply, task="We answer billing questions", prompts=prompts, seed=models.seed)


def measure(data: Path, lead: float, *, writes: bool, seeds: range = SEEDS) -> pd.DataFrame:
    rows = []
    with catalogue(entries(data)):
        for seed in seeds:
            models = Models(seed, lead)
            ending, (best, second, *_) = race(models, writes=writes), models.best_first
            results = ending.results
            passes = results.compare(best, second).is_better + results.compare(second, best).is_better
            rows.append(
                {
                    "dollars": results.spending.total.cost,
                    "seconds": ending.seconds,
                    "complete": ending.is_complete,
                    "models": len(results.samples.authors),
                    "questions": results.ranking.questions,
                    "of the choice": results.recommendation.questions,
                    "found": results.recommendation.leader == best,
                    "recommended": results.recommendation.choice == best,
                    "shortlisted": best in results.ranking.shortlist,
                    "compare passes": passes / 2,
                }
            )
    return pd.DataFrame(rows).astype(float)


def main(data: Path) -> None:
    missed = []
    for lead, writes in CASES:
        runs = measure(data, lead, writes=writes)
        print(f"\nA lead of {lead}, with {'questions that the models write' if writes else 'given prompts'}:")
        print(runs.agg(["mean", "min", "max"]).round(3).to_string())
        print(
            f"Within 300 s: {(runs.seconds <= 300).mean():.0%}. With 15 questions: {(runs.questions >= 15).mean():.0%}."
        )
        checks = {
            "cost": runs.dollars.max() <= 1,
            "time": runs.seconds.mean() <= 300,
            "completion": runs.complete.all(),
            "models": runs.models.min() >= 10,
            "questions": runs.questions.mean() >= 15,
            "choice": runs.found.mean() >= 0.9 if lead else runs["compare passes"].mean() <= 0.07,
        }
        missed += [f"{name} (lead {lead})" for name, is_met in checks.items() if not is_met]
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main(data_dir(__doc__))
