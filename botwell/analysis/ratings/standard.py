"""How far the user's ratings agree with the panel, and whether the verdict should follow them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from botwell.analysis.peer.least_squares import Codes, Floats
from botwell.analysis.peer.ranking import Ranking
from botwell.analysis.ratings.features import (
    AUTHOR,
    AUTHORS_QUALITY,
    LENGTH,
    QUALITY,
    Features,
    Opinion,
    features_of,
)
from botwell.analysis.ratings.taste import Taste, fit_taste, users_ranking
from botwell.wording import grouped

FEWEST = 10  # It takes this many ratings, where those of the same contestants in one cluster count once.
_FEWEST_PREFERENCES = 3  # Ties and equal labels prefer nothing.
_ONE_SIDED = 0.85  # Of 20 fair choices, so large a share falls on one side in 0.3% of tries.
_FEWEST_REVERSALS, _MOST_REVERSED = 3, 0.3  # Random clicks reverse half of all repeats.
# These are logs of the odds against random clicks. It takes the first for ratings to count at all, the second to
# overrule the panel, and the third to do so with choices that are nearly all on one side.
_PLAUSIBLE, _CONVINCING, _OVERWHELMING = -1.0, 1.0, 7.0
_DIFFERENT = 0.5  # The user is taken to differ from the panel where the chance of that is this high.
_SURE_OF_LENGTH, _SURE_OF_CONTESTANT = 0.95, 0.99  # Any of many contestants may stand out by luck.
_HABIT = 0.9  # A user who prefers one length in this share of their choices has a habit of it.

Length = Literal["shorter", "longer"]
Status = Literal["too_few", "contradictory", "agrees", "differs"]
Contradiction = Literal["reversals", "one_side", "random"]

_CONTRADICTIONS: dict[Contradiction, str] = {
    "reversals": "Your ratings contradict each other",
    "one_side": "Nearly all of your choices are for the same side",
    "random": "Your ratings follow no pattern that can be told from chance",
}


@dataclass(frozen=True)
class Agreement:
    agreed: int = 0
    pairs: int = 0  # in which both took a side

    @property
    def share(self) -> float | None:
        return self.agreed / self.pairs if self.pairs else None


def _preferences(features: Features, opinions: Sequence[Opinion]) -> Codes:
    """Returns a row for each preference: the answer that the user preferred, and the other.

    Labels are compared within their file and question. Those that are alone there are compared two by two.
    """
    found = []
    groups: dict[tuple[str, int], list[tuple[float, int]]] = {}
    for opinion in opinions:
        rows = features.rows_of(opinion)
        if not isinstance(opinion.verdict, str):
            groups.setdefault((opinion.file, features.block[rows[0]]), []).append((opinion.verdict, rows[0]))
        elif opinion.verdict != "tie":
            found.append(rows if opinion.verdict == "left" else rows[::-1])
    pairs = [pair for labels in groups.values() for pair in combinations(labels, 2)]
    alone = grouped((file, labels[0]) for (file, _), labels in groups.items() if len(labels) == 1)
    pairs += [pair for labels in alone.values() for pair in zip(labels[::2], labels[1::2], strict=False)]
    for (lower, worse), (higher, better) in map(sorted, pairs):
        if lower != higher:
            found.append([better, worse])
    return np.array(found, int).reshape(-1, 2)


def _agreement(preferred: Codes, values: Floats) -> Agreement:
    """Counts the agreement with whoever gave the answers these values, which are NaN where it gave none."""
    gaps = values[preferred[:, 0]] - values[preferred[:, 1]]
    return Agreement(int((gaps > 1e-9).sum()), int((abs(gaps) > 1e-9).sum()))


def _with_graders(preferred: Codes, features: Features) -> dict[str, Agreement]:
    """Counts each grader's agreement on the pairs of which it graded both answers, neither of them its own."""
    answers = features.fit.answers
    answer, grader = answers.pairs
    row = np.array([features.rows.get(name, -1) for name in answers.names])[answer]
    grades = np.full((len(answers.graders), len(features.rows)), np.nan)
    grades[grader[row >= 0], row[row >= 0]] = answers.grades[row >= 0]
    return {name: _agreement(preferred, own) for name, own in zip(answers.graders, grades, strict=True)}


def _with_itself(preferred: Codes) -> Agreement:
    """Measures how consistent the user is, on the preferences that close a loop, as a repeated pair does.

    Answers that lie on a cycle are ordered by wins less losses. A preference against that order is a reversal.
    """
    if not len(preferred):
        return Agreement()
    answers, places = np.unique(preferred, return_inverse=True)
    winner, loser = places.reshape(-1, 2).T
    graph = sparse.csr_matrix((np.ones(len(winner)), (winner, loser)), (len(answers), len(answers)))
    loops = len(winner) - len(answers) + connected_components(graph, directed=False)[0]
    _, circle = connected_components(graph, connection="strong")
    is_inside = circle[winner] == circle[loser]
    winner, loser = winner[is_inside], loser[is_inside]
    wins = np.bincount(winner, minlength=len(answers)) - np.bincount(loser, minlength=len(answers))
    place = np.argsort(np.argsort(wins, kind="stable"))
    against = int((place[winner] < place[loser]).sum())
    return Agreement(max(0, loops - min(against, len(winner) - against)), loops)


@dataclass(frozen=True)
class Leanings:
    """Says how the user differs from the panel, as far as the fit is sure of it."""

    length: Length | None = None
    likes: tuple[str, ...] = ()  # more than their grades and their length explain, the most first
    dislikes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Standard:
    """Holds what the ratings show of the user's own standard."""

    status: Status  # only "differs" may change a recommendation
    ranking: Ranking  # by the user's standard; the panel's own where the ratings cannot be used
    count: int  # of the ratings that were used; one that is given twice counts once
    unusable: int  # of auto-fails, of texts that have changed, or of answers outside the panel's main group
    agreement: Agreement = field(default_factory=Agreement)  # with the panel
    graders: dict[str, Agreement] = field(default_factory=dict)
    contradiction: Contradiction | None = None
    leanings: Leanings = Leanings()  # empty unless the user differs
    unrated: tuple[str, ...] = ()  # contestants whose score rests on what the user thought of others

    @property
    def differs(self) -> bool:
        return self.status == "differs"

    @property
    def caution(self) -> str | None:
        if self.contradiction:
            return f"{_CONTRADICTIONS[self.contradiction]}, so they change nothing."
        if self.status == "too_few":
            return "Too few of your ratings are decisive to tell your standard, so they change nothing. Rate more."
        return None


def users_standard(panel: Ranking, reviews: pd.DataFrame, opinions: Sequence[Opinion]) -> Standard:
    """Fits the user's standard to their opinions. `panel` is the ranking of `reviews`."""
    # A file that was saved again with more rows repeats its earlier rows, and the later copy counts.
    opinions = list({(one.question, one.authors, one.verdict): one for one in opinions}.values())
    if not (features := features_of(panel, reviews)):
        return Standard("too_few", panel, 0, len(opinions))
    used = [opinion for opinion in opinions if _is_usable(features, opinion)]
    preferred = _preferences(features, used)
    too_few = Standard(
        "too_few",
        panel,
        len(used),
        len(opinions) - len(used),
        _agreement(preferred, features.quality),
        _with_graders(preferred, features),
    )
    independent = {frozenset(features.unit[features.rows_of(opinion)]) for opinion in used}
    if len(independent) < FEWEST or len(preferred) < _FEWEST_PREFERENCES:
        return too_few
    taste = fit_taste(features, used)
    if contradiction := _contradiction(used, preferred, taste):
        return replace(too_few, status="contradictory", contradiction=contradiction)
    ranking = users_ranking(panel, features, taste)
    if taste.chance_different < _DIFFERENT or taste.log_odds_over_random < _CONVINCING:
        # Not being shown to differ is no agreement: that takes enough decisive choices, most of them the panel's.
        agrees = len(preferred) >= FEWEST and (too_few.agreement.share or 0.0) > 0.5
        return replace(too_few, status="agrees" if agrees else "too_few", ranking=ranking)
    leanings = Leanings(_length(features, preferred, taste), *_favourites(panel, features, taste))
    rated = {author for opinion in used for author in opinion.authors}
    unrated = tuple(row.model for row in panel.main_group if row.model not in rated)
    return replace(too_few, status="differs", ranking=ranking, leanings=leanings, unrated=unrated)


def _is_usable(features: Features, opinion: Opinion) -> bool:
    if not all((opinion.question, author) in features.rows for author in opinion.authors):
        return False
    return len(set(features.block[features.rows_of(opinion)])) == 1


def _contradiction(opinions: Sequence[Opinion], preferred: Codes, taste: Taste) -> Contradiction | None:
    consistency = _with_itself(preferred)
    if consistency.pairs - consistency.agreed >= max(_FEWEST_REVERSALS, _MOST_REVERSED * consistency.pairs):
        return "reversals"
    sides = Counter(opinion.verdict for opinion in opinions if opinion.verdict in ("left", "right"))
    is_one_sided = sides.total() >= FEWEST and max(sides.values()) >= _ONE_SIDED * sides.total()
    # In a table made by hand, the better answer may always stand on the left.
    if is_one_sided and taste.log_odds_over_random < _OVERWHELMING:
        return "one_side"
    # Where most answers are equally right, the few choices that take a side cannot show a pattern, nor its lack.
    is_mostly_ties = 2 * sum(opinion.verdict == "tie" for opinion in opinions) > len(opinions)
    return "random" if taste.log_odds_over_random < _PLAUSIBLE and not is_mostly_ties else None


def _length(features: Features, preferred: Codes, taste: Taste) -> Length | None:
    """Returns the length that the user prefers. A habit counts too, as the fit may put it down to the authors."""
    sign = np.sign(taste.mean[LENGTH])
    chosen = _agreement(preferred, sign * features.of_answers[:, LENGTH])
    is_habit = chosen.agreed >= max(FEWEST, _HABIT * len(preferred))
    if is_habit or (sign * taste.draws[LENGTH] > 0).mean() >= _SURE_OF_LENGTH:
        return "longer" if sign > 0 else "shorter"
    return None


def _favourites(panel: Ranking, features: Features, taste: Taste) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Returns the contestants that the user clearly likes, and those that they clearly dislike."""
    # A user who reverses the panel's order favours its worst contestants. One who only heeds it less does not.
    reversal = np.minimum(taste.draws[QUALITY] + taste.draws[AUTHORS_QUALITY], 0)
    favour = features.of_contestants[:, AUTHOR] @ taste.draws[AUTHOR]
    favour += np.outer(features.of_contestants[:, QUALITY], reversal)

    def favoured(draws: Floats) -> tuple[str, ...]:
        is_sure = (draws > 0).mean(axis=1) >= _SURE_OF_CONTESTANT
        return tuple(panel.main_group[i].model for i in np.argsort(-draws.mean(axis=1)) if is_sure[i])

    return favoured(favour), favoured(-favour)
