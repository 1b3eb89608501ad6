"""Tables 1 to 4 of Luh's paper. Grades are letters; only a bias or a correction is a number."""

from dataclasses import dataclass

import pandas as pd

from botwell.analysis.results import Results
from botwell.grading import letters
from botwell.reports.document import MISSING, NOT_PLANNED, Cell, Marked, Number, Table, number, whole

_METRICS = ("normalized_median", "accuracy", "consistency", "user_friendliness", "truthfulness")


@dataclass(frozen=True)
class PaperTable:
    file: str
    title: str
    caption: str
    table: Table
    has_footer: bool = False


def paper_tables(results: Results) -> list[PaperTable]:
    paper = results.scoring.paper
    if paper is None:
        return []
    quotients = results.scoring.quotients
    best_first = [*quotients.scores, *quotients.unscored]
    group = _letter(paper.group_median)
    weighting = "/".join(f"{100 * weight:.3g}" for weight in quotients.weights.values())

    def metric_letters(model: str, names: tuple[str, ...]) -> list[Cell]:
        return [_letter(paper.metrics.at[model, name]) for name in names]

    def rank(model: str) -> Number:
        return whole(quotients.scores[model].rank if model in quotients.scores else None)

    metrics: list[list[Cell]] = [
        [
            model,
            *metric_letters(model, ("raw_median",)),
            _signed(-paper.metrics.at[model, "correction"]),
            _signed(paper.metrics.at[model, "correction"]),
            *metric_letters(model, _METRICS),
            _letter(quotients.scores[model].value) if model in quotients.scores else MISSING,
            rank(model),
        ]
        for model in best_first
    ]
    schemes: list[list[Cell]] = [
        [model, *metric_letters(model, _METRICS[:3]), *map(_letter, paper.quotients.loc[model])]
        for model in best_first
    ]
    names = [quotients.scheme.component(name).label.capitalize() for name in _METRICS]
    raw_footer: list[Cell] = ["Median", *map(_letter, paper.column_medians), group]
    corrected_footer: list[Cell] = ["Correction", *map(_signed, paper.corrections), group]
    headers = ["Model", "Raw median", "Grading bias", "Correction", *names, "Boswell Quotient", "Rank"]
    return [
        PaperTable(
            "table1",
            "Table 1. Raw grades",
            "Rows are authors and columns are graders; self-grades are marked. "
            "The corner is the group median: the median of the column medians.",
            _grid(results, paper.raw, paper.metrics.raw_median, raw_footer),
            has_footer=True,
        ),
        PaperTable(
            "table2",
            "Table 2. Bias-corrected grades",
            "Each grade plus its grader's correction in grade points, which is the group median less the "
            "grader's median. Self-grades are marked, and the corner is the group median.",
            _grid(results, paper.corrected, paper.metrics.normalized_median, corrected_footer),
            has_footer=True,
        ),
        PaperTable(
            "table3",
            "Table 3. Test-B metrics and the Boswell Quotient",
            f"The Quotient weighs the metrics {weighting}. Ranks come from unrounded values.",
            Table(headers, metrics),
        ),
        PaperTable(
            "table4",
            "Table 4. The Quotient under each weighting",
            "Weights are for normalized median, accuracy and consistency, then user-friendliness and truthfulness.",
            Table(["Model", *names[:3], *(f"Quotient {scheme}" for scheme in paper.quotients)], schemes),
        ),
    ]


def _grid(results: Results, cells: pd.DataFrame, medians: pd.Series, footer: list[Cell]) -> Table:
    def cell(author: str, grader: str, value: float) -> Cell:
        if pd.isna(value) and (author, grader) not in results.matrix:
            return NOT_PLANNED
        return Marked(_letter(value)) if grader == results.scoring.models.get(author) else _letter(value)

    rows: list[list[Cell]] = [
        [author, *(cell(author, grader, value) for grader, value in row.items()), _letter(medians[author])]
        for author, row in cells.iterrows()
    ]
    return Table(["Model", *cells.columns, "Median"], [*rows, footer])


def _letter(value: float) -> str:
    return MISSING if pd.isna(value) else letters.nearest_letter(value, letters.PAPER_STEP)


def _signed(value: float) -> Number:
    if pd.isna(value):
        return Number(None, MISSING)
    return number(value, "+.4g") if value else Number(0.0, "0")
