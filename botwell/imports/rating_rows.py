"""What the rows of a table of ratings say, before they are matched to answers."""

import re
from dataclasses import dataclass

from botwell.datasets.columns import ID_NAMES, PROMPT_NAMES, column_for, named_columns
from botwell.datasets.files import ReadOptions
from botwell.datasets.rows import Entry, Rows, as_text
from botwell.errors import InputError
from botwell.grading import letters
from botwell.imports.sheet_cells import SheetGrade, clean, name_key, parse_cell
from botwell.record.ratings import Choice
from botwell.wording import excerpt

AUTHORS = ("author", "contestant", "model", "model name")
SIDES = ("left", "right")
CHOICES = ("your choice", "choice", "my choice", "winner")
QUESTIONS = (*ID_NAMES, *PROMPT_NAMES)
_TEXTS = ("answer", "response", "output")
_LABELS = (
    ("label",),
    ("rating", "grade", "verdict", "mark", "stars", "thumbs", "quality", "good", "pass", "correct"),
)

_CHOICE_WORDS: dict[Choice, tuple[str, ...]] = {
    "left": ("left", "l"),
    "right": ("right", "r"),
    "tie": ("tie", "t", "draw", "equal", "same", "both", "neither", "tie(bothbad)"),
}
_GOOD = ("good", "yes", "y", "pass", "true", "t", "correct", "right", "up", "👍")
_BAD = ("bad", "no", "n", "fail", "false", "f", "incorrect", "wrong", "down", "👎")
_WORTH = dict.fromkeys(_GOOD, 1.0) | dict.fromkeys(_BAD, 0.0)
# A comma before three digits may mark thousands or a fraction.
_NUMBER = re.compile(r"([-+]?(?:\d+(?:\.\d*|,(?!\d{3}\b)\d+)?|\.\d+)(?:e[-+]?\d+)?)")


@dataclass(frozen=True)
class Line:
    place: str
    questions: tuple[str, ...]  # its id, its text or both
    authors: tuple[str, ...]
    verdict: Choice | float
    hashes: tuple[str, ...]  # one for each author; empty texts where the file has none
    text: str = ""  # of a labelled answer, where the file has it


def read_lines(rows: Rows, options: ReadOptions) -> tuple[list[Line], str | None]:
    """Returns the rows that are rated, and the title of the column of labels, if any."""
    left, right = (column_for(rows, options, side, [[side]]) for side in SIDES)
    choice = column_for(rows, options, "choice", [[name] for name in CHOICES]) if left and right else None
    author = column_for(rows, options, "author", [[name] for name in AUTHORS])
    named = [name for role in ("id", "prompt") for name in named_columns(rows, options, role) or ()]
    questions = named or [name for name in QUESTIONS if name in rows.filled]
    if not questions or not ((left and right) or author):
        raise InputError(
            f"{rows.source} needs filled columns question, left, right and your_choice, or else question, "
            f"author and label. {rows.found} Name others with --column, as in --column left=NAME right=NAME."
        )
    label = _label_column(rows, options, is_needed=not (left and right)) if author else None
    labels = _labels(rows, label) if label else {}
    text = column_for(rows, options, "answer", [[name] for name in _TEXTS])
    lines = []
    for entry in rows.entries:
        asked = tuple(filter(None, (_cell(entry, name) for name in questions)))
        if choice and not _is_blank(_cell(entry, choice)):
            sides = (_cell(entry, left), _cell(entry, right))
            hashes = tuple(_cell(entry, f"{side} hash") for side in SIDES)
            lines.append(
                Line(entry.place, asked, sides, _choice(entry, choice, sides, (left, right)), hashes)
            )
        elif entry.place in labels:
            authors, hashes = (_cell(entry, author),), (_cell(entry, "text hash"),)
            lines.append(Line(entry.place, asked, authors, labels[entry.place], hashes, _cell(entry, text)))
    return lines, rows.titles[label] if label else None


def _cell(entry: Entry, column: str | None) -> str:
    return clean(as_text(entry[column]))


def _is_blank(cell: str) -> bool:
    return isinstance(parse_cell(cell), SheetGrade) or cell.casefold() in ("skip", "skipped")


def _choice(entry: Entry, column: str, sides: tuple[str, ...], titles: tuple[str | None, ...]) -> Choice:
    cell = _cell(entry, column)
    # A side goes by its column's title, as in `model_a`, or by its contestant.
    named: dict[str, Choice] = {}
    for left, right in titles, sides:
        named |= {name_key(left or ""): "left", name_key(right or ""): "right"}
    named |= {word: choice for choice, words in _CHOICE_WORDS.items() for word in words}
    if name_key(cell) not in named:
        raise InputError(f"{entry.place}: {excerpt(cell)} is no choice. Write left, right or tie.")
    return named[name_key(cell)]


def _label_column(rows: Rows, options: ReadOptions, *, is_needed: bool) -> str | None:
    # In a run's answers.csv, the scores are the panel's.
    scores = () if rows.titles.keys() & {"cost", "latency"} else ("score",)
    label = column_for(rows, options, "label", [*_LABELS, scores])
    if label is None and is_needed and "label" not in rows.titles:
        raise InputError(
            f"{rows.source} has no column called 'label'. {rows.found} Name yours with --column label=NAME, "
            "where the better answers have the higher labels."
        )
    return label


def _labels(rows: Rows, column: str) -> dict[str, float]:
    """Returns the labels by place. One scale must read them all: F is a letter beside B, and false beside T."""
    cells = {entry.place: cell for entry in rows.entries if not _is_blank(cell := _cell(entry, column))}
    readings = (
        {
            place: value
            for place, cell in cells.items()
            if (value := read(cell.casefold().rstrip("."))) is not None
        }
        for read in (_number, _letter, _WORTH.get)
    )
    best = max(readings, key=len)
    if odd := next((place for place in cells if place not in best), None):
        beside = f" beside {excerpt(cells[next(iter(best))])}" if best else ""
        raise InputError(
            f"{odd}: {excerpt(cells[odd])} cannot be read as a label{beside}. Use one scale under "
            f"{rows.named([column])}: numbers, letters, or good and bad."
        )
    return best


def _letter(cell: str) -> float | None:
    letter = parse_cell(cell)
    return letters.points(letter) if isinstance(letter, str) else None


def _number(cell: str) -> float | None:
    text = letters.plain_signs(cell)
    value = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None
    return value if value is not None and abs(value) < 1e100 else None
