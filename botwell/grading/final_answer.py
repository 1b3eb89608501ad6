"""Where a reply gives its final answer: in a box, or after words that announce it, or else last."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from botwell.grading.letters import plain_signs

_LONGEST = 1000  # characters of a passage, which keeps the time linear
_MOST_MARKS = 20

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ′", "'")
    | dict.fromkeys("“”„‟", '"')
    | dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufe0f\ufeff", "")
    | {"⁄": "/"}
)
# Applied in order. Bold stays, since it marks answers.
_WITHOUT_MARKUP = [
    (re.compile(pattern, re.M), replacement)
    for pattern, replacement in (
        (r"\\\[[^\[]{0,1000}?\\\]|\$\$[^$]{0,1000}+\$\$", lambda block: block[0].replace("\n", " ")),
        (r"^[ \t]*+(?:[-*•>] |```\w*)", ""),
        (r"\{,\}|,\\! ?", ","),
        (r"\\(?:left|right|[bB]igg?|displaystyle)\b|\\!|(?<!\\)\\[()\[\]]|\\?\$|`|\\(?=%)", ""),
        (r"(?<!\\)\\(?:[,;: ]|q?quad\b)|~", " "),
        (r"\\(?:textbf|mathbf) ?\{([^{}]*+)\}", r"\1"),
        (r"\\(?:text(?:rm|it)?|math(?:rm|it)|mbox) ?\{([^{}]*+)\}", r" \1"),
        (r"\^ ?(?:\\circ|\{\\circ\})|\\degree", "°"),
        (r"(?:(?<=[\d)])|(?<=\b[a-z]))\*\*(?=[\d(])", "^"),
        (r"\b__|__\b", "**"),
        (r"<answer>\s*+([^<]{0,1000})</answer>", r"\nFinal answer: \1\n"),
        (r"(?<!#)#### ?(?=-?[\d.,/]++ *$)", "\nFinal answer: "),  # as in GSM8K
        (r"<\|begin_of_box\|>([^<]{0,1000})<\|end_of_box\|>", r"\\boxed{\1}"),
        (r"[^\S\n]++", " "),
    )
]
_BOX = re.compile(r"\\(?:boxed|fbox) ?\{")
_BETWEEN_BOXES = re.compile(r"[ ,;]*+(?:(?:and|or) )?(?:\w(?:_\w)? ?= ?)?")
_SUM = re.compile(r"[\d(][^=a-wyz]*+=")
_BOLD = re.compile(r"\*\*(?!\d+[.)] )([^*]++)\*\*")

_ANSWER = (
    r"answer(?:s(?= are)| choice| option| to (?:the|this|your) [\w-]+(?: question)?)?|^\W{0,4}choice"
    r"|(?:correct|right|best|closest|final|most \w+) "
    r"(?:answers(?= are)|options?|choices?|result|(?:answer|option|choice) [^.:;\n]{1,80}?(?= is\W+(?-i:[A-Z])\b))"
    r"|final answer [^.:;\n]{1,80}?"
    r"|(?:antwort|antwoord|réponse|respuesta|resposta|risposta|svar(?:et)?|odpowiedź|ответ|відповідь|cevap"
    r"|jawaban(?:nya)?|đáp án|الإجابة|الجواب|उत्तर)(?: [^\W\d]{3,12})??"
    r"|答案|答え|正解|正确选项|(?:故|所以|因此)(?=选)|정답|คำตอบ"
)
_IS = (
    r"(?:is|are|(?:would|should|must|will) be|ist|lautet|est|es|é|è|är|er|to jest|adalah|là|هي|هو)\b"
    r"|应?该?[是为為选]|[は은는]|คือ"
)
_ANNOUNCEMENT = re.compile(
    rf"(?<![a-z])(?:{_ANSWER})[*\" ]{{0,4}}+(?:(?:{_IS})[* ]{{0,4}}+:?|(?P<label>[:=]|- |$))"
    r"(?:[\s*\"#]|(?:therefore|thus|then|clearly|simply|indeed|likely|probably|about|approximately|roughly)\b,?|≈){0,12}+",
    re.I | re.M,
)
_FINAL = re.compile(r"final|endgültig|最终|最終|최종|окончательн|итогов", re.I)
# In the clause before it, these make it an answer that the writer does not give.
_DISOWNED = re.compile(
    r"\b(?:if|whether|suppos\w+|assum\w+|incorrect|wrong|your|common|tempting|previous|initial|other|might"
    r"|check\w*|verif\w+|why)\b[^,.:;\n]*$",
    re.I,
)


@dataclass(frozen=True)
class Passage:
    text: str
    answer_at: Literal["whole", "start", "end"]


def plain(text: str) -> str:
    """Without the differences that only typography makes. 10² and 3½ keep their values."""
    if not text.isascii():
        text = re.sub(r"[⁺⁻]?[⁰¹²³⁴-⁹ⁿ]+", _power, text)
        text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text)
        text = plain_signs(text).translate(_TYPOGRAPHY)
    return text.replace("\r\n", "\n").strip()


def without_markup(text: str) -> str:
    text = plain(text)
    for pattern, replacement in _WITHOUT_MARKUP:
        text = pattern.sub(replacement, text)
    return text


def passages(reply: str) -> Iterator[Passage]:
    """Those that may hold the final answer, the likeliest first. A check takes the first that it can read."""
    text = without_markup(reply)
    yield from marked(text)
    for line in reversed(text.splitlines()):
        yield from _in_line(line[-_LONGEST:])


def marked(text: str) -> Iterator[Passage]:
    """Boxes and what is called final, then other announcements; of each, the last first."""
    marks = [*_BOX.finditer(text), *_ANNOUNCEMENT.finditer(text)]
    marks.sort(key=lambda mark: (_is_final(mark), mark.start()), reverse=True)
    for mark in marks[:_MOST_MARKS]:
        if mark.re is _BOX:
            yield Passage(_boxed(text, mark), "whole")
            continue
        before = text[max(0, mark.start() - 60) : mark.start()]
        line = text[mark.end() : mark.end() + _LONGEST].partition("\n")[0]
        may_head_working = mark.start() < len(text) / 2 and not _is_final(mark)
        is_working = _SUM.match(line) or (line.startswith("1. ") and "\n" in mark[0])
        is_question = re.match(r"[^.]{0,20}\?", line)
        if _DISOWNED.search(before) or is_question or (may_head_working and is_working):
            continue
        yield Passage(line.replace("**", ""), "start")
        if mark["label"] is not None and not may_head_working:
            yield from _in_line(line)


def _power(raised: re.Match[str]) -> str:
    digits = unicodedata.normalize("NFKC", raised[0])
    return f"^{digits}" if len(digits) == 1 else f"^{{{digits}}}"


def _is_final(mark: re.Match[str]) -> bool:
    return mark.re is _BOX or bool(_FINAL.search(mark.string, max(0, mark.start() - 14), mark.end()))


def _in_line(line: str) -> Iterator[Passage]:
    for bold in reversed(list(_BOLD.finditer(line))):
        if "=" not in line[bold.end() :]:
            yield Passage(bold[1].strip(), "start")
    yield Passage(line.replace("**", "").strip(), "end")


def _boxed(text: str, box: re.Match[str]) -> str:
    """With the boxes just before it, which give further roots or another form."""
    contents = [text[box.end() : _closing_brace(text, box.end())]]
    start = box.start()
    for earlier in reversed(list(_BOX.finditer(text, max(0, start - _LONGEST), start))):
        end = _closing_brace(text, earlier.end())
        if end >= start or not _BETWEEN_BOXES.fullmatch(text, end + 1, start):
            break
        contents.insert(0, text[earlier.end() : end])
        start = earlier.start()
    return " or ".join(dict.fromkeys(" ".join(each.replace("**", "").split()) for each in contents))


def _closing_brace(text: str, start: int) -> int:
    """Of a box that is never closed, its start: a reply that was cut off there gives nothing in it."""
    depth = 1
    for brace in re.finditer(r"\\[{}\\]|[{}]", text[start : start + _LONGEST]):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return start + brace.start()
    return start
