"""What the page shows of one answer and its reviews, once it is opened."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from botwell.analysis.collect import Answer, AutoFail, Review, how_cut
from botwell.grading.checks import NOT_JSON, field_results
from botwell.grading.transcripts import Session, quoted, sessions, transcript
from botwell.record import Attachment, Call, Message, Question, ToolCall
from botwell.reports.page.maths import with_formulas
from botwell.wording import counted, listed, sentence

# What a cell says in place of a letter, and what the reader says of it.
AUTO_FAILS: dict[AutoFail, tuple[str, str]] = {
    "refused": ("refused", "The model refused to answer, which counts as an F."),
    "overthought": ("over limit", "The model thought past its token limit, which counts as an F."),
    "failed check": ("failed check", "This answer failed its check, which counts as an F."),
    "empty": ("empty", "This answer is empty, which counts as an F."),
    "too long": ("too long", "The question does not fit the model's context, which counts as an F."),
    "crashed": ("crashed", "The app raised an exception or exited, which counts as an F."),
    "bad tool call": ("bad tool call", "This answer calls a tool wrongly, which counts as an F."),
}
_BLINDED = "Graders saw a copy from which clues to the author were taken out."
_MOST_FIELDS = 30
Json = dict[str, Any]

_QUOTATION = re.compile(r"^>.*(?:\n>.*)*", re.MULTILINE)
_QUOTATION_MARK = re.compile(r"^> ?", re.MULTILINE)


def answer_texts(answer: Answer, question: Question) -> Json:
    """`blinded` has the form of the answer itself. It is empty where the two are equal, and None if not on record."""
    notes = [AUTO_FAILS[answer.auto_fail][1]] if answer.auto_fail else []
    if not (call := answer.call):
        why = answer.why_missing or (None if notes else "the source does not hold it")
        error = answer.failure.message if answer.failure and answer.auto_fail == "crashed" else None
        return {"notes": [*notes, sentence(f"No answer: {why}")] if why else notes, "error": error}
    seen = None if answer.auto_fail or answer.passed_alone else answer.replies[-1].graded_text
    is_chat = call.turn or call.tool_calls or (question.tools and answer.text.strip())
    texts = _conversation(answer, seen) if is_chat else _reply(answer.text, call.message.text, seen)
    if answer.reason:
        notes.append(
            sentence(f"{'The fault' if answer.auto_fail else 'It passed its check'}: {answer.reason}")
        )
    notes += _wrong_fields(answer, question)
    if texts["blinded"]:
        notes.append(_BLINDED)
    return texts | {"contexts": answer.contexts, "notes": notes + _cut_off(call)}


def review_texts(review: Review) -> Json:
    notes = [sentence(f"No grade: {review.why_missing}")] if review.why_missing else []
    text = with_formulas(review.feedback) if review.feedback else None
    return {"text": text, "notes": notes + _cut_off(review.call)}


def _reply(text: str, written: str, seen: str | None) -> Json:
    return {
        "text": with_formulas(text),
        "exact": None if written == text else written,
        "blinded": "" if seen == text else seen and with_formulas(seen),
    }


def _conversation(answer: Answer, seen: str | None) -> Json:
    held = list(sessions(answer.replies))
    shown = turns(held)
    graded = None if seen is None else as_graded(held, seen)
    own = [message for session in shown for message in session if message["role"] == "assistant"]
    written = [call.text or "" for call in answer.replies if not call.turn or call.turn.role == "assistant"]
    for message, exact in zip(own, written, strict=True):
        if [exact] != message["text"]:
            message["exact"] = exact
    return {"sessions": shown, "blinded": "" if graded == held else graded and turns(graded)}


def _wrong_fields(answer: Answer, question: Question) -> list[str]:
    if answer.auto_fail != "failed check" or not question.check:
        return []
    said = [
        message.content for session in answer.sessions for message in session if message.role == "assistant"
    ]
    fields = field_results(question.check, said[-1] if said else answer.text)
    wrong = [name for name, is_right in fields.items() if not is_right]
    count = f"{len(wrong):,} of {counted(len(fields), 'field')}"
    if not wrong or answer.reason == NOT_JSON.reason:
        return []
    return [f"Wrong or missing in {count}: {listed(wrong, _MOST_FIELDS)}."]


def _cut_off(call: Call | None) -> list[str]:
    return [f"{how.capitalize()}."] if (how := how_cut(call)) else []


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
    """Returns the turns with the words of the copy that graders saw. Where they do not add up to it, it is one turn."""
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
