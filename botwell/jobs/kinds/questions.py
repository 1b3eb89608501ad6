"""Has models write the test prompts for a task, and reads what they wrote.

First comes a sheet of facts, then any long documents, and then the prompts. Those are asked for as a JSON array,
though small models write a list instead.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from botwell.datasets.text import whole_characters
from botwell.grading.thinking import strip_thinking, whole_text
from botwell.jobs.context import Context
from botwell.jobs.kinds.base import Kind, Script, grading_step
from botwell.record import Job

LONG_DOCUMENTS = "Long documents: yes"
QUESTIONS_A_CALL = 5
_EFFORT = "low"
_MOST_SHOWN = 30
_SHOWN_LENGTH = 120
# Writers that get the same request write much the same, so each call leans another way.
_LEANINGS = (
    "the most common everyday requests",
    "requests that come with material to work on, such as a message, a record, figures or code",
    "awkward cases: a mistaken premise, a missing fact or demands that conflict",
    "requests that take several steps or exact reasoning",
    "requests with firm limits on form, length or tone",
    "rare but important cases, in which a wrong answer would be costly",
)
_WORK = "We are choosing a language model for this work:\n\n{task}\n\n"
_FACTS = f"""\
Invent the sheet of facts that a model doing this work would be given: whatever it must know and cannot guess, such as \
prices, rules, dates, a schema or a house style. Every model under test gets this sheet before each prompt. Make it \
specific and consistent, with exact figures and a few exceptions that are easy to overlook. Each rule must have one \
reading only. Say what the model may decide or do itself. Keep it under 250 words, in plain text, and in the language \
of the work.

Reply with the sheet alone. If each request of this work comes with a long text, such as a contract, a report or a \
transcript, add this last line, in English:
{LONG_DOCUMENTS}"""
_SHEET = "The model is given this sheet of facts before each prompt:\n\n{sheet}\n\n"
_DOCUMENT = """\
Invent one long text of the sort that a user of this work would bring, of 900 to 1,300 words, in the language of the \
work. It is number {number} of several, so choose a subject that the others are unlikely to have. Give it exact names, \
dates and figures, and some details that are easy to miss. Use no placeholders. Reply with the text alone."""
_ABOUT_DOCUMENT = "This text is attached to each prompt, below it, so do not repeat it:\n\n{document}\n\n"
_PROMPTS = """\
Write {count} test prompts for it. Each is one message, exactly as a real user of this work would send it to the \
model, in the language that such a user would write in.
- {seen} So invent specific details, such as amounts, dates, rules, tables or texts, and write them into the \
prompt itself. Use no placeholders.
- They go from easy to hard, and the last is hard enough that a weak model would get it wrong.
- They differ in subject. Lean toward {leaning}.
- Each can be answered well in under 400 words, and within any tighter limit that the work sets.{taken}

Do not answer them. Reply with a JSON array of {count} strings, and nothing else."""
_SEES_PROMPT = (
    "The model will see nothing but the prompt: no account, database, price list, attachment or "
    "earlier message."
)
_SEES_SHEET = (
    "Most should turn on the facts above, without giving the answer away. Beyond those, the model will see nothing "
    "but the prompt: no account, database or earlier message."
)


_FEWEST_CHARACTERS = 12
_MOST_A_REPLY = 12
_NEAR = 0.75  # Near-duplicates have this share of their wording in common.
_ON_DOCUMENTS = re.compile(r"^\W*long documents\W+(yes|no)\W*\Z", re.I | re.M)
_LIST_ITEM = re.compile(
    r"^[#* ]{0,6}(?:(?:prompt|question|test prompt) ?)?\d{1,2}\**[.):]\**\s|^[-*•] ", re.I | re.M
)
# Only brackets that ask to be filled in: [Orders] is a table, and [redacted] is what real users send.
_PLACEHOLDER = re.compile(
    r"[\[<{](?:insert|your|paste|placeholder)\b[^\]>}]*[\]>}]|(?<= )(?-i:\[(?:topic|subject|text|question)\])",
    re.I,
)
_OWN_ANSWER = re.compile(r"\n[-* ]*(?:expected |sample )?(?:answer|response)\**:.*", re.I | re.S)
_QUOTED = re.compile(r'^\s*["“](.*)["”],?\s*$', re.S)
_PROMPT_KEYS = ("prompt", "question", "message", "text", "content")
_NOT_A_PROMPT = re.compile(
    r"(?:sure\W+)?here (?:are|is) .{0,40}\bprompts\b|i(?:'m| am) sorry, but|i can(?:no|')t (?:help|assist)",
    re.I,
)


class _Writing(Kind):
    is_optional = True

    def sample(self, run: Context, job: Job) -> tuple[int, object]:
        return run.model_copy[job.model], job.part

    def opening(self, run: Context) -> str:
        sheet = facts_sheet(run).text
        return _WORK.format(task=run.setup.settings.task) + (_SHEET.format(sheet=sheet) if sheet else "")


class FactsWriting(_Writing):
    name, label, tokens = "facts", "Facts", (200, 400, 800)

    def script(self, run: Context, job: Job) -> Script:
        yield grading_step(run, job.model, _WORK.format(task=run.setup.settings.task) + _FACTS, _EFFORT)


class DocumentWriting(_Writing):
    name, label, tokens = "document", "Documents", (1000, 1700, 2600)

    def script(self, run: Context, job: Job) -> Script:
        yield grading_step(run, job.model, self.opening(run) + _DOCUMENT.format(number=job.part + 1), _EFFORT)


class QuestionWriting(_Writing):
    name, label, tokens = "write", "Questions", (300, 700, 1500)

    def waits_for(self, run: Context, job: Job) -> Sequence[Job]:
        return [other for other in run.setup.jobs_of("document") if other.part == job.part]

    def script(self, run: Context, job: Job) -> Script:
        asked = [
            " ".join(question.messages[-1].content.split())[:_SHOWN_LENGTH]
            for question in run.questions.values()
        ]
        taken = "\n  ".join(
            [
                "\n- We already have prompts that begin like these; write about other things:",
                *asked[-_MOST_SHOWN:],
            ]
        )
        document = document_for(run, job)
        opening = self.opening(run) + (_ABOUT_DOCUMENT.format(document=document) if document else "")
        prompt = _PROMPTS.format(
            count=QUESTIONS_A_CALL,
            seen=_SEES_SHEET if facts_sheet(run).text else _SEES_PROMPT,
            leaning=_LEANINGS[job.part % len(_LEANINGS)],
            taken=taken if asked else "",
        )
        yield grading_step(run, job.model, opening + prompt, _EFFORT)


@dataclass(frozen=True)
class Sheet:
    text: str
    needs_documents: bool


def facts_sheet(run: Context) -> Sheet:
    """Returns an empty sheet where none was written."""
    text = _text_of(run, "facts", 0)
    said = _ON_DOCUMENTS.search(text)
    return Sheet(_ON_DOCUMENTS.sub("", text).strip(), bool(said and said[1].casefold() == "yes"))


def document_for(run: Context, writing: Job) -> str:
    """Returns the long text that a batch of prompts is about, if any."""
    return _text_of(run, "document", writing.part)


def _text_of(run: Context, kind: str, part: int) -> str:
    return "".join(
        whole_text(run.ledger.reply(job.key())) for job in run.setup.jobs_of(kind) if job.part == part
    )


def written_prompts(reply: str, cut_off: bool = False) -> list[str]:
    text = strip_thinking(reply)
    prompts = _array_items(text) or _list_items(text, cut_off)
    return [whole_characters(prompt).strip() for prompt in prompts[:_MOST_A_REPLY]]


def is_usable(prompt: str) -> bool:
    """Tells whether it could be put to a model as it stands."""
    return (
        len(prompt) >= _FEWEST_CHARACTERS
        and not _PLACEHOLDER.search(prompt)
        and not _NOT_A_PROMPT.match(prompt)
    )


class SeenTexts:
    """Finds near-duplicates, which share three quarters of their runs of four letters."""

    def __init__(self) -> None:
        self._seen: list[set[str]] = []

    def add(self, text: str) -> bool:
        """Returns whether it is unlike all those before it."""
        # Runs of letters serve languages without spaces too.
        letters = "".join(filter(str.isalnum, text.casefold()))
        own = {letters[at : at + 4] for at in range(max(1, len(letters) - 3))}
        is_new = all(len(own & other) < _NEAR * len(own | other) for other in self._seen)
        self._seen.append(own)
        return is_new


def _array_items(text: str) -> list[str]:
    """Reads item by item, so that an array which is cut off or broken still gives those before the fault."""
    opening = re.search(r'(?:^|:)\s*\[\s*(?=["{])', text, re.M)
    rest, items = text[opening.end() :] if opening else "", []
    with suppress(ValueError, RecursionError):
        while rest:
            item, end = json.JSONDecoder(strict=False).raw_decode(rest)
            rest = rest[end:].lstrip(", \n\r\t")
            if isinstance(item, dict):
                item = next(filter(None, map(item.get, _PROMPT_KEYS)), None)
            items.append(item)
    return [item for item in items if isinstance(item, str)]


def _list_items(text: str, cut_off: bool) -> list[str]:
    """Reads the items of a list, or else each line that asks something. An answer below an item is left out."""
    if first := _LIST_ITEM.search(text):
        # A list within an item has marks of another shape than the first.
        mark = re.sub(r"\d+", r"\\d+", re.escape(first[0]))
        items = re.split(f"^{mark}", text, flags=re.M)[1:]
    else:
        items = [line for line in text.splitlines() if "?" in line]
    return [_QUOTED.sub(r"\1", _OWN_ANSWER.sub("", item)) for item in items[: -1 if cut_off else None]]
