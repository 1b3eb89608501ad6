"""How much of a small budget a run uses, in how much simulated time, and how even its result is."""

import os
import sys
from collections import Counter
from statistics import mean

from botwell.record import Model, Price
from tests.simulated_run import Simulation, setup_of

# These are US dollars a million tokens in and out, as OpenRouter once listed the built-in panel.
PRICES = [
    (2, 10), (0.1, 0.5), (1, 5), (0.1, 0.5), (1.5, 7.5), (2, 6),
    (1.25, 4.25), (0.7, 2.1), (0.04, 0.5), (0.32, 1.28), (0.07, 1.4), (0.18, 11.01),
]  # fmt: skip
MODELS = [
    Model(f"m{n}", f"v/m{n}", price=Price(prompt / 1e6, completion / 1e6), reasons=True)
    for n, (prompt, completion) in enumerate(PRICES)
]
BUDGET, QUESTIONS, SEEDS = 1.0, 30, 20
MOST_UNUSED = 0.1


def main() -> int:
    os.environ["OPENROUTER_BASE_URL"] = "http://127.0.0.1:9/v1"  # no call leaves the simulation in any case
    print(f"{len(MODELS)} models, {QUESTIONS} prompts, ${BUDGET:g}; mean (worst) of {SEEDS} seeds")
    print("Thinking  Graders  Unused     Seconds    Grades  Answers with under 2 grades  Spread of grades")
    unused_means = []
    for thinking in (0, 1500):
        for graders in (2, 3):
            unused, seconds, grades, thin, spread = [], [], [], [], []
            for seed in range(SEEDS):
                setup = setup_of(MODELS, QUESTIONS, graders_per_essay=graders, budget=BUDGET, seed=seed)
                run = Simulation(setup, thinking=thinking, seed=seed).run()
                reviews = [call.key for call in run.replies("review")]
                by_answer = Counter((key.question, key.author) for key in reviews)
                by_author = [sum(key.author == model.name for key in reviews) for model in MODELS]
                unused.append(1 - run.billed / BUDGET)
                seconds.append(run.seconds)
                grades.append(len(reviews))
                thin.append(sum(by_answer[c.key.question, c.key.author] < 2 for c in run.replies("essay")))
                spread.append(max(by_author) - min(by_author))
            assert min(unused) >= 0, "the budget was passed"
            unused_means.append(mean(unused))
            print(
                f"{thinking:8}  {graders:7}  {mean(unused):3.0%} ({max(unused):3.0%})  "
                f"{mean(seconds):3.0f} ({max(seconds):3.0f})  {mean(grades):6.0f}  "
                f"{mean(thin):22.1f} ({max(thin):2})  {mean(spread):12.1f} ({max(spread)})"
            )
    return int(max(unused_means) > MOST_UNUSED)


if __name__ == "__main__":
    sys.exit(main())
