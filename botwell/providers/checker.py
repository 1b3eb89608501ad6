"""Marks an answer by its question's check. It is a provider, so that a slow check holds up no other work."""

from botwell.providers.base import Outcome, Request
from botwell.providers.user_code import described
from botwell.record import Call, CheckResult, Failure


class Checker:
    """A request holds the question, and the whole conversation as its messages."""

    def ask(self, request: Request) -> Outcome:
        try:
            return Outcome(Call(request.key, assessment=_result(request)))
        except Exception as error:  # the fault is the check's own, so the answer stays unmarked
            return Outcome(Call(request.key, error=Failure("rejected", described(error))))

    def close(self) -> None:
        pass


def _result(request: Request) -> CheckResult:
    from botwell.grading.checks import run_check  # slow to load

    question = request.question
    assert question
    assert question.check
    answer = next(message for message in reversed(request.messages) if message.role == "assistant")
    return run_check(question.check, answer.text, question.text, answer.tool_calls, question.tools)
