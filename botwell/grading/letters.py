"""Converts between letter grades, grade points and percentages."""

import math
import unicodedata
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from botwell.record import Grade

LETTERS = ("A+", "A", "A-", "B+", "B", "B-", "C+", "C", "C-", "D+", "D", "D-", "F")
STEP = 0.3  # A sign is worth so many points, except in the paper.
PAPER_STEP = 0.25
TOP = 4.3
WHOLE_LETTER = 1 + 1e-9  # This is in grade points, with room for rounding.

_LOWEST_PERCENT = dict(zip(LETTERS, (97, 93, 90, 87, 83, 80, 77, 73, 70, 67, 63, 60, 0), strict=True))
_SIGNS = str.maketrans(dict.fromkeys("‐‑‒–—―−˗➖", "-") | {"➕": "+"})
_ROUNDING_NOISE = 1e-9


def plain_signs(text: str) -> str:
    """Turns typographic and full-width letters and signs into their ASCII forms."""
    return unicodedata.normalize("NFKC", text).translate(_SIGNS)


def parse_letter(text: str) -> str | None:
    """Returns the standard spelling of a grade that stands alone, such as 'b +' or 'A−/B+'; else None."""
    parts = "".join(plain_signs(text).split()).upper().split("/")
    if len(parts) > 2 or any(part not in LETTERS for part in parts):
        return None
    return "/".join(dict.fromkeys(parts))


@lru_cache(maxsize=1000)
def points(letter: str, step: float = STEP) -> float:
    """Returns the grade points of a standard letter. A split grade is the mean of its two."""
    values = ["FDCBA".index(part[0]) + {"+": step, "-": -step, "": 0}[part[1:]] for part in letter.split("/")]
    return round(sum(values) / len(values), 3)


def grade(letter: str | None) -> "Grade | None":
    from botwell.record import Grade  # `botwell.read_grade` starts sooner without the record's types.

    return Grade(letter, points(letter)) if letter else None


@lru_cache(maxsize=20_000)
def nearest_letter(value: float, step: float = STEP, *, split: bool = True) -> str:
    """Returns the closest letter, or pair of neighbours such as 'A-/B+'. A tie goes to a whole letter, then up."""
    choices = list(LETTERS)
    if split:
        choices += [f"{upper}/{lower}" for upper, lower in pairwise(LETTERS)]
    return min(choices, key=lambda letter: round(abs(points(letter, step) - value), 9))


def percent(value: float, step: float = STEP) -> int:
    """Returns grade points as the percentage that the grade tables show, rounded down."""
    if value + _ROUNDING_NOISE >= points(LETTERS[0], step):
        return 100
    for upper, lower in pairwise(LETTERS):
        floor = points(lower, step)
        if value + _ROUNDING_NOISE >= floor:
            share = (value - floor) / (points(upper, step) - floor)
            width = 59 if lower == "F" else _LOWEST_PERCENT[upper] - _LOWEST_PERCENT[lower]
            return _LOWEST_PERCENT[lower] + math.floor(width * share + _ROUNDING_NOISE)
    return 0


def letter_for_percent(score: float) -> str:
    return next((letter for letter in LETTERS if score >= _LOWEST_PERCENT[letter]), "F")
