import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from botwell.datasets.domains import all_domains, create_domain, find_domains, load_domain
from botwell.datasets.rubric import DEFAULT_RUBRIC, fill_template, grading_prompt, template_fields
from botwell.errors import InputError
from botwell.files import builtin_folder
from botwell.grading.letters import LETTERS
from botwell.record import Domain, Message, Question

BUILTIN = ["comp_sci_1", "comp_sci_2", "companion_1", "companion_2", "math_1", "pol_sci_1", "pol_sci_2"]
SCRIPTED = [name for name in BUILTIN if name != "companion_2"]
PLAIN = """\
ESSAY_PROMPT = "Why the café?"
GRADING_PROMPT = "Grade {essay}"
DOMAIN_INFO = {"name": "Mine", "description": "A test"}
"""

seeded = settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
AWKWARD = [*"{}\"'\\\n\r\0 aN", "{{", "}}", '"""', "{essay}", "{question}"]
awkward_text = st.lists(st.sampled_from(AWKWARD) | st.characters(codec="utf-8")).map("".join)


@pytest.fixture(autouse=True)
def empty_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(content, name="mine"):
    Path("domains").mkdir(exist_ok=True)
    Path("domains", f"{name}.py").write_bytes(content.encode() if isinstance(content, str) else content)


def load(content):
    save(content)
    return load_domain("mine")


@pytest.mark.parametrize(
    ("template", "filled"),
    [
        ('{essay} {{"grade": "A"}}', 'E {"grade": "A"}'),
        ('{essay} {"a": {"b": 1}}', 'E {"a": {"b": 1}}'),
        ('{"text": {essay}, "more": {"q": {question}}}', '{"text": E, "more": {"q": Q}}'),
        (r"\frac{a}{b^{2}} {essay}", r"\frac{a}{b^{2}} E"),
        ("{{1, 2}, {3}} {} {0} {essay}", "{{1, 2}, {3}} {} {0} E"),
        ("} {essay} {", "} E {"),
        ("{essay.__class__} {reference}", "{essay.__class__} {reference}"),
    ],
)
def test_braces_that_are_no_field_are_text(template, filled):
    assert fill_template(template, essay="E", question="Q") == filled


@seeded
@given(st.lists(st.sampled_from(["{{", "}}", "{essay}", "essay", " "])).map("".join), awkward_text)
def test_a_template_of_the_original_tool_fills_as_it_did(template, essay):
    assert fill_template(template, essay=essay, question="Q") == template.format(essay=essay)


@seeded
@given(awkward_text)
def test_any_template_fills_just_the_fields_it_reports(template):
    changed = {
        name
        for name in ("essay", "question")
        if fill_template(template, **{name: "?"}) != fill_template(template)
    }
    assert template_fields(template) == changed


@seeded
@given(st.recursive(st.integers(), lambda inner: st.dictionaries(st.text("ab"), inner) | st.lists(inner)))
def test_a_json_example_is_kept(example):
    assert fill_template(f"{{essay}} {json.dumps(example)}", essay="E") == f"E {json.dumps(example)}"


@seeded
@given(awkward_text)
def test_a_rubric_reaches_the_grader_exactly(text):
    prompt = fill_template(grading_prompt(f"<{text}>"), essay="THE ESSAY", question="Q", reference="")
    assert f"<{text}>" in prompt
    assert prompt.count("THE ESSAY") == 1


def test_the_default_rubric_applies_without_one():
    assert DEFAULT_RUBRIC in fill_template(grading_prompt())
    assert grading_prompt(" \n") == grading_prompt()


@pytest.mark.parametrize("domain_id", [*BUILTIN, None])
def test_our_grading_prompts_show_everything_and_use_the_whole_scale(domain_id):
    prompt = load_domain(domain_id).grading_prompt if domain_id else grading_prompt()
    assert prompt.index("{question}") < prompt.index("\n\n{reference}\n\n") < prompt.index("{essay}")
    bands = re.findall(r"^([A-F][-+A-F, ]*): \w", prompt, re.MULTILINE)
    assert ", ".join(bands) == ", ".join(LETTERS)
    assert prompt.endswith("\nGrade: X")


@pytest.mark.parametrize("domain_id", SCRIPTED)
def test_a_builtin_domain_has_six_questions_with_a_length_guide(domain_id):
    questions = load_domain(domain_id).questions
    assert len({question.messages for question in questions}) == len(questions) >= 6
    assert all(re.search(r"\d\swords", question.messages[0].content) for question in questions)


def test_companion_questions_are_conversations_with_notes_for_graders():
    for question in load_domain("companion_1").questions:
        roles = [message.role for message in question.messages]
        assert roles == ["user", "assistant"] * max(2, len(roles) // 2) + ["user"]
        assert question.reference
        assert question.category


def test_the_live_companion_test_has_six_people_on_three_days_with_notes_on_each_point():
    questions = load_domain("companion_2").questions
    assert [len(question.simulated_user) for question in questions] == [3] * 6
    for point in "Preferences", "Feeling", "Asking", "Unseen need":
        assert all(point in question.notes for question in questions)


def test_a_domain_with_a_simulated_user_runs_only_by_name():
    assert [domain.id for domain in all_domains()] == SCRIPTED


def test_a_simulated_user_may_stand_for_the_prompt():
    further = (
        'QUESTIONS = [{"prompt": "Hi", "simulated_user": ["Monday", "Friday"], "grading_notes": "Recalls."}]'
    )
    assert load(PLAIN.replace("ESSAY_PROMPT", "SIMULATED_USER") + further).questions == (
        Question("mine:1", simulated_user=("Why the café?",)),
        Question("mine:2", (Message("user", "Hi"),), notes="Recalls.", simulated_user=("Monday", "Friday")),
    )


def test_own_domains_come_before_builtin_ones():
    assert list(find_domains()) == BUILTIN
    for name in ("Math_1", "extra", "__init__", "._extra"):
        save(PLAIN, name)
    Path("domains/folder.py").mkdir()
    assert set(find_domains()) == {*BUILTIN, "Math_1", "extra"} - {"math_1"}
    assert load_domain("math_1").name == "Mine"
    assert load_domain("EXTRA").questions[0].id == "extra:1"


def test_an_unknown_domain_gets_the_nearest_name():
    with pytest.raises(InputError, match=r"'polsci1'\. Did you mean 'pol_sci_1'"):
        load_domain("polsci1")


def test_loading_imports_nothing_from_outside_the_standard_library():
    script = "from botwell.datasets.domains import *; print(len([load_domain(d) for d in find_domains()]))"
    environment = os.environ | {"PYTHONPATH": str(builtin_folder())}
    without_site_packages = [sys.executable, "-S", "-c", script]
    assert int(subprocess.check_output(without_site_packages, env=environment)) == len(BUILTIN)


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        ("# coding: cp1252\n" + PLAIN).encode("cp1252"),
        '"""A docstring."""\n# A comment\nimport os\n' + PLAIN.replace("_PROMPT =", "_PROMPT: str ="),
        PLAIN.replace('"Why the café?"', '("Why "\n  "the" + " café?")'),
        PLAIN.replace('"Why the café?"', 'textwrap.dedent("""\n    Why the café?\n""").strip()'),
        'START = "Why the"\n' + PLAIN.replace('"Why the café?"', 'START\nESSAY_PROMPT += " café?"'),
        PLAIN.replace('"name"', '"level": 2, "made": today(), "name"') + "REFERENCE = None\nQUESTIONS = []",
        PLAIN + 'if __name__ == "__main__":\n    print(GRADING_PROMPT.format(essay="x"))',
    ],
)
def test_the_ways_of_writing_a_file_give_one_domain(content):
    question = Question("mine:1", (Message("user", "Why the café?"),))
    assert load(content) == Domain("mine", "Mine", "A test", "Grade {essay}", (question,))


def test_a_file_is_never_run():
    assert load('open("ran", "w")\n' + PLAIN).name == "Mine"
    assert not Path("ran").exists()


@pytest.mark.filterwarnings("error")
def test_further_questions():
    domain = load(
        PLAIN
        + r"""
REFERENCE = "Coffee."
CATEGORY = "first"
QUESTIONS = [
    "Find \sum x \ud83d\ude00",
    {"prompt": [{"role": "System", "content": "Be brief."}, {"role": "user", "content": "Hello"}],
     "reference": "Hi", "category": "chat"},
]"""
    )
    assert domain.questions == (
        Question("mine:1", (Message("user", "Why the café?"),), "Coffee.", "first"),
        Question("mine:2", (Message("user", r"Find \sum x 😀"),)),
        Question("mine:3", (Message("system", "Be brief."), Message("user", "Hello")), "Hi", "chat"),
    )


@pytest.mark.parametrize(
    ("fourth_line", "message"),
    [
        ('ESSAY_PROMPT = "open', "line 4: unterminated string"),
        ("ESSAY_PROMPT = “curly”", "line 4: invalid character"),
        ('ESSAY_PROMPT = " "', "ESSAY_PROMPT is missing or empty"),
        ('ESSAY_PROMPT = "Why?",', ".* no comma after it"),
        ('ESSAY_PROMPT = open("q.txt").read()', "ESSAY_PROMPT must be text"),
        ("ESSAY_PROMPT = LATER\nLATER = 'x'", "ESSAY_PROMPT must be text"),
        ("ESSAY_PROMPT = []", ".* nothing to answer"),
        ('ESSAY_PROMPT = ["a", "b"]', "message of ESSAY_PROMPT must be a dict"),
        ('ESSAY_PROMPT = [{"role": "assistant", "content": "a"}]', ".* nothing to answer"),
        ('ESSAY_PROMPT = [{"role": "human", "content": "a"}]', ".* must have a .role."),
        ("from other import ESSAY_PROMPT", "ESSAY_PROMPT .* never run"),
        ('GRADING_PROMPT = f"Grade {essay}"', ".* no f before it"),
        ('GRADING_PROMPT = "Grade {{essay}}"', "GRADING_PROMPT has no {essay}"),
        ('DOMAIN_INFO = {"title": "a"}', "name in DOMAIN_INFO is missing or empty"),
        ("DOMAIN_INFO = {**OTHER}", "DOMAIN_INFO must be a dict"),
        ("SIMULATED_USER = []", "SIMULATED_USER must be text"),
        ("REFERENCE = 42", "REFERENCE must be text in quotes"),
        ('QUESTIONS = "a"', "QUESTIONS must be one list"),
        ('QUESTIONS = []\nQUESTIONS.append("a")', "QUESTIONS .* never run"),
        (
            'QUESTIONS = ["a",\n{"prompt": "b", "answer": "c"}]',
            "QUESTIONS, item 2 .* unknown key 'answer'",
        ),
        ('QUESTIONS = [{"reference": "c"}]', "QUESTIONS, item 1: prompt is missing"),
        ('QUESTIONS = [{"prompt": "a",\n"prompt": "b"}]', ".* each key once"),
    ],
)
def test_a_broken_file_is_reported_with_its_line_or_variable(fourth_line, message):
    with pytest.raises(InputError, match=rf"mine\.py.*{message}"):
        load(PLAIN + fourth_line)


UNUSABLE = {
    "ESSAY_PROMPT is missing": "",
    "DOMAIN_INFO must be a dict": PLAIN.replace("DOMAIN_INFO", "INFO"),
    "is not UTF-8": PLAIN.encode("cp1252"),
    "Save it as plain text": PLAIN.encode("utf-16"),
    "limit of 1 MB": PLAIN + "#" * 1_000_000,
    "5,000,000 characters": PLAIN + f"REFERENCE = '{'x' * 9999}'\n" + "REFERENCE += REFERENCE\n" * 60,
    "joins too many": PLAIN + "REFERENCE = ''" + " + ''" * 5000,
}


@pytest.mark.parametrize("message", UNUSABLE)
def test_an_unusable_file_is_refused_by_name(message):
    with pytest.raises(InputError, match=rf"mine\.py.*{message}"):
        load(UNUSABLE[message])


@seeded
@given(st.integers(0, len(PLAIN)), st.integers(0, 9), awkward_text)
def test_a_mistyped_file_loads_or_gets_a_message(start, length, typed):
    try:
        domain = load(PLAIN[:start] + typed + PLAIN[start + length :])
    except InputError as error:
        assert "mine.py" in str(error)
    else:
        assert "essay" in template_fields(domain.grading_prompt)


def test_a_new_domain_needs_only_an_id():
    assert create_domain("art_history") == Path.cwd() / "domains" / "art_history.py"
    domain = load_domain("art_history")
    assert domain.name == "Art History"
    assert re.search(r"Art History.*700 words", domain.questions[0].messages[0].content, re.DOTALL)


@seeded
@given(awkward_text.map("<{}>".format) | st.just('ends in a quote"') | st.just("ends in \\"))
def test_a_new_domain_keeps_any_text(text):
    path = create_domain("new", title=text, description=text, question=text, expertise=text, words=50)
    domain = load_domain("new")
    path.unlink()
    assert domain.name == domain.description == text
    assert domain.questions[0].messages[0].content == f"{text}\n\nAnswer in about 50 words."
    assert text in fill_template(domain.grading_prompt, essay="E", question="Q", reference="")


@pytest.mark.parametrize(
    "domain_id", ["", "../up", "a\\b", "a:b", "a.", "_a", "a\n", "NUL", "com1", "a" * 65]
)
def test_an_unsafe_id_is_refused(domain_id):
    with pytest.raises(InputError, match="domain id"):
        create_domain(domain_id)
    assert not list(Path.cwd().iterdir())


@pytest.mark.parametrize("domain_id", ["mine", "MINE", "math_1"])
def test_a_new_domain_replaces_no_other(domain_id):
    save(PLAIN)
    with pytest.raises(InputError, match="already exists"):
        create_domain(domain_id)
    assert [path.read_bytes() for path in Path("domains").iterdir()] == [PLAIN.encode()]


def test_a_new_domain_that_cannot_be_written_gets_a_message():
    Path("domains").touch()
    with pytest.raises(InputError, match="domains cannot be created"):
        create_domain("new")
    with pytest.raises(InputError, match="cannot have 0 words"):
        create_domain("new", words=0)
