"""On real panels, resampled: does the shortlist hold the best, do intervals cover, and does `compare` keep its word?

A draw takes questions with replacement, and a few of each answer's graders. The truth is the whole panel's ranking.
"""

import sys
from collections.abc import Iterator
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pandas as pd

import botwell
from bench.harness import data_dir, recorded_runs
from botwell.analysis.comparison import compare
from botwell.analysis.peer.ranking import Ranking, peer_scores

DRAWS = 400
PANELS = ("multivac", "hanna", "prd")
SETTINGS = list(product((5, 20), (2, 3)))  # questions, and graders an answer
MOST_LISTED = {"multivac": 4.5, "hanna": 3}  # with 20 questions and 3 graders
RERUNS = (("20250226-171011", "20250226-181358"), ("20250226-213031", "20250226-223648"))


def load(data: Path, name: str) -> pd.DataFrame:
    """Hanna's stories by people lead so far that, with them, there would be nothing to decide."""
    reviews = pd.read_csv(data / "panels" / f"{name}.csv.gz")
    reviews = reviews[(reviews.author != reviews.grader) & (reviews.author != "Human")]
    return reviews[["question", "author", "grader", "points"]].reset_index(drop=True)


def draws(
    reviews: pd.DataFrame, questions: int, graders: int, seed: int, count: int
) -> Iterator[pd.DataFrame]:
    chance = np.random.default_rng([seed, questions, graders])
    rows_of = list(reviews.groupby("question").indices.values())
    author, authors = pd.factorize(reviews.author)
    columns = {name: reviews[name].to_numpy() for name in ("author", "grader", "points")}
    for _ in range(count):
        chosen = [rows_of[n] for n in chance.integers(len(rows_of), size=questions)]
        rows, question = np.concatenate(chosen), np.repeat(range(questions), list(map(len, chosen)))
        answer = question * len(authors) + author[rows]
        shuffled = np.lexsort((chance.random(len(rows)), answer))
        turn = np.arange(len(rows)) - np.searchsorted(answer[shuffled], answer[shuffled])
        kept = shuffled[turn < graders]
        yield pd.DataFrame(
            {"question": question[kept]} | {n: column[rows[kept]] for n, column in columns.items()}
        )


def outcome(ranking: Ranking, truth: pd.Series, erratic: str) -> dict[str, float]:
    """NaN where a draw has nothing to say."""
    real, standings = truth.to_dict(), ranking.main_group
    shift = np.mean([standing.score - real[standing.model] for standing in standings])
    covered = {s.model: s.low <= real[s.model] + shift <= s.high for s in standings}
    # Taking the true gap off one's grades makes two contestants equal, and moves their interval by just that.
    passes = {
        (a, b): compare(ranking, a, b).is_within(real[b] - real[a]) for a, b in permutations(covered, 2)
    }
    sure = [standing.model for standing in standings if standing.chance_best >= 0.9]
    is_there = erratic in covered
    return {
        "listed": len(ranking.shortlist),
        "holds": truth.idxmax() in ranking.shortlist,
        "covered": np.mean(list(covered.values())),
        "erratic covered": covered.get(erratic, np.nan),
        "passes": np.mean(list(passes.values())),
        "erratic passes": np.mean([p for (a, _), p in passes.items() if a == erratic])
        if is_there
        else np.nan,
        "erratic loses": np.mean([p for (_, b), p in passes.items() if b == erratic]) if is_there else np.nan,
        "sure and right": sure == [truth.idxmax()] if sure else np.nan,
    }


def resample(data: Path, seed: int = 0, count: int = DRAWS) -> pd.DataFrame:
    rows = []
    for name in PANELS:
        reviews = load(data, name)
        truth = botwell.rank(reviews).score
        answers = reviews.groupby(["question", "author"]).points.mean().unstack()
        erratic = answers.sub(answers.mean(axis=1), axis=0).std().idxmax()
        for questions, graders in SETTINGS:
            setting = {"panel": name, "questions": questions, "graders": graders}
            drawn = draws(reviews, questions, graders, seed, count)
            rows += [setting | outcome(peer_scores(draw), truth, erratic) for draw in drawn]
    return pd.DataFrame(rows).set_index(["panel", "questions", "graders"]).astype(float)


def check_draws(data: Path) -> dict[str, bool]:
    each = resample(data)
    table = each.groupby(level=[0, 1, 2], sort=False).mean()
    print(f"{DRAWS} draws a row\n{table.round(3).to_string()}")
    erratic = table[["erratic passes", "erratic loses"]].max(axis=1)
    sure = each["sure and right"].dropna()
    print(f"The shortlist holds the best in {table.holds.mean():.1%} of all draws.")
    print(f"A chance of 90% or more is right in {sure.mean():.1%} of {len(sure):,} draws.")
    return {
        "short lists": all(table.listed[name, 20, 3] <= most for name, most in MOST_LISTED.items()),
        "the best is listed in 90% of each setting's draws": table.holds.min() >= 0.9,
        "the best is listed in 93% of all draws": table.holds.mean() >= 0.93,
        "the most erratic is covered in 90%": table["erratic covered"][:, 20].min() >= 0.9,
        "all are covered in 93% to 98%": table.covered.between(0.93, 0.98).all(),
        "a chance of 90% is right in 88%": sure.mean() >= 0.88,
        "equals pass in at most 6%": max(table.passes.max(), erratic[:, 20].max()) <= 0.06,
        # The target of 6% is missed here, as the docs say. This keeps the figure from getting worse.
        "with 5 questions, the most erratic passes in at most 6.5%": erratic[:, 5].max() <= 0.065,
    }


def check_reruns(data: Path) -> dict[str, bool]:
    sets = [pd.concat(map(botwell.load_run, recorded_runs(data, *stamps))) for stamps in RERUNS]
    lengths = [int(botwell.rank(reviews).shortlisted.sum()) for reviews in sets]
    print(f"Shortlists of the two sets of four 23-model runs: {lengths[0]} and {lengths[1]}")
    return {"at most 9 of 23 are listed": max(lengths) <= 9}


def show_people(data: Path) -> None:
    for name in ("hanna", "prd"):
        reviews = pd.read_csv(data / "panels" / f"{name}.csv.gz")
        people = pd.read_csv(data / "panels" / f"{name}_truth.csv.gz").groupby("author").truth.mean()
        means = reviews[reviews.author != reviews.grader].groupby("author").points.mean()
        ours, plain = (people.corr(scores, "spearman") for scores in (botwell.rank(reviews).score, means))
        print(
            f"Spearman with human raters on {name}, {len(people)} authors: {ours:.2f} (plain means: {plain:.2f})"
        )


if __name__ == "__main__":
    given = data_dir(__doc__)
    show_people(given)
    missed = [target for target, is_met in (check_reruns(given) | check_draws(given)).items() if not is_met]
    sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)
