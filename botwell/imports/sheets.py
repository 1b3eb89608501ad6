"""A run from a table of grades: a sheet with authors in rows and graders in columns, or a long table."""

import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from botwell.datasets.tables import TableRow, TextTable, column_name, find_table
from botwell.errors import InputError
from botwell.grading import letters
from botwell.imports import long_table
from botwell.imports.imported import (
    EMPTY,
    MAX_MODELS,
    MISSING,
    UNPLANNED,
    as_id,
    clean_name,
    domain_of_folders,
    grade_at,
    imported_run,
    letter_in,
    name_key,
    parse_cell,
    review_call,
    source_of,
)
from botwell.record import Domain, Question, Run
from botwell.wording import excerpt

_NAME_TITLES = ("model", "models", "model name", "author", "name", "chatbot")
_FRIENDLINESS = ("user friendliness", "userfriendliness", "user friendly", "friendliness")
_TRUTHFULNESS = ("truthfulness",)
# A summary's label has words of the first list, and none outside the two, so Qwen-Max stays a model.
_SUMMARY_WORDS = (
    "median mean average avg total sum summary overall min max range count std stdev sd deviation percent percentage "
    "rank score gpa point grade bias correction quotient accuracy consistency note comment remark vendor id no unnamed"
)
_QUALIFIERS = (
    "standard dev grading grader letter corrected normalized normalised raw numeric weighted boswell given received "
    "row column grand final of per by model 0"
)
_MEDIAN_ROUNDING = 0.21  # A median between two letters is shown as one of them.
_DIAGONAL_MARKS = ("x", "×", "self")

# It has each cell's letter or one of `NO_GRADE`, by author and then by grader.
_Grid = dict[str, dict[str, str]]


def read_sheet(path: Path) -> Run:
    name = domain_of_folders([path.absolute().parent.name]) or path.stem
    if (table := find_table(path, long_table.header_score)).score:
        run = long_table.read_long_table(table, name, source_of(path))
    elif (table := find_table(path, _header_score)).score:
        run = _read_matrix(table, name, path)
    else:
        raise InputError(
            f"{path} holds no table of grades. It needs a row of graders' names with a row of letter grades "
            "for each author below it, or the columns question, author, grader and grade."
        )
    if not any(call.letter for call in run.calls):
        raise InputError(f"{table.place} holds no grades. Fill in letters from A+ to F.")
    return run


def _header_score(row: TableRow, below: Sequence[TableRow]) -> float:
    """Counts the names with grades under them. Names that also head a row settle a tie."""
    names_at = _name_column(row, below)
    authors = {name_key(other[names_at]) for other in below}
    titles = {at: title for at, title in enumerate(row.cells[: 2 * MAX_MODELS]) if at != names_at}
    if any(parse_cell(title) and name_key(title) not in authors for title in titles.values()):
        return 0
    graded = sum(any(letter_in(other[at]) for other in below) for at in titles if _is_model(titles[at]))
    return graded + len(authors.intersection(map(name_key, titles.values())) - {""}) / (2 * MAX_MODELS)


def _name_column(header: TableRow, rows: Sequence[TableRow]) -> int:
    """Finds the authors' names: under the title Model, or else in the first column with more than numbers."""
    worded = (at for row in rows for at, cell in enumerate(row.cells) if cell.strip("0123456789. "))
    titled = _column_of(header, _NAME_TITLES)
    return min(worded, default=0) if titled is None else titled


def _read_matrix(table: TextTable, name: str, path: Path) -> Run:
    names_at = _name_column(table.header, table.rows)
    columns = _models(table, ((title, at) for at, title in enumerate(table.header.cells) if at != names_at))
    rows = _author_rows(table, names_at, columns)
    spellings = {name_key(author): author for author in rows}
    columns = {spellings.get(name_key(grader), grader): at for grader, at in columns.items()}
    grid = {
        author: {
            grader: (author == grader and _marked_diagonal(row[at])) or grade_at(table, row, at)
            for grader, at in columns.items()
        }
        for author, row in rows.items()
    }
    turned = {grader: {author: grid[author][grader] for author in rows} for grader in columns}
    if _has_graders_in_rows(table, rows, grid, turned, path):
        grid, turned = turned, grid
    elif column_name(table.header[names_at]).startswith(("grader", "judge")):
        raise InputError(
            f"{table.at(table.header, names_at)} suggests that the rows are graders, but they must "
            "be authors. Transpose the sheet or, if the rows are authors, write 'Model' in that cell."
        )
    _unplan_diagonal(grid)

    question = f"{as_id(name)}:1"
    panels = {
        author: tuple(grader for grader in turned if grid[author][grader] != UNPLANNED) for author in grid
    }
    calls = [
        review_call(question, author, grader, grade)
        for author, grades in grid.items()
        for grader, grade in grades.items()
        if letter_in(grade)
    ]
    source = replace(
        source_of(path),
        user_friendliness=_trait(table, rows, _FRIENDLINESS),
        truthfulness=_trait(table, rows, _TRUTHFULNESS),
    )
    domain = Domain(as_id(name), name, questions=(Question(question),), source=source)
    return imported_run([domain], grid, turned, {question: panels}, calls)


def _unplan_diagonal(grid: _Grid) -> None:
    """Marks an empty cell of the diagonal as no missing grade, and N/A too where nobody graded itself."""
    diagonal = {author: grades[author] for author, grades in grid.items() if author in grades}
    for author, grade in diagonal.items():
        if grade == EMPTY or (grade == MISSING and not any(map(letter_in, diagonal.values()))):
            grid[author][author] = UNPLANNED


def _author_rows(table: TextTable, names_at: int, graders: dict[str, int]) -> dict[str, TableRow]:
    """Returns each author's row. Below the last row of grades, text is a note."""
    grader_keys = set(map(name_key, graders))
    last = 0
    for row in table.rows:
        _require_names(table, row, names_at)
        cells = {parse_cell(row[at]) for at in graders.values()}
        is_graded = name_key(row[names_at]) in grader_keys or EMPTY not in cells or cells - {EMPTY, None}
        if is_graded and _is_model(row[names_at]):
            last = row.number
    labels = ((row[names_at], at) for at, row in enumerate(table.rows) if row.number <= last)
    return {name: table.rows[at] for name, at in _models(table, labels).items()}


def _require_names(table: TextTable, row: TableRow, names_at: int) -> None:
    """Refuses a grade that has no author or no grader. A single letter can be a name."""
    name = clean_name(row[names_at])
    has_author = (
        name and _words(name) not in _FRIENDLINESS + _TRUTHFULNESS and not (name[1:] and parse_cell(name))
    )
    for at, cell in enumerate(row.cells):
        if at != names_at and letter_in(cell) and not (has_author and table.header[at]):
            raise InputError(
                f"{table.at(row, at)}: the grade {excerpt(cell)} needs an author's name in column "
                f"{names_at + 1}, and a grader's in row {table.header.number}. Call a summary 'Median', and give "
                "a trait a column."
            )


def _models(table: TextTable, labels: Iterable[tuple[str, int]]) -> dict[str, int]:
    """Returns the positions of those labels that name models, and refuses a model that stands twice."""
    found: dict[str, tuple[str, int]] = {}
    for label, at in labels:
        if _is_model(label) and found.setdefault(name_key(label), (clean_name(label), at))[1] != at:
            raise InputError(
                f"{table.place} has {excerpt(label)} twice. Give each model one row and one column, "
                "under a name of its own."
            )
    if len(found) > MAX_MODELS:
        raise InputError(f"{table.place} has more than the limit of {MAX_MODELS:,} authors or graders.")
    return dict(found.values())


def _is_model(label: str) -> bool:
    words = {word for word in _words(label).split() if not _is_among(word, _QUALIFIERS)}
    is_summary = words and all(_is_among(word, _SUMMARY_WORDS) for word in words)
    return not (
        is_summary or clean_name(label) in ("", "#", "%") or _words(label) in _FRIENDLINESS + _TRUTHFULNESS
    )


def _is_among(word: str, words: str) -> bool:
    return not {word, word.removesuffix("s")}.isdisjoint(words.split())


def _words(label: str) -> str:
    """Returns a label's lower-case words, without a remark in brackets, as in 'Median (A+ = 4.25)'."""
    return column_name(re.sub(r"(?<=.)\([^()]*\)", "", label))


def _column_of(header: TableRow, names: Sequence[str]) -> int | None:
    return next((at for at, title in enumerate(header.cells) if _words(title) in names), None)


def _marked_diagonal(cell: str) -> str | None:
    """Reads a cell of the diagonal, which people cross out and the paper stars. Elsewhere, A* is no grade."""
    return UNPLANNED if cell.casefold() in _DIAGONAL_MARKS else parse_cell(cell.removesuffix("*"))


def _trait(table: TextTable, rows: dict[str, TableRow], names: Sequence[str]) -> dict[str, str]:
    if (at := _column_of(table.header, names)) is None:
        return {}
    return {model: letter for model, row in rows.items() if (letter := letter_in(grade_at(table, row, at)))}


def _has_graders_in_rows(
    table: TextTable, rows: dict[str, TableRow], grid: _Grid, turned: _Grid, path: Path
) -> bool:
    """Recognises the original tool's workbook, whose rows are graders although its medians are of grades received.

    The sheet's own medians decide where they fit one way only, and else the file's name does.
    """
    column = _column_of(table.header, ("median", "median grade", "median received", "median grade received"))
    as_rows, as_columns = (
        sum(_is_not_median(rows[model][column], cells[model].values()) for model in grid.keys() & turned)
        for cells in (grid, turned)
    )
    if min(as_rows, as_columns) == 0 and max(as_rows, as_columns) >= 2:
        return as_columns == 0
    return not table.separator and path.stem.startswith("cross_grading_table")


def _is_not_median(stated: str, cells: Iterable[str]) -> bool:
    points = [letters.points(cell) for cell in cells if letter_in(cell)]
    letter = letter_in(stated)
    return bool(
        points and letter and abs(statistics.median(points) - letters.points(letter)) > _MEDIAN_ROUNDING
    )
