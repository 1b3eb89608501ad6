"""Reads what models wrote for a task. Prompts are asked for as a JSON array, and small models write a list instead."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass

from botwell.datasets.text import whole_characters
from botwell.grading.thinking import strip_thinking, whole_text
from botwell.jobs.context import Context
from botwell.record import Job

LONG_DOCUMENTS = "Long documents: yes"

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
            items.append(
                next(filter(None, map(item.get, _PROMPT_KEYS)), None) if isinstance(item, dict) else item
            )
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
