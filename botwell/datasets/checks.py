"""A row's checks: its own and promptfoo's assertions, or else the run's. `{{column}}` in one is filled from the row."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from botwell.datasets.rows import (
    PLACEHOLDER,
    Row,
    as_list,
    as_text,
    field_name,
    filled_texts,
    is_texts,
    placeholders,
    unpacked,
)
from botwell.datasets.text import located, read_text
from botwell.errors import InputError, did_you_mean
from botwell.grading.python.suites import make_suite
from botwell.loose_json import dig
from botwell.record import Check, Question
from botwell.wording import excerpt

MAX_SCHEMA_BYTES = 100_000
_WITHOUT_REFERENCE = ("is-json", "python")
_TEST_SETUP = ("test imports", "test setup code")

# These are the types of promptfoo's assertions that are used.
_ASSERTED_CHECKS = ("equals", "contains", "icontains", "regex")
_ASSERTED_LISTS = ("contains-any", "icontains-any", "contains-all", "icontains-all")
_ASSERTED_REFERENCES = ("equals", "similar", "factuality", "model-graded-factuality")
_ASSERTED_RUBRICS = ("llm-rubric", "grade", "g-eval", "model-graded-closedqa")
# A cell of promptfoo's is `type:value`, `type(threshold):value`, or a type that needs no value, such as `is-json`.
_ASSERTION = re.compile(
    r"(?s)([a-z][a-z-]+(?=[:(])|(?:not-)?(?:is|contains|context|answer)-[a-z-]+|moderation)(?:\([\d.]+\))?(?::(.*))?"
)

# Each is a check as it is written, and the right answers that it compares with unless it gives its own.
_Written = list[tuple[str, Sequence[str]]]


class CheckReader:
    """Parses the checks of rows. `defaults` are the run's checks.

    A schema's file is looked for in `folder`, and then in the working one.
    """

    def __init__(self, defaults: Sequence[str], folder: Path = Path()) -> None:
        self._defaults, self._folder = defaults, folder
        self._schema = cache(self._read_schema)
        for text in defaults:  # A fault in one of these is no row's.
            if not (PLACEHOLDER.search(text) or _kind(text) == "python"):
                with located("--check"):
                    self._parse(Row("", {}), text, ["[]" if _kind(text) == "tool-call" else "0"])

    def of_row(self, row: Row, answers: Sequence[str], asserted: _Written) -> Check | None:
        """Returns all of a row's own checks as one, or else the run's."""
        spelt = unpacked(row["check"])
        # This is the list that `check_cell` writes.
        if isinstance(spelt, list) and all(is_texts(item) and item for item in spelt):
            own: _Written = [(text, values) for text, *values in spelt]
        else:
            own = [(_filled(text, row), answers) for text in filled_texts(spelt)]
        return self._all(row, own + asserted) or self.of_run(row, answers)

    def of_run(self, row: Row, answers: Sequence[str]) -> Check | None:
        """Returns the run's checks as one, filled from this row."""
        for name, typed in placeholders(*self._defaults).items():
            if name not in row.values:
                raise InputError(
                    f"it has no column {excerpt(typed)}, which --check names."
                    f"{did_you_mean(typed, row.values)} Fill it in, or correct the name."
                )
        return self._all(row, [(_filled(text, row), answers) for text in self._defaults])

    def of_question(self, question: Question) -> Check | None:
        """Returns the run's checks for a stored question, which keeps only a part of its row."""
        kept = {"id": question.id, "reference": question.reference, "category": question.category}
        values = (
            kept
            | {"test": question.suite}
            | {field_name(title): cell for title, cell in question.row.items()}
        )
        with located(f"Question {question.id}"):
            return self.of_run(Row("", values), [question.reference or ""])

    def kind(self, own: Any = None) -> str:
        """Returns the kind of the first check that compares with the reference, which is read to suit it."""
        bare = (
            _kind(text) for text in filled_texts(own) or self._defaults if not text.partition(":")[2].strip()
        )
        return next((kind for kind in bare if kind not in _WITHOUT_REFERENCE), "")

    def _all(self, row: Row, written: _Written) -> Check | None:
        checks = [self._parse(row, text, answers) for text, answers in written]
        return replace(checks[0], also=tuple(checks[1:])) if checks else None

    def _parse(self, row: Row, text: str, answers: Sequence[str]) -> Check:
        from botwell.grading.checks import parse_check  # It is slow to import.

        try:
            if _kind(text) == "python":
                return Check("python", _suite(text.partition(":")[2].strip(), row, answers))
            return parse_check(text, answers, self._schema)
        except (OSError, ValueError) as error:
            raise InputError(f"it has a broken check, {excerpt(text)}: {error}") from None

    def _read_schema(self, given: str) -> str:
        if given.startswith("{"):
            return given
        beside = self._folder / given
        return read_text(beside if beside.exists() else Path(given), MAX_SCHEMA_BYTES)


def checked_columns(checks: Sequence[str]) -> tuple[str, ...]:
    """Returns the columns that the run's checks read."""
    tests = (*_TEST_SETUP, "test", "test list", "entry point") if "python" in map(_kind, checks) else ()
    return (*placeholders(*checks), *tests)


def check_cell(question: Question) -> str:
    """Writes a question's check as it is read: in one line, or else as a JSON list of checks with their values."""
    if not (check := question.check):
        return ""
    is_plain = check.expected == check.expected.strip() and not PLACEHOLDER.search(check.expected)
    if is_plain and not (check.also or check.alternatives):
        is_implied = check.expected == question.reference and check.kind not in _WITHOUT_REFERENCE
        return check.kind if is_implied or not check.expected else f"{check.kind}: {check.expected}"
    spelt = [
        [f"{part.kind}: {part.expected}"]
        if part.kind in _WITHOUT_REFERENCE
        else [part.kind, part.expected, *part.alternatives]
        for part in (check, *check.also)
    ]
    return json.dumps(spelt, ensure_ascii=False)


def _suite(given: str, row: Row, references: Sequence[str]) -> str:
    """Reads a row's tests, as HumanEval or MBPP has them."""
    cells = [*(row[name] for name in _TEST_SETUP), given or row["test"] or row["test list"]]
    tests = "\n".join(line for cell in cells for line in filled_texts(unpacked(cell)))
    return make_suite(tests, row.text("entry point"), as_text(row["prompt"]), "\n".join(references))


def _kind(text: str) -> str:
    return text.partition(":")[0].strip().lower()


def _filled(text: str, row: Row) -> str:
    """Fills what follows a check's kind. Within a longer pattern, a cell matches only its own text."""
    kind, colon, given = text.partition(":")
    in_pattern = _kind(text) == "regex" and not PLACEHOLDER.fullmatch(given.strip())

    def cell(placeholder: re.Match[str]) -> str:
        if (name := field_name(placeholder[1])) not in row.values:
            return placeholder[0]
        if not (value := row.text(name)):
            raise InputError(f"it has nothing in {excerpt(name)}, which its check needs. Fill it in.")
        return re.escape(value) if in_pattern else value

    return kind + colon + PLACEHOLDER.sub(cell, given)


@dataclass
class Assertions:
    """Holds the checks, references and notes that one row's promptfoo assertions give."""

    checks: _Written = field(default_factory=list)
    references: list[str] = field(default_factory=list)  # the parts of one right answer
    notes: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)  # their types


def assertion_columns(names: Iterable[str]) -> list[str]:
    return [name for name in names if name == "assert" or name.startswith("__expected")]


def read_assertions(row: Row) -> Assertions:
    found = Assertions()
    # With a threshold not all need pass, and after a transform they are about another text.
    is_binding = not (row.text("threshold") or dig(row["options"], "transform"))
    for rule in _assertions(row):
        kind, value = as_text(dig(rule, "type")), dig(rule, "value")
        texts = [
            PLACEHOLDER.sub(lambda name: row.text(field_name(name[1])) or name[0], as_text(item))
            for item in as_list(value)
        ]
        if any(not text or text.startswith("file://") or "{{" in text or "{%" in text for text in texts):
            texts = []  # Only promptfoo can tell what they are.
        is_reference = texts and kind in _ASSERTED_REFERENCES
        if is_reference:
            found.references.append(texts[0] if isinstance(value, str) else as_text(value))
        is_check = is_binding and not dig(rule, "transform") and dig(rule, "weight") != 0
        if texts and kind in _ASSERTED_RUBRICS:
            found.notes += texts
        elif is_check and (checks := _asserted_checks(kind, value, texts)):
            found.checks += checks
        elif not is_reference:
            found.unused.append(kind or as_text(rule))
    return found


def _assertions(row: Row) -> Iterator[Any]:
    for column in assertion_columns(row.values):
        if column == "assert" and isinstance(rules := unpacked(row[column]), list):
            yield from rules
        elif match := _ASSERTION.fullmatch(row.text(column)):
            yield {"type": match[1], "value": (match[2] or "").strip()}
        elif row.text(column):  # promptfoo would demand these very words, but graders can accept others.
            yield {"type": "similar", "value": row.text(column)}


def _asserted_checks(kind: str, value: Any, texts: list[str]) -> _Written:
    """Turns an assertion into checks. `texts` are its values with their variables filled, if all are known."""
    if kind == "is-json":
        return [(f"is-json: {as_text(value).removeprefix('file://')}", [])]
    if texts and kind in _ASSERTED_CHECKS and not isinstance(value, list | dict):
        return [(kind, texts)]
    if texts and kind == "equals":
        return [("json", [as_text(value)])]
    if texts and kind in _ASSERTED_LISTS:
        check, _, how_many = kind.partition("-")
        words = [word.strip() for word in texts[0].split(",")] if isinstance(value, str) else texts
        return [(check, words)] if how_many == "any" else [(check, [word]) for word in words]
    return []
