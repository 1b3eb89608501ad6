"""How long models took. Latency is the time of the successful attempt alone."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TypeVar

from botwell.analysis.collect import Samples
from botwell.record import Call
from botwell.wording import grouped

SLOW_SHARE = 0.05  # This share of answers lies beyond the 95th percentile.
_Key = TypeVar("_Key")


@dataclass(frozen=True)
class Timing:
    """Holds times in seconds. They are means, but for the 95th percentiles."""

    answer: dict[str, float]  # by author, fastest first
    answer_p95: dict[str, float]
    first_token_p95: dict[str, float]
    turn: dict[str, float]  # how long a user waited for a reply, in live conversations
    turn_p95: dict[str, float]
    grading: dict[str, float]  # by grader, fastest first
    pairs: dict[tuple[str, str], float]  # by grader and author
    phases: dict[str, float | None]  # by the wall clock


def known(values: Iterable[tuple[_Key, float | None]]) -> dict[_Key, list[float]]:
    """Collects the values under their keys, and leaves out those that are not known."""
    return grouped((key, value) for key, value in values if value is not None)


def summarised(
    values: dict[_Key, list[float]], summary: Callable[[list[float]], float] = fmean
) -> dict[_Key, float]:
    """Returns the mean of each key's values, or another summary of them. The lowest comes first."""
    return dict(sorted(((key, summary(own)) for key, own in values.items()), key=lambda item: item[1]))


def percentile_95(seconds: Sequence[float]) -> float:
    """Uses the nearest rank, so the result is a time that was seen. With fewer than 20 times, it is the longest."""
    return sorted(seconds)[-1 - math.floor(SLOW_SHARE * len(seconds))]


def answer_times(samples: Samples) -> dict[str, list[float]]:
    """Returns each author's known times. An answer that timed out counts at its deadline."""
    return known((answer.author, answer.timed_out_at or answer.latency) for answer in samples.answers)


def first_token_times(samples: Samples) -> dict[str, list[float]]:
    """Returns each author's known times to the first token. They mean something only in a run that streamed."""
    return grouped((answer.author, seconds) for answer in samples.answers for seconds in answer.first_tokens)


def latencies(calls: Iterable[Call | None], *, as_stored: bool = False) -> dict[str, float]:
    """Returns the mean latency of each contestant that answered, or of each model that graded.

    `as_stored` takes the original tool's figures, its cache reads among them.
    """
    times = ((c.billed_to, c.stored.seconds if as_stored and c.stored else c.latency) for c in calls if c)
    return summarised(known(times))


def timing(samples: Samples, calls: Sequence[Call], *, streamed: bool) -> Timing:
    turns = grouped(
        (answer.author, seconds) for answer in samples.answers for seconds in answer.turn_latencies
    )
    return Timing(
        summarised(known((answer.author, answer.latency) for answer in samples.answers)),
        summarised(answer_times(samples), percentile_95),
        summarised(first_token_times(samples), percentile_95) if streamed else {},
        summarised(turns),
        summarised(turns, percentile_95),
        latencies(review.call for review in samples.reviews),
        summarised(known(((r.grader, r.author), r.call.latency) for r in samples.reviews if r.call)),
        _phases(samples, [call for call in calls if not call.supplied]),
    )


def _phases(samples: Samples, calls: list[Call]) -> dict[str, float | None]:
    """Returns how long answering and grading took. Their overlap goes to answering, so that the two add up."""
    answering = _busy_seconds(call for call in calls if call.phase == "answer")
    either = _busy_seconds(call for call in calls if call.key.question)
    imported = [domain.source.step_durations for domain in samples.domains if domain.source]
    phases: dict[str, float | None] = {}
    for phase, seconds in (("essay_generation", answering), ("grading", either - answering)):
        is_known = all(phase in stored for stored in imported)
        phases[phase] = sum((stored[phase] for stored in imported), seconds) if is_known else None
    return phases


def _busy_seconds(calls: Iterable[Call]) -> float:
    """Returns the time during which at least one of the calls was in flight."""
    total = reached = 0.0
    for start, end in sorted((c.sent_at, c.sent_at + c.latency) for c in calls if c.sent_at and c.latency):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total
