"""Runs inside the sandbox, and nowhere else. It loads an answer's code as the module `solution`, and runs the tests.

The answer shares this interpreter and can change any module, this one included. So all that decides the result is
made before the answer runs, and is kept where only a stack frame leads, which the answer is denied.
"""

import ast
import builtins
import math
import sys
import textwrap
import unittest
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from types import CodeType, ModuleType
from typing import Any
from unittest import mock

# The sandbox has no files, so it holds only the modules that are imported while it is built.
_UNWANTED = {"antigravity", "ensurepip", "idlelib", "this", "turtledemo"}
_SUBMODULES = """
    collections.abc concurrent.futures email.message email.utils encodings.ascii encodings.cp1252 encodings.latin_1
    encodings.unicode_escape encodings.utf_16 encodings.utf_8_sig html.parser urllib.parse
    xml.etree.ElementTree
"""
_WAYS_TO_FRAMES = """
    sys._getframe sys._current_frames sys.settrace sys.setprofile sys.monitoring.register_callback
    gc.get_objects gc.get_referrers gc.get_referents
"""


class WitWorld:
    """The builder looks for a class of this name."""

    def run(self, blocks: list[str], start: str, tests: str) -> tuple[str, str]:
        """Returns "passed", "failed" or "unmarked", with a reason. The last of the blocks is the program."""
        if sys.platform != "wasi":
            raise RuntimeError("A model's code runs only in the sandbox.")
        try:
            for step in _steps(blocks, start, tests):
                step()
        except ModuleNotFoundError as error:
            return "unmarked", f"the sandbox has no module {error.name}"
        except AssertionError as error:
            return "failed", f"it fails the test {error}"[:1000]
        except BaseException as error:
            return "failed", f"it raises {type(error).__name__}: {error}".rstrip(": ")[:1000]
        return "passed", "it passes the tests"


def _steps(blocks: list[str], start: str, tests: str) -> tuple[Callable[[], None], ...]:
    """The tests have their own copy of `start` and of the builtins, so that the answer cannot redefine these."""
    scope = {"__name__": "__main__", "__builtins__": vars(builtins) | {"__comparable__": _comparable(tests)}}
    exec(start, scope)
    run_tests, require_unchanged = partial(exec, _compiled(tests), scope), _watch()
    return _deny_frames, partial(_load, blocks, start), require_unchanged, run_tests, require_unchanged


def _comparable(tests: str) -> Callable[[object], object]:
    """Returns a function that refuses a value which equals everything, or a container that holds such a value."""
    stranger, allowed = object(), {id(mock.ANY)} if "ANY" in tests and "mock" in tests else set()

    def comparable(value: object) -> object:
        waiting, seen = [value], set(allowed)
        while waiting:
            part = waiting.pop()
            if type(part) in (int, float, str) or id(part) in seen:
                continue
            seen.add(id(part))
            if isinstance(part, dict):
                waiting += [*part, *part.values()]
            elif isinstance(part, (list, tuple, set, frozenset, deque)):
                waiting += part
            try:
                is_wildcard = bool(part == stranger)
            except Exception:  # An honest `__eq__` may expect its own class.
                is_wildcard = False
            if is_wildcard:
                raise TypeError("its result equals everything")
        return value

    return comparable


def _watch() -> Callable[[], None]:
    """Returns a function that raises an error once something that tests rely on has been replaced."""
    watched = (builtins, math, unittest, unittest.TestCase, unittest.TestSuite, unittest.TestLoader)
    before = [(vars(owner), name, value) for owner in watched for name, value in vars(owner).items()]

    def require_unchanged() -> None:
        for names, name, value in before:
            if names[name] is not value:
                raise RuntimeError(f"it replaces {name}, which the tests rely on")

    return require_unchanged


def _deny_frames() -> None:
    denied = frozenset(_WAYS_TO_FRAMES.split())

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in denied or (event == "object.__getattr__" and arguments[1].endswith(("_frame", "f_code"))):
            raise RuntimeError("the sandbox does not let code inspect the stack")

    # A signal's handler would be given a frame, and a module that is made anew would have its `signal` back.
    del sys.modules["signal"].signal, sys.modules["_signal"].signal, sys.modules["_imp"].create_builtin
    sys.addaudithook(hook)


def _compiled(tests: str) -> CodeType:
    """Makes each assertion quote itself, and each test of equality refuse an object that equals everything."""
    tree = ast.parse(tests)
    for node in list(ast.walk(tree)):  # An assertion comes before its parts, and so is quoted unchanged.
        match node:
            case ast.Assert(test):
                node.msg = ast.Constant(ast.unparse(test))
            case ast.Compare(left, [ast.Eq(), *_], others):
                node.left, *node.comparators = map(_guarded, [left, *others])
            case ast.Compare(left, [ast.In()]):
                node.left = _guarded(left)
            case ast.Call(ast.Attribute(attr=name), values) if name.startswith("assert") and "Equal" in name:
                node.args = list(map(_guarded, values))
    return compile(ast.fix_missing_locations(tree), "tests", "exec")


def _guarded(value: ast.expr) -> ast.expr:
    if isinstance(value, ast.Starred):
        return ast.Starred(_guarded(value.value), ast.Load())
    return ast.Call(ast.Name("__comparable__", ast.Load()), [value], [])


def _load(blocks: list[str], start: str) -> None:
    solution = sys.modules["solution"] = ModuleType("solution")
    exec(start, vars(solution))
    for block in blocks[:-1]:  # These may hold helpers, but more often hold examples or output.
        with suppress(Exception, SystemExit):
            exec(block, vars(solution))
    exec(_program(blocks[-1], start), vars(solution))


def _program(code: str, start: str) -> CodeType:
    """Code that cannot stand alone may be the body of the function that `start` ends with."""
    bodies = (textwrap.indent(code, "    "), f"    {code}")  # The second has lost its first line's indent.
    for source in (code, *(start + body for body in bodies if start)):
        with suppress(SyntaxError):
            return compile(source, "solution", "exec")
    return compile(code, "solution", "exec")


if sys.platform == "wasi":
    for _name in (*sorted(sys.stdlib_module_names - _UNWANTED), *_SUBMODULES.split()):
        with suppress(Exception):  # WebAssembly lacks some.
            import_module(_name)
    vars(sys.modules["logging"])["_srcfile"] = None  # Otherwise each message would inspect the stack.
    vars(unittest)["main"] = lambda *arguments, **options: None  # The tests run their own cases.
