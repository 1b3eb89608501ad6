"""Messages as the page's scripts read them. A field that would be empty is left out."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from botwell.grading.transcripts import Session, quoted, transcript
from botwell.record import Attachment, Message
from botwell.reports.page.maths import with_formulas

Json = dict[str, Any]

_QUOTATION = re.compile(r"^>.*(?:\n>.*)*", re.MULTILINE)
_QUOTATION_MARK = re.compile(r"^> ?", re.MULTILINE)


def turn(message: Message) -> Json:
    extras = {
        "calls": [{"name": c.name, "arguments": c.arguments, "id": c.id} for c in message.tool_calls],
        "answers": message.tool_call_id,
        "files": list(map(_file, message.attachments)),
    }
    text = [message.content] if message.role == "tool" else with_formulas(message.content)
    return {"role": message.role, "text": text} | {name: value for name, value in extras.items() if value}


def turns(held: Sequence[Session]) -> list[list[Json]]:
    return [list(map(turn, session)) for session in held]


def as_graded(held: Sequence[Session], copy: str) -> Sequence[Session]:
    """The turns with the words of the copy that graders saw. Where they do not add up to it, that copy whole."""
    seen = dict(zip(_QUOTATION.findall(transcript(held)), _QUOTATION.findall(copy), strict=False))

    def blinded(message: Message) -> Message:
        own = quoted(message.content)
        if message.role == "tool" or seen.get(own, own) == own:
            return message
        return replace(message, content=_QUOTATION_MARK.sub("", seen[own]))

    rebuilt = [tuple(map(blinded, session)) for session in held]
    is_whole = copy in (transcript(rebuilt), rebuilt[0][0].text)
    return rebuilt if is_whole else [(Message("assistant", copy),)]


def _file(attachment: Attachment) -> Json:
    size = {"width": attachment.width, "height": attachment.height}
    return {"name": attachment.name, "digest": attachment.digest} | (
        size if attachment.is_image else {"pages": attachment.pages}
    )
