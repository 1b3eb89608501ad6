"""What models wrote beside answers and reviews: notes for the graders, and summaries of the reviews."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from botwell.analysis.breakdowns import own_question_effect
from botwell.analysis.collect import Samples
from botwell.analysis.peer.ranking import peer_scores
from botwell.analysis.peer.uncertainty import Effect
from botwell.grading.thinking import strip_thinking, whole_text
from botwell.record import Citations, Domain, Run, Setup
from botwell.wording import grouped

_SIDE = re.compile(r"(?:(strength|weakness)(?:e?s)?[\s*_]*(?::|$))?[\s*_]*(.*)", re.I)
_BULLET = re.compile(r"\A[\s#*_•-]*(?:\d+[.)]\s[\s*_]*)?")
_SOURCES = re.compile(r"\s*+\(?(?:\[[^\[\]]*+\][ ,.;)]*+)++\Z")
_LONGEST_LINE = 1000
_MOST_POINTS = 4


@dataclass(frozen=True)
class Notes:
    text: str
    writer: str | None  # None where they came with the user's prompts


def notes_of(run: Run, domains: tuple[Domain, ...]) -> dict[str, Notes]:
    """Returns the notes by question, asked or not. Notes that failed or were cut off reached no grader."""
    replies = {call.key.question: call for call in run.calls if call.key.kind == "notes" and not call.error}
    found = {}
    for question in (question for domain in domains for question in domain.all_questions):
        if question.notes:
            found[question.id] = Notes(question.notes, None)
        elif text := whole_text(replies.get(question.original_id)):
            found[question.id] = Notes(text, replies[question.original_id].key.model)
    return found


def own_notes_effect(
    notes: dict[str, Notes], samples: Samples, reviews: pd.DataFrame, setup: Setup
) -> Effect | None:
    """Returns how much better a contestant does where its own model wrote the notes than where another did."""
    writers = grouped(
        (cluster, notes[q].writer if q in notes else None) for q, cluster in samples.clusters.items()
    )
    sole = {cluster: names[0] for cluster, names in writers.items() if names[0] and len(set(names)) == 1}
    own = {(cluster, c.name) for cluster in sole for c in setup.contestants if c.model == sole[cluster]}
    if not own:
        return None
    return own_question_effect(peer_scores(reviews[reviews.question.map(samples.clusters).isin(sole)]), own)


@dataclass(frozen=True)
class SummaryPoint:
    """Holds one strength or weakness of a contestant."""

    text: str
    questions: tuple[str, ...]  # the contestant's answers that it rests on


@dataclass(frozen=True)
class ReviewSummary:
    writer: str
    strengths: tuple[SummaryPoint, ...]
    weaknesses: tuple[SummaryPoint, ...]


def review_summaries(run: Run, samples: Samples) -> dict[str, ReviewSummary]:
    """Returns each contestant's newest summary. A point that cites no graded answer of that contestant is dropped."""
    graded = {review.answer_id for review in samples.reviews if review.letter}
    found = {}
    for call in run.calls:
        if call.key.kind != "explain" or call.error:
            continue
        points: dict[str, list[SummaryPoint]] = {"strength": [], "weakness": []}
        questions = call.assessment.questions if isinstance(call.assessment, Citations) else {}
        for side, text, sources in _points(strip_thinking(call.text or "")):
            cited = [questions.get(int(number)) for number in re.findall(r"\d{1,6}", sources)]
            if real := tuple(dict.fromkeys(q for q in cited if q and (q, call.key.author) in graded)):
                points[side].append(SummaryPoint(text, real))
        if any(points.values()):
            strengths, weaknesses = (tuple(side[:_MOST_POINTS]) for side in points.values())
            found[call.key.author] = ReviewSummary(call.key.model, strengths, weaknesses)
    return found


def _points(reply: str) -> Iterator[tuple[str, str, str]]:
    """Yields each line's side ("strength" or "weakness"), text and citations. A side holds until another is named."""
    side = ""
    for line in reply.splitlines():
        parts = _SIDE.match(_BULLET.sub("", line.strip()[:_LONGEST_LINE]))
        assert parts
        side, rest = (parts[1] or side).lower(), parts[2]
        if side and (sources := _SOURCES.search(rest)) and sources.start():
            yield side, rest[: sources.start()], sources[0]
