"""Reads a grader's final overall grade from its reply."""

import functools
import re

from botwell.grading.candidates import grades_named
from botwell.grading.given import Form, announces_another, grades_given
from botwell.grading.letters import parse_letter
from botwell.grading.parts import closes_a_series, without_parts
from botwell.grading.reply_text import bare_text, own_lines
from botwell.grading.thinking import strip_thinking

# The line that graders are asked for, with the emphasis or the fence that they put around it.
_ASKED_FORM = re.compile(
    r"^((```\w*+\n)?[ *_#-]*+Grade[*_]*+[:：])[ *_]*+([^\s*_.]{1,5})(?:\*\*|__)?[ .]*+(?(2)\n```)$", re.M
)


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
    if announces_another(above) or closes_a_series(sections, labels):
        return None
    return parse_letter(letters[-1])


def _final_grade(reply: str) -> str | None:
    """In any other reply, the last grade of the strongest form that is given to the whole."""
    lines = own_lines(reply)
    given = list(grades_given(lines))
    labelled = [grade for grade in given if grade.form is Form.LABEL]
    overall = without_parts(labelled, lines)
    grades_parts = len(overall) < len(labelled)
    others = [g for g in given if g.form is not Form.LABEL and (g.called_overall or not grades_parts)]
    final = max(reversed(overall + others), key=lambda grade: grade.form, default=None)
    return parse_letter(final.letter) if final else None  # a final "N/A" is no letter


@functools.lru_cache(maxsize=1024)  # an answer has many reviews
def _named_in(text: str) -> set[str]:
    return grades_named(bare_text(text))
