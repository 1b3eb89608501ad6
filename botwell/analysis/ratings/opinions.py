"""Ratings as the analysis takes them: tied to answers by name, once their texts are known to be unchanged."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from botwell.analysis.collect import Answer, Work
from botwell.record import answer_hash
from botwell.record.ratings import Choice, Rating


@dataclass(frozen=True)
class Opinion:
    question: Hashable
    authors: tuple[Hashable, ...]  # the left and the right, or the one with the label
    verdict: Choice | float
    file: str = ""  # labels compare only within one


def text_hashes(work: Work) -> dict[tuple[str, str], str]:
    """By question and author, for each answer that can be rated."""
    return {(each.question, each.author): _hash(each) for each in work.answers if not each.why_missing}


def _hash(answer: Answer) -> str:
    """Of all that a reader is shown, which leaves out the model's thinking."""
    return answer_hash(answer.text)


def current(ratings: Iterable[Rating], work: Work) -> tuple[list[Opinion], int]:
    """The ratings of this work's questions that still hold, and how many do not, since a text has changed or gone."""
    hashes = text_hashes(work)
    asked = {question.id for domain in work.domains for question in domain.questions}
    own = [rating for rating in ratings if rating.question in asked]
    held = [
        Opinion(r.question, tuple(each.author for each in r.answers), r.verdict, r.file_digest)
        for r in own
        if all(hashes.get((r.question, each.author)) == each.text_hash for each in r.answers)
    ]
    return held, len(own) - len(held)
