"""The Boswell Quotients on a scale to 100: classic, equal and original."""

import pandas as pd

from botwell.analysis.collect import Work
from botwell.analysis.quotients.medians import Medians
from botwell.analysis.quotients.scoring import Scoring
from botwell.analysis.quotients.weighing import Quotients, incomplete, ranked, usable_weights, weighted_mean
from botwell.analysis.timing import latencies
from botwell.grading import letters

ORIGINAL_NOTE = (
    "The original Quotient keeps the original tool's faults, so that its figures can be reproduced: "
    "an unread grade counts as the 0 that was stored, an efficiency of 0 is dropped, "
    "and a model is scored on whichever components it has."
)


def corrected_quotient(scoring: Scoring) -> Quotients:
    work, medians, scheme = scoring.work, scoring.medians, scoring.scheme
    weights = scheme.shares(scoring.chosen_weights)
    notes = []
    speeds = _speeds(work, as_stored=False)
    if not set(work.authors) <= {review.grader for review in work.reviews if review.grader != review.author}:
        notes.append(
            "Authors and graders differ, so the Quotient counts neither evaluation nor grading time."
        )
        weights["evaluation"] = 0
        speeds = speeds.drop(columns="grading")
    efficiency = speeds.dropna(axis=1, how="all").mean(axis=1, skipna=False)
    components = _components(work, medians, efficiency, scoring.empathy)[list(weights)]
    components = components.drop(columns=["evaluation"] if notes else [])
    if len(work.reviews) < len(work.answers) * (len(work.graders) - 1):
        notes.append(
            "Essays had different graders. The peer score allows for that; the Quotient's medians do not."
        )
    weights, absences = usable_weights(components, weights, scheme)
    unscored = incomplete(components, weights, scheme)
    scored = components.drop(index=list(unscored))
    values = weighted_mean(scored, weights).map(lambda value: round(value, 1)) if len(scored) else pd.Series()
    scores = ranked(values, scored, weights, scheme)
    return Quotients(scheme, 100, 1, weights, scores, unscored, (*notes, *absences))


def original_quotient(scoring: Scoring) -> Quotients:
    work, medians, scheme = scoring.work, scoring.medians, scoring.scheme
    source = work.domains[0].source
    stored = source.weights if source and not scoring.chosen_weights else {}
    weights = stored or scheme.shares(scoring.chosen_weights)
    speeds = _speeds(work, as_stored=True)
    components = _components(work, medians, speeds[speeds > 0].mean(axis=1), source.empathy if source else {})
    weights = {name: weight for name, weight in weights.items() if name in components}
    _, absences = usable_weights(components, weights, scheme)
    decimals = 2 if medians.step == letters.PAPER_STEP else 1
    values = weighted_mean(components, weights).dropna().map(lambda value: round(value, decimals))
    unscored = {author: "no component could be measured" for author in work.authors if author not in values}
    scores = ranked(values, components[list(weights)], weights, scheme)
    return Quotients(scheme, 100, decimals, weights, scores, unscored, (ORIGINAL_NOTE, *absences))


def _components(
    work: Work, medians: Medians, efficiency: pd.Series, empathy: dict[str, float]
) -> pd.DataFrame:
    columns = {
        "performance": medians.percentages,
        "evaluation": {
            name: max(0.0, 100 - 100 * abs(bias.median_bias)) for name, bias in medians.bias.items()
        },
        "efficiency": efficiency.to_dict(),
        "empathy": empathy,
    }
    return pd.DataFrame(columns, index=list(work.authors), dtype=float)


def _speeds(work: Work, *, as_stored: bool) -> pd.DataFrame:
    """For answering and for grading: 100 for no time at all, 0 for the slowest author."""
    reviews = (review for review in work.reviews if as_stored or review.author != review.grader)
    seconds = {
        "essay": latencies((answer.call for answer in work.answers), as_stored=as_stored),
        "grading": latencies((review.call for review in reviews), as_stored=as_stored),
    }
    times = pd.DataFrame(seconds, index=list(work.authors), dtype=float)
    return 100 * (1 - times / times.max())
