"""Question by question: any two contestants' record against each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from botwell.analysis.peer.ranking import Ranking
from botwell.grading import letters

Scores = dict[tuple[str, str], float]  # by question and contestant


@dataclass(frozen=True)
class Records:
    """Counts how often the row's contestant got a better letter than the column's, and how often the same."""

    wins: list[list[int]]
    ties: list[list[int]]


def records(scores: Scores, contestants: Sequence[str], ranking: Ranking) -> Records:
    """Counts over the questions on which both have a grade. Grades compare only within a group of the ranking."""
    rows = {question: row for row, question in enumerate(dict.fromkeys(question for question, _ in scores))}
    columns = {name: column for column, name in enumerate(contestants)}
    table = np.full((len(rows), len(columns)), np.nan)
    for (question, name), score in scores.items():
        table[rows[question], columns[name]] = _letter_points(score)
    groups = {standing.model: standing.group for standing in ranking.standings}
    group = np.array([groups.get(name, np.nan) for name in contestants])
    wins, ties = [], []
    for own, own_group in zip(table.T, group, strict=True):
        wins.append(((own[:, None] > table) & (group == own_group)).sum(axis=0).tolist())
        ties.append(((own[:, None] == table) & (group == own_group)).sum(axis=0).tolist())
    return Records(wins, ties)


def _letter_points(score: float) -> float:
    return letters.points(letters.nearest_letter(score, split=False))
