"""Grading prompts, which are filled as by str.format. In one that it would refuse, only the fields are special."""

import re

_FIELD = re.compile(r"\{(essay|question|reference)\}")
_FORMAT_SYNTAX = re.compile(r"\{\{|\}\}|" + _FIELD.pattern)


def fill(template: str, **values: str) -> str:
    """Fills it in one pass, so braces in the values stay text. A field with no value stays as written."""

    def filled(match: re.Match[str]) -> str:
        return values.get(match[1], match[0]) if match[1] else match[0][0]

    return _syntax(template).sub(filled, template)


def fields(template: str) -> set[str]:
    return set(_syntax(template).findall(template)) - {""}


def escape(text: str) -> str:
    """Makes text a part of a template, provided that the rest of it has no stray brace."""
    return text.replace("{", "{{").replace("}", "}}")


def _syntax(template: str) -> re.Pattern[str]:
    """Beside a single brace, as in JSON or LaTeX, a double one is text too."""
    return _FIELD if re.search("[{}]", _FORMAT_SYNTAX.sub("", template)) else _FORMAT_SYNTAX
