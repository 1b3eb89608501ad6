"""On simulated panels: do the intervals cover, do equal models stay together, and is a real gap found?"""

import sys

import numpy as np

from bench.simulate import MODEL, panel
from botwell.analysis.peer.ranking import beats, peer_scores

RUNS = 600
MODELS = 12
COVERAGE = (0.93, 0.97)
MOST_SPLIT = 0.065  # 5%, and what chance adds in this many runs
GAP, LEAST_FOUND = 0.3, 0.35


def coverage(questions: int, per_answer: int | None) -> float:
    covered = 0
    for seed in range(RUNS):
        truth = np.random.default_rng([1, seed]).normal(3.3, MODEL, MODELS)
        standings = peer_scores(panel(truth, questions, per_answer, seed)).standings
        shift = np.mean([standing.score for standing in standings]) - truth.mean()
        covered += sum(s.low <= truth[int(s.model[1:])] + shift <= s.high for s in standings)
    return covered / RUNS / MODELS


def false_splits(questions: int, per_answer: int | None) -> float:
    rankings = (
        peer_scores(panel([3.3] * MODELS, questions, per_answer, RUNS + seed)) for seed in range(RUNS)
    )
    return sum(any(standing.best_rank > 1 for standing in ranking.standings) for ranking in rankings) / RUNS


def power() -> float:
    """How often the ranges of ranks, which allow for all pairs, put one model above one other that is GAP below."""
    truth = [3.3 + GAP / 2, 3.3 - GAP / 2, *[3.3] * (MODELS - 2)]
    fits = (peer_scores(panel(truth, 3, None, 2 * RUNS + seed)).fit for seed in range(RUNS))
    return sum(beats(fit, np.arange(MODELS))[0, 1] for fit in fits) / RUNS


def main() -> int:
    met = []
    print(f"{MODELS} models, {RUNS} runs a figure (targets: cover 93% to 97%; split at most about 5%)")
    for questions in (3, 10):
        for per_answer in (None, 3):
            covered, split = coverage(questions, per_answer), false_splits(questions, per_answer)
            print(
                f"  {questions} questions, {per_answer or 'all'} graders: cover {covered:.1%}, split {split:.1%}"
            )
            met.append(COVERAGE[0] <= covered <= COVERAGE[1] and split <= MOST_SPLIT)
    found = power()
    print(
        f"A gap of {GAP} is found in {found:.1%} of runs, with 3 questions (target: at least {LEAST_FOUND:.0%})"
    )
    return int(not all(met) or found < LEAST_FOUND)


if __name__ == "__main__":
    sys.exit(main())
