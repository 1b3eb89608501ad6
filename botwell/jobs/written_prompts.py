"""The test prompts in a model's reply. Models are asked for a JSON array, and small ones write a list instead."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from botwell.datasets.text import whole_characters
from botwell.grading.thinking import strip_thinking

_SHORTEST, _LONGEST = 12, 8_000  # characters
_MOST_A_REPLY = 12
_NEAR = 0.75  # the share of their wording that near-duplicates have in common
_LIST_ITEM = re.compile(
    r"^[#* ]{0,6}(?:(?:prompt|question|test prompt) ?)?\d{1,2}\**[.):]\**\s|^[-*•] ", re.I | re.M
)
_PLACEHOLDER = re.compile(
    r"[\[<{](?i:insert|your|paste|placeholder)\b[^\]>}]*[\]>}]|(?<=[a-z] )\[[A-Za-z][a-z ]{3,20}\](?!\()"
)
_OWN_ANSWER = re.compile(r"\n[-* ]*(?:expected |sample )?(?:answer|response)\**:.*", re.I | re.S)
_PROMPT_KEYS = ("prompt", "question", "message", "text", "content")
_NOT_A_PROMPT = re.compile(
    r"(?:sure\W+)?here (?:are|is) .{0,40}\bprompts\b|i(?:'m| am) sorry, but|i can(?:no|')t (?:help|assist)",
    re.I,
)


def written_prompts(reply: str, cut_off: bool = False) -> list[str]:
    """Without those that could not be put to a model as they stand."""
    text = strip_thinking(reply)
    prompts = _array_items(text) or _list_items(text, cut_off)
    usable = (whole_characters(prompt).strip() for prompt in prompts)
    return [
        prompt
        for prompt in usable
        if _SHORTEST <= len(prompt) <= _LONGEST
        and not _PLACEHOLDER.search(prompt)
        and not _NOT_A_PROMPT.match(prompt)
    ][:_MOST_A_REPLY]


def is_near_duplicate(text: str, others: Iterable[str]) -> bool:
    own = _shingles(text)
    return any(len(own & other) >= _NEAR * len(own | other) for other in map(_shingles, others))


def _shingles(text: str) -> set[str]:
    """Runs of four letters, which serve languages without spaces too."""
    letters = "".join(re.findall(r"\w", text.casefold()))
    return {letters[start : start + 4] for start in range(max(1, len(letters) - 3))}


def _array_items(text: str) -> list[str]:
    """Item by item, so that an array which is cut off or broken still gives those before the fault."""
    opening = re.search(r'(?:^|:)\s*\[\s*(?=["{])', text, re.MULTILINE)
    decoder, items, place = (
        json.JSONDecoder(strict=False),
        list[Any](),
        opening.end() if opening else len(text),
    )
    with suppress(ValueError, RecursionError):
        while True:
            item, place = decoder.raw_decode(text, place)
            items.append(item)
            place = len(text) - len(text[place:].lstrip(", \n\r\t"))
    texts = (
        next(filter(None, map(item.get, _PROMPT_KEYS)), None) if isinstance(item, dict) else item
        for item in items
    )
    return [item for item in texts if isinstance(item, str)]


def _list_items(text: str, cut_off: bool) -> list[str]:
    marks = _LIST_ITEM.findall(text)
    # A list within an item has marks of another shape.
    outer = re.sub(r"\d+", r"\\d+", re.escape(marks[0])) if marks else None
    items = (
        re.split(f"^{outer}", text, flags=re.M)[1:]
        if outer
        else [line for line in text.splitlines() if "?" in line]
    )
    return [
        re.sub(r'^\s*["“](.*)["”],?\s*$', r"\1", _OWN_ANSWER.sub("", item), flags=re.S)
        for item in items[: -1 if cut_off else None]
    ]
