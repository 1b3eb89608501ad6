"""Who can grade: each grader's severity, agreement and preferences."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from botwell.analysis.peer.answer_fit import fit_answers, peer_grades
from botwell.analysis.peer.intervals import Effect, with_interval
from botwell.grading.letters import LETTERS

_IDS = ["question", "author", "grader"]
_PREFERENCES = ["is_self", "is_kin", "doublings"]
_PANEL_FREEDOM = 4  # how many reviews' worth of the panel's noise steadies the estimate of one grader's
_FEWEST = 3
_FEWEST_FOR_A_SLOPE = 5
_LEAST_LENGTH_SPREAD = 0.1  # in doublings; from less, the effect of a whole doubling would be a wild guess


@dataclass(frozen=True)
class GraderFigures:
    grader: str
    reviews: int
    failed: int
    severity: float | None
    agreement: float | None
    scale_used: float | None
    self_preference: Effect | None
    vendor_preference: Effect | None
    length_preference: Effect | None


def grader_figures(reviews: pd.DataFrame, vendors: dict[str, str]) -> tuple[GraderFigures, ...]:
    """A row without points is a failed review."""
    # Categories that differ between columns cannot be compared.
    reviews = reviews.astype(dict.fromkeys(_IDS, object))
    grades = peer_grades(reviews)
    fit = None if grades.empty else fit_answers(grades)
    table = _against_others(reviews, fit.severity if fit else pd.Series(dtype=float), vendors)
    # A grader who shares no essay with another has nobody to be stricter than.
    compared = table.dropna(subset="others")
    by_grader = dict(list(compared.groupby("grader")))
    figures = []
    for grader, points in reviews.groupby("grader").points:
        own = by_grader.get(grader)
        preferences = _preferences(own, fit.noise) if own is not None and fit and fit.freedom else {}
        figures.append(
            GraderFigures(
                grader,
                int(points.count()),
                int(points.isna().sum()),
                float(fit.severity[grader]) if fit and own is not None and not own.is_self.all() else None,
                None if own is None else _agreement(own[~own.is_self]),
                min(1.0, points.nunique() / len(LETTERS)) if points.count() else None,
                *map(preferences.get, _PREFERENCES),
            )
        )
    return tuple(figures)


def length_effect(reviews: pd.DataFrame) -> Effect | None:
    """Grade points per doubling of length, between models: one model's essays are not independent."""
    grades = peer_grades(reviews)
    if grades.empty:
        return None
    lengths = reviews.groupby(["question", "author"], as_index=False, observed=True).length.mean()
    answers = fit_answers(grades).answers.merge(lengths[lengths.length > 0])
    answers["doublings"] = np.log2(answers.length)
    columns = ["doublings", "quality"]
    centred = answers[columns] - answers.groupby(["question", "circle"], observed=True)[columns].transform(
        "mean"
    )
    x, y = (values for _, values in centred.groupby(answers.author, observed=True).mean().items())
    if len(x) < _FEWEST_FOR_A_SLOPE or x.std() < _LEAST_LENGTH_SPREAD:
        return None
    # Theil and Sen's slope, since one collapsed essay of a single line would decide that of least squares.
    slope, _, low, high = map(float, stats.theilslopes(y, x))
    return Effect(slope, low, high) if low < high else None


def _against_others(reviews: pd.DataFrame, severity: pd.Series, vendors: dict[str, str]) -> pd.DataFrame:
    """Each grade, less its grader's severity, beside the others' mean for that essay."""
    # Repeats are averaged, or a grader would be its own witness.
    table = reviews.dropna(subset="points").groupby(_IDS, as_index=False)[["points", "length"]].mean()
    table["own"] = table.points - table.grader.map(severity).astype(float).fillna(0)
    table["is_self"] = table.author == table.grader
    vendor = table.author.map(vendors)
    table["is_kin"] = vendor.notna() & (vendor == table.grader.map(vendors)) & ~table.is_self
    table["doublings"] = np.log2(table.length.where(table.length > 0))
    table["doublings"] = (table.doublings - table.groupby("question").doublings.transform("mean")).fillna(0)

    def others(counts: pd.Series) -> tuple[pd.Series, pd.Series]:
        parts = pd.DataFrame({"total": table.own.where(counts, 0), "count": counts.astype(float)})
        rest = parts.groupby([table.question, table.author]).transform("sum") - parts
        return rest["total"] / rest["count"].where(rest["count"] > 0), rest["count"]

    # The author's kin may share the very bias that is sought, so they are the yardstick only if no one else is.
    (outside, outsiders), (anyone, peers) = others(~table.is_self & ~table.is_kin), others(~table.is_self)
    return table.assign(others=outside.fillna(anyone), witnesses=outsiders.where(outsiders > 0, peers))


def _agreement(own: pd.DataFrame) -> float | None:
    """Spearman's correlation, with each question's level taken out."""
    by_question = own.groupby("question")[["own", "others"]]
    centred = (own[["own", "others"]] - by_question.transform("mean")).round(9)
    centred = centred[by_question.transform("size") > 1]
    if len(centred) < _FEWEST or centred.nunique().min() < 2:
        return None
    return float(centred.rank().corr().iloc[0, 1])


def _preferences(own: pd.DataFrame, panel_noise: float) -> dict[str, Effect]:
    """One weighted regression of a grader's departures from the others, so each is net of the rest."""
    columns = [np.ones(len(own))]
    names: list[str] = []
    for name in _PREFERENCES:
        wider = [*columns, own[name].to_numpy(float)]
        is_measurable = name != "doublings" or own[name].std() >= _LEAST_LENGTH_SPREAD
        if is_measurable and len(own) > len(wider) == np.linalg.matrix_rank(np.column_stack(wider)):
            columns, names = wider, [*names, name]
    weights = 1 / np.sqrt(1 + 1 / own.witnesses.to_numpy(float))
    design, departures = (
        np.column_stack(columns) * weights[:, None],
        (own.own - own.others).to_numpy() * weights,
    )
    inverse = np.linalg.inv(design.T @ design)
    effects = inverse @ design.T @ departures
    freedom = len(own) - len(columns) + _PANEL_FREEDOM
    noise = (((departures - design @ effects) ** 2).sum() + _PANEL_FREEDOM * panel_noise) / freedom
    return {
        name: with_interval(effects[i], noise * inverse[i, i], freedom) for i, name in enumerate(names, 1)
    }
