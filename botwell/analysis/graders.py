"""What each grader gave: its severity, agreement and preferences, and the grade matrix."""

from dataclasses import dataclass
from statistics import median

import numpy as np
import pandas as pd

from botwell.analysis.collect import Review, Samples, is_own
from botwell.analysis.peer.contestant_fit import ContestantFit
from botwell.analysis.peer.uncertainty import Effect, with_interval
from botwell.analysis.ratings.features import LEAST_LENGTH_SPREAD
from botwell.grading import letters
from botwell.wording import grouped

_IDS = ["question", "author", "grader"]
_PREFERENCES = ["is_self", "is_same_vendor", "doublings"]
_PANEL_DF = 4  # This many reviews' worth of the panel's noise steadies the estimate of one grader's.
_FEWEST = 3
_MOST_DISPUTES = 6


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
    doubt: str | None  # why its grades are not to be trusted, in words that follow its name


def grader_figures(
    reviews: pd.DataFrame,
    fit: ContestantFit | None,
    vendors: dict[str, str],
    doubts: dict[str, str],
) -> tuple[GraderFigures, ...]:
    """Returns each grader's figures. A row of `reviews` that has no points is a failed review."""
    # Categories that differ between columns cannot be compared.
    reviews = reviews.astype(dict.fromkeys(_IDS, object)).assign(is_self=is_own(reviews))
    severity = fit.answers.severity if fit else {}
    # A grader who shares no answer with another has nobody to be stricter than.
    compared = _against_others(reviews, severity, vendors).dropna(subset="others")
    if "cluster" in reviews:
        clusters = compared.question.map(reviews.groupby("question").cluster.first())
        compared = (
            compared.assign(question=clusters)
            .groupby([*_IDS, "is_self", "is_same_vendor"], as_index=False)
            .mean()
        )
    graded = fit.clusters.graded if fit else None
    by_grader = dict(list(compared.groupby("grader")))
    figures = []
    for grader, points in reviews.groupby("grader").points:
        own = by_grader.get(grader)
        preferences = _preferences(own, graded.noise) if own is not None and graded and graded.df else {}
        figures.append(
            GraderFigures(
                grader,
                int(points.count()),
                int(points.isna().sum()),
                severity.get(grader) if own is not None and not own.is_self.all() else None,
                None if own is None else _agreement(own[~own.is_self]),
                min(1.0, points.nunique() / len(letters.LETTERS)) if points.count() else None,
                preferences.get("is_self"),
                preferences.get("is_same_vendor"),
                preferences.get("doublings"),
                doubts.get(grader),
            )
        )
    return tuple(figures)


def _against_others(
    reviews: pd.DataFrame, severity: dict[str, float], vendors: dict[str, str]
) -> pd.DataFrame:
    """Returns each grade, less its grader's severity, beside the others' mean for that answer."""
    # Repeats are averaged, or a grader would be compared with itself.
    table = (
        reviews.dropna(subset="points")
        .groupby([*_IDS, "is_self"], as_index=False)[["points", "length"]]
        .mean()
    )
    table["own"] = table.points - table.grader.map(severity).astype(float).fillna(0)
    vendor = table.author.map(vendors)
    table["is_same_vendor"] = vendor.notna() & (vendor == table.grader.map(vendors)) & ~table.is_self
    # Length is measured in doublings, against the other answers to the question.
    table["doublings"] = np.log2(table.length.where(table.length > 0))
    table["doublings"] = (table.doublings - table.groupby("question").doublings.transform("mean")).fillna(0)

    def others(counts: pd.Series) -> tuple[pd.Series, pd.Series]:
        parts = pd.DataFrame({"total": table.own.where(counts, 0), "count": counts.astype(float)})
        rest = parts.groupby([table.question, table.author]).transform("sum") - parts
        return rest["total"] / rest["count"].where(rest["count"] > 0), rest["count"]

    # Graders from the author's vendor may share the bias being measured, so they count only if there are no others.
    outside, outsiders = others(~table.is_self & ~table.is_same_vendor)
    anyone, peers = others(~table.is_self)
    return table.assign(others=outside.fillna(anyone), other_graders=outsiders.where(outsiders > 0, peers))


def _agreement(own: pd.DataFrame) -> float | None:
    """Returns Spearman's correlation with the other graders, with each question's level taken out."""
    by_question = own.groupby("question")[["own", "others"]]
    centred = (own[["own", "others"]] - by_question.transform("mean")).round(9)
    centred = centred[by_question.transform("size") > 1]
    if len(centred) < _FEWEST or centred.nunique().min() < 2:
        return None
    return float(centred.rank().corr().iloc[0, 1])


def _preferences(own: pd.DataFrame, panel_noise: float) -> dict[str, Effect]:
    """Fits one weighted regression of a grader's departures from the others, so each effect is net of the rest."""
    columns = [np.ones(len(own))]
    names: list[str] = []
    # A preference is left out where the data cannot tell it from those before it.
    for name in _PREFERENCES:
        wider = [*columns, own[name].to_numpy(float)]
        is_measurable = name != "doublings" or own[name].std() >= LEAST_LENGTH_SPREAD
        if is_measurable and len(own) > len(wider) == np.linalg.matrix_rank(np.column_stack(wider)):
            columns, names = wider, [*names, name]
    weights = 1 / np.sqrt(1 + 1 / own.other_graders.to_numpy(float))
    design = np.column_stack(columns) * weights[:, None]
    departures = (own.own - own.others).to_numpy() * weights
    inverse = np.linalg.inv(design.T @ design)
    effects = inverse @ design.T @ departures
    df = len(own) - len(columns) + _PANEL_DF
    noise = (((departures - design @ effects) ** 2).sum() + _PANEL_DF * panel_noise) / df
    return {name: with_interval(effects[i], noise * inverse[i, i], df) for i, name in enumerate(names, 1)}


@dataclass(frozen=True)
class MatrixCell:
    """Holds what one grader gave one author."""

    letter: str | None  # the median, where there are several questions
    points: float | None
    corrected: float | None


@dataclass(frozen=True)
class Dispute:
    """Holds the lowest and the highest review of one answer."""

    lowest: Review
    highest: Review
    spread: float  # the standard deviation of all its grades, raw or corrected, whichever is less


def corrected(points: float | None, grader: str, severity: dict[str, float]) -> float | None:
    """Returns what the panel's average grader would have given."""
    return points - severity[grader] if points is not None and grader in severity else None


def matrix(samples: Samples, severity: dict[str, float]) -> dict[tuple[str, str], MatrixCell]:
    """Returns the cells by author and grader. A pair for which no review was planned has no cell."""
    cells = {}
    for (author, grader), reviews in grouped(((r.author, r.grader), r) for r in samples.reviews).items():
        given = [review.points for review in reviews if review.points is not None]
        if not given:
            cells[author, grader] = MatrixCell(None, None, None)
            continue
        middle = median(given)
        letter = reviews[0].letter if len(reviews) == 1 else letters.nearest_letter(middle)
        cells[author, grader] = MatrixCell(letter, middle, corrected(middle, grader, severity))
    return cells


def disputes(samples: Samples, severity: dict[str, float]) -> tuple[Dispute, ...]:
    """Returns the answers on which graders differ most, beyond being strict or lenient. Self-grades play no part."""
    grades = grouped(
        (review.answer_id, (review.points, review.points - severity.get(review.grader, 0.0), review))
        for review in samples.reviews
        if review.points is not None and not review.own
    )
    found = []
    for given in grades.values():
        raw, adjusted, reviews = zip(*sorted(given, key=lambda grade: grade[:2]), strict=True)
        if raw[0] < raw[-1]:
            found.append(Dispute(reviews[0], reviews[-1], float(np.std([raw, adjusted], axis=1).min())))
    return tuple(sorted(found, key=lambda dispute: -dispute.spread)[:_MOST_DISPUTES])
