"""Crashes and failed checks that are new since an earlier run. They are judged apart from grades."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from scipy import special

from botwell.analysis.collect import Answer, Samples
from botwell.analysis.comparison import Comparison, paired
from botwell.grading.letters import points
from botwell.grading.transcripts import are_alike

_FALSE_ALARMS = 0.025  # This is one side of a 95% interval, as for grades.


@dataclass(frozen=True)
class HardFailures:
    """An answer fails where it is an F by rule: by its check, or as a crash, a refusal or an empty reply."""

    crashes: tuple[Answer, ...]  # new ones that happened again on a second try
    newly_failed: tuple[Answer, ...]  # where the earlier answer did not fail
    mended: int  # answers that no longer fail
    is_repeatable: bool  # Its other answers are mended or as they were, and those failures came back.
    has_fallen: bool  # Its pass rate is lower than luck would make it.
    pass_rate: Comparison  # in grade points, with a pass as an A
    untried: tuple[Answer, ...]  # failures whose second try has no result yet

    @property
    def are_proved(self) -> bool:
        return bool(self.crashes) or self.is_repeatable or self.has_fallen

    def are_within(self, margin: float) -> bool:
        """Says whether no more answers fail than before, or too few more to matter."""
        return len(self.newly_failed) <= self.mended or self.pass_rate.is_within(margin)


def are_same(old: Answer, new: Answer) -> bool:
    """The same words may pass a check and fail it, where it looks at what an agent did."""
    return old.auto_fail == new.auto_fail and (bool(old.failure) or are_alike(old.replies, new.replies))


def hard_failures(
    answers: Sequence[Answer], olds: dict[str, Answer], samples: Samples, *, is_supplied: bool
) -> HardFailures:
    """Judges a contestant's answers beside its earlier ones, by question. A supplied answer is its own second try."""
    pairs = [(olds[new.question], new) for new in answers if new.question in olds and not new.why_missing]
    newly_failed = tuple(new for old, new in pairs if new.auto_fail and not old.auto_fail)
    first = samples.first_askings
    known_crashes = {first[old.question] for old in olds.values() if old.auto_fail == "crashed"}
    crashes = [a for a in answers if a.auto_fail == "crashed" and first[a.question] not in known_crashes]
    mended = sum(bool(old.auto_fail and not new.auto_fail) for old, new in pairs)
    is_otherwise_same = all(are_same(old, new) for old, new in pairs if _passes(old) == _passes(new))
    suspects = [new for new in newly_failed if is_otherwise_same and new.auto_fail != "crashed"]
    if is_supplied and mended:
        # Answers that flip both ways may be luck, which only a real second try can rule out.
        suspects = [new for new in suspects if (new.question, new.author) in samples.second_tries]

    again = {}  # how each second try ended
    for answer in (*crashes, *suspects):
        second = samples.second_tries.get((answer.question, answer.author), answer if is_supplied else None)
        if second and not second.why_missing:
            again[answer.question] = second.auto_fail

    gaps = [
        (samples.clusters[new.question], None if are_same(old, new) else _passes(new) - _passes(old))
        for old, new in pairs
    ]
    return HardFailures(
        tuple(answer for answer in crashes if again.get(answer.question) == "crashed"),
        newly_failed,
        mended,
        bool(suspects) and all(again.get(answer.question) for answer in suspects),
        _has_fallen(gaps),
        paired("", "", gaps, has_graders=False),
        tuple(answer for answer in (*crashes, *suspects) if answer.question not in again),
    )


def _passes(answer: Answer) -> float:
    return 0.0 if answer.auto_fail else points("A")


def _has_fallen(gaps: Sequence[tuple[str, float | None]]) -> bool:
    """Applies the exact form of McNemar's test, a sign test on the clusters whose passes fell or rose."""
    totals = Counter[str]()
    for cluster, gap in gaps:
        totals[cluster] += round(gap or 0)
    fell, rose = sum(total < 0 for total in totals.values()), sum(total > 0 for total in totals.values())
    return bool(fell and special.bdtr(rose, fell + rose, 0.5) < _FALSE_ALARMS)
