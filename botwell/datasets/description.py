"""What a run says, before it spends, about how it read the prompts."""

from collections.abc import Iterator, Sequence

from botwell.datasets.choices import CHOICE_NAMES
from botwell.datasets.columns import MATERIAL, Columns, media_columns
from botwell.datasets.rows import Rows
from botwell.datasets.tasks import Task
from botwell.datasets.values import is_filled
from botwell.record import Question
from botwell.wording import counted


def describe(rows: Rows, columns: Columns, tasks: Sequence[Task], questions: Sequence[Question]) -> str:
    checks = sum(question.check is not None for question in questions)
    sentences = [
        _prompts(rows, columns),
        _references(rows, columns, tasks, questions),
        f"{counted(checks, 'check')}." if checks else "",
        *_omissions(rows, columns, tasks),
        *rows.notes,
    ]
    return " ".join(filter(None, sentences))


def _prompts(rows: Rows, columns: Columns) -> str:
    names = rows.named([*columns.task, *columns.choices])
    origin = rows.layout or f"from {names}"
    if columns.template is not None:
        gaps = sum(not all(is_filled(entry[name]) for name in columns.task) for entry in rows.entries)
        origin = f"from the template, filled with {names}"
        origin += f" ({gaps:,} with an empty cell)" if gaps else ""
    system = f", with system messages from {rows.named([columns.system])}" if columns.system else ""
    return f"{rows.source}: {counted(len(rows.entries), 'prompt')}, {origin}{system}."


def _references(rows: Rows, columns: Columns, tasks: Sequence[Task], questions: Sequence[Question]) -> str:
    origins = [rows.named([columns.reference])] if columns.reference else []
    if columns.counted_from is not None:
        origins[0] += f", which counts the choices from {columns.counted_from}"
    if any(task.reply == question.reference for task, question in zip(tasks, questions, strict=True)):
        origins.append("the assistant's last turn")
    number = sum(question.reference is not None for question in questions)
    return f"{counted(number, 'reference')}, from {' or '.join(origins)}." if number else "No references."


def _omissions(rows: Rows, columns: Columns, tasks: Sequence[Task]) -> Iterator[str]:
    if any(task.turns > 1 for task in tasks):
        yield "Each is the first turn only."
    yield from rows.unused(columns.used)
    if set(media_columns(rows)) - columns.used:
        yield "Images and sound are not sent."
    parts = [name for name in rows.filled if name in (*MATERIAL, *CHOICE_NAMES, "input")]
    if columns.whole and parts:
        yield f"To send {rows.named(parts)} with the prompts, use --template."
