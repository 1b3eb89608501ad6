"""The checks that read a final answer: number, choice and math."""

from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botwell.grading import maths
from botwell.grading.checks import parse_check
from tests.marking import passes

CITIES = "Which is the capital of France?\n\nA. London\nB. Paris\nC. Rome\nD. None of the above"
SEEDED = settings(derandomize=True, deadline=None, max_examples=60)
ENDINGS = st.sampled_from(
    [
        "So $\\boxed{{{}}}$, after 7 steps.",
        "The answer is {}.\n\nCheck: 3 + 4 = 7.",
        "**Final answer:** {}\n\nThis took 7 steps.",
        "### Final Answer\n\n**{}**\n\nAsk if step 7 is unclear.",
        "<answer>{}</answer> 7",
        '{{"answer": "{}", "confidence": 7}}',
    ]
)


def passing(kind, reference, answers, question=""):
    return [answer for answer in answers if passes(parse_check(kind, [reference]), answer, question)]


@pytest.mark.parametrize("kind", ["number", "math"])
@pytest.mark.parametrize(
    ("reference", "right", "wrong"),
    [
        ("12", [r"\boxed{12} days to reach 600 cm", r"\boxed{12 \text{ days}}"], [r"\boxed{600} in 12"]),
        (r"It takes $\boxed{12}$ days to reach 600 cm.", ["12"], ["600"]),
        ("12", ["It takes **12 days** to reach 600 cm.", "**Step 2:** 3 * 4 = 12"], ["**12** * 2 = 24"]),
        (
            "12",
            ["Answer: 12 days to reach 600 cm", "Answer: 3 + 4 = 7.\nThen 7 + 5 = 12."],
            ["Answer: 12 + 1"],
        ),
        ("12", [r"\boxed{x = 12}", r"\boxed{12^\circ}", r"$\boxed{\$12.00}$", "12 cm²", "12cm"], ["-12"]),
        ("12", [], ["The answer is 12 or 13.", r"\boxed{11} or \boxed{12}", r"\boxed{11, 12}", "(11, 12)"]),
        ("3.5", [r"3\frac{1}{2}", "3 1/2", "3½", r"\dfrac{7}{2}", r"\boxed{3,5}"], ["31/2", "1/2"]),
        ("2 1/4", ["2.25", "9/4"], ["1/4"]),
        (r"\frac12", ["0.5", "The answer is 1/2 or 50%.", r"\boxed{\frac{2}{4}}"], ["12", "2"]),
        ("1000", ["10^3", "10³", r"\boxed{1,\!000}"], ["3", "103"]),
        ("2^{10}", ["1024", "1,024"], ["10", "2"]),
        ("-5", ["It is \u20115.", r"\boxed{- 5}"], ["5", "Answer:\n- 5 apples"]),
        ("0.2", ["20%", r"\boxed{20\%}", "20 percent"], ["20", "2%"]),
        (r"20\%", ["20", "0.2", "20 %"], ["0.2%"]),
        ("1500000", ["$1.5 million"], ["1.5"]),
        ("2", [], [r"7\sqrt{2}", r"\boxed{2\pi}", r"\frac{\pi}{2}", "√2", "2x", "x + 2", "1:02"]),
        (r"4\sqrt{2}", [r"So $4\sqrt2$.", "4√2 cm", r"\boxed{\sqrt{32}}", "4*sqrt(2)"], [r"7\sqrt{2}", "2"]),
        ("7", ["Here is my answer:\n1. Add 3 and 4.\n2. That gives 7.", "Day 3: 7", "It is $7/kg."], []),
        ("7", [], [r"\boxed{x < 7}", r"\boxed{\pm 7}"]),
        ("12", ["The answer is 11. No: the answer is 12."], ["\\boxed{11}\nThat took 12 steps."]),
        ("3125", ["3,125"], [r"\boxed{3.125}"]),
        ("1,500", ["1500"], ["1.5", "1.500"]),
        ("5", [], ["5 million", r"\boxed{5 \text{ million}}", "It is $5 million."]),
        (r"\frac{1}{2^{30}}", ["2^{-30}"], ["0.0", r"\boxed{0}"]),
        ("2024-05-01", ["It ends on 2024-05-01."], ["2023-04-01"]),
        ("12:00", ["They meet at 12:00.", r"\boxed{12:00 \text{ PM}}"], ["1:00", "0"]),
    ],
)
def test_a_final_number(kind, reference, right, wrong):
    assert passing(kind, reference, right + wrong) == right


@pytest.mark.parametrize(
    ("reference", "right", "wrong"),
    [
        ("4t", [r"\boxed{4t}", "It comes to 4t.", "$t \\cdot 4$"], [r"\boxed{4}", "4x"]),
        (
            "(x+1)^2",
            ["The answer is x^2 + 2x + 1.", "So we get\n\\[\n1 + 2x + x^2\n\\]", "x² + 2x + 1"],
            ["x^2+1"],
        ),
        ("2xy + ab", ["It is $ab + 2yx$."], ["2xy"]),
        (
            r"\frac{\pi}{2}",
            ["π/2", "The angle is pi/2 radians.", r"\boxed{\frac{\pi}{2} \approx 1.57}"],
            ["1.57"],
        ),
        ("1/3", ["0.333333", r"Final answer: $\frac13$. I hope it is correct."], ["0.33"]),
        ("13.18", ["13.180"], ["13.2"]),
        ("0.0000001", [r"1 \times 10^{-7}"], ["0.0000002"]),
        ("2,3", [r"\boxed{3} and \boxed{2}"], ["2", "2.3"]),
        ("(1, 2)", [r"\boxed{\left( 1,2 \right)}", "The point is (1, 2)."], ["(2, 1)"]),
        (r"(-\infty, 3]", [r"\boxed{x \le 3}", "(-∞, 3]"], [r"\boxed{(-\infty, 3)}"]),
        ("y = 2x + 1", ["The line is y = 1 + 2x."], ["y = 2x"]),
        ("x + y = 5", [r"\boxed{y + x = 5}"], [r"\boxed{x - y = 5}", r"\boxed{2x = 5}"]),
        ("5", [r"\boxed{x = 5}"], [r"\boxed{x <= 5}", r"\boxed{5 xy}", "Answer: 5 and 6"]),
        ("3 + 4i", [r"\boxed{4i+3}"], ["3 - 4i"]),
        (r"\text{even}", [r"\boxed{\text{Even}}", "With f(-1) = 1, the answer is even."], [r"\boxed{odd}"]),
        (r"\text{(C)}", [r"\boxed{C}"], [r"\boxed{B}"]),
        ("5", [r"\boxed{\sqrt{25}}", "5 is the area of $\\triangle ABC$."], ["", r"\boxed{", r"\boxed{5^2}"]),
        (
            r"\begin{pmatrix} 1 \\ 1/2 \end{pmatrix}",
            [r"\boxed{\begin{bmatrix} 1 \\ 0.5 \end{bmatrix}}"],
            [r"\boxed{\begin{pmatrix} 1 \\ 2 \end{pmatrix}}"],
        ),
    ],
)
def test_a_formula_is_compared_by_value(reference, right, wrong):
    assert passing("math", reference, right + wrong) == right


@pytest.mark.parametrize(
    "reply",
    [
        *(
            "B",
            "b",
            "(b)",
            "**B**",
            "B.",
            "B) Paris",
            "Paris",
            "B. Paris\n\nA is in England, and C is in Italy.",
        ),
        *(
            "The answer is (B).",
            "Answer: B",
            "answer: option b",
            "The correct answer is **B. Paris**, not C.",
        ),
        *(r"$\boxed{\text{(B)}}$", r"\boxed{\textbf{(B) } Paris}", "The answer is Paris.", "ANSWER: $B$"),
        *(
            "La respuesta es la opción B.",
            "答案：Ｂ",
            "正解はBです。",
            "Ответ: B",
        ),
        *("정답은 B입니다.", "Die richtige Antwort ist B) Paris.", "I would choose B."),
        "A. London is English.\nB. Paris is French.\nC. Rome is Italian.\n\nSo the best choice is B.",
        "A. London is English.\nB. Paris is French.\nC. Rome is Italian.\n\n**B. Paris**",
        "Option B is correct. Option A is incorrect, and so is option C.",
        "The answer is A. Wait, that is England. The answer is B.",
        "The answer is B.\n\nA common wrong answer is A.",
        "Final answer: B\n\nWhy the other answers are wrong:\n(A) London is English.\n(C) Rome is Italian.",
        "The answer is a city on the Seine.\nThe capital of France is Paris.",
        "The capital is Paris (B). It lies on the Seine.",
        "The answer is B, I think.",
        "The answer is not A. It is B.",
    ],
)
def test_a_reply_settles_on_one_option(reply):
    assert [key for key in "ABCD" if passing("choice", key, [reply], CITIES)] == ["B"]


@pytest.mark.parametrize(
    "reply",
    [
        *(
            "",
            "I cannot tell.",
            "A city in Europe.",
            "The answer is A or B.",
            "Either (A) or (B).",
            "Answer: N/A",
        ),
        *("It is not Paris.", "London, Paris and Rome are capitals.", "A. London\nB. Paris\nC. Rome"),
        *("The answer is not (B).", "Is the answer B? I do not know."),
    ],
)
def test_a_reply_settles_on_no_single_option(reply):
    assert [key for key in "ABCD" if passing("choice", key, [reply], CITIES)] == []


@pytest.mark.parametrize(
    ("question", "key", "right", "wrong"),
    [
        ("", "A", ["A", "The answer is A because it fits."], ["Answer: C", "A guess: (C)"]),
        (
            "",
            "I",
            ["The answer is (I).", "Answer: I"],
            ["Answer: I think it is (C).", "The answer is I and II."],
        ),
        (CITIES, "Paris", ["B"], ["A"]),
        (CITIES, "D", ["None of the above.", "The answer is none of the above."], ["None."]),
        (CITIES, "AC", ["The answers are A and C.", "Answer: C, A"], ["A", "Answer: A, B, C"]),
        ("Pick: (a) 1 (b) 1.5 (c) 15", "b", ["So 3 / 2 = 1.5", "The answer is 1.5."], ["It is 15.", "1"]),
        ("Pick: (a) (1, 2) (b) (1, 3)", "a", ["The answer is (1, 2)."], ["The answer is (1, 3)."]),
        ("1. Think.\n2. Answer.\nA = red, B = blue", "B", ["Answer: B"], ["Answer: A"]),
        ("Is it so?\nA. True\nB. False", "A", ["It is true."], ["It is true that we need more data."]),
        ("Liable?\nA. No, because he left\nB. Yes", "A", ["No, because he left."], ["Yes"]),
        ("Which?\n1. red\n2. blue", "2", ["2", "The answer is 2.", "Blue"], ["Answer: 1"]),
        ("Which?\nA. I only\nB. I and II", "B", ["The answer is I and II."], ["The answer is I only."]),
        ("Which group?\nA. B\nB. O", "B", ["The answer is B.", "The answer is O."], ["The answer is A."]),
    ],
)
def test_keys_and_options_in_other_forms(question, key, right, wrong):
    assert passing("choice", key, right + wrong, question) == right


@SEEDED
@given(st.sampled_from("ABCDEFGHIJ"), ENDINGS)
def test_any_marked_letter_is_the_only_one_to_pass(letter, ending):
    reply = "Option (A) looks likely at first, and so does (J).\n" + ending.format(letter)
    assert [key for key in "ABCDEFGHIJ" if passing("choice", key, [reply])] == [letter]


@SEEDED
@given(st.sampled_from(["number", "math"]), st.fractions(-999, 999, max_denominator=50), ENDINGS, st.data())
def test_any_marked_fraction_passes_and_its_neighbour_fails(kind, value, ending, data):
    sign, (whole, rest) = "-" if value < 0 else "", divmod(abs(value.numerator), value.denominator)
    forms = [str(value), rf"{sign}\frac{{{abs(value.numerator)}}}{{{value.denominator}}}"]
    if whole and rest:
        forms += [
            f"{sign}{whole} {rest}/{value.denominator}",
            rf"{sign}{whole}\tfrac{{{rest}}}{{{value.denominator}}}",
        ]
    reply = "First, 8 * 9 = 72.\n" + ending.format(data.draw(st.sampled_from(forms)))
    assert [key for key in (value, value + Fraction(1, 50)) if passing(kind, str(key), [reply])] == [value]


@SEEDED
@given(st.lists(st.sampled_from([*"{}()^/*$=-.,:\n AB0129x½²٣", r"\boxed{", r"\frac", "Answer:", " or "])))
def test_no_reply_makes_a_check_raise(pieces):
    for check in ("number: 1.5", "choice: B", "math: x/2"):
        assert passes(parse_check(check), "".join(pieces), CITIES) in (True, False)


def test_a_formula_without_end_fails_in_any_thread_and_the_next_is_marked(monkeypatch):
    check = parse_check("math: x + 1")
    with ThreadPoolExecutor() as pool:
        with monkeypatch.context() as patch:
            patch.setattr(maths, "SECONDS", 0.5)
            assert pool.submit(passes, check, r"\boxed{9^{9^{9^{9}}}}").result(timeout=60) is False
        assert pool.submit(passes, check, r"\boxed{1 + 2x - x}").result(timeout=60) is True


@pytest.mark.parametrize(
    "form", ["{}", r"\boxed{{{}}}", r"\boxed{{\{{\text{{{}}}, 1\}}}}", "The answer is 1+{}"]
)
def test_an_answer_that_is_python_is_not_run(tmp_path, form):
    file = tmp_path / "written"
    assert not passing("math", "x + 1", [form.format(f"open({str(file)!r}, 'w')")])
    assert not file.exists()
