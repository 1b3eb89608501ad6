"""Finds a reply's final answer: in a box, else after words that announce it, else last. It may be an option."""

import re
from collections.abc import Iterator, Sequence
from string import ascii_uppercase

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

OptionSet = frozenset[str]  # It holds several labels where a question allows that, or where a reply hedges.

_NUMERALS = [str(number) for number in range(1, 27)]
_MARK = r"[(*]{0,3}([A-Za-z]|\d\d?)(?:[.):]\** |\)|、)"
# "A", "I" and small letters are words too, so they are no labels where a sentence runs on from them.
_LABEL = (
    r"(?![AIa-z] (?!because|since|and |or |is )[a-z]|I and I)(?:[A-Za-z]|\d\d?)(?![A-Za-zÀ-ɏ\d']|[./-]\w)"
)
_OPENING_LABELS = re.compile(
    rf"\W{{0,6}}?(?i:options? |choice )?\W{{0,2}}({_LABEL}\)?(?:(?:,? (?:and|or) |[,/] ?)\(?{_LABEL}\)?(?! is))*)"
)
_LABELLED_LINE = re.compile(r"\W*[A-Z][.):] ")
_DENIAL = re.compile(r"\b(?:not|cannot|incorrect|wrong)\b|n't|\?")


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
    text = re.sub(r"\^ ?(?:\\circ|\{\\circ\})", "°", text.replace("{,}", ","))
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


class Options:
    """Reads a question's options, as in `A. text`, `(a) text` or `1) text`. Without a list, any letter is one."""

    def __init__(self, question: str) -> None:
        text = without_layout(question)
        self.texts = _listed(text, ascii_uppercase) or _listed(text, _NUMERALS)

    def key(self, reference: str) -> OptionSet:
        """Reads a label, several such as `A, C` or `AC`, an option's text, or a worked solution."""
        text = without_layout(reference)
        if list(text) == sorted(set(text) & set("ABCDEFGHIJ")) and not self._restated(text):
            text = ", ".join(text)
        return next(filter(None, map(self._opening, (boxed(text), *announced(text), text))), OptionSet())

    def chosen(self, reply: str) -> OptionSet:
        return next(filter(None, self._readings(without_layout(reply))), OptionSet())

    def _readings(self, text: str) -> Iterator[OptionSet]:
        """Yields what is boxed, what is announced, an option that stands alone, and one that a sentence names."""
        yield from map(self._opening, (boxed(text), *announced(text)))
        lines = [line.strip(" #") for line in text.replace("**", "").splitlines() if line.strip()] or [""]
        yield self._alone(lines[0]) | self._alone(lines[-1])
        # Going through the options in turn chooses none.
        if sum(bool(_LABELLED_LINE.match(line)) for line in lines) > 1:
            lines = ["" if _LABELLED_LINE.match(line) else line for line in lines]
        if _LABELLED_LINE.match(lines[0]):
            yield self._opening(lines[0])
        yield self._named_in(lines[-1][-LONGEST:].rpartition(". ")[2])
        yield self._named_in(lines[0][:LONGEST].partition(". ")[0])

    def _opening(self, text: str) -> OptionSet:
        """Returns the options that a passage starts with, by their labels or by an option's whole text."""
        restated, found = self._restated(text), _OPENING_LABELS.match(text)
        if not found or (restated and len(self.texts[min(restated)]) > len(found[1])):
            return restated
        labels = OptionSet(label.upper() for label in re.findall(r"\b(?:[A-Za-z]|\d\d?)\b", found[1]))
        return labels.intersection(self.texts or ascii_uppercase) or restated

    def _restated(self, text: str) -> OptionSet:
        text = f"{_folded(text)}. "
        endings = (". ", ", ", "; ", ": ", "!", " (", " because")
        fitting = [
            label
            for label, option in self.texts.items()
            if text.startswith(tuple(option + end for end in endings))
        ]
        return OptionSet(sorted(fitting, key=lambda label: len(self.texts[label]))[-1:])

    def _alone(self, line: str) -> OptionSet:
        """Returns the options of a line that holds only labels, an option's text, or both."""
        found = _OPENING_LABELS.match(line)
        rest = _folded(line[found.end() :].lstrip(".:-]$ ")) if found else None
        is_alone = rest == "" or not {rest, _folded(line)}.isdisjoint(self.texts.values())
        return self._opening(line) if is_alone else OptionSet()

    def _named_in(self, sentence: str) -> OptionSet:
        """Returns the one option whose letter a sentence holds, or with whose text it ends, unless it denies it."""
        letters = re.findall(rf"(?<![A-Za-z\d°/])(?=[A-Z])({_LABEL})(?! ?=)", sentence)
        ending = _folded(sentence)
        named = OptionSet(letters).intersection(self.texts or ascii_uppercase) or OptionSet(
            label for label, option in self.texts.items() if ending.endswith(f" {option}")
        )
        return named if len(named) == 1 and not _DENIAL.search(sentence) else OptionSet()


def _listed(text: str, labels: Sequence[str]) -> dict[str, str]:
    """Returns the last list whose labels come in order, since worked examples may stand before it.

    Options on lines of their own are preferred to those that run on in one line.
    """
    for start in (r"^ ?", r"(?<!\S)"):
        if marks := _last_in_order(re.finditer(start + _MARK, text, re.M), labels):
            ends = [*(mark.start() for mark in marks[1:]), len(text)]
            return {
                mark[1].upper(): _folded(text[mark.end() : end].strip().partition("\n")[0]) or "…"
                for mark, end in zip(marks, ends, strict=True)
            }
    return {}


def _last_in_order(marks: Iterator[re.Match[str]], labels: Sequence[str]) -> list[re.Match[str]]:
    runs: list[list[re.Match[str]]] = [[]]
    for mark in marks:
        label = mark[1].upper()
        if label == labels[0]:
            runs.append([mark])
        elif label in labels and labels.index(label) == len(runs[-1]):
            runs[-1].append(mark)
    return next((run for run in reversed(runs) if len(run) > 1), [])


def _folded(text: str) -> str:
    return " ".join(text.replace("**", "").replace("$", "").casefold().split()).strip(" .,;\"'")
