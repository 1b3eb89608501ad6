"""A fair order for things that come in groups."""

import random
from collections.abc import Iterable
from itertools import chain, zip_longest
from typing import Protocol, TypeVar

from botwell.wording import grouped


class _Clustered(Protocol):
    @property
    def cluster(self) -> str | None: ...


_Item = TypeVar("_Item")
_Question = TypeVar("_Question", bound=_Clustered)


def in_turn(groups: Iterable[Iterable[_Item]]) -> list[_Item]:
    """Returns each group's first, then each group's second, and so on."""
    return [item for item in chain.from_iterable(zip_longest(*groups)) if item is not None]


def across_clusters(questions: Iterable[_Question]) -> list[_Question]:
    """Orders questions so that any first few are a fair sample: a random one of each cluster before a second."""
    clusters = grouped(
        (question.cluster or place, question) for place, question in enumerate(questions)
    ).values()
    chance = random.Random(0)
    return in_turn(chance.sample(members, len(members)) for members in clusters)
