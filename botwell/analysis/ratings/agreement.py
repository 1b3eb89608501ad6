"""How often the user's preferences agree with the panel's, with each grader's and with each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from botwell.analysis.peer.answer_fit import AnswerFit
from botwell.analysis.peer.least_squares import Codes, Floats
from botwell.analysis.ratings.features import Features
from botwell.analysis.ratings.opinions import Opinion
from botwell.wording import grouped


@dataclass(frozen=True)
class Agreement:
    agreed: int = 0
    pairs: int = 0  # in which both took a side

    @property
    def share(self) -> float | None:
        return self.agreed / self.pairs if self.pairs else None


def preferences(features: Features, opinions: Sequence[Opinion]) -> Codes:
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


def agreement(preferred: Codes, values: Floats) -> Agreement:
    """Counts the agreement with whoever gave the answers these values, which are NaN where it gave none."""
    gaps = values[preferred[:, 0]] - values[preferred[:, 1]]
    return Agreement(int((gaps > 1e-9).sum()), int((abs(gaps) > 1e-9).sum()))


def with_graders(preferred: Codes, features: Features, answers: AnswerFit) -> dict[str, Agreement]:
    """Counts each grader's agreement on the pairs of which it graded both answers, neither of them its own."""
    answer, grader = answers.pairs
    row = np.array([features.rows.get(name, -1) for name in answers.names])[answer]
    grades = np.full((len(answers.graders), len(features.rows)), np.nan)
    grades[grader[row >= 0], row[row >= 0]] = answers.grades[row >= 0]
    return {name: agreement(preferred, own) for name, own in zip(answers.graders, grades, strict=True)}


def with_itself(preferred: Codes) -> Agreement:
    """Counts the preferences that close a loop, as a repeat does, and those that fit one order of the answers.

    The order is by wins less losses, among answers that a circle of preferences joins.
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
