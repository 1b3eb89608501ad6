"""Holds a live conversation: the contestant's replies, its tools' results, a simulated user and the notebook."""

from collections.abc import Generator, Sequence
from dataclasses import replace

from botwell.grading.tool_calls import arguments_in
from botwell.grading.transcripts import END, is_leaving, said, transcript
from botwell.jobs.context import Context
from botwell.jobs.kinds.asking import asked, asking_step
from botwell.jobs.kinds.base import Kind, Script, Step, grading_step
from botwell.providers.base import Range
from botwell.record import ANSWER_FORM_PARAMS, TOOLS_MODEL, Call, Job, Message, Question, ToolCall, Turn

MOST_STEPS = 12  # A contestant that still calls tools after so many steps of one turn is stopped.
# Until the run has seen some, a forecast expects so many turns in a session, and steps in a turn with tools.
_FEWEST_TURNS, _USUAL_TURNS, _USUAL_STEPS = 2, 5, 2
_RESULT_TOKENS = (20, 300, 1_000)
LONGEST_NOTEBOOK = 1_500  # This counts characters.
_WRITE_NOTEBOOK = """\
Today's conversation, in which you were the assistant, is over:

{chat}

This person will come back on another day. You will remember nothing but your notebook, so write it afresh now, in \
under 150 words: whatever will help you to serve them well, from today and from your earlier notes. Write the notebook \
alone."""
_READ_NOTEBOOK = (
    "You have talked with this person before. This is the notebook that you kept, which they cannot see:"
)

_PLAY_USER = """\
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


class Conversation:
    def __init__(self, run: Context, job: Job) -> None:
        self._run, self._job = run, job
        self._question, self._contestant = run.questions[job.question], run.contestants[job.author]
        self._history = list(asked(run.setup.settings, self._contestant, self._question))
        self._asked = "\n\n".join(message.content for message in self._history)
        # The tools' state follows from the calls of all the sessions, and their results show whether it is the same.
        self._calls: tuple[ToolCall, ...] = ()
        self._results: tuple[Message, ...] = ()
        self._is_app = job.model in run.setup.apps
        self._session = 0
        self._has_replied = False
        seen = run.ledger.shape
        self._usual_turns = seen.turns / seen.sessions if seen.sessions else _USUAL_TURNS
        self._usual_steps = seen.steps / seen.turns if seen.turns else _USUAL_STEPS

    def script(self) -> Script:
        system = [message.content for message in self._history if message.role == "system"]
        notebook = ""
        for session in range(max(1, len(self._question.simulated_user))):
            self._session = session
            if session:
                notebook = (yield from self._notebook()) or notebook
                told = "\n\n".join([*system, _READ_NOTEBOOK, notebook] if notebook else system)
                self._history = [Message("system", told)] if told else []
            if not (yield from self._talk()):
                return

    def _talk(self) -> Generator[Step, Call, bool]:
        """Holds one session. Returns False where the contestant had to be stopped."""
        question, cues = self._question, [self._opening()]
        if not self._session:
            cues += question.later_turns
        for cue in cues:
            if not (yield from self._reply(cue, (1, 1, 1))):
                return False
        most_turns = self._run.setup.settings.max_turns if question.simulated_user else 0
        was_leaving = False
        for turn in range(len(cues) + 1, most_turns + 1):
            step = _next_user_message(self._run, question, self._session, self._history)
            reply = yield replace(step, turn=Turn("user", self._session), times=self._chances(turn - 1))
            message = said(reply)
            if not (message.content or _is_unwritten(reply)) or (was_leaving and is_leaving(reply)):
                break
            was_leaving = is_leaving(reply)
            self._history.append(message)
            if not (yield from self._reply("", self._chances(turn))):
                return False
        return True

    def _reply(self, cue: str, chances: Range) -> Generator[Step, Call, bool]:
        """Takes one turn of the contestant's, with its tool calls. Returns False where it would not stop calling."""
        if cue:
            self._history.append(Message("user", cue))
        has_tools = bool(self._run.running_tools(self._question)) and not self._is_app
        low, usual, high = chances
        times = (low, usual * self._usual_steps, high * 2 * self._usual_steps) if has_tools else chances
        for number in range(MOST_STEPS):
            step = asking_step(self._run, self._job, tuple(self._history), is_first=not self._has_replied)
            self._has_replied = True
            # The next step repeats all of the history so far.
            ends_here = len(self._history) - 1, len(self._history[-1].content)
            turn = Turn("assistant", self._session, "" if number else cue)
            reply = yield replace(step, turn=turn, times=times, shared_until=(*step.shared_until, ends_here))
            message = said(reply, self._asked)
            if has_tools and _is_unwritten(reply):
                yield self._tool_step("", (0, times[1] - usual, times[2] - high))
            if not (has_tools and message.tool_calls):
                # Some servers refuse an empty message.
                self._history.append(replace(message, content=message.content or "...", tool_calls=()))
                return True
            self._history.append(replace(message, tool_calls=tuple(map(_sendable, message.tool_calls))))
            for call in message.tool_calls:
                self._calls += (call,)
                result = said((yield self._tool_step(call.id)))
                self._results += (result,)
                self._history.append(result)
        return False

    def _tool_step(self, call_id: str, times: Range = (1, 1, 1)) -> Step:
        calls, turn = Message("assistant", "", self._calls), Turn("tool", self._session, tool_call_id=call_id)
        return Step(
            TOOLS_MODEL.name,
            (calls, *self._results),
            question=self._question,
            tokens=_RESULT_TOKENS,
            times=times,
            turn=turn,
        )

    def _notebook(self) -> Generator[Step, Call, str]:
        """Asks for notes on the session that has just ended. An app keeps its own memory."""
        if self._is_app:
            return ""
        system = tuple(message for message in self._history if message.role == "system")
        chat = transcript([tuple(self._history[len(system) :])])
        params = {
            name: value for name, value in self._contestant.params.items() if name not in ANSWER_FORM_PARAMS
        }
        messages = (*system, Message("user", _WRITE_NOTEBOOK.format(chat=chat)))
        reply = yield Step(
            self._job.model,
            messages,
            params,
            self._contestant.effort,
            tokens=(60, 150, 300),
            turn=Turn("notebook", self._session - 1),
        )
        return said(reply).content[:LONGEST_NOTEBOOK]

    def _opening(self) -> str:
        jobs = openings(self._run.setup.settings.user_model, self._question)
        reply = next((self._run.ledger.reply(job.key()) for job in jobs if job.part == self._session), None)
        if reply is None:
            return "..." if self._session in self._question.sessions_to_open else ""
        return said(replace(reply, turn=Turn("user"))).content or "Hello."

    def _chances(self, turn: int) -> Range:
        """Returns the low, expected and high chance that a session lasts so many turns."""
        return float(turn <= _FEWEST_TURNS), min(1, max(0, self._usual_turns + 1 - turn)), 1


def _sendable(call: ToolCall) -> ToolCall:
    """Empties broken arguments, which some servers refuse. The call's result says what was wrong."""
    is_sound = call.arguments.strip() and arguments_in(call.arguments) is not None
    return call if is_sound else replace(call, arguments="{}")


def _is_unwritten(reply: Call) -> bool:
    """Tells whether this is the empty reply with which a forecast plays a script."""
    return reply.text is None and not reply.tool_calls


class Opening(Kind):
    """A session's first message is written once, for all contestants. The job's part is the session's number."""

    name, label, tokens = "opening", "Openings", (15, 50, 200)

    def script(self, run: Context, job: Job) -> Script:
        yield _user_step(run, run.questions[job.question], job.part, _OPEN)


def openings(user_model: str | None, question: Question) -> list[Job]:
    return [
        Job("opening", user_model or "", question.id, part=session) for session in question.sessions_to_open
    ]


def _next_user_message(run: Context, question: Question, session: int, history: Sequence[Message]) -> Step:
    """Asks for the user's next message. Its model sees no system message, tool call or result."""
    seen = tuple(Message(turn.role, turn.content) for turn in history if turn.role in ("user", "assistant"))
    return _user_step(run, question, session, _GO_ON.format(chat=transcript([seen])))


def _user_step(run: Context, question: Question, session: int, task: str) -> Step:
    days = "\n\n".join(question.simulated_user[:session])
    role = _PLAY_USER.format(
        earlier=_EARLIER.format(days=days) if days else "", person=question.simulated_user[session]
    )
    step = grading_step(run, run.setup.settings.user_model or "", f"{role}\n\n{task}", "low")
    return replace(step, tokens=Opening.tokens)
