"""A model writes test prompts for a task. It is asked for a JSON array, and a small one writes a list instead."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from botwell.datasets.text import whole_characters
from botwell.grading.thinking import strip_thinking
from botwell.jobs.context import Context
from botwell.jobs.kinds.base import Kind, Script, grading_step
from botwell.record import Job

QUESTIONS_A_CALL = 5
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
_PROMPT = """\
We are choosing a language model for this work:

{task}

Write {count} test prompts for it. Each is one message, exactly as a real user of this work would send it to the \
model, in the language that such a user would write in.
- The model will see nothing but the prompt: no account, database, price list, attachment or earlier message. So \
invent specific details, such as amounts, dates, rules, tables or texts, and write them into the prompt itself. Use no \
placeholders.
- They go from easy to hard, and the last is hard enough that a weak model would get it wrong.
- They differ in subject. Lean toward {leaning}.
- Each can be answered well in under 400 words.{taken}

Do not answer them. Reply with a JSON array of {count} strings, and nothing else."""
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


class QuestionWriting(Kind):
    name, label, tokens = "write", "Questions", (300, 700, 1500)

    def script(self, run: Context, job: Job) -> Script:
        asked = [" ".join(q.text.split())[:_SHOWN_LENGTH] for q in run.questions.values()][-_MOST_SHOWN:]
        taken = "\n  ".join(
            ["\n- We already have prompts that begin like these; write about other things:", *asked]
        )
        prompt = _PROMPT.format(
            task=run.setup.settings.task,
            count=QUESTIONS_A_CALL,
            leaning=_LEANINGS[job.part % len(_LEANINGS)],
            taken=taken if asked else "",
        )
        yield grading_step(run, job.model, prompt)

    def sample(self, run: Context, job: Job) -> tuple[int, object]:
        return run.model_copy[job.model], job.part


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
