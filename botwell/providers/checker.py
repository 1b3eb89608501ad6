"""Marks an answer by its question's check. It is a provider, so that a slow check holds up no other work."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from botwell.errors import BotwellError, InputError, LostStateError
from botwell.masking import described
from botwell.providers.base import Outcome, Request
from botwell.record import FUNCTION, Call, Check, CheckResult, Failure, Message, Question
from botwell.record.calls import FailureKind
from botwell.runners import CodeError

if TYPE_CHECKING:
    from botwell.providers.check_functions import CheckFunction
    from botwell.providers.tools import LiveTools


class Checker:
    """A request holds the question, and the whole conversation as its messages."""

    def __init__(
        self, functions: Mapping[str, "CheckFunction"] = {}, toolbox: "LiveTools | None" = None
    ) -> None:
        self._functions, self._toolbox = functions, toolbox

    def ask(self, request: Request) -> Outcome:
        """A fault of the check's own leaves the answer unmarked."""
        try:
            return Outcome(Call(request.key, assessment=self._result(request)))
        except LostStateError as error:
            kind: FailureKind = "forgotten" if request.params.get("may_start_again") else "rejected"
            return Outcome(Call(request.key, error=Failure(kind, str(error))))
        except (CodeError, TimeoutError, BotwellError) as error:
            return Outcome(Call(request.key, error=Failure("rejected", str(error))))
        except Exception as error:
            return Outcome(Call(request.key, error=Failure("rejected", described(error))))

    def close(self) -> None:
        for function in self._functions.values():
            function.runner.close()

    def _result(self, request: Request) -> CheckResult:
        from botwell.grading.checks import run_check  # It is slow to import.

        question = request.question
        assert question
        assert question.check
        said = request.messages[len(question.messages) :]
        if said and said[-1].role == "tool":
            return CheckResult(False, "it was stopped, since it kept calling tools")
        answer, calls = _last(said, "assistant"), [call for message in said for call in message.tool_calls]
        reasons = []
        for part in (question.check, *question.check.also):
            if part.kind == FUNCTION:
                result = self._function_result(part, request, question)
            else:
                result = run_check(replace(part, also=()), answer, question.text, calls, question.tools)
            if not result.passed:
                return result
            reasons.append(result.reason)
        return CheckResult(True, "; ".join(filter(None, reasons)))

    def _function_result(self, check: Check, request: Request, question: Question) -> CheckResult:
        if (function := self._functions.get(check.expected)) is None:
            raise InputError(f"the function {check.expected} was not given to --check")
        said = request.messages[len(question.messages) :]
        values = _values(request, question, function.arguments)
        if "state" in function.arguments:
            assert self._toolbox
            owner = question.id, request.key.author
            with self._toolbox.state(owner, question, said, request.timeout) as runner:
                passed, reason = runner.call(request.timeout, "check", owner, function.code, values)
        else:
            passed, reason = function.runner.call(request.timeout, "mark", values)
        return CheckResult(passed, reason or ("" if passed else f"it fails the check {check.expected}"))


def _values(request: Request, question: Question, wanted: Sequence[str]) -> dict[str, Any]:
    """Returns the arguments of a check function, apart from `state`."""
    from botwell.grading.tool_calls import arguments_in  # It is slow to import.

    said = request.messages[len(question.messages) :]
    opening = (message.content for message in said if message.role == "user")
    calls = (call for message in said for call in message.tool_calls)
    return {
        "answer": _last(said, "assistant"),
        "prompt": _last(question.messages, "user") or next(opening, ""),
        "row": question.columns,
        "messages": request.chat if "messages" in wanted else [],
        "calls": [{"name": call.name, "arguments": arguments_in(call.arguments) or {}} for call in calls],
    }


def _last(messages: Sequence[Message], role: str) -> str:
    """Returns the text of the last message in this role, without its tool calls."""
    return next((message.content for message in reversed(messages) if message.role == role), "")
