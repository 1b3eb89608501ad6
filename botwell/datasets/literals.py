"""The texts, lists and dicts that a Python file assigns, read without running it."""

import ast
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from botwell.datasets.text import MEGABYTE, read_bytes, whole_characters
from botwell.errors import InputError

MAX_BYTES = MEGABYTE
# Names can repeat one another, so a small file could spell out a huge text.
MAX_CHARACTERS = 5_000_000


class Literals:
    """A value that only running the file would tell is `...`, which is no text, list or dict."""

    def __init__(self, path: Path) -> None:
        self._path, self._repeated = path, 0
        self.values: dict[str, Any] = {}
        self.places: dict[str, str] = {}  # where each name is last set, for messages
        for statement in _parse(path).body:
            for name, node in _assignments(statement):
                self.values[name] = self._value(node)
                self.places[name] = f"{path}, line {statement.lineno}: {name}"

    def _value(self, node: ast.expr | None) -> Any:
        match node:
            case ast.Constant(value):
                return whole_characters(value) if isinstance(value, str) else value
            case ast.Name(name):
                return self._named(name)
            case ast.List(items) | ast.Tuple(items):
                return [self._value(item) for item in items]
            case ast.Dict(keys, values):
                names = [str(self._value(key)) for key in keys]
                is_plain = all(keys) and len(set(names)) == len(names)
                return dict(zip(names, map(self._value, values), strict=True)) if is_plain else ...
        return self._text(node)

    def _text(self, node: ast.expr | None) -> Any:
        """Joins texts with +, and applies `strip` and `dedent`."""
        with suppress(TypeError):  # one of the values is no text
            match node:
                case ast.BinOp(left, ast.Add(), right):
                    return "".join([self._value(left), self._value(right)])
                case ast.Call(ast.Attribute(inner, "strip" | "lstrip" | "rstrip" as method), [], []):
                    return getattr(str, method)(self._value(inner))
                case ast.Call(ast.Name("dedent") | ast.Attribute(_, "dedent"), [inner], []):
                    return textwrap.dedent(self._value(inner))
        return ...

    def _named(self, name: str) -> Any:
        value = self.values.get(name, ...)
        self._repeated += len(str(value))
        if self._repeated > MAX_CHARACTERS:
            raise InputError(f"{self._path} repeats over {MAX_CHARACTERS:,} characters. Shorten its texts.")
        return value


def _parse(path: Path) -> ast.Module:
    data = read_bytes(path, MAX_BYTES)
    try:
        source = decode_source(data)
    except (SyntaxError, UnicodeError, LookupError):
        source = None
    if source is None or "\0" in source:
        raise InputError(f"{path} is not UTF-8 text. Save it as plain text with the encoding UTF-8.")
    try:
        # Python warns of LaTeX such as \sum, and keeps it as it is.
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError as error:
        raise InputError(
            f"{path}, line {error.lineno}: {error.msg}. Check the quotes, commas and brackets there. "
            'Text with several lines or with backslashes goes in r"""...""".'
        ) from None


def _assignments(statement: ast.stmt) -> Iterator[tuple[str, ast.expr | None]]:
    """Gives each name that a statement sets, with its value, or with None where only running it would tell."""
    match statement:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
            if value:
                yield name, value
        case ast.AugAssign(ast.Name(name) as target, ast.Add(), value):
            yield name, ast.BinOp(target, ast.Add(), value)
        case ast.FunctionDef() | ast.ClassDef():
            pass
        case _:
            for node in ast.walk(statement):
                match node:
                    case ast.Name(name, ast.Store()) | ast.alias(name, None) | ast.alias(_, str(name)):
                        yield name, None
                    case ast.Subscript(changed, _, ast.Store()) | ast.Expr(ast.Call(ast.Attribute(changed))):
                        yield from (
                            (part.id, None) for part in ast.walk(changed) if isinstance(part, ast.Name)
                        )
