"""The table of column names, and what each column of a file is for. `--column` settles what the table cannot."""

import shlex
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from botwell.datasets import logs
from botwell.datasets.attachments import is_local, is_remote, sources_in
from botwell.datasets.checks import checked_columns
from botwell.datasets.choices import CHOICE_NAMES, COUNTED_NAMES, Choices, find_choices
from botwell.datasets.files import ReadOptions
from botwell.datasets.promptfoo import assertion_columns
from botwell.datasets.rows import (
    OUTPUTS,
    PLACEHOLDER,
    Entry,
    Rows,
    as_text,
    field_name,
    filled_texts,
    is_filled,
    unpacked,
)
from botwell.datasets.tools import holds_tools
from botwell.errors import InputError, did_you_mean
from botwell.wording import excerpt

_WHOLE = ("prompt", "messages")  # nothing is joined to these
_REPLIES = ("output", "response")

# Each role has groups of names. The first group that a file has counts, and two columns of one group are refused.
NAMES: dict[str, tuple[tuple[str, ...], ...]] = {
    "prompt": (
        _WHOLE,
        (
            *("question", "input", "inputs", "query", "problem", "problem statement", "user input", "turns"),
            *("conversation", "conversations", "contents"),
        ),
        ("instruction",),
        (
            "user prompt",
            "user message",
            "prompt text",
            "question text",
            "prompts",
            "questions",
            "instructions",
            "task",
        ),
    ),
    "reference": (
        ("reference",),
        (
            *COUNTED_NAMES,
            *(
                "references",
                "ideal",
                "ideal answer",
                "target",
                "targets",
                "expected",
                "expected output",
                "expectedoutput",
            ),
            *("expected answer", "expected response", "ground truth", "ground truths", "gold", "gold answer"),
            *("best answer", "correct answer", "preferred output", "canonical solution"),
        ),
        ("answer", "answers", "answerkey", "answer key", "final answer", "correct answers"),
        ("solution", "completion", *_REPLIES),
    ),
    "answer": (
        (
            *("model output", "model outputs", "model response", "model responses", "actual output"),
            *("generated answer", "generated text", "generation"),
        ),
        ("prediction", "predictions", "predicted answer", "pred"),
        ("answer", "reply", "completion", "model answer", *_REPLIES),
        ("result",),
    ),
    "id": (("id",), ("question id", "prompt id", "task id", "custom id", "unique id", "uid", "qid")),
    "system": (("system", "system message", "system instruction", "systeminstruction"),),
    "category": (("category",),),
}
CONTEXTS = ("contexts", "retrieved contexts", "retrieval context", "context")
# These are joined before the question, in this order.
MATERIAL = (
    *("instruction", *CONTEXTS, "background", "passage", "paragraph", "article", "document", "documents"),
    *("story", "table", "schema", "body"),
)
# These are never joined unasked, but a task that has them seems to need them.
NEEDED = (
    *("text", "code", "snippet", "premise", "hypothesis", "sentence", "scenario", "transcript", "history"),
    *("chat history", "endings"),
)
_STARTER = "starter code"  # it is joined after the question
_MEDIA = ("image", "img", "picture", "photo", "pdf", "attachment", "audio", "video")
_POINTERS = ("following {}", "attached {}", "this {}", "{} below", "{} above")

ATTACHMENT_NAMES = ("image", "images", "pdf")
SIMULATED_USER = "simulated user"
GRADING_NOTES = "grading notes"  # a plain `notes` is a data set's own remarks


def names_of(role: str) -> tuple[str, ...]:
    return tuple(name for group in NAMES[role] for name in group)


PROMPT_NAMES, ID_NAMES = names_of("prompt"), names_of("id")
KNOWN_NAMES = frozenset(
    (
        *(name for role in NAMES for name in names_of(role)),
        *MATERIAL,
        *CHOICE_NAMES,
        "text",
        "author",
        "check",
    )
) | {"__expected", GRADING_NOTES, SIMULATED_USER}


@dataclass(frozen=True)
class Columns:
    task: tuple[str, ...]  # the prompt, its parts, or what a template names
    asking: tuple[str, ...]  # those of them that hold the question, or a conversation
    whole: bool  # the first of `task` that a row fills is all of its prompt
    choices: Choices
    system: str | None
    reference: str | None
    assertions: tuple[str, ...]
    id: str | None
    category: str | None
    template: str | None
    trial: str | None
    tools: str | None
    simulated_user: str | None
    attachments: tuple[str, ...]
    attached_by_name: tuple[str, ...]  # the user named these, so their files may lie anywhere
    checked: tuple[str, ...]  # the run's checks read these

    @property
    def sent(self) -> set[str | None]:
        return {*self.task, *self.choices, self.system, self.tools, self.simulated_user, *self.attachments}

    @property
    def used(self) -> set[str | None]:
        labels = {self.id, self.category, self.trial, "written by", "check", GRADING_NOTES, *self.checked}
        return {*self.sent, "tool choice", "response format", self.reference, *self.assertions, *labels}


def placeholders(template: str) -> dict[str, str]:
    """Returns the columns that a template names, each with its spelling there."""
    return {field_name(name): name.strip() for name in PLACEHOLDER.findall(template)}


def named_columns(rows: Rows, given: ReadOptions, role: str) -> tuple[str, ...] | None:
    """Returns the columns that `--column` gives a role: none after `ROLE=`, and None where it does not say."""
    titles = [title for named, title in given.columns if named == role]
    if any(entry.is_call for entry in rows.entries):  # its request and its reply have been read already
        titles = [title for title in titles if title not in (*logs.REQUESTS, *logs.REPLIES, "contents")]
    if role == "id" and given.beside_answers:
        titles = [title for title in titles if field_name(title) in rows.titles]
    if len(titles) > 1 and role != "prompt":
        raise InputError(f"--column gives the {role} twice. Keep one.")
    return tuple(_column(rows, title, "--column") for title in titles if title) if titles else None


def column_for(rows: Rows, given: ReadOptions, role: str, groups: Iterable[Sequence[str]]) -> str | None:
    """Returns the column that the user named for a role, or else the one of the first group that the file has."""
    if (named := named_columns(rows, given, role)) is not None:
        return next(iter(named), None)
    return next(iter(_first_group(rows, given, role, groups, by_row=False)), None)


def _first_group(
    rows: Rows, given: ReadOptions, role: str, groups: Iterable[Sequence[str]], *, by_row: bool
) -> list[str]:
    """With `by_row`, columns may share a role where no row fills two of them."""
    taken = {field_name(title) for _, title in given.columns}
    for group in groups:
        if found := [name for name in group if name in rows.filled and name not in taken]:
            cells = ({as_text(entry[name]).strip() for name in found} for entry in rows.entries)
            if len(found) > 1 and any(len(texts - {""} if by_row else texts) > 1 for texts in cells):
                raise ambiguous(rows, role, found)
            return found
    return []


def ambiguous(rows: Rows, role: str, names: Sequence[str]) -> InputError:
    flags = " or ".join(_flag(rows, role, [name]) for name in names)
    return InputError(
        f"{rows.source} could have its {role} in any of {rows.named(names)}. Say which, with {flags}."
    )


def _flag(rows: Rows, role: str, names: Iterable[str]) -> str:
    return "--column " + " ".join(shlex.quote(f"{role}={rows.titles[name]}") for name in names)


def output_columns(rows: Rows) -> list[tuple[str, ...]]:
    """Returns groups of names for what a row keeps under `outputs`: first the usual names, then any."""
    usual = (f"{OUTPUTS} {name}" for name in (*names_of("reference"), *names_of("answer")))
    return [tuple(dict.fromkeys(usual)), tuple(name for name in rows.filled if name.split(" ")[0] == OUTPUTS)]


def find_columns(rows: Rows, given: ReadOptions, folder: Path = Path()) -> Columns:
    """The paths of attachments start from `folder`."""
    named = tuple(_column(rows, typed, "--attach") for typed in given.attach)
    attachments = tuple(
        name
        for name in rows.filled
        if name in named or (name in ATTACHMENT_NAMES and _has_files(rows, name, folder))
    )
    simulated_user = rows.first([SIMULATED_USER])
    if given.template is None:
        task, asking = _task_columns(rows.without(attachments), given)
    else:
        task = asking = _template_columns(rows, given.template, needs_one=not (attachments or simulated_user))
    is_joined = given.template is not None or len(named_columns(rows, given, "prompt") or ()) > 1
    whole = not is_joined and bool(task) and task[0] in _WHOLE
    choices = {} if whole else find_choices(rows, given.template)
    if given.template is not None and not choices.keys() <= set(task):
        choices = {}
    others = rows.without([*task, *attachments])
    ids = _id_column(rows, given)
    has_repeats = ids and len(set(map(as_text, rows.column(ids)))) < len(rows.entries)
    systems = [*NAMES["system"], ("instructions",) if given.template is None and not whole else ()]
    columns = Columns(
        task=task,
        asking=asking,
        whole=whole,
        choices=choices,
        system=column_for(rows if named_columns(rows, given, "system") else others, given, "system", systems),
        reference=_reference_column(rows, others, given, is_prompt=whole and "prompt" in task),
        assertions=assertion_columns(rows),
        id=ids,
        category=column_for(rows, given, "category", NAMES["category"]),
        template=given.template,
        trial=trial_column(rows) if has_repeats else None,
        tools=others.first(
            name for name in ("tools", "functions", "function") if any(map(holds_tools, rows.column(name)))
        ),
        simulated_user=others.first([SIMULATED_USER]),
        attachments=attachments,
        attached_by_name=named,
        checked=checked_columns(given.checks),
    )
    _refuse_sent_keys(rows, given, columns)
    return columns


def _task_columns(rows: Rows, given: ReadOptions) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Returns the parts of the task in order, and those of them that hold its question."""
    if named := named_columns(rows, given, "prompt"):
        return named, named
    # MBPP, which has tests for each task, calls its tasks `text`.
    groups = [*NAMES["prompt"], ("text",) if "test list" in rows.filled else ()]
    asking = tuple(_first_group(rows, given, "prompt", groups, by_row=True))
    if asking == ("messages",) and "input" in rows.filled and any(entry.is_call for entry in rows.entries):
        asking += ("input",)  # a log's rows without a reply or a setting are read as they are
    asking = (
        asking or tuple(name for name in PROMPT_NAMES if name in rows.titles and name not in rows.filled)[:1]
    )
    if not asking and SIMULATED_USER not in rows.filled:
        raise InputError(
            f"{rows.source} has no column called 'prompt', 'question', 'input' or 'instruction'. {rows.found} "
            "Name the prompts' column with --column prompt=NAME, or build them from several with --template."
        )
    if not asking or asking[0] in _WHOLE:
        return asking, asking
    taken = {field_name(title) for _, title in given.columns}
    parts = [
        name
        for name in (*MATERIAL, *asking, _STARTER)
        if name in asking or (name in rows.filled and name not in taken)
    ]
    return tuple(dict.fromkeys(parts)), (*asking, "instruction")


def _reference_column(rows: Rows, unsent: Rows, given: ReadOptions, *, is_prompt: bool) -> str | None:
    """Beside a column called `prompt`, an output is taken to be some model's. So is an author's answer."""
    if (named := named_columns(rows, given, "reference")) is not None:
        return next(iter(named), None)
    groups = [*NAMES["reference"][:2]]
    if "author" not in rows.filled:
        groups += [
            tuple(name for name in group if not (is_prompt and name in _REPLIES))
            for group in NAMES["reference"][2:]
        ]
        groups += [*output_columns(unsent), ("code",) if "test list" in rows.filled else ()]
    # Where no tool is to be called, the right answers are all empty.
    empty = (
        name for group in groups[:2] for name in group if any(cell in ([], {}) for cell in rows.column(name))
    )
    return column_for(unsent, given, "reference", groups) or next(empty, None)


def _id_column(rows: Rows, given: ReadOptions) -> str | None:
    """Under another name than `id`, a column serves only where it tells all the rows apart."""
    if (named := named_columns(rows, given, "id")) is not None:
        return next(iter(named), None)
    distinct = (
        name
        for name in ID_NAMES
        if name in rows.filled and len(set(map(as_text, rows.column(name))) - {""}) == len(rows.entries)
    )
    return rows.first(["id", *distinct])


def _refuse_sent_keys(rows: Rows, given: ReadOptions, columns: Columns) -> None:
    keys = {
        columns.reference,
        GRADING_NOTES,
        *(field_name(title) for role, title in given.columns if role == "answer"),
    }
    if named_columns(rows, given, "reference") is None:
        keys.add("reference")
    if sent := [name for name in rows.filled if name in keys and name in columns.sent]:
        raise InputError(
            f"{rows.source}: {rows.named(sent)} is for graders alone, but contestants would be sent it. "
            "Take it out of the prompt, or name another column with --column reference=NAME."
        )


def refuse_partial_tasks(
    rows: Rows, given: ReadOptions, columns: Columns, prompts: Sequence[tuple[Entry, str]], folder: Path
) -> None:
    """Refuses a file in which a column that the task seems to need would go unsent. `prompts` has each row's text."""
    if given.template is not None or named_columns(rows, given, "prompt") or not columns.task:
        return
    taken = {
        *columns.used,
        *(field_name(title) for _, title in given.columns),
        *(CONTEXTS if given.with_answers else ()),
    }
    unused = [name for name in rows.filled if name not in taken]
    as_it_is = _flag(rows, "prompt", columns.task[:1] if columns.whole else columns.task)
    if media := [name for name in unused if _holds_media(rows, name, folder)]:
        raise InputError(
            f"{rows.source} has images or sound in {rows.named(media)}, which would not be sent. Name a column of "
            f"images or PDFs with --attach, and give their paths, since nothing is fetched. "
            f"To go without, use {as_it_is}."
        )
    needed = {*MATERIAL, *NEEDED, *PROMPT_NAMES, *CHOICE_NAMES, *rows.task_columns} - {
        "task",
        "prompts",
        "questions",
    }
    if "assert" in rows.titles:  # promptfoo's `options` are a test's settings
        needed -= {"options"} - rows.task_columns
    if unsent := [name for name in unused if _is_unsent(name, prompts, needed)]:
        with_them = _flag(
            rows, "prompt", sorted([*columns.task, *unsent], key=lambda name: name in columns.asking)
        )
        raise InputError(
            f"{rows.source} has {rows.named(unsent)} beside {rows.named(columns.task)}, which the task seems to need, "
            f"but which would not be sent. To send it, use {with_them}, or --template. To go without, use {as_it_is}."
        )


def _is_unsent(name: str, prompts: Sequence[tuple[Entry, str]], needed: Collection[str]) -> bool:
    filled = [(entry, prompt) for entry, prompt in prompts if is_filled(entry[name])]
    if name.rstrip("0123456789 ") not in needed:
        pointers = [pointer.format(name) for pointer in _POINTERS]
        pointing = (
            not entry.is_call and any(words in prompt[:2000].lower() for words in pointers)
            for entry, prompt in filled
        )
        if 2 * sum(pointing) <= len(filled):
            return False
    return not all(_is_sent(entry, name, prompt) for entry, prompt in filled)


def _is_sent(entry: Entry, name: str, prompt: str) -> bool:
    """Many files keep the parts that their prompts were built from, or repeat the whole row as `text`."""
    held = unpacked(entry[name])
    parts = filled_texts(held.get("text") or list(held.values()) if isinstance(held, dict) else held)
    is_repeat = name == "text" and prompt.partition("\n")[0] in as_text(entry[name])
    return is_repeat or as_text(entry[name]).strip() in prompt or all(part in prompt for part in parts)


def trial_column(rows: Rows) -> str | None:
    """Returns the column that tells apart the rows which repeat one task."""
    return rows.first(["trial", "epoch"])


def with_trial(name: str, entry: Entry, column: str | None) -> str:
    return f"{name}-{column}-{entry.text(column)}" if entry.text(column) else name


def _has_files(rows: Rows, column: str, folder: Path) -> bool:
    return any(is_local(source, folder) for cell in rows.column(column) for source in sources_in(cell))


def _holds_media(rows: Rows, column: str, folder: Path) -> bool:
    kinds = {word.rstrip("0123456789").removesuffix("s") for word in column.split()}.intersection(_MEDIA)
    sources = (source for cell in rows.column(column) for source in sources_in(cell))
    return bool(kinds) and any(
        is_remote(source)
        or is_local(source, folder)
        or source.lower().endswith((".wav", ".mp3", ".flac", ".mp4"))
        for source in sources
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
