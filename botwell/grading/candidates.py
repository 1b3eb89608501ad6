"""Finds the letters in a text that may be grades, whoever gives them."""

import functools
import re
from collections.abc import Iterator

from botwell.grading.letters import parse_letter

CONTEXT = 160  # a letter is judged on so much text around it, which keeps the time linear
NOUN = r"(?:grade|grading|mark|rating|score|verdict)"
_NO_GRADE = "N/A"

_LETTER = r"[A-DF](?:[ -]?(?:plus|minus)\b| ?\([+-]\)|[+-]| \+(?! ?\w)| -(?= ?(?:$|[.,/()])))?+"
_GRADE = re.compile(
    rf"(?<![\w/+'’&“‘\"])(?<!\w[.-]){_LETTER}(?: ?/ ?{_LETTER}(?!\w))?+(?![\w+#&-]|['’.]\w| ?/ ?[a-z])"
    r"|(?<=: )(?P<withheld>N/A\b|(?:none|no grade|not applicable|ungrad\w+|withheld|incomplete)(?! ?\w))",
    re.I,
)
_ONE_OF_SEVERAL = re.compile(
    r",? ?(?:,|or|to|through|and|-|\.{3}|\|) ?(?:an? )?(?:[B-DF]|A(?! \w))(?![\w'’])"
)
_STARTS_A_PHRASE = re.compile(
    r" (?:(?:…|\(\w+\)|\d+-\w+) [a-z]"
    r"|(?!(?:because|for|overall|with|as|since|due|grade|in my|on balance|The|This|It|I|\w+(?=:))\b)[^\W\d])"
)
_LIST_MARK = re.compile(r"[):] ?\w|\. \w+(?: \w+)?(?::|$)")
_CUE = re.compile(rf"(?:^|{NOUN}|overall|final|boxed|\ban?)(?: is| of)?\W{{0,12}}$", re.I)


def grades_named(text: str) -> set[str]:
    """Every letter that may be meant as a grade, whoever gives it. A sign is enough to tell."""
    found = (each for line in text.splitlines() for each in letters_in(line))
    return {letter for before, letter, _ in found if letter[1:] or _CUE.search(before)} - {_NO_GRADE}


def letters_in(line: str) -> Iterator[tuple[str, str, str]]:
    """Each letter that is no word, list mark or one of several choices, between the text around it."""
    for found in _GRADE.finditer(line):
        before = line[max(0, found.start() - CONTEXT) : found.start()]
        after = line[found.end() : found.end() + CONTEXT]
        letter = _NO_GRADE if found["withheld"] else _spelling(found[0])
        is_word = re.fullmatch(r"\w(?:/\w)?", found[0]) and _STARTS_A_PHRASE.match(after)
        is_mark = len(found[0]) == 1 and _LIST_MARK.match(after) and not re.search(r"[\w…]", before)
        if letter and not (is_word or is_mark or _ONE_OF_SEVERAL.match(after)):
            yield before, letter, after


@functools.lru_cache(maxsize=256)
def _spelling(grade: str) -> str | None:
    signed = re.sub(r"[ -]?minus", "-", re.sub(r"[ -]?plus", "+", grade.lower()))
    return parse_letter(re.sub(r"[()]", "", signed))
