"""Which rows and columns of a grade sheet are models, and which are titles, summaries and notes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from botwell.datasets.tables import Row, Table, column_name
from botwell.errors import InputError
from botwell.imports.imported import MAX_MODELS
from botwell.imports.sheet_cells import Mark, clean, is_grade, name_key, parse_cell
from botwell.wording import excerpt

_MAX_LINES = 2 * MAX_MODELS  # rows or columns, with those of names, summaries and notes

_NAME_TITLES = ("model", "models", "author", "authors", "name", "model name", "chatbot", "chatbots")
_TRAITS = {
    "userfriendliness": "user_friendliness",
    "userfriendly": "user_friendliness",
    "friendliness": "user_friendliness",
    "truthfulness": "truthfulness",
}
# A summary's label has one of the first words, and none outside the two lists, so Qwen-Max stays a model.
_SUMMARY_WORDS = {
    *(
        "median",
        "mean",
        "average",
        "avg",
        "total",
        "sum",
        "summary",
        "overall",
        "min",
        "max",
        "range",
        "count",
    ),
    *("std", "stdev", "sd", "deviation", "percent", "percentage", "rank", "score", "gpa", "point", "grade"),
    *("bias", "correction", "quotient", "accuracy", "consistency", "note", "comment", "vendor", "id", "no"),
}
_QUALIFIERS = {
    *(
        "standard",
        "dev",
        "grading",
        "grader",
        "letter",
        "corrected",
        "normalized",
        "normalised",
        "raw",
        "numeric",
    ),
    *(
        "weighted",
        "boswell",
        "given",
        "received",
        "row",
        "column",
        "grand",
        "final",
        "of",
        "per",
        "by",
        "model",
    ),
}
_FOOTNOTES = ("note:", "notes:", "source:", "legend:", "* ", "# ", "† ")


@dataclass(frozen=True)
class Layout:
    authors: dict[str, Row]
    graders: dict[str, int]  # spelled as in the rows, where they are authors too
    traits: dict[str, dict[str, tuple[Row, int]]]  # by the field of `Source`, then model: its cell
    name_column: int


def header_score(row: Row, below: Sequence[Row]) -> float:
    """Counts the names with grades under them. Names that also head a row settle a tie."""
    if not below or sum(map(bool, row.cells)) < (2 if row[0] else 1):
        return 0
    name_column = _name_column(row, below)
    authors = {name_key(other[name_column]) for other in below}
    titles = {at: title for at, title in enumerate(row.cells[:_MAX_LINES]) if title and at != name_column}
    if any(is_grade(title) and name_key(title) not in authors for title in titles.values()):
        return 0
    names = {at: t for at, t in titles.items() if not _is_summary(t) and not isinstance(parse_cell(t), Mark)}
    graded = sum(any(is_grade(other[at]) for other in below) for at in names)
    return graded + len(authors.intersection(map(name_key, names.values()))) / _MAX_LINES


def find_layout(table: Table) -> Layout:
    too_many = InputError(f"{table.place} has more than the limit of {MAX_MODELS:,} authors or graders.")
    if max(len(table.rows), sum(map(bool, table.header.cells))) > _MAX_LINES:
        raise too_many
    name_column = _name_column(table.header, table.rows)
    columns, trait_columns = _columns(table, name_column)
    rows: dict[str, Row] = {}
    for row in _author_rows(table, name_column, columns):
        if parse_cell(row[name_column]) and len(clean(row[name_column])) > 1:  # A and B can be names
            raise InputError(
                f"{table.at(row, name_column)}: {excerpt(row[name_column])} stands where an author's name "
                "should. Put the authors' names in the first column."
            )
        first = rows.setdefault(name_key(row[name_column]), row)
        if first is not row:
            raise InputError(
                f"{table.at(row)}: {excerpt(row[name_column])} already has row {first.number}. "
                "Give each model one row, under a name of its own."
            )
    if max(len(rows), len(columns)) > MAX_MODELS:
        raise too_many
    names = {key: clean(table.header[column]) for key, column in columns.items()}
    names |= {key: clean(row[name_column]) for key, row in rows.items()}
    graders = {names[key]: columns[key] for key in rows | columns if key in columns}
    authors = {names[key]: row for key, row in rows.items()}
    traits = {
        trait: {grader: (row, column) for grader, column in graders.items()}
        for row in table.rows
        if (trait := _trait(row[name_column]))
    }
    for trait, column in trait_columns.items():
        traits[trait] = {author: (row, column) for author, row in authors.items()}
    return Layout(authors, graders, traits, name_column)


def _words(label: str) -> list[str]:
    """Leaves out remarks in brackets, as in 'Median (A+ = 4.25)'."""
    return column_name(re.sub(r"(?<=.)\([^()]*\)", "", label)).split()


def _is_summary(label: str) -> bool:
    words = [word for word in _words(label) if not _QUALIFIERS & {word, word.removesuffix("s")}]
    return label in ("#", "%", "Unnamed: 0") or (
        bool(words) and all(_SUMMARY_WORDS & {word, word.removesuffix("s")} for word in words)
    )


def _trait(label: str) -> str | None:
    return _TRAITS.get("".join(_words(label)))


def _name_column(header: Row, rows: Sequence[Row]) -> int:
    """Finds the column titled as names, else the first that holds more than numbers."""
    columns = range(min(len(header.cells), _MAX_LINES))
    titled = (at for at in columns if column_name(header[at]) in _NAME_TITLES)
    worded = (at for at in columns if any(row[at].strip("0123456789.") for row in rows))
    return next(chain(titled, worded), 0)


def _columns(table: Table, name_column: int) -> tuple[dict[str, int], dict[str, int]]:
    """Returns the graders' columns by `name_key`, and those of the traits."""
    graders: dict[str, int] = {}
    traits: dict[str, int] = {}
    for row in table.rows:
        for column, cell in enumerate(row.cells):
            if column != name_column and not table.header[column] and is_grade(cell):
                raise InputError(
                    f"{table.at(row, column)}: the grade {excerpt(cell)} has no grader's name above it in "
                    f"row {table.header.number}. Add the name, or check the row for a cell too many."
                )
    for column, title in enumerate(table.header.cells):
        if column == name_column or not clean(title) or _is_summary(title):
            continue
        trait = _trait(title)
        first = traits.setdefault(trait, column) if trait else graders.setdefault(name_key(title), column)
        if first != column:
            raise InputError(
                f"{table.at(table.header)}: {excerpt(title)} heads both column {first + 1} and column "
                f"{column + 1}. Give each model one column, under a name of its own."
            )
    return graders, traits


def _author_rows(table: Table, name_column: int, graders: dict[str, int]) -> list[Row]:
    def cells(row: Row) -> list[str | Mark | None]:
        return [parse_cell(row[column]) for column in graders.values()]

    def is_grader(row: Row) -> bool:
        return name_key(row[name_column]) in graders

    rows = []
    for row in table.rows:
        name = clean(row[name_column])
        if not name and any(isinstance(cell, str) for cell in cells(row)):
            raise InputError(
                f"{table.at(row)} has grades but no name. Write the model's name in column "
                f"{name_column + 1}, or 'Median' if the row is a summary."
            )
        if name and not _is_summary(name) and not _trait(name):
            rows.append(row)

    def has_grades(row: Row) -> bool:
        return Mark.EMPTY not in cells(row) or bool(set(cells(row)) - {Mark.EMPTY, None})

    # Below the last grade, text is a note, unless it continues a list of authors who do not all grade.
    end = max((at + 1 for at, row in enumerate(rows) if is_grader(row) or has_grades(row)), default=0)
    if not all(map(is_grader, rows[:end])):
        for above, row in pairwise(rows[end - 1 :]):
            if row.number > above.number + 1 or row[name_column].casefold().startswith(_FOOTNOTES):
                break
            end += 1
    return rows[:end]
