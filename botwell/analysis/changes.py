"""How each contestant has changed since an earlier run, whose answers this one holds.

`gate`, `compare` and a run with `--answers FOLDER` all take their result from here.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

import pandas as pd
from scipy import special

from botwell.analysis.audit import Audit
from botwell.analysis.collect import BY_RULE, NOT_ASKED, Answer, Review, Samples, is_own
from botwell.analysis.comparison import Comparison, paired
from botwell.analysis.limits import Breach
from botwell.grading.letters import points
from botwell.grading.transcripts import are_alike
from botwell.record import Question, Run, Setup
from botwell.wording import grouped

_FALSE_ALARMS = 0.025  # This is one side of a 95% interval, as for grades.
Outcome = Literal["worse", "undecided", "no worse"]
OUTCOMES: tuple[Outcome, ...] = ("worse", "undecided", "no worse")  # the gravest first
Obstacle = Literal[
    "absent", "failed", "blind", "untrusted", "unmatched", "dropped", "missing", "new_questions", "untried",
    "offset", "unaudited", "unmeasured", "stopped", "lost_passes",
]  # fmt: skip

# Why a contestant cannot pass, whatever its mean grade, and what to do about it.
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


@dataclass(frozen=True)
class Evidence:
    """What a run knows that bears on its changes."""

    setup: Setup
    samples: Samples
    reviews: pd.DataFrame  # those whose grades count
    untrusted: str | None
    audit: Audit | None
    breaches: dict[str, Breach]


@dataclass(frozen=True)
class Pair:
    """One question's old and new answer, with their mean points from the graders that they share."""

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
    """What a run shows of one contestant against its own earlier answers."""

    comparison: Comparison  # new minus old
    margin: float
    repeat: int
    obstacle: Obstacle | None
    failures: HardFailures
    breach: Breach | None
    pairs: tuple[Pair, ...]  # of the answers that changed, the greatest fall first
    unchanged: int
    unmatched: int  # new answers to which the earlier run has none
    missing: int  # new answers that did not come, or whose pair lacks a grade
    why_missing: str | None  # the first cause

    @property
    def name(self) -> str:
        return self.comparison.a

    @property
    def outcome(self) -> Outcome:
        """Missing answers can hide a fall, but cannot explain one away."""
        if self.obstacle == "failed":
            return "worse"
        if self.comparison.is_within(self.margin) or not (self.obstacle or self.pairs):
            return "no worse"
        return (
            "worse"
            if self.comparison.has_fallen and self.obstacle not in ("blind", "untrusted")
            else "undecided"
        )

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
    def falls(self) -> tuple[Pair, ...]:
        return tuple(pair for pair in self.pairs if pair.gap < 0)

    @property
    def gravity(self) -> tuple[int, float]:
        """Sorts the worst outcome first. Within one, those with nothing to compare lead, and then the largest fall."""
        difference = self.comparison.difference
        return OUTCOMES.index(self.outcome), difference.gap if difference else -math.inf


def changes(pairs: Iterable[tuple[str, str]], evidence: Evidence) -> list[Change]:
    """Compares each pair of an earlier contestant and today's, and returns the gravest change first."""
    grades = _Grades(evidence.samples, evidence.reviews)
    found = (_change(name, earlier, evidence, grades) for earlier, name in pairs)
    return sorted(found, key=lambda change: change.gravity)


def _change(name: str, earlier: str, evidence: Evidence, grades: "_Grades") -> Change:
    setup, samples = evidence.setup, evidence.samples
    answers = _due(name, earlier, setup, samples)
    olds = {old.question: old for old in samples.answers if old.author == earlier and not old.why_missing}
    pairs, unchanged, causes, unmatched = [], [], [], []
    for new in answers:
        old = olds.get(new.question)
        if old and not new.why_missing and are_same(old, new):
            unchanged.append(new.question)
        elif old and (pair := grades.pair(old, new)):
            pairs.append(pair)
        elif old or new.why_missing:
            causes.append(grades.why_missing(new, earlier))
        else:
            unmatched.append(new)
    gaps = {pair.question.id: pair.gap for pair in pairs} | dict.fromkeys(unchanged)
    by_cluster = ((samples.clusters[question], gap) for question, gap in gaps.items())
    contestant = next(contestant for contestant in setup.contestants if contestant.name == name)
    change = Change(
        paired(name, earlier, by_cluster, has_graders=grades.has_graders),
        setup.settings.margin,
        setup.settings.repeat,
        None,
        hard_failures(answers, olds, samples, is_supplied=not contestant.model),
        evidence.breaches.get(name),
        tuple(sorted(pairs, key=lambda pair: pair.gap)),
        len(unchanged),
        len(unmatched),
        len(causes),
        next(iter(causes), None) if answers else samples.absent.get(contestant.writer),
    )
    if obstacle := _obstacle(change, evidence, unmatched):
        return replace(
            change, obstacle=obstacle, comparison=replace(change.comparison, obstacle=OBSTACLES[obstacle])
        )
    return change


def _obstacle(change: Change, evidence: Evidence, unmatched: list[Answer]) -> Obstacle | None:
    """Returns the first of `OBSTACLES` that holds."""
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


def _due(name: str, earlier: str, setup: Setup, samples: Samples) -> list[Answer]:
    """Returns the new answers that count. A race may end at any point, so it owes only what it asked of both."""
    answers = [answer for answer in samples.answers if answer.author == name]
    if not setup.settings.is_race:
        return answers
    work: list[Answer | Review] = [*samples.answers, *samples.reviews]
    unasked = {w.question for w in work if w.author in (name, earlier) and w.why_missing == NOT_ASKED}
    shared = {answer.question for answer in samples.answers if answer.author == earlier} - unasked
    return [answer for answer in answers if answer.question in shared]


class _Grades:
    """The points that each answer got from other models, or by rule."""

    def __init__(self, samples: Samples, reviews: pd.DataFrame) -> None:
        self.has_graders = bool((reviews.grader != BY_RULE).any())
        self._questions = {
            question.id: question for domain in samples.domains for question in domain.questions
        }
        self._failures = {(r.question, r.author): r.why_missing for r in samples.reviews if r.why_missing}
        self._points: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
        graded = reviews.loc[
            reviews.points.notna() & ~is_own(reviews), ["question", "author", "grader", "points"]
        ]
        for question, author, grader, given in graded.to_numpy():
            self._points[question, author][grader] = given

    def pair(self, old: Answer, new: Answer) -> Pair | None:
        """Only shared graders count, so that their severity cancels. A grade by rule has no grader to share."""
        before, now = self._points[old.question, old.author], self._points[new.question, new.author]
        if BY_RULE not in before | now:
            before, now = {g: before[g] for g in before if g in now}, {g: now[g] for g in now if g in before}
        if new.why_missing or not (before and now):
            return None
        return Pair(self._questions[new.question], old, new, fmean(before.values()), fmean(now.values()))

    def why_missing(self, new: Answer, earlier: str) -> str:
        why = self._failures.get((new.question, new.author)) or self._failures.get((new.question, earlier))
        return new.why_missing or f"no grader graded both answers{f': {why}' if why else ''}"


@dataclass(frozen=True)
class GateResult:
    checks: Sequence[Change]  # one for each of today's contestants, the gravest first
    run: Run
    host_changes: dict[
        str, tuple[str, list[str]]
    ]  # by contestant: the approved host, and the others of today
    has_graders: bool

    @property
    def margin(self) -> float:
        return self.run.setup.settings.margin

    @property
    def outcome(self) -> Outcome:
        return self.checks[0].outcome if self.checks else "undecided"

    @property
    def is_all_the_same(self) -> bool:
        """Says whether it passed with every answer as it was in the approved run."""
        return self.outcome == "no worse" and not any(check.pairs or check.unmatched for check in self.checks)


def replies_by_host(answers: Iterable[Answer]) -> dict[str, Counter[str]]:
    replies = ((answer.author, reply) for answer in answers for reply in answer.replies)
    hosts = grouped(
        (author, reply.host) for author, reply in replies if reply.host and reply.is_contestants_reply
    )
    return {author: Counter(names) for author, names in hosts.items()}


def host_changes(setup: Setup, hosts: dict[str, Counter[str]]) -> dict[str, tuple[str, list[str]]]:
    """For each model that other hosts have served today, gives its earlier answers' usual host, and those others."""
    writers, changes = {contestant.name: contestant.writer for contestant in setup.contestants}, {}
    for old, new in setup.previous.items():
        if old in hosts and writers[old] == writers[new]:
            ((usual, _),) = hosts[old].most_common(1)
            if others := [host for host in hosts.get(new, ()) if host != usual]:
                changes[new] = usual, others
    return changes
