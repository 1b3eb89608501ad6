"""Replays real panels at one price a call: does a race choose as well as an even run with three times the calls?

A replay draws its questions with replacement, and each grade is the recorded one, as the nearest letter. The truth
is the whole panel's ranking in those letters. Regret is (best - chosen) / (best - mean), in true scores.
"""

import argparse
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd

import botwell
from bench.panels import load
from bench.racing import Ending, catalogue, play
from botwell.grading.letters import TOP, points
from botwell.providers.base import Request
from botwell.record import Call, Failure
from tests.standin import entry

RUNS, TARGET_RUNS = 100, 400
TARGET, RIVAL = ("race", 2, 48), ("classic", 3, 144)
SCALES = {"multivac": (0, 10), "hanna": (1, 5)}
LETTERS = ["F", *(letter + sign for letter in "DCBA" for sign in ("-", "", "+"))]
PRICE = 0.001
# Policy, graders an answer, and calls a model, answers and reviews together.
CURVE = [("race", 2, calls) for calls in (24, 48, 96, 144)] + [
    ("classic", 3, calls) for calls in (24, 48, 96, 144)
]
DESIGNS = [*CURVE, ("classic", "all", 144)]
_DRAWN = 150  # questions on offer to a race


@cache
def recorded(data: Path, panel: str) -> tuple[pd.DataFrame, pd.Series]:
    """The reviews in letters, and each model's true score."""
    reviews, (low, high) = load(data, panel).dropna(), SCALES[panel]
    worth = np.array([points(letter) for letter in LETTERS])
    scaled = (reviews.points.to_numpy() - low) / (high - low) * TOP
    nearest = np.abs(scaled[:, None] - worth).argmin(axis=1)
    reviews = reviews.assign(points=worth[nearest], letter=np.array(LETTERS)[nearest])
    return reviews, botwell.rank(reviews).score


def replay(reviews: pd.DataFrame, design: tuple, seed: int, *, made_equal: bool = False) -> Ending:
    """Models are made equal by dealing each question's answers among them at random."""
    (policy, per_answer, calls), chance = design, random.Random(seed)
    authors, graders = sorted(set(reviews.author)), sorted(set(reviews.grader))
    letters = dict(
        zip(zip(reviews.question, reviews.author, reviews.grader, strict=True), reviews.letter, strict=True)
    )
    answered = {key[:2] for key in letters}
    drawn = chance.choices(sorted(set(reviews.question)), k=_DRAWN)
    dealt = [
        dict(zip(authors, chance.sample(authors, len(authors)) if made_equal else authors, strict=True))
        for _ in drawn
    ]

    def reply(request: Request) -> Call:
        key = request.key
        place = int(key.question) - 1
        answer = drawn[place], dealt[place][key.author]
        letter = letters.get((*answer, key.model))
        text = (
            f"Grade: {letter}"
            if letter and key.essay
            else "An answer."
            if answer in answered and not key.essay
            else None
        )
        failure = None if text else Failure("rejected", "the panel has no such record")
        return Call(key, text=text, error=failure, latency=1.0, cost=PRICE, cost_source="billed")

    options = {"prompts": [f"Question {n}?" for n in range(_DRAWN)], "models": authors, "graders": per_answer}
    options |= {"seed": seed, "skip_verification": True, "no_explain": True, "no_notes": True}
    options |= {} if graders == authors else {"judges": graders}
    if policy == "race":
        return play(policy, reply, budget=PRICE * calls * len(authors), **options)
    reviewers = len(set(graders) - {authors[0]}) if per_answer == "all" else per_answer
    return play(policy, reply, questions=round(calls / (1 + reviewers)), **options)


def measure(data: Path, panel: str, design: tuple, runs: int, made_equal: bool = False) -> dict[str, float]:
    reviews, truth = recorded(data, panel)
    names = sorted({*reviews.author, *reviews.grader})
    pricing = {"prompt": "0", "completion": "0", "request": str(PRICE)}
    rows = []
    with catalogue([entry(f"vendor{n}/m{n}", name=name, pricing=pricing) for n, name in enumerate(names)]):
        for seed in range(runs):
            ending = replay(reviews, design, seed, made_equal=made_equal)
            results = ending.results
            row = {
                "regret": (truth.max() - truth[ending.chosen]) / (truth.max() - truth.mean()),
                "holds the best": truth.idxmax() in results.ranking.shortlist,
                "calls a model": len(results.run.calls) / len(truth),
            }
            passes = np.mean([results.compare(a, b).is_better for a, b in permutations(truth.index, 2)])
            rows.append({"compare passes": passes} if made_equal else row)
    table = pd.DataFrame(rows).astype(float)
    return table.mean().to_dict() | ({} if made_equal else {"its error": table.regret.sem()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path, help="holds panels/")
    data = parser.parse_args().data_dir
    with ProcessPoolExecutor() as pool:
        jobs = {
            (panel, *design): pool.submit(
                measure, data, panel, design, TARGET_RUNS if design in (TARGET, RIVAL) else RUNS
            )
            for panel in SCALES
            for design in DESIGNS
        }
        equal = {panel: pool.submit(measure, data, panel, TARGET, RUNS, True) for panel in SCALES}
        table = pd.DataFrame([job.result() for job in jobs.values()], index=pd.MultiIndex.from_tuples(jobs))
    print(table.round(3).to_string())
    missed = []
    for panel in SCALES:
        race, even = (table.loc[[(panel, *design)]].iloc[0] for design in (TARGET, RIVAL))
        passes = equal[panel].result()["compare passes"]
        print(f"{panel}: with all models made equal, compare passes in {passes:.1%} of pairs after a race")
        checks = {
            "regret": race.regret <= even.regret,
            "shortlist": race["holds the best"] >= 0.9,
            "compare": passes <= 0.07,
        }
        missed += [f"{panel}: {name}" for name, is_met in checks.items() if not is_met]
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
