"""A classification's macro-F1 and confusions."""

from pathlib import Path

import pytest

RIGHT = ["card", "card", "card", "top_up", "top_up", "top_up_limit"]


def classified(botwell, check, answers, right=RIGHT):
    rows = (f"{n},Message {n},{label}\n" for n, label in enumerate(right))
    Path("in.csv").write_text("id,prompt,intent\n" + "".join(rows))
    rows = (
        f"{n},{name},{text}\n" for name, own in (("q", answers), ("r", right)) for n, text in enumerate(own)
    )
    Path("a.csv").write_text("id,author,answer\n" + "".join(rows))
    return botwell("--prompts", "in.csv", "--answers", "a.csv", "--check", check, "--no-reviews")


def test_macro_f1_and_the_confusion_match_a_calculation_by_hand(botwell):
    run = classified(botwell, "equals: {{intent}}", ["card", "card", "top_up", "top_up", "Hm", "top_up"])
    labels = run.data["contestants"]["q"]["labels"]
    assert labels["confusion"] == {
        "card": {"card": 2, "top_up": 1},
        "top_up": {"top_up": 1, "(no label)": 1},
        "top_up_limit": {"top_up": 1},
    }
    assert labels["macro_f1"] == pytest.approx((4 / 5 + 2 / 5 + 0) / 3)
    assert run.data["contestants"]["r"]["labels"]["macro_f1"] == 1
    assert all("Commonest confusions" in text for text in (run.out, run.read("summary_report.md")))


def test_a_sentence_has_the_one_label_that_it_names(botwell):
    answers = ["It is CARD.", "It is top_up_limit.", "top_up or top_up_limit", *RIGHT[3:]]
    confusion = classified(botwell, "icontains: {{intent}}", answers).data["contestants"]["q"]["labels"][
        "confusion"
    ]
    assert confusion["card"] == {"card": 1, "top_up_limit": 1, "(no label)": 1}


def test_a_missing_answer_is_no_mistake(botwell):
    assert (
        classified(botwell, "equals: {{intent}}", RIGHT[:5]).data["contestants"]["q"]["labels"]["macro_f1"]
        == 1
    )


def test_right_answers_that_hardly_repeat_are_no_labels(botwell):
    run = classified(botwell, "equals: {{intent}}", list("aabcde"), list("aabcde"))
    assert run.data["contestants"]["q"]["labels"] is None


def test_a_label_stays_text_on_the_page(botwell):
    right = ["<b>x", "<b>x", "y", "y"]
    page = classified(botwell, "equals: {{intent}}", right[::-1], right).read("report.html")
    assert "&lt;b&gt;x" in page
    assert "<b>x" not in page
