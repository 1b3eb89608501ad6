"""A run's Boswell Quotient, with the formulas of the schemes on a scale to 100: classic, equal and original."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from botwell.analysis.quotients.evidence import QuotientEvidence
from botwell.analysis.quotients.paper import Paper, paper, paper_quotient
from botwell.analysis.quotients.weighing import Across, Quotients, across, usable_weights, weigh
from botwell.analysis.timing import latencies
from botwell.grading import letters

_ORIGINAL_NOTE = (
    "The original Quotient keeps the original tool's faults, so that its figures can be reproduced: "
    "an unread grade counts as the 0 that was stored, an efficiency of 0 is dropped, "
    "and a model is scored on whichever components it has."
)


@dataclass(frozen=True, eq=False)
class Scoring(QuotientEvidence):
    """Gives a run's Quotient, by the formula that its scheme calls for."""

    parts: tuple["Scoring", ...]  # each domain's own, where there are several

    @cached_property
    def across(self) -> Across | None:
        by_domain = {part.samples.domains[0].id: part.quotients for part in self.parts}
        return across(by_domain) if by_domain else None

    @cached_property
    def paper(self) -> Paper | None:
        return paper(self) if self.scheme.paper_tables and not self.parts else None

    @cached_property
    def quotients(self) -> Quotients:
        if self.across:
            return self.across.quotients
        if self.paper:
            return paper_quotient(self, self.paper.metrics)
        return _original_quotient(self) if self.scheme.as_stored else _corrected_quotient(self)


def _corrected_quotient(evidence: QuotientEvidence) -> Quotients:
    """Computes the classic and the equal Quotient, which are the original tool's with its faults mended."""
    scheme, speeds, notes = evidence.scheme, _speeds(evidence), []
    weights = scheme.shares(evidence.chosen_weights)
    graders = {review.grader for review in evidence.samples.reviews if not review.own}
    if not graders.issuperset(evidence.models.values()):
        notes.append(
            "Authors and graders differ, so the Quotient counts neither evaluation nor grading time."
        )
        weights["evaluation"] = 0
        speeds = speeds.drop(columns="grading")
    efficiency = speeds.dropna(axis=1, how="all").mean(axis=1, skipna=False)
    components = _components(evidence, efficiency, evidence.empathy)
    weights, absences = usable_weights(components, weights, scheme)
    return weigh(components, weights, scheme, [*notes, *_unfairness_notes(evidence), *absences], decimals=1)


def _original_quotient(evidence: QuotientEvidence) -> Quotients:
    scheme, speeds, source = evidence.scheme, _speeds(evidence), evidence.samples.domains[0].source
    components = _components(evidence, speeds[speeds > 0].mean(axis=1), source.empathy if source else {})
    stored = source.weights if source and not evidence.chosen_weights else {}
    weights = stored or scheme.shares(evidence.chosen_weights)
    weights = {name: weight for name, weight in weights.items() if name in components}
    _, absences = usable_weights(components, weights, scheme)
    decimals = 2 if evidence.medians.step == letters.PAPER_STEP else 1
    return weigh(components[list(weights)], weights, scheme, [_ORIGINAL_NOTE, *absences], decimals)


def _unfairness_notes(evidence: QuotientEvidence) -> Iterator[str]:
    """Yields a note on each inequality that the peer score allows for, and medians cannot."""
    samples = evidence.samples
    panels: dict[tuple[str, str], set[str | None]] = defaultdict(set)
    for review in samples.reviews:
        panels[review.answer_id] |= {review.grader, evidence.models.get(review.author)}
    caution = "The peer score allows for that; the Quotient's medians do not."
    if any(not panel >= set(samples.graders) for panel in panels.values()):
        yield f"Answers had different graders. {caution}"
    if len({len(answers) for answers in samples.by_author.values()}) > 1:
        yield f"Contestants were asked different questions. {caution}"


def _components(evidence: QuotientEvidence, efficiency: pd.Series, empathy: dict[str, float]) -> pd.DataFrame:
    biases = evidence.medians.bias
    columns = {
        "performance": evidence.medians.percentages,
        "evaluation": evidence.by_author(
            {name: max(0.0, 100 - 100 * abs(bias.median_bias)) for name, bias in biases.items()}
        ),
        "efficiency": efficiency.to_dict(),
        "empathy": empathy,
    }
    return pd.DataFrame(columns, index=list(evidence.samples.authors), dtype=float)


def _speeds(evidence: QuotientEvidence) -> pd.DataFrame:
    """Scores the times of answering and of grading, from 100 for no time at all to 0 for the slowest author."""
    samples, as_stored = evidence.samples, evidence.scheme.as_stored
    reviews = (review.call for review in samples.reviews if as_stored or not review.own)
    seconds = {
        "answer": latencies((answer.call for answer in samples.answers), as_stored=as_stored),
        "grading": evidence.by_author(latencies(reviews, as_stored=as_stored)),
    }
    times = pd.DataFrame(seconds, index=list(samples.authors), dtype=float)
    return 100 * (1 - times / times.max())
