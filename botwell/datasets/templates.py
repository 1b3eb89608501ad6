"""Grading prompts: str.format templates in which a brace that would be an error is text."""

import re
import string
from functools import lru_cache

FIELDS = ("essay", "question", "reference")

_FIELD = re.compile(r"\{(?:" + "|".join(FIELDS) + r")\}")
_FORMAT_SYNTAX = re.compile(r"\{\{|\}\}|" + _FIELD.pattern)
_BRACE = re.compile(r"[{}]")


def fill(template: str, **values: str) -> str:
    """Fill in one pass, so braces in the values stay text. A field with no value stays as written.

    In the template, `{{x}}` gives `{x}`, and other braces stay text.
    """
    unfilled = {name: "{" + name + "}" for name in FIELDS}
    return _strict(template).format_map(unfilled | values)


@lru_cache(maxsize=64)
def fields(template: str) -> frozenset[str]:
    return frozenset(name for _, name, _, _ in string.Formatter().parse(_strict(template)) if name)


def escape(text: str) -> str:
    """Text as part of a template, provided that the rest of it has no stray brace."""
    return text.replace("{", "{{").replace("}", "}}")


@lru_cache(maxsize=64)  # one template serves every review
def _strict(template: str) -> str:
    """Returns the template as str.format accepts it, with its stray braces doubled."""
    if not _BRACE.search(_FORMAT_SYNTAX.sub("", template)):
        return template

    # Braces are paired up, because the }} that ends nested JSON is not a doubled brace.
    closing = _closing_braces(template)
    syntax: set[int] = set()
    for start, end in sorted(closing.items()):
        if start in syntax:
            continue
        if closing.get(start + 1) == end - 1:
            syntax |= {start, start + 1, end - 1, end}
        elif _FIELD.match(template, start):
            syntax |= {start, end}
    return _BRACE.sub(lambda brace: brace[0] if brace.start() in syntax else brace[0] * 2, template)


def _closing_braces(text: str) -> dict[int, int]:
    """Finds where each opening brace is closed, for those that are."""
    still_open, closing = [], {}
    for brace in _BRACE.finditer(text):
        if brace[0] == "{":
            still_open.append(brace.start())
        elif still_open:
            closing[still_open.pop()] = brace.start()
    return closing
