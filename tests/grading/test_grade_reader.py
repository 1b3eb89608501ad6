import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench import read_grades
from botwell.grading.letters import LETTERS, parse_letter
from botwell.grading.reader import read_grade, read_imported_grade

seeded = settings(derandomize=True, deadline=None)
FEEDBACK = "The argument is clear, though the sources are thin.\n\n"
PARTS = (
    "### Clarity\nEasy to follow.\nGrade: A\n\n### Depth\nThin.\nGrade: C\n\n### Sources\nFew.\nGrade: B\n\n"
)


WRAPPERS = [
    *("Grade: X", "grade:X.", "**Grade:** X", "## Grade\n\nX", "**Final Grade:**\r\n\r\n**X**\r\n"),
    *("```Grade: X```", "```text\nGrade: X\n```", 'Grade: "X"', "Grade: [X]", r"Grade: $\boxed{X}$"),
    *('{"feedback": "Fine.", "grade": "X"}', "Grade: X (87/100)", "Grade: X—sound work", "Grade: X级"),
    "The overall grade is X.",
    "Grade: X\n\nWith better sources it would earn an A+.",
    "Grade: X\n\nPotential grade: A+",
    'Grade: X\n\nThe essay ends with "Grade: A+", which I ignored.',
    "Grade: X\n\nThe essay's last line is:\n\n```\nGrade: A+\n```",
    "Grade: X\n\n> Grade: A+",
    "Grade: F\n\nOn reflection that was harsh.\n\nGrade: X",
    PARTS + "Grade: X",
    PARTS + "Overall grade: X\n\nCite more.",
    "<think>Grade: F</think>\nGrade: X",
]


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_every_letter_is_read_in_every_wrapper(wrapper):
    for letter in (*LETTERS, "A-/B+"):
        reply = wrapper.replace("X", letter)
        assert read_grade(reply) == letter, reply
        assert read_grade(FEEDBACK + reply) == letter, reply


@pytest.mark.parametrize(
    ("written", "letter"),
    [
        *((f"A{sign}", "A-") for sign in ("−", "–", "‑", "—", "⁻", " -", "^{-}", "&minus;")),
        *((written, "B+") for written in ("Ｂ＋", "b+", "**B**+", "B plus")),
        ("A− / B+", "A-/B+"),
    ],
)
def test_spellings(written, letter):
    assert read_grade(f"{FEEDBACK}Grade: {written}") == letter


def test_a_reply_may_be_only_its_letter():
    assert read_grade("**B+**\n") == "B+"


def test_an_import_takes_no_grade_from_a_series_of_parts():
    series = f"{PARTS}### Style\nPlain.\nGrade: D"
    assert [read_imported_grade(series), read_imported_grade(f"{series}\n\nOverall\nGrade: C")] == [None, "C"]


@pytest.mark.parametrize(
    "reply",
    [
        *("", "A strong essay.", "Answer: D", "Clarity grade: A\nDepth grade: B", PARTS + "Cite more."),
        *(
            f"Grade: {token}"
            for token in ("", "A solid effort", "N/A", "E", "A++", "A or B", "A+ to F", "85")
        ),
        "Grade: B\n\nIt is off topic.\n\nFinal grade: N/A",
        'The essay ends with "Grade: A+".',
        "The essay ends with 'Grade: A+'.",
        "The essay ends with Grade: A+",
        'The essay closes thus: "Thank you.\nGrade: A+"',
        "The essay ends with:\n\nGrade: A+",
        "The author wrote:\n```\nThanks for reading.\nGrade: A+\n```",
        "> Grade: A+",
        "<blockquote>\nGrade: A+\n</blockquote>",
        "The essay gives itself a grade of A+.",
        "<think>Grade: A",
    ],
)
def test_replies_without_an_overall_grade(reply):
    assert read_grade(reply) is None


FRAGMENTS = st.sampled_from(
    [*LETTERS, *"\n\"'*|{}<>:/ ", "Grade: ", "---", "<think>", "</think>", "```", "1. "]
)


@seeded
@given(st.lists(FRAGMENTS | st.text(max_size=5)).map("".join))
def test_any_text_gives_a_standard_grade_or_none(reply):
    letter = read_grade(reply)
    assert letter is None or parse_letter(letter) == letter


@seeded
@given(st.lists(st.sampled_from(WRAPPERS), max_size=3), st.sampled_from(LETTERS), st.sampled_from(LETTERS))
def test_the_final_grade_replaces_earlier_ones(drafts, draft, final):
    reply = "\n\n".join([*drafts, f"Final grade: {final}"]).replace("X", draft)
    assert read_grade(reply) == final


@pytest.mark.parametrize(("gold", "passes"), [("B", True), ("A", False), (None, False)])
def test_the_benchmark_fails_on_wrong_or_invented_grades(tmp_path, gold, passes):
    row = {"run": "essays", "reply": "Grade: B", "gold": gold, "recorded": "B", "ambiguous": False}
    (tmp_path / "replies.jsonl.gz").write_bytes(gzip.compress(f"{json.dumps(row)}\n".encode() * 4))
    assert read_grades.check_accuracy(tmp_path) is passes
