"""Gets a contestant's answer, which is one reply or a whole conversation, and has it checked."""

from collections.abc import Sequence
from dataclasses import replace

from botwell.grading.thinking import strip_thinking
from botwell.grading.tool_calls import fault_of
from botwell.grading.transcripts import sessions
from botwell.jobs.blinding import blind, blind_conversation
from botwell.jobs.context import Context
from botwell.jobs.kinds.asking import asked, asked_text, asking_step
from botwell.jobs.kinds.base import Kind, Script, Step
from botwell.jobs.kinds.conversation import Conversation, openings
from botwell.record import Call, Contestant, FinalAnswer, Job, Model, Question, Settings, answer_hash

_MOST_RESTARTS = 5  # A conversation whose state is lost starts again only so often, since each is paid for.


class Answering(Kind):
    name, label, tokens, phase = "essay", "Answers", (600, 1100, 2200), "answer"

    def waits_for(self, run: Context, job: Job) -> Sequence[Job]:
        return openings(run.setup.settings.user_model, run.questions[job.question])

    def script(self, run: Context, job: Job) -> Script:
        question, contestant = run.questions[job.question], run.contestants[job.author]
        if contestant.model is None:  # It is supplied whole, or not at all.
            return
        if run.is_live(question):
            yield from Conversation(run, job).script()
        else:
            yield asking_step(run, job, asked(run.setup.settings, contestant, question))

    def assess(self, run: Context, job: Job, reply: Call) -> FinalAnswer:
        replies = (*run.ledger.replies(job.key())[: reply.key.step], reply)
        writer = run.models.get(job.model) or Model(job.author)
        return assess_answer(
            replies, run.setup.settings, run.contestants[job.author], run.questions[job.question], writer
        )

    def sample(self, run: Context, job: Job) -> tuple[int, object] | None:
        if job.author in run.setup.previous.values():  # A cached answer could not show a change.
            return None
        return run.contestant_copy[job.author], ""


class Checking(Kind):
    """The plan adds this job for each assigned answer whose question has a check."""

    name, label, tokens = "check", "Checks", (0, 0, 0)
    thinks = False

    def waits_for(self, run: Context, job: Job) -> Sequence[Job]:
        return [run.answer_job(job.question, job.author)]

    def script(self, run: Context, job: Job) -> Script:
        question, replies = run.questions[job.question], run.answer_replies(job.question, job.author)
        prompt = asked_text(run.setup.settings, run.contestants[job.author], question)
        said = (turn for session in sessions(replies, prompt) for turn in session if turn.role != "notebook")
        checked = replies[-1].text_hash if replies else answer_hash(None)
        # A regrade buys no answer, and one from a file or an earlier run cannot be asked for again.
        is_live = run.setup.settings.policy != "regrade" and not any(reply.is_from_file for reply in replies)
        restarts = run.ledger.restarts[run.answer_job(job.question, job.author)]
        yield Step(
            job.model,
            (*question.messages, *said),
            {"may_start_again": is_live and restarts < _MOST_RESTARTS},
            question=replace(question, tools=run.tools(question)),
            answer_hash=checked,
        )


def assess_answer(
    replies: Sequence[Call], settings: Settings, contestant: Contestant, question: Question, writer: Model
) -> FinalAnswer:
    """Makes the graders' copy of a finished answer, and finds the faults that make it an F without a review."""
    prompt = asked_text(settings, contestant, question)
    last = next(reply for reply in reversed(replies) if not reply.turn or reply.turn.role == "assistant")
    text = last.message.text
    # A name that the reference holds is content, just as one in the prompt is.
    known = f"{prompt}\n{strip_thinking(question.reference or '')}"
    if last.turn or (question.tools and text.strip()):
        copy = blind_conversation(sessions(replies, prompt), writer, known)
    else:
        copy = blind(text, writer, known)
    # A malformed call in a live conversation has gone back to the model, and is left to the graders.
    faults = [fault_of(call, question.tools) for call in last.tool_calls if question.tools and not last.turn]
    return FinalAnswer(
        blinded=None if copy == replies[-1].message.text else copy,
        is_empty=len(replies) == 1 and not strip_thinking(text, prompt).strip(),
        tool_fault=next(filter(None, faults), ""),
    )
