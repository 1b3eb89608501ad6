"""Does the gate pass an unchanged model, and catch a worse one? Simulated runs of 50 prompts, with two graders.

In the simulated worlds every answer changes its text, as at a temperature above 0. In the recorded one, two models
next to each other in a real panel's ranking are old and new, with their gap taken out: they differ more than two
samples of one model would.
"""

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from bench import simulate
from bench.harness import data_dir
from bench.panels import load
from botwell.analysis.results import analyse
from botwell.grading import letters
from botwell.record import Run
from tests.made_runs import asking, made_run

RUNS, PROMPTS, SEED = 400, 50, 22
JUDGES = ("oak", "pine")
DROPS = (0, 0.15, 0.3)
MOST_FALSE_ALARMS, LEAST_CAUGHT = 0.05, 0.8
LEVEL = 3.3

World = Callable[[np.random.Generator], np.ndarray]  # points by prompt, old or new, and grader


def simulated(
    chance: np.random.Generator, swing: float = simulate.ANSWER, collapses: float = 0.0
) -> np.ndarray:
    answers = chance.normal(LEVEL, simulate.QUESTION, (PROMPTS, 1, 1)) + chance.normal(
        0, swing, (PROMPTS, 2, 1)
    )
    answers -= simulate.COLLAPSE * (chance.random(answers.shape) < collapses)
    return answers + chance.normal(0, simulate.GRADER, 2) + chance.normal(0, simulate.NOISE, (PROMPTS, 2, 2))


def recorded(reviews: pd.DataFrame, points_per_unit: float) -> World:
    grades = reviews.pivot_table("points", ["question", "grader"], "author") * points_per_unit
    order, neighbours = grades.mean().sort_values().index, []
    for pair in pairwise(order):
        both = grades[list(pair)].dropna()
        questions = [rows.to_numpy() for _, rows in both.groupby("question") if len(rows) >= len(JUDGES)]
        if len(questions) >= PROMPTS:
            means = np.mean([rows.mean(axis=0) for rows in questions], axis=0)
            neighbours.append([rows - means + LEVEL for rows in questions])

    def draw(chance: np.random.Generator) -> np.ndarray:
        questions = neighbours[chance.integers(len(neighbours))]
        chosen = (questions[n] for n in chance.integers(len(questions), size=PROMPTS))
        points = np.array([chance.choice(rows, len(JUDGES), replace=False).T for rows in chosen])
        return points[:, chance.permutation(2)]

    return draw


def gate_run(points: np.ndarray) -> Run:
    def review(question: str, name: str, judge: str) -> str:
        value = points[int(question) - 1, int(name == "new"), JUDGES.index(judge)]
        return letters.nearest_letter(round(float(value), 2), split=False)

    questions = asking(*(f"Prompt {n}" for n in range(len(points))))
    run = made_run(
        questions, ["old", "new"], lambda question, name: name, review, JUDGES, skips_unchanged=True
    )
    old, new = run.setup.contestants
    return Run(replace(run.setup, contestants=(replace(old, written_by="new", parent="new"), new)), run.calls)


def shares(world: World, drop: float, runs: int = RUNS) -> dict[str, float]:
    chance, outcomes = np.random.default_rng([SEED, round(100 * drop)]), Counter[str]()
    for _ in range(runs):
        run = gate_run(world(chance) - np.array([[0], [drop]]))
        outcomes[analyse(run).gate.outcome] += 1
    return {outcome: outcomes[outcome] / runs for outcome in ("no worse", "undecided", "worse")}


def main() -> None:
    worlds: dict[str, World] = {
        "the recorded runs' noise": simulated,
        "erratic answers": partial(simulated, swing=4 * simulate.ANSWER, collapses=simulate.COLLAPSE_CHANCE),
        "neighbours in multivac": recorded(load(data_dir(__doc__), "multivac"), letters.TOP / 10),
    }
    misses = []
    for name, world in worlds.items():
        for drop in DROPS:
            found = shares(world, drop)
            print(
                f"{name:26} drop {drop:4}: " + ", ".join(f"{key} {share:.1%}" for key, share in found.items())
            )
            if (
                found["worse"] > MOST_FALSE_ALARMS
                if drop == 0
                else drop == 0.3 and found["worse"] < LEAST_CAUGHT
            ):
                misses.append(f"{name}, a drop of {drop}")
    if misses:
        sys.exit(f"Missed: {'; '.join(misses)}")


if __name__ == "__main__":
    main()
