"""How each contestant has changed since an earlier run, whose answers this one holds.

`gate`, `compare` and a run with `--answers FOLDER` all take their result from here.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Literal

import pandas as pd
from scipy import special

from botwell.analysis.audit import Audit
from botwell.analysis.collect import BY_RULE, Answer, AnswerId, Samples, is_own
from botwell.analysis.comparison import Comparison, paired
from botwell.analysis.limits import Breach
from botwell.grading.letters import points
from botwell.grading.transcripts import are_alike
from botwell.record import Question, Run, Setup
from botwell.wording import grouped

_FALSE_ALARMS = 0.025  # This is one side of a 95% interval, as for grades.
GateOutcome = Literal["worse", "undecided", "no worse"]
OUTCOMES: tuple[GateOutcome, ...] = ("worse", "undecided", "no worse")  # the gravest first
Obstacle = Literal[
    "absent", "failed", "blind", "untrusted", "unmatched", "dropped", "missing", "new_questions", "untried",
    "offset", "unaudited", "unmeasured", "stopped", "lost_passes",
]  # fmt: skip

# Each says why a contestant cannot pass, whatever its mean grade, and what to do about it.
OBSTACLES: dict[Obstacle, str] = {
    "absent": "It gave no answer.",
    "failed": "It has new failures or breaks a limit, which no grade makes up for.",
    "lost_passes": "Answers that passed when approved now fail their check. Mend the check, or approve this run.",
    "blind": "The graders failed their audit: they do not mark down damaged answers. Name other --judges.",
    "untrusted": "These graders are not to be trusted, so name other --judges.",
    "unmatched": "The earlier run has too few of these questions, so approve a run that has them.",
    "dropped": "Most approved questions are gone. Restore them, give --questions, or approve this run.",
    "missing": "Missing answers never pass.",
    "new_questions": "It fails on some of the new questions. Mend that, or approve this run.",
    "untried": "A new failure has not had its second try, which a gate gives it before it ends.",
    "offset": "Better grades do not make up for more failures. More prompts or repeats would show if they are luck.",
    "unaudited": "Its changed answers all got their old grades, so the graders must pass an audit first.",
    "unmeasured": "Give the figure that the limit needs, or approve a run without that limit.",
    "stopped": "The run stopped early, so finish it with botwell resume.",
}


@dataclass(frozen=True)
class HardFailures:
    """Holds the auto-fails that are new since an earlier run, such as crashes. They are judged apart from grades."""

    crashes: list[Answer]  # new ones that happened again on a second try
    newly_failed: list[Answer]  # where the earlier answer did not fail
    mended: int  # answers that no longer fail
    is_repeatable: bool  # The new failures came back on a second try, and no other answer was reworded.
    has_fallen: bool  # Its pass rate is lower than luck would make it.
    pass_rate: Comparison  # in grade points, with a pass as an A
    untried: list[Answer]  # failures whose second try has no result yet

    @property
    def are_proved(self) -> bool:
        return bool(self.crashes) or self.is_repeatable or self.has_fallen

    def are_within(self, margin: float) -> bool:
        """Says whether no more answers fail than before, or too few more to matter."""
        return len(self.newly_failed) <= self.mended or self.pass_rate.is_within(margin)


def _are_same(old: Answer, new: Answer) -> bool:
    """Compares texts and marks, since the same words may pass or fail a check on what an agent did."""
    return old.auto_fail == new.auto_fail and (bool(old.failure) or are_alike(old.replies, new.replies))


def _hard_failures(
    answers: Sequence[Answer], olds: dict[str, Answer], samples: Samples, *, is_supplied: bool
) -> HardFailures:
    """Judges a contestant's answers beside its earlier ones, by question. A supplied answer is its own second try."""
    pairs = [(olds[new.question], new) for new in answers if new.question in olds and not new.why_missing]
    newly_failed = [new for old, new in pairs if new.auto_fail and not old.auto_fail]
    mended = sum(_pass_points(new) > _pass_points(old) for old, new in pairs)
    first = samples.first_askings
    known_crashes = {first[old.question] for old in olds.values() if old.auto_fail == "crashed"}
    crashes = [a for a in answers if a.auto_fail == "crashed" and first[a.question] not in known_crashes]
    # Where every other answer is as it was, a new failure is no luck if it comes back on a second try.
    is_otherwise_same = all(
        _are_same(old, new) for old, new in pairs if _pass_points(old) == _pass_points(new)
    )
    suspects = [new for new in newly_failed if is_otherwise_same and new.auto_fail != "crashed"]
    if is_supplied and mended:
        # Answers that flip both ways may be luck, which only a real second try can rule out.
        suspects = [new for new in suspects if new.id in samples.second_tries]
    second_results = {}
    for answer in (*crashes, *suspects):
        second = samples.second_tries.get(answer.id, answer if is_supplied else None)
        if second and not second.why_missing:
            second_results[answer.id] = second.auto_fail
    gaps = [
        (
            samples.clusters[new.question],
            None if _are_same(old, new) else _pass_points(new) - _pass_points(old),
        )
        for old, new in pairs
    ]
    return HardFailures(
        crashes=[answer for answer in crashes if second_results.get(answer.id) == "crashed"],
        newly_failed=newly_failed,
        mended=mended,
        is_repeatable=bool(suspects) and all(second_results.get(answer.id) for answer in suspects),
        has_fallen=_has_fallen(gaps),
        pass_rate=paired("", "", gaps, has_graders=False),
        untried=[answer for answer in (*crashes, *suspects) if answer.id not in second_results],
    )


def _pass_points(answer: Answer) -> float:
    return 0.0 if answer.auto_fail else points("A")


def _has_fallen(gaps: Sequence[tuple[str, float | None]]) -> bool:
    """Applies the exact form of McNemar's test, a sign test on the clusters whose passes fell or rose."""
    totals = [sum(filter(None, cluster_gaps)) for cluster_gaps in grouped(gaps).values()]
    fell, rose = sum(total < 0 for total in totals), sum(total > 0 for total in totals)
    return bool(fell and special.bdtr(rose, fell + rose, 0.5) < _FALSE_ALARMS)


@dataclass(frozen=True)
class Evidence:
    """Holds what a run knows that bears on its changes."""

    setup: Setup
    samples: Samples
    reviews: pd.DataFrame  # those whose grades count
    untrusted: str | None
    audit: Audit | None
    breaches: dict[str, Breach]

    @cached_property
    def grades(self) -> dict[AnswerId, dict[str, float]]:
        """Returns the points that each answer got, by grader. Self-grades are left out."""
        rows = self.reviews.loc[~is_own(self.reviews), ["question", "author", "grader", "points"]].dropna()
        found: dict[AnswerId, dict[str, float]] = {}
        for question, author, grader, given in rows.to_numpy():
            found.setdefault((question, author), {})[grader] = given
        return found

    @cached_property
    def why_ungraded(self) -> dict[AnswerId, str]:
        return {review.answer_id: review.why_missing for review in self.samples.reviews if review.why_missing}


@dataclass(frozen=True)
class Pair:
    """Holds one question's old and new answer, with their mean points from the graders that they share."""

    question: Question
    old: Answer
    new: Answer
    before: float
    now: float

    @property
    def gap(self) -> float:
        return round(self.now - self.before, 9)


@dataclass(frozen=True)
class Change:
    """Holds what a run shows of one contestant against its own earlier answers."""

    comparison: Comparison  # new minus old
    margin: float
    repeat: int
    failures: HardFailures
    breach: Breach | None
    pairs: list[Pair]  # of the answers that changed, the greatest fall first
    unchanged: int
    unmatched: int  # new answers to which the earlier run has none
    missing: int  # new answers that did not come, or whose pair lacks a grade
    why_missing: str | None  # the first cause
    obstacle: Obstacle | None = None

    @property
    def name(self) -> str:
        return self.comparison.a

    @property
    def outcome(self) -> GateOutcome:
        """Returns the verdict. Missing answers can hide a fall, but cannot explain one away."""
        if self.obstacle == "failed":
            return "worse"
        if self.comparison.is_within(self.margin) or not (self.obstacle or self.pairs):
            return "no worse"
        if self.comparison.has_fallen and self.obstacle not in ("blind", "untrusted"):
            return "worse"
        return "undecided"

    @property
    def questions_needed(self) -> int | None:
        return self.comparison.questions_needed(self.margin)

    @property
    def repeat_needed(self) -> int | None:
        factor = self.comparison.times_needed(self.margin)
        return factor and factor * self.repeat

    @property
    def graded(self) -> list[Pair]:
        """Returns the pairs in which graders judged both answers."""
        return [p for p in self.pairs if not (p.old.auto_fail or p.new.auto_fail or p.new.passed_alone)]

    @property
    def asked(self) -> int:
        return len(self.pairs) + self.unchanged + self.missing + self.unmatched

    @property
    def falls(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.gap < 0]


def changes(pairs: Iterable[tuple[str, str]], evidence: Evidence) -> list[Change]:
    """Compares each pair of an earlier contestant and today's, and returns the gravest change first."""
    return sorted((_change(name, earlier, evidence) for earlier, name in pairs), key=_gravity)


def _gravity(change: Change) -> tuple[int, float]:
    """Sorts the worst outcome first. Within one, those with nothing to compare lead, and then the largest fall."""
    difference = change.comparison.difference
    return OUTCOMES.index(change.outcome), difference.gap if difference else -math.inf


def _change(name: str, earlier: str, evidence: Evidence) -> Change:
    setup, samples = evidence.setup, evidence.samples
    contestant, answers = setup.contestants_by_name[name], _due(name, earlier, evidence)
    olds = {old.question: old for old in samples.by_author.get(earlier, ()) if not old.why_missing}
    pairs, unchanged, causes, unmatched = [], [], [], []
    for new in answers:
        old = olds.get(new.question)
        if new.why_missing:
            causes.append(new.why_missing)
        elif not old:
            unmatched.append(new)
        elif _are_same(old, new):
            unchanged.append(new.question)
        elif pair := _pair(old, new, evidence):
            pairs.append(pair)
        else:
            why = evidence.why_ungraded.get(new.id) or evidence.why_ungraded.get(old.id)
            causes.append(f"no grader graded both answers{f': {why}' if why else ''}")
    gaps = {pair.question.id: pair.gap for pair in pairs} | dict.fromkeys(unchanged)
    by_cluster = ((samples.clusters[question], gap) for question, gap in gaps.items())
    change = Change(
        comparison=paired(name, earlier, by_cluster, has_graders=any(evidence.reviews.grader != BY_RULE)),
        margin=setup.settings.margin,
        repeat=setup.settings.repeat,
        failures=_hard_failures(answers, olds, samples, is_supplied=not contestant.model),
        breach=evidence.breaches.get(name),
        pairs=sorted(pairs, key=lambda pair: pair.gap),
        unchanged=len(unchanged),
        unmatched=len(unmatched),
        missing=len(causes),
        why_missing=next(iter(causes), None) if answers else samples.absent.get(contestant.writer),
    )
    if obstacle := _obstacle(change, evidence, unmatched):
        comparison = replace(change.comparison, obstacle=OBSTACLES[obstacle])
        return replace(change, obstacle=obstacle, comparison=comparison)
    return change


def _pair(old: Answer, new: Answer, evidence: Evidence) -> Pair | None:
    """Pairs two answers by the graders that they share, whose severity then cancels. A grade by rule needs none."""
    before, now = evidence.grades.get(old.id, {}), evidence.grades.get(new.id, {})
    if BY_RULE not in before | now:
        before, now = {g: before[g] for g in before if g in now}, {g: now[g] for g in now if g in before}
    if not (before and now):
        return None
    question = evidence.samples.questions[new.question]
    return Pair(question, old, new, fmean(before.values()), fmean(now.values()))


def _obstacle(change: Change, evidence: Evidence, unmatched: list[Answer]) -> Obstacle | None:
    """Returns the first obstacle that holds, in the order of their gravity."""
    failures, breach, graded = change.failures, change.breach, change.graded
    can_see = evidence.audit and evidence.audit.discerning
    holds: dict[Obstacle, object] = {
        "absent": not change.asked,
        "failed": failures.are_proved or (breach and breach.value is not None),
        "lost_passes": evidence.setup.settings.policy == "gate" and _lost_passes(change.comparison, evidence),
        "blind": change.pairs and can_see is False,
        "untrusted": change.pairs and evidence.untrusted,
        "unmatched": 2 * change.unmatched > change.asked,
        "dropped": evidence.setup.untested.lacks_most,
        "missing": change.missing,
        "new_questions": any(answer.auto_fail for answer in unmatched),
        "untried": failures.untried,
        "offset": change.comparison.is_within(change.margin) and not failures.are_within(change.margin),
        "unaudited": graded and not (can_see or any(pair.gap for pair in graded)),
        "unmeasured": breach,
        "stopped": change.pairs and evidence.setup.stop,
    }
    return next((obstacle for obstacle in holds if holds[obstacle]), None)


def _lost_passes(comparison: Comparison, evidence: Evidence) -> set[str]:
    """Returns the questions that passed when approved, and on which every answer, old or new, now fails."""
    samples = evidence.samples
    passed = [q for c in evidence.setup.contestants if c.name == comparison.b for q in c.passed]
    both = [answer for answer in samples.answers if answer.author in (comparison.a, comparison.b)]
    first = samples.first_askings
    failing = {first[answer.question] for answer in both if answer.auto_fail}
    others = {first[answer.question] for answer in both if not answer.auto_fail}
    return (failing - others).intersection(map(first.get, passed))


def _due(name: str, earlier: str, evidence: Evidence) -> list[Answer]:
    """Returns the new answers that count. A race may end at any point, so it owes only what it asked of both."""
    samples, answers = evidence.samples, evidence.samples.by_author.get(name, [])
    if not evidence.setup.settings.is_race:
        return answers
    shared = {old.question for old in samples.by_author.get(earlier, ()) if old.id not in samples.unasked}
    return [new for new in answers if new.question in shared and new.id not in samples.unasked]


@dataclass(frozen=True)
class GateResult:
    """Says whether every contestant is no worse than it was in an approved run."""

    checks: Sequence[Change]  # one for each of today's contestants, the gravest first
    run: Run
    hosts: dict[str, Counter[str]]  # It counts each contestant's replies by host.
    has_graders: bool

    @property
    def margin(self) -> float:
        return self.run.setup.settings.margin

    @property
    def outcome(self) -> GateOutcome:
        return self.checks[0].outcome if self.checks else "undecided"

    @property
    def is_all_the_same(self) -> bool:
        """Says whether it passed with every answer as it was in the approved run."""
        return self.outcome == "no worse" and not any(check.pairs or check.unmatched for check in self.checks)

    @property
    def host_changes(self) -> dict[str, tuple[str, list[str]]]:
        """Gives the approved host and today's others, for each model that other hosts have served today."""
        setup, found = self.run.setup, {}
        writers = {contestant.name: contestant.writer for contestant in setup.contestants}
        for old, new in setup.previous.items():
            if old in self.hosts and writers[old] == writers[new]:
                ((usual, _),) = self.hosts[old].most_common(1)
                if others := [host for host in self.hosts.get(new, ()) if host != usual]:
                    found[new] = usual, others
        return found
