"""On simulated panels: do the intervals cover, do equal models stay together, and is a real gap found?"""

import sys
from itertools import product

import numpy as np

from bench.simulate import clustered_panel, panel
from botwell.analysis.peer.ranking import least_gaps, peer_scores

RUNS = 600
MODELS = 12
COVERAGE = (0.93, 0.97)
MOST_SPLIT = 0.065  # 5%, and what chance adds in this many runs
GAP, LEAST_FOUND = 0.3, 0.35  # with 3 questions and all graders


def figures(questions: int, per_answer: int | None, uneven: bool) -> tuple[float, float, float]:
    """The share of intervals that cover, of runs that split equal models, and of gaps that are found.

    A model's true score moves its own estimate and nothing else, so the same equal models serve for all three.
    A gap counts as found where the ranges of ranks, which allow for all pairs, would show it.
    """
    rows = []
    for seed in range(RUNS, 2 * RUNS):
        ranking = peer_scores(panel([3.3] * MODELS, questions, per_answer, seed, uneven=uneven))
        scores, least = ranking.fit.scores, least_gaps(ranking.fit, np.arange(MODELS))
        gaps = scores[:, None] - scores
        covered = np.mean([standing.low <= scores.mean() <= standing.high for standing in ranking.standings])
        rows.append((covered, (gaps > least).any(), (gaps + GAP > least)[~np.eye(MODELS, dtype=bool)].mean()))
    return tuple(np.mean(rows, axis=0))


def clustered_coverage(clusters: int, per_answer: int | None) -> float:
    """With six questions to a cluster."""
    shares = []
    for seed in range(RUNS, RUNS + RUNS // 3):
        ranking = peer_scores(clustered_panel([3.3] * MODELS, clusters, 6, per_answer, seed))
        mean = ranking.fit.scores.mean()
        shares.append(np.mean([standing.low <= mean <= standing.high for standing in ranking.standings]))
    return float(np.mean(shares))


def main() -> int:
    met = []
    print(f"{MODELS} models, {RUNS} runs a figure (targets: cover 93% to 97%; split at most about 5%)")
    for uneven in (False, True):
        print("Unequal variances and rare collapses" if uneven else "Equal variances")
        for questions, per_answer in product((3, 10), (None, 3)):
            covered, split, found = figures(questions, per_answer, uneven)
            setting = f"{questions} questions, {per_answer or 'all'} graders"
            print(f"  {setting}: cover {covered:.1%}, split {split:.1%}, find a gap of {GAP} {found:.1%}")
            met.append(COVERAGE[0] <= covered <= COVERAGE[1] and split <= MOST_SPLIT)
            met.append(found >= LEAST_FOUND or (questions, per_answer) != (3, None))
    for clusters, per_answer in product((3, 10), (None, 3)):
        covered = clustered_coverage(clusters, per_answer)
        print(f"{clusters} clusters of questions, {per_answer or 'all'} graders: cover {covered:.1%}")
        met.append(COVERAGE[0] <= covered <= COVERAGE[1])
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
