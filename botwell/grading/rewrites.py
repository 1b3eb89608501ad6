"""The rules that a rewritten system prompt must keep before it is tried."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from botwell.wording import excerpt, listed

_LEAST_LIMIT = 2_000
_RUN_BYTES = 30  # This is about six words of English, or ten Chinese characters.
_SHORTEST_LINE = 12
_WORD = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+|\w+")
_MID_SENTENCE_WORD = re.compile(r"(?:(?<=[\w,] )|(?<=,\n))\w+")
_LIST_NUMBER = re.compile(r"^[\s#*]*\d+[.)]\s", re.MULTILINE)
# These are a placeholder in any common syntax, a link, an email address, and a number.
_FIXED_PART = re.compile(
    r"""\{\{[^{}\n]*\}\} | \{%[^{}\n]*%\} | \$?\{[\w.]+\} | \$[A-Za-z_]\w* | %\(\w+\)s | <<\w+>> | [<\[][A-Z_]{2,}[>\]]
      | https?://[^\s<>"')]*[\w/] | [\w.+-]+@[\w-]+(?:\.[\w-]+)+ | \d+(?:[.,:]\d+)*""",
    re.VERBOSE,
)


class Example(NamedTuple):
    """What the writer was shown of one question."""

    asked: str  # the user's own text
    said: str  # the answer, the reference and the reviews


def length_limit(original: str) -> int:
    return max(_LEAST_LIMIT, 2 * len(original))


def prompt_in(reply: str) -> str:
    """Returns the text between the last `<prompt>` and the `</prompt>` after it."""
    before, has_end, _ = reply.rpartition("</prompt>")
    _, has_start, prompt = before.rpartition("<prompt>")
    return prompt.strip() if has_start and has_end else ""


def objection(prompt: str, original: str, own_text: str, examples: Sequence[Example]) -> str:
    """Says why the prompt may not be used, or returns "". Nothing in the original or `own_text` counts as copied."""
    if not prompt:
        return "the reply has no prompt between <prompt> and </prompt>"
    if len(prompt) > length_limit(original):
        return f"it has {len(prompt):,} characters, and the limit is {length_limit(original):,}"
    if lost := _fixed_parts(original) - _fixed_parts(prompt):
        return f"it lacks the original's {listed(map(excerpt, sorted(lost)))}"
    own_text = f"{original}\n{own_text}"
    if copied := [*_copied_words(prompt, own_text, examples), *_copied_runs(prompt, own_text, examples)]:
        return f"it copies {listed(map(excerpt, dict.fromkeys(copied)))} from a user's question"
    return ""


def _fixed_parts(text: str) -> set[str]:
    return set(_FIXED_PART.findall(_LIST_NUMBER.sub("", text)))


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def _copied_words(prompt: str, own_text: str, examples: Sequence[Example]) -> Iterator[str]:
    """Yields the email addresses, the words with two or more digits, and the names that come from a question.

    A name is a word with a capital in mid-sentence. So are German nouns, but those are ordinary words: they turn up in
    answers and reviews even where the question lacks them.
    """
    asked = "\n".join(example.asked for example in examples)
    ordinary = {word for example in examples for word in _words(example.said) - _words(example.asked)}
    mid_sentence = set(_MID_SENTENCE_WORD.findall(f"{asked}\n{prompt}"))
    shared, own = set(_WORD.findall(asked)), _words(own_text)
    for word in _WORD.findall(_LIST_NUMBER.sub("", prompt)):
        is_name = (
            len(word) > 1 and word[0].isupper() and word in mid_sentence and word.casefold() not in ordinary
        )
        is_private = is_name or "@" in word or sum(map(str.isdigit, word)) > 1
        if is_private and word in shared and word.casefold() not in own:
            yield word


def _copied_runs(prompt: str, own_text: str, examples: Sequence[Example]) -> Iterator[str]:
    """Yields a run of words from each line of a question that the prompt shares. A short line counts only whole."""
    in_prompt, in_own = _plain(prompt), _plain(own_text)
    for line in (_plain(line) for example in examples for line in example.asked.splitlines()):
        runs = (line[start : start + _RUN_BYTES] for start in range(max(1, len(line) - _RUN_BYTES + 1)))
        copied = (
            run for run in runs if len(run) >= _SHORTEST_LINE and run in in_prompt and run not in in_own
        )
        if run := next(copied, None):
            yield run.decode(errors="ignore").strip()


def _plain(text: str) -> bytes:
    return " ".join(_WORD.findall(text.casefold())).encode()
