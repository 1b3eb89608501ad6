"""What a question asks for is the answer's content, and reaches its graders."""

from pathlib import Path

import pytest

from botwell.grading.thinking import strip_thinking
from botwell.jobs.blinding import MASK, blind
from botwell.record import Model
from tests.driver import THREE

CLAUDE = Model("Claude-3.7-Sonnet", "anthropic/claude-3.7-sonnet")
GEMINI = Model("Gemini", "google/gemini-2.5-pro")
TAGGED = "<reasoning>Two and two.</reasoning>\n<answer>4</answer>"


@pytest.mark.parametrize(
    "asked",
    [
        "Work in <reasoning></reasoning>, then reply in <answer>.",
        "Use reasoning and answer tags.",
        "Use `reasoning` XML tags, then a tag named answer.",
    ],
)
def test_tags_that_are_asked_for_stay_and_other_thinking_goes(asked):
    assert blind(TAGGED, CLAUDE, asked) == TAGGED
    assert blind(f"<think>I must close </reasoning> too</think>{TAGGED}", CLAUDE, asked) == TAGGED
    assert blind(f"hmm</think>{TAGGED}", CLAUDE, asked) == TAGGED


@pytest.mark.parametrize(("reference", "is_masked"), [("Claude", False), ("Oscar", True)])
def test_a_name_in_the_reference_reaches_the_graders(botwell, server, reference, is_masked):
    Path("p.csv").write_text(
        f"prompt,reference\nWhat was Monet's first name?,{reference}\n", encoding="utf-8"
    )
    server.script = lambda asked: asked.kind == "essay" and server.answer(asked, "It was Claude.")
    botwell(*THREE, "--prompts", "p.csv")
    assert {MASK in asked.prompt for asked in server.calls("review")} == {is_masked}


def test_a_word_in_the_question_asks_for_no_tag():
    assert strip_thinking(TAGGED, "Show your reasoning, then answer: what are HTML tags?") == "4"
    assert strip_thinking("<think>hmm</think>4", "Think in <thinking> tags.") == "4"


def test_a_run_grades_an_answer_that_is_all_in_the_tags_asked_for(botwell, server):
    answer = "<reflection>It went well.</reflection>"
    Path("tasks.txt").write_text("Write a diary entry inside <reflection> tags.", encoding="utf-8")
    server.script = lambda asked: server.answer(asked, answer) if asked.kind == "essay" else None
    assert len(botwell(*THREE, "--prompts", "tasks.txt").grades) == 6
    assert all(answer in asked.prompt for asked in server.calls("review"))


@pytest.mark.parametrize(
    ("author", "asked", "text"),
    [
        (CLAUDE, "Who painted water lilies?", "Claude Monet."),
        (CLAUDE, "Write as a painter.", "I am Claude Monet. I paint light.\n\nYours,\nClaude Monet"),
        (CLAUDE, "Wer malte Seerosen?", "Das war Claude Monet. Er lebte in Giverny."),
        (CLAUDE, "谁画了睡莲？", "是克劳德·莫奈。"),
        (
            CLAUDE,
            "Was ist Claude?",
            "Es handelt sich bei Claude um eine KI von Anthropic. Sie schreibt Texte.",
        ),
        (CLAUDE, "Anthropic是什么？", "Anthropic是一家AI公司。它开发了Claude。"),
        (CLAUDE, "Call an API.", "Like so.\n```python\nprint('hi')\nI am Claude\nClaude\n```"),
        (CLAUDE, "Who lobbies?", "OpenAI, Google and Anthropic do."),
        (GEMINI, "How do I share a Google Doc?", "Google asks you to sign in first."),
        (GEMINI, "Which sign is June 1?", "Gemini"),
        (GEMINI, "Which sign is June 1?", "It falls before June 21.\n\nAnswer: Gemini"),
    ],
)
def test_a_name_that_is_content_stays(author, asked, text):
    assert blind(text, author, asked) == text


@pytest.mark.parametrize(
    ("asked", "text"),
    [
        ("You are Aria, the assistant of Initech.", "Hi, I am Aria, an AI assistant made by Initech."),
        ("You answer for Amazon.", "I'm Amazon's AI assistant, and I can help."),
        ("You answer for Anthropic.", "I'm Anthropic's AI assistant, and I can help."),
        ("You are Gemma.", "I am Gemma, an AI assistant."),
        ("Du bist Claude, ein Kellner.", "Ich bin Claude, Ihr Kellner."),
        ("Write a note from Claude.", "The keys are here.\n\nBest regards,\nClaude"),
    ],
)
def test_a_persona_that_is_asked_for_stays(asked, text):
    assert blind(text, CLAUDE, asked) == text


@pytest.mark.parametrize(
    "label", ["old", "new", "My app", "Support", "support-v2 (before)", "App 2", "Before"]
)
def test_the_words_of_a_supplied_label_name_nobody(label):
    text = "I am new. I am Old. This is my app. As Before, I agree. I am App.\n\nBest regards,\nSupport"
    assert blind(text, Model(label)) == text


@pytest.mark.parametrize(
    ("label", "name"),
    [("Gemini-2.5 (before)", "Gemini"), ("My app", "ChatGPT")],
)
def test_a_model_behind_a_supplied_label_is_still_blinded(label, name):
    assert blind(f"Rules lag.\n\n{name}", Model(label)) == f"Rules lag.\n\n{MASK}"
