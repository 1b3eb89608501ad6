"""On simulated panels: do the intervals cover, do equal models stay together, and is a real gap found?"""

import sys
from itertools import product

import numpy as np

from bench.simulate import panel
from botwell.analysis.peer.ranking import beats, peer_scores

RUNS = 600
MODELS = 12
COVERAGE = (0.93, 0.97)
MOST_SPLIT = 0.065  # 5%, and what chance adds in this many runs
GAP, LEAST_FOUND = 0.3, 0.35


def rankings(truth, questions: int, per_answer: int | None, uneven: bool, first_seed: int):
    for seed in range(first_seed, first_seed + RUNS):
        yield peer_scores(panel(truth, questions, per_answer, seed, uneven=uneven))


def errors(questions: int, per_answer: int | None, uneven: bool) -> tuple[float, float]:
    """The share of intervals that cover, and of runs that split equal models.

    A model's true score moves its interval and nothing else, so equal models serve for both.
    """
    covered = split = 0
    for ranking in rankings([3.3] * MODELS, questions, per_answer, uneven, RUNS):
        mean = np.mean([standing.score for standing in ranking.standings])
        covered += sum(standing.low <= mean <= standing.high for standing in ranking.standings)
        split += beats(ranking.fit, np.arange(MODELS)).any()
    return covered / RUNS / MODELS, split / RUNS


def power(uneven: bool) -> float:
    """How often the ranges of ranks, which allow for all pairs, put one model above one other that is GAP below."""
    truth = [3.3 + GAP / 2, 3.3 - GAP / 2, *[3.3] * (MODELS - 2)]
    found = (beats(r.fit, np.arange(MODELS))[0, 1] for r in rankings(truth, 3, None, uneven, 2 * RUNS))
    return sum(found) / RUNS


def main() -> int:
    met = []
    print(f"{MODELS} models, {RUNS} runs a figure (targets: cover 93% to 97%; split at most about 5%)")
    for uneven in (False, True):
        print("Unequal variances and rare collapses" if uneven else "Equal variances")
        for questions, per_answer in product((3, 10), (None, 3)):
            covered, split = errors(questions, per_answer, uneven)
            print(
                f"  {questions} questions, {per_answer or 'all'} graders: cover {covered:.1%}, split {split:.1%}"
            )
            met.append(COVERAGE[0] <= covered <= COVERAGE[1] and split <= MOST_SPLIT)
        found = power(uneven)
        print(
            f"  A gap of {GAP} is found in {found:.1%} of runs, with 3 questions (target: {LEAST_FOUND:.0%})"
        )
        met.append(found >= LEAST_FOUND)
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
