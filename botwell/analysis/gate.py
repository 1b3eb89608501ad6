"""Old against new: whether each contestant is no worse than it was in an approved run."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import fmean, variance
from typing import Literal

from botwell.analysis.collect import BY_RULE, Answer, is_own, previous
from botwell.analysis.comparison import POWER
from botwell.analysis.peer.ranking import Difference
from botwell.analysis.peer.uncertainty import t_quantile, with_interval
from botwell.analysis.results import Results
from botwell.grading import letters

Outcome = Literal["worse", "undecided", "no worse"]
OUTCOMES: tuple[Outcome, ...] = ("worse", "undecided", "no worse")  # the gravest first
# Why a contestant cannot pass, whatever its figures.
Obstacle = Literal["absent", "unmatched", "missing", "cached", "untrusted", "stopped"]

_ROUNDING = letters.STEP**2 / 6  # the variance of the gap between two letters; equal letters still hide it
_FEWEST_TO_PLAN = 10  # changed answers, below which their variance is a guess

_Grades = dict[tuple[str, str], dict[str, float]]  # by question and author, then grader


@dataclass(frozen=True)
class Pair:
    """One question's old and new answer, with their mean points from the graders that they share."""

    question: str
    old: Answer
    new: Answer
    before: float
    now: float

    @property
    def gap(self) -> float:
        return round(self.now - self.before, 9)


@dataclass(frozen=True)
class GateCheck:
    """What a run shows of one contestant against its earlier self."""

    name: str
    outcome: Outcome = "undecided"
    difference: Difference | None = None  # new minus old; it counts a cluster as one question
    obstacle: Obstacle | None = None
    pairs: tuple[Pair, ...] = ()  # of the answers that changed, the greatest fall first
    unchanged: int = 0
    missing: int = 0  # new answers that did not come, or whose pair lacks a grade
    unmatched: int = 0  # new answers to which the earlier run has none
    why_missing: str | None = None  # of the first
    questions_needed: int | None = None  # in all, to settle it with a chance of POWER if the gap stays

    @property
    def asked(self) -> int:
        return len(self.pairs) + self.unchanged + self.missing + self.unmatched

    @property
    def falls(self) -> tuple[Pair, ...]:
        return tuple(pair for pair in self.pairs if pair.gap < 0)


@dataclass(frozen=True)
class GateResult:
    checks: tuple[GateCheck, ...]  # the gravest first
    margin: float

    @property
    def outcome(self) -> Outcome:
        return self.checks[0].outcome if self.checks else "undecided"


@lru_cache(maxsize=1)  # each report asks for it
def gate_result(results: Results) -> GateResult:
    """For any run that holds an earlier one's answers. One that holds none is undecided."""
    run, margin = results.run, results.run.setup.settings.margin
    earlier = {name: before.name for name, before in previous(run)}
    grades: _Grades = defaultdict(dict)
    counted = results.frame[results.frame.points.notna() & ~is_own(results.frame)]
    for question, author, grader, points in counted[["question", "author", "grader", "points"]].to_numpy():
        grades[question, author][grader] = points
    checks = [
        _decided(_measured(results, grades, each.name, earlier.get(each.name)), margin)
        for each in run.setup.contestants
        if not each.written_by
    ]
    checks.sort(key=lambda c: (OUTCOMES.index(c.outcome), c.difference.gap if c.difference else math.inf))
    return GateResult(tuple(checks), margin)


def _measured(results: Results, grades: _Grades, name: str, earlier: str | None) -> GateCheck:
    samples = results.samples
    answers = [answer for answer in samples.answers if answer.author == name]
    if not answers:
        model = next(each.model for each in results.run.setup.contestants if each.name == name)
        return GateCheck(name, obstacle="absent", why_missing=samples.absent.get(model or name))
    olds = {
        each.question: each for each in samples.answers if each.author == earlier and not each.why_missing
    }
    unchanged = {question for question, author in samples.unchanged if author == name}
    ungraded = {
        (each.question, each.author): each.why_missing for each in samples.reviews if each.why_missing
    }
    pairs, reasons, unmatched = [], [], 0
    for new in (answer for answer in answers if answer.question not in unchanged):
        question, old = new.question, olds.get(new.question)
        if new.why_missing:
            reasons.append(new.why_missing)
        elif old is None and new.auto_fail == "crashed":
            reasons.append(f"the app crashed: {new.failure}")
        elif old is None:
            unmatched += 1
        elif points := _points(grades[question, old.author], grades[question, name]):
            pairs.append(Pair(question, old, new, *points))
        else:
            why = ungraded.get((question, name)) or ungraded.get((question, old.author))
            reasons.append(f"no grader graded both answers{f': {why}' if why else ''}")
    obstacles: dict[Obstacle, object] = {
        "untrusted": pairs and results.untrusted,
        "unmatched": 2 * len(olds) < len(answers),
        "missing": reasons,
        "cached": any(reply.cached for answer in answers for reply in answer.own_replies),
        "stopped": pairs and results.run.setup.stop,
    }
    return GateCheck(
        name,
        difference=_difference(pairs, unchanged, samples.clusters, has_graders=results.has_graders),
        obstacle=next((obstacle for obstacle, holds in obstacles.items() if holds), None),
        pairs=tuple(sorted(pairs, key=lambda pair: pair.gap)),
        unchanged=len(unchanged),
        missing=len(reasons),
        unmatched=unmatched,
        why_missing=next(iter(reasons), None),
    )


def _points(old: dict[str, float], new: dict[str, float]) -> tuple[float, float] | None:
    """Only shared graders count, so that their severity cancels. A grade by rule has no grader to share."""
    if old and new and BY_RULE in (*old, *new):
        return fmean(old.values()), fmean(new.values())
    shared = [grader for grader in old if grader in new]
    return (fmean(old[each] for each in shared), fmean(new[each] for each in shared)) if shared else None


def _difference(
    pairs: Iterable[Pair], unchanged: Collection[str], clusters: dict[str, str], *, has_graders: bool
) -> Difference | None:
    """A paired t interval over the clusters, in which an unchanged answer is a gap of exactly 0."""
    gaps: dict[str, list[float]] = defaultdict(list)
    for pair in pairs:
        gaps[clusters[pair.question]].append(pair.gap)
    changed = len(gaps)
    for question in unchanged:
        gaps[clusters[question]].append(0.0)
    means = [fmean(each) for each in gaps.values()]
    if not changed:
        return Difference(0.0, 0.0, 0.0, len(means)) if means else None
    if len(means) < 2:
        return Difference(means[0], None, None, 1)
    # Where checks alone decide, equal results still hide a failure that has not yet been seen.
    hidden = _ROUNDING if has_graders else letters.points("A") ** 2 / len(means)
    spread = max(variance(means), hidden * changed / len(means))
    effect = with_interval(fmean(means), spread / len(means), len(means) - 1)
    return Difference(effect.value, effect.low, effect.high, len(means))


def _decided(check: GateCheck, margin: float) -> GateCheck:
    gap = check.difference
    if gap is None or gap.low is None or gap.high is None or check.obstacle == "untrusted":
        return check
    if not check.obstacle and (gap.low > -margin or not check.pairs):
        return replace(check, outcome="no worse")
    if gap.high < 0:
        return replace(check, outcome="worse")
    # It is settled once the interval clears the margin or zero, and the further of the two is cleared first.
    distance = max(margin + min(gap.gap, 0), -gap.gap)
    if check.obstacle or min(len(check.pairs), gap.questions) < _FEWEST_TO_PLAN or not distance:
        return check
    widening = 1 + t_quantile(gap.questions - 1, POWER) / t_quantile(gap.questions - 1)
    times = (widening * (gap.gap - gap.low) / distance) ** 2
    step = 10 ** max(1, int(math.log10(times * gap.questions)) - 1)  # two figures at most are worth giving
    return replace(check, questions_needed=step * math.ceil(times * gap.questions / step))
