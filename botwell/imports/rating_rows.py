"""What the rows of a table of ratings say, before they are matched to answers."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from botwell.datasets.columns import ID_NAMES, KNOWN_NAMES, PROMPT_NAMES
from botwell.datasets.rows import Entry, Rows, as_text
from botwell.errors import InputError
from botwell.grading import letters
from botwell.imports.sheet_cells import Mark, clean, name_key, parse_cell
from botwell.record.ratings import Choice
from botwell.wording import excerpt

AUTHORS = ("author", "contestant", "model", "model name")
SIDES = ("left", "right")
CHOICES = ("your choice", "choice", "my choice", "winner")
QUESTIONS = (*ID_NAMES, *PROMPT_NAMES)
_TEXTS = ("answer", "response", "output")
_LABEL_TITLE = re.compile(
    r"\b(?:label|rating|grade|verdict|score|mark|stars|good|pass|correct|ok|thumbs|quality)s?\b"
)
_MEASURE = re.compile(
    r"\b(?:cost|latency|length|tokens|words|seconds|time|date|row|index|unnamed|hash|notes?|comments?)\b"
)
# Under these, a "yes" or a high number is against the answer.
_UPSIDE_DOWN = re.compile(
    r"\b(?:bad|wrong|incorrect|fail|error|mistake|halluc|reject|flag|rank|unsafe|toxic|problem|not\b)"
)

_CHOICE_WORDS: dict[Choice, tuple[str, ...]] = {
    "left": ("left", "l"),
    "right": ("right", "r"),
    "tie": ("tie", "t", "draw", "equal", "same", "both", "neither"),
}
_WORDS = {
    1.25: "great|excellent|perfect|very good",
    1.0: "good|g|yes|y|pass|passed|p|true|t|correct|right|accept|accepted|acceptable|up|thumbs up|1|+|+1|✓|✔|✅|☑|√|👍",
    0.7: "ok|okay|fine",
    0.5: "meh|mixed|partial|partly|so so|average|fair|neutral|maybe",
    0.0: "bad|b|no|n|fail|failed|f|false|incorrect|wrong|poor|reject|rejected|unacceptable|not ok|not good|down"
    "|thumbs down|0|-|-1|x|×|✗|✘|✖|❌|❎|☒|☐|👎",
    -0.25: "terrible|awful|very bad",
}
_WORTH = {word: value for value, words in _WORDS.items() for word in words.split("|")}
_DECORATION = re.compile("[\ufe0e\ufe0f\U0001f3fb-\U0001f3ff]|[.!]+$|(?<=[a-z])[-_](?=[a-z])")
# A comma before three digits may mark thousands or a fraction.
_NUMBER = r"([-+]?(?:\d+(?:\.\d*|,(?!\d{3}\b)\d+)?|\.\d+)(?:e[-+]?\d+)?)"
_E = 0.5  # in grade points, between D and F


@dataclass(frozen=True)
class Line:
    place: str
    questions: tuple[str, ...]  # its id, its text or both
    authors: tuple[str, ...]
    verdict: Choice | float
    hashes: tuple[str, ...]  # one for each author; empty texts where the file has none
    text: str = ""  # of a labelled answer, where the file has it


def read_lines(rows: Rows) -> tuple[list[Line], str | None]:
    """The rows that are rated, and the title of the column of labels, if any."""
    has_sides = set(SIDES) <= rows.titles.keys()
    choice = next((name for name in CHOICES if name in rows.titles), None) if has_sides else None
    author = rows.first(AUTHORS)
    questions = [name for name in QUESTIONS if name in rows.filled]
    if not questions or not (choice or author):
        raise InputError(
            f"{rows.source} needs filled columns question, left, right and your_choice, or else question, "
            f"author and label. {rows.found}"
        )
    label = _label_column(rows) if author and (not choice or "label" in rows.filled) else None
    labels = _labels(rows, label) if label else {}
    text = rows.first(_TEXTS)
    lines = []
    for entry in rows.entries:
        asked = tuple(filter(None, (_cell(entry, name) for name in questions)))
        if choice and not _is_blank(_cell(entry, choice)):
            sides = tuple(_cell(entry, side) for side in SIDES)
            hashes = tuple(_cell(entry, f"{side} hash") for side in SIDES)
            lines.append(Line(entry.place, asked, sides, _choice(entry, choice, sides), hashes))
        elif entry.place in labels:
            authors, hashes = (_cell(entry, author),), (_cell(entry, "text hash"),)
            lines.append(Line(entry.place, asked, authors, labels[entry.place], hashes, _cell(entry, text)))
    return lines, rows.titles[label] if label else None


def _cell(entry: Entry, column: str | None) -> str:
    return clean(as_text(entry[column]))


def _is_blank(cell: str) -> bool:
    return isinstance(parse_cell(cell), Mark) or cell.casefold() in ("skip", "skipped")


def _choice(entry: Entry, column: str, sides: tuple[str, ...]) -> Choice:
    cell = _cell(entry, column)
    named: dict[str, Choice] = {name_key(sides[0]): "left", name_key(sides[1]): "right"}
    named |= {word: choice for choice, words in _CHOICE_WORDS.items() for word in words}
    if name_key(cell) not in named:
        raise InputError(f"{entry.place}: {excerpt(cell)} is no choice. Write left, right or tie.")
    return named[name_key(cell)]


def _label_column(rows: Rows) -> str:
    """The one that is called so, or whose title says as much, or else that holds labels."""
    if "label" in rows.titles:
        return "label"
    panels = {"score"} if rows.titles.keys() & {"cost", "latency"} else set()  # in a run's answers.csv
    taken = {*KNOWN_NAMES, *AUTHORS, *panels, "#"}
    free = [name for name in rows.filled if name not in taken and not _MEASURE.search(name)]
    others = [name for name in free if name != "score"]
    found = (
        [name for name in others if _LABEL_TITLE.search(name)]
        or [name for name in others if _holds_labels(rows, name)]
        or [name for name in free if name == "score"]
    )
    if len(found) != 1:
        problem = (
            f"could have its labels in {rows.named(found)}" if found else "has no column with labels in it"
        )
        raise InputError(f"{rows.source} {problem}. Put yours under the title 'label'. {rows.found}")
    if _UPSIDE_DOWN.search(found[0]) and not re.search("good|pass", found[0]):
        raise InputError(
            f"{rows.source}: under {rows.named(found)}, a yes or a high number may count against an answer. Give "
            "the better answers the higher labels, under the title 'label'."
        )
    return found[0]


def _holds_labels(rows: Rows, column: str) -> bool:
    cells = [_plain(cell) for cell in _filled(rows, column).values()]
    return 2 * sum(any(read(cell) is not None for read in _SCALES) for cell in cells) > len(cells)


def _filled(rows: Rows, column: str) -> dict[str, str]:
    """The cells by place. A dash is no label, unless others have a plus."""
    cells = {entry.place: _cell(entry, column) for entry in rows.entries}
    signs = ("-",) if "+" in map(_plain, cells.values()) else ()
    return {place: cell for place, cell in cells.items() if _plain(cell) in signs or not _is_blank(cell)}


def _labels(rows: Rows, column: str) -> dict[str, float]:
    """By place. One scale must read them all: F is a letter beside B, and false beside T."""
    cells = _filled(rows, column)
    readings = (
        {place: value for place, cell in cells.items() if (value := read(_plain(cell))) is not None}
        for read in _SCALES
    )
    best = max(readings, key=len)
    if odd := next((place for place in cells if place not in best), None):
        beside = f" beside {excerpt(cells[next(iter(best))])}" if best else ""
        raise InputError(
            f"{odd}: {excerpt(cells[odd])} cannot be read as a label{beside}. Use one scale under "
            f"{rows.named([column])}: numbers, letters, or good and bad."
        )
    return best


def _plain(cell: str) -> str:
    return _DECORATION.sub(" ", letters.plain_signs(cell).casefold()).strip()


def _letter(cell: str) -> float | None:
    if cell == "e":
        return _E
    letter = parse_cell(cell)
    return letters.points(letter) if isinstance(letter, str) else None


def _number(cell: str) -> float | None:
    if re.fullmatch(r"[★⭐*☆ ]+", cell):
        return len(re.findall("[★⭐*]", cell))
    found = re.fullmatch(rf"{_NUMBER} ?(?:stars?|points?|pts)?", cell)
    value = float(found[1].replace(",", ".")) if found else math.nan
    return value if abs(value) < 1e100 else None


def _share(cell: str) -> float | None:
    found = re.fullmatch(r"(.{1,30}?) ?(?:%|(?:/|out of|of) ?(.{1,30}))", cell)
    part, whole = (_number(found[1]), _number(found[2] or "100")) if found else (None, None)
    return part / whole if part is not None and whole else None


_SCALES: tuple[Callable[[str], float | None], ...] = (_number, _letter, _WORTH.get, _share)
