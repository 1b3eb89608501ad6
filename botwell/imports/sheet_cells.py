"""What the cells of a grade table mean: names, grades and the marks for no grade."""

import re
from enum import Enum, auto
from functools import lru_cache

from botwell.datasets.tables import Row, TextTable, unescape
from botwell.errors import InputError
from botwell.grading import letters
from botwell.record import Call, Key, answer_hash
from botwell.wording import excerpt

_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_NUMBER_IN_BRACKETS = re.compile(r"(?<=.)\(\d+(?:[.,]\d+)?%?\)$")
_NOT_AVAILABLE = ("n/a", "#n/a", "na", "n.a.", "nan", "none", "null", "missing", "?")


class SheetGrade(Enum):
    EMPTY = auto()
    MISSING = auto()  # N/A
    UNPLANNED = auto()  # ---


def clean(cell: str) -> str:
    """Returns a name or label as it is shown, on one line."""
    return " ".join(_INVISIBLE.sub("", unescape(cell)).split())


@lru_cache(maxsize=4096)
def name_key(cell: str) -> str:
    """Gives one key to spellings of a name that differ in case, spacing, or hyphens between its words."""
    return re.sub(r"\s|(?<=\w)[-_](?=\w)", "", letters.plain_signs(clean(cell)).casefold())


@lru_cache(maxsize=4096)
def parse_cell(cell: str) -> str | SheetGrade | None:
    """Returns a standard letter, a mark, or None where the cell is neither."""
    text = _NUMBER_IN_BRACKETS.sub("", letters.plain_signs(clean(cell)).replace(" ", ""))
    if not text:
        return SheetGrade.EMPTY
    if not text.strip("-"):
        return SheetGrade.UNPLANNED
    return SheetGrade.MISSING if text.casefold() in _NOT_AVAILABLE else letters.parse_letter(text)


def is_grade(cell: str) -> bool:
    return isinstance(parse_cell(cell), str)


def grade_at(table: TextTable, row: Row, column: int, whose: str) -> str | SheetGrade:
    grade = parse_cell(row[column])
    if grade is None:
        raise InputError(
            f"{table.at(row, column)}: {excerpt(row[column])} is no grade for {whose}. Write a letter from "
            "A+ to F, a pair such as A-/B+, or N/A; or remove the row or column if it holds no grades."
        )
    return grade


def review_call(question: str, author: str, grader: str, letter: str | None, feedback: str = "") -> Call:
    key = Key("review", grader, question, author, answer_hash(None))
    return Call(key, text=feedback, assessment=letters.grade(letter))
