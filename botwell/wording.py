"""Formats counts, lists, excerpts and money for messages."""

import re
from collections.abc import Iterable
from typing import TypeVar

_Key = TypeVar("_Key")
_Item = TypeVar("_Item")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Removes the control characters that could steer a terminal."""
    return _CONTROL.sub("", text)


def excerpt(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def shortened(text: str, length: int) -> str:
    """Cuts out the middle, since a task's question, like a review's finding, is often at its end."""
    return text if len(text) <= length else f"{text[: length // 2]} [...] {text[-length // 2 :]}"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Iterable[str], most: int = 8) -> str:
    """Joins names as in 'a, b and c'. A long list ends with a count of the rest."""
    shown = list(names)
    if len(shown) > most + 1:
        shown[most:] = [f"{len(shown) - most} others"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def grouped(pairs: Iterable[tuple[_Key, _Item]]) -> dict[_Key, list[_Item]]:
    """Collects the items under their keys, in order, such as the names that share a remark."""
    groups: dict[_Key, list[_Item]] = {}
    for key, item in pairs:
        groups.setdefault(key, []).append(item)
    return groups


def sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."


def dollars(amount: float | None, *, rough: bool = False) -> str:
    if amount is None:
        return "unknown"
    if 0 < amount < 0.001:
        return f"${amount:.{5 if amount >= 0.0001 else 6}f}" if amount >= 0.000001 else "<$0.000001"
    return f"${amount:,.2f}" if amount >= (0.1 if rough else 10) or amount == 0 else f"${amount:.4f}"
