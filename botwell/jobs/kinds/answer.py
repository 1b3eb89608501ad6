"""A contestant's answer to a question."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from botwell.grading.checks import passes
from botwell.grading.thinking import strip_thinking
from botwell.jobs.blinding import blind
from botwell.jobs.kinds.base import Job, Kind, Messages
from botwell.record import Call, Contestant, Message, Model, Question

if TYPE_CHECKING:
    from botwell.jobs.plan import Plan


class Answer(Kind):
    name, label, tokens, phase = "essay", "Answers", (600, 1100, 2200), "answer"

    def messages(self, plan: "Plan", job: Job) -> Messages:
        return _asked(plan.contestants[job.author], plan.questions[job.question])

    def params(self, plan: "Plan", job: Job) -> dict[str, Any]:
        return plan.contestants[job.author].params

    def read(self, plan: "Plan", job: Job, reply: Call) -> Call:
        writer = plan.models.get(job.model) or Model(job.author)
        return examined(reply, plan.contestants[job.author], plan.questions[job.question], writer)

    def sample(self, plan: "Plan", job: Job) -> tuple[int, object]:
        return plan.contestant_copy[job.author], ""


def examined(answer: Call, contestant: Contestant, question: Question, writer: Model) -> Call:
    """The answer with the result of its check, and the copy that graders are to see."""
    text = answer.text or ""
    asked = "\n\n".join(message.content for message in _asked(contestant, question))
    copy = blind(text, writer, asked)
    return replace(
        answer,
        passed=passes(question.check, strip_thinking(text, asked)) if question.check else None,
        blinded="" if copy == text else copy or " ",
    )


def _asked(contestant: Contestant, question: Question) -> Messages:
    if not contestant.system:
        return question.messages
    # Many chat templates take one system message, and only as the first.
    systems = [contestant.system, *(turn.content for turn in question.messages if turn.role == "system")]
    turns = [turn for turn in question.messages if turn.role != "system"]
    return (Message("system", "\n\n".join(systems)), *turns)
