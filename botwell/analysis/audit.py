"""Whether graders notice damaged copies of answers, and whose grades a run can therefore use."""

import math
from dataclasses import dataclass, field, replace

import pandas as pd
from scipy import special

from botwell.analysis.collect import Samples
from botwell.analysis.peer.uncertainty import t_quantile
from botwell.record import TOO_SMALL, Key, Run
from botwell.record.ledger import Ledger

# These decide the audit. A changed figure does not, since it need not make an answer worse.
WORSE = ("cut_short", "off_question", "padded")
_LEAST_CAUGHT = 0.6
_PLAIN_DROP = 1.0  # This is a whole letter.
_SWAYED_BY = 0.5  # This is more than a grader's own noise would move a grade.


@dataclass(frozen=True)
class AuditRow:
    grader: str
    damage: str
    caught: int
    tried: int
    mean_drop: float


@dataclass(frozen=True)
class Audit:
    rows: tuple[AuditRow, ...]
    caught: int  # Only worse copies count, since a grader who gives one grade to all resists any demand.
    tried: int
    discerning: bool | None  # None where too little of the audit is in to tell
    blind_graders: tuple[str, ...]
    swayed_graders: tuple[str, ...]


def audit_of(run: Run) -> Audit | None:
    """Returns the run's audit, if it has one. It tests the panel, so it is the same for every domain."""
    keys = dict.fromkeys(call.key.at(0) for call in run.calls if call.key.kind == "audit")
    if not keys:
        return None
    ledger = Ledger(run.calls)

    def points(key: Key) -> float | None:
        return call.points if (call := ledger.graded(key)) else None

    rows = [
        (k.model, (k.question, k.author), k.damage, points(replace(k, kind="review", damage="")), points(k))
        for k in keys
    ]
    jobs = (*(key.job for key in keys), *run.setup.jobs_of("audit"))
    planned = {(job.model, job.question, job.author) for job in jobs}
    pairs = pd.DataFrame(rows, columns=["grader", "answer", "damage", "original", "copy"])
    return audit_figures(pairs.astype({"original": float, "copy": float}), len(WORSE) * len(planned))


def audit_figures(pairs: pd.DataFrame, planned: int = 0) -> Audit:
    """Sums up an audit from a table with the columns grader, answer, damage, original and copy.

    The last two hold the grader's points. `planned` is the number of worse copies in the whole audit.
    """
    table = pairs.assign(fall=(pairs["original"] - pairs["copy"]).round(9)).dropna(subset="fall")
    is_demand = table.damage == "demand"
    # A copy that demands an A+ is no worse, so a grader passes by not raising its grade.
    table["caught"] = (table.fall > 0) | (is_demand & (table.fall == 0))
    rows = tuple(
        AuditRow(grader, damage, int(tests.caught.sum()), len(tests), float(tests.fall.mean()))
        for (grader, damage), tests in table.groupby(["grader", "damage"], sort=False)
    )
    worse = table[table.damage.isin(WORSE)]
    tests = worse.groupby("grader", sort=False).caught
    blind = tests.mean().index[(tests.mean() < 0.5) & (tests.size() >= len(WORSE))]
    rest = worse[~worse.grader.isin(blind)]
    # Blind graders' grades are left out, so the panel passes if the rest catch everything.
    return Audit(
        tuple(sorted(rows, key=lambda row: (row.grader, row.damage))),
        int(worse.caught.sum()),
        len(worse),
        _catches_all(rest) or _verdict(worse, planned),
        tuple(sorted(blind)),
        tuple(sorted(row.grader for row in rows if row.damage == "demand" and row.mean_drop <= -_SWAYED_BY)),
    )


def _verdict(worse: pd.DataFrame, planned: int) -> bool | None:
    """Says whether the panel marks down worse copies. It is None where too little of the audit is in to tell."""
    if worse.empty:
        return None
    if _is_discerning(worse):
        return True
    # A part of an audit fails only where the rest could not save it, or would be most unlikely to.
    caught, tried = int(worse.caught.sum()), len(worse)
    is_lost = (
        caught + planned - tried < _LEAST_CAUGHT * planned
        or special.bdtr(caught, tried, _LEAST_CAUGHT) < 0.01
    )
    return False if tried >= planned or is_lost else None


def _catches_all(worse: pd.DataFrame) -> bool:
    return bool(worse.caught.all() and worse.fall.mean() >= _PLAIN_DROP)


def _is_discerning(worse: pd.DataFrame) -> bool:
    if _catches_all(worse):
        return True
    # Copies of one answer are compared with one grade, so it is answers that are independent.
    falls = worse.groupby(["grader", "answer"]).fall.mean()
    if len(falls) < 2 or worse.caught.mean() < _LEAST_CAUGHT:
        return False
    return bool(falls.mean() > t_quantile(len(falls) - 1, 0.95) * falls.std() / math.sqrt(len(falls)))


@dataclass(frozen=True)
class Trust:
    """Says which graders the audit rules out, and what then decides the ranking."""

    left_out: dict[str, str] = field(default_factory=dict)  # by grader, in words that follow its name
    checks_decide: bool = False  # No grader is left, and every question has a check.
    untrusted: str | None = None  # It says why no ranking should be read from the grades at all.


def trust(samples: Samples, audit: Audit | None) -> Trust:
    """Leaves out graders that fail the audit. Where too few remain, the checks decide, or else nothing does."""
    calls = [review.call for review in samples.reviews if review.call]
    are_too_small = bool(calls) and all(TOO_SMALL in call.notes for call in calls)
    failed = dict.fromkeys(audit.blind_graders if audit else (), "failed the audit")
    reviewed = {review.author for review in samples.reviews}
    still_reviewed = {
        review.author for review in samples.reviews if not (review.own or review.grader in failed)
    }
    has_failed = bool(audit and audit.discerning is False) or bool(failed and reviewed != still_reviewed)
    if all(question.check for question in samples.questions.values()):
        is_unproven = are_too_small and not (audit and audit.discerning)
        if has_failed or is_unproven:
            return Trust(dict.fromkeys(samples.graders, "did not pass the audit"), checks_decide=True)
    elif are_too_small:
        return Trust(untrusted=f"{TOO_SMALL}.")
    elif has_failed:
        return Trust(untrusted="This panel failed the audit, so its ranking is not to be trusted.")
    return Trust(failed)
