"""Marks an answer by its question's check, which may be a function of the user's.

The checker is a provider, so that a slow check holds up no other work.
"""

import ast
import inspect
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

from botwell.errors import BotwellError, InputError, LostStateError
from botwell.grading.tool_calls import arguments_in
from botwell.loose_json import clean
from botwell.masking import described, masked_message
from botwell.providers.base import Outcome, Request
from botwell.providers.tools import LiveTools, owner_of
from botwell.providers.user_code import Code, Copy, Function, LoadedFunction
from botwell.record import FUNCTION, Call, CheckResult, Message, Question
from botwell.runners import CodeError, Runner

_ARGUMENTS = ("answer", "prompt", "row", "messages", "calls", "state")
_LONGEST_REASON = 2_000  # characters


class CheckFunction:
    """Loads the function, and raises InputError where it cannot serve as a check."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.runner = Runner(partial(LoadedCheck, code), in_process=code.path is None)
        self.arguments, _ = code.described_by(self.runner)
        if "state" in self.arguments:  # It will run beside the tools.
            self.runner.close()


class Checker:
    """Takes requests that hold the question, and the whole conversation as their messages."""

    def __init__(self, functions: Mapping[str, CheckFunction] = {}, tools: LiveTools | None = None) -> None:
        self._functions, self._tools = functions, tools

    def ask(self, request: Request) -> Outcome:
        """Marks an answer. A fault of the check's own leaves it unmarked."""
        assert request.question
        try:
            return Outcome(Call(request.key, assessment=self._result(request, request.question)))
        except LostStateError as error:
            return request.failed("forgotten" if request.params.get("may_start_again") else "rejected", error)
        except (CodeError, TimeoutError, BotwellError) as error:
            return request.failed("rejected", error)
        except Exception as error:
            return request.failed("rejected", described(error))

    def close(self) -> None:
        for function in self._functions.values():
            function.runner.close()

    def _result(self, request: Request, question: Question) -> CheckResult:
        from botwell.grading.checks import run_check  # It is slow to import.

        said = request.messages[len(question.messages) :]
        if said and said[-1].role == "tool":
            return CheckResult(False, "it was stopped, since it kept calling tools")
        answer, calls = _last(said, "assistant"), [call for message in said for call in message.tool_calls]
        reasons = []
        for part in question.checks:
            if part.kind == FUNCTION:
                result = self._function_result(part.expected, request, question, said)
            else:
                result = run_check(replace(part, also=()), answer, question.text, calls, question.tools)
            if not result.passed:
                return result
            reasons.append(result.reason)
        return CheckResult(True, "; ".join(filter(None, reasons)))

    def _function_result(
        self, name: str, request: Request, question: Question, said: Sequence[Message]
    ) -> CheckResult:
        if (function := self._functions.get(name)) is None:
            raise InputError(f"the function {name} was not given to --check")
        # A simulated user's opening is not part of the question.
        opening = next((message.content for message in said if message.role == "user"), "")
        calls = (call for message in said for call in message.tool_calls)
        values = {
            "answer": _last(said, "assistant"),
            "prompt": _last(question.messages, "user") or opening,
            "row": question.columns,
            "messages": request.chat if "messages" in function.arguments else [],
            "calls": [{"name": call.name, "arguments": arguments_in(call.arguments) or {}} for call in calls],
        }
        if "state" in function.arguments:
            assert self._tools
            with self._tools.state(request, said) as send:
                passed, reason = send(
                    "apply", owner_of(request.key), partial(_mark_state, function.code, values)
                )
        else:
            passed, reason = function.runner.call(request.timeout, "mark", values)
        return CheckResult(passed, reason or ("" if passed else f"it fails the check {name}"))


def _last(messages: Sequence[Message], role: str) -> str:
    """Returns the text of the last message in this role, without its tool calls."""
    return next((message.content for message in reversed(messages) if message.role == role), "")


class LoadedCheck(LoadedFunction):
    """Holds the check in its runner."""

    def __init__(self, code: Code, into: Copy | None = None) -> None:
        name = getattr(code.function, "__name__", code.function)
        super().__init__(code, f"The check {name}", _ARGUMENTS, into)

    def mark(self, values: dict[str, Any], state: ModuleType | None = None) -> tuple[bool, str]:
        """Returns whether the answer passes, and why. Any exception is the check's own fault."""
        try:
            result, _ = self.timed_call(values, state=state)
        except AssertionError as error:
            result = {"passed": False, "reason": error}
        if result is None and _only_asserts(self.function):
            result = True
        fields = result if isinstance(result, Mapping) else {"passed": result}
        passed = fields.get("passed")
        if type(passed).__name__ not in ("bool", "bool_"):  # NumPy has its own.
            shown = masked_message(repr(result))  # A secret that was cut first would not be found.
            raise TypeError(f"the check returned {shown:.60}; return a bool, or a dict with one as 'passed'")
        reason = masked_message(clean(str(fields.get("reason") or "")) or "")
        return bool(passed), reason[:_LONGEST_REASON]


def _mark_state(code: Code, values: dict[str, Any], copy: Copy, state: ModuleType) -> tuple[bool, str]:
    """Loads the check into the conversation's copy of the tools, so that its own imports see the same state."""
    return LoadedCheck(code, copy).mark(values, state)


def _only_asserts(function: Function) -> bool:
    """Tells whether a function asserts and returns no value, as a test does. From any other, None is a slip."""
    with suppress(OSError, TypeError, SyntaxError, ValueError):
        nodes = list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))))
        _, *helpers = (node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
        own = set(nodes).difference(*map(ast.walk, helpers))
        returns = any(isinstance(node, ast.Return) and node.value for node in own)
        return not returns and any(isinstance(node, ast.Assert | ast.Raise) for node in nodes)
    return False
