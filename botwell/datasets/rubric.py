"""The grading prompt for a user's own questions."""

from botwell.datasets.templates import escape

DEFAULT_RUBRIC = """\
Judge the answer as the person who asked would, if they had to rely on it. In order of weight:
1. Correctness. Facts, reasoning, figures and code are right, and nothing is invented. Check what you can.
2. Doing what was asked. Every part is dealt with, and stated limits on form, length and tone are kept.
3. Usefulness. It is specific to this case and can be used with little further work.
4. Judgement. It states the assumptions and risks that matter, and points out a false premise or a missing
   fact where there is one. Declining is right only where the task should not or cannot be done.
5. Clarity. It is easy to follow, and pitched at its reader."""

KEEP_LAST_LINE = "Keep that line as it is, in English, whatever language you write in"
_LAST_LINE = ":\nGrade: X"

_BEFORE_RUBRIC = """\
Grade one answer to the task below. Do not carry out the task yourself.

The task:
{question}

{reference}

The answer to grade:
{essay}

The rubric:
"""

_AFTER_RUBRIC = """

Where there is a reference answer, check the substance against it; other wording or another sound route is
as good. Length earns nothing in itself, and neither does a confident tone or heavy formatting.

Use the whole scale. If the rubric counts in points or in pass and fail, turn its result into a letter.
A+, A, A-: meets the rubric in full and can be used as it is. Keep A+ for an answer you could not improve.
B+, B, B-: meets the main demands, with small faults or gaps that are quick to mend.
C+, C, C-: meets the rubric in part; an error or omission that matters calls for real rework.
D+, D, D-: misses most of the rubric, or would mislead someone who relied on it.
F: wrong throughout, off the task, or no usable answer.

Give brief feedback first, pointing to what the answer does well and badly. Then end with one line in this
form, where X is your one overall grade:
Grade: X"""


def grading_prompt(rubric: str = DEFAULT_RUBRIC) -> str:
    """A template around a rubric, whose own braces stay text. A blank rubric means the default."""
    return for_any_language(_BEFORE_RUBRIC + escape(rubric.strip() or DEFAULT_RUBRIC) + _AFTER_RUBRIC)


def for_any_language(prompt: str) -> str:
    """Tells graders not to translate the last line, in a prompt that closes by showing it.

    Prompts get this before they are stored, so an older run resumes with the words that it began with.
    """
    if KEEP_LAST_LINE in prompt or not prompt.endswith(_LAST_LINE):
        return prompt
    return f"{prompt.removesuffix(_LAST_LINE)}. {KEEP_LAST_LINE}{_LAST_LINE}"
