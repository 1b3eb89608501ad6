"""What the page shows of one answer and its reviews, once it is opened."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from botwell.analysis.collect import Answer, AutoFail, Review, how_cut
from botwell.grading.checks import field_results
from botwell.grading.tool_calls import fault_of
from botwell.grading.transcripts import Session, quoted, sessions, transcript
from botwell.jobs.kinds.conversation import LONGEST_NOTEBOOK, MOST_STEPS
from botwell.record import Attachment, Call, Message, Question, ToolCall
from botwell.reports.page.maths import with_formulas
from botwell.wording import dollars, sentence

Json = dict[str, Any]

_FAULTS: dict[AutoFail, str] = {
    "refused": "The model refused to answer",
    "overthought": "The model thought past its token limit",
    "failed check": "Failed a check",
    "empty": "This answer is empty",
    "too long": "The question does not fit the model's context",
    "crashed": "The app raised an exception or exited",
    "bad tool call": "It calls a tool wrongly",
}
_QUOTATION = re.compile(r"^>.*(?:\n>.*)*", re.MULTILINE)
_QUOTATION_MARK = re.compile(r"^> ?", re.MULTILINE)


def answer_texts(answer: Answer, question: Question) -> Json:
    """Returns an answer's text or turns, with what the rules made of it.

    `blinded` is the copy that graders saw. It is empty where that equals the answer, and None if not on record.
    """
    texts: Json = {
        "fault": answer.auto_fail and _FAULTS[answer.auto_fail],
        "reason": answer.failure.message if answer.failure else answer.reason,
        "notes": _cut_off(answer.call),
    }
    if not (call := answer.call):
        why = answer.why_missing or "the source does not hold it"
        return texts if answer.auto_fail else texts | {"notes": [sentence(f"No answer: {why}")]}
    if answer.why_missing:
        texts["notes"] = [sentence(f"No grade: {answer.why_missing}")]
    texts["has_passed"] = bool(question.check) and not (answer.auto_fail or answer.why_missing)
    if question.check and answer.auto_fail == "failed check":
        texts["fields"] = field_results(question.check, call.text or "")
    seen = None if answer.auto_fail or answer.passed_alone else answer.replies[-1].graded_text
    is_chat = call.turn or call.tool_calls or (question.tools and answer.text.strip())
    texts |= _conversation(answer, question, seen) if is_chat else _reply(answer.text, call.text, seen)
    return texts | {"contexts": answer.contexts, "usage": _usage(answer)}


def review_texts(review: Review) -> Json:
    notes = [sentence(f"No grade: {review.why_missing}")] if review.why_missing else []
    text = with_formulas(review.feedback) if review.feedback else None
    return {"text": text, "notes": notes + _cut_off(review.call)}


def _usage(answer: Answer) -> Json:
    """Returns the answer's time and cost, and the tokens of each of its replies. An unknown is None."""
    return {
        "seconds": answer.latency,
        "tokens": [(reply.input_tokens, reply.output_tokens) for reply in answer.own_replies],
        "cost": None if answer.cost is None else dollars(answer.cost),
    }


def _cut_off(call: Call | None) -> list[str]:
    return [f"{how.capitalize()}."] if (how := how_cut(call)) else []


def _reply(text: str, written: str | None, seen: str | None) -> Json:
    return {
        "text": with_formulas(text),
        "exact": None if written == text else written,
        "blinded": "" if seen == text else seen and with_formulas(seen),
    }


def _conversation(answer: Answer, question: Question, seen: str | None) -> Json:
    original = list(sessions(answer.replies))
    shown = _turns(original)
    own = [message for session in shown for message in session if message["role"] == "assistant"]
    replies = [call for call in answer.replies if not call.turn or call.turn.role == "assistant"]
    for message, reply in zip(own, replies, strict=True):
        if [reply.message.content] != message["text"]:
            message["exact"] = reply.message.content
    if answer.auto_fail == "bad tool call" and not answer.failure:
        own[-1]["faults"] = [fault_of(call, question.tools) for call in replies[-1].tool_calls]
    graded = None if seen is None else as_graded(original, seen)
    is_stopped = original[-1][-1].role == "tool" and not answer.failure
    return {
        "sessions": shown,
        "blinded": "" if graded == original else graded and _turns(graded),
        "stopped_after": MOST_STEPS if is_stopped else None,
    }


def turn(message: Message) -> Json:
    extras = {
        "calls": [{"name": c.name, "arguments": c.arguments, "id": c.id} for c in message.tool_calls],
        "answers": message.tool_call_id,
        "files": list(map(_file, message.attachments)),
    }
    content = message.content
    if message.role == "notebook":
        content, extras["lost"] = content[:LONGEST_NOTEBOOK], content[LONGEST_NOTEBOOK:]
    text = [content] if message.role == "tool" else with_formulas(content)
    return {"role": message.role, "text": text} | {name: value for name, value in extras.items() if value}


def _turns(original: Sequence[Session]) -> list[list[Json]]:
    return [list(map(turn, session)) for session in original]


def as_graded(original: Sequence[Session], copy: str) -> Sequence[Session]:
    """Splits the copy that graders saw into the conversation's turns. If it does not fit them, it stays one turn."""
    quotations = iter(_QUOTATION.findall(copy))  # They come in the order of a transcript.

    def seen(text: str) -> str:
        quotation = next(quotations, "")
        if quotation == quoted(text):
            return text
        words = _QUOTATION_MARK.sub("", quotation)
        return f"{words}\n" if words.endswith("\n") else words  # Quoting drops one last line break.

    def blinded_call(call: ToolCall) -> ToolCall:
        name, _, rest = seen(f"{call.name}({call.arguments})").partition("(")
        return replace(call, name=name, arguments=rest.removesuffix(")"))

    def blinded(message: Message) -> Message:
        is_quoted = message.role == "tool" or (message.role != "notebook" and message.content.strip())
        content = seen(message.content) if is_quoted else message.content
        return replace(message, content=content, tool_calls=tuple(map(blinded_call, message.tool_calls)))

    if copy == original[0][0].text:  # A lone reply is shown as it is.
        return original
    rebuilt = [tuple(map(blinded, session)) for session in original]
    return rebuilt if transcript(rebuilt) == copy else [(Message("assistant", copy),)]


def _file(attachment: Attachment) -> Json:
    fields = ("width", "height") if attachment.is_image else ("pages",)
    return {field: getattr(attachment, field) for field in ("name", "digest", *fields)}
