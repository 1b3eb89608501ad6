"""How well one set of real runs predicts an independent re-run, and whether a sparse real table is ranked."""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import botwell
from bench.harness import data_dir, recorded_runs
from bench.simulate import layout

DESIGNS = 200  # one design's figure has a standard deviation of about 0.02
METHODS: dict[str, Callable[[pd.DataFrame], pd.Series]] = {
    "peer score": lambda reviews: botwell.rank(reviews).score,
    "plain means": lambda reviews: by_question(reviews, "mean"),
    "medians": lambda reviews: by_question(reviews, "median"),
}


def by_question(reviews: pd.DataFrame, statistic: str) -> pd.Series:
    return reviews.groupby(["author", "question"]).points.agg(statistic).groupby("author").mean()


def agreement(scores: pd.Series, target: pd.Series) -> float:
    """The share of pairs in the same order. A tie in the scores counts half; one in the target is left out."""
    both = pd.concat([scores, target], axis=1).dropna().round(9).to_numpy()
    first, second = np.triu_indices(len(both), 1)
    ours, theirs = np.sign(both[first] - both[second]).T
    return float((1 + (ours * theirs)[theirs != 0].mean()) / 2)


def thinned(reviews: pd.DataFrame, seed: int) -> pd.DataFrame:
    return reviews.merge(layout(sorted(set(reviews.author)), sorted(set(reviews.question)), 5, seed))


def check_reruns(data: Path) -> bool:
    sets = [
        pd.concat(map(botwell.load_run, recorded_runs(data, *stamps))).dropna(subset="points")
        for stamps in (("20250226-171011", "20250226-181358"), ("20250226-213031", "20250226-223648"))
    ]
    ways = [sets, sets[::-1]]
    cases = {
        ("one question", 0.81): [
            (own, other[other.question == q]) for ours, other in ways for q, own in ours.groupby("question")
        ],
        ("four questions", 0.90): [(ours, other) for ours, other in ways],
        ("four questions, 5 graders", 0.84): [
            (thinned(ours, seed), other) for ours, other in ways for seed in range(DESIGNS)
        ],
    }
    met = []
    print("Pairs of models in the same order as in the other set's mean grades")
    for (name, target), pairs in cases.items():
        found = {
            method: np.mean([agreement(score(ours), by_question(other, "mean")) for ours, other in pairs])
            for method, score in METHODS.items()
        }
        print(
            f"  {name}: {', '.join(f'{m} {share:.3f}' for m, share in found.items())} (target: {target:.2f})"
        )
        met.append(found["peer score"] >= target)
    return all(met)


def check_sparse(data: Path) -> bool:
    table = pd.read_csv(data / "multivac_judgments.csv.gz")
    names = {"question": table.evaluation, "author": table.author_name, "grader": table.judge_name}
    ranking = botwell.rank(pd.DataFrame(names | {"points": table.score.where(table.status == "ok")}))
    sizes = ranking.group.value_counts().tolist()
    print(
        f"Multivac, {len(table):,} slots: groups of {sizes} models, and {ranking.score.isna().sum()} unranked"
    )
    for note in ranking.note.dropna().unique():
        print(f"  {note}")
    is_explained = ranking.note.notna() | (ranking.low.notna() & (len(sizes) == 1))
    return bool(sizes) and len(ranking) == table.author_name.nunique() and bool(is_explained.all())


if __name__ == "__main__":
    given = data_dir(__doc__)
    sys.exit(not all([check_reruns(given), check_sparse(given)]))
