"""Reads a row's checks: its own, or else the run's. `{{column}}` in a check is filled from the row."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from botwell.datasets.rows import (
    PLACEHOLDER,
    Entry,
    as_text,
    field_name,
    filled_texts,
    is_filled,
    is_texts,
    unpacked,
)
from botwell.datasets.text import read_text
from botwell.errors import InputError, did_you_mean
from botwell.grading.python.suites import make_suite
from botwell.record import Check, Question
from botwell.wording import excerpt

MAX_SCHEMA_BYTES = 100_000
_WITHOUT_REFERENCE = ("is-json", "python")
_TEST_SETUP = ("test imports", "test setup code")

# Each is a check as it is written, and the right answers that it compares with unless it gives its own.
Written = Sequence[tuple[str, Sequence[str]]]


class CheckReader:
    """`defaults` are the run's checks. A schema's file is looked for in `folder`, and then in the working one."""

    def __init__(self, defaults: Sequence[str], folder: Path = Path()) -> None:
        self._defaults, self._folder = defaults, folder
        self._schema = cache(self._read_schema)
        for text in defaults:  # A fault in one of these is no row's.
            if not (PLACEHOLDER.search(text) or _kind(text) == "python"):
                self._parse(Entry("--check", {}), text, ["[]" if _kind(text) == "tool-call" else "0"])

    def of_row(self, entry: Entry, answers: Sequence[str], asserted: Written = ()) -> Check | None:
        """Returns all of a row's own checks as one, or else the run's."""
        spelt = unpacked(entry["check"])
        if isinstance(spelt, list) and spelt and all(is_texts(item) and item for item in spelt):
            return self._all(entry, [*((text, values) for text, *values in spelt), *asserted])
        own = [(_filled(entry.text("check"), entry), answers)] if entry.text("check") else []
        return self._all(entry, [*own, *asserted]) or self.of_run(entry, answers)

    def of_run(self, entry: Entry, answers: Sequence[str]) -> Check | None:
        """Returns the run's checks as one, filled from this row."""
        for typed in PLACEHOLDER.findall("\n".join(self._defaults)):
            if field_name(typed) not in entry.values:
                raise InputError(
                    f"{entry.place} has no column {excerpt(typed)}, which --check names."
                    f"{did_you_mean(typed, entry.values)} Fill it in, or correct the name."
                )
        return self._all(entry, [(_filled(text, entry), answers) for text in self._defaults])

    def of_question(self, question: Question) -> Check | None:
        """Returns the run's checks for a stored question, which keeps only a part of its row."""
        kept = {"id": question.id, "reference": question.reference, "category": question.category}
        kept["test"] = question.suite
        values = kept | {field_name(title): value for title, value in question.row.items()}
        return self.of_run(Entry(f"Question {question.id}", values), [question.reference or ""])

    def kind(self, own: str = "") -> str:
        """Returns the kind of the first check that compares with the reference, which is read to suit it."""
        texts = [own] if own else self._defaults
        bare = (_kind(text) for text in texts if not text.partition(":")[2].strip())
        return next((kind for kind in bare if kind not in _WITHOUT_REFERENCE), "")

    def _all(self, entry: Entry, written: Written) -> Check | None:
        checks = [self._parse(entry, text, answers) for text, answers in written]
        return replace(checks[0], also=tuple(checks[1:])) if checks else None

    def _parse(self, entry: Entry, text: str, answers: Sequence[str]) -> Check:
        from botwell.grading.checks import parse_check  # It is slow to import.

        try:
            if _kind(text) == "python":
                return Check("python", _suite(text.partition(":")[2].strip(), entry, answers))
            return parse_check(text, answers, self._schema)
        except (InputError, OSError, ValueError) as error:
            raise InputError(f"{entry.place} has a broken check, {excerpt(text)}: {error}") from None

    def _read_schema(self, given: str) -> str:
        if given.startswith("{"):
            return given
        beside = self._folder / given
        return read_text(beside if beside.exists() else Path(given), MAX_SCHEMA_BYTES)


def checked_columns(checks: Sequence[str]) -> tuple[str, ...]:
    """Returns the columns that the run's checks read."""
    tests = (*_TEST_SETUP, "test", "test list", "entry point") if "python" in map(_kind, checks) else ()
    return (*map(field_name, PLACEHOLDER.findall("\n".join(checks))), *tests)


def _suite(given: str, entry: Entry, references: Sequence[str]) -> str:
    """Reads a row's tests, as HumanEval or MBPP has them."""
    cells = [*(entry[name] for name in _TEST_SETUP), given or entry["test"] or entry["test list"]]
    tests = "\n".join(line for cell in cells for line in filled_texts(unpacked(cell)))
    return make_suite(tests, entry.text("entry point"), as_text(entry["prompt"]), "\n".join(references))


def _kind(text: str) -> str:
    return text.partition(":")[0].strip().lower()


def _filled(text: str, entry: Entry) -> str:
    """Fills what follows a check's kind. Within a longer pattern, a cell matches only its own text."""
    kind, colon, given = text.partition(":")
    in_pattern = _kind(text) == "regex" and not PLACEHOLDER.fullmatch(given.strip())

    def cell(placeholder: re.Match[str]) -> str:
        if (name := field_name(placeholder[1])) not in entry.values:
            return placeholder[0]
        if not is_filled(value := as_text(entry[name]).strip()):
            raise InputError(
                f"{entry.place} has nothing in {excerpt(name)}, which its check needs. Fill it in."
            )
        return re.escape(value) if in_pattern else value

    return kind + colon + PLACEHOLDER.sub(cell, given)


def check_cell(question: Question) -> str:
    """Writes a question's check as it is read: in one line, or else as a JSON list of checks with their values."""
    if not (check := question.check):
        return ""
    is_plain = check.expected == check.expected.strip() and not PLACEHOLDER.search(check.expected)
    if is_plain and not (check.also or check.alternatives):
        is_implied = not check.expected or (
            check.expected == question.reference and check.kind not in _WITHOUT_REFERENCE
        )
        return check.kind if is_implied else f"{check.kind}: {check.expected}"
    spelt = [
        [f"{part.kind}: {part.expected}"]
        if part.kind in _WITHOUT_REFERENCE
        else [part.kind, part.expected, *part.alternatives]
        for part in (check, *check.also)
    ]
    return json.dumps(spelt, ensure_ascii=False)
