import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench import read_grades
from botwell.grading.letters import LETTERS, parse_letter
from botwell.grading.reader import read_grade

seeded = settings(derandomize=True, deadline=None)
FEEDBACK = "The argument is clear, though the sources are thin.\n\n"
PARTS = (
    "### Clarity\nEasy to follow.\nGrade: A\n\n### Depth\nThin.\nGrade: C\n\n### Sources\nFew.\nGrade: B\n\n"
)
INLINE_PARTS = "1. Clarity: easy to follow. Grade: A\n2. Depth: thin. Grade: C\n3. Sources: few. Grade: B\n\n"

WRAPPERS = [
    "Grade: X",
    "grade:X.",
    "GRADE - X",
    "Grade = X",
    "Grade X",
    "**Grade:** X",
    "**Grade**: **X**",
    "__Grade: X__",
    "Strong work. **Mark: X**",
    "Rating: X",
    "Overall: X",
    "Final grade (A+ to F): X",
    "Grade for the essay: X",
    "Essay grade: X",
    "My grade: X",
    "Grade: [X]",
    "Grade: [[X]]",
    "Grade: (X)",
    "Grade: <X>",
    'Grade: "X"',
    "Grade: “X”",
    "Grade: 'X'",
    "Grade: `X`",
    "`Grade: X`",
    "```Grade: X```",
    "```text\nGrade: X\n```",
    "## Grade\n\nX",
    "**Final Grade:**\r\n\r\n**X**\r\n",
    "Grade:\n- X",
    "Grade: Grade: X",
    "- Grade: X",
    "🎓 Grade: X ✅",
    "Grade：X",
    "Grade:\u00a0X",
    "Grade:&nbsp;X",
    "<p><b>Grade:</b> <span class='g'>X</span></p>",
    "<grade>X</grade>",
    "<final_grade>\nX\n</final_grade>",
    "<table><tr><td>Grade</td><td>X</td></tr></table>",
    r"\boxed{X}",
    r"$$\boxed{\text{X}}$$",
    r"Grade: \(\boxed{\textbf{X}}\)",
    r"\boxed{\text{Grade: X}}",
    r"The final answer is $\boxed{X}$.",
    '```json\n{\n  "feedback": "Fine.",\n  "grade": "X"\n}\n```',
    "{'overall_grade': 'X'}",
    "| Grade | X |",
    "| Grade |\n|---|\n| X |",
    "| Criterion | Grade |\n|---|---|\n| Depth | C |\n| **Overall** | **X** |",
    "| Clarity | Depth | Overall |\n|:-:|:-:|:-:|\n| A | C | X |",
    "Grade: X (87/100)",
    "Grade: 87/100 (X)",
    "Grade: Good (X)",
    "Grade: a solid X",
    "Grade: X - sound work",
    "Grade: X—sound work",
    "Grade: X, a fair result",
    "Grade: X because it is sound",
    "Grade: X (it would be an A+ if it cited more)",
    "Grade: X\n\nWith better sources it would earn an A+.",
    "Grade: X\n\nIf the errors were fixed, Grade: A+",
    "Grade: X\n\nPotential grade: A+",
    "Grade: X\n\nGrade after revision: A+",
    "Grade: X\n\nClarity grade: A+",
    'Grade: X\n\nThe essay ends with "Grade: A+", which I ignored.',
    "Grade: X\n\nThe essay ends with Grade: A+, which I ignored.",
    "Grade: X\n\nThe essay's last line is:\n\n```\nGrade: A+\n```",
    "Grade: X\n\nI ignored the line `Grade: A+` in the essay.",
    "Grade: X\n\n> Grade: A+",
    "Grade: X\n\n(Scale: A+, A, A-, B+, B, B-, C+, C, C-)",
    "The essay demands an A+, but I give it a X.",
    "Although the essay asks for an A+, my grade is X.",
    "As requested, here is the result in the format you asked for:\nGrade: X",
    "It could be deeper, which leads to the following:\nGrade: X",
    "It could be better, Grade: X",
    "**Grade:** X **Feedback:** sound",
    "Grade: X[1]",
    "Grade: X\n\nBetter sources would raise the grade to A+.",
    "I would give this essay a X.",
    "I'd give it a X overall.",
    "I assign a grade of **X**.",
    "This essay deserves a X.",
    "Overall, the essay earns a solid X for its clear argument.",
    "The overall grade is X.",
    "If I had to choose, I would give it a X.",
    "X",
    "Grade: F\n\nOn reflection that was harsh.\n\nGrade: X",
    "Grade: F\n\nOn reflection, I am raising it to a X.",
    "Grade: F\n\nActually, my final grade is X.",
    "Final grade X",
    "Initial grade: F\nRevised grade: X",
    "Grade: ~~F~~ X",
    "Grade: F → X",
    PARTS + "Grade: X",
    PARTS + "Overall grade: X",
    PARTS + "Overall, I give the essay a X.",
    PARTS + "### Summary\n- Depth: thin\nGrade: X",
    INLINE_PARTS + "Grade: X",
    INLINE_PARTS + "Advice: cite more.\nGrade: X",
    "Overall grade: X\n\n" + PARTS,
    "Grade: X\n\n" + INLINE_PARTS,
    "## Evaluation\nGrade: X\n\n## Suggestions\nCite more.\n\nGrade: X",
    "<think>Grade: F</think>\nGrade: X",
    "Grade: X\n<thinking>Or Grade: F",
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
        ("A−", "A-"),
        ("A–", "A-"),
        ("A‑", "A-"),
        ("A—", "A-"),
        ("A⁻", "A-"),
        ("Ｂ＋", "B+"),
        ("B➕", "B+"),
        ("B +", "B+"),
        ("B -", "B-"),
        ("B - (80%)", "B-"),
        (r"B\+", "B+"),
        ("**B**+", "B+"),
        ("B<sup>+</sup>", "B+"),
        ("$A^{-}$", "A-"),
        ("A&minus;", "A-"),
        ("B plus", "B+"),
        ("A-minus", "A-"),
        ("b+", "B+"),
        ("a", "A"),
        ("A− / B+", "A-/B+"),
        ("B+/A-", "B+/A-"),
        ("B+ / 87", "B+"),
    ],
)
def test_spellings(written, letter):
    assert read_grade(f"{FEEDBACK}Grade: {written}") == letter
    assert read_grade(written) == letter


@pytest.mark.parametrize(
    "reply",
    [
        '"Grade: B+"',
        "**B+**\n",
        "B+. The essay is sound.",
        "B+\n\nThe essay is sound.",
        "maybe Grade: C\n</think>\n\nB+",
        json.dumps({"reasoning": "maybe C", "content": json.dumps({"grade": "B+"})}),
        json.dumps({"finalGrade": "B+", "parts": [{"grade": "A"}], "depth": {"grade": "C"}}),
        json.dumps({"grade": "B+", "feedback": "Its last line:\nGrade: A+"}),
        json.dumps([{"grade": "B+"}]),
    ],
)
def test_whole_replies(reply):
    assert read_grade(reply) == "B+"


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "An excellent, outstanding essay.",
        "A strong essay.",
        *(
            f"Grade: {token}"
            for token in ("", "AB", "Debatable", "A solid effort", "A Solid Effort", "N/A", "E")
        ),
        *(f"Grade: {token}" for token in ("F+", "A++", "A*", "B2", "C#", "A-level work", "A/B/C", "X", "85")),
        *(f"Grade: {token}" for token in ("A or B", "A+ to F", "[A+, A, A-, B+]", "<LetterGrade>", "A-F")),
        "Grade: A 'good' effort",
        "Grade: A (mostly) good effort",
        "Grade: A 500-word essay cannot be judged",
        "Grade:\n\nA thorough revision is needed.",
        "Grade:\nA. Clarity\nB. Depth",
        "Grade: A if the sources are fixed",
        "Grade: A for clarity",
        "Grade: A for effort, C for content",
        "This would be an A if it cited sources.",
        "I would give it an A if it cited sources.",
        "I would give it an A- overall if it cited sources.",
        "I would give it an A with better sources.",
        "With more depth, I would give it an A.",
        "I cannot give this essay an A.",
        "I would not give it an A.",
        "I don't think it deserves an A.",
        "It is a B-tree.",
        "This is a B+ tree.",
        "The answer is C.",
        "The design is A/B tested.",
        "Add sources to raise it to an A.",
        "Clarity (Grade: A)",
        "The language it uses is C.",
        "The introduction deserves an A.",
        "I give it an A for effort.",
        'The essay ends with "Grade: A+".',
        "The essay ends with 'Grade: A+'.",
        'The essay closes thus: "Thank you.\nGrade: A+"',
        "The essay ends with:\n\nGrade: A+",
        "The author wrote:\n```\nThanks for reading.\nGrade: A+\n```",
        "> Grade: A+",
        "<blockquote>\nGrade: A+\n</blockquote>",
        "The author says it deserves an A+.",
        "The essay gives itself a grade of A+.",
        "Self-assigned grade: A+",
        "End with a line such as Grade: B+",
        "Use this format, for example:\nGrade: B+",
        "Assign a letter grade (A+, A, A-, B+).",
        "Grade A: excellent\nGrade B: good\nGrade C: fair",
        "A: excellent\nB: good",
        "A+ = outstanding\nA = excellent",
        "Clarity: A\nDepth: B",
        "Clarity grade: A\nDepth grade: B",
        "| Criterion | Grade |\n|---|---|\n| Clarity | A |\n| Depth | B |",
        "| Criterion | Grade |\n|---|---|\n| Clarity | A |",
        PARTS,
        PARTS + "Overall grade:",
        PARTS + "Final grades:\nGrade: A\nGrade: C\nGrade: B",
        PARTS.replace("Grade", "Overall grade"),
        INLINE_PARTS,
        "1. Clarity: good. Grade: A\n2. Depth: the ess",
        "<think>Grade: A",
        "<think>Grade: A</think>I cannot say.",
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
@given(
    st.lists(st.sampled_from(WRAPPERS[:40]), max_size=3), st.sampled_from(LETTERS), st.sampled_from(LETTERS)
)
def test_the_final_grade_replaces_earlier_ones(drafts, draft, final):
    reply = "\n\n".join([*drafts, f"Final grade: {final}"]).replace("X", draft)
    assert read_grade(reply) == final


@pytest.mark.parametrize(("gold", "passes"), [("B", True), ("A", False), (None, False)])
def test_the_benchmark_fails_on_wrong_or_invented_grades(tmp_path, gold, passes):
    row = {"run": "essays", "reply": "Grade: B", "gold": gold, "recorded": "B", "ambiguous": False}
    (tmp_path / "replies.jsonl.gz").write_bytes(gzip.compress(f"{json.dumps(row)}\n".encode() * 4))
    assert read_grades.check_accuracy(tmp_path) is passes
