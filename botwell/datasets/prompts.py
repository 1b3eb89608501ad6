"""The user's own prompts as questions, with an account of how they were read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from botwell.datasets.columns import (
    CHOICE_NAMES,
    KNOWN_NAMES,
    MATERIAL,
    PROMPT_NAMES,
    Columns,
    find_columns,
    letter,
    media_columns,
    placeholders,
)
from botwell.datasets.files import Wanted, read_rows
from botwell.datasets.messages import read_messages, read_task, scripted_turns
from botwell.datasets.rows import CellText, Entry, Rows, as_text, is_filled, is_words, rows_of_items, unpacked
from botwell.datasets.text import MEGABYTE, read_text
from botwell.errors import InputError
from botwell.grading.checks import parse_check
from botwell.loose_json import dig
from botwell.record import Check, Question
from botwell.wording import counted, excerpt

MAX_BYTES = 20 * MEGABYTE
MAX_PROMPTS = 10_000
MAX_CHARACTERS = 500_000  # of one prompt, with its system message and reference
MAX_SCHEMA_BYTES = 100_000

# The kinds of promptfoo's assertions whose value says what a right answer is.
_ASSERTING = ("equals", "contains", "icontains", "similar", "factuality", "llm-rubric")
# In a table, only under these names is a spelt-out list several answers.
_SEVERAL = ("ideal", "target", "targets", "answers", "references", "ground truths", "correct answers")


@dataclass(frozen=True)
class PromptFile:
    questions: tuple[Question, ...]
    description: str  # what a run says before it spends


class CheckReader:
    """Reads checks, whose schema files are looked for in a folder and then in the working one."""

    def __init__(self, default: str | None, folder: Path = Path()) -> None:
        self._default = default
        self._schema = cache(
            lambda name: read_text(
                folder / name if (folder / name).exists() else Path(name), MAX_SCHEMA_BYTES
            )
        )
        self("--check", "", ["0"])  # a fault of its own is no row's

    def __call__(self, place: str, own: str, references: Iterable[str]) -> Check | None:
        text = own or self._default
        try:
            return parse_check(text, list(references), self._schema) if text else None
        except (InputError, OSError, ValueError) as error:
            raise InputError(f"{place} has a broken check, {excerpt(text or '')}: {error}") from None


def read_prompts(path: Path, *, template: str | None = None, check: str | None = None) -> PromptFile:
    """`template` is the template's text. `check` is for the rows that have none of their own."""
    needed = PROMPT_NAMES if template is None else placeholders(template)
    rows = read_rows(path, Wanted(needed, KNOWN_NAMES, MAX_BYTES, MAX_PROMPTS, template is not None))
    return prompts_in(rows, template, CheckReader(check, path.parent))


def prompts_from_rows(
    rows: Iterable[Any], *, template: str | None = None, check: str | None = None
) -> PromptFile:
    """From texts, dicts of columns or lists of messages. They may have come from a table."""
    items = {f"The list, item {n}": item for n, item in enumerate(rows, 1)}
    return prompts_in(rows_of_items("The list", items, CellText), template, CheckReader(check))


def prompts_in(
    rows: Rows, template: str | None, read_check: CheckReader, *, with_answers: bool = False
) -> PromptFile:
    """`with_answers`, a chat's last turn is somebody's answer and no reference."""
    rows.require_some("prompts", MAX_PROMPTS, "prompt")
    columns = find_columns(rows, template)
    questions: dict[str, Question] = {}
    categories: dict[str, str] = {}  # in any letter case, as each is first spelt
    has_replies = False
    for position, entry in enumerate(rows.entries, 1):
        messages, reply = read_task(entry, columns)
        answers = _right_answers(entry, columns)
        if reply and not answers and not with_answers:
            answers, has_replies = [reply], True
        reference = "\n- ".join(["Any one of these:", *answers] if len(answers) > 1 else answers)
        if len(reference) + sum(len(message.content) for message in messages) > MAX_CHARACTERS:
            raise InputError(
                f"{entry.place} is longer than the limit of {MAX_CHARACTERS:,} characters. Shorten it."
            )
        name, category = entry.text(columns.id) or str(position), entry.text("category")
        if name in questions:
            raise InputError(
                f"{entry.place}: an earlier prompt also has the id {excerpt(name)} (a prompt without one "
                "is numbered by its position). Give each prompt an id of its own."
            )
        questions[name] = Question(
            name,
            messages,
            reference or None,
            categories.setdefault(category.casefold(), category) or None,
            check=read_check(entry.place, entry.text("check"), answers),
            written_by=entry.text(columns.writer) or None,
        )
    found = tuple(questions.values())
    return PromptFile(found, " ".join(_description(rows, columns, found, has_replies=has_replies)))


def _right_answers(entry: Entry, columns: Columns) -> list[str]:
    """Each is enough by itself."""
    column, value = columns.reference, entry[columns.reference]
    if column is None or not is_filled(value):
        return []
    if columns.counted_from is not None:
        return [letter(int(value) - columns.counted_from)]
    by_turn = bool(scripted_turns(entry, columns))
    inner = unpacked(value) if by_turn or column in _SEVERAL else value
    answers = [value]
    if is_words(dig(inner, "text")):  # SQuAD
        answers = inner["text"]
    elif isinstance(inner, list) and by_turn:  # only the first turn is asked
        answers = inner[:1]
    elif isinstance(inner, list) and column == "assert":
        answers = [
            "\n".join(as_text(dig(rule, "value")) for rule in inner if dig(rule, "type") in _ASSERTING)
        ]
    elif dig(inner, -1, "role") == "assistant":
        answers = [read_messages(inner, entry.place)[-1].content]
    elif is_words(inner) and not column.startswith(("expected", "output")):
        answers = inner
    return list(dict.fromkeys(filter(None, (as_text(answer).strip() for answer in answers))))


def _description(
    rows: Rows, columns: Columns, questions: tuple[Question, ...], *, has_replies: bool
) -> Iterator[str]:
    names = rows.named([*columns.task, *columns.choices])
    origin = rows.layout or f"from {names}"
    if columns.template is not None:
        gaps = sum(not all(is_filled(entry[name]) for name in columns.task) for entry in rows.entries)
        origin = f"from the template, filled with {names}"
        origin += f" ({gaps:,} with an empty cell)" if gaps else ""
    system = f", with system messages from {rows.named([columns.system])}" if columns.system else ""
    yield f"{rows.source}: {counted(len(rows.entries), 'prompt')}, {origin}{system}."

    origins = [rows.named([columns.reference])] if columns.reference else []
    if columns.counted_from is not None:
        origins[0] += f", which counts the choices from {columns.counted_from}"
    if has_replies:
        origins.append("the assistant's last turn")
    number = sum(question.reference is not None for question in questions)
    yield f"{counted(number, 'reference')}, from {' or '.join(origins)}." if number else "No references."
    if checks := sum(question.check is not None for question in questions):
        yield f"{counted(checks, 'check')}."

    if any(len(scripted_turns(entry, columns)) > 1 for entry in rows.entries):
        yield "Each is the first turn only."
    yield from rows.unused(columns.used)
    if set(media_columns(rows)) - columns.used:
        yield "Images and sound are not sent."
    parts = [name for name in rows.filled if name in (*MATERIAL, *CHOICE_NAMES, "input")]
    if columns.whole and parts:
        yield f"To send {rows.named(parts)} with the prompts, use --template."
    yield from rows.notes
