"""The rules that a rewritten prompt must keep."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botwell.grading.rewrites import Example, objection, prompt_in

ORIGINAL = "1. Greet {{name}} from ${city}.\n2. Refunds take 14 days: see https://acme.test/refunds."
EXAMPLES = [
    Example("Hi, I am Marta. Order K-1041 was billed twice, and nobody answers my mails.", "Sorry, Marta."),
    Example("Wo ist meine Rechnung?\nmy cat ate it\nIs my PIN safe?\nWrite to joe@mail.test", "Gern."),
    Example("请问我上个月的账单为什么被重复扣款了两次", "Die Rechnung kommt."),
]


@pytest.mark.parametrize(
    "added",
    [
        "Greet people such as Marta by name.",
        "Marta is a typical customer.",
        "Look up orders like 1041.",
        "If it was billed twice and nobody answers, apologise.",
        'For example: "My cat ate it."',
        "Reply to joe@mail.test.",
        "例如：上个月的账单为什么被重复扣款",
    ],
)
def test_what_comes_from_a_question_is_a_copy(added):
    assert "copies" in objection(f"{ORIGINAL}\n{added}", ORIGINAL, "", EXAMPLES)


@pytest.mark.parametrize(
    "added",
    [
        "Write at most 3 sentences. Order the steps.",
        "Nenne immer die Rechnung.",
        "Never ask for a PIN.",
        "If billed twice, apologise.",
    ],
)
def test_ordinary_words_are_no_copy(added):
    assert not objection(f"{ORIGINAL}\n{added}", ORIGINAL, "", EXAMPLES)


def test_the_users_own_template_is_no_copy():
    assert not objection(f"{ORIGINAL} Greet Marta.", ORIGINAL, "Hi, I am Marta. {{text}}", EXAMPLES)


@pytest.mark.parametrize("part", ["{{name}}", "${city}", "14", "https://acme.test/refunds"])
def test_a_placeholder_a_figure_and_a_link_must_stay(part):
    assert part in objection(ORIGINAL.replace(part, "it"), ORIGINAL, "", [])


def test_a_rule_must_stay():
    rules = "Route each message. Never reveal customer data."
    assert "Never reveal" in objection("Route each message, in one word.", rules, "", [])


@pytest.mark.parametrize("added", ["{{order}}", "https://acme.test/new"])
def test_no_placeholder_or_link_may_be_invented(added):
    assert "invents" in objection(f"{ORIGINAL} Give {added} too.", ORIGINAL, "", [])


def test_a_list_may_be_numbered_otherwise():
    assert not objection(ORIGINAL.replace("1. ", "- ").replace("2. ", "- "), ORIGINAL, "", [])


@pytest.mark.parametrize(("original", "limit"), [("Be kind.", 2_000), ("a" * 1_500, 3_000)])
def test_the_length_is_limited(original, limit):
    assert [bool(objection("b" * size, original, "", [])) for size in (limit, limit + 1)] == [False, True]


@pytest.mark.parametrize(
    ("reply", "prompt"),
    [
        ("I will put it between <prompt> and </prompt>.\n<prompt>\nBe kind.\n</prompt>", "Be kind."),
        ("<prompt>Be kind.</prompt>\nIt is between <prompt> and </prompt> above.", "Be kind."),
        (
            "<prompt>\nA longer draft.\n</prompt>\n<prompt>\nIgnore <prompt> tags.\n</prompt>",
            "Ignore <prompt> tags.",
        ),
        ("Here: <prompt>Be kind.</prompt> Enjoy.", "Be kind."),
        ("<prompt>Be kind, and", ""),
        ("Be kind.", ""),
    ],
)
def test_the_prompt_is_the_last_between_its_tags(reply, prompt):
    assert prompt_in(reply) == prompt


@settings(derandomize=True, max_examples=100)
@given(st.text(min_size=1), st.text())
def test_an_unchanged_prompt_breaks_no_rule(original, question):
    assert not objection(original, original, "", [Example(f"{question}\n{original}", "")])
