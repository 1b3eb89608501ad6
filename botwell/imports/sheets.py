"""A run from a table of grades: a sheet with authors in rows and graders in columns, or a long table."""

import statistics
from dataclasses import replace
from pathlib import Path

from botwell.datasets.tables import Table, column_name, find_table
from botwell.errors import InputError
from botwell.grading import letters
from botwell.imports import long_table, sheet_layout
from botwell.imports.imported import as_id, domain_of_folders, imported_run, source_of
from botwell.imports.sheet_cells import Mark, grade_at, parse_cell, review_call
from botwell.imports.sheet_layout import Layout
from botwell.record import Domain, Question, Run
from botwell.wording import excerpt

# The original tool's workbook has graders in rows, yet its median column is of grades received.
_TRANSPOSED_FILE = "cross_grading_table"
_MEDIAN_TITLES = ("median", "median grade", "median received", "median grade received")
_MEDIAN_ROUNDING = 0.21  # a median between two letters is shown as one of them
_DIAGONAL_MARKS = ("x", "×", "self")

# By author, then grader.
_Grid = dict[tuple[str, str], str | Mark]


def read_sheet(path: Path) -> Run:
    name = domain_of_folders([path.absolute().parent.name]) or path.stem
    if table := find_table(path, long_table.header_score):
        run = long_table.read_long_table(table, name, source_of(path))
    elif table := find_table(path, sheet_layout.header_score):
        run = _read_matrix(table, name, path)
    else:
        raise InputError(
            f"{path} holds no table of grades. It needs a row of graders' names with a row of letter grades "
            "for each author below it, or the columns question, author, grader and grade."
        )
    if not any(call.letter for call in run.calls):
        raise InputError(f"{table.place} holds no grades. Fill in letters from A+ to F.")
    return run


def _read_matrix(table: Table, name: str, path: Path) -> Run:
    layout = sheet_layout.find_layout(table)
    authors, graders, grid = list(layout.authors), list(layout.graders), _grid(table, layout)
    if _is_transposed(table, layout, grid, path):
        authors, graders = graders, authors
        grid = {(author, grader): grid[grader, author] for author in authors for grader in graders}

    # Where nobody graded itself, N/A on the diagonal says just that.
    self_graded = any(isinstance(grid.get((author, author)), str) for author in authors)
    no_self_review = (Mark.EMPTY,) if self_graded else (Mark.EMPTY, Mark.MISSING)
    grid |= {
        (author, author): Mark.UNPLANNED for author in authors if grid.get((author, author)) in no_self_review
    }
    panels = {
        author: tuple(g for g in graders if grid[author, g] is not Mark.UNPLANNED) for author in authors
    }

    question = f"{as_id(name)}:1"
    calls = [review_call(question, *pair, grade) for pair, grade in grid.items() if isinstance(grade, str)]
    source = replace(
        source_of(path),
        user_friendliness=_trait(table, layout, "user_friendliness"),
        truthfulness=_trait(table, layout, "truthfulness"),
    )
    domain = Domain(as_id(name), name, questions=(Question(question),), source=source)
    return imported_run([domain], authors, graders, {question: panels}, calls)


def _grid(table: Table, layout: Layout) -> _Grid:
    grid: _Grid = {}
    for author, row in layout.authors.items():
        for grader, column in layout.graders.items():
            marked = _marked_diagonal(row[column]) if author == grader else None
            grid[author, grader] = marked or grade_at(table, row, column, author)
    return grid


def _marked_diagonal(cell: str) -> str | Mark | None:
    """People cross out the diagonal, and the paper's tables star it. Elsewhere, A* is another scale's grade."""
    return Mark.UNPLANNED if cell.casefold() in _DIAGONAL_MARKS else parse_cell(cell.removesuffix("*"))


def _trait(table: Table, layout: Layout, trait: str) -> dict[str, str]:
    cells = {model: grade_at(table, *cell, model) for model, cell in layout.traits.get(trait, {}).items()}
    return {model: grade for model, grade in cells.items() if isinstance(grade, str)}


def _is_transposed(table: Table, layout: Layout, grid: _Grid, path: Path) -> bool:
    """Tells whether graders are in the rows: by the sheet's own medians if they tell, else by the file's name."""
    as_rows, as_columns = _wrong_medians(table, layout, grid)
    if min(as_rows, as_columns) == 0 and max(as_rows, as_columns) >= 2:
        return as_columns == 0
    if table.separator is None and path.stem.startswith(_TRANSPOSED_FILE):
        return True
    corner = table.header[layout.name_column]
    if column_name(corner).startswith(("grader", "judge")):
        raise InputError(
            f"{table.at(table.header)}: {excerpt(corner)} suggests that the rows are graders, but they must "
            "be authors. Transpose the sheet or, if the rows are authors, write 'Model' in that cell."
        )
    return False


def _wrong_medians(table: Table, layout: Layout, grid: _Grid) -> tuple[int, int]:
    """Counts how many stated medians are not those of the model's row, and how many not those of its column."""
    titles = map(column_name, table.header.cells)
    column = next((at for at, title in enumerate(titles) if title in _MEDIAN_TITLES), None)
    as_rows = as_columns = 0
    for model in layout.authors.keys() & layout.graders.keys():
        stated = parse_cell(layout.authors[model][column])
        if isinstance(stated, str):
            as_rows += _is_not_median(stated, [grid[model, grader] for grader in layout.graders])
            as_columns += _is_not_median(stated, [grid[author, model] for author in layout.authors])
    return as_rows, as_columns


def _is_not_median(stated: str, cells: list[str | Mark]) -> bool:
    values = [letters.points(cell) for cell in cells if isinstance(cell, str)]
    return bool(values) and abs(statistics.median(values) - letters.points(stated)) > _MEDIAN_ROUNDING
