"""Rebuilds what was said in a live conversation from the replies to its steps."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from botwell.grading.thinking import strip_thinking
from botwell.record import Call, Message, Turn
from botwell.wording import grouped

END = "[END]"  # A simulated user ends a session with this.
_END = re.compile(r"[*`]*(?:\[END\]|\AEND\.?\Z)[*`.]*", re.IGNORECASE)

Session = tuple[Message, ...]  # Its roles are user, assistant, tool and notebook.


def said(reply: Call, asked: str = "") -> Message:
    """Returns a reply as the others in its conversation get it. A user's is empty where it ends the session."""
    turn, text = reply.turn or Turn(), reply.text or ""
    if turn.role == "tool":
        return Message("tool", text, tool_call_id=turn.tool_call_id)
    text = strip_thinking(text, asked)
    if turn.role == "user":
        # A user who says "yes, do that" and ends in one breath has not yet seen it done.
        return Message("user", _END.sub("", text.strip()).strip())
    if turn.role == "notebook":
        return Message("notebook", text.strip())
    calls = (
        replace(call, id=call.id or f"call_{reply.key.step}_{number}")
        for number, call in enumerate(reply.tool_calls)
    )
    return Message("assistant", text, tuple(calls), opaque=reply.opaque)


def is_leaving(reply: Call) -> bool:
    return bool(_END.search(strip_thinking(reply.text or "").strip()))


def sessions(replies: Iterable[Call], asked: str = "") -> tuple[Session, ...]:
    """Returns all that followed the question's own messages."""
    found = []
    for reply in replies:
        turn, message = reply.turn or Turn(), said(reply, asked)
        if turn.cue:
            found.append((turn.session, Message("user", turn.cue)))
        if message.content or message.role != "user":
            found.append((turn.session, message))
    return tuple(map(tuple, grouped(found).values()))


def transcript(conversation: Sequence[Session]) -> str:
    """Writes out all but the notebooks, which are private. Each text is quoted, so no speaker can pass for another."""
    parts = []
    for number, session in enumerate(conversation, 1):
        if len(conversation) > 1:
            parts.append(f"Session {number}, on a later day" if number > 1 else "Session 1")
        parts += [f"{label}:\n{quoted(text)}" for label, text in _entries(session)]
    return "\n\n".join(parts)


def are_alike(answer: Sequence[Call], other: Sequence[Call]) -> bool:
    """Tells whether a grader would be shown the same of both answers' replies."""

    def shown(replies: Sequence[Call]) -> tuple[str, list[str]]:
        return transcript(sessions(replies)), [context for reply in replies for context in reply.contexts]

    return bool(answer and other) and not answer[-1].cut_off and shown(answer) == shown(other)


def quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in text.splitlines() or [""])


def _entries(session: Session) -> Iterator[tuple[str, str]]:
    for message in session:
        if message.role == "tool":
            yield "The tool's result", message.content
        elif message.role != "notebook" and message.content.strip():
            yield message.role.capitalize(), message.content
        for call in message.tool_calls:
            yield "Assistant calls a tool", f"{call.name}({call.arguments})"
