"""Reads a grader's final overall grade from its reply."""

import functools
import re

from botwell.grading.given import NOUN, Form, Given, announces_another, grades_given, grades_named
from botwell.grading.letters import parse_letter
from botwell.grading.reply_text import bare_text, own_lines
from botwell.grading.thinking import strip_thinking

# The line that graders are asked for, with the emphasis or the fence that they put around it.
_ASKED_FORM = re.compile(
    r"^((```\w*+\n)?[ *_#-]*+Grade[*_]*+[:：])[ *_]*+([^\s*_.]{1,5})(?:\*\*|__)?[ .]*+(?(2)\n```)$", re.M
)

# Headings tell the grade of the whole from the grades of its parts.
_HEADING = re.compile(r"#.{0,80}$|(?:\d+|[IVX]+)[.)] .{0,60}|(?:- )?[^\W\d][^.!?:]{0,50}(?::|$)")
_NUMBERED = re.compile(r"\d+[.)] ")
_WHOLE = r"overall|summary|conclusion|final|verdict|cumulative|on reflection|second thought|correction"
_NO_PART = re.compile(
    rf"\b(?:{_WHOLE}|strengths|weaknesses|feedback|rationale|justification|recommendations?)\b(?!.* for )"
    rf"|^\W*(?:letter )?(?:{NOUN}|evaluation|assessment|review)\W*$",
    re.I,
)
_SUMMING_UP = re.compile(
    rf"[\W\d]*(?:(?:\w+ )?(?:{_WHOLE})\b(?! grade for)"
    r"|based on|considering|given|taken together|all in all|actually)"
    r"|#+ (?:(?:letter )?grade|\w+ (?:strengths|weaknesses)):?$",
    re.I,
)
_SERIES = 3  # so many grades in a row are those of parts


def read_grade(reply: str, answer: str = "") -> str | None:
    """The grader's final overall grade, such as 'B+' or 'A-/B+', or None if it gave none.

    `answer` is the text under review. A grade that it holds may be a quotation, so beside another it is none.
    """
    reply = strip_thinking(reply).strip().replace("\r\n", "\n")
    letter = _last_line(reply) or _final_grade(reply)
    if letter and letter in _named_in(answer) and _named_in(reply) - {letter}:
        return None
    return letter


def _last_line(reply: str) -> str | None:
    """The letter of a closing `Grade: X`, unless that line is plainly a quotation or grades a part."""
    *pieces, rest = _ASKED_FORM.split(reply)
    if rest or not pieces:
        return None
    sections, labels, letters = pieces[::4], pieces[1::4], pieces[3::4]
    above = sections[-1].rstrip(" *_\n").rpartition("\n")[2]
    if announces_another(above) or _closes_a_series(sections, labels):
        return None
    return parse_letter(letters[-1])


def _final_grade(reply: str) -> str | None:
    """In any other reply, the last grade of the strongest form that is given to the whole."""
    lines = own_lines(reply)
    given = list(grades_given(lines))
    labelled = [grade for grade in given if grade.form is Form.LABEL]
    overall = _without_parts(labelled, lines)
    grades_parts = len(overall) < len(labelled)
    others = [g for g in given if g.form is not Form.LABEL and (g.called_overall or not grades_parts)]
    final = max(reversed(overall + others), key=lambda grade: grade.form, default=None)
    return parse_letter(final.letter) if final else None  # a final "N/A" is no letter


@functools.lru_cache(maxsize=1024)  # an answer has many reviews
def _named_in(text: str) -> set[str]:
    return grades_named(bare_text(text))


def _closes_a_series(sections: list[str], labels: list[str]) -> bool:
    """Whether the last grade line is only the last part's, being laid out just like the one before it.

    `sections` are the texts above each grade line, and `labels` the lines' openings, with their markup.
    """
    # A paragraph of its own is just what we ask for, so it takes a longer series to doubt it.
    shortest = _SERIES + 1 if sections[-1].endswith("\n\n") else _SERIES
    if len(sections) < shortest or _NO_PART.search(_heading(sections[-1])):
        return False
    return labels[-1] == labels[-2] and _layout(sections[-1]) == _layout(sections[-2])


def _heading(section: str) -> str:
    first = re.search(r"^[^\w\n]*+\w[^:\n]{0,80}", section, re.M)
    return first[0] if first else ""


def _layout(section: str) -> tuple[object, ...]:
    """The heading's markup, the gap above the grade line, and whether the section is graded already."""
    markup = re.split(r"\w", _heading(section))[:-1][:1]
    return markup, section.endswith("\n\n"), bool(re.search(r"Grade\W{1,8}[A-F]\b", section))


def _without_parts(labelled: list[Given], lines: list[str]) -> list[Given]:
    """Drops the grades of sections, where the reply grades section after section."""
    starts = [0, *(grade.line + 1 for grade in labelled)]
    passages = [lines[start : grade.line + 1] for start, grade in zip(starts, labelled, strict=False)]
    sections = [n for n, passage in enumerate(passages) if any(map(_names_a_part, passage))]
    said_twice = len(labelled) == 2 and labelled[0].letter == labelled[1].letter
    if len(sections) < 2 or (said_twice and sum(map(_names_a_part, passages[0])) > 2):
        return [grade for grade in labelled if not _is_inside_a_list(grade, lines)]
    # The whole is graded before its parts or after them, or in a summing-up that most of them lack.
    first, last = sections[0], sections[-1]
    *earlier, sums_up = (any(map(_SUMMING_UP.match, passages[n])) for n in sections)
    last_is_whole = sums_up and sum(earlier) <= len(earlier) / 2
    after = labelled[last:] if last_is_whole else labelled[last + 1 :]
    if len(after) >= _SERIES:  # the parts' grades, listed again
        after = [grade for grade in after if grade.called_overall]
    return labelled[:first] + after


def _names_a_part(line: str) -> bool:
    heading = _HEADING.match(line)
    return bool(heading and not _NO_PART.search(heading[0].partition(":")[0]))


def _is_inside_a_list(grade: Given, lines: list[str]) -> bool:
    own_and_next = lines[grade.line : grade.line + 2]
    items = [line for line in own_and_next if _NUMBERED.match(line) and _names_a_part(line)]
    return len(items) == 2 and not grade.called_overall
