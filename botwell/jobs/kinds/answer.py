"""A contestant's answer to a question."""

from dataclasses import replace

from botwell.grading.checks import passes
from botwell.grading.thinking import strip_thinking
from botwell.jobs.blinding import blind
from botwell.jobs.context import Context
from botwell.jobs.kinds.base import Kind, Script, Step
from botwell.record import Call, Contestant, Job, Message, Model, Question, Settings


class Answer(Kind):
    name, label, tokens, phase = "essay", "Answers", (600, 1100, 2200), "answer"

    def script(self, run: Context, job: Job) -> Script:
        contestant = run.contestants[job.author]
        yield Step(
            job.model, _asked(run.setup.settings, contestant, run.questions[job.question]), contestant.params
        )

    def read(self, run: Context, job: Job, reply: Call) -> Call:
        writer = run.models.get(job.model) or Model(job.author)
        return examined(
            reply, run.setup.settings, run.contestants[job.author], run.questions[job.question], writer
        )

    def sample(self, run: Context, job: Job) -> tuple[int, object]:
        return run.contestant_copy[job.author], ""


def examined(
    answer: Call, settings: Settings, contestant: Contestant, question: Question, writer: Model
) -> Call:
    """The answer with the result of its check, and the copy that graders are to see."""
    text = answer.message.text
    asked = "\n\n".join(message.content for message in _asked(settings, contestant, question))
    copy = blind(text, writer, asked)
    said = strip_thinking(text, asked)
    passed = passes(question.check, said, question.text) if question.check else None
    # Only a file can hold an empty answer, and it is an F with a check or without.
    return replace(
        answer, passed=passed if said.strip() else False, blinded="" if copy == text else copy or " "
    )


def _asked(settings: Settings, contestant: Contestant, question: Question) -> tuple[Message, ...]:
    ours = list(filter(None, [settings.role, contestant.system]))
    if not ours:
        return question.messages
    # Many chat templates take one system message, and only as the first.
    systems = [*ours, *(turn.content for turn in question.messages if turn.role == "system")]
    turns = [turn for turn in question.messages if turn.role != "system"]
    return (Message("system", "\n\n".join(systems)), *turns)
