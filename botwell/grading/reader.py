"""Reads a grader's overall grade. A grader whose reply has none is asked again, so nothing here has to guess."""

import functools
import html
import re

from botwell.grading.letters import parse_letter, plain_signs
from botwell.grading.thinking import strip_thinking

_MARKUP = re.compile(r"\\(?:boxed|text\w*)|</?[a-z]{1,10}>|```[a-z]+$|[*_`#^\[\]{}$\\\u200b]", re.M)
# Quotation marks around a letter or a JSON key quote nothing.
_QUOTED_WORD = re.compile(r"""["“'‘]([A-F][A-F/+-]{0,4}|[\w ]{0,12}grade(?=["']:))["”'’]""", re.I)
_QUOTATION = re.compile(
    r"""^[ \t]*+>.* | <blockquote>[^<]*+</blockquote>
      | (?<!\w)"(?:[^"\n]*+"|\w[^"]{0,2000}+(?<=\S)"(?!\w)) | “[^“”]*+” | (?<!\w)['‘][^'‘’\n]*+['’](?!\w)
      | \b(?:(?:ends|closes|concludes)\ with|says|wrote|writes|reads|states|line\ is):\s*+(?:```[^`]*+```|.*)""",
    re.M | re.X,
)
_LETTER = r"[A-DF](?:[\ -]plus|[\ -]minus|[+-]|\ [+-](?!\ ?[\w-]))?+"
_GRADE = re.compile(
    rf"""(?: (?P<overall>\b(?:overall|final)\b[\w\ ]{{0,20}}?)? \b(?:grade|mark|rating) | (?P<bare>\boverall) )
    (?:\ \([^()\n]{{1,30}}\))? (?:\ of|\ is|\ ?[:|=\n]|\ -) [\s:(-]{{0,8}}+ (?-i:an?\ )?
    (?P<letter>{_LETTER}(?:\ ?/\ ?{_LETTER})?+|N/A)
    (?! [A-Za-z0-9'/+-] | (?<![+-])\ (?!because)[A-Za-z0-9] | ,?\ (?:or|to|if)\b | ,\ [A-DF]\b | \ ?→ )""",
    re.I | re.X,
)
_LABELLED_LETTER = re.compile(
    rf"(?:grade|mark|rating|overall)(?: of| is)?\W{{1,12}}(?-i:an? )?({_LETTER}(?:/{_LETTER})?)(?![a-z])",
    re.I,
)
_OWN_OPENING = re.compile(r"(?:^|[.!,:] )[\W\d]*+(?:(?:my|the|letter|essay|assigned) )*$", re.I)
_GRADE_LINE = re.compile(r"^([ *#`-]{0,8}+Grade[*: ]{1,4}+)[A-F]", re.M)
_SUMMING_UP = re.compile(r"^[ *#]{0,8}+(?:overall|final|summary|conclusion)(?! grades| of)", re.I | re.M)
_SERIES = 3  # So many grades, with none called overall, are those of parts.


def read_grade(reply: str, answer: str = "") -> str | None:
    """Returns the grader's overall grade, such as 'B+' or 'A-/B+', or None if it gave none.

    `answer` is the text under review. A grade that it holds may be a quotation, so it does not count beside another.
    """
    reply = _normalised(strip_thinking(reply))
    own_words = _MARKUP.sub("", _QUOTATION.sub("…", reply)).strip()
    letter = _closing_grade(own_words) or _overall_grade(own_words)
    if letter in _letters_in(answer) and _letters_in(reply) - {letter}:
        return None
    return letter


def read_imported_grade(reply: str) -> str | None:
    """The original tool may ask for a grade line for each part, so there the last of a series is no overall grade."""
    lines = list(_GRADE_LINE.finditer(reply))
    is_series = len(lines) > _SERIES and lines[-1][1] == lines[-2][1]
    return None if is_series and not _SUMMING_UP.search(reply, lines[-2].end()) else read_grade(reply)


def _closing_grade(text: str) -> str | None:
    """Returns the letter of a last line `Grade: X`, or of a reply that is only a letter."""
    label, _, letter = text.rpartition("\n")[2].partition(":")
    written = (letter if label.strip().casefold() == "grade" else text).strip(" .")
    return parse_letter(written) if len(written) < 10 else None


def _overall_grade(text: str) -> str | None:
    """Returns the last grade that is called overall or final, else the one letter that opens a sentence."""
    grades = list(_GRADE.finditer(text))
    if overall := [grade for grade in grades if grade["overall"] or grade["bare"]]:
        return _letter(overall[-1]["letter"])
    if len(grades) >= _SERIES:
        return None
    letters = {
        _letter(grade["letter"])
        for grade in grades
        if _OWN_OPENING.search(text[: grade.start()].rpartition("\n")[2][-80:])
    }
    return letters.pop() if len(letters) == 1 else None


@functools.lru_cache(maxsize=256)  # An answer has many reviews.
def _letters_in(text: str) -> set[str | None]:
    """Returns every letter that follows a label, whoever gives it and however the sentence goes on."""
    return set(map(_letter, _LABELLED_LETTER.findall(_MARKUP.sub("", _normalised(text)))))


def _letter(written: str) -> str | None:
    return parse_letter(
        re.sub("-?(plus|minus)", lambda word: "+" if word[1] == "plus" else "-", written.lower())
    )


def _normalised(text: str) -> str:
    # A long dash before a word is punctuation, and not a minus.
    text = re.sub(r"—(?= ?\w)|–(?=\w\w)", " - ", html.unescape(text).replace("\r\n", "\n"))
    # Characters are normalised one at a time, since a long run of accents would take quadratic time.
    signs = {ord(character): plain_signs(character) for character in set(text) if not character.isascii()}
    return _QUOTED_WORD.sub(r"\1", text.translate(signs))
