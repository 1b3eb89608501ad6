"""The notes that graders were given, and what their writers gain from them."""

from collections import defaultdict
from dataclasses import dataclass

import pandas as pd

from botwell.analysis.collect import Samples
from botwell.analysis.peer.diagnostics import own_question_effect
from botwell.analysis.peer.ranking import peer_scores
from botwell.analysis.peer.uncertainty import Effect
from botwell.grading.thinking import whole_text
from botwell.record import Domain, Run, Setup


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
        elif text := whole_text(replies.get(original := question.copy_of or question.id)):
            found[question.id] = Notes(text, replies[original].key.model)
    return found


def own_notes_effect(
    notes: dict[str, Notes], samples: Samples, reviews: pd.DataFrame, setup: Setup
) -> Effect | None:
    """Returns how much better a contestant does where its own model wrote the notes than where another did."""
    writers: dict[str, set[str | None]] = defaultdict(set)
    for question, cluster in samples.clusters.items():
        writers[cluster].add(notes[question].writer if question in notes else None)
    sole = {cluster: writer for cluster, (writer, *others) in writers.items() if writer and not others}
    own = {(cluster, c.name) for cluster in sole for c in setup.contestants if c.model == sole[cluster]}
    if not own:
        return None
    return own_question_effect(peer_scores(reviews[reviews.question.map(samples.clusters).isin(sole)]), own)
