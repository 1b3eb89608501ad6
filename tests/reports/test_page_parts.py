"""What the page typesets and what its rows show, which needs no browser."""

import random
from dataclasses import replace

import pytest

from botwell.grading.transcripts import transcript
from botwell.record import Message, ToolCall
from botwell.reports.page.cells import starts
from botwell.reports.page.maths import with_formulas
from botwell.reports.page.texts import as_graded
from tests.made_runs import asking

TEMPLATE = "Answer as our support agent would, in two lines.\n"


def typeset(text):
    return [part["source"] for part in with_formulas(text) if not isinstance(part, str) and part["mathml"]]


@pytest.mark.parametrize(
    "formula",
    [
        r"\(x\)",
        r"\[x=1\]",
        r"$\frac12 + \sqrt[3]{x^2} \le 10^{-3}$",
        r"$$\sum_{i=1}^n a_i \in \mathbb{R}$$",
        r"\[ \boxed{5 \text{ cm and more}} \]",
        r"\[\begin{aligned} x &= 1 \\ y &= 2 \end{aligned}\]",
        r"\(\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix}\)",
        r"$P(A | B) = \bar{x} \cdot 1{,}000 \mathrm{~kg}$",
        r"\(\left\{ \triangle ABC, 90^\circ \right\}\)",
    ],
)
def test_common_maths_is_typeset(formula):
    assert typeset(f"So {formula}.") == [formula]


@pytest.mark.parametrize(
    "latex",
    [
        r"x = 1 \\ y = 2",
        r"x = 1 \newline y = 2",
        r"\begin{cases} {1 \\ 2} \end{cases}",
        r"x &= 1",
        r"x = 1 \tag{1}",
        r"\begin{align} x = 1 \end{align}",
        r"\begin{array}{r} 5 \\ -3 \\ \hline 2 \end{array}",
        r"\begin{array}{c|c} 1 & 2 \end{array}",
        r"a \not= b",
        r"\cancel{2} x",
        r"\mathbb R",
        r"\hat{x + y}",
        r"\binom{5}{2}^2",
        r"\frac{1}23",
        r"\frac{1}{2",
        "2^10",
        "e^-x",
        "x_max",
        "2 1/4",
        "S = {1, 2}",
        "x = 1 or y = 2",
    ],
)
def test_maths_that_would_be_drawn_with_another_meaning_stays_as_typed(latex):
    assert typeset(rf"\[ {latex} \]") == []


@pytest.mark.parametrize(
    "text",
    [
        "| A | $$ |\n| B | $$ |",
        "|$$|4|$$|",
        "| $ | 4 | $ |",
        "A | $$\nB | $$",
        "A: $$\nB: $$",
        "$$$ 5 $$$",
        "5$ and 6$",
        "5$ and 6$, or 7$-8$",
        "5$$ 6$$",
        "$3, so he pays 2*3=$",
        r"grep '\(foo\)' file",
        r"sed 's/\(a\)/\1/'",
        r"grep \([0-9]*\) file",
        r"grep \(ab\)\1",
        r"find . \( -name a \)",
        r"See \[1\] and \[ERROR\], or \[a-z\]",
    ],
)
def test_prices_ratings_and_patterns_are_not_maths(text):
    assert typeset(text) == []


@pytest.mark.parametrize(
    ("prompts", "shown"),
    [
        (["What is a cat?", "What is a dog?"], ["What is a cat?", "What is a dog?"]),
        ([f"{TEMPLATE}Why me?", f"{TEMPLATE}Why now?", "Other"], ["…Why me?", "…Why now?", "Other"]),
        (
            [f"{TEMPLATE}A", f"{TEMPLATE}B", f"Now: {TEMPLATE}C", f"Now: {TEMPLATE}D"],
            ["…A", "…B", "…C", "…D"],
        ),
        (["问" * 40 + "甲", "问" * 40 + "乙"], ["…问问问问问问甲", "…问问问问问问乙"]),
        ([TEMPLATE, TEMPLATE], [TEMPLATE, TEMPLATE]),
    ],
)
def test_a_row_starts_near_where_its_prompt_differs(prompts, shown):
    assert starts(asking(*prompts)) == shown


def test_conversations_that_end_alike_are_told_apart_by_their_earlier_turns():
    turns = [
        (Message("user", asked), Message("assistant", "Sure?"), Message("user", "Yes")) for asked in "AB"
    ]
    questions = [replace(q, messages=each) for q, each in zip(asking(*"ab"), turns, strict=True)]
    assert [start[0] for start in starts(questions)] == ["A", "B"]


def test_prompts_from_random_templates_differ_within_their_rows():
    chance = random.Random(0)
    for _ in range(50):
        template = "".join(chance.choices(["word ", "字", ". ", "\n"], k=chance.randrange(300)))
        prompts = [f"{template}{number} {template}" for number in range(20)]
        assert len({start[:30] for start in starts(asking(*prompts))}) == 20


def test_any_conversation_is_given_back_turn_by_turn_in_the_words_that_graders_saw():
    chance = random.Random(0)

    def words():
        return "".join(chance.choices(["Ash", " ", "\n", "\n\n", "> ", "User:", "(", ")", "x"], k=6))

    def message():
        role = chance.choice(["user", "assistant", "tool", "notebook"])
        calls = [ToolCall("find", words()) for _ in range(chance.randrange(3) if role == "assistant" else 0)]
        return Message(role, words(), tuple(calls))

    for _ in range(200):
        held = [tuple(message() for _ in range(4)) for _ in range(chance.randint(1, 3))]
        copy = transcript(held).replace("Ash", "[name]")
        assert transcript(as_graded(held, copy)) == copy


def test_a_copy_that_does_not_fit_the_turns_is_shown_whole():
    held = [(Message("assistant", "I am Ash.", (ToolCall("find", "{}"),)),)]
    assert as_graded(held, "I am [name].") == [(Message("assistant", "I am [name]."),)]
