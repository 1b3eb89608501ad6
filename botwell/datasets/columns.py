"""What each column of a prompts file is for, by the names that data sets and other tools give them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from botwell.datasets.attachments import is_local, is_remote, sources_in
from botwell.datasets.choices import CHOICE_NAMES, COUNTED_NAMES, Choices, find_choices, options
from botwell.datasets.promptfoo import assertion_columns
from botwell.datasets.rows import PLACEHOLDER, Entry, Rows, as_text, field_name, is_filled
from botwell.datasets.tools import holds_tools
from botwell.errors import InputError, did_you_mean
from botwell.wording import excerpt

# These hold the whole task, so nothing is joined to them.
_WHOLE = ("prompt", "messages")
_ASKING = ("input", "inputs", "user input", "problem", "problem statement", "question", "query", "turns")
_CHATS = ("conversation", "conversations", "contents")
_MATERIAL = (
    *("context", "contexts", "retrieved contexts", "retrieval context", "background", "passage", "paragraph"),
    *("article", "document", "documents", "story", "table", "schema", "body", "text"),
)
# In the order in which they are joined.
_PARTS = ("instruction", *_MATERIAL, *_CHATS, *_ASKING, "starter code")
# Beside a better name, these mean something else.
_LAST_RESORT = (
    *("user prompt", "user message", "prompt text", "question text", "prompts", "questions", "instructions"),
    "task",
)
_SYSTEMS = ("system", "system message", "system instruction", "systeminstruction", "instructions")
_MEDIA = re.compile(r"(?:\w+ )?(?:image|img|picture|photo|audio|video)s?(?: ?\d+| url| path| file| base64)?")

# Never joined unasked, but a task that has them is likely to need them.
_NEEDED = re.compile(
    r"(?:\w+ )?(?:tool|function|code|premise|hypothesis|sentence|scenario|snippet|transcript|history|ending|prefix"
    r"|suffix|pdf|attachment|option|choice)s?(?: ?\d+)?|[a-j]"
)
# Long texts under these names are about a task or its answer, and no part of it.
_ABOUT = re.compile(
    r"answer|solution|explanation|rationale|reason|cot|output|response|completion|pred|chosen|rejected|reference"
    r"|expected|rubric|criteria|feedback|note|comment|description|meta|source|url|link|test|id$|hash"
)
_LONG_TEXT = 60  # characters

REFERENCES = (
    *COUNTED_NAMES,
    *("reference", "references", "ideal", "ideal answer", "target", "targets", "expected", "expected output"),
    *("expected answer", "expected response", "ground truth", "ground truths", "gold", "gold answer"),
    *("best answer", "correct answer", "correct answers", "preferred output", "canonical solution"),
)
# Right answers in a data set, but somebody's own in a file that says who wrote them.
_REPLIES = ("answer", "answers", "answerkey", "answer key", "final answer", "solution", "completion")
_VAGUE_REPLIES = ("output", "response")
_IDS = ("question id", "prompt id", "task id", "custom id", "unique id", "uid", "qid")
_TRIALS = ("trial", "epoch")  # tell apart the rows that repeat one task
_TOOLS = ("tools", "functions", "function")

ATTACHMENT_NAMES = ("image", "images", "pdf")
SIMULATED_USER = "simulated user"
GRADING_NOTES = "grading notes"  # a plain `notes` is a data set's own remarks
PROMPT_NAMES = (*_WHOLE, "instruction", *_ASKING, *_CHATS, *_LAST_RESORT)
ID_NAMES = (*_IDS, "id")
KNOWN_NAMES = frozenset(
    (*PROMPT_NAMES, *_PARTS, *CHOICE_NAMES, *REFERENCES, *_REPLIES, *_VAGUE_REPLIES, *ID_NAMES)
) | {"system", "category", "check", "__expected", GRADING_NOTES, SIMULATED_USER}


@dataclass(frozen=True)
class Columns:
    task: tuple[str, ...]  # the prompt, its parts, or what a template names
    whole: bool  # the first of `task` that a row fills is all of its prompt
    choices: Choices
    system: str | None
    reference: str | None
    assertions: tuple[str, ...]
    id: str | None
    writer: str | None
    template: str | None
    trial: str | None
    tools: str | None
    simulated_user: str | None
    attachments: tuple[str, ...]
    attached_by_name: tuple[str, ...]  # the user named these, so their files may lie anywhere

    @property
    def used(self) -> set[str | None]:
        labels = {self.id, self.writer, "category", "check", GRADING_NOTES, self.trial}
        sent = {*self.task, *self.choices, self.system, self.tools, self.simulated_user, *self.attachments}
        return {*sent, self.reference, *self.assertions, *labels}


def placeholders(template: str) -> dict[str, str]:
    """The columns that a template names, each with its spelling there."""
    return {field_name(name): name.strip() for name in PLACEHOLDER.findall(template)}


def find_columns(
    rows: Rows, template: str | None = None, attach: Sequence[str] = (), folder: Path = Path()
) -> Columns:
    """`attach` names columns of files, whose paths start from `folder`."""
    named = tuple(_column(rows, typed, "--attach") for typed in attach)
    attachments = tuple(
        name
        for name in rows.filled
        if name in named or (name in ATTACHMENT_NAMES and _has_files(rows, name, folder))
    )
    if template is None:
        # A column of files is no text to join, even if it is called `document`.
        titles = {name: title for name, title in rows.titles.items() if name not in attachments}
        rows = replace(rows, titles=titles)
        whole = _whole(rows)
        task = whole or _parts(rows)
    else:
        whole = ()
        has_more = bool(attachments) or SIMULATED_USER in rows.filled
        task = _template_columns(rows, template, needs_one=not has_more)
    in_parts = template is None and not whole
    tools = (name for name in _TOOLS if any(map(holds_tools, rows.column(name))))
    ids = _id_column(rows)
    has_repeats = ids and len(set(map(as_text, rows.column(ids)))) < len(rows.entries)
    choices = {} if whole else find_choices(rows, template)
    if template is not None and not choices.keys() <= set(task):
        choices = {}
    columns = Columns(
        task=task,
        whole=bool(whole),
        choices=choices,
        system=rows.first(_SYSTEMS if in_parts else ["system"], but=task),
        reference=_reference_column(rows, (*task, *attachments), is_prompt="prompt" in whole),
        assertions=assertion_columns(rows),
        id=ids,
        writer="written by" if rows.titles.get("written by") == "written_by" else None,  # as a run spells it
        template=template,
        trial=trial_column(rows) if has_repeats else None,
        tools=rows.first(tools, but=task),
        simulated_user=rows.first([SIMULATED_USER], but=task),
        attachments=attachments,
        attached_by_name=named,
    )
    if in_parts:
        _refuse_partial_tasks(rows, columns)
    return columns


def trial_column(rows: Rows) -> str | None:
    return rows.first(_TRIALS)


def with_trial(name: str, entry: Entry, column: str | None) -> str:
    return f"{name}-{column}-{entry.text(column)}" if entry.text(column) else name


def _has_files(rows: Rows, column: str, folder: Path) -> bool:
    return any(is_local(source, folder) for cell in rows.column(column) for source in sources_in(cell))


def is_remote_column(rows: Rows, column: str) -> bool:
    return all(is_remote(source) for cell in rows.column(column) for source in sources_in(cell))


def unsent_parts(rows: Rows, columns: Columns, prompts: Sequence[str]) -> list[str]:
    """The unused columns that look like part of the task, by their names or by what they hold."""
    named = {*_PARTS, *PROMPT_NAMES, *_SYSTEMS, *CHOICE_NAMES, *media_columns(rows)}

    def is_unsent(name: str) -> bool:
        pairs = [pair for pair in zip(rows.entries, prompts, strict=True) if is_filled(pair[0][name])]
        if all(_is_sent(entry, name, prompt) for entry, prompt in pairs):
            return False
        if name in named or _NEEDED.fullmatch(name):
            return True
        mention = re.compile(rf"\b(?:the|this|these|following|above) {re.escape(name)}\b", re.IGNORECASE)
        is_mentioned = 2 * sum(bool(mention.search(prompt)) for _, prompt in pairs) > len(pairs)
        is_long = sum(len(as_text(entry[name])) for entry, _ in pairs) >= _LONG_TEXT * len(pairs)
        return (is_mentioned or is_long) and not _ABOUT.search(name)

    return [name for name in rows.filled if name not in columns.used and is_unsent(name)]


def _is_sent(entry: Entry, name: str, prompt: str) -> bool:
    """Many files keep the parts that their prompts were built from, or repeat the whole row as `text`."""
    parts = options(entry, {name: ""}).values() or [entry[name]]
    is_repeat = name == "text" and prompt.partition("\n")[0] in as_text(entry[name])
    return is_repeat or all(as_text(part).strip() in prompt for part in parts)


def _reference_column(rows: Rows, sent: Sequence[str], *, is_prompt: bool) -> str | None:
    """`is_prompt` says that a column called `prompt` holds the tasks."""
    replies = _REPLIES if is_prompt else _REPLIES + _VAGUE_REPLIES
    names = REFERENCES if "author" in rows.filled else REFERENCES + replies
    # Where no tool is to be called, the right answers are all empty.
    empty = (name for name in REFERENCES if any(cell in ([], {}) for cell in rows.column(name)))
    return rows.first(["reference"]) or rows.first(names, but=sent) or next(empty, None)


def _id_column(rows: Rows) -> str | None:
    """Under another name than `id`, a column serves only where it tells all the rows apart."""
    distinct = (
        name for name in _IDS if len(set(map(as_text, rows.column(name))) - {""}) == len(rows.entries)
    )
    return rows.first(["id", *distinct])


def media_columns(rows: Rows) -> list[str]:
    return [name for name in rows.filled if _MEDIA.fullmatch(name) and not name.startswith(("has ", "num "))]


def _whole(rows: Rows) -> tuple[str, ...]:
    if all(map(is_filled, rows.column("prompt"))):
        return ("prompt",)
    return tuple(name for name in _WHOLE if name in rows.titles)


def _parts(rows: Rows) -> tuple[str, ...]:
    asking = rows.first(PROMPT_NAMES) or next((name for name in PROMPT_NAMES if name in rows.titles), None)
    if asking is None and SIMULATED_USER in rows.filled:
        return ()
    if asking is None:
        raise InputError(
            f"{rows.source} has no column called 'prompt', 'question', 'input' or 'instruction'. {rows.found} "
            "Put 'prompt' above the prompts, or build them from the columns with --template."
        )
    parts = [name for name in _PARTS if name in rows.filled]
    # Data sets for training add a `text` that repeats the whole row, with its answer.
    repeats = (as_text(entry[asking]).strip() in as_text(entry["text"]) for entry in rows.entries)
    if "text" in parts and all(repeats):
        parts.remove("text")
    return tuple(dict.fromkeys([*parts, asking]))


def _refuse_partial_tasks(rows: Rows, columns: Columns) -> None:
    if media := [name for name in media_columns(rows) if not is_remote_column(rows, name)]:
        raise InputError(
            f"{rows.source} has images or sound in {rows.named(media)}, which would not be sent. {rows.found} "
            "Name a column of images or PDFs with --attach. Else remove the rows that need it, or the column."
        )
    if any(name in rows.task_columns - columns.used for name in rows.filled):
        raise InputError(
            f"{rows.source} spreads each task over {rows.named(sorted(rows.task_columns))}. Save the prompt "
            "in a file, with {{column}} for each value, and name that with --template."
        )


def _template_columns(rows: Rows, template: str, *, needs_one: bool) -> tuple[str, ...]:
    names = placeholders(template)
    if needs_one and not names:
        raise InputError(
            "The template has no {{column}}, so every prompt would be the same. Write a column's name in "
            f"double braces to fill it from {rows.source}, or name a column of files with --attach. {rows.found}"
        )
    return tuple(_column(rows, typed, "The template") for typed in names.values())


def _column(rows: Rows, typed: str, named_by: str) -> str:
    if field_name(typed) not in rows.titles:
        raise InputError(
            f"{named_by} names {excerpt(typed)}, which is no column of {rows.source}."
            f"{did_you_mean(typed, rows.titles.values())} {rows.found}"
        )
    return field_name(typed)
