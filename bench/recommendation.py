"""Is the recommendation right, where prices rise with quality? Through the ranking alone, and through the race."""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from bench.harness import data_dir
from bench.panels import draws, load
from bench.racing import catalogue, play
from botwell.analysis.peer.ranking import peer_scores
from botwell.analysis.recommendation import Terms, recommend
from botwell.grading.letters import TOP, nearest_letter, points
from botwell.providers.base import Request
from botwell.record import DEFAULT_MARGIN, Call
from tests.standin import entry

SEED = 8000  # The method was developed on lower seeds.
SPREADS, QUESTIONS, BAD_SHARES = (0, 0.03, 0.08), (10, 20, 50), (0.15, 0.3)
RANKED_RUNS, RACED_RUNS, PANEL_DRAWS = 200, 6, 400
MOST_BAD_CHOICES, MOST_OVERSTATED = 0.03, 0.08
SCALES = {
    "multivac": (0, 10),
    "hanna": (1, 5),
    "prd": (0, 1),
    "gsm8k": (1, 3),
    "elyza": (1, 5),
    "elyza_top": (1, 5),
}
LEAST_NAMED = {"multivac": 0.85, "hanna": 0.85, "elyza_top": 0.5}
MODELS = [f"m{number}" for number in range(12)]
CHEAPEST = MODELS[0]


def rising_prices(worst_first: list[str]) -> dict[str, float]:
    """Returns the dollars for an answer, each model's being 30% above that of the next worse."""
    return {name: 0.0002 * 1.3**place for place, name in enumerate(worst_first)}


class NearEquals:
    """Eleven models that are nearly equal, and a cheapest that is as good but for a D on some questions."""

    def __init__(self, seed: int, spread: float, questions: int, bad_share: float) -> None:
        self._chance = chance = np.random.default_rng(
            [seed, round(100 * spread), questions, round(100 * bad_share)]
        )
        quality = np.array([3.6, *np.sort(chance.normal(3.6, spread, len(MODELS) - 1))])
        self.worth = (
            quality
            + chance.normal(0, 0.15, (questions, 1))
            + chance.normal(0, 0.15, (questions, len(MODELS)))
        )
        self.is_bad = chance.random(questions) < bad_share
        self.worth[self.is_bad, 0] = points("D")
        self._severity = dict(zip(MODELS, chance.normal(0, 0.2, len(MODELS)), strict=True))
        self.prices = rising_prices(MODELS)

    def grade(self, question: int, author: str, grader: str) -> str:
        worth = self.worth[question, MODELS.index(author)] + self._severity[grader]
        return nearest_letter(worth + self._chance.normal(0, 0.23), split=False)

    def reviews(self) -> pd.DataFrame:
        """Returns two grades of each answer, by graders who take turns."""
        rows = []
        for question, author in product(range(len(self.worth)), MODELS):
            turns = [MODELS[(2 * question + turn) % len(MODELS)] for turn in range(3)]
            graders = [name for name in turns if name != author][:2]
            rows += [(question, author, name, points(self.grade(question, author, name))) for name in graders]
        return pd.DataFrame(rows, columns=["question", "author", "grader", "points"])

    def reply(self, request: Request) -> Call:
        key = request.key
        text = "An answer."
        if key.kind == "review":
            text = f"Grade: {self.grade(int(key.question) - 1, key.author, key.model)}"
        return Call(key, text=text, latency=10.0, cost=self.prices[key.model], cost_source="billed")


def ranked(world: NearEquals) -> tuple[str | None, int]:
    """Returns the recommended model, and how many of the cheapest model's bad answers the run saw."""
    advice = recommend(peer_scores(world.reviews()), Terms(world.prices, None, DEFAULT_MARGIN))
    return advice.choice, int(world.is_bad.sum())


def raced(world: NearEquals) -> tuple[str | None, int]:
    prompts = [f"Question {number}?" for number in range(len(world.worth))]
    options = {"skip_verification": True, "no_explain": True, "no_notes": True}
    results = play("race", world.reply, prompts=prompts, models=MODELS, **options).results
    seen = [int(question) - 1 for question, author in results.ranking.answer_scores if author == CHEAPEST]
    return results.recommendation.choice, int(world.is_bad[seen].sum())


def check_near_equals(seed: int = SEED) -> dict[str, bool]:
    listed = [
        entry(
            f"vendor{name}/{name}",
            name=name,
            pricing={"prompt": "0", "completion": "0", "request": str(price)},
        )
        for name, price in rising_prices(MODELS).items()
    ]
    rows = []
    with catalogue(listed):
        for way, runs in ((ranked, RANKED_RUNS), (raced, RACED_RUNS)):
            for *case, run in product(SPREADS, QUESTIONS, BAD_SHARES, range(runs)):
                choice, seen = way(NearEquals(seed + run, *case))
                rows.append((way.__name__, *case, choice == CHEAPEST, seen >= 2))
    runs = pd.DataFrame(rows, columns=["way", "spread", "questions", "bad share", "chosen", "saw two"])
    warned = runs[runs["saw two"]]
    print("The cheapest is recommended, in the runs that saw two of its D's, and in all runs:")
    by = ["way", "questions", "bad share"]
    table = (
        warned.groupby(by).chosen.agg(["size", "mean"]).join(runs.groupby(by).chosen.mean().rename("of all"))
    )
    print(table.round(3).to_string())
    worst_case = (
        warned[warned.way == "ranked"].groupby(["spread", "questions", "bad share"]).chosen.mean().max()
    )
    after_races = warned[warned.way == "raced"].chosen
    print(
        f"The worst case of the ranking: {worst_case:.1%}. All {len(after_races)} races: {after_races.mean():.1%}."
    )
    return {
        "the ranking seldom chooses the bad model": worst_case <= MOST_BAD_CHOICES,
        "the race seldom chooses the bad model": after_races.mean() <= MOST_BAD_CHOICES,
    }


def on_panel(data: Path, name: str, questions: int, seed: int) -> pd.Series:
    reviews, (low, high) = load(data, name).dropna(), SCALES[name]
    reviews = reviews.assign(points=(reviews.points - low) / (high - low) * TOP)
    # Graders of some panels give even the best less than C, so the best is moved up or down to B+.
    reviews = reviews.assign(points=reviews.points - peer_scores(reviews).standings[0].score + points("B+"))
    truth = {standing.model: standing.score for standing in peer_scores(reviews).standings}
    terms = Terms(rising_prices(list(truth)[::-1]), None, DEFAULT_MARGIN)
    rows = []
    for draw in draws(reviews, questions, 2, seed, PANEL_DRAWS):
        advice = recommend(peer_scores(draw), terms)
        row = {
            "a best value is named": advice.best_value is not None,
            "shortlist": len(advice.ranking.shortlist),
            "holds the best": next(iter(truth)) in advice.ranking.shortlist,
        }
        if advice.choice:
            row["stated chance"] = advice.chance_close
            row["real share"] = truth[advice.choice] >= max(truth.values()) - DEFAULT_MARGIN
        rows.append(row)
    return pd.DataFrame(rows).astype(float).mean()


def check_panels(data: Path, seed: int = SEED, questions: int = 25) -> dict[str, bool]:
    table = pd.DataFrame({name: on_panel(data, name, questions, seed) for name in SCALES}).T
    print(
        f"{PANEL_DRAWS} draws of {questions} questions, with two graders an answer:\n{table.round(3).to_string()}"
    )
    overstated = table["stated chance"] - table["real share"]
    return {
        "the stated chance is near the real share": overstated.max() <= MOST_OVERSTATED,
        "a best value is named": all(
            table["a best value is named"][name] >= least for name, least in LEAST_NAMED.items()
        ),
        "the shortlist holds the best": table["holds the best"].min() >= 0.93,
    }


if __name__ == "__main__":
    checks = check_panels(data_dir(__doc__)) | check_near_equals()
    missed = [target for target, is_met in checks.items() if not is_met]
    sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)
