"""Which rows and columns of a grade sheet are models, and which are titles, summaries and notes."""

import re
from collections.abc import Iterable, Sequence

from botwell.datasets.tables import Row, TextTable, column_name
from botwell.errors import InputError
from botwell.imports.imported import MAX_MODELS
from botwell.imports.sheet_cells import SheetGrade, clean, is_grade, name_key, parse_cell
from botwell.wording import excerpt

_NAME_TITLES = ("model", "models", "model name", "author", "name", "chatbot")
_TRAITS = {
    "userfriendliness": "user_friendliness",
    "userfriendly": "user_friendliness",
    "friendliness": "user_friendliness",
    "truthfulness": "truthfulness",
}
# A summary's label has words of the first list, and none outside the two, so Qwen-Max stays a model.
_SUMMARY_WORDS = (
    "median mean average avg total sum summary overall min max range count std stdev sd deviation percent percentage "
    "rank score gpa point grade bias correction quotient accuracy consistency note comment remark vendor id no unnamed"
)
_QUALIFIERS = (
    "standard dev grading grader letter corrected normalized normalised raw numeric weighted boswell given received "
    "row column grand final of per by model 0"
)


def header_score(row: Row, below: Sequence[Row]) -> float:
    """Counts the names with grades under them. Names that also head a row settle a tie."""
    names_at = name_column(row, below)
    authors = {name_key(other[names_at]) for other in below}
    titles = {at: title for at, title in enumerate(row.cells[: 2 * MAX_MODELS]) if title and at != names_at}
    if any(parse_cell(title) and name_key(title) not in authors for title in titles.values()):
        return 0
    graded = sum(any(is_grade(other[at]) for other in below) for at in titles if _is_model(titles[at]))
    return graded + len(authors.intersection(map(name_key, titles.values()))) / (2 * MAX_MODELS)


def name_column(header: Row, rows: Sequence[Row]) -> int:
    """The authors' names are under the title Model, or else in the first column that holds more than numbers."""
    titled = [at for at, title in enumerate(header.cells) if column_name(title) in _NAME_TITLES]
    worded = (at for row in rows for at, cell in enumerate(row.cells) if cell.strip("0123456789."))
    return min(titled or worded, default=0)


def grader_columns(table: TextTable, names_at: int) -> dict[str, int]:
    titles = ((title, at) for at, title in enumerate(table.header.cells) if at != names_at)
    return _by_name(table, ((title, at) for title, at in titles if _is_model(title)))


def author_rows(
    table: TextTable, rows: Sequence[Row], names_at: int, graders: dict[str, int]
) -> dict[str, Row]:
    """Below the last row of grades, text is a note."""
    keys = set(map(name_key, graders))

    def is_graded(row: Row) -> bool:
        cells = {parse_cell(row[column]) for column in graders.values()}
        return (
            name_key(row[names_at]) in keys
            or SheetGrade.EMPTY not in cells
            or bool(cells - {SheetGrade.EMPTY, None})
        )

    for row in rows:
        _require_names(table, row, names_at)
    models = [row for row in rows if _is_model(row[names_at])]
    while models and not is_graded(models[-1]):
        models.pop()
    positions = _by_name(table, ((row[names_at], at) for at, row in enumerate(models)))
    return {name: models[at] for name, at in positions.items()}


def trait_of(label: str) -> str | None:
    return _TRAITS.get("".join(_words(label)))


def _require_names(table: TextTable, row: Row, names_at: int) -> None:
    """A single letter can be a name."""
    name = clean(row[names_at])
    has_author = name and not trait_of(name) and not (len(name) > 1 and parse_cell(name))
    for column, cell in enumerate(row.cells):
        if column != names_at and is_grade(cell) and not (has_author and table.header[column]):
            raise InputError(
                f"{table.at(row, column)}: the grade {excerpt(cell)} needs an author's name in column "
                f"{names_at + 1}, and a grader's in row {table.header.number}. Call a summary 'Median', and give "
                "a trait a column."
            )


def _by_name(table: TextTable, labels: Iterable[tuple[str, int]]) -> dict[str, int]:
    found: dict[str, tuple[str, int]] = {}
    for label, at in labels:
        if name_key(label) in found:
            raise InputError(
                f"{table.place} has {excerpt(label)} twice. Give each model one row and one column, "
                "under a name of its own."
            )
        found[name_key(label)] = clean(label), at
        if len(found) > MAX_MODELS:
            raise InputError(f"{table.place} has more than the limit of {MAX_MODELS:,} authors or graders.")
    return dict(found.values())


def _is_model(label: str) -> bool:
    words = [word for word in _words(label) if not _is_among(word, _QUALIFIERS)]
    is_summary = label in ("#", "%") or (words and all(_is_among(word, _SUMMARY_WORDS) for word in words))
    return bool(clean(label)) and not is_summary and not trait_of(label)


def _is_among(word: str, words: str) -> bool:
    return f" {word} " in f" {words} " or f" {word.removesuffix('s')} " in f" {words} "


def _words(label: str) -> list[str]:
    """Leaves out remarks in brackets, as in 'Median (A+ = 4.25)'."""
    return column_name(re.sub(r"(?<=.)\([^()]*\)", "", label)).split()
