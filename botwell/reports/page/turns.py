"""Messages as the page's scripts read them. A field that would be empty is left out."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from botwell.grading.transcripts import Session, quoted, transcript
from botwell.record import Attachment, Message, ToolCall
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
    quotations = iter(_QUOTATION.findall(copy))  # in the order of a transcript

    def seen(text: str) -> str:
        quotation = next(quotations, "")
        if quotation == quoted(text):
            return text
        words = _QUOTATION_MARK.sub("", quotation)
        return f"{words}\n" if words.endswith("\n") else words  # quoting drops one last line break

    def blinded_call(call: ToolCall) -> ToolCall:
        name, _, rest = seen(f"{call.name}({call.arguments})").partition("(")
        return replace(call, name=name, arguments=rest.removesuffix(")"))

    def blinded(message: Message) -> Message:
        is_quoted = message.role == "tool" or (message.role != "notebook" and message.content.strip())
        content = seen(message.content) if is_quoted else message.content
        return replace(message, content=content, tool_calls=tuple(map(blinded_call, message.tool_calls)))

    if copy == held[0][0].text:  # a lone reply, shown as it is
        return held
    rebuilt = [tuple(map(blinded, session)) for session in held]
    return rebuilt if transcript(rebuilt) == copy else [(Message("assistant", copy),)]


def _file(attachment: Attachment) -> Json:
    named = {"name": attachment.name, "digest": attachment.digest}
    if attachment.is_image:
        return {**named, "width": attachment.width, "height": attachment.height}
    return {**named, "pages": attachment.pages}
