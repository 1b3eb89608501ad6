"""Question by question: each answer's grade, any two contestants' record, and pairs for a person to check."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from botwell.analysis.collect import Work
from botwell.analysis.peer.ranking import Ranking
from botwell.grading import letters

MOST_PAIRS = 20
_SUREST_SHARE = 0.25

Scores = dict[tuple[str, str], float]  # by question and contestant


@dataclass(frozen=True)
class Records:
    """How often the row's contestant got a better letter than the column's, and how often the same."""

    wins: list[list[int]]
    ties: list[list[int]]


@dataclass(frozen=True)
class Pair:
    question: str
    left: str
    right: str
    panel: Literal["left", "right", "tie"]


def records(scores: Scores, contestants: Sequence[str], ranking: Ranking) -> Records:
    """Over the questions on which both have a grade. Grades compare only within a group of the ranking."""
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


def surest_pairs(work: Work, scores: Scores, contestants: Iterable[str]) -> tuple[Pair, ...]:
    """From the quarter of pairs with the widest gaps, where a sound panel and a person mostly agree."""
    pairs = _readable_pairs(work, scores, set(contestants))
    pairs.sort(key=lambda pair: scores[pair[0], pair[2]] - scores[pair[0], pair[1]])
    widest = [
        pair for pair in pairs[: max(1, round(len(pairs) * _SUREST_SHARE))] if not _is_tie(scores, *pair)
    ]
    # One collapsed answer has the widest gap to every other. Seeing it again and again would test nothing.
    seen: Counter[object] = Counter()
    chosen: list[tuple[str, str, str]] = []
    while widest and len(chosen) < MOST_PAIRS:
        question, better, worse = pair = min(
            widest, key=lambda p: (seen[p[0], p[1]] + seen[p[0], p[2]], seen[p[0]])
        )
        seen.update([question, (question, better), (question, worse)])
        widest.remove(pair)
        chosen.append(pair)
    return _dealt(chosen, scores)


def rival_pairs(work: Work, scores: Scores, rivals: Iterable[str]) -> tuple[Pair, ...]:
    """Two contestants' answers to questions drawn at random, so that the user's preference is a fair sample."""
    pairs = _readable_pairs(work, scores, set(rivals))
    return _dealt(random.Random(repr(pairs)).sample(pairs, min(MOST_PAIRS, len(pairs))), scores)


def _readable_pairs(work: Work, scores: Scores, contestants: set[str]) -> list[tuple[str, str, str]]:
    """Question, better and worse. A forfeit is a rule's verdict and not the panel's, so it is left out."""
    texts: dict[str, dict[str, str]] = defaultdict(dict)
    for answer in work.answers:
        is_graded = (answer.question, answer.author) in scores and not answer.forfeit
        if answer.text and is_graded and answer.author in contestants:
            texts[answer.question][answer.author] = answer.text
    return [
        (question, better, worse)
        for question, own in texts.items()
        for better, worse in combinations(sorted(own, key=lambda name: -scores[question, name]), 2)
        if own[better] != own[worse]
    ]


def _dealt(pairs: list[tuple[str, str, str]], scores: Scores) -> tuple[Pair, ...]:
    """In a random order, with each side as a coin decides. The same data always gives the same deal."""
    chance = random.Random(repr([(pair, round(scores[pair[:2]], 3)) for pair in pairs]))
    dealt = []
    for question, better, worse in chance.sample(pairs, len(pairs)):
        left, right = chance.sample([better, worse], 2)
        side: Literal["left", "right"] = "left" if left == better else "right"
        dealt.append(Pair(question, left, right, "tie" if _is_tie(scores, question, better, worse) else side))
    return tuple(dealt)


def _is_tie(scores: Scores, question: str, one: str, other: str) -> bool:
    return _letter_points(scores[question, one]) == _letter_points(scores[question, other])


def _letter_points(score: float) -> float:
    return letters.points(letters.nearest_letter(score, split=False))
