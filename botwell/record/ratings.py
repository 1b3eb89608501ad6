"""What the user thought of answers. The fields are part of the file format."""

from dataclasses import dataclass
from typing import Literal

Choice = Literal["left", "right", "tie"]


@dataclass(frozen=True)
class Rated:
    author: str
    text_hash: str  # so that a rating never outlives the text that was rated


@dataclass(frozen=True)
class Rating:
    """A rating is a choice between two answers to a question, or a label on one."""

    question: str
    answers: tuple[Rated, ...]  # the left and the right, or the one with the label
    verdict: Choice | float  # a higher label is better, on a scale that is its file's own
    file_digest: str
