"""Rankings within each category of questions, and the categories in which a contestant falls short."""

from collections.abc import Collection

import pandas as pd

from botwell.analysis.collect import NOT_ASKED, Samples
from botwell.analysis.comparison import Comparison, compare
from botwell.analysis.peer.ranking import Ranking, peer_scores
from botwell.wording import grouped

_MOST_CATEGORIES = 50
_MUCH_WORSE = 0.5  # This is half a letter, in grade points.


def by_category(reviews: pd.DataFrame) -> dict[str, Ranking]:
    """Returns no rankings where there is one category, or too many to read."""
    categories = reviews.groupby("category", sort=False)
    if not 1 < len(categories) <= _MOST_CATEGORIES:
        return {}
    return {name: peer_scores(rows) for name, rows in categories}


def weak_categories(reviews: pd.DataFrame, name: str, rivals: Collection[str]) -> dict[str, Comparison]:
    """Returns the categories in which `name` is shown to be half a letter below the best of its rivals there."""
    found = {}
    for category, rows in reviews.groupby("category", sort=False):
        means = rows[rows.author.isin(rivals)].groupby("author").points.mean().dropna()
        # Plain means rule out most categories, which saves a fit of each.
        if name in means and means.max() - means[name] > _MUCH_WORSE:
            ranking = peer_scores(rows)
            comparisons = (
                compare(ranking, name, rival) for rival in means.nlargest(len(means)).index if rival != name
            )
            if worse := next((against for against in comparisons if against.is_beyond(_MUCH_WORSE)), None):
                found[category] = worse
    return found


def untested_categories(samples: Samples, name: str) -> list[str]:
    """Returns the categories in which every answer that was asked of `name` failed to come."""
    categories = {
        question.id: question.category for domain in samples.domains for question in domain.questions
    }
    asked = (
        answer for answer in samples.answers if answer.author == name and answer.why_missing != NOT_ASKED
    )
    causes = grouped((categories[answer.question], answer.why_missing) for answer in asked)
    return [category for category, whys in causes.items() if category and all(whys)]
