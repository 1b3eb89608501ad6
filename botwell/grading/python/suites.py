"""Makes a row's tests into a suite, which is one text that a check can store. Nothing here runs any code.

A suite has three parts: code that both the answer and the tests start from, the line `from solution import NAMES`,
and the tests.
"""

import ast
import builtins
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from botwell.errors import InputError
from botwell.wording import listed

_IMPORT = re.compile(r"^from solution import (\w+(?:, \w+)*)$", re.MULTILINE)
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
_FORMS = (
    "Give assert statements, check(candidate), plain test_ functions that assert, or unittest cases, "
    "in a column test or test_list."
)
_RUN_CASES = """import unittest
unittest.TestSuite(
    case for case in unittest.defaultTestLoader.loadTestsFromTestCase({})
    if not any(getattr(part, "__unittest_skip__", False) for part in (case, getattr(case, case._testMethodName)))
).debug()"""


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
    _require_known_forms(tree)
    tests = "\n".join([tests.strip(), *_missing_calls(tree, entry_point), *_missing_cases(tree, tests)])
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
    calls = _tested_calls(_parse(suite), set(names) - _defined(start))
    example = next((f" It is called like this: `{call}`" for call in calls if len(call) < 500), "")
    return (
        "Reply with the complete code in one Python code block, using only the standard library. "
        f"It must define {listed(f'`{name}`' for name in names)}.{example}"
    )


def _tested_calls(tree: ast.Module, names: set[str]) -> Iterator[str]:
    """Yields each call that an assertion compares with plain values alone. Any other may build the expected result."""
    plain = (_free_names(tree) | sys.stdlib_module_names) - names
    for assertion in ast.walk(tree):
        match assertion:
            case ast.Assert(test):
                operands = [test]
            case ast.Call(ast.Attribute(attr=method), operands) if method.startswith("assert"):
                pass
            case _:
                continue
        nodes = [node for operand in operands for node in ast.walk(operand)]
        variables = {node for node in nodes if isinstance(node, ast.Name) and node.id not in plain}
        for node in nodes:
            if (
                isinstance(node, ast.Call)
                and ast.unparse(node.func) in names
                and variables <= {*ast.walk(node)}
            ):
                yield ast.unparse(node)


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


def _require_known_forms(tree: ast.Module) -> None:
    """Refuses a test whose failure would go unseen, or that needs more of unittest than the sandbox runs."""
    for node in ast.walk(tree):
        match node:
            case ast.Expr(ast.Compare()):
                raise InputError(f"its test `{ast.unparse(node)}` asserts nothing. {_FORMS}")
            case ast.AsyncFunctionDef(name) if _is_test(name):
                raise InputError(f"its test {name} is async, which the sandbox cannot run. {_FORMS}")
            case ast.FunctionDef(name) if _is_test(name) and _gives_result(node) and name not in _used(tree):
                raise InputError(f"its test {name} returns a result, which nothing reads. {_FORMS}")
            case ast.Attribute(attr="skipTest" | "expectedFailure" as name):
                raise InputError(f"its tests use {name}, which the sandbox cannot run. {_FORMS}")


def _is_test(name: str) -> bool:
    return name == "check" or name.startswith("test")


def _gives_result(node: ast.AST) -> bool:
    if isinstance(node, ast.Return | ast.Yield | ast.YieldFrom):
        return node.value is not None
    return any(
        _gives_result(child) for child in ast.iter_child_nodes(node) if not isinstance(child, _DEFINITIONS)
    )


def _used(tree: ast.Module) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _cases(tree: ast.Module) -> list[ast.ClassDef]:
    """Returns the classes that descend from unittest's TestCase."""
    cases: dict[str, ast.ClassDef] = {}
    for node in tree.body:
        if isinstance(node, ast.ClassDef) and any(
            "TestCase" in base or base in cases for base in map(ast.unparse, node.bases)
        ):
            cases[node.name] = node
    return list(cases.values())


def _is_skipped(node: ast.FunctionDef | ast.ClassDef) -> bool:
    return any("skip(" in ast.unparse(decorator) for decorator in node.decorator_list)


def _missing_cases(tree: ast.Module, tests: str) -> list[str]:
    """Runs every unittest case, even if the tests have a runner of their own, which would only print a failure."""
    runs = [_RUN_CASES.format(case.name) for case in _cases(tree)]
    if runs and not any(
        isinstance(method, ast.FunctionDef) and method.name.startswith("test") and not _is_skipped(method)
        for owner in tree.body
        if isinstance(owner, ast.ClassDef) and not _is_skipped(owner)
        for method in owner.body
    ):
        raise InputError(f"its unittest cases have no tests that run. {_FORMS}")
    return [run for run in runs if run not in tests]


def _missing_calls(tree: ast.Module, entry_point: str) -> list[str]:
    """Returns the lines that run the tests which are defined and never called. Without them, any answer would pass."""
    cases = {case.name for case in _cases(tree)}
    called = _used(tree) | cases
    uncalled = (node for node in tree.body if isinstance(node, _DEFINITIONS) and node.name not in called)
    lines = [line for test in uncalled for line in _calls_of(test, entry_point)]
    only_defines = all(isinstance(node, (*_DEFINITIONS, ast.Import, ast.ImportFrom)) for node in tree.body)
    if only_defines and not lines and not cases:
        raise InputError(f"it has no tests that run. {_FORMS}")
    return lines


def _calls_of(test: ast.FunctionDef | ast.ClassDef, entry_point: str) -> list[str]:
    """Calls a test as HumanEval or pytest would."""
    if isinstance(test, ast.ClassDef):
        methods = (node.name for node in test.body if isinstance(node, ast.FunctionDef))
        return [f"{test.name}().{name}()" for name in methods if name.startswith("test")]
    if not _is_test(test.name):
        if any(isinstance(node, ast.Assert) for node in ast.walk(test)):
            raise InputError(f"nothing calls its test {test.name}. {_FORMS}")
        return []
    if len(test.args.args) > bool(entry_point):
        raise InputError(f"nothing calls its test {test.name}. Name the function in a column entry_point.")
    return [f"{test.name}({entry_point if test.args.args else ''})"]
