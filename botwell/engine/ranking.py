"""The public functions that work on a table of reviews. They load nothing that calls models or writes reports."""

import warnings
from numbers import Integral

import pandas as pd

from botwell.analysis.peer.ranking import as_table, checked_reviews, peer_scores
from botwell.analysis.ratings.features import by_answer
from botwell.analysis.ratings.pairs import telling_pairs
from botwell.analysis.ratings.standard import users_standard
from botwell.errors import InputError
from botwell.imports.ratings import read_frame
from botwell.wording import counted, listed


def rank(reviews: pd.DataFrame, ratings: pd.DataFrame | None = None) -> pd.DataFrame:
    """Returns peer scores by model, best first, from the columns question, author, grader and points.

    Questions with the same value in an optional column `cluster` count as one.
    Columns: score, low, high, best_rank and worst_rank; then group, questions, reviews, note, chance_best and
    shortlisted.
    Only models of the same group can be compared.

    `ratings` has your own choices (question, left, right and your_choice: left, right or tie) or labels (question,
    author and label). They add your_score, your_chance_best and your_shortlisted for group 1, which also draw on a
    column `length` of the reviews. `attrs["ratings"]` is "differs" where they show that your standard is not the
    panel's, and else "agrees". Ratings that are too few or contradict themselves get a warning and change nothing.
    """
    reviews = checked_reviews(reviews)
    scores = peer_scores(reviews)
    table = as_table(scores)
    if ratings is None:
        return table
    opinions, unmatched = read_frame(ratings, reviews)
    standard = users_standard(scores, reviews, opinions)
    if unmatched:
        warnings.warn(f"Left out: {listed(map(str, unmatched))}.", stacklevel=2)
    if standard.unusable:
        count = counted(standard.unusable, "rating")
        warnings.warn(f"Left out: {count} of answers that have no grade in group 1.", stacklevel=2)
    if standard.caution:
        warnings.warn(standard.caution, stacklevel=2)
    yours = as_table(standard.ranking).reindex(table.index)[["score", "chance_best", "shortlisted"]]
    is_judged = table.group == 1
    yours = yours.where(is_judged, axis=0).assign(shortlisted=yours.shortlisted & is_judged)
    table = table.join(yours.add_prefix("your_"))
    table.attrs["ratings"] = standard.status
    return table


def pairs_to_rate(reviews: pd.DataFrame, count: int = 40) -> pd.DataFrame:
    """Returns the pairs of answers on which your choice would tell most, in that order: question, left and right.

    Add a column your_choice, and give it to `rank`. The reviews are those of `rank`. A column `length` lets the
    pairs test for a taste in length, and with a column `text` no answer is paired with its like.
    """
    if not isinstance(count, Integral) or count < 0:
        raise InputError(f"count must be a whole number of pairs, such as 40, and not {count!r}.")
    reviews = checked_reviews(reviews)
    texts = by_answer(reviews, reviews.text) if "text" in reviews else None
    pairs = telling_pairs(peer_scores(reviews), reviews, count, texts)
    return pd.DataFrame(pairs, columns=["question", "left", "right"])
