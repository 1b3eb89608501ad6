"""Finds where a reply gives its final answer: in a box, else after words that announce it, else last."""

import re
from collections.abc import Iterator

from botwell.grading.letters import plain_signs

LONGEST = 1000  # No more characters of one passage are read, which keeps the time linear.

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ′", "'")
    | dict.fromkeys("“”„‟", '"')
    | dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufe0f\ufeff", "")
    | {"⁄": "/"}
)
_LATEX_TEXT = re.compile(r"\\(?:text(?:bf|rm|it)?|math(?:bf|rm|it)|mbox) ?\{([^{}]*+)\}")
_LATEX_LAYOUT = re.compile(r"\\(?:left|right|displaystyle)\b|\\!|\\\$|\\(?=%)|`")
_BOX = re.compile(r"\\(?:boxed|fbox) ?\{")
_BETWEEN_BOXES = re.compile(r"(?:[ ,;$]|\\[()]|and|or|\w ?=)*+")
_ANNOUNCEMENT = re.compile(
    r"""(?: (?<!wrong\ )(?<!if\ the\ )\b(?:answer|answers(?=\ are)|(?:correct|best)\ (?:option|choice))
            [*"\ ]{0,4}+ (?:(?:is|are)\b[*\ ]{0,4}+:?|:|$)
          | <answer> | ^\#{4}(?=\ ?-?[\d.,/]++\ *$) ) [\s*"]{0,12}+""",
    re.I | re.M | re.X,
)


def plain(text: str) -> str:
    """Removes the differences that only typography makes. 10² and 3½ keep their values."""
    if not text.isascii():
        text = re.sub(r"[⁺⁻]?[⁰¹²³⁴-⁹ⁿ]+", r"^{\g<0>}", text)
        text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text)
        text = plain_signs(text).translate(_TYPOGRAPHY)
    return text.replace("\r\n", "\n").strip()


def without_layout(text: str) -> str:
    """Removes typography, and the LaTeX that only sets a style or a space."""
    text = _LATEX_TEXT.sub(r" \1", _LATEX_LAYOUT.sub("", plain(text)))
    text = re.sub(r"\^ ?\{?\\circ(?:(?<=\{\\circ)\})?", "°", text.replace("{,}", ","))
    return re.sub(r"(?:(?<!\\)\\(?:[,;: ]|q?quad\b)|[^\S\n])++", " ", text).strip()


def boxed(text: str) -> str:
    """Returns what the last box holds. Boxes side by side are one answer, such as two roots or a hedge."""
    contents: list[str] = []
    following = None
    for box in reversed(list(_BOX.finditer(text))[-10:]):
        end = _closing_brace(text, box.end())
        if following is not None and (
            end >= following or not _BETWEEN_BOXES.fullmatch(text, end + 1, following)
        ):
            break
        contents.insert(0, " ".join(text[box.end() : end].replace("**", "").split()))
        following = box.start()
    return " or ".join(dict.fromkeys(contents))


def announced(text: str) -> Iterator[str]:
    """Yields the rest of the line after each "Answer:" or "the answer is", the last one first."""
    for words in reversed(list(_ANNOUNCEMENT.finditer(text))[-20:]):
        yield (
            text[words.end() : words.end() + LONGEST].partition("\n")[0].partition("</")[0].replace("**", "")
        )


def _closing_brace(text: str, start: int) -> int:
    """Returns `start` for a box that is never closed, so that a reply which was cut off there gives nothing in it."""
    depth = 1
    for brace in re.finditer(r"\\[{}\\]|[{}]", text[start : start + LONGEST]):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return start + brace.start()
    return start
