"""A contestant's answer to a question: one reply, or a whole conversation."""

from collections.abc import Sequence
from dataclasses import replace

from botwell.grading.thinking import strip_thinking
from botwell.grading.tool_calls import fault_of
from botwell.grading.transcripts import said, sessions
from botwell.jobs.blinding import blind, blind_conversation
from botwell.jobs.context import Context
from botwell.jobs.kinds.asking import asked, asking_step
from botwell.jobs.kinds.base import Kind, Script
from botwell.jobs.kinds.conversation import Conversation
from botwell.jobs.kinds.simulated_user import openings
from botwell.record import Call, Contestant, Job, Model, Question, Settings


class Answer(Kind):
    name, label, tokens, phase = "essay", "Answers", (600, 1100, 2200), "answer"

    def waits_for(self, run: Context, job: Job) -> Sequence[Job]:
        return openings(run.setup.settings.user_model, run.questions[job.question])

    def script(self, run: Context, job: Job) -> Script:
        question, contestant = run.questions[job.question], run.contestants[job.author]
        if contestant.model is None:  # it is supplied whole, or not at all
            return
        if run.is_live(question):
            yield from Conversation(run, job).script()
        else:
            yield asking_step(run, job, asked(run.setup.settings, contestant, question))

    def read(self, run: Context, job: Job, reply: Call) -> Call:
        replies = (*run.ledger.replies(job)[: reply.key.step], reply)
        if reply.turn and self._goes_on(run, job, replies):
            return replace(reply, continues=True)
        writer = run.models.get(job.model) or Model(job.author)
        return score_answer(
            replies, run.setup.settings, run.contestants[job.author], run.questions[job.question], writer
        )

    def sample(self, run: Context, job: Job) -> tuple[int, object]:
        return run.contestant_copy[job.author], ""

    def _goes_on(self, run: Context, job: Job, replies: Sequence[Call]) -> bool:
        script = self.script(run, job)
        try:
            next(script)
            for reply in replies:
                script.send(reply)
        except StopIteration:
            return False
        return True


def score_answer(
    replies: Sequence[Call], settings: Settings, contestant: Contestant, question: Question, writer: Model
) -> Call:
    """The reply that ends an answer, with the result of the answer's check and the copy that graders are to see."""
    prompt = "\n\n".join(message.content for message in asked(settings, contestant, question))
    last = next(reply for reply in reversed(replies) if not reply.turn or reply.turn.role == "assistant")
    if last.turn or (question.tools and last.message.text.strip()):
        copy = blind_conversation(sessions(replies, prompt), writer, prompt)
    else:
        copy = blind(last.message.text, writer, prompt)
    # A malformed call in a live conversation has gone back to the model, and is left to the graders.
    faults = [fault_of(call, question.tools) for call in last.tool_calls if question.tools and not last.turn]
    fault, text = next(filter(None, faults), ""), strip_thinking(last.message.text, prompt)
    passed = None
    if question.check:
        from botwell.grading.checks import passes  # slow to load

        passed = passes(question.check, text, question.text, said(last).tool_calls)
    if fault or not (text.strip() or replies[1:]):  # only a file or an app can give an empty answer
        passed = False
    ending = replies[-1]
    return replace(
        ending, passed=passed, tool_fault=fault, blinded="" if copy == ending.message.text else copy or " "
    )
