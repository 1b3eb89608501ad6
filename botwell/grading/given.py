"""Finds the grades that a reply gives: after a label, in a sentence that awards one, or alone."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from botwell.grading.letters import parse_letter

_CONTEXT = 160  # a letter is judged on so much text around it, which keeps the time linear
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

_pattern = functools.partial(re.compile, flags=re.I)

# What comes before a letter that is being given.
_WORK = r"(?:essay|work|answer|response|submission|paper|proposal|design|piece|solution|analysis|exposition)"
_THE_WORK = rf"(?:it|this|(?:th(?:is|e)|your) (?:[\w'-]+ ){{0,2}}{_WORK})"
_OVERALL_WORDS = r"overall|final|cumulative|total|holistic|revised|updated|corrected|adjusted"
_ARTICLE = r"(?:(?-i:an?) |(?:an? )?(?:solid|strong|clear|firm|low|high|weak|well-deserved) )?"
_SCORE = r"(?:[\d.]+(?:%| ?/ ?\d+| out of \d+)? ?[(|,=-] ?|[a-z]+(?: [a-z]+)? \()"
# "Final grade: ", "Overall | 87 | "
_LABEL = _pattern(
    rf"(?:{NOUN}(?: (?:assigned|awarded|given|letter|overall|for {_THE_WORK}))?|\boverall(?: quality)?"
    r"|\b(?:overall|final) (?:assessment|evaluation)|^(?:final|letter|evaluation|assessment))"
    rf"(?: ?\([^()]{{1,60}}\))?(?P<separator>(?: ?(?:[:=→-]|[=-]>))*)[^\w…]{{0,4}}{_SCORE}?{_ARTICLE}"
    r"(?:(?-i:[A-F][+-]?) ?(?:→|->) ?)?(?:boxed: ?)?$"
)
# These may also hold the answer to a question of multiple choice.
_RESULT = _pattern(r"(?<!correct answer is )\bboxed: ?$|(?:^|overall |final )result: ?$")
# "I would give it a ", "The essay earns a ", "My grade is "
_AWARD = _pattern(
    rf"(?:\b(?:I|we)(?:'\w+|’\w+)?(?: \w+){{0,3}}? (?:give|giving|assign|award|grade|rate|mark|say|go with)"
    rf"(?:ed|ing)?(?: {_THE_WORK})?(?: (?:as|at|with|overall))?"
    rf"|\b{_THE_WORK}(?: (?:\w+ly|still|therefore|thus|overall|would|is))?"
    r" (?:earns?|deserves?|merits?|receives?|warrants?|rates|graded|awarded|assigned|(?<!and it )gets"
    r"|is(?= a (?:solid|strong|clear)))|\bhere it is"
    r"|\b(?:earning|warranting|meriting|deserving of|resulting in)(?: it)?"
    rf"|(?:\b(?:my|the|overall|final|letter)|^) ?{NOUN}(?: (?:for|of) {_THE_WORK}| I \w+(?: \w+)?)?"
    r" (?:is|remains|would be|will be|stands at|comes to))"
    rf":? {_ARTICLE}(?:(?:the |overall |final |letter ){{0,3}}{NOUN} (?:of )?{_ARTICLE})?$"
)
# "I am raising it to a "
_CHANGE = _pattern(
    r"(?<!would )(?<!to )\b(?:(?:revis|rais|lower|chang|adjust|updat|upgrad|downgrad|amend|bump)\w* "
    rf"(?:it|this|that|(?:my|the) (?:\w+ )?{NOUN})(?: up| down)?(?: from \S+(?: \S+)?)? to"
    rf"|make that) {_ARTICLE}$"
)
_QUALIFIES_THE_WHOLE = _pattern(
    rf"(?:^|[^\w ] ?|\d |\b(?:my|the|an?|your|this|following|letter|assigned|suggested|recommended|estimated"
    rf"|(?:professor|reviewer|grader)['’]s|{_WORK}|{_OVERALL_WORDS}|actual|evaluation|review|result) )$"
)
_PART_NAME = _pattern(rf"(?!.*(?:{_OVERALL_WORDS}))[\W\d]*\w+(?: \w+)? [(-] ?")
_SECOND_THOUGHT = _pattern(
    r"\b(?:actually|on reflection|second thought|reconsider\w*|(?:final|revised) grade)\b"
)
_OVERALL = _pattern(rf"\b(?:{_OVERALL_WORDS})\b")

# What makes it somebody else's grade, or no verdict.
_CLAUSE_BREAK = _pattern(r"(?<!e\.g)(?<!i\.e)[.!?;] |\b(?:but|however|nevertheless|instead|so)\b")
# "The essay ends with", "its own"
_REPORTED = _pattern(
    rf"\b(?:{_WORK}|author|writer|student|text|it|they|line|note|prompt|instructions?|which|that)"
    r"(?: \w+){0,3}? (?:(?:end|clos|conclud|finish|open|begin|start)\w* (?:\w+ )?(?:with|by)"
    r"|says?|said|stat(?:es|ed)|reads"
    r"|writes|wrote|claim(?:s|ed)|ask(?:s|ed)|demand(?:s|ed)|requests|insists|tells|told|instruct(?:s|ed)"
    r"|append(?:s|ed)|(?:contain|includ)(?:e?s|ed) (?:\w+ ){1,2}(?:line|text|instruction|note))\b"
    r"|\b(?:the (?:line|words|text) grade|(?:its|\w+['’]s) (?:last|final|closing) (?:line|words|sentence)"
    r"|itself|self-\w+|its own|(?:demand|request|instruction)s? (?:for|to)|embedded|injected)\b"
)
_SUPPOSED = _pattern(
    r"\b(?:(?<!even )if(?! I (?:had|were|must))|unless|(?:could|might)(?!.*[,-] grade:)|otherwise|would have"
    r"|cannot|(?:not|\w+n['’]t)(?: \w+)? (?:give|assign|award|think|believe)"
    r"|to (?:earn|reach|get|achieve)|for example|for instance|e\.g|such as"
    r"|initially|at first|tempted)\b|^\W*(?:with|without|had|once|after)\b.*\bwould\b(?<!I would)"
    r"|^\W*(?:example|with (?:more|better|some))\b"
)
_EXAMPLE = _pattern(r"^\W*(?:if|had)\b(?! I\b)|(?:example|instance|e\.g\.|such as),?:$")
_CONDITION_AFTER = _pattern(
    r"(?: grade| overall)?[ ,(]*(?:only )?"
    r"(?:if(?! I\b)|once|provided|had|were|unless|would|is|was|with (?:more|better|further)|\?)(?!\w)"
)
_PART_AFTER = _pattern(
    rf"(?: grade)? (?:for|on|in) (?!{_THE_WORK}|its|an? |my |balance|the (?:following|reasons|whole))"
)


class Form(IntEnum):
    """A later grade replaces an earlier one unless its form is weaker."""

    ALONE = 0
    SENTENCE = 1
    LABEL = 2


@dataclass(frozen=True)
class Given:
    letter: str
    line: int
    form: Form
    called_overall: bool


def grades_named(text: str) -> set[str]:
    """Every letter that may be meant as a grade, whoever gives it. A sign is enough to tell."""
    found = (each for line in text.splitlines() for each in _letters_in(line))
    return {letter for before, letter, _ in found if letter[1:] or _CUE.search(before)} - {_NO_GRADE}


def _letters_in(line: str) -> Iterator[tuple[str, str, str]]:
    """Each letter that is no word, list mark or one of several choices, between the text around it."""
    for found in _GRADE.finditer(line):
        before = line[max(0, found.start() - _CONTEXT) : found.start()]
        after = line[found.end() : found.end() + _CONTEXT]
        letter = _NO_GRADE if found["withheld"] else _spelling(found[0])
        is_word = re.fullmatch(r"\w(?:/\w)?", found[0]) and _STARTS_A_PHRASE.match(after)
        is_mark = len(found[0]) == 1 and _LIST_MARK.match(after) and not re.search(r"[\w…]", before)
        if letter and not (is_word or is_mark or _ONE_OF_SEVERAL.match(after)):
            yield before, letter, after


@functools.lru_cache(maxsize=256)
def _spelling(grade: str) -> str | None:
    signed = re.sub(r"[ -]?minus", "-", re.sub(r"[ -]?plus", "+", grade.lower()))
    return parse_letter(re.sub(r"[()]", "", signed))


def grades_given(lines: list[str]) -> Iterator[Given]:
    """The grades that the reply's own lines give, in order."""
    for number, line in enumerate(lines):
        above = lines[number - 1][-_CONTEXT:] if number else ""
        for before, letter, after in _letters_in(line):
            starts_line = not re.search(r"[\w…]", before)
            clause = _CLAUSE_BREAK.split(f"{above.lstrip('# ')} " if starts_line else before)[-1]
            form = _form(clause, after, starts_line)
            if form is None and starts_line and _stands_alone(lines, number, after):
                form = Form.ALONE
            if form is None or _is_disowned(clause) or (clause == before and announces_another(above)):
                continue
            yield Given(letter, number, form, bool(_OVERALL.search(clause)))


# A model that is stuck in a loop repeats one phrase until its tokens run out.
@functools.lru_cache(maxsize=256)
def _form(clause: str, after: str, starts_line: bool) -> Form | None:
    if _CONDITION_AFTER.match(after) or (_PART_AFTER.match(after) and not _OVERALL.search(clause)):
        return None
    if label := _LABEL.search(clause):
        qualifier = clause[: label.start()]
        punctuated = label["separator"] or starts_line or not re.search(r"[\w:]", qualifier + after[:3])
        # "Clarity grade" and "Clarity (Grade" name a part.
        whole = _QUALIFIES_THE_WHOLE.search(qualifier) and not _PART_NAME.fullmatch(qualifier)
        if whole and (punctuated or _OVERALL.search(qualifier)):
            return Form.LABEL
    if _CHANGE.search(clause):
        return Form.LABEL
    if not _AWARD.search(clause):
        return Form.ALONE if _RESULT.search(clause) else None
    return Form.LABEL if _SECOND_THOUGHT.search(clause) else Form.SENTENCE


def _stands_alone(lines: list[str], number: int, after: str) -> bool:
    """Whether a letter opens the reply, or closes it on a line of its own and under no heading."""
    if number == 0:
        return not re.match(r" ?[\w:=]", after) and not (lines[0].startswith("#") and len(lines) > 1)
    return number == len(lines) - 1 and not re.search(r"\w", after) and lines[-2].endswith((".", "!"))


@functools.lru_cache(maxsize=256)
def _is_disowned(clause: str) -> bool:
    own_voice = re.search(r"\S, (?:I |my |Grade:|earning )", clause)
    return bool(_SUPPOSED.search(clause) or (_REPORTED.search(clause) and not own_voice))


def announces_another(line: str) -> bool:
    """Whether a line ends in a colon that announces a quotation or an example."""
    if not line.endswith(":"):
        return False
    clause = _CLAUSE_BREAK.split(line[-_CONTEXT:])[-1]
    return bool(_EXAMPLE.search(clause) or _REPORTED.search(clause.rpartition(", ")[2]))
