"""`botwell.rank` and `botwell.pairs_to_rate`: from a user's tables to a table."""

import warnings
from numbers import Integral

import pandas as pd

from botwell.analysis.peer.ranking import as_table, checked, peer_scores
from botwell.analysis.ratings.features import by_answer
from botwell.analysis.ratings.pairs import telling_pairs
from botwell.analysis.ratings.standard import users_standard
from botwell.errors import InputError
from botwell.imports.ratings import read_frame
from botwell.wording import counted, listed

_YOURS = ["score", "chance_best", "shortlisted"]
_CALLER = 3  # the level of the stack that called the public function


def rank(reviews: pd.DataFrame, ratings: pd.DataFrame | None) -> pd.DataFrame:
    reviews = checked(reviews)
    resolver = peer_scores(reviews)
    table = as_table(resolver)
    if ratings is None:
        return table
    opinions, unmatched = read_frame(ratings, reviews)
    if unmatched:
        warnings.warn(f"Left out: {listed(map(str, unmatched))}.", stacklevel=_CALLER)
    standard = users_standard(resolver, reviews, opinions)
    if standard.unusable:
        count = counted(standard.unusable, "rating")
        warnings.warn(f"Left out: {count} of answers that have no grade in group 1.", stacklevel=_CALLER)
    if standard.caution:
        warnings.warn(standard.caution, stacklevel=_CALLER)
    yours = as_table(standard.ranking).reindex(table.index)[_YOURS]
    is_judged = table.group == 1
    yours = yours.where(is_judged, axis=0).assign(shortlisted=yours.shortlisted & is_judged)
    table = table.join(yours.add_prefix("your_"))
    table.attrs["ratings"] = standard.status
    return table


def pairs_to_rate(reviews: pd.DataFrame, count: int) -> pd.DataFrame:
    if not isinstance(count, Integral) or count < 0:
        raise InputError(f"count must be a whole number of pairs, such as 40, and not {count!r}.")
    reviews = checked(reviews)
    texts = by_answer(reviews, reviews.text) if "text" in reviews else None
    pairs = telling_pairs(peer_scores(reviews), reviews, count, texts)
    return pd.DataFrame(pairs, columns=["question", "left", "right"])
