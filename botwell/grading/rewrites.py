"""The rules that a rewritten system prompt must keep before it is tried."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from botwell.wording import excerpt, listed

NO_PROMPT = "the reply has no prompt between <prompt> and </prompt>"
_LEAST_LIMIT = 2_000
_RUN_BYTES = 30  # This is about six words of English, or ten Chinese characters.
_SHORTEST_LINE, _SHORTEST_KEYWORD = 12, 4
_EMAIL = r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"
_WORD = re.compile(rf"{_EMAIL}|\d+|[^\W\d]+")
_MID_SENTENCE_WORD = re.compile(r"(?:(?<=[\w,] )|(?<=,\n))\w+")
_SENTENCE = re.compile(r"[^.!?\n。]+")
_LIST_NUMBER = re.compile(r"^[\s#*]*\d+\.\s|\b\d\)\s", re.MULTILINE)
# A rewrite may neither lose nor add these: a placeholder that code fills, a link, or an email address.
_ADDRESS_OR_SLOT = re.compile(
    rf"""\{{[{{%][^{{}}\n]*[}}%]\}}|\$?\{{[\w.]+\}}|https?://[^\s<>"')]*[\w/]|{_EMAIL}"""
)
# It may not lose these: a placeholder in another syntax, a key of JSON, or a number.
_DETAIL = re.compile(
    r"""\$[A-Za-z_]\w*|%\(\w+\)s|<<\w+>>|[<\[][A-Z][\w ]+[>\]]|"\w+"(?=:)|\d+(?:[.,:]\d+)*"""
)


class Example(NamedTuple):
    """What the writer was shown of one conversation."""

    asked: str  # the user's own text
    said: str  # the answers, the references and the reviews


def length_limit(original: str) -> int:
    return max(_LEAST_LIMIT, 2 * len(original))


def prompt_in(reply: str) -> str:
    """Returns the last text between tags that open and close a line, or else the longest between any."""
    apart = re.findall(r"^<prompt>(.*?)</prompt>[ \t]*$", reply, re.DOTALL | re.MULTILINE)
    inline = re.findall(r"<prompt>(.*?)</prompt>", reply, re.DOTALL)
    return str(max(apart[-1:] or inline, key=len, default="")).strip()


def objection(prompt: str, original: str, own_text: str, examples: Sequence[Example]) -> str:
    """Says why the prompt may not be used, or returns "". Nothing in the original or `own_text` counts as copied."""

    def quoted(parts: Iterable[str]) -> str:
        return listed(map(excerpt, sorted(set(parts))))

    own_text = f"{original}\n{own_text}"
    if not prompt:
        return NO_PROMPT
    if len(prompt) > length_limit(original):
        return f"it has {len(prompt):,} characters, and the limit is {length_limit(original):,}"
    if lost := quoted(_lost(prompt, original)):
        return f"it lacks the original's {lost}"
    if copied := quoted(
        [*_copied_words(prompt, own_text, examples), *_copied_runs(prompt, own_text, examples)]
    ):
        return f"it copies {copied} from a user's question"
    if invented := quoted(part for part in _ADDRESS_OR_SLOT.findall(prompt) if part not in own_text):
        return f"it invents {invented}"
    return ""


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def _lost(prompt: str, original: str) -> Iterator[str]:
    """Yields the original's details that are gone, and its sentences that have lost over half of their longer words."""
    unnumbered, kept = _LIST_NUMBER.sub("", original), _words(prompt)
    for pattern in (_ADDRESS_OR_SLOT, _DETAIL):
        yield from set(pattern.findall(unnumbered)) - set(pattern.findall(prompt))
    for sentence in _SENTENCE.findall(unnumbered):
        keywords = {word for word in _words(sentence) if len(word) >= _SHORTEST_KEYWORD}
        if len(keywords) > 1 and 2 * len(keywords & kept) < len(keywords):
            yield sentence.strip()


def _copied_words(prompt: str, own_text: str, examples: Sequence[Example]) -> Iterator[str]:
    """Yields the email addresses, the numbers of two or more digits, and the names that come from a question.

    A name is a word with one capital in mid-sentence. So are German nouns, but those are ordinary words: they turn up
    in answers and reviews even where the question lacks them.
    """
    asked = "\n".join(example.asked for example in examples)
    ordinary = {word for example in examples for word in _words(example.said) - _words(example.asked)}
    mid_sentence = set(_MID_SENTENCE_WORD.findall(f"{asked}\n{prompt}"))
    shared, own = set(_WORD.findall(asked)), _words(own_text)
    for word in _WORD.findall(_LIST_NUMBER.sub("", prompt)):
        is_name = word[0].isupper() and not word.isupper() and word in mid_sentence
        is_private = (is_name and word.casefold() not in ordinary) or "@" in word or word[1:].isdigit()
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
