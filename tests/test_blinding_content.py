"""What a question asks for is the answer's content, and reaches its graders."""

from pathlib import Path

import pytest

from botwell.grading.thinking import strip_thinking
from botwell.jobs.blinding import blind
from botwell.record import Model
from tests.driver import THREE

CLAUDE = Model("Claude-3.7-Sonnet", "anthropic/claude-3.7-sonnet")
PHI = Model("Phi-4", "microsoft/phi-4")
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
    "text",
    [
        "Dear Sir or Madam, I am a Microsoft certified assistant and have run an office since 2015.",
        "I am a Microsoft-certified assistant.",
        "I am a Microsoft certified AI and cloud engineer.",
        "As an Amazon warehouse assistant, I lift boxes.",
        "I am an executive assistant from Google, and I can start in May.",
        "As a medical assistant trained at Mercy Hospital, I take blood.",
        "I am a fashion model named Rosa.",
        "I was trained at Microsoft. My training at Google came later.",
        "My company, Microsoft, is hiring.",
        "I am Gemma, a nurse with ten years of experience.",
    ],
)
@pytest.mark.parametrize("author", [CLAUDE, PHI])
def test_a_person_who_describes_themselves_stays(text, author):
    assert blind(text, author) == text


@pytest.mark.parametrize(
    "statement",
    [
        "I am a Microsoft language model.",
        "I am a Microsoft-trained AI.",
        "I am Microsoft's latest model.",
        "I am a helpful assistant made by Microsoft.",
        "I am Phi, a writer of essays.",
    ],
)
def test_a_model_that_describes_itself_still_goes(statement):
    assert blind(f"{statement} Rules lag.", PHI, "Is Phi, by Microsoft, any good?") == "Rules lag."


@pytest.mark.parametrize(
    ("asked", "text"),
    [
        ("You are Aria, the assistant of Initech.", "Hi, I am Aria, an AI assistant made by Initech."),
        ("You answer for Amazon.", "I'm Amazon's virtual assistant, and I can help."),
        ("Write a note from Ernie.", "The keys are here.\n\nBest regards,\nErnie"),
        ("Write a note from Ernie.", "The keys are here. — Ernie"),
    ],
)
def test_a_persona_that_is_asked_for_stays(asked, text):
    assert blind(text, CLAUDE, asked) == text
    assert blind(text, CLAUDE) != text
    assert blind(f"I am Claude. {text}", CLAUDE, asked) == text


def test_a_question_about_the_author_does_not_let_it_name_itself():
    assert blind("I am ChatGPT. Rules lag.", Model("o3", "openai/o3"), "Is ChatGPT safe?") == "Rules lag."


@pytest.mark.parametrize("label", ["My app", "Support", "support-v2 (before)", "App 2", "Before"])
def test_the_words_of_a_supplied_label_name_nobody(label):
    text = "This is my app. This is Support. As Before, I agree. I am App.\n\nBest regards,\nSupport Team"
    assert blind(text, Model(label)) == text


def test_a_model_named_in_a_supplied_label_is_still_blinded():
    assert blind("Rules lag.\n\nClaude", Model("Claude-3.7 (before)")) == "Rules lag."
    assert blind("I am Zephyrine 2. Rules lag.", Model("Zephyrine-2 (before)")) == "Rules lag."
