"""promptfoo's assertions as checks, references and notes, and its results as rows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from botwell.datasets.rows import (
    PLACEHOLDER,
    Entry,
    Rows,
    as_list,
    as_text,
    field_name,
    is_filled,
    unpacked,
)
from botwell.loose_json import dig

_CHECKS = ("equals", "contains", "icontains", "regex")
_LISTS = ("contains-any", "icontains-any", "contains-all", "icontains-all")
_REFERENCES = ("equals", "similar", "factuality", "model-graded-factuality")
_RUBRICS = ("llm-rubric", "grade", "g-eval", "model-graded-closedqa")
# A cell is `type`, `type:value` or `type(threshold):value`. Any other text is the expected answer.
_CELL = re.compile(
    r"((?:not-)?(?:(?:is|i?contains|context|model-graded|trace)-[a-z-]+|answer-relevance|moderation"
    r"|(?:equals|i?contains|regex|starts-with|similar|factuality|llm-rubric|grade|g-eval|javascript|fn|eval|file"
    r"|python|ruby|webhook|classifier|cost|latency|levenshtein|perplexity|perplexity-score|rouge-n|bleu|gleu"
    r"|meteor|select-best|finish-reason|word-count)(?=[:(])))(?:\([\d.]+\))?(?::(.*))?",
    re.DOTALL,
)


@dataclass
class Assertions:
    """This is what one row's assertions come to."""

    checks: list[tuple[str, list[str]]] = field(default_factory=list)  # of each one's values, one must fit
    references: list[str] = field(default_factory=list)  # the parts of one right answer
    notes: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)  # their types


def assertion_columns(rows: Rows) -> tuple[str, ...]:
    return tuple(name for name in rows.filled if name == "assert" or name.startswith("__expected"))


def read_assertions(entry: Entry, columns: Sequence[str]) -> Assertions:
    found = Assertions()
    # With a threshold not all need pass, and after a transform they are about another text.
    is_binding = not (is_filled(entry["threshold"]) or dig(entry["options"], "transform"))
    for rule in _rules(entry, columns):
        kind, value = as_text(dig(rule, "type")), dig(rule, "value")
        texts = [_filled(as_text(item), entry) for item in as_list(value)]
        is_known = all(
            text and not (text.startswith("file://") or "{{" in text or "{%" in text) for text in texts
        )
        is_check = is_binding and not dig(rule, "transform") and dig(rule, "weight") != "0"
        is_reference = is_known and kind in _REFERENCES
        if is_reference:
            found.references.append(texts[0] if isinstance(value, str) else as_text(value))
        if is_known and kind in _RUBRICS:
            found.notes += texts
        elif is_check and (checks := _checks(kind, value, texts if is_known else [])):
            found.checks += checks
        elif not is_reference:
            found.unused.append(kind or as_text(rule))
    return found


def _checks(kind: str, value: Any, texts: list[str]) -> list[tuple[str, list[str]]]:
    """`texts` are the assertion's values with their variables filled, and none where one of them is not known."""
    if kind == "is-json":
        return [(f"is-json: {as_text(value).removeprefix('file://')}", [])]
    if texts and kind in _CHECKS and isinstance(value, str):
        return [(kind, texts)]
    if texts and kind == "equals":
        return [("json", [as_text(value)])]
    if texts and kind in _LISTS:
        check, _, how_many = kind.partition("-")
        words = [word.strip() for word in texts[0].split(",")] if isinstance(value, str) else texts
        return [(check, words)] if how_many == "any" else [(check, [word]) for word in words]
    return []


def _rules(entry: Entry, columns: Sequence[str]) -> Iterator[Any]:
    for column in columns:
        text = as_text(entry[column]).strip()
        if column == "assert" and isinstance(rules := unpacked(entry[column]), list):
            yield from rules
        elif match := _CELL.fullmatch(text):
            yield {"type": match[1], "value": (match[2] or "").strip()}
        elif text:  # promptfoo would demand these very words, but graders can tell a right answer in others
            yield {"type": "similar", "value": text}


def _filled(text: str, entry: Entry) -> str:
    return PLACEHOLDER.sub(lambda name: as_text(entry[field_name(name[1])]) or name[0], text)


def result_row(item: Any) -> Any:
    """Makes a row of answers of one of promptfoo's results, and returns anything else as it is."""
    prompt, provider, response = dig(item, "prompt", "raw"), dig(item, "provider"), dig(item, "response")
    if not isinstance(prompt, str) or provider is None:
        return item
    is_fresh = dig(response, "cached") is not True
    cost = dig(response, "cost") or item.get("cost")
    return {
        "prompt": prompt,  # a chat is spelt out as JSON
        "author": dig(provider, "label") or dig(provider, "id") or provider,
        "output": dig(response, "output"),
        "cost": None if cost == "0" else cost,  # it writes 0 where it knows no price
        "latency_ms": item.get("latencyMs") if is_fresh else None,
        "assert": dig(item, "testCase", "assert"),
        "threshold": dig(item, "testCase", "threshold"),
    }
