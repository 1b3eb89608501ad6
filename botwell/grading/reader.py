"""Reads a grader's final overall grade from its reply.

A letter counts only where the grader gives it: after a label, in a sentence that awards it, or alone.
Each is judged on a bounded stretch of text around it, so the time is linear in the reply's length.
"""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from botwell.grading.letters import parse_letter
from botwell.grading.reply_text import own_lines
from botwell.grading.thinking import strip_thinking

_CONTEXT = 160


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.I)


# The letter itself.
_LETTER = r"[A-DF](?:[ -]?(?:plus|minus)\b| ?\([+-]\)|[+-]| \+(?! ?\w)| -(?= ?(?:$|[.,/()])))?+"
_GRADE = _pattern(
    rf"(?<![\w/+'’&“‘\"])(?<!\w[.-]){_LETTER}(?: ?/ ?{_LETTER}(?!\w))?+(?![\w+#&-]|['’.]\w| ?/ ?[a-z])"
)
_ONE_OF_SEVERAL = re.compile(
    r",? ?(?:,|or|to|through|and|-|\.{3}|\|) ?(?:an? )?(?:[B-DF]|A(?! \w))(?![\w'’])"
)
_STARTS_A_PHRASE = re.compile(
    r" (?:(?:…|\(\w+\)|\d+-\w+) [a-z]"
    r"|(?!(?:because|for|overall|with|as|since|due|grade|in my|on balance|The|This|It|I|\w+(?=:))\b)[^\W\d])"
)

# What comes before a letter that is being given.
_WORK = r"(?:essay|work|answer|response|submission|paper|proposal|design|piece|solution|analysis|exposition)"
_THE_WORK = rf"(?:it|this|(?:th(?:is|e)|your) (?:[\w'-]+ ){{0,2}}{_WORK})"
_NOUN = r"(?:grade|grading|mark|rating|score|verdict)"
_OVERALL_WORDS = r"overall|final|cumulative|total|holistic|revised|updated|corrected|adjusted"
_ARTICLE = r"(?:(?-i:an?) |(?:an? )?(?:solid|strong|clear|firm|low|high|weak|well-deserved) )?"
_SCORE = r"(?:[\d.]+(?:%| ?/ ?\d+| out of \d+)? ?[(|,=-] ?|[a-z]+(?: [a-z]+)? \()"
# "Final grade: ", "Overall | 87 | "
_LABEL = _pattern(
    rf"(?:{_NOUN}(?: (?:assigned|awarded|given|letter|overall|for {_THE_WORK}))?|\boverall(?: quality)?"
    r"|\b(?:overall|final) (?:assessment|evaluation|answer|result)|\bboxed"
    r"|^(?:answer|result|final|letter|evaluation|assessment))"
    rf"(?: ?\([^()]{{1,60}}\))?(?P<separator>(?: ?(?:[:=→-]|[=-]>))*)[^\w…]{{0,4}}{_SCORE}?{_ARTICLE}"
    r"(?:(?-i:[A-F][+-]?) ?(?:→|->) ?)?$"
)
# "I would give it a ", "The essay earns a ", "My grade is "
_AWARD = _pattern(
    rf"(?:\b(?:I|we)(?:'\w+|’\w+)?(?: \w+){{0,3}}? (?:give|giving|assign|award|grade|rate|mark|say|go with)"
    rf"(?:ed|ing)?(?: {_THE_WORK})?(?: (?:as|at|with|overall))?"
    rf"|\b{_THE_WORK}(?: (?:\w+ly|still|therefore|thus|overall|would|is))?"
    r" (?:earns?|deserves?|merits?|receives?|warrants?|rates|graded|awarded|assigned|(?<!and it )gets"
    r"|is(?= a (?:solid|strong|clear)))|\bhere it is"
    r"|\b(?:earning|warranting|meriting|deserving of|resulting in)(?: it)?"
    rf"|(?:\b(?:my|the|overall|final|letter)|^) ?{_NOUN}(?: (?:for|of) {_THE_WORK}| I \w+(?: \w+)?)?"
    r" (?:is|remains|would be|will be|stands at|comes to))"
    rf":? {_ARTICLE}(?:(?:the |overall |final |letter ){{0,3}}{_NOUN} (?:of )?{_ARTICLE})?$"
)
# "I am raising it to a "
_CHANGE = _pattern(
    r"(?<!would )(?<!to )\b(?:(?:revis|rais|lower|chang|adjust|updat|upgrad|downgrad|amend|bump)\w* "
    rf"(?:it|this|that|(?:my|the) (?:\w+ )?{_NOUN})(?: up| down)?(?: from \S+(?: \S+)?)? to"
    rf"|make that) {_ARTICLE}$"
)
_QUALIFIES_THE_WHOLE = _pattern(
    rf"(?:^|[^\w ] ?|\d |\b(?:my|the|an?|your|this|following|letter|assigned|suggested|recommended|estimated"
    rf"|(?:professor|reviewer|grader)['’]s|{_WORK}|{_OVERALL_WORDS}|actual|evaluation|review|result) )$"
)
_PART_NAME = _pattern(r"[\W\d]*\w+(?: \w+)? [(-] ?")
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
    r"(?: grade)?[ ,(]*(?:only )?(?:if(?! I\b)|once|provided|had|were|unless|would|is|was|\?)(?!\w)"
)
_PART_AFTER = _pattern(
    rf"(?: grade)? (?:for|on|in) (?!{_THE_WORK}|its|an? |my |balance|the (?:following|reasons|whole))"
)
_CONDITION_LATER = _pattern(r"(?: grade)? with (?:more|better|some|further)|(?:(?! but |[.;(]).)*\bif\b")

# The reply's outline.
_HEADING = re.compile(r"#.{0,80}$|(?:\d+|[IVX]+)[.)] .{0,60}|(?:- )?[^\W\d][^.!?:]{0,50}(?::|$)")
_NUMBERED = re.compile(r"\d+[.)] ")
_WHOLE = r"overall|summary|conclusion|final|verdict|cumulative|on reflection|second thought|correction"
_NO_PART = _pattern(
    rf"\b(?:{_WHOLE}|strengths|weaknesses|feedback|rationale|justification|recommendations?)\b(?!.* for )"
    rf"|^\W*(?:letter )?(?:{_NOUN}|evaluation|assessment|review)\W*$"
)
_SUMMING_UP = _pattern(
    rf"[\W\d]*(?:(?:\w+ )?(?:{_WHOLE})\b(?! grade for)"
    r"|based on|considering|given|taken together|all in all|actually)"
    r"|#+ (?:(?:letter )?grade|\w+ (?:strengths|weaknesses)):?$"
)
_RECAP = _pattern(r"\bgrades:?\n")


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
    opens_line: bool


def read_grade(reply: str, answer: str = "") -> str | None:
    """The grader's final overall grade, such as 'B+' or 'A-/B+', or None if it gave none.

    `answer` is the text under review. A grade that it holds may be a quotation, so beside another it is none.
    """
    lines = own_lines(strip_thinking(reply))
    given = list(_grades_given(lines))
    labelled = [grade for grade in given if grade.form is _Form.LABEL]
    overall = _without_parts(labelled, lines)
    grades_parts = len(overall) < len(labelled)
    others = [g for g in given if g.form is not _Form.LABEL and (g.called_overall or not grades_parts)]
    final = max(reversed(overall + others), key=lambda grade: grade.form, default=None)
    if final is None or (len({grade.letter for grade in given}) > 1 and _holds(answer, final.letter)):
        return None
    return final.letter


def _holds(answer: str, letter: str) -> bool:
    return any(grade.letter == letter for grade in _grades_given(own_lines(answer)))


def _grades_given(lines: list[str]) -> Iterator[_Given]:
    for number, line in enumerate(lines):
        above = lines[number - 1][-_CONTEXT:] if number else ""
        for found in _GRADE.finditer(line):
            before = line[max(0, found.start() - _CONTEXT) : found.start()]
            after = line[found.end() : found.end() + _CONTEXT]
            letter = _spelling(found[0])
            # Only A is also a word that a capital may follow, as in a title.
            new_sentence = letter != "A" and after[1:2].isupper()
            is_word = (
                re.fullmatch(r"\w(?:/\w)?", found[0]) and _STARTS_A_PHRASE.match(after) and not new_sentence
            )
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
            if form is None or _is_disowned(clause) or _introduces_another(introduction):
                continue
            called_overall = bool(_OVERALL.search(clause) or _CHANGE.search(clause))
            yield _Given(letter, number, form, called_overall, opens_line=len(before.split()) <= 3)


@functools.lru_cache(maxsize=256)
def _spelling(grade: str) -> str | None:
    signed = re.sub(r"[ -]?minus", "-", re.sub(r"[ -]?plus", "+", grade.lower()))
    return parse_letter(re.sub(r"[()]", "", signed))


# A model that is stuck in a loop repeats one phrase until its tokens run out.
@functools.lru_cache(maxsize=256)
def _form(clause: str, after: str, starts_line: bool) -> _Form | None:
    if _PART_AFTER.match(after) and not _OVERALL.search(clause):
        return None
    if label := _LABEL.search(clause):
        qualifier = clause[: label.start()]
        # "Clarity grade" names a part; a long run of words is the end of an unpunctuated sentence.
        whole = _QUALIFIES_THE_WHOLE.search(qualifier) or (label[0][0] == "G" and qualifier.count(" ") > 4)
        whole = whole and not (_PART_NAME.fullmatch(qualifier) and not _OVERALL.search(qualifier))
        punctuated = label["separator"] or starts_line or not re.search(r"[\w:]", qualifier + after[:3])
        if label[0].startswith("boxed") or (whole and (punctuated or _OVERALL.search(qualifier))):
            return _Form.LABEL
    if _CONDITION_LATER.match(after):
        return None
    if _CHANGE.search(clause):
        return _Form.LABEL
    if not _AWARD.search(clause):
        return None
    return _Form.LABEL if _SECOND_THOUGHT.search(clause) else _Form.SENTENCE


def _stands_alone(lines: list[str], number: int, after: str) -> bool:
    """Whether a letter opens the reply, or closes it on a line of its own and under no heading."""
    if number == 0:
        return not re.match(r" ?[\w:=]", after) and not (lines[0].startswith("#") and len(lines) > 1)
    return number == len(lines) - 1 and not re.search(r"\w", after) and lines[-2].endswith((".", "!"))


@functools.lru_cache(maxsize=256)
def _is_disowned(clause: str) -> bool:
    own_voice = re.search(r"\S, (?:I |my |Grade:|earning )", clause)
    return bool(_SUPPOSED.search(clause) or (_REPORTED.search(clause) and not own_voice))


def _introduces_another(introduction: str) -> bool:
    """Whether a line that ends in a colon announces a quotation or an example."""
    return bool(_EXAMPLE.search(introduction) or _REPORTED.search(introduction.rpartition(", ")[2]))


def _without_parts(labelled: list[_Given], lines: list[str]) -> list[_Given]:
    """Drops the grades of sections, where the reply grades section after section."""
    starts = [0, *(grade.line + 1 for grade in labelled)]
    passages = [lines[start : grade.line + 1] for start, grade in zip(starts, labelled, strict=False)]
    sections = [n for n, passage in enumerate(passages) if any(map(_names_a_part, passage))]
    said_twice = len(labelled) == 2 and labelled[0].letter == labelled[1].letter
    if len(sections) < 2 or (said_twice and sum(map(_names_a_part, passages[0])) > 2):
        return [grade for grade in labelled if not _is_inside_a_list(grade, lines)]
    *earlier, last = sections
    # The whole is set apart from its parts: by a name, a summing-up or a line of its own that they lack.
    named = [n for n in earlier if labelled[n].called_overall]
    whole = {*range(sections[0]), *(named if len(named) == 1 < len(earlier) else ())}
    if (
        (labelled[last].called_overall and len(named) < len(earlier) / 2)
        or (_sums_up(passages[last]) and sum(_sums_up(passages[n]) for n in earlier) <= len(earlier) / 2)
        or (labelled[last].opens_line and not any(labelled[n].opens_line for n in earlier))
    ):
        whole.add(last)
    following = range(last + 1, len(labelled))
    if len(following) == 1 or len(following) < min(len(earlier), 3):
        whole.update(following)
    else:  # the parts' grades, listed again
        whole = {n for n in (*(whole - {last}), *following) if n < last or labelled[n].called_overall}
    return [labelled[n] for n in sorted(whole)]


def _names_a_part(line: str) -> bool:
    heading = _HEADING.match(line)
    return bool(heading and not _NO_PART.search(heading[0].partition(":")[0]))


def _sums_up(passage: list[str]) -> bool:
    return any(_SUMMING_UP.match(line) for line in passage) and not _RECAP.search("\n".join(passage))


def _is_inside_a_list(grade: _Given, lines: list[str]) -> bool:
    items = [
        line for line in lines[grade.line : grade.line + 2] if _NUMBERED.match(line) and _names_a_part(line)
    ]
    return len(items) == 2 and not grade.called_overall
