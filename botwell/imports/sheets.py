"""A run from a table of grades: a sheet with authors in rows and graders in columns, or a long table."""

import statistics
from dataclasses import replace
from pathlib import Path

from botwell.datasets.tables import Row, TextTable, column_name, find_table
from botwell.errors import InputError
from botwell.grading import letters
from botwell.imports import long_table, sheet_layout
from botwell.imports.imported import as_id, domain_of_folders, imported_run, source_of
from botwell.imports.sheet_cells import SheetGrade, grade_at, name_key, parse_cell, review_call
from botwell.record import Domain, Question, Run
from botwell.wording import grouped

# The original tool's workbook has graders in rows, yet its median column is of grades received.
_TRANSPOSED_FILE = "cross_grading_table"
_MEDIANS = ("median", "median grade", "median received", "median grade received")
_MEDIAN_ROUNDING = 0.21  # a median between two letters is shown as one of them
_DIAGONAL_MARKS = ("x", "×", "self")

# By author, then grader.
_Grid = dict[tuple[str, str], str | SheetGrade]


def read_sheet(path: Path) -> Run:
    name = domain_of_folders([path.absolute().parent.name]) or path.stem
    if (table := find_table(path, long_table.header_score)).fit:
        run = long_table.read_long_table(table, name, source_of(path))
    elif (table := find_table(path, sheet_layout.header_score)).fit:
        run = _read_matrix(table, name, path)
    else:
        raise InputError(
            f"{path} holds no table of grades. It needs a row of graders' names with a row of letter grades "
            "for each author below it, or the columns question, author, grader and grade."
        )
    if not any(call.letter for call in run.calls):
        raise InputError(f"{table.place} holds no grades. Fill in letters from A+ to F.")
    return run


def _read_matrix(table: TextTable, name: str, path: Path) -> Run:
    body = list(table.rows)
    names_at = sheet_layout.name_column(table.header, body)
    columns = sheet_layout.grader_columns(table, names_at)
    rows = sheet_layout.author_rows(table, body, names_at, columns)
    spellings = {name_key(author): author for author in rows}
    columns = {spellings.get(name_key(grader), grader): at for grader, at in columns.items()}
    grid = {
        (author, grader): (author == grader and _marked_diagonal(row[at])) or grade_at(table, row, at, author)
        for author, row in rows.items()
        for grader, at in columns.items()
    }
    if _has_graders_in_rows(table, rows, grid, path):
        grid = {(author, grader): grid[grader, author] for author in columns for grader in rows}
    elif column_name(table.header[names_at]).startswith(("grader", "judge")):
        raise InputError(
            f"{table.at(table.header, names_at)} suggests that the rows are graders, but they must "
            "be authors. Transpose the sheet or, if the rows are authors, write 'Model' in that cell."
        )
    authors, graders = (dict.fromkeys(pair[side] for pair in grid) for side in (0, 1))

    # Where nobody graded itself, N/A on the diagonal says just that.
    self_graded = any(isinstance(grid.get((author, author)), str) for author in authors)
    no_self_review = (SheetGrade.EMPTY,) if self_graded else (SheetGrade.EMPTY, SheetGrade.MISSING)
    grid |= {
        (author, author): SheetGrade.UNPLANNED
        for author in authors
        if grid.get((author, author)) in no_self_review
    }
    panels = {
        author: tuple(g for g in graders if grid[author, g] is not SheetGrade.UNPLANNED) for author in authors
    }

    question = f"{as_id(name)}:1"
    calls = [review_call(question, *pair, grade) for pair, grade in grid.items() if isinstance(grade, str)]
    source = replace(
        source_of(path),
        user_friendliness=_trait(table, rows, "user_friendliness"),
        truthfulness=_trait(table, rows, "truthfulness"),
    )
    domain = Domain(as_id(name), name, questions=(Question(question),), source=source)
    return imported_run([domain], authors, graders, {question: panels}, calls)


def _marked_diagonal(cell: str) -> str | SheetGrade | None:
    """People cross out the diagonal, and the paper's tables star it. Elsewhere, A* is another scale's grade."""
    return SheetGrade.UNPLANNED if cell.casefold() in _DIAGONAL_MARKS else parse_cell(cell.removesuffix("*"))


def _trait(table: TextTable, rows: dict[str, Row], trait: str) -> dict[str, str]:
    columns = [at for at, title in enumerate(table.header.cells) if sheet_layout.trait_of(title) == trait]
    cells = {model: grade_at(table, row, at, model) for at in columns[:1] for model, row in rows.items()}
    return {model: grade for model, grade in cells.items() if isinstance(grade, str)}


def _has_graders_in_rows(table: TextTable, rows: dict[str, Row], grid: _Grid, path: Path) -> bool:
    """Tells it by the sheet's own medians where they fit one way only, and else by the file's name."""
    column = next((at for at, title in enumerate(table.header.cells) if column_name(title) in _MEDIANS), None)
    by_row = grouped((author, cell) for (author, _), cell in grid.items())
    by_column = grouped((grader, cell) for (_, grader), cell in grid.items())
    as_rows, as_columns = (
        sum(
            _is_not_median(parse_cell(rows[model][column]), cells[model])
            for model in by_row
            if model in by_column
        )
        for cells in (by_row, by_column)
    )
    if min(as_rows, as_columns) == 0 and max(as_rows, as_columns) >= 2:
        return as_columns == 0
    return table.separator is None and path.stem.startswith(_TRANSPOSED_FILE)


def _is_not_median(stated: str | SheetGrade | None, cells: list[str | SheetGrade]) -> bool:
    values = [letters.points(cell) for cell in cells if isinstance(cell, str)]
    if not (values and isinstance(stated, str)):
        return False
    return abs(statistics.median(values) - letters.points(stated)) > _MEDIAN_ROUNDING
