"""`botwell.rank`: the peer score from a user's table to a table."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from botwell.analysis.peer.ranking import Ranking, peer_scores
from botwell.errors import InputError
from botwell.wording import listed

_NAMES = ["question", "author", "grader"]
_FIGURES = ["score", "low", "high", "best_rank", "worst_rank", "group", "questions", "reviews"]


def rank(reviews: pd.DataFrame) -> pd.DataFrame:
    if lacking := [name for name in (*_NAMES, "points") if name not in reviews]:
        raise InputError(
            f"The reviews need the columns question, author, grader and points, and lack {listed(lacking)}."
        )
    values = pd.to_numeric(reviews.points, errors="coerce").astype(float)
    if (reviews.points.notna() & ~np.isfinite(values)).any() or reviews[_NAMES].isna().any(axis=None):
        raise InputError(
            "Each review needs a question, an author and a grader, and points that are a number or NaN."
        )
    return as_table(peer_scores(reviews.assign(points=values)))


def as_table(ranking: Ranking) -> pd.DataFrame:
    rows = [asdict(standing) | {"note": ranking.split_reason} for standing in ranking.standings]
    rows += [{"model": name, "note": why, "shortlisted": False} for name, why in ranking.unranked.items()]
    table = pd.DataFrame(rows, columns=["model", *_FIGURES, "note", "chance_best", "shortlisted"])
    numbers = {name: pd.to_numeric(table[name]) for name in (*_FIGURES, "chance_best")}
    return table.assign(**numbers).astype({"shortlisted": bool}).set_index("model")
