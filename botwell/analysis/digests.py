"""What a model wrote about a contestant's strengths and weaknesses. It never enters a score."""

import re
from dataclasses import dataclass

from botwell.analysis.collect import Work
from botwell.grading.thinking import strip_thinking
from botwell.record import Run

_POINT = re.compile(r"^\W*(strength|weakness)\W*:[\s*_]*(.+?)\s*((?:\[[^\[\]]*\][ ,.]*)+)$", re.I | re.M)
_MOST_POINTS = 4


@dataclass(frozen=True)
class Point:
    text: str
    questions: tuple[str, ...]  # the contestant's answers that it rests on


@dataclass(frozen=True)
class Digest:
    writer: str
    strengths: tuple[Point, ...]
    weaknesses: tuple[Point, ...]


def digests(run: Run, work: Work) -> dict[str, Digest]:
    """The newest digest of each contestant. A point that cites no graded answer of that contestant is dropped."""
    graded = {(review.author, review.question) for review in work.reviews if review.letter}
    found = {}
    for call in run.calls:
        if call.key.kind != "explain" or call.error:
            continue
        points: dict[str, list[Point]] = {"strength": [], "weakness": []}
        for side, text, sources in _POINT.findall(strip_thinking(call.text or "")):
            cited = [call.cites.get(int(number)) for number in re.findall(r"\d{1,6}", sources)]
            if real := tuple(dict.fromkeys(q for q in cited if q and (call.key.author, q) in graded)):
                points[side.lower()].append(Point(text, real))
        if any(points.values()):
            strengths, weaknesses = (tuple(side[:_MOST_POINTS]) for side in points.values())
            found[call.key.author] = Digest(call.key.model, strengths, weaknesses)
    return found
