"""How long models took. Latency is the time of the successful attempt alone."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from botwell.analysis.collect import Samples
from botwell.record import Call
from botwell.wording import grouped

SLOW_SHARE = 0.05  # of answers, beyond the 95th percentile


@dataclass(frozen=True)
class Timing:
    answer: dict[str, float]  # mean seconds by author, fastest first
    answer_p95: dict[str, float]
    first_token_p95: dict[str, float]
    turn: dict[str, float]  # mean seconds that a user waited for a reply, in live conversations
    turn_p95: dict[str, float]
    grading: dict[str, float]
    pairs: dict[tuple[str, str], float]  # by grader and author
    phases: dict[str, float | None]  # wall-clock seconds


def answer_times(samples: Samples) -> dict[str, list[float]]:
    """Returns each author's known times. An answer that timed out counts at its deadline."""
    times = ((answer.author, answer.timed_out_at or answer.latency) for answer in samples.answers)
    return grouped((author, seconds) for author, seconds in times if seconds is not None)


def first_token_times(samples: Samples) -> dict[str, list[float]]:
    """Returns each author's known times to the first token. They mean something only in a run that streamed."""
    return grouped((answer.author, seconds) for answer in samples.answers for seconds in answer.first_tokens)


def percentile_95(seconds: Sequence[float]) -> float:
    """Goes by nearest rank, so the result is a time that was seen. Of fewer than 20, it is the longest."""
    return sorted(seconds)[-1 - math.floor(SLOW_SHARE * len(seconds))]


def latencies(calls: Iterable[Call | None], *, as_stored: bool = False) -> dict[str, float]:
    """Returns the mean latency of each contestant that answered, or of each model that graded.

    `as_stored` takes the original tool's figures, its cache reads among them.
    """
    return _means(
        (call.billed_to, call.stored.seconds if as_stored and call.stored else call.latency)
        for call in calls
        if call
    )


def _means(times: Iterable[tuple[str, float | None]]) -> dict[str, float]:
    """Returns each name's mean time, fastest first."""
    by_name = defaultdict(list)
    for name, seconds in times:
        if seconds is not None:
            by_name[name].append(seconds)
    return dict(
        sorted(((name, fmean(seconds)) for name, seconds in by_name.items()), key=lambda item: item[1])
    )


def timing(samples: Samples, calls: Sequence[Call], *, streamed: bool) -> Timing:
    calls = [call for call in calls if not call.supplied]
    # Grading begins while answers are still being written. The overlap goes to answers, so the parts add up.
    writing = _busy_seconds(call for call in calls if call.phase == "answer")
    either = _busy_seconds(call for call in calls if call.key.question)
    phases: dict[str, float | None] = {"essay_generation": writing, "grading": either - writing}
    for source in (domain.source for domain in samples.domains if domain.source):
        for phase, so_far in phases.items():
            stored = source.step_durations.get(phase)
            phases[phase] = None if stored is None or so_far is None else so_far + stored
    pairs = defaultdict(list)
    for review in samples.reviews:
        if review.call and review.call.latency is not None:
            pairs[review.grader, review.author].append(review.call.latency)
    turns = grouped((a.author, seconds) for a in samples.answers for seconds in a.turn_latencies)
    return Timing(
        _means((a.author, a.latency) for a in samples.answers),
        {name: percentile_95(seconds) for name, seconds in answer_times(samples).items()},
        {name: percentile_95(seconds) for name, seconds in first_token_times(samples).items() if streamed},
        {name: fmean(seconds) for name, seconds in turns.items()},
        {name: percentile_95(seconds) for name, seconds in turns.items()},
        latencies(review.call for review in samples.reviews),
        {pair: fmean(seconds) for pair, seconds in pairs.items()},
        phases,
    )


def _busy_seconds(calls: Iterable[Call]) -> float:
    """Returns the time during which at least one of the calls was in flight."""
    total = reached = 0.0
    for start, end in sorted((c.sent_at, c.sent_at + c.latency) for c in calls if c.sent_at and c.latency):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total
