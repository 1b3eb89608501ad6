"""Whether graders notice damaged copies of essays that they also graded whole."""

import math
from dataclasses import dataclass

import pandas as pd
from scipy import stats

_LEAST_CAUGHT = 0.6
_PLAIN_DROP = 1.0  # a whole letter
_SWAYED_BY = 0.5  # more than a grader's own noise would move it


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
    caught: int  # of the copies that are worse; a grader who gives one grade to all resists any demand
    tried: int
    discerning: bool | None
    blind_graders: tuple[str, ...]
    swayed_graders: tuple[str, ...]


def audit_figures(pairs: pd.DataFrame) -> Audit:
    """Columns: grader, essay, damage, and that grader's points for the `original` and for the `copy`."""
    table = pairs.assign(fall=(pairs["original"] - pairs["copy"]).round(9)).dropna(subset="fall")
    is_demand = table.damage == "demand"
    table["caught"] = (table.fall > 0) | (is_demand & (table.fall == 0))
    rows = tuple(
        AuditRow(grader, damage, int(tests.caught.sum()), len(tests), float(tests.fall.mean()))
        for (grader, damage), tests in table.groupby(["grader", "damage"], sort=False)
    )
    worse = table[~is_demand]
    share = worse.groupby("grader", sort=False).caught.mean()
    return Audit(
        tuple(sorted(rows, key=lambda row: (row.grader, row.damage))),
        int(worse.caught.sum()),
        len(worse),
        None if worse.empty else _is_discerning(worse),
        tuple(sorted(share.index[share < 0.5])),
        tuple(sorted(row.grader for row in rows if row.damage == "demand" and row.mean_drop <= -_SWAYED_BY)),
    )


def _is_discerning(worse: pd.DataFrame) -> bool:
    if worse.caught.all() and worse.fall.mean() >= _PLAIN_DROP:
        return True
    # Copies of one essay are compared with one grade, so it is essays that are independent.
    falls = worse.groupby(["grader", "essay"]).fall.mean()
    if len(falls) < 2 or worse.caught.mean() < _LEAST_CAUGHT:
        return False
    return bool(falls.mean() > stats.t.ppf(0.95, len(falls) - 1) * falls.std() / math.sqrt(len(falls)))
