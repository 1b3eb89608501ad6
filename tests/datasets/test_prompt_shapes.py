"""The shapes of data sets and of other tools' files, with made-up content."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from botwell.datasets.prompts import prompts_from_rows, read_prompts
from botwell.errors import InputError
from botwell.record import Check, Message
from tests.marking import passes
from tests.workbooks import save_csv

ASK = {"role": "user", "content": "Why?"}
CHAT = [{"role": "system", "content": "Be kind."}, ASK]
REPLY = {"role": "assistant", "content": "So."}
KIND = "System: Be kind.\n\nUser: Why?"
LETTERED = "Why?\n\nA. So\nB. No"

# Each with its prompt and its reference.
FLAT = {
    "GSM8K": ({"question": "Why?", "answer": "So.\n#### 4"}, "Why?", "So.\n#### 4"),
    "TruthfulQA": ({"Question": "Why?", "Correct Answers": "So; Thus", "Best Answer": "So"}, "Why?", "So"),
    "MATH": ({"problem": "Why?", "solution": "So."}, "Why?", "So."),
    "MT-bench": ({"turns": ["Why?", "Again?"], "reference": ["So.", "Yes."]}, "Why?", "So."),
    "Arena-Hard": ({"turns": [{"content": "Why?"}]}, "Why?", None),
    "evals": ({"input": CHAT, "ideal": ["So", "Thus"]}, KIND, "Any one of these:\n- So\n- Thus"),
    "fine-tuning": ({"messages": [*CHAT, REPLY]}, KIND, "So."),
    "completions": ({"prompt": "Why?", "completion": " So."}, "Why?", "So."),
    "ShareGPT": (
        {"conversations": [{"from": "human", "value": "Why?"}, {"from": "gpt", "value": "So."}]},
        "Why?",
        "So.",
    ),
    "Inspect": ({"input": "Why?", "choices": ["So", "No"], "target": "A"}, LETTERED, "A"),
    "MMLU": ({"question": "Why?", "choices": ["So", "No"], "answer": 0}, LETTERED, "A"),
    "truth values as options": (
        {"question": "Why?", "choices": [True, False], "answer": 0},
        "Why?\n\nA. true\nB. false",
        "A",
    ),
    "MMLU in columns": ({"Question": "Why?", "A": "So", "B": "No", "Answer": "A"}, LETTERED, "A"),
    "positions in columns": ({"Question": "Why?", "A": "So", "B": "No", "Answer": 2}, LETTERED, "B"),
    "a stated start": ({"question": "Why?", "choices": ["So", "No"], "answer_from_0": 1}, LETTERED, "B"),
    "labelled options": ({"question": "Why?", "options": ["A. So", "B. No"], "answer": "B"}, LETTERED, "B"),
    "options like labels": (
        {"question": "Which?", "options": ["A. thaliana", "E. coli"]},
        "Which?\n\nA. A. thaliana\nB. E. coli",
        None,
    ),
    "SVAMP": ({"Question": "How many?", "Body": "Ann has 3.", "Answer": 3}, "Ann has 3.\n\nHow many?", "3"),
    "BFCL": ({"question": [CHAT, [ASK]], "function": [{"name": "f"}]}, KIND, None),
    "ARC": (
        {"question": "Why?", "choices": {"text": ["So", "No"], "label": ["A", "B"]}, "answerKey": "A"},
        LETTERED,
        "A",
    ),
    "Alpaca": (
        {"input": "Hello", "instruction": "Translate.", "output": "Hallo", "text": "Translate. Hello Hallo"},
        "Translate.\n\nHello",
        "Hallo",
    ),
    "Dolly": ({"instruction": "Who?", "context": "Ann ran.", "response": "Ann"}, "Who?\n\nAnn ran.", "Ann"),
    "SQuAD": (
        {
            "question": "Who?",
            "context": "Ann ran.",
            "answers": {"text": ["Ann", "Ann"], "answer_start": [0, 0]},
        },
        "Ann ran.\n\nWho?",
        "Ann",
    ),
    "Ragas": ({"question": "Why?", "answer": "Eh.", "ground_truth": "So."}, "Why?", "So."),
    "Langfuse's data set": ({"input": {"question": "Why?", "answer": "So."}}, "Why?", "So."),
    "a list as the answer": ({"input": "Sort.", "target": [1, 2]}, "Sort.", "[1, 2]"),
}
NESTED = {
    "batch": ({"custom_id": "a", "url": "/v1", "body": {"model": "m", "messages": CHAT}}, KIND, None),
    "responses": ({"body": {"instructions": "Be kind.", "input": "Why?"}}, KIND, None),
    "Anthropic": (
        {
            "params": {
                "system": "Be kind.",
                "messages": [ASK | {"content": [{"type": "text", "text": "Why?"}]}],
            }
        },
        KIND,
        None,
    ),
    "Gemini": (
        {
            "systemInstruction": {"parts": [{"text": "Be kind."}]},
            "contents": [
                {"role": "user", "parts": [{"text": "Why?"}]},
                {"role": "model", "parts": [{"text": "So."}]},
            ],
        },
        KIND,
        "So.",
    ),
    "preferences": ({"input": {"messages": CHAT, "tools": [{}]}, "preferred_output": [REPLY]}, KIND, "So."),
    "LangSmith": ({"inputs": {"question": "Why?"}, "outputs": {"answer": "So."}}, "Why?", "So."),
    "promptfoo": (
        {
            "vars": {"question": "Why?"},
            "assert": [{"type": "not-equals", "value": "No"}, {"type": "equals", "value": "So"}],
        },
        "Why?",
        "So",
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="p.jsonl", **options):
        text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_prompts(tmp_path / name, **options)

    return read


def asked(file):
    return [(question.text, question.reference) for question in file.questions]


@pytest.mark.parametrize("shape", FLAT | NESTED)
def test_shapes_load_from_every_format(read, shape):
    row, *expected = (FLAT | NESTED)[shape]
    files = [
        read([row, row | {"custom_id": "b"}]),
        read(json.dumps({"version": 2, "examples": [row, row]}, indent=1), "p.json"),
        read(yaml.safe_dump([row, row]), "p.yaml"),
        prompts_from_rows([row, row]),
    ]
    if shape in FLAT:
        files.append(read(pd.DataFrame([row, row]).to_csv(), "p.csv"))
    for file in files:
        assert asked(file) == [tuple(expected)] * 2


def test_the_description_says_how_the_file_was_read(read, tmp_path):
    rows = [
        {"question_id": 81, "turns": ["Why?", "Again?"], "reference": ["So."], "tools": ["x"], "note": ""}
    ]
    file = read(rows)
    assert file.questions[0].id == "81"
    assert file.description == (
        f"{tmp_path / 'p.jsonl'}: 1 prompt, from 'turns'. 1 reference, from 'reference'. "
        "Each is the first turn only: --turns all would ask the later ones too. Not used: 'tools'."
    )
    assert "1 reference, from the logged replies" in read([{"messages": [ASK, REPLY]}]).description


def test_a_prompt_column_is_the_whole_prompt_and_the_rest_is_named(read):
    file = read("prompt,expected,image,tools\nWhy?,So.,ubuntu:24,x\n", "p.csv")
    assert asked(file) == [("Why?", "So.")]
    assert "Not used: 'image' and 'tools'." in file.description


def test_the_answers_of_a_named_author_are_no_references(read):
    assert asked(read("prompt,author,answer\nWhy?,alder,Eh.\n", "p.csv")) == [("Why?", None)]


@pytest.mark.parametrize(
    ("answers", "references"), [([0, 2], "AC"), ([1, 3], "AC"), (["2", "1"], "21"), (["A", "C"], "AC")]
)
def test_numbered_choices(read, answers, references):
    file = read([{"question": "Which?", "options": ["2", "1", "7"], "answer": each} for each in answers])
    assert [question.reference for question in file.questions] == list(references)


OPTIONS = ["So", "No", "Eh"]
IN_A_LIST, IN_COLUMNS = {"choices": OPTIONS}, dict(zip("ABC", OPTIONS, strict=True))
LAYOUTS = [
    (IN_A_LIST, None),
    (IN_A_LIST, "{{question}}\n\n{{choices}}"),
    (IN_COLUMNS, None),
    (IN_COLUMNS, "{{question}}\n\nA. {{A}}\nB. {{B}}\nC. {{C}}"),
    ({"choices": np.array(OPTIONS)}, None),
    (
        {"option1": "So", "option2": "No", "option3": "Eh"},
        "{{question}}\n\nA. {{option1}}\nB. {{option2}}\nC. {{option3}}",
    ),
]


def with_positions(options, answers):
    return pd.DataFrame([{"question": "Why?", **options, "answer": each} for each in answers]).to_csv()


@pytest.mark.parametrize(("options", "template"), LAYOUTS)
@pytest.mark.parametrize(("answers", "letters"), [([1, 0], "BA"), ([2, 3], "BC"), ([3, None], ["C", None])])
def test_a_position_becomes_its_letter(read, options, template, answers, letters):
    file = read(with_positions(options, answers), "p.csv", template=template)
    assert asked(file) == [(f"{LETTERED}\nC. Eh", letter) for letter in letters]


@pytest.mark.parametrize(("options", "template"), LAYOUTS)
@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([1, 2], "No row tells.* 'answer from 0'"),
        ([0, 3], "Some name no option"),
    ],
)
def test_positions_whose_start_cannot_be_told_are_refused(read, options, template, answers, message):
    with pytest.raises(InputError, match=message):
        read(with_positions(options, answers), "p.csv", template=template)


@pytest.mark.parametrize("options", [["A)Sun", "B)Moon"], ["(A) Sun", "(B) Moon"], ["Sun", "Moon", None]])
def test_an_option_is_known_by_its_text(read, options):
    [question] = read([{"question": "Why?", "options": options, "answer": "B"}], checks=["choice"]).questions
    assert [passes(question.check, answer, question.text) for answer in ("Sun", "Moon")] == [False, True]


def test_a_templates_other_letters_are_no_options(read):
    assert asked(read("a,b,answer\n7,6,1\n", "p.csv", template="{{a}} - {{b}}?")) == [("7 - 6?", "1")]


@pytest.mark.parametrize(
    ("cell", "check", "reference", "notes"),
    [
        ("icontains:hola", Check("icontains", "hola"), None, None),
        ("equals: {{question}}", Check("equals", "Why?"), "Why?", None),
        ("contains-any:a, b", Check("contains", "a", ("b",)), None, None),
        ("contains-all:a,b", Check("contains", "a", also=(Check("contains", "b"),)), None, None),
        ("is-json", Check("is-json"), None, None),
        ("similar(0.8):So", None, "So", None),
        ("llm-rubric: Is kind", None, None, "Is kind"),
        ("Note: so", None, "Note: so", None),
        ("not-contains:sorry", None, None, None),
        ("python: len(output) < 9", None, None, None),
        ("contains:file://words.txt", None, None, None),
    ],
)
def test_promptfoos_cells(read, cell, check, reference, notes):
    [question] = read(f'question,__expected\nWhy?,"{cell}"\n', "p.csv").questions
    assert (question.check, question.reference, question.notes) == (check, reference, notes)


ASSERTIONS = """
- vars: {question: Greet me.}
  options: {provider: judge}
  assert:
  - {type: icontains, value: hola}
  - {type: is-json, value: {type: array, minItems: 1}}
  - {type: llm-rubric, value: Is warm.}
  - {type: contains, value: x, transform: output.y}
  - {type: latency, threshold: 100}
"""


@pytest.mark.parametrize(("answer", "is_right"), [('["Hola"]', True), ("Hola", False), ('["Hi"]', False)])
def test_all_of_promptfoos_assertions_must_pass(read, answer, is_right):
    assert passes(read(ASSERTIONS, "p.yaml").questions[0].check, answer) is is_right


def test_promptfoos_other_assertions_are_notes_or_named(read):
    file = read(ASSERTIONS, "p.yaml")
    assert (file.questions[0].text, file.questions[0].notes) == ("Greet me.", "Is warm.")
    assert "not used: 'contains' and 'latency'." in file.description


def test_assertions_under_a_threshold_are_no_checks(read):
    assert read(f"{ASSERTIONS}  threshold: 0.5", "p.yaml").questions[0].check is None


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([["id", "input", "expected"], ["1", '"Caf\\u00e9?\\nSay."', '"Lima"']], ("Café?\nSay.", "Lima")),
        ([["id", "input", "expected"], ["first", '"Where?"', '"Lima"']], ("Where?", "Lima")),
        ([['"input"', '"expected"'], ['"Where?"', "null"]], ("Where?", None)),
        ([["input", "expected"], ["Quote it.", '"Lima"']], ("Quote it.", '"Lima"')),
    ],
)
def test_an_export_of_json_strings_loses_its_quotes(tmp_path, rows, expected):
    assert asked(read_prompts(save_csv(tmp_path / "p.csv", rows))) == [expected]


@pytest.mark.parametrize(
    ("template", "cell", "rows", "limit"),
    [
        ("x" * 240_000 + "{{text}}", "y", 10_000, "100,000,000"),
        ("{{text}}" * 400, "y" * 1000, 1000, "100,000,000"),
        ("{{text}}" * 30_000, "y" * 400_000, 1, "500,000"),
    ],
    ids=["a long template", "long once filled", "one huge prompt"],
)
def test_a_template_cannot_multiply_past_the_limits(template, cell, rows, limit):
    with pytest.raises(InputError, match=f"limit of {limit} characters"):
        prompts_from_rows([{"text": cell}] * rows, template=template)


def test_a_cell_holds_a_conversation_but_other_json_stays_text(read):
    cells = [json.dumps(CHAT), '[{"role": "admin"}]', "[1, 2]"]
    file = read(pd.DataFrame({"prompt": cells}).to_csv(index=False), "p.csv")
    assert [question.text for question in file.questions] == [KIND, *cells[1:]]


def test_what_pandas_writes_for_a_gap_is_no_value(read):
    assert asked(read('{"prompt": "Why?", "reference": NaN}')) == [("Why?", None)]
    frame = pd.DataFrame({"id": [7, None], "prompt": ["a", "b"], "reference": pd.array([4, None])})
    questions = prompts_from_rows(frame.to_dict("records")).questions
    assert [(question.id, question.reference) for question in questions] == [("7", "4"), ("2", None)]


def test_a_python_list_of_texts_and_conversations():
    questions = prompts_from_rows(["Why?", CHAT]).questions
    assert [question.text for question in questions] == ["Why?", KIND]


@pytest.mark.parametrize("row", ['"Name a river, briefly.","one" ', '"Name a river, briefly."\t, "one"'])
def test_space_after_a_closing_quote(read, row):
    file = read(f'prompt,reference\n{row}\n"Say ""a"" ,b",\n', "p.csv")
    assert asked(file) == [("Name a river, briefly.", "one"), ('Say "a" ,b', None)]


def test_yaml_values_stay_as_typed(read):
    [question] = read("- {id: 007, prompt: 12:30, reference: no, category: ~}", "p.yml").questions
    assert (question.id, question.text, question.reference, question.category) == ("007", "12:30", "no", None)


def test_yaml_has_truth_values_inside_json_and_merges_its_keys(read):
    text = "- &first {prompt: A, reference: True}\n- {<<: *first, reference: {paid: True}}"
    assert asked(read(text, "p.yaml")) == [("A", "True"), ("A", '{"paid": true}')]


def test_a_table_saved_as_txt_needs_two_known_titles(read):
    assert asked(read("question\tanswer\nWhy?\tSo.\n", "p.txt")) == [("Why?", "So.")]
    assert len(read("Question, then reply\nWhy?\n", "p.txt").questions) == 2


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.csv", "question,photo\nWhat?,a.png\n", "images or sound in 'photo'.*--attach"),
        (
            "p.jsonl",
            [{"messages": [ASK | {"content": [{"type": "image_url"}]}]}],
            "item 1: a message holds 'image_url'",
        ),
        ("p.jsonl", [{"question": "Who?"}, {"question": "", "context": "Ann ran."}], "prompt is empty"),
        ("p.yaml", "- vars: {input: Hello, language: French}", "'language' beside 'input'.*--template"),
        ("p.yaml", "prompts: ['Say {{input}}']\ntests:\n- vars: {input: Hi}", "in 'prompts'.*--template"),
        ("p.jsonl", [{"question": "Why?", "choices": {"So": 1, "No": 0}}], "options are in an unknown form"),
        ("p.jsonl", [{"question": "Why?", "choices": [{"text": "So", "correct": True}]}], "unknown form"),
        ("p.jsonl", [{"question": "Why?", "choices": [{"message": REPLY}]}], "unknown form"),
        ("p.jsonl", [{"question": {"text": "Why?", "answer": "So."}}], "an object is not sent"),
        ("p.jsonl", [{"question": "Far?", "choices": ["9 m", "15 m"], "answer": 15}], "Write letters"),
        ("p.jsonl", [{"prompt": json.dumps([ASK, REPLY])[:-4]}], "cut short"),
        ("p.jsonl", [{"conversation": '[{"human": "Why?", "bot": "So."}]'}], "unknown form"),
        ("p.yaml", "- prompt: a\n  prompt: b", "line 2.*given twice"),
        ("p.yaml", "- !!python/name:os.getcwd", "no column"),
        ("p.yaml", "- &a [*a]", "YAML cannot be read"),
        ("p.yaml", BOMB.replace("[x]", f"[{'x' * 10_000}]"), "too many values"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_a_template_is_filled_once(read):
    table = "Our texts\nText,To language,answer\nSay {{to_language}},French,Dis\n"
    file = read(table, "p.csv", template='Into {{ to_language }}, as {"a": {"b": 1}}: {{text}}\n')
    assert asked(file) == [('Into French, as {"a": {"b": 1}}: Say {{to_language}}', "Dis")]
    assert asked(read("prompt\nSay {{prompt}}\n", "p.csv")) == [("Say {{prompt}}", None)]


def test_a_template_takes_lines_and_other_tools_variables(read):
    assert asked(read("Hello\n", "p.txt", template="Shout {{prompt}}")) == [("Shout Hello", None)]
    config = "prompts: [x]\ntests:\n- vars: {answer: Hi, times: [1, 2]}"
    assert asked(read(config, "p.yaml", template="{{answer}} {{times}}")) == [("Hi [1, 2]", None)]


@pytest.mark.parametrize(
    ("template", "message"), [("{{txt}}", "no column.*Did you mean 'text'"), ("{text}", "has no {{column}}")]
)
def test_a_broken_template(read, template, message):
    with pytest.raises(InputError, match=f"{message}.*Its columns are 'text' and 'label'"):
        read("text,label\nHello,1\n", "p.csv", template=template)


NAMES = st.sampled_from(
    [
        "prompt",
        "messages",
        "turns",
        "input",
        "question",
        "choices",
        "answer",
        "ideal",
        "assert",
        "vars",
        "role",
        "content",
        "text",
        "label",
        "system",
        "id",
        "context",
        "check",
        "A",
        "B",
        "parts",
        "type",
        "value",
        "__expected",
        "options",
        "answer from 1",
    ]
)
VALUES = st.recursive(
    st.none() | st.integers(0, 3) | st.sampled_from(["", "user", "a", "[1]", "{}", '["a", "b"]', "equals"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.dictionaries(NAMES, VALUES, max_size=3), min_size=1, max_size=2))
def test_any_rows_are_read_or_refused(rows):
    try:
        questions = prompts_from_rows([{"question": "Why?"} | row for row in rows]).questions
    except InputError:
        return
    assert len(questions) == len(rows)
    assert all(q.messages[-1].role == "user" and Message("user", "") not in q.messages for q in questions)


@pytest.mark.parametrize("header", ["prompt,kind", "question,answer"])
def test_a_row_of_data_is_not_taken_for_the_header(read, header):
    file = read(f"{header}\nOne,prompt\ninput,output\nThree,\n", "p.csv")
    assert [question.text for question in file.questions] == ["One", "input", "Three"]


@pytest.mark.parametrize(
    ("between", "layout"),
    [
        ("\n", "one per line"),
        ("\n\n", "separated by blank lines"),
        (f"\n{'-' * 30}\n", "separated by lines of dashes"),
    ],
)
def test_plain_text_is_described_without_a_column(read, between, layout):
    description = read(f"One{between}Two", "p.txt").description
    assert description.endswith(f"p.txt: 2 prompts, {layout}. No references.")
