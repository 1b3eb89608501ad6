"""From Python, a rubric and a template may be given as text."""

from pathlib import Path

import pytest

import botwell as package

RUN = {"prompts": [{"topic": "DNS"}], "models": ["alder", "birch", "cedar"], "no_charts": True}
RUBRIC = "A good answer is short. " * 20


def test_the_texts_reach_contestants_and_graders_and_serve_a_gate(botwell, server):
    result = package.run(template="Explain {{topic}}", rubric=RUBRIC, **RUN)
    assert {asked.prompt for asked in server.calls("essay")} == {"Explain DNS"}
    assert all(RUBRIC.strip() in asked.prompt for asked in server.calls("review"))
    assert package.gate(result.folder, prompts=RUN["prompts"], no_charts=True).complete


def test_a_string_that_names_a_file_is_that_file(botwell, server):
    Path("my template").write_text("Define {{topic}}")
    package.run(template="my template", **RUN)
    assert server.calls("essay")[0].prompt == "Define DNS"


@pytest.mark.parametrize("name", ["rubric", "my rubric.txt"])
def test_a_mistyped_file_is_never_taken_for_the_rubric(botwell, name):
    with pytest.raises(package.InputError):
        package.run(template="Explain {{topic}}", rubric=name, **RUN)


def test_the_command_line_takes_only_a_file(botwell):
    botwell("--rubric", "Be brief", "--dry-run", status=2)
