import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botwell.datasets.checks import check_cell
from botwell.datasets.prompts import MAX_PROMPTS, read_prompts
from botwell.datasets.tasks import MAX_CHARACTERS
from botwell.errors import InputError
from botwell.record import Check, Message, Question
from tests.workbooks import save_csv, save_xlsx

ROWS = [
    ["id", "prompt", "system", "reference", "category"],
    ["007", 'Café, or "tea"?\nSay why; briefly.', "Be kind.", "NA", "food"],
    ["b", "null", "", "", ""],
]
QUESTIONS = (
    Question("007", (Message("system", "Be kind."), Message("user", ROWS[1][1])), "NA", "food"),
    Question("b", (Message("user", "null"),)),
)


def questions_of(path):
    return read_prompts(path).questions


@pytest.fixture
def read(tmp_path):
    def read(text, name="prompts.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return questions_of(tmp_path / name)

    return read


def texts(questions):
    return [question.messages[-1].content for question in questions]


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_tables_as_spreadsheets_save_them(tmp_path, separator, encoding):
    header = [" ID", "Prompt", "System prompt", "REFERENCE", "Category", "owner"]
    rows = [["Our prompts, March"], [], header, ROWS[1], [""] * 6, [*ROWS[2], "ignored"]]
    assert questions_of(save_csv(tmp_path / "p.csv", rows, separator, encoding)) == QUESTIONS


@pytest.mark.parametrize("title", [[], [["Our prompts."], []]])
def test_table_saved_as_txt(tmp_path, title):
    assert questions_of(save_csv(tmp_path / "p.txt", title + ROWS, "\t", "utf-16")) == QUESTIONS


def test_first_worksheet_with_prompts(tmp_path):
    path = save_xlsx(tmp_path / "p.xlsx", About=[["Read me"]], Data=[[], *([None, *row] for row in ROWS)])
    assert questions_of(path) == QUESTIONS


def test_numbers_stay_as_typed(tmp_path, read):
    [cells] = questions_of(
        save_xlsx(tmp_path / "p.xlsx", S=[["id", "prompt", "reference"], [3.0, "Sum?", 0]])
    )
    [line] = read('{"id": 1.10, "prompt": "Sum?", "reference": 0}', "p.jsonl")
    assert (cells.id, cells.reference, line.id, line.reference) == ("3", "0", "1.10", "0")


def test_json_lines_and_arrays(read):
    items = [dict(zip(map(str.title, ROWS[0]), row, strict=True)) for row in ROWS[1:]]
    assert read("\n\n".join(map(json.dumps, items)), "p.jsonl") == QUESTIONS
    assert read(json.dumps(items, indent=2), "p.json") == QUESTIONS
    assert texts(read('["a\u2028b", "c\\ud83d"]', "p.json")) == ["a\u2028b", "c\ufffd"]


def test_conversation(read):
    turns = [("user", "Hi"), ("assistant", "Hello"), ("user", "Help")]
    line = json.dumps({"prompt": [{"role": role, "content": content} for role, content in turns]})
    assert read(line, "p.jsonl") == (Question("1", tuple(Message(*turn) for turn in turns)),)


def test_one_column_is_never_split(read):
    questions = read('prompt\nRed, green; blue\n\n"Quoted, with\ntwo lines"\nA 5" nail\tb\n')
    assert texts(questions) == ["Red, green; blue", "Quoted, with\ntwo lines", 'A 5" nail\tb']
    assert [question.id for question in questions] == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("One, two?\nThree.\n\n", ["One, two?", "Three."]),
        ("# Prompt\nWhy?\n---\n# Prompt\nHow?", ["# Prompt\nWhy?", "# Prompt\nHow?"]),
        ("Fix this:\nx = 1\n\n\nWhy?\n", ["Fix this:\nx = 1", "Why?"]),
        ("---\nFirst.\n\nStill first.\n---\nSecond.\n---\n", ["First.\n\nStill first.", "Second."]),
    ],
)
def test_plain_text(read, text, expected):
    assert texts(read(text, "p.txt")) == expected


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("p.csv", "id,prompt\na,x\na,y\n", "row 3: an earlier prompt also has the id 'a'"),
        ("p.csv", "id,prompt\na,x\n\nb,\n", "row 4: the prompt is empty"),
        ("p.csv", 'id,prompt\na,"open\nb,"next"\n', "row 2: a cell opens with a quote"),
        ("p.csv", 'prompt\nx\n"open\ny\n', "row 3: a cell opens with a quote"),
        ("p.csv", "id,prompt\na,Red, green\n", "row 2 has more cells"),
        ("p.csv", "prompt,category\nRed, green,\nBlue,x\n", "row 2 has more cells"),
        ("p.csv", "prompt,\nRed, green\n", "row 2 has more cells"),
        ("p.csv", "prompt,Prompt\na,b\n", "two columns are called 'prompt'"),
        (
            "p.csv",
            "topic;owner\nWhy?;me\n",
            "no column called 'prompt'.* Its columns are 'topic' and 'owner'",
        ),
        ("p.csv", "prompt\n", "no prompts"),
        ("p.csv", "```csv\nprompt\nWhy?\n```", "code fence"),
        ("p.json", '```json\n["Why?"]\n```', "line 1, column 1"),
        ("p.yaml", "```yaml\n- Why?\n```", "line 1, column 1"),
        ("p.txt", '{"prompt": "Why?", "reference": "So."}', "starts as JSON"),
        ("p.txt", "One?\nTwo?\n\nThree?\n", "3 prompts, one a line, or 2"),
        ("p.jsonl", '{"prompt": "a"}\n\n{"prompt": }\n', "line 3, column 12"),
        ("p.jsonl", '{"text": "a"}', "Its columns are 'text'"),
        ("p.jsonl", '{"prompt": {"a": "b"}}', "must be text"),
        ("p.jsonl", '{"prompt": [{"role": "assistant", "content": "a"}]}', "end with one from the user"),
        ("p.jsonl", '{"prompt": ["a"]}', "message 1 needs"),
        ("p.json", '{\n"prompts": []\n}', "no prompts"),
    ],
)
def test_faults_are_named(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(text, name)


@pytest.mark.parametrize("name", ["p.csv", "p.md"])
def test_limits(read, name):
    header = "prompt\n" if name == "p.csv" else ""
    assert len(read(header + "x\n" * MAX_PROMPTS, name)) == MAX_PROMPTS
    assert texts(read(header + "x" * MAX_CHARACTERS, name)) == ["x" * MAX_CHARACTERS]
    for text in "x\n" * (MAX_PROMPTS + 1), "x" * (MAX_CHARACTERS + 1):
        with pytest.raises(InputError, match="limit of"):
            read(header + text, name)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.text("ab é,;|\t\n\"'=#-", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.booleans(),
)
def test_any_text_survives_a_csv(tmp_path_factory, prompts, separator, with_ids):
    rows = [["id", "prompt"], *enumerate(prompts)]
    rows = rows if with_ids else [row[1:] for row in rows]
    path = save_csv(tmp_path_factory.getbasetemp() / "any.csv", rows, separator)
    assert texts(questions_of(path)) == prompts


def test_a_category_is_the_same_in_any_letter_case(tmp_path):
    path = tmp_path / "tasks.csv"
    path.write_text("prompt,category\nOne,SQL\nTwo,sql\n")
    assert [question.category for question in questions_of(path)] == ["SQL", "SQL"]


@pytest.mark.parametrize(
    ("title", "notes"), [("grading_notes", "Two."), ("Grading Notes", "Two."), ("notes", None)]
)
def test_only_grading_notes_are_notes_for_graders(read, title, notes):
    assert read(f"prompt,{title}\nHow many?,Two.\n")[0].notes == notes


@pytest.mark.parametrize(
    "check",
    [
        Check("number", "-5"),
        Check("contains", "Lima"),
        Check("regex", " a "),
        Check("is-json"),
        Check("is-json", '{"type": "object"}\n'),
        Check("icontains", "a", ("b: c", "7"), (Check("is-json"), Check("regex", "^x"))),
    ],
)
def test_a_check_is_read_back_from_its_cell(tmp_path, check):
    cell = check_cell(Question("1", reference="-5", check=check))
    [read] = questions_of(
        save_csv(tmp_path / "p.csv", [["prompt", "reference", "check"], ["Why?", "-5", cell]])
    )
    assert read.check == replace(check, expected=check.expected.rstrip("\n"))


def test_quotes_in_a_runs_own_prompts_file_are_kept(tmp_path):
    header = ["id", "prompt", "category", "written_by", "reference", "check", "grading_notes"]
    row = ["q1", '"To be"', "", "elm", '"or not"', "", ""]
    [question] = questions_of(save_csv(tmp_path / "prompts.csv", [header, row]))
    assert (question.text, question.reference) == ('"To be"', '"or not"')
