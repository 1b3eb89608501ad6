"""A function of the user's as a check."""

import ast
import copy
import inspect
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

from botwell.loose_json import clean
from botwell.masking import masked_message
from botwell.providers.user_code import Code, Copy, Function, arguments_of, awaited
from botwell.runners import Runner

_ARGUMENTS = ("answer", "prompt", "row", "messages", "calls", "state")
_LONGEST_REASON = 2_000  # characters


class CheckFunction:
    def __init__(self, code: Code) -> None:
        self.code = code
        self.runner = Runner(partial(LoadedCheck, code), in_process=code.path is None)
        self.arguments: list[str] = code.described_by(self.runner)["arguments"]
        if "state" in self.arguments:  # It will run beside the tools.
            self.runner.close()


class LoadedCheck:
    """The check as its runner holds it."""

    def __init__(self, code: Code, into: Copy | None = None) -> None:
        self._copy = into or Copy()
        self._function = self._copy.function(code)
        self._in_place = self._copy.active if into else self._copy.stay()
        name = getattr(self._function, "__name__", "function")
        self._arguments = arguments_of(self._function, f"The check {name}", _ARGUMENTS)

    def describe(self) -> dict[str, Any]:
        return {"arguments": list(self._arguments.values()), "files": self._copy.files()}

    def mark(self, values: dict[str, Any], state: ModuleType | None = None) -> tuple[bool, str]:
        """Returns whether the answer passes, and why. Any exception is the check's own fault."""
        values = copy.deepcopy(values) | {"state": state}
        try:
            with self._in_place():
                result = awaited(
                    self._function(**{name: values[got] for name, got in self._arguments.items()})
                )
        except AssertionError as error:
            result = {"passed": False, "reason": str(error)}
        if result is None and _only_asserts(self._function):
            result = True
        fields = result if isinstance(result, Mapping) else {"passed": result}
        passed = fields.get("passed")
        if type(passed).__name__ not in ("bool", "bool_"):  # NumPy has its own.
            shown = masked_message(repr(result))  # A secret that was cut first would not be found.
            raise TypeError(f"the check returned {shown:.60}; return a bool, or a dict with one as 'passed'")
        reason = masked_message(clean(str(fields.get("reason") or "")) or "")
        return bool(passed), reason[:_LONGEST_REASON]


def _only_asserts(function: Function) -> bool:
    """Tells whether a function asserts and returns no value, as a test does. From any other, None is a slip."""
    with suppress(OSError, TypeError, SyntaxError, ValueError):
        nodes = list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))))
        _, *helpers = (node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
        own = set(nodes).difference(*map(ast.walk, helpers))
        returns = any(isinstance(node, ast.Return) and node.value for node in own)
        return not returns and any(isinstance(node, ast.Assert | ast.Raise) for node in nodes)
    return False
