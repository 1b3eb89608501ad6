"""Writes a domain file for the user to edit."""

import re
from pathlib import Path

from pathvalidate import is_valid_filename

from botwell.datasets.domains import find_domains
from botwell.datasets.literals import MAX_BYTES
from botwell.datasets.rubric import DEFAULT_RUBRIC, grading_prompt
from botwell.errors import InputError

DEFAULT_WORDS = 700

_SAFE_ID = re.compile(r"[^\W_][\w-]{0,63}")

_FILE = """\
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
    """Write ./domains/<id>.py, ready to run, and return its path."""
    _check_id(domain_id)
    if words is not None and words < 1:
        raise InputError(f"An answer cannot have {words} words. Give a length such as {DEFAULT_WORDS}.")

    title = _given(title) or re.sub(r"[_-]+", " ", domain_id).strip().title()
    topic = _given(topic) or title
    question = _given(question) or (
        f"What is the most important unsettled question in {topic}? Set out the competing answers and the "
        "evidence for each, and defend your own."
    )
    rubric = f"Apply the standards of an expert in {_given(expertise) or topic}.\n{DEFAULT_RUBRIC}"
    content = _FILE.format(
        domain_id=domain_id,
        title=_quoted(title),
        description=_quoted(_given(description) or f"Questions on {topic}."),
        question=_quoted(f"{question}\n\nAnswer in about {words or DEFAULT_WORDS} words."),
        grading=_quoted(grading_prompt(rubric)),
    ).encode()
    if len(content) > MAX_BYTES:
        raise InputError(
            f"These texts would pass a domain file's limit of {MAX_BYTES:,} bytes. Shorten them."
        )

    path = Path.cwd() / "domains" / f"{domain_id}.py"
    try:
        path.parent.mkdir(exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise InputError(
            f"{error.filename or path} cannot be created: {error.strerror}. "
            "Move what is in the way, or work in a folder that you can write to."
        ) from None
    return path


def _check_id(domain_id: str) -> None:
    if not _SAFE_ID.fullmatch(domain_id):
        raise InputError(
            f"{domain_id!r} cannot be a domain id. Use up to 64 letters, digits, _ and -, "
            "starting with a letter or digit, such as history_1."
        )
    if not is_valid_filename(domain_id, platform="windows"):
        raise InputError(f"Windows reserves the file name {domain_id!r}. Choose another domain id.")
    # A built-in id counts too: the new file would silently take that domain's place.
    for name, path in find_domains().items():
        if name.casefold() == domain_id.casefold():
            raise InputError(f"The domain {name} already exists, in {path}. Choose another id.")


def _given(text: str | None) -> str:
    return (text or "").strip()


def _quoted(text: str) -> str:
    """Writes a Python literal for any text. Unlike repr, it keeps line breaks, so that the file is easy to edit."""
    quote = '"""' if "\n" in text else '"'
    lines = ("".join(repr(character)[1:-1] for character in line) for line in text.split("\n"))
    return quote + "\n".join(lines).replace('"', '\\"') + quote
