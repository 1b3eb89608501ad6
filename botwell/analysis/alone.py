"""The grade of a run's only contestant. With no rival there is no peer score, but its judges' grades have a mean."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean, variance

from botwell.analysis.collect import Samples
from botwell.analysis.peer.ranking import Ranking
from botwell.analysis.peer.uncertainty import with_interval
from botwell.grading.letters import TOP, points


@dataclass(frozen=True)
class Alone:
    name: str
    score: float
    low: float | None  # unknown where its questions show no spread
    high: float | None
    questions: int  # a cluster counts once


def alone(samples: Samples, ranking: Ranking) -> Alone | None:
    """Returns the contestant's mean grade and its interval, or None where it has no grade."""
    if not ranking.answer_scores:
        return None
    by_cluster = defaultdict(list)
    for (question, _), score in ranking.answer_scores.items():
        by_cluster[samples.clusters[question]].append(score)
    scores = [round(fmean(members), 9) for members in by_cluster.values()]
    count, mean = len(scores), fmean(scores)
    if len(set(scores)) < 2:
        return Alone(samples.authors[0], mean, None, None, count)
    interval = with_interval(mean, variance(scores) / count, count - 1)
    return Alone(
        samples.authors[0],
        mean,
        max(0.0, interval.low),
        min(TOP if samples.reviews else points("A"), interval.high),
        count,
    )
