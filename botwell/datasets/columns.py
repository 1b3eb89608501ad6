"""The table of column names, and what each column of a file is for. `--column` settles what the table cannot."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from botwell.datasets.attachments import is_remote, names_local_file, sources_in
from botwell.datasets.checks import assertion_columns, checked_columns
from botwell.datasets.rows import Row, Rows, field_name, filled_texts, is_filled, placeholders, unpacked
from botwell.datasets.tools import holds_tools
from botwell.errors import InputError, did_you_mean
from botwell.loose_json import dig
from botwell.wording import excerpt

_WHOLE = ("prompt", "messages")  # Nothing is joined to these.
_REPLIES = ("output", "response")
# These titles for a column of positions among the options say where the count starts.
COUNTED_NAMES = {"answer from 0": 0, "answer from 1": 1}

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
            *("user prompt", "user message", "prompt text", "question text"),
            *("prompts", "questions", "instructions", "task"),
        ),
    ),
    "reference": (
        ("reference",),
        (
            *COUNTED_NAMES,
            *("references", "ideal", "ideal answer", "target", "targets", "expected", "expected output"),
            *("expectedoutput", "expected answer", "expected response", "ground truth", "ground truths"),
            *("gold", "gold answer", "best answer", "correct answer", "preferred output"),
            "canonical solution",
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
CHOICE_NAMES = ("choices", "options", "answer choices")
SIMULATED_USER = "simulated user"
GRADING_NOTES = "grading notes"  # A plain `notes` is a data set's own remarks.

_ATTACHMENT_NAMES = ("image", "images", "pdf")
_MEDIA = ("image", "img", "picture", "photo", "pdf", "attachment", "audio", "video")
_POINTERS = ("following {}", "attached {}", "this {}", "{} below", "{} above")
# These columns are read under their own names alone.
_FIXED_NAMES = ("check", GRADING_NOTES, "written by", "tool choice", "response format", "cost", "latency")
OPTION_NAME = re.compile(r"(?:(?:option|choice|answer) ?)?([a-j])|(?:option|choice) ?(\d\d?)")
_LABEL_IN_TEMPLATE = re.compile(r"\b(\w)[.):\]] *\{\{([^{}\n]*)\}\}")

_NO_PROMPTS = (
    "has no column called 'prompt', 'question', 'input' or 'instruction' that is filled. "
    "Name the prompts' column with --column prompt=NAME, or build them from several with --template."
)
_NO_PLACEHOLDER = (
    "would give the same prompt for every row, since the template has no {{column}}. "
    "Write a column's name in double braces, or name a column of files with --attach."
)


def names_of(role: str) -> tuple[str, ...]:
    return tuple(name for group in NAMES[role] for name in group)


PROMPT_NAMES, ID_NAMES = names_of("prompt"), names_of("id")
# A table's header is known by these.
KNOWN_NAMES = {name for role in NAMES for name in names_of(role)}.union(
    MATERIAL, CHOICE_NAMES, _ATTACHMENT_NAMES, _FIXED_NAMES, ["text", "author", "__expected", SIMULATED_USER]
)


@dataclass(frozen=True)
class Columns:
    task: Sequence[str]  # the prompt, its parts, or what a template names
    asking: Sequence[str]  # those of them that hold the question, or a conversation
    whole: bool  # the first of `task` that a row fills is all of its prompt
    choices: dict[str, str]  # a column for each option, with its label; or one column with them all
    system: str | None
    reference: str | None
    id: str | None
    category: str | None
    trial: str | None  # it tells apart the rows that repeat one task
    tools: str | None
    simulated_user: str | None
    attachments: Sequence[str]

    @property
    def sent(self) -> set[str | None]:
        return {*self.task, *self.choices, self.system, self.tools, self.simulated_user, *self.attachments}

    def used(self, rows: Rows) -> set[str | None]:
        checked = (*checked_columns(rows.options.checks), *assertion_columns(rows.filled))
        return {*self.sent, self.reference, self.id, self.category, self.trial, *_FIXED_NAMES, *checked}


def find_columns(rows: Rows) -> Columns:
    """Gives each role its columns, and refuses a file in which contestants would be sent the right answers."""
    template = rows.options.template
    named = [_column(rows, title, "--attach") for title in rows.options.attach]
    attachments = [name for name in rows.filled if name in named or _has_attachments(rows, name)]
    task, asking = _task_columns(rows.without(attachments if template is None else ()))
    if not (task or SIMULATED_USER in rows.filled or (template is not None and attachments)):
        raise InputError(f"{rows.path} {_NO_PROMPTS if template is None else _NO_PLACEHOLDER} {rows.found}")
    is_joined = template is not None or len(rows.options.titles_for("prompt")) > 1
    whole = not is_joined and dig(task, 0) in _WHOLE
    unsent = rows.without([*task, *attachments])
    ids = _id_column(rows)
    systems = NAMES["system"] if whole or template else (*NAMES["system"], ["instructions"])
    tools = (name for name in ("tools", "functions", "function") if any(map(holds_tools, rows.column(name))))
    # Where no tool is to be called, the right answers are all empty.
    empty = (
        name for name in names_of("reference") if name in unsent.titles and rows.entries[0][name] in ([], {})
    )
    columns = Columns(
        task,
        asking,
        whole,
        choices={} if whole else _choice_columns(rows),
        system=column_for(rows, "system", systems, but=task),
        reference=column_for(rows, "reference", _reference_groups(unsent, task), but=task)
        or next(empty, None),
        id=ids,
        category=column_for(rows, "category", NAMES["category"]),
        trial=rows.first(["trial", "epoch"]) if ids and not _is_distinct(rows, ids) else None,
        tools=unsent.first(tools),
        simulated_user=unsent.first([SIMULATED_USER]),
        attachments=attachments,
    )
    _refuse_sent_references(rows, columns)
    return columns


def _refuse_sent_references(rows: Rows, columns: Columns) -> None:
    keys = {columns.reference, GRADING_NOTES, *map(field_name, rows.options.titles_for("answer"))}
    if not rows.options.titles_for("reference"):
        keys.add("reference")
    if sent := [name for name in rows.filled if name in keys & columns.sent]:
        raise InputError(
            f"{rows.path}: {rows.listed(sent)} is for graders alone, but contestants would be sent it. "
            "Take it out of the prompt, or name another column with --column reference=NAME."
        )


def named_columns(rows: Rows, role: str) -> list[str]:
    """Returns the columns that `--column` gives a role."""
    titles = rows.options.titles_for(role)
    if len(titles) > 1 and role != "prompt":
        raise InputError(f"--column gives the {role} twice. Keep one.")
    return [_column(rows, title, "--column") for title in titles if title]


def column_for(rows: Rows, role: str, groups: Iterable[Sequence[str]], but: Sequence[str] = ()) -> str | None:
    """Returns the column that the user named for a role, or else the one of the first group that the file has."""
    is_named = rows.options.titles_for(role)
    found = named_columns(rows, role) if is_named else _first_group(rows.without(but), role, groups)
    return found[0] if found else None


def _first_group(rows: Rows, role: str, groups: Iterable[Sequence[str]]) -> list[str]:
    """Returns the columns of the first group that the file has, and refuses two that differ.

    Prompts may be spread over several columns, so long as no row has two different ones.
    """
    free = rows.without(rows.options.named).filled
    found = next(filter(None, ([name for name in group if name in free] for group in groups)), [])
    ignored = {""} if role == "prompt" else set()
    if len(found) > 1 and any(len(set(map(row.text, found)) - ignored) > 1 for row in rows.entries):
        raise ambiguous(rows, role, found)
    return found


def ambiguous(rows: Rows, role: str, names: Sequence[str]) -> InputError:
    flags = " or ".join(_flag(rows, role, [name]) for name in names)
    return InputError(
        f"{rows.path} could have its {role} in any of {rows.listed(names)}. Say which, with {flags}."
    )


def _flag(rows: Rows, role: str, names: Iterable[str]) -> str:
    return "--column " + " ".join(shlex.quote(f"{role}={rows.titles[name]}") for name in names)


def _column(rows: Rows, typed: str, named_by: str) -> str:
    if field_name(typed) not in rows.titles:
        raise InputError(
            f"{named_by} names {excerpt(typed)}, which is no column of {rows.path}."
            f"{did_you_mean(typed, rows.titles.values())} {rows.found}"
        )
    return field_name(typed)


def output_groups(rows: Rows) -> list[Sequence[str]]:
    """Returns groups of names for what a row keeps under `outputs`: first the usual names, then any."""
    outputs = [name for name in rows.filled if name.split(" ")[0] == "outputs"]
    usual = names_of("reference") + names_of("answer")
    return [[name for name in outputs if name.removeprefix("outputs ") in usual], outputs]


def with_trial(name: str, row: Row, column: str | None) -> str:
    return f"{name}-{column}-{row.text(column)}" if row.text(column) else name


def _task_columns(rows: Rows) -> tuple[list[str], list[str]]:
    """Returns the parts of the task in order, and those of them that hold its question."""
    if rows.options.template is not None:
        filled = [
            _column(rows, title, "The template") for title in placeholders(rows.options.template).values()
        ]
        return filled, filled
    if named := named_columns(rows, "prompt"):
        return named, named
    # MBPP, which has tests for each task, calls its tasks `text`.
    asking = _first_group(rows, "prompt", [*NAMES["prompt"], ["text"] if "test list" in rows.filled else []])
    if asking == ["messages"] and "input" in rows.filled and any(row.is_call for row in rows.entries):
        asking.append("input")  # A log's rows without a reply or a setting are read as they are.
    if not asking or asking[0] in _WHOLE:
        return asking, asking
    free = rows.without(rows.options.named).filled
    parts = dict.fromkeys(name for name in (*MATERIAL, *asking, "starter code") if name in free)
    return list(parts), [*asking, "instruction"]


def _reference_groups(unsent: Rows, task: Sequence[str]) -> list[Sequence[str]]:
    """Returns the groups of names that may hold this file's references.

    Beside a column called `prompt`, an output is taken to be some model's. So is an author's answer.
    """
    *groups, answers, solutions = NAMES["reference"]
    if "author" in unsent.filled:
        return [*groups]
    has_prompt = "prompt" in task and unsent.options.template is None
    solutions = tuple(name for name in solutions if not (has_prompt and name in _REPLIES))
    return [
        *groups,
        answers,
        solutions,
        *output_groups(unsent),
        ["code"] if "test list" in unsent.filled else [],
    ]


def _id_column(rows: Rows) -> str | None:
    """Finds the ids. Under another name than `id`, a column serves only where it tells all the rows apart."""
    return column_for(rows, "id", ([name] for name in ID_NAMES if name == "id" or _is_distinct(rows, name)))


def _is_distinct(rows: Rows, name: str) -> bool:
    return len({row.text(name) for row in rows.entries} - {""}) == len(rows.entries)


def _choice_columns(rows: Rows) -> dict[str, str]:
    """Finds the options. Under a template, separate columns count only where it labels them, as in `A. {{a}}`."""
    template = rows.options.template
    if in_one := _without_settings(rows).first(CHOICE_NAMES):
        return {in_one: ""} if template is None or in_one in placeholders(template) else {}
    found = {
        name: (match[1] or match[2]).upper() for name in rows.filled if (match := OPTION_NAME.fullmatch(name))
    }
    if template is not None:
        labelled = ((field_name(name), label) for label, name in _LABEL_IN_TEMPLATE.findall(template))
        found = {name: label for name, label in labelled if name in found}
    elif len(found) == 2 and all(name.startswith("answer") for name in found):
        raise InputError(
            f"In {rows.path}, {rows.listed(found)} could be options to choose from, or two models' replies. "
            "Write the prompt in a --template, with or without them."
        )
    return found if len(found) > 1 else {}


def _without_settings(rows: Rows) -> Rows:
    """Leaves out `options` beside promptfoo's assertions, where they are a test's settings."""
    return (
        rows.without(["options"]) if "assert" in rows.titles and "options" not in rows.task_columns else rows
    )


def _has_attachments(rows: Rows, name: str) -> bool:
    sources = (source for cell in rows.column(name) for source in sources_in(cell))
    return name in _ATTACHMENT_NAMES and any(names_local_file(source, rows.path.parent) for source in sources)


def _has_media(rows: Rows, name: str) -> bool:
    is_named_so = any(word.rstrip("0123456789").removesuffix("s") in _MEDIA for word in name.split())
    sources = (source for cell in rows.column(name) for source in sources_in(cell))
    return is_named_so and any(
        is_remote(source) or names_local_file(source, rows.path.parent) for source in sources
    )


def refuse_partial_tasks(rows: Rows, columns: Columns, prompts: Sequence[tuple[Row, str]]) -> None:
    """Refuses a file in which a column that the task seems to need would go unsent. `prompts` has each row's text."""
    options = rows.options
    if options.template is not None or options.titles_for("prompt") or not columns.task:
        return
    taken = {*columns.used(rows), *options.named, *(CONTEXTS if options.with_answers else ())}
    unused = _without_settings(rows).without(taken).filled
    as_it_is = _flag(rows, "prompt", columns.task[:1] if columns.whole else columns.task)
    if media := [name for name in unused if _has_media(rows, name)]:
        raise InputError(
            f"{rows.path} has images or sound in {rows.listed(media)}, which would not be sent. Name a column of "
            f"images or PDFs with --attach, and give their paths, since nothing is fetched. "
            f"To go without, use {as_it_is}."
        )
    # Beside a prompt, a `task` is mostly a label.
    needed = {*MATERIAL, *NEEDED, *PROMPT_NAMES, *CHOICE_NAMES, *rows.task_columns} - {"task"}
    if unsent := [name for name in unused if _is_missed(name, prompts, name.rstrip("0123456789 ") in needed)]:
        in_order = sorted([*columns.task, *unsent], key=lambda name: name in columns.asking)
        raise InputError(
            f"{rows.path} has {rows.listed(unsent)} beside {rows.listed(columns.task)}, which the task seems to need, "
            f"but which would not be sent. To send it, use {_flag(rows, 'prompt', in_order)}, or --template. "
            f"To go without, use {as_it_is}."
        )


def _is_missed(name: str, prompts: Sequence[tuple[Row, str]], is_needed: bool) -> bool:
    """Tells whether a column is needed, or most prompts point to it, and yet some prompt lacks what it holds."""
    filled = [(row, prompt) for row, prompt in prompts if is_filled(row[name])]
    pointers = [pointer.format(name) for pointer in _POINTERS]
    pointing = sum(
        any(words in prompt[:2000].lower() for words in pointers) for row, prompt in filled if not row.is_call
    )
    is_wanted = is_needed or 2 * pointing > len(filled)
    return is_wanted and not all(_is_in_prompt(row, name, prompt) for row, prompt in filled)


def _is_in_prompt(row: Row, name: str, prompt: str) -> bool:
    """Tells whether a prompt holds a cell already, as where a file keeps its parts, or repeats it as `text`."""
    held = unpacked(row[name])
    parts = filled_texts(held.get("text") or list(held.values()) if isinstance(held, dict) else held)
    is_repeat = name == "text" and prompt.partition("\n")[0] in row.text(name)
    return is_repeat or row.text(name) in prompt or all(part in prompt for part in parts)
