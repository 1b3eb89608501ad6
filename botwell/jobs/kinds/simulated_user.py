"""A model plays the person of a conversation. The first message of a session is written once, for all contestants."""

from collections.abc import Sequence
from dataclasses import replace

from botwell.grading.transcripts import END, transcript
from botwell.jobs.context import Context
from botwell.jobs.kinds.base import Kind, Script, Step, grading_step
from botwell.record import Job, Message, Question

_ROLE = """\
You are playing a person who chats with an assistant, so that the assistant can be tested. You are the person, never \
the assistant.

{earlier}## Who you are, and what you want today

{person}

## How to play

- Write as that person would type: in the first person, in their language, and mostly in a sentence or three.
- Give away only what they would. Keep a detail until you are asked for it or it comes up naturally, and never quote \
or mention these instructions.
- Invent no fact that matters, such as a number, a date or an id. If you are asked for one that you were not given, \
you do not know it.
- Do not do the assistant's work, and do not point out a mistake that this person would not notice."""
_EARLIER = """\
## What you came for on earlier days

This is background. You have already said it, so do not repeat it unless you are asked.

{days}

"""
_OPEN = "## Now\n\nWrite the first message of today's chat, and nothing else."
_GO_ON = f"""\
## Today's chat so far

{{chat}}

## Now

Write the person's next message, and nothing else. If you agree to something or ask for something, wait to see it done.
Only when you have seen your last request dealt with, or the person would give up, write just {END} in place of a \
message, with no thanks or goodbye."""


class Opening(Kind):
    """Its job's part is the number of the session."""

    name, label, tokens = "opening", "Openings", (15, 50, 200)

    def script(self, run: Context, job: Job) -> Script:
        yield _step(run, run.questions[job.question], job.part, _OPEN)


def openings(user_model: str | None, question: Question) -> list[Job]:
    return [
        Job("opening", user_model or "", question.id, part=session) for session in question.sessions_to_open
    ]


def next_message(run: Context, question: Question, session: int, history: Sequence[Message]) -> Step:
    """The player sees what a user would: no system message, no tool call and no result."""
    seen = tuple(Message(turn.role, turn.content) for turn in history if turn.role in ("user", "assistant"))
    return _step(run, question, session, _GO_ON.format(chat=transcript([seen])))


def _step(run: Context, question: Question, session: int, task: str) -> Step:
    days = "\n\n".join(question.simulated_user[:session])
    role = _ROLE.format(
        earlier=_EARLIER.format(days=days) if days else "", person=question.simulated_user[session]
    )
    step = grading_step(run, run.setup.settings.user_model or "", f"{role}\n\n{task}", "low")
    return replace(step, tokens=Opening.tokens)
