"""Finds, reads and writes domain files. They are Python files, which are read as literals and never run."""

import ast
import re
import textwrap
import warnings
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from botwell.datasets.rubric import DEFAULT_RUBRIC, grading_prompt, template_fields
from botwell.datasets.text import MEGABYTE, located, read_bytes, whole_characters
from botwell.errors import InputError, did_you_mean
from botwell.files import builtin_folder
from botwell.record import Domain, Message, Question

MAX_BYTES = MEGABYTE
# Names can repeat one another, so a small file could spell out a huge text.
MAX_CHARACTERS = 5_000_000
DEFAULT_WORDS = 700

# Each key of a further question has the variable that gives the same for the first question.
_KEYS = {
    "prompt": "ESSAY_PROMPT",
    "reference": "REFERENCE",
    "category": "CATEGORY",
    "simulated_user": "SIMULATED_USER",
    "grading_notes": "GRADING_NOTES",
}
_NEVER_RUN = "This file is read, never run, so write the value out."

_NEW_FILE = """\
# A Boswell Test domain. Try it with: botwell --domain {domain_id} --dry-run
# This file is read, never run, so write the values out. Text with backslashes goes in r\"""...\""".

DOMAIN_INFO = {{
    "name": {title},
    "description": {description},
}}

# The first question, sent as it is. For a conversation, give a list of messages that ends with the user's:
# [{{"role": "user", "content": "..."}}, {{"role": "assistant", "content": "..."}}, {{"role": "user", ...}}]
ESSAY_PROMPT = {question}

# A correct answer to it, which only graders see. It may stay empty.
REFERENCE = ""

# Further questions, asked with --questions N or --questions all. Several give a firmer ranking than one.
QUESTIONS = [
    # "A second question.",
    # {{"prompt": "A third question.", "reference": "Its answer.", "category": "a name for its group"}},
]

# What each grader is sent. {{essay}} is required; {{question}} and {{reference}} are filled in too.
# Keep the last line, which is how the grade is found in a reply.
GRADING_PROMPT = {grading}
"""


def find_domains() -> dict[str, Path]:
    """Returns each domain's file by id, in order of id. A file in ./domains hides the built-in one of its name."""
    paths = [*builtin_folder().glob("domains/*.py"), *Path.cwd().glob("domains/*.py")]
    found = {path.stem.casefold(): path for path in paths if path.is_file() and path.name[0] not in "_."}
    return dict(sorted((path.stem, path) for path in found.values()))


def load_domain(domain_id: str) -> Domain:
    """Loads the domain of this id, in any letter case, with all its questions."""
    path = _file_of(domain_id)
    if path is None:
        raise InputError(
            f"There is no domain {domain_id!r}.{did_you_mean(domain_id, find_domains())} "
            "See --list-domains, or add one with create-domain."
        )
    try:
        module = _parse(path)
        with located(path):
            return _domain(path.stem, _Variables(module).values)
    except (RecursionError, MemoryError):  # The second is how Python's parser reports deep nesting.
        raise InputError(f"{path} nests or joins too many values. Write each text whole.") from None


def all_domains() -> list[Domain]:
    """Loads every domain but those with a simulated user, which cost many times as much and so run only by name."""
    domains = map(load_domain, find_domains())
    return [domain for domain in domains if not any(question.simulated_user for question in domain.questions)]


def _file_of(domain_id: str) -> Path | None:
    return {name.casefold(): path for name, path in find_domains().items()}.get(domain_id.casefold())


def _parse(path: Path) -> ast.Module:
    data = read_bytes(path, MAX_BYTES)
    try:
        # Python warns of LaTeX such as \sum, and keeps it as it is.
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(decode_source(data))
    except (SyntaxError, ValueError, LookupError) as error:
        if isinstance(error, SyntaxError) and error.lineno:
            raise InputError(
                f"{path}, line {error.lineno}: {error.msg}. Check the quotes, commas and brackets there. "
                'Text with several lines or with backslashes goes in r"""...""".'
            ) from None
        raise InputError(
            f"{path} is not UTF-8 text. Save it as plain text with the encoding UTF-8."
        ) from None


class _Variables:
    """Works out the values that a module assigns. A value that needs the module to run is `...`."""

    def __init__(self, module: ast.Module) -> None:
        self.values: dict[str, Any] = {}
        self._repeated = 0  # characters
        for statement in module.body:
            match statement:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                    self.values[name] = self._value(value)
                case ast.AugAssign(ast.Name(name) as target, ast.Add(), value):
                    self.values[name] = self._text(ast.BinOp(target, ast.Add(), value))
                case _ if not isinstance(statement, ast.FunctionDef | ast.ClassDef):
                    self._forget_changed(statement)

    def _forget_changed(self, statement: ast.stmt) -> None:
        """Marks as unknown each variable that a statement sets, imports or changes, as `QUESTIONS.append` does."""
        for node in ast.walk(statement):
            match node:
                case ast.Name(name, ast.Store()) | ast.alias(name, None) | ast.alias(_, str(name)):
                    self.values[name] = ...
                case ast.Subscript(changed, _, ast.Store()) | ast.Expr(ast.Call(ast.Attribute(changed))):
                    self.values |= {part.id: ... for part in ast.walk(changed) if isinstance(part, ast.Name)}

    def _value(self, node: ast.expr | None) -> Any:
        match node:
            case ast.Constant(value):
                return whole_characters(value) if isinstance(value, str) else value
            case ast.Name(name):
                self._repeated += len(str(self.values.get(name)))
                if self._repeated > MAX_CHARACTERS:
                    raise InputError(f"it repeats over {MAX_CHARACTERS:,} characters. Shorten its texts.")
                return self.values.get(name, ...)
            case ast.List(items) | ast.Tuple(items):
                return [self._value(item) for item in items]
            case ast.Dict(keys, values) if all(keys):
                entries = {str(self._value(key)): self._value(values[at]) for at, key in enumerate(keys)}
                return entries if len(entries) == len(keys) else ...
        return self._text(node)

    def _text(self, node: ast.expr | None) -> Any:
        """Joins texts with +, and applies `strip` and `dedent`."""
        with suppress(TypeError):  # One of the values is no text.
            match node:
                case ast.BinOp(left, ast.Add(), right):
                    return "".join([self._value(left), self._value(right)])
                case ast.Call(ast.Attribute(inner, "strip" | "lstrip" | "rstrip" as method), [], []):
                    return getattr(str, method)(self._value(inner))
                case ast.Call(ast.Name("dedent") | ast.Attribute(_, "dedent"), [inner], []):
                    return textwrap.dedent(self._value(inner))
        return ...


def _domain(domain_id: str, values: dict[str, Any]) -> Domain:
    first = {key: values[name] for key, name in _KEYS.items() if name in values}
    questions = [_question(f"{domain_id}:1", first, _KEYS)]
    further = values.get("QUESTIONS", [])
    if not isinstance(further, list):
        raise InputError(f"QUESTIONS must be one list, in [square brackets]. {_NEVER_RUN}")
    for number, item in enumerate(further, 1):
        with located(f"QUESTIONS, item {number}"):
            entries = {"prompt": item} if isinstance(item, str | list) else _entries(item, "it")
            questions.append(_question(f"{domain_id}:{number + 1}", entries, {key: key for key in _KEYS}))

    info = _entries(values.get("DOMAIN_INFO"), "DOMAIN_INFO")
    template = _required_text(values.get("GRADING_PROMPT"), "GRADING_PROMPT")
    if "essay" not in template_fields(template):
        raise InputError(
            "GRADING_PROMPT has no {essay}, so graders would not see the answer. "
            "Write {essay}, in single braces, where it belongs."
        )
    name = _required_text(info.get("name"), "the name in DOMAIN_INFO").strip()
    description = _optional_text(info.get("description"), "the description in DOMAIN_INFO")
    return Domain(domain_id, name, description or "", template, tuple(questions))


def _question(question_id: str, entries: dict[str, Any], names: dict[str, str]) -> Question:
    """Builds a question. `names` says what the file calls each key, for errors."""
    if unknown := entries.keys() - names:
        raise InputError(f"it has the unknown key {min(unknown)!r}. Its keys are {', '.join(names)}.")
    sessions = entries.get("simulated_user", [])
    if "simulated_user" in entries and not (sessions and isinstance(sessions, list)):
        sessions = [sessions]
    reference, category, notes = (
        _optional_text(entries.get(key), names[key]) for key in ("reference", "category", "grading_notes")
    )
    return Question(
        question_id,
        _messages(entries.get("prompt"), names["prompt"]) if "prompt" in entries or not sessions else (),
        reference,
        category,
        notes=notes,
        simulated_user=tuple(_required_text(text, names["simulated_user"]).strip() for text in sessions),
    )


def _messages(prompt: Any, name: str) -> tuple[Message, ...]:
    messages = []
    for turn in prompt if isinstance(prompt, list) else [{"role": "user", "content": prompt}]:
        role = str(_entries(turn, f"each message of {name}").get("role")).strip().lower()
        if role not in ("system", "user", "assistant") or turn.keys() != {"role", "content"}:
            raise InputError(
                f'each message of {name} must have a "role" (system, user or assistant), a "content" and nothing else.'
            )
        messages.append(Message(role, _required_text(turn["content"], name)))
    if not messages or messages[-1].role != "user":
        raise InputError(f'{name} leaves nothing to answer. End it with a message of the role "user".')
    return tuple(messages)


def _entries(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(
            f"{name} must be a dict that has each key once, or text with no comma after it. {_NEVER_RUN}"
        )
    return value


def _required_text(value: Any, name: str) -> str:
    if not _optional_text(value, name):
        raise InputError(f"{name} is missing or empty. Write its text in quotes.")
    return str(value)


def _optional_text(value: Any, name: str) -> str | None:
    if not isinstance(value, str | None):
        raise InputError(f"{name} must be text in quotes, with no f before it. {_NEVER_RUN}")
    return (value or "").strip() or None


def create_domain(
    domain_id: str,
    *,
    title: str | None = None,
    description: str | None = None,
    question: str | None = None,
    expertise: str | None = None,
    topic: str | None = None,
    words: int | None = None,
) -> Path:
    """Writes ./domains/<id>.py, ready to run, and returns its path."""
    from pathvalidate import is_valid_filename

    if not (
        re.fullmatch(r"[^\W_][\w-]{0,63}", domain_id) and is_valid_filename(domain_id, platform="windows")
    ):
        raise InputError(
            f"{domain_id!r} cannot be a domain id. Use up to 64 letters, digits, _ and -, starting with a "
            "letter or digit, such as history_1, and no name that Windows reserves."
        )
    # A built-in id counts too, since the new file would silently take that domain's place.
    if existing := _file_of(domain_id):
        raise InputError(f"The domain {existing.stem} already exists, in {existing}. Choose another id.")
    if words is not None and words < 1:
        raise InputError(f"An answer cannot have {words} words. Give a length such as {DEFAULT_WORDS}.")

    title = _optional_text(title, "title") or domain_id.replace("_", " ").replace("-", " ").title()
    topic = topic or title
    question = _optional_text(question, "question") or (
        f"What is the most important unsettled question in {topic}? Set out the competing answers and the "
        "evidence for each, and defend your own."
    )
    rubric = f"Apply the standards of an expert in {expertise or topic}.\n{DEFAULT_RUBRIC}"
    content = _NEW_FILE.format(
        domain_id=domain_id,
        title=_quoted(title),
        description=_quoted(description or f"Questions on {topic}."),
        question=_quoted(f"{question}\n\nAnswer in about {words or DEFAULT_WORDS} words."),
        grading=_quoted(grading_prompt(rubric)),
    )
    path = Path.cwd() / "domains" / f"{domain_id}.py"
    try:
        path.parent.mkdir(exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(content)
    except OSError as error:
        raise InputError(
            f"{error.filename or path} cannot be created: {error.strerror}. "
            "Move what is in the way, or work in a folder that you can write to."
        ) from None
    return path


def _quoted(text: str) -> str:
    """Writes a Python literal for any text. Unlike repr, it keeps line breaks, so that the file is easy to edit."""
    quote = '"""' if "\n" in text else '"'
    lines = ("".join(repr(character)[1:-1] for character in line) for line in text.split("\n"))
    return quote + "\n".join(lines).replace('"', '\\"') + quote
