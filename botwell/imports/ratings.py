"""A user's ratings, from the page's file, a sheet of labels or a DataFrame, matched to the answers that they rate."""

import hashlib
import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from botwell.analysis.collect import Samples
from botwell.analysis.ratings.features import Opinion, text_hashes
from botwell.datasets.columns import ID_NAMES, PROMPT_NAMES, column_for, named_columns
from botwell.datasets.files import read_rows
from botwell.datasets.rows import ReadOptions, Row, Rows, numbers_in
from botwell.datasets.tables import MAX_BYTES
from botwell.errors import InputError
from botwell.grading import letters
from botwell.imports.imported import NO_GRADE, clean_name, letter_in, name_key, parse_cell
from botwell.record.ratings import Choice, Rated, Rating
from botwell.wording import excerpt, grouped

MAX_ROWS = 100_000

# Each role is filled by the first of its names that a file has.
_ROLES = {
    "left": ("left",),
    "right": ("right",),
    "choice": ("your choice", "choice", "my choice", "winner"),
    "author": ("author", "contestant", "model", "model name"),
    "answer": ("answer", "response", "output"),
}
_LABEL_NAMES = ("rating", "grade", "verdict", "mark", "stars", "thumbs", "quality", "good", "pass", "correct")
_GOOD = ("good", "yes", "y", "pass", "true", "t", "correct", "👍")
_BAD = ("bad", "no", "n", "fail", "false", "f", "incorrect", "👎")
# A spreadsheet cuts a long cell short, so only the start of a text is compared.
_COMPARED_CHARACTERS = 1000


@dataclass(frozen=True)
class RatingsFile:
    ratings: tuple[Rating, ...]
    unmatched: tuple[str, ...]  # each is a row's place, and why it matches no answer
    notes: tuple[str, ...]  # sentences on how the file was read

    def added_to(self, stored: Sequence[Rating]) -> tuple[Rating, ...]:
        """Adds these ratings, each replacing an earlier one of the same answers. Rows read before are skipped."""

        def rated(rating: Rating) -> Hashable:
            return rating.question, frozenset(answer.author for answer in rating.answers)

        # Rows that were read before stay with the texts that they first rated.
        known = {(rating.file_digest, rated(rating)) for rating in stored}
        new = [rating for rating in self.ratings if (rating.file_digest, rated(rating)) not in known]
        replaced = set(map(rated, new))
        return (*(rating for rating in stored if rated(rating) not in replaced), *new)


@dataclass(frozen=True)
class _RatedRow:
    """Holds what a row says, before it is matched to answers."""

    place: str
    questions: tuple[str, ...]  # its id, its text or both
    authors: tuple[str, ...]
    verdict: Choice | float
    hashes: tuple[str, ...]  # one for each author, and empty where the file has none
    fingerprint: str = ""  # of a labelled answer, where the file has its text


def read_ratings(path: Path, work: Samples, **reading: Any) -> RatingsFile:
    """Reads a file, and raises InputError where it has no rating of any of these answers."""
    names = ("left", "right", "label", *_ROLES["choice"], *_ROLES["author"])
    rows = read_rows(
        path,
        None,
        ReadOptions(**reading),
        noun="ratings",
        max_rows=MAX_ROWS,
        max_bytes=MAX_BYTES,
        names=names,
    )
    rated, notes = _rated_rows(rows)
    if not rated:
        raise InputError(f"{path} has no row with a choice or a label. Fill some in.")
    hashes = text_hashes(work)
    texts = {(answer.question, answer.author): answer.text for answer in work.answers}
    prompts = {asked.id: asked.text for domain in work.domains for asked in domain.questions}
    opinions, unmatched = _Answers(hashes, prompts, texts).matched(rated)
    # The digest is of what the rows say, so that it is the same after a spreadsheet has sorted and saved it.
    said = (
        ascii((*map(_key, row.questions[:1] + row.authors), row.verdict, row.hashes, row.fingerprint))
        for row in rated
    )
    digest = hashlib.sha256("".join(sorted(said)).encode()).hexdigest()[:16]
    ratings = []
    for opinion in opinions:
        question, authors = str(opinion.question), map(str, opinion.authors)
        answers = tuple(Rated(author, hashes[question, author]) for author in authors)
        ratings.append(Rating(question, answers, opinion.verdict, digest))
    return RatingsFile(tuple(ratings), tuple(unmatched), (*rows.notes, *notes))


def read_frame(ratings: pd.DataFrame, reviews: pd.DataFrame) -> tuple[list[Opinion], list[str]]:
    """Matches a table with the columns of a file to the answers in a table of reviews."""
    if not isinstance(ratings, pd.DataFrame):
        raise InputError("The ratings must be a DataFrame. Read a file with pandas.read_csv.")
    if ratings.empty:
        return [], []
    given = ratings.to_dict("records")
    rows = read_rows(Path("The ratings"), given, ReadOptions(), noun="rows", max_rows=len(given), max_bytes=0)
    names = zip(reviews.question.tolist(), reviews.author.tolist(), strict=True)
    return _Answers(dict.fromkeys(names, ""), {}, {}).matched(_rated_rows(rows)[0])


def _rated_rows(rows: Rows) -> tuple[list[_RatedRow], list[str]]:
    """Returns the rows that have a choice or a label, and a sentence that names the column of labels, if any."""
    left, right, choice, author, text = (
        column_for(rows, role, [[name] for name in _ROLES[role]]) for role in _ROLES
    )
    named = named_columns(rows, "id") + named_columns(rows, "prompt")
    questions = named or [name for name in ID_NAMES + PROMPT_NAMES if name in rows.filled]
    if not questions or not ((left and right) or author):
        raise InputError(
            f"{rows.path} needs filled columns question, left, right and your_choice, or else question, "
            f"author and label. {rows.found} Name others with --column, as in --column left=NAME right=NAME."
        )
    # In a run's answers.csv, the scores are the panel's.
    scores = [] if rows.titles.keys() & {"cost", "latency"} else ["score"]
    label = column_for(rows, "label", [["label"], _LABEL_NAMES, scores]) if author else None
    if not (label or (left and right) or "label" in rows.titles):
        raise InputError(
            f"{rows.path} has no column called 'label'. {rows.found} Name yours with --column label=NAME, "
            "where the better answers have the higher labels."
        )
    labels = _label_values(rows, label)
    rated = []
    for row in rows.entries:
        asked = tuple(filter(None, _cells(row, *questions)))
        if left and right and not _is_blank(row.text(choice)):
            verdict = _choice(row, row.text(choice), left, right)
            rated.append(
                _RatedRow(
                    row.place,
                    asked,
                    _cells(row, left, right),
                    verdict,
                    _cells(row, "left hash", "right hash"),
                )
            )
        elif not _is_blank(row.text(label)):
            value, hashes = labels[row.text(label)], _cells(row, "text hash")
            rated.append(
                _RatedRow(row.place, asked, _cells(row, author), value, hashes, _fingerprint(row.text(text)))
            )
    return rated, [f"The labels were read from {rows.listed([label])}; higher is better."] if label else []


def _cells(row: Row, *columns: str | None) -> tuple[str, ...]:
    return tuple(clean_name(row.text(column)) for column in columns)


def _is_blank(cell: str) -> bool:
    return parse_cell(cell) in NO_GRADE or cell.casefold() in ("skip", "skipped")


def _choice(row: Row, cell: str, left: str, right: str) -> Choice:
    """Reads left, right or tie. A side also goes by its contestant, or by its column's title, as in `model_a`."""
    names: dict[Choice, tuple[str, ...]] = {
        "tie": ("tie", "tie (bothbad)"),
        "left": ("left", left, row.text(left)),
        "right": ("right", right, row.text(right)),
    }
    for choice, spellings in names.items():
        if name_key(cell) in map(name_key, spellings):
            return choice
    raise InputError(f"{row.place}: {excerpt(cell)} is no choice. Write left, right or tie.")


def _label_values(rows: Rows, column: str | None) -> dict[str, float]:
    """Returns what each label is worth. One scale must read them all: F is a letter beside B, and false beside T."""
    places = {row.text(column): row.place for row in rows.entries if not _is_blank(row.text(column))}
    plain = {label: letters.plain_signs(clean_name(label)).casefold().rstrip(".") for label in places}
    scales = (
        numbers_in(plain.values()),
        {text: letters.points(letter) for text in plain.values() if (letter := letter_in(text))},
        dict.fromkeys(_GOOD, 1.0) | dict.fromkeys(_BAD, 0.0),
    )
    scale = max(scales, key=lambda scale: len(scale.keys() & plain.values()))
    for label, text in plain.items():
        if text not in scale:
            raise InputError(
                f"{places[label]}: {excerpt(label)} cannot be read as a label. Use one scale under "
                f"{rows.listed([column])}: numbers, letters, or good and bad."
            )
    return {label: scale[text] for label, text in plain.items()}


class _Names:
    """Finds a name as it is, or else as a person or a spreadsheet would respell it, where that is one name only."""

    def __init__(self, names: Iterable[Hashable]) -> None:
        self._exact = {clean_name(str(name)): name for name in names}
        self._loose = grouped((_key(text), name) for text, name in self._exact.items())

    def find(self, text: str) -> Hashable | None:
        near = self._loose.get(_key(text), [])
        return self._exact.get(text, near[0] if len(near) == 1 else None)


class _Answers:
    """Matches rated rows to a run's answers."""

    def __init__(
        self, hashes: Mapping[Any, str], prompts: Mapping[str, str], texts: Mapping[Any, str]
    ) -> None:
        """`hashes` has every answer, by question and author. An empty hash or text is not known."""
        self._hashes, self._texts = hashes, texts
        self._ids = _Names(dict.fromkeys([*prompts, *(question for question, _ in hashes)]))
        self._authors = _Names(dict.fromkeys(author for _, author in hashes))
        self._asked_as = grouped((_composed(prompt), question) for question, prompt in prompts.items())

    def matched(self, rows: Sequence[_RatedRow]) -> tuple[list[Opinion], list[str]]:
        """Returns the opinions, and the rows that match no answer."""
        opinions, unmatched = [], []
        for row in rows:
            try:
                opinions.append(self._opinion(row))
            except InputError as error:
                unmatched.append(f"{row.place} ({error})")
        if unmatched and not opinions:
            raise InputError(
                f"No rating matches an answer: see {unmatched[0]}. Check that they are of this run."
            )
        return opinions, unmatched

    def _opinion(self, row: _RatedRow) -> Opinion:
        question, authors = self._question(row.questions), list[Hashable]()
        for name, given_hash in zip(row.authors, row.hashes, strict=True):
            if (author := self._authors.find(name)) is None:
                raise InputError(f"there is no contestant {excerpt(name)}")
            if author in authors:
                raise InputError(f"{excerpt(name)} is on both sides")
            if (own_hash := self._hashes.get((question, author))) is None:
                raise InputError(f"{excerpt(name)} has no answer to that question")
            own_text = _fingerprint(self._texts.get((question, author), ""))
            if _differ(given_hash, own_hash) or _differ(row.fingerprint, own_text):
                raise InputError(f"the answer of {excerpt(name)} is not the text that was rated")
            authors.append(author)
        return Opinion(question, tuple(authors), row.verdict)

    def _question(self, cells: Sequence[str]) -> Hashable:
        """Finds a question by its prompt first, since a sheet's ids may be its own. An id tells copies apart."""
        by_id = [question for question in map(self._ids.find, cells) if question is not None]
        by_prompt = [question for cell in cells for question in self._asked_as.get(_composed(cell), ())]
        by_both = [question for question in by_id if question in by_prompt]
        found = set(by_both[:1] or by_prompt or by_id[:1])
        if len(found) != 1:
            name = excerpt("".join(cells[:1]))
            raise InputError(
                f"{name} was asked more than once, so the row needs its id"
                if found
                else f"there is no question {name}"
            )
        return found.pop()


def _key(name: str) -> str:
    return re.sub(r"^0*(\d+?)(?:\.0+)?$", r"\1", name_key(name))


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", clean_name(text))


def _fingerprint(text: str) -> str:
    """Returns a text's first letters and digits, which survive being saved by a spreadsheet."""
    return re.sub(r"[\W_]+", "", _composed(text).casefold())[:_COMPARED_CHARACTERS]


def _differ(one: str, other: str) -> bool:
    return bool(one and other and one != other)
