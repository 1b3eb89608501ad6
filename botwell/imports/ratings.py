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
from botwell.datasets.files import ReadOptions, read_rows, rows_of_items
from botwell.datasets.tables import MAX_BYTES
from botwell.errors import InputError
from botwell.imports.rating_rows import AUTHORS, CHOICES, QUESTIONS, SIDES, Line, read_lines
from botwell.imports.sheet_cells import clean, name_key
from botwell.record.ratings import Rated, Rating
from botwell.wording import excerpt, grouped

MAX_ROWS = 100_000
_HEADER = (*AUTHORS, *SIDES, *QUESTIONS, *CHOICES, "label")
_ENOUGH = 1000  # letters of a text, since a spreadsheet cuts a long cell short


@dataclass(frozen=True)
class RatingsFile:
    ratings: tuple[Rating, ...]
    unmatched: tuple[str, ...]  # each is a row's place, and why it matches no answer
    notes: tuple[str, ...]  # sentences on how the file was read

    def added_to(self, stored: Sequence[Rating]) -> tuple[Rating, ...]:
        """A later rating of an answer or a pair replaces the earlier. A file that was read before changes nothing."""

        def rated(rating: Rating) -> Hashable:
            return rating.question, frozenset(answer.author for answer in rating.answers)

        # Rows that were read before stay with the texts that they first rated.
        known = {(rating.file_digest, rated(rating)) for rating in stored}
        new = [rating for rating in self.ratings if (rating.file_digest, rated(rating)) not in known]
        replaced = set(map(rated, new))
        return (*(rating for rating in stored if rated(rating) not in replaced), *new)


def read_ratings(path: Path, work: Samples, **reading: Any) -> RatingsFile:
    """Raises InputError where the file has no rating of any of these answers."""
    options = ReadOptions(**reading)
    rows = read_rows(path, _HEADER, options, MAX_BYTES, MAX_ROWS)
    rows.require_some("ratings", MAX_ROWS, "question,author,label")
    lines, label_title = read_lines(rows, options)
    if not lines:
        raise InputError(f"{path} has no row with a choice or a label. Fill some in.")
    hashes = text_hashes(work)
    texts = {(answer.question, answer.author): answer.text for answer in work.answers}
    prompts = {asked.id: asked.text for domain in work.domains for asked in domain.questions}
    opinions, unmatched = _Answers(hashes, prompts, texts).matched(lines)
    # The digest is of what the rows say, so that it is the same after a spreadsheet has sorted and saved it.
    said = sorted(
        ascii((*map(_key, line.questions[:1] + line.authors), line.verdict, line.hashes, _gist(line.text)))
        for line in lines
    )
    digest = hashlib.sha256("".join(said).encode()).hexdigest()[:16]
    ratings = []
    for opinion in opinions:
        question, authors = str(opinion.question), map(str, opinion.authors)
        rated = tuple(Rated(author, hashes[question, author]) for author in authors)
        ratings.append(Rating(question, rated, opinion.verdict, digest))
    notes = [f"The labels were read from {excerpt(label_title)}; higher is better."] if label_title else []
    return RatingsFile(tuple(ratings), tuple(unmatched), (*rows.notes, *notes))


def read_frame(ratings: pd.DataFrame, reviews: pd.DataFrame) -> tuple[list[Opinion], list[str]]:
    """Matches a table with the columns of a file to the answers in a table of reviews."""
    if not isinstance(ratings, pd.DataFrame):
        raise InputError("The ratings must be a DataFrame. Read a file with pandas.read_csv.")
    if ratings.empty:
        return [], []
    items = [(f"row {n} of the ratings", row) for n, row in enumerate(ratings.to_dict("records"), 1)]
    lines, _ = read_lines(
        rows_of_items("The table of ratings", items, ReadOptions(), len(items)), ReadOptions()
    )
    names = zip(reviews.question.tolist(), reviews.author.tolist(), strict=True)
    return _Answers(dict.fromkeys(names, ""), {}, {}).matched(lines)


class _Names:
    """Finds a name as it is, or else as a person or a spreadsheet would respell it, where that is one name only."""

    def __init__(self, names: Iterable[Hashable]) -> None:
        self._exact = {clean(str(name)): name for name in names}
        self._loose = grouped((_key(text), name) for text, name in self._exact.items())

    def find(self, text: str) -> Hashable | None:
        near = self._loose.get(_key(text), [])
        return self._exact.get(text, near[0] if len(near) == 1 else None)


class _Answers:
    def __init__(
        self, hashes: Mapping[Any, str], prompts: Mapping[str, str], texts: Mapping[Any, str]
    ) -> None:
        """`hashes` has every answer, by question and author. An empty hash or text is not known."""
        self._hashes, self._texts = hashes, texts
        self._ids = _Names(dict.fromkeys([*prompts, *(question for question, _ in hashes)]))
        self._authors = _Names(dict.fromkeys(author for _, author in hashes))
        self._asked_as = grouped((_composed(prompt), question) for question, prompt in prompts.items())

    def matched(self, lines: Sequence[Line]) -> tuple[list[Opinion], list[str]]:
        """Returns the opinions, and the rows that match no answer."""
        opinions, unmatched = [], []
        for line in lines:
            try:
                opinions.append(self._opinion(line))
            except InputError as error:
                unmatched.append(f"{line.place} ({error})")
        if unmatched and not opinions:
            raise InputError(
                f"No rating matches an answer: see {unmatched[0]}. Check that they are of this run."
            )
        return opinions, unmatched

    def _opinion(self, line: Line) -> Opinion:
        question, authors = self._question(line.questions), list[Hashable]()
        for name, given_hash in zip(line.authors, line.hashes, strict=True):
            if (author := self._authors.find(name)) is None:
                raise InputError(f"there is no contestant {excerpt(name)}")
            if author in authors:
                raise InputError(f"{excerpt(name)} is on both sides")
            if (own_hash := self._hashes.get((question, author))) is None:
                raise InputError(f"{excerpt(name)} has no answer to that question")
            own_text = _gist(self._texts.get((question, author), ""))
            if _differ(given_hash, own_hash) or _differ(_gist(line.text), own_text):
                raise InputError(f"the answer of {excerpt(name)} is not the text that was rated")
            authors.append(author)
        return Opinion(question, tuple(authors), line.verdict)

    def _question(self, cells: Sequence[str]) -> Hashable:
        """The prompt counts first, since a sheet's ids may be its own. An id tells copies of a prompt apart."""
        by_id = [question for question in map(self._ids.find, cells) if question is not None]
        by_prompt = [question for cell in cells for question in self._asked_as.get(_composed(cell), ())]
        found = set([question for question in by_id if question in by_prompt][:1] or by_prompt or by_id[:1])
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
    return unicodedata.normalize("NFC", clean(text))


def _gist(text: str) -> str:
    """Returns what is left of a text's start whatever a spreadsheet does to its spaces and signs."""
    return re.sub(r"[\W_]+", "", _composed(text).casefold())[:_ENOUGH]


def _differ(one: str, other: str) -> bool:
    return bool(one and other and one != other)
