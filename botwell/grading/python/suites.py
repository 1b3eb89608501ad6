"""Makes a row's tests into a suite, which is one text that a check can store. Nothing here runs any code.

A suite has three parts: code that both the answer and the tests start from, the line `from solution import NAMES`,
and the tests.
"""

import ast
import builtins
import re
import sys
import warnings
from contextlib import suppress
from functools import lru_cache

from botwell.errors import InputError
from botwell.wording import listed

_IMPORT = re.compile(r"^from solution import (\w+(?:, \w+)*)$", re.MULTILINE)
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)


def make_suite(tests: str, entry_point: str = "", prompt: str = "", reference: str = "") -> str:
    """The answer must define `entry_point`, or else the names that the tests use and do not define.

    `reference` only tells whether a builtin's name, such as `sum`, is among those.
    """
    head, _, tests = split_suite(tests.replace("\r\n", "\n"))
    try:
        tree = _parse(tests)
    except SyntaxError as error:
        raise InputError(f"its tests are not Python: {error}.") from None
    _require_standard_modules(tree)
    tests = "\n".join([tests.strip(), *_missing_calls(tree, entry_point)])
    if _IMPORT.match(tests):
        return head + tests
    start = prompt.strip("\n") if entry_point in _defined(prompt) else ""
    free = _free_names(tree) - (set(dir(builtins)) - _defined(reference)) - _defined(start)
    owners = {ast.unparse(node.value) for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    modules = free & owners & sys.stdlib_module_names
    if not (names := sorted(free - modules | {entry_point} - {""})):
        raise InputError("its tests use nothing of the answer's. Name the function in a column entry_point.")
    imports = [f"from solution import {', '.join(names)}", *(f"import {name}" for name in sorted(modules))]
    return "\n".join([start, *imports, tests]).lstrip("\n")


def split_suite(suite: str) -> tuple[str, list[str], str]:
    """Returns the code to start from, the names that the answer must define, and the tests with their import."""
    if not (line := _IMPORT.search(suite)):
        return "", [], suite
    return suite[: line.start()], line[1].split(", "), suite[line.start() :]


@lru_cache(maxsize=1024)
def instruction(suite: str) -> str:
    """Tells contestants what to define. It shows the arguments of one call, and never an expected result."""
    start, names, _ = split_suite(suite)
    calls = (
        ast.unparse(node)
        for node in ast.walk(_parse(suite))
        if isinstance(node, ast.Call) and ast.unparse(node.func) in set(names) - _defined(start)
    )
    example = next((f" It is called like this: `{call}`" for call in calls if len(call) < 500), "")
    return (
        "Reply with the complete code in one Python code block, using only the standard library. "
        f"It must define {listed(f'`{name}`' for name in names)}.{example}"
    )


def _parse(code: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # Many tests have patterns with unknown escapes.
        return ast.parse(code)


def _defined(code: str) -> set[str]:
    """Returns the functions and classes of a text, and none if it is not Python."""
    with suppress(SyntaxError, ValueError):
        return {node.name for node in _parse(code).body if isinstance(node, _DEFINITIONS)}
    return set()


def _free_names(tree: ast.Module) -> set[str]:
    used, bound, wanted = set(), set(), set[str]()
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Load()):
                used.add(name)
            case ast.ImportFrom("solution", aliases):
                wanted |= {alias.name for alias in aliases} - {"*"}
            case ast.alias(name, other):
                bound.add(other or name.partition(".")[0])
            case ast.Name(name) | ast.arg(name) | ast.FunctionDef(name) | ast.ClassDef(name):
                bound.add(name)
            case ast.ExceptHandler(name=str(name)):
                bound.add(name)
    return used - bound | wanted


def _require_standard_modules(tree: ast.Module) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = getattr(node, "module", None) or node.names[0].name
            if module.partition(".")[0] not in {"solution", *sys.stdlib_module_names}:
                raise InputError(f"its tests import {module}, and the sandbox has only the standard library.")


def _missing_calls(tree: ast.Module, entry_point: str) -> list[str]:
    """Returns the lines that run the tests which are defined and never called. Without them, any answer would pass."""
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    uncalled = (node for node in tree.body if isinstance(node, _DEFINITIONS) and node.name not in used)
    lines = [line for test in uncalled for line in _calls_of(test, entry_point)]
    if not lines and all(isinstance(node, (*_DEFINITIONS, ast.Import, ast.ImportFrom)) for node in tree.body):
        raise InputError("it has no tests that run. Give assert statements in a column test or test_list.")
    return lines


def _calls_of(test: ast.FunctionDef | ast.ClassDef, entry_point: str) -> list[str]:
    """Calls a test as HumanEval, pytest or unittest would."""
    if isinstance(test, ast.ClassDef):
        if any("TestCase" in ast.unparse(base) for base in test.bases):
            return [
                "import unittest",
                f"unittest.defaultTestLoader.loadTestsFromTestCase({test.name}).debug()",
            ]
        methods = (node.name for node in test.body if isinstance(node, ast.FunctionDef))
        return [f"{test.name}().{name}()" for name in methods if name.startswith("test")]
    if not (test.name == "check" or test.name.startswith("test")):
        return []
    if len(test.args.args) > bool(entry_point):
        raise InputError(f"nothing calls its test {test.name}. Name the function in a column entry_point.")
    return [f"{test.name}({entry_point if test.args.args else ''})"]
