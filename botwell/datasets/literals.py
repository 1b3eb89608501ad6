"""The texts, lists and dicts that a Python file assigns, read without running it."""

import ast
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Iterator
from importlib.util import decode_source
from pathlib import Path

from botwell.datasets.text import MEGABYTE, read_bytes, whole_characters
from botwell.errors import InputError

MAX_BYTES = MEGABYTE
# Names can repeat one another, so a small file could spell out a huge text.
MAX_CHARACTERS = 5_000_000
MAX_NAME_USES = 10_000


class Literals:
    """Values stay syntax nodes until they are asked for, so that every error has its line."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._characters = self._name_uses = 0
        self._assigned: dict[str, list[tuple[ast.stmt, ast.expr | None]]] = defaultdict(list)
        for statement in _parse(path).body:
            for name, value in _assignments(statement):
                self._assigned[name].append((statement, value))

    @property
    def names(self) -> list[str]:
        return list(self._assigned)

    def error(self, node: ast.expr | ast.stmt, message: str) -> InputError:
        return InputError(f"{self.path}, line {node.lineno}: {message}")

    def get(self, name: str, used_at: ast.expr | None = None) -> ast.expr | None:
        """Returns what the name holds at the end of the file, or where `used_at` stands."""
        for statement, value in reversed(self._assigned.get(name, [])):
            if used_at and (statement.end_lineno or 0) >= used_at.lineno:
                continue
            if value is None:
                raise self.error(
                    statement,
                    f"{name} is set or changed by code, but this file is read, never run. "
                    f"Write its whole value out as {name} = ...",
                )
            return self.resolve(value)
        return None

    def resolve(self, node: ast.expr) -> ast.expr:
        """Returns the node itself or, for a name, what it stands for."""
        if not isinstance(node, ast.Name):
            return node
        self._name_uses += 1
        if self._name_uses > MAX_NAME_USES:
            raise self.error(node, f"names are used over {MAX_NAME_USES:,} times. Write the texts out.")
        value = self.get(node.id, used_at=node)
        if value is None:
            raise self.error(node, f"{node.id} is not set above this line. If it is text, put it in quotes.")
        return value

    def text(self, node: ast.expr, what: str) -> str:
        match node := self.resolve(node):
            case ast.Constant(str(text)):
                self._characters += len(text)
                if self._characters > MAX_CHARACTERS:
                    raise self.error(node, f"the texts pass {MAX_CHARACTERS:,} characters. Shorten them.")
                return whole_characters(text)
            case ast.BinOp(left, ast.Add(), right):
                return self.text(left, what) + self.text(right, what)
            case ast.Call(ast.Attribute(inner, "strip" | "lstrip" | "rstrip" as method), [], []):
                return str(getattr(self.text(inner, what), method)())
            case ast.Call(ast.Name("dedent") | ast.Attribute(ast.Name("textwrap"), "dedent"), [inner], []):
                return textwrap.dedent(self.text(inner, what))
            case ast.JoinedStr():
                raise self.error(node, f"{what} is an f-string, but this file is never run. Remove the f.")
            case ast.Tuple():
                raise self.error(node, f"{what} must be one text. Remove the comma after its closing quote.")
        raise self.error(node, f"{what} must be text in quotes. This file is read, never run.")

    def items(self, node: ast.expr, what: str) -> list[ast.expr]:
        node = self.resolve(node)
        if not isinstance(node, ast.List | ast.Tuple):
            raise self.error(node, f"{what} must be one list, written out in [square brackets].")
        return [self.resolve(item) for item in node.elts]

    def entries(self, node: ast.expr, what: str) -> dict[str, ast.expr]:
        node = self.resolve(node)
        if not isinstance(node, ast.Dict):
            raise self.error(node, f'{what} must be a dict, written out as {{"key": "value"}}.')
        entries = {}
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:
                raise self.error(value, f"{what} uses **, but this file is never run. Write the keys out.")
            name = self.text(key, f"a key of {what}")
            if name in entries:
                raise self.error(key, f"{what} has the key {name!r} twice. Remove one, or start a new dict.")
            entries[name] = value
        return entries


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
            yield name, ast.copy_location(ast.BinOp(target, ast.Add(), value), statement)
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
