"""Ratings as the analysis takes them: tied to answers by name, once their texts are known to be unchanged."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from botwell.analysis.collect import Samples
from botwell.record import answer_hash
from botwell.record.ratings import Choice, Rating


@dataclass(frozen=True)
class Opinion:
    question: Hashable
    authors: tuple[Hashable, ...]  # the left and the right, or the one with the label
    verdict: Choice | float
    file: str = ""  # labels compare only within one


def text_hashes(samples: Samples) -> dict[tuple[str, str], str]:
    """Hashes each answer that can be rated, as a reader sees it without the thinking."""
    return {(a.question, a.author): answer_hash(a.text) for a in samples.answers if not a.why_missing}


def current(ratings: Iterable[Rating], samples: Samples) -> tuple[list[Opinion], int]:
    """Returns the ratings of these questions that still hold, and how many have lapsed with a changed text."""
    hashes = text_hashes(samples)
    asked = {question.id for domain in samples.domains for question in domain.questions}
    own = [rating for rating in ratings if rating.question in asked]
    held = [
        Opinion(r.question, tuple(rated.author for rated in r.answers), r.verdict, r.file_digest)
        for r in own
        if all(hashes.get((r.question, rated.author)) == rated.text_hash for rated in r.answers)
    ]
    return held, len(own) - len(held)
