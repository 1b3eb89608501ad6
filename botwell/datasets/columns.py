"""What each column of a prompts file is for, by the names that data sets and other tools give them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from botwell.datasets.rows import Bare, Entry, Rows, as_text, field_name, is_filled, is_texts, unpacked
from botwell.errors import InputError, did_you_mean
from botwell.loose_json import dig
from botwell.wording import excerpt

PLACEHOLDER = re.compile(r"\{\{([^{}\n]*)\}\}")

# These hold the whole task, so nothing is joined to them.
_WHOLE = ("prompt", "messages")
_ASKING = ("input", "inputs", "user input", "problem", "problem statement", "question", "query", "turns")
_CHATS = ("conversation", "conversations", "contents")
MATERIAL = (
    *("context", "contexts", "retrieved contexts", "retrieval context", "background", "passage", "paragraph"),
    *("article", "document", "documents", "story", "table", "schema", "text"),
)
# In the order in which they are joined.
_PARTS = ("instruction", *MATERIAL, *_CHATS, *_ASKING, "starter code")
# Beside a better name, these mean something else.
_LAST_RESORT = (
    *("user prompt", "user message", "prompt text", "question text", "prompts", "questions", "instructions"),
    "task",
)
_SYSTEMS = ("system", "system message", "system instruction", "systeminstruction", "instructions")
CHOICE_NAMES = ("choices", "options", "answer choices")
_OPTION = re.compile(r"(?:(?:option|choice|answer) ?)?([a-j])|(?:option|choice) ?(\d\d?)")
_MEDIA = re.compile(r"(?:\w+ )?(?:image|img|picture|photo|audio|video)s?(?: ?\d+| url| path| file| base64)?")

_REFERENCES = (
    *("reference", "references", "ideal", "ideal answer", "target", "targets", "expected", "expected output"),
    *("expected answer", "expected response", "ground truth", "ground truths", "gold", "gold answer"),
    *("best answer", "correct answer", "correct answers", "preferred output", "canonical solution"),
)
# Right answers in a data set, but somebody's own in a file that says who wrote them.
_REPLIES = ("answer", "answers", "answerkey", "answer key", "final answer", "solution", "completion")
_VAGUE_REPLIES = ("output", "response")
_IDS = ("question id", "prompt id", "task id", "custom id", "unique id", "uid", "qid")

PROMPT_NAMES = (*_WHOLE, "instruction", *_ASKING, *_CHATS, *_LAST_RESORT)
ID_NAMES = (*_IDS, "id")
KNOWN_NAMES = frozenset(
    (*PROMPT_NAMES, *_PARTS, *CHOICE_NAMES, *_REFERENCES, *_REPLIES, *_VAGUE_REPLIES, *ID_NAMES)
) | {"system", "category", "check"}


@dataclass(frozen=True)
class Columns:
    task: tuple[str, ...]  # the prompt, its parts, or what a template names
    whole: bool  # the first of `task` that a row fills is all of its prompt
    choices: tuple[str, ...]  # one column with a list, or a column for each
    system: str | None
    reference: str | None
    counted_from: int | None  # where the references are places among the choices
    id: str | None
    writer: str | None
    template: str | None

    @property
    def used(self) -> set[str | None]:
        labels = {self.id, self.writer, "category", "check"}
        return {*self.task, *self.choices, self.system, self.reference, *labels}


def placeholders(template: str) -> dict[str, str]:
    """The columns that a template names, each with its spelling there."""
    return {field_name(name): name.strip() for name in PLACEHOLDER.findall(template)}


def find_columns(rows: Rows, template: str | None = None) -> Columns:
    whole = _whole(rows) if template is None else ()
    in_parts = template is None and not whole
    task = whole or (_parts(rows) if template is None else _template_columns(rows, template))
    choices = _choice_columns(rows) if in_parts else ()
    replies = _REPLIES if "prompt" in whole else _REPLIES + _VAGUE_REPLIES
    keys = (*_REFERENCES, *(() if "author" in rows.filled else replies), "assert")
    reference = rows.first(["reference"]) or rows.first(keys, but=task)
    columns = Columns(
        task,
        bool(whole),
        choices,
        rows.first(_SYSTEMS if in_parts else ["system"], but=task),
        reference,
        _counted_from(rows, choices, reference),
        _id_column(rows),
        "written by" if rows.titles.get("written by") == "written_by" else None,  # as a run spells it
        template,
    )
    if in_parts:
        _refuse_partial_tasks(rows, columns)
    return columns


def _id_column(rows: Rows) -> str | None:
    """Under another name than `id`, a column serves only where it tells all the rows apart."""
    distinct = (
        name for name in _IDS if len({as_text(row[name]) for row in rows.entries} - {""}) == len(rows.entries)
    )
    return rows.first(["id", *distinct])


def media_columns(rows: Rows) -> list[str]:
    return [name for name in rows.filled if _MEDIA.fullmatch(name) and not name.startswith(("has ", "num "))]


def _whole(rows: Rows) -> tuple[str, ...]:
    if all(is_filled(row["prompt"]) for row in rows.entries):
        return ("prompt",)
    return tuple(name for name in _WHOLE if name in rows.titles)


def _parts(rows: Rows) -> tuple[str, ...]:
    asking = rows.first(PROMPT_NAMES) or next((name for name in PROMPT_NAMES if name in rows.titles), None)
    if asking is None:
        raise InputError(
            f"{rows.source} has no column called 'prompt', 'question', 'input' or 'instruction'. {rows.found} "
            "Put 'prompt' above the prompts, or build them from the columns with --template."
        )
    parts = [name for name in _PARTS if name in rows.filled]
    # Data sets for training add a `text` that repeats the whole row, with its answer.
    if "text" in parts and all(as_text(row[asking]).strip() in as_text(row["text"]) for row in rows.entries):
        parts.remove("text")
    return tuple(dict.fromkeys([*parts, asking]))


def _refuse_partial_tasks(rows: Rows, columns: Columns) -> None:
    if media := media_columns(rows):
        raise InputError(
            f"{rows.source} has images or sound in {rows.named(media)}, but only text can be sent. "
            f"{rows.found} Remove the rows that need them, or the column if none does."
        )
    if any(name in rows.task_columns - columns.used for name in rows.filled):
        raise InputError(
            f"{rows.source} spreads each task over {rows.named(sorted(rows.task_columns))}. Save the prompt "
            "in a file, with {{column}} for each value, and name that with --template."
        )


def _template_columns(rows: Rows, template: str) -> tuple[str, ...]:
    names = placeholders(template)
    if not names:
        raise InputError(
            "The template has no {{column}}, so every prompt would be the same. Write a column's name in "
            f"double braces to fill it from {rows.source}. {rows.found}"
        )
    for name, typed in names.items():
        if name not in rows.titles:
            raise InputError(
                f"The template names {excerpt(typed)}, which is no column of {rows.source}."
                f"{did_you_mean(typed, rows.titles.values())} {rows.found}"
            )
    return tuple(names)


def _choice_columns(rows: Rows) -> tuple[str, ...]:
    """One column with a list, or a column for each option."""
    if in_one := rows.first(CHOICE_NAMES):
        return (in_one,)
    options = tuple(name for name in rows.filled if _OPTION.fullmatch(name))
    return options if len(options) > 1 else ()


def choices_text(entry: Entry, columns: Sequence[str]) -> str:
    if len(columns) != 1:
        options = {_OPTION.sub(r"\1\2", name).upper(): entry[name] for name in columns}
    elif not (options := _labelled(entry[columns[0]])):
        return as_text(entry[columns[0]]).strip()
    return "\n".join(f"{key}. {as_text(text).strip()}" for key, text in options.items() if is_filled(text))


def _counted_from(rows: Rows, columns: Sequence[str], reference: str | None) -> int | None:
    """0 or 1 where the right answers are places in a list of choices, as in MMLU."""
    if len(columns) != 1:
        return None
    pairs = [(row[reference], _listed(row[columns[0]])) for row in rows.entries if is_filled(row[reference])]
    if all(_is_among(answer, choices) for answer, choices in pairs):
        return None
    for first in 0, 1:
        if all(answer in [str(first + at) for at in range(len(choices))] for answer, choices in pairs):
            return first
    return None


def letter(at: int) -> str:
    return chr(ord("A") + at) if at < 26 else str(at + 1)


def _is_among(answer: Any, choices: list[str]) -> bool:
    """The number 2 is a place, even where the text "2" is one of the choices."""
    return answer in [each for each in choices if isinstance(each, Bare) or not isinstance(answer, Bare)]


def _labelled(cell: Any) -> dict[str, Any]:
    value = unpacked(cell)
    labels, texts = dig(value, "label"), dig(value, "text")
    if is_texts(labels) and is_texts(texts) and len(labels) == len(texts):  # ARC
        return dict(zip(labels, texts, strict=True))
    if isinstance(value, dict) and is_texts(list(value.values())):
        return value
    return {letter(at): choice for at, choice in enumerate(_listed(cell))}


def _listed(cell: Any) -> list[str]:
    """NumPy prints a list without commas, which Python reads as a list of one text."""
    choices = unpacked(cell)
    return choices if is_texts(choices) and len(choices) > 1 else []
