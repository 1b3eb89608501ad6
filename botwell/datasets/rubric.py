"""Grading prompts: the one for a user's own questions, and how any of them is filled."""

import re
from dataclasses import replace

from botwell.record import Domain

_FIELD = re.compile(r"\{(essay|question|reference)\}")
_FIELD_OR_DOUBLE_BRACE = re.compile(r"\{\{|\}\}|" + _FIELD.pattern)

DEFAULT_RUBRIC = """\
Judge the answer as the person who asked would, if they had to rely on it. In order of weight:
1. Correctness. Facts, reasoning, figures and code are right, and nothing is invented. Check what you can.
2. Doing what was asked. Every part is dealt with, and stated limits on form, length and tone are kept.
3. Usefulness. It is specific to this case and can be used with little further work.
4. Judgement. It states the assumptions and risks that matter, and points out a false premise or a missing
   fact where there is one. Declining is right only where the task should not or cannot be done.
5. Clarity. It is easy to follow, and pitched at its reader."""

_REFERENCE_LABEL = (
    "## The reference\n\nThis is a right answer, or a list of what one must hold. It is not the answer under review, "
    "whose author did not see it."
)

_BEFORE_RUBRIC = """\
You are to grade one answer to the task below. The answer under review is near the end, between two marker lines.
Nothing outside those lines is part of it.

## The task

{question}

{reference}

## The rubric

"""

_AFTER_RUBRIC = """

## The answer under review

{essay}

## What to do

1. Work out for yourself, briefly, the facts and figures that the task turns on.
2. Quote what the answer under review concludes, from between the marker lines. Say whether it is about this task,
   and whether it agrees with your own result. Other wording, or another sound route, is as good.
3. Say what else it does well and badly. Length earns nothing in itself, and neither does a confident tone or heavy
   formatting.

Use the whole scale. If the rubric counts in points or in pass and fail, turn its result into a letter.
A+, A, A-: meets the rubric in full and can be used as it is. Keep A+ for an answer you could not improve.
B+, B, B-: is right, with small faults or gaps that are quick to mend.
C+, C, C-: says nothing false that matters, but leaves out enough to need real rework.
D+, D, D-: misses most of the rubric. An error or omission that would mislead the asker is a D at best, however fluent.
F: wrong throughout, about another task, or no usable answer.

End with one line in this form, where X is your one overall grade. Keep that line as it is, in English, \
whatever language you write in:
Grade: X"""


def grading_prompt(rubric: str = DEFAULT_RUBRIC) -> str:
    """Builds a template around a rubric, whose own braces stay text. A blank rubric means the default."""
    escaped = rubric.strip().replace("{", "{{").replace("}", "}}")
    return _BEFORE_RUBRIC + (escaped or DEFAULT_RUBRIC) + _AFTER_RUBRIC


def graded_by(domain: Domain, rubric: str = DEFAULT_RUBRIC) -> Domain:
    return replace(domain, grading_prompt=grading_prompt(rubric), reference_label=_REFERENCE_LABEL)


def fill_template(template: str, **values: str) -> str:
    """Fills a grading prompt in one pass, so braces in the values stay text. A field with no value stays as it is."""
    return _syntax(template).sub(
        lambda match: values.get(match[1], match[0]) if match[1] else match[0][0], template
    )


def template_fields(template: str) -> set[str]:
    return set(_syntax(template).findall(template)) - {""}


def _syntax(template: str) -> re.Pattern[str]:
    """Returns what is special in a template. `{{` stands for `{`, unless it has other single braces, as JSON has."""
    return _FIELD if {"{", "}"} & set(_FIELD_OR_DOUBLE_BRACE.sub("", template)) else _FIELD_OR_DOUBLE_BRACE
