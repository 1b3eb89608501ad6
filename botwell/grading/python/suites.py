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
    "in a column test or test_list. The sandbox has only the standard library."
)
# The tests' own runner would only print a failure, so this line runs their cases and raises it.
_RUN_CASES = (
    "import unittest; unittest.TestLoader().loadTestsFromModule(type('Tests', (), globals())).debug()"
)


def make_suite(tests: str, entry_point: str = "", prompt: str = "", reference: str = "") -> str:
    """Returns a suite that wants `entry_point` of the answer, and the names that the tests use and do not define.

    `reference` only tells whether a builtin's name, such as `sum`, is among those.
    """
    head, _, tests = split_suite(tests.replace("\r\n", "\n"))
    try:
        tree = _parse(tests)
    except SyntaxError as error:
        raise InputError(f"its tests are not Python: {error}.") from None
    for node in ast.walk(tree):
        if fault := _fault(node, tree):
            raise InputError(f"{fault}. {_FORMS}")
    tests = "\n".join([tests.strip(), *_missing_calls(tree, tests, entry_point)])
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


def _fault(node: ast.AST, tree: ast.Module) -> str:
    """Says why this part of the tests cannot run in the sandbox, or would let a failure go unseen."""
    match node:
        case ast.Import([ast.alias(module), *_]) | ast.ImportFrom(str(module)):
            is_known = module.partition(".")[0] in {"solution", *sys.stdlib_module_names}
            return "" if is_known else f"its tests import {module}"
        case ast.Expr(ast.Compare()):
            return f"its test `{ast.unparse(node)}` asserts nothing"
        case ast.AsyncFunctionDef(name) if _is_test(name):
            return f"its test {name} is async"
        case ast.FunctionDef(name) if _is_test(name) and _gives_result(node) and name not in _used(tree):
            return f"its test {name} returns a result, which nothing reads"
        case ast.FunctionDef(name) | ast.ClassDef(name) if any(map(_is_excused, node.decorator_list)):
            return f"its test {name} may be skipped or fail, and every test must pass"
        case ast.Attribute(attr="skipTest"):
            return "its tests use skipTest, and every test must pass"
    return ""


def _is_excused(decorator: ast.expr) -> bool:
    return ast.unparse(decorator).removeprefix("unittest.").startswith(("skip", "expectedFailure"))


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


def _missing_calls(tree: ast.Module, tests: str, entry_point: str) -> list[str]:
    """Returns the lines that run the tests which are defined and never called. Without them, any answer would pass."""
    has_cases, called = "TestCase" in tests, _used(tree)
    lines = []
    for node in tree.body:
        if isinstance(node, ast.FunctionDef) and node.name not in called:
            lines += _call_of(node, entry_point)
        elif isinstance(node, ast.ClassDef) and node.name not in called and not (has_cases and node.bases):
            methods = (method.name for method in node.body if isinstance(method, ast.FunctionDef))
            lines += [f"{node.name}().{name}()" for name in methods if name.startswith("test")]
    if has_cases and "def test" in tests:
        return lines if _RUN_CASES in tests else [*lines, _RUN_CASES]
    only_defines = all(isinstance(node, (*_DEFINITIONS, ast.Import, ast.ImportFrom)) for node in tree.body)
    if not lines and (only_defines or "unittest.main" in tests):
        raise InputError(f"it has no tests that run. {_FORMS}")
    return lines


def _call_of(function: ast.FunctionDef, entry_point: str) -> list[str]:
    """Calls a test as HumanEval or pytest would. Any other function must assert nothing."""
    name, parameters = function.name, function.args.args
    if _is_test(name) and len(parameters) <= bool(entry_point):
        return [f"{name}({entry_point if parameters else ''})"]
    if _is_test(name) or "assert" in ast.unparse(function):
        raise InputError(
            f"nothing calls its test {name}. Call it, or name the function that it takes in a column entry_point."
        )
    return []
