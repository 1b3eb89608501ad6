"""What a model wrote about a contestant's strengths and weaknesses. It never enters a score."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from botwell.analysis.collect import Samples
from botwell.grading.thinking import strip_thinking
from botwell.record import Citations, Run

_SIDE = re.compile(r"(?:(strength|weakness)(?:e?s)?[\s*_]*(?::|$))?[\s*_]*(.*)", re.I)
_BULLET = re.compile(r"\A[\s#*_•-]*(?:\d+[.)]\s[\s*_]*)?")
_SOURCES = re.compile(r"\s*+\(?(?:\[[^\[\]]*+\][ ,.;)]*+)++\Z")
_LONGEST_LINE = 1000
_MOST_POINTS = 4


@dataclass(frozen=True)
class Point:
    text: str
    questions: tuple[str, ...]  # the contestant's answers that it rests on


@dataclass(frozen=True)
class ReviewSummary:
    writer: str
    strengths: tuple[Point, ...]
    weaknesses: tuple[Point, ...]


def review_summaries(run: Run, samples: Samples) -> dict[str, ReviewSummary]:
    """The newest digest of each contestant. A point that cites no graded answer of that contestant is dropped."""
    graded = {(review.author, review.question) for review in samples.reviews if review.letter}
    found = {}
    for call in run.calls:
        if call.key.kind != "explain" or call.error:
            continue
        points: dict[str, list[Point]] = {"strength": [], "weakness": []}
        for side, text, sources in _points(strip_thinking(call.text or "")):
            questions = call.assessment.questions if isinstance(call.assessment, Citations) else {}
            cited = [questions.get(int(number)) for number in re.findall(r"\d{1,6}", sources)]
            if real := tuple(dict.fromkeys(q for q in cited if q and (call.key.author, q) in graded)):
                points[side].append(Point(text, real))
        if any(points.values()):
            strengths, weaknesses = (tuple(side[:_MOST_POINTS]) for side in points.values())
            found[call.key.author] = ReviewSummary(call.key.model, strengths, weaknesses)
    return found


def _points(reply: str) -> Iterator[tuple[str, str, str]]:
    """Side, text and citations. A line that names no side belongs to the last one named, as under a heading."""
    side = ""
    for line in reply.splitlines():
        parts = _SIDE.match(_BULLET.sub("", line.strip()[:_LONGEST_LINE]))
        assert parts
        side, rest = (parts[1] or side).lower(), parts[2]
        if side and (sources := _SOURCES.search(rest)) and sources.start():
            yield side, rest[: sources.start()], sources[0]
