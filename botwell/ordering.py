"""A fair order for things that come in groups."""

from collections.abc import Iterable
from itertools import chain, zip_longest
from typing import TypeVar

_Item = TypeVar("_Item")


def in_turn(groups: Iterable[Iterable[_Item]]) -> list[_Item]:
    """Each group's first, then each group's second, and so on."""
    return [item for item in chain.from_iterable(zip_longest(*groups)) if item is not None]
