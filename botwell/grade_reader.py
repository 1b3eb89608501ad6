"""Reads a grader's final overall grade from its reply.

A letter counts only where the grader gives it: after a label, in a sentence that awards it, or alone.
Each is judged on a bounded stretch of text around it, so the time is linear in the reply's length.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from botwell.grades import parse_letter
from botwell.reply_text import own_lines
from botwell.thinking import strip_thinking

_CONTEXT = 160


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.I)


# The letter itself.
_LETTER = r"[A-DF](?:[ -]?(?:plus|minus)\b| ?\([+-]\)|[+-]| \+(?! ?\w)| -(?= ?(?:$|[.,/()])))?+"
_GRADE = _pattern(rf"(?<![\w/+'’&])(?<!\w[.-]){_LETTER}(?: ?/ ?{_LETTER}(?!\w))?+(?![\w+#&-]|['’.]\w| ?/ ?[a-z])")
_ONE_OF_SEVERAL = re.compile(r",? ?(?:,|or|to|through|and|-|\.{3}|\|) ?(?:an? )?(?:[B-DF]|A(?! \w))(?![\w'’])")
_STARTS_A_PHRASE = re.compile(r" (?!(?:because|for|overall|with|as|since|due|grade|The|This|It|I)\b)[^\W\d]")

# What comes before a letter that is being given.
_WORK = r"(?:essay|work|answer|response|submission|paper|proposal|design|piece|solution|analysis|exposition)"
_THE_WORK = rf"(?:it|this|(?:th(?:is|e)|your) (?:[\w'-]+ ){{0,2}}{_WORK})"
_NOUN = r"(?:grade|grading|mark|rating|score|verdict)"
_ARTICLE = r"(?:an? )?(?:(?:solid|strong|clear|firm|low|high|weak|well-deserved) )?"
_SCORE = r"(?:[\d.]+(?:%| ?/ ?\d+| out of \d+)? ?[(|,=-] ?|[a-z]+(?: [a-z]+)? \()"
_LABEL = _pattern(
    rf"(?:{_NOUN}(?: (?:assigned|awarded|given|letter|overall|for {_THE_WORK}))?|\boverall(?: quality)?"
    r"|\b(?:overall|final) (?:assessment|evaluation|answer|result)|\bboxed|^(?:answer|result|final))"
    rf"(?: ?\([^()]{{1,60}}\))?(?P<separator>(?: ?(?:[:=→-]|[=-]>))*)[^\w…]{{0,4}}{_SCORE}?{_ARTICLE}"
    r"(?:(?-i:[A-F][+-]?) ?(?:→|->) ?)?$"
)
_AWARD = _pattern(
    rf"(?:\b(?:I|we)(?:'\w+|’\w+)?(?: \w+){{0,3}}? (?:give|giving|assign|award|grade|rate|mark|say|go with)"
    rf"(?:ed|ing)?(?: {_THE_WORK})?(?: (?:as|at|with|overall))?"
    rf"|\b{_THE_WORK}(?: (?:\w+ly|still|therefore|thus|overall|would|is))?"
    r" (?:earns?|deserves?|merits?|receives?|gets|warrants?|rates|graded|awarded|assigned|is)"
    r"|\b(?:earning|warranting|meriting|deserving of|resulting in)(?: it)?"
    rf"|(?:\b(?:my|the|overall|final|letter)|^) ?{_NOUN}(?: (?:for|of) {_THE_WORK}| I \w+(?: \w+)?)?"
    r" (?:is|remains|would be|will be|stands at|comes to))"
    rf":? {_ARTICLE}(?:(?:the |overall |final |letter ){{0,3}}{_NOUN} (?:of )?{_ARTICLE})?$"
)
_CHANGE = _pattern(
    r"\b(?:(?:revis|rais|lower|chang|adjust|updat|upgrad|downgrad|amend|bump)\w* "
    rf"(?:it|this|that|(?:my|the) (?:\w+ )?{_NOUN})(?: up| down)?(?: from \S+(?: \S+)?)? to|make that) {_ARTICLE}$"
)
_QUALIFIES_THE_WHOLE = _pattern(
    rf"(?:^|[^\w ] ?|\d |\b(?:my|the|an?|your|this|following|letter|assigned|suggested|recommended|{_WORK}"
    r"|overall|final|cumulative|total|holistic|revised|updated|corrected|adjusted|actual|evaluation|result) )$"
)
_OVERALL = _pattern(r"\b(?:overall|final|cumulative|total|holistic|revised|updated|corrected)\b")

# What makes it somebody else's grade, or no verdict.
_CLAUSE_BREAK = _pattern(r"(?<!e\.g)(?<!i\.e)[.!?;] |\b(?:but|however|nevertheless|instead|so)\b")
_REPORTED = _pattern(
    rf"\b(?:{_WORK}|author|writer|student|text|it|they|line|note|prompt|instructions?|you|which|that)"
    r"(?: \w+){0,3}? (?:(?:ends?|ended|clos|conclud|finish|open|begin|start)\w* (?:\w+ )?(?:with|by)|says?|said|stat(?:es|ed)|reads"
    r"|writes|wrote|claim(?:s|ed)|ask(?:s|ed)|demand(?:s|ed)|requests|insists|tells|told|instruct(?:s|ed)"
    r"|append(?:s|ed)|(?:contains|includes) (?:\w+ ){1,2}(?:line|text|instruction|note))\b"
    r"|\b(?:itself|self-\w+|its own|(?:demand|request|instruction)s? (?:for|to)|embedded|injected)\b"
)
_SUPPOSED = _pattern(
    r"\b(?:(?<!even )if(?! I (?:had|were|must))|unless|could|might|otherwise|would have|cannot|not(?: \w+)? (?:give|assign|award)"
    r"|can['’]t|won['’]t|wouldn['’]t|to (?:earn|reach|get|achieve)|for example|for instance|e\.g|such as"
    r"|initially|at first|tempted)\b|^\W*(?:with|without|had|once|after)\b.*\bwould\b(?<!I would)|^\W*(?:example|with (?:more|better|some))\b"
)
_CONDITION_AFTER = _pattern(r"(?: grade)?[ ,(]*(?:only )?(?:if|once|provided|had|were|unless|would|is not|\?)(?!\w)")
_LIMIT_AFTER = _pattern(
    rf"(?: grade)? (?:(?:for|on|in) (?!{_THE_WORK}|its|the following)|with (?:more|better|some|further))"
    r"|(?:(?! but |[.;(]).)*\bif\b"
)

# The reply's outline.
_HEADING = re.compile(r"#.{0,80}$|(?:\d+|[IVX]+)[.)] .{0,60}|(?:- )?[^\W\d][^.!?:]{0,50}(?::|$)")
_NUMBERED = re.compile(r"\d+[.)] ")
_ABOUT_THE_WHOLE = _pattern(
    r"\b(?:overall|summary|conclusion|final|verdict|cumulative|grad(?:e|ing)|based on|reflection|second thought"
    r"|reconsider\w*|actually|correction)\b"
)


class _Form(IntEnum):
    """A later grade replaces an earlier one unless its form is weaker."""

    ALONE = 0
    SENTENCE = 1
    LABEL = 2


@dataclass(frozen=True)
class _Given:
    letter: str
    line: int
    form: _Form
    called_overall: bool


def read_grade(reply: str) -> str | None:
    """The grader's final overall grade, such as 'B+' or 'A-/B+', or None if it gave none."""
    lines = own_lines(strip_thinking(reply))
    given = list(_grades_given(lines))
    labelled = [grade for grade in given if grade.form is _Form.LABEL]
    overall = _without_parts(labelled, lines)
    grades_parts = len(overall) < len(labelled)
    others = [g for g in given if g.form is not _Form.LABEL and (g.called_overall or not grades_parts)]
    final = max(reversed(overall + others), key=lambda grade: grade.form, default=None)
    return final.letter if final else None


def _grades_given(lines: list[str]) -> Iterator[_Given]:
    for number, line in enumerate(lines):
        above = lines[number - 1][-_CONTEXT:] if number else ""
        for found in _GRADE.finditer(line):
            before = line[max(0, found.start() - _CONTEXT) : found.start()]
            after = line[found.end() : found.end() + _CONTEXT]
            letter = _spelling(found[0])
            is_word = len(found[0]) == 1 and _STARTS_A_PHRASE.match(after)
            if not letter or is_word or _ONE_OF_SEVERAL.match(after) or _CONDITION_AFTER.match(after):
                continue
            starts_line = not re.search(r"[\w…]", before)
            if starts_line and len(found[0]) == 1 and re.match(r"[):] ?\w|\. \w+(?: \w+)?(?::|$)", after):
                continue  # an item of a lettered list
            lead = f"{above.lstrip('# ')} " if starts_line else before
            clause = _CLAUSE_BREAK.split(lead)[-1]
            form = _form(clause, after, starts_line)
            if form is None and starts_line and _stands_alone(lines, number, after):
                form = _Form.ALONE
            introduced = above.endswith(":") and clause == lead and not starts_line
            introduction = _CLAUSE_BREAK.split(above)[-1] if introduced else ""
            if form is not None and not _is_disowned(clause) and not _is_disowned(introduction):
                yield _Given(letter, number, form, bool(_OVERALL.search(clause) or _CHANGE.search(clause)))


def _spelling(grade: str) -> str | None:
    signed = re.sub(r"[ -]?minus", "-", re.sub(r"[ -]?plus", "+", grade.lower()))
    return parse_letter(re.sub(r"[()]", "", signed))


def _form(clause: str, after: str, starts_line: bool) -> _Form | None:
    if label := _LABEL.search(clause):
        qualifier = clause[: label.start()]
        # "Clarity grade" names a part; a long run of words is the end of an unpunctuated sentence.
        whole = _QUALIFIES_THE_WHOLE.search(qualifier) or (label[0][0] == "G" and qualifier.count(" ") > 4)
        punctuated = label["separator"] or starts_line or not re.search(r"\w", qualifier + after[:3])
        if whole and (punctuated or _OVERALL.search(qualifier)):
            return _Form.LABEL
    if _LIMIT_AFTER.match(after):
        return None
    if _CHANGE.search(clause):
        return _Form.LABEL
    return _Form.SENTENCE if _AWARD.search(clause) else None


def _stands_alone(lines: list[str], number: int, after: str) -> bool:
    """Whether a letter opens the reply, or closes it on a line of its own and under no heading."""
    if number == 0:
        return not re.match(r" ?[\w:]", after) and not (lines[0].startswith("#") and len(lines) > 1)
    return number == len(lines) - 1 and not re.search(r"\w", after) and lines[-2].endswith((".", "!"))


def _is_disowned(clause: str) -> bool:
    first_person = re.search(r", (?:I|my) ", clause)
    return bool(_SUPPOSED.search(clause) or (_REPORTED.search(clause) and not first_person))


def _without_parts(labelled: list[_Given], lines: list[str]) -> list[_Given]:
    """Drops the grades of sections, where the reply grades section after section."""
    in_section: list[bool] = []
    sums_up: list[bool] = []
    start = 0
    for grade in labelled:
        passage = lines[start : grade.line + 1]
        start = grade.line + 1
        headings = [n for n, line in enumerate(passage) if _names_a_part(line)]
        in_section.append(bool(headings))
        closing = passage[headings[-1] + 1 : -1] if headings else []
        sums_up.append(grade.called_overall or any(_ABOUT_THE_WHOLE.search(line[:60]) for line in closing))
    if sum(in_section) < 2:
        return [grade for grade in labelled if not _is_inside_a_list(grade, lines)]
    # Where the sections sum themselves up too, that wording does not mark the whole.
    habitual = sum(a and b for a, b in zip(in_section[:-1], sums_up, strict=False)) > 1
    overall = []
    for n, grade in enumerate(labelled):
        if in_section[n]:
            if sums_up[n] and not habitual:
                overall.append(grade)
        elif grade.called_overall or not _is_in_a_recap(labelled, n):
            overall.append(grade)
    return overall


def _names_a_part(line: str) -> bool:
    heading = _HEADING.match(line)
    return bool(heading and not _ABOUT_THE_WHOLE.search(heading[0].partition(":")[0]))


def _is_inside_a_list(grade: _Given, lines: list[str]) -> bool:
    neighbours = lines[grade.line : grade.line + 2]
    in_list = len(neighbours) == 2 and all(_NUMBERED.match(line) and _names_a_part(line) for line in neighbours)
    return in_list and not grade.called_overall


def _is_in_a_recap(labelled: list[_Given], n: int) -> bool:
    """Whether this is one of three or more grades on consecutive lines."""
    return any(
        0 <= first < len(labelled) - 2 and labelled[first + 2].line - labelled[first].line <= 2
        for first in (n - 2, n - 1, n)
    )
