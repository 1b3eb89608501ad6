"""Do a user's ratings lead to the contestant that the user likes best? Users are simulated from human raters.

A run takes 30 questions with replacement, and 3 graders of each answer. The user chooses in the 40 pairs that
`pairs_to_rate` gives, as the raters' marks of the two answers say. Regret is (best - chosen) / (best - mean), in the
user's mean marks over the whole panel. The last columns have no targets. They are panels that no constant was chosen
on, which have no human raters, so one grader is taken out of the panel to stand for the user.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import botwell
from bench.harness import data_dir
from bench.simulate import panel
from botwell.analysis.peer.ranking import peer_scores
from botwell.analysis.ratings.features import Opinion, features_of
from botwell.analysis.ratings.pairs import telling_pairs
from botwell.analysis.ratings.standard import users_standard
from botwell.analysis.ratings.taste import fit_taste, users_ranking

SEED, RUNS, QUESTIONS, GRADERS, CHOICES = 23, 200, 30, 3, 40
SHORT = "hanna, dislikes length"
MOST_REGRET = {"hanna": 0.05, "prd": 0.05, "gsm8k": 0.20, SHORT: 0.15}
UNSEEN = ("elyza", "multivac", "elyza, dislikes length", "multivac, dislikes length")
UNSEEN_RUNS = 60
LEAST_HELD = 0.9
MOST_MISLED = 0.05  # of the runs with random clicks, those that pass for a real difference
MOST_SECONDS, MOST_RATIO = 1, 15  # for 12 contestants and 100 questions; of the times for 300 and 30


def load(data: Path, case: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The reviews, and the user's marks as questions by authors. Hanna's stories by people lead too far to count."""
    name = case.partition(",")[0]
    reviews = pd.read_csv(data / "panels" / f"{name}.csv.gz")
    reviews = reviews[(reviews.author != reviews.grader) & (reviews.author != "Human")]
    if case in UNSEEN:
        user = reviews.groupby("grader").points.count().idxmax()
        truth = reviews[reviews.grader == user].rename(columns={"points": "truth"})
        reviews = reviews[(reviews.grader != user) & (reviews.author != user)]
    else:
        truth = pd.read_csv(data / "panels" / f"{name}_truth.csv.gz")
    length = np.log(reviews.groupby(["question", "author"]).length.first().unstack().clip(lower=1))
    marks = truth.pivot_table("truth", "question", "author").reindex(columns=length.columns)
    if case.endswith("dislikes length"):
        marks -= length * spread(marks) / spread(length)
    return reviews, marks


def spread(table: pd.DataFrame) -> float:
    return table.sub(table.mean(axis=1), axis=0).stack().std()


def runs(data: Path, case: str, seed: int, count: int) -> Iterator[dict[str, float]]:
    reviews, marks = load(data, case)
    truth, chance = marks.mean(), np.random.default_rng(seed)
    regrets = (truth.max() - truth) / (truth.max() - truth.mean())
    rows_of = reviews.groupby("question").indices
    for _ in range(count):
        asked = chance.choice(marks.index, QUESTIONS)
        rows = [rows_of[question] for question in asked]
        run = reviews.iloc[np.concatenate(rows)].assign(
            question=np.repeat(range(QUESTIONS), list(map(len, rows)))
        )
        run = run.sample(frac=1, random_state=chance).groupby(["question", "author"]).head(GRADERS)
        yield outcome(run, marks.loc[asked].reset_index(drop=True), regrets, chance)


def outcome(
    run: pd.DataFrame, marks: pd.DataFrame, regrets: pd.Series, chance: np.random.Generator
) -> dict[str, float]:
    ranking = peer_scores(run)
    pairs = telling_pairs(ranking, run, CHOICES)

    def opinions(gaps: list[float]) -> list[Opinion]:
        sides = {1: "left", 0: "tie", -1: "right"}
        return [
            Opinion(q, (a, b), sides[np.sign(round(gap, 9))])
            for (q, a, b), gap in zip(pairs, gaps, strict=True)
            if not np.isnan(gap)
        ]

    chosen = opinions([marks.at[q, a] - marks.at[q, b] for q, a, b in pairs])
    clicked = opinions(chance.choice([-1, 1], len(pairs)).tolist())
    user, early, careless = (users_standard(ranking, run, each) for each in (chosen, chosen[:20], clicked))
    features = features_of(ranking, run)
    unguarded = users_ranking(ranking, features, fit_taste(features, clicked))
    return {
        "panel": regrets[ranking.shortlist[0]],
        "20 choices": regrets[early.ranking.standings[0].model],
        "40 choices": regrets[user.ranking.standings[0].model],
        "recommended": regrets[(user.ranking if user.status == "differs" else ranking).shortlist[0]],
        "holds": regrets.idxmin() in user.ranking.shortlist,
        "listed": len(user.ranking.shortlist),
        "differs": user.status == "differs",
        "cautioned": user.caution is not None,
        "prefers shorter": user.leanings.length == "shorter",
        "random, unguarded": regrets[unguarded.standings[0].model],
        "random, shown": regrets[careless.ranking.standings[0].model],
        "random, recommended": regrets[
            (careless.ranking if careless.status == "differs" else ranking).shortlist[0]
        ],
        "random, cautioned": careless.caution is not None,
        "random, differs": careless.status == "differs",
    }


def seconds(questions: int) -> float:
    """The least of three tries, with the panel's own fit."""
    reviews, times = panel(np.linspace(3, 3.6, 12), questions, GRADERS), []
    for _ in range(3):
        started = time.process_time()
        botwell.pairs_to_rate(reviews)
        times.append(time.process_time() - started)
    return min(times)


def check(data: Path) -> dict[str, bool]:
    each = {case: pd.DataFrame(runs(data, case, SEED, RUNS)).astype(float) for case in MOST_REGRET}
    each |= {case: pd.DataFrame(runs(data, case, SEED, UNSEEN_RUNS)).astype(float) for case in UNSEEN}
    table = pd.DataFrame({case: rows.mean() for case, rows in each.items()})
    table.loc["error of 40 choices"] = [rows["40 choices"].sem() for rows in each.values()]
    print(f"{RUNS} runs a column, and {UNSEEN_RUNS} in the last {len(UNSEEN)}\n{table.round(3).to_string()}")
    usual, ratio = seconds(100), seconds(300) / seconds(30)
    print(
        f"Pairs for 12 contestants and 100 questions: {usual:.2f} s. For 300 against 30: {ratio:.1f} times."
    )
    return {
        **{f"regret on {case}": table[case]["40 choices"] <= most for case, most in MOST_REGRET.items()},
        **{f"the shortlist on {case}": table[case]["holds"] >= LEAST_HELD for case in MOST_REGRET},
        "random clicks": table.loc["random, differs"].mean() <= MOST_MISLED,
        "the pairs' time": usual < MOST_SECONDS and ratio <= MOST_RATIO,
    }


if __name__ == "__main__":
    missed = [target for target, is_met in check(data_dir(__doc__)).items() if not is_met]
    sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)
