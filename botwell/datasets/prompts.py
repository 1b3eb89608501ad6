"""The user's own prompts as questions, with an account of how they were read."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from botwell.datasets.columns import KNOWN_NAMES, PROMPT_NAMES, find_columns, placeholders
from botwell.datasets.description import describe
from botwell.datasets.references import reference_text, right_answers
from botwell.datasets.row_files import Wanted, read_rows
from botwell.datasets.rows import Rows, rows_of_list
from botwell.datasets.tasks import read_task
from botwell.datasets.text import MEGABYTE, read_text
from botwell.errors import InputError
from botwell.grading.checks import parse_check
from botwell.record import Check, Question
from botwell.wording import excerpt

MAX_BYTES = 20 * MEGABYTE
MAX_PROMPTS = 10_000
MAX_CHARACTERS = 500_000  # of one prompt, with its system message and reference
MAX_SCHEMA_BYTES = 100_000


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
    """From texts, dicts of columns or lists of messages."""
    return prompts_in(rows_of_list(rows), template, CheckReader(check))


def prompts_in(
    rows: Rows, template: str | None, read_check: CheckReader, *, with_answers: bool = False
) -> PromptFile:
    """`with_answers`, a chat's last turn is somebody's answer and no reference."""
    if not rows.entries:
        raise InputError(
            f"{rows.source} holds no prompts. Add at least one, below a header such as 'prompt'."
        )
    if len(rows.entries) > MAX_PROMPTS:
        raise InputError(f"{rows.source} has more than the limit of {MAX_PROMPTS:,} prompts. Split it.")
    columns = find_columns(rows, template)
    questions: dict[str, Question] = {}
    categories: dict[str, str] = {}  # in any letter case, as each is first spelt
    tasks = []
    for position, entry in enumerate(rows.entries, 1):
        task = read_task(entry, columns)
        answers = right_answers(
            entry, columns.reference, by_turn=task.turns > 0, counted_from=columns.counted_from
        )
        if task.reply and not answers and not with_answers:
            answers = [task.reply]
        reference = reference_text(answers)
        if len(reference) + sum(len(message.content) for message in task.messages) > MAX_CHARACTERS:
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
            task.messages,
            reference or None,
            categories.setdefault(category.casefold(), category) or None,
            check=read_check(entry.place, entry.text("check"), answers),
            written_by=entry.text(columns.writer) or None,
        )
        tasks.append(task)
    found = tuple(questions.values())
    return PromptFile(found, describe(rows, columns, tasks, found))
