"""The options of a multiple-choice question, and those that a reply settles on."""

import functools
import re
from collections.abc import Iterator
from itertools import pairwise
from string import ascii_uppercase

from botwell.grading.final_answer import marked, without_markup

Choice = frozenset[str]  # the options' labels; several where a question allows that, or a reply hedges

_LONGEST = 400  # characters of a sentence that are read
_NUMERALS = [str(number) for number in range(1, 27)]
_LISTED = re.compile(r"(?:^|(?<=\s))[(*]{0,3}([A-Za-z]|\d\d?)(?:[.):]\** |\)|、)", re.M)
_OPTION = r"(?:(?:the |la |die |a )?(?:options?|choice|letter|letra|opci[oó]n|opção|вариант|选项|選択肢) ?)"
_LABEL = r"(?:[A-Za-z]|\d\d?)(?![A-Za-zÀ-ɏ\d']|[./-]\w)"
_LABELS = re.compile(
    rf"\W{{0,6}}?(?i:{_OPTION})?[(\[{{ ]*(?P<first>{_LABEL})(?P<closed>[)\]}}\"'])?"
    rf"(?P<more>(?:(?:,? (?:and|or|&) |[,/、和或] ?)(?i:{_OPTION})?\(?(?![a-z] |I [a-z]|\w\)? is ){_LABEL}\)?)*)"
)
# "A" and "I" are words too, and any letter may be a variable.
_RUNS_ON = re.compile(r" (?!because|since|as\b|is\b|which|given|based)[a-z]|,? (?:and )?I[IV]| ?[=+^]")
_PICKED = re.compile(
    rf"(?i:\b(?:choose|pick|select|go with|say|(?:corresponds?|closest) to|matches)\b:?) (?P<after>.{{1,40}})"
    rf"|(?P<before>(?i:{_OPTION})?\(?\b[A-Z]\b\)?)(?:[.:,]? [^.\n]{{0,80}}?)??"
    r"(?: (?:is|ist|es|est) (?:the |la )?(?:only )?"
    r"(?:correct[ae]?|right|richtig|best|answer|most \w+ (?:answer|option))\b"
    r"|(?: -|[.:]) (?:This is )?[Cc]orrect(?:[.!,]|$)| ?[✓✔✅])",
    re.M,
)
_NAMED = re.compile(
    rf"(?i:{_OPTION})\(?[A-Z\d]\b|\([A-Z]\)|\b[A-Z]\)|\*\*\(?[A-Z][.):*]"
    r"|(?i:\b(?:is|so|thus|hence|therefore|answer),?) (?P<label>[A-Z])(?=[.:]|$)"
)
_OPENS_LINE = re.compile(r"([ #*(\[]*)(?:([A-Za-z])(?:[)\]]|\.(?!\w)|\**$| -|, [bs]|(?<!A):)|(\d\d?)\.?\**$)")
_ASIDE = re.compile(r" (?:because|since|rather|while|whereas)\b|, (?:and )?not ")
_SENTENCE_END = re.compile(r"(?<=[\w)][.!])(?<!\*[A-Z]\.)(?<!is [A-Z]\.) ")
_DENIAL = re.compile(
    r"\b(?:not|no|none|neither|cannot|incorrect|wrong|false|unlike|if|either)\b|n't|\?", re.I
)


class Options:
    """Those that a question lists as `A. text`, `(a) text` or `1) text`. Without a list, any letter is one."""

    def __init__(self, question: str) -> None:
        text = without_markup(question)
        self.texts = _listed(text, list(ascii_uppercase)) or _listed(text, _NUMERALS)

    def key(self, reference: str) -> Choice | None:
        """From a label, several such as `A, C` or `AC`, an option's text, or a worked solution."""
        text = without_markup(reference)
        if not self.texts and text.isdecimal():
            return None
        if re.fullmatch(r"[A-J]{2,6}", text) and list(text) == sorted(set(text)) and not self._restated(text):
            text = ", ".join(text)
        return self._opening(text) or next(filter(None, (self._opening(p.text) for p in marked(text))), None)

    def chosen(self, reply: str) -> Choice | None:
        return next(filter(None, self._readings(without_markup(reply))), None)

    def _readings(self, text: str) -> Iterator[Choice | None]:
        for passage in marked(text):
            yield self._named_in(passage.text) if passage.answer_at == "end" else self._opening(passage.text)
        lines = [line.strip() for line in text.splitlines() if re.search(r"\w", line)]
        if not lines:
            return
        for line in reversed(lines):
            for picked in reversed(list(_PICKED.finditer(line[-_LONGEST:].replace("**", "")))):
                clause = re.split(r"[.;,] ", picked.string[: picked.start()])[-1]
                if not _DENIAL.search(clause):
                    yield self._opening(picked["after"] or picked["before"])
        # A reply may open or close with its option, but going through them in turn chooses none.
        labels = [_line_label(line) for line in lines]
        order = list(filter(None, labels))
        follows = [(markup, code + 1) == later for (markup, code), later in pairwise(order)]
        if labels[0] and (len(lines[0].strip("*#(). ")) == 1 or not any(follows[:1])):
            yield self._opening(lines[0].replace("**", ""))
        if labels[-1] and not any(follows[-1:]):
            yield self._opening(lines[-1].replace("**", ""))
        ends = _folded(lines[0]), _folded(lines[-1])
        yield frozenset(label for label, option in self.texts.items() if option in ends)
        if not labels[-1]:
            yield self._named_in(_SENTENCE_END.split(lines[-1][-_LONGEST:])[-1])
        if not labels[0]:
            yield self._named_in(_SENTENCE_END.split(lines[0][:_LONGEST])[0])

    def _opening(self, text: str) -> Choice | None:
        """The options that a passage starts with, by their labels or by an option's whole text."""
        restated = self._restated(text)
        found = _LABELS.match(text)
        if not found or (restated and len(self.texts[min(restated)]) > len(found["first"])):
            return restated
        first, rest = found["first"], text[found.end() :]
        may_be_a_word = first in ("A", "I") or first.islower() or re.match(r" ?[=+^]", rest)
        if may_be_a_word and not found["closed"] and not found["more"] and _RUNS_ON.match(rest):
            return restated
        more = re.findall(r"\b(?:[A-Za-z]|\d\d?)\b", found["more"])
        known = self.texts or ascii_uppercase
        labels = [label.upper() for label in (first, *more) if label.upper() in known]
        return frozenset(labels) if first.upper() in labels else restated

    def _restated(self, text: str) -> Choice | None:
        text = _folded(text)
        fitting = [
            label
            for label, option in self.texts.items()
            if text.startswith(option) and re.match(r"$|[.,;:!](?!\d)| \(| because", text[len(option) :])
        ]
        return frozenset([max(fitting, key=lambda label: len(self.texts[label]))]) if fitting else None

    def _named_in(self, sentence: str) -> Choice | None:
        """The options that a sentence names, by label or else by text, unless it denies something."""
        sentence = _ASIDE.split(sentence)[0]
        rest, restated = _folded(sentence.rpartition("= ")[2]), set()
        for label, option in sorted(self.texts.items(), key=lambda item: -len(item[1])):
            rest, times = re.subn(rf"(?<![\w.,/^-]){re.escape(option)}(?![\w/^]|[.,]\d)", "…", rest)
            if times:
                restated.add(label)
        if _DENIAL.search(rest):
            return None
        named = [self._opening(at["label"] or sentence[at.start() :]) for at in _NAMED.finditer(sentence)]
        if any(named):
            return frozenset().union(*filter(None, named))
        # In the middle of a sentence, "true" or "2" may be there by chance.
        is_stated = re.search(r"^… (?:is|are) |(?:is|are) …,|…(?: \w+| \(.*)?$", rest)
        return frozenset(restated) if is_stated else None


@functools.lru_cache(maxsize=256)  # a question has many answers
def options_in(question: str) -> Options:
    return Options(question)


def _listed(text: str, labels: list[str]) -> dict[str, str]:
    """The last list whose labels come in order, since worked examples may stand before it."""
    lists: list[list[re.Match[str]]] = []
    found = list(_LISTED.finditer(text))
    for candidates in (found, filter(_starts_line, found)):  # the later is preferred
        current: list[re.Match[str]] = []
        for mark in candidates:
            if mark[1].upper() == labels[0]:
                current = [mark]
                lists.append(current)
            elif current and [mark[1].upper()] == labels[len(current) : len(current) + 1]:
                current.append(mark)
    marks = next((marks for marks in reversed(lists) if len(marks) > 1), [])
    ends = [*(mark.start() for mark in marks[1:]), len(text)]
    texts = (
        text[mark.end() : end].strip().partition("\n")[0] for mark, end in zip(marks, ends, strict=False)
    )
    return {label: _folded(option) or "…" for label, option in zip(labels, texts, strict=False)}


def _starts_line(mark: re.Match[str]) -> bool:
    return not mark.string[max(0, mark.start() - 2) : mark.start()].rpartition("\n")[2].strip()


def _line_label(line: str) -> tuple[str, int] | None:
    """The markup before a label that opens the line, and the label's place in the alphabet."""
    opening = _OPENS_LINE.match(line)
    return opening and (opening[1], ord((opening[2] or opening[3])[-1].upper()))


def _folded(text: str) -> str:
    return " ".join(text.replace("**", "").casefold().split()).strip(" .,;\"'")
