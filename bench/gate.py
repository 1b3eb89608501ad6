"""Does the gate pass an unchanged model, and catch a worse one? Simulated runs of 50 prompts, with two graders.

In the simulated worlds every answer changes its text, as at a temperature above 0. In the recorded one, two models
next to each other in a real panel's ranking are old and new, with their gap taken out: they differ more than two
samples of one model would. In the checked ones, there is one right text, and a model gives it nine times in ten.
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
from botwell.policies.classic import with_second_look
from botwell.record import Call, Check, Question, Run
from tests.made_runs import answer_calls, asking, made_run

RUNS, PROMPTS, REPEAT, SEED = 400, 50, 3, 30
JUDGES = ("oak", "pine")
MOST_FALSE_ALARMS, LEAST_PASSED, LEAST_CAUGHT, LEAST_CAUGHT_ONCE = 0.05, 0.85, 0.95, 0.8
LEVEL, PASS_RATE = 3.3, 0.9

Grades = Callable[[np.random.Generator], np.ndarray]  # points by answer, old or new, and grader
World = Callable[[np.random.Generator, float], Run]  # a gate's run, in which the model fell by so many points


def simulated(
    chance: np.random.Generator, swing: float = simulate.ANSWER, collapses: float = 0.0, repeat: int = 1
) -> np.ndarray:
    count = PROMPTS * repeat
    answers = chance.normal(LEVEL, simulate.QUESTION, (PROMPTS, 1, 1)).repeat(repeat, axis=0)
    answers = answers + chance.normal(0, swing, (count, 2, 1))
    answers -= simulate.COLLAPSE * (chance.random(answers.shape) < collapses)
    return answers + chance.normal(0, simulate.GRADER, 2) + chance.normal(0, simulate.NOISE, (count, 2, 2))


def recorded(reviews: pd.DataFrame, points_per_unit: float) -> Grades:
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


def _questions(prompts: int, repeat: int, **fields: Check) -> list[Question]:
    return [
        copy
        for q in asking(*(f"Prompt {n}" for n in range(prompts)), **fields)
        for copy in q.repeated(repeat)
    ]


def _as_gate(run: Run) -> Run:
    old, new = run.setup.contestants
    settings = replace(run.setup.settings, skips_unchanged=True)
    contestants = (replace(old, written_by="new", parent="new"), new)
    return Run(replace(run.setup, contestants=contestants, settings=settings), run.calls)


def gate_run(points: np.ndarray, repeat: int = 1) -> Run:
    questions = _questions(len(points) // repeat, repeat)
    rows = {question.id: row for question, row in zip(questions, points.round(2).tolist(), strict=True)}

    def review(question: str, name: str, judge: str) -> str:
        return letters.nearest_letter(rows[question][name == "new"][JUDGES.index(judge)], split=False)

    return _as_gate(
        made_run(questions, ["old", "new"], lambda question, name: name, review, JUDGES, repeat=repeat)
    )


def graded(grades: Grades, repeat: int = 1) -> World:
    return lambda chance, drop: gate_run(grades(chance) - np.array([[0], [drop]]), repeat)


def checked(prompts: int, repeat: int) -> World:
    """The gate's own policy chooses the second tries, which pass as often as any answer."""

    def world(chance: np.random.Generator, drop: float) -> Run:
        def answer(question: str, name: str) -> dict[str, object]:
            passed = bool(chance.random() < PASS_RATE - (name == "new") * drop / letters.points("A"))
            return {"text": "right" if passed else "wrong", "passed": passed}

        questions = _questions(prompts, repeat, check=Check("exact", "right"))
        run = _as_gate(
            made_run(questions, ["old", "new"], answer, lambda *_: None, (), reviews=False, repeat=repeat)
        )
        setup, calls = with_second_look(run), list[Call]()
        for job in setup.jobs[len(run.setup.jobs) :]:
            calls += answer_calls(job.key(), **answer(job.question, job.author))
        return Run(setup, (*run.calls, *calls))

    return world


def shares(world: World, drop: float, runs: int = RUNS) -> dict[str, float]:
    chance = np.random.default_rng([SEED, round(100 * drop)])
    outcomes = Counter(analyse(world(chance, drop)).gate.outcome for _ in range(runs))
    return {outcome: outcomes[outcome] / runs for outcome in ("no worse", "undecided", "worse")}


def main() -> None:
    calm = partial(simulated, repeat=REPEAT)
    erratic = partial(calm, swing=4 * simulate.ANSWER, collapses=simulate.COLLAPSE_CHANCE)
    multivac = recorded(load(data_dir(__doc__), "multivac"), letters.TOP / 10)
    # Each world has the least share of unchanged models that must pass, and of drops of 0.3 that must be caught.
    worlds: dict[str, tuple[World, float, float | None]] = {
        "the recorded runs' noise": (graded(calm, REPEAT), LEAST_PASSED, LEAST_CAUGHT),
        "erratic answers": (graded(erratic, REPEAT), LEAST_PASSED, LEAST_CAUGHT),
        "neighbours in multivac": (graded(multivac), 0, LEAST_CAUGHT_ONCE),
        "checks, 3 repeats": (checked(PROMPTS, REPEAT), 0, None),
        "checks, no repeats": (checked(PROMPTS, 1), 0, None),
        "checks, 10 prompts": (checked(10, 1), 0, None),
    }
    misses = []
    for name, (world, least_passed, least_caught) in worlds.items():
        found = {drop: shares(world, drop) for drop in ((0, 0.3) if least_caught else (0,))}
        for drop, outcomes in found.items():
            print(
                f"{name:26} drop {drop:3}: "
                + ", ".join(f"{key} {share:.1%}" for key, share in outcomes.items())
            )
        if found[0]["worse"] > MOST_FALSE_ALARMS or found[0]["no worse"] < least_passed:
            misses.append(f"{name}, unchanged")
        if least_caught and found[0.3]["worse"] < least_caught:
            misses.append(f"{name}, a drop of 0.3")
    if misses:
        sys.exit(f"Missed: {'; '.join(misses)}")


if __name__ == "__main__":
    main()
